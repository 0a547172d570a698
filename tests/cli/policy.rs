use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::support::server::{Server, call, fail, say};
use crate::{RUN, answering, calling, id_of, subagent};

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

#[test]
fn a_rule_can_match_a_list_of_agents_a_project_and_the_proposed_model() {
    let rules = "[[policy]]\nmodel = 'big'\ndeny = 'too dear'\n\
        [[policy]]\nproject = '~/other'\nchoose = 'lab/big:max'\n\
        [[policy]]\nproject = '~/app'\nagent = ['explore', 'plan']\nchoose = 'lab/small:high'";
    let (server, user) = answering("", rules);
    user.run("run --agent plan --model lab/big hello").ends(125, "too dear");
    user.run("run hello").ends(125, "it is for agent `explore, plan`, not `general-purpose`");
    user.sh("mkdir src && cd src && spawngate run --agent plan hello").ok();
    assert_eq!(server.last().pair(), "small:high");
}

#[test]
fn a_blocked_model_is_on_no_form_and_in_no_answer_and_a_project_can_only_add_one() {
    let (server, user) = answering("", "");
    let earlier = user.run("run --json --choose lab/big:low hello").ok().record();
    user.run("config set blocked_models big").ok();
    user.write("app/.spawngate/config.toml", "blocked_models = ['lab/plain']");
    user.run("trust").ok();
    let resume = format!("--resume {}", id_of(&earlier));
    for flags in ["--choose lab/big:low", "--choose lab/plain:off", &resume] {
        user.run(&format!("run {flags} hello")).ends(125, "blocked_models rules it out");
    }
    assert_eq!(server.received().len(), 1);

    let terminal = user.on_terminal("run hello");
    terminal.shows("small");
    assert!(!terminal.screen().contains("big") && !terminal.screen().contains("plain"));
}

#[test]
fn a_slip_in_a_rule_for_descendants_is_caught_before_anything_is_spent() {
    let rule = "[[policy]]\nmin_depth = 2\nchoose = 'cheap'";
    let (server, user) = answering("presets.cheap = 'lab/small:max'", rule);
    user.run(&format!("{RUN} hello")).ends(125, "lab/small has no level `max`");
    assert!(server.received().is_empty());
}

#[test]
fn check_names_wrong_rules_and_those_that_can_never_apply() {
    let (_, user) = answering("", "[[policy]]\nchoose = 'lab/small:low'");
    assert_eq!(user.run("policy check").ok().out, "no problem in 1 rule(s) for native, exec\n");

    let rules = "[[policy]]\nchoose = 'lab/smal:low'\n[[policy]]\nhost = 'exec'\naccept = '*'";
    user.write("app/p.toml", rules);
    let found = user.run("policy check --policy p.toml").ends(2, "").out;
    let [slip, hidden] = found.lines().collect::<Vec<_>>()[..] else { panic!("{found}") };
    assert!(slip.starts_with("native, exec: rule p.toml:1 is invalid"), "{slip}");
    assert!(slip.contains("did you mean lab/small?"), "{slip}");
    assert!(hidden.starts_with("exec: rule p.toml:3 can never apply"), "{hidden}");
    user.run("policy check --host natve").ends(2, "did you mean `native`?");
}

#[test]
fn explain_says_which_rule_answers_and_starts_and_records_nothing() {
    let (server, user) = answering("", "");
    let rules = "[[policy]]\nmin_depth = 3\ndeny = 'no'\n\
        [[policy]]\naccept = 'lab/*'\nmax_thinking = 'low'\n\
        [[policy]]\nagent = 'plan'\nchoose = 'lab/small:low'";
    user.write("app/p.toml", rules);
    let explain = "policy explain --policy p.toml --depth 2 --model big --thinking max";
    assert_eq!(
        user.run(&format!("{explain} --agent plan")).ok().out,
        "skipped   rule p.toml:1: it starts at depth 3, and this is depth 2\n\
         skipped   rule p.toml:4: `max` is not within max_thinking `low`\n\
         decides   rule p.toml:7 chooses lab/small:low\n"
    );
    assert!(user.run(explain).ok().out.ends_with("the operator would be asked.\n"));
    assert!(server.received().is_empty() && user.records().is_empty());
}

#[test]
fn a_block_holds_however_the_model_is_written_or_sold() {
    let (_, user) = answering("presets.strong = 'lab/big:high'", "");
    for (blocked, choice) in [
        ("lab/plain, lab/big", "lab/big:low"),
        ("strong", "lab/big:low"),
        ("lab/big", "big:low"),
        ("opus", "claude-opus-5-5:low"),
        ("claude-opus-4-5", "claude-opus-4-5-20251101:high"),
        ("gpt-5.5-pro", "openrouter/openai/gpt-5.5-pro:batch:high"),
        ("claude-opus-*", "openrouter/anthropic/claude-opus-4.5:low"),
        ("claude-opus-*", "amazon-bedrock/us.anthropic.claude-opus-4-7:low"),
    ] {
        let exec = |flags: &str| user.run(&format!("exec {flags} --choose {choice} -- true"));
        exec("").ok();
        exec(&format!("--set 'blocked_models={blocked}'")).ends(125, "blocked_models rules it out");
    }
}

#[test]
fn a_block_leaves_its_neighbours_alone() {
    let user = Sandbox::with_settings("blocked_models = ['gpt-5', 'mini']");
    for choice in ["gpt-5.5:low", "gpt-5-nano:low", "google/gemini-2.5-flash:low"] {
        user.run(&format!("exec --choose {choice} -- true")).ok();
    }
}

