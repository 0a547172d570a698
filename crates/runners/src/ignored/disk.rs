//! The ignore rules as they are now.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use plumbing::text_file;
use rustix::fs::OFlags;

use super::{FolderRules, RepositoryRules, RuleSource};
use crate::git::{Git, GitError, git_dir_named_for};

/// Git's own limit.
const MAX_FILE_BYTES: usize = 100 << 20;

/// Each repository's settings, by its top folder.
pub(super) type SettingsCache = Mutex<HashMap<PathBuf, Settings>>;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    exclude_files: [PathBuf; 2],
    ignore_case: bool,
}

pub(super) struct Disk {
    settings: Arc<SettingsCache>,
    /// Each repository's tracked paths, sorted. They are listed only once a pattern has matched.
    tracked: Mutex<HashMap<PathBuf, Vec<Vec<u8>>>>,
}

impl Disk {
    pub fn new(settings: Arc<SettingsCache>) -> Self {
        Self { settings, tracked: Mutex::default() }
    }

    fn repository_rules(&self, top: &Path) -> io::Result<RepositoryRules> {
        let known = self.settings.lock().get(top).cloned();
        let settings = known.map_or_else(|| Settings::of(top), Ok)?;
        let excludes = settings.exclude_files.each_ref().map(|path| read(path, OFlags::empty()));
        let rules = RepositoryRules { excludes, ignore_case: settings.ignore_case };
        self.settings.lock().insert(top.to_owned(), settings);
        Ok(rules)
    }
}

impl RuleSource for Disk {
    fn rules_in(&self, folder: &Path) -> io::Result<FolderRules> {
        let repository = self.is_repository(folder).then(|| self.repository_rules(folder));
        Ok(FolderRules {
            // Git follows no link to a `.gitignore`.
            gitignore: read(&folder.join(".gitignore"), OFlags::NOFOLLOW),
            dot_ignore: read(&folder.join(".ignore"), OFlags::empty()),
            repository: repository.transpose()?,
        })
    }

    fn is_repository(&self, folder: &Path) -> bool {
        folder.join(".git").exists() || git_dir_named_for(folder).is_some()
    }

    fn is_tracked(&self, top: &Path, path: &Path) -> bool {
        let Ok(relative) = path.strip_prefix(top) else { return false };
        let mut tracked = self.tracked.lock();
        let tracked = tracked.entry(top.to_owned()).or_insert_with(|| {
            Git::at_top(top).args(["ls-files", "-z"]).records().unwrap_or_default()
        });
        let first_from =
            |start: &[u8]| tracked.get(tracked.partition_point(|item| **item < *start));
        let file = relative.as_os_str().as_bytes();
        let folder = [file, b"/"].concat();
        first_from(file).is_some_and(|item| item == file)
            || first_from(&folder).is_some_and(|item| item.starts_with(&folder))
    }
}

impl Settings {
    fn of(top: &Path) -> io::Result<Self> {
        let setting = |kind, name| match Git::at_top(top).args(["config", kind, name]).path() {
            Ok(value) => Ok(Some(value)),
            Err(GitError::Failed { code: Some(1), .. }) => Ok(None),
            Err(GitError::DidNotRun(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(io::Error::other(error)),
        };
        let users = setting("--type=path", "core.excludesFile")?.or_else(default_excludes_file);
        let ignore_case = setting("--type=bool", "core.ignoreCase")?;
        let mut own = PathBuf::from(".git/info/exclude");
        if !top.join(".git").is_dir() {
            let ask = Git::at_top(top).args(["rev-parse", "--git-path", "info/exclude"]);
            own = ask.path().unwrap_or(own);
        }
        Ok(Self {
            exclude_files: [users.unwrap_or_default(), own].map(|path| top.join(path)),
            ignore_case: ignore_case.is_some_and(|value| value.as_os_str() == "true"),
        })
    }
}

fn default_excludes_file() -> Option<PathBuf> {
    let config = std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
    let config = config.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    Some(config?.join("git/ignore"))
}

/// As for git, a file that cannot be read has no patterns.
fn read(path: &Path, flags: OFlags) -> Vec<u8> {
    let flags = (flags | OFlags::NONBLOCK).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path);
    file.and_then(|file| text_file::read_bytes(file, MAX_FILE_BYTES)).unwrap_or_default()
}
