//! Wildcard patterns over model and agent names.

use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{Model, SafeText};

/// A pattern that ignores case, in which `*` matches any text, slashes too, and `?` one character.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Pattern(WildMatch);

impl Pattern {
    /// Whether all of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// Whether the model's `provider/id` or its bare id matches.
    pub fn matches_model(&self, model: &Model) -> bool {
        self.matches(&model.id) || self.matches(&model.key().exact())
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self(WildMatch::new_case_insensitive(text.trim()))
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.pattern()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        SafeText::new(self.0.pattern()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_and_a_star_crosses_slashes() {
        let model = Model::new("router", "acme/Opus[1m]");
        for pattern in ["ROUTER/*", "*opus*", "acme/opus[1m]"] {
            assert!(Pattern::from(pattern).matches_model(&model), "{pattern}");
        }
        assert!(!Pattern::from("router").matches_model(&model));
    }
}
