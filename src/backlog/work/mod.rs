//! The steps themselves. Each can be cut off anywhere and made again.

mod judging;
mod landing;
mod own_commits;
mod recording;
mod runs;
mod sealing;
mod strays;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use runs::standing_now;

use super::folder::BacklogFolder;
use super::goal::{BacklogGoal, Candidate, CandidateVerdict};
use super::machine::{Backlog, GoalStep, StepOutcome};
use crate::base::leash::Cancellation;
use crate::base::text::{mask_secrets, one_line};
use crate::proof::Bench;
use crate::run::setup::Setup;
use crate::worktree::linked::{GitCommand, GitError, LinkedTree, SetupCommand, WorktreeError};
use landing::TargetBranch;

/// In bytes. With less room than this, a failure is put down to the disk.
const LEAST_ROOM: u64 = 256 * 1024;

/// What all of a backlog's steps share.
pub struct Workshop {
    setup: Setup,
    folder: BacklogFolder,
    program: PathBuf,
    bench: Arc<Bench>,
}

pub struct StepContext<'a> {
    pub workshop: &'a Workshop,
    pub backlog: &'a Backlog,
    pub goal: &'a BacklogGoal,
    pub cancellation: &'a Cancellation,
}

impl Workshop {
    pub fn new(setup: Setup, folder: BacklogFolder) -> Result<Self> {
        let program = std::env::current_exe().context("can't find crew's own program")?;
        Ok(Self { setup, folder, program, bench: Arc::default() })
    }
}

/// Git and other programs can only say so in words.
fn tells_of_full_disk(output: &str) -> bool {
    ["No space left on device", "quota exceeded"].iter().any(|sign| output.contains(sign))
}

impl StepContext<'_> {
    /// `report` takes the outcomes before the last.
    pub fn make(&self, step: &GoalStep, report: &dyn Fn(StepOutcome)) -> StepOutcome {
        let outcome = match step {
            GoalStep::Prepare => self.prepare(),
            GoalStep::Work { since } => self.work(*since, report),
            GoalStep::EndRun { since } => self.end_run(*since),
            GoalStep::Seal => self.seal(),
            GoalStep::Judge { work } => self.judge(work).map(StepOutcome::Judged),
            GoalStep::Follow { work, commit } => self.follow(work, commit),
            GoalStep::Land { commit, parent } => self.target().land(commit, parent),
            GoalStep::AwaitWay { obstacle } => self.await_way(obstacle),
            GoalStep::AwaitReset { until } => Ok(self.await_reset(*until)),
            GoalStep::Tidy => self.tidy(),
            GoalStep::Revert => self.revert(),
            GoalStep::Shelve => self.shelve(),
        };
        match outcome.unwrap_or_else(|error| self.failure(&error)) {
            _ if self.cancellation.is_cancelled() => StepOutcome::CalledOff,
            outcome if self.is_down_to_the_disk(&outcome) => StepOutcome::DiskFull,
            outcome => outcome,
        }
    }

    fn failure(&self, error: &anyhow::Error) -> StepOutcome {
        let words = format!("{error:#}");
        let reason = one_line(&mask_secrets(&words));
        match error.downcast_ref() {
            _ if tells_of_full_disk(&words) => StepOutcome::DiskFull,
            Some(WorktreeError::Setup { .. }) => {
                StepOutcome::SetupFailed { line: self.backlog.options.setup.line.clone(), reason }
            }
            _ => StepOutcome::Failed { reason },
        }
    }

    fn is_down_to_the_disk(&self, outcome: &StepOutcome) -> bool {
        let words = match outcome {
            StepOutcome::Judged(Candidate { verdict: CandidateVerdict::Unknown { reason }, .. }) => reason.as_str(),
            StepOutcome::Failed { .. }
            | StepOutcome::SetupFailed { .. }
            | StepOutcome::Judged(Candidate { verdict: CandidateVerdict::Refuted { .. }, .. }) => "",
            _ => return false,
        };
        let folders = &self.workshop.setup.folders;
        let is_full = |folder: &PathBuf| {
            rustix::fs::statvfs(folder)
                .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM)
        };
        tells_of_full_disk(words) || [&folders.state, &folders.cache, &self.backlog.repository].into_iter().any(is_full)
    }

    fn worktree(&self) -> LinkedTree {
        self.workshop.folder.worktree(self.backlog, &self.goal.branch)
    }

    fn target(&self) -> TargetBranch<'_> {
        TargetBranch { checkout: &self.backlog.checkout, name: &self.goal.target }
    }

    /// For what concerns no working tree.
    fn git(&self, arguments: &[&str]) -> GitCommand {
        GitCommand::new(&self.backlog.checkout, arguments)
    }

    fn resolve(&self, name: &str) -> Result<String, GitError> {
        self.git(&["rev-parse", "--verify", name]).text()
    }

    fn make_ready(&self, worktree: &LinkedTree, log_name: &str) -> Result<()> {
        let (options, log) = (&self.backlog.options, self.workshop.folder.log(self.goal.id, log_name)?);
        let is_for_agents = worktree.root == self.worktree().root;
        let setup = SetupCommand { line: &options.setup.line, folder: &options.folder, log: &log, is_for_agents };
        Ok(worktree.make_ready(setup, self.cancellation)?)
    }

    /// A commit that only holds work for crew. It is not signed, and never lands.
    fn snapshot(&self, tree: &str, parent: &str) -> Result<String, GitError> {
        let message = format!("Unproved work on goal {}: {}", self.goal.id, super::words::subject(&self.goal.text));
        self.git(&["commit-tree", "--no-gpg-sign", "-p", parent, "-m", &message, tree]).text()
    }
}

/// A git that was killed there has left these. Nobody else is at work in that worktree by now.
fn clear_locks(worktree: &LinkedTree) -> Result<()> {
    let folder = worktree.git_folder()?;
    for lock in ["index.lock", "HEAD.lock"].map(|name| folder.join(name)).iter().filter(|lock| lock.exists()) {
        std::fs::remove_file(lock)?;
    }
    Ok(())
}
