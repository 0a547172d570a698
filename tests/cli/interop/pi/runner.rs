//! pi as spawngate's runner, and as a client of its MCP server.

use serde_json::json;

use super::{PI_SETTINGS, with_pi};
use crate::interop::{delegating, gated};
use crate::support::sandbox::SPAWNGATE;
use crate::support::server::{Reply, Server, call, fail, say};

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn pi_as_a_runner_sends_the_chosen_pair() {
    let host = || {
        let server = Server::start(|_| say("ok"));
        let user = with_pi(&server);
        (
            server,
            user,
            format!("{SPAWNGATE} run --console --runner pi --description dig CHILD_TASK"),
        )
    };
    let (child, user) = gated(host, "two", 4);
    assert_eq!(
        (child.pair().as_str(), child.tools()),
        ("two:high", vec!["read", "grep", "find", "ls"])
    );
    assert_eq!(user.read(".pi/agent/settings.json"), PI_SETTINGS);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn pi_is_steered_fails_over_resumes_and_stops() {
    let server = Server::start(|request| match (request.pair().as_str(), request.turn()) {
        _ if request.has("hang") => Reply::Stall,
        ("one:low", 0) => call([
            ("bash", json!({ "command": "until [ -e go ]; do sleep 0.1; done" })),
            ("read", json!({ "path": "go" })),
        ]),
        ("one:low", _) => fail(403, "out of credit"),
        _ => say("from two"),
    });
    let user = with_pi(&server);
    let mut terminal = user.on_terminal(
        "run --runner pi --allow bash --set failover.one=two --choose one:low,two:high first",
    );
    terminal.shows("bash until");
    terminal.send("smind the tests\r");
    terminal.shows("↑↓ select");
    std::thread::sleep(std::time::Duration::from_secs(1));
    user.write("app/go", "now");
    assert_eq!(terminal.exit_code(), 0, "{}", terminal.screen());
    assert!(
        server.last().pair() == "two:high"
            && server.last().has("first")
            && server.last().has("mind the tests")
    );

    let record = &user.records()[0];
    assert_eq!(record["usage"]["input"], 200);
    let mut resumed =
        user.on_terminal(&format!("run --resume {} --allow bash hang", crate::id_of(record)));
    assert!(server.await_request(|request| request.has("hang")).has("from two"));
    resumed.send("\x03");
    assert_eq!(resumed.exit_code(), 130);
    assert_eq!(user.read(".pi/agent/settings.json"), PI_SETTINGS);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn pi_calls_subagent_over_mcp() {
    let host = || {
        let server = delegating(
            "mcp__spawngate__subagent",
            json!({ "description": "dig", "prompt": "CHILD_TASK" }),
        );
        let user = with_pi(&server);
        user.run("setup pi").ok();
        (server, user, "pi -p TOP_TASK".to_owned())
    };
    assert_eq!(gated(host, "far/two", 4).0.pair(), "two:high");
}
