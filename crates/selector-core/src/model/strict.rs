//! Reading what a person wrote, where an unknown field is a slip.
//!
//! Each struct here mirrors one that ignores unknown fields. The compiler keeps their fields alike.

use serde::{Deserialize, Deserializer, de};
use smol_str::SmolStr;

use super::price::{Tier, Tiers, rate};
use super::{Input, Model, Price, ReleaseDate, yes};
use crate::Levels;

/// A [`Model`] or [`Price`] that is read only if all of its fields are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strict<T>(pub T);

#[derive(Deserialize)]
#[serde(remote = "Model", deny_unknown_fields, expecting = "a model")]
struct ModelFields {
    #[serde(deserialize_with = "name")]
    provider: SmolStr,
    #[serde(deserialize_with = "name")]
    id: SmolStr,
    name: Option<SmolStr>,
    #[serde(default)]
    thinking: Levels,
    #[serde(default)]
    input: Input,
    context: Option<u64>,
    #[serde(default, deserialize_with = "price")]
    cost: Option<Price>,
    #[serde(default = "yes")]
    tools: bool,
    released: Option<ReleaseDate>,
}

#[derive(Deserialize)]
#[serde(remote = "Price", deny_unknown_fields, expecting = "a price")]
struct PriceFields {
    #[serde(deserialize_with = "rate")]
    input: f64,
    #[serde(deserialize_with = "rate")]
    output: f64,
    #[serde(default, deserialize_with = "rate")]
    cache_read: Option<f64>,
    #[serde(default, deserialize_with = "rate")]
    cache_write: Option<f64>,
    #[serde(default, deserialize_with = "rate")]
    cache_write_1h: Option<f64>,
    #[serde(default, deserialize_with = "tiers")]
    tiers: Tiers,
}

#[derive(Deserialize)]
#[serde(remote = "Tier", deny_unknown_fields, expecting = "a tier")]
struct TierFields {
    above: u64,
    #[serde(deserialize_with = "rate")]
    input: f64,
    #[serde(deserialize_with = "rate")]
    output: f64,
    #[serde(default, deserialize_with = "rate")]
    cache_read: Option<f64>,
    #[serde(default, deserialize_with = "rate")]
    cache_write: Option<f64>,
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SmolStr, D::Error> {
    let (name, limit) = (SmolStr::deserialize(deserializer)?, Model::MAX_NAME_BYTES);
    if !(1..=limit).contains(&name.len()) {
        return Err(de::Error::custom(format!("a provider or id must have 1 to {limit} bytes")));
    }
    Ok(name)
}

fn price<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Price>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Strict(price)| price))
}

fn tiers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tiers, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Entry(#[serde(with = "TierFields")] Tier);

    let tiers = Vec::deserialize(deserializer)?.into_iter().map(|Entry(tier)| tier);
    Tiers::try_from(tiers.collect::<Vec<_>>()).map_err(de::Error::custom)
}

impl<'de> Deserialize<'de> for Strict<Price> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PriceFields::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Strict<Model> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ModelFields::deserialize(deserializer).map(Self)
    }
}
