//! One run as the accounts keep it.

use std::time::Duration;

use enumset::EnumSet;
use rusqlite::{Connection, params};
use selector_core::{Decider, Model, RunId};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use subagents::{ErrorKind, Record, RunError, Status};

use super::claim::Claims;
use super::database::Fault;
use super::spend;
use crate::protocol::Accepts;

/// A host that has said nothing of a run for this long has gone without saying so.
const HOST_SILENCE: Duration = Duration::from_hours(24);

/// Who carries a run out, and so who can tell that it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Carrier {
    /// One of spawngate's runners.
    Manager,
    /// A program that stays connected to a broker.
    Client,
    /// A host, of which we hear only when it calls a hook.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Stage {
    Asking,
    /// It holds one of its session's spawns while it waits for its answer.
    Reserved,
    Started,
    Finished,
}

/// What is needed to hold and price a run, beside its record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Control {
    /// The catalogue's entry for the chosen model.
    pub model: Option<Model>,
    /// The name of the note that has the prices of all that was on offer.
    pub price_list: String,
    /// The agent types above it that have no runs of their own here.
    pub ancestry: Vec<selector_core::SafeText>,
    pub accepts: EnumSet<Accepts>,
    pub is_stopped: bool,
    pub steering: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub record: Record,
    pub account: String,
    pub carrier: Carrier,
    pub stage: Stage,
    pub control: Control,
    pub updated_at: u64,
}

pub(super) const COLUMNS: &str = "id, record, account, carrier, stage, control, updated_at";

/// SQLite has no unsigned numbers. The room above lets sums of absurd counts stay numbers.
pub(super) fn signed(number: u64) -> i64 {
    number.min(1 << 48).cast_signed()
}

impl Row {
    /// The row of a run that is not stored yet.
    pub fn new(db: &Connection, record: Record, carrier: Carrier) -> Result<Self, Fault> {
        let parent = record.parent.as_ref().map(|id| Self::load(db, id)).transpose()?.flatten();
        let account = match (parent, &record.session) {
            (Some(parent), own) if own.is_none() || *own == parent.record.session => parent.account,
            (_, Some(session)) => session_account(record.host.as_str(), session.as_str()),
            // A client may use an id again, for a tree that starts from nothing.
            (_, None) => format!("tree {}-{}", record.id, RunId::random().short()),
        };
        let control = Control::default();
        Ok(Self { record, account, carrier, stage: Stage::Asking, control, updated_at: 0 })
    }

    pub fn load(db: &Connection, id: &RunId) -> Result<Option<Self>, Fault> {
        Self::select(db, "WHERE id = ?", [id.as_str()])?.pop().transpose()
    }

    /// The rows that `clause` picks. One that cannot be read costs only itself.
    pub fn select(
        db: &Connection,
        clause: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<Result<Self, Fault>>, Fault> {
        let mut statement = db.prepare_cached(&format!("SELECT {COLUMNS} FROM runs {clause}"))?;
        let rows = statement.query_map(values, |row| Ok(Self::read(row)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn read(row: &rusqlite::Row<'_>) -> Result<Self, Fault> {
        let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str()?);
        let id = text(0)?;
        let unreadable = |error| Fault::Record(id.to_owned(), error);
        let unknown = |name| unreadable(serde::de::Error::custom(format!("`{name}` is unknown")));
        let (carrier, stage) = (text(3)?, text(4)?);
        Ok(Self {
            record: serde_json::from_str(text(1)?).map_err(unreadable)?,
            account: row.get(2)?,
            carrier: carrier.parse().map_err(|_| unknown(carrier))?,
            stage: stage.parse().map_err(|_| unknown(stage))?,
            control: serde_json::from_str(text(5)?).map_err(unreadable)?,
            updated_at: row.get::<_, i64>(6)?.unsigned_abs(),
        })
    }

    /// Stores the row. A run that has passed the gate turns its reservation into a start.
    pub fn store(&mut self, db: &Connection) -> Result<(), Fault> {
        let record = &self.record;
        if self.stage == Stage::Reserved && record.started_at.is_some() {
            spend::count_start(db, &self.account)?;
        }
        self.stage = match self.stage {
            _ if record.status.is_finished() => Stage::Finished,
            _ if record.started_at.is_some() => Stage::Started,
            Stage::Reserved => Stage::Reserved,
            _ => Stage::Asking,
        };
        self.updated_at = Record::now();
        // A kept answer is the operator's too, but a repeat of it is no news for the form.
        let by_operator = record.decided_by == Some(Decider::Operator) && record.rule.is_none();
        db.prepare_cached(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO UPDATE SET
                 (carrier, stage, model, thinking, by_operator, mismatch, cost, updated_at, control, record) =
                 (?4, ?5, ?9, ?10, ?11, ?12, ?14, ?16, ?17, ?18)",
        )?
        .execute(params![
            record.id.as_str(),
            record.parent.as_ref().map(RunId::as_str),
            self.account,
            <&str>::from(self.carrier),
            <&str>::from(self.stage),
            record.host.as_str(),
            record.agent.as_str(),
            record.dir.to_string_lossy(),
            record.model.as_ref().map(selector_core::ModelKey::exact),
            record.thinking.as_ref().map(selector_core::Level::as_str),
            by_operator,
            record.mismatch,
            record.ungated,
            record.cost,
            signed(record.created_at),
            signed(self.updated_at),
            serde_json::to_string(&self.control)?,
            serde_json::to_string(record)?,
        ])?;
        Ok(())
    }

    /// Whether the run is unfinished, and nobody is left to finish it.
    pub fn is_abandoned(&self, claims: &Claims) -> bool {
        let silence = Duration::from_millis(Record::now().saturating_sub(self.updated_at));
        match (self.stage, self.carrier) {
            (Stage::Finished, _) => false,
            (Stage::Started, Carrier::Host) => silence > HOST_SILENCE,
            _ => !claims.is_taken(&self.record.id),
        }
    }

    pub fn mark_interrupted(&mut self) {
        self.record.status = Status::Stopped;
        self.record.activity = None;
        self.record.note_interruption();
        self.record.error = Some(interrupted());
    }
}

pub(crate) fn interrupted() -> RunError {
    RunError::new(ErrorKind::Interrupted, "its process ended before it did")
}

pub(crate) fn session_account(host: &str, session: &str) -> String {
    format!("session {host} {session}")
}
