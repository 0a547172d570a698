//! The Model tab: the search box and a table whose columns give way as the width shrinks.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use selector_core::{Input, Model};
use unicode_width::UnicodeWidthStr;

use super::cells::{GUTTER_WIDTH, fit, gap, gutter};
use super::{Aside, FormView, Room, draw_lines, scroll_to};
use crate::{Action, Form, units};

/// A column of facts. They give way last to first.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Price,
    Context,
    Thinking,
    Images,
}

impl Fact {
    const ALL: [Self; 4] = [Self::Price, Self::Context, Self::Thinking, Self::Images];

    /// The heading is as wide as the column.
    fn heading(self) -> &'static str {
        match self {
            Self::Price => " $/M in    out",
            Self::Context => " context",
            Self::Thinking => "  thinking     ",
            Self::Images => "img",
        }
    }

    fn cell(self, model: &Model) -> String {
        let rate = |usd: Option<f64>| usd.map_or("?".into(), |usd| fit(&units::rate(usd), 6));
        match self {
            Self::Price => {
                let (input, output) = model.cost.map(|cost| (cost.input, cost.output)).unzip();
                format!("{:>7}{:>7}", rate(input), rate(output))
            }
            Self::Context => {
                format!("{:>8}", fit(&model.context.map_or("?".into(), units::tokens), 7))
            }
            Self::Thinking => format!("  {:<13}", fit(&model.thinking.span(), 13)),
            Self::Images => if model.input == Input::TextAndImages { "yes" } else { "  -" }.into(),
        }
    }

    /// The same fact in words, for when its column has given way.
    fn phrase(self, model: &Model) -> Option<String> {
        match self {
            Self::Price => {
                model.cost.map(|c| format!("${}/${}", units::rate(c.input), units::rate(c.output)))
            }
            Self::Context => model.context.map(units::tokens),
            Self::Thinking => Some(model.thinking.span()),
            Self::Images => (model.input == Input::TextAndImages).then(|| "img".into()),
        }
    }
}

struct Columns {
    id: usize,
    provider: usize,
    facts: Vec<Fact>,
}

impl Columns {
    fn new(width: usize, (widest_id, widest_provider): (usize, usize)) -> Self {
        const TAG: usize = " default".len();
        let mut room = Room(width.saturating_sub(GUTTER_WIDTH + 1));
        let mut id = room.take((widest_id + TAG).min(23));
        let mut provider = room.take(widest_provider.min(10));
        let fits = |fact: &Fact| {
            let wanted = fact.heading().len();
            wanted <= room.0 && room.take(wanted) == wanted
        };
        let facts = Fact::ALL.into_iter().take_while(fits).collect();
        id += room.take((widest_id + TAG).min(32) - id.min(32));
        provider += room.take(widest_provider.min(22) - provider);
        id += room.take(widest_id + TAG - id);
        Self { id, provider, facts }
    }

    fn names_width(&self) -> usize {
        GUTTER_WIDTH + self.id + 1 + self.provider
    }
}

