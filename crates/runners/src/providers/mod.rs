//! The providers that the in-process runner can reach, and their models.

mod candidate;
mod config;
mod discover;

use std::collections::HashMap;

pub use config::{Api, ModelConfig, ProviderConfig, ProviderConfigs};
use futures_util::future::join_all;
use selector_core::{Catalogue, Model, ModelKey, Preferences, SafeText};

use self::candidate::candidates;
use crate::secrets::Secrets;
use crate::wire::{Builtin, Endpoint};

/// The providers whose keys are set, with the models and levels that can really be sent to them.
#[derive(Debug)]
pub struct Providers {
    catalogue: Catalogue,
    endpoints: HashMap<String, Endpoint>,
    max_output: HashMap<ModelKey, u64>,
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
    /// Finds the providers that have their keys. Only those that set `discover` are contacted.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn load(
        configs: &ProviderConfigs,
        preferences: Preferences,
    ) -> Result<Self, ProviderError> {
        Self::check(configs)?;
        let mut secrets = Secrets::default();
        // Why a provider's models may be missing.
        let mut absent = HashMap::new();
        let mut reachable = Vec::new();
        for candidate in candidates(configs) {
            candidate.note_secrets(&mut secrets);
            match candidate.endpoint() {
                Ok(endpoint) => reachable.push((candidate, endpoint)),
                Err(remedy) => drop(absent.insert(candidate.name.to_lowercase(), remedy)),
            }
        }
        let discoveries = join_all(reachable.iter().map(|(candidate, endpoint)| async {
            let wanted = candidate.config.is_some_and(|config| config.discover);
            if wanted { discover::models(endpoint).await } else { Ok(Vec::new()) }
        }));
        let discoveries = discoveries.await;

        let (mut models, mut warnings) = (Vec::new(), Vec::new());
        let (mut endpoints, mut max_output) = (HashMap::new(), HashMap::new());
        for ((candidate, endpoint), discovered) in reachable.into_iter().zip(discoveries) {
            let discovered = discovered.unwrap_or_else(|error| {
                let reason = format!("{} did not list its models: {error}", candidate.name);
                let reason = secrets.hide_in_error(reason);
                warnings.push(reason.as_str().into());
                absent.insert(candidate.name.to_lowercase(), reason);
                Vec::new()
            });
            let builtin = candidate.builtin.map(|builtin| builtin.runnable_models(&endpoint));
            models.extend(candidate.models(builtin.unwrap_or_default(), &discovered));
            for model in candidate.config.iter().flat_map(|config| &config.models) {
                let key = Model::new(candidate.name, &model.id).key();
                max_output.extend(model.max_output.map(|tokens| (key, tokens.get())));
                candidate.check_levels(model, &endpoint)?;
            }
            endpoints.insert(candidate.name.to_owned(), endpoint);
        }
        let catalogue = Catalogue::new(models).with_preferences(preferences);
        let catalogue = catalogue.with_explanation(explain_absence(absent, configs));
        Ok(Self { catalogue, endpoints, max_output, secrets, warnings })
    }

    /// Checks what can be checked of `configs` without keys or servers.
    pub fn check(configs: &ProviderConfigs) -> Result<(), ProviderError> {
        candidates(configs)
            .try_for_each(|candidate| candidate.check().map_err(|p| candidate.fault(p)))
    }

    /// Every built-in and configured model, with or without a key. For commands that bring their
    /// own credentials.
    pub fn every_known_model(configs: &ProviderConfigs) -> Catalogue {
        Catalogue::new(candidates(configs).flat_map(|candidate| {
            candidate.models(candidate.builtin.map(Builtin::known_models).unwrap_or_default(), &[])
        }))
    }

    /// The models that can be run.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The servers that were asked for their models and did not answer.
    pub fn warnings(&self) -> &[SafeText] {
        &self.warnings
    }

    pub(crate) fn endpoint(&self, model: &Model) -> Option<&Endpoint> {
        self.endpoints.get(model.provider.as_str())
    }

    pub(crate) fn max_output(&self, model: &Model) -> Option<u64> {
        self.max_output.get(&model.key()).copied()
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }
}

fn explain_absence(
    absent: HashMap<String, String>,
    configs: &ProviderConfigs,
) -> impl Fn(Option<&ModelKey>) -> Option<String> + use<> {
    let own = configs.keys().filter_map(|name| absent.get(&name.to_lowercase()).cloned());
    let usual = "set a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY \
                 or OPENROUTER_API_KEY, or add a provider to config.toml";
    let when_empty = own.reduce(|a, b| format!("{a}; {b}")).unwrap_or_else(|| usual.to_owned());
    move |key| match key {
        Some(key) => absent.get(&key.provider.to_lowercase()).cloned(),
        None => Some(when_empty.clone()),
    }
}
