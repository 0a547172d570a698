//! A descendant in another process, as a run of its root's own tree. So it takes the same path
//! through limits, admission and the gate as any other, and its cost is the tree's.

use selector_core::{Answer, Choice, Refusal, SelectionRequest};
use subagents::{Child, ErrorKind, Event, External, RunError, RunHandle, Status};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::accounts::interrupted;
use crate::protocol::{Reply, bad_message};
use crate::{Broker, Clearance, ModelReply};

pub(super) struct Adopted {
    child: Child,
    handle: RunHandle,
    outcome: oneshot::Sender<Result<String, RunError>>,
    was_told_to_stop: bool,
    /// The limit that it was stopped at, if it was.
    limit: Option<RunError>,
}

/// What the root, and not the descendant, decides about a request's catalogue.
fn under_roots_rules(
    broker: &Broker,
    mut request: SelectionRequest,
) -> Result<SelectionRequest, Refusal> {
    let rules = broker.0.wiring.user.rules(&broker.0.wiring.dir)?;
    rules.apply_to(&mut request);
    request.catalogue = rules.bounds.countable(&request.catalogue, request.host.as_str());
    Ok(request)
}

impl Adopted {
    /// Takes `request` through the root's gate. `None` is a cancel.
    pub async fn new(
        broker: &Broker,
        request: SelectionRequest,
        resumes_on: Option<Choice>,
        is_stored_here: bool,
        withdrawn: &CancellationToken,
    ) -> Result<Option<Self>, Refusal> {
        let manager = broker.0.manager.get().filter(|_| request.parent_run.is_some());
        let manager = manager
            .ok_or_else(|| bad_message("a root takes only an `ask` that has a `parent_run`"))?;
        let (hand_over, started) = oneshot::channel();
        let (outcome, ended) = oneshot::channel();
        let stand_in = External::with(under_roots_rules(broker, request)?, |child| async move {
            let _ = hand_over.send(child);
            ended.await.unwrap_or_else(|_| Err(interrupted()))
        });
        let stand_in = if is_stored_here { stand_in } else { stand_in.stored_elsewhere() };
        let spawned = manager.spawn_external(stand_in.resuming(resumes_on));
        let handle = spawned
            .map_err(|error| bad_message(format!("the root cannot take this run: {error}")))?;
        tokio::select! {
            biased;
            Ok(child) = started => {
                return Ok(Some(Self { child, handle, outcome, was_told_to_stop: false, limit: None }));
            }
            _ = handle.finished() => {}
            () = withdrawn.cancelled() => handle.stop(),
        }
        match handle.finished().await.error {
            Some(RunError { kind: ErrorKind::Refused(kind), message, .. }) => {
                Err(Refusal::new(kind, message))
            }
            _ => Ok(None),
        }
    }

    pub fn answer(&self) -> Answer {
        Answer::Chosen(self.child.approval().choice().clone())
    }

    pub async fn ask_again(
        &mut self,
        broker: &Broker,
        request: SelectionRequest,
        withdrawn: &CancellationToken,
    ) -> Result<Answer, Refusal> {
        let asking = self.child.ask_again(under_roots_rules(broker, request)?);
        let is_chosen = withdrawn.run_until_cancelled(asking).await.transpose()? == Some(true);
        Ok(if is_chosen { self.answer() } else { Answer::Cancelled })
    }

    /// Waits for something that the descendant must be told.
    pub async fn next_order(&mut self) -> Reply {
        let may_stop = !self.was_told_to_stop;
        let limit = tokio::select! {
            biased;
            error = self.child.over_budget(), if may_stop => Some(error),
            _ = self.handle.finished(), if may_stop => None,
            message = self.child.steered() => return Reply::Steer { message },
        };
        let message = limit.as_ref().map(|error| error.message.clone()).unwrap_or_default();
        self.was_told_to_stop = true;
        self.limit = limit;
        Reply::Stop { message }
    }

    pub async fn check(&self) -> Clearance {
        match self.child.check_budget().await {
            Err(refusal) => Clearance::Stop(refusal.message),
            Ok(()) if self.was_told_to_stop => Clearance::Stop("its root has stopped it".into()),
            Ok(()) => Clearance::Proceed {
                pair: self.child.approval().pair().clone(),
                steering: Vec::new(),
            },
        }
    }

    pub fn count(&self, reply: &ModelReply) -> bool {
        let price = self.child.approval().model().cost;
        self.child.add_usage(reply.usage, reply.cost_at(price));
        reply.model.iter().for_each(|model| self.child.note_reply(reply.purpose, model.as_str()));
        self.child.record().mismatch
    }

    /// Shows in the root's tree what the descendant is doing.
    pub fn show(&self, event: &Event) {
        match event {
            Event::Text { text, .. } => self.child.emit_text(text),
            Event::Notice { message, .. } => self.child.emit_notice(message.clone()),
            Event::Updated { run } | Event::Finished { run } => {
                if let Some(activity) = run.activity.clone().filter(|_| run.started_at.is_some()) {
                    self.child.set_activity(activity);
                }
                if let Some(ran) =
                    run.ran.last().filter(|_| run.mismatch && !self.child.record().mismatch)
                {
                    self.child.note_mismatch(ran.clone());
                }
            }
            _ => {}
        }
    }

    pub fn end(self, status: Status, error: Option<RunError>) -> bool {
        let mismatch = self.child.record().mismatch;
        let outcome = match (status, error.or(self.limit)) {
            (Status::Completed, _) => Ok(String::new()),
            (_, Some(error)) => Err(error),
            (_, None) => {
                self.child.stop();
                Err(interrupted())
            }
        };
        // If the root has stopped the run, nobody waits for this.
        let _ = self.outcome.send(outcome);
        mismatch
    }
}
