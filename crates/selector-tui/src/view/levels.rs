//! The Thinking tab.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::cells::gutter;
use super::{Aside, FormView, draw_lines, scroll_to};
use crate::Form;

impl FormView<'_> {
    pub(super) fn levels(&self, form: &mut Form, area: Rect, buf: &mut Buffer) -> Aside {
        let Some(model) = &form.model else {
            let advice = Line::styled("Confirm a model first.", self.theme.warning);
            draw_lines([advice], &mut area.rows(), buf);
            return Aside::default();
        };
        let levels = form.levels();
        let page = usize::from(area.height);
        let first = scroll_to(form.level_cursor, 0, page, levels.len());
        let rows = levels.iter().enumerate().skip(first).map(|(row, level)| {
            let under_cursor = row == form.level_cursor;
            let mark = if form.level.as_ref() == Some(level) { '✓' } else { ' ' };
            let asked = form.request.proposal.thinking.as_ref() == Some(level);
            let current = form.request.parent.as_ref().is_some_and(|pair| &pair.thinking == level);
            let tag = match (asked, current) {
                (_, true) => "current",
                (true, false) => "asked for",
                (false, false) => "",
            };
            let name = Span::raw(format!("{level:<10}"));
            Line::from(vec![gutter(under_cursor, mark), name, Span::styled(tag, self.theme.muted)])
                .style(if under_cursor { self.theme.cursor } else { Style::new() })
        });
        draw_lines(rows, &mut area.rows(), buf);
        let aside = Aside {
            text: format!("for {}", model.key()),
            position: format!("{}/{}", form.level_cursor + 1, levels.len()),
            is_warning: false,
        };
        form.drawn.page = page;
        aside
    }
}
