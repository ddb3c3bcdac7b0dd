//! Where a changed file is in the project, and who changed it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use chrono::TimeDelta;

use super::changes::{CLOCK_SLACK, FileHistory};
use super::{Agent, AgentId, Edit, Team, Time};

/// Where a file is, in the terms that a brief uses.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    /// Relative to the project, or to the same folder in a worktree.
    pub path: String,
    pub worktree: Option<String>,
}

impl Place {
    /// Workflow files describe the work, and are not part of it.
    pub fn is_code(&self) -> bool {
        let not_code = [".team", ".squad", ".git", ".claude/settings.local.json"];
        !not_code.iter().any(|folder| Path::new(&self.path).starts_with(folder))
    }
}

/// One agent's changes to one file, or nobody's if they came from outside the team.
#[derive(Debug, Clone, PartialEq)]
pub struct ChangedFile<'a> {
    pub agent: Option<&'a Agent>,
    pub path: &'a Path,
    pub patches: Vec<&'a str>,
    /// Another agent that edited it while both were at work.
    pub shared_with: Option<&'a Agent>,
    pub outside_brief: bool,
}

impl Team {
    /// `None` for a file outside the project and its worktrees.
    pub fn place(&self, path: &Path) -> Option<Place> {
        let project = self.project()?;
        let main = self.changes.root_of(project).map_or(project.as_path(), PathBuf::as_path);
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut below = path.strip_prefix(main.join(".claude/worktrees")).map(Path::components);
        let (worktree, inside) = match (self.changes.root_of(path).filter(|root| *root != main), &mut below) {
            (Some(root), _) => (root.file_name(), path.strip_prefix(root).ok()?),
            (None, Ok(below)) => (below.next().map(Component::as_os_str), below.as_path()),
            (None, Err(_)) => (None, path.strip_prefix(main).ok()?),
        };
        let subfolder = project.strip_prefix(main).unwrap_or(Path::new(""));
        let path = inside.strip_prefix(subfolder).map_or_else(|_| format!("/{}", text(inside)), text);
        Some(Place { path, worktree: worktree.map(|name| text(name.as_ref())) })
    }

    /// A path as short as it can be shown without doubt.
    pub fn show_path(&self, path: &Path) -> String {
        match self.place(path) {
            Some(Place { path, worktree: Some(worktree) }) => format!("{path} (worktree {worktree})"),
            Some(Place { path, worktree: None }) if !path.starts_with('/') => path,
            _ => path.to_string_lossy().into_owned(),
        }
    }

    /// The agents that had a shell command running at that moment.
    pub(super) fn running_commands_at(&self, at: Time) -> impl Iterator<Item = &Agent> {
        self.everyone().filter(move |agent| {
            let mut begun = agent.activity.commands_before(at + CLOCK_SLACK).rev().take(8);
            begun.any(|(began, _, call)| {
                let ended = call.finished.or(agent.turns.last_ending().filter(|ended| *ended > began));
                ended.is_none_or(|ended| ended >= at)
            })
        })
    }

    /// Who made a change seen on disk, where only one agent can have.
    pub(super) fn author_of(&self, history: &FileHistory, at: Time) -> Option<&Agent> {
        let by_tool = history.edits.iter().find(|(call, edit)| {
            let began = self.agent(&edit.agent).and_then(|agent| agent.activity.began(call));
            began.unwrap_or(edit.at - TimeDelta::seconds(1)) - CLOCK_SLACK <= at && at <= edit.at
        });
        if let Some((_, edit)) = by_tool {
            return self.agent(&edit.agent);
        }
        let mut running = self.running_commands_at(at);
        running.next().filter(|_| running.next().is_none())
    }

    /// The files that each agent changed, in the roster's order, then those changed by anyone else.
    pub fn changed_files(&self) -> Vec<ChangedFile<'_>> {
        let mut rows: Vec<ChangedFile> =
            self.changes.files().flat_map(|(path, history)| self.changes_to(path, history)).collect();
        let position =
            |row: &ChangedFile| self.roster.iter().position(|id| Some(id) == row.agent.map(|agent| &agent.id));
        rows.sort_by_cached_key(|row| position(row).unwrap_or(usize::MAX));
        rows
    }

    /// One file's changes, by author.
    pub fn changes_to<'a>(&'a self, path: &'a Path, history: &'a FileHistory) -> Vec<ChangedFile<'a>> {
        let place = self.place(path);
        if place.as_ref().is_some_and(|place| !place.is_code()) {
            return Vec::new();
        }
        let edits = history.edits();
        let mut patches: BTreeMap<Option<&AgentId>, Vec<&str>> = BTreeMap::new();
        for edit in &edits {
            patches.entry(Some(&edit.agent)).or_default().push(&edit.patch);
        }
        if let Some((at, change)) = history.net_change() {
            patches.entry(self.author_of(history, at).map(|agent| &agent.id)).or_insert_with(|| vec![&change.patch]);
        }
        let rows = patches.into_iter().map(|(id, patches)| {
            let agent = id.and_then(|id| self.agent(id));
            let brief = agent.and_then(|agent| self.brief_of(agent)).filter(|brief| !brief.files.is_empty());
            ChangedFile {
                shared_with: agent.and_then(|agent| self.edited_alongside(agent, &edits)),
                outside_brief: brief.is_some_and(|brief| place.as_ref().is_some_and(|at| !brief.covers(&at.path))),
                agent,
                path,
                patches,
            }
        });
        rows.collect()
    }

    /// Whose uncommitted work a file holds.
    pub fn owners_of(&self, path: &Path) -> Vec<String> {
        let changes = self.changes.file(path).map(|history| self.changes_to(path, history)).unwrap_or_default();
        let mut owners: Vec<String> =
            changes.iter().filter_map(|change| Some(format!("{}'s", change.agent?.name))).collect();
        if owners.is_empty() || owners.len() < changes.len() {
            owners.push("yours".into());
        }
        owners
    }

    fn edited_alongside(&self, agent: &Agent, edits: &[&Edit]) -> Option<&Agent> {
        let one_turn = |agent: &Agent, first: Time, second: Time| {
            agent
                .turns
                .spans()
                .iter()
                .any(|(began, ended)| *began <= first && ended.is_none_or(|ended| ended >= second))
        };
        edits.windows(2).find_map(|pair| {
            let (first, second) = (self.agent(&pair[0].agent)?, self.agent(&pair[1].agent)?);
            let clash = first.id != second.id && one_turn(first, pair[0].at, pair[1].at);
            [(first, second), (second, first)]
                .into_iter()
                .find(|(one, _)| clash && one.id == agent.id)
                .map(|pair| pair.1)
        })
    }
}
