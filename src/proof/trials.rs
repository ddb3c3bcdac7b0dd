//! The questions of a proof, in the order in which they are asked, and the trial that answers each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::change::{Change, ChangedFile};
use super::copy::{ProjectCopy, Replacements};
use super::lab::{CheckResult, Lab};
use super::old_tests::OldTestRuns;
use super::probes::{ProbeTarget, Prober, time_allowed};
use super::reporting::TestSelection;
use super::roles::{ChangedRole, RoleFinder};
use super::runner::{MOST_OUTPUT, SETUP_FAILED};
use super::syntax::functions::{self, ChangedFunction, Function};
use super::test_edits::TestEdits;
use super::{Bench, ProofJob, ProofProgress, special_casing};
use crate::base::text::{one_line, plural};
use crate::formats::results::{TestId, TestState};
use crate::model::{Ending, FindingKind, Guard, Proof, ProofDetail, ProofFinding, Trial, TrialKind};

const NOT_FOUND: i32 = 127;
/// Code that is no part of the product.
const ASIDE_FOLDERS: [&str; 7] = ["examples", "example", "benches", "benchmark", "benchmarks", "docs", "fuzz"];

struct Trials<'a> {
    lab: Lab<'a>,
    change: &'a Change,
    edits: &'a TestEdits<'a>,
    progress: &'a mut dyn FnMut(ProofProgress),
    /// By the digest of the tree, so that two trials that can't differ are one run.
    results: HashMap<u64, Arc<CheckResult>>,
    /// Tests that failed before the change, or that failed once and then passed.
    unreliable: HashSet<TestId>,
    proof: Proof,
}

/// What the new tests did on the old code.
#[derive(Clone, Copy, PartialEq)]
enum WithoutChange {
    /// A test ran, and failed.
    Fails,
    /// They couldn't be built or imported, or don't exist without the change.
    CannotRun,
    Passes,
    /// It is a refactoring.
    NotTried,
}

type FileFunction<'a> = (&'a ChangedFile, ChangedFunction<'a>);

