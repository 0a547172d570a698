//! The SQLite file: opening it, waiting for other processes, and naming what goes wrong.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use plumbing::private_dir;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use selector_core::{Refusal, RefusalKind, SafeText};

const SCHEMA_VERSION: i64 = 1;
/// Most of our processes live for milliseconds, and each reads the whole write-ahead log as it
/// starts. Small pages and a short log keep that cheap.
const PAGE_BYTES: u32 = 1024;
const LOG_PAGES: u32 = 400;
const SHORT_LOG_BYTES: u64 = 200 << 10;
/// Our own transactions take milliseconds, so a lock that lasts this long with nothing committed
/// is someone else's.
const PATIENCE: Duration = Duration::from_secs(4);
/// Once the file has been found locked, what is left to write should not wait all over again.
const PATIENCE_WHEN_LOCKED: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(30);

/// Why the accounts could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct AccountsError(SafeText);

impl From<AccountsError> for Refusal {
    fn from(AccountsError(message): AccountsError) -> Self {
        Self::new(RefusalKind::AccountsUnavailable, message)
    }
}

impl From<AccountsError> for io::Error {
    fn from(error: AccountsError) -> Self {
        Self::other(error)
    }
}

/// A failure inside the accounts, before it is put into words for the user.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the record of run {0} cannot be read: {1}")]
    Record(String, serde_json::Error),
    #[error("their format {0} needs a newer spawngate")]
    Newer(i64),
}

impl Fault {
    fn code(&self) -> Option<ErrorCode> {
        if let Self::Sql(error) = self { error.sqlite_error_code() } else { None }
    }

    fn is_busy(&self) -> bool {
        matches!(self.code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
    }
}

/// What a transaction, and all before it, must survive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// The end of the process.
    Usual,
    /// A power cut, as a run's end must.
    Synced,
}

#[derive(Debug)]
pub(crate) struct Database {
    path: PathBuf,
    /// One does for reading and writing until the two overlap. So reading never waits for a lock.
    idle: Mutex<Vec<Connection>>,
    turn_to_write: Mutex<()>,
    turn_to_read: Mutex<()>,
    was_locked: AtomicBool,
}

impl Database {
    /// Nothing is opened until it is needed.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            idle: Mutex::default(),
            turn_to_write: Mutex::default(),
            turn_to_read: Mutex::default(),
            was_locked: false.into(),
        }
    }

    /// Runs `query` on one consistent view.
    pub fn read<T>(
        &self,
        query: impl Fn(&Connection) -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        self.patiently(|| self.connected(&self.turn_to_read, |db| query(&*db.transaction()?)))
    }

    /// Opens the file now, if there is one. Whoever uses it first meets any fault.
    pub fn open_ahead(&self) {
        if self.path.exists() {
            let _ = self.connected(&self.turn_to_write, |_| Ok(()));
        }
    }

    /// Runs `change` as one transaction, which a kill cannot cut in half.
    pub fn write<T>(
        &self,
        durability: Durability,
        mut change: impl FnMut(&Connection) -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        let mut attempt = |connection: &mut Connection| {
            if durability == Durability::Usual {
                return transact(connection, &mut change);
            }
            connection.pragma_update(None, "synchronous", "FULL")?;
            let outcome = transact(connection, &mut change);
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            outcome
        };
        self.patiently(|| self.connected(&self.turn_to_write, &mut attempt))
    }

    /// Tries `change` once. For what only saves work later.
    pub fn write_unless_busy(&self, change: impl FnOnce(&Connection) -> Result<(), Fault>) {
        let _ = self.connected(&self.turn_to_write, |db| transact(db, change));
    }

    /// SQLite's own waiting backs off so far that a crowd of hooks would starve some of them.
    fn patiently<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, AccountsError> {
        let patience =
            if self.was_locked.load(Ordering::Relaxed) { PATIENCE_WHEN_LOCKED } else { PATIENCE };
        let mut stall = Stall { since: Instant::now(), last_commit: None };
        let mut longest_pause = Duration::from_millis(1);
        loop {
            match attempt() {
                Err(fault) if fault.is_busy() && stall.length(&self.path) < patience => {
                    std::thread::sleep(longest_pause.mul_f64(fastrand::f64()));
                    longest_pause = (longest_pause * 2).min(LONGEST_PAUSE);
                }
                outcome => {
                    let is_locked = outcome.as_ref().is_err_and(Fault::is_busy);
                    self.was_locked.store(is_locked, Ordering::Relaxed);
                    return outcome.map_err(|fault| self.explain(&fault));
                }
            }
        }
    }

    fn connected<T>(
        &self,
        turn: &Mutex<()>,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let _turn = turn.lock();
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| open(&self.path), Ok)?;
        let outcome = work(&mut connection);
        self.idle.lock().push(connection);
        outcome
    }

    pub fn explain(&self, fault: &Fault) -> AccountsError {
        let problem = match fault.code() {
            _ if fault.is_busy() => "are locked by another program; close it".to_owned(),
            Some(ErrorCode::DiskFull) => "cannot grow, because the disk is full".to_owned(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                format!("are damaged ({fault}); restore the file, or move it away to start afresh")
            }
            _ => format!("cannot be used: {fault}"),
        };
        AccountsError(format!("the accounts in {} {problem}", self.path.display()).into())
    }
}

/// The last to close would fold the log into the file, and wait for the disk three times. A hook
/// leaves that to a later one, while the log is short.
impl Drop for Database {
    fn drop(&mut self) {
        let is_short = log_of(&self.path).is_ok_and(|log| log.len() < SHORT_LOG_BYTES);
        for connection in self.idle.get_mut() {
            let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short);
        }
    }
}

fn log_of(database: &Path) -> io::Result<Metadata> {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    std::fs::metadata(log)
}

/// Tells a crowd of writers, which is worth waiting for, from one that holds the lock and sits.
struct Stall {
    since: Instant,
    last_commit: Option<SystemTime>,
}

impl Stall {
    /// How long nothing has been committed to the database at `path`.
    fn length(&mut self, path: &Path) -> Duration {
        let last_commit = log_of(path).and_then(|log| log.modified()).ok();
        if last_commit != self.last_commit {
            *self = Self { since: Instant::now(), last_commit };
        }
        self.since.elapsed()
    }
}

fn transact<T>(
    connection: &mut Connection,
    change: impl FnOnce(&Connection) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let outcome = change(&transaction)?;
    transaction.commit()?;
    Ok(outcome)
}

fn open(path: &Path) -> Result<Connection, Fault> {
    if !path.exists() {
        path.parent().map(private_dir).transpose()?;
        // SQLite would let others read it. Its side files take this one's mode. If this fails,
        // another process has made it, or opening it gives the reason.
        let _ = File::options().write(true).create_new(true).mode(0o600).open(path);
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    connection.pragma_update(None, "wal_autocheckpoint", LOG_PAGES)?;
    match version(&connection)? {
        SCHEMA_VERSION => {}
        0 => {
            connection.pragma_update(None, "page_size", PAGE_BYTES)?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            transact(&mut connection, |connection| match version(connection)? {
                0 => Ok(connection.execute_batch(include_str!("schema.sql"))?),
                _ => Ok(()),
            })?;
            // With the schema in the file itself, damage to it shows at once.
            connection.pragma_query(None, "wal_checkpoint", |_| Ok(()))?;
        }
        newer => return Err(Fault::Newer(newer)),
    }
    Ok(connection)
}

fn version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}
