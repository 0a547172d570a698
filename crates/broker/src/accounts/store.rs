//! The accounts as a manager's store.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, params};
use selector_core::{ModelKey, RunId};
use subagents::store::{RecordWriter, Store};
use subagents::{CallError, Record, Touch};

use super::Accounts;
use super::claim::Claim;
use super::database::{Durability, Fault};
use super::row::{Carrier, Row};
use super::spend::{self, Booking};

/// One manager's store. Each of its batches is one transaction.
#[derive(Clone)]
struct ManagerStore {
    accounts: Accounts,
    batch: Arc<Mutex<Batch>>,
}

#[derive(Default)]
struct Batch {
    touches: Vec<(RunId, Touch)>,
    records: Vec<Record>,
}

impl Accounts {
    /// A store for one manager.
    pub fn store(&self) -> impl Store + use<> {
        ManagerStore { accounts: self.clone(), batch: Arc::default() }
    }
}

impl Store for ManagerStore {
    fn load(&self, id: &RunId) -> io::Result<Option<Record>> {
        Ok(self.accounts.record(id)?)
    }

    fn claim(&self, id: &RunId) -> Result<Box<dyn RecordWriter>, CallError> {
        let claim = self.accounts.claims().take(id).map_err(CallError::Store)?;
        let claim = claim.ok_or_else(|| CallError::StillRunning(id.clone()))?;
        Ok(Box::new(Writer { batch: Arc::clone(&self.batch), id: id.clone(), _claim: claim }))
    }

    fn commit(&self) -> io::Result<()> {
        self.write(Durability::Usual)
    }

    fn sync(&self) -> io::Result<()> {
        self.write(Durability::Synced)
    }
}

impl ManagerStore {
    fn write(&self, durability: Durability) -> io::Result<()> {
        let Batch { touches, records } = std::mem::take(&mut *self.batch.lock());
        if touches.is_empty() && records.is_empty() {
            return Ok(());
        }
        let written = self.accounts.write_with(durability, |db| {
            for (run, touch) in &touches {
                db.prepare_cached("INSERT INTO touches VALUES (?, ?)")?
                    .execute(params![run.as_str(), serde_json::to_string(touch)?])?;
            }
            records.iter().try_for_each(|record| save(db, record, Record::now()))
        });
        if written.is_err() {
            let has_run =
                |record: &&Record| record.status.is_finished() && record.started_at.is_some();
            records.iter().filter(has_run).for_each(|record| self.accounts.set_aside(record));
        }
        Ok(written?)
    }
}

struct Writer {
    batch: Arc<Mutex<Batch>>,
    id: RunId,
    _claim: Claim,
}

impl RecordWriter for Writer {
    fn save(&mut self, record: &Record) -> io::Result<()> {
        self.batch.lock().records.push(record.clone());
        Ok(())
    }

    fn touch(&mut self, touch: &Touch) -> io::Result<()> {
        self.batch.lock().touches.push((self.id.clone(), touch.clone()));
        Ok(())
    }
}

/// Stores a manager's record, and books what it has used since it was last stored at `at`.
pub(super) fn save(db: &Connection, record: &Record, at: u64) -> Result<(), Fault> {
    let (mut row, usage, cost) = match Row::load(db, &record.id)? {
        Some(row) => {
            let usage = record.usage.since(&row.record.usage);
            let cost = record.cost.map(|usd| (usd - row.record.cost.unwrap_or(0.0)).max(0.0));
            (Row { record: record.clone(), carrier: Carrier::Manager, ..row }, usage, cost)
        }
        None => (Row::new(db, record.clone(), Carrier::Manager)?, record.usage, record.cost),
    };
    row.store(db)?;
    if record.status.is_finished() {
        db.prepare_cached("DELETE FROM touches WHERE run = ?")?.execute([record.id.as_str()])?;
    }
    let model = record.summariser.as_ref().or(record.model.as_ref());
    let model = model.map(ModelKey::exact).unwrap_or_default();
    spend::book(db, &row, Booking { model: &model, usage, cost, at })
}

/// Adds the files that an unfinished run has touched to its record.
pub(super) fn add_touches(db: &Connection, record: &mut Record) -> Result<(), Fault> {
    let mut query = db.prepare_cached("SELECT touch FROM touches WHERE run = ? ORDER BY rowid")?;
    for json in query.query_map([record.id.as_str()], |row| row.get::<_, String>(0))? {
        record.files.add(serde_json::from_str(&json?)?);
    }
    Ok(())
}
