//! `spawngate mcp`: the agent-facing tools, on stdio.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use broker::{Broker, Operator};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use runners::PiRunner;
use rustix::termios::{LocalModes, tcgetattr};
use selector_core::{Root, RunId};
use subagents::{Delegation, Runner};
use tokio::io::AsyncWriteExt;

use crate::answering;
use crate::app::App;
use crate::args::{McpArgs, RunnerKind};
use crate::exit::Exit;
use crate::signals::Termination;

/// Hosts give up on a call that is silent for about a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
/// How long quick calls get to finish once the host has closed its end.
const GRACE: Duration = Duration::from_millis(200);

pub async fn main(args: McpArgs) -> anyhow::Result<Exit> {
    let app = Box::new(App::load(&args.gate)?);
    let operator = if host_is_interactive() {
        answering::operator_anywhere(&app.paths)?
    } else {
        Operator::AtConsole
    };
    let broker = Broker::new(answering::wiring(&app.paths, &args.gate, operator.clone())?);
    let kind = args.child.runner.unwrap_or_default();
    let tools = app.tools(&args.child.allow);
    let root_socket = app.root_socket_for(&broker, kind, tools).await?;
    // pi's start waits for its servers, and asking for its models starts another pi. Only the
    // presets in the tool's description need them before the first call.
    let is_lazy = kind == RunnerKind::Pi && app.settings.presets.is_empty();
    let lazy_pi = is_lazy.then(|| app.pi_runner(root_socket.as_ref()));
    let runner: Arc<dyn Runner> = match &lazy_pi {
        Some(runner) => Arc::<PiRunner>::clone(runner),
        None => app.runner(kind, root_socket.as_ref()).await?,
    };
    let root = Root::with(broker.provider(&app.broker_rules(args.gate.choose.as_ref()), operator));
    let session = args
        .session
        .or_else(|| from_host("SPAWNGATE_SESSION"))
        .unwrap_or_else(|| format!("mcp-{}", RunId::random()));
    let manager = app.agent_manager(&broker, root, runner, tools)?.session_name(session).build();
    broker.attach(&manager);

    let mut termination = Termination::listen()?;
    // Rmcp waits for calls under way after its input ends, and a form would stay open for nobody.
    let (input, mut feed) = tokio::io::duplex(64 << 10);
    let host_has_gone = async {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut feed).await;
        let _ = feed.shutdown().await;
        tokio::time::sleep(GRACE).await;
    };
    let serve = async {
        let server = Server { delegation: manager.delegation(), app, lazy_pi };
        let server = server.serve((input, tokio::io::stdout())).await;
        anyhow::Ok(server.context("the MCP handshake failed")?.waiting().await?)
    };
    let outcome = tokio::select! {
        ended = serve => ended.map(drop),
        () = host_has_gone => Ok(()),
        () = termination.requested() => Ok(()),
    };
    broker.shut_down().await;
    outcome.map(|()| Exit::DONE)
}

/// A variable that pi's extension sets for the session's servers.
fn from_host(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// MCP does not say whether anyone is watching. A host that has a screen reads its terminal key
/// by key, and one in print mode leaves it as the shell had it.
fn host_is_interactive() -> bool {
    let modes = std::fs::File::open("/dev/tty").ok().and_then(|terminal| tcgetattr(terminal).ok());
    // pi starts its servers without a terminal.
    from_host("SPAWNGATE_WINDOW").is_some()
        || modes.is_some_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

struct Server {
    delegation: Delegation,
    app: Box<App>,
    lazy_pi: Option<Arc<PiRunner>>,
}

impl Server {
    async fn call(&self, request: CallToolRequestParams) -> Result<String, String> {
        if let Some(runner) = &self.lazy_pi {
            let models = self.app.load_pis_models(runner).await;
            let checked = models.and_then(|models| self.app.check_rules_for("pi", &models));
            checked.map_err(|refusal| refusal.to_string())?;
        }
        self.delegation.call(&request.name, request.arguments.unwrap_or_default().into()).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("spawngate", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.delegation.specs().iter().cloned().map(|spec| {
            rmcp::model::Tool::new(spec.name, spec.description, rmcp::model::object(spec.schema))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.delegation.has_tool(&request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}`", request.name),
                None,
            ));
        }
        // The token also fires when the reply is sent, so it governs this call and not the child.
        let reply = tokio::select! {
            biased;
            () = context.ct.cancelled() => Err("The call was cancelled.".to_owned()),
            reply = self.call(request) => reply,
            never = keep_alive(&context) => match never {},
        };
        Ok(match reply {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]).into(),
        })
    }
}

async fn keep_alive(context: &RequestContext<RoleServer>) -> std::convert::Infallible {
    if let Some(token) = context.meta.get_progress_token() {
        for step in 1_u32.. {
            let progress = ProgressNotificationParam::new(token.clone(), step.into());
            // If the host has gone, its closed input ends everything.
            let _ = context
                .peer
                .notify_progress(progress.with_message("waiting for the operator or the subagent"))
                .await;
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }
    std::future::pending().await
}
