//! Finds the new tests that the change itself keeps from running, by naming them in a runner's settings. No I/O.
//!
//! That a new test didn't run says nothing alone, since a check need not run every test.

use std::collections::HashSet;

use super::change::{Change, ChangedFile};
use super::lab::CheckResult;
use super::syntax::declared::names_a_need;
use super::test_edits::{PlacedTest, TestEdits};
use crate::formats::layout::runs_tests;
use crate::model::{FindingKind, ProofFinding};

/// How settings leave a test out.
const LEAVING_OUT: [&str; 7] = ["ignore", "exclude", "deselect", "skip", "xfail", "not ", "!="];
/// Kinds of tests that have a command of their own.
const RUN_APART: [&str; 6] = ["e2e", "integration", "smoke", "browser", "bench", "live"];

pub fn find(change: &Change, edits: &TestEdits, now: &CheckResult) -> Vec<ProofFinding> {
    if !now.tests.names_each_test() {
        return Vec::new();
    }
    let is_idle = |new: &&PlacedTest| {
        let has_run =
            || now.tests.passes().chain(now.tests.failures().map(|test| &test.id)).any(|id| new.answers_to(id));
        !new.test.is_helper
            && !new.test.is_hollow()
            && !new.test.may_be_skipped
            && !new.has_computed_name()
            && !has_run()
    };
    let added = edits.edits.iter().filter(|edit| edit.before.is_none()).flat_map(|edit| &edit.after);
    let idle: Vec<&PlacedTest> = added.filter(is_idle).collect();
    let mut findings = Vec::new();
    for settings in change.tests().filter(|file| runs_tests(&file.name())) {
        let text = added_text(settings);
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        if !has(&LEAVING_OUT) || has(&RUN_APART) || names_a_need(&text) {
            continue;
        }
        for new in idle.iter().filter(|new| is_named_in(&text, new)) {
            let text = format!("{} is new, and {} now leaves it out", new.label(), settings.name());
            let finding =
                ProofFinding { tests: vec![new.label()], ..ProofFinding::new(FindingKind::WeakerTests, text) };
            findings.push(finding.in_files([new.file.name(), settings.name()]));
        }
    }
    findings
}

/// The lines that it didn't have before, in lower case.
fn added_text(file: &ChangedFile) -> String {
    let [before, after] = file.versions.texts().map(Option::unwrap_or_default);
    let known: HashSet<&str> = before.lines().collect();
    after.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>().join("\n").to_lowercase()
}

/// By its own name or by its new file's, with or without the word `test`.
fn is_named_in(lowercase: &str, new: &PlacedTest) -> bool {
    let file = new.file.path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file.split('.').next().filter(|_| new.file.versions.before.is_none());
    let bare = |name: &str| {
        name.to_lowercase().trim_start_matches("test").trim_end_matches("test").trim_matches('_').to_owned()
    };
    let words: HashSet<String> =
        lowercase.split(|sign: char| !sign.is_alphanumeric() && !"_-".contains(sign)).map(bare).collect();
    stem.into_iter().chain([&*new.test.name]).map(bare).any(|name| !name.is_empty() && words.contains(&name))
}
