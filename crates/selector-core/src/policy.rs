//! The operator's written answers, for when nobody is watching.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    Answer, Choice, Decider, Level, Model, Pair, Pattern, Refusal, RefusalKind, SafeText,
    SelectionRequest, SpawnSelectionProvider, SpecError,
};

/// A provider that answers by rule, and passes on what no rule decides.
///
/// The order is: any denial that matches, the answer given in advance, the other rules from first
/// to last, and the next provider. Without a next provider, the rest is refused.
///
/// ```
/// # use selector_core::{Action, Chooser, Policy, Rule};
/// let policy = Policy::new([
///     Rule::new("no deep trees", Action::Deny("Do this one yourself.".into())).from_depth(3),
///     Rule::new("cheap reading", Action::Choose("lab/small:low".into())).for_agent("explore"),
/// ])
/// .or_ask(Chooser::new());
/// ```
#[derive(Clone, Default)]
pub struct Policy {
    rules: Vec<Rule>,
    advance_answer: Option<String>,
    next: Option<Arc<dyn SpawnSelectionProvider>>,
}

/// One rule of a [`Policy`]. It applies when all of its conditions hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rule {
    /// What records and messages call the rule, such as its file and line.
    pub name: SafeText,
    /// What the rule does.
    pub action: Action,
    /// The agent types that it applies to.
    pub agent: Option<Pattern>,
    /// The [host](SelectionRequest::host) that it applies to.
    pub host: Option<Pattern>,
    /// The least [depth](SelectionRequest::depth) that it applies to.
    pub min_depth: Option<usize>,
}

/// What a [`Rule`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Answers with a spec, a fallback list or a preset.
    Choose(String),
    /// Answers with the caller's proposal, if it is within bounds.
    Accept {
        /// The models that may be proposed. A pattern may end in `:level`, or be a preset's name.
        models: Vec<Pattern>,
        /// The highest level that may be proposed.
        max_thinking: Option<Level>,
    },
    /// Refuses, with a reason for the calling agent.
    Deny(SafeText),
}

/// Why a rule gave no answer.
enum Miss {
    /// It does not apply, so the next one gets its turn.
    Passed(String),
    /// It applies and is wrong. Going on would hide the mistake.
    Broken(String),
}

