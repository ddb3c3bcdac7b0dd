//! What the team was asked for, and which of the changed files are its work, as against the user's own.

use std::path::{Path, PathBuf};

use super::{Goal, WeighedTeam};
use crate::formats::brief::{Brief, task_id};
use crate::formats::layout::{self, DocumentKind};
use crate::model::{Agent, Cause, FileChange, Task, TaskStatus, Time};

impl Goal {
    /// Whether a brief or the sprint's plan names this file.
    fn plans_to_change(&self, name: &str) -> bool {
        let planned = self.sprint.iter().filter_map(|sprint| sprint.plan.as_ref()).map(|plan| &plan.files);
        planned
            .chain(self.briefs.values().map(|brief| &brief.files))
            .any(|files| !files.is_empty() && files.covers(name))
    }
}

impl WeighedTeam {
    /// Whether an agent surely made a change, or may have where the plan has it change that file.
    pub fn is_teams_change(&self, path: &Path, at: Time, change: &FileChange) -> bool {
        match &change.cause {
            Some(Cause::Agent(_)) => true,
            Some(Cause::Unclear(_)) => {
                let goal = self.evidence().goal_at(at).zip(self.place(path));
                goal.is_some_and(|(goal, place)| goal.plans_to_change(&place.path))
            }
            _ => false,
        }
    }

    /// The files that the team has changed since then, in any working tree, as the project names them.
    pub fn teams_files_since(&self, since: Time) -> Vec<String> {
        let changed = self.changes.files().filter(|(path, history)| {
            history.net_change().is_some()
                && history.on_disk.range(since..).any(|(at, change)| self.is_teams_change(path, *at, change))
        });
        let places = changed.filter_map(|(path, _)| self.place(path)).filter(|place| place.is_code());
        let mut names: Vec<String> = places.map(|place| place.path).collect();
        names.sort();
        names.dedup();
        names
    }

    /// What the user said for a goal: the words that began it, and each follow-up.
    pub fn words_for<'a>(&'a self, goal: &'a Goal) -> Vec<&'a str> {
        let end = self.evidence().goals.get(goal.number).map_or(Time::MAX_UTC, |next| self.asked_at(next));
        goal.text
            .as_deref()
            .into_iter()
            .chain(self.prompts.between(self.asked_at(goal), end).map(|(_, text)| text))
            .collect()
    }

    /// A goal that no command began was asked for by the last prompt before its first brief.
    pub fn asked_at(&self, goal: &Goal) -> Time {
        match goal.number.checked_sub(2).map(|index| &self.evidence().goals[index]) {
            _ if goal.text.is_some() => goal.began,
            None => Time::MIN_UTC,
            Some(before) => self.prompts.between(before.began, goal.began).next_back().map_or(goal.began, |(at, _)| at),
        }
    }

    /// The briefs of the tasks that an agent has in progress on the shared list.
    pub fn briefs_claimed_by(&self, agent: &Agent) -> Vec<&Brief> {
        let Some((name, goal)) = agent.given_name().zip(self.evidence().current()) else { return Vec::new() };
        let is_claimed = |task: &Task| task.status == TaskStatus::InProgress && task.owner.as_deref() == Some(name);
        goal.briefs
            .values()
            .filter(|brief| self.task_named(&brief.id).is_some_and(is_claimed))
            .map(AsRef::as_ref)
            .collect()
    }

    /// The number after that of every brief that the project has had.
    pub fn next_task_number(&self) -> u32 {
        let is_brief = |path: &&PathBuf| layout::kind(path) == Some(DocumentKind::Brief);
        let number = |path: &PathBuf| task_id(path.file_stem()?.to_str()?)?.trim_start_matches('T').parse::<u32>().ok();
        self.sources.documents.keys().filter(is_brief).filter_map(number).max().map_or(1, |last| last.saturating_add(1))
    }
}
