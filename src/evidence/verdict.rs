//! A verdict, and what speaks for and against it.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Picture, Proving};
use crate::formats::consensus::IN_PROGRESS;
use crate::formats::report::{Claim, Origin, Outcome};
use crate::model::{AgentId, CallResult, CallStatus, Proof, ProofOutcome, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub request: usize,
    pub subject: String,
    /// Counts from 1.
    pub round: usize,
    pub at: Time,
    pub by: Option<AgentId>,
    /// The report file that holds it, if one does.
    pub file: Option<PathBuf>,
    pub claim: Arc<Claim>,
    pub checks: Vec<CheckRun>,
    pub picture: Option<Picture>,
    /// Its author edited none of that code.
    pub independent: Judgement,
    /// Its checks really ran.
    pub backed: Judgement,
    /// The code has not changed since the check began.
    pub fresh: Judgement,
    /// A failure that its own report tells of, or that another checker found at the same time.
    pub contradiction: Option<String>,
    /// A fault of crew's own, by which it may have missed something that speaks against it.
    pub blind_spot: Option<String>,
    /// A criterion of its brief that it doesn't answer.
    pub gap: Option<String>,
    pub proving: Option<Proving>,
    /// The user has said that crew may not run its check.
    pub is_declined: bool,
    /// Whether a proof makes up for what is wrong with its backing.
    pub(super) proof_can_back: bool,
    /// It is on a briefed task, in a run that crew saw.
    pub(super) must_be_independent: bool,
}

/// How much is known of a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

