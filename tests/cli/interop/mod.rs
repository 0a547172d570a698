//! Real Claude Code, Codex, pi and OpenSSH against the recording server. `scripts/interop` installs
//! the hosts and runs these in a network namespace that has only loopback.

mod claude;
mod codex;
mod copilot;
mod opencode;
mod pi;

use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::hosts::with_real_hosts;
use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Received, Server, call, say};
use crate::support::until;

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
