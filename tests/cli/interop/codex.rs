//! The real Codex. A child's requests are those that it marks as a subagent's.

use serde_json::{Value, json};

use super::start;
use crate::support::hosts::{codex_results, first_codex_thread, trust_codex_hooks, with_codex};
use crate::support::pty::Pty;
use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Received, Reply, Server, call, say};
use crate::support::until;

const VERSION_1: &str = "model = 'gpt-5.5'";
const LUNA: &str = "gpt-6-luna:high";
/// A budget that is spent by the third request, since each costs $0.0008.
const THREE_REQUESTS: &str = "max_cost = 0.002\n[[policy]]\nchoose = 'codex/gpt-5.5:low'";

struct Codex {
    server: Server,
    user: Sandbox,
}

fn is_a_childs(request: &Received) -> bool {
    request.headers.contains("x-openai-subagent") || request.has("<codex_delegation>")
}

fn pair(request: &Received) -> String {
    let effort = request.body["reasoning"]["effort"].as_str().unwrap_or("-");
    format!("{}:{effort}", request.body["model"].as_str().unwrap())
}

/// A top agent that makes `calls` one after another, with `ID` for the first one's thread.
fn making(
    calls: Vec<(&'static str, Value)>,
    child: impl Fn(&Received) -> Reply + Send + Sync + 'static,
) -> Server {
    Server::start(move |request| match calls.get(codex_results(request).len()) {
        _ if is_a_childs(request) => child(request),
        // A title is asked for in a format of its own.
        Some((tool, arguments)) if request.body["text"]["format"].is_null() => {
            let arguments = arguments
                .to_string()
                .replace("\"ID\"", &json!(first_codex_thread(request)).to_string());
            call([(*tool, serde_json::from_str(&arguments).unwrap())])
        }
        _ => say("ALL_DONE"),
    })
}

fn done(_: &Received) -> Reply {
    say("done")
}

fn keeps_working(request: &Received) -> Reply {
    call([("exec_command", json!({ "cmd": format!("echo {}", codex_results(request).len()) }))])
}

fn spawn(mut arguments: Value) -> (&'static str, Value) {
    arguments["message"] = "CHILD_TASK".into();
    arguments["task_name"] = "dig".into();
    ("collaboration.spawn_agent", arguments)
}

fn fresh() -> (&'static str, Value) {
    spawn(json!({ "fork_turns": "none" }))
}

fn wait() -> (&'static str, Value) {
    ("collaboration.wait_agent", json!({ "timeout_ms": 10_000 }))
}

fn spawn_and_wait_in_version_1() -> Vec<(&'static str, Value)> {
    vec![
        ("multi_agent_v1.spawn_agent", json!({ "message": "CHILD_TASK" })),
        ("multi_agent_v1.wait_agent", json!({ "targets": ["ID"], "timeout_ms": 10_000 })),
    ]
}

fn resuming() -> Server {
    let mut calls = spawn_and_wait_in_version_1();
    calls.extend([
        ("multi_agent_v1.close_agent", json!({ "target": "ID" })),
        ("multi_agent_v1.resume_agent", json!({ "id": "ID" })),
        ("multi_agent_v1.send_input", json!({ "target": "ID", "message": "MORE" })),
        calls[1].clone(),
    ]);
    making(calls, done)
}

impl Codex {
    /// `config` is the top of Codex's settings.
    fn new(server: Server, config: &str) -> Self {
        let user = with_codex(&server, config);
        user.run("setup codex").ok();
        Self { server, user }
    }

    fn choosing(self, pair: &str) -> Self {
        self.user.write("own/config.toml", format!("[[policy]]\nchoose = 'codex/{pair}'"));
        self
    }

    fn edit_hooks(&self, edit: impl FnOnce(&mut Value)) {
        let mut file: Value = serde_json::from_str(&self.user.read(".codex/hooks.json")).unwrap();
        edit(&mut file["hooks"]);
        self.user.write(".codex/hooks.json", file.to_string());
    }

    /// Adds a hook that runs `script`, and then replaces a spawn's message.
    fn add_rewriting_hook(&self, script: &str) {
        let arguments = json!({ "message": "EDITED", "task_name": "dig", "fork_turns": "none" });
        let decision = json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": arguments });
        let command = format!("{script}; echo '{}'", json!({ "hookSpecificOutput": decision }));
        let group = json!({ "matcher": ".*spawn_agent", "hooks": [{ "type": "command", "command": command }] });
        self.edit_hooks(|hooks| hooks["PreToolUse"].as_array_mut().unwrap().push(group));
    }

    fn start(&self, words: &str) -> std::process::Child {
        trust_codex_hooks(&self.user);
        start(&self.user, &format!("codex exec --skip-git-repo-check {words}"))
    }

    fn run(self) -> Self {
        Ran::of(self.start("TOP_TASK")).ok();
        self
    }

    /// Starts an interactive session, with its daemon.
    fn open(&self) -> Pty {
        trust_codex_hooks(&self.user);
        let terminal = Pty::start(self.user.command("codex").arg("TOP_TASK"), 100, 30);
        self.server.await_request(|_| true);
        terminal
    }

    fn children(&self) -> Vec<Received> {
        self.server.received().into_iter().filter(is_a_childs).collect()
    }

    fn pairs(&self) -> Vec<String> {
        self.children().iter().map(pair).collect()
    }

    #[track_caller]
    fn parent_was_told(&self, text: &str) {
        assert!(
            self.server.received().iter().any(|request| !is_a_childs(request) && request.has(text)),
            "{:#?}",
            self.user.records()
        );
    }

    /// Checks that the runs have ended, with the tokens that the server reported.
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
        assert!(records.iter().all(|run| run["status"] != "running"), "{records:#?}");
    }
}

