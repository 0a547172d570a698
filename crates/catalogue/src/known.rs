//! Looking models up in the shipped snapshot and the refreshed copy.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::{HashMap, HashMapExt};
use indexmap::IndexSet;
use jiff::civil::Date;
use plumbing::text_file;
use selector_core::Model;
use smol_str::SmolStr;

use crate::Facts;
use crate::table::{Row, Table};

const SNAPSHOT: &str = include_str!("../data/models.txt");
const USUAL_IDS: usize = 1_700;
const MAX_COPY_BYTES: usize = 128 << 20;

/// The providers that make the models that they sell. Those that also resell come last.
pub const MAKERS: [&str; 14] = [
    "anthropic",
    "openai",
    "google",
    "xai",
    "deepseek",
    "moonshotai",
    "zai",
    "xiaomi",
    "meta",
    "cohere",
    "perplexity",
    "ant-ling",
    "minimax",
    "mistral",
];

/// Every model that is known, by provider. Loading parses no model, and clones share everything.
#[derive(Clone, Debug)]
pub struct KnownModels {
    /// The newest first. A provider's models all come from the first table that has it.
    tables: Arc<[Table]>,
    problem: Option<String>,
    /// For each id, the first provider that has it.
    provider_of: Arc<OnceLock<HashMap<SmolStr, SmolStr>>>,
}

/// [`KnownModels`] that are loaded when first used. Clones share them.
pub type LazyModels = Arc<LazyLock<KnownModels, Box<dyn FnOnce() -> KnownModels + Send>>>;

impl KnownModels {
    /// Like [`load`](Self::load), for a process that may never look a model up.
    pub fn load_lazily(path: PathBuf) -> LazyModels {
        Arc::new(LazyLock::new(Box::new(move || Self::load(&path))))
    }

    /// The snapshot in the binary.
    pub fn shipped() -> Self {
        Self::with_copy(None, None)
    }

    /// The snapshot and the refreshed copy at `path`, if there is one. The newer of the two counts.
    /// A copy that cannot be read is left out, and [`problem`](Self::problem) says why.
    pub fn load(path: &Path) -> Self {
        let why = match text_file::read(path, MAX_COPY_BYTES).map(|text| Table::read(text.into())) {
            Ok(Some(copy)) => return Self::with_copy(Some(copy), None),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Self::shipped(),
            Ok(None) => "it is damaged or from another version".to_owned(),
            Err(error) => error.to_string(),
        };
        let problem = format!(
            "the refreshed catalogue {} is not used: {why}; run `spawngate models --refresh`",
            path.display()
        );
        Self::with_copy(None, Some(problem))
    }

    fn with_copy(copy: Option<Table>, problem: Option<String>) -> Self {
        let mut tables: Vec<_> = copy.into_iter().chain(Table::read(SNAPSHOT.into())).collect();
        tables.sort_by_key(|table| std::cmp::Reverse(table.date));
        Self { tables: tables.into(), problem, provider_of: Arc::default() }
    }

    /// Why the refreshed copy is not used, with the remedy.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// The day on which the facts were gathered.
    pub fn date(&self) -> Date {
        self.tables[0].date
    }

    /// How many days ago that was.
    pub fn age_in_days(&self) -> i32 {
        (crate::refresh::today() - self.date()).get_days().max(0)
    }

    /// Such as `12 days old (pi-ai 1.11.0, 2026-12-21)`.
    pub fn describe_age(&self) -> String {
        let days = self.age_in_days();
        let unit = if days == 1 { "day" } else { "days" };
        format!("{days} {unit} old ({}, {})", self.tables[0].source, self.date())
    }

    /// The providers' names, the makers first.
    pub fn providers(&self) -> impl Iterator<Item = &str> {
        let makers = MAKERS.into_iter().filter(|maker| self.rows(maker).next().is_some());
        let all = self.tables.iter().flat_map(Table::providers);
        makers.chain(all).collect::<IndexSet<_>>().into_iter()
    }

    /// The models of `provider`.
    pub fn of<'a>(&'a self, provider: &str) -> impl Iterator<Item = Facts> + use<'a> {
        self.rows(provider).filter_map(Row::facts)
    }

    /// The model that `provider` calls exactly `id`.
    pub fn get(&self, provider: &str, id: &str) -> Option<Facts> {
        self.rows(provider).find(|row| row.id == id)?.facts()
    }

    /// The model that is called exactly `id`, by its maker or else by anyone.
    pub fn with_id(&self, id: &str) -> Option<Facts> {
        let provider_of = self.provider_of.get_or_init(|| {
            let mut provider_of = HashMap::with_capacity(USUAL_IDS);
            for provider in self.providers() {
                for row in self.rows(provider) {
                    provider_of.entry(row.id.into()).or_insert_with(|| provider.into());
                }
            }
            provider_of
        });
        self.get(provider_of.get(id)?, id)
    }

    /// The model that a reply or a host calls `name`, as its maker lists it. The name may have a
    /// date, a cloud's prefix or another spelling. An alias such as `opus` names no one model.
    pub fn by_maker(&self, name: &str) -> Option<Facts> {
        let named = Model::new("", name).key();
        let is_same = |row: &Row<'_>| {
            named.answers_as(row.id) && Model::new("", row.id).key().answers_as(name)
        };
        let rows = || MAKERS.into_iter().flat_map(|maker| self.rows(maker));
        rows().find(|row| row.id == name).or_else(|| rows().find(is_same))?.facts()
    }

    fn rows<'a>(&'a self, provider: &str) -> impl Iterator<Item = Row<'a>> + use<'a> {
        self.tables.iter().find_map(|table| table.rows(provider)).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use selector_core::{Level, Levels};

    use super::*;

    #[test]
    fn every_line_of_the_snapshot_is_found_under_its_key() {
        let known = KnownModels::shipped();
        let all: Vec<_> = known.providers().flat_map(|provider| known.of(provider)).collect();
        assert_eq!(all.len(), SNAPSHOT.lines().count() - 1);
        for facts in all {
            let Model { provider, id, thinking, .. } = &facts.model;
            assert_eq!(known.get(provider, id).as_ref(), Some(&facts));
            let is_fixed = [Levels::default(), Levels::from_iter([Level::AUTO])].contains(thinking);
            assert_eq!(facts.control.is_none(), is_fixed, "{provider}/{id}");
        }
    }

    #[test]
    fn a_hosts_name_for_a_model_finds_its_maker() {
        let known = KnownModels::shipped();
        let found = |name| known.by_maker(name).map(|facts| facts.model.key().exact());
        for name in ["claude-opus-5-6[1m]", "claude-opus-5.6", "global.anthropic.claude-opus-5-6"] {
            assert_eq!(found(name).as_deref(), Some("anthropic/claude-opus-5-6"), "{name}");
        }
        assert_eq!(found("opus"), None);
        assert_eq!(found("gemini-99-flash"), None);
    }

    #[test]
    fn a_router_has_no_price() {
        let auto = KnownModels::shipped().get("openrouter", "openrouter/auto").unwrap();
        assert_eq!(auto.model.cost, None);
    }

    #[test]
    fn a_copy_older_than_the_snapshot_adds_only_the_providers_that_it_lacks() {
        let models = ["anthropic", "lab"].map(|provider| Facts::new(Model::new(provider, "old")));
        let text = Table::write("models.dev", jiff::civil::date(2020, 1, 1), models.iter());
        let known = KnownModels::with_copy(Table::read(text.into()), None);
        assert_eq!(known.get("anthropic", "old"), None);
        assert_eq!(known.get("lab", "old").as_ref(), Some(&models[1]));
    }
}
