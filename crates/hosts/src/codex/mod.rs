//! Codex. Its hooks choose the pair at the parent's call, and verify it in the child.
//!
//! | File | Job |
//! |---|---|
//! | `event` | which agent a hook is about, and what each event does |
//! | `spawn`, `threads` | the calls that start a child or give it more work |
//! | `child` | letting a child's requests through, counting them, and its end |
//! | `models`, `config`, `transcript` | what Codex knows |
//! | `ephemeral` | a session that has no transcripts |
//! | `other_hooks`, `daemon` | what else has a say in a child |
//! | `trust` | keeping the user's own hooks trusted when `setup` moves them |

mod child;
mod config;
mod daemon;
mod doctor;
mod ephemeral;
mod event;
mod models;
mod other_hooks;
mod spawn;
mod threads;
mod transcript;
mod trust;

use std::path::PathBuf;

use selector_core::{Catalogue, async_trait};
use serde_json::Value;

use self::event::Event;
use crate::hook::ties::HookedHost;
use crate::hooks_file::{self, Hook};
use crate::setup::FileEdit;
use crate::{Context, Environment, Finding, Host};

#[derive(Debug)]
pub struct Codex;

/// The calls that start a child's turn.
const GATED_TOOLS: &str = ".*(spawn_agent|followup_task|multi_agent_v1send_input|codex_tui_*(create_thread|send_message_to_thread))";
const WAITING: &str = "spawngate: waiting for the operator to choose a model";
const CHECKING: &str = "spawngate: checking the subagent's model";
/// A child that is held by a hook goes on when the hook times out.
const NEVER: u64 = 10 * 365 * 24 * 3600;

/// Only the first blocks if it fails: the other events come in the user's own session too.
const HOOKS: &[Hook] = &[
    Hook::on("PreToolUse").matching(GATED_TOOLS).gating().saying(WAITING),
    Hook::on("SubagentStart").with_timeout(NEVER).saying(CHECKING),
    Hook::on("UserPromptSubmit").with_timeout(NEVER).saying(WAITING),
    Hook::on("PreCompact").with_timeout(NEVER),
    Hook::on("PreModelRequest").with_timeout(NEVER),
    Hook::on("PostToolUse").with_timeout(NEVER),
    Hook::on("SubagentStop"),
    Hook::on("SessionStart"),
    Hook::on("Stop"),
    // Codex allows no more.
    Hook::on("SessionEnd").with_timeout(3),
];

fn config_dir(environment: &Environment) -> PathBuf {
    environment.folder("CODEX_HOME", ".codex")
}

fn hooks_path(environment: &Environment) -> PathBuf {
    config_dir(environment).join("hooks.json")
}

#[async_trait]
impl Host for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn is_installed(&self, environment: &Environment) -> bool {
        which::which(self.name()).is_ok() || hooks_path(environment).exists()
    }

    fn setup(&self, environment: &Environment, exe: Option<&str>) -> anyhow::Result<Vec<FileEdit>> {
        let hooks = hooks_file::install(hooks_path(environment), self.name(), HOOKS, exe);
        let trust = trust::following(environment, &hooks);
        Ok([hooks].into_iter().chain(trust).collect())
    }

    fn after_setup(&self) -> &'static str {
        "Codex skips a new or changed hook until you trust it with /hooks. Then check with `spawngate doctor`."
    }

    async fn doctor(&self, environment: &Environment) -> anyhow::Result<Vec<Finding>> {
        doctor::examine(environment).await
    }

    async fn models(&self, environment: &Environment) -> anyhow::Result<Catalogue> {
        let listed = models::Models::load(environment).await?;
        let configured =
            config::Config::load(environment)?.text(&["model"]).map(|slug| listed.named(slug));
        Ok(listed.with(configured))
    }

    async fn on_hook(&self, context: &Context, input: &Value) -> anyhow::Result<Value> {
        Event::new(context, input)?.answer().await
    }

    fn denial(&self, input: &Value, reason: &str) -> Value {
        event::denial(input, reason)
    }

    fn denies_by_waiting(&self, input: &Value) -> bool {
        event::is_denied_by_waiting(input)
    }
}

/// The flags before a subcommand that take the next word as their value.
const FLAGS_WITH_A_VALUE: &str = "-a --add-dir --ask-for-approval -c -C --cd --config --disable \
    --enable --env -i --image --local-provider -m --model -p --profile --remote \
    --remote-auth-token-env -s --sandbox";

impl HookedHost for Codex {
    fn is_in_print_mode(&self, arguments: &[String]) -> bool {
        // Later words are no subcommand. Outside Linux, a prompt comes here as many words.
        let mut words = arguments.iter().map(String::as_str).peekable();
        while let Some(flag) = words.next_if(|word| word.starts_with('-')) {
            words.next_if(|_| FLAGS_WITH_A_VALUE.split(' ').any(|known| known == flag));
        }
        match words.next() {
            // Interactive sessions share a daemon. Any other server belongs to a program.
            Some("app-server") => !words.any(|word| word == "--managed-daemon"),
            subcommand => matches!(subcommand, Some("exec" | "e" | "review")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flags_value_or_a_word_of_the_prompt_is_no_subcommand() {
        let is_unattended = |line| Codex.is_in_print_mode(&shlex::split(line).unwrap()[1..]);
        assert!(!is_unattended("codex --no-daemon --profile review"));
        assert!(!is_unattended("codex -C exec"));
        assert!(!is_unattended("codex --no-daemon please review this"));
        assert!(is_unattended("codex -c model=x -s read-only exec hello"));
        assert!(is_unattended("codex --profile review exec hello"));
        assert!(is_unattended("codex --no-daemon review"));
    }
}
