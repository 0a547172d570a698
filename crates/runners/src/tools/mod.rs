//! The tools that work on a child's workspace.

mod bash;
mod change;
mod confine;
mod line_ends;
mod output;
mod read;
mod search;
mod shown;
mod specs;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subagents::{Child, Tool, ToolSpec, Touch, arguments};
use tokio_util::sync::CancellationToken;

use self::confine::{Confined, rules_unknown};
use self::shown::{FileVersions, Presenter};
use crate::ignored::{History, SharedRules};
use crate::run_files;
use crate::secrets::Secrets;

/// How the tools work.
#[derive(Debug)]
pub(crate) struct ToolOptions {
    /// The folder of runs' files.
    pub runs: PathBuf,
    /// How long one `bash` call may take.
    pub bash_timeout: Duration,
    /// The socket at which processes under `bash` find their root.
    pub root_socket: Option<PathBuf>,
}

/// What the children of one runner share of their tools.
#[derive(Debug)]
pub(crate) struct Tools {
    options: Arc<ToolOptions>,
    /// In the order of [`Tool::ALL`].
    specs: Vec<ToolSpec>,
    presenter: Arc<Presenter>,
    ignore_rules: Arc<SharedRules>,
}

/// One child's tools.
pub(crate) struct ChildTools {
    options: Arc<ToolOptions>,
    state: Arc<RunState>,
}

/// What one child's calls share, on whichever thread they run.
struct RunState {
    dir: PathBuf,
    is_resumed: bool,
    ignore_history: History,
    presenter: Arc<Presenter>,
    versions: FileVersions,
}

/// What a file tool works with.
struct Context<'a> {
    workspace: Confined,
    run: &'a RunState,
    stop: &'a CancellationToken,
}

/// What a tool tells the model, and the file that it touched.
struct Done(String, Option<Touch>);

type Outcome = Result<Done, String>;

impl Tools {
    pub fn new(options: ToolOptions, mut secrets: Secrets) -> Self {
        secrets.add_other_clients_variables();
        Self {
            specs: Tool::ALL.map(|tool| specs::of(tool, options.bash_timeout)).into(),
            options: Arc::new(options),
            presenter: Arc::new(Presenter::new(secrets)),
            ignore_rules: Arc::default(),
        }
    }

    pub fn spec(&self, tool: Tool) -> &ToolSpec {
        &self.specs[tool as usize]
    }

    /// The tools of `child`, which works in the canonical `dir`.
    pub fn open(&self, child: &Child, dir: PathBuf) -> ChildTools {
        let lineage = [child.id().clone()].into_iter().chain(child.ancestors());
        let files = lineage.map(|run| run_files::ignore_rules(&self.options.runs, &run)).collect();
        let versions = self.versions_known_before(child, &dir);
        let state = RunState {
            dir,
            is_resumed: child.task().resumed,
            ignore_history: History::new(files, Arc::clone(&self.ignore_rules)),
            presenter: Arc::clone(&self.presenter),
            versions,
        };
        ChildTools { options: Arc::clone(&self.options), state: Arc::new(state) }
    }

    /// What a resumed run knew of its files when its conversation was last written. A worktree is
    /// the run's alone, and its files' times are those of a checkout.
    fn versions_known_before(&self, child: &Child, dir: &Path) -> FileVersions {
        let versions = FileVersions::default();
        if !child.task().resumed || child.record().workspace.is_some() {
            return versions;
        }
        let conversation = run_files::conversation(&self.options.runs, child.id());
        let written = conversation.iter().filter_map(|file| file.metadata().ok()?.modified().ok());
        if let Some(last_written) = written.max() {
            let files = child.record().files;
            for path in files.read.iter().chain(&files.changed) {
                versions.note_known_at(dir.join(path), last_written);
            }
        }
        versions
    }
}

impl ChildTools {
    pub fn dir(&self) -> &Path {
        &self.state.dir
    }

    /// The workspace as the child may see it now.
    pub fn view(&self) -> Result<Confined, String> {
        Confined::new(self.dir(), &self.state.ignore_history)
    }

    /// `path` as records name it: from the workspace, if it is in there.
    pub fn show(&self, path: &str) -> String {
        let full = self.dir().join(path).canonicalize().unwrap_or_default();
        full.strip_prefix(self.dir()).map_or(path.into(), |inside| inside.to_string_lossy().into())
    }

    /// The folders from the top of the repository down to the workspace.
    pub fn project_folders(&self) -> Vec<&Path> {
        let depth = self.dir().ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
        let mut folders: Vec<_> = self.dir().ancestors().take(depth + 1).collect();
        folders.reverse();
        folders
    }

