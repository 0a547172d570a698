//! How the workspace tools are described to a model.

use std::time::Duration;

use serde_json::{Value, json};
use subagents::{Tool, ToolSpec};

fn typed(kind: &str, about: &str) -> Value {
    json!({ "type": kind, "description": about })
}

pub(super) fn of(tool: Tool, bash_timeout: Duration) -> ToolSpec {
    let text = |about| typed("string", about);
    let spec =
        |about: &str, properties, required| ToolSpec::new(tool.name(), about, properties, required);
    let within = || text("A folder or file to look in; the whole workspace if left out.");
    match tool {
        Tool::Read => spec(
            "Reads a text file, up to 2000 lines at a time.",
            json!({
                "path": text("The file."),
                "offset": typed("integer", "The first line, counted from 1."),
                "limit": typed("integer", "The most lines."),
            }),
            &["path"],
        ),
        Tool::Grep => spec(
            "Finds lines that match a regular expression, as path:line:text.",
            json!({
                "pattern": text("The regular expression."),
                "path": within(),
                "glob": text("Only files like this, such as *.rs."),
                "ignore_case": typed("boolean", "Whether letter case is ignored."),
            }),
            &["pattern"],
        ),
        Tool::Find => spec(
            "Finds files by name.",
            json!({ "pattern": text("A glob, such as *.rs or src/**/mod.rs."), "path": within() }),
            &["pattern"],
        ),
        Tool::Ls => spec(
            "Lists a folder.",
            json!({ "path": text("The folder; the workspace if left out.") }),
            &[],
        ),
        Tool::Edit => spec(
            "Replaces text that occurs exactly once in a file.",
            json!({ "path": text("The file."), "old_text": text("The exact text."), "new_text": text("What takes its place.") }),
            &["path", "old_text", "new_text"],
        ),
        Tool::Write => spec(
            "Makes or replaces a file, and its folders.",
            json!({ "path": text("The file."), "content": text("All of its text.") }),
            &["path", "content"],
        ),
        Tool::Bash => spec(
            "Runs a command in the workspace, without input. Whatever it starts ends with it.",
            json!({
                "command": text("The command."),
                "timeout": typed("number", &format!("The most seconds, up to {}.", bash_timeout.as_secs())),
            }),
            &["command"],
        ),
    }
}
