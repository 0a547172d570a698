//! One rule: when it applies, and what it then does.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Catalogue, Level, Model, Pair, Pattern, SafeText, SelectionRequest, SpecError};

/// One rule of a [`Policy`](crate::Policy). It applies when all of its conditions hold.
///
/// ```
/// # use selector_core::{Action, Pattern, Rule};
/// let rule = Rule::new("cheap reading", Action::Choose("lab/small:low".into()))
///     .for_agent(Pattern::any_of(["explore", "plan"]));
/// let json = r#"{
///     "name": "cheap reading",
///     "agent": ["explore", "plan"],
///     "action": { "choose": "lab/small:low" }
/// }"#;
/// assert_eq!(serde_json::from_str::<Rule>(json)?, rule);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// A mistyped condition would otherwise widen the rule.
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// What records and messages call the rule, such as its file and line.
    pub name: SafeText,
    /// What the rule does.
    pub action: Action,
    /// The agent types that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Pattern>,
    /// The [host](SelectionRequest::host) that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Pattern>,
    /// The path or name of the folder that the [project](SelectionRequest::project) is, or is in.
    /// A path may start with `~`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Pattern>,
    /// The proposed models that it applies to. It may end in `:level`, or be a preset's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Pattern>,
    /// The least [depth](SelectionRequest::depth) that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_depth: Option<usize>,
}

/// What a [`Rule`] does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Action {
    /// Answers with a spec, a fallback list or a preset.
    Choose(String),
    /// Answers with the caller's proposal, if it is within bounds.
    Accept {
        /// The models that may be proposed. A pattern may end in `:level`, or be a preset's name.
        models: Vec<Pattern>,
        /// The highest level that may be proposed.
        #[serde(skip_serializing_if = "Option::is_none")]
        max_thinking: Option<Level>,
    },
    /// Refuses, with a reason for the calling agent.
    Deny(SafeText),
}

/// What a [`Rule`] makes of a request.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It answers with this pair.
    Chooses(Pair),
    /// It refuses, for this reason.
    Denies(SafeText),
    /// It does not apply, for this reason, so the next rule gets its turn.
    Passes(SafeText),
    /// It applies and is wrong. That refuses the spawn, since going on would hide the mistake.
    Invalid(SafeText),
}

impl Rule {
    /// A rule that applies to every spawn.
    pub fn new(name: impl Into<SafeText>, action: Action) -> Self {
        let name = name.into();
        Self { name, action, agent: None, host: None, project: None, model: None, min_depth: None }
    }

    /// Limits the rule to the agent types that match `pattern`.
    #[must_use]
    pub fn for_agent(self, pattern: impl Into<Pattern>) -> Self {
        Self { agent: Some(pattern.into()), ..self }
    }

    /// Limits the rule to one host.
    #[must_use]
    pub fn for_host(self, host: impl Into<Pattern>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Limits the rule to spawns in or below a folder whose path or name matches `pattern`.
    #[must_use]
    pub fn for_project(self, pattern: impl Into<Pattern>) -> Self {
        Self { project: Some(pattern.into()), ..self }
    }

    /// Limits the rule to spawns that propose a model which matches `pattern`.
    #[must_use]
    pub fn for_proposed_model(self, pattern: impl Into<Pattern>) -> Self {
        Self { model: Some(pattern.into()), ..self }
    }

    /// Limits the rule to spawns at `depth` or deeper.
    #[must_use]
    pub fn from_depth(self, depth: usize) -> Self {
        Self { min_depth: Some(depth), ..self }
    }

    /// Lets a [`project`](Self::project) whose path leads through a link match where that leads.
    #[must_use]
    pub fn following_links(self) -> Self {
        let spellings = |text: String| [resolve_links(&text), Some(text)].into_iter().flatten();
        let follow = |paths: &Pattern| Pattern::any_of(paths.alternatives().flat_map(spellings));
        Self { project: self.project.as_ref().map(follow), ..self }
    }

    pub(super) fn is_denial(&self) -> bool {
        matches!(self.action, Action::Deny(_))
    }

    pub(super) fn apply(&self, request: &SelectionRequest) -> Outcome {
        if let Some(why) = self.unmet_condition(request) {
            return Outcome::Passes(why.into());
        }
        match &self.action {
            Action::Choose(spec) => choose(spec, request),
            Action::Accept { models, max_thinking } => {
                accept(models, max_thinking.as_ref(), request)
            }
            Action::Deny(reason) => Outcome::Denies(reason.clone()),
        }
    }

    fn unmet_condition(&self, request: &SelectionRequest) -> Option<String> {
        let project = request.project.clone().unwrap_or_default();
        let names = [
            ("agent", &self.agent, &request.agent, Pattern::matches as fn(&Pattern, &str) -> bool),
            ("host", &self.host, &request.host, Pattern::matches),
            ("project", &self.project, &project, contains_project),
        ];
        for (what, pattern, actual, matches) in names {
            if let Some(pattern) = pattern.as_ref().filter(|p| !matches(p, actual.as_str())) {
                return Some(format!("it is for {what} `{pattern}`, not `{actual}`"));
            }
        }
        let proposal = &request.proposal;
        if let Some(pattern) = self.model.as_ref().filter(|p| !is_proposed(p, request)) {
            return Some(format!("it is for the proposed model `{pattern}`, not {proposal}"));
        }
        let depth = request.depth();
        let least = self.min_depth.filter(|&least| depth < least)?;
        Some(format!("it starts at depth {least}, and this is depth {depth}"))
    }
}

pub(super) fn contains_project(pattern: &Pattern, project: &str) -> bool {
    let project = expand_home(project);
    pattern.alternatives().any(|text| {
        let folder = Pattern::from(&*expand_home(&text).to_string_lossy());
        let mut spellings = project.ancestors().map(Path::as_os_str).chain(project.iter());
        spellings.any(|spelling| folder.matches(&spelling.to_string_lossy()))
    })
}

/// The pattern `path` with the links before its first wildcard resolved, if it has any.
fn resolve_links(path: &str) -> Option<String> {
    let path = Some(expand_home(path)).filter(|path| path.is_absolute())?;
    let (start, real) =
        path.ancestors().find_map(|start| Some((start, start.canonicalize().ok()?)))?;
    let resolved = real.join(path.strip_prefix(start).ok()?);
    (real != start).then(|| resolved.to_string_lossy().into_owned())
}

/// `path` without a `~` at its start or a slash at its end.
fn expand_home(path: &str) -> PathBuf {
    let path = Path::new(path);
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest)).components().collect()
}

