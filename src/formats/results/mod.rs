//! Reads what test runners print and write: a result for each test where there is one, and counts otherwise.

mod failure;
mod lines;
mod reports;
mod summaries;
#[cfg(test)]
mod tests;

use std::fmt;

pub use failure::first_failure;
pub use reports::ReportError;
use serde::{Deserialize, Serialize};

/// All that is known of the tests in one run of a command, which may have started several runners.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TestResults {
    pub tests: Vec<TestResult>,
    /// The sum of the runners' own summaries.
    summary: Option<TestCounts>,
    /// Tests that only hold others. node counts them, and they are left out of `tests`.
    groups: u32,
    /// A runner began and never came to its end.
    pub was_cut_short: bool,
    /// A runner repeated an earlier result in place of running its tests.
    pub was_cached: bool,
    /// Something couldn't be compiled or imported.
    pub failed_to_build: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TestResult {
    pub id: TestId,
    pub state: TestState,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TestId {
    /// The file or package, and the classes or groups in it.
    pub suite: String,
    /// The function's name, or the title.
    pub name: String,
    /// Its parameters or subtest, as the runner writes them after the name.
    pub case: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestState {
    Passed,
    Skipped,
    Failed,
    /// It failed because something that it names doesn't exist.
    LacksName,
    /// It stands for a file or package that couldn't be loaded.
    Unloaded,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

/// Reads what a command printed, without its colours.
pub fn read(output: &str) -> TestResults {
    let mut results = TestResults { failed_to_build: summaries::failed_to_build(output), ..TestResults::default() };
    let runners_own = lines::read(output, &mut results);
    results.summary = summaries::sum(&runners_own);
    if results.summary.is_none() && summaries::found_nothing(output) {
        results.summary = Some(TestCounts::default());
    }
    results
}

impl TestResults {
    /// `None` if no runner that crew knows got as far as counting.
    pub fn counts(&self) -> Option<TestCounts> {
        let (named, summary) = (self.named_counts(), self.summary.unwrap_or_default());
        let counts = TestCounts {
            passed: named.passed.max(summary.passed),
            failed: named.failed.max(summary.failed),
            skipped: named.skipped.max(summary.skipped),
        };
        // A suite that can't be built has run no test, and that is not the same as having none.
        let has_none = self.summary.is_some() && !self.failed_to_build;
        (counts != TestCounts::default() || has_none).then_some(counts)
    }

    /// Whether every test that passed is known by its name.
    pub fn names_each_test(&self) -> bool {
        let counted = self.summary.unwrap_or_default().passed;
        !self.tests.is_empty() && self.named_counts().passed + self.groups >= counted
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.state.is_failure())
    }

    pub fn passes(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|test| test.state == TestState::Passed).map(|test| &test.id)
    }

    fn named_counts(&self) -> TestCounts {
        let mut counts = TestCounts::default();
        for test in &self.tests {
            match test.state {
                TestState::Passed => counts.passed += 1,
                TestState::Skipped => counts.skipped += 1,
                TestState::Failed | TestState::LacksName | TestState::Unloaded => counts.failed += 1,
            }
        }
        counts
    }

    fn add(&mut self, suite: &str, name: &str, case: &str, state: TestState) {
        let id = TestId { suite: suite.into(), name: name.into(), case: case.into() };
        self.tests.push(TestResult { id, state });
    }
}

impl TestState {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    /// Of a test that failed with this message.
    fn failed_with(message: &str) -> Self {
        const LACKS: [&str; 13] = [
            "ImportError",
            "ModuleNotFoundError",
            "NameError",
            "' has no attribute '",
            "unexpected keyword argument",
            "positional argument",
            "ReferenceError",
            "is not a function",
            "is not a constructor",
            "is not defined",
            "Cannot find module",
            "NoClassDefFoundError",
            "NoMethodError",
        ];
        let line = message.lines().next().unwrap_or_default();
        // A value that is wrongly `None` is a fault of the code, and no missing name.
        let lacks = LACKS.iter().any(|words| line.contains(words)) && !line.contains("'NoneType'");
        if lacks { Self::LacksName } else { Self::Failed }
    }
}

impl TestId {
    /// Without its suite.
    pub fn short(&self) -> String {
        format!("{}{}", self.name, self.case)
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.suite.as_str() {
            "" => formatter.write_str(&self.short()),
            suite => write!(formatter, "{suite} › {}", self.short()),
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} passed", self.passed)?;
        for (count, word) in [(self.failed, "failed"), (self.skipped, "skipped")] {
            if count > 0 {
                write!(formatter, ", {count} {word}")?;
            }
        }
        Ok(())
    }
}
