//! The stored form of a catalogue, which `data/README.md` describes.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexMap;
use jiff::civil::Date;
use selector_core::{Input, Levels, Model, Price, ReleaseDate};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Control, Facts};

#[derive(Debug, Serialize, Deserialize)]
struct Header {
    version: u32,
    source: String,
    date: String,
    /// The length of what follows, which shows a file that was cut or edited.
    bytes: usize,
}

const VERSION: u32 = 2;

#[derive(Debug)]
pub(crate) struct Table {
    pub source: String,
    pub date: Date,
    text: Cow<'static, str>,
    /// Each provider's name, and its lines.
    providers: Vec<(Range<usize>, Range<usize>)>,
}

/// One model, whose facts are parsed only if they are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    provider: &'a str,
    pub id: &'a str,
    json: &'a str,
}

/// A model's facts by position, which is a third less to read than by name.
#[derive(Serialize, Deserialize)]
struct Cells(
    Option<SmolStr>,
    Levels,
    Input,
    Option<u64>,
    Option<Price>,
    bool,
    Option<ReleaseDate>,
    Option<u64>,
    Option<Control>,
    bool,
);

impl From<Facts> for Cells {
    fn from(Facts { model, max_output, control, binds_thinking }: Facts) -> Self {
        let Model { name, thinking, input, context, cost, tools, released, .. } = model;
        Self(
            name,
            thinking,
            input,
            context,
            cost,
            tools,
            released,
            max_output,
            control,
            binds_thinking,
        )
    }
}

impl Row<'_> {
    pub fn facts(self) -> Option<Facts> {
        let mut facts = Facts::new(Model::new(self.provider, self.id));
        let Facts { model, max_output, control, binds_thinking } = &mut facts;
        let Model { name, thinking, input, context, cost, tools, released, .. } = model;
        Cells(
            *name,
            *thinking,
            *input,
            *context,
            *cost,
            *tools,
            *released,
            *max_output,
            *control,
            *binds_thinking,
        ) = serde_json::from_str(self.json).ok()?;
        Some(facts)
    }
}

impl Table {
    pub fn read(text: Cow<'static, str>) -> Option<Self> {
        let (first_line, body) = text.split_once('\n')?;
        let header = serde_json::from_str::<Header>(first_line)
            .ok()
            .filter(|header| header.version == VERSION && header.bytes == body.len())?;
        let mut providers: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        let mut start = first_line.len() + 1;
        for line in body.split_inclusive('\n') {
            let (provider, _) = line.split_once('/')?;
            let end = start + line.len();
            match providers.last_mut() {
                Some((name, lines)) if text[name.clone()] == *provider => lines.end = end,
                _ => providers.push((start..start + provider.len(), start..end)),
            }
            start = end;
        }
        Some(Self { source: header.source, date: header.date.parse().ok()?, text, providers })
    }

    pub fn write<'a>(source: &str, date: Date, models: impl Iterator<Item = &'a Facts>) -> String {
        let mut by_provider = IndexMap::<_, String>::new();
        for facts in models {
            let line = format!(
                "{}\t{}\n",
                facts.model.key().exact(),
                serde_json::json!(Cells::from(facts.clone()))
            );
            by_provider.entry(&facts.model.provider).or_default().push_str(&line);
        }
        let body: String = by_provider.into_values().collect();
        let header = Header {
            version: VERSION,
            source: source.to_owned(),
            date: date.to_string(),
            bytes: body.len(),
        };
        format!("{}\n{body}", serde_json::json!(header))
    }

    pub fn providers(&self) -> impl Iterator<Item = &str> {
        self.providers.iter().map(|(name, _)| &self.text[name.clone()])
    }

    /// The models of `provider`, if the table has any.
    pub fn rows<'a>(&'a self, provider: &str) -> Option<impl Iterator<Item = Row<'a>> + use<'a>> {
        let (name, lines) =
            self.providers.iter().find(|(name, _)| self.text[name.clone()] == *provider)?;
        let provider = &self.text[name.clone()];
        Some(self.text[lines.clone()].lines().filter_map(move |line| {
            let (id, json) = line[provider.len() + 1..].split_once('\t')?;
            Some(Row { provider, id, json })
        }))
    }
}

#[cfg(test)]
mod tests {
    use selector_core::Level;

    use super::*;

    #[test]
    fn every_fact_survives_being_stored() {
        let mut model = Model::new("lab", "a/b:c").with_levels([Level::Low, Level::AUTO]);
        model.name = Some("two\tlines\n\"here\"".into());
        model.input = Input::TextAndImages;
        model.context = Some(9);
        model.cost = Some(Price::new(1.0, 2.0).with_tier(5, Price::new(3.0, 4.0)));
        model.tools = false;
        model.released = "2025-08-07".parse().ok();
        let control = Some(Control::Budget);
        let facts = Facts { model, max_output: Some(7), control, binds_thinking: true };
        let text = Table::write("test", Date::MAX, [&facts].into_iter());
        let table = Table::read(text.into()).unwrap();
        assert_eq!(table.rows("lab").unwrap().map(Row::facts).collect::<Vec<_>>(), [Some(facts)]);
    }
}
