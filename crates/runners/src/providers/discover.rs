//! Asking a local server for its models. Ollama, llama.cpp, LM Studio and vLLM all serve `/v1/models`.

use std::num::NonZeroU64;
use std::time::Duration;

use selector_core::Model;
use serde_json::Value;

use super::ModelConfig;
use crate::wire::{self, Endpoint};

const TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_LIST_BYTES: usize = 16 << 20;

/// Where vLLM, llama.cpp and others put a model's context size.
const CONTEXT_FIELDS: [&str; 3] = ["/max_model_len", "/meta/n_ctx", "/context_length"];

pub(super) async fn models(endpoint: &Endpoint) -> Result<Vec<ModelConfig>, String> {
    let base = endpoint.base_url().trim_end_matches('/');
    let url = format!("{}/v1/models", base.strip_suffix("/v1").unwrap_or(base));
    let mut request = endpoint.http()?.get(url).timeout(TIMEOUT);
    if let Some(key) = endpoint.key() {
        request = request.bearer_auth(key);
    }
    let failed = |error: reqwest::Error| wire::with_causes(&error.without_url());
    let mut response =
        request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_LIST_BYTES {
            return Err(format!("its list is larger than {} MiB", MAX_LIST_BYTES >> 20));
        }
    }
    let list: Value = serde_json::from_slice(&body).unwrap_or_default();
    let entries = list["data"].as_array().ok_or("its answer is not a list of models")?;
    Ok(entries.iter().filter_map(model).collect())
}

fn model(entry: &Value) -> Option<ModelConfig> {
    let id = entry["id"].as_str().filter(|id| (1..=Model::MAX_NAME_BYTES).contains(&id.len()))?;
    let context =
        CONTEXT_FIELDS.iter().find_map(|at| NonZeroU64::new(entry.pointer(at)?.as_u64()?));
    (!id.to_lowercase().contains("embed")).then(|| ModelConfig {
        id: id.into(),
        context,
        ..ModelConfig::default()
    })
}
