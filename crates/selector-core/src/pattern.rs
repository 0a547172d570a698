//! Wildcard patterns over model and agent names.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wildmatch::WildMatch;

use crate::{Model, ModelKey, Pair, SafeText};

/// A pattern that ignores case, in which `*` matches any text, slashes too, and `?` one character.
///
/// It may have [several alternatives](Self::any_of). In JSON it is a string, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern(Box<[WildMatch]>);

impl Pattern {
    /// The pattern that matches whatever one of `alternatives` does.
    pub fn any_of(alternatives: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let compile = |text: &str| WildMatch::new_case_insensitive(text.trim());
        Self(alternatives.into_iter().map(|text| compile(text.as_ref())).collect())
    }

    /// The same pattern, with a comma in it parting alternatives.
    #[must_use]
    pub fn split_at_commas(&self) -> Self {
        let texts: Vec<_> = self.alternatives().collect();
        Self::any_of(texts.iter().flat_map(|text| crate::spec::entries(text)))
    }

    /// The text of each alternative.
    pub fn alternatives(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(WildMatch::pattern)
    }

    /// Whether all of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|alternative| alternative.matches(text))
    }

    /// Whether the model's `provider/id` or its bare id matches.
    pub fn matches_model(&self, model: &Model) -> bool {
        self.matches_key(&model.key())
    }

    /// Whether the model matches under any name that it goes by. Where a host offers a model under
    /// an alias, its name is the id that runs.
    pub(crate) fn matches_any_name_of(&self, model: &Model) -> bool {
        let by_name = |id| self.matches_resold(&ModelKey { provider: model.provider.clone(), id });
        self.matches_resold(&model.key()) || model.name.clone().is_some_and(by_name)
    }

    /// Like [`matches_key`](Self::matches_key), also without what sellers put around the maker's
    /// id, as in `anthropic/claude-opus-4.5:batch` and `us.anthropic.claude-opus-4-5-20251101-v1:0`.
    pub(crate) fn matches_resold(&self, key: &ModelKey) -> bool {
        let matches = |key: &ModelKey| {
            let ends = key.id.match_indices(['/', '.']).map(|(at, _)| &key.id[at + 1..]);
            let mut ids = ends.filter(|end| end.starts_with(char::is_alphabetic));
            self.matches_key(key) || ids.any(|id| self.matches(id))
        };
        let shorter = |id: &str| ModelKey { provider: key.provider.clone(), id: id.into() };
        matches(key) || without_date_or_tag(&key.id).is_some_and(|id| matches(&shorter(id)))
    }

    /// Whether `provider/id` or the bare id matches.
    pub fn matches_key(&self, key: &ModelKey) -> bool {
        self.matches(&key.id) || self.matches(&key.exact())
    }

    pub(crate) fn matches_pair(&self, pair: &Pair) -> bool {
        self.matches(&pair.to_string())
            || self.matches(&format!("{}:{}", pair.model.id, pair.thinking))
    }
}

fn without_date_or_tag(id: &str) -> Option<&str> {
    let is_date = |&at: &usize| {
        id.as_bytes().get(at + 1..at + 5).is_some_and(|year| year.iter().all(u8::is_ascii_digit))
    };
    let date = id.match_indices("-20").map(|(at, _)| at).find(is_date);
    Some(&id[..date.or_else(|| id.find(':'))?])
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self::any_of([text])
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::any_of([text])
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.alternatives().collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        SafeText::new(String::from(self.clone())).fmt(f)
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &*self.0 {
            [only] => serializer.serialize_str(&only.pattern()),
            _ => serializer.collect_seq(self.alternatives()),
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string, or a list of strings")]
        enum Written {
            One(String),
            Several(Vec<String>),
        }
        match Written::deserialize(deserializer)? {
            Written::One(text) => Ok(text.into()),
            Written::Several(texts) if texts.is_empty() => {
                Err(de::Error::custom("an empty list matches nothing"))
            }
            Written::Several(texts) => Ok(Self::any_of(texts)),
        }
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
