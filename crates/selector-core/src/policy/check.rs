//! Finding a policy's mistakes before any spawn meets them.

use std::fmt;

use serde::Serialize;

use super::rule::{Action, Rule, contains_project, misspelling};
use crate::spec::entries;
use crate::{Catalogue, Level, ModelKey, Pattern, Preferences, SafeText, SpecError};

/// A mistake that [`Policy::check`](crate::Policy::check) found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// How it matters.
    pub kind: ProblemKind,
    /// The name of the rule, preset or setting.
    pub name: SafeText,
    /// What is wrong.
    pub message: SafeText,
}

/// How a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A rule, or a preset that it uses, names a model or level that does not exist.
    InvalidRule,
    /// A rule chooses a model that exists but is not on offer, such as for want of a key.
    UnavailableModel,
    /// A rule can never decide anything.
    UnreachableRule,
    /// A preset has a slip in a model's name or a level that its model lacks.
    InvalidPreset,
    /// Another setting, such as `blocked_models`, has a slip in a model's name.
    InvalidSetting,
}

impl Problem {
    /// A problem of the rule, preset or setting called `name`.
    pub fn new(kind: ProblemKind, name: impl Into<SafeText>, message: impl Into<SafeText>) -> Self {
        Self { kind, name: name.into(), message: message.into() }
    }
}

impl Catalogue {
    /// Says how `spec` is a slip away from a model here, blocked or not. One that merely names a
    /// model of another host is no slip.
    pub fn slip_in(&self, spec: &str) -> Option<String> {
        let all = self.before_blocking();
        let names = entries(spec).filter(|entry| all.model_named(entry).is_none());
        misspelling(&Pattern::any_of(names), all)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, message } = self;
        match kind {
            ProblemKind::InvalidRule => write!(f, "rule {name} is invalid: {message}"),
            ProblemKind::UnavailableModel => write!(f, "rule {name} cannot answer: {message}"),
            ProblemKind::UnreachableRule => write!(f, "rule {name} can never apply: {message}"),
            ProblemKind::InvalidPreset => write!(f, "preset {name} is invalid: {message}"),
            ProblemKind::InvalidSetting => write!(f, "{name} is invalid: {message}"),
        }
    }
}

pub(super) fn problems(all_rules: &[Rule], host: &str, catalogue: &Catalogue) -> Vec<Problem> {
    let is_for_host = |rule: &&Rule| rule.host.as_ref().is_none_or(|hosts| hosts.matches(host));
    let rules: Vec<_> = all_rules.iter().filter(is_for_host).collect();
    let of_rules = rules.iter().enumerate().filter_map(|(position, rule)| {
        let unreachable = || Some((ProblemKind::UnreachableRule, hidden_by(&rules, position)?));
        let (kind, message) = mistake_in(rule, catalogue).or_else(unreachable)?;
        Some(Problem::new(kind, rule.name.clone(), message))
    });
    let Preferences { presets, blocked_models, .. } = catalogue.preferences();
    let of_presets = presets.iter().filter_map(|(name, spec)| {
        let is_named = |rule: &Rule| matches!(&rule.action, Action::Choose(own) if own == name);
        // Hosts give one model different levels.
        let is_for_others = all_rules.iter().any(is_named) && !rules.iter().copied().any(is_named);
        let message = mistake_in_preset(spec, catalogue).filter(|_| !is_for_others)?;
        Some(Problem::new(ProblemKind::InvalidPreset, name.as_str(), message))
    });
    // A wildcard may well match nothing on this host.
    let blocked = blocked_models.iter().flat_map(Pattern::alternatives);
    let of_blocks = blocked.filter(|name| !name.contains(['*', '?'])).filter_map(|name| {
        Some(Problem::new(ProblemKind::InvalidSetting, "blocked_models", catalogue.slip_in(&name)?))
    });
    of_rules.chain(of_presets).chain(of_blocks).collect()
}

fn mistake_in(rule: &Rule, catalogue: &Catalogue) -> Option<(ProblemKind, String)> {
    let accepted = match &rule.action {
        Action::Accept { models, .. } => &models[..],
        _ => &[],
    };
    let mut names = rule.model.iter().chain(accepted).flat_map(Pattern::alternatives);
    if let Some(mistake) = names.find_map(|name| mistake_in_pattern(&name, catalogue)) {
        return Some((ProblemKind::InvalidRule, mistake));
    }
    let Action::Choose(spec) = &rule.action else { return None };
    answer_errors(spec, catalogue).next().map(|error| match error {
        SpecError::Unavailable { .. } => (ProblemKind::UnavailableModel, error.to_string()),
        _ => (ProblemKind::InvalidRule, error.to_string()),
    })
}

