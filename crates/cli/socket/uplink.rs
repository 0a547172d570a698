//! The client: asks a console or a root, and reports runs to it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_channel::Receiver;
use parking_lot::Mutex;
use runners::ParentLink;
use selector_core::{
    Answer, Choice, Refusal, RefusalKind, RunId, SelectionRequest, SpawnSelectionProvider,
    async_trait,
};
use subagents::{Event, Files, Manager, Record};
use tokio_util::task::TaskTracker;

use super::address;
use super::peer::Peer;
use super::protocol::{FromClient, FromServer};

/// A console that has stopped reading must not keep this process from exiting.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Uplink(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    socket: PathBuf,
    /// The run that this process is under, if the other end is a root.
    parent: Option<RunId>,
    links: Mutex<HashMap<RunId, Link>>,
    /// For stopping and steering at the other end's word.
    manager: OnceLock<Manager>,
    tasks: TaskTracker,
}

/// One run's connection.
#[derive(Clone, Debug)]
struct Link {
    peer: Peer<FromServer, FromClient>,
    answers: Receiver<Result<Answer, Refusal>>,
}

impl Uplink {
    pub fn to_console(socket: PathBuf) -> Self {
        Self::new(socket, None)
    }

    pub fn to_root(link: ParentLink) -> Self {
        Self::new(link.socket, Some(link.run))
    }

    fn new(socket: PathBuf, parent: Option<RunId>) -> Self {
        Self(Arc::new(Shared {
            socket,
            parent,
            links: Mutex::default(),
            manager: OnceLock::new(),
            tasks: TaskTracker::new(),
        }))
    }

    /// Reports `manager`'s runs, and lets the other end stop and steer them.
    pub fn mirror(&self, manager: &Manager) {
        self.0.manager.get_or_init(|| manager.clone());
        let (shared, events) = (Arc::clone(&self.0), manager.subscribe());
        self.0.tasks.spawn(async move {
            while let Some(event) = events.next().await {
                shared.report(event);
            }
        });
    }

    pub async fn flush(&self) {
        self.0.tasks.close();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.0.tasks.wait()).await;
    }
}

impl Shared {
    fn report(self: &Arc<Self>, event: Event) {
        let id = event.run_id().clone();
        let mut links = self.links.lock();
        // A root knows only the runs that have asked it.
        if self.parent.is_none() && !links.contains_key(&id) {
            links.insert(id.clone(), self.connect(&id));
        }
        let Some(Link { peer, .. }) = links.get(&id) else { return };
        if let Event::Finished { run } = event {
            // The answer has gone as text already, and may be larger than a message.
            let mut run = Record::clone(&run);
            (run.result, run.files) = (None, Files::default());
            peer.send(Event::Finished { run: run.into() }.into());
            peer.close();
            links.remove(&id);
        } else {
            peer.send(event.into());
        }
    }

    fn connect(self: &Arc<Self>, id: &RunId) -> Link {
        let (peer, pump) = Peer::new();
        let (answer, answers) = async_channel::unbounded();
        let (shared, id, link) =
            (Arc::clone(self), id.clone(), Link { peer: peer.clone(), answers });
        self.tasks.spawn(async move {
            let stream = match address::connect(&shared.socket).await {
                Ok(stream) => stream,
                Err(error) => {
                    peer.close();
                    return drop(answer.try_send(Err(shared.unreachable(&error))));
                }
            };
            tokio::join!(pump.run(stream), shared.obey(&id, &peer, &answer));
        });
        link
    }

    async fn obey(
        &self,
        id: &RunId,
        peer: &Peer<FromServer, FromClient>,
        answers: &async_channel::Sender<Result<Answer, Refusal>>,
    ) {
        let run = || self.manager.get()?.find(id);
        let mut approved = false;
        let why = loop {
            let answer = match peer.next().await {
                Some(Ok(FromServer::Chosen(choice))) => Ok(Answer::Chosen(choice)),
                Some(Ok(FromServer::Cancelled)) => Ok(Answer::Cancelled),
                Some(Ok(FromServer::Refused(refusal))) => Err(refusal),
                Some(Ok(FromServer::Stop)) => {
                    run().inspect(subagents::RunHandle::stop);
                    continue;
                }
                Some(Ok(FromServer::Steer { message })) => {
                    run().map(|run| run.steer(message));
                    continue;
                }
                Some(Err(why)) => break why,
                None => {
                    break "it closed before a model was chosen; start it again and spawn anew"
                        .to_owned();
                }
            };
            approved |= matches!(answer, Ok(Answer::Chosen(_)));
            let _ = answers.try_send(answer);
        };
        peer.close();
        let who = if self.parent.is_some() { "root" } else { "console" };
        let _ = answers.try_send(Err(Refusal::new(
            RefusalKind::ChooserClosed,
            format!("the {who} gave no answer: {why}"),
        )));
        // A run can do without its console, but does not outlive its root.
        run().filter(|_| approved && self.parent.is_some()).inspect(subagents::RunHandle::stop);
    }

    fn unreachable(&self, error: &std::io::Error) -> Refusal {
        let socket = self.socket.display();
        let message = if self.parent.is_some() {
            format!(
                "the root at {socket} cannot be reached ({error}); unset {} to start a tree of your own",
                ParentLink::VARIABLE
            )
        } else {
            format!(
                "no console is running at {socket}; start `spawngate console`, or answer with --choose or a [[policy]] rule"
            )
        };
        Refusal::new(RefusalKind::NoProvider, message)
    }
}

/// The answer is only a claim. This process's own gate validates it.
#[async_trait]
impl SpawnSelectionProvider for Uplink {
    async fn select(&self, request: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        self.ask(request, None).await
    }

    /// A resumed run spends the root's money too.
    async fn readmit(
        &self,
        request: Arc<SelectionRequest>,
        stored: &Choice,
    ) -> Result<(), Refusal> {
        if self.0.parent.is_some()
            && self.ask(request, Some(stored.clone())).await? == Answer::Cancelled
        {
            return Err(Refusal::new(
                RefusalKind::ChooserClosed,
                "its parent has stopped; resume it from outside",
            ));
        }
        Ok(())
    }
}

impl Uplink {
    async fn ask(
        &self,
        request: Arc<SelectionRequest>,
        resumes_on: Option<Choice>,
    ) -> Result<Answer, Refusal> {
        let link = {
            let mut links = self.0.links.lock();

            // A console may have started since this run first looked for one.
            let open = links.get(&request.run).filter(|link| !link.peer.is_closed()).cloned();
            let link = open.unwrap_or_else(|| self.0.connect(&request.run));
            links.insert(request.run.clone(), link.clone());
            link
        };
        link.peer.send(FromClient { ask: Some(request), resumes_on, report: None });
        // If this future is dropped, the run has ended, and its last report withdraws the request.
        link.answers.recv().await.unwrap_or(Ok(Answer::Cancelled))
    }
}
