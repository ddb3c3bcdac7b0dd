//! Finds the commits that a command leaves on no branch, before it runs and after.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::git::Git;
use super::reflog::head_moves;
use crate::base::files::written;
use crate::base::log::OrLog;
use crate::claude::places::locate;
use crate::formats::shell::{CommandEffects, Hazard};
use crate::model::{CLOCK_SLACK, CallId, DroppedCommit, Time};

/// The commits that no branch or tag would have, if the one at `tip` went to `kept` or was deleted.
pub(super) fn by_moving(git: &Git, tip: &str, kept: Option<&str>) -> Result<Vec<DroppedCommit>> {
    let commit = |name: &str| git.resolve(&format!("{name}^{{commit}}"));
    let (Some(old), new) = (commit(tip), kept.map(commit)) else { return Ok(Vec::new()) };
    if new == Some(None) {
        return Ok(Vec::new());
    }
    let branch =
        if tip == "HEAD" { git.branch().unwrap_or_default() } else { tip.trim_start_matches("refs/heads/").into() };
    let but_itself = format!("--exclude={branch}");
    let mut range = vec![old.as_str(), "--not", &but_itself, "--branches", "--tags", "--remotes"];
    range.extend(new.iter().flatten().map(String::as_str));
    listed(git, &range)
}

fn listed(git: &Git, range: &[&str]) -> Result<Vec<DroppedCommit>> {
    let lines =
        git.lines(&[&["rev-list", "--no-commit-header", "--max-count=100", "--format=%h %s"], range].concat())?;
    let commit = |line: &String| {
        line.split_once(' ').map(|(id, subject)| DroppedCommit { id: id.into(), subject: subject.into() })
    };
    Ok(lines.iter().filter_map(commit).collect())
}

/// After most commands, this costs one look at a file's time.
#[derive(Default)]
pub struct CommitWatch(Mutex<WatchedRepositories>);

#[derive(Default)]
struct WatchedRepositories {
    /// Each folder's repository, and the files of which one is written when its HEAD moves.
    logs: HashMap<PathBuf, Option<(Git, Vec<PathBuf>)>>,
    /// The commits that each running call was going to take a branch away from.
    tips: HashMap<CallId, Vec<(Git, String)>>,
}

impl CommitWatch {
    fn watched(&self) -> MutexGuard<'_, WatchedRepositories> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn before(&self, call: &CallId, command: &CommandEffects, folder: &Path) {
        for hazard in &command.hazards {
            if let Hazard::DropsCommits { repository, tip, .. } = hazard
                && let Some(git) = Git::containing(&locate(repository, folder))
                && let Some(tip) = git.resolve(tip)
            {
                self.watched().tips.entry(call.clone()).or_default().push((git, tip));
            }
        }
    }

    /// Newest first.
    pub fn after(&self, call: &CallId, began: Time, folder: &Path) -> Vec<DroppedCommit> {
        let mut tips = self.watched().tips.remove(call).unwrap_or_default();
        let since = began - CLOCK_SLACK;
        if let Some((git, logs)) = self.logs_of(folder)
            && logs.iter().any(|log| written(log) >= Some(since))
        {
            let left = left_behind(&git, since).or_log("read where HEAD has been").unwrap_or_default();
            tips.extend(left.into_iter().map(|tip| (git.clone(), tip)));
        }
        let mut dropped = Vec::new();
        for (git, tip) in tips {
            let commits = listed(&git, &[&tip, "--not", "--branches", "--tags", "--remotes", "HEAD"]);
            let commits = commits.or_log("list dropped commits").unwrap_or_default();
            if !commits.is_empty() && !was_squashed(&git, &tip) {
                let news: Vec<_> = commits.into_iter().filter(|commit| !dropped.contains(commit)).collect();
                dropped.extend(news);
            }
        }
        dropped
    }

    fn logs_of(&self, folder: &Path) -> Option<(Git, Vec<PathBuf>)> {
        if let Some(known) = self.watched().logs.get(folder) {
            return known.clone();
        }
        let found = Git::containing(folder).and_then(|git| {
            let logs =
                git.lines(&["rev-parse", "--git-path", "logs/HEAD", "--git-path", "reftable/tables.list"]).ok()?;
            Some((git.clone(), logs.iter().map(|log| git.root.join(log)).collect()))
        });
        self.watched().logs.insert(folder.into(), found.clone());
        found
    }
}

/// The commits that a reset has taken HEAD away from since then.
fn left_behind(git: &Git, since: Time) -> Result<Vec<String>> {
    let log = head_moves(git, Some(50))?;
    let moves = log.windows(2).take_while(|pair| pair[0].at.timestamp() >= since.timestamp());
    let moves = moves.filter(|pair| pair[0].commit != pair[1].commit && pair[0].action.starts_with("reset"));
    Ok(moves.map(|pair| pair[1].commit.clone()).collect())
}

/// Whether a reset and a commit have just made the same files into fewer commits, which loses nothing.
fn was_squashed(git: &Git, tip: &str) -> bool {
    let log = head_moves(git, Some(3)).unwrap_or_default();
    matches!(&log[..], [last, _, before, ..] if last.is_commit() && before.commit == tip)
        && git.resolve(&format!("{tip}^{{tree}}")) == git.resolve("HEAD^{tree}")
}
