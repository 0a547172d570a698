//! Records in memory.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use selector_core::RunId;

use super::{RecordWriter, Store};
use crate::{CallError, Record};

/// Keeps the records of the last 10,000 finished runs in memory. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Records>>);

const CAPACITY: usize = 10_000;

#[derive(Debug, Default)]
struct Records {
    finished: HashMap<RunId, Record>,
    oldest_first: VecDeque<RunId>,
    claimed: HashSet<RunId>,
}

struct Claim(MemoryStore, RunId);

impl Store for MemoryStore {
    fn load(&self, id: &RunId) -> io::Result<Option<Record>> {
        Ok(self.0.lock().finished.get(id).cloned())
    }

    fn claim(&self, id: &RunId) -> Result<Box<dyn RecordWriter>, CallError> {
        if !self.0.lock().claimed.insert(id.clone()) {
            return Err(CallError::StillRunning(id.clone()));
        }
        Ok(Box::new(Claim(self.clone(), id.clone())))
    }
}

impl RecordWriter for Claim {
    fn save(&mut self, record: &Record) -> io::Result<()> {
        if record.status.is_finished() {
            let records = &mut *self.0.0.lock();
            if records.finished.insert(record.id.clone(), record.clone()).is_none() {
                records.oldest_first.push_back(record.id.clone());
            }
            if let Some(oldest) =
                records.oldest_first.pop_front_if(|_| records.finished.len() > CAPACITY)
            {
                records.finished.remove(&oldest);
            }
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.0.lock().claimed.remove(&self.1);
    }
}
