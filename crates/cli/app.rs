//! What every command starts from, and the runners and managers that are built of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use broker::{Bounds, Broker};
use runners::{NativeOptions, NativeRunner, ParentLink, PiOptions, PiRunner, Worktrees};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use selector_core::{Catalogue, Refusal, RefusalKind, Root};
use subagents::{Agents, Manager, ManagerBuilder, Runner, Tool, ToolSet};

use crate::answering::{RootSocket, parent_link};
use crate::args::{GateArgs, Grant, ProposalArgs, RunnerKind};
use crate::output;
use crate::paths::Paths;
use crate::project::Project;
use crate::settings::{Layers, Rules, Settings};

#[derive(Debug)]
pub struct App {
    pub dir: PathBuf,
    pub paths: Paths,
    pub project: Project,
    pub layers: Layers,
    pub settings: Settings,
    pub rules: Rules,
    /// The run that this process is under, if it is.
    pub parent: Option<ParentLink>,
}

impl App {
    pub fn load(gate: &GateArgs) -> anyhow::Result<Self> {
        Self::load_in(Paths::find()?, None, gate)
    }

    /// `dir` is by default the working directory.
    pub fn load_in(paths: Paths, dir: Option<PathBuf>, gate: &GateArgs) -> anyhow::Result<Self> {
        let dir = dir.map_or_else(std::env::current_dir, Ok);
        let app = Self::load_quietly(paths, &dir.context("the working directory is gone")?, gate)?;
        app.layers.warnings.iter().for_each(output::note);
        Ok(app)
    }

    pub fn load_quietly(paths: Paths, dir: &Path, gate: &GateArgs) -> anyhow::Result<Self> {
        let project = Project::around(dir, &paths)?;
        let layers = Layers::load(&paths, &project, &gate.set)?;
        let settings = layers.resolve()?;
        let rules =
            gate.policy.as_deref().map_or_else(|| Ok(layers.rules(&settings)), Rules::from_file)?;
        Ok(Self {
            dir: dir.to_owned(),
            paths,
            project,
            layers,
            settings,
            rules,
            parent: parent_link()?,
        })
    }

    /// The policy, with `choose` as its answer in advance, and the limits.
    pub fn broker_rules(&self, choose: Option<&String>) -> broker::Rules {
        let max_daily_cost = self.settings.max_daily_cost.map(|limit| limit.0);
        broker::Rules {
            policy: self.rules.policy(choose),
            bounds: Bounds { limits: self.settings.limits(), max_daily_cost },
            preferences: self.settings.preferences(),
            popup: self.settings.popup,
        }
    }

    /// Catches a rule that names no model on offer before anything is spent. Under a root, this
    /// process's rules have no say.
    pub fn check_rules_for(&self, host: &str, catalogue: &Catalogue) -> Result<(), Refusal> {
        if self.parent.is_some() { Ok(()) } else { self.rules.check_models(host, catalogue) }
    }

