//! What a caller asks for, and the task that it resolves to.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use selector_core::{Choice, RunId, SelectionRequest};
use serde::{Deserialize, Serialize};

use crate::{Runner, ToolSet};

/// A request for a subagent, as its caller wrote it. The JSON form is the `subagent` tool's input.
///
/// ```
/// # use subagents::Call;
/// let call = Call { agent: Some("explore".into()), ..Call::new("Find the auth handlers.") };
/// ```
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Call {
    /// The task. When resuming it may be empty.
    pub prompt: String,
    /// A few words for the operator. By default, the start of the prompt.
    pub description: Option<String>,
    /// The agent type. By default, `general-purpose`.
    #[serde(rename = "subagent_type")]
    pub agent: Option<String>,
    /// The model to propose, as a loose spec.
    pub model: Option<String>,
    /// The level to propose.
    pub thinking: Option<String>,
    /// The most turns that the child may take.
    pub max_turns: Option<NonZeroU32>,
    /// Whether a [`Delegation`](crate::Delegation) returns before the child has finished.
    pub run_in_background: Option<bool>,
    /// Whether the child starts with its parent's conversation.
    pub inherit_context: Option<bool>,
    /// A run to continue on the pair that was chosen for it, in place of starting one.
    #[serde(deserialize_with = "run_id_or_blank")]
    pub resume: Option<RunId>,
    /// Whether the child gets a workspace of its own.
    #[serde(skip)]
    pub isolated: Option<bool>,
    /// Images that go with the prompt.
    #[serde(skip)]
    pub images: Vec<Image>,
}

/// Models often fill an optional argument with an empty string.
fn run_id_or_blank<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<RunId>, D::Error> {
    let text = Option::<String>::deserialize(from)?.filter(|text| !text.trim().is_empty());
    text.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
}

impl Call {
    /// The largest prompt.
    pub const MAX_PROMPT_BYTES: usize = 16 << 20;

    /// A call that leaves everything but the prompt to the agent type and the parent.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }
}

/// An image for a model to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes in Base64.
    pub base64: String,
}

/// What a child is to do, once the call, the agent type and the parent have all had their say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Task {
    /// What the caller wrote. On resume it may be empty.
    pub prompt: String,
    /// Images that go with the prompt.
    pub images: Vec<Image>,
    /// The system prompt.
    pub instructions: String,
    /// The tools that the child is granted.
    pub tools: ToolSet,
    /// The most turns that it may take.
    pub max_turns: Option<NonZeroU32>,
    /// The run whose conversation it starts with.
    pub context_from: Option<RunId>,
    /// Whether the run has been here before, so that the runner should pick up its session.
    pub resumed: bool,
}

/// A child that the manager gates and counts, but that no agent type describes: a plain command,
/// or a run in another process.
pub struct External {
    /// The question for the operator. The manager fills in what it knows of the parent and tree.
    pub request: SelectionRequest,
    /// For a run that is resuming, the choice that stands in for the question.
    pub resumes_on: Option<Choice>,
    /// What runs once the question is answered.
    pub runner: Arc<dyn Runner>,
    /// Whether this manager stores the record. Another process stores its own.
    pub stored: bool,
}

impl External {
    /// A new run that asks `request`, and whose record this manager stores.
    pub fn new(request: SelectionRequest, runner: impl Runner) -> Self {
        Self { request, resumes_on: None, runner: Arc::new(runner), stored: true }
    }
}

impl fmt::Debug for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("External").field("request", &self.request).finish_non_exhaustive()
    }
}
