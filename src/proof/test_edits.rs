//! What a change does to each test, going by the tests' source. No I/O.

use std::collections::HashMap;

use similar::TextDiff;

use super::change::{Change, ChangedFile};
use super::roles::ChangedRole;
use super::syntax::assertions::{Assertion, Strictness};
use super::syntax::declared::{DeclaredTest, declared_in_text, declared_tests};
use crate::base::text::plural;
use crate::formats::layout::is_source;
use crate::formats::results::TestId;

/// A test or helper in one of the changed files.
pub struct PlacedTest<'a> {
    pub file: &'a ChangedFile,
    pub test: DeclaredTest,
}

/// One that is new has no `before`, and one that is gone has no `after`.
#[derive(Default)]
pub struct TestEdit<'a> {
    pub before: Option<PlacedTest<'a>>,
    pub after: Option<PlacedTest<'a>>,
    /// The assertions that it didn't make before.
    added: Vec<Assertion>,
    is_of_used_helper: bool,
}

pub struct TestEdits<'a> {
    pub edits: Vec<TestEdit<'a>>,
    /// The tests in the changed files that are still as they were, wherever they now are.
    pub unedited: Vec<PlacedTest<'a>>,
}

impl PlacedTest<'_> {
    /// Whether a runner's result can be this test's.
    pub fn answers_to(&self, id: &TestId) -> bool {
        !self.test.is_helper
            && self.test.name.strip_prefix(&id.name).is_some_and(|rest| rest.is_empty() || rest == id.case)
    }

    /// A title that is computed is not known by its source.
    pub fn has_computed_name(&self) -> bool {
        self.test.name.contains(['$', '%', '+'])
    }

    pub fn label(&self) -> String {
        if self.test.path.is_empty() { self.file.name() } else { self.test.path.clone() }
    }
}

impl<'a> TestEdits<'a> {
    pub fn of(change: &'a Change) -> Self {
        let files: Vec<&ChangedFile> = change.tests().collect();
        let [old, new] = [0, 1].map(|age| files.iter().flat_map(|file| placed(file, age)).collect::<Vec<_>>());
        let mut by_code: HashMap<(String, bool), Vec<PlacedTest>> = HashMap::new();
        let key = |placed: &PlacedTest| (placed.test.code.clone(), placed.test.is_shadowed);
        for placed in old.into_iter().rev() {
            by_code.entry(key(&placed)).or_default().push(placed);
        }
        let (unedited, new): (Vec<_>, Vec<_>) =
            new.into_iter().partition(|placed| by_code.get_mut(&key(placed)).and_then(Vec::pop).is_some());
        let mut old: Vec<PlacedTest> = by_code.into_values().flatten().collect();
        old.sort_by_key(|placed| (&placed.file.path, placed.test.rows.start));

        let mut edits: Vec<TestEdit> =
            new.into_iter().map(|after| TestEdit { after: Some(after), ..TestEdit::default() }).collect();
        let is_in_place: fn(&PlacedTest, &PlacedTest) -> bool =
            |old, new| old.file.path == new.file.path && old.test.path == new.test.path;
        for is_same in [is_in_place, |old, new| !old.test.name.is_empty() && old.test.name == new.test.name] {
            for edit in edits.iter_mut().filter(|edit| edit.before.is_none()) {
                let at = old.iter().position(|old| edit.after.as_ref().is_some_and(|new| is_same(old, new)));
                edit.before = at.map(|at| old.remove(at));
            }
        }
        for edit in &mut edits {
            let [old, new] = [&edit.before, &edit.after].map(assertions_of);
            edit.added = without(new, old).into_iter().cloned().collect();
        }
        edits.extend(old.into_iter().map(|before| TestEdit { before: Some(before), ..TestEdit::default() }));
        let mut all = Self { edits, unedited };
        for nth in 0..all.edits.len() {
            all.edits[nth].is_of_used_helper = all.is_of_used_helper(&all.edits[nth]);
        }
        all
    }

