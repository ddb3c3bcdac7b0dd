//! The history of each file that changed: by an editing tool, and on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{AgentId, CallId, Shared, Time};

/// A file's time comes from a coarser clock than a hook's, and can lag it by a tick.
pub const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(15);
const PATCHES_KEPT_PER_FILE: usize = 50;
const RECENT_KEPT: usize = 256;

/// A change in a file, seen on disk. A version is `None` while the file doesn't exist.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// Whether git knew the file when crew began to follow the tree.
    pub tracked: bool,
    /// `None` where crew saw no tool calls to go by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The task that its agent was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Exactly which lines an undo took away or brought back, as [`crate::worktree::review`] numbers them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub toggled: Vec<Range<u32>>,
    /// The file that its content was copied or moved from, if crew doesn't follow that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surroundings: Option<Box<Surroundings>>,
}

/// What was around a file before a change. Its paths are below the tree's root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    /// Its own, if it had another owner than the root, or its group could write it.
    pub file: Option<Access>,
    /// The folders above it that were unlike the root.
    pub folders: Vec<(PathBuf, Access)>,
    /// The topmost folder above it that was not there, or that the team made.
    pub new_folder: Option<PathBuf>,
}

impl Surroundings {
    pub fn if_any(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| self.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub mode: u32,
    pub user: u32,
    pub group: u32,
}

/// Names a file's content and mode: git's digest of its bytes, then `+l` for a link, `+x` for a program, or `+` and
/// unusual permissions in octal. A file whose content is not read has its size and time instead.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(Box<str>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileMode {
    Plain,
    Program,
    Link,
    Permissions(u32),
}

impl Version {
    pub fn of(digest: &str, mode: FileMode) -> Self {
        Self(format!("{digest}{}", mode.suffix()).into())
    }

    pub fn unread(size: u64, written: Time) -> Self {
        Self(format!("{size} bytes at {}", written.timestamp_micros()).into())
    }

    /// `None` if its content was not read.
    pub fn digest(&self) -> Option<&str> {
        self.0
            .split('+')
            .next()
            .filter(|digest| !digest.is_empty() && digest.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// Of a file's permissions, git keeps only whether its owner can run it.
    pub fn is_same_to_git(&self, other: &Self) -> bool {
        let kind = |version: &Self| (version.mode() == FileMode::Link, version.mode().bits() & 0o100);
        self.digest() == other.digest() && kind(self) == kind(other)
    }

    pub fn mode(&self) -> FileMode {
        FileMode::from_suffix(self.0.find('+').map_or("", |start| &self.0[start..]))
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl FileMode {
    /// `None` for a folder or a submodule.
    pub fn from_git(mode: &str) -> Option<Self> {
        [Self::Plain, Self::Program, Self::Link].into_iter().find(|own| own.in_git() == mode)
    }

    pub fn in_git(self) -> &'static str {
        match self {
            Self::Link => "120000",
            _ if self.bits() & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Plain => 0o644,
            Self::Program | Self::Link => 0o755,
            Self::Permissions(bits) => bits,
        }
    }

    pub fn suffix(self) -> String {
        match self {
            Self::Plain => String::new(),
            Self::Program => "+x".into(),
            Self::Link => "+l".into(),
            Self::Permissions(bits) => format!("+{bits:o}"),
        }
    }

    pub fn from_suffix(suffix: &str) -> Self {
        match suffix {
            "+x" => Self::Program,
            "+l" => Self::Link,
            other => u32::from_str_radix(other, 8).map_or(Self::Plain, Self::Permissions),
        }
    }
}

/// What made a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Agent(AgentId),
    /// It came while these agents' commands ran, and none of them alone accounts for it.
    Unclear(Vec<AgentId>),
    /// This agent brought it out of a stash, which may be anyone's.
    Unstashed(AgentId),
    /// It came between tool calls: from the user, or from a program of theirs.
    Outside,
    /// A switch of branch, a pull or a merge.
    Git,
    /// The undo of this number.
    Undo(u32),
    /// The taking back of the undo of this number.
    Redo(u32),
}

impl Cause {
    pub fn is_teams(&self) -> bool {
        matches!(self, Self::Agent(_) | Self::Unclear(_))
    }

    /// The agents whose calls made it, or may have.
    pub fn suspects(&self) -> &[AgentId] {
        match self {
            Self::Agent(agent) | Self::Unstashed(agent) => std::slice::from_ref(agent),
            Self::Unclear(agents) => agents,
            Self::Outside | Self::Git | Self::Undo(_) | Self::Redo(_) => &[],
        }
    }

    /// Whether what the file held before and afterwards is in the run's store.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::Outside | Self::Git)
    }
}

/// Why crew doesn't keep a file's content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Ignored,
    Log,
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
    pub on_disk: BTreeMap<Time, FileChange>,
    /// How it differs from the start, where its content is not kept.
    pub patch: Latest<String>,
    /// Why it is left out, and since when.
    omitted: Latest<Omission>,
    /// The agents that changed it all the same.
    pub changed_unseen_by: BTreeSet<AgentId>,
}

impl FileHistory {
    /// Oldest first.
    pub fn edits(&self) -> Vec<&Edit> {
        let mut edits: Vec<&Edit> = self.edits.values().collect();
        edits.sort_by_key(|edit| edit.at);
        edits
    }

    /// Why its content is not followed, unless it has been again since.
    pub fn omission(&self) -> Option<Omission> {
        let (at, omission) = self.omitted.timed()?;
        self.last_change().is_none_or(|changed| changed <= at).then_some(*omission)
    }

    pub fn last_change(&self) -> Option<Time> {
        self.on_disk.keys().next_back().copied()
    }

    pub fn latest(&self) -> Option<&FileChange> {
        self.on_disk.values().next_back()
    }

    /// What it holds, as last seen. The outer `None` is for a file that was never seen on disk.
    pub fn version(&self) -> Option<&Option<Version>> {
        self.latest().map(|change| &change.after)
    }

    /// What it held just before that moment.
    pub fn version_at(&self, at: Time) -> Option<&Option<Version>> {
        let last = self.on_disk.range(..at).next_back().map(|(_, change)| &change.after);
        last.or(self.on_disk.values().next().map(|first| &first.before))
    }

    /// Whether it came and went, as the temporary file of an atomic write does.
    pub fn was_transient(&self) -> bool {
        let ends = self.on_disk.values().next().zip(self.on_disk.values().next_back());
        !self.was_edited() && ends.is_some_and(|(first, last)| first.before.is_none() && last.after.is_none())
    }

    /// The last change on disk, and when the file first had that content. A change that was undone counts for nothing.
    pub fn net_change(&self) -> Option<(Time, &FileChange)> {
        let (first, last) = self.on_disk.values().next().zip(self.on_disk.values().next_back())?;
        let (at, _) = self.on_disk.iter().find(|(_, change)| change.after == last.after)?;
        (first.before != last.after).then_some((*at, last))
    }

    pub fn was_edited(&self) -> bool {
        !self.edits.is_empty()
    }
}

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
