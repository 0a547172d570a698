//! `[[policy]]` tables, and the rules that they make.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use selector_core::{
    Action, Catalogue, Level, Pattern, Policy, ProblemKind, Refusal, RefusalKind, Rule, nearest,
};
use serde::Deserialize;
use subagents::Agents;

use super::layer::{Layer, Source};
use super::values::{Count, Names, Texts, one_of};

pub const ACTIONS: [&str; 3] = ["choose", "accept", "deny"];

/// The hosts that are spawngate itself.
pub const OWN_HOSTS: [&str; 2] = ["native", "exec"];

/// The hosts whose names a rule is checked against. It may name any other.
pub fn host_names() -> impl Iterator<Item = &'static str> {
    OWN_HOSTS.into_iter().chain(hosts::ALL.iter().map(|host| host.name()))
}

/// A rule that has yet to get its name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct RuleEntry(Rule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    agent: Option<Names>,
    host: Option<Host>,
    project: Option<Pattern>,
    model: Option<Names>,
    min_depth: Option<Count>,
    choose: Option<Texts>,
    accept: Option<Names>,
    max_thinking: Option<Ceiling>,
    deny: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "Names")]
struct Host(Pattern);

impl TryFrom<Names> for Host {
    type Error = String;

    fn try_from(Names(hosts): Names) -> Result<Self, String> {
        match slip_in(&hosts, &host_names().collect::<Vec<_>>()) {
            Some((name, meant)) => {
                Err(format!("there is no host `{name}`; did you mean `{meant}`?"))
            }
            None => Ok(Self(Pattern::any_of(hosts.alternatives().map(|name| name.to_lowercase())))),
        }
    }
}

/// An alternative of `pattern` that matches none of `names`, and the name that it is a slip for.
fn slip_in<'a>(pattern: &Pattern, names: &[&'a str]) -> Option<(Pattern, &'a str)> {
    pattern.alternatives().find_map(|text| {
        let meant = nearest(&text, names.iter().copied())?;
        let typed = Pattern::from(text);
        (!names.iter().any(|name| typed.matches(name))).then_some((typed, meant))
    })
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Ceiling(Level);

impl TryFrom<String> for Ceiling {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let levels: Vec<_> = Level::ORDERED.iter().map(|level| (level.as_str(), level)).collect();
        one_of("ordered level", &name, &levels).cloned().map(Self)
    }
}

impl TryFrom<Written> for RuleEntry {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let action = match (written.choose, written.accept, written.deny) {
            (None, Some(Names(models)), None) => Action::Accept {
                models: models.alternatives().map(Pattern::from).collect(),
                max_thinking: written.max_thinking.map(|Ceiling(level)| level),
            },
            _ if written.max_thinking.is_some() => {
                return Err("max_thinking goes with accept, and nothing else");
            }
            (Some(specs), None, None) => Action::Choose(Vec::from(specs).join(",")),
            (None, None, Some(reason)) => Action::Deny(reason.into()),
            _ => return Err("a rule needs exactly one of choose, accept and deny"),
        };
        let mut rule = Rule::new("", action);
        rule.agent = written.agent.map(|Names(agents)| agents);
        rule.host = written.host.map(|Host(host)| host);
        rule.project = written.project;
        rule.model = written.model.map(|Names(models)| models);
        rule.min_depth = written.min_depth.map(|Count(depth)| depth.get());
        Ok(Self(rule))
    }
}

/// The rules in force, each named for its file and line.
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<Rule>);

impl Rules {
    pub(super) fn new(entries: &[RuleEntry], layer: &Layer) -> Self {
        let name = |(RuleEntry(rule), &line): (&RuleEntry, &usize)| {
            let mut rule = rule.clone();
            rule.name = layer.source.at(line).into();
            rule.following_links()
        };
        Self(entries.iter().zip(&layer.rule_lines).map(name).collect())
    }

    pub fn from_file(path: &Path) -> anyhow::Result<Self> {
        ensure!(path.exists(), "the policy {} does not exist", path.display());
        let mut layer = Layer::read(Source::User(path.into()))?;
        if let Some(key) = layer
            .unknown
            .iter()
            .map(|(key, _)| key)
            .chain(layer.values.keys())
            .find(|&key| key != "policy")
        {
            bail!("{}: a policy file holds only [[policy]] rules, not `{key}`", path.display());
        }
        let entries = layer.values.remove("policy").map(toml::Value::try_into::<Vec<RuleEntry>>);
        let entries = entries.transpose().with_context(|| path.display().to_string())?;
        Ok(Self::new(&entries.unwrap_or_default(), &layer))
    }

    /// A rule may name another project's agent, or another host's. But a name that is one slip
    /// away from an agent here is a typo, and the rule would never apply.
    pub fn check_agents(&self, agents: &Agents) -> anyhow::Result<()> {
        let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
        let is_ours = |rule: &&Rule| {
            rule.host.as_ref().is_none_or(|host| host.matches("native") || host.matches("pi"))
        };
        for rule in self.0.iter().filter(is_ours) {
            if let Some((pattern, meant)) = rule.agent.as_ref().and_then(|p| slip_in(p, &names)) {
                bail!(
                    "{}: there is no agent `{pattern}`; did you mean `{meant}`? If it is another host's, give the rule that `host`",
                    rule.name
                );
            }
        }
        Ok(())
    }

    /// Refuses if a rule for `host`, or a block, names a model or level that does not exist. A
    /// spawn deep in the tree might otherwise be the first to meet it, with the money spent.
    pub fn check_models(&self, host: &str, catalogue: &Catalogue) -> Result<(), Refusal> {
        // With nothing on offer every name is unknown, and the gate has the better message.
        let has_no_names = self.0.is_empty() && catalogue.preferences().blocked_models.is_empty();
        if has_no_names || catalogue.is_empty() {
            return Ok(());
        }
        let problems = self.policy(None).check(host, catalogue);
        let is_fatal =
            |kind| matches!(kind, ProblemKind::InvalidRule | ProblemKind::InvalidSetting);
        match problems.iter().find(|problem| is_fatal(problem.kind)) {
            Some(problem) => Err(Refusal::new(RefusalKind::InvalidAnswer, problem.to_string())),
            None => Ok(()),
        }
    }

    /// The same rules, with those for `host` holding for an `exec` command too.
    pub fn with_exec_as(&self, host: &str) -> Self {
        let mut rules = self.0.clone();
        let hosts = rules.iter_mut().filter_map(|rule| rule.host.as_mut());
        hosts.filter(|hosts| hosts.matches(host)).for_each(|hosts| *hosts = "exec".into());
        Self(rules)
    }

    pub fn policy(&self, advance_answer: Option<&String>) -> Policy {
        advance_answer.into_iter().fold(Policy::new(self.0.clone()), Policy::with_answer)
    }
}
