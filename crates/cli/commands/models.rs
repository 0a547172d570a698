//! `spawngate models`.

use catalogue::Refreshed;
use plumbing::text_file;
use selector_core::{Input, Model, Query};
use selector_tui::units;

use crate::app::App;
use crate::args::{GateArgs, ModelsArgs};
use crate::exit::Exit;
use crate::known_models::MAX_CATALOGUE_BYTES;
use crate::output;
use crate::settings::show_value;

pub async fn main(args: ModelsArgs) -> anyhow::Result<Exit> {
    let app = App::load(&GateArgs::default())?;
    if args.refresh {
        let exit = refresh(&app).await;
        // It goes on to list models only if something says which, or how.
        if exit != Exit::DONE || (args.query.is_empty() && !args.all && !args.json) {
            return Ok(exit);
        }
    }
    let catalogue = match &args.catalog {
        Some(path) => app.models_in(path)?,
        None if args.all => app.every_known_model(),
        None => app.runner(args.runner.unwrap_or_default(), None).await?.catalogue(),
    };
    let hits = catalogue.search(&Query::new(&args.query.join(" ")), None);
    if let Err(refusal) = catalogue.check_not_empty() {
        output::note(format!("{refusal}. `spawngate models --all` lists every known model"));
    } else if hits.is_empty() {
        output::note("no model matches");
    }
    if args.json {
        output::print_json_array(hits.iter().map(|&position| &catalogue[position]))?;
    } else if !hits.is_empty() {
        let heading =
            ["model", "$/M in", "out", "context", "thinking", "images", ""].map(String::from);
        let rows = hits.iter().map(|&position| {
            let model = &catalogue[position];
            let is_default = catalogue.default_model().is_some_and(|key| model.is(key));
            let tags = [
                is_default.then_some("default"),
                catalogue.is_scoped(position).then_some("scoped"),
            ];
            row(model, tags.into_iter().flatten().collect::<Vec<_>>().join(" "))
        });
        output::print(&output::table([heading].into_iter().chain(rows), &[1, 2, 3]))?;
    }
    Ok(Exit::DONE)
}

async fn refresh(app: &App) -> Exit {
    let url = &app.settings.catalogue_url;
    let update = async {
        let bytes = runners::download(url, MAX_CATALOGUE_BYTES).await?;
        let json = text_file::read_from(bytes.as_slice(), MAX_CATALOGUE_BYTES)?;
        anyhow::Ok(catalogue::refresh(&app.paths.catalogue(), &json)?)
    };
    match update.await {
        Ok(Refreshed { models, added, repriced, removed }) => {
            output::note(format!(
                "the catalogue has {models} models: {added} new, {repriced} repriced, {removed} removed"
            ));
            Exit::DONE
        }
        Err(error) => {
            let source = show_value("catalogue_url", &url.as_str().into());
            output::note(format!("the catalogue is unchanged; catalogue_url {source}: {error}"));
            Exit::FAILED
        }
    }
}

fn row(model: &Model, tags: String) -> [String; 7] {
    let unknown = || "?".to_owned();
    [
        model.key().exact(),
        model.cost.map_or_else(unknown, |cost| units::rate(cost.input)),
        model.cost.map_or_else(unknown, |cost| units::rate(cost.output)),
        model.context.map_or_else(unknown, units::tokens),
        model.thinking.to_string().replace(',', ""),
        if model.input == Input::TextAndImages { "yes" } else { "-" }.to_owned(),
        tags,
    ]
}
