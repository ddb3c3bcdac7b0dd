//! Whether "done" was proved: verdicts, grouped by the request they belong to, and how far each can be trusted.

mod requests;
mod sources;
#[cfg(test)]
mod tests;
mod trust;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub(super) use sources::Sources;

use super::{AgentId, CallResult, CallStatus, Task, Time};
use crate::workflow::board;
use crate::workflow::brief::Brief;
use crate::workflow::config::TeamConfig;
use crate::workflow::consensus::Consensus;
use crate::workflow::report::{Claim, Outcome};
use crate::workflow::review::Review;
use crate::workflow::sprint::{self, PhaseStatus};

/// The subject of a sprint's overall verdict.
pub const SPRINT: &str = "sprint";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// Oldest first. Task ids are reused, so nothing is looked up across two of them.
    pub requests: Vec<Request>,
    pub config: TeamConfig,
    /// Why the defaults stand in for the config file.
    pub config_fault: Option<String>,
    /// Whether every change is to go through the team workflow.
    pub always_on: bool,
    pub learnings: Vec<String>,
}

/// One thing that the user asked the team for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// Counts from 1.
    pub number: usize,
    pub began: Time,
    /// The user's words, if a workflow's command began it.
    pub text: Option<String>,
    pub plan: Option<Arc<str>>,
    pub briefs: BTreeMap<String, Arc<Brief>>,
    pub board: Vec<board::Row>,
    pub sprint: Option<Sprint>,
    pub pictures: Vec<Picture>,
    /// Oldest first.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sprint {
    pub folder: PathBuf,
    pub state: Option<Arc<sprint::State>>,
    pub planned_files: Option<Arc<[String]>>,
    pub reviews: BTreeMap<String, Arc<Review>>,
    /// When it was last written, and what it says.
    pub consensus: Option<(Time, Arc<Consensus>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Picture {
    pub at: Time,
    pub task: String,
    pub before: bool,
    pub copy: PathBuf,
}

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
            Some(CallStatus::Failed | CallStatus::Refused) => "was refused or cut off".into(),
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
        let unmet = self.claim.criteria.iter().find(|criterion| criterion.met == Some(false));
        let flags = [
            ("unmet criterion", unmet.map(|criterion| criterion.text.as_str())),
            ("contradicted", self.contradiction.as_deref()),
            ("not independent", self.independent.objection()),
            ("unbacked", self.backed.objection()),
            ("stale", self.fresh.objection()),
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

impl Sprint {
    pub fn is_escalated(&self) -> bool {
        self.consensus.as_ref().is_some_and(|(_, consensus)| consensus.outcome == Outcome::Fail)
    }

    /// The phases as they really stand: `state.md` calls verify done even when the sprint was escalated.
    pub fn phases(&self) -> Vec<(&str, PhaseStatus)> {
        let listed = self.state.iter().flat_map(|state| &state.phases);
        let is_held_up = |name: &str| self.is_escalated() && name.eq_ignore_ascii_case("verify");
        listed
            .map(|phase| {
                (phase.name.as_str(), if is_held_up(&phase.name) { PhaseStatus::Blocked } else { phase.status })
            })
            .collect()
    }

    /// The phase that it is in, or what became of it.
    pub fn progress(&self) -> String {
        let phases = self.phases();
        let is_over = |status: &PhaseStatus| matches!(status, PhaseStatus::Done | PhaseStatus::Skipped);
        match phases.iter().position(|(_, status)| !is_over(status)) {
            _ if self.is_escalated() => "sprint escalated".into(),
            Some(current) => {
                format!("sprint: {}, phase {} of {}", phases[current].0.to_lowercase(), current + 1, phases.len())
            }
            None if phases.is_empty() => "sprint".into(),
            None => "sprint done".into(),
        }
    }
}

impl Request {
    pub fn history<'a>(&'a self, subject: &'a str) -> impl DoubleEndedIterator<Item = &'a Verdict> {
        self.verdicts.iter().filter(move |verdict| verdict.subject == subject)
    }

    pub fn latest(&self, subject: &str) -> Option<&Verdict> {
        self.verdicts.iter().rfind(|verdict| verdict.subject == subject)
    }

    /// Its sprint, every briefed task and every other subject of a verdict, `T2` before `T10`.
    pub fn subjects(&self) -> Vec<&str> {
        let judged = self.verdicts.iter().map(|verdict| &verdict.subject);
        let named = self.briefs.keys().chain(judged).map(String::as_str).chain(self.sprint.as_ref().map(|_| SPRINT));
        let subjects: BTreeSet<_> = named.map(|id| (id.len(), id)).collect();
        subjects.into_iter().map(|(_, id)| id).collect()
    }

    /// Why this request is not proved, with a line for each subject that falls short.
    pub fn shortfalls(&self) -> Vec<String> {
        let shortfall = |subject: &str| match self.latest(subject) {
            None => Some(format!("{subject} has no verdict")),
            Some(verdict) if verdict.outcome() != Outcome::Pass => {
                Some(format!("{subject} ends in {}", verdict.outcome().word()))
            }
            Some(verdict) => verdict.flags().first().map(|(word, why)| format!("{subject} passed, but {word}: {why}")),
        };
        self.subjects().into_iter().filter_map(shortfall).collect()
    }
}

impl Evidence {
    pub fn current(&self) -> Option<&Request> {
        self.requests.last()
    }

    pub fn request_at(&self, at: Time) -> Option<&Request> {
        self.requests.iter().rfind(|request| request.began <= at).or(self.requests.first())
    }

    /// The request that a task on the shared list belongs to.
    pub fn request_for(&self, task: &Task) -> Option<&Request> {
        let own = self.request_at(task.created)?;
        // Without a command, a request begins at its first brief, and its tasks may have been listed just before.
        let is_over = own.verdicts.last().is_some_and(|last| last.at < task.created);
        self.requests.get(own.number).filter(|next| is_over && next.text.is_none()).or(Some(own))
    }

    /// Oldest first.
    pub fn verdicts(&self) -> impl DoubleEndedIterator<Item = &Verdict> {
        self.requests.iter().flat_map(|request| &request.verdicts)
    }
}
