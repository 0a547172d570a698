//! Fitting text to columns.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use selector_core::SafeText;
use unicode_width::UnicodeWidthStr;

pub(super) fn fit(text: &str, width: usize) -> String {
    SafeText::new(text).fit(width).into_owned()
}

pub(super) fn gap(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

/// `left`, cut if it must be, and `right` at the far end.
pub(super) fn spread(left: (&str, Style), right: (&str, Style), width: usize) -> Line<'static> {
    let end = if right.0.width() * 2 <= width { right.0 } else { "" };
    let start = fit(left.0, width - end.width() - usize::from(!end.is_empty()));
    let between = gap(width.saturating_sub(start.width() + end.width()));
    Line::from(vec![Span::styled(start, left.1), between, Span::styled(end.to_owned(), right.1)])
}

/// Lays `items` out on as few lines as hold them, without breaking any.
pub(super) fn flow(items: Vec<String>, separator: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.width() + separator.width() + item.width() <= width => {
                line.extend([separator, &item]);
            }
            _ => lines.push(fit(&item, width)),
        }
    }
    lines
}

pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    textwrap::wrap(text, width.max(1)).into_iter().map(String::from).collect()
}

/// The gutter of a list row: whether the cursor is on it, and one mark.
pub(super) fn gutter(under_cursor: bool, mark: char) -> Span<'static> {
    Span::raw(format!("{}{mark} ", if under_cursor { '→' } else { ' ' }))
}

pub(super) const GUTTER_WIDTH: usize = 3;
