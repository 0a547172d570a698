//! Reading model specs: `provider/id` or a bare id, an optional `:level`, comma lists and presets.

use std::sync::Arc;

use crate::{Catalogue, Level, Levels, Model, ModelKey, Pair, Proposal, SafeText, did_you_mean};

/// Why a spec names nothing that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum SpecError {
    #[error("no model `{spec}` is on offer{}", suggestions(near))]
    UnknownModel { spec: SafeText, near: Vec<SafeText> },
    #[error("`{spec}` is not on offer: {reason}")]
    Unavailable { spec: SafeText, reason: SafeText },
    #[error("`{level}` is not a thinking level{hint}")]
    UnknownLevel { level: SafeText, hint: String },
    #[error("{model} has no level `{level}`; its levels are {levels}")]
    UnsupportedLevel { model: ModelKey, level: SafeText, levels: Box<Levels> },
    #[error("an answer needs a level, as in {model}:LEVEL; its levels are {levels}")]
    MissingLevel { model: ModelKey, levels: Box<Levels> },
    #[error("`{spec}` could be any of the presets {presets}")]
    AmbiguousPreset { spec: SafeText, presets: SafeText },
    #[error("a model spec may have at most {MAX_SPEC_BYTES} bytes")]
    TooLong,
}

const MAX_SPEC_BYTES: usize = 4096;

fn suggestions(near: &[SafeText]) -> String {
    let names: Vec<_> = near.iter().map(SafeText::as_str).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// Models are named in full. Preset names are too.
    Exact,
    /// `haiku`, `inherit` and the start of a preset's name will do.
    Loose,
}

/// A model that a spec names, and the level as it was written.
struct Named<'a> {
    model: &'a Arc<Model>,
    level: Option<&'a str>,
}

impl Catalogue {
    /// Reads `spec` as an answer, which names its model exactly and has a level that the model has.
    ///
    /// In a comma list, `parent` wins if any entry names it, and otherwise the first entry on offer.
    pub fn answer(&self, spec: &str, parent: Option<&ModelKey>) -> Result<Pair, SpecError> {
        let Named { model, level } = self.read(spec, parent, Reading::Exact)?;
        self.check_skipped_entries(spec)?;
        let levels = || Box::new(model.thinking.clone());
        let Some(level) = level else {
            return Err(SpecError::MissingLevel { model: model.key(), levels: levels() });
        };
        match level.parse() {
            Ok(thinking) if model.thinking.contains(&thinking) => Ok(model.key().at(thinking)),
            _ => Err(SpecError::UnsupportedLevel {
                model: model.key(),
                level: level.into(),
                levels: levels(),
            }),
        }
    }

    /// Reads `spec` as a proposal, which may also be a loose name such as `haiku`, the start of a
    /// preset's name, or `inherit` for `parent`.
    pub fn proposal(&self, spec: &str, parent: Option<&ModelKey>) -> Result<Proposal, SpecError> {
        if spec.trim().eq_ignore_ascii_case("inherit") {
            return Ok(Proposal { model: parent.cloned(), ..Proposal::default() });
        }
        let Named { model, level } = self.read(spec, parent, Reading::Loose)?;
        let thinking = level.map(|level| self.level(level)).transpose()?;
        Ok(Proposal { model: Some(model.key()), thinking, ..Proposal::default() })
    }

    /// Reads `spec` as [`proposal`](Self::proposal) does. If it names nothing that is on offer,
    /// the proposal says so.
    pub fn lenient_proposal(&self, spec: &str, parent: Option<&ModelKey>) -> Proposal {
        self.proposal(spec, parent).unwrap_or_else(|_| Proposal::not_on_offer(spec))
    }

    /// Reads `name` as an ordered level, or a named one that some model here has.
    pub fn level(&self, name: &str) -> Result<Level, SpecError> {
        let known = |level: &Level| {
            level.rank().is_some() || self.iter().any(|model| model.thinking.contains(level))
        };
        name.parse().ok().filter(known).ok_or_else(|| {
            let hint = did_you_mean(name, Level::ORDERED.iter().map(Level::as_str));
            SpecError::UnknownLevel { level: name.into(), hint }
        })
    }

