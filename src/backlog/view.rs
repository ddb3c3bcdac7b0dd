//! A backlog as the user sees it: plain data, which can come from another machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::goal::{BacklogGoal, CandidateVerdict, GoalId, GoalPhase, LeadErrand, RunStanding};
use super::machine::{Backlog, MOST_UNANSWERED};
use super::words;
use crate::base::text::plural;
use crate::model::{Ask, LimitWindow, Time, Usd, WindowShare};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogView {
    /// Names it among the backlogs of its machine.
    pub key: String,
    pub project: PathBuf,
    pub is_started: bool,
    pub has_check: bool,
    /// Whether proved goals land by themselves.
    pub lands: bool,
    pub budget: Option<Usd>,
    /// Why no waiting goal can begin.
    pub delay: Option<String>,
    /// The plan's windows, as last read.
    pub limits: Vec<LimitWindow>,
    /// Why goals that could move don't.
    pub fault: Option<BacklogFault>,
    /// Goals before this one were done with when it was added.
    pub first_of_batch: GoalId,
    pub goals: Vec<GoalView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum BacklogFault {
    #[error("the backlog's own process has died; `crew restore` or `crew backlog start` goes on from where it was")]
    Died,
    #[error("the disk is full or can't be written to; the backlog goes on when it can be")]
    Stalled,
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalView {
    pub id: GoalId,
    pub text: String,
    pub state: GoalState,
    pub reason: Option<String>,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Its latest run.
    pub run: Option<String>,
    /// The commit that is ready or has landed.
    pub commit: Option<String>,
    pub cost_usd: f64,
    pub shares: Vec<WindowShare>,
    pub target: String,
    pub after: Vec<GoalId>,
    pub added: Time,
    pub since: Time,
    /// What its latest proof found, in a few words.
    pub proof: Option<String>,
    /// Whether there is a commit to read.
    pub has_review: bool,
    /// Whether it goes on without the user.
    pub moving: bool,
    /// Whether its run is live.
    pub live: bool,
    /// The doubts that wait for the user. Their scope is the commit in question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Ask>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalState {
    #[default]
    Waiting,
    Preparing,
    Working,
    NeedsYou,
    Ready,
    Landing,
    Landed,
    Parked,
    Dropped,
}

/// A goal's commit, for the user to read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalReview {
    /// The commit's message, or what is wrong with the work.
    pub text: String,
    pub patch: String,
}

impl GoalState {
    pub fn words(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Preparing => "preparing",
            Self::Working => "working",
            Self::NeedsYou => "needs you",
            Self::Ready => "ready",
            Self::Landing => "landing",
            Self::Landed => "landed",
            Self::Parked => "parked",
            Self::Dropped => "dropped",
        }
    }

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Landed | Self::Dropped)
    }

    /// Whether all has been done that the backlog was asked to.
    pub fn is_done(self) -> bool {
        self.is_closed() || self == Self::Ready
    }
}

impl BacklogView {
    pub fn name(&self) -> String {
        crate::run::hosts::project_name(&self.project)
    }

    pub fn is_at_work(&self) -> bool {
        self.is_started && self.fault != Some(BacklogFault::Died)
    }

    pub fn goal(&self, id: GoalId) -> Option<&GoalView> {
        self.goals.iter().find(|goal| goal.id == id)
    }

    /// Those that the user has handed off since the backlog was last empty.
    pub fn latest_goals(&self) -> impl Iterator<Item = &GoalView> {
        self.goals.iter().filter(|goal| goal.id >= self.first_of_batch || !goal.state.is_closed())
    }

    pub fn cost(&self) -> Usd {
        Usd::from_dollars(self.latest_goals().map(|goal| goal.cost_usd).sum())
    }

    /// Such as `3 landed, 1 needs you, 2 waiting`.
    pub fn tally(&self) -> String {
        use GoalState::*;
        let mut counts = Vec::new();
        for state in [Landed, Ready, NeedsYou, Parked, Landing, Working, Preparing, Waiting, Dropped] {
            match self.latest_goals().filter(|goal| goal.state == state).count() {
                0 => {}
                count @ 2.. if state == NeedsYou => counts.push(format!("{count} need you")),
                count => counts.push(format!("{count} {}", state.words())),
            }
        }
        if counts.is_empty() { "no goals".into() } else { counts.join(", ") }
    }
}

impl GoalView {
    pub fn title(&self) -> String {
        words::subject(&self.text)
    }

    pub fn waits_for_user(&self) -> bool {
        matches!(self.state, GoalState::NeedsYou | GoalState::Parked | GoalState::Ready)
    }
}

impl Backlog {
    /// `worktree` says where a goal's is, if it has one.
    pub fn view(&self, worktree: impl Fn(&BacklogGoal) -> Option<PathBuf>) -> BacklogView {
        let delay = self.general_delay();
        BacklogView {
            project: self.checkout.clone(),
            is_started: self.is_started,
            has_check: !self.options.check.line.is_empty(),
            lands: self.options.land,
            budget: self.options.budget.map(|budget| budget.limit),
            limits: self.windows.latest.clone(),
            first_of_batch: self.first_of_batch,
            goals: self.goals.iter().map(|goal| self.goal_view(goal, worktree(goal), delay.as_deref())).collect(),
            delay,
            ..BacklogView::default()
        }
    }

