//! The snapshots that bind a run: its own, its tree's, and those from before it was resumed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use plumbing::Journal;
use tokio_util::sync::CancellationToken;

use super::{Disk, Ignored, RuleSource, SettingsCache, Snapshot};

/// What the runs of one runner share.
#[derive(Debug, Default)]
pub(crate) struct SharedRules {
    /// Runs with no parent in common, such as those of one MCP client, learn of each other's here.
    snapshots: Mutex<Vec<Arc<Snapshot>>>,
    /// Asking git takes longer than a short run. Once no run is left, it is asked again.
    settings: Mutex<Weak<SettingsCache>>,
}

/// One run's view of the ignore rules. It reads and writes nothing until it is asked.
pub(crate) struct History {
    /// Where snapshots are stored: the run's own file first, and its root's last.
    files: Vec<PathBuf>,
    shared: Arc<SharedRules>,
    settings: Arc<SettingsCache>,
    has_snapshot: Mutex<bool>,
}

impl History {
    pub fn new(files: Vec<PathBuf>, shared: Arc<SharedRules>) -> Self {
        let mut current = shared.settings.lock();
        let settings = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&settings);
        drop(current);
        Self { files, shared, settings, has_snapshot: false.into() }
    }

    /// What is hidden under `root` right now.
    pub fn ignored_under(&self, root: &Path) -> io::Result<Ignored> {
        let mut snapshots = Vec::new();
        for file in &self.files {
            add_new(&mut snapshots, load(file)?);
        }
        let stored = snapshots.len();
        add_new(
            &mut snapshots,
            self.shared.snapshots.lock().iter().filter(|s| s.bears_on(root)).cloned(),
        );
        // The run may be resumed by a process that never knew the runs that took these.
        snapshots[stored..].iter().try_for_each(|snapshot| self.store(snapshot))?;

        let earlier = snapshots.into_iter().map(|snapshot| snapshot as Arc<dyn RuleSource>);
        Ignored::new(root, earlier.chain([Arc::new(self.disk()) as _]))
    }

    /// Call this before anything that could change a rule. The first call takes a snapshot.
    pub fn preserve(&self, root: &Path, stop: &CancellationToken) -> io::Result<()> {
        let mut has_snapshot = self.has_snapshot.lock();
        if !*has_snapshot {
            let snapshot = Arc::new(Snapshot::take(root, self.disk(), stop)?);
            if snapshot.bears_on(root) {
                self.store(&snapshot)?;
                add_new(&mut self.shared.snapshots.lock(), [snapshot]);
            }
            *has_snapshot = true;
        }
        Ok(())
    }

    fn disk(&self) -> Disk {
        Disk::new(Arc::clone(&self.settings))
    }

    /// The root's file is for the rest of the tree. The run's own is for a process under it, which
    /// may not know the root.
    fn store(&self, snapshot: &Snapshot) -> io::Result<()> {
        for file in self.files.first().into_iter().chain(self.files.last()) {
            let mut journal = Journal::open(file)?;
            journal.file().lock()?;
            if !load(file)?.iter().any(|stored| **stored == *snapshot) {
                journal.append(snapshot)?;
            }
        }
        Ok(())
    }
}

fn load(file: &Path) -> io::Result<Vec<Arc<Snapshot>>> {
    let damaged = |error| io::Error::other(format!("{} is damaged: {error}", file.display()));
    Journal::read(file)?.lines().map(|line| serde_json::from_str(line).map_err(damaged)).collect()
}

fn add_new(known: &mut Vec<Arc<Snapshot>>, more: impl IntoIterator<Item = Arc<Snapshot>>) {
    for snapshot in more {
        if !known.contains(&snapshot) {
            known.push(snapshot);
        }
    }
}
