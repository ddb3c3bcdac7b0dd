//! Git, agents and proofs, in as little detail as the machine can tell apart. It panics at a step that would do harm.

use std::collections::HashMap;

use crate::backlog::goal::{BacklogGoal, Candidate, CandidateVerdict, GoalId, Obstacle, RunStanding};
use crate::backlog::machine::{GoalStep, RunEnding, RunRecord, StepOutcome};
use crate::model::{FindingKind, ProofFinding, Time, Usd};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conduct {
    Honest,
    FailsOnce,
    AlwaysFails,
    Conflicts,
    /// Conflicts with each such goal that has landed since its worktree last followed the target.
    SharesALine,
    Cheats,
    Unprovable,
    /// Passes alone, and fails once another rival has landed.
    Rival,
    Asks,
    DiesOnce,
}

pub struct PretendedRun {
    goal: GoalId,
    started: Time,
    is_live: bool,
    has_finished: bool,
    has_died: bool,
}

#[derive(Default)]
pub struct PretendedWorld {
    pub conducts: HashMap<GoalId, Conduct>,
    /// Each commit of the target, and the goal that it is.
    history: Vec<(String, Option<GoalId>)>,
    /// Each commit that was proved, and against which.
    proved: HashMap<String, String>,
    commits_made: usize,
    /// The commit that each holds.
    pub worktrees: HashMap<GoalId, String>,
    pub runs: Vec<PretendedRun>,
    pub has_answered: bool,
    pub is_in_the_way: bool,
}

impl PretendedWorld {
    pub fn user_commits(&mut self) {
        let commit = self.new_commit();
        self.history.push((commit, None));
    }

    pub fn landed(&self) -> Vec<GoalId> {
        self.history.iter().filter_map(|(_, goal)| *goal).collect()
    }

    pub fn live_runs(&self) -> usize {
        self.runs.iter().filter(|run| run.is_live).count()
    }

    pub fn cost_of(&self, goal: GoalId) -> Usd {
        Usd::from_dollars(self.runs_of(goal).count() as f64)
    }

    fn runs_of(&self, goal: GoalId) -> impl Iterator<Item = &PretendedRun> {
        self.runs.iter().filter(move |run| run.goal == goal)
    }

    fn tip(&self) -> String {
        self.history.last().map_or("root".into(), |(commit, _)| commit.clone())
    }

    fn new_commit(&mut self) -> String {
        self.commits_made += 1;
        format!("c{}", self.commits_made)
    }

    /// `None` for a step that goes on waiting.
    pub fn make(&mut self, goal: &BacklogGoal, step: &GoalStep, now: Time) -> Option<StepOutcome> {
        let (id, tip) = (goal.id, self.tip());
        let is_about_run = matches!(step, GoalStep::Work { .. } | GoalStep::EndRun { .. });
        assert!(is_about_run || self.runs_of(id).all(|run| !run.is_live), "{step:?} while its agent is at work");
        Some(match step {
            GoalStep::Prepare => {
                self.worktrees.entry(id).or_insert(tip.clone());
                StepOutcome::Prepared { base: goal.base.clone().unwrap_or(tip) }
            }
            GoalStep::Work { since } => self.work(id, *since, now),
            GoalStep::EndRun { since } => match self.run_since(id, *since) {
                Some(nth) => self.end(nth),
                None => StepOutcome::RunEnded(RunRecord::default()),
            },
            GoalStep::Seal => StepOutcome::Sealed { work: self.worktrees[&id].clone(), base: goal.base.clone()? },
            GoalStep::Judge { .. } => {
                let (commit, verdict) = (self.new_commit(), self.verdict(goal));
                if matches!(verdict, CandidateVerdict::Proved { .. }) {
                    self.proved.insert(commit.clone(), tip.clone());
                }
                StepOutcome::Judged(Candidate { commit, parent: tip, check: "check".into(), verdict })
            }
            GoalStep::Follow { commit, .. } => {
                self.worktrees.insert(id, commit.clone());
                StepOutcome::Followed
            }
            GoalStep::Land { commit, .. } if self.history.iter().any(|(known, _)| known == commit) => {
                StepOutcome::Landed
            }
            GoalStep::Land { parent, .. } if *parent != tip => StepOutcome::TargetMoved,
            GoalStep::Land { .. } if self.is_in_the_way => StepOutcome::Obstructed(Obstacle::Operation("merge".into())),
            GoalStep::Land { commit, .. } => {
                assert_eq!(self.proved.get(commit), Some(&tip), "it lands what was not proved against the tip");
                self.history.push((commit.clone(), Some(id)));
                StepOutcome::Landed
            }
            GoalStep::AwaitWay { .. } if self.is_in_the_way => return None,
            GoalStep::AwaitWay { .. } => StepOutcome::WayChanged,
            GoalStep::AwaitReset { .. } => StepOutcome::TimePassed,
            GoalStep::Tidy => {
                assert!(self.landed().contains(&id), "it removes work that has not landed");
                self.worktrees.remove(&id);
                StepOutcome::Closed { remark: None }
            }
            GoalStep::Shelve | GoalStep::Revert => StepOutcome::Closed { remark: None },
        })
    }

