use std::sync::Arc;

use futures_util::FutureExt;
use selector_core::{
    Action, Answer, Choice, Chooser, Decider, Failover, Level, Policy, Preferences, Refusal,
    RefusalKind, Rule, SelectionRequest, SpawnSelectionProvider,
};

use crate::{pair, request};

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
            let presets = [("cheap".into(), "lab/small:low".into())].into();
            request.catalogue = request
                .catalogue
                .with_preferences(Preferences { presets, ..Preferences::default() });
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
    request.failover = Some(Failover { from: pair("lab/big:low"), reason: "500".into() });
    let policy = accept("*", Level::Max).with_answer("lab/big:low");
    assert_eq!(decide(&policy, request).unwrap(), "lab/small:low by policy a");
}

#[test]
fn a_denial_holds_for_a_resume_and_no_other_rule_does() {
    let stored = Choice { pair: pair("lab/big:high"), decided_by: Decider::Operator, rule: None };
    let readmit = |rule| {
        Policy::new([rule]).readmit(Arc::new(request("task")), &stored).now_or_never().unwrap()
    };
    assert_eq!(readmit(choose("cheap", "lab/small:low")), Ok(()));
    let refusal = readmit(Rule::new("none", Action::Deny("Not today.".into()))).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::Denied);
}
