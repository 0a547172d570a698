//! One line of editable text.

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::{Paragraph, Widget};
use selector_core::SafeText;
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

/// One line of editable text, of limited length, that never holds a control character.
#[derive(Clone, Debug)]
pub struct TextField {
    input: Input,
    max_bytes: usize,
}

impl TextField {
    /// A field that starts with `text` and takes no more once it has `max_bytes`.
    pub fn new(text: &str, max_bytes: usize) -> Self {
        let mut field = Self { input: Input::default(), max_bytes };
        field.insert(text);
        field
    }

    /// The text.
    pub fn value(&self) -> &str {
        self.input.value()
    }

    /// Applies an editing key or a paste, and returns whether the text changed.
    pub fn handle(&mut self, event: &Event) -> bool {
        match (event, to_input_request(event)) {
            (Event::Paste(text), _) => self.insert(text.trim_matches(['\r', '\n'])),
            (_, Some(InputRequest::InsertChar(c))) => self.insert(c.encode_utf8(&mut [0; 4])),
            (_, Some(request)) => self.input.handle(request).is_some_and(|change| change.value),
            _ => false,
        }
    }

    fn insert(&mut self, text: &str) -> bool {
        let room = self.max_bytes.saturating_sub(self.value().len());
        let text = &text[..text.floor_char_boundary(room)];
        let (before, after) = self.value().split_at(self.cursor_byte());
        let before = before.to_owned() + &SafeText::document(text).replace(['\n', '\t'], " ");
        let cursor = before.chars().count();
        self.input = Input::new(before + after).with_cursor(cursor);
        !text.is_empty()
    }

    fn cursor_byte(&self) -> usize {
        self.value().chars().take(self.input.cursor()).map(char::len_utf8).sum()
    }

    /// Draws the text, scrolled to show the cursor, and returns where the cursor is.
    pub fn render(&self, area: Rect, buf: &mut Buffer) -> Option<Position> {
        let last = area.width.checked_sub(1).filter(|_| area.height > 0)?;
        let scroll = self.input.visual_scroll(last.into());
        let column = u16::try_from(self.input.visual_cursor().saturating_sub(scroll)).ok()?;
        Paragraph::new(self.value()).scroll((0, u16::try_from(scroll).ok()?)).render(area, buf);
        Some(Position::new(area.x + column.min(last), area.y))
    }
}
