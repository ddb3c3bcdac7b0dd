//! Which files changed, when, and by whom.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Agent, AgentId, CallId, Team, Time};

/// A file's time comes from a coarser clock than a hook's, and can lag it by a tick.
pub(super) const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(15);
const PATCHES_KEPT_PER_FILE: usize = 50;

/// A change in a file's content, seen on disk. A digest is `None` while the file doesn't exist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether git knew the file when crew began to follow the tree.
    pub tracked: bool,
    /// How it differs from that starting point.
    pub patch: String,
}

/// A change made with an editing tool.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub at: Time,
    pub agent: AgentId,
    pub patch: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileHistory {
    edits: BTreeMap<CallId, Edit>,
    pub(super) on_disk: BTreeMap<Time, FileChange>,
}

impl FileHistory {
    /// Oldest first.
    pub fn edits(&self) -> Vec<&Edit> {
        let mut edits: Vec<&Edit> = self.edits.values().collect();
        edits.sort_by_key(|edit| edit.at);
        edits
    }

    /// Whether it came and went, as the temporary file of an atomic write does.
    pub(super) fn was_transient(&self) -> bool {
        let ends = self.on_disk.values().next().zip(self.on_disk.values().next_back());
        !self.was_edited() && ends.is_some_and(|(first, last)| first.before.is_none() && last.after.is_none())
    }

    pub(super) fn was_edited(&self) -> bool {
        !self.edits.is_empty()
    }
}

/// A git working tree that crew follows.
#[derive(Debug, Clone, PartialEq)]
pub struct Baseline {
    pub at: Time,
    pub commit: String,
    /// The last known content of each file that has differed from `commit`.
    pub digests: BTreeMap<PathBuf, Option<String>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    files: BTreeMap<PathBuf, FileHistory>,
    trees: BTreeMap<PathBuf, Baseline>,
}

impl Changes {
    pub(super) fn edit(&mut self, path: &Path, call: &CallId, edit: Edit) {
        let edits = &mut self.files.entry(path.into()).or_default().edits;
        let known = edits.entry(call.clone()).or_insert_with(|| edit.clone());
        known.at = known.at.min(edit.at);
        if known.patch < edit.patch {
            known.patch = edit.patch;
        }
        if edits.len() > PATCHES_KEPT_PER_FILE {
            let with_patches = edits.values_mut().filter(|edit| !edit.patch.is_empty());
            let mut with_patches: Vec<&mut Edit> = with_patches.collect();
            with_patches.sort_by_key(|edit| std::cmp::Reverse(edit.at));
            with_patches.into_iter().skip(PATCHES_KEPT_PER_FILE).for_each(|edit| edit.patch = String::new());
        }
    }

    pub(super) fn follow(&mut self, root: &Path, baseline: Baseline) {
        if self.trees.get(root).is_none_or(|known| baseline.at < known.at) {
            self.trees.insert(root.into(), baseline);
        }
    }

    pub(super) fn change(&mut self, at: Time, path: PathBuf, change: FileChange) {
        let on_disk = &mut self.files.entry(path).or_default().on_disk;
        on_disk.insert(at, change);
        // Each patch is against the starting point, so only the newest is worth its memory.
        on_disk.values_mut().rev().skip(1).take(8).for_each(|older| older.patch = String::new());
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &FileHistory)> {
        self.files.iter().map(|(path, history)| (path.as_path(), history))
    }

    pub fn file(&self, path: &Path) -> Option<&FileHistory> {
        self.files.get(path)
    }

    /// Each followed tree, as crew last saw it.
    pub fn trees(&self) -> impl Iterator<Item = (&Path, Baseline)> {
        self.trees.iter().map(|(root, baseline)| {
            let mut baseline = baseline.clone();
            for (path, history) in self.files.iter().filter(|(path, _)| self.root_of(path) == Some(root)) {
                if let (Ok(path), Some(change)) = (path.strip_prefix(root), history.on_disk.values().next_back()) {
                    baseline.digests.insert(path.into(), change.after.clone());
                }
            }
            (root.as_path(), baseline)
        })
    }

    pub(super) fn followed_since(&self) -> Option<Time> {
        self.trees.values().map(|baseline| baseline.at).min()
    }

    fn root_of(&self, path: &Path) -> Option<&PathBuf> {
        self.trees.keys().rev().find(|root| path.starts_with(root))
    }
}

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
        self.agents.values().filter(move |agent| {
            let mut begun = agent.activity.commands().rev().skip_while(|(began, ..)| *began > at + CLOCK_SLACK).take(8);
            begun.any(|(began, _, call)| {
                let ended = call.finished.or(agent.turns.last_ending().filter(|ended| *ended > began));
                ended.is_none_or(|ended| ended >= at)
            })
        })
    }

    /// Who made a change seen on disk, where only one agent can have.
    pub(super) fn author_of(&self, history: &FileHistory, at: Time) -> Option<&Agent> {
        let by_tool = history.edits.iter().find(|(call, edit)| {
            let began = self.agents.get(&edit.agent).and_then(|agent| agent.activity.began(call));
            began.unwrap_or(edit.at - TimeDelta::seconds(1)) - CLOCK_SLACK <= at && at <= edit.at
        });
        if let Some((_, edit)) = by_tool {
            return self.agents.get(&edit.agent);
        }
        let mut running = self.running_commands_at(at);
        running.next().filter(|_| running.next().is_none())
    }

    /// The files that each agent changed, in the roster's order, then those changed by anyone else.
    pub fn changed_files(&self) -> Vec<ChangedFile<'_>> {
        let mut rows = Vec::new();
        for (path, history) in self.changes.files() {
            let place = self.place(path);
            if history.was_transient() || place.as_ref().is_some_and(|place| !place.is_code()) {
                continue;
            }
            let edits = history.edits();
            let mut patches: BTreeMap<Option<&AgentId>, Vec<&str>> = BTreeMap::new();
            for edit in &edits {
                patches.entry(Some(&edit.agent)).or_default().push(&edit.patch);
            }
            if let Some((at, change)) = history.on_disk.last_key_value() {
                patches
                    .entry(self.author_of(history, *at).map(|agent| &agent.id))
                    .or_insert_with(|| vec![&change.patch]);
            }
            rows.extend(patches.into_iter().map(|(id, patches)| {
                let agent = id.and_then(|id| self.agents.get(id));
                let brief = agent.and_then(|agent| self.brief_of(agent)).filter(|brief| !brief.files.is_empty());
                ChangedFile {
                    shared_with: agent.and_then(|agent| self.edited_alongside(agent, &edits)),
                    outside_brief: brief.is_some_and(|brief| place.as_ref().is_some_and(|at| !brief.covers(&at.path))),
                    agent,
                    path,
                    patches,
                }
            }));
        }
        let position =
            |row: &ChangedFile| self.roster.iter().position(|id| Some(id) == row.agent.map(|agent| &agent.id));
        rows.sort_by_cached_key(|row| position(row).unwrap_or(usize::MAX));
        rows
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
            let (first, second) = (self.agents.get(&pair[0].agent)?, self.agents.get(&pair[1].agent)?);
            let clash = first.id != second.id && one_turn(first, pair[0].at, pair[1].at);
            [(first, second), (second, first)]
                .into_iter()
                .find(|(one, _)| clash && one.id == agent.id)
                .map(|pair| pair.1)
        })
    }
}
