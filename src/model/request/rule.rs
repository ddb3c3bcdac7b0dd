//! The rules that can put a question to the user.

use serde::{Deserialize, Serialize};

use super::Choice;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    CheckersDontEdit,
    KeepToBrief,
    LeadOwnsBriefs,
    OneEditor,
    DoneNeedsProof,
    FixLoopEnds,
    ThreeStrikes,
    BlastRadius,
    Consensus,
    GoalsKeepApart,
    Budget,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::CheckersDontEdit => "checkers_dont_edit",
            Self::KeepToBrief => "keep_to_brief",
            Self::LeadOwnsBriefs => "lead_owns_briefs",
            Self::OneEditor => "one_editor",
            Self::DoneNeedsProof => "done_needs_proof",
            Self::FixLoopEnds => "fix_loop_ends",
            Self::ThreeStrikes => "three_strikes",
            Self::BlastRadius => "blast_radius",
            Self::Consensus => "consensus",
            Self::GoalsKeepApart => "goals_keep_apart",
            Self::Budget => "budget",
        }
    }

    /// What the user can choose between. Without options it is a yes or a no.
    pub fn options(self) -> &'static [Choice] {
        match self {
            Self::FixLoopEnds => &[Choice::OneMoreRound, Choice::Guide, Choice::Accept, Choice::Stop],
            Self::Budget => &[Choice::Raise, Choice::Stop],
            _ => &[],
        }
    }
}
