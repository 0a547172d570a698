//! The models on offer.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use indexmap::{Equivalent, IndexSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::search::SearchIndex;
use crate::{Model, ModelKey, Needs, Pair, Preferences, Refusal, RefusalKind};

/// The models that a spawn may choose from.
///
/// Clones share everything, and whatever takes a pass over the models is computed once, when it
/// is first needed. So a spawn costs the same with a hundred models as with a hundred thousand.
#[derive(Clone, Default)]
pub struct Catalogue(Arc<Inner>);

#[derive(Default)]
struct Inner {
    models: Arc<Models>,
    preferences: Preferences,
    explanation: Option<Arc<ExplainAbsence>>,
    unblocked: Option<Catalogue>,
    scoped: OnceLock<Vec<bool>>,
    default_model: OnceLock<Option<ModelKey>>,
    suited: [OnceLock<Catalogue>; 8],
}

#[derive(Default)]
struct Models {
    by_key: IndexSet<Keyed, foldhash::fast::RandomState>,
    by_provider: OnceLock<Vec<usize>>,
    search: OnceLock<SearchIndex>,
}

/// A model that hashes and compares as its [`ModelKey`] does, so that the key is stored once.
struct Keyed(Arc<Model>);

impl Hash for Keyed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.provider, &self.0.id).hash(state);
    }
}

impl PartialEq for Keyed {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id && self.0.provider == other.0.provider
    }
}

impl Eq for Keyed {}

impl Equivalent<Keyed> for ModelKey {
    fn equivalent(&self, model: &Keyed) -> bool {
        model.0.is(self)
    }
}

type ExplainAbsence = dyn Fn(Option<&ModelKey>) -> Option<String> + Send + Sync;

impl Catalogue {
    /// A catalogue of `models`. Of two with the same provider and id, the first counts.
    pub fn new(models: impl IntoIterator<Item = impl Into<Arc<Model>>>) -> Self {
        Self::default().with_models(models)
    }

    fn with_models(&self, models: impl IntoIterator<Item = impl Into<Arc<Model>>>) -> Self {
        let models = models.into_iter();
        let mut stored = Models::default();
        stored.by_key.reserve(models.size_hint().0);
        stored.by_key.extend(models.map(|model| Keyed(model.into())));
        Self(Arc::new(Inner { models: Arc::new(stored), ..self.without_caches() }))
    }

    fn without_caches(&self) -> Inner {
        Inner {
            models: Arc::clone(&self.0.models),
            preferences: self.0.preferences.clone(),
            explanation: self.0.explanation.clone(),
            unblocked: self.0.unblocked.clone(),
            ..Inner::default()
        }
    }

    /// The same models under `preferences`, less those that it blocks.
    #[must_use]
    pub fn with_preferences(&self, preferences: Preferences) -> Self {
        let blocked = preferences.blocked();
        let all = Self(Arc::new(Inner { preferences, ..self.without_caches() }));
        if all.preferences().blocked_models.is_empty() || all.is_empty() {
            return all;
        }
        let allowed = all.filter(|model| !blocked.matches_any_name_of(model));
        let unblocked = Some(all.before_blocking().clone());
        let allowed = Self(Arc::new(Inner { unblocked, ..allowed.without_caches() }));
        let is_blocked = move |key: &ModelKey| match all.get(key) {
            Some(model) => blocked.matches_any_name_of(model),
            None => blocked.matches_resold(key),
        };
        allowed.with_explanation(move |key| match key {
            Some(key) => is_blocked(key).then(|| "blocked_models rules it out".to_owned()),
            None => Some("blocked_models rules out every model that could run".to_owned()),
        })
    }

    /// The catalogue from which the blocked models were taken.
    pub(crate) fn before_blocking(&self) -> &Self {
        self.0.unblocked.as_ref().unwrap_or(self)
    }

