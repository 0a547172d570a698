//! Picking models for a setting, with the form's search.

use crossterm::event::{Event, KeyCode};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use selector_core::{Catalogue, Model, Pattern, Query};
use selector_tui::{TextField, Theme};

use crate::screens::{draw_field, first_row, fitted};

/// The setting's new value.
pub(super) struct Picked(pub toml::Value);

pub(super) struct Picker {
    catalogue: Catalogue,
    /// The scope so far, or `None` if one model is to be picked.
    patterns: Option<Vec<Pattern>>,
    search: TextField,
    hits: Vec<usize>,
    cursor: usize,
}

impl Picker {
    pub fn new(catalogue: Catalogue, patterns: Option<Vec<Pattern>>) -> Self {
        let hits = catalogue.search(&Query::default(), None);
        Self { catalogue, patterns, search: TextField::new("", Query::MAX_BYTES), hits, cursor: 0 }
    }

    pub fn hints(&self) -> &'static str {
        if self.patterns.is_some() {
            "enter toggle · tab done · esc back"
        } else {
            "enter pick · esc back"
        }
    }

    pub fn handle(&mut self, event: &Event) -> Option<Picked> {
        match event.as_key_press_event().map(|key| key.code) {
            Some(KeyCode::Up) => self.cursor = self.cursor.saturating_sub(1),
            Some(KeyCode::Down) => {
                self.cursor = (self.cursor + 1).min(self.hits.len().saturating_sub(1));
            }
            Some(KeyCode::Tab) => {
                return toml::Value::try_from(self.patterns.as_ref()?).ok().map(Picked);
            }
            Some(KeyCode::Enter) => {
                let model = &self.catalogue[*self.hits.get(self.cursor)?];
                let Some(patterns) = &mut self.patterns else {
                    return Some(Picked(model.key().exact().into()));
                };
                toggle(patterns, model, &self.catalogue);
            }
            _ if self.search.handle(event) => {
                (self.hits, self.cursor) =
                    (self.catalogue.search(&Query::new(self.search.value()), None), 0);
            }
            _ => {}
        }
        None
    }

    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let [search, list] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        draw_field(frame, search, "> ", &self.search);
        let hits = self.hits.iter().enumerate().skip(first_row(self.cursor, self.hits.len(), list));
        for ((n, &position), row) in hits.zip(list.rows()) {
            let model = &self.catalogue[position];
            let ticked = self
                .patterns
                .as_ref()
                .map(|patterns| patterns.iter().any(|pattern| pattern.matches_model(model)));
            let tick = ticked.map_or("", |ticked| if ticked { "[x] " } else { "[ ] " });
            let (mark, style) =
                if n == self.cursor { ('→', theme.cursor) } else { (' ', Style::new()) };
            frame.render_widget(fitted(&format!("{mark} {tick}{}", model.key()), row, style), row);
        }
    }
}

/// A wildcard that covered the model gives way to the other models that it covered.
fn toggle(patterns: &mut Vec<Pattern>, model: &Model, catalogue: &Catalogue) {
    let covering: Vec<_> =
        patterns.extract_if(.., |pattern| pattern.matches_model(model)).collect();
    if covering.is_empty() {
        return patterns.push(model.key().exact().into());
    }
    let others = catalogue
        .iter()
        .filter(|other| ***other != *model && covering.iter().any(|p| p.matches_model(other)));
    patterns.extend(others.map(|other| other.key().exact().into()));
}
