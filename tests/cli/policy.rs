use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::{RUN, answering, calling, subagent};

#[test]
fn a_rule_overrides_what_the_calling_model_asks_for_and_the_record_shows_both() {
    let server = calling(vec![("subagent", json!({ "prompt": "child", "model": "big:max" }))]);
    let user = Sandbox::with_lab(
        &server,
        "presets.cheap = 'lab/small:low'",
        "[[policy]]\nchoose = 'cheap'",
    );
    user.run("run top").ok();
    assert_eq!(server.await_request(|request| request.task() == "child").pair(), "small:low");
    let child = &user.records()[1];
    assert_eq!(
        (&child["proposed"], &child["decided_by"]),
        (&json!({ "model": "lab/big", "thinking": "max" }), &json!("policy"))
    );
    assert!(child["rule"].as_str().unwrap().ends_with("config.toml:11"), "{child}");
}

#[test]
fn a_denial_beats_choose_and_its_reason_reaches_the_calling_agent() {
    let server = calling(vec![subagent("child")]);
    let user =
        Sandbox::with_lab(&server, "", "[[policy]]\nmin_depth = 2\ndeny = 'Do this one yourself.'");
    assert_eq!(user.run(&format!("{RUN} top")).ok().record()["refused_descendants"], 1);
    assert!(server.received().len() == 2 && server.last().has("Do this one yourself."));
}

#[test]
fn accept_takes_a_proposal_within_bounds_and_a_refusal_says_why_each_rule_passed() {
    let rules = "[[policy]]\nhost = 'Codex'\nchoose = 'x:low'\n[[policy]]\naccept = ['lab/s*']\nmax_thinking = 'LOW'";
    let (server, user) = answering("", rules);
    user.run("run --model small:high hello")
        .ends(125, "it is for host `codex`, not `native`")
        .ends(125, "`high` is not within max_thinking `low`");
    user.run("run --model small:low hello").ok();
    assert_eq!(server.received().len(), 1);

    let terminal = user.on_terminal("run --model big:low hello");
    terminal.shows("[Model]");
}

#[test]
fn a_policy_file_takes_the_place_of_the_users_rules() {
    let (server, user) = answering("", "[[policy]]\ndeny = 'no'");
    user.write(
        "app/ci.toml",
        "\u{feff}\r\n[[policy]]\r\nchoose = [\"gone/x:low\", \"lab/big:high\"]\r\n",
    );
    user.run("run --policy ci.toml hello").ok();
    assert_eq!(server.last().pair(), "big:high");
    user.run("run --policy missing.toml hello").ends(2, "missing.toml does not exist");
}

#[test]
fn a_typo_is_an_error_with_file_line_and_near_match() {
    let (server, user) = answering("", "");
    for (policy, code, said) in [
        (
            "[[policy]]\nagnet = 'plan'\ndeny = 'no'",
            2,
            "p.toml:2: policy: unknown key `agnet`; did you mean `agent`?",
        ),
        (
            "\n[[polcy]]\ndeny = 'no'",
            2,
            "p.toml:2: there is no setting `polcy`; did you mean `policy`?",
        ),
        ("[[rules]]\ndeny = 'no'", 2, "p.toml:1: `rules` looks like a rule"),
        ("[policy]\ndeny = 'no'", 2, "p.toml:1: each rule starts with [[policy]]"),
        (
            "[[policy]]\ndeny = 'no'\nhost = 'claud'",
            2,
            "p.toml:3: policy: there is no host `claud`; did you mean `claude`?",
        ),
        ("[[policy]]\naccept = '*'\nmax_thinking = 'lwo'", 2, "did you mean `low`?"),
        (
            "[[policy]]\nagent = 'explor'\ndeny = 'no'",
            2,
            "p.toml:1: there is no agent `explor`; did you mean `explore`?",
        ),
        ("[[policy]]\nagent = 'plan'", 2, "exactly one of choose, accept and deny"),
        ("[[policy]]\ndeny = 'no'\nmax_cost = 1", 2, "move it to the top"),
        (
            "\n\n[[policy]]\nchoose = 'lab/smal:low'",
            125,
            "p.toml:3 is invalid: no model `lab/smal:low` is on offer; did you mean lab/small?",
        ),
        ("[[policy]]\nchoose = 'lab/plain:xhigh'", 125, "its levels are off"),
    ] {
        user.write(
            "app/p.toml",
            format!("{policy}\n[[policy]]\nchoose = 'lab/small:low'")
                .replace("[policy]\ndeny = 'no'\n[[policy]]", "[policy]"),
        );
        user.run("run --policy p.toml hello").ends(code, said);
    }
    assert!(server.received().is_empty());
}

#[test]
fn a_limit_of_zero_or_less_is_refused() {
    let (_, user) = answering("", "");
    for setting in [
        "max_concurrent=0",
        "max_depth=-1",
        "max_spawns=0",
        "max_cost=0",
        "max_cost=nan",
        "max_time=0s",
    ] {
        user.run(&format!("{RUN} --set {setting} hello")).ends(2, "it must be");
    }
}
