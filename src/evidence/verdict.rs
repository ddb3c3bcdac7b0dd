//! A verdict: a fact about a snapshot, and whether the project still holds that snapshot.

use std::path::PathBuf;
use std::sync::Arc;

use super::{BlindSpot, Contradiction, Flag, Judgement, OwnEdit, Picture, Proving, Stale, Unbacked, Unproved};
use crate::formats::report::{Claim, Origin, Outcome};
use crate::model::{AgentId, CallResult, Proof, ProofOutcome, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    /// Its goal's number.
    pub goal: usize,
    pub subject: String,
    /// Counts from 1.
    pub round: usize,
    pub at: Time,
    pub by: Option<AgentId>,
    /// The report file that holds it, if one does.
    pub file: Option<PathBuf>,
    pub claim: Arc<Claim>,

    // What it was worth when it was given. No later change to the code alters these.
    /// What its author had before it, oldest first. There is at least one.
    pub(super) snapshots: Vec<CheckedSnapshot>,
    /// Its subject changed nothing but prose.
    pub(super) is_about_prose: bool,
    pub checks: Vec<CheckRun>,
    pub picture: Option<Picture>,
    pub independent: Judgement<OwnEdit>,
    /// It is on a briefed task, in a run that crew saw.
    pub(super) must_be_independent: bool,
    pub backed: Judgement<Unbacked>,
    pub contradiction: Option<Contradiction>,
    /// A criterion of its brief that it doesn't answer.
    pub gap: Option<String>,

    // What crew has found since.
    pub proving: Option<Proving>,
    /// The user has said that crew may not run its check.
    pub is_declined: bool,
    /// Whether the project still holds what was checked.
    pub fresh: Judgement<Stale>,
    pub blind_spot: Option<BlindSpot>,
}

/// A working tree at one moment.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CheckedSnapshot {
    pub at: Time,
    pub root: PathBuf,
}

/// How much is known of a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Claimed,
    /// Its author's checks ran and passed.
    Seen,
    Proving,
    Proved,
    /// It was doubtful, and the user has accepted it.
    Accepted,
    Doubtful,
    Refuted,
}

/// A check that a report names, beside what its author's transcript shows.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckRun {
    pub command: String,
    pub claimed: String,
    /// The whole command line that ran it, and how that ended.
    pub ran: Option<(String, CallResult)>,
    /// The line's exit status is not the check's own.
    pub status_hidden: bool,
    /// Its output went through a filter or nowhere as well.
    pub is_filtered: bool,
}

impl Standing {
    /// What a proof makes of a pass, unless it could not be made.
    pub(super) fn of(outcome: ProofOutcome, is_accepted: bool) -> Option<Self> {
        match outcome {
            ProofOutcome::Running => Some(Self::Proving),
            ProofOutcome::Refuted => Some(Self::Refuted),
            ProofOutcome::Doubtful if is_accepted => Some(Self::Accepted),
            ProofOutcome::Doubtful => Some(Self::Doubtful),
            ProofOutcome::Proved => Some(Self::Proved),
            ProofOutcome::Unknown => None,
        }
    }

    pub fn is_proof(self) -> bool {
        matches!(self, Self::Proved | Self::Accepted)
    }
}

impl Verdict {
    pub fn outcome(&self) -> Outcome {
        self.claim.outcome
    }

    pub(super) fn check_began(&self) -> Time {
        self.snapshots.first().map_or(self.at, |first| first.at)
    }

    /// Whether it is a sprint's that has no outcome yet, because a fix is under way.
    pub fn is_in_progress(&self) -> bool {
        self.claim.origin == Origin::SprintInProgress
    }

    /// How many of its criteria are met, and how many there are.
    pub fn criteria_met(&self) -> (usize, usize) {
        let criteria = &self.claim.criteria;
        (criteria.iter().filter(|criterion| criterion.met == Some(true)).count(), criteria.len())
    }

    pub fn proof(&self) -> Option<&Proof> {
        self.proving.as_ref().map(Proving::proof)
    }

    /// By its latest proof. A change to the code doesn't alter it: that makes a pass stale, or a proof out of date.
    pub fn standing(&self) -> Standing {
        let without_proof = if self.backed == Judgement::Holds { Standing::Seen } else { Standing::Claimed };
        self.proving.as_ref().and_then(Proving::standing).unwrap_or(without_proof)
    }

    /// By its first proof, whatever later work has done to it.
    pub fn standing_when_given(&self) -> Standing {
        self.proving.as_ref().and_then(|proving| proving.first_standing).unwrap_or(self.standing())
    }

    /// Why the project as it is lacks a proof of this pass, unless its proof speaks against it.
    pub fn lack_of_proof(&self) -> Option<Unproved<'_>> {
        let Some(proving) = &self.proving else {
            return Some(if self.is_declined { Unproved::Declined } else { Unproved::NotRun });
        };
        match proving.standing() {
            Some(Standing::Proving) => Some(Unproved::Running),
            Some(Standing::Proved | Standing::Accepted) if proving.is_outdated => Some(Unproved::CodeChanged),
            Some(_) => None,
            None if proving.proof().outcome == ProofOutcome::Unknown => Some(Unproved::CouldNotBeMade(proving.proof())),
            None => Some(Unproved::CheckChanged),
        }
    }

    /// What speaks against a pass, the gravest first.
    pub fn flags(&self) -> impl Iterator<Item = Flag<'_>> {
        let proof_if = |standing: Standing| self.proof().filter(|_| self.standing() == standing);
        let is_proved = self.proving.as_ref().is_some_and(|proving| proving.last_proved.is_some());
        let flags = [
            proof_if(Standing::Refuted).map(Flag::Refuted),
            proof_if(Standing::Doubtful).map(Flag::Doubtful),
            self.claim.unmet().map(|criterion| Flag::UnmetCriterion(&criterion.text)),
            self.contradiction.as_ref().map(Flag::Contradicted),
            match &self.independent {
                Judgement::Fails(edit) => Some(Flag::NotIndependent(edit)),
                Judgement::Unknown(why) if self.must_be_independent => Some(Flag::PerhapsNotIndependent(*why)),
                Judgement::Unknown(_) | Judgement::Holds => None,
            },
            self.backed.objection().filter(|why| !(is_proved && why.is_cleared_by_proof())).map(Flag::Unbacked),
            self.fresh.objection().map(Flag::Stale),
            self.gap.as_deref().map(Flag::Incomplete),
            self.blind_spot.as_ref().map(Flag::Unknown),
            self.lack_of_proof().filter(|_| self.claim.origin == Origin::Crew).map(Flag::NotProved),
        ];
        flags.into_iter().flatten().filter(|_| self.outcome() == Outcome::Pass)
    }

    /// A pass that nothing speaks against.
    pub fn holds(&self) -> bool {
        self.outcome() == Outcome::Pass && self.flags().next().is_none()
    }

    /// Whether a proof, or the user's word on one, is all that it may lack.
    pub fn could_be_proved(&self) -> bool {
        self.outcome() == Outcome::Pass && (self.claim.origin == Origin::Crew || self.flags().all(Flag::is_about_proof))
    }

    /// Whether it is a pass of its snapshot that was seen or proved, whatever has become of that snapshot.
    pub(super) fn vouches_for_its_snapshot(&self) -> bool {
        let is_seen = self.standing() != Standing::Claimed && self.claim.origin != Origin::Crew;
        let is_about_later = |flag| matches!(flag, Flag::Stale(_) | Flag::Unknown(_) | Flag::NotProved(_));
        self.outcome() == Outcome::Pass && (is_seen || self.standing().is_proof()) && self.flags().all(is_about_later)
    }
}
