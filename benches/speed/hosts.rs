//! A subagent in each real host, gated by policy against ungated.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::hosts;
use crate::support::sandbox::Sandbox;
use crate::support::server::{Server, call, say};
use crate::{median, row, wall, words};

const TURNS: usize = 20;
const ROUNDS: usize = 11;

struct Host {
    name: &'static str,
    user: fn(&Server) -> Sandbox,
    command: &'static str,
    /// The top agent's own pair, so that the host does the same work either way.
    pair: &'static str,
    /// The top agent's calls, one a turn. `ID` stands for the thread that the first has made.
    top: Vec<(&'static str, Value)>,
    /// The shell tool, and its argument for the command.
    shell: (&'static str, &'static str),
}

#[derive(Default)]
struct Turns {
    top: AtomicUsize,
    child: AtomicUsize,
}

pub fn compare() {
    let task = |mut more: Value| {
        (more["prompt"], more["description"]) = ("CHILD_TASK".into(), "dig".into());
        more
    };
    let in_foreground = json!({ "subagent_type": "general-purpose", "run_in_background": false });
    let hosts = [
        Host {
            name: "claude",
            user: hosts::with_claude,
            command: "claude -p TOP_TASK --permission-mode default --allowedTools Bash",
            pair: "claude/opus:medium",
            top: vec![("Agent", task(in_foreground.clone()))],
            shell: ("Bash", "command"),
        },
        Host {
            name: "codex",
            user: |server| hosts::with_codex(server, "model = 'gpt-5.5'"),
            command: "codex exec --skip-git-repo-check TOP_TASK",
            pair: "codex/gpt-5.5:medium",
            top: vec![
                ("multi_agent_v1.spawn_agent", json!({ "message": "CHILD_TASK" })),
                ("multi_agent_v1.wait_agent", json!({ "targets": ["ID"], "timeout_ms": 60_000 })),
            ],
            shell: ("exec_command", "cmd"),
        },
        Host {
            name: "pi",
            user: |server| {
                let user = hosts::with_pi(server);
                let extension = hosts::package("@tintinweb/pi-subagents");
                hosts::change_pi_settings(&user, "extensions", json!([extension]));
                user
            },
            command: "pi -p TOP_TASK",
            pair: "far/one:medium",
            top: vec![("Agent", task(in_foreground))],
            shell: ("bash", "command"),
        },
        Host {
            name: "opencode",
            user: hosts::with_opencode,
            command: "opencode run TOP_TASK",
            pair: "far/one:medium",
            top: vec![("task", task(json!({ "subagent_type": "general" })))],
            shell: ("bash", "command"),
        },
        Host {
            name: "copilot",
            user: hosts::with_copilot,
            command: "copilot -p TOP_TASK --allow-all-tools --reasoning-effort medium",
            pair: "copilot/gpt-5.4:medium",
            top: vec![(
                "task",
                task(json!({ "agent_type": "general-purpose", "name": "dig", "mode": "sync" })),
            )],
            shell: ("bash", "command"),
        },
    ];
    hosts.iter().for_each(Host::compare);
}

impl Host {
    fn compare(&self) {
        let turns = Arc::<Turns>::default();
        let server = self.server(Arc::clone(&turns));
        let [gated, ungated] = [(); 2].map(|()| (self.user)(&server));
        gated.write("own/config.toml", format!("[[policy]]\nchoose = '{}'", self.pair));
        gated.run(&format!("setup {}", self.name)).ok();
        if self.name == "codex" {
            hosts::trust_codex_hooks(&gated);
        }
        let time = |user| {
            let time = wall(1, || words(user, self.command));
            assert_eq!(turns.child.swap(0, Ordering::Relaxed), TURNS);
            turns.top.store(0, Ordering::Relaxed);
            time
        };
        // The first round fills the host's caches and ours.
        let rounds: Vec<_> = (0..=ROUNDS).map(|_| (time(&gated), time(&ungated))).collect();
        let (with, without): (Vec<_>, Vec<_>) = rounds[1..].iter().copied().unzip();

        let mut records = gated.records();
        records.retain(|run| run["status"] == "completed" && run["usage"]["input"] == 100 * TURNS);
        assert_eq!(records.len(), rounds.len(), "{:#?}", gated.records());
        let work = format!("a subagent of {TURNS} turns in {}", self.name);
        row(&work, median(with), "ungated", median(without), "ms");
    }

    fn server(&self, turns: Arc<Turns>) -> Server {
        let (top, (shell, argument)) = (self.top.clone(), self.shell);
        Server::start(move |request| {
            let next = |count: &AtomicUsize| count.fetch_add(1, Ordering::Relaxed);
            if !request.body["tools"][0].is_object() {
                say("a title")
            } else if request.has("TOP_TASK") {
                let Some((tool, arguments)) = top.get(next(&turns.top)) else { return say("done") };
                let thread = json!(hosts::first_codex_thread(request)).to_string();
                let arguments = arguments.to_string().replace("\"ID\"", &thread);
                call([(*tool, serde_json::from_str(&arguments).unwrap())])
            } else {
                match next(&turns.child) + 1 {
                    TURNS.. => say("done"),
                    // A host stops a subagent that repeats one call.
                    turn => call([(shell, json!({ argument: format!("echo {turn}") }))]),
                }
            }
        })
    }
}
