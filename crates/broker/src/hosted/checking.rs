//! Holding each request of a hosted run to its approval, its budgets and the operator's orders.

use std::sync::Arc;
use std::time::Duration;

use selector_core::{
    Catalogue, ModelKey, Pair, Refusal, RefusalKind, RunId, SafeText, SelectionRequest,
    SpawnSelectionProvider,
};
use subagents::{Record, RunError, Status};

use super::{Change, Durability, STOPPED, Step, load_hosted, unknown_run};
use crate::accounts::{Row, Stage};
use crate::protocol::{Accepts, bad_message};
use crate::{Broker, Carrier, Operator, Order, Rules};

/// Whether a run may send its next request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clearance {
    /// It may, with this pair and no other.
    Proceed {
        /// The chosen model and level.
        pair: Pair,
        /// The operator's messages for the subagent. Each is given once.
        steering: Vec<String>,
    },
    /// It must end, and is recorded as having ended. This is why, for its parent.
    Stop(SafeText),
}

impl Broker {
    /// Call this before each of `run`'s model requests. A run that has ended is resumed on its pair.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future may lose a steering message.
    pub async fn check(&self, run: &RunId) -> Result<Clearance, Refusal> {
        if self.accounts().unsaved_dir().exists() {
            self.accounts().off_thread(crate::Accounts::catch_up).await?;
        }
        let row =
            self.accounts().read(|db| load_hosted(db, run))?.ok_or_else(|| unknown_run(run))?;
        let Some(pair) = row.record.pair() else {
            let error = row.record.error.map(|error| error.message);
            return Ok(Clearance::Stop(
                error.unwrap_or_else(|| "no model was chosen for it".into()),
            ));
        };
        if row.control.is_stopped {
            return self.halt(run, Status::Stopped, None).await;
        }
        let resumes = row.stage == Stage::Finished || row.is_abandoned(self.accounts().claims());
        let rules = self.0.wiring.user.rules(&row.record.dir)?;
        if let Err(refusal) = self.may_go_on(&row, &rules, resumes).await? {
            tracing::info!(%run, %refusal, "stopped before a request");
            return self.halt(run, Status::Error, Some(refusal.into())).await;
        }
        if !resumes && row.control.steering.is_empty() {
            return Ok(Clearance::Proceed { pair, steering: Vec::new() });
        }
        let carrier = self.0.wiring.carrier;
        if resumes
            && carrier == Carrier::Client
            && let Ok(claim) = self.claim(run)
        {
            self.0.claims.lock().insert(run.clone(), claim);
        }
        let id = run.clone();
        let go_on = move |change: &mut Change<'_>| {
            let Some(mut row) = change.hosted(&id)? else { return Ok(Err(unknown_run(&id))) };
            if resumes {
                row.resume(carrier);
            }
            let steering = std::mem::take(&mut row.control.steering);
            change.store(row).map(|()| Ok(steering))
        };
        Ok(Clearance::Proceed { pair, steering: self.change(Durability::Usual, go_on).await? })
    }

    /// Whether the settings of `run`'s project block `model`. For a request that a host makes on
    /// another model than the chosen one.
    pub fn blocks(&self, run: &RunId, model: &ModelKey) -> Result<bool, Refusal> {
        let row =
            self.accounts().read(|db| load_hosted(db, run))?.ok_or_else(|| unknown_run(run))?;
        Ok(self.0.wiring.user.rules(&row.record.dir)?.preferences.blocks(model))
    }

    /// The inner refusal is the run's end. The outer one is our own failure.
    async fn may_go_on(
        &self,
        row: &Row,
        rules: &Rules,
        resumes: bool,
    ) -> Result<Result<(), Refusal>, Refusal> {
        let left = self.accounts().read(|db| rules.bounds.left_for(db, row))?;
        let checks = async {
            let record = &row.record;
            if left?.is_some() && record.cost.is_none() && record.usage.total() > 0 {
                let message = "it ran on a model with no known price, so no budget can hold it";
                return Err(Refusal::new(RefusalKind::LimitReached, message));
            }
            if let Some(choice) = record.choice().filter(|_| resumes) {
                let mut request = row.question();
                rules.apply_to(&mut request);
                request.catalogue.check_not_empty()?;
                return self
                    .provider(rules, Operator::AtConsole)
                    .readmit(Arc::new(request), &choice)
                    .await;
            }
            let age = Duration::from_millis(
                Record::now().saturating_sub(record.started_at.unwrap_or(u64::MAX)),
            );
            if let Some(max_time) = rules.bounds.limits.max_time.filter(|&max_time| age > max_time)
            {
                let message = format!("it was stopped after {max_time:?}; raise max_time to go on");
                return Err(Refusal::new(RefusalKind::LimitReached, message));
            }
            match self.root() {
                Some(root) => root.check_with_root(record).await,
                None => Ok(()),
            }
        };
        Ok(checks.await)
    }

    async fn halt(
        &self,
        run: &RunId,
        status: Status,
        error: Option<RunError>,
    ) -> Result<Clearance, Refusal> {
        let why = error.as_ref().map_or_else(|| STOPPED.into(), |error| error.message.clone());
        self.finish(run, status, error).await?;
        Ok(Clearance::Stop(why))
    }

    /// Leaves `order` for `run`'s next check, and returns whether it is a live hosted run.
    pub(crate) async fn order_hosted(&self, run: &RunId, order: Order) -> Result<bool, Refusal> {
        let id = run.clone();
        let stopped =
            self.change(Durability::Usual, move |change| note_order(change, &id, &order)).await?;
        for run in stopped.iter().flatten() {
            self.0.asking.lock().get(run).inspect(|withdrawn| withdrawn.cancel());
        }
        Ok(stopped.is_some())
    }
}

