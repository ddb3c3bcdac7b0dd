//! Worktrees that are ready to work in: ignored files copied, set-up done, and a port of their own.

pub mod command;
mod environment;
mod included;
mod ports;
pub mod python;

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub use command::{GitCommand, GitError, confine};

use crate::base::files::{create_private_folder, entries, real_path, remove_folder};
use crate::base::leash::{self, Cancellation, LeashError};
use crate::base::log::OrLog;
use crate::base::text::{clip_words, digest};

const SETUP_ENDS_WITHIN: Duration = Duration::from_secs(60 * 60);
/// In the worktree's own git folder, once it is ready. It lists the [furnishings](LinkedTree::furnishings).
const READY: &str = "crew-ready";
const REMOVED: &str = "removed";

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("can't write {path}: {1}", path = .0.display())]
    Disk(PathBuf, io::Error),
    #[error("the set-up command {failure}{}; its output is in {}", last_line(failure), log.display())]
    Setup { failure: LeashError, log: PathBuf },
}

fn last_line(failure: &LeashError) -> String {
    let LeashError::Failed { output, .. } = failure else { return String::new() };
    let last = output.lines().next_back().map(|line| format!(": {}", clip_words(line, 120))).unwrap_or_default();
    last.trim_end_matches('.').to_owned() + python::cure(output)
}

/// A linked worktree, which need not exist yet.
#[derive(Debug, Clone)]
pub struct LinkedTree {
    pub root: PathBuf,
    /// The top of the user's own working tree, where ignored files come from.
    pub checkout: PathBuf,
    /// crew's state folder.
    pub state: PathBuf,
}

/// The command that makes a worktree ready. The user has approved it.
#[derive(Debug, Clone, Copy)]
pub struct SetupCommand<'a> {
    /// Empty if there is none.
    pub line: &'a str,
    /// Where it runs, below the worktree's root.
    pub folder: &'a Path,
    pub log: &'a Path,
    /// Whether agents are going to work there.
    pub is_for_agents: bool,
}

impl LinkedTree {
    /// One in a lasting place outside the checkout, where no tool of the project's finds it or cleans it away.
    /// `repository` is the git folder that all its worktrees share.
    pub fn named(name: &str, repository: &Path, checkout: &Path, state: &Path) -> Self {
        let root = worktrees_of(repository, state).join(name);
        Self { root, checkout: checkout.into(), state: state.into() }
    }

    pub fn git(&self, arguments: &[&str]) -> GitCommand {
        GitCommand::new(&self.root, arguments)
    }

    pub fn git_folder(&self) -> Result<PathBuf, GitError> {
        self.git(&["rev-parse", "--absolute-git-dir"]).path()
    }

    /// False also where making it was cut off, since git writes the index last.
    pub fn exists(&self) -> bool {
        self.root.is_dir() && self.git_folder().is_ok_and(|folder| folder.join("index").exists())
    }

    /// Checks out a branch, or a commit with no branch. What an attempt that was cut off has left makes way.
    pub fn create(&self, revision: &str) -> Result<(), WorktreeError> {
        let parent = self.root.parent().unwrap_or(&self.root);
        create_private_folder(parent).map_err(|error| WorktreeError::Disk(parent.into(), error))?;
        if self.root.exists() {
            // Something may have cut its link to git after work was done there, so it is only moved.
            let aside = self.root.with_added_extension(format!("broken-{}", uuid::Uuid::new_v4().simple()));
            fs::rename(&self.root, aside).map_err(|error| WorktreeError::Disk(self.root.clone(), error))?;
        }
        let add = GitCommand::new(&self.checkout, &["worktree", "add", "--quiet", "--force", "--force"]);
        Ok(add.arguments([self.root.as_os_str(), revision.as_ref()]).run()?)
    }

    pub fn is_ready(&self) -> bool {
        self.root.is_dir() && self.git_folder().is_ok_and(|folder| folder.join(READY).exists())
    }

