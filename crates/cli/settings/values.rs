//! The kinds of value that settings have, each of which refuses what would make no sense.

use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;
use selector_core::{Level, Pattern, did_you_mean};
use selector_tui::{Action, Key, Keymap, KeymapError, Theme};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Count(pub NonZeroUsize);

impl TryFrom<i64> for Count {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let count = usize::try_from(number).ok().and_then(NonZeroUsize::new);
        count.map(Self).ok_or_else(|| format!("it must be 1 or more, not {number}"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(usd: f64) -> Result<Self, String> {
        (usd.is_finite() && usd > 0.0)
            .then_some(Self(usd))
            .ok_or_else(|| format!("it must be more than zero, not {usd}"))
    }
}

/// A length of time, such as `"90s"` or `"1h 30m"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // In lower case, since humantime reads `30M` as thirty months.
        let time =
            humantime::parse_duration(&text.to_lowercase()).ok().filter(|time| !time.is_zero());
        time.map(Self).ok_or_else(|| {
            format!("it must be a time of more than zero, such as \"90s\" or \"30m\", not `{text}`")
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ThemeName(pub Theme);

impl TryFrom<String> for ThemeName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let themes = [
            ("auto", Theme::ADAPTIVE),
            ("dark", Theme::DARK),
            ("light", Theme::LIGHT),
            ("plain", Theme::PLAIN),
        ];
        one_of("theme", &name, &themes).map(Self)
    }
}

/// The value that `name` has among `choices`, in any letter case.
pub fn one_of<T: Copy>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    let hint = || did_you_mean(name, choices.iter().map(|&(known, _)| known));
    found.map(|&(_, value)| value).ok_or_else(|| format!("there is no {what} `{name}`{}", hint()))
}

/// A pattern for names, in which a comma parts alternatives.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Pattern")]
pub struct Names(pub Pattern);

impl From<Pattern> for Names {
    fn from(pattern: Pattern) -> Self {
        Self(pattern.split_at_commas())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Names")]
pub struct Blocked(pub Pattern);

impl TryFrom<Names> for Blocked {
    type Error = String;

    fn try_from(Names(pattern): Names) -> Result<Self, String> {
        if let Some(text) = pattern.alternatives().find(|text| Level::strip_from(text) != text) {
            return Err(format!(
                "`{text}` has a level, but a model is blocked at all of them; write `{}`, or limit levels with a policy rule",
                Level::strip_from(&text)
            ));
        }
        if pattern.alternatives().any(|text| text.contains(['{', '}'])) {
            return Err("a pattern has only `*` and `?`, and no braces; list each model".to_owned());
        }
        Ok(Self(pattern))
    }
}

/// One text, or a list of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a text or a list of texts")]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

impl From<Texts> for Vec<String> {
    fn from(texts: Texts) -> Self {
        match texts {
            Texts::One(text) => vec![text],
            Texts::Many(texts) => texts,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "IndexMap<Action, Texts>")]
pub struct Keys(pub Keymap);

impl TryFrom<IndexMap<Action, Texts>> for Keys {
    type Error = KeymapError;

    fn try_from(table: IndexMap<Action, Texts>) -> Result<Self, KeymapError> {
        let parse = |(action, names)| {
            let keys: Result<Vec<Key>, _> =
                Vec::from(names).iter().map(|name: &String| name.parse()).collect();
            keys.map(|keys| (action, keys))
        };
        let bindings: Vec<_> = table.into_iter().map(parse).collect::<Result<_, _>>()?;
        Keymap::default().rebind(bindings).map(Self)
    }
}
