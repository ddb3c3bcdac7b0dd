//! Tells the files that a switch of branch, a pull or a merge brought, from those that somebody wrote.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::git::Git;
use super::tree::changed_at;
use crate::base::files::written;
use crate::model::{Time, Version};

/// The files in a repository's own folder of which one changes whenever HEAD moves, in either format of refs.
const SIGNS_OF_A_MOVE: [&str; 2] = ["logs/HEAD", "reftable/tables.list"];
/// Each is there while a merge, a pick or a revert is not yet committed.
const SIGNS_OF_A_MERGE: [&str; 2] = ["MERGE_MSG", "SQUASH_MSG"];
/// How the reflog names a commit of `crew ship`. An agent may copy a commit's message, but not this.
pub const SHIPPING_ACTION: &str = "commit (crew ship)";

/// What git has brought into a tree.
#[derive(Debug, Default)]
pub struct Arrivals {
    /// By its absolute path, what each file holds in the commit from before and in that from afterwards.
    pub files: HashMap<PathBuf, [Option<Version>; 2]>,
    /// HEAD has moved and no merge is under way, so git has brought no other file.
    pub is_whole: bool,
}

pub struct Reflog {
    git: Git,
    folder: PathBuf,
    stamps: Vec<(Time, u64)>,
    last_read: Option<HeadMove>,
    /// From which commit to which HEAD has gone since the last look at the whole tree, other than by committing.
    moves: Vec<(String, String)>,
    has_new_commit: bool,
}

impl Reflog {
    pub fn from_now_on(git: Git) -> Result<Self> {
        let (folder, last_read) = (own_folder(&git)?, head_moves(&git, Some(1)).unwrap_or_default().pop());
        let mut reflog = Self { git, folder, stamps: Vec::new(), last_read, moves: Vec::new(), has_new_commit: false };
        reflog.stamps = reflog.stamps_now();
        Ok(reflog)
    }

    fn stamps_now(&self) -> Vec<(Time, u64)> {
        let files = SIGNS_OF_A_MOVE.iter().filter_map(|name| self.folder.join(name).metadata().ok());
        files.map(|file| (changed_at(&file), file.len())).collect()
    }

    pub fn is_index_locked(&self) -> bool {
        self.folder.join("index.lock").exists()
    }

    /// Takes in where HEAD has been since the last call.
    pub fn read(&mut self) {
        let stamps = self.stamps_now();
        if std::mem::replace(&mut self.stamps, stamps) == self.stamps {
            return;
        }
        let mut new = head_moves(&self.git, Some(200)).unwrap_or_default();
        if let Some(known) = new.iter().position(|step| Some(step) == self.last_read.as_ref()) {
            new.truncate(known);
        }
        for step in new.into_iter().rev() {
            let is_commit = step.is_commit();
            self.has_new_commit |= is_commit;
            if let Some(from) =
                self.last_read.take().filter(|_| !is_commit || step.action.starts_with("commit (merge)"))
            {
                // A rebase is many moves, of which only the sum says what has come in.
                match self.moves.last_mut() {
                    Some((_, to)) if *to == from.commit => to.clone_from(&step.commit),
                    _ => self.moves.push((from.commit, step.commit.clone())),
                }
            }
            self.last_read = Some(step);
        }
    }

    pub fn add_arrivals(&self, arrivals: &mut Arrivals) {
        let is_merging = SIGNS_OF_A_MERGE.iter().any(|name| self.folder.join(name).exists());
        arrivals.is_whole |= !self.moves.is_empty() && !is_merging;
        for (from, to) in &self.moves {
            // Without them a file is not put down to git, and then no command accounts for it either.
            let files = self.git.differences(from, to).unwrap_or_default();
            arrivals.files.extend(files.into_iter().map(|(path, versions)| (self.git.root.join(path), versions)));
        }
    }

    /// The same for a merge that has stopped at a conflict, where HEAD has not moved.
    pub fn add_unfinished_merge(&self, arrivals: &mut Arrivals) {
        if self.folder.join("MERGE_HEAD").exists() {
            let files = self.git.differences("HEAD", "MERGE_HEAD").unwrap_or_default();
            arrivals.files.extend(files.into_iter().map(|(path, versions)| (self.git.root.join(path), versions)));
        }
    }

    /// Call this once the whole tree has been looked at. Says whether a commit was made since the last time.
    pub fn start_afresh(&mut self) -> bool {
        self.moves.clear();
        std::mem::take(&mut self.has_new_commit)
    }
}

#[derive(PartialEq)]
pub struct HeadMove {
    pub commit: String,
    /// Such as `checkout: moving from main to fix`.
    pub action: String,
    /// To the second.
    pub at: Time,
}

impl HeadMove {
    pub fn is_commit(&self) -> bool {
        self.action.starts_with("commit")
    }
}

/// Where HEAD has been, the latest first, and all of it without `most`. Before the first commit, this fails.
pub fn head_moves(git: &Git, most: Option<i32>) -> Result<Vec<HeadMove>> {
    let most = format!("--max-count={}", most.unwrap_or(-1));
    let question = ["log", "-g", &most, "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"];
    let read = |line: &String| {
        let [commit, selector, action] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let at = Time::from_timestamp(selector.split(['{', '}']).nth(1)?.parse().ok()?, 0)?;
        Some(HeadMove { commit: commit.into(), action: action.into(), at })
    };
    Ok(git.lines(&question)?.iter().filter_map(read).collect())
}

/// When `crew ship` last made a commit, to the second.
pub fn last_shipment(git: &Git) -> Option<Time> {
    Some(head_moves(git, Some(200)).ok()?.into_iter().find(|step| step.action.starts_with(SHIPPING_ACTION))?.at)
}

fn own_folder(git: &Git) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(git.run(&["rev-parse", "--absolute-git-dir"], &[])?.trim_ascii_end()).into())
}

/// When HEAD last moved.
pub fn last_move(git: &Git) -> Option<Time> {
    let folder = own_folder(git).ok()?;
    SIGNS_OF_A_MOVE.iter().find_map(|name| written(&folder.join(name)))
}
