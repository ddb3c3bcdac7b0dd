//! A verdict, and what speaks for and against it.

use std::path::PathBuf;
use std::sync::Arc;

use super::Picture;
use crate::team::{AgentId, CallResult, CallStatus, Time};
use crate::workflow::report::{Claim, Outcome};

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
        self.outcome().word().to_uppercase() + if self.flags().is_empty() { "" } else { "?" }
    }

    /// How many of its criteria are met, and how many there are.
    pub fn criteria_met(&self) -> (usize, usize) {
        let criteria = &self.claim.criteria;
        (criteria.iter().filter(|criterion| criterion.met == Some(true)).count(), criteria.len())
    }

    /// What speaks against a pass: a word for a row, and the reason.
    pub fn flags(&self) -> Vec<(&'static str, &str)> {
        if self.outcome() != Outcome::Pass {
            return Vec::new();
        }
        let flags = [
            ("unmet criterion", self.claim.unmet().map(|criterion| criterion.text.as_str())),
            ("contradicted", self.contradiction.as_deref()),
            ("not independent", self.independent.objection()),
            ("unbacked", self.backed.objection()),
            ("stale", self.fresh.objection()),
            ("unknown", self.blind_spot.as_deref()),
        ];
        flags.into_iter().filter_map(|(word, reason)| Some((word, reason?))).collect()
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
            Outcome::Pass => self.claim.qualifier.as_deref().into_iter().chain(held).collect::<Vec<_>>().join(", "),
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
    pub fn is_proof(&self) -> bool {
        self.outcome() == Outcome::Pass && self.flags().is_empty()
    }
}
