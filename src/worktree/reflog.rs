//! Tells the files that a switch of branch, a pull or a merge brought, from those that somebody wrote.

use std::collections::HashMap;
use std::path::PathBuf;

use super::git::Git;
use crate::base::files::{Tail, TailedLine};
use crate::model::Version;

pub struct Reflog {
    git: Git,
    file: PathBuf,
    tail: Tail,
    /// Set when a commit is read, for whoever looks next.
    pub has_new_commit: bool,
}

/// Where HEAD was, and where it went.
pub struct Move(String, String);

impl Reflog {
    pub fn from_now_on(git: Git) -> Option<Self> {
        let mut reflog = Self { file: git.reflog().ok()?, git, tail: Tail::default(), has_new_commit: false };
        reflog.latest_move();
        reflog.has_new_commit = false;
        Some(reflog)
    }

    /// How git has moved HEAD since the last call. What follows a commit could carry somebody's new work, and is left out.
    pub fn latest_move(&mut self) -> Option<Move> {
        let (mut moved, mut has_committed) = (None::<Move>, false);
        let _ = self.tail.read(&self.file, u64::MAX, |line| {
            let TailedLine::Whole(line) = line else { return };
            let line = String::from_utf8_lossy(line);
            let (Some((_, action)), [from, to, ..]) =
                (line.split_once('\t'), &line.splitn(3, ' ').collect::<Vec<_>>()[..])
            else {
                return;
            };
            has_committed |= action.starts_with("commit");
            if !has_committed && ["checkout", "pull", "merge", "rebase"].iter().any(|verb| action.starts_with(verb)) {
                moved = Some(Move(moved.take().map_or_else(|| (*from).into(), |earlier| earlier.0), (*to).into()));
            }
        });
        self.has_new_commit |= has_committed;
        moved
    }

    /// What each file held before a move and after it, by its absolute path.
    pub fn files_of(&self, Move(from, to): &Move) -> HashMap<PathBuf, [Option<Version>; 2]> {
        let files = self.git.differences(from, to).unwrap_or_default().into_iter();
        files.map(|(path, versions)| (self.git.root.join(path), versions)).collect()
    }
}
