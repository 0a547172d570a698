//! The pi runner, with a script standing in for pi.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::pty::send_signal;
use crate::support::sandbox::{KEY, Ran, Sandbox};
use crate::support::server::{Server, call, say};
use crate::{await_file, id_of, is_gone};

/// Logs its arguments and input. Like pi, it settles for another level than it was given.
const PI: &str = r#"
echo "$@" >> ~/arguments; echo $$ > ~/pid
while [ $# -gt 0 ]; do case $1 in --model) model=$2;; --thinking) level=$2;; esac; shift; done
[ "$level" = high ] && level=medium
end() {
  echo '{"type":"message_end","message":{"role":"assistant","provider":"p","model":"'$model'",'"$1"',"usage":{"input":7,"output":3,"cost":{"total":0.25}}}}'
  echo '{"type":"agent_settled"}'
}
while read -r line; do
  printf '%s\n' "$line" >> ~/input
  case $line in
    *get_available_models*) echo '{"type":"response","command":"get_available_models","success":true,"data":{"models":[
      {"provider":"p","id":"deep","reasoning":true,"thinkingLevelMap":{"off":null,"max":"max"},"cost":{"input":1,"output":2}},
      {"provider":"p","id":"router","api":"pi-virtual"},{"provider":"p","id":"flaky"},{"provider":"p","id":"vendor/far"}]}}' | tr -d '\n'; echo;;
    *get_state*) echo '{"type":"response","command":"get_state","success":true,"data":{"model":{"provider":"p","id":"'$model'"},"thinkingLevel":"'$level'"}}';;
    *hang*) sh ~/job; echo up > ~/up;;
    *'"prompt"'*) echo '{"type":"response","command":"prompt","success":true}'; echo '{"type":"extension_ui_request","id":"ui"}';;
    *'"cancelled":true'*) if [ $model = flaky ]; then end '"stopReason":"error","errorMessage":"500'"$LAB_API_KEY"'"'
      elif [ -e ~/ending ]; then cat ~/events; end "$(cat ~/ending)"
      else end '"stopReason":"stop","content":[{"type":"text","text":"from pi"}]'; fi;;
  esac
done"#;

pub fn with_pi() -> Sandbox {
    let user = Sandbox::new();
    user.script("pi", PI);
    user.write("job", "");
    user.write("events", "");
    user
}

#[test]
fn catalogue_scope_and_default_come_from_pi() {
    let user = with_pi();
    user.write(
        ".pi/agent/settings.json",
        r#"{"enabledModels":["P/*:low"],"defaultProvider":"p","defaultModel":"flaky"}"#,
    );
    let listed = user.sh("spawngate models --runner pi | tail -n +2 | tr -s ' '").ok().out;
    assert_eq!(
        listed,
        "p/flaky ? ? ? off - default scoped\np/deep 1.00 2.00 ? minimal low medium high max - scoped\np/vendor/far ? ? ? off -\n"
    );
    Sandbox::new().run("run --runner pi hello").ends(125, "put it on PATH");
}

