//! Users of the real hosts, each pointed at the recording server. None has run `setup` yet.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use super::sandbox::Sandbox;
use super::server::{Received, Server};

pub const PI_SETTINGS: &str = "{ \"defaultProvider\": \"far\",\n  \"defaultModel\": \"one\", \"retry\": { \"enabled\": false } }";
pub const OPENCODE_CONFIG: &str = ".config/opencode/opencode.json";

fn installed() -> String {
    std::env::var("INTEROP_PATH").expect("run this through scripts/interop or scripts/bench")
}

/// Where the npm package `name` is installed.
pub fn package(name: &str) -> PathBuf {
    let programs = installed();
    let mut places = std::env::split_paths(&programs).map(|bin| bin.with_file_name(name));
    places.find(|place| place.exists()).unwrap_or_else(|| panic!("{name} is not installed"))
}

/// A user with the installed hosts on `PATH`.
pub fn with_real_hosts(server: &Server) -> Sandbox {
    let mut user = Sandbox::with_lab(server, "", "");
    user.set("PATH", format!("{}:/usr/bin:/bin", installed())).set("PI_OFFLINE", "1");
    user.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    user
}

pub fn with_claude(server: &Server) -> Sandbox {
    let mut user = with_real_hosts(server);
    user.set("ANTHROPIC_API_KEY", "dummy").set("ANTHROPIC_BASE_URL", &server.url);
    user
}

/// `config` is the top of Codex's settings.
pub fn with_codex(server: &Server, config: &str) -> Sandbox {
    let user = with_real_hosts(server);
    let provider = format!(
        "[model_providers.lab]\nname = 'lab'\nbase_url = '{}/v1'\nwire_api = 'responses'",
        server.url
    );
    let project = format!("[projects.'{}/app']\ntrust_level = 'trusted'", user.home.display());
    let quiet = "check_for_update_on_startup = false\nanalytics.enabled = false";
    user.write(
        ".codex/config.toml",
        format!("{config}\nmodel_provider = 'lab'\n{quiet}\n{provider}\n{project}\n"),
    );
    user
}

/// Writes what Codex's `/hooks` writes when the user trusts them all.
pub fn trust_codex_hooks(user: &Sandbox) {
    let mut server = user.command("codex").arg("app-server").stdin(Stdio::piped()).spawn().unwrap();
    let greeting = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "test", "version": "1" } } });
    let list = json!({ "id": 2, "method": "hooks/list", "params": {} });
    writeln!(server.stdin.as_ref().unwrap(), "{greeting}\n{list}").unwrap();
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let reply = replies.find(|reply| reply["id"] == 2).unwrap();
    server.wait().unwrap();
    let mut config = vec![user.read(".codex/config.toml")];
    for hook in reply["result"]["data"][0]["hooks"].as_array().unwrap() {
        config
            .push(format!("[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]));
    }
    user.write(".codex/config.toml", config.join("\n"));
}

/// The results of Codex's calls so far.
pub fn codex_results(request: &Received) -> Vec<&Value> {
    let items = request.body["input"].as_array().into_iter().flatten();
    items
        .filter(|item| item["type"] == "function_call_output")
        .map(|item| &item["output"])
        .collect()
}

/// The id of the thread that Codex's first call made.
pub fn first_codex_thread(request: &Received) -> String {
    let result = codex_results(request).first().map(ToString::to_string).unwrap_or_default();
    let mut words = result.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    words.find(|word| word.len() == 36).unwrap_or_default().to_owned()
}

pub fn with_copilot(server: &Server) -> Sandbox {
    let mut user = with_real_hosts(server);
    user.set("COPILOT_OFFLINE", "true")
        .set("COPILOT_AUTO_UPDATE", "false")
        .set("COPILOT_MODEL", "gpt-5.4");
    user.set("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", server.url));
    // It unpacks itself there, which takes seconds.
    user.set("XDG_CACHE_HOME", format!("{}/copilot", env!("CARGO_TARGET_TMPDIR")));
    user
}

pub fn with_pi(server: &Server) -> Sandbox {
    let user = with_real_hosts(server);
    let model = |id| json!({ "id": id, "reasoning": true, "cost": { "input": 1, "output": 5, "cacheRead": 0, "cacheWrite": 0 } });
    let models = ["one", "two", "chosen"].map(model);
    let provider = json!({ "baseUrl": format!("{}/v1", server.url), "api": "openai-completions", "apiKey": "dummy", "models": models });
    user.write(".pi/agent/models.json", json!({ "providers": { "far": provider } }).to_string());
    user.write(".pi/agent/settings.json", PI_SETTINGS);
    user
}

pub fn change_pi_settings(user: &Sandbox, key: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&user.read(".pi/agent/settings.json")).unwrap();
    settings[key] = value;
    user.write(".pi/agent/settings.json", settings.to_string());
}

pub fn with_opencode(server: &Server) -> Sandbox {
    let mut user = with_real_hosts(server);
    for name in ["DISABLE_MODELS_FETCH", "DISABLE_AUTOUPDATE", "EXPERIMENTAL_BACKGROUND_SUBAGENTS"]
    {
        user.set(&format!("OPENCODE_{name}"), "true");
    }
    user.set("npm_config_offline", "true");
    let model = json!({
        "reasoning": true,
        "cost": { "input": 1, "output": 5 },
        "limit": { "context": 100_000, "output": 1000 },
        "variants": { "none": { "reasoningEffort": "none" } },
    });
    let options = json!({ "baseURL": format!("{}/v1", server.url), "apiKey": "dummy" });
    let models = json!({ "one": model, "two": model, "chosen": model });
    let config = json!({
        "model": "far/one",
        "enabled_providers": ["far"],
        "provider": { "far": { "npm": "@ai-sdk/openai-compatible", "options": options, "models": models } },
        "subagent_depth": 2,
        "agent": {
            "pinned": { "mode": "subagent", "description": "It digs.", "model": "far/two", "variant": "high" },
            "boss": { "mode": "subagent", "description": "It delegates.", "permission": { "task": "allow" } },
        },
        "command": { "dig": { "template": "JOB_a", "description": "JOB_a", "subtask": true, "model": "far/two" } },
    });
    user.write(OPENCODE_CONFIG, config.to_string());
    user
}
