//! The name of one run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use crate::SafeText;

/// The name of one run. It is safe in a terminal, a file name and a branch name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "SmolStr")]
pub struct RunId(SmolStr);

/// Text that cannot be a run id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a run id, which is 1 to 64 letters, digits, `-` or `_`")]
pub struct BadRunId(SafeText);

impl RunId {
    /// A new id of twelve hexadecimal digits.
    pub fn random() -> Self {
        Self(format_smolstr!("{:012x}", fastrand::u64(..1 << 48)))
    }

    /// The whole id.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Enough of the id to tell the runs on one screen apart.
    pub fn short(&self) -> &str {
        &self.0[..self.0.len().min(6)]
    }
}

impl TryFrom<SmolStr> for RunId {
    type Error = BadRunId;

    fn try_from(text: SmolStr) -> Result<Self, BadRunId> {
        let allowed = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_');
        if (1..=64).contains(&text.len()) && text.bytes().all(allowed) {
            Ok(Self(text))
        } else {
            Err(BadRunId(SafeText::new(text)))
        }
    }
}

impl FromStr for RunId {
    type Err = BadRunId;

    fn from_str(text: &str) -> Result<Self, BadRunId> {
        SmolStr::new(text.trim()).try_into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_name_a_path() {
        assert!("../x".parse::<RunId>().is_err());
        assert!(serde_json::from_str::<RunId>(r#""""#).is_err());
        let id = RunId::random();
        assert_eq!(id.as_str().parse(), Ok(id));
    }
}
