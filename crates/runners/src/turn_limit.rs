//! What every runner says about `max_turns`.

use subagents::{ErrorKind, RunError};

pub(crate) const LAST_TURN: &str =
    "This is your last turn. Call no more tools, and give your best answer now.";

pub(crate) fn out_of_turns(max_turns: u32) -> RunError {
    let message = format!("it was still at work after max_turns = {max_turns}; resume it to go on");
    RunError::new(ErrorKind::MaxTurns, message)
}
