//! `spawngate config`.

use std::path::Path;

use anyhow::bail;
use selector_tui::Screen;
use serde_json::json;

use crate::app::App;
use crate::args::{ConfigAction, ConfigArgs, GateArgs};
use crate::exit::Exit;
use crate::paths::Paths;
use crate::project::Project;
use crate::settings::{Assignment, SETTINGS, Setting, Source, edit, show_value};
use crate::{output, screens};

pub async fn main(ConfigArgs { action, project: in_project }: ConfigArgs) -> anyhow::Result<Exit> {
    let paths = Paths::find()?;
    let project = Project::around(Path::new("."), &paths)?;
    // Saving reads no other setting, so that it can mend one that is wrong.
    let save = |change| edit::save(&paths, &project, in_project, &[change]);
    let app = || App::load(&GateArgs::default());
    match action {
        Some(ConfigAction::Set { key, value }) => {
            let assignment = Assignment::new(&key, &value)?;
            let names_models = ["policy", "presets", "blocked_models", "failover"]
                .contains(&assignment.path[0].as_str());
            save(assignment)?;
            if names_models && let Ok(app) = app() {
                super::policy::slips(&app).iter().for_each(output::note);
            }
        }
        Some(ConfigAction::Unset { key }) => {
            let removal = Assignment::removal(&key);
            // A key that is no setting can be removed if it is there. Otherwise it is a slip.
            let file = edit::file(&paths, &project, in_project);
            let table = std::fs::read_to_string(file)
                .ok()
                .and_then(|text| text.parse::<toml::Table>().ok());
            if !table.is_some_and(|table| table.contains_key(&removal.path[0])) {
                Setting::named(&removal.path[0])?;
            }
            save(removal)?;
        }
        Some(ConfigAction::Get { key }) => return get(&app()?, &key),
        Some(ConfigAction::Show { json: true }) => show_json(&app()?)?,
        Some(ConfigAction::Show { json: false }) => show(&app()?)?,
        None if Screen::is_available() => {
            return screens::settings::open(&app()?, in_project).await;
        }
        None => bail!(
            "the settings screen needs a terminal. Use `config show`, `config get KEY`, `config set KEY VALUE` \
             and `config unset KEY`, or edit the files:\n  user     {}\n  project  {}",
            paths.config_file().display(),
            project.config_file().display()
        ),
    }
    Ok(Exit::DONE)
}

fn get(app: &App, key: &str) -> anyhow::Result<Exit> {
    let path = Assignment::removal(key).path;
    Setting::named(&path[0])?;
    let all = toml::Value::Table(app.layers.merged());
    let Some(value) = path.iter().try_fold(&all, |value, key| value.get(key)) else {
        output::note(format!("`{key}` is not set"));
        return Ok(Exit::FAILED);
    };
    output::print(&format!(
        "{}\n",
        value.as_str().map_or_else(|| value.to_string(), String::from)
    ))?;
    Ok(Exit::DONE)
}

fn show(app: &App) -> anyhow::Result<()> {
    let merged = app.layers.merged();
    let rows = SETTINGS.iter().map(|&Setting { key, .. }| {
        let mut layers = app.layers.values_of(key);
        let source = match layers.next().map_or(&Source::Default, |(source, _)| source) {
            Source::Environment(name) => format!("environment ({name})"),
            source => source.kind().to_owned(),
        };
        let shadowed = layers.filter(|(source, _)| **source != Source::Default);
        let shadowed: Vec<_> = shadowed
            .map(|(source, value)| format!("{} {}", source.kind(), show_value(key, value)))
            .collect();
        let shadows = if shadowed.is_empty() {
            String::new()
        } else {
            format!("  (shadows {})", shadowed.join(", "))
        };
        let value = merged.get(key).map_or("unset".to_owned(), |value| show_value(key, value));
        [key.to_owned(), source, value + &shadows]
    });
    let trust = if app.project.is_trusted { "" } else { " (not trusted)" };
    let files = format!(
        "\nuser     {}\nproject  {}{trust}\n",
        app.paths.config_file().display(),
        app.project.config_file().display()
    );
    let heading = ["setting", "source", "value"].map(String::from);
    Ok(output::print(&(output::table([heading].into_iter().chain(rows), &[]) + &files))?)
}

fn show_json(app: &App) -> anyhow::Result<()> {
    let merged = app.layers.merged();
    let entries = SETTINGS.iter().map(|&Setting { key, .. }| {
        let mut layers = app.layers.values_of(key);
        let source = layers.next().map_or("default", |(source, _)| source.kind());
        let shadows: Vec<_> = layers
            .map(|(source, value)| json!({ "source": source.kind(), "value": value }))
            .collect();
        (key.to_owned(), json!({ "value": merged.get(key), "source": source, "shadows": shadows }))
    });
    Ok(output::print_json(&entries.collect::<serde_json::Map<_, _>>())?)
}
