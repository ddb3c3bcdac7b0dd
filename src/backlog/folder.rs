//! A backlog on disk. It is one file, which is read, changed and replaced whole under a lock.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::goal::{BacklogGoal, GoalId};
use super::machine::{Backlog, BacklogOptions, BacklogOrder, BacklogRefusal, NewGoal};
use super::repository::{Repository, RepositoryError};
use super::view::{BacklogFault, BacklogView, GoalReview};
use super::{words, worker};
use crate::base::files::{create_private_folder, entries, real_path};
use crate::base::log::OrLog;
use crate::base::text::clip;
use crate::run::restoring::{RestoreError, StartNote};
use crate::worktree::linked::command::LOCATING_VARIABLES;
use crate::worktree::linked::{GitCommand, GitError, LinkedTree, folder_name, worktrees_of};

/// The newest format that this build reads, and the one that it writes.
const FORMAT: u32 = 1;
const FILE: &str = "backlog.json";
// While a worker runs, one empty file has the first name or the second. A full disk still allows a renaming.
const WRITABLE: &str = "writable";
const STALLED: &str = "stalled";
/// In bytes.
const LONGEST_REVIEW: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BacklogError {
    #[error(transparent)]
    Refused(#[from] BacklogRefusal),
    #[error(transparent)]
    Repository(#[from] RepositoryError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Restore(#[from] RestoreError),
    #[error("can't read {path}: {1}", path = .0.display())]
    Read(PathBuf, io::Error),
    #[error("nothing was changed, because {path} can't be written: {1}", path = .0.display())]
    Write(PathBuf, io::Error),
    #[error("{path} is damaged, and crew leaves it as it is: {1}", path = .0.display())]
    Damaged(PathBuf, serde_json::Error),
    #[error("{path} is in format {1}, and this crew reads up to format {FORMAT}; upgrade crew to open it", path = .0.display())]
    Newer(PathBuf, u32),
    #[error("can't start the backlog's process: {0}")]
    NoWorker(io::Error),
    #[error("goal {0} has no commit to review yet")]
    NothingToReview(GoalId),
}

#[derive(Serialize, Deserialize)]
struct BacklogFile<T> {
    format: u32,
    backlog: T,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BacklogFolder {
    /// crew's state folder.
    state: PathBuf,
    key: String,
}

impl BacklogFolder {
    pub fn of(state: &Path, repository: &Repository) -> Self {
        Self::named(state, &folder_name(&repository.shared))
    }

    /// `key` is a [`BacklogView::key`].
    pub fn named(state: &Path, key: &str) -> Self {
        Self { state: real_path(state), key: key.replace(['/', '.'], "-") }
    }

    /// The folder that has one for each backlog.
    pub fn home(state: &Path) -> PathBuf {
        real_path(state).join("backlogs")
    }

    pub fn all(state: &Path) -> Vec<Self> {
        let folders = entries(&Self::home(state));
        folders.iter().filter_map(|folder| Some(Self::named(state, folder.file_name()?.to_str()?))).collect()
    }

    pub fn path(&self) -> PathBuf {
        self.state.join("backlogs").join(&self.key)
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// One that was never stored is empty.
    pub fn read(&self) -> Result<Backlog, BacklogError> {
        let path = self.path().join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Backlog::default()),
            read => read.map_err(|error| BacklogError::Read(path.clone(), error))?,
        };
        match serde_json::from_slice(&bytes) {
            Ok(BacklogFile { format: ..=FORMAT, backlog }) => Ok(backlog),
            Ok(BacklogFile { format, .. }) => Err(BacklogError::Newer(path, format)),
            Err(error) => {
                match serde_json::from_slice::<serde_json::Value>(&bytes).ok().and_then(|file| file["format"].as_u64())
                {
                    Some(format) if format > FORMAT.into() => Err(BacklogError::Newer(path, format as u32)),
                    _ => Err(BacklogError::Damaged(path, error)),
                }
            }
        }
    }

    pub fn view(&self) -> Result<BacklogView, BacklogError> {
        let (mut backlog, mut fault) = (self.read()?, None);
        if self.has_worker() {
            fault = self.path().join(STALLED).exists().then_some(BacklogFault::Stalled);
        } else if backlog.has_steps() {
            // It may have finished just now, or be about to start.
            let _lock = self.lock().or_log("lock a backlog");
            backlog = self.read()?;
            fault = (backlog.has_steps() && !self.has_worker()).then_some(BacklogFault::Died);
        }
        let worktrees = worktrees_of(&backlog.repository, &self.state);
        let worktree = |goal: &BacklogGoal| {
            let may_exist = goal.base.is_some() || goal.since > goal.added;
            may_exist.then(|| worktrees.join(&goal.branch)).filter(|root| root.is_dir())
        };
        Ok(BacklogView { key: self.key.clone(), fault, ..backlog.view(worktree) })
    }

    pub fn review(&self, id: GoalId) -> Result<GoalReview, BacklogError> {
        let backlog = self.read()?;
        let goal = backlog.goal(id).ok_or(BacklogRefusal::NoSuchGoal(id))?;
        let candidate = goal.candidate.as_ref().ok_or(BacklogError::NothingToReview(id))?;
        let show = |options: &[&str]| {
            let plainly = ["show", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"];
            GitCommand::new(&backlog.checkout, &plainly).arguments(options).arguments([&candidate.commit, "--"]).text()
        };
        let text = match words::fault(candidate) {
            Some(fault) => format!("{}\n\n{fault}", goal.text),
            None => show(&["--no-patch", "--format=%B"])?,
        };
        Ok(GoalReview { text, patch: clip(&show(&["--format=", "--patch"])?, LONGEST_REVIEW) })
    }

    /// Adds all of the goals or none, for the branch `onto` or else the one that is checked out. Returns their ids, and
    /// the ids of those that `skips_known` has left out.
    pub fn add(
        &self,
        place: &Repository,
        texts: Vec<String>,
        onto: Option<&str>,
        after: &[GoalId],
        skips_known: bool,
    ) -> Result<(Vec<GoalId>, Vec<GoalId>), BacklogError> {
        let (target, branches) = (place.target(onto)?, place.branches()?);
        let goal = |text| NewGoal { text, target: target.clone(), folder: place.folder.clone(), after: after.into() };
        let goals: Vec<NewGoal> = texts.into_iter().map(goal).collect();
        self.change(|backlog| {
            self.settle_in(backlog, place);
            let (new, known) = if skips_known { backlog.sort_out_known(&goals) } else { (goals.clone(), Vec::new()) };
            Ok((backlog.add(new, |name| branches.contains(name), Utc::now())?, known))
        })
    }

    pub fn start(&self, place: &Repository, options: &BacklogOptions) -> Result<(), BacklogError> {
        place.check_can_commit()?;
        self.change(|backlog| {
            self.settle_in(backlog, place);
            backlog.start(options.clone(), Utc::now())
        })?;
        StartNote::of_this_process(&place.checkout, &[]).write(&self.start_note()).or_log("note how the backlog began");
        Ok(())
    }

    pub fn give(&self, order: &BacklogOrder) -> Result<(), BacklogError> {
        self.give_all(std::slice::from_ref(order))
    }

    /// If one is refused, none is carried out.
    pub fn give_all(&self, orders: &[BacklogOrder]) -> Result<(), BacklogError> {
        self.change(|backlog| orders.iter().try_for_each(|order| backlog.take_order(order.clone(), Utc::now())))
    }

    /// The checkout is the one that the user last added or started from, unless that is a goal's own worktree.
    pub fn settle_in(&self, backlog: &mut Backlog, place: &Repository) {
        backlog.repository.clone_from(&place.shared);
        if !place.checkout.starts_with(worktrees_of(&place.shared, &self.state)) || !backlog.checkout.is_dir() {
            backlog.checkout.clone_from(&place.checkout);
        }
    }

    /// Makes the change, and sees that a worker is there for the steps that follow.
    fn change<T>(&self, change: impl Fn(&mut Backlog) -> Result<T, BacklogRefusal>) -> Result<T, BacklogError> {
        if !self.path().exists() {
            // A refusal leaves not even a folder behind.
            change(&mut Backlog::default())?;
            create_private_folder(&self.path()).map_err(|error| BacklogError::Write(self.path(), error))?;
        }
        let _lock = self.lock()?;
        let before = self.read()?;
        let mut backlog = before.clone();
        let answer = change(&mut backlog)?;
        if backlog != before {
            self.write(&backlog)?;
        }
        if backlog.has_steps() && !self.has_worker() {
            self.start_worker(None).map_err(BacklogError::NoWorker)?;
        }
        Ok(answer)
    }

    pub(super) fn lock(&self) -> Result<File, BacklogError> {
        self.hold("lock").map_err(|error| BacklogError::Write(self.path(), error))
    }

    /// Waits for the lock of this name. It goes with the last process that has the file open, however that ends.
    pub(super) fn hold(&self, name: &str) -> io::Result<File> {
        let file = OpenOptions::new().create(true).read(true).append(true).open(self.path().join(name))?;
        file.lock()?;
        Ok(file)
    }

    pub(super) fn write(&self, backlog: &Backlog) -> Result<(), BacklogError> {
        let (path, draft) = (self.path().join(FILE), self.path().join("draft"));
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&BacklogFile { format: FORMAT, backlog })?)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(self.path())?.sync_all()
        };
        replace().map_err(|error| BacklogError::Write(path.clone(), error))
    }

    pub fn has_worker(&self) -> bool {
        File::open(self.path().join("worker"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Blocks for as long as there is a worker.
    pub fn outwait_worker(&self) {
        if let Ok(file) = File::open(self.path().join("worker")) {
            file.lock_shared().or_log("wait for a backlog's worker");
        }
    }

    /// The worker is handed its lock, so there is no moment at which a second could start.
    pub(super) fn start_worker(&self, as_before: Option<&StartNote>) -> io::Result<()> {
        let lock = self.hold("worker")?;
        self.mark_stalled(false);
        File::create(self.path().join(WRITABLE))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0("crew").args([worker::COMMAND, &self.key]).current_dir("/");
        if let Some(note) = as_before {
            note.set_variables(&mut command);
        }
        for name in LOCATING_VARIABLES {
            command.env_remove(name);
        }
        let mut worker = command.stdin(lock).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        std::thread::spawn(move || worker.wait());
        Ok(())
    }

    pub(super) fn mark_stalled(&self, is_stalled: bool) {
        let [from, to] =
            if is_stalled { [WRITABLE, STALLED] } else { [STALLED, WRITABLE] }.map(|name| self.path().join(name));
        if from.exists() {
            fs::rename(from, to).or_log("mark whether a backlog is stalled");
        }
    }

    pub(super) fn worktree(&self, backlog: &Backlog, name: &str) -> LinkedTree {
        LinkedTree::named(name, &backlog.repository, &backlog.checkout, &self.state)
    }

    /// Where a goal's set-up or commit leaves its output.
    pub(super) fn log(&self, id: GoalId, name: &str) -> io::Result<PathBuf> {
        let folder = self.logs(id);
        create_private_folder(&folder)?;
        Ok(folder.join(name))
    }

    pub(super) fn logs(&self, id: GoalId) -> PathBuf {
        self.logs_folder().join(id.to_string())
    }

    pub(super) fn logs_folder(&self) -> PathBuf {
        self.path().join("logs")
    }
}
