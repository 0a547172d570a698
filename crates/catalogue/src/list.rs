//! A user's own list of models.

use std::sync::Arc;

use selector_core::{Catalogue, Model, ModelKey, Strict};
use serde::Deserialize;

use crate::models_dev::{self, FormatError};

/// Why a text is no catalogue.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ListError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    ModelsDev(#[from] FormatError),
    #[error("{0} is listed twice, with different facts")]
    ListedTwice(ModelKey),
}

/// Put on the heap as it is read, since a growing list of whole models is megabytes to copy.
#[derive(Deserialize)]
#[serde(from = "Strict<Model>")]
struct Entry(Arc<Model>);

impl From<Strict<Model>> for Entry {
    fn from(Strict(model): Strict<Model>) -> Self {
        Self(Arc::new(model))
    }
}

/// Reads a JSON list of models, or a file in the format of models.dev.
pub fn parse_list(json: &str) -> Result<Catalogue, ListError> {
    let models: Vec<_> = if json.trim_start().starts_with('{') {
        models_dev::parse(json)?.current.into_iter().map(|facts| Arc::new(facts.model)).collect()
    } else {
        let entries: Vec<Entry> = serde_json::from_str(json)?;
        entries.into_iter().map(|Entry(model)| model).collect()
    };
    let catalogue = Catalogue::new(models.iter().cloned());
    if catalogue.len() < models.len()
        && let Some(other) = models.iter().find(|&model| catalogue.get(&model.key()) != Some(model))
    {
        return Err(ListError::ListedTwice(other.key()));
    }
    Ok(catalogue)
}
