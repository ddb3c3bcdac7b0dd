//! What an undo or a redo would do to each file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::history::{FileContent, Woven};
use super::weave::{LineId, Remainder, WeaveStep};
use super::{FileDiff, Undo, UndoTarget};
use crate::base::text::{blob_digest, digest_of, plural};
use crate::model::{AgentId, Cause, Fact, FileChange, FileHistory, Surroundings, Team, Version};

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("this run has no snapshots, so there is no undo; they need a git working tree")]
    NoSnapshots,
    #[error("there is no undo to take back")]
    NothingToRedo,
    #[error("crew does not host this run, so it undoes nothing in it")]
    NotHosted,
    #[error("this run has ended; `crew undo` works on it still")]
    RunEnded,
    #[error("this run has no journal, so an undo could not be undone")]
    NoJournal,
    #[error("a bug in crew cut it short")]
    CutShort,
    #[error("nothing was changed: {0:#}")]
    NotBegun(anyhow::Error),
    #[error("{0:#}; `crew undo --redo` takes back the part that was done")]
    HalfDone(anyhow::Error),
}

#[derive(Debug, Clone, PartialEq)]
pub struct UndoPlan {
    pub undo: Undo,
    /// Such as "dev's last turn".
    pub what: String,
    /// Whose work it is.
    pub agents: BTreeSet<AgentId>,
    pub files: Vec<FileRestoration>,
    /// While there are any, nothing is to be changed.
    pub conflicts: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// What it can't bring back.
    pub left_out: Vec<String>,
    /// What the journal is to say after the changes. A redo of only some files concludes nothing.
    pub conclusion: Option<Fact>,
}

/// A file with changes that may not be the agent's to take back. They stay unless the user says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub struct Doubt {
    pub path: PathBuf,
    pub text: String,
    pub is_taken: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileRestoration {
    pub root: PathBuf,
    /// Below the root.
    pub path: PathBuf,
    pub change: FileChange,
    /// What it is to hold.
    pub bytes: Vec<u8>,
    /// What is to be around it.
    pub surroundings: Surroundings,
    pub preview: FileDiff,
}

impl UndoPlan {
    pub(super) fn new(undo: &Undo, what: String) -> Self {
        Self {
            undo: undo.clone(),
            what,
            agents: BTreeSet::new(),
            files: Vec::new(),
            conflicts: Vec::new(),
            doubts: Vec::new(),
            left_out: Vec::new(),
            conclusion: None,
        }
    }

    pub fn is_redo(&self) -> bool {
        matches!(self.undo.of, UndoTarget::Redo { .. })
    }

    /// Names all that it would do, so that a yes counts only for what was previewed.
    pub fn digest(&self) -> String {
        let files: Vec<_> =
            self.files.iter().map(|file| (&file.root, &file.path, &file.change.before, &file.change.after)).collect();
        digest_of(&files)
    }

    /// Why it is not to be carried out, if it isn't.
    pub fn obstacle(&self) -> Option<String> {
        if !self.conflicts.is_empty() {
            Some(format!("nothing was changed, because of {}", plural(self.conflicts.len(), "conflict")))
        } else if !self.files.is_empty() {
            None
        } else if self.doubts.is_empty() {
            Some(format!("nothing of {} is left that can be taken back", self.what))
        } else {
            Some(format!("nothing was changed, because nothing is surely {}", self.what))
        }
    }

    /// What it does to each file, in a line.
    pub fn summary(&self, team: &Team) -> Vec<String> {
        let describe = |file: &FileRestoration| {
            let (path, (added, removed)) = (team.show_path(&file.place()), file.preview.counts());
            match (&file.change.before, &file.change.after) {
                (_, None) => format!("{path}: removed"),
                (None, _) => format!("{path}: brought back"),
                _ => format!("{path}: +{added} -{removed}"),
            }
        };
        self.files.iter().map(describe).collect()
    }
}

impl FileRestoration {
    /// What makes a file its `remainder`, if it isn't already. An error has a line for each conflict.
    pub(super) fn of(
        team: &Team,
        path: &Path,
        woven: &Woven,
        remainder: &Remainder,
        cause: Cause,
    ) -> Result<Option<Self>, Vec<String>> {
        let shown = team.show_path(path);
        if !remainder.conflicts.is_empty() {
            return Err(conflicts_in_words(team, &shown, woven, remainder.conflicts.clone()));
        }
        let Ok(content) = woven.file(&remainder.lines) else {
            return Err(vec![format!("{shown}: it has been changed since, in a way that needs this work")]);
        };
        let mut restoration = Self::to_hold(team, path, content, cause);
        if let Some(restoration) = &mut restoration {
            restoration.change.toggled = ranges(remainder.toggled.clone());
            restoration.preview = FileDiff::from_now_to(path, woven, &remainder.lines);
        }
        Ok(restoration)
    }

    /// What gives a file this content, if it has another. It has no preview yet.
    pub(super) fn to_hold(team: &Team, path: &Path, content: Option<FileContent>, cause: Cause) -> Option<Self> {
        let root = team.changes.root_of(path)?;
        let last = team.changes.file(path).and_then(FileHistory::latest);
        let change = FileChange {
            before: last.and_then(|last| last.after.clone()),
            after: content.as_ref().map(|content| Version::of(&blob_digest(&content.bytes), content.mode)),
            tracked: last.is_some_and(|last| last.tracked),
            cause: Some(cause),
            ..FileChange::default()
        };
        (change.before != change.after).then(|| Self {
            root: root.clone(),
            path: path.strip_prefix(root).unwrap_or(path).into(),
            change,
            bytes: content.map(|content| content.bytes).unwrap_or_default(),
            surroundings: Surroundings::default(),
            preview: FileDiff { path: path.into(), ..FileDiff::default() },
        })
    }

    /// With the owner and the folders that the file had before the first of these changes.
    pub(super) fn with_surroundings_of<'a>(self, mut changes: impl Iterator<Item = &'a FileChange>) -> Self {
        let first = changes.find(|change| change.before.is_some() == self.change.after.is_some());
        let surroundings = first.and_then(|change| change.surroundings.as_deref().cloned()).unwrap_or_default();
        Self { surroundings, ..self }
    }

    pub fn place(&self) -> PathBuf {
        self.root.join(&self.path)
    }
}

fn conflicts_in_words(team: &Team, shown: &str, woven: &Woven, mut conflicts: Vec<(usize, WeaveStep)>) -> Vec<String> {
    conflicts.dedup_by(|next, last| next.1 == last.1 && next.0 <= last.0 + 3);
    let above_content = woven.split(woven.weave.now()).0.len() + 1;
    let describe = |(above, step): (usize, WeaveStep)| {
        let who = match woven.cause(step) {
            Cause::Unclear(agents) => team.suspects_in_words(&agents),
            cause => team.cause_in_words(&cause),
        };
        format!("{shown}:{}: changed since by {who}", above.saturating_sub(above_content) + 1)
    };
    conflicts.into_iter().map(describe).collect()
}

fn ranges(mut lines: Vec<LineId>) -> Vec<Range<LineId>> {
    lines.sort_unstable();
    lines.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}
