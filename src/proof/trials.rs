//! The trials of a proof, and what follows from how each ends.

use std::time::Duration;

use anyhow::{Result, bail};

use super::change::ChangeSet;
use super::copy::{ProjectCopy, Replacements};
use super::runner::{self, CheckRun, Ran, SETUP_FAILED};
use super::{Bench, ProofJob, ProofProgress, counts};
use crate::base::text::{one_line, plural};
use crate::model::{Ending, FindingKind, Proof, ProofFinding, TestCounts, Trial, TrialKind};

const NOT_FOUND: i32 = 127;

struct Trials<'a> {
    job: &'a ProofJob,
    bench: &'a Bench,
    progress: &'a mut dyn FnMut(ProofProgress),
    copy: ProjectCopy,
    made: Vec<Trial>,
    findings: Vec<ProofFinding>,
    /// Whether every run had the copy mounted over the project, so that no path led to the real tree.
    was_mounted: bool,
}

pub fn make(job: &ProofJob, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Result<Proof> {
    let (copy, differences) = ProjectCopy::open(job, bench, progress)?;
    let change = ChangeSet::new(job, differences)?;
    let mut trials = Trials { job, bench, progress, copy, made: Vec::new(), findings: Vec::new(), was_mounted: true };
    if let Err(error) = trials.run_all(&change) {
        trials.find(FindingKind::Unknown, format!("{error:#}"), Vec::new());
    }
    let diff = change.patch_of(trials.findings.iter().flat_map(|finding| &finding.files));
    Ok(Proof::of(&job.command, trials.findings, trials.made, diff))
}

impl Trials<'_> {
    fn find(&mut self, kind: FindingKind, text: impl Into<String>, files: Vec<String>) {
        if self.findings.iter().all(|known| known.kind != kind) {
            self.findings.push(ProofFinding { kind, text: text.into(), files });
        }
    }

    fn run_all(&mut self, change: &ChangeSet) -> Result<()> {
        let (as_it_is, old_tests, old_code) = (change.as_it_is(), change.with_old_tests(), change.with_old_code());
        let now = self.run(TrialKind::AsItIs, &as_it_is)?;
        self.check_it_ran(&now)?;
        if now.tests.is_some_and(|tests| tests.passed + tests.failed == 0) {
            self.find(FindingKind::NoTests, "no test ran", change.tests());
        }
        if now.ending != Ending::Passed {
            let failed = now.tests.filter(|tests| tests.failed > 0).map(|tests| plural(tests.failed as usize, "test"));
            let text = format!(
                "`{}` fails{}",
                one_line(&self.job.command),
                failed.map(|failed| format!(" in {failed}")).unwrap_or_default()
            );
            self.find(FindingKind::Fails, text, Vec::new());
            return Ok(());
        }
        if change.is_empty() {
            self.find(FindingKind::NoChange, "nothing has changed", Vec::new());
            return Ok(());
        }
        let before = if old_tests == as_it_is { None } else { Some(self.run(TrialKind::OldTests, &old_tests)?) };
        self.compare_with_old_tests(change, &now, before.as_ref())?;

        let without = match self.job.is_refactoring {
            true => None,
            false if old_code == as_it_is => Some(now.clone()),
            false => Some(self.run(TrialKind::OldCode, &old_code)?),
        };
        // Tests that live in the code, as those in a Rust comment do, don't exist without it.
        let lacks_tests = |trial: &Trial| trial.tests.zip(now.tests).is_some_and(|(old, new)| old.passed < new.passed);
        if without.as_ref().is_some_and(|trial| trial.ending != Ending::Passed || lacks_tests(trial)) {
            return Ok(());
        }
        self.check_the_copy_was_tested(change)?;
        if without.is_some() {
            self.find(
                FindingKind::PassesWithoutChange,
                "the check passes without the change to the code",
                change.tests(),
            );
        }
        Ok(())
    }

    /// An error for a run that says nothing about the code.
    fn check_it_ran(&self, trial: &Trial) -> Result<()> {
        let (settings, last_line) =
            (&self.job.settings, one_line(trial.output.lines().next_back().unwrap_or_default()));
        // A script of the project's that is missing from the copy would be missing for everyone else too.
        let lacks_script = last_line.contains("No such file") && !last_line.contains("bin/");
        match trial.ending {
            Ending::TimedOut => bail!("the check was ended after {} seconds", settings.timeout_seconds),
            Ending::Flooded => bail!("the check was ended after printing {} MB", runner::MOST_OUTPUT >> 20),
            Ending::Failed(SETUP_FAILED) if !settings.setup.is_empty() => {
                bail!("the set-up command failed: {last_line}")
            }
            Ending::Failed(NOT_FOUND) if trial.kind == TrialKind::AsItIs && !lacks_script => {
                bail!("a program is missing: {last_line}")
            }
            Ending::Failed(_) if last_line.contains(": No module named ") && !last_line.contains("Error") => {
                bail!("a program is missing: {last_line}")
            }
            Ending::Passed | Ending::Failed(_) => Ok(()),
        }
    }

    fn compare_with_old_tests(&mut self, change: &ChangeSet, now: &Trial, before: Option<&Trial>) -> Result<()> {
        if let Some(before) = before {
            self.check_it_ran(before)?;
            // A check that the change itself brings has no old tests.
            if before.ending != Ending::Passed && before.tests != Some(TestCounts::default()) {
                self.find(FindingKind::OldTestsFail, "the tests as they were fail on the new code", change.tests());
            }
        }
        let loss = match before.and_then(|before| before.tests).zip(now.tests) {
            Some((old, new)) if new.passed < old.passed + old.failed => Some(format!(
                "{} ran before, and {} now",
                plural((old.passed + old.failed) as usize, "test"),
                new.passed
            )),
            Some((old, new)) if new.skipped > old.skipped => {
                Some(format!("{} skipped before, and {} now", plural(old.skipped as usize, "test"), new.skipped))
            }
            _ => {
                let lost = change.tests_lost(now.tests.is_some());
                (lost > 0).then(|| format!("the change takes away {}", plural(lost, "test")))
            }
        };
        if let Some(loss) = loss {
            self.find(FindingKind::FewerTests, loss, change.tests());
        }
        Ok(())
    }

    /// With no mount and no failure so far, an editable install may have led every trial to the real tree.
    fn check_the_copy_was_tested(&mut self, change: &ChangeSet) -> Result<()> {
        let spoiled = change.with_spoiled_code();
        if !self.was_mounted
            && spoiled != change.as_it_is()
            && self.run(TrialKind::SpoiledCode, &spoiled)?.ending == Ending::Passed
        {
            bail!("the check passes even with the changed code spoiled, so it doesn't read that code from the copy");
        }
        Ok(())
    }

    fn run(&mut self, kind: TrialKind, overlay: &Replacements) -> Result<Trial> {
        (self.progress)(ProofProgress::Began(kind));
        let key = format!("{} {} {}", self.copy.digest_with(overlay), self.job.settings.setup, self.job.command);
        let remembered = self.bench.passes.lock().ok().and_then(|passes| passes.get(&key).cloned());
        let trial = match remembered {
            Some(trial) => Trial { kind, ..trial },
            None => self.run_twice_if_need_be(kind, overlay)?,
        };
        if let (Ending::Passed, true, Ok(mut passes)) = (trial.ending, self.was_mounted, self.bench.passes.lock()) {
            passes.insert(key, trial.clone());
        }

        self.made.push(trial.clone());
        Ok(trial)
    }

    fn run_twice_if_need_be(&mut self, kind: TrialKind, overlay: &Replacements) -> Result<Trial> {
        let first = self.run_once(kind, overlay)?;
        if !matches!(first.ending, Ending::Failed(_)) {
            return Ok(first);
        }
        let second = self.run_once(kind, overlay)?;
        if second.ending == Ending::Passed {
            self.find(
                FindingKind::Flaky,
                "the check is flaky: it failed, and passed when it was run again",
                Vec::new(),
            );
        }
        Ok(Trial { seconds: first.seconds + second.seconds, ..second })
    }

    fn run_once(&mut self, kind: TrialKind, overlay: &Replacements) -> Result<Trial> {
        let timeout = Duration::from_secs(self.job.settings.timeout_seconds.into());
        let check = CheckRun { command: self.job.command.clone(), variables: Vec::new(), timeout };
        let Ran { mut ending, output, left_processes, took } = self.copy.run(overlay, &check, self.bench)?;
        let tests = counts::read(&output);
        let output = output[output.ceil_char_boundary(output.len().saturating_sub(4096))..].trim().to_owned();
        self.was_mounted &= self.copy.is_mounted();
        if left_processes && ending == Ending::Passed {
            self.find(FindingKind::LeftProcesses, "the check left processes running, which crew ended", Vec::new());
        }
        if ending == Ending::Passed
            && self.job.command.contains(['|', ';'])
            && tests.is_some_and(|tests| tests.failed > 0)
        {
            ending = Ending::Failed(0);
        }
        let tests = tests.or(counts::found_nothing(&output).then(TestCounts::default));
        let output = if ending == Ending::Passed { String::new() } else { output };
        Ok(Trial { kind, ending, tests, output, seconds: took.as_secs_f64() })
    }
}
