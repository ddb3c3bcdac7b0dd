//! The copy of a project that its checks run in. It is a repository of its own, and nothing in it leads back.
//!
//! A `mirror` holds the project's files, its `history`, and what `borrowing` finds that the check needs besides.
//! `relocation` turns each path that leads to the user's files into one that leads to their copies, there and in the
//! check's `variables`. `differences` says how the project differs from a commit.

mod borrowing;
mod differences;
mod history;
mod mirror;
mod relocation;
mod variables;
mod weeding;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, TryLockError};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use borrowing::Borrowed;
use chrono::{TimeDelta, Utc};
use mirror::{Mirror, MirrorPlan};
use relocation::Relocation;
pub use variables::job_variables;

use super::isolation::Mounting;
use super::runner::{self, CheckOrder, CheckToRun, Ran, RunnerFault};
use super::{Base, Bench, FileVersions, ProofJob, ProofProgress};
use crate::base::files::{create_private_folder, entries, remove_folder, written};
use crate::base::log::OrLog;
use crate::base::parallel::joined;
use crate::base::text::digest;
use crate::model::Ending;
use crate::worktree::objects::read_path;
use crate::worktree::review::FileContent;
use crate::worktree::scanner::{ScanReach, ScannedFiles, TreeScanner};

const UNUSED_COPY_STAYS: TimeDelta = TimeDelta::days(14);

/// Files to have in place of the project's own. `None` leaves one out.
pub type Replacements = BTreeMap<PathBuf, Option<FileContent>>;

pub struct ProjectCopy {
    root: PathBuf,
    tree: PathBuf,
    scratch: PathBuf,
    /// Where the check starts, in the copy.
    start: PathBuf,
    paths: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
    mirror: Mirror,
    variables: variables::CheckVariables,
    /// `None` once it has turned out to be impossible.
    mounting: Option<Mounting>,
    setup: String,
    program: PathBuf,
    _lock: fs::File,
}

impl ProjectCopy {
    /// Also returns how the project differs from the job's base.
    pub fn open(
        job: &ProofJob,
        bench: &Bench,
        progress: &mut dyn FnMut(ProofProgress),
    ) -> Result<(Self, BTreeMap<PathBuf, FileVersions>)> {
        let root = &job.git.root;
        let home =
            make_home(&job.cache, root).with_context(|| format!("can't make a copy in {}", job.cache.display()))?;
        let lock = take_turn(&home, bench, progress)?;
        let scratch = home.join("scratch");
        remove_folder(&scratch).and_then(|()| create_private_folder(&scratch)).context("can't clear the copy")?;

        let (mut scanner, began) = (TreeScanner::new(root, ScanReach::Shipped), Utc::now());
        let (scanned, differences) = match &job.base {
            Base::Differences(differences) => (scan(&mut scanner)?, differences.clone()),
            Base::Commit(commit) => thread::scope(|scope| {
                let compared = scope.spawn(|| differences::IndexComparison::of(&job.git, commit));
                let scanned = scan(&mut scanner)?;
                let differences = differences::find(root, joined(compared)?, &scanner, &scanned)?;
                anyhow::Ok((scanned, differences))
            })?,
            Base::Commits { base, work } => {
                let mut scanned = scan(&mut scanner)?;
                let untracked = scanned.files.extract_if(.., |(path, _)| !scanner.expects(path));
                scanned.left_out.extend(untracked.map(|(path, _)| path));
                let compared = differences::IndexComparison::between(&job.git, base, work)?;
                let differences = differences::find(root, compared, &scanner, &scanned)?;
                (scanned, differences)
            }
        };

        let borrowed = Borrowed::find(job, &scanned)?;
        let relocation = Relocation::new(job, &home, &borrowed);
        let tree = relocation.path(root);
        let variables = variables::CheckVariables::new(job, &tree, &scanned, &borrowed, &relocation);
        let mounting = Mounting::of(&tree, borrowed.main_checkout.iter().chain([root]));

        let mut plan = MirrorPlan::new(&home, &tree, began);
        let start = tree.join(&job.folder);
        for folder in mounting.iter().flat_map(Mounting::folders_needed).chain([start.clone()]) {
            plan.add_folder(&folder);
        }
        for folder in variables.folders_needed() {
            plan.add_folder(&folder);
        }
        plan.add_project(root, &scanned.files);
        for (original, place) in borrowed.loans(root) {
            plan.add_borrowed(&original, &relocation.path(&place));
        }
        plan.seal_digest();
        for folder in scanner.repositories() {
            history::add(&mut plan, &root.join(folder), &tree.join(folder)).context("can't copy the repository")?;
        }
        let copy = Self {
            root: root.clone(),
            paths: scanned.files.into_iter().map(|(path, _)| path).collect(),
            left_out: scanned.left_out.into_iter().filter(|path| !borrowed.inside.contains_key(path)).collect(),
            mirror: Mirror::open(plan, relocation, variables.build_folder.clone()),
            setup: job.settings.setup.clone(),
            program: job.program.clone(),
            tree,
            scratch,
            start,
            variables,
            mounting,
            _lock: lock,
        };
        Ok((copy, differences))
    }

