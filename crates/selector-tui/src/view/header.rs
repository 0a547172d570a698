//! Above the list: who asks, for what, and the tabs.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use selector_core::{SafeText, SelectionRequest};
use unicode_width::UnicodeWidthStr;

use super::FormView;
use super::cells::{fit, flow, gap, spread, wrap};
use crate::{Action, Form, Tab};

/// `explore a3f9c1 · find the auth handlers`
pub(super) fn subject(request: &SelectionRequest) -> String {
    let who = format!("{} {}", request.agent, request.run.short());
    format!("{} · {}", who.trim_start(), request.description)
}

/// `claude in ~/shop`
pub(super) fn origin(request: &SelectionRequest) -> Option<String> {
    let project = request.project.as_ref().map(|project| format!("in {project}"));
    let host = Some(request.host.to_string()).filter(|host| !host.is_empty());
    [host, project].into_iter().flatten().reduce(|host, project| format!("{host} {project}"))
}

/// The facts about a request, most needed first.
pub(super) fn facts_of(request: &SelectionRequest) -> Vec<String> {
    let join = |names: &[SafeText], separator| {
        names.iter().map(SafeText::as_str).collect::<Vec<_>>().join(separator)
    };
    let facts = [
        (!request.proposal.is_empty()).then(|| format!("asked for: {}", request.proposal)),
        (!request.ancestry.is_empty())
            .then(|| format!("{} > {}", join(&request.ancestry, " > "), request.agent)),
        (!request.tools.is_empty()).then(|| format!("tools: {}", join(&request.tools, " "))),
        origin(request),
    ];
    facts.into_iter().flatten().collect()
}

pub(super) fn warnings_of(request: &SelectionRequest) -> impl Iterator<Item = String> {
    let failover = request.failover.iter().map(|f| format!("{} failed: {}", f.from, f.reason));
    failover.chain(request.notice.iter().map(ToString::to_string))
}

impl FormView<'_> {
    pub(super) fn title(&self, form: &Form, width: usize) -> Line<'static> {
        let roomy = width >= 60;
        let lead = if roomy { "Choose a model for " } else { "" };
        let waiting = match self.waiting_count {
            0 => String::new(),
            count if roomy => format!("{count} more waiting"),
            count => format!("{count} waiting"),
        };
        let title = format!("{lead}{}", subject(&form.request));
        spread((&title, self.theme.heading), (&waiting, self.theme.warning), width)
    }

    pub(super) fn warnings(&self, form: &Form, width: usize) -> Vec<Line<'static>> {
        const MOST_LINES: usize = 3;
        let shown = warnings_of(&form.request).filter(|_| form.details.is_none());
        let lines = shown.flat_map(|text| wrap(&fit(&text, width * MOST_LINES * 9 / 10), width));
        lines.map(|line| Line::styled(line, self.theme.warning)).collect()
    }

    pub(super) fn facts(&self, form: &Form, width: usize) -> Vec<Line<'static>> {
        if form.details.is_some() {
            return Vec::new();
        }
        let mut lines = flow(facts_of(&form.request), "   ", width);
        if let Some(first) = form.request.prompt.start.first() {
            let more = if form.request.prompt.start.len() > 1 { " …" } else { "" };
            lines.insert(lines.len().min(2), fit(&format!("prompt: {first}{more}"), width));
        }
        lines.into_iter().map(|line| Line::styled(line, self.theme.muted)).collect()
    }

    pub(super) fn tabs(&self, form: &Form, width: usize) -> Line<'static> {
        let tabs = [
            (Tab::Model, "Model", form.model.is_some()),
            (Tab::Thinking, "Thinking", form.level.is_some()),
            (Tab::Submit, "Submit", false),
        ];
        let mut line = Line::default();
        for (tab, name, confirmed) in tabs {
            let mark = if confirmed { "✓" } else { "" };
            line.push_span(if tab == form.tab {
                Span::styled(format!("[{name}]{mark}"), self.theme.cursor)
            } else {
                Span::styled(format!(" {name}{mark} "), Style::new())
            });
        }
        if let Some(scoped) = form.scoped.filter(|_| form.tab == Tab::Model) {
            let (both, one) =
                if scoped { ("all | [scoped]", "[scoped]") } else { ("[all] | scoped", "[all]") };
            let keys: Vec<_> =
                self.keymap.keys(Action::ToggleScope).map(|k| k.to_string()).collect();
            let room = width.saturating_sub(line.width());
            let wordings = [format!("{both}  {}", keys.join(" or ")), both.into(), one.into()];
            if let Some(scope) = wordings.into_iter().find(|scope| scope.width() < room) {
                line.extend([gap(room - scope.width()), Span::raw(scope)]);
            }
        }
        line
    }
}
