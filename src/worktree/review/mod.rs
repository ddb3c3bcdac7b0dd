//! What the team changed, who wrote each line of it, and how to take some of it back. No I/O: files come from a
//! [`Contents`].
//!
//! `history` replays a file's changes into a `weave`, which `diff` and `undo` both read.

mod comments;
mod diff;
mod history;
mod listing;
mod patch;
mod plan;
mod query;
mod redo;
mod syntax;
mod undo;
mod weave;

use std::path::Path;

pub use comments::{CommentBatch, letters};
pub use diff::{DiffLine, DiffRow, FileDiff, Hunk, Sign, changed_words};
pub use history::{FileContent, NotKept, without_changes};
pub use listing::{FileSummary, Lister, Listing, Mark};
pub use patch::patch;
pub use plan::{Doubt, FileRestoration, UndoError, UndoPlan};
pub use query::{ReviewAnswer, ReviewQuery, Reviewer, is_same_to_review};
pub use syntax::{Colours, Shade, colours};
pub use undo::{Undo, UndoTarget, plan};

use crate::model::{AgentId, Cause, FileChange, Team, Time, Version};

/// Where the versions of files can be had.
pub trait Contents {
    fn get(&self, path: &Path, version: &Version) -> Option<Vec<u8>>;

    /// Whether a file that crew doesn't follow is still there, as it was before that moment.
    fn is_unchanged_since(&self, _path: &Path, _at: Time) -> bool {
        false
    }
}

/// Which changes are looked at.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Scope {
    /// All since the run began.
    #[default]
    Everyone,
    Agent(AgentId),
    Task(String),
    /// For each file, all since the user last marked it as reviewed or sent a comment on it.
    SinceReview,
}

impl Scope {
    /// Whether a change is among the team's work that it is about.
    pub fn has(&self, change: &FileChange) -> bool {
        match (self, &change.cause) {
            (Self::Everyone | Self::SinceReview, cause) => cause.as_ref().is_some_and(Cause::is_teams),
            (Self::Agent(wanted), cause) => matches!(cause, Some(Cause::Agent(agent)) if agent == wanted),
            (Self::Task(wanted), _) => change.task.as_ref() == Some(wanted),
        }
    }

    /// Those that have something to show.
    pub fn all(team: &Team) -> Vec<Self> {
        let (mut agents, mut tasks) = (Vec::new(), Vec::new());
        for (_, history) in team.changes.files() {
            agents.extend(history.edits().into_iter().map(|edit| &edit.agent));
            for change in history.on_disk.values() {
                agents.extend(if let Some(Cause::Agent(agent)) = &change.cause { Some(agent) } else { None });
                tasks.extend(&change.task);
            }
        }
        tasks.sort();
        tasks.dedup();
        let agents =
            team.agents().filter(|agent| agents.contains(&&agent.id)).map(|agent| Self::Agent(agent.id.clone()));
        let tasks = tasks.into_iter().cloned().map(Self::Task);
        [Self::Everyone, Self::SinceReview].into_iter().chain(agents).chain(tasks).collect()
    }

    pub fn name(&self, team: &Team) -> String {
        match self {
            Self::Everyone => "everyone".into(),
            Self::Agent(agent) => team.label_of(agent.as_str()).into(),
            Self::Task(task) => format!("task {task}"),
            Self::SinceReview => "since your last review".into(),
        }
    }
}
