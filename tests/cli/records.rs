//! Stored runs, and resuming them.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::sandbox::{Ran, Sandbox};
use crate::support::server::{Reply, Server, call, say};
use crate::{RUN, answering, await_file, calling, id_of};

#[test]
fn runs_shows_the_tree_with_proposed_chosen_and_actual() {
    let server = calling(vec![
        ("subagent", json!({ "prompt": "Find \"Ünïcode\"", "model": "big:max" })),
        ("ls", json!({})),
    ]);
    let user = Sandbox::with_lab(&server, "", "");
    let top = user.run(&format!("{RUN} top")).ok().record();
    let listing = user.run("runs").ok().out;
    let child = listing.lines().nth(1).unwrap();
    assert!(
        child.starts_with("└ ")
            && child.contains("lab/small:low by flag")
            && child.contains("(asked for lab/big max)"),
        "{listing}"
    );

    let details = user.run(&format!("runs {}", &id_of(&top)[..8])).ok().out;
    for fact in ["ran       lab/small:low", "200 in (0 cached), 20 out", "└ ", "top is done"] {
        assert!(details.contains(fact), "{details}");
    }
    let found = |text: &str| {
        user.run(&format!("runs --json --search '{text}'")).ok().json().as_array().unwrap().len()
    };
    assert_eq!([found("\"ünïcode\""), found("nothing found"), found("assistant")], [2, 1, 0]);
}

#[test]
fn what_is_stored_is_for_the_user_alone() {
    let (_, user) = answering("", "");
    user.sh(&format!("umask 0; spawngate {RUN} hello")).ok();
    let dir = user.home.join("own/runs");
    let mut paths: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.extend([user.home.join("own/accounts.db"), dir]);
    let modes: Vec<_> =
        paths.iter().map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o600, 0o700]);
}

#[test]
fn resume_asks_nobody_keeps_the_pair_and_takes_todays_grants() {
    let (server, user) = answering("", "");
    let first = user.run("run --json --choose lab/big:max --allow bash first").ok().record();
    user.configure(
        &server,
        "openai-chat",
        "default_model = 'lab/small'",
        "[[policy]]\nchoose = 'lab/plain:off'",
    );
    let resume = format!("run --json --resume {} second", id_of(&first));
    user.run(&resume).ends(2, "pass --allow bash to keep that, or --allow none");
    let second =
        user.run(&format!("{resume} --allow none")).ends(0, "goes on without bash").record();

    let request = server.last();
    assert_eq!(
        (request.pair(), request.texts("user")),
        ("big:max".into(), vec!["first".to_owned(), "second".to_owned()])
    );
    assert!(!request.tools().contains(&"bash"));
    assert_eq!((&second["id"], &second["cost"]), (&first["id"], &json!(0.2)));
}

#[test]
fn a_resume_without_the_models_key_fails_by_name_and_loses_nothing() {
    let (server, mut user) = answering("", "");
    let resume = format!("run --resume {}", id_of(&user.run(&format!("{RUN} first")).record()));
    user.set("LAB_KEY", "").set("OPENAI_API_KEY", "another");
    user.run(&resume).ends(125, "lab/small is not available: set LAB_KEY");
    assert_eq!(user.records()[0]["status"], "completed");
    user.set("LAB_KEY", "back").run(&resume).ok();
    assert_eq!(server.received().len(), 2);
}

#[test]
fn a_resumed_run_is_still_bound_by_its_trees_limits() {
    let server =
        Server::start(|request| match request.body["messages"].as_array().unwrap().last() {
            Some(last) if last["content"] == "delegate" => crate::delegate(&["child"]),
            _ => say("done"),
        });
    let user = Sandbox::with_lab(&server, "max_spawns = 2", "[[policy]]\nchoose = 'lab/big:low'");
    let top = user.run("run --json delegate").ok().record();
    let again = user
        .run(&format!("run --json --resume {} delegate", id_of(&top)))
        .ends(3, "raise max_spawns")
        .record();
    assert_eq!(again["refused_descendants"], 1);

    let child = format!("run --allow bash --resume {} more", id_of(&user.records()[1]));
    user.run(&format!("{child} --set max_cost=0.45")).ends(125, "spent $0.5000");
    user.run(&child).ok();
    assert!(!server.last().tools().contains(&"bash"), "it has no more than its parent had");
    user.run(&format!("run --resume {} --set max_cost=0.55", id_of(&top)))
        .ends(125, "spent $0.6000");
}

#[test]
fn a_killed_run_resumes_and_only_one_process_can_have_it() {
    let server = Server::start(|request| match request.turn() {
        0 => call([
            ("read", json!({ "path": "file" })),
            ("bash", json!({ "command": "echo up > up; sleep 600" })),
        ]),
        _ if request.has("stall") => Reply::Stall,
        _ => say("recovered"),
    });
    let user = Sandbox::with_lab(&server, "allow = ['bash']", "");
    user.write("app/file", "the contents");
    let mut run = user.start(&format!("{RUN} top"));
    await_file(&user, "app/up");
    let resume = format!("run --resume {}", id_of(&user.records()[0]));
    user.run(&resume).ends(2, "still running");

    run.kill().unwrap();
    Ran::of(run);
    let record = &user.records()[0];
    assert_eq!(
        (&record["error"]["kind"], &record["files"]["read"]),
        (&json!("interrupted"), &json!(["file"]))
    );
    assert_eq!(user.run(&resume).ok().out, "recovered\n");
    let results = server.last().texts("tool");
    assert!(
        results[0] == "the contents" && results[1].contains("may have taken effect"),
        "{results:?}"
    );
}

/// A change that breaks this test needs a new format version and a migration.
#[test]
fn a_run_stored_in_format_1_resumes() {
    let (server, user) = answering("", "");
    let app = user.home.join("app");
    user.write(
        "own/runs/f1.record.jsonl",
        include_str!("format_1/record.jsonl").replace("PROJECT", app.to_str().unwrap()),
    );
    user.write("own/runs/f1.transcript.jsonl", include_str!("format_1/transcript.jsonl"));
    user.configure(&server, "anthropic", "", "");
    let ran = user.run("run --resume f1 again").ok();
    assert!(
        ["first task", "SIGNATURE", "the contents", "again"]
            .iter()
            .all(|text| server.last().has(text)),
        "{ran:#?}"
    );
}

#[test]
fn a_run_whose_folder_has_moved_is_refused_and_left_as_it_was() {
    let (_, user) = answering("", "");
    let record = user.sh(&format!("mkdir here && cd here && spawngate {RUN} hello")).ok().record();
    user.sh("mv here there").ok();
    let resume = format!("run --resume {} more", id_of(&record));
    user.run(&resume).ends(2, "app/here, which is gone");
    assert_eq!(user.records(), [record]);
    user.sh("ln -s there here").ok();
    user.run(&resume).ok();
}
