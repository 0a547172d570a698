//! Children against pi's, on a loopback model server, and the hook against `exec`.

use serde_json::json;

use crate::support::hosts::package;
use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Server, call, say};
use crate::{median, row, spawngate, wall, with_peers, words};

const CHILDREN: usize = 640;

pub fn compare() {
    let server = Server::start(|request| match (request.task().as_str(), request.turn()) {
        ("top", 0) => {
            call(vec![("subagent", json!({ "prompt": "leaf", "description": "leaf" })); CHILDREN])
        }
        _ => say("done"),
    });
    let mut user = with_peers(Sandbox::with_lab(
        &server,
        &format!("max_concurrent = {CHILDREN}\nmax_spawns = 9999"),
        "",
    ));
    user.set("PI_SDK", package("@earendil-works/pi-coding-agent/dist/index.js"));
    let provider = json!({ "baseUrl": format!("{}/v1", server.url), "api": "openai-completions", "apiKey": "x", "models": [{ "id": "small" }] });
    user.write(".pi/agent/models.json", json!({ "providers": { "far": provider } }).to_string());
    user.write("app/children.mjs", include_str!("pi_children.mjs"));

    let (ours, pi) =
        (format!("{SPAWNGATE} run --choose lab/small:low leaf"), "pi -p --model far/small leaf");
    row(
        "one headless child, start to exit",
        wall(21, || words(&user, &ours)),
        "`pi -p`",
        wall(11, || words(&user, pi)),
        "ms",
    );
    row("the same, peak memory", usage(&user, &ours).1, "`pi -p`", usage(&user, pi).1, "MB");

    let before = server.received().len();
    let ours = usage(&user, &format!("{SPAWNGATE} run --choose lab/small:low top"));
    let pi = usage(&user, &format!("node children.mjs {CHILDREN}"));
    assert_eq!(server.received().len() - before, 5 * (2 * CHILDREN + 2));
    row(&format!("{CHILDREN} concurrent children, CPU"), ours.0, "pi's SDK", pi.0, "s");
    row("the same, peak memory", ours.1, "pi's SDK", pi.1, "MB");
    hook(&user);
}

/// The median CPU seconds and peak megabytes of five runs, from GNU time.
fn usage(user: &Sandbox, line: &str) -> (f64, f64) {
    let runs = (0..5).map(|_| {
        let ran =
            Ran::of(words(user, &format!("/usr/bin/time -f '%U %S %M' {line}")).spawn().unwrap())
                .ok();
        let figures: Vec<f64> = ran
            .err
            .lines()
            .last()
            .unwrap()
            .split(' ')
            .map(|figure| figure.parse().unwrap())
            .collect();
        (figures[0] + figures[1], figures[2] / 1e3)
    });
    let (cpu, memory): (Vec<_>, Vec<_>) = runs.unzip();
    (median(cpu), median(memory))
}

fn hook(user: &Sandbox) {
    let models = json!({ "response": { "response": { "models": [{ "value": "haiku", "supportedEffortLevels": ["low"] }] } } });
    user.script("claude", &format!("echo '{models}'"));
    user.write("app/policy.toml", "[[policy]]\nchoose = 'haiku:low'");
    user.write(
        "app/input.json",
        json!({ "session_id": "s", "tool_name": "Agent", "tool_input": { "prompt": "Dig." } })
            .to_string(),
    );
    let hook = || {
        let mut command = spawngate(user, "hook claude --policy policy.toml");
        command.stdin(std::fs::File::open(user.home.join("app/input.json")).unwrap());
        command
    };
    assert!(Ran::of(hook().spawn().unwrap()).out.contains("updatedInput"));
    let exec = || spawngate(user, "exec --choose lab/small:low -- true");
    row("`hook` answered by policy", wall(41, hook), "`exec --choose`", wall(41, exec), "ms");
}
