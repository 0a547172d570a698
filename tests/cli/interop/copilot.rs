//! The real Copilot CLI, on a provider of the user's.

use std::process::Child;

use serde_json::{Value, json};

use super::start;
use crate::support::hosts::with_copilot;
use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Received, Reply, Server, call, say};

const MINI: &str = "gpt-5.4-mini:low";

struct Copilot {
    server: Server,
    user: Sandbox,
}

fn is_for(request: &Received, task: &str) -> bool {
    request.texts("user")[0].contains(task)
}

fn task(kind: &str, prompt: &str, mode: &str) -> Reply {
    call([(
        "task",
        json!({ "agent_type": kind, "prompt": prompt, "description": "dig", "name": "dig", "mode": mode }),
    )])
}

/// A top agent that starts one child of type `kind`.
fn delegating(kind: &'static str) -> Server {
    Server::start(move |request| match request.turn() {
        0 if is_for(request, "TOP_TASK") => task(kind, "CHILD_TASK", "sync"),
        _ => say("ALL_DONE"),
    })
}

impl Copilot {
    fn new(server: Server) -> Self {
        let user = with_copilot(&server);
        user.run("setup copilot").ok();
        Self { server, user }
    }

    fn choosing(self, pair: &str) -> Self {
        self.user.write("own/config.toml", format!("[[policy]]\nchoose = 'copilot/{pair}'"));
        self
    }

