//! What is known about a run.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use indexmap::IndexSet;
use selector_core::{
    Choice, Decider, Failover, Level, ModelKey, Pair, Price, Proposal, Refusal, RunId, SafeText,
    SelectionRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ErrorKind, RunError, Spend, ToolSet, Usage, Workspace};

/// What is known about a run. It keeps apart what was proposed, what was chosen and what ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts of a stored format")]
pub struct Record {
    /// The run's name.
    pub id: RunId,
    /// The run that spawned it.
    pub parent: Option<RunId>,
    /// Its agent type.
    pub agent: SafeText,
    /// What it is for.
    pub description: SafeText,
    /// What runs it.
    pub host: SafeText,
    /// The session that it belongs to, such as one conversation in a host.
    #[serde(default)]
    pub session: Option<SafeText>,
    /// Where its caller works.
    pub dir: PathBuf,
    /// How far it has got.
    pub status: Status,
    /// What it is doing right now.
    pub activity: Option<SafeText>,
    /// What the caller proposed.
    pub proposed: Proposal,
    /// The price of the proposed model, unless that was chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposed_price: Option<Box<Price>>,
    /// The chosen model.
    pub model: Option<ModelKey>,
    /// The chosen level.
    pub thinking: Option<Level>,
    /// Who chose.
    pub decided_by: Option<Decider>,
    /// The policy rule that chose.
    pub rule: Option<SafeText>,
    /// The pairs that requests were really sent to.
    pub ran: Vec<Ran>,
    /// The model that its latest request went to, if that was for a summary by another model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summariser: Option<ModelKey>,
    /// Whether something in `ran` is not what was chosen.
    #[serde(default)]
    pub mismatch: bool,
    /// How many of its descendants have a mismatch.
    #[serde(default)]
    pub mismatched_descendants: u64,
    /// Whether it was found at work without anybody having been asked.
    #[serde(default)]
    pub ungated: bool,
    /// The pair that it left, if it failed over.
    pub failover: Option<Failover>,
    /// The tools that it is granted.
    pub tools: ToolSet,
    /// The embedding runtime's own tools that it is granted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_tools: Vec<String>,
    /// The most turns that it may take each time it is started.
    pub max_turns: Option<NonZeroU32>,
    /// Whether its agent type keeps it from starting subagents of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forbids_delegating: bool,
    /// Whether its conversation holds images.
    pub has_images: bool,
    /// Its own tokens.
    pub usage: Usage,
    /// Its own cost in USD. `None` is unknown, which is not zero.
    pub cost: Option<f64>,
    /// The cost of it and all its descendants.
    pub tree_cost: Spend,
    /// How many of its descendants have started.
    #[serde(default)]
    pub started_descendants: usize,
    /// How many of its descendants the gate refused.
    pub refused_descendants: u64,
    /// How many of its descendants were refused, at the gate or before a request, for any reason
    /// but a `deny` rule. A resume keeps the count only after a failure or a stop.
    #[serde(default)]
    pub unplanned_refusals: u64,
    /// The first of those refusals.
    #[serde(default)]
    pub first_unplanned_refusal: Option<Refusal>,
    /// The background children whose outcomes it has yet to be given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owed_outcomes: Vec<RunId>,
    /// The files that its tools have read and changed.
    pub files: Files,
    /// Whether it may work only in a workspace of its own.
    #[serde(default)]
    pub isolated: bool,
    /// Its own workspace, once that is made.
    pub workspace: Option<Workspace>,
    /// Its answer, and where its workspace's changes are.
    pub result: Option<String>,
    /// Whether `result` is from before the latest resume, which has given none.
    #[serde(default)]
    pub result_is_earlier: bool,
    /// Why it did not complete. A run that someone stopped has none.
    pub error: Option<RunError>,
    /// When it was asked for, in milliseconds since 1970.
    pub created_at: u64,
    /// When it passed the gate. Resuming sets this anew.
    pub started_at: Option<u64>,
    /// When it ended.
    pub finished_at: Option<u64>,
    /// The embedding runtime's own [data](crate::Call::data).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Record {
    /// The activity of a run whose form is open or waiting.
    pub const AWAITING_SELECTION: &str = "awaiting selection";

    /// The record of a run that is about to ask `request`.
    pub fn new(request: &SelectionRequest, dir: PathBuf) -> Self {
        let proposed = request.proposal.model.as_ref().and_then(|key| request.catalogue.get(key));
        Self {
            id: request.run.clone(),
            parent: request.parent_run.clone(),
            agent: request.agent.clone(),
            description: request.description.clone(),
            host: request.host.clone(),
            session: request.session.clone(),
            dir,
            status: Status::Running,
            activity: Some(Self::AWAITING_SELECTION.into()),
            proposed: request.proposal.clone(),
            proposed_price: proposed.and_then(|model| model.cost).map(Box::new),
            model: None,
            thinking: None,
            decided_by: None,
            rule: None,
            ran: Vec::new(),
            summariser: None,
            mismatch: false,
            mismatched_descendants: 0,
            ungated: false,
            failover: None,
            tools: ToolSet::NONE,
            own_tools: Vec::new(),
            max_turns: None,
            forbids_delegating: false,
            has_images: false,
            usage: Usage::default(),
            cost: None,
            tree_cost: Spend::default(),
            started_descendants: 0,
            refused_descendants: 0,
            unplanned_refusals: 0,
            first_unplanned_refusal: None,
            owed_outcomes: Vec::new(),
            files: Files::default(),
            isolated: false,
            workspace: None,
            result: None,
            result_is_earlier: false,
            error: None,
            created_at: Self::now(),
            started_at: None,
            finished_at: None,
            data: None,
        }
    }

