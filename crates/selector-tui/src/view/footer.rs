//! Below the list: the status line and the keys in force.

use ratatui::text::Line;

use super::cells::{flow, spread};
use super::{Aside, FormView};
use crate::form::Remark;
use crate::{Action, Form, Tab};

impl FormView<'_> {
    /// The main key of `action`, of those that work on the open tab.
    pub(super) fn key(&self, form: &Form, action: Action) -> Option<String> {
        let mut keys = self.keymap.keys(action);
        keys.find(|key| form.tab != Tab::Model || !key.types_text()).map(|key| key.to_string())
    }

    pub(super) fn status(&self, form: &Form, aside: &Aside, width: usize) -> Line<'static> {
        let (text, is_warning) = match &form.remark {
            Some(Remark::HeldKey) => {
                let key = self.key(form, Action::Submit).unwrap_or_else(|| "it".into());
                (format!("Held key ignored. Pause, or press {key}."), true)
            }
            Some(Remark::Withdrawn) => {
                ("The last request was withdrawn. This is the next.".into(), true)
            }
            Some(Remark::Preset(name)) => (format!("Filled in from the preset {name}."), false),
            None => (aside.text.clone(), aside.is_warning),
        };
        let style = if is_warning { self.theme.warning } else { self.theme.muted };
        spread((&text, style), (&aside.position, self.theme.muted), width)
    }

    pub(super) fn hints(&self, form: &Form, width: usize) -> Vec<Line<'static>> {
        let hint = |action, label: &str| Some(format!("{} {label}", self.key(form, action)?));
        let presets: Vec<_> = form.presets.iter().map(|(name, _)| name.as_str()).collect();
        let hints = if form.details.is_some() {
            vec![
                hint(Action::Details, "back"),
                hint(Action::Down, "scroll"),
                hint(Action::Cancel, "cancel"),
            ]
        } else {
            let submit = [Action::Confirm, Action::Submit].map(|action| self.key(form, action));
            let submit = submit.into_iter().flatten().collect::<Vec<_>>().join(" or ");
            let narrow_scope = form.tab == Tab::Model && form.scoped.is_some() && width < 60;
            vec![
                match form.tab {
                    Tab::Submit => Some(format!("{submit} submit")),
                    _ => hint(Action::Confirm, "confirm"),
                },
                hint(Action::Cancel, "cancel"),
                hint(Action::NextTab, "next"),
                hint(Action::ToggleScope, "scope").filter(|_| narrow_scope),
                hint(Action::CancelAll, "cancel all").filter(|_| self.waiting_count > 0),
                hint(Action::Details, "details"),
                hint(Action::NextPreset, &format!("preset: {}", presets.join(", ")))
                    .filter(|_| !presets.is_empty()),
            ]
        };
        let lines = flow(hints.into_iter().flatten().collect(), " · ", width);
        lines.into_iter().map(|line| Line::styled(line, self.theme.muted)).collect()
    }
}