    /// Adds a hook that changes a call's prompt with the `sed` script `edit`. Hooks in one file
    /// run in order.
    fn add_rewriting_hook(&self, position: usize, edit: &str) {
        let file = ".copilot/hooks/spawngate.json";
        let mut settings: Value = serde_json::from_str(&self.user.read(file)).unwrap();
        let bash = format!(r#"sed 's/.*"toolArgs"/{{"modifiedArgs"/; {edit}'"#);
        let hook = json!({ "type": "command", "matcher": "task", "bash": bash });
        settings["hooks"]["preToolUse"].as_array_mut().unwrap().insert(position, hook);
        self.user.write(file, settings.to_string());
    }

    fn start(&self) -> Child {
        start(&self.user, "copilot -p TOP_TASK --allow-all-tools --reasoning-effort high")
    }

    fn run(self) -> Self {
        Ran::of(self.start()).ok();
        self
    }

    fn children(&self) -> Vec<Received> {
        self.server.received().into_iter().filter(|request| !is_for(request, "TOP_TASK")).collect()
    }

    fn pairs(&self) -> Vec<String> {
        self.children().iter().map(Received::pair).collect()
    }

    /// Checks that the runs have completed, with the tokens that the server reported.
    #[track_caller]
    fn counted_everything(&self) {
        let records = self.user.records();
        let total =
            |kind: &str| records.iter().filter_map(|run| run["usage"][kind].as_u64()).sum::<u64>();
        let requests = self.children().len() as u64;
        assert_eq!(
            [total("input"), total("output")],
            [100 * requests, 10 * requests],
            "{records:#?}"
        );
        assert!(
            records.iter().all(|run| run["status"] == "completed" && run["mismatch"] == false),
            "{records:#?}"
        );
    }
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_sends_nothing_for_a_child_until_the_operator_has_chosen() {
    let unanswered = Copilot::new(delegating("explore")).run();
    assert_eq!(unanswered.pairs(), [""; 0]);
    assert!(unanswered.server.last().has("did not let this subagent start"));

    let copilot = Copilot::new(delegating("explore"));
    let console = copilot.user.console();
    let process = copilot.start();
    console.fill_in("dig", MINI, 0);
    assert_eq!(copilot.pairs(), [""; 0]);
    console.send("y");
    Ran::of(process).ok();
    assert_eq!(copilot.pairs(), [MINI]);
    copilot.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_with_a_piped_prompt_is_gated() {
    let run = |copilot: Copilot| {
        Ran::of(start(&copilot.user, "echo TOP_TASK | copilot --allow-all-tools")).ok();
        copilot
    };
    let unanswered = run(Copilot::new(delegating("explore")));
    assert_eq!(unanswered.pairs(), [""; 0]);
    assert!(unanswered.server.last().has("did not let this subagent start"));
    assert_eq!(run(Copilot::new(delegating("explore")).choosing(MINI)).pairs(), [MINI]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_tells_a_child_whose_calls_fail_to_stop_once_its_budget_is_spent() {
    let order = "spawngate has stopped you";
    let copilot = Copilot::new(Server::start(move |request| match request.turn() {
        0 if is_for(request, "TOP_TASK") => task("explore", "CHILD_TASK", "sync"),
        turn if is_for(request, "TOP_TASK") || request.has(order) || turn > 50 => say("ALL_DONE"),
        turn => call([("view", json!({ "path": format!("missing-{turn}") }))]),
    }));
    let config = format!("max_cost = 0.00001\n[[policy]]\nchoose = 'copilot/{MINI}'");
    copilot.user.write("own/config.toml", config);
    let children = copilot.run().children();
    let last = children.last().unwrap();
    assert!(last.has(order), "{:?}", last.texts("tool").last());
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_holds_the_pair_for_background_and_nested_children_and_follow_ups() {
    let server = Server::start(|request| {
        let first_result = request.texts("tool").first().cloned().unwrap_or_default();
        let id = first_result.split([' ', '.']).find(|word| word.len() == 36);
        match (is_for(request, "TOP_TASK"), request.turn()) {
            (true, 0) => task("general-purpose", "CHILD_TASK", "background"),
            (true, 1 | 3) => call([("read_agent", json!({ "agent_id": id, "wait": true }))]),
            (true, 2) => call([("write_agent", json!({ "agent_id": id, "message": "MORE" }))]),
            (false, 0) if is_for(request, "CHILD_TASK") => task("explore", "DEEPER", "sync"),
            _ => say("done"),
        }
    });
    let copilot = Copilot::new(server).choosing(MINI).run();
    assert_eq!(copilot.pairs(), [MINI; 4]);
    assert_eq!(copilot.user.records().iter().filter(|run| run["parent"].is_string()).count(), 1);
    copilot.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_runs_what_it_would_have_when_the_proposal_is_accepted() {
    let agents = [
        "",
        "model: gpt-5.4-mini\n",
        "model: claude-sonnet-4.6\nreasoning-effort: low\n",
        "model: gpt-5.4-mini\nmodel-policy: required\n",
    ];
    for fields in agents {
        let new = || {
            let copilot = Copilot::new(delegating("own"));
            copilot.user.write(
                ".copilot/agents/own.agent.md",
                format!("---\ndescription: d\n{fields}---\nDig."),
            );
            copilot.user.write("own/config.toml", "[[policy]]\naccept = ['*']");
            copilot
        };
        let ungated = new();
        ungated.user.run("setup copilot --remove").ok();
        assert_eq!(new().run().pairs(), ungated.run().pairs(), "{fields}");
    }
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_keeps_both_the_pair_and_another_hooks_edit() {
    for position in [0, 1] {
        let copilot = Copilot::new(delegating("explore")).choosing(MINI);
        copilot.add_rewriting_hook(position, "s/CHILD_TASK/EDITED/");
        let copilot = copilot.run();
        assert_eq!(copilot.pairs(), [MINI]);
        assert!(copilot.children()[0].has("EDITED"));
    }
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_sends_nothing_for_a_child_that_lost_its_pair() {
    let copilot = Copilot::new(delegating("explore")).choosing(MINI);
    copilot.add_rewriting_hook(1, "s/gpt-5.4-mini/gpt-5.5/");
    let copilot = copilot.run();
    assert_eq!(copilot.pairs(), [""; 0]);
    assert!(copilot.server.last().has("about to run on gpt-5.5:low"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn copilot_without_spawngate_answers_its_user_and_starts_no_child() {
    let copilot = Copilot::new(delegating("explore"));
    let file = ".copilot/hooks/spawngate.json";
    copilot.user.write(file, copilot.user.read(file).replace(SPAWNGATE, "/gone/spawngate"));
    assert!(Ran::of(copilot.start()).ok().out.contains("ALL_DONE"));
    assert_eq!(copilot.pairs(), [""; 0]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn doctor_knows_that_copilot_has_loaded_the_hooks() {
    let report = Copilot::new(delegating("explore")).user.run("doctor").out;
    let lines: Vec<_> = report.lines().filter(|line| line.starts_with("copilot")).collect();
    assert!(matches!(lines[..], [line] if line.contains("has loaded the hooks")), "{report}");
}
