//! The accounts: every run, what it spent and what it has reserved, in one SQLite file that all of
//! a user's processes share.

mod claim;
mod database;
mod history;
mod import;
mod limits;
mod listing;
pub(crate) mod notes;
mod report;
mod row;
pub(crate) mod spend;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use claim::{Claim, Claims};
pub use database::AccountsError;
pub(crate) use database::{Durability, Fault};
pub use history::Kept;
pub use limits::Bounds;
pub use listing::{Listing, TreeFilter};
pub use report::{Grouping, Report, ReportRow, Totals};
pub use row::Carrier;
pub(crate) use row::{Row, Stage, interrupted, session_account};
use rusqlite::Connection;

use self::database::Database;

/// A user's accounts. Clones share their connections.
///
/// Reading never waits. Writing waits a few seconds at most for another process.
#[derive(Clone, Debug)]
pub struct Accounts(Arc<Files>);

#[derive(Debug)]
struct Files {
    database: Database,
    claims: Claims,
    journals: PathBuf,
    set_aside: PathBuf,
}

impl Accounts {
    /// The accounts in the state folder `dir`. Nothing is opened until it is needed.
    pub fn new(dir: &Path) -> Self {
        Self(Arc::new(Files {
            database: Database::new(dir.join("accounts.db")),
            claims: Claims(dir.join("live")),
            journals: dir.join("runs"),
            set_aside: dir.join("unsaved"),
        }))
    }

    /// Starts opening the accounts on another thread, for a process that has other work to do first.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn open_ahead(&self) {
        let accounts = self.clone();
        tokio::task::spawn_blocking(move || accounts.0.database.open_ahead());
    }

    /// Checks that the accounts are whole and can be written, and returns how many runs they hold.
    pub fn examine(&self) -> Result<u32, AccountsError> {
        self.import_if_new()?;
        self.write(|_| Ok(()))?;
        self.read(|db| {
            let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
                return Err(rusqlite::Error::SqliteFailure(code, Some(verdict)).into());
            }
            Ok(db.query_row("SELECT count(*) FROM runs", [], |row| row.get(0))?)
        })
    }

    pub(crate) fn unsaved_dir(&self) -> &Path {
        &self.0.set_aside
    }

    pub(crate) fn claims(&self) -> &Claims {
        &self.0.claims
    }

    pub(crate) fn read<T>(
        &self,
        query: impl Fn(&Connection) -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        self.0.database.read(query)
    }

    pub(crate) fn write<T>(
        &self,
        change: impl FnMut(&Connection) -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        self.write_with(Durability::Usual, change)
    }

    pub(crate) fn write_with<T>(
        &self,
        durability: Durability,
        change: impl FnMut(&Connection) -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        self.0.database.write(durability, change)
    }

    /// Runs `work` on another thread, so that a wait for a lock holds up no deadline or signal.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let accounts = self.clone();
        match tokio::task::spawn_blocking(move || work(&accounts)).await {
            Ok(outcome) => outcome,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }
}
