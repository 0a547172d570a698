use std::sync::Arc;

use futures_util::FutureExt;
use selector_core::{
    Action, Answer, Catalogue, Choice, Chooser, Decider, Failover, Level, Model, Pattern, Policy,
    Preferences, Proposal, Refusal, RefusalKind, Rule, SelectionRequest, SpawnSelectionProvider,
};

use crate::{catalogue, pair, request};

fn decide(policy: &Policy, request: SelectionRequest) -> Result<String, Refusal> {
    match policy.select(Arc::new(request)).now_or_never().unwrap()? {
        Answer::Chosen(choice) => Ok(format!(
            "{} by {} {}",
            choice.pair,
            choice.decided_by,
            choice.rule.unwrap_or_default()
        )),
        Answer::Cancelled => panic!("a policy never cancels"),
    }
}

fn choose(name: &str, spec: &str) -> Rule {
    Rule::new(name, Action::Choose(spec.into()))
}

fn accept(pattern: &str, ceiling: Level) -> Policy {
    let action = Action::Accept { models: vec![pattern.into()], max_thinking: Some(ceiling) };
    Policy::new([Rule::new("a", action)])
}

fn proposing(spec: &str) -> SelectionRequest {
    let mut request = request("task");
    request.proposal = pair(spec).into();
    request
}

#[test]
fn denials_beat_the_flag_which_beats_other_rules() {
    let deny = Rule::new("deep", Action::Deny("Do it yourself.".into())).from_depth(2);
    let rules =
        Policy::new([choose("first", "lab/small:low"), choose("second", "lab/big:low"), deny]);
    assert_eq!(decide(&rules, proposing("lab/big:max")).unwrap(), "lab/small:low by policy first");

    let flagged = rules.with_answer("lab/plain:off");
    assert_eq!(decide(&flagged, request("top")).unwrap(), "lab/plain:off by flag ");
    let mut nested = request("nested");
    nested.ancestry.push("parent".into());
    let refusal = decide(&flagged, nested).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::Denied);
    assert_eq!(refusal.to_string(), "denied by policy (deep): Do it yourself.");
}

#[test]
fn what_a_rule_answers_never_queues() {
    let (chooser, mut desk) = Chooser::attached();
    decide(&Policy::new([choose("r", "lab/small:low")]).or_ask(chooser), request("x")).unwrap();
    desk.refresh();
    assert_eq!(desk.requests().len(), 0);
}

#[test]
fn a_proposal_is_accepted_only_within_bounds() {
    let policy = accept("LAB/b*", Level::High);
    assert_eq!(decide(&policy, proposing("lab/big:high")).unwrap(), "lab/big:high by policy a");
    for (spec, why) in [
        ("lab/big:max", "`max` is not within max_thinking `high`"),
        ("lab/big:auto", "`auto` is not within"),
        ("lab/big:off", "has no level `off`"),
        ("lab/small:low", "does not accept lab/small"),
    ] {
        let refusal = decide(&policy, proposing(spec)).unwrap_err();
        assert!(refusal.to_string().contains(why), "{refusal}");
    }
}

#[test]
fn accept_takes_a_level_or_a_preset_as_choose_does() {
    for pattern in ["lab/small:low", "small:low", "cheap"] {
        for (spec, accepted) in [("lab/small:low", true), ("lab/small:high", false)] {
            let mut request = proposing(spec);
            request.catalogue = request
                .catalogue
                .with_preferences(Preferences::default().with_preset("cheap", "lab/small:low"));
            let outcome =
                decide(&accept(pattern, Level::Max), request).map_err(|refusal| refusal.kind);
            assert_eq!(outcome.err(), (!accepted).then_some(RefusalKind::NoProvider), "{pattern}");
        }
    }
}

#[test]
fn a_refusal_says_why_each_rule_passed() {
    let policy = Policy::new([
        choose("one", "lab/small:low").for_agent("explore"),
        choose("two", "lab/small:low").for_host("pi"),
        choose("three", "lab/small:low").from_depth(2),
    ])
    .or_ask(Refusal::new(RefusalKind::NoTerminal, "no terminal"));
    let mut request = request("task");
    (request.agent, request.host) = ("plan".into(), "native".into());
    let refusal = decide(&policy, request).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::NoTerminal);
    assert_eq!(
        refusal.to_string(),
        "no terminal. No rule decided: rule one: it is for agent `explore`, not `plan`; \
         rule two: it is for host `pi`, not `native`; \
         rule three: it starts at depth 2, and this is depth 1"
    );
}

