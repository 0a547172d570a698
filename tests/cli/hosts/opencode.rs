//! opencode's folder, with the test standing in for the plugin and a script for opencode.

use serde_json::{Value, json};

use super::pi::{Serve, record_of};
use crate::support::sandbox::{SPAWNGATE, Sandbox};

fn choosing(pair: &str) -> Sandbox {
    Sandbox::with_settings(&format!("[[policy]]\nchoose = '{pair}'\n"))
}

fn model(id: &str) -> Value {
    let variants = json!({ "none": {}, "low": {}, "Deep": {} });
    json!({ "id": id, "providerID": "far", "cost": { "input": 0, "output": 0 }, "variants": variants })
}

fn pair(id: &str, level: &str) -> Value {
    json!({ "provider": "far", "id": id, "level": level })
}

fn place() -> Value {
    json!({ "session": "top", "id": "a", "parent": "top", "title": "dig (@scout subagent)", "dir": "/app" })
}

fn start() -> Value {
    json!({
        "type": "start", "place": place(), "attended": false, "agent": "scout", "prompt": "Dig.",
        "models": [model("one"), model("claude-haiku-4-5")], "pair": pair("one", "unheard-of"),
    })
}

fn reply(id: &str) -> Value {
    let tokens = json!({ "input": 1000, "output": 60, "reasoning": 40, "cache": { "read": 5000, "write": 0 } });
    json!({ "id": "m1", "ran": pair(id, "low"), "isSummary": false, "tokens": tokens, "cost": 0 })
}

#[test]
fn a_level_goes_back_as_opencode_spells_it() {
    for (level, variant) in [("off", json!("none")), ("deep", json!("Deep")), ("auto", Value::Null)]
    {
        let user = choosing(&format!("far/one:{level}"));
        let approved = Serve::start(&user, "opencode").event(&start()).unwrap();
        assert_eq!(approved["pair"]["level"], variant);
    }
}

#[test]
fn a_variant_that_opencode_would_ignore_is_not_proposed() {
    let user = choosing("far/one:low");
    let approved = Serve::start(&user, "opencode").event(&start()).unwrap();
    assert_eq!(
        record_of(&user, &approved)["proposed"],
        json!({ "model": "far/one", "thinking": "auto" })
    );
}

#[test]
fn a_request_on_another_pair_ends_the_run() {
    let user = choosing("far/one:low");
    let mut serve = Serve::start(&user, "opencode");
    let approved = serve.event(&start()).unwrap();
    let request = |level| json!({ "type": "request", "run": approved["run"], "agent": "scout", "pair": pair("one", level) });
    assert_eq!(serve.event(&request("low")), Ok(Value::Null));
    assert!(
        serve.event(&request("Deep")).unwrap_err().contains("far/one:deep in place of far/one:low")
    );
    assert_eq!(record_of(&user, &approved)["status"], "error");
}

#[test]
fn a_resumed_child_whose_variant_has_gone_is_stopped() {
    let user = choosing("far/one:low");
    let mut serve = Serve::start(&user, "opencode");
    serve.event(&start()).unwrap();
    let mut again = start();
    again["models"][0]["variants"] = json!({});
    assert!(serve.event(&again).unwrap_err().contains("no longer has far/one:low"));
}

#[test]
fn a_subscriptions_reply_is_counted_once_at_its_makers_price() {
    let user = choosing("far/claude-haiku-4-5:low");
    let mut serve = Serve::start(&user, "opencode");
    let approved = serve.event(&start()).unwrap();
    for _ in 0..2 {
        serve.event(&json!({ "type": "reply", "run": approved["run"], "reply": reply("claude-haiku-4-5") })).unwrap();
    }
    let record = record_of(&user, &approved);
    assert_eq!([&record["usage"]["input"], &record["usage"]["output"]], [6000, 100]);
    assert!((record["cost"].as_f64().unwrap() - 0.002).abs() < 1e-9, "{record}");
}

#[test]
fn a_child_that_ran_ungated_is_recorded_once() {
    let user = Sandbox::new();
    let mut serve = Serve::start(&user, "opencode");
    let found =
        json!({ "type": "ungated", "place": place(), "agent": "scout", "replies": [reply("one")] });
    assert!(serve.event(&found).unwrap().as_str().unwrap().contains("ran ungated"));
    assert_eq!(serve.event(&found), Ok(Value::Null));
    let [record] = &user.records()[..] else { panic!("{:#?}", user.records()) };
    assert_eq!((&record["ungated"], &record["description"]), (&json!(true), &json!("dig")));
}

#[test]
fn a_child_that_ran_ungated_is_asked_about_when_it_resumes() {
    let user = choosing("far/one:low");
    let mut serve = Serve::start(&user, "opencode");
    serve
        .event(&json!({ "type": "ungated", "place": place(), "replies": [reply("one")] }))
        .unwrap();
    assert_eq!(serve.event(&start()).unwrap()["pair"], pair("one", "low"));
}

#[test]
fn remove_leaves_nothing() {
    let user = Sandbox::new();
    user.run("setup opencode").ok();
    assert!(user.read(".config/opencode/plugins/spawngate.ts").contains(SPAWNGATE));
    user.run("setup opencode --remove").ok();
    assert!(!user.has(".config"));
}

#[test]
fn doctor_says_what_is_wrong() {
    for (version, report, code, said) in [
        ("1.19.5", r#"{"spawngate":{"failure":null}}"#, 0, "the plugin is live"),
        ("2.0.0", r#"{"spawngate":{"failure":null}}"#, 0, "tested with 1.19.5"),
        ("1.19.5", r#"{"spawngate":{"failure":"cannot start"}}"#, 1, "refused: cannot start"),
        ("1.19.5", "far/one", 1, "does not load the plugin"),
    ] {
        let user = Sandbox::new();
        user.script(
            "opencode",
            &format!("if [ $1 = models ]; then echo '{report}'; else echo {version}; fi"),
        );
        user.run("setup opencode").ok();
        let ran = user.run("doctor").ends(code, "");
        assert!(ran.out.contains(said), "{}", ran.out);
    }
}

#[test]
fn exec_is_offered_opencodes_models() {
    let user = Sandbox::new();
    user.write("said", format!("far/one\n{:#}\nfar/two\n{:#}\n", model("one"), model("two")));
    user.script("opencode", "cat ~/said");
    let ran = user.run("exec --host opencode --choose two:low -- echo {model}");
    assert_eq!(ran.ok().out, "far/two\n");
}

#[test]
fn exec_follows_the_rules_for_opencode() {
    let user = Sandbox::with_settings("[[policy]]\nhost = 'opencode'\nchoose = 'one:low'");
    user.write("said", format!("far/one\n{:#}\n", model("one")));
    user.script("opencode", "cat ~/said");
    assert_eq!(user.run("exec --host opencode -- echo {model}").ok().out, "far/one\n");
    user.run("exec -- true").ends(125, "it is for host `opencode`");
}

#[test]
fn a_blocked_model_writes_no_summary() {
    let user = choosing("far/one:low");
    user.run("config set blocked_models far/dear").ok();
    let mut serve = Serve::start(&user, "opencode");
    let approved = serve.event(&start()).unwrap();
    let summary = |id| json!({ "type": "request", "run": approved["run"], "agent": "compaction", "pair": pair(id, "low") });
    assert_eq!(serve.event(&summary("cheap")), Ok(Value::Null));
    assert!(serve.event(&summary("dear")).unwrap_err().contains("about to run on far/dear"));
}
