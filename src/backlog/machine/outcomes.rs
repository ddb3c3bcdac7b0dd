//! What follows from how a step went.

use super::{Backlog, BacklogOptions, GoalStep, WindowsReading};
use crate::backlog::goal::{
    BacklogGoal, Candidate, CandidateVerdict, GoalId, GoalLead, GoalPhase, LeadErrand, Obstacle, RunStanding,
};
use crate::backlog::words;
use crate::model::{Time, Usd};

/// A run that dies is started again, but not for ever.
const MOST_CRASHES: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum StepOutcome {
    Prepared {
        base: String,
    },
    /// A step can have many of this and the next, before its last outcome.
    RunSeen {
        run: String,
        standing: RunStanding,
        cost: Usd,
        resumes: bool,
    },
    WindowsRead(WindowsReading),
    TimePassed,
    RunEnded(RunRecord),
    Sealed {
        work: String,
        base: String,
    },
    Judged(Candidate),
    Followed,
    WorktreeChanged,
    Landed,
    TargetMoved,
    Obstructed(Obstacle),
    WayChanged,
    /// Tidying, shelving or reverting is done, with what the user should know of it.
    Closed {
        remark: Option<String>,
    },
    Failed {
        reason: String,
    },
    SetupFailed {
        line: String,
        reason: String,
    },
    /// These two say nothing of the goal, and the step stays due.
    DiskFull,
    CalledOff,
}

/// What a run that has ended has left in its journal.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunRecord {
    /// `None` if none had been started.
    pub run: Option<String>,
    pub ending: RunEnding,
    pub session: Option<String>,
    pub last_words: Option<String>,
    pub cost: Usd,
    /// Whether it went on from the conversation of the run before.
    pub resumes: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum RunEnding {
    /// Someone ended it before the lead had finished.
    #[default]
    Ended,
    Died {
        cause: String,
        can_be_restored: bool,
    },
    /// It ended while there was no worker, as it does when the machine restarts.
    CutOff,
}

impl Backlog {
    pub fn take_outcome(&mut self, id: GoalId, step: &GoalStep, outcome: StepOutcome, now: Time) {
        let is_due = self.goal(id).and_then(|goal| self.step_of(goal)).as_ref() == Some(step);
        let (options, lands_all) = (&self.options, self.is_started && self.options.land);
        // The user has ordered something else meanwhile. What the step did, the next one finds.
        let Some(goal) = self.goals.iter_mut().find(|goal| goal.id == id && is_due) else { return };
        let lands = lands_all || goal.is_to_land;
        match outcome {
            StepOutcome::Prepared { base } => goal.prepared(base, now),
            StepOutcome::RunSeen { run, standing, cost, resumes } => {
                goal.lead.count(run, cost, resumes);
                if goal.phase != (GoalPhase::Working { standing: standing.clone() }) {
                    goal.enter(GoalPhase::Working { standing }, now);
                }
            }
            StepOutcome::WindowsRead(reading) => self.read_windows(id, reading),
            StepOutcome::RunEnded(record) => goal.run_ended(record, now),
            StepOutcome::Sealed { work, base } => {
                goal.base = Some(base);
                let known = goal.candidate.as_ref().filter(|known| known.commit == work);
                let is_proved = known.is_some_and(|known| known.is_proved_by(options));
                if known.is_none() {
                    goal.accepted.clear();
                }
                goal.enter(if is_proved && lands { GoalPhase::Landing } else { GoalPhase::Judging { work } }, now);
            }
            StepOutcome::Judged(candidate) => {
                if let GoalPhase::Judging { work } = goal.phase.clone() {
                    goal.enter(GoalPhase::Following { work, candidate }, now);
                }
            }
            StepOutcome::Followed => {
                if let GoalPhase::Following { candidate, .. } = goal.phase.clone() {
                    goal.judged(candidate, options, lands, now);
                }
            }
            StepOutcome::TargetMoved if goal.phase == GoalPhase::Reverting => {}
            StepOutcome::TargetMoved => {
                if let GoalStep::Land { commit, .. } = step {
                    goal.enter(GoalPhase::Judging { work: commit.clone() }, now);
                }
            }
            StepOutcome::Landed => goal.enter(GoalPhase::Tidying, now),
            StepOutcome::Obstructed(obstacle) => goal.enter(GoalPhase::Blocked { obstacle }, now),
            StepOutcome::WorktreeChanged | StepOutcome::WayChanged => goal.enter(GoalPhase::Sealing, now),
            StepOutcome::Closed { remark } => {
                goal.enter(if goal.phase == GoalPhase::Tidying { GoalPhase::Landed } else { GoalPhase::Dropped }, now);
                goal.remark = remark;
            }
            StepOutcome::Failed { reason } => goal.failed(reason, now),
            StepOutcome::SetupFailed { line, reason } => {
                goal.failed(reason, now);
                goal.failed_setup = matches!(goal.phase, GoalPhase::Parked { .. }).then_some(line);
            }
            StepOutcome::TimePassed | StepOutcome::DiskFull | StepOutcome::CalledOff => {}
        }
        self.advance(now);
    }
}

