//! A root's server. A process under one of its children becomes a run of the root's own tree, so
//! it takes the same path through limits, admission and the gate as any other.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use selector_core::{
    Catalogue, Needs, Preferences, Refusal, RefusalKind, SelectionRequest, async_trait,
};
use subagents::{
    Child, ErrorKind, Event, External, Manager, Record, RunError, Runner, Status, Usage,
};
use tempfile::TempDir;
use tokio::net::UnixListener;

use super::address;
use super::peer::Peer;
use super::protocol::{FromClient, FromServer};
use crate::settings::Settings;

type Client = Peer<FromClient, FromServer>;

#[derive(Debug)]
pub struct RootSocket {
    dir: TempDir,
    listener: Option<UnixListener>,
}

/// What the root, and not the descendant, decides about a request's catalogue.
#[derive(Clone)]
struct Terms {
    preferences: Preferences,
    needs_price: bool,
}

impl RootSocket {
    pub fn bind() -> io::Result<Self> {
        let mut socket = Self { dir: TempDir::with_prefix("spawngate-")?, listener: None };
        socket.listener = Some(address::listen(&socket.path())?);
        Ok(socket)
    }

    pub fn path(&self) -> PathBuf {
        self.dir.path().join("root.sock")
    }

    pub fn serve(&mut self, manager: Manager, settings: &Settings) {
        let Some(listener) = self.listener.take() else { return };
        let terms =
            Terms { preferences: settings.preferences(), needs_price: settings.max_cost.is_some() };
        tokio::spawn(async move {
            loop {
                let client = Client::on(address::accept(&listener).await);
                let (manager, terms) = (manager.clone(), terms.clone());
                tokio::spawn(async move {
                    if let Some(last) = adopt(&manager, terms, &client).await {
                        client.send(last);
                    }
                    client.close();
                });
            }
        });
    }
}

impl Terms {
    /// The root's rules name its own presets, so a descendant must not be able to redefine them.
    fn apply(&self, request: Arc<SelectionRequest>) -> SelectionRequest {
        let mut request = Arc::unwrap_or_clone(request);
        let Preferences { scoped_models, default_model, .. } =
            request.catalogue.preferences().clone();
        let preferences = Preferences { scoped_models, default_model, ..self.preferences.clone() };
        let is_ours = matches!(request.host.as_str(), "native" | "pi");
        if is_ours {
            // Each of these ancestors has asked the root too. A host's own subagents are known only to its hook.
            request.ancestry.clear();
        }
        let price = self.needs_price && is_ours;
        request.catalogue = request
            .catalogue
            .with_preferences(preferences)
            .suited_to(Needs { price, ..Needs::default() });
        request
    }
}

/// Sees one run through, and returns the last word for its process.
async fn adopt(manager: &Manager, terms: Terms, client: &Client) -> Option<FromServer> {
    let refuse =
        |why: String| Some(FromServer::Refused(Refusal::new(RefusalKind::NoProvider, why)));
    let (request, resumes_on) = match client.next().await? {
        Ok(FromClient { ask: Some(request), resumes_on, .. }) if request.parent_run.is_some() => {
            (terms.apply(request), resumes_on)
        }
        Ok(_) => return refuse("a root takes only an `ask` that has a `parent_run`".to_owned()),
        Err(why) => return refuse(why),
    };
    let runner = Arc::new(Remote {
        client: client.clone(),
        catalogue: request.catalogue.clone(),
        terms,
        is_resumed: resumes_on.is_some(),
    });
    let run = match manager.spawn_external(External { request, resumes_on, runner, stored: false })
    {
        Ok(run) => run,
        Err(error) => return refuse(format!("the root cannot take this run: {error}")),
    };
    tokio::select! {
        // Once the run has started, what the client sends is its runner's to read.
        biased;
        _ = run.started() => {}
        () = async { while let Some(Ok(_)) = client.next().await {} } => run.stop(),
    }
    let record = run.finished().await;
    Some(match record.error {
        _ if record.started_at.is_some() => FromServer::Stop,
        Some(RunError { kind: ErrorKind::Refused(kind), message }) => {
            FromServer::Refused(Refusal::new(kind, message))
        }
        _ => FromServer::Cancelled,
    })
}

/// Stands in for a run in another process.
struct Remote {
    client: Client,
    catalogue: Catalogue,
    terms: Terms,
    is_resumed: bool,
}

#[async_trait]
impl Runner for Remote {
    fn catalogue(&self) -> Catalogue {
        self.catalogue.clone()
    }

    async fn run(&self, mut child: Child) -> Result<String, RunError> {
        self.client.send(FromServer::Chosen(child.approval().choice().clone()));
        let mut counted = (!self.is_resumed).then(<(Usage, f64)>::default);
        let mut told_to_stop = None;
        loop {
            let message = tokio::select! {
                biased;
                message = self.client.next() => message.and_then(Result::ok),
                message = child.steered() => {
                    self.client.send(FromServer::Steer { message });
                    continue;
                }
                error = child.over_budget(), if told_to_stop.is_none() => {
                    self.client.send(FromServer::Stop);
                    told_to_stop = Some(error);
                    continue;
                }
            };
            let gone = || RunError::new(ErrorKind::Interrupted, "its process ended before it did");
            match message.ok_or_else(gone)? {
                FromClient { ask: Some(request), .. } => {
                    let is_last = |message: &FromClient| {
                        matches!(message.report, Some(Event::Finished { .. }))
                    };
                    let withdrawn = async {
                        while self
                            .client
                            .next()
                            .await
                            .and_then(Result::ok)
                            .is_some_and(|message| !is_last(&message))
                        {}
                    };
                    let chosen = tokio::select! {
                        chosen = child.ask_again(self.terms.apply(request)) => chosen,
                        () = withdrawn => return Err(gone()),
                    };
                    self.client.send(match chosen {
                        Ok(true) => FromServer::Chosen(child.approval().choice().clone()),
                        Ok(false) => FromServer::Cancelled,
                        Err(refusal) => FromServer::Refused(refusal),
                    });
                }
                FromClient { report: Some(Event::Updated { run }), .. } => {
                    follow(&child, &run, &mut counted);
                }
                FromClient { report: Some(Event::Text { text, .. }), .. } => child.emit_text(&text),
                FromClient { report: Some(Event::Notice { message, .. }), .. } => {
                    child.emit_notice(message);
                }
                FromClient { report: Some(Event::Finished { run }), .. } => {
                    follow(&child, &run, &mut counted);
                    match (run.status, run.error.clone().or(told_to_stop.take())) {
                        (Status::Completed, _) => return Ok(String::new()),
                        (_, Some(error)) => return Err(error),
                        (_, None) => {
                            child.stop();
                            std::future::pending::<()>().await;
                        }
                    }
                }
                FromClient { .. } => {}
            }
        }
    }
}

/// Brings the stand-in up to date with `real`. `counted` is the usage and cost passed on so far.
fn follow(child: &Child, real: &Record, counted: &mut Option<(Usage, f64)>) {
    // What a resumed run had used before its first report was spent in another tree.
    let counted = counted.get_or_insert((real.usage, real.cost.unwrap_or(0.0)));
    let used = real.usage.since(&counted.0);
    if used.total() > 0 {
        child.add_usage(used, real.cost.map(|cost| (cost - counted.1).max(0.0)));
        *counted = (real.usage, real.cost.unwrap_or(counted.1));
    }
    if let Some(activity) = real.activity.clone().filter(|_| real.started_at.is_some()) {
        child.set_activity(activity);
    }
}
