//! The tools that a child may be granted. Delegating is not among them: the gate governs that.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};
use std::str::FromStr;

use selector_core::{SafeText, did_you_mean};
use serde::{Deserialize, Serialize};

/// A tool that works on the child's workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Tool {
    Read,
    Grep,
    Find,
    Ls,
    Edit,
    Write,
    Bash,
}

/// A name that is no [`Tool`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no tool `{0}`{hint}", hint = did_you_mean(.0.as_str(), Tool::ALL.map(Tool::name)))]
pub struct UnknownTool(SafeText);

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Grep, Self::Find, Self::Ls, Self::Edit, Self::Write, Self::Bash];

    /// The name by which a model calls it.
    pub fn name(self) -> &'static str {
        ["read", "grep", "find", "ls", "edit", "write", "bash"][self as usize]
    }
}

/// Reads our names, and other hosts' names for the same tools, in any letter case.
impl FromStr for Tool {
    type Err = UnknownTool;

    fn from_str(name: &str) -> Result<Self, UnknownTool> {
        match name.trim().to_lowercase().as_str() {
            "glob" => Ok(Self::Find),
            "multiedit" => Ok(Self::Edit),
            own => Self::ALL
                .into_iter()
                .find(|tool| tool.name() == own)
                .ok_or_else(|| UnknownTool(name.into())),
        }
    }
}

impl TryFrom<String> for Tool {
    type Error = UnknownTool;

    fn try_from(name: String) -> Result<Self, UnknownTool> {
        name.parse()
    }
}

/// A set of tools.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Tool>", into = "Vec<Tool>")]
pub struct ToolSet(u8);

impl ToolSet {
    /// No tool.
    pub const NONE: Self = Self(0);
    /// `read`, `grep`, `find` and `ls`.
    pub const READ_ONLY: Self = Self(0b1111);
    /// Every tool.
    pub const ALL: Self = Self(0b111_1111);

    /// Whether `tool` is in the set.
    pub fn contains(self, tool: Tool) -> bool {
        self.0 & 1 << tool as u8 != 0
    }

    /// Whether the set has no tool.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// The tools of the set.
    pub fn iter(self) -> impl Iterator<Item = Tool> {
        Tool::ALL.into_iter().filter(move |&tool| self.contains(tool))
    }

    /// The tools' names.
    pub fn names(self) -> Vec<&'static str> {
        self.iter().map(Tool::name).collect()
    }
}

impl FromIterator<Tool> for ToolSet {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        Self(tools.into_iter().fold(0, |set, tool| set | 1 << tool as u8))
    }
}

impl From<Vec<Tool>> for ToolSet {
    fn from(tools: Vec<Tool>) -> Self {
        tools.into_iter().collect()
    }
}

impl From<ToolSet> for Vec<Tool> {
    fn from(set: ToolSet) -> Self {
        set.iter().collect()
    }
}

impl BitAnd for ToolSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for ToolSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for ToolSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for ToolSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
