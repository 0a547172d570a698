//! The bounds on a tree of runs, and the accounts that hold it to them.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use selector_core::{Refusal, RefusalKind};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Spend;

/// The bounds on a tree: a top-level run and all its descendants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// How many children of one parent run at once. The rest are queued.
    pub max_concurrent: NonZeroUsize,
    /// How deep a tree may be. The top run has depth 1.
    pub max_depth: NonZeroUsize,
    /// How many runs a tree may start, the top one included.
    pub max_spawns: NonZeroUsize,
    /// If set, `max_spawns` counts all of the manager's trees over the last so long. That suits
    /// a server, each of whose calls is a tree.
    pub spawn_window: Option<Duration>,
    /// The cost in USD at which a tree starts no more spawns or model requests.
    pub max_cost: Option<f64>,
    /// How long a tree may take before it is stopped.
    pub max_time: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |n| NonZeroUsize::new(n).unwrap_or(NonZeroUsize::MIN);
        Self {
            max_concurrent: count(8),
            max_depth: count(3),
            max_spawns: count(64),
            spawn_window: None,
            max_cost: None,
            max_time: None,
        }
    }
}

pub(crate) fn limit_reached(what: &str, setting: &str) -> Refusal {
    let message = format!("{what}; do the work without a subagent, or raise {setting}");
    Refusal::new(RefusalKind::LimitReached, message)
}

impl Limits {
    /// Refuses a run at `depth` if that is too deep.
    pub fn check_depth(&self, depth: usize) -> Result<(), Refusal> {
        if depth > self.max_depth.get() {
            let what = format!("depth {depth} is past the limit of {}", self.max_depth);
            return Err(limit_reached(&what, "max_depth"));
        }
        Ok(())
    }

    /// Refuses one more run if `taken` is all that may start.
    pub fn check_spawns(&self, taken: usize) -> Result<(), Refusal> {
        if taken >= self.max_spawns.get() {
            let what = format!("the limit of {} spawns is reached", self.max_spawns);
            return Err(limit_reached(&what, "max_spawns"));
        }
        Ok(())
    }
}

/// What a tree has spent.
#[derive(Debug)]
pub(crate) struct Budget {
    max_cost: Option<f64>,
    spent: Mutex<Spend>,
    pub exhausted: CancellationToken,
}

impl Budget {
    pub fn new(max_cost: Option<f64>, spent: Spend) -> Self {
        let budget =
            Self { max_cost, spent: Mutex::new(spent), exhausted: CancellationToken::new() };
        budget.add(Some(0.0));
        budget
    }

    pub fn add(&self, cost: Option<f64>) {
        let mut spent = self.spent.lock();
        *spent += cost;
        if self.max_cost.is_some_and(|max| spent.usd >= max || max.is_nan()) {
            self.exhausted.cancel();
        }
    }

    pub fn known(&self) -> Option<f64> {
        let spent = *self.spent.lock();
        (!spent.has_unknown).then_some(spent.usd)
    }

    pub fn check(&self) -> Result<(), Refusal> {
        if self.exhausted.is_cancelled() { Err(self.refusal()) } else { Ok(()) }
    }

    pub fn refusal(&self) -> Refusal {
        let (spent, max) = (self.spent.lock().usd, self.max_cost.unwrap_or_default());
        let message =
            format!("the tree has spent ${spent:.4} of its ${max}; raise max_cost to go on");
        Refusal::new(RefusalKind::LimitReached, message)
    }
}

/// How many runs have started, or hold a reservation to.
#[derive(Debug, Default)]
pub(crate) struct SpawnCount(Mutex<Counts>);

#[derive(Debug, Default)]
struct Counts {
    reserved: usize,
    started: VecDeque<Instant>,
}

/// A claim on one spawn. Unless it is kept, dropping it gives the spawn back.
#[derive(Debug)]
pub(crate) struct Reservation {
    count: Arc<SpawnCount>,
    kept: bool,
}

impl SpawnCount {
    /// A count that goes on from `started`.
    pub fn after(started: usize) -> Self {
        Self(Mutex::new(Counts { reserved: started, started: VecDeque::new() }))
    }

    pub fn reserve(self: &Arc<Self>, limits: &Limits) -> Result<Reservation, Refusal> {
        let mut counts = self.0.lock();
        if let Some(window) = limits.spawn_window {
            while counts.started.pop_front_if(|start| start.elapsed() >= window).is_some() {}
        }
        limits.check_spawns(counts.reserved + counts.started.len())?;
        counts.reserved += 1;
        Ok(Reservation { count: Arc::clone(self), kept: false })
    }
}

impl Reservation {
    pub fn keep(mut self) {
        self.kept = true;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut counts = self.count.0.lock();
        counts.reserved -= 1;
        if self.kept {
            counts.started.push_back(Instant::now());
        }
    }
}
