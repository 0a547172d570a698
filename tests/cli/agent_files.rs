use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::{RUN, answering, calling};

#[test]
fn the_operator_overrides_a_locked_pair_and_the_tools_stay_locked() {
    let (server, user) = answering("allow = ['bash']", "");
    let file = "\u{feff}---\r\ndescription: Use when: tests fail\r\nmodel: big\r\nthinking: max\r\ntools: Read, Glob\r\nlocked: true\r\n---\r\nBe strict.\r\n";
    user.write(".claude/agents/strict.md", file);
    let config = user.read("own/config.toml");
    let mut terminal = user.on_terminal("run --agent strict --model plain hello");
    terminal.shows("asked for: lab/big max (locked)");
    terminal.choose("hello", "small", 1);
    assert_eq!(terminal.exit_code(), 0);

    let request = server.last();
    assert_eq!(
        (request.pair().as_str(), &request.tools()[..3]),
        ("small:low", &["read", "find", "subagent"][..])
    );
    assert!(
        request.texts("system")[0].starts_with("Be strict.")
            && request.has("strict: Use when: tests fail")
    );
    assert_eq!(
        (user.read(".claude/agents/strict.md"), user.read("own/config.toml")),
        (file.into(), config)
    );
}

#[test]
fn a_child_never_has_more_tools_than_its_parent() {
    let server = calling(vec![("subagent", json!({ "prompt": "child", "subagent_type": "wide" }))]);
    let user = Sandbox::with_lab(&server, "", "");
    user.write("own/agents/narrow.md", "---\ntools: [read, bash]\n---\nBe narrow.");
    user.write(
        ".pi/agent/agents/wide.md",
        "---\nprompt_mode: append\ntools:\n  - bash\n  - write\n  - grep\n---\nBe wide.",
    );
    user.run(&format!("{RUN} --allow bash,write --agent narrow top")).ok();
    let child = server.await_request(|request| request.task() == "child");
    assert_eq!(child.tools()[..2], ["bash", "subagent"]);
    assert!(child.texts("system")[0].starts_with("Be narrow.\n\nBe wide."));
}

#[test]
fn a_projects_agents_wait_for_trust() {
    let (server, user) = answering("", "");
    user.write("app/.pi/agents/local.md", "---\n---\nFrom the project.");
    user.write("app/.claude/agents/explore.md", "---\n---\nFrom the project.");
    user.run(&format!("{RUN} --agent local hello"))
        .ends(2, "is not trusted; run `spawngate trust`");
    user.run(&format!("{RUN} --agent explore hello")).ok();
    assert!(!server.last().has("From the project."));

    user.run("trust").ok();
    user.run(&format!("{RUN} --agent explore hello")).ok();
    assert!(server.last().has("From the project."));
    user.run("trust --remove").ok();
    user.run(&format!("{RUN} --agent local hello")).ends(2, "not trusted");
}

#[test]
fn agents_lists_sources_and_names_a_broken_file() {
    let user = Sandbox::new();
    user.write("own/agents/off.md", "---\nenabled: false\n---\n");
    user.write("own/agents/broken.md", "---\ntools: [read\n---\n");
    let listing = user.run("agents").ends(0, "broken.md:2: tools").out;
    assert!(
        listing.contains("off (disabled)") && listing.contains("~/own/agents/off.md"),
        "{listing}"
    );
    let names = user
        .run("agents --json")
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|agent| agent["name"].clone())
        .collect::<Vec<_>>();
    assert_eq!(json!(names), json!(["general-purpose", "explore", "plan", "off"]));
    user.run("run --agent off hello").ends(2, "enabled: false");
}