impl Standing {
    pub fn word(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Seen => "seen",
            Self::Proving => "proving…",
            Self::Proved => "proved",
            Self::Accepted => "doubt accepted",
            Self::Doubtful => "doubtful",
            Self::Refuted => "refuted",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Judgement {
    Holds,
    Fails(String),
    Unknown(&'static str),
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

impl CheckRun {
    /// How it ended, by the transcript.
    pub fn status(&self) -> String {
        match self.ran.as_ref().map(|(_, result)| result.status) {
            None => "never ran in this round".into(),
            Some(CallStatus::Ok) if self.status_hidden => "ran, but a pipe or a later command hides its status".into(),
            Some(CallStatus::Ok) => "exit 0".into(),
            Some(CallStatus::Exit(code)) => format!("exit {code}"),
            Some(CallStatus::Background) => "ran in the background".into(),
            Some(CallStatus::Refused) => "was refused by auto mode".into(),
            Some(CallStatus::Failed) => "was refused or cut off".into(),
        }
    }
}

impl Judgement {
    pub fn holds(&self) -> Option<bool> {
        match self {
            Self::Holds => Some(true),
            Self::Fails(_) => Some(false),
            Self::Unknown(_) => None,
        }
    }

    pub fn objection(&self) -> Option<&str> {
        match self {
            Self::Fails(reason) => Some(reason),
            _ => None,
        }
    }
}

impl Verdict {
    pub fn outcome(&self) -> Outcome {
        self.claim.outcome
    }

    /// Its outcome in a table. A pass that something speaks against never reads like a clean one.
    pub fn label(&self) -> String {
        self.outcome_in_words().to_uppercase() + if self.flags().is_empty() { "" } else { "?" }
    }

    /// Whether it is a sprint's that has no outcome yet, because a fix is under way.
    pub fn is_in_progress(&self) -> bool {
        self.claim.doubt.as_deref() == Some(IN_PROGRESS)
    }

    pub fn outcome_in_words(&self) -> &'static str {
        if self.is_in_progress() { "in progress" } else { self.outcome().word() }
    }

    /// How many of its criteria are met, and how many there are.
    pub fn criteria_met(&self) -> (usize, usize) {
        let criteria = &self.claim.criteria;
        (criteria.iter().filter(|criterion| criterion.met == Some(true)).count(), criteria.len())
    }

    pub fn proof(&self) -> Option<&Proof> {
        self.proving.as_ref().map(Proving::proof)
    }

    pub fn standing(&self) -> Standing {
        match self.proving.as_ref().map(|proving| (proving.proof().outcome, proving)) {
            Some((ProofOutcome::Running, _)) => Standing::Proving,
            Some((ProofOutcome::Refuted, _)) => Standing::Refuted,
            Some((ProofOutcome::Doubtful, proving)) if proving.is_accepted != Some(true) => Standing::Doubtful,
            Some((ProofOutcome::Doubtful, proving)) if proving.is_current => Standing::Accepted,
            Some((ProofOutcome::Proved, proving)) if proving.is_current => Standing::Proved,
            _ if self.backed == Judgement::Holds => Standing::Seen,
            _ => Standing::Claimed,
        }
    }

    /// Why a pass is not proved, unless it is or its proof speaks against it.
    pub fn lack_of_proof(&self) -> Option<String> {
        Some(match (self.standing(), self.proof()) {
            (Standing::Proved | Standing::Accepted | Standing::Doubtful | Standing::Refuted, _) => return None,
            (Standing::Proving, _) => "its proof is running".into(),
            (_, Some(proof)) if proof.outcome == ProofOutcome::Unknown => proof.reason(),
            (_, Some(_)) => "the code has changed since its proof".into(),
            (_, None) if self.is_declined => "you declined to have its check run".into(),
            (_, None) => "crew has not run its check".into(),
        })
    }

    /// What speaks against a pass: a word for a row, and the reason.
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        if self.outcome() != Outcome::Pass {
            return Vec::new();
        }
        let findings = |standing: Standing| {
            let proof = self.proof().filter(|_| self.standing() == standing)?;
            let deciding = proof.findings.iter().filter(|finding| finding.kind.outcome() == proof.outcome);
            Some(deciding.map(ToString::to_string).collect::<Vec<_>>().join("; "))
        };
        let is_vouched_for = self.proof_can_back && self.proving.as_ref().is_some_and(Proving::stands);
        let may_be_own = match self.independent {
            Judgement::Unknown(reason) if self.must_be_independent => Some(reason),
            _ => None,
        };
        let text = |reason: Option<&str>| reason.map(str::to_owned);
        let flags = [
            ("refuted", findings(Standing::Refuted)),
            ("doubtful", findings(Standing::Doubtful)),
            ("unmet criterion", self.claim.unmet().map(|criterion| criterion.text.clone())),
            ("contradicted", self.contradiction.clone()),
            ("not independent", text(self.independent.objection())),
            ("perhaps not independent", text(may_be_own)),
            ("unbacked", text(self.backed.objection().filter(|_| !is_vouched_for))),
            ("stale", text(self.fresh.objection())),
            ("incomplete", self.gap.clone()),
            ("unknown", self.blind_spot.clone()),
            ("not proved", self.lack_of_proof().filter(|_| self.claim.origin == Origin::Crew)),
        ];
        flags.into_iter().filter_map(|(word, reason)| Some((word, reason?))).collect()
    }

    /// Whether a proof, or the user's word on one, is all that it may lack.
    pub fn could_be_proved(&self) -> bool {
        let is_about_proof = |word: &str| {
            matches!(word, "refuted" | "doubtful" | "not proved") || (word == "unbacked" && self.proof_can_back)
        };
        self.outcome() == Outcome::Pass
            && (self.claim.origin == Origin::Crew || self.flags().iter().all(|(word, _)| is_about_proof(word)))
    }

    /// Each reason not to take it at its word.
    pub fn reservations(&self) -> Vec<String> {
        let flags = self.flags().into_iter().map(|(word, reason)| format!("{word}: {reason}"));
        let hidden =
            self.checks.iter().filter(|run| run.status_hidden).map(|run| format!("`{}` {}", run.command, run.status()));
        self.claim.doubt.clone().into_iter().chain(flags).chain(hidden).collect()
    }

    /// What there is to say of it in a line.
    pub fn remark(&self) -> String {
        let (reservations, (met, criteria)) = (self.reservations(), self.criteria_met());
        let judged = [(&self.independent, "independent"), (&self.backed, "checks seen"), (&self.fresh, "fresh")];
        let held = judged.into_iter().filter(|(judgement, _)| **judgement == Judgement::Holds).map(|(_, word)| word);
        match self.outcome() {
            _ if !reservations.is_empty() => reservations.join("; "),
            Outcome::Pass => {
                let proved = match self.standing() {
                    Standing::Claimed | Standing::Seen => {
                        (self.is_declined || self.proving.is_some()).then_some("not proved")
                    }
                    standing => Some(standing.word()),
                };
                self.claim.qualifier.as_deref().into_iter().chain(held).chain(proved).collect::<Vec<_>>().join(", ")
            }
            _ if criteria > 0 => format!("{met} of {criteria} criteria met"),
            _ => self
                .claim
                .failures
                .first()
                .map(|failure| failure.text.clone())
                .or(self.claim.qualifier.clone())
                .unwrap_or_default(),
        }
    }

    /// A pass that nothing speaks against.
    pub fn holds(&self) -> bool {
        self.outcome() == Outcome::Pass && self.flags().is_empty()
    }
}
