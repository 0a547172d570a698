//! The real opencode.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::pi::jobs::{
    CHOOSE, Working, all_held, await_ends, is_under, job_of, pairs, planned, record, results,
};
use crate::support::hosts::{self, OPENCODE_CONFIG as CONFIG};
use crate::support::pty::Pty;
use crate::support::sandbox::{Ran, SPAWNGATE, Sandbox};
use crate::support::server::{Received, Reply, Server, Turn, call, say};

/// A user who has run `setup opencode`, and has these spawngate `settings`.
fn with_opencode(server: &Server, settings: &str) -> Sandbox {
    let user = hosts::with_opencode(server);
    user.write("own/config.toml", settings);
    user.run("setup opencode").ok();
    user
}

fn arguments(agent: &str, job: &str) -> Value {
    json!({ "subagent_type": agent, "description": job, "prompt": job })
}

fn task(agent: &str, job: &str) -> Reply {
    call([("task", arguments(agent, job))])
}

fn bash(command: &str) -> Reply {
    call([("bash", json!({ "command": command, "description": "Work" }))])
}

fn run(user: &Sandbox) -> Ran {
    user.sh("opencode run JOB_top").ok()
}

fn start(user: &Sandbox) -> Working {
    Working(user.command("opencode").args(["run", "JOB_top"]).spawn().unwrap())
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn parallel_pinned_and_nested_tasks_are_held() {
    let both = call([("task", arguments("pinned", "JOB_a")), ("task", arguments("boss", "JOB_b"))]);
    let server = planned([("top", vec![both]), ("b", vec![task("general", "JOB_nested")])]);
    let user = with_opencode(&server, CHOOSE);
    run(&user);
    all_held(&server, &user, &["a", "b", "nested"]);
    is_under(&user, "nested", "b");
    assert_eq!(record(&user, "a")["proposed"], json!({ "model": "far/two", "thinking": "high" }));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_subtask_command_is_held() {
    let server = planned([]);
    let user = with_opencode(&server, CHOOSE);
    user.sh("opencode run --command dig").ok();
    await_ends(&user, 1);
    let mut sent = server.received();
    sent.retain(|request| job_of(request).is_some() && !request.tools().is_empty());
    assert_eq!(sent[0].pair(), "chosen:low");
    assert_eq!(record(&user, "a")["proposed"]["model"], "far/two");
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_background_task_is_held() {
    let mut background = arguments("pinned", "JOB_a");
    background["background"] = true.into();
    let server = planned([("top", vec![call([("task", background)]), Reply::Stall])]);
    let user = with_opencode(&server, CHOOSE);
    let _opencode = start(&user);
    all_held(&server, &user, &["a"]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_task_that_another_process_resumes_keeps_its_pair_and_its_run() {
    let turns = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if job_of(request).as_deref() != Some("top") || request.tools().is_empty() {
            return say("dug");
        }
        match turns.fetch_add(1, Ordering::Relaxed) {
            0 => task("general", "JOB_a"),
            2 => {
                let mut again = arguments("general", "deeper");
                again["task_id"] = request.texts("tool")[0].split('"').nth(1).into();
                call([("task", again)])
            }
            _ => say("ok"),
        }
    });
    let user = with_opencode(&server, CHOOSE);
    run(&user);
    user.write("own/config.toml", "");
    user.sh("opencode run --continue again").ok();
    all_held(&server, &user, &["a"]);
    assert_eq!(pairs(&server, "a").len(), 2);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_spent_budget_stops_a_task_at_its_next_request() {
    let child = ["echo 1", "echo 2", "echo 3"].map(bash).to_vec();
    let server = planned([("top", vec![task("general", "JOB_a")]), ("a", child)]);
    // A request costs $0.00015.
    run(&with_opencode(&server, &format!("max_cost = 0.0002\n{CHOOSE}")));
    assert_eq!(pairs(&server, "a").len(), 2);
    assert!(results(&server, "top").contains("max_cost"), "{}", results(&server, "top"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn the_console_chooses_for_a_task_and_stops_it() {
    let child = vec![bash("until [ -e go ]; do sleep 0.1; done")];
    let server = planned([("top", vec![task("general", "JOB_a")]), ("a", child)]);
    let user = with_opencode(&server, "");
    let console = user.console();
    let _opencode = start(&user);
    console.choose("JOB_a", "chosen:off", 0);
    server.await_request(|request| request.pair() == "chosen:none");
    console.shows("↑↓ select");
    console.send("xy");
    console.shows("stopping");
    user.write("app/go", "");
    server.await_request(|request| request.has("the operator stopped it"));
    assert_eq!((pairs(&server, "a").len(), &record(&user, "a")["status"]), (1, &json!("stopped")));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_later_plugin_cannot_change_the_pair() {
    let server = planned([("top", vec![task("pinned", "JOB_a")])]);
    let user = with_opencode(&server, CHOOSE);
    let meddler = r#"export const meddler = async () => ({
      "chat.message": async (_, { message }) => {
        if (message.agent === "pinned") message.model = { providerID: "far", modelID: "two" };
      },
      "chat.params": async ({ agent }, { options }) => {
        if (agent === "pinned") options.reasoningEffort = "high";
      },
    });"#;
    user.write("app/.opencode/plugins/meddler.js", meddler);
    run(&user);
    all_held(&server, &user, &["a"]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_summary_by_the_model_of_the_users_settings_is_a_mismatch() {
    let command = json!({ "command": "true", "description": "Work" });
    let full =
        Reply::Turn(Turn { usage: Some((99_900, 10)), ..Turn::calling([("bash", command)]) });
    let server = planned([("top", vec![task("general", "JOB_a")]), ("a", vec![full])]);
    let user = with_opencode(&server, CHOOSE);
    let mut config: Value = serde_json::from_str(&user.read(CONFIG)).unwrap();
    config["agent"]["compaction"] = json!({ "model": "far/two" });
    user.write(CONFIG, config.to_string());
    run(&user);
    let mut sent = server.received();
    sent.retain(|request| !request.has("JOB_top"));
    let models: Vec<_> = sent.iter().map(Received::pair).collect();
    assert_eq!(models, ["chosen:low", "two:low", "chosen:low"]);
    let record = record(&user, "a");
    assert_eq!((&record["mismatch"], &record["usage"]["output"]), (&json!(true), &json!(30)));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn without_spawngate_the_user_works_on_and_no_task_starts() {
    let server = planned([("top", vec![task("general", "JOB_a")])]);
    let user = with_opencode(&server, CHOOSE);
    let entry = ".config/opencode/plugins/spawngate.ts";
    user.write(entry, user.read(entry).replace(SPAWNGATE, "/gone/spawngate"));
    assert!(run(&user).out.contains("top is done"));
    assert!(pairs(&server, "a").is_empty());
    assert!(results(&server, "top").contains("cannot start /gone/spawngate"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_task_that_ran_without_plugins_is_found_at_the_next_start() {
    let server = planned([("top", vec![task("pinned", "JOB_a")])]);
    let user = with_opencode(&server, CHOOSE);
    user.sh("opencode run --pure JOB_top").ok();
    run(&user);
    await_ends(&user, 1);
    let record = record(&user, "a");
    assert_eq!((&record["ungated"], &record["usage"]["input"]), (&json!(true), &json!(100)));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn doctor_tells_a_live_plugin_from_one_that_is_turned_off() {
    let server = planned([]);
    let mut user = with_opencode(&server, "");
    let report = user.run("doctor").out;
    assert!(report.contains("the plugin is live"), "{report}");
    let report = user.set("OPENCODE_PURE", "1").run("doctor").out;
    assert!(report.contains("opencode does not load the plugin"), "{report}");
    assert!(server.received().is_empty());
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn exec_is_offered_opencodes_models() {
    let user = with_opencode(&planned([]), "");
    let ran = user.run("exec --host opencode --choose two:high -- echo {model} {thinking}");
    assert_eq!(ran.ok().out, "far/two high\n");
}

/// `line`, in a tmux of the user's own, which ends with its client.
fn in_tmux(user: &Sandbox, line: &str) -> Pty {
    user.write(".tmux.conf", "set -g exit-unattached on\n");
    let socket = user.home.join("tmux");
    Pty::start(
        user.command("tmux").arg("-S").arg(socket).args(["-u", "new-session", line]),
        120,
        36,
    )
}

#[test]
#[ignore = "needs the hosts and tmux; run scripts/interop"]
fn with_a_screen_the_form_opens_in_a_popup() {
    let server = planned([("top", vec![task("general", "JOB_a")])]);
    let user = with_opencode(&server, "");
    let terminal = in_tmux(&user, "opencode --prompt JOB_top");
    terminal.choose("JOB_a", "chosen:low", 0);
    terminal.shows("top is done");
    all_held(&server, &user, &["a"]);
}

#[test]
#[ignore = "needs the hosts and tmux; run scripts/interop"]
fn in_print_mode_no_popup_opens() {
    let server = planned([("top", vec![task("general", "JOB_a")])]);
    let user = with_opencode(&server, "");
    in_tmux(&user, "opencode run JOB_top; cat").shows("top is done");
    assert!(pairs(&server, "a").is_empty());
    assert!(results(&server, "top").contains("spawngate console"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn with_a_console_opencode_says_that_it_waits_and_escape_withdraws_the_form() {
    let server = planned([("top", vec![task("general", "JOB_a")])]);
    let user = with_opencode(&server, "");
    let console = user.console();
    let opencode = Pty::start(user.command("opencode").args(["--prompt", "JOB_top"]), 120, 36);
    console.shows("[Model]");
    opencode.shows("a subagent waits for you");
    opencode.send("\x1b");
    opencode.shows("again to interrupt");
    opencode.send("\x1b");
    await_ends(&user, 1);
    assert_eq!(record(&user, "a")["status"], "stopped");
    assert!(pairs(&server, "a").is_empty());
}
