//! What a pass is worth. A verdict is a fact about a snapshot, and whether the project still holds that snapshot is a
//! second question.
//!
//! `sources` keeps the reports and workflow files. `goal_walk` goes along their `timeline`, divides it into goals and
//! counts each verdict once. `worth` makes the fact, from the `checks` that ran and the `code` that was its `work`.
//! `proofs` adds what crew found itself, and `freshness` answers the second question. `weighed` keeps it all up to date.

mod checks;
mod code;
mod flags;
mod freshness;
mod goal;
mod goal_walk;
mod histories;
mod news;
mod proofs;
mod report_files;
mod sources;
mod tasks;
mod teams_work;
#[cfg(test)]
mod tests;
mod timeline;
mod verdict;
mod weighed;
mod words;
mod work;
mod worth;

pub use flags::{BlindSpot, Contradiction, Flag, Judgement, OwnEdit, Stale, Unbacked, Unproved, Unseen};
pub use goal::{Goal, Picture, Shortfall, Sprint};
pub use news::NewsKind;
pub use proofs::{Owed, Proving, WorkFile, doubt_scope, proved_as};
pub use tasks::TaskRow;
pub use verdict::{CheckRun, Standing, Verdict};
pub use weighed::WeighedTeam;

use crate::formats::config::TeamConfig;
use crate::formats::front_matter::LineError;
use crate::formats::report::Outcome;
use crate::model::{Task, Time};

/// The subject of a sprint's overall verdict.
pub const SPRINT: &str = "sprint";
/// The subject of a sprint's QA report, which names no task.
const SPRINT_QA: &str = "QA";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// Oldest first. Task ids are reused, so nothing is looked up across two of them.
    pub goals: Vec<Goal>,
    pub config: TeamConfig,
    /// Why the defaults stand in for the config file.
    pub config_fault: Option<LineError>,
    /// The check that the project plainly has.
    plain_check: Option<String>,
    /// Whether every change is to go through the team workflow.
    pub always_on: bool,
    pub learnings: Vec<String>,
    pub owed: Vec<Owed>,
    /// The first of those for each check and occasion. No other can be the next to start.
    pub next_owed: Vec<Owed>,
    /// The latest goal's tasks that have used up their fix rounds without passing.
    pub out_of_rounds: Vec<String>,
    /// The latest goal's proofs that have proved nothing, and on which the user has not decided.
    pub unsettled: Vec<Proving>,
}

impl Evidence {
    pub fn current(&self) -> Option<&Goal> {
        self.goals.last()
    }

    pub fn goal_at(&self, at: Time) -> Option<&Goal> {
        self.goals.get(self.goals.partition_point(|goal| goal.began <= at).saturating_sub(1))
    }

    /// The goal that a task on the shared list belongs to.
    pub fn goal_for(&self, task: &Task) -> Option<&Goal> {
        let own = self.goal_at(task.created)?;
        let brief_in = |goal: &Goal| goal.briefs.get(task.label.as_ref()?).cloned();
        let has_its_title = |goal: &&Goal| {
            brief_in(goal).is_some_and(|brief| !brief.title.is_empty() && task.subject.contains(&brief.title))
        };
        // A follow-up may list its task just before it writes the brief that begins it, or rename an old task.
        let was_over = |next: &&Goal| {
            let judged = task.label.as_ref().and_then(|label| own.history(label).next()).or(own.verdicts.last());
            let is_briefed_there = brief_in(own).is_none() && brief_in(next).is_some();
            next.text.is_none() && (is_briefed_there || judged.is_some_and(|verdict| verdict.at < task.created))
        };
        let later = &self.goals[own.number..];
        let by_title = later.iter().find(has_its_title).filter(|_| !has_its_title(&own));
        by_title.or(later.first().filter(was_over)).or(Some(own))
    }

    /// Oldest first.
    pub fn verdicts(&self) -> impl DoubleEndedIterator<Item = &Verdict> {
        self.goals.iter().flat_map(|goal| &goal.verdicts)
    }

    fn find_out_of_rounds(&self) -> Vec<String> {
        let Some(goal) = self.current().filter(|goal| goal.sprint.is_none()) else { return Vec::new() };
        let is_out = |subject: &&String| goal.failures(subject).count() > self.config.max_fix_rounds as usize;
        let unpassed = goal.latest_of_each().filter(|latest| latest.outcome() != Outcome::Pass);
        unpassed.map(|latest| &latest.subject).filter(is_out).cloned().collect()
    }
}
