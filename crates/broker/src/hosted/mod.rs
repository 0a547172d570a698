//! Runs that a host or a client carries out. All that is known of one is in the accounts, so any
//! of the user's processes can take its next step.

mod asking;
mod checking;
mod counting;
mod ending;
mod renaming;
mod session;
mod unsaved;

use std::sync::Arc;

pub use asking::Question;
pub use checking::Clearance;
pub use counting::ModelReply;
use rusqlite::Connection;
use selector_core::{Refusal, RefusalKind, RunId};
pub use session::Session;
use subagents::{Event, Files, Record};

use self::unsaved::UnsavedStep;
use crate::accounts::{Claims, Durability, Fault, Row};
use crate::protocol::bad_message;
use crate::{Accounts, Broker, Carrier, RunNews};

pub(crate) const STOPPED: &str = "the operator stopped it";

/// One transaction on hosted runs. What it stores is published once it has been committed.
struct Change<'a> {
    db: &'a Connection,
    claims: &'a Claims,
    stored: Vec<Row>,
}

/// What a step comes to: the accounts may fail, and else the step may be refused.
type Step<T> = Result<Result<T, Refusal>, Fault>;

impl Change<'_> {
    fn hosted(&self, id: &RunId) -> Result<Option<Row>, Fault> {
        load_hosted(self.db, id)
    }

    fn store(&mut self, mut row: Row) -> Result<(), Fault> {
        row.store(self.db)?;
        self.stored.push(row);
        Ok(())
    }

    /// Changes the hosted runs above `row`. A manager keeps its own runs' records up to date.
    fn update_ancestors(&mut self, row: &Row, change: impl Fn(&mut Record)) -> Result<(), Fault> {
        let mut next = row.record.parent.clone();
        while let Some(id) = &next {
            let Some(mut ancestor) = self.hosted(id)? else { break };
            change(&mut ancestor.record);
            next.clone_from(&ancestor.record.parent);
            self.store(ancestor)?;
        }
        Ok(())
    }
}

fn load_hosted(db: &Connection, id: &RunId) -> Result<Option<Row>, Fault> {
    Ok(Row::load(db, id)?.filter(|row| row.carrier != Carrier::Manager))
}

pub(crate) fn id_in_use(id: &RunId) -> Refusal {
    bad_message(format!("the id {id} is in use; give each run an id of its own"))
}

fn unknown_run(id: &RunId) -> Refusal {
    bad_message(format!("there is no run {id}; ask for it first"))
}

impl From<Row> for RunNews {
    fn from(Row { mut record, control, carrier, .. }: Row) -> Self {
        let is_detached = carrier == Carrier::Host && record.started_at.is_some();
        record.files = Files::default();
        let run = Arc::new(record);
        let event =
            if run.status.is_finished() { Event::Finished { run } } else { Event::Updated { run } };
        Self { event, accepts: control.accepts, is_detached }
    }
}

impl Broker {
    /// Takes one step in one transaction. `step` runs again if another process is in the way.
    async fn change<T: Send + 'static>(
        &self,
        durability: Durability,
        step: impl Fn(&mut Change<'_>) -> Step<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let write = move |accounts: &Accounts| {
            let transaction = |db: &Connection| {
                let mut change = Change { db, claims: accounts.claims(), stored: Vec::new() };
                Ok((step(&mut change)?, change.stored))
            };
            accounts.write_with(durability, transaction)
        };
        let (outcome, stored) = self.accounts().off_thread(write).await?;
        for row in stored {
            if row.record.status.is_finished() {
                self.0.claims.lock().remove(&row.record.id);
            }
            self.publish(row.into());
        }
        outcome
    }

    /// `outcome`, unless the accounts could not be written and `step` can wait for them in a file.
    fn or_set_aside(
        &self,
        outcome: Result<bool, Refusal>,
        step: impl FnOnce() -> UnsavedStep,
    ) -> Result<bool, Refusal> {
        match outcome {
            Err(refusal) if refusal.kind == RefusalKind::AccountsUnavailable => {
                tracing::warn!(%refusal, "a step is set aside");
                step().set_aside(self.accounts()).map(|()| false).map_err(|_| refusal)
            }
            outcome => outcome,
        }
    }

    /// The runs that hosts are at work on, of which no process could tell a new console.
    pub(crate) fn live_in_hosts(&self) -> Vec<RunNews> {
        let clause = "WHERE stage != 'finished' AND stage = 'started' AND carrier = 'host'";
        let rows = self.accounts().read(|db| Row::select(db, clause, [])).unwrap_or_default();
        let mut live: Vec<_> = rows.into_iter().flatten().collect();
        live.retain(|row| !row.is_abandoned(self.accounts().claims()));
        live.sort_by_key(|row| row.record.created_at);
        live.into_iter().map(RunNews::from).collect()
    }
}
