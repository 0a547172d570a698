//! A recording model server, a scratch user and a pseudo-terminal, for driving the real binary.

pub mod client;
pub mod hosts;
pub mod pty;
pub mod sandbox;
pub mod server;
mod streams;

use std::time::{Duration, Instant};

/// Far longer than anything takes. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_mins(1);

/// Waits for something that another process is about to do.
#[track_caller]
pub fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
