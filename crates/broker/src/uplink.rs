//! A process's line to the console or to its root: asking there, and reporting runs there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_channel::{Receiver, Sender};
use indexmap::IndexMap;
use parking_lot::Mutex;
use selector_core::{
    Answer, Choice, Refusal, RefusalKind, RunId, SelectionRequest, SpawnSelectionProvider,
    async_trait,
};
use subagents::{Event, Files, Record};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::client::{Client, Naming, Silence};
use crate::protocol::{About, Ask, Reply, Request, RequestFrame};
use crate::{Order, RunNews};

/// A console that has stopped reading must not keep this process from exiting.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a process with live runs looks for a console that has started since.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

type OrderFor = (RunId, Order);

/// The line from a broker to the one above it.
#[derive(Clone, Debug)]
pub struct Uplink(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    socket: PathBuf,
    /// The run that this process is under, if the other end is a root.
    parent: Option<RunId>,
    state: Mutex<State>,
    orders: (Sender<OrderFor>, Receiver<OrderFor>),
    closing: CancellationToken,
    tasks: TaskTracker,
}

#[derive(Debug, Default)]
struct State {
    client: Option<Client>,
    /// The latest of each live run, for a console that starts later.
    live: IndexMap<RunId, RunNews>,
    /// The live runs that a root has been asked about. It knows no others.
    adopted: HashSet<RunId>,
}

impl Uplink {
    /// The line to the console that listens at `socket`, or may later.
    pub fn to_console(socket: PathBuf) -> Self {
        Self::new(socket, None)
    }

    /// The line to the root that listens at `socket`, for a process under its run `parent`.
    pub fn to_root(socket: PathBuf, parent: RunId) -> Self {
        Self::new(socket, Some(parent))
    }

    fn new(socket: PathBuf, parent: Option<RunId>) -> Self {
        Self(Arc::new(Shared {
            socket,
            parent,
            state: Mutex::default(),
            orders: async_channel::unbounded(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }))
    }

    pub(crate) fn parent(&self) -> Option<&RunId> {
        self.0.parent.as_ref()
    }

    pub(crate) fn socket(&self) -> &Path {
        &self.0.socket
    }

    /// What the other end tells this process's runs.
    pub(crate) fn orders(&self) -> Receiver<OrderFor> {
        self.0.orders.1.clone()
    }

    pub(crate) fn report(&self, mut news: RunNews) {
        let id = news.event.run_id().clone();
        let mut state = self.0.state.lock();
        let is_wanted = self.0.parent.is_none() || state.adopted.contains(&id);
        // Connecting first, since that sends the live runs as they were.
        let client =
            is_wanted.then(|| state.client.clone().unwrap_or_else(|| self.connect(&mut state)));
        match &mut news.event {
            Event::Finished { run } => {
                // The answer has gone as text already, and may be larger than a message.
                let run = Arc::make_mut(run);
                run.result = None;
                run.files = Files::default();
                state.live.shift_remove(&id);
                state.adopted.remove(&id);
            }
            Event::Updated { .. } if self.0.parent.is_none() => {
                state.live.insert(id, news.clone());
            }
            _ => {}
        }
        if let Some(client) = client.filter(|client| !client.outbox().is_closed()) {
            client.outbox().send_event(&news.event, &RequestFrame::from(&news));
        }
    }

    /// Asks the root whether `run` may send a request. The root is told its cost first, so one
    /// that is suspended holds the run up and is never outspent.
    pub(crate) async fn check_with_root(&self, run: &Record) -> Result<(), Refusal> {
        if !self.0.state.lock().adopted.contains(&run.id) {
            return Ok(());
        }
        self.report(Event::Updated { run: Arc::new(run.clone()) }.into());
        let check = Request::Check(About { run: run.id.clone() });
        match self
            .client()
            .call(check.into(), Naming::Required)
            .await
            .map_err(|silence| self.explain(&silence))?
        {
            Reply::Proceed { .. } => Ok(()),
            Reply::Stop { message } => Err(Refusal::new(RefusalKind::LimitReached, message)),
            other => Err(refusal_in(other)),
        }
    }

    /// The answer is only a claim. This process's own gate validates it.
    pub(crate) async fn ask(
        &self,
        request: &SelectionRequest,
        resumes_on: Option<Choice>,
    ) -> Result<Result<Answer, Refusal>, Silence> {
        let mut ask = Box::new(Ask::from(request));
        if let Some(outer) = &self.0.parent {
            let adopted = &mut self.0.state.lock().adopted;
            if ask.parent_run.as_ref().is_some_and(|parent| adopted.contains(parent)) {
                // The root knows these ancestors, and would count them twice.
                ask.ancestry = None;
            } else {
                ask.parent_run = Some(outer.clone());
            }
            adopted.insert(request.run.clone());
        }
        let mut frame = RequestFrame::from(Request::Ask(ask));
        frame.resumes_on = resumes_on;
        frame.relayed = true;
        let naming = if self.0.parent.is_some() { Naming::Required } else { Naming::Optional };
        Ok(match self.client().call(frame, naming).await? {
            Reply::Chosen(choice) => Ok(Answer::Chosen(choice)),
            Reply::Cancelled => Ok(Answer::Cancelled),
            other => Err(refusal_in(other)),
        })
    }

    /// Lets the last reports go out.
    pub(crate) async fn close(&self) {
        self.hang_up();
        self.0.tasks.close();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.0.tasks.wait()).await;
    }

