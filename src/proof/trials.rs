//! Makes a proof's trials: each at most once, and with a second try if it fails unexpectedly.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::ProofProgress;
use super::copy::Replacements;
use super::lab::{CheckResult, Lab};
use super::reporting::TestSelection;
use super::runner::{MOST_OUTPUT, SETUP_FAILED};
use super::test_edits::TestEdits;
use crate::base::text::one_line;
use crate::formats::results::TestId;
use crate::model::{Ending, FindingKind, Proof, ProofFinding, Trial, TrialKind};

const NOT_FOUND: i32 = 127;

pub struct Trials<'a> {
    pub lab: Lab<'a>,
    pub edits: &'a TestEdits<'a>,
    pub progress: &'a mut dyn FnMut(ProofProgress),
    /// Tests that failed before the change, or that failed once and then passed.
    pub unreliable: HashSet<TestId>,
    /// As far as it has come.
    pub proof: Proof,
    /// By the digest of the tree, so that two trials that can't differ are one run.
    results: HashMap<u64, Arc<CheckResult>>,
}

impl<'a> Trials<'a> {
    pub fn new(lab: Lab<'a>, edits: &'a TestEdits<'a>, progress: &'a mut dyn FnMut(ProofProgress)) -> Self {
        let proof = Proof { command: lab.job.command.clone(), ..Proof::default() };
        Self { lab, edits, progress, unreliable: HashSet::new(), proof, results: HashMap::new() }
    }

    pub fn find(&mut self, finding: ProofFinding) {
        if !self.proof.findings.contains(&finding) {
            self.proof.findings.push(finding);
        }
    }

    /// How long a run takes once its build is warm. The first may have built everything from nothing.
    pub fn usual_time(&self) -> Duration {
        let later = self.proof.trials.iter().skip(1).filter(|trial| trial.ending == Ending::Passed);
        let slowest = later.map(|trial| trial.seconds).reduce(f64::max);
        Duration::from_secs_f64(slowest.or(self.proof.trials.first().map(|first| first.seconds)).unwrap_or_default())
    }

    pub fn run(&mut self, kind: TrialKind, files: &Replacements) -> Result<Arc<CheckResult>> {
        let (job, digest) = (self.lab.job, self.lab.copy.digest_with(files));
        let key = [digest.to_string(), job.settings.setup.clone(), job.command.clone(), job.settings.results.join(",")];
        let result = match self.results.get(&digest).cloned().or_else(|| self.lab.bench.recall(&key)) {
            Some(result) => result,
            None => Arc::new(self.run_twice_if_need_be(kind, files)?),
        };
        if result.ending == Ending::Passed && self.lab.copy.is_mounted() {
            self.lab.bench.remember(key, result.clone());
        }
        self.results.insert(digest, result.clone());
        if self.proof.trials.iter().all(|trial| trial.kind != kind) {
            let output = if result.ending == Ending::Passed { String::new() } else { result.output.clone() };
            let (ending, tests, seconds) = (result.ending, result.tests.counts(), result.took.as_secs_f64());
            self.proof.trials.push(Trial { kind, ending, tests, output, seconds });
        }
        if matches!(kind, TrialKind::AsItIs | TrialKind::OldTests) {
            self.check_it_ran(kind, &result)?;
        }
        Ok(result)
    }

    fn run_twice_if_need_be(&mut self, kind: TrialKind, files: &Replacements) -> Result<CheckResult> {
        let first = self.run_once(kind, files)?;
        let is_expected =
            |id: &TestId| self.unreliable.contains(id) || (kind == TrialKind::OldCode && self.edits.touches(id));
        let is_explained = match kind {
            TrialKind::Base | TrialKind::SpoiledCode => true,
            TrialKind::OldCode if first.tests.failed_to_build => true,
            _ => first.tests.failures().next().is_some() && first.tests.failures().all(|test| is_expected(&test.id)),
        };
        if !matches!(first.ending, Ending::Failed(_)) || is_explained {
            return Ok(first);
        }
        let second = self.run_once(kind, files)?;
        if second.ending == Ending::Passed {
            let failed: Vec<&TestId> = first.tests.failures().map(|test| &test.id).collect();
            let text = "the check is flaky: it failed, and passed when it was run again from a clean copy";
            self.find(ProofFinding::about_tests(FindingKind::Flaky, text, &failed));
            self.unreliable.extend(failed.into_iter().cloned());
        }
        Ok(second)
    }

    fn run_once(&mut self, kind: TrialKind, files: &Replacements) -> Result<CheckResult> {
        (self.progress)(ProofProgress::Began(kind));
        let mut timeout = Duration::from_secs(self.lab.job.settings.timeout_seconds.into());
        // What the change mends may be a hang.
        if let (TrialKind::Base | TrialKind::OldCode, Some(first)) = (kind, self.proof.trials.first()) {
            timeout = timeout.min(Duration::from_secs_f64(60.0 + 10.0 * first.seconds));
        }
        let result = self.lab.run(files, &TestSelection::default(), timeout)?;
        if result.left_processes && result.ending == Ending::Passed {
            let text = "the check left processes running, which crew ended";
            self.find(ProofFinding::new(FindingKind::LeftProcesses, text));
        }
        Ok(result)
    }

    /// An error for a run that says nothing about the code.
    fn check_it_ran(&self, kind: TrialKind, result: &CheckResult) -> Result<()> {
        let settings = &self.lab.job.settings;
        let last_line = one_line(result.output.lines().next_back().unwrap_or_default());
        // A script of the project's that is missing from the copy would be missing for everyone else too.
        let lacks_script = last_line.contains("No such file") && !last_line.contains("bin/");
        ensure!(!result.tests.was_cached, "the runner gave a cached result; give `go test` the flag -count=1");
        match result.ending {
            Ending::TimedOut => bail!("the check was ended after {} seconds", settings.timeout_seconds),
            Ending::Flooded => bail!("the check was ended after printing {} MB", MOST_OUTPUT >> 20),
            Ending::Failed(SETUP_FAILED) if !settings.setup.is_empty() => {
                bail!("the set-up command failed: {last_line}")
            }
            Ending::Failed(NOT_FOUND) if kind == TrialKind::AsItIs && !lacks_script => {
                bail!("a program is missing: {last_line}")
            }
            Ending::Failed(_) if last_line.contains(": No module named ") && !last_line.contains("Error") => {
                bail!("a program is missing: {last_line}")
            }
            Ending::Passed if kind == TrialKind::AsItIs && !settings.results.is_empty() && !result.has_reports => {
                bail!("the check wrote no results to {}", settings.results.join(" or "))
            }
            Ending::Passed | Ending::Failed(_) => Ok(()),
        }
    }
}