impl Row {
    /// The run's question, as far as rules and a root need it.
    fn question(&self) -> SelectionRequest {
        let record = &self.record;
        let offered = Catalogue::new(self.control.model.clone());
        let mut request = SelectionRequest::new(record.description.clone(), offered);
        request.run = record.id.clone();
        request.parent_run.clone_from(&record.parent);
        request.agent = record.agent.clone();
        request.host = record.host.clone();
        request.project = Some(plumbing::text_file::short_path(&record.dir).into());
        request.ancestry.clone_from(&self.control.ancestry);
        request.proposal = record.proposed.clone();
        request
    }

    fn resume(&mut self, carrier: Carrier) {
        self.carrier = carrier;
        self.record.status = Status::Running;
        self.record.activity = Some("running".into());
        self.record.error = None;
        self.record.started_at = Some(Record::now());
        self.record.finished_at = None;
    }
}

/// The runs that `order` stops, or `None` if `id` is no live hosted run.
fn note_order(change: &mut Change<'_>, id: &RunId, order: &Order) -> Step<Option<Vec<RunId>>> {
    let is_live = |row: &Row| row.stage != Stage::Finished && row.carrier != Carrier::Manager;
    let Some(mut row) = change.hosted(id)?.filter(is_live) else { return Ok(Ok(None)) };
    let mut stopped = Vec::new();
    match order {
        Order::Steer(message) if row.control.accepts.contains(Accepts::Steer) => {
            row.control.steering.push(message.clone());
            change.store(row)?;
        }
        Order::Steer(_) => return Ok(Err(bad_message(format!("run {id} cannot be steered")))),
        Order::Stop => {
            for mut row in Row::subtree(change.db, id)?.into_iter().flatten().filter(is_live) {
                row.control.is_stopped = true;
                if row.control.accepts.contains(Accepts::Stop) {
                    row.record.activity = Some("stopping at its next request".into());
                }
                stopped.push(row.record.id.clone());
                change.store(row)?;
            }
        }
    }
    Ok(Ok(Some(stopped)))
}