    /// The spec to propose. Under a root, an answer in advance is a mere proposal.
    pub fn proposed_model<'a>(
        &self,
        gate: &'a GateArgs,
        proposal: &'a ProposalArgs,
    ) -> Option<&'a String> {
        gate.choose.as_ref().filter(|_| self.parent.is_some()).or(proposal.model.as_ref())
    }

    /// The built-in agents, then the user's, then the project's. Broken files are named on stderr.
    pub fn agents(&self) -> Agents {
        let mut agents = Agents::default();
        let own = self.paths.agent_dirs();
        own.iter().flat_map(|dir| agents.load(dir)).for_each(output::note);
        for dir in self.project.agent_dirs().iter().filter(|dir| !own.contains(dir)) {
            if self.project.is_trusted {
                agents.load(dir).into_iter().for_each(output::note);
            } else {
                agents.withhold(dir, &self.project.untrusted_message());
            }
        }
        agents
    }

    pub fn tools(&self, allowed: &[Grant]) -> ToolSet {
        let from_settings =
            if allowed.contains(&Grant::None) { ToolSet::NONE } else { self.settings.allow };
        ToolSet::READ_ONLY
            | from_settings
            | allowed.iter().filter_map(|grant| grant.tool()).collect()
    }

    /// The socket for descendants, unless children with `tools` can start no process.
    pub async fn root_socket_for(
        &self,
        broker: &Broker,
        runner: RunnerKind,
        tools: ToolSet,
    ) -> anyhow::Result<Option<RootSocket>> {
        if runner != RunnerKind::Pi && !tools.contains(Tool::Bash) {
            return Ok(None);
        }
        RootSocket::open(self, broker).await.map(Some)
    }

    pub async fn runner(
        &self,
        kind: RunnerKind,
        root_socket: Option<&RootSocket>,
    ) -> anyhow::Result<Arc<dyn Runner>> {
        if kind == RunnerKind::Pi {
            let runner = self.pi_runner(root_socket);
            self.load_pis_models(&runner).await?;
            return Ok(runner);
        }
        let root_socket = root_socket.map(|socket| socket.path.clone());
        let settings = &self.settings;
        let mut options = NativeOptions::new(self.paths.runs());
        (options.stream_timeout, options.max_retries) =
            (settings.stream_timeout.0, settings.max_retries);
        (options.bash_timeout, options.root_socket) = (settings.bash_timeout.0, root_socket);
        Ok(Arc::new(NativeRunner::new(self.providers().await?, options)))
    }

    /// It offers no model before [`load_pis_models`](Self::load_pis_models).
    pub fn pi_runner(&self, root_socket: Option<&RootSocket>) -> Arc<PiRunner> {
        let options = PiOptions {
            sessions: self.paths.runs(),
            agent_dir: self.paths.pi(),
            extensions: self.settings.pi_extensions.clone(),
            root_socket: root_socket.map(|socket| socket.path.clone()),
        };
        let providers = self.settings.providers.values();
        let keys = providers.filter_map(|provider| provider.api_key_env.clone());
        Arc::new(PiRunner::unloaded(options, self.settings.preferences()).hiding(keys))
    }

    pub async fn load_pis_models(&self, runner: &PiRunner) -> Result<Catalogue, Refusal> {
        let loaded = runner.load_models().await.cloned();
        loaded.map_err(|error| Refusal::new(RefusalKind::EmptyCatalogue, error.message))
    }

    pub fn manager(&self, broker: &Broker, root: Root, runner: impl Runner) -> ManagerBuilder {
        Manager::builder(root, runner)
            .under(self.parent.clone().map(|link| link.run))
            .limits(self.settings.limits())
            .dir(&self.dir)
            .store(broker.accounts().store())
            .oversight(broker.oversight(self.broker_rules(None).bounds))
    }

    /// A manager for agents, which have types, tools, worktrees and failover.
    pub fn agent_manager(
        &self,
        broker: &Broker,
        root: Root,
        runner: impl Runner,
        tools: ToolSet,
    ) -> anyhow::Result<ManagerBuilder> {
        let agents = self.agents();
        self.rules.check_agents(&agents)?;
        allow_many_open_files();
        let catalogue = runner.catalogue();
        self.check_rules_for(runner.host(), &catalogue)?;
        // A descendant's settings may be an agent's, and its root has chosen only its own pair.
        let is_used = runner.host() == "native" && !catalogue.is_empty() && self.parent.is_none();
        let summariser = self.settings.compaction_model.as_ref().filter(|_| is_used);
        let summariser = summariser.map(|spec| catalogue.answer(spec, None)).transpose();
        let manager = self
            .manager(broker, root, runner)
            .agents(agents)
            .tools(tools)
            .compaction(summariser.context("compaction_model")?);
        Ok(manager
            .failover(self.settings.failover.clone())
            .workspaces(Worktrees::new(self.paths.worktrees())))
    }
}

/// A live run holds two files and a connection, and the usual soft limit is as low as 256.
pub fn allow_many_open_files() {
    const ENOUGH: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(ENOUGH).min(ENOUGH);
    if current.is_some_and(|current| current < wanted) {
        // If it fails, a very wide tree gets an error that names the cause.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
