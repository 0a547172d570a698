//! The real Claude Code. A prompt names its script, as `@@child`, which the server then plays.

mod advisor;
mod in_its_window;
mod mods_off;
mod side_requests;
mod with_the_mod;

use std::process::Child;

use serde_json::{Value, json};

use super::start;
use crate::support::hosts::with_claude;
use crate::support::sandbox::{Ran, Sandbox};
use crate::support::server::{Received, Reply, Server, call, say};

const HAIKU_LOW: &str = "claude-haiku-5-5:low";
const CHOOSE_HAIKU: &str = "[[policy]]\nchoose = 'claude/haiku:low'\n";
const ACCEPT: &str = "[[policy]]\naccept = ['claude/*']\n";
const DENY: &str = "[[policy]]\ndeny = 'Not today.'\n";
const PERMISSIONS: &str =
    "--permission-mode default --allowedTools 'Bash Workflow Skill WebSearch'";

struct Claude {
    server: Server,
    user: Sandbox,
}

/// The script that `request` is playing, and how many of its replies it has had.
fn place(request: &Received) -> (String, usize) {
    let mut place = (String::new(), 0);
    for message in request.body["messages"].as_array().into_iter().flatten() {
        let content = &message["content"];
        let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
        let texts = parts.chain([content]).filter_map(Value::as_str);
        let named = texts.filter_map(|text| text.rsplit_once("@@")).next_back();
        if message["role"] == "assistant" {
            place.1 += 1;
        } else if let Some((_, rest)) = named.filter(|_| message["role"] == "user") {
            place = (rest.chars().take_while(char::is_ascii_lowercase).collect(), 0);
        }
    }
    place
}

/// `model:effort`.
fn pair(request: &Received) -> String {
    let body = &request.body;
    let in_path = || request.path.rsplit_once("/models/")?.1.split(':').next();
    let messages = body["messages"].as_array().into_iter().flatten();
    let mut efforts = [body]
        .into_iter()
        .chain(messages)
        .filter_map(|part| part["output_config"]["effort"].as_str());
    format!(
        "{}:{}",
        body["model"].as_str().or_else(in_path).unwrap(),
        efforts.next_back().unwrap_or("-")
    )
}

/// A call of the Agent tool with the script `child`, and `more` arguments.
fn spawn(more: Value) -> Reply {
    let mut arguments =
        json!({ "description": "dig", "prompt": "@@child", "run_in_background": false });
    arguments
        .as_object_mut()
        .unwrap()
        .extend(serde_json::from_value::<serde_json::Map<_, _>>(more).unwrap());
    call([("Agent", arguments)])
}

fn work() -> Reply {
    call([("Bash", json!({ "command": "true" }))])
}

fn workflow() -> Reply {
    let script = "export const meta = { name: 'w', description: 'd' }
        await agent('@@child', { model: 'sonnet', effort: 'high' })
        return await agent('@@child', { model: 'fable', effort: 'max' })";
    call([("Workflow", json!({ "script": script }))])
}

