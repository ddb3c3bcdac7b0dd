//! A backlog for `crew demo`. The real machine runs, and each step's outcome is made up after a pause.

use std::collections::HashMap;

use chrono::TimeDelta;
use serde::Deserialize;

use super::goal::{BacklogGoal, Candidate, CandidateVerdict, GoalId, RunStanding};
use super::machine::{
    ApprovedCommand, Backlog, BacklogOptions, BacklogOrder, BacklogRefusal, GoalStep, NewGoal, RunRecord, StepOutcome,
};
use super::view::{BacklogView, GoalReview};
use super::words;
use crate::base::text::digest;
use crate::model::{Time, Usd};

const STORY: &str = include_str!("../../fixtures/demo/backlog.json");
const CHECK: &str = "node --test";

/// How one goal of the demo goes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct DemoGoal {
    text: String,
    after: Vec<GoalId>,
    seconds: i64,
    cost_usd: f64,
    /// What its first proof finds, if that is not that all is well.
    first_verdict: Option<CandidateVerdict>,
    patch: String,
}

pub struct DemoBacklog {
    backlog: Backlog,
    story: Vec<DemoGoal>,
    under_way: HashMap<GoalId, GoalStep>,
    ends: HashMap<GoalId, Time>,
    landed: usize,
}

impl DemoBacklog {
    pub fn new(now: Time) -> Self {
        let story: Vec<DemoGoal> = serde_json::from_str(STORY).expect("the demo's story is valid");
        let backlog = Backlog { checkout: "shop".into(), ..Backlog::default() };
        let mut demo = Self { backlog, story, under_way: HashMap::new(), ends: HashMap::new(), landed: 0 };
        for DemoGoal { text, after, .. } in demo.story.clone() {
            demo.add_after(text, after, now).expect("the demo's goals are valid");
        }
        demo.start(now).expect("the demo has a check");
        demo
    }

    pub fn add(&mut self, text: String, now: Time) -> Result<(), BacklogRefusal> {
        self.add_after(text, Vec::new(), now)
    }

    fn add_after(&mut self, text: String, after: Vec<GoalId>, now: Time) -> Result<(), BacklogRefusal> {
        let goal = NewGoal { text, target: "main".into(), folder: Default::default(), after };
        self.backlog.add(vec![goal], |_| false, now).map(drop)
    }

    pub fn start(&mut self, now: Time) -> Result<(), BacklogRefusal> {
        let check = ApprovedCommand { line: CHECK.into(), was_typed: true };
        self.backlog.start(BacklogOptions { jobs: 3, land: true, check, ..BacklogOptions::default() }, now)
    }

    pub fn give(&mut self, order: BacklogOrder, now: Time) -> Result<(), BacklogRefusal> {
        self.backlog.take_order(order, now)
    }

    pub fn view(&self) -> BacklogView {
        BacklogView { first_of_batch: GoalId::default(), ..self.backlog.view(|_| None) }
    }

    pub fn review(&self, id: GoalId) -> GoalReview {
        let Some(goal) = self.backlog.goal(id) else { return GoalReview::default() };
        let verdict =
            goal.candidate.as_ref().and_then(words::fault).unwrap_or(format!("Proved by crew with `{CHECK}`."));
        GoalReview { text: format!("{}\n\n{verdict}", goal.text), patch: self.part_of(goal).patch }
    }

    /// Ends the steps whose time has come, and begins the next. Returns when another ends.
    pub fn go_on(&mut self, now: Time) -> Option<Time> {
        for (id, _) in Vec::from_iter(self.ends.extract_if(|_, end| *end <= now)) {
            if let (Some(step), Some(goal)) = (self.under_way.remove(&id), self.backlog.goal(id).cloned()) {
                let outcome = self.outcome(&goal, &step);
                self.backlog.take_outcome(id, &step, outcome, now);
            }
        }
        for (id, step) in self.backlog.steps_to_begin(&self.under_way) {
            let milliseconds = match step {
                GoalStep::Work { .. } => self.backlog.goal(id).map_or(0, |goal| self.part_of(goal).seconds) * 1_000,
                GoalStep::Judge { .. } | GoalStep::Revert => 1_500,
                GoalStep::Prepare => 1_000,
                _ => 50,
            };
            self.ends.insert(id, now + TimeDelta::milliseconds(milliseconds));
            self.under_way.insert(id, step);
        }
        self.ends.values().min().copied()
    }

    /// One that the user has added has no story.
    fn part_of(&self, goal: &BacklogGoal) -> DemoGoal {
        let added = DemoGoal { seconds: 4, cost_usd: 0.25, ..DemoGoal::default() };
        self.story.get(goal.id.0 as usize - 1).cloned().unwrap_or(added)
    }

    fn outcome(&mut self, goal: &BacklogGoal, step: &GoalStep) -> StepOutcome {
        let (part, commit) = (self.part_of(goal), digest(&[goal.text.as_bytes(), &self.landed.to_be_bytes()]));
        match step {
            GoalStep::Prepare => StepOutcome::Prepared { base: commit },
            GoalStep::Work { .. } => {
                let cost = goal.cost() + Usd::from_dollars(part.cost_usd);
                StepOutcome::RunSeen {
                    run: format!("demo-{}", goal.id),
                    standing: RunStanding::Finished,
                    cost,
                    resumes: true,
                }
            }
            GoalStep::EndRun { .. } => StepOutcome::RunEnded(RunRecord::default()),
            GoalStep::Seal => StepOutcome::Sealed { work: commit.clone(), base: commit },
            GoalStep::Judge { .. } => {
                let proved = CandidateVerdict::Proved { tests: Some(format!("{} passed", 14 + 2 * self.landed)) };
                let verdict = part.first_verdict.filter(|_| goal.candidate.is_none()).unwrap_or(proved);
                StepOutcome::Judged(Candidate { parent: commit.clone(), commit, check: CHECK.into(), verdict })
            }
            GoalStep::Follow { .. } => StepOutcome::Followed,
            GoalStep::Land { .. } => {
                self.landed += 1;
                StepOutcome::Landed
            }
            GoalStep::AwaitWay { .. } => StepOutcome::WayChanged,
            GoalStep::AwaitReset { .. } => StepOutcome::TimePassed,
            GoalStep::Revert => StepOutcome::Closed { remark: Some(format!("reverted by {commit:.12}")) },
            GoalStep::Tidy | GoalStep::Shelve => StepOutcome::Closed { remark: None },
        }
    }
}