    /// The copy's root. What a check wrote is there until the next one runs.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// A folder outside the tree, which is empty when the copy is opened and is left alone after that.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// The topmost of the files and folders that git ignores, and that the copy lacks.
    pub fn left_out(&self) -> &[PathBuf] {
        &self.left_out
    }

    /// The project's files, below the root and in no order.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(PathBuf::as_path)
    }

    /// One of the project's files, as it is.
    pub fn read(&self, path: &Path) -> Option<FileContent> {
        let (version, bytes) = read_path(&self.root.join(path))?;
        Some(FileContent { mode: version.mode(), bytes: bytes? })
    }

    /// Whether the checks so far had the copy mounted over the project, so that no path led to the real tree.
    pub fn is_mounted(&self) -> bool {
        self.mounting.is_some()
    }

    /// Names the state of the project and of what it borrows, with this overlay.
    pub fn digest_with(&self, overlay: &Replacements) -> u64 {
        self.mirror.digest_with(overlay)
    }

    /// Makes the copy hold exactly the project with this overlay, whatever an earlier check did to it, and runs there.
    pub fn run(&mut self, overlay: &Replacements, check: &CheckToRun, bench: &Bench) -> Result<Ran> {
        self.mirror.arrange(overlay, bench)?;
        let script = runner::script(&self.setup, &check.command);
        let order = CheckOrder {
            script: self.mirror.relocation().text(OsString::from(script)).to_string_lossy().into(),
            folder: self.start.clone(),
            mounting: self.mounting.clone(),
            timeout: check.timeout,
        };
        let variables = self.variables.with(&check.variables, self.mirror.relocation(), self.is_mounted())?;
        for file in self.mirror.relocated_files() {
            history::shield(&file, &variables).context("can't run git")?;
        }
        let ran = match runner::start(&self.program, &order, &variables, bench) {
            Err(RunnerFault::NoMount(reason)) if self.mounting.take().is_some() => {
                tracing::info!("the copy can't be mounted: {reason}");
                return self.run(overlay, check, bench);
            }
            ran => ran?,
        };
        ensure!(
            ran.ending == Ending::Passed || !ran.output.contains(variables::PIP_REFUSED),
            "the check would install into a Python of yours that crew can't copy; give it a virtual environment"
        );
        Ok(ran)
    }
}

fn scan(scanner: &mut TreeScanner) -> Result<ScannedFiles> {
    scanner.add_repository(Path::new(""))?;
    scanner.scan(&[PathBuf::new()], &mut |_| ())
}

/// The folder for this project's copy. Those of projects that are gone or long unused are removed.
fn make_home(cache: &Path, root: &Path) -> std::io::Result<PathBuf> {
    let copies = cache.join("copies");
    for other in entries(&copies).into_iter().filter(|other| is_unused(other)) {
        remove_folder(&other).or_log("remove an unused copy");
    }
    // A short name leaves room for the path of a socket.
    let home = copies.join(&digest(&[root.as_os_str().as_bytes()])[..12]);
    create_private_folder(&home)?;
    // The tag keeps the copies out of backups, and out of the copy of a project that the cache lies in.
    fs::write(copies.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
    fs::write(home.join("project"), root.as_os_str().as_bytes())?;
    home.canonicalize()
}

fn is_unused(home: &Path) -> bool {
    let lock = home.join("lock");
    let is_old = written(&lock).is_some_and(|used| Utc::now() - used > UNUSED_COPY_STAYS);
    let project = fs::read(home.join("project")).ok().filter(|path| !path.is_empty());
    let has_lost_project = project.is_some_and(|path| !Path::new(&OsString::from_vec(path)).exists());
    (is_old || has_lost_project) && fs::File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
}

/// Only one proof at a time has a project's copy.
fn take_turn(home: &Path, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Result<fs::File> {
    let (lock, mut has_waited) = (fs::File::create(home.join("lock"))?, false);
    while let Err(obstacle) = lock.try_lock() {
        if let TryLockError::Error(error) = obstacle {
            return Err(error.into());
        }
        if !std::mem::replace(&mut has_waited, true) {
            progress(ProofProgress::WaitingForAnother);
        }
        bench.go_on()?;
        thread::sleep(Duration::from_millis(100));
    }
    Ok(lock)
}
