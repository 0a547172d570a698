//! What the command shows while it works.

pub mod live;
mod plain;
pub mod settings;
mod tree_view;
pub mod watcher;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use selector_core::SafeText;
use selector_tui::TextField;

/// `text` made safe, and cut to the width of `area`.
fn fitted(text: &str, area: Rect, style: Style) -> Line<'static> {
    Line::styled(SafeText::new(text).fit(area.width.into()).into_owned(), style)
}

/// The first row to show so that the row at `cursor` is in the middle, or as near as it can be.
fn first_row(cursor: usize, rows: usize, area: Rect) -> usize {
    let height = usize::from(area.height);
    cursor.saturating_sub(height / 2).min(rows.saturating_sub(height))
}

/// A label and a text field on one row, with the cursor in the field.
fn draw_field(frame: &mut Frame<'_>, area: Rect, label: &str, field: &TextField) {
    let label = fitted(label, Rect { width: area.width / 2, ..area }, Style::new());
    let taken = u16::try_from(label.width()).unwrap_or(area.width);
    frame.render_widget(label, area);
    let rest = Rect { x: area.x + taken, width: area.width - taken, ..area };
    if let Some(position) = field.render(rest, frame.buffer_mut()) {
        frame.set_cursor_position(position);
    }
}
