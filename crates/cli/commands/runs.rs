//! `spawngate runs`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, bail};
use runners::transcript::Search;
use selector_core::RunId;
use subagents::store::{FileStore, Store};
use subagents::{Purpose, Record};

use crate::args::RunsArgs;
use crate::exit::Exit;
use crate::output;
use crate::paths::Paths;
use crate::tree::{arrange, wording};

pub fn main(args: &RunsArgs) -> anyhow::Result<Exit> {
    let dir = Paths::find()?.runs();
    let store = FileStore::new(&dir);
    if let Some(id) = &args.id {
        let record = find(&store, id)?;
        if args.json {
            output::print_json(&record)?;
        } else {
            output::print(&describe(&record, &store)?)?;
        }
        return Ok(Exit::DONE);
    }
    let mut ids = store.ids()?;
    if let Some(text) = &args.search {
        let mut search = Search::new(text).context("--search")?;
        ids.retain(|id| search.finds(&dir, id));
    }
    let records = load_all(&store, &ids);
    let rows = arrange(&records.iter().collect::<Vec<_>>());
    if args.json {
        output::print_json_array(rows.iter().map(|(_, record)| record))?;
    } else if rows.is_empty() {
        output::note("no runs");
    } else {
        output::print(&wording::table(&rows))?;
    }
    Ok(Exit::DONE)
}

/// The run whose id is `typed`, or the only one whose id starts with it.
pub fn find(store: &FileStore, typed: &str) -> anyhow::Result<Record> {
    let typed: RunId = typed.parse()?;
    if let Some(record) = store.load(&typed)? {
        return Ok(record);
    }
    let start = typed.as_str().to_lowercase();
    let matching: Vec<_> =
        store.ids()?.into_iter().filter(|id| id.as_str().starts_with(&start)).collect();
    if let [first, second, ..] = &matching[..] {
        bail!("`{typed}` is the start of several runs, such as {first} and {second}");
    }
    let record = matching.first().map(|id| store.load(id)).transpose()?.flatten();
    record.with_context(|| format!("there is no run `{typed}`; `spawngate runs` lists them"))
}

/// Oldest first. A record that cannot be read is named, and costs only itself.
fn load_all(store: &FileStore, ids: &[RunId]) -> Vec<Record> {
    let load = |ids: &[RunId]| -> Vec<_> {
        ids.iter().filter_map(|id| store.load(id).map_err(output::note).ok()?).collect()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut records: Vec<Record> = std::thread::scope(|scope| {
        let shares = ids.chunks(ids.len().div_ceil(threads).max(256));
        let loaders: Vec<_> = shares.map(|share| scope.spawn(move || load(share))).collect();
        loaders
            .into_iter()
            .flat_map(|loader| {
                loader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    records.sort_by_cached_key(|record| (record.created_at, record.id.clone()));
    records
}

fn describe(record: &Record, store: &FileStore) -> anyhow::Result<String> {
    let list = |items: Vec<String>| items.join(", ");
    let ran = record.ran.iter().map(|ran| {
        let level = ran.thinking.as_ref().map(|level| format!(":{level}")).unwrap_or_default();
        format!(
            "{}{level}{}",
            ran.model,
            if ran.purpose == Purpose::Compaction { " (compaction)" } else { "" }
        )
    });
    let (usage, created) = (record.usage, UNIX_EPOCH + Duration::from_millis(record.created_at));
    let estimated = if usage.estimated { ", estimated" } else { "" };
    let facts = [
        ("run", format!("{} {} on {}", record.id, record.agent, record.host)),
        ("for", record.description.to_string()),
        ("parent", record.parent.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("in", record.dir.display().to_string()),
        (
            "at",
            format!("{} {}", humantime::format_rfc3339_seconds(created), wording::elapsed(record)),
        ),
        ("status", wording::status(record)),
        ("error", record.error.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("proposed", record.proposed.to_string()),
        (
            "chosen",
            record
                .pair()
                .map(|pair| format!("{pair} by {}", wording::decider(record)))
                .unwrap_or_default(),
        ),
        ("ran", list(ran.collect())),
        (
            "failover",
            record
                .failover
                .as_ref()
                .map(|f| format!("from {}: {}", f.from, f.reason))
                .unwrap_or_default(),
        ),
        ("tools", record.tools.names().join(" ")),
        (
            "tokens",
            format!(
                "{} in ({} cached), {} out{estimated}",
                usage.input, usage.cache_read, usage.output
            ),
        ),
        ("cost", record.cost.map_or("unknown".to_owned(), selector_tui::units::dollars)),
    ];
    let files = [("read", &record.files.read), ("changed", &record.files.changed)];
    let files = files
        .into_iter()
        .flat_map(|(what, paths)| paths.iter().map(move |path| (what, path.clone())));
    let rows = facts.into_iter().chain(files).filter(|(_, value)| !value.is_empty());
    let mut text = output::table(rows.map(|(label, value)| [label.to_owned(), value]), &[]);

    let all = load_all(store, &store.ids()?);
    let tree = arrange(&all.iter().filter(|other| other.id != record.id).collect::<Vec<_>>());
    let mut is_under = false;
    let descendants = tree.into_iter().filter_map(|(depth, other)| {
        is_under = if depth == 0 { other.parent.as_ref() == Some(&record.id) } else { is_under };
        is_under.then_some((depth + 1, other))
    });
    let subtree: Vec<_> = [(0, record)].into_iter().chain(descendants).collect();
    if subtree.len() > 1 {
        text.extend([
            "\n",
            &wording::table(&subtree),
            "tree cost: ",
            &wording::spend(record.tree_cost),
            "\n",
        ]);
    }
    text.extend(record.result.iter().flat_map(|answer| ["\n", answer.trim_end(), "\n"]));
    Ok(text)
}