    pub(crate) fn hang_up(&self) {
        self.0.closing.cancel();
        self.0.state.lock().client.iter().for_each(|client| client.outbox().close());
    }

    fn client(&self) -> Client {
        let mut state = self.0.state.lock();
        let open = state.client.clone().filter(|client| !client.outbox().is_closed());
        open.unwrap_or_else(|| self.connect(&mut state))
    }

    fn connect(&self, state: &mut State) -> Client {
        let client = Client::connect(self.0.socket.clone(), self.0.orders.0.clone(), &self.0.tasks);
        for news in state.live.values() {
            client.outbox().send_event(&news.event, &RequestFrame::from(news));
        }
        let (uplink, lost) = (self.clone(), client.clone());
        tokio::spawn(self.0.closing.clone().run_until_cancelled_owned(uplink.outlive(lost)));
        state.client.insert(client).clone()
    }

    /// A run can do without its console, and shows in the next one. It does not outlive its root.
    async fn outlive(self, client: Client) {
        client.ended().await;
        if self.0.parent.is_some() {
            // A run that is still asking should end as refused, which takes it a moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            for run in self.0.state.lock().adopted.iter().cloned() {
                let _ = self.0.orders.0.try_send((run, Order::Stop));
            }
            return;
        }
        tokio::time::sleep(RECONNECT_INTERVAL).await;
        let mut state = self.0.state.lock();
        // An open form must not keep waking its process. Its run's next news looks for a console.
        let is_at_work = |news: &RunNews| matches!(&news.event, Event::Updated { run } if run.started_at.is_some());
        if state.client.take_if(|latest| latest.outbox().is(client.outbox())).is_some()
            && state.live.values().any(is_at_work)
        {
            self.connect(&mut state);
        }
    }

    pub(crate) fn explain(&self, silence: &Silence) -> Refusal {
        let socket = self.0.socket.display();
        let who = if self.0.parent.is_some() { "root" } else { "console" };
        let (kind, message) = match silence {
            Silence::Unreachable(error) if self.0.parent.is_some() => (
                RefusalKind::NoProvider,
                format!(
                    "the root at {socket} cannot be reached ({error}); unset SPAWNGATE_PARENT to start a tree of your own"
                ),
            ),
            Silence::Unreachable(_) => (
                RefusalKind::NoProvider,
                format!(
                    "no console is running at {socket}; start `spawngate console`, or add a [[policy]] rule"
                ),
            ),
            Silence::Unheard | Silence::Closed => (
                RefusalKind::ChooserClosed,
                format!(
                    "the {who} gave no answer: it closed before a model was chosen; start it again and spawn anew"
                ),
            ),
            Silence::Garbled(why) => {
                (RefusalKind::ChooserClosed, format!("the {who} gave no answer: {why}"))
            }
        };
        Refusal::new(kind, message)
    }
}

fn refusal_in(reply: Reply) -> Refusal {
    match reply {
        Reply::Refused(refusal) => refusal,
        _ => crate::protocol::bad_message("the other end's reply is no answer to the question"),
    }
}

#[async_trait]
impl SpawnSelectionProvider for Uplink {
    async fn select(&self, request: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        self.ask(&request, None).await.unwrap_or_else(|silence| Err(self.explain(&silence)))
    }

    /// A resumed run spends the root's money too.
    async fn readmit(
        &self,
        request: Arc<SelectionRequest>,
        stored: &Choice,
    ) -> Result<(), Refusal> {
        let answer = self.ask(&request, Some(stored.clone())).await;
        match answer.map_err(|silence| self.explain(&silence))?? {
            Answer::Chosen(_) => Ok(()),
            Answer::Cancelled => Err(Refusal::new(
                RefusalKind::ChooserClosed,
                "its parent has stopped; resume it from outside",
            )),
        }
    }
}