    /// Where `path` leads, if the rules of `read` let the child see that from the project's top.
    /// A link in a cloned repository must not send a model some other file of the user's.
    pub fn visible_in_project(&self, path: &Path) -> Result<PathBuf, String> {
        let project = Confined::new(self.project_folders()[0], &self.state.ignore_history)?;
        Ok(project.visible(Some(&project.show(path)))?.full)
    }

    /// Call this before the child does anything that could change an ignore rule.
    pub async fn preserve_rules(&self, child: &Child) -> Result<(), String> {
        let preserve = |run: &RunState, stop: &CancellationToken| {
            run.ignore_history.preserve(&run.dir, stop).map_err(|error| rules_unknown(&error))
        };
        self.off_thread(child, preserve).await
    }

    pub fn show_activity(&self, child: &Child, name: &str, arguments: &Value) {
        let subject = ["command", "pattern", "path"].iter().find_map(|key| arguments[key].as_str());
        child.set_activity(self.hide_keys(format!("{name} {}", subject.unwrap_or_default())));
    }

    pub fn hide_keys(&self, text: String) -> String {
        self.state.presenter.secrets().hide_in_content(text)
    }

    pub async fn call(
        &self,
        child: &Child,
        name: &str,
        arguments: &Value,
    ) -> Result<String, String> {
        let Some(tool) = name.parse().ok().filter(|&tool| child.task().tools.contains(tool)) else {
            return Err(format!("You have no tool `{name}`."));
        };
        self.show_activity(child, tool.name(), arguments);
        let outcome = self.run(child, tool, arguments).await;
        let Done(text, touch) = outcome.map_err(|text| self.hide_keys(text))?;
        touch.inspect(|touch| child.touch(touch));
        Ok(self.hide_keys(text))
    }

    async fn run(&self, child: &Child, tool: Tool, arguments: &Value) -> Outcome {
        if matches!(tool, Tool::Edit | Tool::Write | Tool::Bash) {
            self.preserve_rules(child).await?;
        }
        match tool {
            Tool::Read => self.look(child, arguments, read::read).await,
            Tool::Grep => self.look(child, arguments, search::grep).await,
            Tool::Find => self.look(child, arguments, search::find).await,
            Tool::Ls => self.look(child, arguments, search::ls).await,
            Tool::Edit => {
                self.file_tool(child, arguments::parse(arguments.clone())?, change::edit).await
            }
            Tool::Write => {
                self.file_tool(child, arguments::parse(arguments.clone())?, change::write).await
            }
            Tool::Bash => {
                // What the child's own command changes is not another program's work.
                let current = self.state.versions.current();
                let command = arguments::parse(arguments.clone())?;
                let outcome = bash::run(child, &self.options, &self.state, &command).await;
                for path in current {
                    self.state.versions.note_current(&path);
                }
                outcome
            }
        }
    }

    /// Runs a tool that changes nothing.
    async fn look<A: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        child: &Child,
        arguments: &Value,
        tool: fn(&Context<'_>, &A) -> Outcome,
    ) -> Outcome {
        let (arguments, stray) = arguments::parse_known(arguments.clone())?;
        let Done(mut text, touch) = self.file_tool(child, arguments, tool).await?;
        text.extend(stray.map(|stray| format!("\n[ignored: {stray}]")));
        Ok(Done(text, touch))
    }

    async fn file_tool<A: Send + 'static>(
        &self,
        child: &Child,
        arguments: A,
        tool: fn(&Context<'_>, &A) -> Outcome,
    ) -> Outcome {
        let work = move |run: &RunState, stop: &CancellationToken| {
            let workspace = Confined::new(&run.dir, &run.ignore_history)?;
            tool(&Context { workspace, run, stop }, &arguments)
        };
        self.off_thread(child, work).await
    }

    /// Runs `work` on a thread, and tells it to stop if the run does. The run waits for it, so
    /// that no write is under way when its workspace is closed.
    async fn off_thread<T: Send + 'static>(
        &self,
        child: &Child,
        work: impl FnOnce(&RunState, &CancellationToken) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let state = Arc::clone(&self.state);
        let stop = CancellationToken::new();
        let _stop_if_dropped = stop.clone().drop_guard();
        let thread = tokio::task::spawn_blocking(move || work(&state, &stop));
        child.spawn_awaited(thread).await.flatten().map_err(|error| error.to_string())?
    }
}
