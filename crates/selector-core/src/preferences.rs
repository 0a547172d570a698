//! What narrows and orders a catalogue: the user's preferences, and a run's needs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::spec::entries;
use crate::{Input, Level, Model, ModelKey, Pattern};

/// How a user narrows and names the models.
///
/// ```
/// # use selector_core::Preferences;
/// let preferences =
///     Preferences::default().with_preset("cheap", "lab/small:low").with_blocked_models(["*opus*"]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Preferences {
    /// The models of the form's *scoped* tab.
    pub scoped_models: Vec<Pattern>,
    /// The models that are on no form and in no answer. A preset's name stands for its models, and
    /// a lone word such as `opus` for every id that has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_models: Vec<Pattern>,
    /// The spec of the model that the form lists near the top. It never answers.
    pub default_model: Option<String>,
    /// Names that stand for specs.
    pub presets: IndexMap<String, String>,
    /// Who gets a bare id that several providers have.
    pub provider_priority: Vec<String>,
    /// The providers that can be used as things stand, such as those with a key. With no query
    /// their models are listed first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub usable_providers: Vec<String>,
}

impl Default for Preferences {
    fn default() -> Self {
        let priority = ["openai-codex", "anthropic", "github-copilot", "openrouter"];
        Self {
            scoped_models: Vec::new(),
            blocked_models: Vec::new(),
            default_model: None,
            presets: IndexMap::new(),
            provider_priority: priority.map(String::from).into(),
            usable_providers: Vec::new(),
        }
    }
}

fn all_into<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

impl Preferences {
    /// Sets [`scoped_models`](Self::scoped_models).
    #[must_use]
    pub fn with_scoped_models(self, models: impl IntoIterator<Item = impl Into<Pattern>>) -> Self {
        Self { scoped_models: all_into(models), ..self }
    }

    /// Sets [`blocked_models`](Self::blocked_models).
    #[must_use]
    pub fn with_blocked_models(self, models: impl IntoIterator<Item = impl Into<Pattern>>) -> Self {
        Self { blocked_models: all_into(models), ..self }
    }

    /// Whether [`blocked_models`](Self::blocked_models) rules out the model that `key` names.
    pub fn blocks(&self, key: &ModelKey) -> bool {
        self.blocked().matches_resold(key)
    }

    pub(crate) fn blocked(&self) -> Pattern {
        let written: Vec<_> = self.blocked_models.iter().flat_map(Pattern::alternatives).collect();
        let presets = written.iter().filter_map(|name| self.presets.get(name));
        let of_presets = presets.flat_map(|spec| entries(spec)).map(Level::strip_from);
        // `opus` is one host's alias, and elsewhere a part of ids.
        let is_word = |text: &&String| text.chars().all(char::is_alphabetic);
        let words = written.iter().filter(is_word).filter(|word| !self.presets.contains_key(*word));
        let in_ids = words
            .flat_map(|word| [format!("*-{word}"), format!("*-{word}-*"), format!("{word}-*")]);
        Pattern::any_of(written.iter().cloned().chain(of_presets.map(String::from)).chain(in_ids))
    }

    /// Sets [`default_model`](Self::default_model).
    #[must_use]
    pub fn with_default_model(self, spec: impl Into<String>) -> Self {
        Self { default_model: Some(spec.into()), ..self }
    }

    /// Adds one of the [`presets`](Self::presets).
    #[must_use]
    pub fn with_preset(mut self, name: impl Into<String>, spec: impl Into<String>) -> Self {
        self.presets.insert(name.into(), spec.into());
        self
    }

    /// Sets [`provider_priority`](Self::provider_priority).
    #[must_use]
    pub fn with_provider_priority(
        self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { provider_priority: all_into(names), ..self }
    }

    /// Sets [`usable_providers`](Self::usable_providers).
    #[must_use]
    pub fn with_usable_providers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { usable_providers: all_into(names), ..self }
    }
}

/// What a run needs of its model. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// It must call tools.
    pub tools: bool,
    /// It must read images.
    pub images: bool,
    /// Its price must be known, because a cost limit is in force.
    pub price: bool,
}

impl Needs {
    /// Says whether the model must call tools.
    #[must_use]
    pub fn with_tools(self, tools: bool) -> Self {
        Self { tools, ..self }
    }

    /// Says whether the model must read images.
    #[must_use]
    pub fn with_images(self, images: bool) -> Self {
        Self { images, ..self }
    }

    /// Says whether the model's price must be known.
    #[must_use]
    pub fn with_price(self, price: bool) -> Self {
        Self { price, ..self }
    }

    /// What `model` lacks, as the end of a sentence about it.
    pub fn unmet_by(self, model: &Model) -> Option<&'static str> {
        if self.tools && !model.tools {
            Some("does not call tools, which this agent has")
        } else if self.images && model.input != Input::TextAndImages {
            Some("does not read images, which this run has")
        } else if self.price && model.cost.is_none() {
            Some(
                "has no known price, which max_cost and max_daily_cost need; give the model a `cost`",
            )
        } else {
            None
        }
    }
}