#[test]
fn a_wrong_rule_is_an_error_and_not_skipped() {
    let then_valid = |spec| Policy::new([choose("f:3", spec), choose("ok", "lab/big:low")]);
    for (policy, why) in [
        (
            then_valid("lab/smal:low"),
            "rule f:3 is invalid: no model `lab/smal:low` is on offer; did you mean lab/small?",
        ),
        (then_valid("lab/plain:xhigh"), "lab/plain has no level `xhigh`; its levels are off"),
        (accept("lab/smlal", Level::Max), "did you mean lab/small?"),
    ] {
        let refusal = decide(&policy, proposing("lab/small:low")).unwrap_err();
        assert_eq!(refusal.kind, RefusalKind::InvalidAnswer);
        assert!(refusal.to_string().contains(why), "{refusal}");
    }
}

#[test]
fn in_a_failover_the_answer_that_named_the_failed_model_steps_aside() {
    let mut request = proposing("lab/small:low");
    request.catalogue = request.catalogue.filter(|model| model.id != "big");
    request.failover = Some(Failover::new(pair("lab/big:low"), "500"));
    let policy = accept("*", Level::Max).with_answer("lab/big:low");
    assert_eq!(decide(&policy, request).unwrap(), "lab/small:low by policy a");
}

#[test]
fn a_denial_holds_for_a_resume_and_no_other_rule_does() {
    let stored = Choice::new(pair("lab/big:high"), Decider::Operator);
    let readmit = |rule| {
        Policy::new([rule]).readmit(Arc::new(request("task")), &stored).now_or_never().unwrap()
    };
    assert_eq!(readmit(choose("cheap", "lab/small:low")), Ok(()));
    let refusal = readmit(Rule::new("none", Action::Deny("Not today.".into()))).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::Denied);
}

fn deny(name: &str) -> Rule {
    Rule::new(name, Action::Deny("No.".into()))
}

fn applies(rule: &Rule, request: SelectionRequest) -> bool {
    decide(&Policy::new([rule.clone()]), request).is_err_and(|no| no.kind == RefusalKind::Denied)
}

#[test]
fn a_rule_can_name_several_agents() {
    let rule = deny("r").for_agent(Pattern::any_of(["explore", "review-*"]));
    for (agent, expected) in [("Explore", true), ("review-docs", true), ("plan", false)] {
        assert_eq!(applies(&rule, request("task").with_agent(agent)), expected, "{agent}");
    }
}

#[test]
fn a_rule_for_a_project_covers_its_folders_however_home_is_written() {
    let home = std::env::home_dir().unwrap().display().to_string();
    for pattern in ["~/work/app", "~/work/app/", &format!("{home}/work/*"), "app"] {
        for (project, expected) in
            [("~/work/app", true), ("~/work/app/src", true), ("~/play/application", false)]
        {
            let mut request = request("task");
            request.project = Some(project.into());
            let rule = deny("r").for_project(pattern);
            assert_eq!(applies(&rule, request), expected, "{pattern} and {project}");
        }
    }
}

#[test]
fn a_rule_for_a_proposed_model_covers_one_that_is_not_on_offer() {
    let rule = deny("r").for_proposed_model(Pattern::any_of(["big", "opus"]));
    assert!(applies(&rule, proposing("lab/big:low")));
    assert!(applies(&rule, request("task").with_proposal(Proposal::not_on_offer("opus:max"))));
    assert!(!applies(&rule, proposing("lab/small:low")));
    assert!(!applies(&rule, request("task")));
}

#[test]
fn a_mistyped_condition_in_json_is_an_error() {
    let json = r#"{"name": "r", "agnet": "plan", "action": {"deny": "No."}}"#;
    assert!(serde_json::from_str::<Rule>(json).unwrap_err().to_string().contains("`agnet`"));
}

#[test]
fn an_explanation_names_the_rule_that_answers_and_why_the_others_do_not() {
    let policy = Policy::new([
        choose("one", "lab/big:max").for_agent("plan"),
        choose("two", "lab/small:low"),
        choose("three", "lab/big:low"),
        deny("deep").from_depth(2),
    ]);
    let explanation = policy.explain(&request("task").with_agent("explore"));
    assert_eq!(explanation.decision(), Some(Ok(Choice::by_rule(pair("lab/small:low"), "two"))));
    assert_eq!(
        explanation.to_string(),
        "skipped   rule deep: it starts at depth 2, and this is depth 1\n\
         skipped   rule one: it is for agent `plan`, not `explore`\n\
         decides   rule two chooses lab/small:low\n\
         too late  rule three chooses lab/big:low\n"
    );
}

fn problems(policy: &Policy, preferences: Preferences) -> Vec<String> {
    let found = policy.check("native", &catalogue().with_preferences(preferences));
    found.iter().map(ToString::to_string).collect()
}

