//! Our entries in a host's settings file. Everything else in the file stays byte for byte.

use std::path::{Path, PathBuf};

use anyhow::Context;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use crate::args::{HookHost, SetupHost};
use crate::paths::Paths;

/// A minute more than the hook's default deadline, so that the hook denies first.
pub const HOOK_TIMEOUT_SECONDS: u64 = 3600;
pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const SERVER_NAME: &str = "spawngate";

impl SetupHost {
    pub fn hook_host(self) -> Option<HookHost> {
        match self {
            Self::Claude => Some(HookHost::Claude),
            Self::Codex => Some(HookHost::Codex),
            Self::Pi => None,
        }
    }

    pub fn name(self) -> &'static str {
        self.hook_host().map_or("pi", HookHost::name)
    }

    pub fn file(self, paths: &Paths) -> PathBuf {
        match self {
            Self::Claude => paths.claude().join("settings.json"),
            Self::Codex => paths.codex().join("hooks.json"),
            Self::Pi => paths.pi().join("mcp.json"),
        }
    }

    pub fn is_on_path(self) -> bool {
        super::probe::locate(self.name()).is_some()
    }
}

impl HookHost {
    /// The events that are hooked, with their matchers. The first gates, and the rest only listen.
    pub fn events(self) -> Vec<(&'static str, Option<&'static str>)> {
        let mut events = match self {
            Self::Claude => vec![
                ("PreToolUse", Some("Agent|Task|Skill|Workflow")),
                ("PostToolUse", Some("Agent|Task")),
            ],
            Self::Codex => vec![("PreToolUse", Some(".*spawn_agent"))],
        };
        events.extend([("SubagentStart", None), ("SubagentStop", None)]);
        events
    }

    /// The words of `hook`'s command, if it is ours.
    pub fn own_command(self, hook: &Value) -> Option<Vec<String>> {
        let words = shlex::split(hook["command"].as_str()?)?;
        let is_us = |word: &String| {
            Path::new(word).file_name().is_some_and(|name| name == "spawngate")
                || std::env::current_exe().is_ok_and(|own| own == Path::new(word))
        };
        words
            .windows(3)
            .any(|three| is_us(&three[0]) && three[1] == "hook" && three[2] == self.name())
            .then_some(words)
    }
}

/// A settings file after an edit, and the edit as `+` and `-` lines.
pub struct Edited {
    pub text: String,
    pub changes: Vec<String>,
}

/// Puts our entries into `text` for the program at `exe`, or without one, takes them out.
pub fn edit(host: SetupHost, text: &str, exe: Option<&str>) -> anyhow::Result<Edited> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    // The hosts read strict JSON, so a file that is anything less must be mended by its owner first.
    serde_json::from_str::<Value>(text).context("it is not valid JSON")?;
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    let top = root.object_value().context("it is not a JSON object")?;
    let name = if host == SetupHost::Pi { "mcpServers" } else { "hooks" };
    let section =
        top.object_value_or_create(name).with_context(|| format!("`{name}` is not an object"))?;
    let mut changes = Vec::new();
    match host.hook_host() {
        Some(host) => edit_hooks(host, &section, exe, &mut changes)?,
        None => edit_server(&section, exe, &mut changes),
    }
    if let Some(emptied) = top.get(name).filter(|_| section.properties().is_empty()) {
        emptied.remove();
    }
    Ok(Edited {
        text: if changes.is_empty() { text.to_owned() } else { root.to_string() },
        changes,
    })
}

fn edit_hooks(
    host: HookHost,
    section: &CstObject,
    exe: Option<&str>,
    changes: &mut Vec<String>,
) -> anyhow::Result<()> {
    for (n, (event, matcher)) in host.events().into_iter().enumerate() {
        let groups = section
            .array_value_or_create(event)
            .with_context(|| format!("`hooks.{event}` is not a list"))?;
        let hooks_of = |group: &CstNode| Some(group.as_object()?.array_value("hooks")?.elements());
        let mut ours = Vec::new();
        for group in groups.elements() {
            for hook in hooks_of(&group).unwrap_or_default() {
                ours.extend(
                    host.own_command(&value(&hook)).map(|words| (group.clone(), hook, words)),
                );
            }
        }
        let wanted = exe.map(|exe| {
            // Flags that the user has added, such as `--policy`, stay.
            let mut words = ours.first().map_or_else(|| [exe, "hook", host.name()].map(String::from).into(), |(.., words)| words.clone());
            if let Some(at) = words.iter().skip(1).position(|word| word == "hook") {
                exe.clone_into(&mut words[at]);
            }
            let mut hook = json!({ "type": "command", "command": shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default() });
            if n == 0 {
                (hook["timeout"], hook["onFailure"]) = (HOOK_TIMEOUT_SECONDS.into(), "block".into());
            }
            matcher.map_or_else(|| json!({ "hooks": [hook] }), |matcher| json!({ "matcher": matcher, "hooks": [hook] }))
        });
        if matches!(&ours[..], [(group, ..)] if Some(value(group)) == wanted) {
            continue;
        }
        for (group, hook, _) in ours {
            changes.push(format!("- hooks.{event}: {}", value(&hook)));
            if hooks_of(&group).is_some_and(|hooks| hooks.len() == 1) {
                group.remove();
            } else {
                hook.remove();
            }
        }
        if let Some(wanted) = wanted {
            changes.push(format!("+ hooks.{event}: {wanted}"));
            groups.append(input(wanted));
        }
        if let Some(emptied) = section.get(event).filter(|_| groups.elements().is_empty()) {
            emptied.remove();
        }
    }
    Ok(())
}

fn edit_server(section: &CstObject, exe: Option<&str>, changes: &mut Vec<String>) {
    let entry = section.get(SERVER_NAME);
    let old =
        entry.as_ref().and_then(jsonc_parser::cst::CstObjectProp::value).map(|node| value(&node));
    let wanted = exe.map(|exe| {
        // What the user has added, such as arguments or variables, stays.
        let mut server = old
            .clone()
            .filter(Value::is_object)
            .unwrap_or_else(|| json!({ "command": exe, "args": ["mcp"], "timeout": 86_400 }));
        (server["command"], server["exposure"]) = (exe.into(), "direct".into());
        server
    });
    if old == wanted {
        return;
    }
    // The entry's `env` may hold keys.
    let shown = |server: &Value| json!({ "command": server["command"], "args": server["args"], "exposure": server["exposure"] });
    changes.extend(old.iter().map(|old| format!("- mcpServers.{SERVER_NAME}: {}", shown(old))));
    changes.extend(wanted.iter().map(|new| format!("+ mcpServers.{SERVER_NAME}: {}", shown(new))));
    match (entry, wanted) {
        (Some(entry), Some(wanted)) => entry.set_value(input(wanted)),
        (None, Some(wanted)) => drop(section.append(SERVER_NAME, input(wanted))),
        (entry, None) => entry.into_iter().for_each(jsonc_parser::cst::CstObjectProp::remove),
    }
}

fn value(node: &CstNode) -> Value {
    node.to_serde_value().unwrap_or_default()
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(key, field)| (key, input(field))).collect(),
        ),
    }
}
