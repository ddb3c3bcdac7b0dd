//! Which agent has which task and brief.

use std::collections::BTreeMap;

use super::{Agent, Spend, Task, TaskStatus, Team};
use crate::workflow::brief::Brief;

impl Team {
    /// The task on the shared list that an agent owns: the one in progress, else its latest.
    pub fn task_of(&self, agent: &Agent) -> Option<&Task> {
        let name = if agent.id.is_lead() { Some("lead") } else { agent.given_name() };
        let rank = |task: &&Task| (task.status == TaskStatus::InProgress, task.status.is_open(), task.created);
        let owned = name.and_then(|name| self.tasks.owned_by(name).max_by_key(rank));
        owned.or_else(|| self.task_named(agent.assigned_task()?))
    }

    /// The newest task on the shared list whose subject names this id, such as `T1`.
    pub fn task_named(&self, label: &str) -> Option<&Task> {
        self.tasks.labelled(label).max_by_key(|task| task.created)
    }

    /// The id, such as `T1`, of what an agent works on.
    pub fn subject_of(&self, agent: &Agent) -> Option<String> {
        let taken_up = self.task_of(agent).filter(|task| task.status == TaskStatus::InProgress);
        taken_up.and_then(|task| task.label.clone()).or_else(|| agent.assigned_task().map(str::to_owned))
    }

    /// What the agents on each task have spent. The lead's share belongs to no task.
    pub fn spend_by_task(&self) -> BTreeMap<String, Spend> {
        let mut tasks: BTreeMap<String, Spend> = BTreeMap::new();
        for agent in self.agents().filter(|agent| !agent.id.is_lead()) {
            let briefed = self.brief_of(agent).map(|brief| format!("{} {}", brief.id, brief.title));
            let listed = || self.task_of(agent).map(|task| task.subject.clone());
            if let Some(task) = briefed.or_else(listed).or_else(|| self.subject_of(agent)) {
                let spend = tasks.entry(task).or_default();
                *spend = *spend + self.spend_of(&agent.id);
            }
        }
        tasks
    }

    /// The brief that an agent works from, in the request that it last worked in.
    pub fn brief_of(&self, agent: &Agent) -> Option<&Brief> {
        let request = self.evidence.request_at(agent.turns.last_step().unwrap_or(agent.arrived))?;
        request.briefs.get(&self.subject_of(agent)?).map(AsRef::as_ref)
    }
}
