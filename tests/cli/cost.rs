//! `cost`, and `runs` as a page.

use serde_json::{Value, json};

use crate::support::client::{Client, ask};
use crate::support::sandbox::Sandbox;
use crate::support::server::{Reply, Server, say};
use crate::{RUN, answering, id_of};

/// $1 by `explore`, where $10 was proposed, and a run of `plan` whose tokens were never told.
fn spender() -> Sandbox {
    let user = Sandbox::new();
    let mut client = Client::serve(&user, "--choose lab/small:low");
    let proposal = json!({ "model": "lab/big" });
    client.call(
        "ask",
        ask(json!({ "run": "a", "host": "one", "agent": "explore", "proposal": proposal })),
    );
    client.uses("a", 1_000_000);
    client.call(
        "ask",
        ask(json!({ "run": "b", "host": "two", "agent": "plan", "project": "/elsewhere" })),
    );
    client.call(
        "usage",
        json!({ "run": "b", "model": "other", "tokens": { "input": 0, "output": 0 } }),
    );
    client.call("end", json!({ "run": "b" }));
    user
}

#[test]
fn every_grouping_has_the_same_total_and_an_unknown_is_never_zero() {
    let user = spender();
    for by in ["day", "project", "host", "agent", "model"] {
        let total =
            user.run(&format!("cost --json --since 7d --by {by}")).ok().json()["total"].take();
        let facts =
            ["usd", "has_unknown", "usd_as_proposed", "mismatches"].map(|key| total[key].clone());
        assert_eq!(facts, [json!(1.0), json!(true), json!(10.0), json!(1)], "{by}");
    }
    let rows = user.run("cost --json --by agent").json()["rows"].take();
    let row = |n: usize| ["key", "usd", "has_unknown"].map(|key| rows[n][key].clone());
    assert_eq!(json!([row(0), row(1)]), json!([["explore", 1.0, false], ["plan", 0.0, true]]));

    let table = user.run("cost --by agent").ok().out;
    let line = |start| table.lines().find(|line| line.starts_with(start)).unwrap();
    assert!(line("explore").contains("~$10") && line("explore").contains("████"), "{table}");
    assert!(line("plan").contains("unknown") && line("plan").contains("1 mismatch"), "{table}");
}

#[test]
fn since_takes_a_span_or_a_date() {
    let user = spender();
    let usd = |since: &str| {
        user.run(&format!("cost --json --since {since}")).ok().json()["total"]["usd"].take()
    };
    assert_eq!(
        [usd("1H"), usd("2020-01-01"), usd("2999-01-01")],
        [json!(1.0), json!(1.0), json!(0.0)]
    );
    user.run("cost --since lately").ends(2, "such as 7d");
}

#[test]
fn runs_lists_the_newest_page_and_json_gives_everything() {
    let user = spender();
    let mut client = Client::serve(&user, "--choose lab/small:low");
    for n in 0..25 {
        client
            .call("ask", ask(json!({ "run": format!("n{n}"), "description": "long ".repeat(30) })));
    }
    let page = user.run("runs").ends(0, "-n shows more").out;
    assert!(page.lines().count() == 20 && page.starts_with("n24 "), "{page}");
    assert_eq!(user.run("runs -n 3").ok().out.lines().count(), 3);
    assert_eq!(user.records().len(), 27);
    assert_eq!(user.run("runs --json --project /elsewhere").ok().json()[0]["id"], "b");
    assert_eq!(user.run("runs --json --project /else").ok().json(), json!([]));

    let mut narrow = crate::support::pty::Pty::start(
        user.command("spawngate").args(["runs", "-n", "2"]),
        60,
        20,
    );
    assert_eq!(narrow.exit_code(), 0);
    narrow.shows("n23");
    assert_eq!(narrow.screen().trim_end().lines().count(), 2, "{}", narrow.screen());
}

#[test]
fn pruning_deletes_old_transcripts_and_keeps_the_totals() {
    let (_, user) = answering("", "");
    let record = user.run(&format!("{RUN} hello")).ok().record();
    let transcript = format!("runs {} --transcript", id_of(&record));
    let spent = || -> Value { user.run("cost --json").ok().json() };
    let before = spent();

    user.run("runs --prune --older-than 1d").ok();
    let shown = user.run(&transcript).ok().out;
    assert!(shown.contains("hello") && shown.contains("the answer"), "{shown}");
    user.run("runs --prune --older-than 0s").ok();
    user.run(&transcript).ends(2, "pruned");
    user.run(&format!("run --resume {} more", id_of(&record))).ends(2, "was pruned");
    assert_eq!((spent(), user.records()), (before, vec![record]));
}

#[test]
fn spend_counts_for_today_in_every_time_zone() {
    let zones = ["<-12>12", "<+14>-14"];
    for [first, second] in [zones, [zones[1], zones[0]]] {
        let (server, mut user) = answering("max_daily_cost = 0.0001", "");
        user.set("TZ", first).run(&format!("{RUN} hello")).ok();
        user.set("TZ", second).run(&format!("{RUN} hello")).ends(125, "raise max_daily_cost");
        assert_eq!(server.received().len(), 1);
        let rows = user.run("cost --json --since today").ok().json()["rows"].take();
        assert_eq!(rows[0]["key"], user.sh("date +%F").out.trim());
        assert_eq!(rows[0]["input"], 100);
    }
}

#[test]
fn the_cost_of_a_killed_run_is_a_lower_bound_even_after_a_resume() {
    let server =
        Server::start(|request| if request.has("more") { say("done") } else { Reply::Stall });
    let user = Sandbox::with_lab(&server, "", "");
    let is_unknown = || user.run("cost --json").ok().json()["total"]["has_unknown"] == true;
    let mut process = user.start(&format!("{RUN} hello"));
    server.await_request(|_| true);
    assert!(!is_unknown());
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(is_unknown());
    let resumed = user.run(&format!("run --json --resume {} more", id_of(&user.records()[0]))).ok();
    assert!(is_unknown() && resumed.record()["tree_cost"]["has_unknown"] == true);
}
