//! The board's list: the runs that belong to no goal, and then each backlog with its goals.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Board, GoalRef};
use crate::backlog::{BacklogView, GoalView};
use crate::base::text::one_line;
use crate::model::Time;
use crate::run::control::Overview;
use crate::run::hosts::project_name;

/// Long enough to come back from a weekend.
const FINISHED_BACKLOG_STAYS: TimeDelta = TimeDelta::days(4);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveRun {
    pub id: String,
    pub project: PathBuf,
    pub branch: Option<String>,
    pub overview: Arc<Overview>,
    /// It has let a call go unanswered, and has not been heard from since.
    pub is_silent: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum TeamsRow<'a> {
    Run(&'a LiveRun),
    Backlog(&'a BacklogView),
    Goal(&'a BacklogView, &'a GoalView),
}

/// What stays selected while rows come, go and move.
#[derive(Debug, Clone, PartialEq)]
pub enum RowId {
    Run(String),
    Backlog(String),
    Goal(GoalRef),
}

impl LiveRun {
    pub fn name(&self) -> String {
        project_name(&self.project)
    }

    /// Two runs in one project differ by their branch.
    pub fn title(&self) -> String {
        match &self.branch {
            Some(branch) => format!("{} ({})", self.name(), one_line(branch)),
            None => self.name(),
        }
    }

    fn works_on(&self, goal: &GoalView) -> bool {
        goal.run.as_ref() == Some(&self.id)
    }
}

impl TeamsRow<'_> {
    pub fn id(self) -> RowId {
        match self {
            Self::Run(run) => RowId::Run(run.id.clone()),
            Self::Backlog(backlog) => RowId::Backlog(backlog.key.clone()),
            Self::Goal(backlog, goal) => RowId::Goal(GoalRef::to(backlog, goal)),
        }
    }
}

impl GoalRef {
    pub fn to(backlog: &BacklogView, goal: &GoalView) -> Self {
        Self { backlog: backlog.key.clone(), id: goal.id }
    }
}

impl Board {
    pub fn rows(&self) -> Vec<TeamsRow<'_>> {
        let mut rows = Vec::from_iter(self.runs.iter().filter(|run| self.goal_of(run).is_none()).map(TeamsRow::Run));
        for backlog in &self.backlogs {
            rows.push(TeamsRow::Backlog(backlog));
            rows.extend(backlog.latest_goals().map(|goal| TeamsRow::Goal(backlog, goal)));
        }
        rows
    }

    /// Until the user chooses a row, and once that has gone, it is the first.
    pub fn selection(&self) -> Option<(usize, TeamsRow<'_>)> {
        let rows = self.rows();
        let nth = rows.iter().position(|row| Some(row.id()) == self.selected).unwrap_or(0);
        Some((nth, *rows.get(nth)?))
    }

    pub(super) fn select(&mut self, nth: usize) {
        let rows = self.rows();
        self.selected = rows.get(nth).or(rows.last()).map(|row| row.id());
    }

    pub fn goal_of(&self, run: &LiveRun) -> Option<(&BacklogView, &GoalView)> {
        self.backlogs.iter().find_map(|backlog| Some((backlog, backlog.goals.iter().find(|goal| run.works_on(goal))?)))
    }

    /// The live run that a row stands for.
    pub fn run_in<'a>(&'a self, row: TeamsRow<'a>) -> Option<&'a LiveRun> {
        match row {
            TeamsRow::Run(run) => Some(run),
            TeamsRow::Goal(_, goal) => self.runs.iter().find(|run| run.works_on(goal)),
            TeamsRow::Backlog(_) => None,
        }
    }

    /// What tells a run from the others.
    pub(super) fn name_of(&self, run: &LiveRun) -> String {
        match self.goal_of(run) {
            Some((backlog, goal)) => format!("{} goal {}", backlog.name(), goal.id),
            None if self.runs.iter().any(|other| other.id != run.id && other.name() == run.name()) => run.title(),
            None => run.name(),
        }
    }
}

pub(super) fn is_worth_showing(backlog: &BacklogView, now: Time) -> bool {
    backlog.fault.is_some()
        || backlog.latest_goals().any(|goal| !goal.state.is_closed() || now - goal.since < FINISHED_BACKLOG_STAYS)
}
