//! Keeping paths inside a workspace, and away from what git ignores.

use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;

pub(super) struct Confined {
    root: PathBuf,
}

/// A path inside the workspace, with every symlink in it resolved.
pub(super) struct Inside {
    pub full: PathBuf,
    pub shown: String,
}

impl Confined {
    pub fn new(canonical_root: PathBuf) -> Self {
        Self { root: canonical_root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn show(&self, full: &Path) -> String {
        full.strip_prefix(&self.root).unwrap_or(full).to_string_lossy().into_owned()
    }

    /// A path that need not exist yet.
    pub fn resolve(&self, asked: &str) -> Result<Inside, String> {
        let outside = || format!("{asked} is outside the workspace.");
        let joined = self.root.join(asked);
        let existing =
            joined.ancestors().find(|path| path.symlink_metadata().is_ok()).ok_or_else(outside)?;
        let rest = joined.strip_prefix(existing).map_err(|_| outside())?;
        // A link that leads nowhere fails here, so nothing is ever made through one.
        let mut full = existing.canonicalize().map_err(|_| outside())?;
        full.extend(rest);
        let relative = full.strip_prefix(&self.root).map_err(|_| outside())?;
        for part in relative.components() {
            match part {
                // Its config can hold tokens, and its hooks would give `write` a shell.
                Component::Normal(name) if name.eq_ignore_ascii_case(".git") => {
                    return Err(format!("{asked} belongs to git, and is off limits."));
                }
                Component::Normal(_) => {}
                _ => return Err(outside()),
            }
        }
        Ok(Inside { shown: self.show(&full), full })
    }

    /// A path that exists and is not ignored. Ignored files are where projects keep their secrets.
    pub fn visible(&self, asked: Option<&str>) -> Result<Inside, String> {
        let asked = asked.unwrap_or(".");
        let path = self.resolve(asked)?;
        let is_dir = path.full.metadata().map_err(|error| format!("{asked}: {error}"))?.is_dir();
        let mut matchers = self.walker().build_matchers();
        if matchers.iter_mut().any(|matcher| matcher.matched(&path.shown, is_dir).is_ignore()) {
            return Err(format!("{asked} is ignored by .gitignore, and is off limits."));
        }
        Ok(path)
    }

    /// Walks what is visible at or under `start`. It follows no symlink.
    pub fn walk(&self, start: &Inside) -> WalkBuilder {
        // Starting at the root lets every ignore file on the way have its say.
        let mut walker = self.walker();
        let start = start.full.clone();
        let everything = start == self.root;
        walker.filter_entry(move |entry| {
            entry.file_name() != ".git"
                && (everything
                    || entry.path().starts_with(&start)
                    || start.starts_with(entry.path()))
        });
        walker
    }

    fn walker(&self) -> WalkBuilder {
        // Outside a repository, an ignore file further up is about something else.
        let in_repository = self.root.ancestors().any(|dir| dir.join(".git").exists());
        let mut walker = WalkBuilder::new(&self.root);
        walker
            .hidden(false)
            .require_git(in_repository)
            .parents(in_repository)
            .current_dir(&self.root);
        walker
    }
}