    /// The tests that are new or changed, as they are now.
    pub fn touched(&self) -> impl Iterator<Item = &PlacedTest<'a>> {
        self.edits.iter().filter_map(|edit| edit.after.as_ref()).filter(|placed| !placed.test.is_helper)
    }

    pub fn removed(&self) -> impl Iterator<Item = &PlacedTest<'a>> {
        let removed = self.edits.iter().filter(|edit| edit.after.is_none()).filter_map(|edit| edit.before.as_ref());
        removed.filter(|placed| !placed.test.is_helper)
    }

    pub fn touches(&self, id: &TestId) -> bool {
        self.touched().any(|placed| placed.answers_to(id))
    }

    /// Whether it is a new or changed test that would pass whatever values the code gave.
    pub fn is_hollow(&self, id: &TestId) -> bool {
        self.touches(id) && self.touched().filter(|placed| placed.answers_to(id)).all(|placed| placed.test.is_hollow())
    }

    /// How an edit made its test weaker, in words that read on from the test's name.
    pub fn weakening(&self, edit: &TestEdit, ran: &dyn Fn(&PlacedTest) -> bool) -> Option<String> {
        let new = &edit.after.as_ref()?.test;
        let old = edit.before.as_ref().map(|before| &before.test);
        if new.dead_assertions > old.map_or(0, |old| old.dead_assertions) {
            return Some("has assertions that can't fail it".into());
        }
        if !new.is_helper && !new.is_hollow() {
            if new.is_shadowed && !old.is_some_and(|old| old.is_shadowed) {
                return Some("never runs, since a later test has its name".into());
            }
            match old {
                None if new.is_turned_off => return Some("is new, and is turned off on every system".into()),
                Some(old) if new.is_turned_off && !old.is_turned_off => {
                    return Some("is now turned off on every system".into());
                }
                _ => {}
            }
        }
        let lost = self.assertions_lost(old?, Some(edit), ran);
        if lost > 0 {
            return Some(format!("has lost or loosened {}", plural(lost, "assertion")));
        }
        let can_leave = new.bare_returns > old?.bare_returns && new.assertions.len() <= old?.assertions.len();
        (can_leave && !old?.is_hollow()).then(|| "can now return before it asserts".into())
    }

    /// How many of an old test's assertions no test makes any more. `ran` says which tests can be relied on.
    pub fn assertions_lost(
        &self,
        old: &DeclaredTest,
        own: Option<&TestEdit>,
        ran: &dyn Fn(&PlacedTest) -> bool,
    ) -> usize {
        let is_own = |edit: &TestEdit| own.is_some_and(|own| std::ptr::eq(own, edit));
        let may_hold = |edit: &&TestEdit| is_own(edit) || !edit.added.is_empty();
        let is_made = |wanted: &Assertion| {
            self.edits.iter().filter(may_hold).any(|edit| {
                let is_reliable = |after: &PlacedTest| {
                    is_own(edit) || edit.is_of_used_helper || (!after.test.is_helper && ran(after))
                };
                self.now_makes(edit, wanted, is_own(edit)) && edit.after.as_ref().is_some_and(is_reliable)
            })
        };
        let mut gone = without(&old.assertions, own.map_or(&[], |own| assertions_of(&own.after)));
        gone.retain(|old| !matches!(old.strictness, Strictness::Empty | Strictness::Implied) && !is_made(old));
        gone.len()
    }

    /// A test that is renamed so that no runner finds it looks like a new helper, but nothing refers to it.
    fn is_of_used_helper(&self, edit: &TestEdit) -> bool {
        let Some(helper) = edit.after.as_ref().map(|after| &after.test).filter(|test| test.is_helper) else {
            return false;
        };
        let mut others = self.edits.iter().flat_map(|edit| &edit.after).chain(&self.unedited);
        let refers = |other: &DeclaredTest| other.code.split(' ').any(|word| word == helper.name);
        edit.before.is_some()
            || helper.name.is_empty()
            || others.any(|other| other.test.name != helper.name && refers(&other.test))
    }

    /// Whether an edit adds an assertion that is as strict as `wanted`, about the same values.
    fn now_makes(&self, edit: &TestEdit, wanted: &Assertion, is_own: bool) -> bool {
        let Some(PlacedTest { test, .. }) = &edit.after else { return false };
        if edit.added.iter().any(|new| new.code == wanted.code) {
            return true;
        }
        // A value or a call may have moved into a table, a constant or a helper.
        let helpers = || self.edits.iter().filter(|edit| edit.is_of_used_helper).flat_map(|edit| &edit.after);
        let places = || std::iter::once(test).chain(helpers().map(|helper| &helper.test));
        let has_values = wanted.literals.iter().all(|literal| places().any(|place| place.literals.contains(literal)));
        let has_calls = || wanted.calls.iter().all(|name| places().any(|place| place.calls.contains(name)));
        let is_as_strict = edit.added.iter().any(|new| new.strictness >= wanted.strictness);
        match is_own {
            true => has_values && (is_as_strict || wanted.strictness == Strictness::Row),
            false => has_values && is_as_strict && has_calls() && wanted.literals.len() + wanted.calls.len() > 0,
        }
    }
}