impl FormView<'_> {
    pub(super) fn models(&self, form: &mut Form, area: Rect, buf: &mut Buffer) -> Aside {
        let catalogue = &form.request.catalogue;
        let widest = *form.drawn.widest.get_or_insert_with(|| {
            let lengths = catalogue.iter().map(|model| (model.id.len(), model.provider.len()));
            lengths.fold((0, 0), |most, own| (most.0.max(own.0), most.1.max(own.1)))
        });
        let columns = Columns::new(area.width.into(), widest);
        let mut rows = area.rows();
        if let Some(row) = (area.height > 1).then(|| rows.next()).flatten() {
            self.search_row(form, &columns, row, buf);
        }

        let page = usize::from(area.height - u16::from(area.height > 1));
        let first = scroll_to(form.model_cursor, form.drawn.first_model, page, form.hits.len());
        (form.drawn.first_model, form.drawn.page) = (first, page);
        let lines = (first..form.hits.len()).map(|row| self.model_row(form, &columns, row));
        draw_lines(lines, &mut rows, buf);

        let Some(&position) = form.hits.get(form.model_cursor) else {
            let advice = match self.key(form, Action::ToggleScope) {
                Some(key) if form.scoped == Some(true) => {
                    format!("No scoped model matches; {key} lists all.")
                }
                _ => "No model matches.".to_owned(),
            };
            draw_lines([Line::styled(advice, self.theme.warning)], &mut rows, buf);
            return Aside::default();
        };
        aside(form, &columns, &form.request.catalogue[position])
    }

    fn search_row(&self, form: &mut Form, columns: &Columns, row: Rect, buf: &mut Buffer) {
        let headings: String = columns.facts.iter().map(|fact| fact.heading()).collect();
        let names = columns.names_width();
        Line::from(vec![
            Span::raw(format!("{:<names$}", ">")),
            Span::styled(headings, self.theme.muted),
        ])
        .render(row, buf);
        let width =
            u16::try_from(names).ok().filter(|_| !columns.facts.is_empty()).unwrap_or(row.width);
        let field = Rect { x: row.x + 2, width: width.saturating_sub(2), ..row };
        form.drawn.cursor = form.search.render(field.intersection(row), buf);
    }

    fn model_row(&self, form: &Form, columns: &Columns, row: usize) -> Line<'static> {
        let catalogue = &form.request.catalogue;
        let model = &catalogue[form.hits[row]];
        let under_cursor = row == form.model_cursor;
        let mark = match &form.model {
            Some(confirmed) if confirmed == model => '✓',
            _ if form.is_too_small(model) => '!',
            _ => ' ',
        };
        let tags =
            [(form.request.parent_model(), " current"), (catalogue.default_model(), " default")];
        let tag = tags.into_iter().find(|(key, _)| key.is_some_and(|key| model.is(key)));
        let tag = tag.map(|(_, tag)| tag).filter(|tag| model.id.width() + tag.len() <= columns.id);
        let tag = tag.unwrap_or_default();

        let found = form.query.highlights(model);
        let mut line = Line::from(gutter(under_cursor, mark));
        line.extend(self.highlighted(&model.id, &found.id, columns.id - tag.len()));
        line.extend([Span::styled(tag, self.theme.muted), gap(1)]);
        line.extend(self.highlighted(&model.provider, &found.provider, columns.provider));
        line.extend(columns.facts.iter().map(|fact| Span::raw(fact.cell(model))));
        line.style(if under_cursor { self.theme.cursor } else { Style::new() })
    }

    /// `text` in exactly `width` cells, with the `matched` bytes picked out.
    fn highlighted(
        &self,
        text: &str,
        matched: &[Range<usize>],
        width: usize,
    ) -> Vec<Span<'static>> {
        let shown = fit(text, width);
        let mut spans = Vec::new();
        let mut done = 0;
        for range in matched {
            // The ranges hold for as long as what is shown is the text itself.
            let range = range.start..range.end.min(shown.trim_end_matches('…').len());
            if range.is_empty() || shown.get(..range.end) != text.get(..range.end) {
                break;
            }
            spans.push(Span::raw(shown[done..range.start].to_owned()));
            spans.push(Span::styled(shown[range.clone()].to_owned(), self.theme.matched));
            done = range.end;
        }
        spans.extend([
            Span::raw(shown[done..].to_owned()),
            gap(width.saturating_sub(shown.width())),
        ]);
        spans
    }
}

/// Whatever the cursor's row had no room for.
fn aside(form: &Form, columns: &Columns, model: &Model) -> Aside {
    let position = format!("{}/{}", form.model_cursor + 1, form.hits.len());
    if form.is_too_small(model) {
        let tokens = units::tokens(form.request.prompt.tokens);
        return Aside {
            text: format!("! too small for the prompt's {tokens} tokens"),
            is_warning: true,
            position,
        };
    }
    let is_cut = model.id.width() > columns.id || model.provider.width() > columns.provider;
    let hidden = Fact::ALL.into_iter().filter(|fact| !columns.facts.contains(fact));
    let name = is_cut.then(|| model.key().to_string());
    // An id such as `opus` does not say which model it is, and the name may.
    let full_name = model.name.as_ref().map(ToString::to_string);
    let parts: Vec<_> = name
        .into_iter()
        .chain(hidden.filter_map(|fact| fact.phrase(model)))
        .chain(full_name)
        .collect();
    Aside { text: parts.join(" "), is_warning: false, position }
}