impl Candidate {
    fn is_proved_by(&self, options: &BacklogOptions) -> bool {
        matches!(self.verdict, CandidateVerdict::Proved { .. }) && self.check == options.check.line
    }
}

impl GoalLead {
    fn count(&mut self, run: String, cost: Usd, resumes: bool) {
        if self.run.as_ref() != Some(&run) && !resumes {
            self.earlier_cost = self.earlier_cost + std::mem::take(&mut self.cost);
        }
        // A resumed run takes a moment to read what was spent before it.
        (self.run, self.cost) = (Some(run), self.cost.max(cost));
    }
}

impl BacklogGoal {
    fn prepared(&mut self, base: String, now: Time) {
        self.base = Some(base);
        if self.lead.errand.is_some() {
            self.lead.live_since = Some(now);
            self.enter(GoalPhase::Working { standing: RunStanding::Starting }, now);
        } else {
            self.enter(GoalPhase::Sealing, now);
        }
    }

    fn run_ended(&mut self, record: RunRecord, now: Time) {
        let live_since = self.lead.live_since.take();
        if let Some(run) = record.run {
            self.lead.count(run, record.cost, record.resumes);
        }
        self.lead.session = record.session.or(self.lead.session.take());
        let GoalPhase::Working { standing } = &self.phase else { return };
        let is_visit = self.lead.errand == Some(LeadErrand::Visit);
        match record.ending {
            _ if *standing == RunStanding::Finished || is_visit => {
                (self.lead.errand, self.lead.crashes) = (None, 0);
                self.lead.summary = self.lead.summary.take().or(record.last_words);
                self.enter(GoalPhase::Sealing, now);
            }
            RunEnding::CutOff => self.enter(GoalPhase::Waiting, now),
            RunEnding::Died { cause, can_be_restored } => {
                self.lead.crashes += 1;
                if self.lead.crashes >= MOST_CRASHES {
                    self.park(format!("its run has died {MOST_CRASHES} times: {cause}"), now);
                } else if can_be_restored {
                    // The same step is due again, and brings the run back with its team and its holds.
                    self.lead.live_since = live_since;
                } else {
                    self.enter(GoalPhase::Waiting, now);
                }
            }
            RunEnding::Ended => self.park("its run was ended before the lead had finished".into(), now),
        }
    }

    fn judged(&mut self, candidate: Candidate, options: &BacklogOptions, lands: bool, now: Time) {
        self.base = Some(candidate.parent.clone());
        match &candidate.verdict {
            // The user has named another check while this one ran.
            _ if candidate.check != options.check.line => self.enter(GoalPhase::Sealing, now),
            CandidateVerdict::Proved { .. } if lands => self.enter(GoalPhase::Landing, now),
            CandidateVerdict::Proved { .. } | CandidateVerdict::Unchecked => self.stay_ready(now),
            CandidateVerdict::Doubtful { .. } => self.enter(GoalPhase::Doubted, now),
            CandidateVerdict::Unknown { reason } => self.park(format!("it can't be proved: {reason}"), now),
            CandidateVerdict::Empty => {
                let reason = words::nothing_changed(self);
                self.lead.summary = None;
                self.give_lead(LeadErrand::Message(words::for_lead(&candidate, &self.target)));
                self.park(reason, now);
            }
            CandidateVerdict::Conflicted { .. } | CandidateVerdict::Refuted { .. } => {
                self.give_lead(LeadErrand::Message(words::for_lead(&candidate, &self.target)));
                if self.fix_rounds < options.max_fix_rounds {
                    self.fix_rounds += 1;
                    self.enter(GoalPhase::Waiting, now);
                } else {
                    self.park(words::out_of_rounds(&candidate, self.fix_rounds), now);
                }
            }
        }
        self.candidate = Some(candidate);
    }

    fn failed(&mut self, reason: String, now: Time) {
        self.lead.live_since = None;
        let (phase, remark) = match self.phase {
            GoalPhase::Tidying => (GoalPhase::Landed, format!("its worktree or its branch is left: {reason}")),
            GoalPhase::Reverting => (GoalPhase::Landed, format!("it was not reverted: {reason}")),
            GoalPhase::Dropping => (GoalPhase::Dropped, format!("its work is only in its worktree: {reason}")),
            _ => return self.park(reason, now),
        };
        self.enter(phase, now);
        self.remark = Some(remark);
    }

    fn park(&mut self, reason: String, now: Time) {
        self.is_to_land = false;
        self.enter(GoalPhase::Parked { reason }, now);
    }
}
