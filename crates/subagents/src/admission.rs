//! One parent's slots, handed out in the order of the calls.
//!
//! Each child is a task of its own, and tasks run in any order. So a child takes its place at a
//! turnstile during the call itself, and holds the turnstile until it has both a slot and a place
//! in the chooser's queue.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

#[derive(Debug)]
pub(crate) struct Admission {
    capacity: usize,
    /// The children that hold a slot or wait for one.
    members: AtomicUsize,
    slots: Arc<Semaphore>,
    turnstile: Arc<Mutex<()>>,
}

/// A child's place in line, and later its slot. Dropping it frees either.
pub(crate) struct Place {
    admission: Arc<Admission>,
    pub must_wait: bool,
    turn: BoxFuture<'static, Turn>,
    slot: Option<OwnedSemaphorePermit>,
}

/// While this is held, no later sibling moves.
pub(crate) type Turn = OwnedMutexGuard<()>;

impl Admission {
    pub fn new(capacity: NonZeroUsize) -> Arc<Self> {
        let capacity = capacity.get().min(Semaphore::MAX_PERMITS);
        let slots = Arc::new(Semaphore::new(capacity));
        Arc::new(Self { capacity, members: AtomicUsize::new(0), slots, turnstile: Arc::default() })
    }

    pub fn join(self: &Arc<Self>) -> Place {
        // The first poll is what enters tokio's fair queue, and a spent task budget would skip it.
        let mut turn = tokio::task::unconstrained(Arc::clone(&self.turnstile).lock_owned()).boxed();
        if let Some(free) = (&mut turn).now_or_never() {
            turn = ready(free).boxed();
        }
        let must_wait = self.members.fetch_add(1, Ordering::Relaxed) >= self.capacity;
        Place { admission: Arc::clone(self), must_wait, turn, slot: None }
    }
}

impl Place {
    /// Waits for a slot. Call it once.
    pub async fn admitted(&mut self) -> Turn {
        let turn = (&mut self.turn).await;
        self.slot = Arc::clone(&self.admission.slots).acquire_owned().await.ok();
        turn
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.admission.members.fetch_sub(1, Ordering::Relaxed);
    }
}
