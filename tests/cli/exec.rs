use rustix::process::Signal;

use crate::support::pty::send_signal;
use crate::support::sandbox::{Ran, Sandbox};
use crate::{answering, await_file};

#[test]
fn the_form_opens_on_the_built_in_catalogue_without_a_key() {
    let user = Sandbox::new();
    let mut terminal = user.on_terminal("exec -- echo chose {model} {thinking}");
    terminal.choose("echo", "haiku 4.5", 2);
    assert_eq!(terminal.exit_code(), 0);
    terminal.shows("chose anthropic/claude-haiku-4-5 low");
}

#[test]
fn the_command_gets_the_terminal_as_it_was_and_every_key() {
    let (_, user) = answering("", "");
    let mut terminal =
        user.on_terminal("exec -- sh -c 'echo ready; read line; echo \"got $line\"'");
    terminal.choose("sh", "lab/small", 0);
    terminal.shows("ready");
    terminal.is_restored();
    terminal.send("hello\r");
    terminal.shows("got hello");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn ids_reach_the_command_as_text_with_no_shell() {
    let user = Sandbox::new();
    user.write("app/c.json", "\u{feff}[{\"provider\":\"p\",\"id\":\"a/$(x) {thinking}:0\",\"thinking\":[\"Ultra\"]}]\r\n");
    let ran = user.run(r#"exec --catalog c.json --choose 'p/a/$(x) {thinking}:0:ultra' -- sh -c 'echo "$0|$1|$SPAWNGATE_MODEL|$SPAWNGATE_THINKING"' {provider}={id} {other}"#);
    assert_eq!(ran.ok().out, "p=a/$(x) {thinking}:0|{other}|p/a/$(x) {thinking}:0|ultra\n");
}

#[test]
fn exit_codes_pass_through() {
    let (_, user) = answering("", "");
    let exec = |command: &str| user.run(&format!("exec --choose lab/small:low -- {command}"));
    assert_eq!(exec("sh -c 'exit 7'").ends(7, "").err, "");
    exec("sh -c 'kill -9 $$'").ends(137, "");
    exec("no-such-program").ends(127, "no-such-program");
    exec("/").ends(126, "/");
}

#[test]
fn a_refusal_runs_nothing() {
    let (_, user) = answering("", "");
    user.write("app/empty.json", "[]");
    user.write(
        "app/bad.json",
        r#"[{"provider":"p","id":"m"}, {"provider":"p","id":"m","context":1}]"#,
    );
    for (flags, code, said) in [
        ("", 125, "pass --choose"),
        ("--models nothing --choose lab/small:low", 125, "matches nothing"),
        ("--models 'lab/b*' --choose lab/small:low", 125, "leaves it out"),
        ("--catalog empty.json", 125, "lists no model"),
        ("--catalog bad.json", 2, "p/m is listed twice"),
        ("--catalog missing.json", 2, "missing.json"),
    ] {
        user.run(&format!("exec {flags} -- touch ran")).ends(code, said);
    }
    assert!(!user.has("app/ran"));
}

#[test]
fn sigterm_is_the_commands_to_answer() {
    let (_, user) = answering("", "");
    let exec = user.start("exec --choose lab/small:low -- sh -c 'trap \"exit 9\" TERM; echo up > up; while :; do sleep 0.05; done'");
    await_file(&user, "app/up");
    send_signal(exec.id(), Signal::TERM);
    Ran::of(exec).ends(9, "");
}

#[test]
fn models_lists_what_the_form_would_in_a_format_that_catalog_reads() {
    let (_, mut user) = answering("default_model = 'plain'", "");
    let ids = |ran: Ran| {
        ran.ok()
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|m| m["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(user.run("models --json")), ["plain", "small", "big"]);
    user.set("ANTHROPIC_API_KEY", "set");
    assert_eq!(ids(user.run("models --json hiaku 4.5"))[0], "claude-haiku-4-5");

    let all = user.run("models --all --json").ok().out;
    user.write("app/all.json", &all);
    assert!(all.lines().count() > 1000 && user.run("models --catalog all.json --json").out == all);
    assert_eq!(
        user.sh("spawngate models --all | head -n 1 | tr -s ' '").ok().out,
        "model $/M in out context thinking images\n"
    );
}

#[test]
fn completions_name_the_commands() {
    assert!(Sandbox::new().run("completions bash").ok().out.contains("--choose"));
}

#[test]
fn a_hang_up_reaches_the_command() {
    let (_, user) = answering("", "");
    let mut terminal = user.on_terminal("exec --choose lab/small:low -- sh -c 'trap \"exit 7\" HUP; echo up > up; while :; do sleep 0.05; done'");
    await_file(&user, "app/up");
    send_signal(terminal.pid(), Signal::HUP);
    assert_eq!(terminal.exit_code(), 7);
}

#[test]
fn max_time_waits_for_the_command_and_kills_one_that_will_not_end() {
    let (_, user) = answering("max_time = '2s'", "");
    let deaf = "echo $$ > pid; trap \"echo asked > asked\" TERM; while :; do sleep 0.05; done";
    user.run(&format!("exec --choose lab/small:low -- sh -c '{deaf}'")).ends(1, "max_time");
    assert_eq!(user.read("app/asked"), "asked\n");
    user.sh("kill -0 $(cat pid)").ends(1, "");
}

/// Starts a job in a session of its own, whose parent is gone.
#[cfg(target_os = "linux")]
const ESCAPE: &str = "(setsid sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 &)
until [ -s pid ]; do sleep 0.01; done";

#[test]
#[cfg(target_os = "linux")]
fn what_the_command_started_has_ended_when_exec_returns() {
    for (settings, rest, code) in [("", "exit 7", 7), ("max_time = '2s'", "sleep 600", 1)] {
        let (_, user) = answering(settings, "");
        user.write("app/wrapper.sh", format!("{ESCAPE}\n{rest}"));
        user.run("exec --choose lab/small:low -- sh wrapper.sh").ends(code, "");
        user.sh("kill -0 $(cat pid)").ends(1, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_the_command_started_ends_when_execs_whole_group_is_killed() {
    use std::os::unix::process::CommandExt;

    let (_, user) = answering("", "");
    user.write("app/wrapper.sh", format!("{ESCAPE}\nkill -9 0"));
    let mut exec = user.command("spawngate");
    exec.args(["exec", "--choose", "lab/small:low", "--", "sh", "wrapper.sh"]).process_group(0);
    assert_eq!(Ran::of(exec.spawn().unwrap()).code, None);
    crate::is_gone(&user, "app/pid");
}

#[test]
fn ctrl_c_reaches_the_command_once() {
    let (_, user) = answering("", "");
    let script = "trap 'echo heard >> log' INT; echo ready; until [ -e log ]; do sleep 0.05; done
        echo more; read line";
    user.write("app/script.sh", script);
    let mut terminal = user.on_terminal("exec --choose lab/small:low -- sh script.sh");
    terminal.shows("ready");
    terminal.send("\x03");
    terminal.shows("more");
    terminal.send("\r");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(user.read("app/log"), "heard\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_detached_scripts_stopped_job_outlasts_the_command() {
    let user = Sandbox::new();
    let script = "sleep 60 & kill -STOP $!
        spawngate exec --choose claude-haiku-4-5:low -- sleep 0.2
        ps -o stat= -p $!; kill -KILL $!";
    user.write("app/job.sh", script);
    assert!(user.sh("setsid -w sh job.sh").ok().out.starts_with('T'));
}
