//! Which agent has which task.

use super::{Agent, Task, TaskStatus, Team};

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
}
