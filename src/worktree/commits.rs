//! Finds the changed files that a commit needs and has left behind.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::git::Git;
use super::objects::read_path;
use super::reflog::{last_move, last_shipment};
use super::tree::changed_at;
use crate::model::{Event, Fact, Version};

/// What the commit that is checked out has made of the files that `changed` since `base`. They are below the root.
pub fn review<'a>(git: &Git, base: &str, changed: impl Iterator<Item = &'a Path>) -> Option<Event> {
    let (head, at) = (git.head(), last_move(git)?);
    let committed: HashMap<PathBuf, Version> = (head != base).then(|| git.files_of(&head).ok())??.into_iter().collect();
    let since_base = git.differences(base, &head).unwrap_or_default();
    let (mut taken, mut behind, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    for path in changed.filter(|path| {
        !path.ancestors().skip(1).any(|folder| folder != "" && git.root.join(folder).join(".git").exists())
    }) {
        let (version, bytes) = read_path(&git.root.join(path)).unzip();
        if committed.get(path).and_then(Version::digest) != version.as_ref().and_then(Version::digest) {
            behind.push(path);
        } else if base.is_empty() || since_base.contains_key(path) {
            taken.push(git.root.join(path));
            texts.extend(bytes.flatten().unwrap_or_default());
        }
    }
    // A new file that nothing in the commit names may be a scratch file.
    let is_named = |path: &Path| {
        let is_entrance = |stem: &&std::ffi::OsStr| ["index", "mod", "__init__"].iter().any(|name| stem == name);
        let stem = path
            .file_stem()
            .filter(|stem| !is_entrance(stem))
            .or_else(|| path.parent()?.file_name())
            .unwrap_or_default();
        let words = texts.split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
        // In Go, the files of a folder need no import.
        words.into_iter().any(|word| word == stem.as_encoded_bytes())
            || path.extension().is_some_and(|ending| ending == "go")
    };
    behind.retain(|path| committed.contains_key(*path) || is_named(path));
    // What `crew ship` leaves is the user's, and it has proved the work without that.
    if let Some(shipped) = last_shipment(git) {
        let changed = |path: &Path| git.root.join(path).ancestors().find_map(|nearest| nearest.symlink_metadata().ok());
        behind.retain(|path| changed(path).is_none_or(|file| changed_at(&file).timestamp() > shipped.timestamp()));
    }
    Some(Fact::Committed { taken, left_out: behind.into_iter().map(|path| git.root.join(path)).collect() }.at(at))
}
