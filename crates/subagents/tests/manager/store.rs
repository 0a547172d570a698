use std::fs;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};

use futures_util::future::join_all;
use parking_lot::Mutex;
use selector_core::{RefusalKind, RunId, SelectionRequest};
use subagents::store::{FileStore, RecordWriter, Store};
use subagents::{Call, CallError, ErrorKind, Manager, Record, RunHandle, Status, Touch};

use crate::{attended, catalogue, limits, settle, unattended};

#[test]
fn a_killed_run_reads_as_interrupted_and_its_torn_line_is_dropped() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path().join("runs"));
    let mut record = Record::new(&SelectionRequest::new("task", catalogue()), ".".into());
    let id = record.id.clone();
    let mut writer = store.claim(&id).unwrap();
    writer.save(&record).unwrap();
    writer.touch(&Touch::Changed("a.rs".into())).unwrap();
    assert!(matches!(store.claim(&id), Err(CallError::StillRunning(_))));
    assert_eq!(store.load(&id).unwrap().unwrap().status, Status::Running);

    drop(writer);
    let path = dir.path().join(format!("runs/{id}.record.jsonl"));
    fs::File::options().append(true).open(&path).unwrap().write_all(b"{\"record\":{\"id").unwrap();
    let killed = store.load(&id).unwrap().unwrap();
    assert_eq!(killed.error.unwrap().kind, ErrorKind::Interrupted);
    assert!(killed.files.changed.contains("a.rs"));

    record.set_finished(Status::Completed, None);
    store.claim(&id).unwrap().save(&record).unwrap();
    assert_eq!(store.load(&id).unwrap(), Some(record));

    fs::write(&path, "{\"version\":2}\n").unwrap();
    assert!(store.load(&id).unwrap_err().to_string().contains("needs a newer spawngate"));
}

#[test]
fn an_unknown_value_in_the_last_record_is_an_error_that_names_it() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path());
    let mut record = Record::new(&SelectionRequest::new("task", catalogue()), ".".into());
    let mut writer = store.claim(&record.id).unwrap();
    writer.save(&record).unwrap();
    record.set_finished(Status::Completed, None);
    writer.save(&record).unwrap();
    drop(writer);
    let path = dir.path().join(format!("{}.record.jsonl", record.id));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("completed", "paused")).unwrap();
    let error = store.load(&record.id).unwrap_err().to_string();
    assert!(error.contains("`paused`") && error.contains(record.id.as_str()), "{error}");
}

type OnSave = dyn Fn(&Record) -> io::Result<()> + Send + Sync;

/// Keeps nothing, does as it is told at each save, and counts its syncs.
#[derive(Clone)]
pub struct Hooked {
    on_save: Arc<OnSave>,
    syncs: Arc<AtomicUsize>,
}

impl Hooked {
    pub fn new(on_save: impl Fn(&Record) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { on_save: Arc::new(on_save), syncs: Arc::default() }
    }
}

impl Store for Hooked {
    fn load(&self, _: &RunId) -> io::Result<Option<Record>> {
        Ok(None)
    }

    fn claim(&self, _: &RunId) -> Result<Box<dyn RecordWriter>, CallError> {
        Ok(Box::new(self.clone()))
    }

    fn sync(&self) -> io::Result<()> {
        self.syncs.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

impl RecordWriter for Hooked {
    fn save(&mut self, record: &Record) -> io::Result<()> {
        (self.on_save)(record)
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_be_recorded_is_refused_before_any_form() {
    let (builder, mut operator, _) = attended();
    let manager = builder.store(Hooked::new(|_| Err(io::Error::other("disk full")))).build();
    let error = manager.run(Call::new("go")).await.unwrap().error.unwrap();
    assert_eq!(error.kind, ErrorKind::Refused(RefusalKind::AccountsUnavailable));
    assert!(error.to_string().ends_with("disk full"), "{error}");
    assert!(operator.queue().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_or_panics_in_its_last_save_loses_no_answer() {
    for panics in [false, true] {
        let store = Hooked::new(move |record| match record.status {
            Status::Completed if panics => panic!("the store broke"),
            Status::Completed => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(()),
        });
        let manager = unattended("lab/small:low").0.store(store).build();
        for _and_the_store_is_used_again in 0..2 {
            let record = manager.run(Call::new("task")).await.unwrap();
            assert_eq!(record.new_result(), Some("[] null"));
            assert_eq!(record.error.unwrap().kind, ErrorKind::Storage);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_may_look_at_the_run_that_it_is_saving() {
    let manager = Arc::new(OnceLock::<Manager>::new());
    let (seen, statuses) = mpsc::channel();
    let looking = Arc::downgrade(&manager);
    let store = Hooked::new(move |record| {
        let run = looking.upgrade().unwrap().wait().find(&record.id).unwrap();
        seen.send((record.status, run.status())).map_err(io::Error::other)
    });
    let manager = manager.get_or_init(|| unattended("lab/small:low").0.store(store).build());
    manager.run(Call::new("go")).await.unwrap();
    let last = statuses.try_iter().last().unwrap();
    assert_eq!(last, (Status::Completed, Status::Running), "it is saved before it is seen to end");
}

#[tokio::test]
async fn runs_that_end_while_the_store_is_busy_share_a_sync() {
    let (entered, is_busy) = async_channel::unbounded();
    let (release, held) = async_channel::unbounded::<()>();
    let store = Hooked::new(move |record| {
        if record.status.is_finished() {
            entered.try_send(()).unwrap();
            held.recv_blocking().unwrap_err();
        }
        Ok(())
    });
    let (builder, runner) = unattended("lab/small:low");
    let manager = builder.limits(limits(100, 3, 9)).store(store.clone()).build();
    let runs: Vec<_> = (0..100).map(|_| manager.spawn(Call::new("wait")).unwrap()).collect();
    while runner.started().len() < runs.len() {
        settle().await;
    }
    runs[0].steer("done").unwrap();
    is_busy.recv().await.unwrap();

    // The runtime's only thread goes on while the store blocks.
    for run in &runs[1..] {
        while run.steer("done").is_ok() {
            tokio::task::yield_now().await;
        }
    }
    assert!(runs.iter().all(|run| !run.status().is_finished()));
    drop(release);
    join_all(runs.iter().map(RunHandle::finished)).await;
    assert_eq!(store.syncs.load(Ordering::SeqCst), 2);
}

/// Holds saves back, and has no `sync` of its own.
#[derive(Clone, Default)]
struct Batching {
    held: Arc<Mutex<Vec<Status>>>,
    written: Arc<Mutex<Vec<Status>>>,
    fails: bool,
}

impl Store for Batching {
    fn load(&self, _: &RunId) -> io::Result<Option<Record>> {
        Ok(None)
    }

    fn claim(&self, _: &RunId) -> Result<Box<dyn RecordWriter>, CallError> {
        Ok(Box::new(self.clone()))
    }

    fn commit(&self) -> io::Result<()> {
        if self.fails {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.written.lock().append(&mut self.held.lock());
        Ok(())
    }
}

impl RecordWriter for Batching {
    fn save(&mut self, record: &Record) -> io::Result<()> {
        self.held.lock().push(record.status);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_starts_and_ends_only_once_its_batch_is_committed() {
    let run = async |store: &Batching| {
        let manager = unattended("lab/small:low").0.store(store.clone()).build();
        manager.run(Call::new("go")).await.unwrap()
    };
    let store = Batching::default();
    run(&store).await;
    assert_eq!(store.written.lock().last(), Some(&Status::Completed));
    assert!(run(&Batching { fails: true, ..store }).await.was_refused());
}