    /// The present time, as records count it.
    pub fn now() -> u64 {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX)
    }

    /// The chosen pair.
    pub fn pair(&self) -> Option<Pair> {
        Some(self.model.clone()?.at(self.thinking.clone()?))
    }

    /// The chosen pair, and who chose it.
    pub fn choice(&self) -> Option<Choice> {
        let mut choice = Choice::new(self.pair()?, self.decided_by?);
        choice.rule.clone_from(&self.rule);
        Some(choice)
    }

    /// The result, unless it is left from before the latest resume.
    pub fn new_result(&self) -> Option<&str> {
        self.result.as_deref().filter(|_| !self.result_is_earlier)
    }

    /// Whether it or one of its descendants ran on something that was not chosen.
    pub fn has_mismatch(&self) -> bool {
        self.mismatch || self.mismatched_descendants > 0
    }

    /// Notes that `choice` was made.
    pub fn set_choice(&mut self, choice: Choice) {
        self.model = Some(choice.pair.model);
        self.proposed_price.take_if(|_| self.proposed.model == self.model);
        self.thinking = Some(choice.pair.thinking);
        self.decided_by = Some(choice.decided_by);
        self.rule = choice.rule;
    }

    /// Notes that a request went to `ran`, and returns whether that is news.
    pub fn add_ran(&mut self, ran: Ran) -> bool {
        let is_new = !self.ran.contains(&ran);
        self.ran.extend(is_new.then_some(ran));
        is_new
    }

    /// Counts one request's tokens, and its cost in USD if that is known.
    pub fn add_usage(&mut self, usage: Usage, cost: Option<f64>) {
        let so_far = if self.usage.total() == 0 { self.cost.or(Some(0.0)) } else { self.cost };
        self.cost = so_far.zip(cost).map(|(so_far, cost)| so_far + cost);
        self.usage += usage;
        self.tree_cost += cost;
    }

    /// Notes that its process ended before it did, perhaps with a request that nobody has counted.
    pub fn note_interruption(&mut self) {
        if !self.ran.is_empty() {
            self.usage.lower_bound = true;
            self.tree_cost += None;
        }
    }

    /// Notes that the run has ended.
    pub fn set_finished(&mut self, status: Status, error: Option<RunError>) {
        self.status = status;
        self.error = error;
        self.activity = None;
        self.finished_at = Some(Self::now());
    }

    /// Whether the gate refused it, so that nothing started.
    pub fn was_refused(&self) -> bool {
        let kind = self.error.as_ref().map(|error| error.kind);
        self.started_at.is_none() && matches!(kind, Some(ErrorKind::Refused(_)))
    }
}

/// How far a run has got.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// It waits for one of its parent's slots, and has opened no form.
    Queued,
    /// It is at the gate or at work.
    Running,
    /// It answered.
    Completed,
    /// It was cancelled at the gate, or stopped.
    Stopped,
    /// It was refused, or failed.
    Error,
}

impl Status {
    /// Whether the run has ended.
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// A model that a run sent requests to, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ran {
    /// The model. For another host's child, as that host reported it.
    pub model: SafeText,
    /// The level, if it is known.
    pub thinking: Option<Level>,
    /// What the requests were for.
    pub purpose: Purpose,
}

impl Ran {
    /// Requests for `purpose` went to `model`, at `thinking` if that is known.
    pub fn new(model: impl Into<SafeText>, thinking: Option<Level>, purpose: Purpose) -> Self {
        Self { model: model.into(), thinking, purpose }
    }
}

/// What a model request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// The task itself.
    Turn,
    /// A summary, to make room in the context.
    Compaction,
    /// A host's own work beside the task, such as a web search or a safety check, for which it
    /// picks the model.
    Helper,
}

/// The files that successful tool calls have touched, in order of first touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Files {
    /// Those that were read.
    pub read: IndexSet<String>,
    /// Those that were changed.
    pub changed: IndexSet<String>,
}

/// One file that a tool call touched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    /// It was read.
    Read(String),
    /// It was changed.
    Changed(String),
}

impl Files {
    /// Adds `touch`, and returns whether it is new.
    pub fn add(&mut self, touch: Touch) -> bool {
        match touch {
            Touch::Read(path) => self.read.insert(path),
            Touch::Changed(path) => self.changed.insert(path),
        }
    }
}
