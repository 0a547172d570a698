//! The `grep`, `find` and `ls` tools.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{DirEntry, WalkState};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::confine::{Confined, Inside};
use super::output::listing;
use super::{Done, Outcome};

const MAX_MATCHES: usize = 200;
const MAX_PATHS: usize = 1000;
const MAX_LINE_BYTES: usize = 400;
/// The longest line that is searched.
const SEARCH_BUFFER_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
pub(super) struct Grep {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(alias = "ignoreCase")]
    ignore_case: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Find {
    pattern: String,
    path: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Ls {
    path: Option<String>,
}

pub(super) fn grep(workspace: &Confined, grep: &Grep, stop: &CancellationToken) -> Outcome {
    let start = workspace.visible(grep.path.as_deref())?;
    let filter = NameFilter::new(grep.glob.as_deref().unwrap_or_default(), workspace, &start)?;
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(grep.ignore_case == Some(true))
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&grep.pattern)
        .map_err(|error| format!("The pattern is wrong: {error}"))?;
    let (hits, more) = collect(workspace, &start, MAX_MATCHES, stop, || {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(SEARCH_BUFFER_BYTES));
        let (mut searcher, matcher, filter) = (builder.build(), matcher.clone(), &filter);
        move |entry: &DirEntry| {
            let mut found = Vec::new();
            if entry.file_type().is_some_and(|kind| kind.is_file()) && filter.keeps(entry.path()) {
                let sink = sinks::Lossy(|number, line| {
                    let line = line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim_end();
                    found.push((workspace.show(entry.path()), number, line.to_owned()));
                    Ok(found.len() <= MAX_MATCHES)
                });
                // One unreadable file should not cost the matches in all the others.
                let _ = searcher.search_path(&matcher, entry.path(), sink);
            }
            found
        }
    });
    let lines: Vec<_> =
        hits.iter().map(|(path, number, line)| format!("{path}:{number}:{line}")).collect();
    Ok(Done(listing(&lines, more), None))
}

pub(super) fn find(workspace: &Confined, find: &Find, stop: &CancellationToken) -> Outcome {
    let start = workspace.visible(find.path.as_deref())?;
    let filter = NameFilter::new(&find.pattern, workspace, &start)?;
    let (paths, more) = collect(workspace, &start, MAX_PATHS, stop, || {
        |entry: &DirEntry| {
            let wanted = filter.keeps(entry.path()) && !start.full.starts_with(entry.path());
            Vec::from_iter(wanted.then(|| marked(workspace.show(entry.path()), entry)))
        }
    });
    Ok(Done(listing(&paths, more), None))
}

pub(super) fn ls(workspace: &Confined, ls: &Ls) -> Outcome {
    let start = workspace.visible(ls.path.as_deref())?;
    let depth = Path::new(&start.shown).components().count() + usize::from(start.full.is_dir());
    let walk = workspace.walk(&start).max_depth(Some(depth)).build();
    let entries = walk.flatten().filter(|entry| entry.depth() == depth);
    let mut names: Vec<_> =
        entries.map(|entry| marked(entry.file_name().to_string_lossy().into(), &entry)).collect();
    names.sort();
    Ok(Done(listing(&names[..names.len().min(MAX_PATHS)], names.len() > MAX_PATHS), None))
}

fn marked(name: String, entry: &DirEntry) -> String {
    if entry.file_type().is_some_and(|kind| kind.is_dir()) { name + "/" } else { name }
}

/// Visits entries on several threads until `limit` is passed. Returns the finds, sorted, and
/// whether there were more.
fn collect<T: Ord + Send, V: FnMut(&DirEntry) -> Vec<T> + Send>(
    workspace: &Confined,
    start: &Inside,
    limit: usize,
    stop: &CancellationToken,
    visitor: impl Fn() -> V,
) -> (Vec<T>, bool) {
    let all = Mutex::new(Vec::new());
    workspace.walk(start).build_parallel().run(|| {
        let (mut visit, all) = (visitor(), &all);
        Box::new(move |entry| {
            let found = entry.map(|entry| visit(&entry)).unwrap_or_default();
            let mut all = all.lock();
            all.extend(found);
            if all.len() > limit || stop.is_cancelled() {
                WalkState::Quit
            } else {
                WalkState::Continue
            }
        })
    });
    let mut all = all.into_inner();
    let more = all.len() > limit;
    all.sort();
    all.truncate(limit);
    (all, more)
}

/// A glob. Without a slash it is about names; with one, about paths from the search's start or the root.
struct NameFilter<'a> {
    glob: Option<GlobMatcher>,
    bases: Option<[&'a Path; 2]>,
}

impl<'a> NameFilter<'a> {
    fn new(pattern: &str, workspace: &'a Confined, start: &'a Inside) -> Result<Self, String> {
        let pattern = pattern.trim_start_matches("./");
        let glob = (!pattern.is_empty())
            .then(|| GlobBuilder::new(pattern).literal_separator(true).build());
        let glob = glob.transpose().map_err(|error| format!("The glob is wrong: {error}"))?;
        let bases = pattern.contains('/').then(|| [start.full.as_path(), workspace.root()]);
        Ok(Self { glob: glob.map(|glob| glob.compile_matcher()), bases })
    }

    fn keeps(&self, path: &Path) -> bool {
        self.glob.as_ref().is_none_or(|glob| match self.bases {
            Some(bases) => bases
                .iter()
                .any(|base| path.strip_prefix(base).is_ok_and(|rest| glob.is_match(rest))),
            None => path.file_name().is_some_and(|name| glob.is_match(name)),
        })
    }
}
