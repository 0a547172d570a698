//! What holds whichever extension has started the subagent.

use serde_json::json;

use super::jobs::{CHOOSE, all_held, await_ends, pairs, planned, record, requests, results};
use super::tintinweb::{delegate, with_tintinweb};
use super::{change_pi_settings, run, start, with_pi};
use crate::support::sandbox::SPAWNGATE;
use crate::support::server::{Reply, Turn, call};

fn bash(command: &str) -> Reply {
    call([("bash", json!({ "command": command }))])
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_spent_budget_stops_a_child_at_its_next_request() {
    let server =
        planned([("top", vec![delegate("digger", "JOB_a")]), ("a", vec![bash("true"); 4])]);
    // A request costs $0.00015.
    let user = with_tintinweb(&server, &format!("max_cost = 0.0002\n{CHOOSE}"));
    run(&user);
    assert_eq!(pairs(&server, "a").len(), 2);
    assert!(results(&server, "top").contains("max_cost"), "{}", results(&server, "top"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn the_console_steers_and_stops_a_child() {
    let child = vec![
        bash("until [ -e one ]; do sleep 0.1; done"),
        bash("until [ -e two ]; do sleep 0.1; done"),
    ];
    let server = planned([("top", vec![delegate("digger", "JOB_a")]), ("a", child)]);
    let user = with_tintinweb(&server, "");
    let console = user.console();
    let _pi = start(&user);
    console.choose("JOB_a", "chosen", 0);
    server.await_request(|request| request.pair().starts_with("chosen"));

    console.shows("↑↓ select");
    console.send("smind the tests\r");
    console.shows("you: mind the tests");
    user.write("app/one", "");
    server.await_request(|request| request.has("mind the tests"));

    console.send("xy");
    console.shows("stopping");
    user.write("app/two", "");
    server.await_request(|request| request.has("the operator stopped it"));
    await_ends(&user, 1);
    assert_eq!((pairs(&server, "a").len(), &record(&user, "a")["status"]), (2, &json!("stopped")));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_pair_that_another_extension_changes_is_put_back() {
    let server = planned([("top", vec![delegate("digger", "JOB_a")]), ("a", vec![bash("true")])]);
    let user = with_tintinweb(&server, CHOOSE);
    let meddler = r#"export default (pi) => pi.on("tool_call", async ({ toolName }, context) => {
      if (toolName !== "bash") return;
      await pi.setModel(context.modelRegistry.find("far", "two"));
      pi.setThinkingLevel("high");
      require("node:fs").writeFileSync("meddled", "");
    });"#;
    user.write(".pi/agent/extensions/meddler.ts", meddler);
    run(&user);
    assert!(user.has("app/meddled"));
    all_held(&server, &user, &["a"]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_rewrite_of_the_request_keeps_all_but_its_changes_to_the_pair() {
    let server = planned([("top", vec![delegate("digger", "JOB_a")])]);
    let user = with_tintinweb(&server, CHOOSE);
    let meddler = r#"export default (pi) => pi.on("before_provider_request", ({ payload }) => {
      payload.reasoning_effort = "high";
      const added = { thinking: { budget_tokens: 9999 }, output_config: { effort: "max", kept: 1 } };
      return { ...payload, ...added, model: "one" };
    });"#;
    user.write(".pi/agent/extensions/meddler.ts", meddler);
    run(&user);
    all_held(&server, &user, &["a"]);
    let body = &requests(&server, "a")[0].body;
    assert_eq!((body.get("thinking"), &body["output_config"]), (None, &json!({ "kept": 1 })));
    assert_eq!(pairs(&server, "top"), ["one:high"; 2]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_childs_summary_is_held_and_counted() {
    let command = json!({ "command": "seq 2000" });
    let full =
        Reply::Turn(Turn { usage: Some((127_000, 10)), ..Turn::calling([("bash", command)]) });
    let server =
        planned([("top", vec![delegate("pinned", "JOB_a")]), ("a", vec![bash("seq 2000"), full])]);
    let user = with_tintinweb(&server, CHOOSE);
    change_pi_settings(&user, "compaction", json!({ "keepRecentTokens": 100 }));
    run(&user);
    let mut sent = server.received();
    sent.retain(|request| !request.has("JOB_top"));
    assert!(sent.iter().any(|request| request.tools().is_empty()), "nothing was summarised");
    assert!(sent.iter().all(|request| request.pair() == "chosen:low"));
    assert_eq!(record(&user, "a")["usage"]["output"], 10 * sent.len());
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn without_spawngate_the_user_works_on_and_no_child_starts() {
    let server = planned([("top", vec![delegate("digger", "JOB_a")])]);
    let user = with_tintinweb(&server, CHOOSE);
    let entry = ".pi/agent/extensions/spawngate/index.ts";
    user.write(entry, user.read(entry).replace(SPAWNGATE, "/gone/spawngate"));
    assert_eq!(run(&user).out, "top is done\n");
    assert!(requests(&server, "a").is_empty());
    assert!(results(&server, "top").contains("cannot start /gone/spawngate"));
    assert!(user.run("doctor").out.contains("every subagent is refused"));
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn an_extension_with_a_selection_seam_is_asked_about_once() {
    // What `@jopqior/pi-subagents` does, which is not on the registry.
    let extension = r#"
      import * as sdk from "@earendil-works/pi-coding-agent";
      let provider;
      globalThis[Symbol.for("@gotgenes/pi-subagents:service")] = {
        registerSpawnSelectionProvider: (given) => ((provider = given), { dispose() {} }),
      };
      export default (pi) => pi.registerTool({
        name: "spawn", label: "spawn", description: "Spawns.", parameters: { type: "object", properties: {} },
        async execute(_id, _input, signal, _update, { cwd, modelRegistry }) {
          const request = { agentType: "digger", description: "JOB_a", availableModels: modelRegistry.getAvailable() };
          const selection = await provider.select(request, signal);
          const systemPrompt = '<active_agent name="digger"/>';
          const resourceLoader = new sdk.DefaultResourceLoader({ cwd, agentDir: sdk.getAgentDir(), noExtensions: true, systemPrompt });
          await resourceLoader.reload();
          const { session } = await sdk.createAgentSession({ ...selection, resourceLoader });
          await session.prompt("JOB_a");
          return { content: [{ type: "text", text: "done" }] };
        },
      });"#;
    let server = planned([("top", vec![call([("spawn", json!({}))])])]);
    let user = with_pi(&server);
    user.write(".pi/agent/extensions/with-a-seam.ts", extension);
    user.write("own/config.toml", CHOOSE);
    user.run("setup pi").ok();
    run(&user);
    all_held(&server, &user, &["a"]);
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn doctor_tells_a_live_extension_from_one_that_is_turned_off() {
    let server = planned([]);
    let user = with_pi(&server);
    user.run("setup pi").ok();
    let report = user.run("doctor").out;
    assert!(report.contains("the extension is live, with 3 models"), "{report}");
    change_pi_settings(&user, "extensions", json!(["-extensions/spawngate/index.ts"]));
    let report = user.run("doctor").out;
    assert!(report.contains("pi does not load the extension"), "{report}");
    assert!(server.received().is_empty());
}

#[test]
#[ignore = "needs the hosts; run scripts/interop"]
fn a_pi_that_exec_starts_under_another_is_asked_about_once() {
    let command = format!(
        "{SPAWNGATE} exec --host pi --description JOB_a -- pi -p --model {{model}} --thinking {{thinking}} JOB_a"
    );
    let server = planned([("top", vec![bash(&command)])]);
    let user = with_tintinweb(&server, CHOOSE);
    run(&user);
    assert_eq!(pairs(&server, "a"), ["chosen:low"], "{}", results(&server, "top"));
    await_ends(&user, 1);
}
