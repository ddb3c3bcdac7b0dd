//! What can speak against a pass. These are data, and `words` makes the sentences.

use std::path::PathBuf;

use crate::model::Proof;

/// The manual has a table of these.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flag<'a> {
    Refuted(&'a Proof),
    Doubtful(&'a Proof),
    UnmetCriterion(&'a str),
    Contradicted(&'a Contradiction),
    NotIndependent(&'a OwnEdit),
    PerhapsNotIndependent(Unseen),
    Unbacked(&'a Unbacked),
    Stale(&'a Stale),
    /// What the report lacks of its brief's criteria.
    Incomplete(&'a str),
    Unknown(&'a BlindSpot),
    NotProved(Unproved<'a>),
}

/// The answer to one question about a verdict.
#[derive(Debug, Clone, PartialEq)]
pub enum Judgement<Why> {
    Holds,
    Fails(Why),
    Unknown(Unseen),
}

/// Why a question about a verdict has no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unseen {
    NoAuthor,
    SumsUpReviews,
    NoCheckNamed,
    RoundTooLong,
    CheckInBackground,
    OverlappingCommands,
    MissedChange,
    NoWorkingTree,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Contradiction {
    /// What the report itself tells of a failure.
    OwnWords(String),
    /// This agent's reply was saved by the lead as a pass, and was none.
    SavedAsPass {
        author: String,
    },
    /// With auto mode's reason.
    RefusedReport(String),
    OtherChecker,
}

/// A verdict's author changed a file that the verdict covers.
#[derive(Debug, Clone, PartialEq)]
pub struct OwnEdit {
    pub author: String,
    pub file: String,
}

/// Each text is a check's command.
#[derive(Debug, Clone, PartialEq)]
pub enum Unbacked {
    NothingRan,
    NeverRan(String),
    Refused(String),
    InBackground(String),
    Hidden(String),
    Failed(String),
    /// One that is no part of what crew's proof runs.
    OtherCheckFailed(String),
    UnseenFolder(PathBuf),
    NoScreenshot,
    SameScreenshot,
}

/// How the project differs from the snapshot that a verdict is about.
#[derive(Debug, Clone, PartialEq)]
pub enum Stale {
    ChangedDuringCheck {
        file: String,
    },
    ChangedAfterCheck {
        file: String,
    },
    CheckedElsewhere {
        tree: String,
        file: String,
    },
    NeverMerged {
        file: String,
    },
    LeftOutOfCommit {
        file: String,
    },
    /// The first few files that are no task's, and have changed since the last check.
    Uncovered {
        files: Vec<String>,
        has_more: bool,
    },
}

/// A fault of crew's own, by which it may have missed something that speaks against a pass.
#[derive(Debug, Clone, PartialEq)]
pub enum BlindSpot {
    LostEvents,
    LostSight { root: PathBuf, fault: String },
    Bug,
}

/// Why a pass has no proof of the project as it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unproved<'a> {
    NotRun,
    Declined,
    Running,
    CouldNotBeMade(&'a Proof),
    CodeChanged,
    CheckChanged,
}

impl Flag<'_> {
    /// Whether a proof, or the user's word on one, can clear it.
    pub fn is_about_proof(self) -> bool {
        match self {
            Self::Refuted(_) | Self::Doubtful(_) | Self::NotProved(_) => true,
            Self::Unbacked(why) => why.is_cleared_by_proof(),
            _ => false,
        }
    }

    /// Its part of a stored key. These never change.
    pub fn key(self) -> &'static str {
        match self {
            Self::Refuted(_) => "refuted",
            Self::Doubtful(_) => "doubtful",
            Self::UnmetCriterion(_) => "unmet_criterion",
            Self::Contradicted(_) => "contradicted",
            Self::NotIndependent(_) | Self::PerhapsNotIndependent(_) => "not_independent",
            Self::Unbacked(_) => "unbacked",
            Self::Stale(_) => "stale",
            Self::Incomplete(_) => "incomplete",
            Self::Unknown(_) => "unknown",
            Self::NotProved(_) => "not_proved",
        }
    }
}

impl Unbacked {
    pub(super) fn is_cleared_by_proof(&self) -> bool {
        !matches!(self, Self::OtherCheckFailed(_) | Self::NoScreenshot | Self::SameScreenshot)
    }
}

impl<Why> Judgement<Why> {
    pub fn holds(&self) -> Option<bool> {
        match self {
            Self::Holds => Some(true),
            Self::Fails(_) => Some(false),
            Self::Unknown(_) => None,
        }
    }

    pub fn objection(&self) -> Option<&Why> {
        if let Self::Fails(why) = self { Some(why) } else { None }
    }
}
