//! What the user can ask of a backlog. An order that is refused changes nothing.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Backlog, BacklogOptions};
use crate::backlog::goal::{
    BacklogGoal, Candidate, CandidateVerdict, GoalId, GoalLead, GoalPhase, LeadErrand, RunStanding, branch_name,
};
use crate::backlog::view::GoalState;
use crate::backlog::words;
use crate::model::Time;

/// In bytes. A goal and a note are handed to Claude Code as one argument, of which Linux takes 128 KB.
const LONGEST_TEXT: usize = 50_000;
const MOST_OPEN_GOALS: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum BacklogOrder {
    Stop,
    Land {
        goals: Vec<GoalId>,
    },
    /// `commit` is the one whose doubts the user was shown.
    Accept {
        goal: GoalId,
        commit: String,
    },
    /// With a note, it always goes back to the lead.
    Retry {
        goal: GoalId,
        note: String,
    },
    /// Brings back its run, for the user to open.
    Visit {
        goal: GoalId,
    },
    Drop {
        goal: GoalId,
    },
    Revert {
        goal: GoalId,
    },
    /// With no other goal, it goes last.
    Move {
        goal: GoalId,
        before: Option<GoalId>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewGoal {
    pub text: String,
    pub target: String,
    pub folder: PathBuf,
    pub after: Vec<GoalId>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum BacklogRefusal {
    #[error("there is no goal {0}; `crew backlog` lists them")]
    NoSuchGoal(GoalId),
    #[error("goal {0} can't come after itself, or after a goal that is added later: that would make a circle")]
    Circle(GoalId),
    #[error("goal {goal} is {}, and only {wanted}", state.words())]
    WrongState { goal: GoalId, state: GoalState, wanted: &'static str },
    #[error("the goal is empty")]
    Empty,
    #[error("that text is over {LONGEST_TEXT} bytes; put it in a file, and name the file")]
    TooLong,
    #[error("that text has a NUL byte in it")]
    NotText,
    #[error("a backlog holds up to {MOST_OPEN_GOALS} open goals")]
    TooMany,
    #[error("nothing lands without a proof, and there is no check to make one: give `crew backlog start --check CMD`")]
    NoCheck,
    #[error("goal {0} has changed since you saw its doubts")]
    Outdated(GoalId),
    #[error("the backlog is stopped or its budget is spent, so no run can start; `crew backlog start` goes on")]
    Halted,
}

type Ordered<T = ()> = Result<T, BacklogRefusal>;

impl Backlog {
    /// `is_taken` says whether the repository has a branch of that name.
    pub fn add(&mut self, goals: Vec<NewGoal>, is_taken: impl Fn(&str) -> bool, now: Time) -> Ordered<Vec<GoalId>> {
        let first = self.goals.iter().map(|goal| goal.id.0).max().unwrap_or(0) + 1;
        let open = self.goals.iter().filter(|goal| !goal.is_closed()).count();
        if open + goals.len() > MOST_OPEN_GOALS {
            return Err(BacklogRefusal::TooMany);
        }
        let ids: Vec<GoalId> = (first..).take(goals.len()).map(GoalId).collect();
        for goal in &goals {
            check_text(&goal.text)?;
            if goal.text.trim().is_empty() {
                return Err(BacklogRefusal::Empty);
            }
            for earlier in &goal.after {
                if ids.contains(earlier) {
                    return Err(BacklogRefusal::Circle(*earlier));
                }
                self.find(*earlier, |goal| !goal.is_dropped(), "one that may yet land can be followed")?;
            }
        }
        if open == 0 && !goals.is_empty() {
            self.first_of_batch = GoalId(first);
        }
        for (&id, NewGoal { text, target, folder, after }) in ids.iter().zip(goals) {
            let mut branch = branch_name(id, &text);
            while is_taken(&branch) {
                branch.push_str("-2");
            }
            let lead = GoalLead { errand: Some(LeadErrand::TheGoal), ..GoalLead::default() };
            let (text, blank) = (text.trim().to_owned(), BacklogGoal::default());
            self.goals.push(BacklogGoal {
                id,
                text,
                target,
                branch,
                folder,
                after,
                added: now,
                since: now,
                lead,
                ..blank
            });
        }
        self.advance(now);
        Ok(ids)
    }

    /// Those that are new, and the ids of the goals that have the text, the target and the folder of the others.
    pub fn sort_out_known(&self, goals: &[NewGoal]) -> (Vec<NewGoal>, Vec<GoalId>) {
        let ids: HashMap<_, _> =
            self.goals.iter().map(|goal| ((goal.text.as_str(), &goal.target, &goal.folder), goal.id)).collect();
        let (mut new, mut known) = (Vec::new(), Vec::new());
        for goal in goals {
            match ids.get(&(goal.text.trim(), &goal.target, &goal.folder)) {
                Some(id) => known.push(*id),
                None => new.push(goal.clone()),
            }
        }
        (new, known)
    }

    pub fn start(&mut self, options: BacklogOptions, now: Time) -> Ordered {
        if options.land && options.check.line.is_empty() {
            return Err(BacklogRefusal::NoCheck);
        }
        (self.options, self.is_started) = (options, true);
        self.advance(now);
        Ok(())
    }

    pub fn take_order(&mut self, order: BacklogOrder, now: Time) -> Ordered {
        match order {
            BacklogOrder::Stop => self.stop(),
            BacklogOrder::Land { goals } => self.land(&goals, now)?,
            BacklogOrder::Accept { goal, commit } => self.accept(goal, &commit, now)?,
            BacklogOrder::Retry { goal, note } => self.retry(goal, note.trim(), now)?,
            BacklogOrder::Visit { goal } => self.visit(goal, now)?,
            BacklogOrder::Drop { goal } => {
                let is_open = |goal: &BacklogGoal| {
                    !goal.is_closed() && !matches!(goal.phase, GoalPhase::Landing | GoalPhase::Reverting)
                };
                let goal = self.find(goal, is_open, "one that has not begun to land can be dropped")?;
                let has_work = goal.base.is_some() || goal.phase != GoalPhase::Waiting;
                goal.is_to_land = false;
                goal.enter(if has_work { GoalPhase::Dropping } else { GoalPhase::Dropped }, now);
            }
            BacklogOrder::Revert { goal } => {
                let is_landed = |goal: &BacklogGoal| goal.phase == GoalPhase::Landed;
                self.find(goal, is_landed, "one that has landed can be reverted")?.enter(GoalPhase::Reverting, now);
            }
            BacklogOrder::Move { goal, before } => {
                let from = self.position(goal)?;
                let to = before.map_or(Ok(self.goals.len()), |other| self.position(other))?;
                let moved = self.goals.remove(from);
                self.goals.insert(if to > from { to - 1 } else { to }, moved);
            }
        }
        self.advance(now);
        Ok(())
    }

    fn position(&self, id: GoalId) -> Ordered<usize> {
        self.goals.iter().position(|goal| goal.id == id).ok_or(BacklogRefusal::NoSuchGoal(id))
    }

    fn find(
        &mut self,
        id: GoalId,
        fits: impl Fn(&BacklogGoal) -> bool,
        wanted: &'static str,
    ) -> Ordered<&mut BacklogGoal> {
        let position = self.position(id)?;
        if !fits(&self.goals[position]) {
            return Err(BacklogRefusal::WrongState { goal: id, state: self.state_of(&self.goals[position]), wanted });
        }
        Ok(&mut self.goals[position])
    }

    fn stop(&mut self) {
        self.is_started = false;
        for goal in &mut self.goals {
            goal.is_to_land = false;
        }
    }

    fn land(&mut self, ids: &[GoalId], now: Time) -> Ordered {
        // To be told twice is no mistake.
        let fits = |goal: &BacklogGoal| {
            goal.is_to_land
                || goal.has_landed()
                || matches!(goal.phase, GoalPhase::Ready | GoalPhase::Blocked { .. } | GoalPhase::Landing)
        };
        for id in ids {
            self.find(*id, fits, "one that is ready can land")?;
        }
        if self.options.check.line.is_empty() {
            return Err(BacklogRefusal::NoCheck);
        }
        for goal in self.goals.iter_mut().filter(|goal| ids.contains(&goal.id) && !goal.has_landed()) {
            goal.is_to_land = true;
            if matches!(goal.phase, GoalPhase::Blocked { .. }) {
                goal.enter(GoalPhase::Ready, now);
            }
        }
        Ok(())
    }

    fn accept(&mut self, id: GoalId, shown: &str, now: Time) -> Ordered {
        let goal = self.find(id, |goal| goal.phase == GoalPhase::Doubted, "a doubtful proof can be accepted")?;
        match goal.candidate.clone() {
            Some(Candidate { commit, verdict: CandidateVerdict::Doubtful { doubts, .. }, .. }) if commit == shown => {
                goal.accepted.extend(doubts);
                goal.enter(GoalPhase::Judging { work: commit }, now);
                Ok(())
            }
            _ => Err(BacklogRefusal::Outdated(id)),
        }
    }

    fn retry(&mut self, id: GoalId, note: &str, now: Time) -> Ordered {
        check_text(note)?;
        let dropped: Vec<GoalId> = self.goals.iter().filter(|goal| goal.is_dropped()).map(|goal| goal.id).collect();
        let fits = |goal: &BacklogGoal| match goal.phase {
            GoalPhase::Parked { .. }
            | GoalPhase::Doubted
            | GoalPhase::Working { standing: RunStanding::NeedsYou(_) } => true,
            GoalPhase::Ready | GoalPhase::Blocked { .. } => !note.is_empty(),
            _ => false,
        };
        let goal = self.find(id, fits, "one that is parked or needs you can be retried, or a ready one with a note")?;
        let said_anyway = match (&goal.phase, &goal.candidate, &goal.lead.errand) {
            (GoalPhase::Doubted, Some(candidate), _) => Some(words::for_lead(candidate, &goal.target)),
            (.., Some(LeadErrand::Message(message))) => Some(message.clone()),
            _ => None,
        };
        if let Some(message) = words::with_note(said_anyway, note) {
            goal.give_lead(LeadErrand::Message(message));
        }
        goal.after.retain(|earlier| !dropped.contains(earlier));
        (goal.fix_rounds, goal.lead.crashes, goal.is_to_land) = (0, 0, false);
        goal.enter(GoalPhase::Waiting, now);
        Ok(())
    }

    /// The user is waiting for this run, so it needs no place.
    fn visit(&mut self, id: GoalId, now: Time) -> Ordered {
        let may_spend = self.is_started && !self.is_out_of_budget();
        let fits = |goal: &BacklogGoal| {
            let rests = matches!(
                goal.phase,
                GoalPhase::Ready | GoalPhase::Blocked { .. } | GoalPhase::Doubted | GoalPhase::Parked { .. }
            );
            rests && goal.lead.session.is_some() && goal.candidate.is_some() && goal.lead.live_since.is_none()
        };
        let goal = self.find(id, fits, "one that its lead has finished and that waits for you can be opened")?;
        if !may_spend {
            return Err(BacklogRefusal::Halted);
        }
        goal.give_lead(LeadErrand::Visit);
        goal.is_to_land = false;
        goal.enter(GoalPhase::Preparing, now);
        Ok(())
    }
}

fn check_text(text: &str) -> Ordered {
    if text.len() > LONGEST_TEXT {
        return Err(BacklogRefusal::TooLong);
    }
    if text.contains('\0') { Err(BacklogRefusal::NotText) } else { Ok(()) }
}
