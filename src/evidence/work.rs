//! Which of the changed code is each task's work: what its brief lists, and what its agents changed besides.

use std::collections::BTreeSet;

use super::code::{ChangedCode, CodeFile};
use super::{Evidence, WeighedTeam};
use crate::model::{Agent, Team, Time};

/// A goal's number and a task's id.
type GoalTask = (usize, String);

/// A subject with no list of files has no share: its verdicts cover everything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Shares {
    pub code: ChangedCode,
    /// The names of each task's files, and since when each is its own.
    files_of: imbl::HashMap<GoalTask, imbl::OrdMap<String, Time>>,
    tasks_of: imbl::HashMap<String, BTreeSet<GoalTask>>,
}

impl Shares {
    pub fn of(team: &WeighedTeam, evidence: &Evidence) -> Self {
        let mut code = ChangedCode::default();
        for (path, _) in team.changes.files().filter(|(path, _)| !team.sources.is_document(path)) {
            code.update(team, path);
        }
        let mut shares = Self { code: code.clone(), ..Self::default() };
        let names = code.by_name.keys().map(String::as_str).collect();
        for goal in &evidence.goals {
            for (id, brief) in goal.briefs.iter().filter(|(_, brief)| !brief.files.is_empty()) {
                shares.files_of.insert((goal.number, id.clone()), imbl::OrdMap::new());
                for name in brief.files.covered_among(&names) {
                    shares.add((goal.number, id.clone()), name, Time::MIN_UTC);
                }
            }
        }
        for file in code.files() {
            shares.credit_authors(team, evidence, file);
        }
        shares
    }

    /// Takes in a file that has just changed.
    pub fn update(&mut self, team: &Team, evidence: &Evidence, file: &CodeFile, is_new: bool) {
        for goal in evidence.goals.iter().filter(|_| is_new) {
            for id in goal.briefs.iter().filter(|(_, brief)| brief.covers(&file.name)).map(|(id, _)| id) {
                self.add((goal.number, id.clone()), &file.name, Time::MIN_UTC);
            }
        }
        self.credit_authors(team, evidence, file);
    }

    /// A brief can misname a file, and the user can allow an edit outside it. A command takes no file from the task
    /// that lists it, since a stash or a merge touches everyone's.
    fn credit_authors(&mut self, team: &Team, evidence: &Evidence, file: &CodeFile) {
        if self.files_of.is_empty() {
            return;
        }
        let history = file.history(team);
        let by_tool =
            history.edits().into_iter().filter_map(|edit| Some((edit.at, team.agent(&edit.agent)?, None, true)));
        let on_disk = history
            .on_disk
            .iter()
            .filter_map(|(&at, change)| Some((at, team.author_of(history, at)?, change.task.as_deref(), false)));
        let is_worker = |agent: &Agent| !agent.is_checker() && !agent.is_double;
        let mut credited = BTreeSet::new();
        for (at, agent, task, is_by_tool) in by_tool.chain(on_disk).filter(|(at, ..)| *at >= file.counts_since) {
            if let (Some(goal), Some(task)) = (evidence.goal_at(at), task.or(agent.assigned_task()))
                && credited.insert((goal.number, &agent.id, task, is_by_tool))
                && is_worker(agent)
                && (is_by_tool || !self.is_listed(goal.number, &file.name))
            {
                self.add((goal.number, task.into()), &file.name, at);
            }
        }
    }

    fn add(&mut self, task: GoalTask, name: &str, since: Time) {
        let Some(files) = self.files_of.get_mut(&task) else { return };
        let known = files.entry(name.into()).or_insert(since);
        *known = since.min(*known);
        self.tasks_of.entry(name.into()).or_default().insert(task);
    }

    fn is_listed(&self, goal: usize, name: &str) -> bool {
        self.tasks_of(name).any(|task| task.0 == goal && self.files_of[task][name] == Time::MIN_UTC)
    }

    pub fn tasks_of(&self, name: &str) -> impl Iterator<Item = &GoalTask> + use<'_> {
        self.tasks_of.get(name).into_iter().flatten()
    }

    /// Whether a file is the work of none of a goal's tasks.
    pub fn is_unowned(&self, goal: usize, name: &str) -> bool {
        self.tasks_of(name).all(|task| task.0 != goal)
    }

    /// The code that a subject's verdicts speak for, as far as it was the subject's by `until`.
    pub fn covered(&self, goal: usize, subject: &str, until: Time) -> Vec<&CodeFile> {
        let mut files: Vec<&CodeFile> = match self.files_of.get(&(goal, subject.to_owned())) {
            Some(own) => {
                own.iter().filter(|(_, since)| **since <= until).flat_map(|(name, _)| self.code.named(name)).collect()
            }
            None => self.code.files().collect(),
        };
        files.retain(|file| file.counts_since <= until);
        files
    }
}
