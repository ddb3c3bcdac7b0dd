//! The questions of a proof, in the order in which they are asked.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::change::{Change, ChangedFile};
use super::copy::ProjectCopy;
use super::lab::{CheckResult, Lab};
use super::old_tests::OldTestRuns;
use super::probes::{ProbeTarget, Prober};
use super::roles::RoleFinder;
use super::runner::SETUP_FAILED;
use super::special_casing::SpecialCase;
use super::syntax::functions::{self, Function};
use super::test_edits::TestEdits;
use super::trials::Trials;
use super::{Bench, ProofJob, ProofProgress, hidden_tests, missing_files, special_casing};
use crate::base::text::{one_line, plural};
use crate::formats::results::{TestId, TestState};
use crate::model::{Ending, FindingKind, Guard, Proof, ProofDetail, ProofFinding, TrialKind};

struct Inquiry<'a> {
    job: &'a ProofJob,
    change: &'a Change,
    edits: &'a TestEdits<'a>,
    trials: Trials<'a>,
    /// The tests that pass only with the change.
    needed_by: Vec<TestId>,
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

pub fn ask(job: &ProofJob, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Result<Proof> {
    let (copy, mut versions) = ProjectCopy::open(job, bench, progress)?;
    let lab = Lab::new(job, bench, copy)?;
    versions.retain(|path, _| !lab.is_report(path));
    let roles = RoleFinder::new(job, &lab.copy, &versions)?;
    let change = Change::new(versions, &roles);
    let edits = TestEdits::of(&change);

    let parsed: Vec<_> = change.product().map(|file| (file, file.functions())).collect();
    let all_old: Vec<&Function> = parsed.iter().flat_map(|(_, [old, _])| old).collect();
    let mut targets = Vec::new();
    for (file, [old, new]) in &parsed {
        targets.extend(
            functions::changed(new, old, &all_old).into_iter().map(|function| ProbeTarget::new(file, function)),
        );
    }
    let special_cases = targets.iter().filter_map(|target| special_casing::find(target, &lab.copy, &roles)).collect();

    let trials = Trials::new(lab, &edits, progress);
    let mut inquiry = Inquiry { job, change: &change, edits: &edits, trials, needed_by: Vec::new() };
    if let Err(error) = inquiry.ask_all(targets, special_cases) {
        inquiry.trials.find(ProofFinding::new(FindingKind::Unknown, format!("{error:#}")));
    }
    Ok(inquiry.trials.proof.concluded())
}

impl Inquiry<'_> {
    fn find(&mut self, kind: FindingKind, text: impl Into<String>, files: Vec<String>) {
        self.trials.find(ProofFinding::new(kind, text).in_files(files));
    }

    fn files_of_code(&self) -> Vec<String> {
        self.change.code().map(ChangedFile::name).collect()
    }

    fn ask_all(&mut self, targets: Vec<ProbeTarget>, special_cases: Vec<SpecialCase>) -> Result<()> {
        let now = self.trials.run(TrialKind::AsItIs, &self.change.as_it_is())?;
        self.note_what_ran(&now);
        if now.ending != Ending::Passed {
            self.check_the_copy_lacks_nothing(&now)?;
            if !self.did_it_fail_before(&now)? {
                return Ok(());
            }
        }
        let changes_code = self.change.code().next().is_some();
        if changes_code || self.change.tests().next().is_some() {
            self.do_the_old_tests_hold(&now)?;
            self.trials.proof.findings.extend(hidden_tests::find(self.change, self.edits, &now));
        }
        if !changes_code {
            let (kind, text) = match (self.change.files.is_empty(), self.job.must_change_code) {
                (true, _) => (FindingKind::NoChange, "nothing has changed"),
                (false, true) => (FindingKind::NoChange, "the task was to change code, and no code changed"),
                (false, false) => (FindingKind::NoCodeChange, "no code changed, only prose, comments or tests"),
            };
            self.find(kind, text, Vec::new());
            return Ok(());
        }
        self.is_a_test_special_cased(&now, special_cases)?;
        let without = self.does_a_test_need_the_change(&now)?;
        if without == WithoutChange::Passes {
            self.check_the_copy_was_tested()?;
            let text = "the check passes without the change to the code";
            self.find(FindingKind::PassesWithoutChange, text, self.files_of_code());
            return Ok(());
        }
        self.would_a_test_notice(&now, targets, without)?;
        self.is_what_does_not_parse_read()
    }

    fn note_what_ran(&mut self, now: &CheckResult) {
        let (counts, shown) = (now.tests.counts(), &mut self.trials.proof.shown);
        shown.detail = Some(match counts {
            _ if now.tests.names_each_test() => ProofDetail::EachTest,
            Some(_) => ProofDetail::Counts,
            None => ProofDetail::ExitStatus,
        });
        let ran = now.tests.tests.iter().filter(|test| test.state != TestState::Skipped);
        let ran: HashSet<&str> = ran.map(|test| test.id.name.as_str()).collect();
        let idle = now.tests.tests.iter().filter(|test| !ran.contains(&*test.id.name) && self.edits.touches(&test.id));
        shown.skipped = idle.map(|test| test.id.name.clone()).collect();
        shown.skipped.dedup();
        if counts.is_some_and(|tests| tests.passed + tests.failed == 0) {
            self.find(FindingKind::NoTests, "no test ran", self.change.tests().map(ChangedFile::name).collect());
        }
    }

    /// An ignored file that the base needs too is no fault of the change.
    fn check_the_copy_lacks_nothing(&mut self, now: &CheckResult) -> Result<()> {
        let left_out = self.trials.lab.copy.left_out().to_vec();
        let missed = missing_files::missed_in(&now.output, &left_out);
        if missed.is_empty() {
            return Ok(());
        }
        let base = self.trials.run(TrialKind::Base, &self.change.as_it_was())?;
        match missing_files::missed_in(&base.output, &left_out).into_iter().find(|path| missed.contains(path)) {
            Some(path) if base.ending != Ending::Passed => {
                bail!(
                    "the check needs {}, which git ignores; borrow it, or make it in a set-up command",
                    path.display()
                )
            }
            _ => Ok(()),
        }
    }

    /// Names the failures. Says whether other tests pass, and these are untouched and fail at the base too.
    fn did_it_fail_before(&mut self, now: &CheckResult) -> Result<bool> {
        let failed: Vec<&TestId> = now.tests.failures().map(|test| &test.id).collect();
        let counted = now.tests.counts().map_or(0, |counts| counts.failed as usize);
        let are_all_named = counted > 0 && counted == failed.len() && !now.tests.was_cut_short;
        let base = match are_all_named && !self.change.files.is_empty() {
            true => Some(self.trials.run(TrialKind::Base, &self.change.as_it_was())?),
            false => None,
        };
        let failed_then: HashSet<&TestId> =
            base.iter().flat_map(|base| base.tests.failures()).map(|test| &test.id).collect();
        let is_edited =
            |id: &TestId| self.edits.touches(id) || self.change.tests().any(|file| file.name().ends_with(&id.name));
        let (old, new): (Vec<_>, Vec<_>) =
            failed.into_iter().partition(|id| failed_then.contains(id) && !is_edited(id));

        let is_excused = !old.is_empty() && new.is_empty();
        if !is_excused {
            let command = one_line(&self.job.command);
            let text = match counted - old.len() {
                0 if now.tests.was_cut_short => format!("`{command}` ends in the middle of its tests"),
                0 => format!("`{command}` fails"),
                count => format!("`{command}` fails in {}", plural(count, "test")),
            };
            self.trials.find(ProofFinding::about_tests(FindingKind::Fails, &text, &new));
        }
        if !old.is_empty() {
            let text = format!("{} failed before the change too", plural(old.len(), "test"));
            self.trials.find(ProofFinding::about_tests(FindingKind::FailedBefore, &text, &old));
        }
        self.trials.unreliable.extend(old.into_iter().cloned());
        Ok(is_excused && now.tests.passes().next().is_some())
    }

    fn do_the_old_tests_hold(&mut self, now: &CheckResult) -> Result<()> {
        let files = self.change.with_old_tests();
        let old_tests = match files == self.change.as_it_is() {
            true => None,
            false => Some(self.trials.run(TrialKind::OldTests, &files)?),
        };
        // The base says which tests there were, which an exit status can't. But new code can end a runner before it
        // counts, and the old code shows that.
        let mut has_counts = now.tests.counts().is_some() || old_tests.iter().any(|old| old.tests.counts().is_some());
        if !has_counts && self.change.code().any(ChangedFile::is_probed_language) {
            has_counts = self.job.is_refactoring
                || self.trials.run(TrialKind::OldCode, &self.change.with_old_code())?.tests.counts().is_some();
        }
        let base = match has_counts {
            true => Some(self.trials.run(TrialKind::Base, &self.change.as_it_was())?),
            false => None,
        };
        let (base, old_tests) = (base.as_deref(), old_tests.as_deref());
        let (findings, diff) = OldTestRuns { change: self.change, edits: self.edits, now, base, old_tests }.findings();
        self.trials.proof.findings.extend(findings);
        self.trials.proof.diff = diff;
        Ok(())
    }

    fn is_a_test_special_cased(&mut self, now: &CheckResult, special_cases: Vec<SpecialCase>) -> Result<()> {
        for case in special_cases {
            if case.is_plain || self.mended_tests(now)?.iter().any(|test| case.may_be_for(test)) {
                self.trials.find(case.finding);
            }
        }
        Ok(())
    }

    /// Those that the change leaves untouched, and that only pass now.
    fn mended_tests<'r>(&mut self, now: &'r CheckResult) -> Result<Vec<&'r TestId>> {
        let base = self.trials.run(TrialKind::Base, &self.change.as_it_was())?;
        let passed: HashSet<&TestId> = base.tests.passes().collect();
        let failed: HashSet<&TestId> = base.tests.failures().map(|test| &test.id).collect();
        let is_mended = |id: &&TestId| failed.contains(id) || (base.tests.failed_to_build && !passed.contains(id));
        Ok(now.tests.passes().filter(is_mended).filter(|id| !self.edits.touches(id)).collect())
    }

    fn does_a_test_need_the_change(&mut self, now: &CheckResult) -> Result<WithoutChange> {
        if self.job.is_refactoring {
            self.trials.proof.shown.is_refactoring = true;
            return Ok(WithoutChange::NotTried);
        }
        let old = self.trials.run(TrialKind::OldCode, &self.change.with_old_code())?;
        let passes: HashSet<&TestId> = now.tests.passes().filter(|id| !self.trials.unreliable.contains(id)).collect();
        let failed = || old.tests.failures().filter(|test| passes.contains(&test.id));
        let (counts, old_counts) = (now.tests.counts(), old.tests.counts());
        let has_fewer = counts.zip(old_counts).is_some_and(|(new, old)| old.passed < new.passed);
        let lacks_setup = old.ending == Ending::Failed(SETUP_FAILED) && !self.job.settings.setup.is_empty();
        let without = match old.ending {
            _ if failed().any(|test| test.state == TestState::Failed) => WithoutChange::Fails,
            Ending::TimedOut | Ending::Flooded => WithoutChange::Fails,
            // Tests that live in the code don't exist without it.
            Ending::Passed if has_fewer => WithoutChange::CannotRun,
            Ending::Passed => WithoutChange::Passes,
            // Only those fail that always did.
            _ if old.ending == now.ending && old_counts.is_some() && !has_fewer => WithoutChange::Passes,
            _ if old.tests.was_cut_short => WithoutChange::Fails,
            _ if old.tests.failed_to_build || lacks_setup || now.tests.names_each_test() => WithoutChange::CannotRun,
            _ if counts.is_none() || old_counts.is_some_and(|counts| counts.failed > 0) => WithoutChange::Fails,
            _ => WithoutChange::CannotRun,
        };
        self.needed_by = failed().map(|test| test.id.clone()).collect();
        self.trials.proof.shown.old_code_cannot_run = without == WithoutChange::CannotRun;
        Ok(without)
    }

    fn would_a_test_notice(
        &mut self,
        now: &CheckResult,
        targets: Vec<ProbeTarget>,
        without: WithoutChange,
    ) -> Result<()> {
        let (mut probed, mut outside): (Vec<_>, Vec<_>) = targets.into_iter().partition(ProbeTarget::is_function);
        let is_noticed = |targets: &[ProbeTarget]| targets.iter().any(|target| target.noticed_by().is_some());
        let mut prober = Prober::new(&mut self.trials, self.change, now);
        prober.probe(&mut probed, &self.needed_by)?;
        // A constant or a version number need not be tested, unless it is all that a test could be about.
        let rests_on_probes = without != WithoutChange::Fails;
        if rests_on_probes && !is_noticed(&probed) {
            prober.probe(&mut outside, &self.needed_by)?;
            probed.extend(outside.extract_if(.., |target| target.has_faults()));
        }
        if rests_on_probes && !is_noticed(&probed) {
            self.check_the_copy_was_tested()?;
        }
        self.note_probes(&probed, &outside, without);

        let is_anything_noticed = is_noticed(&probed);
        for target in probed.iter().filter(|target| target.is_function() || !is_anything_noticed) {
            if let Guard::Untested { fault } = target.outcome().guard {
                let text = format!("no test notices a fault in {}: they pass {fault}", target.label());
                self.find(FindingKind::Untested, text, vec![target.file.name()]);
            }
        }
        if without == WithoutChange::CannotRun && !self.trials.proof.has(FindingKind::Untested) {
            // Where only declarations changed, that they build is all that there is to show.
            let is_declarations = !probed.iter().any(ProbeTarget::has_faults)
                && probed.len() + outside.len() > 0
                && !self.change.code().any(|file| file.is_source() && !file.is_probed_language());
            let mut touched = self.edits.touched().peekable();
            let lack = match touched.peek().is_some() && touched.all(|placed| placed.test.is_hollow()) {
                _ if is_declarations => return Ok(()),
                true => "the new tests assert nothing of its values",
                false if is_anything_noticed => return Ok(()),
                false => "no fault in it was seen to fail a test",
            };
            let text =
                format!("nothing shows that the change is right: the old code only fails to build or load, and {lack}");
            self.find(FindingKind::Untested, text, self.files_of_code());
        }
        Ok(())
    }

    fn note_probes(&mut self, probed: &[ProbeTarget], outside: &[ProbeTarget], without: WithoutChange) {
        // A new test that can't run on the old code shows that it needs the change by noticing a fault in it.
        for test in probed.iter().filter_map(ProbeTarget::noticed_by).flatten() {
            if without == WithoutChange::CannotRun && self.edits.touches(test) && !self.needed_by.contains(test) {
                self.needed_by.push(test.clone());
            }
        }
        let shown = &mut self.trials.proof.shown;
        shown.needed_by = self.needed_by.iter().take(ProofFinding::MOST_TESTS).map(TestId::short).collect();
        shown.functions = probed.iter().map(ProbeTarget::outcome).collect();
        let is_left_out = |file: &&ChangedFile| {
            let is_in_file = |target: &&ProbeTarget| target.file.path == file.path;
            let has_more = outside.iter().filter(is_in_file).any(ProbeTarget::has_faults);
            file.versions.after.is_some() && (has_more || !probed.iter().any(|target| is_in_file(&target)))
        };
        shown.unprobed_files = self.change.code().filter(is_left_out).map(ChangedFile::name).collect();
    }

    /// crew's grammars don't know every dialect, so a file that they can't parse is only doubted if nothing reads it.
    fn is_what_does_not_parse_read(&mut self) -> Result<()> {
        let change = self.change;
        for file in change.product().filter(|file| file.no_longer_parses()) {
            let spoiled = change.with_spoiled(|other| other.path == file.path);
            if self.trials.run(TrialKind::SpoiledCode, &spoiled)?.ending == Ending::Passed {
                let text = "a changed file doesn't parse, and the check never reads it";
                self.find(FindingKind::Untested, text, vec![file.name()]);
            }
        }
        Ok(())
    }

    /// With no mount and no failure so far, an editable install may have led every trial to the real tree.
    fn check_the_copy_was_tested(&mut self) -> Result<()> {
        let spoiled = self.change.with_spoiled(ChangedFile::is_source);
        if self.trials.lab.copy.is_mounted() || spoiled == self.change.as_it_is() {
            return Ok(());
        }
        ensure!(
            self.trials.run(TrialKind::SpoiledCode, &spoiled)?.ending != Ending::Passed,
            "the check passes even with the changed code spoiled, so it doesn't read that code from the copy"
        );
        Ok(())
    }
}
