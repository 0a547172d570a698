//! A value as it is typed on a command line, in a variable or on the settings screen.

use anyhow::bail;

use super::Setting;
use super::layer::{Layer, Source};

/// A setting, or a path in one, with a value that is right for it.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub path: Vec<String>,
    /// `None` removes the value.
    pub value: Option<toml_edit::Value>,
}

impl Assignment {
    /// The path that `key` spells, with no value. Its first part need not be a setting.
    pub fn removal(key: &str) -> Self {
        let path = match toml_edit::Key::parse(key.trim()) {
            Ok(keys) if keys.len() <= 2 || keys[0].get() == "providers" => {
                keys.iter().map(|key| key.get().to_owned()).collect()
            }
            // As in `failover.openai/gpt-5.4`, where TOML would want quotes.
            _ => key.trim().splitn(2, '.').map(String::from).collect(),
        };
        Self { path, value: None }
    }

    /// Reads `typed` as whichever of TOML, plain text and a comma list suits the setting.
    pub(super) fn read(key: &str, typed: &str, source: &Source) -> anyhow::Result<(Self, Layer)> {
        let Self { path, .. } = Self::removal(key);
        Setting::named(&path[0])?;
        let typed = typed.trim();
        let items = typed.split(',').map(str::trim).filter(|item| !item.is_empty());
        let readings = match typed.parse() {
            Ok(value) if typed.starts_with(['[', '{', '"']) => vec![value],
            Err(_) if typed.starts_with(['[', '{']) => {
                bail!("{source}: {key}: the value is not valid TOML")
            }
            literal => literal
                .into_iter()
                .chain([typed.into(), items.collect()])
                .collect::<Vec<toml_edit::Value>>(),
        };
        let dotted: Vec<_> =
            path.iter().map(|part| toml_edit::Key::new(part).to_string()).collect();
        let mut errors = Vec::new();
        for value in readings {
            match Layer::parse(source.clone(), &format!("{} = {value}", dotted.join("."))) {
                Ok(layer) => return Ok((Self { path, value: Some(value) }, layer)),
                Err(error) => errors.push(error),
            }
        }
        // The reading of the right type is the one with something useful to say.
        let telling = errors.iter().position(|error| !error.to_string().contains("invalid type"));
        Err(errors.swap_remove(telling.unwrap_or(0)))
    }

    pub fn new(key: &str, typed: &str) -> anyhow::Result<Self> {
        let source = Source::Typed;
        Self::read(key, typed, &source).map(|(assignment, _)| assignment)
    }
}
