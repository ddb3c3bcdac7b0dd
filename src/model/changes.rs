//! The working trees that a run follows, and the files that have changed in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{AgentId, CallId, Cause, Edit, FileChange, FileHistory, Omission, Shared, Time, Version};

/// A file's time comes from a coarser clock than a hook's, and can lag it by a tick.
pub const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(15);
const PATCHES_KEPT_PER_FILE: usize = 50;
const RECENT_KEPT: usize = 256;

/// A git working tree as crew began to follow it: the files of some commits, and where it differed from those.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub commit: String,
    pub digests: BTreeMap<PathBuf, Option<Version>>,
    /// The commit of each submodule and nested repository.
    #[serde(default)]
    pub nested: BTreeMap<PathBuf, String>,
    /// No content is kept, and its versions are git's: of filtered content, and with no modes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_approximate: bool,
}

/// By their paths below the tree's root.
type BaseVersions = BTreeMap<PathBuf, Option<Version>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    // Persistent, so that an edit doesn't copy all the other files away from a viewer that shares them.
    files: imbl::OrdMap<PathBuf, Shared<FileHistory>>,
    trees: BTreeMap<PathBuf, (Time, Shared<Baseline>)>,
    /// For each tree whose work was put on another commit, what others have changed there.
    bases: BTreeMap<PathBuf, Shared<Latest<BaseVersions>>>,
    /// Copies, because the watchdog goes through them at every call.
    recent: imbl::OrdMap<(Time, PathBuf), Arc<FileChange>>,
    /// Why crew can't tell what is changing in a tree.
    faults: BTreeMap<PathBuf, Latest<Option<String>>>,
    /// What each undo took back, in words, and whether it has been taken back in turn.
    undos: BTreeMap<u32, (String, bool)>,
}

impl Changes {
    fn history(&mut self, path: PathBuf) -> &mut FileHistory {
        self.files.entry(path).or_default()
    }

    pub(super) fn edit(&mut self, path: &Path, call: &CallId, edit: Edit) {
        let edits = &mut self.history(path.into()).edits;
        let known = edits.entry(call.clone()).or_insert_with(|| edit.clone());
        known.at = known.at.min(edit.at);
        if known.patch < edit.patch {
            known.patch = edit.patch;
        }
        if edits.len() > PATCHES_KEPT_PER_FILE {
            let mut with_patches: Vec<&mut Edit> = edits.values_mut().filter(|edit| !edit.patch.is_empty()).collect();
            with_patches.sort_by_key(|edit| std::cmp::Reverse(edit.at));
            for edit in with_patches.into_iter().skip(PATCHES_KEPT_PER_FILE) {
                edit.patch = String::new();
            }
        }
    }

    pub(super) fn follow(&mut self, at: Time, root: &Path, baseline: &Baseline) {
        if self.trees.get(root).is_none_or(|(known, _)| at < *known) {
            self.trees.insert(root.into(), (at, baseline.clone().into()));
        }
    }

    pub(super) fn rebase(&mut self, at: Time, root: &Path, files: &BaseVersions) {
        self.bases.entry(root.into()).or_default().set(at, files.clone());
    }

    pub(super) fn change(&mut self, at: Time, path: PathBuf, change: FileChange) {
        // A change is told again when it comes into doubt, and then stays so.
        let known = self.file(&path).and_then(|history| history.on_disk.get(&at));
        if known.is_some_and(|known| known.after == change.after && matches!(known.cause, Some(Cause::Unclear(_)))) {
            return;
        }
        self.recent.insert((at, path.clone()), change.clone().into());
        if self.recent.len() > RECENT_KEPT {
            self.recent = self.recent.without_min().1;
        }
        self.history(path).on_disk.insert(at, change);
    }

    pub(super) fn patch(&mut self, at: Time, path: &Path, patch: &str) {
        self.history(path.into()).patch.set(at, patch.into());
    }

    pub(super) fn omit(&mut self, at: Time, path: &Path, omission: Omission, by: &[AgentId]) {
        let history = self.history(path.into());
        history.omitted.set(at, omission);
        history.changed_unseen_by.extend(by.iter().cloned());
    }

