//! The request in full, with its prompt.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::cells::wrap;
use super::header::{facts_of, subject, warnings_of};
use super::{Aside, FormView, draw_lines};
use crate::{Form, units};

impl FormView<'_> {
    pub(super) fn details(&self, form: &mut Form, area: Rect, buf: &mut Buffer) -> Aside {
        let request = &form.request;
        let size = format!("prompt, about {} tokens:", units::tokens(request.prompt.tokens));
        let facts =
            [subject(request)].into_iter().chain(warnings_of(request)).chain(facts_of(request));
        let facts = facts.chain([size]).map(|fact| (fact, self.theme.muted));
        let prompt = request.prompt.start.iter().map(ToString::to_string);
        let prompt = prompt.chain(request.prompt.cut.then(|| "…".to_owned()));
        let lines: Vec<_> = facts
            .chain(prompt.map(|line| (line, ratatui::style::Style::new())))
            .flat_map(|(text, style)| {
                wrap(&text, area.width.into())
                    .into_iter()
                    .map(move |line| Line::styled(line, style))
            })
            .collect();

        let page = usize::from(area.height);
        let first = form.details.unwrap_or(0).min(lines.len().saturating_sub(page));
        (form.details, form.drawn.page) = (Some(first), page);
        let position = format!("{}/{}", (first + page).min(lines.len()), lines.len());
        draw_lines(lines.into_iter().skip(first), &mut area.rows(), buf);
        Aside { position, ..Aside::default() }
    }
}
