//! Saves a manager's records on one thread, so that a slow store holds up no lock and no task.
//!
//! The thread is borrowed from tokio's blocking pool for as long as there is something to write.
//! Changes that come while it is busy are merged, and written as the next batch.

use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use selector_core::RunId;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::store::{RecordWriter, Store};
use crate::{CallError, ErrorKind, Record, RunError, Touch};

pub(crate) struct Recorder {
    store: Box<dyn Store>,
    /// `None` while no thread is writing.
    next_batch: Mutex<Option<Batch>>,
}

#[derive(Default)]
struct Batch {
    unsaved: IndexMap<RunId, Unsaved>,
    flushes: Vec<oneshot::Sender<()>>,
    releases: Vec<Release>,
}

struct Unsaved {
    claim: Arc<Claim>,
    record: Option<Record>,
    touches: Vec<Touch>,
}

struct Release {
    claims: Vec<Arc<Claim>>,
    done: oneshot::Sender<Result<(), RunError>>,
}

/// The sole right to write one run's record.
pub(crate) struct Claim {
    id: RunId,
    runtime: Handle,
    /// Taken out while it writes, and for good once the claim is released.
    writer: Mutex<Option<Box<dyn RecordWriter>>>,
    on_failure: Box<dyn Fn(RunError) + Send + Sync>,
}

impl Claim {
    pub fn new(
        id: RunId,
        writer: Box<dyn RecordWriter>,
        on_failure: impl Fn(RunError) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let writer = Mutex::new(Some(writer));
        Arc::new(Self { id, runtime: Handle::current(), writer, on_failure: Box::new(on_failure) })
    }
}

impl Recorder {
    pub fn new(store: impl Store) -> Arc<Self> {
        Arc::new(Self { store: Box::new(store), next_batch: Mutex::default() })
    }

    pub fn load(&self, id: &RunId) -> Result<Option<Record>, CallError> {
        self.store.load(id).map_err(CallError::Store)
    }

    pub fn claim(&self, id: &RunId) -> Result<Box<dyn RecordWriter>, CallError> {
        self.store.claim(id)
    }

    pub fn save(self: &Arc<Self>, claim: &Arc<Claim>, record: Record) {
        self.enqueue(&claim.runtime, |batch| batch.unsaved_of(claim).record = Some(record));
    }

    pub fn touch(self: &Arc<Self>, claim: &Arc<Claim>, touch: Touch) {
        self.enqueue(&claim.runtime, |batch| batch.unsaved_of(claim).touches.push(touch));
    }

    /// Waits until all that has been handed over so far is saved, or has failed to be.
    pub async fn flush(&self) {
        let flushed = self.next_batch.lock().as_mut().map(|batch| {
            let (sender, flushed) = oneshot::channel();
            batch.flushes.push(sender);
            flushed
        });
        if let Some(flushed) = flushed {
            let _ = flushed.await;
        }
    }

    /// Saves `last`, syncs the store, and gives up `claims`.
    pub async fn release(
        self: &Arc<Self>,
        claims: Vec<Arc<Claim>>,
        last: Option<Record>,
    ) -> Result<(), RunError> {
        let Some(runtime) = claims.first().map(|claim| claim.runtime.clone()) else {
            return Ok(());
        };
        let (done, released) = oneshot::channel();
        self.enqueue(&runtime, |batch| {
            if let Some(last) = last
                && let Some(claim) = claims.iter().find(|claim| claim.id == last.id)
            {
                batch.unsaved_of(claim).record = Some(last);
            }
            batch.releases.push(Release { claims, done });
        });
        released.await.unwrap_or_else(|_| Err(storage_error("its thread has gone")))
    }

    fn enqueue(self: &Arc<Self>, runtime: &Handle, add: impl FnOnce(&mut Batch)) {
        let mut next_batch = self.next_batch.lock();
        let is_idle = next_batch.is_none();
        add(next_batch.get_or_insert_default());
        drop(next_batch);
        if is_idle {
            let recorder = Arc::clone(self);
            runtime.spawn_blocking(move || {
                while let Some(batch) = recorder.take_batch() {
                    recorder.write(batch);
                }
            });
        }
    }

    fn take_batch(&self) -> Option<Batch> {
        let mut next_batch = self.next_batch.lock();
        let batch = next_batch.take().filter(|batch| !batch.is_empty())?;
        *next_batch = Some(Batch::default());
        Some(batch)
    }

    fn write(&self, Batch { unsaved, flushes, releases }: Batch) {
        let written: Vec<_> = unsaved.values().map(Unsaved::write).collect();
        let committed =
            guarded(|| if releases.is_empty() { self.store.commit() } else { self.store.sync() });
        let mut failures = HashMap::new();
        for ((id, unsaved), written) in unsaved.into_iter().zip(written) {
            if let Err(error) = written.and(committed.clone()) {
                (unsaved.claim.on_failure)(error.clone());
                failures.insert(id, error);
            }
        }
        for flush in flushes {
            let _ = flush.send(());
        }
        for Release { claims, done } in releases {
            let mut outcome = committed.clone();
            for claim in claims {
                outcome = failures.remove(&claim.id).map_or(outcome, Err);
                let writer = claim.writer.lock().take();
                let _ = catch_unwind(AssertUnwindSafe(|| drop(writer)));
            }
            let _ = done.send(outcome);
        }
    }
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.unsaved.is_empty() && self.flushes.is_empty() && self.releases.is_empty()
    }

    fn unsaved_of(&mut self, claim: &Arc<Claim>) -> &mut Unsaved {
        let nothing = || Unsaved { claim: Arc::clone(claim), record: None, touches: Vec::new() };
        self.unsaved.entry(claim.id.clone()).or_insert_with(nothing)
    }
}

impl Unsaved {
    fn write(&self) -> Result<(), RunError> {
        let Some(mut writer) = self.claim.writer.lock().take() else { return Ok(()) };
        let written = guarded(|| {
            self.touches.iter().try_for_each(|touch| writer.touch(touch))?;
            self.record.iter().try_for_each(|record| writer.save(record))
        });
        *self.claim.writer.lock() = Some(writer);
        written
    }
}

/// Calls the store, whose panic must not leave runs waiting for ever.
fn guarded(call: impl FnOnce() -> io::Result<()>) -> Result<(), RunError> {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    outcome.map_err(|_| storage_error("the store panicked"))?.map_err(storage_error)
}

fn storage_error(cause: impl std::fmt::Display) -> RunError {
    RunError::new(ErrorKind::Storage, format!("the run's record cannot be stored: {cause}"))
}
