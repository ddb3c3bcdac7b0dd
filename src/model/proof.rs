//! What crew found by running a check itself. These types are also the journal's format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::first_few;
pub use crate::formats::results::TestCounts;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub outcome: ProofOutcome,
    pub command: String,
    pub findings: Vec<ProofFinding>,
    pub trials: Vec<Trial>,
    /// How the tests in question changed, as a patch.
    pub diff: String,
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
    /// Only in a backlog: a goal changes the settings or hooks that goals go by.
    ChangesRules,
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
    pub fn of(command: &str, findings: Vec<ProofFinding>, trials: Vec<Trial>, diff: String) -> Self {
        let has = |outcome| findings.iter().any(|finding| finding.kind.outcome() == outcome);
        let grave = [ProofOutcome::Refuted, ProofOutcome::Doubtful, ProofOutcome::Unknown];
        let outcome = grave.into_iter().find(|outcome| has(*outcome)).unwrap_or(ProofOutcome::Proved);
        Self { outcome, command: command.into(), findings, trials, diff }
    }

    pub fn unknown(command: &str, reason: impl Into<String>) -> Self {
        let finding = ProofFinding { kind: FindingKind::Unknown, text: reason.into(), files: Vec::new() };
        Self::of(command, vec![finding], Vec::new(), String::new())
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
        let should_pass = |trial: &&Trial| matches!(trial.kind, TrialKind::AsItIs | TrialKind::OldTests);
        self.trials
            .iter()
            .filter(should_pass)
            .find(|trial| trial.ending != Ending::Passed && self.outcome != ProofOutcome::Proved)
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
            Self::ChangesRules => ProofOutcome::Doubtful,
            Self::Flaky | Self::LeftProcesses => ProofOutcome::Proved,
            Self::OldTestsFail | Self::PassesWithoutChange | Self::NoTests | Self::FewerTests | Self::NoChange => {
                ProofOutcome::Doubtful
            }
        }
    }
}

impl TrialKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::AsItIs => "The tree as it is",
            Self::OldTests => "The old tests on the new code",
            Self::OldCode => "The new tests on the old code",
            Self::SpoiledCode => "With the changed code spoiled",
        }
    }
}

impl Trial {
    pub fn is_as_it_should_be(&self) -> bool {
        (self.ending == Ending::Passed) == matches!(self.kind, TrialKind::AsItIs | TrialKind::OldTests)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match self.ending {
            Ending::Passed => "passes",
            Ending::Failed(_) if self.is_as_it_should_be() => "fails, as it should",
            Ending::Failed(_) => "fails",
            Ending::TimedOut => "ran out of time",
            Ending::Flooded => "printed without end",
        };
        let counts = self.tests.map(|tests| format!("{tests}; ")).unwrap_or_default();
        write!(formatter, "{}: {ending} ({counts}{:.1} s)", self.kind.words(), self.seconds)
    }
}

impl fmt::Display for ProofFinding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 5;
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
    pub proof: Proof,
}
