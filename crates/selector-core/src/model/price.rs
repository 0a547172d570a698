//! What a model's tokens cost.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// USD per million tokens.
///
/// A request with much input may be charged at other rates, for all of its tokens:
///
/// ```
/// # use selector_core::Price;
/// let price = Price::new(3.0, 15.0).with_tier(200_000, Price::new(6.0, 22.5));
/// assert_eq!(price.for_input(200_000), Price::new(3.0, 15.0));
/// assert_eq!(price.for_input(200_001), Price::new(6.0, 22.5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    /// For input that is not cached.
    #[serde(deserialize_with = "rate")]
    pub input: f64,
    /// For output, thinking included.
    #[serde(deserialize_with = "rate")]
    pub output: f64,
    /// For input read from the prompt cache, if that differs from `input`.
    #[serde(default, deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// For input written to the prompt cache, if that differs from `input`.
    #[serde(default, deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// For input that the cache keeps for an hour, if that differs from twice `input`.
    #[serde(default, deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    #[serde(default, skip_serializing_if = "Tiers::is_empty")]
    pub(super) tiers: Tiers,
}

/// The rates of a request that has more than `above` tokens of input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tier {
    pub above: u64,
    #[serde(deserialize_with = "rate")]
    pub input: f64,
    #[serde(deserialize_with = "rate")]
    pub output: f64,
    #[serde(default, deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

/// Held in place, so that a price can be copied and a catalogue loads without allocating.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Tier>")]
pub(super) struct Tiers([Option<Tier>; Price::MAX_TIERS]);

impl Price {
    /// The most long-context tiers that a price has.
    pub const MAX_TIERS: usize = 3;

    /// A price that is the same whether input is cached or not.
    pub fn new(input: f64, output: f64) -> Self {
        let tiers = Tiers::default();
        Self { input, output, cache_read: None, cache_write: None, cache_write_1h: None, tiers }
    }

    /// Sets the rates for reading from the prompt cache and for writing to it.
    #[must_use]
    pub fn with_cache(self, read: Option<f64>, write: Option<f64>) -> Self {
        Self { cache_read: read, cache_write: write, ..self }
    }

    /// Sets the rate for input that the cache keeps for an hour.
    #[must_use]
    pub fn with_cache_write_1h(self, rate: Option<f64>) -> Self {
        Self { cache_write_1h: rate, ..self }
    }

    /// Charges a request with more than `above` tokens of input at `rates`. A cache rate that they
    /// leave out, and the one for an hour, grow as the input rate does.
    ///
    /// Add the lowest tier first. One past [`Price::MAX_TIERS`] gives its rates to the last, so
    /// that a cost is never too low.
    #[must_use]
    pub fn with_tier(mut self, above: u64, rates: Self) -> Self {
        let Self { input, output, cache_read, cache_write, .. } = rates;
        let slot = &mut self.tiers.0[self.tiers.iter().count().min(Self::MAX_TIERS - 1)];
        let above = slot.map_or(above, |last| last.above.min(above));
        *slot = Some(Tier { above, input, output, cache_read, cache_write });
        self
    }

    /// The rates of a request with `tokens` of input, cached or not. They have no tiers.
    #[must_use]
    pub fn for_input(&self, tokens: u64) -> Self {
        let reached = self.tiers.iter().filter(|tier| tokens > tier.above);
        let Some(tier) = reached.max_by_key(|tier| tier.above) else {
            return Self { tiers: Tiers::default(), ..*self };
        };
        let growth = if self.input > 0.0 { tier.input / self.input } else { 1.0 };
        let grown = |rate: Option<f64>| rate.map(|rate| rate * growth);
        Self::new(tier.input, tier.output)
            .with_cache(
                tier.cache_read.or(grown(self.cache_read)),
                tier.cache_write.or(grown(self.cache_write)),
            )
            .with_cache_write_1h(grown(self.cache_write_1h))
    }
}

impl Tiers {
    fn iter(&self) -> impl Iterator<Item = &Tier> {
        self.0.iter().flatten()
    }

    fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl Serialize for Tiers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl TryFrom<Vec<Tier>> for Tiers {
    type Error = String;

    fn try_from(tiers: Vec<Tier>) -> Result<Self, String> {
        if tiers.len() > Price::MAX_TIERS {
            return Err(format!("a price may have at most {} tiers", Price::MAX_TIERS));
        }
        Ok(Self(std::array::from_fn(|position| tiers.get(position).copied())))
    }
}

/// A negative or non-finite rate would defeat a cost limit.
pub(super) fn rate<'de, D: Deserializer<'de>, T: From<f64>>(
    deserializer: D,
) -> Result<T, D::Error> {
    match f64::deserialize(deserializer)? {
        rate if rate.is_finite() && rate >= 0.0 => Ok(rate.into()),
        rate => Err(de::Error::custom(format!("a price must be zero or more, not {rate}"))),
    }
}
