//! Thinking levels, and the set of them that a model has.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::{SmolStr, StrExt};

use crate::{SafeText, de};

/// How much a model thinks before it answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Level {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
    /// A level outside the order, such as [`Level::AUTO`] or a host's `ultra`. Made by parsing.
    #[non_exhaustive]
    Named(SmolStr),
}

/// Text that cannot name a level.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a thinking level; the usual ones are off, minimal, low, medium, high, xhigh and max"
)]
pub struct BadLevel(SafeText);

impl Level {
    /// The levels that have an order, lowest first.
    pub const ORDERED: [Self; 7] =
        [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    /// The level of a reasoning model that takes no setting.
    pub const AUTO: Self = Self::Named(SmolStr::new_static("auto"));

    const MAX_NAME_BYTES: usize = 23;

    /// The level's name, in lower case.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Off => "off",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
            Self::Named(name) => name,
        }
    }

    /// The level's place in [`Level::ORDERED`], unless it is a named one.
    pub fn rank(&self) -> Option<usize> {
        Some(match self {
            Self::Off => 0,
            Self::Minimal => 1,
            Self::Low => 2,
            Self::Medium => 3,
            Self::High => 4,
            Self::XHigh => 5,
            Self::Max => 6,
            Self::Named(_) => return None,
        })
    }

    #[inline]
    fn ordered(name: &str) -> Option<Self> {
        Some(match name {
            "off" => Self::Off,
            "minimal" => Self::Minimal,
            "low" => Self::Low,
            "medium" => Self::Medium,
            "high" => Self::High,
            "xhigh" => Self::XHigh,
            "max" => Self::Max,
            _ => return None,
        })
    }

    fn read_any_spelling(text: &str) -> Result<Self, BadLevel> {
        let name = text.trim_ascii();
        let is_word = name.len() <= Self::MAX_NAME_BYTES
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'));
        let name = is_word.then(|| name.to_ascii_lowercase_smolstr());
        let name = name.ok_or_else(|| BadLevel(text.into()))?;
        Ok(Self::ordered(&name).unwrap_or(Self::Named(name)))
    }

    /// `spec` without a last `:level` that names one of [`Level::ORDERED`].
    pub fn strip_from(spec: &str) -> &str {
        let is_ordered = |end: &str| end.parse::<Self>().is_ok_and(|level| level.rank().is_some());
        spec.rsplit_once(':').filter(|(_, end)| is_ordered(end)).map_or(spec, |(model, _)| model)
    }

    /// Whether this level is at most `ceiling`. No ceiling covers a named level.
    pub fn is_within(&self, ceiling: &Self) -> bool {
        matches!((self.rank(), ceiling.rank()), (Some(own), Some(top)) if own <= top)
    }
}

impl FromStr for Level {
    type Err = BadLevel;

    // A large catalogue has a hundred thousand of these, nearly all spelled plainly.
    #[inline]
    fn from_str(text: &str) -> Result<Self, BadLevel> {
        Self::ordered(text).map_or_else(|| Self::read_any_spelling(text), Ok)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Level {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::word(deserializer)
    }
}

/// The levels of one model: the ordered ones, lowest first, then the named ones.
///
/// The set is never empty. A model that lists nothing has only [`Level::Off`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Levels {
    /// One bit for each of [`Level::ORDERED`], so that a large catalogue loads without allocating.
    ordered: u8,
    named: Box<[Level]>,
}

impl Levels {
    pub(crate) fn named(&self) -> &[Level] {
        &self.named
    }

    /// Whether the model has `level`.
    pub fn contains(&self, level: &Level) -> bool {
        match level.rank() {
            Some(rank) => self.ordered & (1 << rank) != 0,
            None => self.named.contains(level),
        }
    }

    /// The levels, in order.
    pub fn iter(&self) -> impl Iterator<Item = Level> + '_ {
        let ordered = Level::ORDERED.into_iter().filter(|level| self.contains(level));
        ordered.chain(self.named.iter().cloned())
    }

    /// The first and last level, as in `low-max`, for a narrow column.
    pub fn span(&self) -> String {
        let mut levels = self.iter();
        let first = levels.next().unwrap_or(Level::Off);
        levels.last().map_or_else(|| first.to_string(), |last| format!("{first}-{last}"))
    }
}

impl Default for Levels {
    fn default() -> Self {
        Self { ordered: 1, named: Box::default() }
    }
}

impl FromIterator<Level> for Levels {
    fn from_iter<I: IntoIterator<Item = Level>>(levels: I) -> Self {
        let (mut ordered, mut named) = (0, Vec::new());
        for level in levels {
            match level.rank() {
                Some(rank) => ordered |= 1 << rank,
                None if named.contains(&level) => {}
                None => named.push(level),
            }
        }
        if ordered == 0 && named.is_empty() {
            Self::default()
        } else {
            Self { ordered, named: named.into() }
        }
    }
}

impl fmt::Display for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|level| level.to_string()).collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::list::<_, Level, _>(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case_and_must_be_words() {
        assert_eq!(" XHigh ".parse(), Ok(Level::XHigh));
        for (rank, level) in Level::ORDERED.into_iter().enumerate() {
            assert_eq!((level.rank(), level.as_str().parse()), (Some(rank), Ok(level.clone())));
        }
        assert_eq!("AUTO".parse(), Ok(Level::AUTO));
        for bad in ["", "8b", "a b", "\x1b[0m"] {
            assert!(bad.parse::<Level>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn no_ceiling_covers_a_named_level() {
        assert!(Level::Low.is_within(&Level::Low) && !Level::High.is_within(&Level::Low));
        assert!(!Level::AUTO.is_within(&Level::Max));
    }

    #[test]
    fn a_set_is_ordered_and_never_empty() {
        let levels: Levels = serde_json::from_str(r#"["ultra", "high", "low", "low"]"#).unwrap();
        assert_eq!(levels.to_string(), "low, high, ultra");
        assert_eq!(levels.span(), "low-ultra");
        assert_eq!(Levels::from_iter([]).span(), "off");
    }
}
