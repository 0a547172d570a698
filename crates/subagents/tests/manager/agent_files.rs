use std::fs;
use std::path::Path;

use proptest::prelude::*;
use subagents::{Agent, Agents, Field};

fn parse(front_matter: &str) -> Result<Agent, String> {
    let text = format!("---\n{front_matter}\n---\nBe brief.\n");
    Agent::parse(&text, Path::new("mine.md")).map_err(|error| error.to_string())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let messy = "\u{feff}\r\n--- \r\n# who\r\nModel: \"lab/small\"\r\n\r\nTHINKING: Off # cheap\r\nmaxTurns : 3\r\n---\r\n\r\nBe brief.\r\n";
    assert_eq!(
        Agent::parse(messy, Path::new("mine.md")).unwrap(),
        parse("model: lab/small\nthinking: off\nmax_turns: 3").unwrap()
    );
}

#[test]
fn a_description_is_text_however_it_is_written() {
    for written in [
        "Use when: tests fail on #12",
        "'Use when: tests fail on #12'",
        ">\n  Use when: tests\n  fail on #12",
        "Use when:\n  tests fail on #12",
    ] {
        let agent = parse(&format!("description: {written}\nmodel: haiku")).unwrap();
        assert_eq!(agent.description, "Use when: tests fail on #12");
        assert_eq!(agent.model.as_deref(), Some("haiku"));
    }
}

#[test]
fn an_example_dialogue_belongs_to_the_description() {
    let agent = parse("description: Use it.\nExamples:\nuser: hi\ncolor: red").unwrap();
    assert_eq!(agent.description, "Use it. Examples: user: hi");
}

#[test]
fn tools_read_the_same_in_every_form_and_under_other_hosts_names() {
    for tools in
        ["read, find", "Read Glob", "[Read, \"Glob\"]", "\n  - read\n  - find", "\n- read\n- glob"]
    {
        assert_eq!(
            parse(&format!("tools: {tools}")).unwrap().tools.unwrap().names(),
            ["read", "find"]
        );
    }
    let claude =
        parse("tools: Read, Edit, WebFetch, Bash(git diff:*)\ndisallowedTools: Edit\ncolor: red")
            .unwrap();
    assert_eq!(claude.tools.unwrap().names(), ["read"]);
    assert_eq!(claude.ignored_tools, ["WebFetch", "Bash(git diff:*)"]);
}

#[test]
fn locked_true_means_the_fields_that_the_file_sets() {
    assert_eq!(
        parse("locked: true\nmodel: x\nmax_turns: 1").unwrap().locked,
        [Field::Model, Field::MaxTurns]
    );
}

#[test]
fn a_fault_names_its_line_and_cause() {
    for (front_matter, fault) in [
        ("name: a\ntool: read", "mine.md:3: tool: unknown key; did you mean `tools`?"),
        ("thinking: hihg", "did you mean `high`?"),
        ("model: a\nmodel: b", "set twice"),
        ("tools: [read", "not a well-formed value"),
        ("description: x\n  tools: read", "`tools` is indented"),
        ("locked: [modle]", "did you mean `model`?"),
        ("isolation: container", "the choices are worktree"),
    ] {
        let error = parse(front_matter).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn a_broken_file_is_named_and_costs_only_its_own_agent() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("good.MD"), "---\n---\nBe good.").unwrap();
    fs::write(dir.path().join("x.md"), "---\nmax_turns: many\nname: explore\n---\n").unwrap();
    let mut agents = Agents::default();
    assert_eq!(agents.load(dir.path()).len(), 1);
    assert_eq!(agents.get("good").unwrap().instructions, "Be good.");
    assert!(agents.get("explore").unwrap_err().to_string().contains("x.md:2: max_turns"));
}

proptest! {
    #[test]
    fn any_front_matter_is_read_or_named(text in "(tools|name|locked|description|[:\n\t \\[\\]'\"|>#,*&-]|\\PC){0,60}") {
        prop_assert!(parse(&text).err().is_none_or(|error| error.starts_with("mine.md:")));
    }
}
