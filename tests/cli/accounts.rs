//! The accounts: what earlier versions stored, and a database in trouble.

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::hosts::{agent_call, decision, denies, hook, with_hosts};
use crate::support::client::{Client, ask};
use crate::support::pty::send_signal;
use crate::support::sandbox::{Ran, Sandbox};
use crate::support::server::{Server, say};
use crate::support::until;
use crate::{RUN, answering, id_of};

const JOURNAL: &str = include_str!("format_1/record.jsonl");

fn store_journal(user: &Sandbox, id: &str, text: &str) {
    user.write(
        &format!("own/runs/{id}.record.jsonl"),
        text.replace("\"f1\"", &format!("\"{id}\"")),
    );
}

fn database(user: &Sandbox) -> Connection {
    let connection = Connection::open(user.home.join("own/accounts.db")).unwrap();
    connection.busy_timeout(std::time::Duration::from_mins(1)).unwrap();
    connection
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let user = Sandbox::new();
    store_journal(&user, "f1", JOURNAL);
    let unfinished: Vec<_> = JOURNAL.lines().take(7).collect();
    store_journal(&user, "killed", &(unfinished.join("\n") + "\n{\"record\":{\"id"));

    let stored: Value = serde_json::from_str(JOURNAL.lines().last().unwrap()).unwrap();
    let opened = user.run("runs f1 --json").ok().json();
    for (field, value) in stored["record"].as_object().unwrap() {
        match value.as_object() {
            Some(parts) => {
                assert!(parts.iter().all(|(part, value)| opened[field][part] == *value), "{field}");
            }
            None => assert_eq!(opened[field], *value, "{field}"),
        }
    }
    let killed = user.run("runs kil --json").ok().json();
    assert_eq!(
        (&killed["error"]["kind"], &killed["files"]["read"]),
        (&json!("interrupted"), &json!(["file"]))
    );
    assert_eq!(user.read("own/runs/f1.record.jsonl"), JOURNAL);

    store_journal(&user, "later", JOURNAL);
    assert_eq!(user.records().len(), 3);
}

#[test]
fn an_import_that_is_killed_halfway_goes_on_and_counts_nothing_twice() {
    const RUNS: u32 = 1000;
    let user = Sandbox::new();
    user.run("runs").ok();
    (0..RUNS).for_each(|n| store_journal(&user, &format!("j{n}"), JOURNAL));
    let watcher = database(&user);
    let count =
        || watcher.query_row("SELECT count(*) FROM runs", [], |row| row.get::<_, u32>(0)).unwrap();
    let mut importer = user.start("runs");
    until("the first batch", || (count() > 0).then_some(()));
    importer.kill().unwrap();
    Ran::of(importer);

    assert_eq!(user.records().len(), RUNS as usize);
    assert!((user.spent() - f64::from(RUNS) * 0.0003).abs() < 1e-9);
}

#[test]
fn a_record_with_an_unknown_value_is_named_and_costs_only_itself() {
    let (_, user) = answering("", "");
    store_journal(&user, "odd", &JOURNAL.replace("\"completed\"", "\"paused\""));
    user.run("runs odd").ends(2, "paused");
    let id = id_of(&user.run(&format!("{RUN} first")).ok().record()).to_owned();
    user.run(&format!("{RUN} second")).ok();
    database(&user)
        .execute(
            "UPDATE runs SET record = replace(record, 'completed', 'frozen') WHERE id = ?",
            [&id],
        )
        .unwrap();

    user.run(&format!("run --resume {id}")).ends(2, "frozen");
    let listed = user.run("runs").ends(0, "paused").ends(0, "frozen").out;
    assert!(listed.contains("second"), "{listed}");
}

#[test]
fn a_locked_database_refuses_spawns_by_name_and_can_still_be_read() {
    let (server, user) = answering("", "");
    user.run(&format!("{RUN} first")).ok();
    let holder = database(&user);
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();

    let run = user.start(&format!("{RUN} second"));
    let reply = Client::serve(&user, "--choose lab/small:low").call("ask", ask(json!({})));
    assert_eq!(reply["kind"], "accounts_unavailable");
    Ran::of(run).ends(125, "accounts.db are locked");
    assert_eq!((server.received().len(), user.records().len()), (1, 1));
    holder.execute_batch("ROLLBACK").unwrap();
    user.run(&format!("{RUN} third")).ok();
}