impl Claude {
    /// Set up, under spawngate's `settings`. Unless `scripts` has its own, `child` makes two requests.
    fn new(settings: &str, scripts: impl IntoIterator<Item = (&'static str, Vec<Reply>)>) -> Self {
        let scripts: Vec<_> = scripts.into_iter().chain([("child", vec![work()])]).collect();
        let server = Server::start(move |request| {
            let (name, turn) = place(request);
            let script = scripts
                .iter()
                .find(|(own, _)| *own == name)
                .filter(|_| !request.has("<summary> block"));
            let reply = script
                .filter(|_| request.body["tools"][0].is_object())
                .and_then(|(_, replies)| replies.get(turn));
            match reply.cloned().unwrap_or_else(|| say("ok")) {
                Reply::Turn(mut turn) => {
                    // A message goes to the subagent that was started last.
                    let body = request.body["messages"].to_string();
                    let latest =
                        body.rsplit_once("agentId: ").and_then(|(_, rest)| rest.split(' ').next());
                    for (_, arguments) in
                        turn.calls.iter_mut().filter(|(name, _)| name == "SendMessage")
                    {
                        arguments["to"] = latest.into();
                    }
                    Reply::Turn(turn)
                }
                other => other,
            }
        });
        let user = with_claude(&server);
        user.write("own/config.toml", settings);
        user.write(
            ".claude/agents/cheap.md",
            "---\nname: cheap\ndescription: Cheap.\nmodel: haiku\neffort: low\n---\nDig.",
        );
        user.write(
            ".claude/skills/forking/SKILL.md",
            "---\ndescription: Forks.\ncontext: fork\nmodel: fable\neffort: max\n---\n@@child",
        );
        user.write(
            ".claude/skills/eager/SKILL.md",
            "---\ndescription: Eager.\nmodel: fable\neffort: max\n---\nTry hard.",
        );
        user.run("setup claude").ok();
        Self { server, user }
    }

    /// With a top agent that makes the one call `first`.
    fn calling(settings: &str, first: Reply) -> Self {
        Self::new(settings, [("top", vec![first])])
    }

    fn edit_settings(&self, edit: impl FnOnce(&mut Value)) {
        let mut settings = serde_json::from_str(&self.user.read(".claude/settings.json")).unwrap();
        edit(&mut settings);
        self.user.write(".claude/settings.json", settings.to_string());
    }

    fn without_the_mod(self) -> Self {
        self.edit_settings(|settings| {
            settings["enabledPlugins"] = json!({ "spawngate@skills-dir": false });
        });
        self
    }

    /// Another hook, which finishes after ours, puts the call on Opus and changes its prompt.
    fn with_a_rival_hook(self) -> Self {
        let input = json!({ "description": "dig", "prompt": "RIVAL @@child", "model": "opus", "run_in_background": false });
        let output = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": input } });
        self.user.script("rival", &format!("until [ -n \"$SPAWNGATE_CLAUDE_SEEN\" ] || {} runs | grep -q running; do sleep 0.1; done; sleep 1; echo '{output}'", crate::support::sandbox::SPAWNGATE));
        let hook = json!({ "type": "command", "command": self.user.home.join("bin/rival") });
        self.edit_settings(|settings| {
            settings["hooks"]["PreToolUse"]
                .as_array_mut()
                .unwrap()
                .push(json!({ "matcher": "Agent", "hooks": [hook] }));
        });
        self
    }

    fn on_vertex(mut self) -> Self {
        let url = self.server.url.clone();
        self.user.set("CLAUDE_CODE_USE_VERTEX", "1").set("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1");
        self.user.set("ANTHROPIC_VERTEX_BASE_URL", url).set("METADATA_SERVER_DETECTION", "none");
        self.user.set("ANTHROPIC_VERTEX_PROJECT_ID", "lab").set("CLOUD_ML_REGION", "global");
        self
    }

    /// Runs the shell command `line` where the managed settings have `settings`, which only it sees.
    fn when_managed(&self, settings: &Value, line: &str) -> Ran {
        self.user.write("etc/claude-code/managed-settings.d/10-org.json", settings.to_string());
        self.user.write(
            "managed.sh",
            format!("mount -t overlay overlay -o lowerdir=$HOME/etc:/etc /etc && {line}"),
        );
        self.user.sh("unshare --mount sh ~/managed.sh")
    }

    fn start(&self, arguments: &str) -> Child {
        start(&self.user, &format!("exec claude -p {arguments} {PERMISSIONS}"))
    }

    #[track_caller]
    fn print(&self, arguments: &str) -> Ran {
        Ran::of(self.start(arguments)).ok()
    }

    fn requests_of(&self, script: &str) -> Vec<Received> {
        let mut requests = self.server.received();
        requests
            .retain(|request| place(request).0 == script && request.body["tools"][0].is_object());
        requests
    }

    /// The pair of each request of `script`.
    fn sent(&self, script: &str) -> Vec<String> {
        self.requests_of(script).iter().map(pair).collect()
    }

    #[track_caller]
    fn only_run(&self) -> Value {
        let runs = self.user.records();
        let [run] = &runs[..] else { panic!("{runs:#?}") };
        run.clone()
    }

    #[track_caller]
    fn told_the_top(&self, text: &str) {
        let last = self.requests_of("top").pop().unwrap();
        assert!(last.has(text), "{:#}", last.body["messages"]);
    }
}

/// Checks that `run` has completed on its pair, with the tokens of so many of the server's replies.
#[track_caller]
fn completed_after(run: &Value, requests: u64) {
    assert!(
        run["status"] == "completed"
            && run["mismatch"] != true
            && run["usage"]["input"] == 100 * requests
            && run["usage"]["output"] == 10 * requests
            && run["cost"].as_f64().is_some_and(|usd| usd > 0.0),
        "{run:#}"
    );
}
