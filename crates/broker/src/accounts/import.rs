//! Taking in records that are kept in files: the journals of format 1, and those that were set
//! aside while the database could not be written.
//!
//! The files stay as they are. Each batch notes its files in the transaction that stores them, so
//! an import that is killed goes on where it was and counts nothing twice.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Connection;
use selector_core::RunId;
use subagents::Record;
use subagents::store::{FileStore, Store};

use super::database::{AccountsError, Durability, Fault};
use super::row::Row;
use super::{Accounts, notes, store};

/// Few enough that other processes get their turn in between.
const BATCH: usize = 200;
const IMPORTED: &str = "imported";
/// The note of when the folder of journals had last changed, when all of it had been taken in.
const FOLDER: &str = "/";

impl Accounts {
    /// Takes in the journals that have appeared since the last time, and returns the faults of
    /// those that cannot be read. With nothing new, it costs one look at their folder.
    pub fn import_journals(&self) -> Result<Vec<io::Error>, AccountsError> {
        let dir = self.0.journals.as_path();
        let Ok(changed) = dir.metadata().and_then(|folder| folder.modified()) else {
            return Ok(Vec::new());
        };
        let database = &self.0.database;
        if database.read(|db| notes::get::<SystemTime>(db, IMPORTED, FOLDER))? == Some(changed) {
            return Ok(Vec::new());
        }
        let journals = FileStore::new(dir);
        let ids = journals.ids().map_err(|error| database.explain(&error.into()))?;
        let mut faults = Vec::new();
        let mut is_complete = true;
        for batch in ids.chunks(BATCH) {
            let mut records = Vec::new();
            for (id, size) in database.read(|db| not_yet_imported(db, dir, batch))? {
                match journals.load(id) {
                    Ok(record) => records.extend(record.map(|record| (record, size))),
                    Err(fault) => faults.push(fault),
                }
            }
            // The process of an unfinished run is still writing its journal.
            is_complete &=
                records.extract_if(.., |(record, _)| !record.status.is_finished()).count() == 0;
            if !records.is_empty() {
                self.write(|db| import(db, &records))?;
            }
        }
        // Every run adds a transcript to the folder, and that alone is not worth a wait for a lock.
        if is_complete && faults.is_empty() {
            database.write_unless_busy(|db| notes::set(db, IMPORTED, FOLDER, &changed));
        }
        Ok(faults)
    }

    /// Imports once, so that budgets count what was spent before an upgrade.
    pub(crate) fn import_if_new(&self) -> Result<(), AccountsError> {
        let database = &self.0.database;
        if database.read(|db| notes::get::<bool>(db, IMPORTED, "once"))?.is_none() {
            self.import_journals()?;
            self.write(|db| notes::set(db, IMPORTED, "once", &true))?;
        }
        self.take_in_set_aside()
    }

    /// Keeps a finished run that the database would not take, so that its cost is not lost.
    pub(super) fn set_aside(&self, record: &Record) {
        let kept = FileStore::new(&self.0.set_aside).claim(&record.id);
        if let Err(error) = kept.map_err(io::Error::other).and_then(|mut file| file.save(record)) {
            tracing::warn!(run = %record.id, %error, "the record could not be set aside");
        }
    }

    fn take_in_set_aside(&self) -> Result<(), AccountsError> {
        let dir = &self.0.set_aside;
        let files = FileStore::new(dir);
        for id in files.ids().unwrap_or_default() {
            if let Ok(Some(record)) = files.load(&id) {
                self.write_with(Durability::Synced, |db| store_unless_older(db, &record))?;
                // If it stays, it is taken in again, which changes nothing.
                let _ = std::fs::remove_file(journal(dir, &id));
            }
        }
        Ok(())
    }
}

fn journal(dir: &Path, id: &RunId) -> PathBuf {
    dir.join(format!("{id}.record.jsonl"))
}

fn not_yet_imported<'a>(
    db: &Connection,
    dir: &Path,
    ids: &'a [RunId],
) -> Result<Vec<(&'a RunId, u64)>, Fault> {
    let mut new = Vec::new();
    for id in ids {
        let size = journal(dir, id).metadata().map_or(0, |file| file.len());
        if notes::get(db, IMPORTED, &format!("/{id}"))? != Some(size) {
            new.push((id, size));
        }
    }
    Ok(new)
}

fn import(db: &Connection, records: &[(Record, u64)]) -> Result<(), Fault> {
    for (record, size) in records {
        store_unless_older(db, record)?;
        notes::set(db, IMPORTED, &format!("/{}", record.id), size)?;
    }
    Ok(())
}

/// The run may have been resumed from the database since its file was written.
fn store_unless_older(db: &Connection, record: &Record) -> Result<(), Fault> {
    let stored = Row::load(db, &record.id)?;
    if stored.is_some_and(|row| row.record.started_at > record.started_at) {
        return Ok(());
    }
    let at = record.finished_at.or(record.started_at).unwrap_or(record.created_at);
    store::save(db, record, at)
}
