//! Claude Code and Codex: what their spawn calls mean, and how the gate is installed in them.

pub mod claude;
pub mod codex;
pub mod install;
pub mod ledger;
mod listing;
mod probe;

use std::path::PathBuf;
use std::time::Duration;

use selector_core::{Catalogue, Level, Model, Pair, SelectionRequest};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::app::App;
use crate::args::HookHost;

/// A host session has no end that we see, so `max_spawns` counts over this long.
pub const SPAWN_WINDOW: Duration = Duration::from_hours(1);

/// What a host writes to a hook's stdin.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookInput {
    pub hook_event_name: Option<String>,
    pub session_id: String,
    pub cwd: Option<PathBuf>,
    /// The caller's model, or in a subagent's event, the subagent's.
    pub model: Option<String>,
    effort: Value,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    /// Kept whole, since the reply replaces all of it.
    pub tool_input: Map<String, Value>,
    pub tool_response: Value,
}

impl HookInput {
    pub fn level(&self) -> Option<Level> {
        self.effort["level"].as_str()?.parse().ok()
    }

    pub fn argument(&self, name: &str) -> Option<&str> {
        self.tool_input.get(name)?.as_str().filter(|text| !text.trim().is_empty())
    }
}

impl HookHost {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// Whether the tool call in `input` would start a subagent.
    pub fn spawns(self, input: &HookInput) -> anyhow::Result<bool> {
        let tool = input
            .tool_name
            .as_deref()
            .ok_or_else(|| anyhow::anyhow!("the hook's input has no tool_name"))?;
        match self {
            Self::Claude => claude::spawns(tool, input),
            Self::Codex => Ok(tool.ends_with("spawn_agent")),
        }
    }

    /// The question for the operator. It offers only pairs that would really run.
    pub async fn request(self, app: &App, input: &HookInput) -> anyhow::Result<SelectionRequest> {
        let mut request = match self {
            Self::Claude => claude::request(app, input).await?,
            Self::Codex => codex::request(app, input).await?,
        };
        request.host = self.name().into();
        request.catalogue = request.catalogue.with_preferences(app.settings.preferences());
        if let Some(notice) = request.notice.clone() {
            request.catalogue =
                request.catalogue.with_explanation(move |_| Some(notice.to_string()));
        }
        Ok(request)
    }

    /// The tool's input, changed in nothing but what makes it run on `pair`.
    pub fn rewrite(self, input: &HookInput, pair: &Pair) -> Map<String, Value> {
        let mut arguments = input.tool_input.clone();
        match self {
            Self::Claude => claude::rewrite(input, &mut arguments, pair),
            Self::Codex => codex::rewrite(&mut arguments, pair),
        }
        arguments
    }
}

/// A model that takes no effort has only the host's own choice.
fn with_efforts(model: Model, efforts: Vec<Level>) -> Model {
    if efforts.is_empty() { model.with_levels([Level::AUTO]) } else { model.with_levels(efforts) }
}

/// What is left of `catalogue` when the host will use `model`, or `level`, whatever it is told.
fn pinned(catalogue: &Catalogue, model: Option<Model>, level: Option<&Level>) -> Catalogue {
    let all = || catalogue.iter().map(|model| Model::clone(model)).collect();
    let models: Vec<Model> = model.map_or_else(all, |model| vec![model]);
    let is_only = models.len() == 1;
    Catalogue::new(models.into_iter().filter_map(|model| match level {
        // A host bends a level that a model lacks, so such a model would not run as shown.
        Some(level) if *level != Level::AUTO && !is_only && !model.thinking.contains(level) => None,
        Some(level) => Some(model.with_levels([level.clone()])),
        None => Some(model),
    }))
}

/// Fills in what the caller asked for, or else what it would inherit.
fn propose(request: &mut SelectionRequest, model: Option<&str>, level: Option<Level>) {
    let parent = request.parent.as_ref();
    let asked = model.and_then(|name| request.catalogue.model_named(name));
    request.proposal.unavailable = model.filter(|_| asked.is_none()).map(Into::into);
    request.proposal.model =
        if model.is_some() { asked } else { parent.map(|pair| pair.model.clone()) };
    request.proposal.thinking = level
        .or_else(|| parent.map(|pair| pair.thinking.clone()).filter(|level| *level != Level::AUTO));

    // Where only one choice is left, that is what the caller is really asking for.
    if request.catalogue.len() == 1 {
        (request.proposal.model, request.proposal.unavailable) =
            (Some(request.catalogue[0].key()), None);
    }
    let proposed = request.proposal.model.as_ref().and_then(|key| request.catalogue.get(key));
    if let Some([only]) = proposed.map(|model| model.thinking.iter().collect::<Vec<_>>()).as_deref()
    {
        request.proposal.thinking = Some(only.clone());
    }
}
