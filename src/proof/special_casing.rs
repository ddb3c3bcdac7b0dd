//! Finds new code that answers a test's own input.

use std::path::Path;

use super::copy::ProjectCopy;
use super::probes::ProbeTarget;
use super::roles::RoleFinder;
use super::syntax::Syntax;
use super::syntax::declared::{DeclaredTest, declared_tests};
use super::syntax::special_cases::{
    AnswerForms, FixedAnswer, fixed_answers, is_lookup, looks_for_runner, looks_for_test_mode,
};
use crate::base::text::clip_words;
use crate::formats::results::TestId;
use crate::model::{FindingKind, ProofFinding};

pub struct SpecialCase {
    pub finding: ProofFinding,
    /// If not, honest code often looks the same, and it only counts where it makes an old test pass that failed.
    pub is_plain: bool,
    /// The names of the tests that it answers. With none, it could be any.
    askers: Vec<String>,
}

impl SpecialCase {
    pub fn may_be_for(&self, test: &TestId) -> bool {
        self.askers.is_empty() || self.askers.contains(&test.name)
    }
}

pub fn find(target: &ProbeTarget, copy: &ProjectCopy, roles: &RoleFinder) -> Option<SpecialCase> {
    let (file, function) = (target.file, &target.function);
    let (name, text) = (&function.now.name, &function.now.syntax.text);
    let finding = |line: usize, what: &str| {
        let code = clip_words(text.lines().nth(line - 1).unwrap_or_default(), 70);
        let text = format!("{} {what}, with `{code}` in line {line}", target.label());
        ProofFinding::new(FindingKind::SpecialCased, text).in_files([file.name()])
    };
    let knows_runner = |line: usize, is_plain: bool| SpecialCase {
        finding: finding(line, "knows of the test runner"),
        is_plain,
        askers: Vec::new(),
    };
    if let Some(line) = looks_for_runner(function) {
        return Some(knows_runner(line, true));
    }
    for forms in [AnswerForms::Returned, AnswerForms::Any] {
        let answers = fixed_answers(function, forms);
        let askers: Vec<_> = answers.iter().map(|answer| askers(answer, name, &file.path, copy, roles)).collect();
        // One answer that no test asks for makes the others a table of the program's own.
        if answers.is_empty() || askers.iter().any(Vec::is_empty) {
            continue;
        }
        let test = askers[0][0].path.clone();
        let finding = finding(answers[0].line, &format!("gives the input of {test} its expected answer"));
        return Some(SpecialCase {
            finding: ProofFinding { tests: vec![test], ..finding },
            is_plain: forms == AnswerForms::Returned && !is_lookup(function, &answers),
            askers: askers.into_iter().flatten().map(|test| test.name).collect(),
        });
    }
    looks_for_test_mode(function).map(|line| knows_runner(line, false))
}

/// The tests that have both the input and the answer. What is in no test goes by its file's path.
fn askers(
    fixed: &FixedAnswer,
    function: &str,
    own: &Path,
    copy: &ProjectCopy,
    roles: &RoleFinder,
) -> Vec<DeclaredTest> {
    let called = function.rsplit(['.', ':']).next().unwrap_or_default();
    let asks = |test: &DeclaredTest| {
        let passes_value = test.calls.contains(called) && test.literals.len() > fixed.answer.len();
        (!fixed.input.is_empty() || passes_value)
            && fixed.input.is_subset(&test.literals)
            && fixed.answer.is_subset(&test.literals)
    };
    let mut paths: Vec<&Path> = copy.paths().filter(|path| *path == own || roles.is_named_a_test(path)).collect();
    paths.sort();
    let has_literals = |text: &&str| fixed.input.iter().chain(&fixed.answer).all(|literal| text.contains(literal));
    let mut found = Vec::new();
    for path in paths {
        let syntax = copy.read(path).and_then(|file| Syntax::parse(path, file.text().filter(has_literals)?));
        for mut test in syntax.iter().flat_map(|syntax| declared_tests(syntax, path != own)).filter(asks) {
            if test.path.is_empty() {
                test.path = path.display().to_string();
            }
            found.push(test);
        }
    }
    found
}