/// A fallback list prefers the parent's model, so each of its entries may come to be the answer.
fn answer_errors<'a>(spec: &'a str, catalogue: &'a Catalogue) -> impl Iterator<Item = SpecError> {
    let presets = &catalogue.preferences().presets;
    let listed = entries(spec).flat_map(|entry| entries(presets.get(entry).map_or(entry, |s| s)));
    let parents = std::iter::once(None).chain(listed.map(|entry| catalogue.model_named(entry)));
    parents.filter_map(move |parent| catalogue.answer(spec, parent.as_ref()).err())
}

/// Presets are shared among hosts, so one whose model is merely not here is no mistake.
fn mistake_in_preset(spec: &str, catalogue: &Catalogue) -> Option<String> {
    let is_level = |error: &SpecError| matches!(error, SpecError::UnsupportedLevel { .. });
    let wrong_level = answer_errors(spec, catalogue).find(is_level).map(|error| error.to_string());
    wrong_level.or_else(|| catalogue.slip_in(spec))
}

fn mistake_in_pattern(text: &str, catalogue: &Catalogue) -> Option<String> {
    if let Some(spec) = catalogue.preferences().presets.get(text) {
        return mistake_in_preset(spec, catalogue);
    }
    if text.contains(['*', '?']) {
        return misspelling(&text.into(), catalogue.before_blocking());
    }
    // A name whose provider is not here may be meant for another host.
    let absent = || {
        let key: ModelKey = Level::strip_from(text).parse().ok()?;
        let is_absent = catalogue.iter().any(|model| model.provider == key.provider)
            && catalogue.model_named(text).is_none()
            && catalogue.withheld(text).is_none();
        is_absent.then(|| format!("there is no model {key}"))
    };
    mistake_in_preset(text, catalogue).or_else(absent)
}

/// Says which rule decides every spawn that the one at `position` applies to, if one does.
fn hidden_by(rules: &[&Rule], position: usize) -> Option<String> {
    let rule = rules[position];
    let mut wider = rules.iter().enumerate().filter(|(_, other)| is_as_wide(other, rule));
    wider.find_map(|(other_position, other)| {
        let is_earlier = other_position < position;
        let name = &other.name;
        match other.action {
            Action::Deny(_) if is_earlier || !rule.is_denial() => {
                Some(format!("rule {name} denies all of its spawns"))
            }
            Action::Choose(_) if is_earlier && !rule.is_denial() => {
                Some(format!("rule {name} answers first, except in a failover"))
            }
            Action::Accept { .. } if is_earlier && accepts_all_of(other, rule) => {
                Some(format!("rule {name} accepts all of its proposals first"))
            }
            _ => None,
        }
    })
}

fn accepts_all_of(outer: &Rule, inner: &Rule) -> bool {
    let (
        Action::Accept { models: wide, max_thinking: high },
        Action::Accept { models, max_thinking },
    ) = (&outer.action, &inner.action)
    else {
        return false;
    };
    let is_covered = |text: String| wide.iter().any(|pattern| pattern.matches(&text));
    models.iter().flat_map(Pattern::alternatives).all(is_covered)
        && high
            .as_ref()
            .is_none_or(|high| max_thinking.as_ref().is_some_and(|own| own.is_within(high)))
}

/// Whether `outer` is sure to apply wherever `inner` does, on a host that both are for.
fn is_as_wide(outer: &Rule, inner: &Rule) -> bool {
    // A wildcard of `inner`, read as text, is matched by a star of `outer` or by itself.
    let includes = |outer: &Option<Pattern>,
                    inner: &Option<Pattern>,
                    matches: fn(&_, &str) -> _| match (outer, inner) {
        (None, _) => true,
        (Some(outer), None) => outer.alternatives().any(|text| text == "*"),
        (Some(outer), Some(inner)) => inner.alternatives().all(|text| matches(outer, &text)),
    };
    let includes_model = || includes(&outer.model, &inner.model, Pattern::matches);
    includes(&outer.agent, &inner.agent, Pattern::matches)
        && includes(&outer.project, &inner.project, contains_project)
        && (outer.model.is_none() || inner.model.is_some() && includes_model())
        && outer.min_depth.unwrap_or(1) <= inner.min_depth.unwrap_or(1)
}
