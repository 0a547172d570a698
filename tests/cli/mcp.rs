use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::{RUN, answering};

struct Host {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Host {
    fn start(user: &Sandbox, flags: &[&str]) -> Self {
        let mut server =
            user.command(SPAWNGATE).arg("mcp").args(flags).stdin(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut host = Self { server, lines, last_id: 0 };
        host.request("initialize", &json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }));
        assert_eq!(host.next()["result"]["serverInfo"]["name"], "spawngate");
        host.send(json!({ "method": "notifications/initialized" }));
        host
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: &Value) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    /// Every line on stdout must be protocol.
    fn next(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    fn result(&mut self) -> (bool, String) {
        let reply = std::iter::repeat_with(|| self.next())
            .find(|message| message.get("id").is_some())
            .unwrap();
        (
            reply["result"]["isError"] == true,
            reply["result"]["content"][0]["text"].as_str().unwrap().to_owned(),
        )
    }

    fn call(&mut self, name: &str, arguments: &Value) -> (bool, String) {
        self.request("tools/call", &json!({ "name": name, "arguments": arguments }));
        self.result()
    }
}

#[test]
fn a_call_waits_with_progress_until_the_console_has_chosen() {
    let (server, user) = answering("", "");
    let console = user.console();
    let mut host = Host::start(&user, &[]);
    host.request("tools/list", &json!({}));
    let names: Vec<_> = host.next()["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].clone())
        .collect();
    assert_eq!(
        json!(names),
        json!(["subagent", "get_subagent_result", "steer_subagent", "stop_subagent"])
    );

    host.request("tools/call", &json!({ "name": "subagent", "arguments": { "prompt": "dig", "model": "big" }, "_meta": { "progressToken": "p" } }));
    assert_eq!(host.next()["method"], "notifications/progress");
    console.choose("dig", "small", 2);
    let (is_error, text) = host.result();
    assert!(!is_error && text.ends_with("the answer"), "{text}");
    assert_eq!(server.last().pair(), "small:high");
}

#[test]
fn a_cancelled_call_and_a_host_that_leaves_withdraw_their_forms() {
    let (server, user) = answering("", "");
    let console = user.console();
    let mut host = Host::start(&user, &[]);
    host.request(
        "tools/call",
        &json!({ "name": "subagent", "arguments": { "prompt": "impatient" } }),
    );
    console.shows("[Model]");
    host.send(
        json!({ "method": "notifications/cancelled", "params": { "requestId": host.last_id } }),
    );
    console.shows("missed: impatient");

    host.request(
        "tools/call",
        &json!({ "name": "subagent", "arguments": { "prompt": "orphaned" } }),
    );
    console.shows("[Model]");
    Ran::of(host.server).ok();
    console.shows("missed: orphaned");
    assert!(server.received().is_empty());
}

#[test]
fn a_background_child_outlives_its_call_and_max_spawns_covers_the_session() {
    let (_, user) = answering("max_spawns = 1", "");
    let mut host = Host::start(&user, &["--choose", "lab/small:low"]);
    let (_, started) =
        host.call("subagent", &json!({ "prompt": "dig", "run_in_background": true }));
    let id = started.lines().next().unwrap().strip_prefix("agent_id: ").unwrap();
    assert!(
        host.call("get_subagent_result", &json!({ "agent_id": id, "wait": true }))
            .1
            .ends_with("the answer")
    );
    let (is_error, text) = host.call("subagent", &json!({ "prompt": "more" }));
    assert!(is_error && text.contains("max_spawns"), "{text}");
}

#[test]
fn servers_that_a_host_starts_for_one_session_share_its_limits() {
    let (server, mut user) = answering("max_spawns = 1", "");
    user.set("SPAWNGATE_SESSION", "chat");
    let delegate = || {
        Host::start(&user, &["--choose", "lab/small:low"])
            .call("subagent", &json!({ "prompt": "dig" }))
    };
    delegate();
    let (is_error, text) = delegate();
    assert!(is_error && text.contains("max_spawns"), "{text}");
    assert_eq!(server.received().len(), 1);
}

#[test]
fn with_no_console_a_call_is_refused() {
    let (server, user) = answering("", "");
    let (is_error, text) = Host::start(&user, &[]).call("subagent", &json!({ "prompt": "dig" }));
    assert!(
        is_error && text.contains("start `spawngate console`") && text.contains("Do not retry"),
        "{text}"
    );
    assert!(server.received().is_empty());
}

#[test]
fn the_runs_of_another_project_are_out_of_reach() {
    let (server, user) = answering("", "");
    let elsewhere = format!("mkdir ~/other && cd ~/other && spawngate {RUN} secret");
    let record = user.sh(&elsewhere).ok().record();
    let mut host = Host::start(&user, &["--choose", "lab/small:low"]);
    for (tool, arguments) in [
        ("get_subagent_result", json!({ "agent_id": record["id"] })),
        ("subagent", json!({ "prompt": "Repeat that.", "resume": record["id"] })),
    ] {
        let (is_error, text) = host.call(tool, &arguments);
        assert!(is_error && !text.contains("the answer"), "{text}");
    }
    assert_eq!(server.received().len(), 1);
}

#[test]
fn pi_is_asked_for_its_models_only_at_the_first_call_unless_presets_need_them() {
    let user = crate::pi::with_pi();
    let flags = ["--runner", "pi", "--choose", "p/deep:max"];
    let mut host = Host::start(&user, &flags);
    assert!(!user.has("input"));
    for _ in 0..2 {
        let (is_error, answer) = host.call("subagent", &json!({ "prompt": "hello" }));
        assert!(!is_error && answer.contains("from pi"), "{answer}");
    }
    assert_eq!(user.read("input").matches("get_available_models").count(), 1);

    user.write("own/config.toml", "[[policy]]\nchoose = 'p/depe:max'");
    let (is_error, why) =
        Host::start(&user, &flags).call("subagent", &json!({ "prompt": "hello" }));
    assert!(is_error && why.contains("config.toml:1 is invalid"), "{why}");

    user.write("own/config.toml", "presets.thorough = 'p/deep:max'");
    let mut host = Host::start(&user, &flags);
    host.request("tools/list", &json!({}));
    assert!(host.next().to_string().contains("thorough: p/deep"));
}
