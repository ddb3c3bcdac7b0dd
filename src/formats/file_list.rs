//! The files, folders and globs that a brief or a plan names.

use std::collections::{BTreeSet, HashSet};
use std::ops::{Bound, Deref};
use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

use super::paths;

/// More or longer globs than these are none that anyone meant, and would be slow to compile.
const MAX_GLOBS: usize = 100;
const MAX_GLOB_BYTES: usize = 256;

/// Compiled once, since every changed file is held against it whenever the evidence is weighed.
#[derive(Debug, Clone)]
pub struct FileList {
    entries: Vec<String>,
    names: HashSet<String>,
    /// `None` if there are too many. The list then covers everything, so that no change goes unnoticed.
    globs: Option<GlobSet>,
}

impl FileList {
    /// Absolute paths inside `project` become relative to it.
    pub(super) fn new<'a>(entries: impl IntoIterator<Item = &'a str>, project: &Path) -> Self {
        let relative = |entry: &'a str| {
            let inside = Path::new(entry).strip_prefix(project).ok().filter(|_| project.is_absolute());
            inside.and_then(Path::to_str).map_or(entry, |inside| if inside.is_empty() { "." } else { inside })
        };
        let entries = paths::distinct(entries.into_iter().map(relative));
        let names = entries.iter().map(|entry| entry.trim_end_matches('/'));
        let globs: Vec<_> = names.clone().filter_map(glob).take(MAX_GLOBS + 1).collect();
        Self {
            names: names.map(str::to_owned).collect(),
            globs: (globs.len() <= MAX_GLOBS).then(|| GlobSet::new(globs).ok()).flatten(),
            entries,
        }
    }

    /// Whether a path, relative to the project, is one of the files, lies in one of the folders or matches a glob.
    pub fn covers(&self, path: &str) -> bool {
        let path = path.trim_start_matches("./");
        let is_listed =
            |part: &str| self.names.contains(part) || self.globs.as_ref().is_none_or(|globs| globs.is_match(part));
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        !path.split('/').any(|part| part == "..")
            && (self.names.contains(".") || is_listed(path) || folders.any(is_listed))
    }

    /// Those of `paths` that it covers. Without a glob, that takes no look at the others.
    pub fn covered_among<'a>(&self, paths: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
        let is_plain = !self.names.contains(".") && self.globs.as_ref().is_some_and(GlobSet::is_empty);
        let mut covered = BTreeSet::new();
        for name in if is_plain { self.names.iter().map(String::as_str).collect() } else { vec![""] } {
            let from_name = paths.range::<str, _>((Bound::Included(name), Bound::Unbounded));
            covered.extend(from_name.take_while(|path| path.starts_with(name)).filter(|path| self.covers(path)));
        }
        covered
    }

    /// Whether it has the last part of a path, as prose has `login.py` for `app/auth/login.py`.
    pub fn has_ending_of(&self, path: &str) -> bool {
        path.match_indices('/').any(|(slash, _)| self.names.contains(&path[slash + 1..]))
    }
}

impl Default for FileList {
    fn default() -> Self {
        Self::new([], Path::new(""))
    }
}

impl PartialEq for FileList {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Eq for FileList {}

impl Deref for FileList {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.entries
    }
}

fn glob(entry: &str) -> Option<Glob> {
    if !entry.contains(['*', '?', '{']) || entry.len() > MAX_GLOB_BYTES {
        return None;
    }
    // Here `[id]` is a web framework's folder and never a class of characters.
    let pattern = entry.replace('[', "\\[").replace(']', "\\]");
    let pattern = if entry.starts_with('*') && !entry.contains('/') { format!("**/{pattern}") } else { pattern };
    GlobBuilder::new(&pattern).literal_separator(true).build().ok()
}
