//! The settings. Each is declared once, here. Parsing, checking, `config`, the settings screen
//! and the reference page all work from this list.

mod assignment;
pub mod edit;
mod layer;
mod layers;
mod rules;
mod values;

pub use assignment::Assignment;
use indexmap::IndexMap;
pub use layer::Source;
pub use layers::{Layers, show_value};
pub use rules::{OWN_HOSTS, Rules, host_names};
use runners::ProviderConfigs;
use selector_core::{Pattern, Preferences, did_you_mean};
use selector_tui::Theme;
use serde::Deserialize;
use subagents::{Limits, ToolSet};
use toml::de::ValueDeserializer;

use self::rules::RuleEntry;
pub use self::values::Dollars;
use self::values::{Blocked, Count, Keys, Span, ThemeName};

/// Who may set a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It decides where data goes or what runs, so a project has no say.
    User,
    Project,
    /// A project may lower it.
    Limit,
    /// A project may add to the list.
    Extend,
}

/// What is known of a setting apart from its value.
#[derive(Debug)]
pub struct Setting {
    pub key: &'static str,
    pub about: &'static str,
    /// As TOML. Empty if it is unset by default.
    pub default: &'static str,
    pub scope: Scope,
    check: fn(ValueDeserializer<'_>) -> Result<(), toml::de::Error>,
}

macro_rules! settings {
    ($(#[doc = $about:literal] $key:ident: $type:ty = $default:literal, $scope:ident;)*) => {
        /// The values in force.
        #[derive(Debug, Deserialize)]
        pub struct Settings {
            $(#[doc = $about] pub $key: $type,)*
        }

        pub const SETTINGS: &[Setting] = &[$(Setting {
            key: stringify!($key),
            about: $about.trim_ascii(),
            default: $default,
            scope: Scope::$scope,
            check: |value| <$type>::deserialize(value).map(drop),
        },)*];
    };
}

settings! {
    /// The model that the form lists near the top. It never answers.
    default_model: Option<String> = "", Project;
    /// Patterns for the models of the form's scoped tab.
    scoped_models: Vec<Pattern> = "[]", Project;
    /// Names that stand for specs.
    presets: IndexMap<String, String> = "{}", User;
    /// Who gets a bare id that several providers have. Unless you set it, exec prefers one whose key is set, and else the model's maker.
    provider_priority: Vec<String> = r#"["openai-codex", "anthropic", "github-copilot", "openrouter"]"#, User;
    /// How many children of one parent run at once.
    max_concurrent: Count = "8", Limit;
    /// How deep a tree may be. The top run has depth 1.
    max_depth: Count = "3", Limit;
    /// How many runs a tree may start; for a session, how many in an hour.
    max_spawns: Count = "64", Limit;
    /// The USD at which a tree or a session starts no more spawns or requests.
    max_cost: Option<Dollars> = "", Limit;
    /// How long a tree may take, such as "30m".
    max_time: Option<Span> = "", Limit;
    /// The USD at which none of your processes starts another spawn or request that day.
    max_daily_cost: Option<Dollars> = "", Limit;
    /// Patterns for the models that are on no form and in no answer.
    blocked_models: Vec<Blocked> = "[]", Extend;
    /// Tools beyond read, grep, find and ls: "edit", "write", "bash".
    allow: ToolSet = "[]", User;
    /// For a model that fails for good, the model to propose in its place.
    failover: IndexMap<String, String> = "{}", User;
    /// The preset, or spec with a level, that writes summaries. Unset, each child's own pair does.
    compaction_model: Option<String> = "", User;
    /// How long a model's reply may be silent before it counts as failed.
    stream_timeout: Span = r#""5m""#, User;
    /// How often a request is sent again after a failure that may pass.
    max_retries: u32 = "3", User;
    /// How long one bash call may take.
    bash_timeout: Span = r#""10m""#, User;
    /// The extensions that pi children load. All others are off.
    pi_extensions: Vec<String> = "[]", User;
    /// Where `models --refresh` gets the catalogue, in the format of models.dev.
    catalogue_url: String = r#""https://models.dev/api.json""#, User;
    /// Whether the form may open in a tmux popup when no console is running.
    popup: bool = "true", User;
    /// The colours: "auto", "dark", "light" or "plain".
    theme: ThemeName = r#""auto""#, User;
    /// The form's keys, by action.
    keys: Keys = "{}", User;
    /// Your own model servers, and changes to the built-in providers.
    providers: ProviderConfigs = "{}", User;
    /// Rules that answer for you.
    policy: Vec<RuleEntry> = "[]", User;
}

impl Setting {
    pub fn find(key: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| setting.key == key)
    }

    pub fn named(key: &str) -> anyhow::Result<&'static Self> {
        let hint = || did_you_mean(key, SETTINGS.iter().map(|setting| setting.key));
        Self::find(key).ok_or_else(|| anyhow::anyhow!("there is no setting `{key}`{}", hint()))
    }

    pub fn variable(&self) -> String {
        format!("SPAWNGATE_{}", self.key.to_uppercase())
    }
}

impl Settings {
    pub fn preferences(&self) -> Preferences {
        let mut preferences = Preferences::default();
        preferences.scoped_models.clone_from(&self.scoped_models);
        preferences.default_model.clone_from(&self.default_model);
        preferences.presets.clone_from(&self.presets);
        preferences
            .blocked_models
            .extend(self.blocked_models.iter().map(|blocked| blocked.0.clone()));
        preferences.provider_priority.clone_from(&self.provider_priority);
        preferences
    }

    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.max_concurrent = self.max_concurrent.0;
        limits.max_depth = self.max_depth.0;
        limits.max_spawns = self.max_spawns.0;
        limits.max_cost = self.max_cost.map(|Dollars(usd)| usd);
        limits.max_time = self.max_time.map(|Span(time)| time);
        limits
    }

    pub fn theme(&self) -> Theme {
        self.theme.0.unless_no_color()
    }
}

#[cfg(test)]
mod tests {
    use runners::NativeOptions;

    use super::*;

    #[test]
    fn the_defaults_are_the_libraries_own() {
        let settings = Layers::default().resolve().unwrap();
        assert_eq!(settings.limits(), Limits::default());
        assert_eq!(settings.preferences(), Preferences::default());
        let native = NativeOptions::new("");
        assert_eq!(
            (settings.stream_timeout.0, settings.max_retries, settings.bash_timeout.0),
            (native.stream_timeout, native.max_retries, native.bash_timeout)
        );
    }

    #[test]
    fn the_reference_page_lists_every_setting_as_it_is_declared() {
        let rows = SETTINGS.iter().map(|Setting { key, about, default, scope, .. }| {
            let default =
                if default.is_empty() { "unset".to_owned() } else { format!("`{default}`") };
            let project = ["no", "yes", "lower", "add"][*scope as usize];
            format!("| `{key}` | {default} | {project} | {about} |\n")
        });
        let table = rows.collect::<Vec<_>>().concat();
        assert!(
            include_str!("../../../docs/settings.md").contains(&table),
            "it should have:\n{table}"
        );
    }
}
