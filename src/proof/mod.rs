//! Proves work by running its check on a copy of what would ship. The user's tree is only read.
//!
//! `questions` is the proof, from top to bottom. `change` tells the tests in a change from its code, by their `roles`
//! and their `syntax`, and each of the `trials` runs the check on one arrangement of the two. The `lab` does that in
//! the `copy`, through the `runner`, and `reporting` gets it a result for each test. `old_tests` and `test_edits` judge
//! what became of the tests, and `probes` and `special_casing` the changed functions.

pub mod approvals;
mod change;
mod copy;
mod hidden_tests;
pub mod isolation;
mod lab;
mod manifests;
mod missing_files;
mod old_tests;
mod probes;
mod questions;
mod reporting;
mod roles;
pub mod runner;
mod special_casing;
mod syntax;
mod test_edits;
mod trials;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
pub use change::FileVersions;
use lab::CheckResult;
use serde::Deserialize;

use crate::formats::config::ProjectCheck;
use crate::model::{Proof, TrialKind};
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
    /// Globs for the JUnit XML files that the check writes.
    pub results: Vec<String>,
    /// For all probes together. Without it, the check's own time decides.
    pub probe_seconds: Option<u32>,
}

impl Default for ProofSettings {
    fn default() -> Self {
        Self {
            automatic: true,
            tests: Vec::new(),
            borrow: Vec::new(),
            setup: String::new(),
            timeout_seconds: 600,
            results: Vec::new(),
            probe_seconds: None,
        }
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
            results: [&self.results[..], &project.results].concat(),
            probe_seconds: project.probe_seconds.or(self.probe_seconds),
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
    /// Then a change of only prose, comments or tests is a doubt.
    pub must_change_code: bool,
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
    /// The latest trials that passed, by tree and command. A failure may be the machine's, so it is not remembered.
    passes: Mutex<VecDeque<(TrialKey, Arc<CheckResult>)>>,
}

/// The tree's digest, the set-up command, the check and its reports.
type TrialKey = [String; 4];

impl Bench {
    pub fn set_cancelled(&self, is_cancelled: bool) {
        self.is_cancelled.store(is_cancelled, Ordering::Relaxed);
    }

    pub fn forget(&self) {
        if let Ok(mut passes) = self.passes.lock() {
            passes.clear();
        }
    }

    fn recall(&self, key: &TrialKey) -> Option<Arc<CheckResult>> {
        self.passes.lock().ok()?.iter().find(|(known, _)| known == key).map(|(_, result)| result.clone())
    }

    fn remember(&self, key: TrialKey, result: Arc<CheckResult>) {
        const MOST_REMEMBERED: usize = 12;
        if let Ok(mut passes) = self.passes.lock() {
            passes.retain(|(known, _)| *known != key);
            passes.push_front((key, result));
            passes.truncate(MOST_REMEMBERED);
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
    /// The function with this name.
    Probing(String),
}

pub fn prove(job: &ProofJob, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Proof {
    questions::ask(job, bench, progress).unwrap_or_else(|error| Proof::unknown(&job.command, format!("{error:#}")))
}
