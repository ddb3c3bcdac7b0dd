//! The history of one file: its changes by an editing tool and on disk, and what made each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{AgentId, CallId, Time, Version};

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
    pub(super) omitted: Latest<Omission>,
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
