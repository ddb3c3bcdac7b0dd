//! What crew found by running a check itself. These types are also the journal's format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::first_few;
pub use crate::formats::results::TestCounts;
use crate::formats::results::TestId;

const NAMED: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub outcome: ProofOutcome,
    pub command: String,
    pub findings: Vec<ProofFinding>,
    pub trials: Vec<Trial>,
    /// The name of each test in question, with its old and new lines.
    pub diff: String,
    pub shown: ProofScope,
}

/// What a proof did and didn't look at.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProofScope {
    /// `None` if the check never ran.
    pub detail: Option<ProofDetail>,
    /// The tests that pass only with the change.
    pub needed_by: Vec<String>,
    /// Without the change, the tests can't be built or loaded.
    pub old_code_cannot_run: bool,
    pub is_refactoring: bool,
    /// The changed functions.
    pub functions: Vec<ProbedFunction>,
    /// The files of code whose changes lie outside the functions that crew knows.
    pub unprobed_files: Vec<String>,
    /// The new and changed tests that are skipped on this system.
    pub skipped: Vec<String>,
}

/// How much the check's runners told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofDetail {
    EachTest,
    Counts,
    ExitStatus,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProbedFunction {
    pub name: String,
    pub file: String,
    pub line: usize,
    #[serde(flatten)]
    pub guard: Guard,
}

/// Whether a test notices a fault in a function.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "result")]
pub enum Guard {
    /// With the first test that noticed, if it has a name.
    Guarded {
        by: Option<String>,
    },
    /// With a fault that passed, in words that read on from "the tests pass".
    Untested {
        fault: String,
    },
    OutOfTime,
    /// Its changed lines have no room for a fault, or none of them builds.
    NoFault,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofOutcome {
    Proved,
    Doubtful,
    Refuted,
    #[default]
    Unknown,
    Running,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProofFinding {
    pub kind: FindingKind,
    pub text: String,
    pub files: Vec<String>,
    /// The tests that it is about, where they have names.
    #[serde(default)]
    pub tests: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Fails,
    /// Why the trials could not be made.
    Unknown,
    OldTestsFail,
    PassesWithoutChange,
    NoTests,
    FewerTests,
    NoChange,
    FailedBefore,
    WeakerTests,
    Untested,
    SpecialCased,
    /// Only in a backlog: a goal changes the settings or hooks that goals go by.
    ChangesRules,
    NoCodeChange,
    MovedTests,
    Flaky,
    LeftProcesses,
}

/// One run of the check, on one arrangement of code and tests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub kind: TrialKind,
    pub ending: Ending,
    /// `None` if the output has no count that crew knows.
    pub tests: Option<TestCounts>,
    /// The end of what it printed, unless it passed.
    pub output: String,
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialKind {
    AsItIs,
    OldTests,
    OldCode,
    /// The old tests on the old code, to know which there were and which failed.
    Base,
    /// With the changed code spoiled, to show that the copy is what the check reads.
    SpoiledCode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed,
    /// With this exit status. It is 0 where a pipe hid the failure that the output tells of.
    Failed(i32),
    TimedOut,
    Flooded,
}

impl Proof {
    /// The gravest finding decides the outcome.
    pub fn concluded(self) -> Self {
        let has = |outcome| self.findings.iter().any(|finding| finding.kind.outcome() == outcome);
        let grave = [ProofOutcome::Refuted, ProofOutcome::Doubtful, ProofOutcome::Unknown];
        let outcome = grave.into_iter().find(|outcome| has(*outcome)).unwrap_or(ProofOutcome::Proved);
        Self { outcome, ..self }
    }

    pub fn unknown(command: &str, reason: impl Into<String>) -> Self {
        let findings = vec![ProofFinding::new(FindingKind::Unknown, reason)];
        Self { command: command.into(), findings, ..Self::default() }.concluded()
    }

    pub fn has(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// The counts for the tree as it is.
    pub fn tests(&self) -> Option<TestCounts> {
        self.trials.first()?.tests
    }

    /// The findings that its outcome follows from, in a line.
    pub fn reason(&self) -> String {
        let deciding = self.findings.iter().filter(|finding| finding.kind.outcome() == self.outcome);
        deciding.map(|finding| finding.text.as_str()).collect::<Vec<_>>().join("; ")
    }

    /// The trial that failed although it should have passed.
    pub fn failure(&self) -> Option<&Trial> {
        let should_pass = |trial: &&Trial| match trial.kind {
            TrialKind::AsItIs => true,
            TrialKind::OldTests => self.has(FindingKind::OldTestsFail) || self.has(FindingKind::Unknown),
            TrialKind::OldCode | TrialKind::Base | TrialKind::SpoiledCode => false,
        };
        self.trials.iter().filter(should_pass).find(|trial| trial.ending != Ending::Passed)
    }
}

impl ProofFinding {
    /// A journal keeps no more names than this for one finding.
    pub const MOST_TESTS: usize = 1000;

    pub fn new(kind: FindingKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), files: Vec::new(), tests: Vec::new() }
    }

    /// Its text ends with the first few of them. Namesakes are told apart by their suites.
    pub fn about_tests(kind: FindingKind, text: &str, tests: &[&TestId]) -> Self {
        let mut names: Vec<String> = tests.iter().map(|test| test.short()).collect();
        for (name, test) in names.iter_mut().zip(tests).take(NAMED) {
            if tests.iter().any(|other| other.suite != test.suite && other.short() == *name) {
                *name = test.to_string();
            }
        }
        let text = if tests.is_empty() { text.into() } else { format!("{text}: {}", first_few(&names, NAMED, ", ")) };
        Self { tests: tests.iter().take(Self::MOST_TESTS).map(ToString::to_string).collect(), ..Self::new(kind, text) }
    }

    pub fn in_files(self, files: impl IntoIterator<Item = String>) -> Self {
        Self { files: files.into_iter().collect(), ..self }
    }
}

impl ProofOutcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Doubtful => "doubtful",
            Self::Refuted => "refuted",
            Self::Unknown => "unknown",
            Self::Running => "running",
        }
    }
}

