//! The models that commands offer: the catalogue's, and those of the user's own providers.

use std::path::Path;

use anyhow::Context;
use catalogue::{KnownModels, MAKERS};
use plumbing::text_file;
use runners::Providers;
use selector_core::{Catalogue, Preferences};

use crate::app::App;
use crate::output;
use crate::settings::Source;

pub const MAX_CATALOGUE_BYTES: usize = 128 << 20;

impl App {
    /// The shipped catalogue, or the refreshed copy if that is newer.
    pub fn known_models(&self) -> KnownModels {
        let known = self.paths.known_models().clone();
        known.problem().iter().for_each(output::note);
        known
    }

    /// Every known and configured model, for a command that has its own credentials.
    pub fn every_known_model(&self) -> Catalogue {
        Providers::all_models(&self.known_models(), &self.settings.providers)
            .with_preferences(self.preferences_by_keys())
    }

    /// The models of a `--catalog` file.
    pub fn models_in(&self, file: &Path) -> anyhow::Result<Catalogue> {
        let read =
            || anyhow::Ok(catalogue::parse_list(&text_file::read(file, MAX_CATALOGUE_BYTES)?)?);
        let listed = read().with_context(|| format!("the catalogue {}", file.display()))?;
        let remedy = format!("{} lists no model; add one to it", file.display());
        let listed = listed.with_explanation(move |key| key.is_none().then(|| remedy.clone()));
        Ok(listed.with_preferences(self.preferences_by_keys()))
    }

    /// A command most likely has the keys that we see. So unless the user has set an order, a bare
    /// id goes to a provider whose key is set, and else to the model's maker.
    fn preferences_by_keys(&self) -> Preferences {
        let usable = Providers::usable(&self.settings.providers);
        let mut preferences = self.settings.preferences();
        if self.layers.values_of("provider_priority").all(|(source, _)| *source == Source::Default)
        {
            let first = usable.iter().cloned().chain(MAKERS.map(String::from));
            preferences.provider_priority.splice(..0, first);
        }
        preferences.with_usable_providers(usable)
    }

    /// The providers that `run` can reach.
    pub async fn providers(&self) -> anyhow::Result<Providers> {
        let known = self.known_models();
        let preferences = self.settings.preferences();
        let providers = Providers::load_with(&known, &self.settings.providers, preferences).await?;
        providers.warnings().iter().for_each(output::note);
        Ok(providers)
    }
}
