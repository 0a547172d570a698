//! The messages. One connection is about one run, and closing it withdraws that run's request.

use std::sync::Arc;

use selector_core::{Choice, Refusal, SelectionRequest, Verdict};
use serde::{Deserialize, Serialize};
use subagents::Event;

const VERSION: u64 = 1;
pub const MAX_FRAME_BYTES: usize = 64 << 20;

/// A line from a client. It has `ask` or `report`.
///
/// This is no tagged enum because serde would buffer a whole catalogue to find the tag.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FromClient {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask: Option<Arc<SelectionRequest>>,
    /// Beside an `ask` to a root: the stored choice of a run that is resuming.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumes_on: Option<Choice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Event>,
}

impl From<Event> for FromClient {
    fn from(event: Event) -> Self {
        Self { report: Some(event), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromServer {
    Chosen(Choice),
    Cancelled,
    Refused(Refusal),
    Stop,
    Steer { message: String },
}

impl From<Result<Verdict, Refusal>> for FromServer {
    fn from(verdict: Result<Verdict, Refusal>) -> Self {
        match verdict {
            Ok(Verdict::Approved(approval)) => Self::Chosen(approval.choice().clone()),
            Ok(Verdict::Cancelled) => Self::Cancelled,
            Err(refusal) => Self::Refused(refusal),
        }
    }
}

pub fn encode(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Frame<M> {
        version: u64,
        #[serde(flatten)]
        message: M,
    }
    let mut line = serde_json::to_vec(&Frame { version: VERSION, message })?;
    line.push(b'\n');
    Ok(line)
}

/// The version is read first, since another version's message may not read at all.
pub fn decode<M: serde::de::DeserializeOwned>(line: &str) -> Result<M, String> {
    #[derive(Deserialize)]
    struct Frame {
        version: u64,
    }
    let malformed = |error| format!("a message is malformed: {error}");
    match serde_json::from_str(line).map_err(malformed)? {
        Frame { version: VERSION } => serde_json::from_str(line).map_err(malformed),
        Frame { version } => Err(format!(
            "the two ends speak versions {VERSION} and {version} of the protocol; upgrade the older"
        )),
    }
}
