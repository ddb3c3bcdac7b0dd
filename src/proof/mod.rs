//! Proves work by running its check on a copy of what would ship. The user's tree is only read.
//!
//! `copy` keeps the copy, `change` tells the tests in a change from its code, and `trials` runs the check on each
//! arrangement of the two. Each run is a process of its own: `runner`, inside what `isolation` sets up.

pub mod approvals;
mod change;
mod copy;
mod counts;
mod inline_tests;
pub mod isolation;
pub mod runner;
mod trials;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
pub use change::FileVersions;
use serde::Deserialize;

use crate::formats::config::ProjectCheck;
use crate::model::{Proof, Trial, TrialKind};
use crate::worktree::git::Git;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProofSettings {
    /// False starts no proof in a run unless the user presses the key.
    pub automatic: bool,
    /// Globs for files that are tests although their names don't say so.
    pub tests: Vec<String>,
    /// Ignored files and folders that the check needs, besides the usual ones.
    pub borrow: Vec<String>,
    /// Runs in the copy before the check.
    pub setup: String,
    /// For each run of the check.
    pub timeout_seconds: u32,
}

impl Default for ProofSettings {
    fn default() -> Self {
        Self { automatic: true, tests: Vec::new(), borrow: Vec::new(), setup: String::new(), timeout_seconds: 600 }
    }
}

impl ProofSettings {
    /// The user's settings, with what a project adds.
    pub fn with(&self, project: &ProjectCheck) -> Self {
        Self {
            automatic: self.automatic,
            tests: [&self.tests[..], &project.tests].concat(),
            borrow: [&self.borrow[..], &project.borrow].concat(),
            setup: if project.setup.is_empty() { &self.setup } else { &project.setup }.clone(),
            timeout_seconds: project.timeout_seconds.unwrap_or(self.timeout_seconds),
        }
    }
}

#[derive(Debug)]
pub struct ProofJob {
    pub git: Git,
    /// Where the check runs, below the root.
    pub folder: PathBuf,
    pub command: String,
    pub base: Base,
    pub is_refactoring: bool,
    pub settings: ProofSettings,
    /// For the check, besides crew's own.
    pub variables: Vec<(OsString, OsString)>,
    /// crew's cache folder, where the copy stays between proofs.
    pub cache: PathBuf,
    /// The `crew` that runs each trial.
    pub program: PathBuf,
}

/// What the tree is compared with.
#[derive(Debug)]
pub enum Base {
    Commit(String),
    /// The work is exactly the commit `work`, which is checked out, whatever has happened on disk since.
    Commits {
        base: String,
        work: String,
    },
    /// The tree is as it is on disk, but for these files.
    Differences(BTreeMap<PathBuf, FileVersions>),
}

/// What a proof shares with whoever started it.
#[derive(Debug, Default)]
pub struct Bench {
    is_cancelled: AtomicBool,
    /// The trials that passed, by tree and command. A failure may be the machine's, so it is not remembered.
    passes: Mutex<HashMap<String, Trial>>,
}

impl Bench {
    pub fn set_cancelled(&self, is_cancelled: bool) {
        self.is_cancelled.store(is_cancelled, Ordering::Relaxed);
    }

    pub fn forget(&self) {
        if let Ok(mut passes) = self.passes.lock() {
            passes.clear();
        }
    }

    fn go_on(&self) -> Result<()> {
        ensure!(!self.is_cancelled.load(Ordering::Relaxed), "it was cancelled");
        Ok(())
    }
}

#[derive(Debug)]
pub enum ProofProgress {
    WaitingForAnother,
    Began(TrialKind),
}

pub fn prove(job: &ProofJob, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Proof {
    trials::make(job, bench, progress).unwrap_or_else(|error| Proof::unknown(&job.command, format!("{error:#}")))
}