    /// The model that `spec` names exactly, whatever its level.
    pub fn model_named(&self, spec: &str) -> Option<ModelKey> {
        self.first_available(spec, None, Reading::Exact).ok()?.map(|named| named.model.key())
    }

    fn read<'a>(
        &'a self,
        spec: &'a str,
        parent: Option<&ModelKey>,
        reading: Reading,
    ) -> Result<Named<'a>, SpecError> {
        self.first_available(spec, parent, reading)?.ok_or_else(|| self.not_on_offer(spec))
    }

    fn first_available<'a>(
        &'a self,
        spec: &'a str,
        parent: Option<&ModelKey>,
        reading: Reading,
    ) -> Result<Option<Named<'a>>, SpecError> {
        if spec.len() > MAX_SPEC_BYTES {
            return Err(SpecError::TooLong);
        }
        choose_entry(spec, parent, |entry, preferred| self.entry(entry, parent, preferred, reading))
    }

    fn entry<'a>(
        &'a self,
        entry: &'a str,
        parent: Option<&ModelKey>,
        preferred: Option<&ModelKey>,
        reading: Reading,
    ) -> Result<Option<Named<'a>>, SpecError> {
        let presets = &self.preferences().presets;
        // A preset's own spec names models only, so presets cannot loop.
        let expand = |spec: &'a str, level: Option<&'a str>| {
            let named = choose_entry(spec, parent, |e, preferred| Ok(self.exact(e, preferred)))?;
            Ok(named.map(|named| Named { level: level.or(named.level), ..named }))
        };
        let (name, level) = split_level(entry);
        if let Some(spec) = presets.get(entry) {
            return expand(spec, None);
        }
        if let Some(spec) = presets.get(name) {
            return expand(spec, level);
        }
        let exact = self.exact(entry, preferred);
        if exact.is_some() || reading == Reading::Exact {
            return Ok(exact);
        }
        if let Some(spec) = self.loose_preset(name)? {
            return expand(spec, level);
        }
        let model = self.withheld(entry).is_none().then(|| self.loosely_named(name)).flatten();
        Ok(model.map(|model| Named { model, level }))
    }

    /// Ids hold colons, so the whole entry is tried as an id before its end is read as a level.
    fn exact<'a>(&'a self, entry: &'a str, preferred: Option<&ModelKey>) -> Option<Named<'a>> {
        let readings = [(entry, None), split_level(entry)];
        let by_key =
            |(name, level): (&str, _)| Some(Named { model: self.get(&name.parse().ok()?)?, level });
        let by_scan = |(name, level)| Some(Named { model: self.scan(name, preferred)?, level });
        readings.into_iter().find_map(by_key).or_else(|| readings.into_iter().find_map(by_scan))
    }

    /// Finds `name` in any letter case, as `provider/id` or else as a bare id.
    fn scan(&self, name: &str, preferred: Option<&ModelKey>) -> Option<&Arc<Model>> {
        if let Some((provider, id)) = name.split_once('/') {
            let mut served = self.iter().filter(|m| m.provider.eq_ignore_ascii_case(provider));
            // `acme/m1` must never turn into a reseller's `acme/m1` because acme's key is missing.
            if let Some(first) = served.next() {
                return [first].into_iter().chain(served).find(|m| m.id.eq_ignore_ascii_case(id));
            }
            if self.withheld(name).is_some() {
                return None;
            }
        }
        let priority = &self.preferences().provider_priority;
        self.iter().filter(|model| model.id.eq_ignore_ascii_case(name)).min_by_key(|model| {
            let rank = priority.iter().position(|p| p.eq_ignore_ascii_case(&model.provider));
            (!preferred.is_some_and(|key| model.is(key)), rank.unwrap_or(usize::MAX))
        })
    }

    fn loose_preset(&self, name: &str) -> Result<Option<&str>, SpecError> {
        let bare = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let typed = name.to_lowercase();
        let stages: [&dyn Fn(&str) -> bool; 3] =
            [&|preset| preset == typed, &|preset| preset.starts_with(&typed), &|preset| {
                bare(preset) == bare(&typed)
            }];
        for stage in stages.into_iter().filter(|_| !typed.is_empty()) {
            let presets = self.preferences().presets.iter();
            let hits: Vec<_> =
                presets.filter(|(preset, _)| stage(&preset.to_lowercase())).collect();
            match hits[..] {
                [] => {}
                [(_, spec)] => return Ok(Some(spec)),
                _ => {
                    let names: Vec<_> = hits.iter().map(|(preset, _)| preset.as_str()).collect();
                    let presets = names.join(", ").into();
                    return Err(SpecError::AmbiguousPreset { spec: name.into(), presets });
                }
            }
        }
        Ok(None)
    }

    /// A fallback list may name models that are not here. But one that is a slip away from a
    /// model of its provider is a typo, and skipping it would run the next, perhaps dearer, one.
    fn check_skipped_entries(&self, spec: &str) -> Result<(), SpecError> {
        let spec = self.preferences().presets.get(spec.trim()).map_or(spec, String::as_str);
        let missing = entries(spec)
            .filter(|entry| self.exact(entry, None).is_none() && self.withheld(entry).is_none());
        for entry in missing.filter(|entry| entry.contains('/')) {
            if let Some(meant) = self.mistyped_as(split_level(entry).0)
                && entry
                    .split('/')
                    .next()
                    .is_some_and(|provider| meant.provider.eq_ignore_ascii_case(provider))
            {
                return Err(SpecError::UnknownModel {
                    spec: entry.into(),
                    near: vec![meant.exact().into()],
                });
            }
        }
        Ok(())
    }

    /// Why the model that `entry` names was left out, if the catalogue's maker said.
    pub(crate) fn withheld(&self, entry: &str) -> Option<String> {
        let as_bare_id = |name: &str| {
            let model = self.before_blocking().scan(name, None)?;
            Some(model.key()).filter(|key| self.get(key).is_none())
        };
        let key =
            |name: &str| if name.contains('/') { name.parse().ok() } else { as_bare_id(name) };
        let mut keys = [entry, split_level(entry).0].into_iter().filter_map(key);
        keys.find_map(|key| self.explain_absence(Some(&key)))
    }

    fn not_on_offer(&self, spec: &str) -> SpecError {
        let presets = &self.preferences().presets;
        let first_entry = |spec| entries(spec).next().unwrap_or_default();
        let typed = first_entry(spec);
        let meant = presets.get(split_level(typed).0).map_or(typed, |spec| first_entry(spec));
        if let Some(reason) = self.withheld(meant) {
            return SpecError::Unavailable { spec: spec.into(), reason: reason.into() };
        }
        let name = split_level(meant).0;
        let preset = crate::nearest(name, presets.keys().map(String::as_str)).map(SafeText::new);
        let models = self.near(name).into_iter().map(|key| key.exact().into());
        let spec = if meant == typed { spec.into() } else { meant.into() };
        SpecError::UnknownModel { spec, near: preset.into_iter().chain(models).collect() }
    }
}

