//! Where a changed file is in the project, and who changed it.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use chrono::TimeDelta;

use super::changes::CLOCK_SLACK;
use super::file_history::FileHistory;
use super::{Agent, AgentId, Cause, Team, Time};
use crate::base::text::without_dots;
use crate::formats::layout::CLAUDE_WORKTREES;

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

impl Team {
    /// The root of the project's own working tree.
    pub fn main_tree(&self) -> Option<&Path> {
        self.project().map(|project| self.changes.root_of(project).unwrap_or(project).as_path())
    }

    /// Where the project is below that root.
    pub fn subfolder(&self) -> &Path {
        let below = self.project().zip(self.main_tree()).and_then(|(project, main)| project.strip_prefix(main).ok());
        below.unwrap_or(Path::new(""))
    }

    /// The root of the tree that a folder is in. One that can't be compared with the project's stands for that.
    pub fn tree_of(&self, folder: &Path) -> Option<&Path> {
        let (root, main) = (self.changes.root_of(&without_dots(folder))?, self.main_tree()?);
        Some(if self.changes.are_kin(root, main) { root } else { main })
    }

    /// `None` for a file outside the project and its worktrees.
    pub fn place(&self, path: &Path) -> Option<Place> {
        let main = self.main_tree()?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut below = path.strip_prefix(main.join(CLAUDE_WORKTREES)).map(Path::components);
        let (worktree, inside) = match (self.changes.root_of(path).filter(|root| *root != main), &mut below) {
            (Some(root), _) => (root.file_name(), path.strip_prefix(root).ok()?),
            (None, Ok(below)) => (below.next().map(Component::as_os_str), below.as_path()),
            (None, Err(_)) => (None, path.strip_prefix(main).ok()?),
        };
        let path = inside.strip_prefix(self.subfolder()).map_or_else(|_| format!("/{}", text(inside)), text);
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
    pub fn running_commands_at(&self, at: Time) -> impl Iterator<Item = &Agent> {
        self.everyone().filter(move |agent| {
            let mut begun = agent.activity.commands_before(at + CLOCK_SLACK).rev().take(8);
            begun.any(|(began, _, call)| {
                let ended = call.finished.or(agent.turns.last_ending().filter(|ended| *ended > began));
                ended.is_none_or(|ended| ended >= at)
            })
        })
    }

    /// Who made a change seen on disk, where only one agent can have.
    pub fn author_of(&self, history: &FileHistory, at: Time) -> Option<&Agent> {
        match history.on_disk.get(&at).and_then(|change| change.cause.as_ref()) {
            Some(Cause::Agent(agent)) => return self.agent(agent),
            Some(_) => return None,
            None => {}
        }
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

    /// Who made a change seen on disk, or else all who may have.
    pub fn suspects_of(&self, history: &FileHistory, at: Time) -> Vec<&Agent> {
        match (self.author_of(history, at), history.on_disk.get(&at).and_then(|change| change.cause.as_ref())) {
            (Some(author), _) => vec![author],
            (None, Some(cause)) => cause.suspects().iter().filter_map(|agent| self.agent(agent)).collect(),
            (None, None) => self.running_commands_at(at).collect(),
        }
    }

    /// The patches that tools reported, and the one for what else was done. Those with no agent came from outside the team.
    pub fn patches_by_author<'a>(&'a self, history: &'a FileHistory) -> Vec<(Option<&'a Agent>, Vec<&'a str>)> {
        let mut patches: BTreeMap<Option<&AgentId>, Vec<&str>> = BTreeMap::new();
        for edit in history.edits() {
            patches.entry(Some(&edit.agent)).or_default().push(&edit.patch);
        }
        if let Some((at, _)) = history.net_change() {
            let patch = history.patch.timed().filter(|(made, _)| *made >= at).map_or("", |(_, patch)| patch);
            patches.entry(self.author_of(history, at).map(|agent| &agent.id)).or_insert_with(|| vec![patch]);
        }
        patches.into_iter().map(|(id, patches)| (id.and_then(|id| self.agent(id)), patches)).collect()
    }

    /// Whether an agent has changed a file, with a tool or a command.
    pub fn has_changed(&self, agent: &AgentId, history: &FileHistory) -> bool {
        let is_agents = |at: &Time| self.author_of(history, *at).is_some_and(|author| author.id == *agent);
        history.edits.values().any(|edit| edit.agent == *agent)
            || (history.net_change().is_some() && history.on_disk.keys().any(is_agents))
    }

    /// Whose uncommitted work a file holds.
    pub fn owners_of(&self, path: &Path) -> Vec<String> {
        let history = self.changes.file(path);
        let agents = self.agents().filter(|agent| history.is_some_and(|history| self.has_changed(&agent.id, history)));
        let mut owners: Vec<String> = agents.map(|agent| format!("{}'s", agent.label)).collect();
        let mut causes = history.into_iter().flat_map(|history| history.on_disk.values()).map(|change| &change.cause);
        if owners.is_empty() || self.changes.was_uncommitted(path) || causes.any(|cause| *cause == Some(Cause::Outside))
        {
            owners.push("yours".into());
        }
        owners
    }

    pub fn suspects_in_words(&self, agents: &[AgentId]) -> String {
        let mut names: Vec<&str> = agents.iter().map(|agent| self.label_of(agent.as_str())).collect();
        if names.len() < 2 {
            names.push("someone else");
        }
        names.join(" or ")
    }

    pub fn cause_in_words(&self, cause: &Cause) -> String {
        match cause {
            Cause::Agent(agent) => self.label_of(agent.as_str()).into(),
            Cause::Unclear(agents) if agents.is_empty() => "can't tell who".into(),
            Cause::Unclear(agents) => format!("can't tell: {}", self.suspects_in_words(agents)),
            Cause::Unstashed(_) => "a stash".into(),
            Cause::Outside => "someone else".into(),
            Cause::Git => "a checkout or pull".into(),
            Cause::Undo(_) | Cause::Redo(_) => "an undo".into(),
        }
    }

    /// Whether an agent edited it while another was still in the turn in which it had.
    pub fn was_edited_by_two(&self, path: &Path) -> bool {
        let one_turn = |agent: &Agent, first: Time, second: Time| {
            agent
                .turns
                .spans()
                .iter()
                .any(|(began, ended)| *began <= first && ended.is_none_or(|ended| ended >= second))
        };
        let edits = self.changes.file(path).map(FileHistory::edits).unwrap_or_default();
        edits.windows(2).any(|pair| {
            pair[0].agent != pair[1].agent
                && self.agent(&pair[0].agent).is_some_and(|first| one_turn(first, pair[0].at, pair[1].at))
        })
    }
}