    pub(super) fn lose_sight(&mut self, at: Time, root: &Path, fault: Option<String>) {
        self.faults.entry(root.into()).or_default().set(at, fault);
    }

    pub(super) fn undo(&mut self, number: u32, what: &str, is_redo: bool) {
        self.undos.entry(number).or_insert_with(|| (what.into(), false)).1 |= is_redo;
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &FileHistory)> {
        self.files.iter().map(|(path, history)| (path.as_path(), &**history))
    }

    /// The last few changes to any file, newest first.
    pub fn recent(&self) -> impl Iterator<Item = (Time, &Path, &FileChange)> {
        self.recent.iter().rev().map(|((at, path), change)| (*at, path.as_path(), &**change))
    }

    pub fn file(&self, path: &Path) -> Option<&FileHistory> {
        self.files.get(path).map(|history| &**history)
    }

    /// What a file holds without the run's work, where that is no longer what it held at the start.
    pub fn base_of(&self, path: &Path) -> Option<&Option<Version>> {
        self.bases.iter().find_map(|(root, files)| files.get()?.get(path.strip_prefix(root).ok()?))
    }

    /// Whether all that has changed in a file came with the commit that the work was put on.
    pub fn is_as_in_base(&self, path: &Path) -> bool {
        self.base_of(path).is_some_and(|base| self.file(path).and_then(FileHistory::version) == Some(base))
    }

    /// Each followed tree as crew last saw it, and when it first did.
    pub fn trees(&self) -> impl Iterator<Item = (&Path, Time, Baseline)> {
        self.trees.iter().map(|(root, (since, baseline))| {
            let mut baseline = Baseline::clone(baseline);
            for (path, history) in self.files().filter(|(path, _)| self.root_of(path) == Some(root)) {
                if let (Ok(path), Some(version)) = (path.strip_prefix(root), history.version()) {
                    baseline.digests.insert(path.into(), version.clone());
                }
            }
            (root.as_path(), *since, baseline)
        })
    }

    /// What a file of a tree held just before that moment, or `None` if it was as in the tree's commit.
    pub fn held(&self, root: &Path, path: &Path, at: Time) -> Option<&Option<Version>> {
        let (at_start, history) = (self.trees.get(root)?.1.digests.get(path), self.file(&root.join(path)));
        let Some(version) = history.and_then(|history| history.version_at(at)) else { return at_start };
        (at_start.is_some() || history?.version_at(Time::MIN_UTC) != Some(version)).then_some(version)
    }

    /// Whether two trees start from the same commit, so that what they hold can be compared.
    pub(super) fn are_kin(&self, one: &Path, other: &Path) -> bool {
        let commit = |root: &Path| self.trees.get(root).map(|(_, baseline)| &baseline.commit);
        commit(one) == commit(other)
    }

    /// Whether the user had uncommitted work in a file when the run began.
    pub fn was_uncommitted(&self, path: &Path) -> bool {
        let mut trees = self.trees.iter();
        trees.any(|(root, (_, baseline))| path.strip_prefix(root).is_ok_and(|path| baseline.digests.contains_key(path)))
    }

    pub fn has_snapshots(&self) -> bool {
        self.trees.values().any(|(_, baseline)| !baseline.is_approximate)
    }

    /// Each tree in which crew can't tell what is changing, and why.
    pub fn faults(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.faults.iter().filter_map(|(root, fault)| Some((root.as_path(), fault.get()?.as_deref()?)))
    }

    pub fn next_undo(&self) -> u32 {
        self.undos.keys().next_back().map_or(1, |last| last + 1)
    }

    /// The undos that have not been taken back, each with what it took back. The latest comes first.
    pub fn standing_undos(&self) -> impl Iterator<Item = (u32, &str)> {
        let standing = self.undos.iter().rev().filter(|(_, (_, is_redone))| !is_redone);
        standing.map(|(number, (what, _))| (*number, what.as_str()))
    }

    pub fn last_undo(&self) -> Option<(u32, &str)> {
        self.standing_undos().next()
    }

    pub fn followed_since(&self) -> Option<Time> {
        self.trees.values().map(|(since, _)| *since).min()
    }

    pub fn root_of(&self, path: &Path) -> Option<&PathBuf> {
        self.trees.keys().rev().find(|root| path.starts_with(root))
    }
}
