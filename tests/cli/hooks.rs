//! The hooks, with scripts standing in for the hosts' programs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::pty::send_signal;
use crate::support::sandbox::{Ran, Sandbox};

pub fn with_hosts() -> Sandbox {
    let user = Sandbox::new();
    let model = |alias: &str, name: &str, levels: &[&str]| json!({ "value": alias, "resolvedModel": name, "supportedEffortLevels": levels, "description": "x · $2/$10 per Mtok" });
    let all = ["low", "high", "xhigh"];
    let models = [
        model("default", "claude-opus-9", &all),
        model("opus", "claude-opus-9", &all),
        model("sonnet", "claude-sonnet-9", &all),
        model("haiku", "claude-haiku-9", &[]),
    ];
    user.script(
        "claude",
        &format!(
            "echo asked >> ~/asked; echo '{}'",
            json!({ "response": { "response": { "models": models } } })
        ),
    );
    let model = |slug: &str, visibility: &str| json!({ "slug": slug, "visibility": visibility, "supported_reasoning_levels": [{ "effort": "low" }, { "effort": "ultra" }] });
    let models = json!({ "models": [model("gpt-a", "list"), model("gpt-b", "list"), model("gpt-hidden", "hide")] });
    user.script(
        "codex",
        &format!("if [ $1 = debug ]; then echo '{models:#}'; else cat ~/hooks-list; fi"),
    );
    user
}

fn claude_call(tool: &str, input: &Value) -> Value {
    json!({ "hook_event_name": "PreToolUse", "session_id": "s", "model": "claude-opus-9", "effort": { "level": "high" }, "tool_name": tool, "tool_use_id": "t1", "tool_input": input })
}

fn agent_call() -> Value {
    claude_call(
        "Agent",
        &json!({ "description": "dig", "prompt": "Dig.", "subagent_type": "Explore", "model": "opus", "future": { "key": [1] } }),
    )
}

fn decision(hook: std::process::Child) -> Value {
    let ran = Ran::of(hook).ok();
    if ran.out.is_empty() { Value::Null } else { ran.json()["hookSpecificOutput"].take() }
}

fn hook(user: &Sandbox, line: &str, input: &Value) -> Value {
    decision(user.start_with_input(&format!("hook {line}"), &input.to_string()))
}

#[track_caller]
fn denies(decision: &Value, said: &str) {
    let reason = decision["permissionDecisionReason"].as_str().unwrap_or_default();
    assert!(
        decision["permissionDecision"] == "deny"
            && reason.contains(said)
            && reason.contains("Do not retry"),
        "{decision}"
    );
}

#[test]
fn claudes_call_is_rewritten_in_model_and_effort_alone() {
    let user = with_hosts();
    let console = user.console();
    let waiting = user.start_with_input("hook claude", &agent_call().to_string());
    console.shows("asked for: claude/opus high");
    console.shows("2.00  10.00");
    console.choose("dig", "sonnet", 1);
    let mut expected = agent_call()["tool_input"].take();
    (expected["model"], expected["effort"]) = ("sonnet".into(), "xhigh".into());
    assert_eq!(
        decision(waiting),
        json!({ "updatedInput": expected, "hookEventName": "PreToolUse" })
    );

    let haiku = hook(
        &user,
        "claude --choose haiku:auto",
        &claude_call("Task", &json!({ "effort": "max" })),
    );
    assert_eq!(haiku["updatedInput"], json!({ "model": "haiku" }));
    assert_eq!(user.read("asked"), "asked\n", "the host's models are cached");
}

#[test]
fn codex_gets_both_fields_with_allow_and_a_pinned_role_narrows_the_offer() {
    let user = with_hosts();
    let spawn = |role: &str| json!({ "session_id": "s", "model": "gpt-a", "tool_name": "collaborationspawn_agent", "tool_input": { "message": "m", "agent_type": role } });
    let allowed = hook(&user, "codex --choose gpt-b:ultra", &spawn("worker"));
    assert_eq!(allowed["permissionDecision"], "allow");
    assert_eq!(
        allowed["updatedInput"],
        json!({ "message": "m", "agent_type": "worker", "model": "gpt-b", "reasoning_effort": "ultra" })
    );
    denies(&hook(&user, "codex --choose gpt-hidden:low", &spawn("worker")), "no model");

    user.write(".codex/agents/r.toml", "name = 'pinned'\nmodel = 'gpt-a'");
    user.write(".codex/config.toml", "[agents.lazy]\nconfig_file = 'lazy.toml'");
    user.write(".codex/lazy.toml", "model_reasoning_effort = 'low'");
    denies(&hook(&user, "codex --choose codex/gpt-b:low", &spawn("pinned")), "pins the model");
    denies(&hook(&user, "codex --choose gpt-b:ultra", &spawn("lazy")), "its levels are low");
}

#[test]
fn every_failure_is_a_denial() {
    let user = with_hosts();
    denies(&hook(&user, "claude", &agent_call()), "start `spawngate console`");
    denies(&hook(&user, "claude --bogus", &agent_call()), "--bogus");
    denies(&hook(&user, "claude --set max_depth=0", &agent_call()), "max_depth");
    denies(&hook(&user, "claude", &json!({})), "no tool_name");
    denies(&decision(user.start_with_input("hook codex", "{ cut sho")), "the hook's input");
    denies(
        &hook(&Sandbox::new(), "codex", &json!({ "tool_name": "spawn_agent" })),
        "`codex debug models` failed",
    );

    let console = user.console();
    for (end, said) in [("\x1b", "the operator cancelled"), ("", "told to end")] {
        let waiting = user.start_with_input("hook claude", &agent_call().to_string());
        console.shows("[Model]");
        if end.is_empty() {
            send_signal(waiting.id(), Signal::TERM);
        } else {
            console.send(end);
        }
        denies(&decision(waiting), said);
        console.shows("↑↓ select");
    }
    denies(&hook(&user, "claude --deadline 200ms", &agent_call()), "in time");
}