#[test]
fn a_block_that_would_hold_nothing_is_an_error() {
    let (server, user) = answering("", "");
    user.run(&format!("{RUN} --set blocked_models=lab/big:high hello")).ends(2, "write `lab/big`");
    user.run(&format!("{RUN} --set blocked_models=lab/{{big,plain}} hello")).ends(2, "no braces");
    let slip = "blocked_models is invalid: `lab/bgi` matches no model; did you mean lab/big?";
    user.run("config set blocked_models lab/bgi").ends(0, slip);
    user.run(&format!("{RUN} hello")).ends(125, slip);
    assert!(user.run("policy check").ends(2, "").out.contains(slip));
    assert!(server.received().is_empty());
}

#[test]
fn a_denial_holds_however_its_conditions_are_written() {
    let (server, user) = answering("presets.strong = 'lab/big:high'", "");
    user.sh("ln -s app ../link").ok();
    for condition in [
        "model = 'lab/big:high'",
        "model = 'strong'",
        "agent = 'explore, plan'",
        "project = '~/link'",
    ] {
        user.write("app/p.toml", format!("[[policy]]\n{condition}\ndeny = 'Not so.'"));
        user.run(&format!("{RUN} --policy p.toml --agent plan --model big:high hello"))
            .ends(125, "Not so.");
    }
    assert!(server.received().is_empty());
}

#[test]
fn a_resume_from_another_folder_is_bound_by_the_runs_own_project() {
    let (server, user) = answering("", "");
    let earlier = user.run(&format!("{RUN} hello")).ok().record();
    user.write("app/.spawngate/config.toml", "blocked_models = ['lab/small']");
    user.run("trust").ok();
    user.sh(&format!("cd .. && spawngate run --resume {} more", id_of(&earlier)))
        .ends(125, "blocked_models rules it out");
    assert_eq!(server.received().len(), 1);
}

#[test]
fn check_finds_rules_that_are_too_deep_or_covered_and_a_slip_in_failover() {
    let (_, user) = answering("", "");
    for (rules, flags, said) in [
        ("min_depth = 9\ndeny = 'no'", "", "p.toml:1 can never apply"),
        ("accept = '*'\n[[policy]]\naccept = 'lab/big'", "", "p.toml:3 can never apply"),
        (
            "project = '~/w'\ndeny = 'no'\n[[policy]]\nproject = '~/w/a'\naccept = '*'",
            "",
            "p.toml:4 can never apply",
        ),
        ("choose = 'lab/plain:off'", "--set max_cost=1", "has no known price"),
        ("accept = '*'", "--set failover.lab/small=lab/bgi", "failover is invalid"),
    ] {
        user.write("app/p.toml", format!("[[policy]]\n{rules}"));
        let found = user.run(&format!("policy check --policy p.toml {flags}")).ends(2, "").out;
        assert!(found.contains(said), "{found}");
    }
}

#[test]
fn a_rule_that_is_too_deep_is_a_problem_only_for_its_own_host() {
    let (_, user) = answering("", "[[policy]]\nhost = 'exec'\nmin_depth = 9\ndeny = 'no'");
    user.run("policy check --host native").ok();
    let found = user.run("policy check").ends(2, "").out;
    assert!(found.starts_with("exec: rule"), "{found}");
}

#[test]
fn explain_agrees_with_a_run_under_a_budget_and_an_agent_file() {
    let rules = "[[policy]]\naccept = 'lab/*'\n[[policy]]\nchoose = 'lab/plain:off,lab/small:high'";
    let (server, user) = answering("max_cost = 1", rules);
    user.write("own/agents/pinned.md", "---\ndescription: d\nmodel: lab/big\nthinking: low\n---\n");
    for (agent, pair) in [("pinned", "big:low"), ("plan", "small:high")] {
        let said = user.run(&format!("policy explain --agent {agent}")).ok().out;
        assert!(
            said.lines().any(|line| line.starts_with("decides") && line.ends_with(pair)),
            "{said}"
        );
        user.run(&format!("run --agent {agent} hello")).ok();
        assert_eq!(server.last().pair(), pair);
    }
}

#[test]
fn a_refusal_is_not_forgotten_when_an_unfinished_run_is_resumed() {
    let has_failed = AtomicBool::new(false);
    let server = Server::start(move |request| match request.turn() {
        0 => call([subagent("child")]),
        _ if !has_failed.swap(true, Ordering::Relaxed) => fail(401, "no"),
        _ => say("done"),
    });
    let user = Sandbox::with_lab(&server, "max_depth = 1", "");
    let failed = user.run(&format!("{RUN} top")).ends(1, "").record();
    let resume = format!("run --resume {} more", id_of(&failed));
    user.run(&resume).ends(3, "raise max_depth");
    user.run(&resume).ok();
}

#[test]
fn a_failover_that_nobody_can_answer_does_not_go_green() {
    let server = Server::start(|request| match (request.task().as_str(), request.turn()) {
        ("top", 0) => call([subagent("child")]),
        ("top", _) => say("done"),
        _ => fail(401, "no"),
    });
    let user = Sandbox::with_lab(&server, "failover = { 'lab/small' = 'lab/big' }", "");
    user.run(&format!("{RUN} top")).ends(3, "nobody can choose a model");
}

#[test]
fn the_log_says_how_a_run_was_decided_and_holds_no_prompt() {
    let server = calling(vec![subagent("SECRET")]);
    let user = Sandbox::with_lab(&server, "", "[[policy]]\nmin_depth = 2\ndeny = 'Not today.'");
    user.run(&format!("{RUN} --log log top")).ok();
    let log = user.read("app/log");
    let said: Vec<_> = log.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(said, ["decided", "refused", "ended"]);
    assert!(log.contains("Not today") && !log.contains("SECRET"), "{log}");
}
