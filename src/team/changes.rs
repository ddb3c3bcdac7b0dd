//! The history of each file that changed: by an editing tool, and on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{AgentId, CallId, Time};

/// A file's time comes from a coarser clock than a hook's, and can lag it by a tick.
pub(super) const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(15);
const PATCHES_KEPT_PER_FILE: usize = 50;

/// A change in a file's content, seen on disk. A digest is `None` while the file doesn't exist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether git knew the file when crew began to follow the tree.
    pub tracked: bool,
    /// How it differs from that starting point.
    pub patch: String,
}

/// A change made with an editing tool.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub at: Time,
    pub agent: AgentId,
    pub patch: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileHistory {
    pub(super) edits: BTreeMap<CallId, Edit>,
    pub(super) on_disk: BTreeMap<Time, FileChange>,
}

impl FileHistory {
    /// Oldest first.
    pub fn edits(&self) -> Vec<&Edit> {
        let mut edits: Vec<&Edit> = self.edits.values().collect();
        edits.sort_by_key(|edit| edit.at);
        edits
    }

    /// Whether it came and went, as the temporary file of an atomic write does.
    pub(super) fn was_transient(&self) -> bool {
        let ends = self.on_disk.values().next().zip(self.on_disk.values().next_back());
        !self.was_edited() && ends.is_some_and(|(first, last)| first.before.is_none() && last.after.is_none())
    }

    /// The last change on disk, and when the file first had that content. A change that was undone counts for nothing.
    pub(super) fn net_change(&self) -> Option<(Time, &FileChange)> {
        let (first, last) = self.on_disk.values().next().zip(self.on_disk.values().next_back())?;
        let (at, _) = self.on_disk.iter().find(|(_, change)| change.after == last.after)?;
        (first.before != last.after).then_some((*at, last))
    }

    pub(super) fn was_edited(&self) -> bool {
        !self.edits.is_empty()
    }
}

/// A git working tree that crew follows.
#[derive(Debug, Clone, PartialEq)]
pub struct Baseline {
    pub at: Time,
    pub commit: String,
    /// The last known content of each file that has differed from `commit`.
    pub digests: BTreeMap<PathBuf, Option<String>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    files: BTreeMap<PathBuf, FileHistory>,
    trees: BTreeMap<PathBuf, Baseline>,
}

impl Changes {
    pub(super) fn edit(&mut self, path: &Path, call: &CallId, edit: Edit) {
        let edits = &mut self.files.entry(path.into()).or_default().edits;
        let known = edits.entry(call.clone()).or_insert_with(|| edit.clone());
        known.at = known.at.min(edit.at);
        if known.patch < edit.patch {
            known.patch = edit.patch;
        }
        if edits.len() > PATCHES_KEPT_PER_FILE {
            let with_patches = edits.values_mut().filter(|edit| !edit.patch.is_empty());
            let mut with_patches: Vec<&mut Edit> = with_patches.collect();
            with_patches.sort_by_key(|edit| std::cmp::Reverse(edit.at));
            with_patches.into_iter().skip(PATCHES_KEPT_PER_FILE).for_each(|edit| edit.patch = String::new());
        }
    }

    pub(super) fn follow(&mut self, root: &Path, baseline: Baseline) {
        if self.trees.get(root).is_none_or(|known| baseline.at < known.at) {
            self.trees.insert(root.into(), baseline);
        }
    }

    pub(super) fn change(&mut self, at: Time, path: PathBuf, change: FileChange) {
        let on_disk = &mut self.files.entry(path).or_default().on_disk;
        on_disk.insert(at, change);
        // Each patch is against the starting point, so only the newest is worth its memory.
        on_disk.values_mut().rev().skip(1).take(8).for_each(|older| older.patch = String::new());
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &FileHistory)> {
        self.files.iter().map(|(path, history)| (path.as_path(), history))
    }

    pub fn file(&self, path: &Path) -> Option<&FileHistory> {
        self.files.get(path)
    }

    /// Each followed tree, as crew last saw it.
    pub fn trees(&self) -> impl Iterator<Item = (&Path, Baseline)> {
        self.trees.iter().map(|(root, baseline)| {
            let mut baseline = baseline.clone();
            for (path, history) in self.files.iter().filter(|(path, _)| self.root_of(path) == Some(root)) {
                if let (Ok(path), Some(change)) = (path.strip_prefix(root), history.on_disk.values().next_back()) {
                    baseline.digests.insert(path.into(), change.after.clone());
                }
            }
            (root.as_path(), baseline)
        })
    }

    pub(super) fn followed_since(&self) -> Option<Time> {
        self.trees.values().map(|baseline| baseline.at).min()
    }

    pub(super) fn root_of(&self, path: &Path) -> Option<&PathBuf> {
        self.trees.keys().rev().find(|root| path.starts_with(root))
    }
}