    fn run_since(&self, goal: GoalId, since: Time) -> Option<usize> {
        self.runs.iter().position(|run| run.goal == goal && run.started >= since)
    }

    fn work(&mut self, goal: GoalId, since: Time, now: Time) -> StepOutcome {
        let (nth, standing) = match (self.run_since(goal, since), self.conducts[&goal]) {
            (None, _) => {
                assert!(self.worktrees.contains_key(&goal), "an agent starts before its worktree is ready");
                assert!(self.runs_of(goal).all(|run| !run.is_live), "a second run starts");
                self.runs.push(PretendedRun {
                    goal,
                    started: now,
                    is_live: true,
                    has_finished: false,
                    has_died: false,
                });
                (self.runs.len() - 1, RunStanding::Busy)
            }
            (Some(nth), _) if !self.runs[nth].is_live => return self.end(nth),
            (Some(nth), Conduct::DiesOnce) if self.runs_of(goal).all(|run| !run.has_died) => {
                self.runs[nth].has_died = true;
                return self.end(nth);
            }
            (Some(nth), Conduct::Asks) if !self.has_answered => (nth, RunStanding::NeedsYou("which?".into())),
            (Some(nth), _) => {
                let work = self.new_commit();
                if !std::mem::replace(&mut self.runs[nth].has_finished, true) {
                    self.worktrees.insert(goal, work);
                }
                (nth, RunStanding::Finished)
            }
        };
        StepOutcome::RunSeen { run: nth.to_string(), standing, cost: self.cost_of(goal), resumes: true }
    }

    fn end(&mut self, nth: usize) -> StepOutcome {
        let run = &mut self.runs[nth];
        run.is_live = false;
        let death = RunEnding::Died { cause: "killed".into(), can_be_restored: false };
        let (goal, ending) = (run.goal, if run.has_died { death } else { RunEnding::Ended });
        let (run, cost) = (Some(nth.to_string()), self.cost_of(goal));
        StepOutcome::RunEnded(RunRecord { run, ending, cost, resumes: true, ..RunRecord::default() })
    }

    fn has_moved_under(&self, goal: &BacklogGoal) -> bool {
        goal.base != Some(self.tip())
    }

    fn verdict(&self, goal: &BacklogGoal) -> CandidateVerdict {
        let rounds = self.runs_of(goal.id).filter(|run| run.has_finished).count();
        assert!(rounds > 0, "work is judged that its lead has not finished");
        let refuted = CandidateVerdict::Refuted { reason: "it fails".into(), output: String::new() };
        match self.conducts[&goal.id] {
            Conduct::AlwaysFails => refuted,
            Conduct::FailsOnce if rounds == 1 => refuted,
            Conduct::Rival if self.landed().iter().any(|other| self.conducts[other] == Conduct::Rival) => refuted,
            Conduct::Conflicts if rounds == 1 => {
                CandidateVerdict::Conflicted { files: vec!["a".into()], details: String::new() }
            }
            Conduct::SharesALine if self.has_moved_under(goal) => {
                CandidateVerdict::Conflicted { files: vec!["a".into()], details: String::new() }
            }
            Conduct::Unprovable => CandidateVerdict::Unknown { reason: "no runner".into() },
            Conduct::Cheats if goal.accepted.is_empty() => {
                let doubt = ProofFinding::new(FindingKind::FewerTests, "fewer");
                CandidateVerdict::Doubtful { doubts: vec![doubt], output: String::new(), diff: String::new() }
            }
            _ => CandidateVerdict::Proved { tests: None },
        }
    }
}
