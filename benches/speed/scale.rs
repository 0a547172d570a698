//! Each command at two sizes, ten times apart, to show that none grows faster than its input.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::sandbox::Sandbox;
use crate::support::server::{Server, call, say};
use crate::{spawngate, wall};

const RUN: &str = "run --choose lab/small:low";

fn report<const N: usize>(works: [&str; N], measure: impl Fn(usize) -> [f64; N]) {
    for (work, (small, large)) in works.into_iter().zip(measure(1).into_iter().zip(measure(10))) {
        println!("| {work} | {small:.2} ms | {large:.2} ms |");
    }
}

pub fn measure() {
    report(
        [
            "`run` with one `grep`, 10,000 files",
            "the same with `find`",
            "the same with `ls` and `read`",
        ],
        repository,
    );
    report(["`run` of 100 turns, for each turn", "`run --resume` after them"], turns);
    report(
        ["`runs --json`, 1,000 stored runs", "`runs --search`", "`run` beside them"],
        stored_runs,
    );
    report(["`agents`, 50 agent files", "`run` with them"], agent_files);
    report(
        ["`models QUERY`, 1,500 models", "`config show`, 100 presets", "`config set` beside them"],
        settings,
    );
}

fn repository(scale: usize) -> [f64; 3] {
    let server = Server::start(|request| match (request.task().as_str(), request.turn()) {
        ("ls", 0) => {
            call([("ls", json!({ "path": "d7" })), ("read", json!({ "path": "d7/f7.rs" }))])
        }
        (tool, 0) => call([(tool, json!({ "pattern": "needle" }))]),
        _ => say("done"),
    });
    let user = Sandbox::with_lab(&server, "", "");
    for n in 0..10_000 * scale {
        user.write(&format!("app/d{}/f{}.rs", n / 100, n % 100), "fn haystack() {}\n".repeat(100));
    }
    ["grep", "find", "ls"].map(|tool| wall(5, || spawngate(&user, &format!("{RUN} {tool}"))))
}

/// Every request holds the whole conversation, so a turn's cost must grow with it. The time
/// includes the server's reading of each request.
fn turns(scale: usize) -> [f64; 2] {
    let (count, taken) = (100 * scale, AtomicUsize::new(0));
    let server = Server::start(move |_| {
        let turn = taken.fetch_add(1, Ordering::Relaxed);
        if turn < count {
            // A child that repeats one call would be stopped.
            call([("find", json!({ "pattern": format!("{turn}*") }))])
        } else {
            say("done")
        }
    });
    let user = Sandbox::with_lab(&server, "", "");
    let all = wall(1, || spawngate(&user, &format!("{RUN} top")));
    let resume = format!("run --resume {} more", user.records()[0]["id"].as_str().unwrap());
    [all / count as f64, wall(5, || spawngate(&user, &resume))]
}

fn stored_runs(scale: usize) -> [f64; 3] {
    let server = Server::start(|request| match (request.task().as_str(), request.turn()) {
        ("top", 0) => call(vec![("subagent", json!({ "prompt": "leaf" })); 49]),
        _ => say("done"),
    });
    let user = Sandbox::with_lab(&server, "", "");
    wall(20 * scale, || spawngate(&user, &format!("{RUN} top")));
    ["runs --json", "runs --search needle", &format!("{RUN} leaf")]
        .map(|line| wall(5, || spawngate(&user, line)))
}

fn agent_files(scale: usize) -> [f64; 2] {
    let user = Sandbox::with_lab(&Server::start(|_| say("done")), "", "");
    for n in 0..50 * scale {
        let front_matter =
            format!("description: Use when: case {n} comes up\nmodel: small\ntools: [Read, Grep]");
        user.write(
            &format!("own/agents/a{n}.md"),
            format!("---\n{front_matter}\n---\n{}", "Be careful.\n".repeat(300)),
        );
    }
    ["agents", &format!("{RUN} --agent a7 leaf")].map(|line| wall(11, || spawngate(&user, line)))
}

fn settings(scale: usize) -> [f64; 3] {
    let user = Sandbox::new();
    let models: Value = (0..1500 * scale).map(|n| json!({ "provider": format!("p{}", n % 40), "id": format!("heron-{}.{}-v{n}", n % 7, n % 5) })).collect();
    user.write("app/models.json", models.to_string());
    user.write(
        "own/config.toml",
        (0..100 * scale)
            .map(|n| format!("presets.p{n} = 'lab/m:low'"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let mut limit = 0;
    let set = wall(11, || {
        limit += 1;
        spawngate(&user, &format!("config set max_spawns {limit}"))
    });
    let [search, show] = ["models --catalog models.json heron 4.2", "config show"]
        .map(|line| wall(11, || spawngate(&user, line)));
    [search, show, set]
}
