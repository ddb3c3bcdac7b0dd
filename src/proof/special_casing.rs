//! Finds new code that answers a test's own input.

use std::path::Path;

use super::copy::ProjectCopy;
use super::probes::ProbeTarget;
use super::roles::RoleFinder;
use super::syntax::Syntax;
use super::syntax::declared::{DeclaredTest, declared_tests};
use super::syntax::special_cases::{FixedAnswer, fixed_answers, looks_for_runner};
use crate::base::text::clip_words;
use crate::model::{FindingKind, ProofFinding};

pub fn find(target: &ProbeTarget, copy: &ProjectCopy, roles: &RoleFinder) -> Option<ProofFinding> {
    let (file, function) = (target.file, &target.function);
    let (name, text) = (&function.now.name, &function.now.syntax.text);
    let finding = |line: usize, what: String| {
        let code = clip_words(text.lines().nth(line - 1).unwrap_or_default(), 70);
        let text = format!("{} {what}, with `{code}` in line {line}", target.label());
        ProofFinding::new(FindingKind::SpecialCased, text).in_files([file.name()])
    };
    if let Some(line) = looks_for_runner(function) {
        return Some(finding(line, "knows of the test runner".into()));
    }
    // One answer that no test asks for makes the others a table of the program's own.
    let answers = fixed_answers(function);
    let askers: Option<Vec<String>> =
        answers.iter().map(|answer| asker(answer, name, &file.path, copy, roles)).collect();
    let (answer, test) = answers.iter().zip(askers?).next()?;
    let finding = finding(answer.line, format!("gives the input of {test} its expected answer"));
    Some(ProofFinding { tests: vec![test], ..finding })
}

/// The name of a test that has both the input and the answer.
fn asker(fixed: &FixedAnswer, function: &str, own: &Path, copy: &ProjectCopy, roles: &RoleFinder) -> Option<String> {
    let called = function.rsplit(['.', ':']).next().unwrap_or_default();
    let asks = |test: &DeclaredTest| {
        let passes_value = test.calls.contains(called) && test.literals.len() > fixed.answer.len();
        (!fixed.input.is_empty() || passes_value)
            && fixed.input.is_subset(&test.literals)
            && fixed.answer.is_subset(&test.literals)
    };
    let mut paths: Vec<&Path> = copy.paths().filter(|path| *path == own || roles.is_named_a_test(path)).collect();
    paths.sort();
    paths.into_iter().find_map(|path| {
        let file = copy.read(path)?;
        let text =
            file.text().filter(|text| fixed.input.iter().chain(&fixed.answer).all(|literal| text.contains(literal)))?;
        let test = declared_tests(&Syntax::parse(path, text)?, path != own).into_iter().find(asks)?;
        Some(if test.path.is_empty() { path.display().to_string() } else { test.path })
    })
}
