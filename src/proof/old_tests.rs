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

#[derive(Default)]
struct NotedTests<'a> {
    findings: Vec<ProofFinding>,
    /// Those that explain the findings.
    edits: Vec<&'a TestEdit<'a>>,
    /// Something else explains one, such as a table, a helper or a setting, so whole files are shown.
    needs_files: bool,
}

impl<'a> OldTestRuns<'a> {
    /// Also returns the old and new lines of the tests in question.
    pub fn findings(&self) -> (Vec<ProofFinding>, String) {
        let mut noted = NotedTests::default();
        if let Some(failed) = self.old_failures() {
            self.note(&mut noted, FindingKind::OldTestsFail, "the tests as they were fail on the new code", &failed);
        }
        let (lost, moved) = self.lost_and_moved();
        if !lost.is_empty() {
            let verb = if lost.len() == 1 { "doesn't" } else { "don't" };
            let text = format!("{} that ran before {verb} run now", plural(lost.len(), "test"));
            self.note(&mut noted, FindingKind::FewerTests, &text, &lost);
        } else if let Some(text) = self.unnamed_loss() {
            self.note(&mut noted, FindingKind::FewerTests, &text, &[]);
        }
        if !moved.is_empty() {
            let text = "renamed or merged, and still asserted";
            noted.findings.push(ProofFinding::about_tests(FindingKind::MovedTests, text, &moved));
        }
        for edit in &self.edits.edits {
            let is_noted = noted.edits.iter().any(|known| std::ptr::eq(*known, edit));
            if let Some(placed) = edit.after.as_ref().filter(|_| !is_noted)
                && let Some(how) = self.edits.weakening(edit, &|test| self.passes_now(test))
            {
                let finding = ProofFinding::new(FindingKind::WeakerTests, format!("{} {how}", placed.label()));
                noted
                    .findings
                    .push(ProofFinding { tests: vec![placed.label()], ..finding }.in_files([placed.file.name()]));
                noted.edits.push(edit);
            }
        }
        let patches = self.patches(&noted.edits, noted.needs_files);
        (noted.findings, patches)
    }

    fn note(&self, noted: &mut NotedTests<'a>, kind: FindingKind, text: &str, tests: &[&TestId]) {
        let is_of = |edit: &TestEdit, id: &TestId| edit.before.as_ref().is_some_and(|old| old.answers_to(id));
        let edits: Vec<_> = self.edits.edits.iter().filter(|edit| tests.iter().any(|id| is_of(edit, id))).collect();
        let is_explained = !tests.is_empty() && tests.iter().all(|id| edits.iter().any(|edit| is_of(edit, id)));
        let files: BTreeSet<String> = match is_explained {
            true => edits.iter().flat_map(|edit| &edit.before).map(|old| old.file.name()).collect(),
            false => self.change.tests().map(ChangedFile::name).collect(),
        };
        noted.findings.push(ProofFinding::about_tests(kind, text, tests).in_files(files));
        noted.edits.extend(edits);
        noted.needs_files |= !is_explained;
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
        let is_computed = placed.has_computed_name() || !self.now.tests.names_each_test();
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

    /// The tests that ran before and don't now: those that are lost, and those that live on under another name.
    fn lost_and_moved(&self) -> (Vec<&TestId>, Vec<&TestId>) {
        let has_names = |result: &&CheckResult| tests_that_ran(result).next().is_some();
        let Some(before) = self.base.filter(has_names).or(self.old_tests) else { return Default::default() };
        // Two tests can have one name.
        let mut unmatched: BTreeMap<&TestId, usize> = BTreeMap::new();
        tests_that_ran(self.now).for_each(|id| *unmatched.entry(id).or_default() += 1);
        let mut missing = Vec::new();
        for id in tests_that_ran(before) {
            match unmatched.get_mut(id) {
                Some(count @ 1..) => *count -= 1,
                _ => missing.push(id),
            }
        }
        let mut added: Vec<&TestId> =
            unmatched.into_iter().flat_map(|(id, count)| std::iter::repeat_n(id, count)).collect();
        let skipped = self.now.tests.tests.iter().filter(|test| test.state == TestState::Skipped);
        let skipped: HashSet<&TestId> = skipped.map(|test| &test.id).collect();
        missing.into_iter().partition(|id| skipped.contains(id) || !self.has_moved(id, &mut added))
    }

    /// `added` are the tests that didn't run before. Each can stand in for one.
    fn has_moved(&self, id: &TestId, added: &mut Vec<&TestId>) -> bool {
        let mut take = |is_heir: &dyn Fn(&TestId) -> bool| {
            added.iter().position(|new| is_heir(new)).map(|at| added.remove(at)).is_some()
        };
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

fn tests_that_ran(result: &CheckResult) -> impl Iterator<Item = &TestId> {
    let ran = result.tests.tests.iter().filter(|test| !matches!(test.state, TestState::Skipped | TestState::Unloaded));
    ran.map(|test| &test.id)
}
