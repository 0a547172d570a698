//! The runner's side of a run.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use selector_core::{
    Approval, Catalogue, Failover, Level, Model, Refusal, RunId, SafeText, SelectionRequest,
};
use tokio::task::JoinHandle;

use crate::caller::Caller;
use crate::ending::count_refusal;
use crate::run::Run;
use crate::{
    Call, CallError, Delegation, ErrorKind, Event, Limits, Purpose, Ran, Record, RunError,
    RunHandle, Task, Touch, Usage, question,
};

/// A run that has passed the gate. Only the manager makes one, and only from an [`Approval`].
pub struct Child {
    run: Arc<Run>,
    caller: Arc<Caller>,
    approval: Approval,
    task: Task,
    first_request: SelectionRequest,
    has_failed_over: bool,
}

impl Child {
    pub(crate) fn new(
        run: Arc<Run>,
        caller: Arc<Caller>,
        approval: Approval,
        task: Task,
        first_request: SelectionRequest,
    ) -> Self {
        Self { run, caller, approval, task, first_request, has_failed_over: false }
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.run.id
    }

    /// The runs above this one, from its parent to the top, as far as they are known.
    pub fn ancestors(&self) -> Vec<RunId> {
        self.run.ancestors.clone()
    }

    /// The model and level to run on.
    pub fn approval(&self) -> &Approval {
        &self.approval
    }

    /// What to do.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// Where to work.
    pub fn dir(&self) -> PathBuf {
        self.run.scope.inherited.lock().dir.clone()
    }

    /// The limits of the run's tree.
    pub fn limits(&self) -> &Limits {
        &self.run.config.limits
    }

    /// The run's record as it is now.
    pub fn record(&self) -> Record {
        self.run.snapshot()
    }