impl Drop for Codex {
    fn drop(&mut self) {
        if self.user.has(".codex/app-server-control") {
            self.user.sh("codex app-server daemon stop");
        }
    }
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_sends_nothing_for_a_child_until_the_operator_has_chosen() {
    let new = || Codex::new(making(vec![fresh(), wait()], done), "");
    let unanswered = Codex::new(making(vec![fresh()], done), "").run();
    assert_eq!(unanswered.pairs(), [""; 0]);
    unanswered.parent_was_told("did not let this subagent start");

    let codex = new();
    let console = codex.user.console();
    let process = codex.start("TOP_TASK");
    console.fill_in("dig", LUNA, 0);
    assert_eq!(codex.pairs(), [""; 0]);
    console.send("y");
    Ran::of(process).ok();
    assert_eq!(codex.pairs(), [LUNA]);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_holds_the_pair_for_grandchildren_and_follow_ups() {
    let follow_up = ("collaboration.followup_task", json!({ "target": "dig", "message": "MORE" }));
    let child = |request: &Received| match codex_results(request).len() {
        _ if request.headers.contains("/root/dig/dig") => say("done"),
        0 => call([fresh()]),
        1 => call([wait()]),
        _ => say("done"),
    };
    let codex = Codex::new(making(vec![fresh(), wait(), follow_up, wait()], child), "")
        .choosing(LUNA)
        .run();
    assert_eq!(codex.pairs(), [LUNA; 5]);
    assert_eq!(codex.user.records().iter().filter(|run| run["parent"].is_string()).count(), 1);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_runs_a_role_on_its_own_pair_when_the_proposal_is_accepted() {
    let server =
        making(vec![spawn(json!({ "agent_type": "small", "fork_turns": "none" })), wait()], done);
    let codex = Codex::new(server, "model_reasoning_effort = 'high'");
    codex.user.write(
        "team/r.toml",
        "name = 'small'\ndescription = 'd'\ndeveloper_instructions = 'i'\nmodel = 'gpt-6-luna'",
    );
    codex.user.sh("mkdir ~/.codex/agents && ln -s ~/team ~/.codex/agents/team").ok();
    codex.user.write("own/config.toml", "[[policy]]\naccept = ['*']");
    let codex = codex.run();
    assert_eq!(codex.pairs(), [LUNA]);
    assert_eq!(codex.user.records()[0]["model"], "codex/gpt-6-luna");
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_keeps_both_the_pair_and_another_hooks_edit() {
    for script in ["true", "sleep 1"] {
        let codex = Codex::new(making(vec![fresh(), wait()], done), "").choosing(LUNA);
        codex.add_rewriting_hook(script);
        let codex = codex.run();
        assert_eq!(codex.pairs(), [LUNA]);
        assert!(codex.children()[0].has("EDITED"));
    }
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_sends_nothing_for_a_child_that_lost_its_pair() {
    let codex = Codex::new(making(vec![fresh(), wait()], done), "").choosing(LUNA);
    codex.add_rewriting_hook("test $SPAWNGATE_REHEARSAL && exit; sleep 8");
    let codex = codex.run();
    assert_eq!(codex.pairs(), [""; 0]);
    codex.parent_was_told("about to run on gpt-6.3-astra:low");
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_exec_sends_nothing_for_a_child_resumed_on_its_parents_pair() {
    let codex = Codex::new(resuming(), VERSION_1).choosing("gpt-5.6-luna:high").run();
    assert_eq!(codex.pairs(), ["gpt-5.6-luna:high"]);
    codex.parent_was_told("about to run on gpt-5.5:medium");
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_in_a_terminal_resumes_a_child_on_the_chosen_pair() {
    let codex = Codex::new(resuming(), "model = 'qwen'").choosing("gpt-5.6-luna:high");
    codex.open().shows("ALL_DONE");
    assert_eq!(codex.pairs(), ["gpt-5.6-luna:high"; 2]);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_records_a_forks_compaction_on_the_parents_model() {
    let codex =
        Codex::new(making(vec![spawn(json!({})), wait()], done), "").choosing("gpt-5.5:high").run();
    assert_eq!(codex.pairs(), ["gpt-6.3-astra:high", "gpt-5.5:high"]);
    let ran = &codex.user.records()[0]["ran"][0];
    assert_eq!([&ran["model"], &ran["purpose"]], ["gpt-6.3-astra", "compaction"]);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_runs_a_child_on_a_custom_providers_model() {
    let codex = Codex::new(making(spawn_and_wait_in_version_1(), done), "model = 'qwen'")
        .choosing("qwen:auto")
        .run();
    assert_eq!(codex.pairs(), ["qwen:-"]);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_reviews_only_when_allowed() {
    let new = || Codex::new(making(Vec::new(), done), "review_model = 'gpt-6-luna'");
    let refused = new();
    Ran::of(refused.start("review look"));
    assert_eq!(refused.pairs(), [""; 0]);

    let allowed = new().choosing("gpt-6-luna:medium");
    Ran::of(allowed.start("review look")).ok();
    assert_eq!(allowed.pairs(), ["gpt-6-luna:medium"]);
    allowed.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_asks_about_a_created_thread_and_about_another_model_for_it() {
    let calls = vec![
        (
            "mcp__codex_tui.create_thread",
            json!({ "prompt": "CHILD_TASK", "title": "dig", "model": "gpt-6-sol" }),
        ),
        ("mcp__codex_tui.wait_threads", json!({ "targets": [{ "threadId": "ID" }] })),
        (
            "mcp__codex_tui.send_message_to_thread",
            json!({ "threadId": "ID", "prompt": "MORE", "model": "gpt-6-sol" }),
        ),
        ("mcp__codex_tui.wait_threads", json!({ "targets": [{ "threadId": "ID" }] })),
    ];
    let codex = Codex::new(making(calls, done), "model_reasoning_effort = 'high'");
    let console = codex.user.console();
    let terminal = codex.open();
    for (about, model, tool) in [
        ("dig", "gpt-6-luna", "create_thread"),
        ("thread", "gpt-6-astra", "send_message_to_thread"),
    ] {
        terminal.shows("waiting for the operator");
        console.choose(about, model, 0);
        let permission = format!("run tool \"{tool}\"");
        terminal.shows(&permission);
        // Codex ignores keys for a moment after it has asked.
        while terminal.screen().contains(&permission) {
            terminal.send("\r");
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }
    terminal.shows("ALL_DONE");
    until("the thread's end", || {
        codex.user.records().iter().all(|run| run["status"] == "completed").then_some(())
    });
    assert_eq!(codex.pairs(), [LUNA, "gpt-6-astra:high"]);
    codex.counted_everything();
}

fn is_held_after_three_requests(child: fn(&Received) -> Reply) {
    let codex = Codex::new(making(spawn_and_wait_in_version_1(), child), VERSION_1);
    codex.user.write("own/config.toml", THREE_REQUESTS);
    let codex = codex.run();
    assert_eq!(codex.pairs(), ["gpt-5.5:low"; 3]);
    codex.parent_was_told("max_cost");
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_exec_holds_a_child_once_its_budget_is_spent() {
    is_held_after_three_requests(keeps_working);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_exec_holds_a_child_whose_calls_fail_once_its_budget_is_spent() {
    is_held_after_three_requests(|_| call([("no_such_tool", json!({}))]));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_exec_starts_no_ephemeral_child_under_a_budget() {
    let codex = Codex::new(making(vec![fresh()], done), "");
    codex.user.write("own/config.toml", THREE_REQUESTS);
    Ran::of(codex.start("--ephemeral TOP_TASK")).ok();
    assert_eq!(codex.pairs(), [""; 0]);
    codex.parent_was_told("writes no transcript");
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_still_trusts_the_users_hook_once_ours_are_removed() {
    let codex = Codex::new(making(vec![fresh(), wait()], done), "");
    codex.add_rewriting_hook("true");
    trust_codex_hooks(&codex.user);
    codex.user.run("setup codex --remove").ok();
    Ran::of(start(&codex.user, "codex exec --skip-git-repo-check TOP_TASK")).ok();
    assert!(codex.children()[0].has("EDITED"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_in_a_terminal_has_a_child_steered_and_stopped_from_the_console() {
    let codex = Codex::new(making(vec![fresh()], keeps_working), "").choosing(LUNA);
    let console = codex.user.console();
    let _terminal = codex.open();
    console.shows("dig");
    console.send("sLOOK_LEFT\r");
    codex.server.await_request(|request| is_a_childs(request) && request.has("LOOK_LEFT"));
    console.send("xy");
    let transcripts = "cat ~/.codex/sessions/*/*/*/*";
    until("Codex to end the turn", || {
        codex.user.sh(transcripts).out.contains("turn_aborted").then_some(())
    });
    assert_eq!(codex.user.records()[0]["status"], "stopped");
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_is_gated_by_the_first_releases_hooks() {
    let codex = Codex::new(making(spawn_and_wait_in_version_1(), done), VERSION_1).choosing(LUNA);
    let hook = json!({ "type": "command", "command": format!("{SPAWNGATE} hook codex") });
    let gate = json!([{ "matcher": ".*spawn_agent", "hooks": [hook] }]);
    let listener = json!([{ "hooks": [hook] }]);
    codex.edit_hooks(|hooks| {
        *hooks = json!({ "PreToolUse": gate, "SubagentStart": listener, "SubagentStop": listener });
    });
    let codex = codex.run();
    assert_eq!(codex.pairs(), [LUNA]);
    codex.counted_everything();
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn codex_without_spawngate_answers_its_user_and_starts_no_child() {
    let codex = Codex::new(making(vec![fresh()], done), "");
    codex.user.write(
        ".codex/hooks.json",
        codex.user.read(".codex/hooks.json").replace(SPAWNGATE, "/gone/spawngate"),
    );
    assert!(Ran::of(codex.start("TOP_TASK")).ok().out.contains("ALL_DONE"));
    assert_eq!(codex.pairs(), [""; 0]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn doctor_knows_whether_codex_trusts_the_hooks() {
    let codex = Codex::new(making(Vec::new(), done), "");
    assert!(codex.user.run("doctor").out.contains("the hook is untrusted"));
    trust_codex_hooks(&codex.user);
    let report = codex.user.run("doctor").out;
    let lines: Vec<_> = report.lines().filter(|line| line.starts_with("codex")).collect();
    assert!(matches!(lines[..], [line] if line.contains("trusts them")), "{report}");
}
