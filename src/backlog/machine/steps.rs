//! Which steps are due.

use std::collections::HashMap;

use super::{Backlog, waits_for_answer};
use crate::backlog::goal::{BacklogGoal, CandidateVerdict, GoalId, GoalPhase, Obstacle, RunStanding};
use crate::model::Time;

/// Something to do in the world for one goal. Making it twice is the same as making it once.
#[derive(Debug, Clone, PartialEq)]
pub enum GoalStep {
    /// Make the worktree ready, unless it is.
    Prepare,
    /// Start a run unless one has been started since then, and report on it until it ends.
    Work { since: Time },
    /// End the run that was started since then, if there is one.
    EndRun { since: Time },
    /// Make the worktree's content into one commit on the goal's branch.
    Seal,
    /// Put that commit on the target's tip, and prove the result.
    Judge { work: String },
    /// Bring the worktree from `work` to `commit`, unless it has been changed meanwhile.
    Follow { work: String, commit: String },
    /// Move the target to the commit, if it is still at the parent.
    Land { commit: String, parent: String },
    /// Wait until this is no longer what stands in the way.
    AwaitWay { obstacle: Obstacle },
    /// Wait until one of the plan's windows is reset.
    AwaitReset { until: Time },
    /// Remove the worktree and the branch, if the target has all that they hold.
    Tidy,
    /// Land the opposite of the goal's commit, if the check passes then.
    Revert,
    /// Put the work on the goal's branch, and keep both.
    Shelve,
}

impl GoalStep {
    /// Goals take turns at the steps from judging to landing, or each would outdate the other's proof. A goal that is
    /// further along has a lower rank, and goes first.
    fn rank(&self) -> Option<u8> {
        match self {
            Self::Follow { .. } => Some(0),
            Self::Land { .. } => Some(1),
            Self::Tidy | Self::Shelve => Some(2),
            Self::Revert => Some(3),
            Self::Judge { .. } => Some(4),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Work { .. } => "work",
            Self::EndRun { .. } => "end the run",
            Self::Seal => "seal",
            Self::Judge { .. } => "judge",
            Self::Follow { .. } => "follow",
            Self::Land { .. } => "land",
            Self::AwaitWay { .. } => "await a clear way",
            Self::AwaitReset { .. } => "await the reset",
            Self::Tidy => "tidy",
            Self::Revert => "revert",
            Self::Shelve => "shelve",
        }
    }

    /// One that is no longer due is called off, unless it is short and best not left half done.
    pub fn can_be_called_off(&self) -> bool {
        matches!(
            self,
            Self::Prepare | Self::Work { .. } | Self::Judge { .. } | Self::AwaitWay { .. } | Self::AwaitReset { .. }
        )
    }
}

impl Backlog {
    /// The step that this goal needs next, if any.
    pub fn step_of(&self, goal: &BacklogGoal) -> Option<GoalStep> {
        if let Some(since) = goal.lead.live_since {
            return Some(match &goal.phase {
                GoalPhase::Working { standing } if *standing != RunStanding::Finished => GoalStep::Work { since },
                _ => GoalStep::EndRun { since },
            });
        }
        Some(match &goal.phase {
            GoalPhase::Waiting => return self.step_at_reserve(goal),
            GoalPhase::Preparing => GoalStep::Prepare,
            GoalPhase::Sealing => GoalStep::Seal,
            GoalPhase::Judging { work } => GoalStep::Judge { work: work.clone() },
            GoalPhase::Following { work, candidate } => {
                GoalStep::Follow { work: work.clone(), commit: candidate.commit.clone() }
            }
            GoalPhase::Landing => {
                let candidate = goal.candidate.as_ref()?;
                GoalStep::Land { commit: candidate.commit.clone(), parent: candidate.parent.clone() }
            }
            GoalPhase::Blocked { obstacle } => GoalStep::AwaitWay { obstacle: obstacle.clone() },
            GoalPhase::Tidying => GoalStep::Tidy,
            GoalPhase::Reverting => GoalStep::Revert,
            GoalPhase::Dropping => GoalStep::Shelve,
            _ => return None,
        })
    }

    /// The steps to begin now, beside those that are under way. A goal has one at a time.
    pub fn steps_to_begin(&self, under_way: &HashMap<GoalId, GoalStep>) -> Vec<(GoalId, GoalStep)> {
        let idle = self.goals.iter().filter(|goal| !under_way.contains_key(&goal.id));
        let due = idle.filter_map(|goal| Some((goal.id, self.step_of(goal)?)));
        let (mut in_turn, mut steps): (Vec<_>, Vec<_>) = due.partition(|(_, step)| step.rank().is_some());
        if let Some(first) = self.goals.iter().find(|goal| has_right_of_way(goal)) {
            in_turn.retain(|(id, step)| *id == first.id || !matches!(step, GoalStep::Judge { .. }));
        }
        if under_way.values().all(|step| step.rank().is_none()) {
            steps.extend(in_turn.into_iter().min_by_key(|(_, step)| step.rank()));
        }
        steps
    }

    pub fn has_steps(&self) -> bool {
        self.goals.iter().any(|goal| self.step_of(goal).is_some())
    }

    /// Whether this goal goes on without the user.
    pub fn can_move(&self, goal: &BacklogGoal) -> bool {
        let waits_for_user = waits_for_answer(goal) || matches!(goal.phase, GoalPhase::Blocked { .. });
        !waits_for_user && self.step_of(goal).is_some()
    }

    /// Whether no other goal is likely to be judged soon.
    pub fn is_last_to_move(&self, id: GoalId) -> bool {
        let is_at_rest = |goal: &BacklogGoal| goal.is_closed() || matches!(goal.phase, GoalPhase::Parked { .. });
        self.goals.iter().all(|goal| goal.id == id || is_at_rest(goal))
    }
}

/// While a goal mends its second conflict, no other is judged. Otherwise newer goals that change the same lines could
/// use up all its fix rounds.
fn has_right_of_way(goal: &BacklogGoal) -> bool {
    let verdict = goal.candidate.as_ref().map(|candidate| &candidate.verdict);
    let is_on_its_way = match &goal.phase {
        GoalPhase::Working { standing } => !matches!(standing, RunStanding::NeedsYou(_) | RunStanding::Delayed(_)),
        phase => matches!(phase, GoalPhase::Preparing | GoalPhase::Sealing | GoalPhase::Judging { .. }),
    };
    goal.fix_rounds >= 2 && matches!(verdict, Some(CandidateVerdict::Conflicted { .. })) && is_on_its_way
}