#[test]
fn only_what_will_really_run_is_offered() {
    let mut user = with_hosts();
    let fork = claude_call("Agent", &json!({ "description": "forked", "subagent_type": "fork" }));
    denies(&hook(&user, "claude --choose sonnet:low", &fork), "no model `sonnet:low`");
    let console = user.console();
    let waiting = user.start_with_input("hook claude", &fork.to_string());
    console.shows("A fork always runs on its caller's model");
    console.choose("forked", "", 0);
    assert_eq!(decision(waiting)["updatedInput"], fork["tool_input"]);
    assert_eq!(
        (&user.records()[1]["model"], &user.records()[1]["thinking"]),
        (&json!("claude/opus"), &json!("high"))
    );

    let mut older = agent_call();
    older["model"] = "claude-sonnet-4-6".into();
    denies(&hook(&user, "claude --choose sonnet:xhigh", &older), "its levels are low, high");

    user.set("CLAUDE_CODE_EFFORT_LEVEL", "xhigh");
    denies(&hook(&user, "claude --choose sonnet:low", &agent_call()), "its levels are xhigh");
    user.set("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", "1");
    denies(
        &hook(&user, "claude --choose claude/sonnet:xhigh", &agent_call()),
        "FORCE fixes the model",
    );
}

#[test]
fn calls_that_would_spawn_past_the_hook_need_their_own_consent() {
    let user = with_hosts();
    user.write(".claude/skills/inline/SKILL.md", "---\nname: inline\n---\ncontext: fork");
    user.write(
        ".claude/plugins/cache/m/p/1/skills/forking/SKILL.md",
        "---\r\ncontext: \"fork\"\r\n---\r\n",
    );
    let skill = |name: &str| claude_call("Skill", &json!({ "skill": name }));
    for harmless in [skill("inline"), claude_call("Bash", &json!({}))] {
        assert_eq!(hook(&user, "claude", &harmless), Value::Null);
    }
    for call in
        [skill("p:forking"), skill("built-in"), claude_call("Workflow", &json!({ "script": "x" }))]
    {
        denies(&hook(&user, "claude --choose claude/haiku:auto", &call), "past the gate");
        assert_eq!(
            hook(&user, "claude --choose ungated:auto", &call)["updatedInput"],
            call["tool_input"]
        );
    }
}

#[test]
fn max_spawns_holds_across_a_sessions_processes() {
    let user = with_hosts();
    let line = "hook claude --set max_spawns=3 --choose sonnet:low";
    denies(&hook(&user, "claude --set max_spawns=3", &agent_call()), "no console");
    let hooks: Vec<_> =
        (0..8).map(|_| user.start_with_input(line, &agent_call().to_string())).collect();
    assert_eq!(
        hooks
            .into_iter()
            .map(decision)
            .filter(|decision| decision.get("updatedInput").is_some())
            .count(),
        3
    );
    let mut elsewhere = agent_call();
    elsewhere["session_id"] = "../another".into();
    assert_eq!(hook(&user, &line[5..], &elsewhere)["updatedInput"]["model"], "sonnet");
}

#[test]
fn what_the_host_reports_is_recorded_and_depth_is_followed() {
    let user = with_hosts();
    hook(&user, "claude --choose sonnet:low", &agent_call());
    for event in [
        json!({ "hook_event_name": "SubagentStart", "agent_id": "a1", "agent_type": "Explore" }),
        json!({ "hook_event_name": "SubagentStop", "agent_id": "a1", "agent_type": "Explore", "model": "claude-other", "effort": { "level": "max" } }),
        json!({ "hook_event_name": "PostToolUse", "tool_name": "Agent", "tool_use_id": "t1", "tool_response": { "agentId": "a1", "resolvedModel": "claude-other" } }),
    ] {
        let mut event = event;
        event["session_id"] = "s".into();
        assert_eq!(hook(&user, "claude", &event), Value::Null);
    }
    assert_eq!(
        user.records()[0]["ran"],
        json!([{ "model": "claude-other", "thinking": "max", "purpose": "turn" }])
    );

    let mut nested = agent_call();
    nested["agent_id"] = "a1".into();
    denies(&hook(&user, "claude --set max_depth=1 --choose sonnet:low", &nested), "max_depth");
}

#[test]
fn a_host_under_exec_counts_its_depth_from_the_root() {
    let user = with_hosts();
    let mut nested = agent_call();
    nested["agent_id"] = "a1".into();
    user.write("app/call.json", nested.to_string());
    user.write("policy.toml", "[[policy]]\nchoose = 'claude/sonnet:low'\n");
    let ran = user.sh(
        "spawngate exec --policy ~/policy.toml --set max_depth=2 --choose claude-haiku-4-5:low \
         -- sh -c 'spawngate hook claude < call.json'",
    );
    denies(&ran.ok().json()["hookSpecificOutput"], "depth 3 is past");
}