    /// Spawns a task that must end before the run's workspace is closed and the run is finished.
    /// That is the place for clean-up that `Drop` cannot wait for.
    pub fn spawn_awaited<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.run.scope.tasks.spawn(task)
    }

    /// Stops the run from within, as if someone had stopped it.
    pub fn stop(&self) {
        self.run.scope.stop.cancel();
    }

    /// Starts a child of this run, through the root's gate.
    pub fn spawn(&self, call: Call) -> Result<RunHandle, CallError> {
        self.caller.spawn(call)
    }

    /// The tools with which this run's model delegates.
    pub fn delegation(&self) -> Delegation {
        Delegation::new(Arc::clone(&self.caller))
    }

    /// Says which models this run's descendants can run on, in place of those that it inherited.
    pub fn set_catalogue(&self, catalogue: Catalogue) {
        self.run.scope.set_catalogue(catalogue);
    }

    /// The model and level that a request for `purpose` must go to.
    pub fn model_for(&self, purpose: Purpose) -> (Arc<Model>, Level) {
        let config = &self.run.config;
        let summariser = config.compaction.as_ref().filter(|_| purpose == Purpose::Compaction);
        let summariser = summariser.and_then(|pair| {
            let model = Arc::clone(self.run.parent.scope.catalogue(config).get(&pair.model)?);
            let is_affordable = model.cost.is_some() || self.run.budget.left().is_none();
            is_affordable.then(|| (model, pair.thinking.clone()))
        });
        summariser.unwrap_or_else(|| {
            (Arc::new(self.approval.model().clone()), self.approval.thinking().clone())
        })
    }

    /// Call this before every model request. It records the pair of
    /// [`model_for`](Self::model_for) as having run, and refuses once a budget is spent.
    ///
    /// It takes no pair, so one that was not approved cannot be put on record:
    ///
    /// ```compile_fail,E0061
    /// # use subagents::{Child, Purpose};
    /// async fn substitute(child: Child, other: selector_core::Pair) {
    ///     child.begin_request(&other, Purpose::Turn).await;
    /// }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the pair may have been recorded.
    pub async fn begin_request(&self, purpose: Purpose) -> Result<(), RunError> {
        self.run.confirm_outcomes();
        self.check_budget().await?;
        let (model, level) = self.model_for(purpose);
        let ran = Ran::new(model.key().exact(), Some(level), purpose);
        let summariser = Some(model.key()).filter(|key| *key != self.approval.pair().model);
        let is_news =
            |record: &Record| !record.ran.contains(&ran) || record.summariser != summariser;
        if is_news(&self.run.record.borrow()) {
            self.run.update(|record| {
                record.add_ran(ran);
                record.summariser = summariser;
            });
            self.run.config.recorder.flush().await;
        }
        // A save may have failed meanwhile, and the manager cannot stop a runner that never waits.
        self.run.scope.stop_reason().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Refuses once a budget is spent, as [`begin_request`](Self::begin_request) does, but records
    /// no pair as having run.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn check_budget(&self) -> Result<(), Refusal> {
        self.run.config.recorder.flush().await;
        self.run.budget.check()?;
        match &self.run.config.oversight {
            Some(oversight) => oversight.before_request(&self.record()).await,
            None => Ok(()),
        }
    }

    /// Makes `answer` the record's result, even if the run then fails.
    pub fn keep_answer(&self, answer: impl Into<String>) {
        self.run.keep_answer(answer.into());
    }

    /// Call this with the name that a reply gives its model. Any other model than the one that
    /// the request was for is recorded as a mismatch.
    pub fn note_reply(&self, purpose: Purpose, replied: &str) {
        let expected = self.model_for(purpose).0.key();
        if replied.trim().is_empty() || expected.answers_as(replied) {
            return;
        }
        let ran = Ran::new(replied, None, purpose);
        if !self.run.record.borrow().ran.contains(&ran) {
            self.emit_notice(format!("mismatch: {expected} was chosen, but {replied} replied"));
            self.note_mismatch(ran);
        }
    }

    /// Records that a request went to `ran`, which is not what was chosen. The records of the
    /// run's ancestors show it too.
    pub fn note_mismatch(&self, ran: Ran) {
        let mut is_first = false;
        self.run.update(|record| {
            record.add_ran(ran);
            is_first = !std::mem::replace(&mut record.mismatch, true);
        });
        if is_first {
            self.run.update_ancestors(|record| record.mismatched_descendants += 1);
        }
    }

    /// Waits until the tree reaches its cost limit. For a runner that cannot ask before each request.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn over_budget(&self) -> RunError {
        self.run.budget.exhausted().await.into()
    }

    /// Counts one request's tokens and its cost in USD, if that is known.
    pub fn add_usage(&self, usage: Usage, cost: Option<f64>) {
        self.run.add_usage(usage, cost);
    }

    /// Notes a file that a successful tool call touched.
    pub fn touch(&self, touch: &Touch) {
        self.run.touch(touch);
    }

    /// Says in a few words what the run is doing.
    pub fn set_activity(&self, activity: impl Into<SafeText>) {
        self.run.set_activity(activity.into());
    }

    /// Passes on text as the model writes it.
    pub fn emit_text(&self, text: &str) {
        self.run
            .config
            .subscribers
            .publish(|| Event::Text { id: self.id().clone(), text: text.into() });
    }

    /// Reports a problem that the run got past.
    pub fn emit_notice(&self, message: impl Into<SafeText>) {
        self.run.notify(message);
    }

    /// The steering messages that have come in.
    pub fn take_steering(&self) -> Vec<String> {
        std::iter::from_fn(|| self.run.steering.1.try_recv().ok()).collect()
    }

    /// Refuses further steering, which could no longer be read. What has come in can still be taken.
    pub fn close_steering(&self) {
        self.run.steering.0.close();
    }

    /// Waits for a steering message.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no message.
    pub async fn steered(&self) -> String {
        match self.run.steering.1.recv().await {
            Ok(message) => message,
            Err(_) => std::future::pending().await,
        }
    }

    /// Takes the run back to the gate after its provider has failed for good with `failure`.
    /// On success, [`approval`](Self::approval) is the new pair.
    ///
    /// This happens once in a run, and only if the manager maps the model to another. Otherwise,
    /// or if nobody chooses, the failure comes back.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future withdraws the request and uses up the failover.
    pub async fn fail_over(&mut self, failure: RunError) -> Result<(), RunError> {
        if failure.kind != ErrorKind::Provider || std::mem::replace(&mut self.has_failed_over, true)
        {
            return Err(failure);
        }
        let from = self.approval.pair().clone();
        let mut request = self.first_request.clone();
        // The failed model may be gone from today's catalogue, so its name is read in the first.
        let names_failed =
            |spec: &str| request.catalogue.model_named(spec).as_ref() == Some(&from.model);
        let Some((_, mapped)) = self.run.config.failover.iter().find(|(of, _)| names_failed(of))
        else {
            return Err(failure);
        };
        let failed = from.model.clone();
        // Oversight may have narrowed the first catalogue, so this one is never wider.
        let others = request.catalogue.also_in(&(self.run.offer)()).filter(|m| !m.is(&failed));
        request.catalogue = others.with_explanation(move |key| {
            key.is_none_or(|key| *key == failed).then(|| format!("{failed} has just failed"))
        });
        request.proposal = request.catalogue.lenient_proposal(mapped, None);
        request.proposal.thinking.get_or_insert_with(|| from.thinking.clone());
        let context_tokens = self.run.scope.inherited.lock().context_tokens;
        request.prompt.tokens = request.prompt.tokens.max(context_tokens);
        request.failover = Some(Failover::new(from, failure.message.clone()));

        let why_not = match self.ask_again(request).await {
            Ok(true) => return Ok(()),
            Ok(false) => "the operator cancelled".into(),
            Err(refusal) => {
                self.run.update_ancestors(|record| count_refusal(record, &refusal, true));
                refusal.message
            }
        };
        Err(RunError::new(failure.kind, format!("{failure}. No failover: {why_not}")))
    }

    /// Asks the gate for another pair, keeping the run's slot, and returns whether one was chosen.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future withdraws the request.
    pub async fn ask_again(&mut self, mut request: SelectionRequest) -> Result<bool, Refusal> {
        let first = &self.first_request;
        request.run = first.run.clone();
        request.ancestry.clone_from(&first.ancestry);
        request.parent_run.clone_from(&first.parent_run);
        request.parent = request.parent.or_else(|| first.parent.clone());
        request.project = request.project.or_else(|| first.project.clone());
        // What it has used so far must be stored under the model that it is leaving.
        self.run.config.recorder.flush().await;
        question::add_accounts(&self.run, &mut request);
        let failover = request.failover.clone();
        let Some(approval) = question::ask(&self.run, request).await? else { return Ok(false) };
        self.run.start_on(approval.choice(), |record| record.failover = failover);
        self.approval = approval;
        Ok(true)
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child")
            .field("id", self.id())
            .field("approval", &self.approval)
            .finish_non_exhaustive()
    }
}
