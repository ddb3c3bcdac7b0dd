//! Whether "done" was proved: verdicts, grouped by the request they belong to, and how far each can be trusted.
//!
//! `sources` keeps the raw material and `timeline` orders it. `requests` divides that into requests, with `histories`
//! to count each verdict once. `trust` then judges them, by the `checks` that ran and the `code` that changed,
//! whose `work` it is and its `freshness`. `proofs` adds what crew found by running the checks itself.

mod checks;
mod code;
mod freshness;
mod histories;
mod news;
mod proofs;
mod report_files;
mod requests;
mod sources;
mod tasks;
#[cfg(test)]
mod tests;
mod timeline;
mod trust;
mod verdict;
mod weighed;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use proofs::{Owed, Proving, WorkFile, proved_as};
pub use tasks::TaskRow;
pub use verdict::{CheckRun, Judgement, Standing, Verdict};
pub use weighed::WeighedTeam;

use crate::base::text::one_line;
use crate::formats::board;
use crate::formats::brief::Brief;
use crate::formats::config::TeamConfig;
use crate::formats::consensus::Consensus;
use crate::formats::report::{Claim, Origin, Outcome};
use crate::formats::review::Review;
use crate::formats::sprint::{self, PhaseStatus};
use crate::model::{Task, Time};

/// The subject of a sprint's overall verdict.
pub const SPRINT: &str = "sprint";
/// The subject of a sprint's QA report, which names no task.
const SPRINT_QA: &str = "QA";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// Oldest first. Task ids are reused, so nothing is looked up across two of them.
    pub requests: Vec<Goal>,
    pub config: TeamConfig,
    /// Why the defaults stand in for the config file.
    pub config_fault: Option<String>,
    /// Whether every change is to go through the team workflow.
    pub always_on: bool,
    pub learnings: Vec<String>,
    /// Names the project's code as it is now, less prose.
    pub tree: String,
    pub last_change: Option<Time>,
    pub owed: Vec<Owed>,
    /// The first of those for each check and occasion. No other can be the next to start.
    pub next_owed: Vec<Owed>,
    /// The latest request's tasks that have used up their fix rounds without passing.
    pub out_of_rounds: Vec<String>,
    /// The latest request's proofs that have proved nothing, and on which the user has not decided.
    pub unsettled: Vec<Proving>,
}

