//! One goal of a backlog. These types are also the format of its file.

use std::fmt;
use std::num::ParseIntError;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::text::{first_few, one_line};
use crate::model::{ProofFinding, Time, Usd, WindowShare};

/// Counts from 1 in each repository, and is text in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GoalId(pub u32);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogGoal {
    pub id: GoalId,
    /// The lead's first prompt.
    pub text: String,
    /// The branch that it is to land on.
    pub target: String,
    /// Its own branch, and the name of its worktree.
    pub branch: String,
    /// Where its lead starts, below the worktree's root.
    pub folder: PathBuf,
    pub after: Vec<GoalId>,
    pub added: Time,
    pub phase: GoalPhase,
    /// When it came into that phase.
    pub since: Time,
    /// What the user should know that the phase doesn't say.
    pub remark: Option<String>,
    /// The set-up command, if that is what it is parked for.
    pub failed_setup: Option<String>,
    /// The target's commit that the worktree builds on, once there is a worktree.
    pub base: Option<String>,
    pub lead: GoalLead,
    /// The work as it was last judged.
    pub candidate: Option<Candidate>,
    /// How often the work has gone back to the lead.
    pub fix_rounds: u32,
    /// The doubts that the user has accepted in the work as it is.
    pub accepted: Vec<ProofFinding>,
    /// The user has said to land this goal, whatever the backlog's options are.
    pub is_to_land: bool,
    /// How much of each of the plan's windows it has used.
    pub shares: Vec<WindowShare>,
}

/// A goal's conversation, which goes on over a run for each time that the lead has work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalLead {
    pub errand: Option<LeadErrand>,
    /// The latest run.
    pub run: Option<String>,
    /// Set before a run is started, and cleared when it is known to have ended.
    pub live_since: Option<Time>,
    /// Claude Code's id for the conversation, once there is one to resume.
    pub session: Option<String>,
    /// What it said when it first finished.
    pub summary: Option<String>,
    /// The latest run's cost, which includes the runs that it resumed.
    pub cost: Usd,
    /// That of conversations that could not be resumed.
    pub earlier_cost: Usd,
    /// How many of its runs in a row have died.
    pub crashes: u32,
}

/// What the lead has yet to finish.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeadErrand {
    TheGoal,
    Message(String),
    /// The user wants the run back, to look at it or to talk to the lead.
    Visit,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum GoalPhase {
    #[default]
    Waiting,
    Preparing,
    Working {
        standing: RunStanding,
    },
    /// The worktree's content is being made into one commit, the `work`.
    Sealing,
    Judging {
        work: String,
    },
    /// The worktree is being brought to what was judged.
    Following {
        work: String,
        candidate: Candidate,
    },
    Doubted,
    Ready,
    Landing,
    Blocked {
        obstacle: Obstacle,
    },
    /// It has landed, and its worktree and branch are being removed.
    Tidying,
    Landed,
    Reverting,
    Parked {
        reason: String,
    },
    /// Its work is being put on its branch, to be kept.
    Dropping,
    Dropped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStanding {
    Starting,
    Busy,
    /// It will go on by itself, and another goal would fare no better, so it keeps its place.
    Delayed(String),
    NeedsYou(String),
    Finished,
}

/// A goal's work as one commit on the target's tip, and what crew found of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    pub parent: String,
    /// The check that it was judged by, or nothing.
    pub check: String,
    pub verdict: CandidateVerdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum CandidateVerdict {
    /// The one kind that lands.
    Proved {
        /// Such as `12 passed`.
        tests: Option<String>,
    },
    Unchecked,
    Empty,
    /// The commit has git's markers in these files.
    Conflicted {
        files: Vec<PathBuf>,
        details: String,
    },
    /// By the check, or by one of the user's hooks.
    Refuted {
        reason: String,
        output: String,
    },
    Doubtful {
        doubts: Vec<ProofFinding>,
        output: String,
        diff: String,
    },
    Unknown {
        reason: String,
    },
}

/// What keeps a proved commit off a branch that the user has checked out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Files(Vec<PathBuf>),
    /// Such as a rebase.
    Operation(String),
    Lock(PathBuf),
}

impl BacklogGoal {
    pub fn cost(&self) -> Usd {
        self.lead.earlier_cost + self.lead.cost
    }

