//! The Submit tab: the choice, what it costs, and who else could have it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use selector_core::{Model, Pair, SelectionRequest};

use super::cells::fit;
use super::header::{origin, subject};
use super::{Aside, FormView, draw_lines};
use crate::{Action, Form, units};

impl FormView<'_> {
    pub(super) fn submit(&self, form: &mut Form, area: Rect, buf: &mut Buffer) -> Aside {
        let width = usize::from(area.width);
        let row = |label: &str, value: &str| Line::raw(fit(&format!("{label:<9}{value}"), width));
        let confirmed = |label, value: Option<String>| match value {
            Some(value) => row(label, &value),
            None => row(label, "not confirmed").style(self.theme.warning),
        };
        let mut lines = vec![
            confirmed("Model", form.model.as_ref().map(|model| model.key().to_string())),
            confirmed("Thinking", form.level.as_ref().map(ToString::to_string)),
        ];
        lines.extend(
            form.model.as_ref().map(|model| row("Price", &price(model, &form.request, width))),
        );
        let spent = form.request.spent.map(|usd| format!("{} in this tree", units::dollars(usd)));
        lines.extend(spent.map(|spent| row("Spent", &spent)));

        if let Some(pair) = form.confirmed() {
            // On a short screen, the offer to answer others is worth more than what was spent.
            let height = usize::from(area.height);
            let kept = lines.len().min(height.saturating_sub(2)).max(3);
            let offer = self.offer_to_others(form, &pair, height.saturating_sub(kept), width);
            if !offer.is_empty() {
                lines.truncate(kept);
            }
            lines.extend(offer);
        }
        draw_lines(lines, &mut area.rows(), buf);

        let text = match (&form.model, &form.level) {
            (None, _) => "Confirm a model and a thinking level first.",
            (_, None) => "Confirm a thinking level first.",
            (Some(model), _) if form.is_too_small(model) => "! too small for the prompt",
            _ => "",
        };
        Aside { text: text.into(), is_warning: true, ..Aside::default() }
    }

    /// Lists the waiting requests that could run on `pair`, as many as `room` holds.
    fn offer_to_others(
        &self,
        form: &mut Form,
        pair: &Pair,
        room: usize,
        width: usize,
    ) -> Vec<Line<'static>> {
        let Some(key) = self.key(form, Action::SubmitListed) else { return Vec::new() };
        // A request that carries a warning must be read on its own.
        let plain =
            |request: &SelectionRequest| request.failover.is_none() && request.notice.is_none();
        let eligible = (0..self.waiting.len())
            .filter(|&n| plain(self.waiting[n]) && self.waiting[n].catalogue.offers(pair));
        form.drawn.listed = eligible.take(room.saturating_sub(1)).collect();

        let count = form.drawn.listed.len();
        let heading = format!("{key}: submit for {count} waiting too:");
        let heading = (count > 0).then(|| Line::styled(fit(&heading, width), self.theme.heading));
        let rows = form.drawn.listed.iter().map(|&n| {
            let request = self.waiting[n];
            let elsewhere =
                origin(request).filter(|own| Some(own) != origin(&form.request).as_ref());
            let elsewhere = elsewhere.map(|origin| format!(" ({origin})")).unwrap_or_default();
            Line::raw(fit(&format!("  {}{elsewhere}", subject(request)), width))
        });
        heading.into_iter().chain(rows).collect()
    }
}

fn price(model: &Model, request: &SelectionRequest, width: usize) -> String {
    let Some(own) = model.cost else { return "unknown".to_owned() };
    let (input, output) = (units::rate(own.input), units::rate(own.output));
    let parent = request.parent_model().and_then(|key| request.catalogue.get(key)?.cost);
    let ratio = parent.map(|p| p.input + p.output).filter(|&sum| sum > 0.0).map(|sum| {
        format!(
            "{}×",
            units::rate((own.input + own.output) / sum).trim_end_matches('0').trim_end_matches('.')
        )
    });
    match (width >= 60, ratio) {
        (true, Some(ratio)) => {
            format!("${input} in, ${output} out per M tokens, {ratio} the parent's")
        }
        (true, None) => format!("${input} in, ${output} out per M tokens"),
        (false, Some(ratio)) => format!("${input}/${output}, {ratio} parent's"),
        (false, None) => format!("${input}/${output} per M"),
    }
}