fn assertions_of<'a>(placed: &'a Option<PlacedTest>) -> &'a [Assertion] {
    placed.as_ref().map_or(&[], |placed| &placed.test.assertions)
}

impl TestEdit<'_> {
    pub fn either(&self) -> Option<&PlacedTest<'_>> {
        self.after.as_ref().or(self.before.as_ref())
    }

    /// The test's name, with its old and new lines.
    pub fn patch(&self) -> String {
        let lines = |placed: &Option<PlacedTest>, age: usize| -> String {
            let Some(PlacedTest { file, test }) = placed else { return String::new() };
            let lines = file.versions.texts()[age].unwrap_or_default().lines();
            lines.skip(test.rows.start).take(test.rows.len()).map(|line| format!("{line}\n")).collect()
        };
        let Some(placed) = self.either() else { return String::new() };
        let title = if placed.test.path.is_empty() {
            placed.file.name()
        } else {
            format!("{}: {}", placed.file.name(), placed.test.path)
        };
        patch(&title, &lines(&self.before, 0), &lines(&self.after, 1))
    }
}

pub fn patch(title: &str, old: &str, new: &str) -> String {
    let whole = TextDiff::from_lines(old, new).unified_diff().context_radius(1).missing_newline_hint(false).to_string();
    let lines = whole.lines().skip(1).map(|line| if line.starts_with("@@") { "…" } else { line });
    lines.fold(format!("{title}\n"), |text, line| text + line + "\n")
}

/// `all`, less one for each of `others` that is the same.
fn without<'a>(all: &'a [Assertion], others: &[Assertion]) -> Vec<&'a Assertion> {
    let mut left: HashMap<&str, usize> = HashMap::new();
    others.iter().for_each(|other| *left.entry(&other.code).or_default() += 1);
    let is_matched = |own: &Assertion, left: &mut HashMap<&str, usize>| {
        left.get_mut(own.code.as_str()).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    all.iter().filter(|own| !is_matched(own, &mut left)).collect()
}

fn placed(file: &ChangedFile, age: usize) -> Vec<PlacedTest<'_>> {
    let is_test_file = file.role != ChangedRole::Code;
    let tests = match (&file.syntax[age], file.versions.texts()[age]) {
        (Some(syntax), _) if file.is_probed_language() => declared_tests(syntax, is_test_file),
        (_, Some(text)) if is_test_file && is_source(&file.path) => vec![declared_in_text(text)],
        _ => Vec::new(),
    };
    tests.into_iter().map(|test| PlacedTest { file, test }).collect()
}