impl Policy {
    /// A policy of `rules`.
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { rules: rules.into_iter().collect(), ..Self::default() }
    }

    /// Answers with `spec` whatever is not denied. Records show it as decided by a flag.
    #[must_use]
    pub fn with_answer(self, spec: impl Into<String>) -> Self {
        Self { advance_answer: Some(spec.into()), ..self }
    }

    /// Passes on to `next` what nothing here decides.
    #[must_use]
    pub fn or_ask(self, next: impl SpawnSelectionProvider) -> Self {
        Self { next: Some(Arc::new(next)), ..self }
    }

    fn check_denials(&self, request: &SelectionRequest) -> Result<(), Refusal> {
        for rule in &self.rules {
            if let Action::Deny(reason) = &rule.action
                && rule.check_conditions(request).is_ok()
            {
                return Err(Refusal::new(
                    RefusalKind::Denied,
                    format!("denied by policy ({}): {reason}", rule.name),
                ));
            }
        }
        Ok(())
    }

    /// The policy's own choice, if it has one. `passed` collects why each rule had none.
    fn decide(
        &self,
        request: &SelectionRequest,
        passed: &mut Vec<String>,
    ) -> Result<Option<Choice>, Refusal> {
        self.check_denials(request)?;
        let advance = self.advance_answer.iter().map(|spec| (None, choose(spec, request)));
        let by_rule = self.rules.iter().map(|rule| (Some(&rule.name), rule.apply(request)));
        for (rule, outcome) in advance.chain(by_rule) {
            let source =
                || rule.map_or("the answer given in advance".into(), |r| format!("rule {r}"));
            match outcome {
                Ok(pair) => {
                    let decided_by = if rule.is_some() { Decider::Policy } else { Decider::Flag };
                    return Ok(Some(Choice { pair, decided_by, rule: rule.cloned() }));
                }
                Err(Miss::Passed(why)) => passed.push(format!("{}: {why}", source())),
                Err(Miss::Broken(why)) => {
                    let message = format!("{} is invalid: {why}", source());
                    return Err(Refusal::new(RefusalKind::InvalidAnswer, message));
                }
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl SpawnSelectionProvider for Policy {
    async fn select(&self, request: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        let mut passed = Vec::new();
        if let Some(choice) = self.decide(&request, &mut passed)? {
            return Ok(Answer::Chosen(choice));
        }
        let answer = if let Some(next) = &self.next {
            next.select(request).await
        } else {
            let message = "nobody is there to ask; add a policy rule that decides this spawn";
            Err(Refusal::new(RefusalKind::NoProvider, message))
        };
        answer.map_err(|refusal| match passed.join("; ") {
            reasons if reasons.is_empty() => refusal,
            reasons => Refusal::new(refusal.kind, format!("{refusal}. No rule decided: {reasons}")),
        })
    }

    /// A resume brings a new prompt, so it must not be a way round a denial.
    async fn readmit(
        &self,
        request: Arc<SelectionRequest>,
        stored: &Choice,
    ) -> Result<(), Refusal> {
        self.check_denials(&request)?;
        match &self.next {
            Some(next) => next.readmit(request, stored).await,
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("rules", &self.rules)
            .field("advance_answer", &self.advance_answer)
            .finish_non_exhaustive()
    }
}

impl Rule {
    /// A rule that applies to every spawn.
    pub fn new(name: impl Into<SafeText>, action: Action) -> Self {
        Self { name: name.into(), action, agent: None, host: None, min_depth: None }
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

    /// Limits the rule to spawns at `depth` or deeper.
    #[must_use]
    pub fn from_depth(self, depth: usize) -> Self {
        Self { min_depth: Some(depth), ..self }
    }

    fn check_conditions(&self, request: &SelectionRequest) -> Result<(), Miss> {
        let names = [("agent", &self.agent, &request.agent), ("host", &self.host, &request.host)];
        for (what, pattern, actual) in names {
            if let Some(pattern) = pattern.as_ref().filter(|p| !p.matches(actual.as_str())) {
                return Err(Miss::Passed(format!("it is for {what} `{pattern}`, not `{actual}`")));
            }
        }
        match (self.min_depth, request.depth()) {
            (Some(least), depth) if depth < least => {
                Err(Miss::Passed(format!("it starts at depth {least}, and this is depth {depth}")))
            }
            _ => Ok(()),
        }
    }

    fn apply(&self, request: &SelectionRequest) -> Result<Pair, Miss> {
        self.check_conditions(request)?;
        match &self.action {
            Action::Choose(spec) => choose(spec, request),
            Action::Accept { models, max_thinking } => {
                accept(models, max_thinking.as_ref(), request)
            }
            Action::Deny(reason) => Err(Miss::Broken(reason.to_string())),
        }
    }
}

fn choose(spec: &str, request: &SelectionRequest) -> Result<Pair, Miss> {
    request.catalogue.answer(spec, request.parent_model()).map_err(|error| match error {
        // The answer that started the run is bound to name the model that has now failed.
        SpecError::UnknownModel { .. } | SpecError::Unavailable { .. }
            if request.failover.is_some() =>
        {
            Miss::Passed(error.to_string())
        }
        _ => Miss::Broken(error.to_string()),
    })
}

fn accept(
    patterns: &[Pattern],
    ceiling: Option<&Level>,
    request: &SelectionRequest,
) -> Result<Pair, Miss> {
    let passed = |why: String| Err(Miss::Passed(why));
    let Some(key) = &request.proposal.model else {
        return passed("no model was proposed".to_owned());
    };
    let Some(model) = request.catalogue.get(key) else {
        return passed(format!("the proposed {key} is not on offer"));
    };
    if !patterns.iter().any(|pattern| covers(pattern, model, request)) {
        check_spelling(patterns, request)?;
        return passed(format!("it does not accept {}", request.proposal));
    }
    match (&request.proposal.thinking, ceiling) {
        (None, _) => passed("no thinking level was proposed".to_owned()),
        (Some(level), Some(ceiling)) if !level.is_within(ceiling) => {
            passed(format!("`{level}` is not within max_thinking `{ceiling}`"))
        }
        (Some(level), _) if !model.thinking.contains(level) => {
            passed(format!("{key} has no level `{level}`"))
        }
        (Some(level), _) => Ok(key.clone().at(level.clone())),
    }
}

fn covers(pattern: &Pattern, model: &Model, request: &SelectionRequest) -> bool {
    let is_pair = |pair: Pair| {
        let spellings = [pair.to_string(), format!("{}:{}", model.id, pair.thinking)];
        let named = request
            .catalogue
            .preferences()
            .presets
            .keys()
            .filter(|name| pattern.to_string() == **name);
        let mut presets =
            named.filter_map(|name| request.catalogue.proposal(name, request.parent_model()).ok());
        spellings.iter().any(|spelling| pattern.matches(spelling))
            || presets.any(|preset| {
                preset.model.as_ref() == Some(&pair.model)
                    && preset.thinking.is_none_or(|level| level == pair.thinking)
            })
    };
    pattern.matches_model(model) || request.proposal.pair().is_some_and(is_pair)
}

/// A pattern may match nothing because its provider has no key today. One that is a slip away
/// from a model on offer is a mistake.
fn check_spelling(patterns: &[Pattern], request: &SelectionRequest) -> Result<(), Miss> {
    let catalogue = &request.catalogue;
    for pattern in patterns {
        let text = pattern.to_string();
        let withheld =
            text.parse().is_ok_and(|key| catalogue.explain_absence(Some(&key)).is_some());
        if !withheld
            && !catalogue.iter().any(|model| pattern.matches_model(model))
            && let Some(meant) = catalogue.mistyped_as(&text)
        {
            return Err(Miss::Broken(format!(
                "`{pattern}` matches no model; did you mean {meant}?"
            )));
        }
    }
    Ok(())
}
