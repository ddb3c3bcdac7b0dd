//! The backlog as a state machine, with no I/O and no clock.
//!
//! The state says which steps are due (`steps`). How a step went (`outcomes`), or what the user wants (`orders`), gives
//! the next state, and that is on disk before any step follows from it. Every step can be cut off and made again, so
//! there is no code for recovery: after a crash the same steps are simply due again.

mod orders;
mod outcomes;
mod steps;
#[cfg(test)]
mod tests;
mod windows;

use std::collections::HashSet;
use std::path::PathBuf;

pub use orders::{BacklogOrder, BacklogRefusal, NewGoal};
pub use outcomes::{RunEnding, RunRecord, StepOutcome};
use serde::{Deserialize, Serialize};
pub use steps::GoalStep;
use windows::BacklogWindows;
pub use windows::WindowsReading;

use super::goal::{BacklogGoal, GoalId, GoalPhase, RunStanding};
use crate::model::{Reserve, Time, Usd};

/// Each run that waits for the user is a process. With this many, no more goals start.
pub const MOST_UNANSWERED: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    /// The git folder that all of the repository's worktrees share.
    pub repository: PathBuf,
    /// The top of the user's own working tree.
    pub checkout: PathBuf,
    /// From `start` until `stop`.
    pub is_started: bool,
    pub options: BacklogOptions,
    /// The first goal that was added since nothing was left to do.
    pub first_of_batch: GoalId,
    /// In the order in which they are taken up.
    pub goals: Vec<BacklogGoal>,
    pub windows: BacklogWindows,
}

/// All that these commands run, the user has approved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogOptions {
    pub jobs: usize,
    pub check: ApprovedCommand,
    pub setup: ApprovedCommand,
    /// The project's `check_setup`.
    pub check_setup: String,
    /// Where those commands run, below the root.
    pub folder: PathBuf,
    pub land: bool,
    pub budget: Option<BacklogBudget>,
    pub leave: Reserve,
    /// Otherwise it follows the user's config.
    pub was_leave_typed: bool,
    pub max_fix_rounds: u32,
    pub claude_arguments: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ApprovedCommand {
    /// Empty if there is none.
    pub line: String,
    /// One that came from the project's settings is read again at each start.
    pub was_typed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BacklogBudget {
    pub limit: Usd,
    /// Earlier goals were done with before it was set.
    pub first_goal: GoalId,
}

impl Default for BacklogOptions {
    fn default() -> Self {
        Self {
            jobs: 2,
            check: ApprovedCommand::default(),
            setup: ApprovedCommand::default(),
            check_setup: String::new(),
            folder: PathBuf::new(),
            land: false,
            budget: None,
            leave: Reserve::default(),
            was_leave_typed: false,
            max_fix_rounds: 3,
            claude_arguments: Vec::new(),
        }
    }
}

impl Backlog {
    pub fn goal(&self, id: GoalId) -> Option<&BacklogGoal> {
        self.goals.iter().find(|goal| goal.id == id)
    }

    /// `None` if there is no budget.
    pub fn budget_left(&self) -> Option<Usd> {
        let budget = self.options.budget?;
        let counted = self.goals.iter().filter(|goal| goal.id >= budget.first_goal);
        Some(budget.limit - counted.map(BacklogGoal::cost).sum())
    }

    pub fn is_out_of_budget(&self) -> bool {
        self.budget_left() == Some(Usd::default())
    }

    pub fn is_crowded(&self) -> bool {
        self.goals.iter().filter(|goal| waits_for_answer(goal)).count() >= MOST_UNANSWERED
    }

    /// Makes every move that needs no step. The state is never stored without this.
    fn advance(&mut self, now: Time) {
        self.windows.waits_until = self.options.leave.reached_until(&self.windows.latest, now);
        let may_spend = self.is_started && !self.is_out_of_budget();
        let lands_all = self.is_started && self.options.land;
        let dropped: HashSet<GoalId> = self.goals.iter().filter(|goal| goal.is_dropped()).map(|goal| goal.id).collect();
        for goal in &mut self.goals {
            match goal.phase {
                GoalPhase::Working { standing: RunStanding::Finished } => {}
                GoalPhase::Working { .. } | GoalPhase::Preparing if !may_spend && goal.lead.errand.is_some() => {
                    goal.enter(GoalPhase::Waiting, now);
                }
                GoalPhase::Preparing | GoalPhase::Sealing | GoalPhase::Judging { .. }
                    if !self.is_started && !goal.is_to_land =>
                {
                    goal.enter(GoalPhase::Waiting, now);
                }
                GoalPhase::Ready if lands_all || goal.is_to_land => goal.enter(GoalPhase::Sealing, now),
                GoalPhase::Blocked { .. } if !lands_all => goal.stay_ready(now),
                GoalPhase::Parked { .. }
                    if goal.failed_setup.as_ref().is_some_and(|line| *line != self.options.setup.line) =>
                {
                    goal.enter(GoalPhase::Waiting, now);
                }
                GoalPhase::Waiting => {
                    if let Some(earlier) = goal.after.iter().find(|earlier| dropped.contains(earlier)) {
                        let reason = format!("it was to follow goal {earlier}, which was dropped");
                        goal.enter(GoalPhase::Parked { reason }, now);
                    }
                }
                _ => {}
            }
        }
        if self.is_started && !self.is_crowded() {
            self.fill_places(may_spend && self.windows.waits_until.is_none(), now);
        }
    }

    fn fill_places(&mut self, may_spend: bool, now: Time) {
        let landed: HashSet<GoalId> = self.goals.iter().filter(|goal| goal.has_landed()).map(|goal| goal.id).collect();
        let free = self.options.jobs.saturating_sub(self.goals.iter().filter(|goal| holds_a_place(goal)).count());
        let can_begin = |goal: &&mut BacklogGoal| {
            goal.phase == GoalPhase::Waiting
                && goal.lead.live_since.is_none()
                && (may_spend || goal.lead.errand.is_none())
                && (goal.base.is_some() || goal.after.iter().all(|earlier| landed.contains(earlier)))
        };
        let mut next = Vec::from_iter(self.goals.iter_mut().filter(can_begin));
        // What has been begun is finished first, before the target moves further from it.
        next.sort_by_key(|goal| goal.base.is_none());
        for goal in next.into_iter().take(free) {
            goal.enter(GoalPhase::Preparing, now);
        }
    }
}

impl BacklogGoal {
    /// Gives up on landing for now, and keeps the reason.
    fn stay_ready(&mut self, now: Time) {
        let remark = if let GoalPhase::Blocked { obstacle } = &self.phase { Some(obstacle.to_string()) } else { None };
        self.enter(GoalPhase::Ready, now);
        (self.remark, self.is_to_land) = (remark, false);
    }
}

fn waits_for_answer(goal: &BacklogGoal) -> bool {
    matches!(goal.phase, GoalPhase::Working { standing: RunStanding::NeedsYou(_) })
}

/// A goal keeps its place until it has landed, so that with one place each goal builds on the one before.
fn holds_a_place(goal: &BacklogGoal) -> bool {
    match goal.phase {
        GoalPhase::Working { .. } => !waits_for_answer(goal),
        GoalPhase::Waiting => goal.lead.live_since.is_some(),
        GoalPhase::Preparing
        | GoalPhase::Sealing
        | GoalPhase::Judging { .. }
        | GoalPhase::Following { .. }
        | GoalPhase::Landing => true,
        _ => false,
    }
}
