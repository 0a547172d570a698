//! Which files are kept from a model: those that git ignores, or did before a child was at work.
//!
//! Git tells its settings and what it tracks, and gitoxide matches its patterns. The rules come
//! from a [`RuleSource`], which is the [disk](disk) or a [`Snapshot`] of it, and a file is hidden
//! if any source says so. A child can therefore add rules, but gains nothing by removing one.

mod disk;
mod history;
mod judge;
mod snapshot;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use self::disk::{Disk, SettingsCache};
pub(crate) use self::history::{History, SharedRules};
use self::judge::Judge;
use self::snapshot::Snapshot;
use crate::git::separate_git_dir;

/// Where ignore rules are read from.
trait RuleSource: Send + Sync {
    /// The rules that `folder` itself holds.
    fn rules_in(&self, folder: &Path) -> io::Result<FolderRules>;

    /// Whether `folder` is the top of a repository.
    fn is_repository(&self, folder: &Path) -> bool;

    /// Whether the repository at `top` tracks `path`, or anything under it.
    fn is_tracked(&self, top: &Path, path: &Path) -> bool;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct FolderRules {
    gitignore: Vec<u8>,
    /// The `.ignore` file, which can hide more than git does but never less.
    dot_ignore: Vec<u8>,
    repository: Option<RepositoryRules>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct RepositoryRules {
    /// `core.excludesFile`, then `info/exclude`.
    excludes: [Vec<u8>; 2],
    ignore_case: bool,
}

/// What is hidden under one folder, for the length of one tool call.
#[derive(Clone)]
pub(crate) struct Ignored {
    judges: Arc<[Judge]>,
    /// A repository's own folder, where it has another name than `.git`.
    git_dir: Option<PathBuf>,
}

impl Ignored {
    fn new(
        root: &Path,
        sources: impl IntoIterator<Item = Arc<dyn RuleSource>>,
    ) -> io::Result<Self> {
        let judges = sources.into_iter().map(|source| Judge::new(root, source));
        let git_dir =
            root.ancestors().find_map(separate_git_dir).filter(|dir| dir.starts_with(root));
        Ok(Self { judges: judges.collect::<io::Result<_>>()?, git_dir })
    }

    /// Whether `path` or a folder above it is ignored. It must have no symlink in it.
    pub fn contains(&self, path: &Path, is_dir: bool) -> bool {
        self.git_dir.as_ref().is_some_and(|dir| path.starts_with(dir))
            || self.judges.iter().any(|judge| judge.hides(path, is_dir))
    }

    /// A walk from `start` that follows no symlink and enters no ignored folder. It still yields
    /// ignored files, so that a search need ask [`Self::contains`] only about those that it wants.
    pub fn walk(&self, start: &Path) -> WalkBuilder {
        let ignored = self.clone();
        let mut walker = WalkBuilder::new(start);
        walker.standard_filters(false).filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            !(is_git_folder(entry.file_name()) || is_dir && ignored.contains(entry.path(), true))
        });
        walker
    }
}

/// In any letter case, since some file systems take one for another.
pub(crate) fn is_git_folder(name: &std::ffi::OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