/// One thing that the user asked the team for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Goal {
    /// Counts from 1.
    pub number: usize,
    pub began: Time,
    /// The user's words, if a workflow's command began it.
    pub text: Option<String>,
    pub plan: Option<Arc<str>>,
    pub briefs: BTreeMap<String, Arc<Brief>>,
    pub board: Vec<board::BoardRow>,
    pub sprint: Option<Sprint>,
    pub pictures: Vec<Picture>,
    /// Oldest first.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sprint {
    pub folder: PathBuf,
    pub state: Option<Arc<sprint::SprintState>>,
    pub plan: Option<Arc<sprint::SprintPlan>>,
    /// What judges have filed that the lead has not yet saved as reviews, by their names.
    pub filed_reviews: BTreeMap<String, Arc<Claim>>,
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
    pub digest: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shortfall {
    NoVerdict,
    InProgress,
    EndsIn(Outcome),
    /// The first of a pass's [flags](Verdict::flags).
    Flagged(&'static str, String),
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

impl Goal {
    pub fn history<'a>(&'a self, subject: &'a str) -> impl DoubleEndedIterator<Item = &'a Verdict> {
        self.verdicts.iter().filter(move |verdict| verdict.subject == subject)
    }

    pub fn failures<'a>(&'a self, subject: &'a str) -> impl Iterator<Item = &'a Verdict> {
        self.history(subject).filter(|verdict| verdict.outcome() == Outcome::Fail)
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

    pub fn latest_of_each(&self) -> impl Iterator<Item = &Verdict> {
        let latest: BTreeMap<_, _> =
            self.verdicts.iter().map(|verdict| ((verdict.subject.len(), &verdict.subject), verdict)).collect();
        latest.into_values()
    }

    /// The commands that a subject's brief, or the sprint's plan, says check it.
    pub fn commands_for(&self, subject: &str) -> &[String] {
        let planned = || Some(&self.sprint.as_ref()?.plan.as_ref()?.run).filter(|_| proved_as(subject) == SPRINT_QA);
        self.briefs.get(subject).map(|brief| &brief.run).or_else(planned).map_or(&[], Vec::as_slice)
    }

    pub fn is_refactoring(&self, subject: &str) -> bool {
        let planned = || Some(self.sprint.as_ref()?.plan.as_ref()?.is_refactoring);
        self.briefs.get(subject).map(|brief| brief.is_refactoring).or_else(planned).unwrap_or(false)
    }

    /// Why a subject is not done. The rules, `--check` and the views all go by this.
    pub fn shortfall(&self, subject: &str) -> Option<Shortfall> {
        match self.latest(subject) {
            None => Some(Shortfall::NoVerdict),
            Some(verdict) if verdict.is_in_progress() => Some(Shortfall::InProgress),
            Some(verdict) if verdict.outcome() != Outcome::Pass => Some(Shortfall::EndsIn(verdict.outcome())),
            Some(verdict) => verdict.flags().into_iter().next().map(|(word, why)| Shortfall::Flagged(word, why)),
        }
    }

    /// A line for each subject that falls short.
    pub fn shortfalls(&self) -> Vec<String> {
        let line = |subject: &str| {
            Some(match self.shortfall(subject)? {
                Shortfall::NoVerdict => format!("{subject} has no verdict"),
                Shortfall::InProgress => format!("{subject} is in progress"),
                Shortfall::EndsIn(outcome) => format!("{subject} ends in {}", outcome.word()),
                Shortfall::Flagged(word, why) => format!("{subject} passed, but {word}: {why}"),
            })
        };
        self.subjects().into_iter().filter_map(line).collect()
    }
}

impl WeighedTeam {
    /// Whoever gave a verdict, as people know them.
    pub fn author_of_verdict<'a>(&'a self, verdict: &'a Verdict) -> Option<&'a str> {
        let own = (verdict.claim.origin == Origin::Crew).then_some("crew");
        verdict.by.as_ref().map(|by| self.label_of(by.as_str())).or(own)
    }

    /// Where each subject of the latest request stands.
    pub fn verdicts_in_brief(&self) -> Option<String> {
        let request = self.evidence().current().filter(|request| !request.verdicts.is_empty())?;
        let stands = request.subjects().into_iter().map(|subject| {
            let outcome = request.latest(subject).map_or("unchecked".into(), |verdict| {
                let flags: String = verdict.flags().iter().map(|(word, _)| format!(" ({word})")).collect();
                let is_proved = verdict.holds() && verdict.standing() == Standing::Proved;
                verdict.outcome_in_words().to_uppercase() + if is_proved { " (proved)" } else { &flags }
            });
            format!("{} {outcome}", one_line(subject))
        });
        Some(stands.collect::<Vec<_>>().join(", "))
    }

    pub(super) fn weigh_evidence(&self) -> Evidence {
        let mut evidence = requests::divide(self);
        trust::judge(self, &mut evidence);
        evidence.out_of_rounds = evidence.find_out_of_rounds();
        evidence
    }
}

impl Evidence {
    pub fn current(&self) -> Option<&Goal> {
        self.requests.last()
    }

    fn find_out_of_rounds(&self) -> Vec<String> {
        let Some(request) = self.current().filter(|request| request.sprint.is_none()) else { return Vec::new() };
        let is_out = |subject: &&String| request.failures(subject).count() > self.config.max_fix_rounds as usize;
        let unpassed = request.latest_of_each().filter(|latest| latest.outcome() != Outcome::Pass);
        unpassed.map(|latest| &latest.subject).filter(is_out).cloned().collect()
    }

    pub fn request_at(&self, at: Time) -> Option<&Goal> {
        self.requests.iter().rfind(|request| request.began <= at).or(self.requests.first())
    }

    /// The request that a task on the shared list belongs to.
    pub fn request_for(&self, task: &Task) -> Option<&Goal> {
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
