//! From how a run's work ended to its last record.

use selector_core::{Refusal, RefusalKind};

use crate::run::{LiveRuns, Run};
use crate::{ErrorKind, Record, RunError, Status};

/// How a run ended, if not with an answer.
pub(crate) enum Unfinished {
    Stopped,
    Failed(RunError),
}

impl<E: Into<RunError>> From<E> for Unfinished {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Finishes `run`. `note` says where the work in its workspace is now.
pub(crate) async fn conclude(
    run: &Run,
    live: &LiveRuns,
    outcome: Result<String, Unfinished>,
    note: Option<String>,
) {
    let (status, answer, mut error) = match (outcome, run.scope.stop_reason()) {
        (Ok(answer), _) => (Status::Completed, Some(answer), None),
        (Err(Unfinished::Failed(error)), _) => (Status::Error, None, Some(error)),
        (Err(Unfinished::Stopped), Some((status, error))) => (status, None, Some(error)),
        (Err(Unfinished::Stopped), None) => (Status::Stopped, None, None),
    };
    let has_started = run.record.borrow().started_at.is_some();
    match error.as_mut().filter(|error| error.kind == ErrorKind::Storage) {
        Some(error) if !has_started => {
            error.kind = ErrorKind::Refused(RefusalKind::AccountsUnavailable);
        }
        // The runner may have failed to store the very outcomes that it took.
        Some(_) => {}
        None => run.confirm_outcomes(),
    }
    if let Some(refusal) = error.as_ref().and_then(RunError::refusal) {
        run.update_ancestors(|record| count_refusal(record, &refusal, has_started));
    }
    if let Some(note) = &note
        && answer.is_none()
        && run.record.borrow().result_is_earlier
    {
        // Nobody reads the earlier answer again to find it.
        run.notify(note.as_str());
    }
    let finish = |record: &mut Record| {
        record.result_is_earlier &= answer.is_none();
        record.result = match (answer.or(record.result.take()), note) {
            (Some(answer), Some(note)) if !answer.ends_with(&note) => Some(answer + "\n\n" + &note),
            (answer, note) => answer.or(note),
        };
        record.set_finished(status, error);
    };
    run.finish(live, finish).await;
}

pub(crate) fn count_refusal(ancestor: &mut Record, refusal: &Refusal, has_started: bool) {
    ancestor.refused_descendants += u64::from(!has_started);
    if refusal.kind != RefusalKind::Denied {
        ancestor.unplanned_refusals += 1;
        ancestor.first_unplanned_refusal.get_or_insert_with(|| refusal.clone());
    }
}
