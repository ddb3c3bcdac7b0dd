//! What a goal's agents have committed elsewhere than on its own branch, although they were told not to.

use anyhow::Result;

use super::StepContext;
use crate::backlog::goal::CandidateVerdict;
use crate::worktree::git::Git;
use crate::worktree::reflog::{HeadMove, head_moves};

impl StepContext<'_> {
    /// The rule against it knows only plain commands, and a script can get past that.
    pub(super) fn commit_on_target(&self) -> Result<Option<CandidateVerdict>> {
        for commit in self.own_commits()? {
            if self.target().contains(&commit)? {
                let target = &self.goal.target;
                let reason = format!("{commit:.12} was made in its worktree, and is on {target} with no proof");
                return Ok(Some(CandidateVerdict::Unknown { reason }));
            }
        }
        Ok(None)
    }

    /// For a worktree that has no change.
    pub(super) fn work_left_on_branch(&self) -> Result<Option<CandidateVerdict>> {
        let Some(last) = self.own_commits()?.into_iter().next() else { return Ok(None) };
        let branches = self.git(&["branch", "--format=%(refname:short)", "--contains", &last]).text()?;
        let refuted = |branch| CandidateVerdict::Refuted {
            reason: format!("its worktree has no change, and the work was left on the branch {branch}"),
            output: String::new(),
        };
        Ok(branches.lines().next().map(refuted))
    }

    /// The latest comes first.
    fn own_commits(&self) -> Result<Vec<String>> {
        let worktree = self.worktree();
        if !worktree.exists() {
            return Ok(Vec::new());
        }
        let moves = head_moves(&Git { root: worktree.root }, None)?;
        Ok(moves.into_iter().filter(HeadMove::is_commit).map(|step| step.commit).collect())
    }
}
