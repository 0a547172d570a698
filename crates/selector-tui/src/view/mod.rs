//! Drawing the form, at any size.

mod cells;
mod details;
mod footer;
mod header;
mod levels;
mod models;
mod submit;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Clear, StatefulWidget, Widget};
use selector_core::SelectionRequest;

use crate::{Form, Keymap, Tab, Theme};

/// The widget that draws a [`Form`].
#[derive(Clone, Copy, Debug)]
pub struct FormView<'a> {
    keymap: &'a Keymap,
    theme: &'a Theme,
    waiting: &'a [&'a SelectionRequest],
    waiting_count: usize,
}

impl<'a> FormView<'a> {
    /// A view in `theme` whose hints name the keys of `keymap`.
    pub fn new(keymap: &'a Keymap, theme: &'a Theme) -> Self {
        Self { keymap, theme, waiting: &[], waiting_count: 0 }
    }

    /// Shows that `count` more requests wait, of which `first` are the first.
    #[must_use]
    pub fn waiting(self, first: &'a [&'a SelectionRequest], count: usize) -> Self {
        Self { waiting: first, waiting_count: count, ..self }
    }
}

/// Hands out the rows or columns of a small screen to the parts that ask first.
struct Room(usize);

impl Room {
    fn take(&mut self, wanted: usize) -> usize {
        let granted = wanted.min(self.0);
        self.0 -= granted;
        granted
    }
}

impl StatefulWidget for FormView<'_> {
    type State = Form;

    fn render(self, area: Rect, buf: &mut Buffer, form: &mut Form) {
        let area = area.intersection(buf.area);
        Clear.render(area, buf);
        form.drawn.cursor = None;
        form.drawn.listed.clear();
        let area = area.inner(Margin::new(u16::from(area.width >= 60), 0));
        let width = usize::from(area.width);
        let (warnings, facts) = (self.warnings(form, width), self.facts(form, width));
        let hints = self.hints(form, width);

        let mut rows = Room(area.height.into());
        rows.take(2); // The cursor's row and the search box.
        let tab_rows = rows.take(1);
        let title_rows = rows.take(1);
        let mut hint_rows = rows.take(1);
        rows.take(2); // Enough of the list to choose from, or all that Submit must say.
        let status_rows = rows.take(1);
        let warning_rows = rows.take(warnings.len());
        let mut fact_rows = rows.take(facts.len().min(2));
        hint_rows += rows.take(hints.len().min(2).saturating_sub(1));
        rows.take(2); // A list that is pleasant to choose from.
        fact_rows += rows.take(facts.len() - fact_rows);
        hint_rows += rows.take(hints.len().saturating_sub(hint_rows));

        let mut head = Vec::new();
        head.extend((title_rows > 0).then(|| self.title(form, width)));
        head.extend(warnings.into_iter().take(warning_rows));
        head.extend(facts.into_iter().take(fact_rows));
        head.extend((tab_rows > 0).then(|| self.tabs(form, width)));
        let mut lines = area.rows();
        draw_lines(head, &mut lines, buf);
        let mut foot_lines: Vec<_> = lines.by_ref().rev().take(status_rows + hint_rows).collect();
        foot_lines.reverse();
        let body = lines.reduce(Rect::union).unwrap_or_default();

        let aside = match form.tab {
            _ if form.details.is_some() => self.details(form, body, buf),
            Tab::Model => self.models(form, body, buf),
            Tab::Thinking => self.levels(form, body, buf),
            Tab::Submit => self.submit(form, body, buf),
        };
        let status = (status_rows > 0).then(|| self.status(form, &aside, width));
        draw_lines(status.into_iter().chain(hints), &mut foot_lines.into_iter(), buf);
    }
}

/// What a tab has to say on the status line.
#[derive(Default)]
struct Aside {
    text: String,
    is_warning: bool,
    position: String,
}

fn draw_lines<'a>(
    lines: impl IntoIterator<Item = Line<'a>>,
    rows: &mut impl Iterator<Item = Rect>,
    buf: &mut Buffer,
) {
    for (line, row) in lines.into_iter().zip(rows) {
        line.render(row, buf);
    }
}

/// The first row to show, so that `cursor` is in view and the list moves no more than it must.
fn scroll_to(cursor: usize, first: usize, page: usize, length: usize) -> usize {
    let first = first.min(length.saturating_sub(page));
    first.min(cursor).max((cursor + 1).saturating_sub(page.max(1)))
}
