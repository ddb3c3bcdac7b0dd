//! Whether what was tested before is still tested, and as strictly. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::change::{Change, ChangedFile};
use super::lab::CheckResult;
use super::test_edits::{PlacedTest, TestEdit, TestEdits, patch};
use crate::base::text::{clip, plural};
use crate::formats::results::{TestCounts, TestId, TestState};
use crate::model::{Ending, FindingKind, ProofFinding};

const LONGEST_PATCH: usize = 64 * 1024;

/// The runs that the old tests are judged by.
pub struct OldTestRuns<'a> {
    pub change: &'a Change,
    pub edits: &'a TestEdits<'a>,
    pub now: &'a CheckResult,
    pub base: Option<&'a CheckResult>,
    /// On the new code. `None` if they are the tests as they are.
    pub old_tests: Option<&'a CheckResult>,
}

/// What became of a test that ran before.
#[derive(PartialEq)]
enum TestFate {
    Lost,
    /// What it asserted is asserted under another name.
    Moved,
}

impl OldTestRuns<'_> {
    /// Also returns the old and new lines of the tests in question.
    pub fn findings(&self) -> (Vec<ProofFinding>, String) {
        let mut findings = Vec::new();
        let mut shown: Vec<&TestEdit> = Vec::new();
        let mut needs_files = false;
        let mut name = |kind, text: &str, ids: &[&TestId], findings: &mut Vec<ProofFinding>| {
            let is_one =
                |edit: &&TestEdit| edit.before.as_ref().is_some_and(|old| ids.iter().any(|id| old.answers_to(id)));
            let edits: Vec<&TestEdit> = self.edits.edits.iter().filter(is_one).collect();
            let is_explained = |id: &&TestId| edits.iter().flat_map(|edit| &edit.before).any(|old| old.answers_to(id));
            let is_all_explained = !ids.is_empty() && ids.iter().all(is_explained);
            let files: BTreeSet<String> = match is_all_explained {
                true => edits.iter().flat_map(|edit| &edit.before).map(|old| old.file.name()).collect(),
                false => self.change.tests().map(ChangedFile::name).collect(),
            };
            findings.push(ProofFinding::about_tests(kind, text, ids).in_files(files));
            if kind != FindingKind::MovedTests {
                shown.extend(edits);
                needs_files |= !is_all_explained;
            }
        };
        if let Some(failed) = self.old_failures() {
            name(FindingKind::OldTestsFail, "the tests as they were fail on the new code", &failed, &mut findings);
        }
        let fates = self.fates();
        let with = |fate: TestFate| fates.iter().filter(|(_, own)| *own == fate).map(|(id, _)| *id).collect::<Vec<_>>();
        let (lost, moved) = (with(TestFate::Lost), with(TestFate::Moved));
        if !lost.is_empty() {
            let text = format!(
                "{} that ran before {} now",
                plural(lost.len(), "test"),
                if lost.len() == 1 { "doesn't run" } else { "don't run" }
            );
            name(FindingKind::FewerTests, &text, &lost, &mut findings);
        } else if let Some(text) = self.unnamed_loss() {
            name(FindingKind::FewerTests, &text, &[], &mut findings);
        }
        if !moved.is_empty() {
            name(FindingKind::MovedTests, "renamed or merged, and still asserted", &moved, &mut findings);
        }
        for edit in &self.edits.edits {
            let is_named_already = shown.iter().any(|known| std::ptr::eq(*known, edit));
            let (Some(how), Some(placed)) = (self.edits.weakening(edit, &|test| self.passes_now(test)), edit.either())
            else {
                continue;
            };
            if !is_named_already {
                let finding = ProofFinding::new(FindingKind::WeakerTests, format!("{} {how}", placed.label()));
                findings.push(ProofFinding { tests: vec![placed.label()], ..finding }.in_files([placed.file.name()]));
                shown.push(edit);
            }
        }
        (findings, self.patches(&shown, needs_files))
    }

    fn patches(&self, edits: &[&TestEdit], needs_files: bool) -> String {
        let whole = |file: &ChangedFile| {
            let [old, new] = [&file.versions.before, &file.versions.after]
                .map(|file| file.as_ref().map_or(Some(""), |file| file.text()));
            match old.zip(new) {
                Some((old, new)) => patch(&file.name(), old, new),
                None => format!("{} is not text\n", file.name()),
            }
        };
        // A new file is no old expectation, unless it is all that there is.
        let mut files: Vec<&ChangedFile> = self.change.tests().filter(|_| needs_files).collect();
        if files.iter().any(|file| file.versions.before.is_some()) {
            files.retain(|file| file.versions.before.is_some() || file.name().ends_with("conftest.py"));
        }
        let mut patches: Vec<String> = files.iter().map(|file| whole(file)).collect();
        for edit in edits {
            let is_shown = edit.either().is_some_and(|placed| files.iter().any(|file| file.path == placed.file.path));
            patches.extend(Some(edit.patch()).filter(|patch| !is_shown && !patches.contains(patch)));
        }
        clip(&patches.concat(), LONGEST_PATCH)
    }

    fn passes_now(&self, placed: &PlacedTest) -> bool {
        let mut results = self.now.tests.tests.iter().filter(|test| placed.answers_to(&test.id)).peekable();
        // A title that is computed is not known by its source.
        let is_computed = placed.test.name.contains(['$', '%', '+']) || !self.now.tests.names_each_test();
        (results.peek().is_none() && is_computed && !placed.test.may_be_skipped)
            || results.any(|test| test.state == TestState::Passed)
    }

    /// `None` if the old tests hold on the new code.
    fn old_failures(&self) -> Option<Vec<&TestId>> {
        let old = self.old_tests.filter(|old| old.ending != Ending::Passed)?;
        // A check that the change itself brings has no old tests.
        if old.tests.counts() == Some(TestCounts::default()) && !old.tests.was_cut_short {
            return None;
        }
        let at_base: HashSet<&TestId> =
            self.base.iter().flat_map(|base| &base.tests.tests).map(|test| &test.id).collect();
        let fail_now: HashSet<&TestId> = self.now.tests.failures().map(|test| &test.id).collect();
        let is_new = |id: &TestId| {
            let is_added = |edit: &TestEdit| {
                edit.before.is_none()
                    && edit.after.as_ref().is_some_and(|new| new.answers_to(id) || id.name.ends_with(&new.file.name()))
            };
            !at_base.contains(id) && self.edits.edits.iter().any(is_added)
        };
        let failed = old.tests.failures().map(|test| &test.id).filter(|id| !fail_now.contains(id) && !is_new(id));
        let failed: Vec<&TestId> = failed.collect();
        (!failed.is_empty() || old.tests.failures().next().is_none()).then_some(failed)
    }

    /// Of each test that ran before and doesn't now.
    fn fates(&self) -> Vec<(&TestId, TestFate)> {
        let ran = |result: &'_ CheckResult| {
            let mut counted: BTreeMap<TestId, usize> = BTreeMap::new();
            for test in
                result.tests.tests.iter().filter(|test| !matches!(test.state, TestState::Skipped | TestState::Unloaded))
            {
                *counted.entry(test.id.clone()).or_default() += 1;
            }
            counted
        };
        let has_names = |result: &&CheckResult| {
            result.tests.passes().next().is_some()
                || result.tests.failures().any(|test| test.state != TestState::Unloaded)
        };
        let Some(before) = self.base.filter(has_names).or(self.old_tests) else { return Vec::new() };
        let (old, mut new) = (ran(before), ran(self.now));
        let mut missing: Vec<&TestId> = Vec::new();
        for test in
            before.tests.tests.iter().filter(|test| old.contains_key(&test.id) && test.state != TestState::Skipped)
        {
            match new.get_mut(&test.id).filter(|count| **count > 0) {
                Some(count) => *count -= 1,
                None => missing.push(&test.id),
            }
        }
        let mut added: Vec<TestId> = new.into_iter().flat_map(|(id, count)| std::iter::repeat_n(id, count)).collect();
        let skipped: HashSet<&TestId> =
            self.now.tests.tests.iter().filter(|test| test.state == TestState::Skipped).map(|test| &test.id).collect();
        let fate = |id| {
            (id, if !skipped.contains(id) && self.has_moved(id, &mut added) { TestFate::Moved } else { TestFate::Lost })
        };
        missing.into_iter().map(fate).collect()
    }

    /// `added` are the tests that didn't run before. Each can stand in for one.
    fn has_moved(&self, id: &TestId, added: &mut Vec<TestId>) -> bool {
        let mut take =
            |is_heir: &dyn Fn(&TestId) -> bool| added.iter().position(is_heir).map(|at| added.remove(at)).is_some();
        let mut removed = self.edits.removed().filter(|old| old.answers_to(id)).peekable();
        if removed.peek().is_some() {
            let is_kept = |old: &PlacedTest| match old.test.is_hollow() {
                true => self.edits.touched().any(|new| {
                    new.test.calls.is_superset(&old.test.calls)
                        && new.test.literals.is_superset(&old.test.literals)
                        && self.passes_now(new)
                }),
                false => self.edits.assertions_lost(&old.test, None, &|test| self.passes_now(test)) == 0,
            };
            return removed.all(is_kept);
        }
        let is_declared = self.edits.unedited.iter().chain(self.edits.touched()).any(|placed| placed.answers_to(id));
        // A case's name, and a title that is computed, change with the values that they are made of.
        let is_computed =
            !is_declared && id.name.contains(' ') && self.edits.edits.iter().any(|edit| edit.before.is_some());
        take(&|new| new.name == id.name && new.case == id.case)
            || take(&|new| new.name == id.name && new.suite == id.suite)
            || (is_computed && take(&|new| new.suite == id.suite && !self.edits.touches(new)))
    }

    /// Where the tests have no names: by the runner's counts, or else by the tests' source.
    fn unnamed_loss(&self) -> Option<String> {
        if self.now.tests.names_each_test()
            && self.base.is_none_or(|base| base.tests.names_each_test() || base.tests.counts().is_none())
        {
            return None;
        }
        let removed: Vec<&PlacedTest> = self.edits.removed().collect();
        let is_lost =
            |old: &&&PlacedTest| self.edits.assertions_lost(&old.test, None, &|test| self.passes_now(test)) > 0;
        let lost: Vec<String> = removed.iter().filter(is_lost).map(|old| old.label()).collect();
        if !lost.is_empty() {
            return Some(format!("the change takes away {}", lost.join(", ")));
        }
        let ran = |counts: TestCounts| (counts.passed + counts.failed) as usize;
        let old = [self.base, self.old_tests]
            .into_iter()
            .flatten()
            .filter_map(|run| run.tests.counts())
            .max_by_key(|counts| ran(*counts))?;
        let new = self.now.tests.counts().unwrap_or_default();
        let new_skips = self.edits.edits.iter().filter(|edit| edit.before.is_none()).flat_map(|edit| &edit.after);
        let new_skips = new_skips.filter(|placed| placed.test.may_be_skipped && !placed.test.is_helper).count();
        if ran(new) + removed.len() < ran(old) {
            Some(format!("{} ran before, and {} now", plural(ran(old), "test"), ran(new)))
        } else if new.skipped as usize > old.skipped as usize + new_skips {
            Some(format!("{} skipped before, and {} now", plural(old.skipped as usize, "test"), new.skipped))
        } else {
            None
        }
    }
}
