//! Who answers this process's spawns, and how its descendants find it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use runners::ParentLink;
use selector_core::{Refusal, RefusalKind, SpawnSelectionProvider};
use selector_tui::Screen;
use subagents::{Manager, Tool, ToolSet};

use crate::app::App;
use crate::args::{AskArgs, GateArgs, ProposalArgs, RunnerKind};
use crate::socket::{RootSocket, Uplink};

pub type Provider = Arc<dyn SpawnSelectionProvider>;

/// Where the operator can be asked.
#[derive(Clone, Debug)]
pub enum Operator {
    Here,
    AtConsole,
    Absent(Refusal),
}

impl Operator {
    pub fn of(ask: &AskArgs, json: bool) -> Self {
        let why = match ask {
            AskArgs { console: true, .. } => return Self::AtConsole,
            AskArgs { no_ask: true, .. } => "--no-ask forbids the form",
            _ if json => "--json never opens the form",
            _ if Screen::is_available() => return Self::Here,
            _ => "there is no terminal for the form",
        };
        let remedy = "pass --choose MODEL:LEVEL, add a [[policy]] rule, or pass --console with `spawngate console` running";
        Self::Absent(Refusal::new(
            RefusalKind::NoTerminal,
            format!("nobody can choose a model: {why}; {remedy}"),
        ))
    }
}

/// This process's place among spawngate processes: under a root, or a root itself.
#[derive(Debug)]
pub struct Standing {
    parent: Option<ParentLink>,
    /// To the root if there is one, and else to the console.
    uplink: Uplink,
    socket: Option<RootSocket>,
}

impl Standing {
    pub fn of(app: &App) -> Self {
        let parent = app.parent.clone();
        let uplink = parent
            .clone()
            .map_or_else(|| Uplink::to_console(app.paths.console_socket()), Uplink::to_root);
        Self { parent, uplink, socket: None }
    }

    pub fn is_inherited(&self) -> bool {
        self.parent.is_some()
    }

    /// The spec to propose. Under a root, an answer in advance is a mere proposal.
    pub fn proposed_model<'a>(
        &self,
        gate: &'a GateArgs,
        proposal: &'a ProposalArgs,
    ) -> Option<&'a String> {
        gate.choose.as_ref().filter(|_| self.is_inherited()).or(proposal.model.as_ref())
    }

    /// The socket at which processes under this one's children are to ask.
    pub fn root_socket(&mut self) -> anyhow::Result<PathBuf> {
        if let Some(parent) = &self.parent {
            return Ok(parent.socket.clone());
        }
        let socket = RootSocket::bind()
            .context("there is no socket for descendants to ask at; check TMPDIR")?;
        Ok(self.socket.insert(socket).path())
    }

    /// Like [`root_socket`](Self::root_socket), unless the children can start no process.
    pub fn root_socket_for(
        &mut self,
        runner: RunnerKind,
        tools: ToolSet,
    ) -> anyhow::Result<Option<PathBuf>> {
        (runner == RunnerKind::Pi || tools.contains(Tool::Bash))
            .then(|| self.root_socket())
            .transpose()
    }

    /// The root if there is one. Otherwise the policy with `choose`, and then the operator, who is
    /// asked through `form` if they are here.
    pub fn provider(
        &self,
        app: &App,
        choose: Option<&String>,
        operator: &Operator,
        form: impl FnOnce() -> Provider,
    ) -> Provider {
        if self.is_inherited() {
            return Arc::new(self.uplink.clone());
        }
        let policy = app.rules.policy(choose);
        Arc::new(match operator {
            Operator::Here => policy.or_ask(form()),
            Operator::AtConsole => policy.or_ask(self.uplink.clone()),
            Operator::Absent(refusal) => policy.or_ask(refusal.clone()),
        })
    }

    /// Like [`provider`](Self::provider), for a process that never has the terminal.
    pub fn remote_provider(&self, app: &App, choose: Option<&String>) -> Provider {
        self.provider(app, choose, &Operator::AtConsole, || Arc::new(self.uplink.clone()))
    }

    /// Starts to serve descendants, and to report runs to the root, or to the console if `to_console`.
    pub fn connect(&mut self, app: &App, manager: &Manager, to_console: bool) {
        if let Some(socket) = &mut self.socket {
            socket.serve(manager.clone(), &app.settings);
        }
        if to_console || self.is_inherited() {
            self.uplink.mirror(manager);
        }
    }

    /// Stops every run, and lets the last reports go out.
    pub async fn shut_down(self, manager: &Manager) {
        manager.shutdown().await;
        self.uplink.flush().await;
    }
}
