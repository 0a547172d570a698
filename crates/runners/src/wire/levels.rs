//! From a thinking level to what is sent for it.

use rig_core::catalog::ModelSpec;
use rig_core::completion::options::Mapping;
use rig_core::completion::{Effort, GenerationOptions, Reasoning};
use selector_core::{Level, Levels, Model};
use serde_json::{Value, json};

use super::Endpoint;
use crate::Api;

/// Each level's effort, and its token budget for models that take only that.
const TABLE: [(Level, Effort, u32); 6] = [
    (Level::Minimal, Effort::Minimal, 1_024),
    (Level::Low, Effort::Low, 4_096),
    (Level::Medium, Effort::Medium, 8_192),
    (Level::High, Effort::High, 16_384),
    (Level::XHigh, Effort::XHigh, 24_576),
    (Level::Max, Effort::Max, 30_720),
];

/// Anthropic's API wants a limit, and this one is above every budget.
const DEFAULT_MAX_OUTPUT: u64 = 32_000;

/// What a request says about thinking.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setting {
    Nothing,
    /// An option of rig's, which it encodes as the value beside it.
    Typed(Reasoning, Value),
    /// Fields for the request's body.
    Raw(Value),
}

/// The levels that the catalogue's facts give a model, whoever sends the request.
pub(super) fn known(spec: &ModelSpec) -> Levels {
    levels_where(spec, |level| {
        let by_budget = spec.reasoning.levels.is_empty();
        forms(level)
            .any(|form| spec.reasoning.refusal(&form).is_none() && (by_budget || !is_budget(form)))
    })
}

fn levels_where(spec: &ModelSpec, mut sendable: impl FnMut(&Level) -> bool) -> Levels {
    if !spec.reasoning.supported {
        return Levels::default();
    }
    // A budget is a number, so `xhigh` and `max` would be names for nothing in particular.
    let in_range =
        |level: &Level| !spec.reasoning.levels.is_empty() || level.is_within(&Level::High);
    let mut levels: Vec<_> =
        Level::ORDERED.into_iter().filter(|l| in_range(l) && sendable(l)).collect();
    if levels.iter().all(|level| *level == Level::Off) {
        levels.push(Level::AUTO);
    }
    levels.into_iter().collect()
}

/// The ways to say `level`, best first.
fn forms(level: &Level) -> impl Iterator<Item = Reasoning> {
    let row = TABLE.iter().find(|(own, ..)| own == level);
    let graded =
        row.map(|&(_, effort, tokens)| [Reasoning::Effort(effort), Reasoning::Budget { tokens }]);
    (*level == Level::Off).then_some(Reasoning::Off).into_iter().chain(graded.into_iter().flatten())
}

fn is_budget(form: Reasoning) -> bool {
    matches!(form, Reasoning::Budget { .. })
}

impl Endpoint {
    /// The known levels that can be sent here, less any that would be sent just like a lower one.
    pub(super) fn sendable_levels(&self, spec: &ModelSpec) -> Levels {
        let (known, mut sent) = (known(spec), Vec::new());
        levels_where(spec, |level| {
            let setting =
                known.contains(level).then(|| self.typed(&spec.id, level, None)).flatten();
            let body = setting.map(|(_, body)| body).filter(|body| !sent.contains(body));
            body.map(|body| sent.push(body)).is_some()
        })
    }

    /// What to send for `level`, if it can be sent.
    pub fn setting(
        &self,
        model: &Model,
        level: &Level,
        max_output: Option<u64>,
    ) -> Option<Setting> {
        if *level == Level::AUTO || model.thinking == Levels::default() {
            return Some(Setting::Nothing);
        }
        let effort = if *level == Level::Off { "none" } else { level.as_str() };
        // Rig would judge a custom model by whichever of OpenAI's has its name. The user knows better.
        match (self.is_custom, self.api()) {
            (true, Api::OpenAiChat) => Some(Setting::Raw(json!({ "reasoning_effort": effort }))),
            (true, Api::OpenAiResponses) => {
                Some(Setting::Raw(json!({ "reasoning": { "effort": effort } })))
            }
            (true, Api::Gemini) if *level == Level::Off => Some(Setting::Raw(
                json!({ "generationConfig": { "thinkingConfig": { "thinkingBudget": 0 } } }),
            )),
            _ => {
                let (form, body) =
                    self.typed(&model.id, level, self.max_tokens(model, max_output))?;
                Some(Setting::Typed(form, body))
            }
        }
    }

    fn typed(
        &self,
        id: &str,
        level: &Level,
        max_tokens: Option<u64>,
    ) -> Option<(Reasoning, Value)> {
        let listed = (!self.is_custom).then(|| self.spec(id)).flatten();
        forms(level).find_map(|form| {
            if listed.is_some_and(|spec| spec.reasoning.refusal(&form).is_some()) {
                return None;
            }
            let options = GenerationOptions::default().reasoning(form);
            let Mapping::Send(body) = self.map(id, &options, max_tokens)?.reasoning else {
                return None;
            };
            // On some Claude models an effort alone leaves thinking off, and a budget turns it on.
            (self.api() != Api::Anthropic || body.get("thinking").is_some()).then_some((form, body))
        })
    }

    fn spec(&self, id: &str) -> Option<&'static ModelSpec> {
        let provider = rig_core::providers::registry::ProviderId::catalog(self.vendor())?;
        rig_core::catalog::Catalog::builtin().get(provider, id)
    }

    pub(super) fn max_tokens(&self, model: &Model, configured: Option<u64>) -> Option<u64> {
        let required =
            self.api() == Api::Anthropic && (self.is_custom || self.spec(&model.id).is_none());
        let fitting =
            DEFAULT_MAX_OUTPUT.min(model.context.map_or(u64::MAX, |context| context.div_ceil(2)));
        configured.or(required.then_some(fitting))
    }
}