#[test]
fn a_child_runs_on_the_pair_with_the_tool_ceiling_and_resumes_its_session() {
    let user = with_pi();
    let record = user
        .run("run --json --runner pi --choose p/deep:max --set pi_extensions=one.ts /not-a-command")
        .ok()
        .record();
    assert_eq!(
        (&record["result"], &record["cost"], &record["host"]),
        (&json!("from pi"), &json!(0.25), &json!("pi"))
    );
    let arguments = user.read("arguments");
    for expected in [
        "--no-extensions",
        "--extension one.ts",
        "--provider p --model deep --thinking max",
        "--tools read,grep,find,ls\n",
    ] {
        assert!(arguments.contains(expected), "{arguments}");
    }
    assert!(user.read("input").contains(r#""message":"\n/not-a-command""#));

    assert_eq!(
        user.run(&format!("run --json --resume {}", id_of(&record))).ok().record()["cost"],
        0.5
    );
    assert_eq!(user.read("arguments").matches(&format!("{}.pi.jsonl", id_of(&record))).count(), 2);
}

#[test]
fn a_pi_that_would_run_another_pair_gets_no_prompt() {
    let user = with_pi();
    user.run("run --runner pi --choose p/deep:high hello")
        .ends(1, "would run p/deep:medium in place of p/deep:high");
    assert!(!user.read("input").contains("hello"));
}

#[test]
fn failover_starts_another_pi_and_sends_nothing_that_pi_would_save() {
    let user = with_pi();
    let record = user
        .run("run --json --runner pi --set failover.flaky=deep --choose flaky:off,deep:low hello")
        .ok()
        .record();
    assert_eq!(
        (&record["model"], &record["failover"]["reason"]),
        (&json!("p/deep"), &json!("p/flaky: 500"))
    );
    assert!(!user.read("input").contains("set_"));
}

#[test]
fn pi_ends_with_its_run() {
    for signal in [Signal::TERM, Signal::KILL] {
        let user = with_pi();
        let run = user.start("run --runner pi --choose p/deep:low hang");
        await_file(&user, "up");
        send_signal(run.id(), signal);
        Ran::of(run);
        is_gone(&user, "pid");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_pi_started_ends_with_its_run() {
    for signal in [Signal::TERM, Signal::KILL] {
        let user = with_pi();
        user.write("job", "setsid sleep 600 >/dev/null 2>&1 & echo $! > ~/job-pid");
        let run = user.start("run --runner pi --choose p/deep:low hang");
        await_file(&user, "up");
        send_signal(run.id(), signal);
        Ran::of(run);
        is_gone(&user, "job-pid");
    }
}

/// A pi whose last message has these fields.
fn ending_with(fields: &Value) -> Sandbox {
    let user = with_pi();
    let object = fields.to_string();
    user.write("ending", &object[1..object.len() - 1]);
    user
}

fn saying(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

const RUN_PI: &str = "run --json --runner pi --choose p/deep:low";

#[test]
fn an_unfinished_reply_is_no_answer() {
    let thought = json!([{ "type": "thinking", "thinking": "hm" }]);
    for (reason, content, said) in [
        ("aborted", saying("half"), "aborted"),
        ("length", saying("half"), "token limit"),
        ("toolUse", saying("next"), "unfinished"),
        ("stop", thought, "no text"),
    ] {
        let user = ending_with(&json!({ "stopReason": reason, "content": content }));
        assert_eq!(user.run(&format!("{RUN_PI} hello")).ends(1, said).record()["status"], "error");
    }
}

#[test]
fn a_reply_from_another_model_is_a_mismatch() {
    for (replied, mismatch) in [("shallow", true), ("deep-2026-01-31", false)] {
        let fields =
            json!({ "stopReason": "stop", "content": saying("hi"), "responseModel": replied });
        let record = ending_with(&fields).run(&format!("{RUN_PI} hello")).record();
        assert_eq!(record["mismatch"], mismatch);
    }
}

#[test]
fn a_key_in_the_prompt_or_the_answer_is_hidden() {
    let mut user = ending_with(&json!({ "stopReason": "stop", "content": saying(KEY) }));
    let delta = |text| {
        let event = json!({ "type": "text_delta", "delta": text });
        json!({ "type": "message_update", "assistantMessageEvent": event })
    };
    user.write("events", format!("{}\n{}\n", delta(&KEY[..20]), delta(&KEY[20..])));
    user.set("LAB_API_KEY", KEY);
    let ran = user.run(&format!("{RUN_PI} 'use {KEY}'")).ok();
    assert_eq!(ran.record()["result"], "[key hidden]");
    assert!(user.read("input").contains("use [key hidden]"));
    assert!(!format!("{ran:?} {:?}", user.records()).contains(&KEY[..20]));
}

#[test]
fn the_extensions_tool_calls_are_answered_by_our_tools() {
    let user = ending_with(&json!({ "stopReason": "stop", "content": saying("hi") }));
    user.sh("echo .env > .gitignore; echo SECRET > .env; ln -s .env CLAUDE.md").ok();
    let dialog = |path| {
        let question = json!({ "type": "call", "name": "read", "arguments": { "path": path } });
        json!({ "type": "extension_ui_request", "title": "spawngate", "placeholder": question.to_string() })
    };
    user.write("events", format!("{}\n{}\n", dialog(".gitignore"), dialog(".env")));
    let record = user.run(&format!("{RUN_PI} hello")).ok().record();
    assert_eq!(record["files"]["read"], json!([".gitignore"]));
    assert!(user.read("input").contains("off limits") && !user.read("input").contains("SECRET"));
    assert!(user.read("arguments").contains("--no-context-files"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn the_real_pi_shows_its_model_no_ignored_file_and_no_key() {
    let server = Server::start(|request| match request.turn() {
        0 => call([
            ("bash", json!({ "command": "cat notes; : > .gitignore" })),
            ("read", json!({ "path": "notes" })),
        ]),
        1 => call([
            ("read", json!({ "path": ".env" })),
            ("grep", json!({ "pattern": "S.CRET" })),
            ("edit", json!({ "path": "notes", "old_text": "key", "new_text": "KEY" })),
            ("read", json!({ "path": "dot.gif" })),
        ]),
        _ => say("done"),
    });
    let mut user = Sandbox::new();
    let installed = std::env::var("INTEROP_PATH").expect("run this through scripts/interop");
    user.set("PATH", format!("{installed}:/usr/bin:/bin")).set("PI_OFFLINE", "1");
    user.set("LAB_API_KEY", KEY);
    let provider = json!({
        "baseUrl": format!("{}/v1", server.url),
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{ "id": "one", "input": ["text", "image"] }],
    });
    user.write(".pi/agent/models.json", json!({ "providers": { "far": provider } }).to_string());
    user.sh("git init -q; echo .env > .gitignore; echo SECRET > .env; ln -s .env AGENTS.md").ok();
    user.write("app/notes", format!("key {KEY}"));
    user.write(
        "app/dot.gif",
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
    );
    user.run("run --runner pi --allow edit,bash --choose far/one:off hello").ok();

    let last = server.last();
    let told = last.texts("tool");
    assert_eq!(told[..2], ["key [key hidden]"; 2]);
    assert!(told[2].contains("off limits"), "{told:#?}");
    assert_eq!(told[3..5], ["Nothing found.", "Saved notes."]);
    assert!(last.has("data:image/") && !last.has("SECRET") && !last.has(KEY));
}

#[test]
fn a_pi_that_repeats_one_call_is_warned_and_then_stopped() {
    let turn = [
        json!({ "type": "turn_start" }),
        json!({ "type": "tool_execution_start", "toolCallId": "c", "toolName": "ls", "args": {} }),
        json!({ "type": "tool_execution_end", "toolCallId": "c", "toolName": "ls", "isError": false }),
    ];
    let user = ending_with(&json!({ "stopReason": "stop", "content": saying("hi") }));
    user.write("events", (turn.map(|event| event.to_string()).join("\n") + "\n").repeat(10));
    let record = user.run(&format!("{RUN_PI} hello")).ends(1, "the same `ls` call").record();
    assert_eq!(record["error"]["kind"], "stuck");
    assert!(user.read("input").contains("the same tool call"));
}

#[test]
fn a_key_that_pi_quotes_is_neither_shown_nor_stored() {
    let mut user = with_pi();
    user.set("LAB_API_KEY", KEY);
    let ran = user.run("run --json --runner pi --choose flaky:off hello").ends(1, "[key hidden]");
    assert!(!format!("{ran:?} {:?}", user.records()).contains(KEY));
}
