//! Joins the tasks and the agents to their briefs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Goal, Verdict, WeighedTeam};
use crate::formats::brief::Brief;
use crate::model::{Agent, Background, Request, Spend, Task};

/// A task on the shared list, a brief, or the two that belong together.
#[derive(Debug, Clone, Copy)]
pub struct TaskRow<'a> {
    pub task: Option<&'a Task>,
    pub brief: Option<&'a Brief>,
    pub goal: Option<&'a Goal>,
}

impl<'a> TaskRow<'a> {
    pub fn title(&self) -> String {
        let from_brief = || self.brief.map(|brief| format!("{} {}", brief.id, brief.title));
        self.task.map(|task| task.subject.clone()).or_else(from_brief).unwrap_or_default()
    }

    pub fn verdict(&self) -> Option<&'a Verdict> {
        self.goal?.latest(self.brief.map(|brief| &brief.id).or_else(|| self.task?.label.as_ref())?)
    }
}

impl WeighedTeam {
    /// The shared list, and then the latest goal's briefs that are not on it.
    pub fn task_rows(&self) -> Vec<TaskRow<'_>> {
        let listed = self.tasks.iter().map(|task| {
            let goal = self.evidence().goal_for(task);
            let brief = goal.and_then(|goal| goal.briefs.get(task.label.as_ref()?)).map(AsRef::as_ref);
            TaskRow { task: Some(task), brief, goal }
        });
        let mut rows: Vec<TaskRow> = listed.collect();
        let goal = self.evidence().current();
        let joined: HashSet<*const Brief> = rows.iter().filter_map(|row| row.brief).map(std::ptr::from_ref).collect();
        for brief in goal.iter().flat_map(|goal| goal.briefs.values()) {
            if !joined.contains(&Arc::as_ptr(brief)) {
                rows.push(TaskRow { task: None, brief: Some(brief), goal });
            }
        }
        rows
    }

    /// The address of whoever has a task: its owner on the list, or else the last developer to be given its brief.
    pub fn owner_of<'a>(&'a self, row: &TaskRow<'a>) -> Option<&'a str> {
        if let Some(owner) = row.task.and_then(|task| task.owner.as_deref()) {
            return Some(owner);
        }
        let brief = row.brief?;
        // Only an agent with a name can take up another task than the one that it was started for.
        let may_have_it = |agent: &&Agent| {
            agent.assigned_task() == Some(&brief.id) || agent.given_name().is_some() || agent.id.is_lead()
        };
        let has_it =
            |agent: &&Agent| !agent.is_checker() && self.brief_of(agent).is_some_and(|own| std::ptr::eq(own, brief));
        self.agents().filter(may_have_it).rfind(has_it).map(|agent| agent.id.as_str())
    }

    /// What an agent works on, in words.
    pub fn task_title(&self, agent: &Agent) -> Option<String> {
        let briefed = self.brief_of(agent).map(|brief| format!("{} {}", brief.id, brief.title));
        briefed.or_else(|| self.task_of(agent).map(|task| task.subject.clone())).or_else(|| self.subject_of(agent))
    }

    /// What the agents on each task have spent. A last row has the rest, such as the lead's share.
    pub fn spend_by_task_and_rest(&self) -> Vec<(String, Spend)> {
        let mut tasks: BTreeMap<String, Spend> = BTreeMap::new();
        for agent in self.agents().filter(|agent| !agent.id.is_lead()) {
            if let Some(task) = self.task_title(agent) {
                let spend = tasks.entry(task).or_default();
                *spend = *spend + self.spend_of(&agent.id);
            }
        }
        let mut rows = Vec::from_iter(tasks);
        let rest = self.totals().spend - rows.iter().map(|(_, spend)| *spend).sum();
        if !rows.is_empty() && rest != Spend::default() {
            rows.push(("no task".into(), rest));
        }
        rows
    }

    /// The brief that an agent works from, in the goal that it last worked in.
    pub fn brief_of(&self, agent: &Agent) -> Option<&Brief> {
        let goal = self.evidence().goal_at(agent.last_worked())?;
        goal.briefs.get(&self.subject_of(agent)?).map(AsRef::as_ref)
    }

    pub fn background_of(&self, request: &Request) -> Background {
        self.background_with(request, self.agent(&request.agent).and_then(|agent| self.brief_of(agent)))
    }
}