#[test]
fn a_hooks_deadline_and_sigterm_hold_while_another_has_the_lock() {
    let user = with_hosts();
    hook(&user, "claude --choose sonnet:low", &agent_call());
    let holder = database(&user);
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    denies(&hook(&user, "claude --choose sonnet:low --deadline 300ms", &agent_call()), "in time");

    let live = || user.home.join("own/live").read_dir().unwrap().count();
    let before = live();
    let waiting =
        user.start_with_input("hook claude --choose sonnet:low", &agent_call().to_string());
    until("the hook to reach the accounts", || (live() > before).then_some(()));
    send_signal(waiting.id(), Signal::TERM);
    denies(&decision(waiting), "told to end");
}

#[test]
fn a_run_that_ends_under_a_lock_prints_its_answer_and_is_counted_afterwards() {
    let (locked, may_reply) = std::sync::mpsc::channel::<()>();
    let may_reply = parking_lot::Mutex::new(may_reply);
    let server = Server::start(move |_| {
        let _ = may_reply.lock().recv();
        say("the answer")
    });
    let user = Sandbox::with_lab(&server, "", "");
    let run = user.start("run --choose lab/big:low hello");
    until("the run to start", || user.records().first()?["ran"].get(0).map(drop));
    let holder = database(&user);
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    drop(locked);
    assert_eq!(Ran::of(run).ends(1, "locked").out, "the answer\n");
    drop(holder);
    assert!((user.spent() - 0.1).abs() < 1e-9);
    assert_eq!(user.records()[0]["result"], "the answer");
}

#[test]
fn a_damaged_database_refuses_spawns_by_name_and_is_left_as_it_is() {
    let (server, user) = answering("", "");
    let junk = "not a database ".repeat(1000);
    user.write("own/accounts.db", &junk);
    user.run(&format!("{RUN} hello")).ends(125, "accounts.db are damaged");
    assert!(user.run("doctor").ends(1, "").out.contains("are damaged"));
    user.run("models").ok();
    assert!(server.received().is_empty() && user.read("own/accounts.db") == junk);
}

#[test]
fn a_database_that_cannot_grow_refuses_spawns_and_keeps_what_it_has() {
    let (server, user) = answering("", "");
    user.run(&format!("{RUN} first")).ok();
    user.sh(&format!("trap '' XFSZ; ulimit -f 1; spawngate {RUN} second")).ends(125, "accounts.db");
    assert_eq!((server.received().len(), user.records().len()), (1, 1));
}

#[test]
fn accounts_of_a_later_format_are_not_touched() {
    let (_, user) = answering("", "");
    user.run("runs").ok();
    database(&user).pragma_update(None, "user_version", 2).unwrap();
    user.run(&format!("{RUN} hello")).ends(125, "format 2 needs a newer spawngate");
}

#[test]
fn what_a_client_reports_under_a_lock_is_counted_afterwards() {
    let user = Sandbox::new();
    let mut client = Client::serve(&user, "--choose lab/small:low --set max_cost=1.5");
    client.call("ask", ask(json!({ "run": "r", "session": "s" })));
    let holder = database(&user);
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_eq!(client.uses("r", 2_000_000)["type"], "recorded");
    client.call("end", json!({ "run": "r" }));
    drop(holder);

    assert_eq!(client.call("ask", ask(json!({ "session": "s" })))["kind"], "limit_reached");
    assert!((user.spent() - 2.0).abs() < 1e-9);
    assert_eq!(user.records()[0]["status"], "completed");
}

#[test]
fn short_lived_writers_keep_the_log_short_and_lose_nothing() {
    let user = crate::hosts::with_hosts();
    user.write("own/config.toml", "[[policy]]\ndeny = 'Not today.'");
    for _ in 0..80 {
        crate::hosts::hook(&user, "claude", &crate::hosts::agent_call());
        let log = user.home.join("own/accounts.db-wal").metadata();
        assert!(log.map_or(0, |log| log.len()) < 300 << 10);
    }
    assert_eq!(user.records().len(), 80);
}
