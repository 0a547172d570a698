//! Steps that the database would not take. They wait in files, so that no spend is lost.

use std::io;
use std::path::Path;

use plumbing::{atomic_file, private_dir};
use selector_core::{Price, RunId};
use serde::{Deserialize, Serialize};
use subagents::{Record, RunError, Status};

use super::{Change, counting, ending};
use crate::accounts::{Durability, Fault};
use crate::{Accounts, AccountsError, ModelReply};

const EXTENSION: &str = "step";

/// Taking one twice changes nothing, since every reply has an id.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum UnsavedStep {
    /// Each reply comes with the list price of the model that it names.
    Count(RunId, Vec<(ModelReply, Option<Price>)>),
    Finish(RunId, Status, Option<RunError>),
}

impl UnsavedStep {
    pub fn set_aside(&self, accounts: &Accounts) -> io::Result<()> {
        let dir = accounts.unsaved_dir();
        private_dir(dir)?;
        // Names sort by time, and a run's count comes before its end.
        let is_end = matches!(self, Self::Finish(..));
        let name = format!("{:020}-{is_end}-{}.{EXTENSION}", Record::now(), RunId::random());
        atomic_file::replace(&dir.join(name), &serde_json::to_vec(self)?, 0o600)
    }

    fn take(&self, change: &mut Change<'_>) -> Result<(), Fault> {
        // A step that is refused was about no run.
        match self {
            Self::Count(run, replies) => replies.iter().try_for_each(|(reply, price)| {
                counting::count(change, run, std::slice::from_ref(reply), &|_| *price).map(drop)
            }),
            Self::Finish(run, status, error) => {
                ending::finish(change, run, *status, error.clone()).map(drop)
            }
        }
    }
}

impl Accounts {
    /// Takes in what waits in files: an earlier version's records, the first time, and whatever
    /// was set aside while the database could not be written.
    pub fn catch_up(&self) -> Result<(), AccountsError> {
        self.import_if_new()?;
        let entries = self.unsaved_dir().read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|path| path.extension().is_some_and(|end| end == EXTENSION));
        files.sort();
        for path in files {
            let Some(step) = read(&path) else { continue };
            self.write_with(Durability::Synced, |db| {
                step.take(&mut Change { db, claims: self.claims(), stored: Vec::new() })
            })?;
            let _ = std::fs::remove_file(path);
        }
        // Its being there is what tells a check to come here. It stays if anything is left in it.
        let _ = std::fs::remove_dir(self.unsaved_dir());
        Ok(())
    }
}

/// Another process may have taken it meanwhile.
fn read(path: &Path) -> Option<UnsavedStep> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}
