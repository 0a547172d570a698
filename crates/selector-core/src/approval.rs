//! Validation, and the proof that it took place.

use std::sync::Arc;

use crate::{Catalogue, Choice, Level, Model, Pair, Refusal, RefusalKind};

/// Proof that a pair was chosen and can run. Let whatever starts a child take one.
///
/// Only a [`Gate`](crate::Gate) makes an approval. It cannot be built by hand,
///
/// ```compile_fail,E0451
/// # use selector_core::{Approval, Choice, Model};
/// fn forge(model: Model, choice: Choice) -> Approval {
///     Approval { model: model.into(), choice }
/// }
/// ```
///
/// read from data,
///
/// ```compile_fail,E0277
/// let approval: selector_core::Approval = serde_json::from_str("{}").unwrap();
/// ```
///
/// or copied to start a second child.
///
/// ```compile_fail,E0599
/// fn twice(approval: selector_core::Approval) {
///     let _ = approval.clone();
/// }
/// ```
#[derive(Debug)]
#[must_use = "an approval is what starts a child"]
pub struct Approval {
    model: Arc<Model>,
    choice: Choice,
}

impl Approval {
    /// Nothing is clamped or substituted: the pair is on offer as it stands, or it is refused.
    pub(crate) fn validate(choice: Choice, offered: &Catalogue) -> Result<Self, Refusal> {
        let Pair { model: key, thinking } = &choice.pair;
        let invalid = |message: String| Refusal::new(RefusalKind::InvalidAnswer, message);
        let model = offered.get(key).ok_or_else(|| {
            let remedy = offered.explain_absence(Some(key));
            let remedy = remedy.as_deref().unwrap_or("choose a model that is");
            invalid(format!("{key} is not available: {remedy}"))
        })?;
        if !model.thinking.contains(thinking) {
            let levels = &model.thinking;
            return Err(invalid(format!(
                "{key} has no level `{thinking}`; its levels are {levels}"
            )));
        }
        Ok(Self { model: Arc::clone(model), choice })
    }

    /// Checks the pair again, against the models that are available now.
    ///
    /// A form can stay open for hours. Call this before starting if models can go away.
    pub fn still_in(self, available: &Catalogue) -> Result<Self, Refusal> {
        Self::validate(self.choice, available)
    }

    /// The chosen model's catalogue entry.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The chosen level.
    pub fn thinking(&self) -> &Level {
        &self.choice.pair.thinking
    }

    /// The chosen model and level.
    pub fn pair(&self) -> &Pair {
        &self.choice.pair
    }

    /// The pair, and who chose it.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }
}