#[test]
fn a_check_finds_models_and_levels_that_do_not_exist() {
    for (policy, said) in [
        (Policy::new([choose("a", "lab/smal:low")]), "did you mean lab/small?"),
        (Policy::new([choose("a", "lab/big:max,lab/small:max")]), "has no level `max`"),
        (accept("lab/smlal", Level::Max), "did you mean lab/small?"),
        (accept("lab/enormous", Level::Max), "there is no model lab/enormous"),
        (accept("lab/small:max", Level::Max), "has no level `max`"),
        (Policy::new([deny("a").for_proposed_model("lab/smlal")]), "did you mean lab/small?"),
    ] {
        let found = problems(&policy, Preferences::default());
        assert!(found.len() == 1 && found[0].starts_with("rule a is invalid"), "{found:?}");
        assert!(found[0].contains(said), "{found:?}");
    }
}

#[test]
fn a_preset_that_only_another_hosts_rule_uses_is_not_checked_here() {
    let model = Model::new("lab", "small").with_levels([Level::High]);
    let preferences = Preferences::default().with_preset("cheap", "lab/small:low");
    let catalogue = Catalogue::new([model]).with_preferences(preferences);
    let policy = Policy::new([Rule::new("a", Action::Choose("cheap".into())).for_host("native")]);
    assert_eq!(policy.check("opencode", &catalogue), []);
    assert_eq!(policy.check("native", &catalogue).len(), 2);
}

#[test]
fn a_check_finds_a_bad_preset_and_the_rule_that_uses_it() {
    let preferences = Preferences::default()
        .with_preset("cheap", "lab/small:max")
        .with_preset("elsewhere", "claude/haiku:low");
    let mistake = "is invalid: lab/small has no level `max`; its levels are off, low, high";
    assert_eq!(
        problems(&Policy::new([choose("a", "cheap")]), preferences),
        [format!("rule a {mistake}"), format!("preset cheap {mistake}")]
    );
}

#[test]
fn a_check_passes_what_is_meant_for_other_hosts() {
    let mut rules = accept("claude/*", Level::Max).rules().to_vec();
    rules.extend([choose("b", "haiku:low").for_host("claude"), choose("c", "gone/x:low,big:low")]);
    assert_eq!(problems(&Policy::new(rules), Preferences::default()), [""; 0]);
}

#[test]
fn a_check_names_rules_that_can_never_apply() {
    let policy = Policy::new([
        choose("reviews", "lab/big:low").for_agent("review-*"),
        choose("docs", "lab/small:low").for_agent("review-docs"),
        choose("deep", "lab/small:low").from_depth(3),
        choose("rest", "lab/small:low"),
        deny("limit").from_depth(2),
    ]);
    assert_eq!(
        problems(&policy, Preferences::default()),
        [
            "rule docs can never apply: rule reviews answers first, except in a failover",
            "rule deep can never apply: rule limit denies all of its spawns",
        ]
    );
}

#[test]
fn a_blocked_model_is_on_no_form_and_in_no_answer() {
    let mut request = proposing("lab/big:low");
    request.catalogue =
        catalogue().with_preferences(Preferences::default().with_blocked_models(["BIG"]));
    assert!(request.catalogue.iter().all(|model| model.id != "big"));
    let refusal = decide(&Policy::default().with_answer("lab/big:low"), request.clone());
    assert!(refusal.unwrap_err().to_string().ends_with("blocked_models rules it out"));
    assert!(decide(&accept("*", Level::Max), request.clone()).is_err());
    let fallback = Policy::new([choose("r", "lab/big:low,lab/small:low")]);
    assert_eq!(decide(&fallback, request).unwrap(), "lab/small:low by policy r");
}

#[test]
fn an_alias_is_blocked_and_denied_by_the_id_behind_it() {
    let mut alias = Model::new("host", "sonnet");
    alias.name = Some("claude-sonnet-5".into());
    let offered = Catalogue::new([alias, Model::new("host", "haiku")]);
    let mut request = proposing("host/sonnet:off");
    let accepting = Policy::default().with_answer("host/sonnet:off");

    for pattern in ["claude-sonnet-*", "host/claude-sonnet-5"] {
        request.catalogue =
            offered.with_preferences(Preferences::default().with_blocked_models([pattern]));
        let refusal = decide(&accepting, request.clone()).unwrap_err();
        assert!(refusal.to_string().ends_with("blocked_models rules it out"), "{refusal}");

        request.catalogue = offered.clone();
        let mut rule = deny("dear");
        rule.model = Some(pattern.into());
        let denying = Policy::new([rule]).with_answer("host/sonnet:off");
        assert_eq!(decide(&denying, request.clone()).unwrap_err().kind, RefusalKind::Denied);
    }
}