    pub fn make_ready(&self, setup: SetupCommand, cancellation: &Cancellation) -> Result<(), WorktreeError> {
        let mut untracked = included::copy(&self.checkout, &self.root)?;
        let may_install = setup.is_for_agents || !setup.line.is_empty();
        let copied = if may_install { self.copy_active_environment(setup.line)? } else { None };
        if !setup.line.is_empty() {
            let mut bash = leash::command("bash");
            command::confine(&mut bash, &self.root);
            bash.args(["-c", setup.line]).current_dir(self.root.join(setup.folder)).envs(self.setup_environment()?);
            let ran = leash::run(bash, setup.log, SETUP_ENDS_WITHIN, cancellation);
            // The user may mend their own environment before the next try.
            if let Some(copy) = copied.filter(|_| ran.is_err()) {
                remove_folder(&copy).or_log("remove a worktree's Python environment");
            }
            ran.map_err(|failure| WorktreeError::Setup { failure, log: setup.log.into() })?;
            untracked.extend(self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).paths()?);
        }
        let list: Vec<&[u8]> = untracked.iter().map(|path| path.as_os_str().as_bytes()).collect();
        let mark = self.git_folder()?.join(READY);
        let draft = mark.with_extension("new");
        let written = fs::write(&draft, list.join(&0)).and_then(|()| fs::rename(&draft, &mark));
        written.map_err(|error| WorktreeError::Disk(mark, error))
    }

    /// The files that were copied, and those that set-up made and git doesn't ignore. They are nobody's work.
    pub fn furnishings(&self) -> Result<HashSet<PathBuf>, GitError> {
        let list = fs::read(self.git_folder()?.join(READY)).unwrap_or_default();
        Ok(super::git::paths(&list).collect())
    }

    /// Itself and the worktrees inside it, such as its developers', as git has them listed.
    pub fn listed(&self) -> Result<Vec<PathBuf>, GitError> {
        let listed = GitCommand::new(&self.checkout, &["worktree", "list", "--porcelain"]).text()?;
        let roots = listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(PathBuf::from);
        Ok(roots.filter(|root| root.starts_with(&self.root)).collect())
    }

    /// Removes it, whatever it holds. This can be cut off anywhere, and done again. Its files are only moved aside,
    /// since deleting them can take minutes: [`delete_removed`] does that.
    pub fn remove(&self) -> Result<(), WorktreeError> {
        if self.root.exists() {
            let aside = self.root.with_added_extension(format!("{}.{REMOVED}", uuid::Uuid::new_v4().simple()));
            fs::rename(&self.root, aside).map_err(|error| WorktreeError::Disk(self.root.clone(), error))?;
        }
        for root in self.listed()? {
            GitCommand::new(&self.checkout, &["worktree", "remove", "--force", "--force"]).arguments([root]).run()?;
        }
        ports::release(&self.state, &self.root);
        Ok(())
    }
}

/// Deletes what is left of the worktrees that were removed from this folder.
pub fn delete_removed(worktrees: &Path) {
    for folder in entries(worktrees).iter().filter(|folder| folder.extension().is_some_and(|ending| ending == REMOVED))
    {
        remove_folder(folder).or_log("delete a worktree's files");
    }
}

/// Where crew keeps the worktrees that it makes of a repository.
pub fn worktrees_of(repository: &Path, state: &Path) -> PathBuf {
    real_path(state).join("worktrees").join(folder_name(repository))
}

/// What crew's folders for a repository are called: its name, and enough of a digest to tell it from its namesakes.
pub fn folder_name(repository: &Path) -> String {
    let top = if repository.ends_with(".git") { repository.parent().unwrap_or(repository) } else { repository };
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let plain: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    format!("{}-{}", plain.trim_start_matches('-'), &digest(&[repository.as_os_str().as_bytes()])[..10])
}
