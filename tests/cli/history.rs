//! Replay data, cut replies and compaction: none of them can leave a conversation stuck.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::support::server::{Received, Reply, Server, Turn, call, fail, say};
use crate::{RUN, id_of};

/// Thinks and reads a file, and then answers.
fn thinker(request: &Received) -> Reply {
    if request.has("the contents") {
        return say("done");
    }
    Reply::Turn(Turn {
        thinks: true,
        text: "Looking.".into(),
        ..Turn::calling([("read", json!({ "path": "file" }))])
    })
}

/// Runs one task on `api`, and returns the command that resumes it and its transcript's path.
fn thought_once(server: &Server, api: &str) -> (Sandbox, String, String) {
    let user = Sandbox::with_lab(server, "", "");
    user.configure(server, api, "", "");
    user.write("app/file", "the contents");
    let record = user.run(&format!("{RUN} 'first task'")).ok().record();
    (
        user,
        format!("run --resume {} again", id_of(&record)),
        format!("own/runs/{}.transcript.jsonl", id_of(&record)),
    )
}

#[test]
fn signatures_are_replayed_within_a_run_and_after_a_resume() {
    for api in ["openai-responses", "anthropic", "gemini"] {
        let server = Server::start(thinker);
        let (user, resume, _) = thought_once(&server, api);
        assert!(server.last().has("SIGNATURE"), "{api}");
        assert!(!user.run(&resume).ok().err.contains("neutral"));
        assert!(server.last().has("SIGNATURE"), "{api}");
    }
}

