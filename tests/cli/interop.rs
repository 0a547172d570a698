//! Real Claude Code, Codex, pi and OpenSSH against the recording server. `scripts/interop` installs
//! the hosts and runs these in a network namespace that has only loopback.

use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Received, Reply, Server, call, fail, say};
use crate::support::until;

/// A user with the installed hosts on `PATH`.
fn with_real_hosts(server: &Server) -> Sandbox {
    let installed = std::env::var("INTEROP_PATH").expect("run this through scripts/interop");
    let mut user = Sandbox::with_lab(server, "", "");
    user.set("PATH", format!("{installed}:/usr/bin:/bin")).set("PI_OFFLINE", "1");
    user.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    user
}

/// A model that makes one call and otherwise says `ok`. Its subagent's task is `CHILD_TASK`.
fn delegating(tool: &'static str, arguments: Value) -> Server {
    let called = AtomicBool::new(false);
    Server::start(move |request| {
        if request.has("TOP_TASK") && !called.swap(true, Ordering::Relaxed) {
            return call([(tool, arguments.clone())]);
        }
        // Codex exits with its top agent, so that one takes its time.
        std::thread::sleep(std::time::Duration::from_secs(request.has("TOP_TASK").into()));
        say("ok")
    })
}

fn children(server: &Server) -> Vec<Received> {
    server
        .received()
        .into_iter()
        .filter(|request| request.has("CHILD_TASK") && !request.has("TOP_TASK"))
        .collect()
}

fn start(user: &Sandbox, line: &str) -> Child {
    user.command("sh").args(["-c", line]).spawn().unwrap()
}

/// Runs `host` three times: with no console, with Esc, and with a choice. Returns the one child's request.
fn gated(
    host: impl Fn() -> (Server, Sandbox, String),
    query: &str,
    levels_down: usize,
) -> (Received, Sandbox) {
    let (server, user, line) = host();
    Ran::of(start(&user, &line));
    assert!(children(&server).is_empty());

    let (server, user, line) = host();
    let (console, process) = (user.console(), start(&user, &line));
    console.shows("[Model]");
    console.send("\x1b");
    Ran::of(process);
    assert!(children(&server).is_empty());

    let (server, user, line) = host();
    let (console, process) = (user.console(), start(&user, &line));
    console.fill_in("dig", query, levels_down);
    assert!(children(&server).is_empty());
    console.send("y");
    Ran::of(process).ok();
    let [child] = &children(&server)[..] else { panic!("{:#?}", children(&server)) };
    (child.clone(), user)
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn claude_code_sends_the_chosen_pair() {
    let host = || {
        let server = delegating(
            "Agent",
            json!({ "description": "dig", "prompt": "CHILD_TASK", "subagent_type": "general-purpose" }),
        );
        let mut user = with_real_hosts(&server);
        user.set("ANTHROPIC_API_KEY", "dummy")
            .set("ANTHROPIC_BASE_URL", &server.url)
            .run("setup claude")
            .ok();
        (server, user, "claude -p TOP_TASK --permission-mode default".to_owned())
    };
    let (child, user) = gated(host, "haiku", 2);
    let model = child.body["model"].as_str().unwrap();
    assert!(
        model.contains("haiku") && child.body["output_config"]["effort"] == "xhigh",
        "{model} {}",
        child.body["output_config"]
    );
    assert_eq!(
        user.records()[0]["ran"],
        json!([{ "model": model, "thinking": "xhigh", "purpose": "turn" }])
    );
    assert!(user.run("doctor").out.contains("claude   ok"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_sends_the_chosen_pair() {
    let host = || {
        let server = delegating(
            "collaboration.spawn_agent",
            json!({ "message": "CHILD_TASK", "task_name": "dig", "fork_turns": "none" }),
        );
        let user = with_real_hosts(&server);
        let provider = format!(
            "[model_providers.lab]\nname = 'lab'\nbase_url = '{}/v1'\nwire_api = 'responses'",
            server.url
        );
        user.write(
            ".codex/config.toml",
            format!("model_provider = 'lab'\n{provider}\n[analytics]\nenabled = false"),
        );
        user.run("setup codex").ok();
        // The hook is this test's own, and only an interactive Codex can be told to trust it.
        (
            server,
            user,
            "codex exec --skip-git-repo-check --dangerously-bypass-hook-trust TOP_TASK".to_owned(),
        )
    };
    let (child, user) = gated(host, "gpt-6-luna", 2);
    assert_eq!(
        (&child.body["model"], &child.body["reasoning"]["effort"]),
        (&json!("gpt-6-luna"), &json!("high"))
    );
    assert_eq!(user.records()[0]["ran"][0]["model"], "gpt-6-luna");
    assert!(user.run("doctor").out.contains("the hook is untrusted"));
}

const PI_SETTINGS: &str = "{ \"defaultProvider\": \"far\",\n  \"defaultModel\": \"one\", \"retry\": { \"enabled\": false } }";

fn with_pi(server: &Server) -> Sandbox {
    let user = with_real_hosts(server);
    let model = |id| json!({ "id": id, "reasoning": true, "cost": { "input": 1, "output": 5, "cacheRead": 0, "cacheWrite": 0 } });
    let provider = json!({ "baseUrl": format!("{}/v1", server.url), "api": "openai-completions", "apiKey": "dummy", "models": [model("one"), model("two")] });
    user.write(".pi/agent/models.json", json!({ "providers": { "far": provider } }).to_string());
    user.write(".pi/agent/settings.json", PI_SETTINGS);
    user
}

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
    let mut resumed = user.on_terminal(&format!("run --resume {} hang", crate::id_of(record)));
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
    assert_eq!(gated(host, "lab/big", 2).0.pair(), "big:max");
}

#[test]
#[ignore = "needs sshd; run scripts/interop"]
fn a_remote_agent_reaches_the_console_through_ssh() {
    let user = with_real_hosts(&Server::start(|_| say("ok")));
    let home = user.home.display();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    user.sh("ssh-keygen -qN '' -t ed25519 -f ../host && ssh-keygen -qN '' -t ed25519 -f ../client")
        .ok();
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/client.pub\nStrictModes no\nPidFile none\nStreamLocalBindUnlink yes\n"
    );
    user.write("sshd_config", config);
    let mut sshd = user
        .command("/usr/sbin/sshd")
        .args(["-D", "-f"])
        .arg(PathBuf::from(&user.home).join("sshd_config"))
        .spawn()
        .unwrap();
    until("sshd", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());

    let console = user.console();
    let remote = format!(
        "SPAWNGATE_HOME={home}/remote SPAWNGATE_CONSOLE={home}/remote.sock {SPAWNGATE} exec --console --description afar -- echo {{model}}"
    );
    let ssh = format!(
        "ssh -F none -i ../client -p {port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -R {home}/remote.sock:{home}/own/console.sock 127.0.0.1 '{remote}'"
    );
    let session = start(&user, &ssh);
    console.choose("afar", "haiku 4.5", 0);
    let ran = Ran::of(session);
    sshd.kill().unwrap();
    sshd.wait().unwrap();
    assert_eq!(ran.ok().out, "anthropic/claude-haiku-4-5\n");
}