    /// Lets errors say why a model is missing and what to do about it.
    ///
    /// `explain` gets the model that was named, or `None` when the catalogue is empty. Where it
    /// has nothing to say, earlier explanations are tried.
    #[must_use]
    pub fn with_explanation(
        &self,
        explain: impl Fn(Option<&ModelKey>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.0.explanation.clone();
        let explanation: Arc<ExplainAbsence> =
            Arc::new(move |key| explain(key).or_else(|| earlier.as_ref()?(key)));
        Self(Arc::new(Inner { explanation: Some(explanation), ..self.without_caches() }))
    }

    pub(crate) fn explain_absence(&self, key: Option<&ModelKey>) -> Option<String> {
        self.0.explanation.as_ref()?(key)
    }

    /// The models for which `keep` holds.
    #[must_use]
    pub fn filter(&self, keep: impl Fn(&Model) -> bool) -> Self {
        let kept: Vec<_> = self.iter().filter(|model| keep(model)).collect();
        // With nothing taken out, the search index still holds.
        if kept.len() == self.len() {
            self.clone()
        } else {
            self.with_models(kept.into_iter().cloned())
        }
    }

    /// The models that `other` has too, as `other` describes them.
    #[must_use]
    pub fn also_in(&self, other: &Self) -> Self {
        if Arc::ptr_eq(&self.0.models, &other.0.models) {
            return self.clone();
        }
        self.with_models(self.iter().filter_map(|model| other.get(&model.key()).cloned()))
    }

    /// The models that meet `needs`.
    #[must_use]
    pub fn suited_to(&self, needs: Needs) -> Self {
        if needs == Needs::default() {
            return self.clone();
        }
        let slot = usize::from(needs.tools)
            | usize::from(needs.images) << 1
            | usize::from(needs.price) << 2;
        let narrow = || {
            let all = Arc::clone(&self.0.models);
            self.filter(|model| needs.unmet_by(model).is_none()).with_explanation(move |key| {
                let Keyed(model) = match key {
                    Some(key) => all.by_key.get(key)?,
                    None => all.by_key.first()?,
                };
                Some(format!("{} {}", model.key(), needs.unmet_by(model)?))
            })
        };
        self.0.suited[slot].get_or_init(narrow).clone()
    }

    /// The user's preferences.
    pub fn preferences(&self) -> &Preferences {
        &self.0.preferences
    }

    /// The number of models.
    pub fn len(&self) -> usize {
        self.0.models.by_key.len()
    }

    /// Whether there is no model.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Refuses an empty catalogue, with the remedy that its explanation gives.
    pub fn check_not_empty(&self) -> Result<(), Refusal> {
        if !self.is_empty() {
            return Ok(());
        }
        let remedy = self.explain_absence(None);
        let remedy = remedy.as_deref().unwrap_or("add one to the catalogue");
        Err(Refusal::new(RefusalKind::EmptyCatalogue, format!("no model is available: {remedy}")))
    }

    /// The models, in the order in which they were given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Model>> {
        self.0.models.by_key.iter().map(|Keyed(model)| model)
    }

    /// The model that `key` names.
    pub fn get(&self, key: &ModelKey) -> Option<&Arc<Model>> {
        self.0.models.by_key.get(key).map(|Keyed(model)| model)
    }

    /// The position of the model that `key` names. Index the catalogue to get it back.
    pub fn position(&self, key: &ModelKey) -> Option<usize> {
        self.0.models.by_key.get_index_of(key)
    }

    /// Whether the model of `pair` is here and has its level.
    pub fn offers(&self, pair: &Pair) -> bool {
        self.get(&pair.model).is_some_and(|model| model.thinking.contains(&pair.thinking))
    }

    /// Whether any model is scoped.
    pub fn has_scoped(&self) -> bool {
        self.scoped().contains(&true)
    }

    /// Whether the model at `position` is scoped.
    pub fn is_scoped(&self, position: usize) -> bool {
        self.scoped().get(position) == Some(&true)
    }

    fn scoped(&self) -> &[bool] {
        self.0.scoped.get_or_init(|| {
            let patterns = &self.0.preferences.scoped_models;
            let models = self.iter().take_while(|_| !patterns.is_empty());
            models.map(|model| patterns.iter().any(|p| p.matches_model(model))).collect()
        })
    }

    /// The user's default model, if it is here.
    pub fn default_model(&self) -> Option<&ModelKey> {
        let resolve = || self.model_named(self.0.preferences.default_model.as_ref()?);
        self.0.default_model.get_or_init(resolve).as_ref()
    }

    /// The presets that name a model and a level on offer.
    pub fn presets(&self) -> impl Iterator<Item = (&str, Pair)> {
        let names = self.0.preferences.presets.keys();
        names.filter_map(|name| Some((name.as_str(), self.answer(name, None).ok()?)))
    }

    /// All positions, by provider and otherwise as they are.
    pub(crate) fn by_provider(&self) -> &[usize] {
        self.0.models.by_provider.get_or_init(|| {
            // A provider's models mostly stand together, so it is the stretches that are sorted.
            let positions: Vec<_> = (0..self.len()).collect();
            let mut stretches: Vec<_> =
                positions.chunk_by(|&a, &b| self[a].provider == self[b].provider).collect();
            stretches.sort_by_key(|stretch| &self[stretch[0]].provider);
            stretches.concat()
        })
    }

    pub(crate) fn search_index(&self) -> &SearchIndex {
        self.0.models.search.get_or_init(|| SearchIndex::new(self.iter().map(Arc::as_ref)))
    }
}

impl std::ops::Index<usize> for Catalogue {
    type Output = Arc<Model>;

    fn index(&self, position: usize) -> &Arc<Model> {
        &self.0.models.by_key[position].0
    }
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Catalogue({} models)", self.len())
    }
}

#[derive(Serialize, Deserialize)]
struct Portable<P> {
    models: Vec<Arc<Model>>,
    #[serde(default)]
    preferences: P,
}

impl Serialize for Catalogue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Portable { models: self.iter().cloned().collect(), preferences: self.preferences() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Catalogue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Portable { models, preferences } = Portable::deserialize(deserializer)?;
        Ok(Self::new(models).with_preferences(preferences))
    }
}