#[test]
fn bad_replay_data_makes_one_message_neutral_and_the_session_goes_on() {
    for (from, to, diagnostic) in [
        (r#""model":"lab/small""#, r#""model":"other/model""#, "from another model"),
        (r#""source":{"version":1"#, r#""source":{"version":7"#, "of another version"),
        (r#""wire":"#, r#""garbled":"#, "malformed"),
        (r#""text":"Looking.","replay""#, r#""text":"Edited.","replay""#, "out of line"),
        (r#""item":"#, r#""item":7,"was":"#, "out of line"),
    ] {
        let server = Server::start(thinker);
        let (user, resume, transcript) = thought_once(&server, "anthropic");
        let stored = user.read(&transcript);
        assert!(stored.contains(from), "{stored}");
        user.write(&transcript, stored.replacen(from, to, 1));
        let ran = user.run(&resume).ends(0, diagnostic);
        assert!(ran.err.contains("in 1 earlier message"), "{ran:#?}");
        let request = server.last();
        assert!(
            !request.has("SIGNATURE") && request.has("the contents") && request.has("tool_use"),
            "{request:#?}"
        );
        assert_eq!(
            request.has("Looking."),
            !to.contains("Edited."),
            "the stored content is what is sent"
        );
    }
}

#[test]
fn replay_data_that_the_provider_rejects_is_dropped() {
    let server = Server::start(|request| {
        if request.has("SIGNATURE") {
            fail(400, "Invalid `signature` in thinking block")
        } else {
            thinker(request)
        }
    });
    thought_once(&server, "anthropic");
    assert_eq!(server.received().len(), 3);
}

#[test]
fn a_reply_cut_at_the_token_limit_runs_none_of_its_calls() {
    for api in ["openai-chat", "anthropic"] {
        let server = Server::start(|request| {
            if request.has("none of its tool calls ran") {
                say("done")
            } else {
                Reply::Turn(Turn {
                    cut: true,
                    thinks: true,
                    text: "So.".into(),
                    ..Turn::calling([("write", json!({ "path": "half", "content": "x" }))])
                })
            }
        });
        let user = Sandbox::with_lab(&server, "", "");
        user.configure(&server, api, "allow = ['write']", "");
        user.run(&format!("{RUN} top")).ok();
        assert!(
            !user.has("app/half") && !server.last().has("call_1_0") && server.last().has("So.")
        );
    }
}

fn is_summary(request: &Received) -> bool {
    request.has("Summarise the work above")
}

#[test]
fn compaction_keeps_the_callers_words_and_one_list_of_files() {
    let turns = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if is_summary(request) {
            return say("SUMMARY that names no file");
        }
        let read = |path: &str| {
            Reply::Turn(Turn {
                usage: Some((90_000, 10)),
                ..Turn::calling([("read", json!({ "path": path }))])
            })
        };
        match turns.fetch_add(1, Ordering::Relaxed) {
            0 => read("one"),
            2 => read("two"),
            _ => say("done"),
        }
    });
    let user = Sandbox::with_lab(&server, "presets.tiny = 'lab/plain:off'", "");
    user.write("app/one", "CONTENTS ONE");
    user.write("app/two", "CONTENTS TWO");
    let first = user.run(&format!("{RUN} 'the  exact task'")).ok().record();
    let second = user
        .run(&format!(
            "run --json --set compaction_model=tiny --resume {} 'more, verbatim'",
            id_of(&first)
        ))
        .ok()
        .record();

    let summaries: Vec<_> = server.received().into_iter().filter(is_summary).collect();
    assert_eq!(summaries.iter().map(Received::pair).collect::<Vec<_>>(), ["small:low", "plain:-"]);
    assert!(summaries[0].has("CONTENTS ONE"));
    let request = server.last();
    assert!(
        request.has("the  exact task")
            && request.has("more, verbatim")
            && !request.has("CONTENTS ONE")
    );
    assert_eq!(request.body.to_string().matches("Files read:").count(), 1);
    assert!(request.has("SUMMARY that names no file\n\nFiles read:\n- one\n- two"), "{request:#?}");
    assert_eq!(
        second["ran"][2],
        json!({ "model": "lab/plain", "thinking": "off", "purpose": "compaction" })
    );
}

#[test]
fn an_overflow_is_compacted_and_never_fails_over() {
    let overflow = || fail(400, "This model's maximum context length is 10 tokens");
    let server = Server::start(move |request| match request.turn() {
        _ if request.task() == "hopeless" => overflow(),
        _ if is_summary(request) || request.has("SUMMARY") => say("SUMMARY"),
        0 => call([("ls", json!({}))]),
        _ => overflow(),
    });
    let user = Sandbox::with_lab(
        &server,
        "failover = { 'lab/small' = 'lab/big' }",
        "[[policy]]\naccept = '*'",
    );
    user.run(&format!("{RUN} top")).ok();
    assert_eq!(
        user.run(&format!("{RUN} hopeless")).ends(1, "context length").record()["error"]["kind"],
        "context_overflow"
    );
    assert!(server.received().iter().all(|request| request.pair() == "small:low"));
}

#[test]
fn a_summary_that_is_cut_never_replaces_the_conversation() {
    for short_one_is_cut in [false, true] {
        let server = Server::start(move |request| match request.turn() {
            _ if request.has("in 200 words") && !short_one_is_cut => say("WHOLE SUMMARY"),
            _ if is_summary(request) => Reply::Turn(Turn { cut: true, ..Turn::saying("HALF") }),
            _ if request.has("WHOLE SUMMARY") => say("done"),
            _ => Reply::Turn(Turn {
                usage: Some((90_000, 10)),
                ..Turn::calling([("ls", json!({}))])
            }),
        });
        let user = Sandbox::with_lab(&server, "", "");
        let ran = user.run(&format!("{RUN} top"));
        let ran = if short_one_is_cut { ran.ends(1, "did not finish a summary") } else { ran.ok() };
        let stored = user.read(&format!("own/runs/{}.transcript.jsonl", id_of(&ran.record())));
        assert!(!stored.contains("HALF"));
        assert_eq!(stored.contains("compaction"), !short_one_is_cut);
    }
}

#[test]
fn a_run_whose_transcript_is_gone_is_not_resumed() {
    let server = Server::start(thinker);
    let (user, resume, transcript) = thought_once(&server, "anthropic");
    std::fs::remove_file(user.home.join(transcript)).unwrap();
    user.run(&resume).ends(1, "transcript was pruned");
    assert_eq!(server.received().len(), 2);
}

/// A model whose context is nearly full after its first turn.
fn filling_up() -> Server {
    Server::start(|request| {
        if is_summary(request) || request.has("SUMMARY") {
            return say("SUMMARY");
        }
        Reply::Turn(Turn { usage: Some((90_000, 10)), ..Turn::calling([("ls", json!({}))]) })
    })
}

#[test]
fn a_summary_is_booked_to_the_model_that_wrote_it() {
    let user = Sandbox::with_lab(&filling_up(), "compaction_model = 'lab/big:low'", "");
    user.run(&format!("{RUN} top")).ok();
    let report = user.run("cost --by model --json").ok().json();
    let rows = report["rows"].as_array().unwrap().iter();
    let inputs: Vec<_> = rows.map(|row| json!([row["key"], row["input"]])).collect();
    assert_eq!(inputs, [json!(["lab/big", 100]), json!(["lab/small", 90_100])]);
}

#[test]
fn a_descendant_cannot_give_itself_a_summariser() {
    let server = filling_up();
    let user = Sandbox::with_lab(&server, "", "[[policy]]\nchoose = 'lab/small:low'");
    user.run("exec -- spawngate run --set compaction_model=lab/big:high top").ok();
    let pairs: Vec<_> = server.received().iter().map(Received::pair).collect();
    assert_eq!(pairs, ["small:low"; 3]);
}
