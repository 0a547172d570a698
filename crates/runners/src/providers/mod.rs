//! The providers that the in-process runner can reach, and their models.

mod builtin;
mod candidate;
mod config;
mod discover;
mod offer;
mod slots;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use catalogue::KnownModels;
pub use config::{ModelConfig, ProviderConfig, ProviderConfigs};
use futures_util::future::join_all;
use selector_core::{Catalogue, Model, ModelKey, Preferences, SafeText};

use self::candidate::{candidates, configured};
use self::slots::Slots;
use crate::secrets::Secrets;
use crate::wire::{Dialect, Endpoint, Profile, Target};

/// The providers whose keys are set, with the models and levels that can really be sent to them.
#[derive(Debug)]
pub struct Providers {
    catalogue: Catalogue,
    endpoints: HashMap<String, Endpoint>,
    slots: HashMap<String, Slots>,
    profiles: HashMap<ModelKey, Profile>,
    secrets: Secrets,
    warnings: Vec<SafeText>,
}

/// A provider whose settings cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("providers.{provider}: {problem}")]
pub struct ProviderError {
    provider: SafeText,
    problem: SafeText,
}

impl Providers {
    /// [`Providers::load_with`] the catalogue that ships in the binary.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn load(
        configs: &ProviderConfigs,
        preferences: Preferences,
    ) -> Result<Self, ProviderError> {
        Self::load_with(&KnownModels::shipped(), configs, preferences).await
    }

    /// Finds the providers that have their keys. Only those that set `discover` are contacted.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn load_with(
        known: &KnownModels,
        configs: &ProviderConfigs,
        preferences: Preferences,
    ) -> Result<Self, ProviderError> {
        Self::check(configs)?;
        let mut providers = Self {
            catalogue: Catalogue::default(),
            endpoints: HashMap::new(),
            slots: HashMap::new(),
            profiles: HashMap::new(),
            secrets: Secrets::default(),
            warnings: Vec::new(),
        };
        let mut absences = Absences::default();
        let mut reachable = Vec::new();
        for candidate in candidates(known.providers(), configs) {
            candidate.note_secrets(&mut providers.secrets);
            match candidate.endpoint() {
                Ok(endpoint) => reachable.push((candidate, endpoint)),
                Err(remedy) => absences.add(candidate.name, remedy, candidate.config.is_some()),
            }
        }
        let discoveries = join_all(reachable.iter_mut().map(|(candidate, endpoint)| async {
            let is_wanted = candidate.config.is_some_and(|config| config.discover);
            if is_wanted { Some(discover::models(endpoint).await) } else { None }
        }));
        let discoveries = discoveries.await;

        let mut models = Vec::new();
        for ((candidate, endpoint), discovery) in reachable.into_iter().zip(discoveries) {
            let name = candidate.name;
            let discovered = discovery.as_ref().and_then(|found| found.as_deref().ok());
            let offers = candidate.offers(known, discovered.unwrap_or_default());
            match discovery {
                Some(Err(error)) => {
                    let reason = format!("{name} did not list its models: {error}");
                    let reason = providers.secrets.hide_in_error(reason);
                    providers.warnings.push(reason.as_str().into());
                    absences.add(name, reason, true);
                }
                _ if !offers.is_empty() => {}
                Some(Ok(_)) => absences.add(name, format!("{name} lists no models"), true),
                None => absences.add(name, has_no_models(name, &endpoint), true),
            }
            for mut offer in offers.into_iter().filter(|offer| offer.is_served_by(&endpoint)) {
                offer.fit_to(&endpoint).map_err(|problem| candidate.fault(problem))?;
                providers.profiles.insert(offer.model.key(), offer.profile);
                models.push(offer.model);
            }
            if let Some(count) = candidate.config.and_then(|config| config.max_concurrent) {
                providers.slots.insert(name.to_owned(), Slots::new(name, count));
            }
            providers.endpoints.insert(name.to_owned(), endpoint);
        }
        let catalogue = Catalogue::new(models).with_preferences(preferences);
        providers.catalogue = catalogue.with_explanation(move |key| absences.explain(key));
        Ok(providers)
    }

    /// Checks what can be checked of `configs` without keys or servers.
    pub fn check(configs: &ProviderConfigs) -> Result<(), ProviderError> {
        configured(configs)
            .try_for_each(|candidate| candidate.check().map_err(|p| candidate.fault(p)))
    }

    /// [`Providers::all_models`] of the catalogue that ships in the binary.
    pub fn every_known_model(configs: &ProviderConfigs) -> Catalogue {
        Self::all_models(&KnownModels::shipped(), configs)
    }

    /// Every known and configured model, with or without a key. For commands that bring their
    /// own credentials.
    pub fn all_models(known: &KnownModels, configs: &ProviderConfigs) -> Catalogue {
        let mut models = Vec::new();
        for candidate in candidates(known.providers(), configs) {
            if candidate.config.is_some() {
                models.extend(candidate.offers(known, &[]).into_iter().map(|o| Arc::new(o.model)));
            } else {
                models.extend(known.of(candidate.name).map(|facts| Arc::new(facts.model)));
            }
        }
        Catalogue::new(models)
    }

    /// The providers whose keys are set or that need none: the user's, then makers, then resellers.
    pub fn usable(configs: &ProviderConfigs) -> Vec<String> {
        let usable = candidates([], configs).filter(|candidate| candidate.endpoint().is_ok());
        usable.map(|candidate| candidate.name.to_owned()).collect()
    }

    /// The models that can be run.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The servers that were asked for their models and did not answer.
    pub fn warnings(&self) -> &[SafeText] {
        &self.warnings
    }

    pub(crate) fn target<'a>(&'a self, model: &'a Model) -> Option<Target<'a>> {
        let endpoint = self.endpoints.get(model.provider.as_str())?;
        Some(Target { endpoint, model, profile: *self.profiles.get(&model.key())? })
    }

    pub(crate) fn slots(&self, model: &Model) -> Option<&Slots> {
        self.slots.get(model.provider.as_str())
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }
}

fn has_no_models(name: &str, endpoint: &Endpoint) -> String {
    let is_builtin = endpoint.dialect != Dialect::Custom;
    let refresh = if is_builtin { "run `spawngate models --refresh`, or " } else { "" };
    format!(
        "no model of {name} is known; {refresh}give providers.{name} `models` or `discover = true`"
    )
}

/// Why providers' models are missing.
#[derive(Default)]
struct Absences {
    by_provider: HashMap<String, String>,
    /// The reasons of the providers that the user has set up, wholly or in part.
    of_own: Vec<String>,
}

impl Absences {
    fn add(&mut self, provider: &str, reason: String, is_own: bool) {
        self.of_own.extend(is_own.then(|| reason.clone()));
        self.by_provider.insert(provider.to_lowercase(), reason);
    }

    fn explain(&self, key: Option<&ModelKey>) -> Option<String> {
        const USUAL: &str = "set a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY, \
            GEMINI_API_KEY or OPENROUTER_API_KEY, or add a provider to config.toml";
        match key {
            Some(key) => self.by_provider.get(&key.provider.to_lowercase()).cloned(),
            None if self.of_own.is_empty() => Some(USUAL.to_owned()),
            None => Some(self.of_own.join("; ")),
        }
    }
}
