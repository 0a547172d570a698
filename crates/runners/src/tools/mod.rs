//! The tools that work on a child's workspace.

mod bash;
mod change;
mod confine;
mod output;
mod read;
mod search;
mod specs;

use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use subagents::{Child, Tool, ToolSet, ToolSpec, Touch};
use tokio_util::sync::CancellationToken;

use self::bash::Shell;
use self::confine::Confined;
use crate::NativeOptions;
use crate::secrets::Secrets;
use crate::transcript::ToolCall;

/// One child's tools.
pub(crate) struct Toolbox<'a> {
    granted: ToolSet,
    workspace: Arc<Confined>,
    shell: Shell,
    secrets: &'a Secrets,
}

/// What a tool tells the model, and the file that it touched.
struct Done(String, Option<Touch>);

type Outcome = Result<Done, String>;

/// Every tool's spec, in the order of [`Tool::ALL`].
pub(crate) fn specs(options: &NativeOptions) -> Vec<ToolSpec> {
    Tool::ALL.map(|tool| specs::of(tool, options.bash_timeout)).into()
}

impl<'a> Toolbox<'a> {
    /// `dir` must be canonical.
    pub fn new(child: &Child, dir: PathBuf, options: &NativeOptions, secrets: &'a Secrets) -> Self {
        let shell = Shell {
            run: child.id().clone(),
            root_socket: options.root_socket.clone(),
            timeout: options.bash_timeout,
        };
        Self {
            granted: child.task().tools,
            workspace: Arc::new(Confined::new(dir)),
            shell,
            secrets,
        }
    }

    pub async fn call(&self, child: &Child, call: &ToolCall) -> Result<String, String> {
        let Some(tool) = call.name.parse().ok().filter(|&tool| self.granted.contains(tool)) else {
            return Err(format!("You have no tool `{}`.", call.name));
        };
        let subject =
            ["command", "pattern", "path"].iter().find_map(|key| call.arguments[key].as_str());
        child.set_activity(self.secrets.hide_in_content(format!(
            "{} {}",
            tool.name(),
            subject.unwrap_or_default()
        )));
        let Done(text, touch) = self
            .run(tool, &call.arguments)
            .await
            .map_err(|text| self.secrets.hide_in_content(text))?;
        touch.inspect(|touch| child.touch(touch));
        Ok(self.secrets.hide_in_content(text))
    }

    async fn run(&self, tool: Tool, arguments: &Value) -> Outcome {
        match tool {
            Tool::Read => {
                self.off_thread(arguments, |workspace, read, _| read::read(workspace, &read)).await
            }
            Tool::Ls => {
                self.off_thread(arguments, |workspace, ls, _| search::ls(workspace, &ls)).await
            }
            Tool::Grep => {
                self.off_thread(arguments, |workspace, grep, stop| {
                    search::grep(workspace, &grep, stop)
                })
                .await
            }
            Tool::Find => {
                self.off_thread(arguments, |workspace, find, stop| {
                    search::find(workspace, &find, stop)
                })
                .await
            }
            // These run here, so that none is still under way when a stopped run's workspace is closed.
            Tool::Edit => change::edit(&self.workspace, &parse(arguments)?),
            Tool::Write => change::write(&self.workspace, &parse(arguments)?),
            Tool::Bash => {
                self.shell.run(self.workspace.root(), self.secrets, &parse(arguments)?).await
            }
        }
    }

    /// Runs a tool that may take long on a thread, and tells it to stop if the run does.
    async fn off_thread<A: DeserializeOwned + Send + 'static>(
        &self,
        arguments: &Value,
        tool: fn(&Confined, A, &CancellationToken) -> Outcome,
    ) -> Outcome {
        let (workspace, arguments) = (Arc::clone(&self.workspace), parse(arguments)?);
        let stop = CancellationToken::new();
        let _stop_if_dropped = stop.clone().drop_guard();
        let work = tokio::task::spawn_blocking(move || tool(&workspace, arguments, &stop));
        work.await.map_err(|error| error.to_string())?
    }
}

fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A, String> {
    if !arguments.is_object() {
        return Err("The arguments are not a JSON object.".to_owned());
    }
    A::deserialize(arguments).map_err(|error| format!("The arguments are wrong: {error}."))
}
