//! A native run's conversation, stored as it happens in `ID.transcript.jsonl`.

mod entry;
mod readable;
mod search;
mod turn;

use std::io;
use std::path::Path;

pub(crate) use entry::{Compaction, Entry, Sender};
use plumbing::Journal;
pub use readable::as_text;
pub use search::Search;
use selector_core::RunId;
use tokio::sync::Semaphore;
pub(crate) use turn::{Block, Part, Source, ToolCall, Turn, stable_hash};

use crate::run_files::transcript as path;

/// Each sync takes a thread, and hundreds of children may finish at once.
static SYNCS: Semaphore = Semaphore::const_new(8);

/// The conversation as the model sees it. The file also keeps what compaction has replaced.
#[derive(Debug)]
pub(crate) struct Transcript {
    journal: Journal,
    pub entries: Vec<Entry>,
}

impl Transcript {
    /// Opens the transcript of `id`, and counts the lines that could not be read.
    pub fn open(dir: &Path, id: &RunId) -> io::Result<(Self, usize)> {
        let (entries, damaged) = read(dir, id)?;
        Ok((Self { journal: Journal::open(&path(dir, id))?, entries }, damaged))
    }

    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        self.journal.append(&entry)?;
        apply(&mut self.entries, entry);
        Ok(())
    }

    /// Puts all that was pushed on the disk. The future needs no transcript, so it can outlive it.
    pub fn sync(&self) -> impl Future<Output = io::Result<()>> + use<> {
        let file = self.journal.file().try_clone();
        async {
            let _turn = SYNCS.acquire().await;
            tokio::task::spawn_blocking(|| file?.sync_data()).await?
        }
    }

    pub fn turns_mut(&mut self) -> impl Iterator<Item = &mut Turn> {
        self.entries.iter_mut().filter_map(|entry| match entry {
            Entry::Assistant(turn) => Some(turn),
            _ => None,
        })
    }

    /// What the model has been told since it last spoke.
    pub fn texts_since_last_turn(&self) -> impl Iterator<Item = &str> {
        let since = self.entries.iter().rev().take_while(|e| !matches!(e, Entry::Assistant(_)));
        since.filter_map(|entry| match entry {
            Entry::User { text, .. } | Entry::ToolResult { text, .. } => Some(text.as_str()),
            _ => None,
        })
    }

    /// The calls of the last turn that have no result.
    pub fn unanswered_calls(&self) -> Vec<ToolCall> {
        let mut answered = Vec::new();
        for entry in self.entries.iter().rev() {
            match entry {
                Entry::ToolResult { call_id, .. } => answered.push(call_id),
                Entry::Assistant(turn) => {
                    return turn.calls().filter(|c| !answered.contains(&&c.id)).cloned().collect();
                }
                _ => {}
            }
        }
        Vec::new()
    }
}

/// Whether the transcript of `id` has anything in it. One that cannot be read fails when opened.
pub(crate) fn is_stored(dir: &Path, id: &RunId) -> bool {
    match path(dir, id).metadata() {
        Ok(file) => file.len() > 0,
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

pub(crate) fn read(dir: &Path, id: &RunId) -> io::Result<(Vec<Entry>, usize)> {
    let (mut entries, mut damaged) = (Vec::new(), 0);
    for line in Journal::read(&path(dir, id))?.lines().filter(|line| !line.trim().is_empty()) {
        match serde_json::from_str(line) {
            Ok(entry) => apply(&mut entries, entry),
            Err(_) => damaged += 1,
        }
    }
    Ok((entries, damaged))
}

/// The size of a conversation: what the server last counted, and an estimate of what came since.
/// `preamble` is for the system prompt and the tools, if the server has counted nothing yet.
pub(crate) fn size_in_tokens(history: &[Entry], preamble: impl FnOnce() -> u64) -> u64 {
    let mut since = 0;
    for entry in history.iter().rev() {
        match entry {
            Entry::Assistant(turn) if turn.context_tokens > 0 => {
                return turn.context_tokens.saturating_add(since);
            }
            _ => since += entry.tokens(),
        }
    }
    preamble() + since
}

fn apply(entries: &mut Vec<Entry>, entry: Entry) {
    let Entry::Compaction(Compaction { keep_last, .. }) = entry else { return entries.push(entry) };
    let mut kept = entries.split_off(entries.len().saturating_sub(keep_last));
    for entry in &mut kept {
        if let Entry::Assistant(turn) = entry {
            // That was the size of a conversation that is no more.
            turn.context_tokens = 0;
        }
    }
    entries.retain(Entry::is_permanent);
    entries.push(entry);
    entries.append(&mut kept);
}
