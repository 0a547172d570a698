//! Children as pi processes, so that subscriptions and logins stay with pi.

mod conversation;
mod extension;
mod reply;
mod rpc;
mod tool_calls;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use plumbing::private_dir;
use selector_core::{Catalogue, Preferences, async_trait};
use subagents::{Child, RunError, Runner};
use tokio::sync::OnceCell;

use self::conversation::Conversation;
use self::rpc::{Rpc, failure};
use crate::secrets::Secrets;
use crate::tools::{ChildTools, ToolOptions, Tools};
use crate::{ParentLink, run_files};

/// Runs each child as a `pi` process in RPC mode.
///
/// The pair is only ever given on pi's command line, and no command that pi would save is sent,
/// so the user's pi settings stay as they are.
#[derive(Debug)]
pub struct PiRunner {
    options: PiOptions,
    preferences: Preferences,
    catalogue: OnceCell<Catalogue>,
    secrets: Secrets,
    tools: Tools,
}

/// How a [`PiRunner`] works.
#[derive(Clone, Debug)]
pub struct PiOptions {
    /// The folder of session files.
    pub sessions: PathBuf,
    /// Pi's own folder, from which only `settings.json` is read.
    pub agent_dir: PathBuf,
    /// The extensions to load. All others are off.
    pub extensions: Vec<String>,
    /// The socket at which processes under pi find their root.
    pub root_socket: Option<PathBuf>,
}

/// Pi passes on a server's error as it is, and that may quote the key.
fn conceal(secrets: &Secrets, error: &RunError) -> RunError {
    RunError::new(error.kind, secrets.hide_in_content(error.message.to_string()))
}

impl PiOptions {
    fn tools(&self, secrets: &Secrets) -> Tools {
        // Pi keeps its own `bash`, so what is set for ours does not matter.
        let options = ToolOptions {
            runs: self.sessions.clone(),
            bash_timeout: Duration::ZERO,
            root_socket: None,
        };
        Tools::new(options, secrets.clone())
    }

    fn command(&self) -> Command {
        let mut command = Command::new("pi");
        command.args(["--mode", "rpc", "--no-extensions", "--no-mcp", "--no-approve"]);
        for extension in &self.extensions {
            command.args(["--extension", extension]);
        }
        command
    }
}

impl PiRunner {
    /// Asks pi for its models. Of `preferences`, the scope and the default are replaced by pi's.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future ends the pi that it started.
    pub async fn load(options: PiOptions, preferences: Preferences) -> Result<Self, RunError> {
        let runner = Self::unloaded(options, preferences);
        runner.load_models().await?;
        Ok(runner)
    }

    /// A runner that offers no model until [`load_models`](Self::load_models), which takes as long
    /// as starting pi.
    pub fn unloaded(options: PiOptions, preferences: Preferences) -> Self {
        let secrets = Secrets::in_environment();
        let tools = options.tools(&secrets);
        Self { options, preferences, catalogue: OnceCell::new(), secrets, tools }
    }

    /// Asks pi for its models, unless it has listed some before. None at all is an error.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future ends the pi that it started.
    pub async fn load_models(&self) -> Result<&Catalogue, RunError> {
        let ask = async || {
            let mut command = self.options.command();
            command.arg("--no-session");
            let mut pi = Rpc::start(command, None)?;
            let listing = pi.query("get_available_models").await;
            let listing = listing.map_err(|error| conceal(&self.secrets, &error))?;
            pi.close().await;
            let models =
                catalogue::pi::read(&listing, &self.options.agent_dir, self.preferences.clone());
            // The user may yet log in.
            models.check_not_empty()?;
            Ok(models)
        };
        self.catalogue.get_or_try_init(ask).await
    }

    /// Also hides the keys in these environment variables. Those with a name like `*_KEY` or
    /// `*_TOKEN` are hidden anyway.
    #[must_use]
    pub fn hiding(mut self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for name in variables {
            self.secrets.add_variable(name.as_ref());
        }
        self.tools = self.options.tools(&self.secrets);
        self
    }

    /// Starts pi on the child's pair. Pi would settle for a near match, so its state is checked.
    async fn start(
        &self,
        child: &Child,
        tools: &ChildTools,
        system_prompt: &Path,
    ) -> Result<Rpc, RunError> {
        let pair = child.approval().pair();
        let mut command = self.options.command();
        command.args(["--provider", &pair.model.provider, "--model", &pair.model.id]);
        command.args(["--thinking", pair.thinking.as_str()]).current_dir(child.dir());
        command.arg("--session").arg(run_files::pi_session(&self.options.sessions, child.id()));
        command.arg("--system-prompt").arg(system_prompt);
        extension::add_to(&mut command, &self.options.sessions, &self.tools)
            .map_err(|error| failure(format!("cannot be given its tools: {error}")))?;
        if let Some(why) = extension::context_file_refusal(tools) {
            child.emit_notice(format!("pi's context files were left out: {why}"));
            command.arg("--no-context-files");
        }
        match child.task().tools.names().join(",") {
            none if none.is_empty() => command.arg("--no-tools"),
            tools => command.args(["--tools", &tools]),
        };
        ParentLink::pass_to(&mut command, child.id(), self.options.root_socket.as_deref());

        let mut pi = Rpc::start(command, Some(child))?;
        let state = pi.query("get_state").await?;
        let has = [&state["model"]["provider"], &state["model"]["id"], &state["thinkingLevel"]];
        let [provider, id, level] = has.map(|value| value.as_str().unwrap_or("?"));
        if [provider, id, level] != [&pair.model.provider, &pair.model.id, pair.thinking.as_str()] {
            return Err(failure(format!(
                "would run {provider}/{id}:{level} in place of {pair}, so it got no prompt"
            )));
        }
        Ok(pi)
    }
}

#[async_trait]
impl Runner for PiRunner {
    fn catalogue(&self) -> Catalogue {
        self.catalogue.get().cloned().unwrap_or_default()
    }

    fn conceal(&self, text: String) -> String {
        self.secrets.hide_in_content(text)
    }

    fn host(&self) -> &'static str {
        "pi"
    }

    async fn run(&self, mut child: Child) -> Result<String, RunError> {
        // Pi reads a system prompt that names a file from that file, so it always gets a file.
        let system_prompt = private_dir(&self.options.sessions).and_then(|()| {
            let mut file = tempfile::NamedTempFile::new_in(&self.options.sessions)?;
            file.write_all(child.task().instructions.as_bytes()).map(|()| file)
        });
        let system_prompt = system_prompt
            .map_err(|error| failure(format!("cannot be given its prompt: {error}")))?;
        let dir = child.dir().canonicalize().map_err(|error| {
            failure(format!("cannot work in {}: {error}", child.dir().display()))
        })?;
        let tools = self.tools.open(&child, dir);
        let mut conversation = Conversation::new(child.task(), &self.secrets, &tools);
        loop {
            let started = self.start(&child, &tools, system_prompt.path()).await;
            let mut pi = started.map_err(|error| conceal(&self.secrets, &error))?;
            let outcome = conversation.hold(&child, &mut pi).await;
            pi.close().await;
            match outcome {
                Ok(answer) => return Ok(self.conceal(answer)),
                Err(error) => child.fail_over(conceal(&self.secrets, &error)).await?,
            }
        }
    }
}