    pub fn has_landed(&self) -> bool {
        matches!(self.phase, GoalPhase::Tidying | GoalPhase::Landed)
    }

    pub fn is_dropped(&self) -> bool {
        matches!(self.phase, GoalPhase::Dropping | GoalPhase::Dropped)
    }

    pub fn is_closed(&self) -> bool {
        self.has_landed() || self.is_dropped()
    }

    pub(super) fn enter(&mut self, phase: GoalPhase, now: Time) {
        (self.phase, self.since, self.remark, self.failed_setup) = (phase, now, None, None);
    }

    /// What the lead then makes is new work, of which the user has accepted nothing.
    pub(super) fn give_lead(&mut self, errand: LeadErrand) {
        self.lead.errand = Some(errand);
        self.accepted.clear();
    }
}

/// A goal's text without the command that it may begin with, such as `/crew:team`.
pub fn in_plain_words(text: &str) -> &str {
    let is_command = |word: &str| word.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.']));
    match text.split_once(char::is_whitespace) {
        Some((first, rest)) if is_command(first) => rest.trim_start(),
        _ => text,
    }
}

/// Only the user's own words can declare that.
pub fn is_refactoring(text: &str) -> bool {
    in_plain_words(text).to_lowercase().trim_start_matches(['[', '(', '*']).starts_with("refactor")
}

/// Whether the goal can't be met by changing only documents or only tests.
pub fn is_about_code(text: &str) -> bool {
    const PROSE: [&str; 12] = [
        "doc",
        "document",
        "documentation",
        "readme",
        "changelog",
        "comment",
        "typo",
        "guide",
        "manual",
        "note",
        "md",
        "txt",
    ];
    let line = in_plain_words(text).lines().next().unwrap_or_default().to_lowercase();
    let words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.map(|word| word.trim_end_matches('s')));
    let is_about_tests = words.iter().take(4).any(|word| matches!(*word, "test" | "cover" | "coverage"));
    !is_about_tests && !words.iter().any(|word| PROSE.contains(word))
}

/// Such as `crew-12-reject-negative-weights`.
pub fn branch_name(id: GoalId, text: &str) -> String {
    const LONGEST: usize = 40;
    let mut name = format!("crew-{id}");
    let words = in_plain_words(text).lines().next().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    for word in words.filter(|word| !word.is_empty()) {
        if name.len() + word.len() >= LONGEST {
            break;
        }
        name = format!("{name}-{}", word.to_lowercase());
    }
    name
}

pub fn name_files(files: &[PathBuf]) -> String {
    first_few(&Vec::from_iter(files.iter().map(|file| one_line(&file.to_string_lossy()))), 5, ", ")
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(files) => write!(formatter, "your own work on {} is in the way", name_files(files)),
            Self::Operation(name) => write!(formatter, "a {name} of yours is under way"),
            Self::Lock(file) => write!(formatter, "another git holds {}", file.display()),
        }
    }
}

impl fmt::Display for GoalId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for GoalId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

impl TryFrom<String> for GoalId {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        text.parse()
    }
}

impl From<GoalId> for String {
    fn from(id: GoalId) -> Self {
        id.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_goal_that_speaks_of_documents_or_tests_can_be_met_without_code() {
        for text in ["Reject negative weights, with a test", "/crew:team Fix the Docker build\nSee the README"] {
            assert!(is_about_code(text), "{text}");
        }
        for text in ["Document the flags", "Fix typos in CONTRIBUTING.md", "Add more unit tests for parse"] {
            assert!(!is_about_code(text), "{text}");
        }
    }

    #[test]
    fn any_text_gives_a_plain_branch_name() {
        for (text, name) in [
            ("Reject negative weights", "crew-7-reject-negative-weights"),
            ("/crew:team Fix a..b @{x}.lock\nmore", "crew-7-fix-a-b-x-lock"),
            ("--force $(touch x); `id`", "crew-7-force-touch-x-id"),
            ("/etc/hosts is misread", "crew-7-etc-hosts-is-misread"),
            ("重みを検証する", "crew-7"),
            (&"long ".repeat(99), "crew-7-long-long-long-long-long-long"),
        ] {
            assert_eq!(branch_name(GoalId(7), text), name);
        }
    }
}
