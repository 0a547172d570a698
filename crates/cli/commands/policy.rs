//! `spawngate policy`: what the rules would do, without starting or recording anything.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use futures_util::future::join_all;
use indexmap::IndexMap;
use plumbing::text_file;
use selector_core::{
    Catalogue, Problem, ProblemKind, Proposal, SafeText, SelectionRequest, did_you_mean,
};
use serde_json::json;
use subagents::Call;

use crate::app::App;
use crate::args::{GateArgs, RunnerKind};
use crate::exit::Exit;
use crate::output;
use crate::settings::{OWN_HOSTS, host_names};

#[derive(Debug, Args)]
pub struct PolicyArgs {
    #[command(subcommand)]
    action: PolicyAction,
    /// Use the policy rules of this file in place of your own
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Set a setting for this invocation
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum PolicyAction {
    /// Find rules and presets that name no real model or level, and rules that can never apply
    Check {
        /// Only for this host, and not for each that is installed
        #[arg(long, value_name = "NAME")]
        host: Option<String>,
    },
    /// Say which rule would answer a spawn, and why the others would not
    Explain(Spawn),
}

#[derive(Debug, Args)]
struct Spawn {
    /// What would run the subagent
    #[arg(long, value_name = "NAME", default_value = "native")]
    host: String,
    /// Its agent type [default: general-purpose, or exec for that host]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Its depth; a top run has depth 1
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    depth: u16,
    /// The model that its caller proposes
    #[arg(long, value_name = "SPEC")]
    model: Option<String>,
    /// The level that its caller proposes
    #[arg(long, value_name = "LEVEL")]
    thinking: Option<String>,
}

pub async fn main(PolicyArgs { action, policy, set, json }: PolicyArgs) -> anyhow::Result<Exit> {
    let app = App::load(&GateArgs { policy, set, ..GateArgs::default() })?;
    match action {
        PolicyAction::Check { host } => check(&app, host, json).await,
        PolicyAction::Explain(spawn) => explain(&app, spawn, json).await,
    }
}

/// The slips in the rules and presets that show without asking any host or server.
pub fn slips(app: &App) -> Vec<Problem> {
    let mut found = problems(app, "native", &app.every_known_model());
    found.retain(|problem| problem.kind != ProblemKind::UnreachableRule);
    found
}

fn problems(app: &App, host: &str, catalogue: &Catalogue) -> Vec<Problem> {
    let policy = app.rules.policy(None);
    let rules = policy.rules().iter();
    let for_host = rules.filter(|rule| rule.host.as_ref().is_none_or(|hosts| hosts.matches(host)));
    let too_deep = for_host.filter_map(|rule| {
        let refusal = app.settings.limits().check_depth(rule.min_depth?).err()?;
        Some(Problem::new(ProblemKind::UnreachableRule, rule.name.clone(), refusal.message))
    });
    let failover = app.settings.failover.iter().filter(|_| host == "native");
    let of_failover = failover.flat_map(<[_; 2]>::from).filter_map(|spec| {
        Some(Problem::new(ProblemKind::InvalidSetting, "failover", catalogue.slip_in(spec)?))
    });
    policy.check(host, catalogue).into_iter().chain(too_deep).chain(of_failover).collect()
}

async fn check(app: &App, only: Option<String>, json: bool) -> anyhow::Result<Exit> {
    app.rules.check_agents(&app.agents())?;
    let names = match &only {
        Some(name) => vec![host_named(name)?],
        None => installed_hosts(app)?,
    };
    let catalogues = join_all(names.iter().map(|host| models_of(app, host))).await;
    let mut checked = Vec::new();
    // Most problems are the same for every host, and are said once.
    let mut found = IndexMap::<String, (Problem, Vec<&str>)>::new();
    for (host, catalogue) in names.into_iter().zip(catalogues) {
        match catalogue {
            Ok(catalogue) => {
                checked.push(host);
                for problem in problems(app, host, &catalogue) {
                    found.entry(problem.to_string()).or_insert((problem, Vec::new())).1.push(host);
                }
            }
            Err(error) if only.is_some() => bail!("{host} cannot be checked: {error:#}"),
            Err(error) => output::note(format!("{host} was not checked: {error:#}")),
        }
    }
    if json {
        let entry = |(Problem { kind, name, message, .. }, hosts): &(_, _)| json!({ "kind": kind, "name": name, "message": message, "hosts": hosts });
        let problems: Vec<_> = found.values().map(entry).collect();
        output::print_json(&json!({ "checked": checked, "problems": problems }))?;
    } else if found.is_empty() {
        let rules = app.rules.policy(None).rules().len();
        output::print(&format!("no problem in {rules} rule(s) for {}\n", checked.join(", ")))?;
    } else {
        for (problem, (_, hosts)) in &found {
            output::print(&format!("{}: {problem}\n", hosts.join(", ")))?;
        }
    }
    Ok(if found.is_empty() { Exit::DONE } else { Exit::USAGE })
}

async fn explain(app: &App, spawn: Spawn, json: bool) -> anyhow::Result<Exit> {
    let host = host_named(&spawn.host)?;
    let catalogue = models_of(app, host).await.with_context(|| format!("the models of {host}"))?;
    let mut proposal = Proposal::default();
    if let Some(spec) = &spawn.model {
        proposal = catalogue.proposal(spec, None).unwrap_or_else(|error| {
            output::note(error);
            Proposal::not_on_offer(spec.as_str())
        });
    }
    if let Some(name) = &spawn.thinking {
        proposal.thinking = Some(catalogue.level(name)?);
    }
    let agent =
        spawn.agent.as_deref().unwrap_or(if host == "exec" { host } else { "general-purpose" });
    let request = SelectionRequest::new("", catalogue).with_host(host).with_agent(agent);
    let mut request = request.with_proposal(proposal);
    // An agent's file has a say in the proposal.
    if let Some(agent) = app.agents().get(agent).ok().filter(|_| host == "native") {
        let mut call = Call::new("");
        (call.model, call.thinking, call.lenient) = (spawn.model, spawn.thinking, true);
        agent.propose(&call, &mut request)?;
    }
    request.project = Some(text_file::short_path(&app.dir).into());
    request.ancestry = vec![SafeText::default(); usize::from(spawn.depth - 1)];
    if let Err(refusal) = app.settings.limits().check_depth(request.depth()) {
        output::note(format!("no rule would get its turn: {refusal}"));
    }

    let explanation = app.rules.policy(None).explain(&request);
    if json {
        let deciding_step = explanation.deciding_step();
        output::print_json(&json!({ "steps": explanation.steps, "deciding_step": deciding_step }))?;
    } else {
        output::print(&explanation.to_string())?;
    }
    Ok(Exit::DONE)
}

fn host_named(name: &str) -> anyhow::Result<&'static str> {
    let found = host_names().find(|host| host.eq_ignore_ascii_case(name.trim()));
    found.with_context(|| format!("there is no host `{name}`{}", did_you_mean(name, host_names())))
}

fn installed_hosts(app: &App) -> anyhow::Result<Vec<&'static str>> {
    let environment = app.paths.for_hosts()?;
    let installed = hosts::ALL.iter().filter(|host| host.is_installed(&environment));
    Ok(OWN_HOSTS.into_iter().chain(installed.map(|host| host.name())).collect())
}

async fn models_of(app: &App, host: &str) -> anyhow::Result<Catalogue> {
    let catalogue = match hosts::named(host) {
        Some(host) => {
            host.models(&app.paths.for_hosts()?).await?.with_preferences(app.settings.preferences())
        }
        None if host == "exec" => app.every_known_model(),
        None => app.runner(RunnerKind::Native, None).await?.catalogue(),
    };
    let catalogue = app.broker_rules(None).bounds.countable(&catalogue, host);
    catalogue.check_not_empty().map_err(|refusal| anyhow::anyhow!("{refusal}"))?;
    Ok(catalogue)
}
