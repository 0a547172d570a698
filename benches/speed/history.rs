//! A session that grows to 100,000 runs, against one that has just begun.

use std::fs::File;
use std::ops::Range;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::client::{Client, ask};
use crate::support::sandbox::{Ran, Sandbox};
use crate::{median, millis, row, spawngate, wall, with_peers, words};

const FEW: usize = 1_000;
const MANY: usize = 100 * FEW;
const SPAWNS_BEFORE_HOOK: usize = 10_000;
const ROUNDS: usize = 11;

pub fn compare() {
    let [young, old] = [(); 2].map(|()| user());
    add_runs(&old, 0..SPAWNS_BEFORE_HOOK);
    let works = ["`hook` after 10,000 spawns in its session", "the same for `SubagentStart`"];
    in_turn(works, [&old, &young], "a new session", hooks);

    add_runs(&young, 0..FEW);
    add_runs(&old, SPAWNS_BEFORE_HOOK..MANY);
    cost(&old);
    let works = ["`runs ID`, 100,000 runs stored", "the first page of `runs`"];
    in_turn(works, [&old, &young], "1,000 runs", |user, _| {
        ["runs r000500", "runs"].map(|line| wall(5, || spawngate(user, line)))
    });
    let works = ["`serve`: `ask`", "a budget `check`", "`usage`"];
    in_turn(works, [&old, &young], "1,000 runs", |user, round| {
        add_runs(user, MANY + 20 * round..MANY + 20 * (round + 1))
    });
}

fn user() -> Sandbox {
    let user = with_peers(Sandbox::new());
    let limits = "max_spawns = 1000000\nmax_cost = 1e6\nmax_daily_cost = 1e6";
    user.write(
        "own/config.toml",
        format!("{limits}\n[[policy]]\nchoose = 'haiku:low,lab/small:low'"),
    );
    let haiku = json!({ "value": "haiku", "supportedEffortLevels": ["low"], "resolvedModel": "claude-haiku-4-5" });
    user.script(
        "claude",
        &format!("echo '{}'", json!({ "response": { "response": { "models": [haiku] } } })),
    );
    user
}

/// The two users take turns, because a machine's speed drifts by more than they differ.
fn in_turn<const N: usize>(
    works: [&str; N],
    users: [&Sandbox; 2],
    second: &str,
    measure: impl Fn(&Sandbox, usize) -> [f64; N],
) {
    let rounds: Vec<_> = (0..ROUNDS).map(|round| users.map(|user| measure(user, round))).collect();
    for (n, work) in works.into_iter().enumerate() {
        let [old, young] = [0, 1].map(|user| median(rounds.iter().map(|round| round[user][n])));
        row(work, old, second, young, "ms");
    }
}

/// Stores runs through `serve`, and returns the times of their `ask`, `check` and `usage`.
fn add_runs(user: &Sandbox, numbers: Range<usize>) -> [f64; 3] {
    let mut client = Client::serve(user, "");
    let mut times = [const { Vec::new() }; 3];
    for run in numbers.map(|n| format!("r{n:06}")) {
        let messages = [
            ("ask", ask(json!({ "run": run, "host": "claude", "session": "s" }))),
            ("check", json!({ "run": run })),
            ("usage", json!({ "run": run, "tokens": { "input": 100, "output": 10 } })),
        ];
        for ((key, body), times) in messages.into_iter().zip(&mut times) {
            let start = Instant::now();
            let reply = client.call(key, body);
            times.push(millis(start.elapsed()));
            assert_ne!(reply["type"], "refused", "{reply}");
        }
        client.call("end", json!({ "run": run }));
    }
    times.map(median)
}

/// The times of Claude Code's hooks for a spawn and for its start.
fn hooks(user: &Sandbox, round: usize) -> [f64; 2] {
    let hook = |input: Value| {
        let mut call = 0;
        wall(5, || {
            let mut input = input.clone();
            call += 1;
            input["tool_use_id"] = format!("t{round}-{call}").into();
            input["agent_id"] = input.get("agent_type").map(|_| format!("a{round}-{call}")).into();
            user.write("app/input.json", input.to_string());
            let mut command = spawngate(user, "hook claude");
            command.stdin(File::open(user.home.join("app/input.json")).unwrap());
            command
        })
    };
    let spawn = hook(
        json!({ "session_id": "s", "tool_name": "Agent", "tool_input": { "prompt": "Dig." } }),
    );
    assert_eq!(user.run("runs --json -n 1").json()[0]["status"], "running");
    let start = hook(
        json!({ "session_id": "s", "hook_event_name": "SubagentStart", "agent_type": "general-purpose" }),
    );
    [spawn, start]
}

/// ccusage reads Claude Code's transcripts, so each run gets the shortest that has its tokens.
fn cost(user: &Sandbox) {
    let now = format!("{:.3}", jiff::Timestamp::now());
    for n in 0..MANY {
        let message = json!({ "id": format!("m{n}"), "model": "claude-haiku-4-5", "usage": { "input_tokens": 100, "output_tokens": 10 } });
        let line = json!({ "type": "assistant", "timestamp": now, "sessionId": "s", "requestId": format!("q{n}"), "message": message });
        user.write(
            &format!(".claude/projects/app/s/subagents/agent-{n}.jsonl"),
            format!("{line}\n"),
        );
    }
    let ccusage = || words(user, "ccusage claude daily --offline --json");
    assert_eq!(Ran::of(ccusage().spawn().unwrap()).json()["totals"]["inputTokens"], 100 * MANY);
    assert_eq!(user.run("cost --json").json()["total"]["input"], 100 * MANY);
    let ours = wall(11, || spawngate(user, "cost --by day --json"));
    row("`cost` over 100,000 runs", ours, "ccusage", wall(11, ccusage), "ms");
}
