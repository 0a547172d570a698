//! Where records are kept.

mod files;
mod memory;

use std::io;

pub use files::FileStore;
pub use memory::MemoryStore;
use selector_core::RunId;

use crate::{CallError, Record, Touch};

/// Keeps records.
///
/// `load` and `claim` are called on the async runtime, so they should be quick. The rest, and a
/// [`RecordWriter`]'s methods, may block: a manager calls them on one other thread, with no lock held.
pub trait Store: Send + Sync + 'static {
    /// The latest record of `id`.
    fn load(&self, id: &RunId) -> io::Result<Option<Record>>;

    /// Takes the sole right to write the record of `id`, until the writer is dropped. If someone
    /// has it, the error is [`CallError::StillRunning`].
    fn claim(&self, id: &RunId) -> Result<Box<dyn RecordWriter>, CallError>;

    /// Ends a batch of saves, which the store may have held back to write them together. Runs go
    /// on only after it, and an error stops every run in the batch.
    fn commit(&self) -> io::Result<()> {
        Ok(())
    }

    /// Takes the place of [`commit`](Self::commit) for a batch in which runs finish, and makes what
    /// has been saved survive a power cut. None of them is seen as finished before it.
    fn sync(&self) -> io::Result<()> {
        self.commit()
    }
}

/// Writes one run's record as it changes. An error or a panic stops the run.
///
/// Changes that come faster than they are saved are merged, so not every state is seen.
pub trait RecordWriter: Send {
    /// Stores `record`. It lists the run's files only when the run has finished.
    fn save(&mut self, record: &Record) -> io::Result<()>;

    /// Stores a file that the run has newly touched, if the store should know after a crash.
    fn touch(&mut self, _touch: &Touch) -> io::Result<()> {
        Ok(())
    }
}