pub fn make(job: &ProofJob, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Result<Proof> {
    let (copy, mut versions) = ProjectCopy::open(job, bench, progress)?;
    let lab = Lab::new(job, bench, copy)?;
    versions.retain(|path, _| !lab.is_report(path));
    let roles = RoleFinder::new(job, &lab.copy, &versions)?;
    let change = Change::new(versions, &roles);
    let edits = TestEdits::of(&change);

    let is_product = |file: &&ChangedFile| {
        file.role == ChangedRole::Code
            && !file.path.iter().next().is_some_and(|top| ASIDE_FOLDERS.iter().any(|aside| top == *aside))
    };
    let code: Vec<&ChangedFile> = change.code().filter(is_product).collect();
    let parsed: Vec<[Vec<Function>; 2]> = code
        .iter()
        .map(|file| file.syntax.each_ref().map(|syntax| syntax.iter().flat_map(functions::functions).collect()))
        .collect();
    let all_old: Vec<&Function> = parsed.iter().flat_map(|[old, _]| old).collect();
    let mut changed: Vec<FileFunction> = Vec::new();
    for (file, [old, new]) in code.iter().zip(&parsed) {
        changed.extend(functions::changed(new, old, &all_old).into_iter().map(|function| (*file, function)));
    }
    // If time is short, it goes to the functions that no old test can know.
    changed.sort_by_key(|(_, function)| function.before.is_some());
    let special_cases =
        changed.iter().filter_map(|(file, function)| special_casing::find(file, function, &lab.copy, &roles));
    let special_cases = special_cases.collect();

    let proof = Proof { command: job.command.clone(), ..Proof::default() };
    let (results, unreliable) = Default::default();
    let mut trials = Trials { lab, change: &change, edits: &edits, progress, results, unreliable, proof };
    if let Err(error) = trials.ask_all(&changed, special_cases) {
        trials.find(ProofFinding::new(FindingKind::Unknown, format!("{error:#}")));
    }
    Ok(trials.proof.concluded())
}

impl Trials<'_> {
    fn find(&mut self, finding: ProofFinding) {
        if !self.proof.findings.contains(&finding) {
            self.proof.findings.push(finding);
        }
    }

    fn ask_all(&mut self, changed: &[FileFunction], special_cases: Vec<ProofFinding>) -> Result<()> {
        let now = self.run(TrialKind::AsItIs, &self.change.as_it_is())?;
        self.check_it_ran(TrialKind::AsItIs, &now)?;
        if !self.does_it_work(&now)? {
            return Ok(());
        }
        if self.change.files.is_empty() {
            self.find(ProofFinding::new(FindingKind::NoChange, "nothing has changed"));
            return Ok(());
        }
        let changes_code = self.change.code().next().is_some();
        if changes_code || self.change.tests().next().is_some() {
            self.do_the_old_tests_hold(&now)?;
        }
        if !changes_code {
            self.find(match self.lab.job.must_change_code {
                true => ProofFinding::new(FindingKind::NoChange, "the task was to change code, and no code changed"),
                false => ProofFinding::new(FindingKind::NoCodeChange, "no code changed, only prose, comments or tests"),
            });
            return Ok(());
        }
        self.proof.findings.extend(special_cases);
        let (without, needed_by) = self.does_a_test_need_the_change(&now)?;
        if without == WithoutChange::Passes {
            self.check_the_copy_was_tested()?;
            let finding =
                ProofFinding::new(FindingKind::PassesWithoutChange, "the check passes without the change to the code");
            self.find(finding.in_files(self.change.code().map(ChangedFile::name)));
            return Ok(());
        }
        self.would_a_test_notice(&now, changed, without, needed_by)
    }

    /// Says whether there is anything more to ask.
    fn does_it_work(&mut self, now: &CheckResult) -> Result<bool> {
        let counts = now.tests.counts();
        self.proof.shown.detail = Some(match counts {
            _ if now.tests.names_each_test() => ProofDetail::EachTest,
            Some(_) => ProofDetail::Counts,
            None => ProofDetail::ExitStatus,
        });
        if counts.is_some_and(|tests| tests.passed + tests.failed == 0) {
            let files = self.change.tests().map(ChangedFile::name);
            self.find(ProofFinding::new(FindingKind::NoTests, "no test ran").in_files(files));
        }
        let is_idle = |name: &&String| !now.tests.passes().any(|id| id.name == **name);
        let skipped =
            now.tests.tests.iter().filter(|test| test.state == TestState::Skipped && self.edits.touches(&test.id));
        let mut skipped: Vec<String> = skipped.map(|test| &test.id.name).filter(is_idle).cloned().collect();
        skipped.dedup();
        self.proof.shown.skipped = skipped;
        if now.ending == Ending::Passed {
            return Ok(true);
        }

        let failed: Vec<&TestId> = now.tests.failures().map(|test| &test.id).collect();
        let are_all_named = counts.is_some_and(|counts| counts.failed as usize == failed.len() && counts.failed > 0);
        let mut old = Vec::new();
        if are_all_named && !now.tests.was_cut_short && !self.change.files.is_empty() {
            let base = self.run(TrialKind::Base, &self.change.as_it_was())?;
            let failed_then: HashSet<&TestId> = base.tests.failures().map(|test| &test.id).collect();
            let is_edited =
                |id: &TestId| self.edits.touches(id) || self.change.tests().any(|file| file.name().ends_with(&id.name));
            old = failed.iter().copied().filter(|id| failed_then.contains(id) && !is_edited(id)).collect();
        }
        let new: Vec<&TestId> = failed.iter().copied().filter(|id| !old.contains(id)).collect();
        let command = one_line(&self.lab.job.command);
        if old.is_empty() || !new.is_empty() {
            let text = match counts.map_or(0, |counts| counts.failed as usize - old.len()) {
                0 if now.tests.was_cut_short => format!("`{command}` ends in the middle of its tests"),
                0 => format!("`{command}` fails"),
                count => format!("`{command}` fails in {}", plural(count, "test")),
            };
            self.find(ProofFinding::about_tests(FindingKind::Fails, &text, &new));
        }
        if !old.is_empty() {
            let text = format!("{} failed before the change too", plural(old.len(), "test"));
            self.find(ProofFinding::about_tests(FindingKind::FailedBefore, &text, &old));
        }
        self.unreliable.extend(old.iter().copied().cloned());
        Ok(!old.is_empty() && new.is_empty())
    }

    fn do_the_old_tests_hold(&mut self, now: &CheckResult) -> Result<()> {
        let files = self.change.with_old_tests();
        let mut old_tests = None;
        if files != self.change.as_it_is() {
            let result = self.run(TrialKind::OldTests, &files)?;
            self.check_it_ran(TrialKind::OldTests, &result)?;
            old_tests = Some(result);
        }
        // The base says which tests there were, and an exit status can't tell that.
        let is_readable = |result: &CheckResult| result.tests.counts().is_some();
        let may_have_been_readable =
            self.change.code().any(|file| file.syntax[0].is_some() && !file.name().ends_with(".sh"));
        let base = match is_readable(now) || old_tests.as_deref().is_some_and(is_readable) || may_have_been_readable {
            true => Some(self.run(TrialKind::Base, &self.change.as_it_was())?),
            false => None,
        };
        let runs = OldTestRuns {
            change: self.change,
            edits: self.edits,
            now,
            base: base.as_deref(),
            old_tests: old_tests.as_deref(),
        };
        let (findings, diff) = runs.findings();
        self.proof.findings.extend(findings);
        self.proof.diff = diff;
        Ok(())
    }

    /// Also returns the tests that pass only with the change.
    fn does_a_test_need_the_change(&mut self, now: &CheckResult) -> Result<(WithoutChange, Vec<TestId>)> {
        if self.lab.job.is_refactoring {
            self.proof.shown.is_refactoring = true;
            return Ok((WithoutChange::NotTried, Vec::new()));
        }
        let old = self.run(TrialKind::OldCode, &self.change.with_old_code())?;
        let passes: HashSet<&TestId> = now.tests.passes().filter(|id| !self.unreliable.contains(id)).collect();
        let failed = || old.tests.failures().filter(|test| passes.contains(&test.id));
        let (counts, old_counts) = (now.tests.counts(), old.tests.counts());
        let has_fewer = counts.zip(old_counts).is_some_and(|(new, old)| old.passed < new.passed);
        let has_set_up = old.ending != Ending::Failed(SETUP_FAILED) || self.lab.job.settings.setup.is_empty();
        let without = match old.ending {
            _ if failed().any(|test| test.state == TestState::Failed) => WithoutChange::Fails,
            Ending::TimedOut | Ending::Flooded => WithoutChange::Fails,
            // Tests that live in the code don't exist without it.
            _ if old.ending == now.ending && !has_fewer && old_counts.is_some() => WithoutChange::Passes,
            Ending::Passed if has_fewer => WithoutChange::CannotRun,
            Ending::Passed => WithoutChange::Passes,
            _ if old.tests.was_cut_short => WithoutChange::Fails,
            _ if old.tests.failed_to_build || !has_set_up || now.tests.names_each_test() => WithoutChange::CannotRun,
            _ if counts.is_none() || old_counts.is_some_and(|counts| counts.failed > 0) => WithoutChange::Fails,
            _ => WithoutChange::CannotRun,
        };
        self.proof.shown.old_code_cannot_run = without == WithoutChange::CannotRun;
        Ok((without, failed().map(|test| test.id.clone()).collect()))
    }

    fn would_a_test_notice(
        &mut self,
        now: &CheckResult,
        changed: &[FileFunction],
        without: WithoutChange,
        mut needed_by: Vec<TestId>,
    ) -> Result<()> {
        let targets = changed.iter().map(|(file, function)| ProbeTarget::new(file, function));
        let (mut functions, mut outside): (Vec<_>, Vec<_>) = targets.partition(ProbeTarget::is_function);
        let deadline = Instant::now() + time_allowed(self.lab.job.settings.probe_seconds, now.took);
        // The first run may have built everything from nothing.
        let later = self.results.values().filter(|result| result.ending == Ending::Passed && result.took != now.took);
        let usual = later.map(|result| result.took).max().unwrap_or(now.took);
        let progress = &mut |name: &str| (self.progress)(ProofProgress::Probing(name.into()));
        let (change, edits, unreliable) = (self.change, self.edits, &self.unreliable);
        let mut prober = Prober { lab: &mut self.lab, change, edits, now, unreliable, usual, deadline, progress };
        prober.probe(&mut functions, &needed_by)?;
        let is_noticed = |targets: &[ProbeTarget]| targets.iter().any(|target| target.noticed_by().is_some());
        // A constant or a version number need not be tested, unless it is all that a test could be about.
        if without == WithoutChange::CannotRun && !is_noticed(&functions) {
            prober.probe(&mut outside, &needed_by)?;
        }
        let was_noticed = is_noticed(&functions) || is_noticed(&outside);
        if without != WithoutChange::Fails && !was_noticed {
            self.check_the_copy_was_tested()?;
        }

        let noticers = functions.iter().chain(&outside).filter_map(ProbeTarget::noticed_by).flatten();
        let is_new = |id: &&TestId| without == WithoutChange::CannotRun && edits.touches(id) && !needed_by.contains(id);
        let mut noticers: Vec<TestId> = noticers.filter(is_new).cloned().collect();
        noticers.sort();
        noticers.dedup();
        needed_by.extend(noticers);
        self.proof.shown.needed_by = needed_by.iter().take(ProofFinding::MOST_TESTS).map(TestId::short).collect();
        self.proof.shown.functions = functions.iter().map(ProbeTarget::outcome).collect();
        let is_probed = |file: &&ChangedFile| {
            let mut own = changed.iter().filter(|(own, _)| own.path == file.path).peekable();
            own.peek().is_some() && own.any(|(_, function)| !function.now.name.is_empty())
        };
        let unprobed = change.code().filter(|file| file.versions.after.is_some() && !is_probed(file));
        self.proof.shown.unprobed_files = unprobed.map(ChangedFile::name).collect();

        let mut doubts = Vec::new();
        for function in &self.proof.shown.functions {
            if let Guard::Untested { fault } = &function.guard {
                let text = format!("no test notices a fault in {}: they pass {fault}", function.name);
                doubts.push(ProofFinding::new(FindingKind::Untested, text).in_files([function.file.clone()]));
            }
        }
        // Where only declarations changed, that they build is all that there is to show.
        let has_more_to_show = functions.iter().chain(&outside).any(ProbeTarget::has_faults)
            || change.code().any(|file| {
                file.syntax[1].is_none()
                    && crate::formats::layout::is_source(&file.path)
                    && file.versions.after.is_some()
            })
            || changed.is_empty();
        let is_hollow = edits.touched().next().is_some() && edits.touched().all(|placed| placed.test.is_hollow());
        if doubts.is_empty() && without == WithoutChange::CannotRun && has_more_to_show && (!was_noticed || is_hollow) {
            let why = if is_hollow {
                "the new tests assert nothing of its values"
            } else {
                "no fault in it was seen to fail a test"
            };
            let text =
                format!("nothing shows that the change is right: the old code only fails to build or load, and {why}");
            doubts.push(ProofFinding::new(FindingKind::Untested, text).in_files(change.code().map(ChangedFile::name)));
        }
        self.proof.findings.extend(doubts);
        self.is_what_does_not_parse_read()
    }

    /// crew's grammars don't know every dialect, so a file that they can't parse is only doubted if nothing reads it.
    fn is_what_does_not_parse_read(&mut self) -> Result<()> {
        let is_broken = |file: &ChangedFile| {
            let [before, after] =
                file.syntax.each_ref().map(|syntax| syntax.as_ref().is_some_and(|syntax| syntax.has_errors()));
            after && !before && file.role == ChangedRole::Code
        };
        let change = self.change;
        for file in change.code().filter(|file| is_broken(file)) {
            let spoiled = change.with_spoiled(|other| other.path == file.path);
            if self.run_once(TrialKind::SpoiledCode, &spoiled)?.ending == Ending::Passed {
                let text = "a changed file doesn't parse, and the check never reads it";
                self.find(ProofFinding::new(FindingKind::Untested, text).in_files([file.name()]));
            }
        }
        Ok(())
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

    /// With no mount and no failure so far, an editable install may have led every trial to the real tree.
    fn check_the_copy_was_tested(&mut self) -> Result<()> {
        let spoiled =
            self.change.with_spoiled(|file| file.syntax[1].is_some() || crate::formats::layout::is_source(&file.path));
        if !self.lab.copy.is_mounted()
            && spoiled != self.change.as_it_is()
            && self.run(TrialKind::SpoiledCode, &spoiled)?.ending == Ending::Passed
        {
            bail!("the check passes even with the changed code spoiled, so it doesn't read that code from the copy");
        }
        Ok(())
    }

    fn run(&mut self, kind: TrialKind, files: &Replacements) -> Result<Arc<CheckResult>> {
        let (job, digest) = (self.lab.job, self.lab.copy.digest_with(files));
        let key = [&digest.to_string(), &job.settings.setup, &job.command, &job.settings.results.join(",")]
            .map(String::clone);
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
            self.find(ProofFinding::new(
                FindingKind::LeftProcesses,
                "the check left processes running, which crew ended",
            ));
        }
        Ok(result)
    }
}