fn is_proposed(pattern: &Pattern, request: &SelectionRequest) -> bool {
    let proposal = &request.proposal;
    let offered = proposal.model.as_ref().and_then(|key| request.catalogue.get(key));
    let missing = proposal.unavailable.as_ref().map(|spec| Level::strip_from(spec.as_str()));
    proposal.model.as_ref().is_some_and(|key| pattern.matches_resold(key))
        || offered.is_some_and(|model| {
            pattern.matches_any_name_of(model) || covers(pattern, model, request)
        })
        || missing.is_some_and(|name| pattern.matches(name))
}

pub(super) fn choose(spec: &str, request: &SelectionRequest) -> Outcome {
    match request.catalogue.answer(spec, request.parent_model()) {
        Ok(pair) => Outcome::Chooses(pair),
        // The answer that started the run is bound to name the model that has now failed.
        Err(error @ (SpecError::UnknownModel { .. } | SpecError::Unavailable { .. }))
            if request.failover.is_some() =>
        {
            Outcome::Passes(error.to_string().into())
        }
        Err(error) => Outcome::Invalid(error.to_string().into()),
    }
}

fn accept(patterns: &[Pattern], ceiling: Option<&Level>, request: &SelectionRequest) -> Outcome {
    let passes = |why: String| Outcome::Passes(why.into());
    let proposal = &request.proposal;
    let Some(key) = &proposal.model else {
        return passes(match &proposal.unavailable {
            Some(name) => format!("the proposed {name} is not on offer"),
            None => "no model was proposed".to_owned(),
        });
    };
    let Some(model) = request.catalogue.get(key) else {
        return passes(format!("the proposed {key} is not on offer"));
    };
    if !patterns.iter().any(|pattern| covers(pattern, model, request)) {
        return match patterns.iter().find_map(|p| misspelling(p, &request.catalogue)) {
            Some(mistake) => Outcome::Invalid(mistake.into()),
            None => passes(format!("it does not accept {proposal}")),
        };
    }
    match (&proposal.thinking, ceiling) {
        (None, _) => passes("no thinking level was proposed".to_owned()),
        (Some(level), Some(ceiling)) if !level.is_within(ceiling) => {
            passes(format!("`{level}` is not within max_thinking `{ceiling}`"))
        }
        (Some(level), _) if !model.thinking.contains(level) => {
            passes(format!("{key} has no level `{level}`"))
        }
        (Some(level), _) => Outcome::Chooses(key.clone().at(level.clone())),
    }
}

fn covers(pattern: &Pattern, model: &Model, request: &SelectionRequest) -> bool {
    let catalogue = &request.catalogue;
    let is_preset_for = |pair: &Pair| {
        let presets = &catalogue.preferences().presets;
        let names = pattern.alternatives().filter(|name| presets.contains_key(name));
        names.filter_map(|name| catalogue.proposal(&name, request.parent_model()).ok()).any(
            |preset| {
                preset.model.as_ref() == Some(&pair.model)
                    && preset.thinking.is_none_or(|level| level == pair.thinking)
            },
        )
    };
    let is_named = |pair: Pair| pattern.matches_pair(&pair) || is_preset_for(&pair);
    pattern.matches_model(model) || request.proposal.pair().is_some_and(is_named)
}

/// A pattern may match nothing because its provider has no key today. One that is a slip away
/// from a model on offer is a mistake.
pub(super) fn misspelling(pattern: &Pattern, catalogue: &Catalogue) -> Option<String> {
    pattern.alternatives().find_map(|text| {
        let name = Level::strip_from(&text);
        let single = Pattern::from(name);
        let is_known = catalogue.withheld(name).is_some()
            || catalogue.preferences().presets.contains_key(name)
            || catalogue.iter().any(|model| single.matches_model(model));
        let meant = (!is_known).then(|| catalogue.mistyped_as(name))??;
        Some(format!("`{single}` matches no model; did you mean {meant}?"))
    })
}