/// Applies the rule of a fallback list. `find` gets an entry, and the model that a bare id
/// should be read as if it can be.
fn choose_entry<'a>(
    spec: &'a str,
    parent: Option<&ModelKey>,
    find: impl Fn(&'a str, Option<&ModelKey>) -> Result<Option<Named<'a>>, SpecError>,
) -> Result<Option<Named<'a>>, SpecError> {
    let preferred = parent.filter(|_| spec.contains(','));
    let mut chosen = None;
    for entry in entries(spec) {
        match find(entry, preferred)? {
            Some(named) if preferred.is_some_and(|key| named.model.is(key)) => {
                chosen = Some(named);
                break;
            }
            named => chosen = chosen.or(named),
        }
    }
    // `a,b:low` is the spec `a,b` at the level `low`.
    let is_level = |level: &&str| level.parse::<Level>().is_ok_and(|level| level.rank().is_some());
    let shared = split_level(spec).1.filter(|_| spec.contains(',')).filter(is_level);
    Ok(chosen.map(|named| Named { level: named.level.or(shared), ..named }))
}

pub(crate) fn entries(spec: &str) -> impl Iterator<Item = &str> {
    spec.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn split_level(entry: &str) -> (&str, Option<&str>) {
    entry.rsplit_once(':').map_or((entry, None), |(name, level)| (name.trim(), Some(level)))
}
