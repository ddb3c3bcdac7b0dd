//! The repository that a command is typed in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::worktree::git::Git;
use crate::worktree::linked::{GitCommand, GitError};

#[derive(Debug, Clone)]
pub struct Repository {
    /// The git folder that all of its worktrees share.
    pub shared: PathBuf,
    /// The top of the working tree.
    pub checkout: PathBuf,
    /// Where the user is, below that.
    pub folder: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum RepositoryError {
    #[error("{} is in no git repository, and a backlog needs one", .0.display())]
    None(PathBuf),
    #[error("this repository has no commit yet, so there is nothing to build on")]
    NoCommit,
    #[error("HEAD is detached, so there is no branch to land on; check one out, or name one with --onto")]
    Detached,
    #[error("there is no local branch {0}")]
    NoBranch(String),
    #[error("git doesn't know whose commits these would be; set user.name and user.email")]
    NoIdentity,
    #[error(transparent)]
    Git(#[from] GitError),
}

impl Repository {
    pub fn containing(place: &Path) -> Result<Self, RepositoryError> {
        let checkout = Git::containing(place).ok_or_else(|| RepositoryError::None(place.into()))?.root;
        let shared = GitCommand::new(&checkout, &["rev-parse", "--path-format=absolute", "--git-common-dir"]).path()?;
        let place = crate::base::files::real_path(place);
        Ok(Self { shared, folder: place.strip_prefix(&checkout).unwrap_or(Path::new("")).into(), checkout })
    }

    pub fn branches(&self) -> Result<HashSet<String>, GitError> {
        let listed = self.git(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).text()?;
        Ok(listed.lines().map(Into::into).collect())
    }

    /// The branch that is named, or else the one that is checked out.
    pub fn target(&self, named: Option<&str>) -> Result<String, RepositoryError> {
        let (branches, head) = (self.branches()?, self.git(&["symbolic-ref", "--quiet", "HEAD"]).text().ok());
        let Some(branch) = named.or(head.as_deref()) else { return Err(RepositoryError::Detached) };
        match branch.strip_prefix("refs/heads/").unwrap_or(branch) {
            branch if branches.contains(branch) => Ok(branch.into()),
            branch if named.is_some() && !branches.is_empty() => Err(RepositoryError::NoBranch(branch.into())),
            _ => Err(RepositoryError::NoCommit),
        }
    }

    /// Better said now than after a day's work.
    pub fn check_can_commit(&self) -> Result<(), RepositoryError> {
        if self.branches()?.is_empty() {
            return Err(RepositoryError::NoCommit);
        }
        let is_known = |who| self.git(&["var", who]).run().is_ok();
        if is_known("GIT_AUTHOR_IDENT") && is_known("GIT_COMMITTER_IDENT") {
            Ok(())
        } else {
            Err(RepositoryError::NoIdentity)
        }
    }

    fn git(&self, arguments: &[&str]) -> GitCommand {
        GitCommand::new(&self.checkout, arguments)
    }
}
