//! A goal's own worktree and branch, from their making to their removal.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::strays::{StrayFinder, is_leftover, is_working_file};
use super::{StepContext, clear_locks};
use crate::backlog::goal::{GoalPhase, name_files};
use crate::backlog::machine::StepOutcome;
use crate::base::log::OrLog;
use crate::worktree::linked::{GitCommand, GitError, LinkedTree, delete_removed, worktrees_of};

const UNTRACKED: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

impl StepContext<'_> {
    fn branch(&self) -> String {
        format!("refs/heads/{}", self.goal.branch)
    }

    pub(super) fn prepare(&self) -> Result<StepOutcome> {
        let (worktree, tip) = (self.worktree(), self.target().tip()?);
        if self.resolve(&self.branch()).is_err() {
            let start = self.goal.candidate.as_ref().map(|candidate| &candidate.commit).or(self.goal.base.as_ref());
            self.git(&["branch", "--no-track", &self.goal.branch, start.unwrap_or(&tip)]).run()?;
        }
        if !worktree.exists() {
            worktree.create(&self.goal.branch)?;
        } else if self.goal.base.is_none() && !worktree.is_ready() {
            // What made set-up fail may have been mended on the target.
            worktree.git(&["merge", "--quiet", "--ff-only", "--no-autostash", &tip]).run().or_log("update a worktree");
        }
        if !worktree.is_ready() {
            self.make_ready(&worktree, "setup.log")?;
        }
        let base = self.goal.base.clone().map_or_else(|| self.resolve(&self.branch()), Ok)?;
        Ok(StepOutcome::Prepared { base })
    }

    /// Only the files count. The lead may have committed, switched branch, or left a merge half done.
    pub(super) fn seal(&self) -> Result<StepOutcome> {
        let worktree = self.worktree();
        if !worktree.exists() {
            self.prepare()?;
        }
        clear_locks(&worktree)?;
        let base = self.base_of(&worktree)?;
        let (tree, branch) = (self.content(&worktree, &base)?, self.branch());
        let head = self.resolve(&branch).unwrap_or_default();
        let is_sealed = self.resolve(&format!("{head}^{{tree}}")).is_ok_and(|known| known == tree)
            && self.git(&["rev-parse", &format!("{head}^@")]).text().is_ok_and(|parents| parents == base);
        let work = if is_sealed { head } else { self.snapshot(&tree, &base)? };
        self.git(&["update-ref", "--create-reflog", "-m", "crew: the goal's work", &branch, &work]).run()?;
        worktree.git(&["symbolic-ref", "HEAD", &branch]).run()?;
        Ok(StepOutcome::Sealed { work, base })
    }

    /// The recorded base, unless the lead has brought in more of the target. An older common ancestor means that the
    /// user has rewritten the target, and what they took out must not come back as the goal's work.
    fn base_of(&self, worktree: &LinkedTree) -> Result<String> {
        let recorded = self.goal.base.clone().map_or_else(|| self.resolve(&self.branch()), Ok)?;
        let Ok(tip) = self.target().tip() else { return Ok(recorded) };
        let merging = worktree.git(&["rev-parse", "--verify", "MERGE_HEAD"]).text().ok();
        let Ok(common) = worktree.git(&["merge-base", &tip, "HEAD"]).arguments(merging).text() else {
            return Ok(recorded);
        };
        let is_own = self.goal.candidate.as_ref().is_some_and(|candidate| candidate.commit == common);
        let is_newer = self.git(&["merge-base", "--is-ancestor", &recorded, &common]).holds()?;
        Ok(if is_newer && !is_own { common } else { recorded })
    }

    /// Stages all that is work, and returns the tree.
    fn content(&self, worktree: &LinkedTree, base: &str) -> Result<String, GitError> {
        let strays = StrayFinder::new(self, worktree)?;
        let is_stray = |path: &PathBuf| strays.is_stray(path);
        worktree.git(&["add", "--update"]).run()?;
        let mut new = worktree.git(&UNTRACKED).paths()?;
        // A repository inside is listed as a folder.
        new.retain(|path| !is_stray(path) && !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        worktree.git(&["update-index", "--add", "--replace", "-z", "--stdin"]).reading(&new).run()?;

        let staged =
            |filter| worktree.git(&["diff-index", "--cached", "--name-only", "-z", filter, base, "--"]).paths();
        let added = staged("--diff-filter=A")?.into_iter().filter(is_stray);
        let unwanted =
            Vec::from_iter(added.chain(staged("--diff-filter=a")?.into_iter().filter(|path| is_working_file(path))));
        if !unwanted.is_empty() {
            let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", base];
            worktree.git(&reset).reading(&unwanted).run()?;
        }
        worktree.git(&["write-tree"]).text()
    }

    /// Whether the worktree has something that none of these commits has. A missing file is nothing to lose, and is
    /// what a step that was cut off leaves.
    fn has_more_than(&self, worktree: &LinkedTree, commits: &[&str]) -> Result<bool, GitError> {
        let tree = self.content(worktree, commits[0])?;
        let differing = |commit: &str| {
            self.git(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", commit, &tree]).paths()
        };
        let mut unknown = differing(commits[0])?;
        for commit in &commits[1..] {
            let also: HashSet<PathBuf> = differing(commit)?.into_iter().collect();
            unknown.retain(|path| also.contains(path));
        }
        Ok(!unknown.is_empty())
    }

    pub(super) fn follow(&self, work: &str, commit: &str) -> Result<StepOutcome> {
        let worktree = self.worktree();
        if !worktree.exists() {
            return Ok(StepOutcome::WorktreeChanged);
        }
        clear_locks(&worktree)?;
        if self.has_more_than(&worktree, &[work, commit])? {
            return Ok(StepOutcome::WorktreeChanged);
        }
        worktree.git(&["symbolic-ref", "HEAD", &self.branch()]).run()?;
        worktree.git(&["reset", "--quiet", "--hard", commit]).run()?;
        if let GoalPhase::Following { candidate, .. } = &self.goal.phase {
            self.record(work, candidate).or_log("add to the journal of a goal's run");
        }
        Ok(StepOutcome::Followed)
    }

    pub(super) fn tidy(&self) -> Result<StepOutcome> {
        self.clear_staging_if_last();
        let (worktree, branch) = (self.worktree(), self.branch());
        let commit = self.goal.candidate.as_ref().map_or("", |candidate| &candidate.commit);
        ensure!(self.target().contains(commit)?, "{} no longer has its commit", self.goal.target);
        let head = self.resolve(&branch).ok();
        ensure!(head.as_ref().is_none_or(|head| head == commit), "its branch has moved since");
        let mut left_out = Vec::new();
        if worktree.exists() {
            ensure!(!self.workshop.setup.store().hosted().iter().any(|run| self.is_own(run)), "a run is at work there");
            ensure!(!self.has_more_than(&worktree, &[commit])?, "its worktree has changed since");
            if let Some(inner) = self.repository_with_work(&worktree, commit)? {
                bail!("{} has work of its own", inner.display());
            }
            let strays = StrayFinder::new(self, &worktree)?;
            left_out = worktree.git(&UNTRACKED).paths()?;
            left_out.retain(|path| strays.is_stray_by_name(path));
        }
        worktree.remove()?;
        let worktrees = worktrees_of(&self.backlog.repository, &self.workshop.setup.folders.state);
        std::thread::spawn(move || delete_removed(&worktrees));
        if head.is_some() {
            // Unlike `update-ref`, this refuses a branch that the user has checked out.
            self.git(&["branch", "--quiet", "--delete", "--force", &self.goal.branch]).run()?;
        }
        std::fs::remove_dir_all(self.workshop.folder.logs(self.goal.id)).or_log("remove a goal's logs");
        let remark = (!left_out.is_empty()).then(|| format!("its leftovers were dropped: {}", name_files(&left_out)));
        Ok(StepOutcome::Closed { remark })
    }

    /// A submodule, a developer's worktree or another repository inside, whose work no commit of the target holds.
    fn repository_with_work(&self, worktree: &LinkedTree, commit: &str) -> Result<Option<PathBuf>, GitError> {
        for inner in worktree.listed()?.into_iter().filter(|root| *root != worktree.root && root.is_dir()) {
            let changed = GitCommand::uncommitted(&inner, &["--untracked-files=normal"])?;
            let is_on_no_branch = GitCommand::new(&inner, &["symbolic-ref", "HEAD"]).run().is_err();
            if is_on_no_branch || changed.iter().any(|path| !is_leftover(path)) {
                return Ok(Some(inner));
            }
        }
        let (strays, mut suspects) = (StrayFinder::new(self, worktree)?, worktree.git(&UNTRACKED).paths()?);
        suspects.retain(|path| !strays.is_stray(path));
        if worktree.root.join(".gitmodules").exists() {
            suspects.extend(worktree.git(&["diff-files", "-z", "--name-only", "--ignore-submodules=none"]).paths()?);
            suspects.extend(self.git(&["diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit]).paths()?);
        }
        Ok(suspects.into_iter().find(|path| worktree.root.join(path).join(".git").exists()))
    }

    pub(super) fn shelve(&self) -> Result<StepOutcome> {
        self.clear_staging_if_last();
        if self.goal.base.is_some() && self.worktree().exists() {
            self.seal()?;
        }
        Ok(StepOutcome::Closed { remark: None })
    }
}
