//! The lines of a transcript.

use std::fmt;

use serde::{Deserialize, Serialize};
use subagents::{Files, Image};

use super::Turn;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry {
    User {
        from: Sender,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Assistant(Turn),
    ToolResult {
        call_id: String,
        name: String,
        text: String,
        is_error: bool,
    },
    Compaction(Compaction),
}

/// Who wrote a user message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sender {
    Caller,
    Steering,
    /// The runner itself: a warning, a background child's outcome, inherited context.
    Runner,
}

/// A summary that stands in for the entries before it, but for the caller's words and the last few.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Compaction {
    pub summary: String,
    pub files: Files,
    /// How many of the entries before it stay as they are.
    pub keep_last: usize,
}

impl Entry {
    pub fn user(from: Sender, text: impl Into<String>) -> Self {
        Self::User { from, text: text.into(), images: Vec::new() }
    }

    /// Whether it survives compaction word for word.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::User { from: Sender::Caller | Sender::Steering, .. })
    }

    /// Roughly how many tokens it takes.
    pub fn tokens(&self) -> u64 {
        const PER_IMAGE: u64 = 1_600;
        let images = if let Self::User { images, .. } = self { images.len() as u64 } else { 0 };
        selector_core::PromptPreview::estimate_tokens(self.to_string().len()) + images * PER_IMAGE
    }
}

/// The entry as plain text, for a model that was not there.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User { text, .. } => write!(f, "[user] {text}"),
            Self::Assistant(turn) => {
                write!(f, "[assistant] {}", turn.text())?;
                turn.calls()
                    .try_for_each(|call| write!(f, "\n[calls {}] {}", call.name, call.arguments))
            }
            Self::ToolResult { name, text, .. } => write!(f, "[{name} gave] {text}"),
            Self::Compaction(compaction) => compaction.fmt(f),
        }
    }
}

impl fmt::Display for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Your work so far was summarised to make room. Go on from here.\n\n{}",
            self.summary
        )?;
        for (what, paths) in [("read", &self.files.read), ("changed", &self.files.changed)] {
            if !paths.is_empty() {
                write!(f, "\n\nFiles {what}:")?;
                paths.iter().try_for_each(|path| write!(f, "\n- {path}"))?;
            }
        }
        Ok(())
    }
}