    fn goal_view(&self, goal: &BacklogGoal, worktree: Option<PathBuf>, delay: Option<&str>) -> GoalView {
        let state = self.state_of(goal);
        let has_commit = matches!(state, GoalState::Ready | GoalState::Landed) || goal.phase == GoalPhase::Landing;
        let has_branch = if goal.has_landed() { worktree.is_some() } else { goal.base.is_some() };
        GoalView {
            id: goal.id,
            text: goal.text.clone(),
            state,
            reason: goal.remark.clone().or_else(|| self.reason(goal, delay)),
            branch: has_branch.then(|| goal.branch.clone()),
            worktree,
            run: goal.lead.run.clone(),
            commit: goal.candidate.as_ref().filter(|_| has_commit).map(|candidate| candidate.commit.clone()),
            cost_usd: goal.cost().dollars(),
            shares: goal.shares.clone(),
            target: goal.target.clone(),
            after: goal.after.clone(),
            added: goal.added,
            since: goal.since,
            proof: proof_in_brief(goal),
            has_review: goal.candidate.is_some(),
            moving: self.can_move(goal),
            live: matches!(&goal.phase, GoalPhase::Working { standing } if *standing != RunStanding::Starting),
            doubt: doubt(goal),
        }
    }

    pub fn state_of(&self, goal: &BacklogGoal) -> GoalState {
        let lands = goal.is_to_land || (self.is_started && self.options.land);
        match &goal.phase {
            GoalPhase::Waiting => GoalState::Waiting,
            GoalPhase::Preparing => GoalState::Preparing,
            GoalPhase::Working { standing: RunStanding::NeedsYou(_) } | GoalPhase::Doubted => GoalState::NeedsYou,
            GoalPhase::Working { .. } => GoalState::Working,
            GoalPhase::Sealing | GoalPhase::Judging { .. } | GoalPhase::Following { .. } if lands => GoalState::Landing,
            GoalPhase::Sealing | GoalPhase::Judging { .. } | GoalPhase::Following { .. } => GoalState::Working,
            GoalPhase::Ready | GoalPhase::Blocked { .. } => GoalState::Ready,
            GoalPhase::Landing | GoalPhase::Reverting => GoalState::Landing,
            GoalPhase::Tidying | GoalPhase::Landed => GoalState::Landed,
            GoalPhase::Parked { .. } => GoalState::Parked,
            GoalPhase::Dropping | GoalPhase::Dropped => GoalState::Dropped,
        }
    }

    /// Why no goal that waits can begin.
    fn general_delay(&self) -> Option<String> {
        match self.options.budget {
            _ if !self.is_started => Some("the backlog is not started; `crew backlog start` starts it".into()),
            Some(budget) if self.is_out_of_budget() => {
                Some(format!("the budget of {} is spent; `crew backlog start --budget USD` raises it", budget.limit))
            }
            _ if let Some(until) = self.windows.waits_until => Some(words::paused_at_reserve(until)),
            _ => self.is_crowded().then(|| format!("{} are waiting for your answers", plural(MOST_UNANSWERED, "goal"))),
        }
    }

    fn reason(&self, goal: &BacklogGoal, delay: Option<&str>) -> Option<String> {
        let fault = || words::fault(goal.candidate.as_ref()?);
        let mending = || {
            let is_mending = goal.fix_rounds > 0 && matches!(goal.lead.errand, Some(LeadErrand::Message(_)));
            Some(format!("fix round {}: {}", goal.fix_rounds, fault().filter(|_| is_mending)?))
        };
        match &goal.phase {
            GoalPhase::Waiting => {
                let unmet = goal.after.iter().find(|id| self.goal(**id).is_some_and(|earlier| !earlier.has_landed()));
                unmet.map(|id| format!("until goal {id} has landed")).or(delay.map(Into::into)).or_else(mending)
            }
            GoalPhase::Working { standing: RunStanding::NeedsYou(reason) | RunStanding::Delayed(reason) }
            | GoalPhase::Parked { reason } => Some(reason.clone()),
            GoalPhase::Preparing | GoalPhase::Working { .. } => mending(),
            GoalPhase::Sealing | GoalPhase::Judging { .. } | GoalPhase::Following { .. } => {
                Some(format!("being proved on {}", goal.target))
            }
            GoalPhase::Doubted => fault(),
            GoalPhase::Blocked { obstacle } => Some(obstacle.to_string()),
            GoalPhase::Reverting => Some("being reverted".into()),
            _ => None,
        }
    }
}

fn proof_in_brief(goal: &BacklogGoal) -> Option<String> {
    let word = if goal.accepted.is_empty() { "proved" } else { "doubts accepted" };
    Some(match &goal.candidate.as_ref()?.verdict {
        CandidateVerdict::Proved { .. } if goal.lead.errand.is_some() => return None,
        CandidateVerdict::Proved { tests: Some(tests) } => format!("{word}, {tests}"),
        CandidateVerdict::Proved { tests: None } => word.into(),
        CandidateVerdict::Unchecked => "not proved: no check".into(),
        CandidateVerdict::Refuted { .. } => "refuted".into(),
        CandidateVerdict::Doubtful { .. } => "doubtful".into(),
        CandidateVerdict::Unknown { .. } => "unknown".into(),
        CandidateVerdict::Empty | CandidateVerdict::Conflicted { .. } => return None,
    })
}

fn doubt(goal: &BacklogGoal) -> Option<Ask> {
    let candidate = goal.candidate.as_ref().filter(|_| goal.phase == GoalPhase::Doubted)?;
    let CandidateVerdict::Doubtful { doubts, output, diff } = candidate.verdict.clone() else { return None };
    Some(Ask::Doubt {
        subject: format!("goal {}", goal.id),
        scope: candidate.commit.clone(),
        findings: doubts,
        output,
        diff,
    })
}
