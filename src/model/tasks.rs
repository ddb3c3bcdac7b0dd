//! The shared task list, pieced together from its files and from the calls that changed it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Time;
use super::shared::Shared;
use crate::formats::brief;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
    #[serde(alias = "deleted")]
    Removed,
}

impl TaskStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in progress",
            Self::Completed => "completed",
            Self::Removed => "removed",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskChange {
    /// Begins a task, even under an id that an earlier list used.
    Created {
        call: String,
        fields: TaskFields,
    },
    Updated {
        call: String,
        fields: TaskFields,
    },
    /// The whole task, as its file stood.
    Filed(TaskFields),
    /// Its file is gone. Claude Code also deletes the files of finished tasks.
    Unfiled,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskFields {
    pub subject: Option<String>,
    pub description: Option<String>,
    pub status: Option<TaskStatus>,
    pub owner: Option<String>,
    pub blocks: BTreeSet<String>,
    pub blocked_by: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    pub id: String,
    pub subject: String,
    /// The id that its subject gives it in a workflow, such as `T1`.
    pub label: Option<String>,
    pub description: String,
    pub status: TaskStatus,
    pub owner: Option<String>,
    pub blocks: BTreeSet<String>,
    pub blocked_by: BTreeSet<String>,
    pub created: Time,
}

impl Task {
    fn update(&mut self, fields: &TaskFields) {
        self.subject = fields.subject.clone().unwrap_or_else(|| std::mem::take(&mut self.subject));
        self.description = fields.description.clone().unwrap_or_else(|| std::mem::take(&mut self.description));
        self.status = fields.status.unwrap_or(self.status);
        self.owner = fields.owner.clone().or(self.owner.take()).filter(|owner| !owner.is_empty());
        self.blocks.extend(fields.blocks.iter().cloned());
        self.blocked_by.extend(fields.blocked_by.iter().cloned());
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        self.owner.clone().map(Key::Owner).into_iter().chain(self.label.clone().map(Key::Label))
    }
}

/// Sorts `9` before `10`.
type Id = (usize, String);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tasks {
    histories: BTreeMap<Id, Shared<History>>,
    /// Each frame asks for the task of every agent that it shows.
    index: BTreeSet<(Key, Id)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Owner(String),
    Label(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
struct History {
    changes: BTreeSet<(Time, TaskChange)>,
    /// Each task that has had this id, oldest first.
    tasks: Vec<Task>,
}

impl Tasks {
    pub(super) fn change(&mut self, at: Time, id: &str, change: TaskChange) {
        let ordered: Id = (id.len(), id.to_owned());
        let history: &mut History = self.histories.entry(ordered.clone()).or_default();
        // A hook and a transcript each report a call, at different times. The earlier is nearer the truth.
        let twin = history.changes.iter().find(|(_, known)| known.call().is_some() && known.call() == change.call());
        let entry = match twin.cloned() {
            Some(twin) => {
                history.changes.remove(&twin);
                twin.min((at, change))
            }
            None => (at, change),
        };
        history.changes.insert(entry);
        for key in std::mem::replace(&mut history.tasks, replay(id, &history.changes)).iter().flat_map(Task::keys) {
            self.index.remove(&(key, ordered.clone()));
        }
        self.index.extend(history.tasks.iter().flat_map(Task::keys).map(|key| (key, ordered.clone())));
    }

    /// Every task that the run has had, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        self.histories.values().flat_map(|history| &history.tasks)
    }

    /// The task that now has this id.
    pub fn get(&self, id: &str) -> Option<&Task> {
        self.histories.get(&(id.len(), id.to_owned()))?.tasks.last()
    }

    pub(super) fn owned_by(&self, name: &str) -> impl Iterator<Item = &Task> {
        self.indexed(Key::Owner(name.into())).filter(move |task| task.owner.as_deref() == Some(name))
    }

    pub(super) fn labelled(&self, label: &str) -> impl Iterator<Item = &Task> {
        self.indexed(Key::Label(label.into())).filter(move |task| task.label.as_deref() == Some(label))
    }

    /// The tasks with this key, and any that had the same id before or after them.
    fn indexed(&self, key: Key) -> impl Iterator<Item = &Task> {
        let ids = self.index.range((key.clone(), Id::default())..).take_while(move |(known, _)| *known == key);
        ids.filter_map(|(_, id)| self.histories.get(id)).flat_map(|history| &history.tasks)
    }

    /// The unfinished tasks that `task` waits for. Claude Code leaves finished ones in its list.
    pub fn blockers<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        task.blocked_by.iter().filter_map(|id| self.get(id)).filter(|blocker| blocker.status.is_open())
    }
}

impl TaskChange {
    fn call(&self) -> Option<&str> {
        match self {
            Self::Created { call, .. } | Self::Updated { call, .. } => Some(call),
            Self::Filed(_) | Self::Unfiled => None,
        }
    }
}

fn replay(id: &str, changes: &BTreeSet<(Time, TaskChange)>) -> Vec<Task> {
    let mut tasks: Vec<Task> = Vec::new();
    let mut created_by_call = false;
    for (at, change) in changes {
        let begins = match (change, tasks.last()) {
            (TaskChange::Unfiled, _) => false,
            (_, None) => true,
            // A file's clock is coarse, so the file can seem older than the call that wrote it.
            (TaskChange::Created { fields, .. }, Some(last)) => {
                created_by_call || fields.subject.as_ref() != Some(&last.subject)
            }
            _ => false,
        };
        if begins {
            tasks.push(Task { id: id.to_owned(), created: *at, ..Task::default() });
        }
        let Some(task) = tasks.last_mut() else { continue };
        match change {
            TaskChange::Created { fields, .. } => {
                created_by_call = true;
                task.update(fields);
            }
            TaskChange::Updated { fields, .. } => task.update(fields),
            TaskChange::Filed(fields) => {
                *task = Task { id: id.to_owned(), created: task.created, ..Task::default() };
                task.update(fields);
            }
            TaskChange::Unfiled if task.status.is_open() => task.status = TaskStatus::Removed,
            TaskChange::Unfiled => {}
        }
    }
    for task in &mut tasks {
        task.label = <[String; 1]>::try_from(brief::task_ids(&task.subject)).ok().map(|[only]| only);
    }
    tasks
}
