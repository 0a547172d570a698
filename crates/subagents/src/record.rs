//! What is known about a run.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use indexmap::IndexSet;
use selector_core::{
    Choice, Decider, Failover, Level, ModelKey, Pair, Price, Proposal, RunId, SafeText,
    SelectionRequest,
};
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, RunError, ToolSet, Workspace};

/// What is known about a run. It keeps apart what was proposed, what was chosen and what ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// Where its caller works.
    pub dir: PathBuf,
    /// How far it has got.
    pub status: Status,
    /// What it is doing right now.
    pub activity: Option<SafeText>,
    /// What the caller proposed.
    pub proposed: Proposal,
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
    /// The pair that it left, if it failed over.
    pub failover: Option<Failover>,
    /// The tools that it is granted.
    pub tools: ToolSet,
    /// The most turns that it may take each time it is started.
    pub max_turns: Option<NonZeroU32>,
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
    /// The files that its tools have read and changed.
    pub files: Files,
    /// Whether it may work only in a workspace of its own.
    #[serde(default)]
    pub isolated: bool,
    /// Its own workspace, once that is made.
    pub workspace: Option<Workspace>,
    /// Its answer, and where its workspace's changes are.
    pub result: Option<String>,
    /// Why it did not complete. A run that someone stopped has none.
    pub error: Option<RunError>,
    /// When it was asked for, in milliseconds since 1970.
    pub created_at: u64,
    /// When it passed the gate. Resuming sets this anew.
    pub started_at: Option<u64>,
    /// When it ended.
    pub finished_at: Option<u64>,
}

impl Record {
    /// The activity of a run whose form is open or waiting.
    pub const AWAITING_SELECTION: &str = "awaiting selection";

    /// The record of a run that is about to ask `request`.
    pub fn new(request: &SelectionRequest, dir: PathBuf) -> Self {
        Self {
            id: request.run.clone(),
            parent: request.parent_run.clone(),
            agent: request.agent.clone(),
            description: request.description.clone(),
            host: request.host.clone(),
            dir,
            status: Status::Running,
            activity: Some(Self::AWAITING_SELECTION.into()),
            proposed: request.proposal.clone(),
            model: None,
            thinking: None,
            decided_by: None,
            rule: None,
            ran: Vec::new(),
            failover: None,
            tools: ToolSet::NONE,
            max_turns: None,
            has_images: false,
            usage: Usage::default(),
            cost: None,
            tree_cost: Spend::default(),
            started_descendants: 0,
            refused_descendants: 0,
            files: Files::default(),
            isolated: false,
            workspace: None,
            result: None,
            error: None,
            created_at: Self::now(),
            started_at: None,
            finished_at: None,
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
        Some(Choice { pair: self.pair()?, decided_by: self.decided_by?, rule: self.rule.clone() })
    }

    /// Notes that `choice` was made.
    pub fn set_choice(&mut self, choice: Choice) {
        (self.model, self.thinking) = (Some(choice.pair.model), Some(choice.pair.thinking));
        (self.decided_by, self.rule) = (Some(choice.decided_by), choice.rule);
    }

    /// Notes that the run has ended.
    pub fn set_finished(&mut self, status: Status, error: Option<RunError>) {
        (self.status, self.error) = (status, error);
        (self.activity, self.finished_at) = (None, Some(Self::now()));
    }

    /// Whether the gate refused it, so that nothing started.
    pub fn was_refused(&self) -> bool {
        let kind = self.error.as_ref().map(|error| error.kind);
        self.started_at.is_none() && matches!(kind, Some(ErrorKind::Refused(_)))
    }
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["queued", "running", "completed", "stopped", "error"][*self as usize])
    }
}

/// A model that a run sent requests to, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ran {
    /// The model. For another host's child, as that host reported it.
    pub model: SafeText,
    /// The level, if it is known.
    pub thinking: Option<Level>,
    /// What the requests were for.
    pub purpose: Purpose,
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
}

/// Counts of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// All output, thinking included.
    pub output: u64,
    /// The part of the input that was read from a cache.
    pub cache_read: u64,
    /// The part of the input that was written to a cache.
    pub cache_write: u64,
    /// Whether some of this is an estimate, because a server reported nothing.
    pub estimated: bool,
}

impl Usage {
    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// The cost in USD at `price`.
    pub fn cost(&self, price: Price) -> f64 {
        let fresh = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let parts = [
            (fresh, price.input),
            (self.output, price.output),
            (self.cache_read, price.cache_read.unwrap_or(price.input)),
            (self.cache_write, price.cache_write.unwrap_or(price.input)),
        ];
        parts.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }

    /// What was used since `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(&self, other: &Self, op: fn(u64, u64) -> u64) -> Self {
        Self {
            input: op(self.input, other.input),
            output: op(self.output, other.output),
            cache_read: op(self.cache_read, other.cache_read),
            cache_write: op(self.cache_write, other.cache_write),
            estimated: self.estimated || other.estimated,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(&other, u64::saturating_add);
    }
}

/// A sum of costs, some of which may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// The sum of the known costs, in USD.
    pub usd: f64,
    /// Whether something was used whose price is unknown, so that the true sum is higher.
    pub has_unknown: bool,
}

impl AddAssign<Option<f64>> for Spend {
    fn add_assign(&mut self, cost: Option<f64>) {
        self.usd += cost.unwrap_or(0.0);
        self.has_unknown |= cost.is_none();
    }
}

/// The files that successful tool calls have touched, in order of first touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
