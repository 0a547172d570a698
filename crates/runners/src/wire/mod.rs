//! Talking to model servers. This is the only module that knows rig, and none of rig's types is stored.

mod builtin;
mod endpoint;
mod history;
mod levels;
mod request;

pub(crate) use builtin::Builtin;
pub(crate) use endpoint::Endpoint;
pub(crate) use request::{Failure, FailureKind, Output, Reply, Request, tells_of_overflow};

/// An error with its causes, since the outermost message of an HTTP error seldom says what happened.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |error| error.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