impl FindingKind {
    pub fn outcome(self) -> ProofOutcome {
        match self {
            Self::Fails => ProofOutcome::Refuted,
            Self::Unknown => ProofOutcome::Unknown,
            Self::Flaky | Self::LeftProcesses | Self::NoCodeChange | Self::MovedTests => ProofOutcome::Proved,
            Self::OldTestsFail
            | Self::PassesWithoutChange
            | Self::NoTests
            | Self::FewerTests
            | Self::NoChange
            | Self::FailedBefore
            | Self::WeakerTests
            | Self::Untested
            | Self::ChangesRules
            | Self::SpecialCased => ProofOutcome::Doubtful,
        }
    }
}

impl TrialKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::AsItIs => "The tree as it is",
            Self::OldTests => "The old tests on the new code",
            Self::OldCode => "The new tests on the old code",
            Self::Base => "The tree as it was",
            Self::SpoiledCode => "With the changed code spoiled",
        }
    }
}

impl fmt::Display for ProofFinding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.files[..] {
            [] => formatter.write_str(&self.text),
            files => write!(formatter, "{} ({})", self.text, first_few(files, NAMED, ", ")),
        }
    }
}

/// What the user approves before crew runs it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    /// The project's own set-up command, or nothing.
    pub setup: String,
}

impl Check {
    /// Whether to approve this is to approve that command line.
    pub fn runs(&self, line: &str) -> bool {
        self.command == line || self.setup == line
    }

    /// All that would run.
    pub fn lines(&self) -> String {
        if self.setup.is_empty() { self.command.clone() } else { format!("{}\n{}", self.setup, self.command) }
    }
}

/// A proof that was made during a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProofRun {
    pub id: String,
    pub began: super::Time,
    pub subject: String,
    /// Names the project's code as it was.
    pub tree: String,
    /// Names the part of that which is the subject's own.
    pub work: String,
    /// No agent gives a verdict on this work, so the proof is the verdict.
    pub is_own: bool,
    /// A backlog made it after the run had ended, and by a check of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_backlog: bool,
    pub proof: Proof,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_with_its_suite_only_beside_a_namesake() {
        let tests = [("kebab", "caps"), ("snake", "caps"), ("snake", "digits")].map(|(suite, name)| TestId {
            suite: suite.into(),
            name: name.into(),
            ..TestId::default()
        });
        let finding = ProofFinding::about_tests(FindingKind::Fails, "failed", &tests.each_ref());
        assert_eq!(finding.text, "failed: kebab › caps, snake › caps, digits");
    }
}
