//! Works out what taking some work back would do to each file, or what stands in its way.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::history::Woven;
use super::plan::{Doubt, FileRestoration, UndoError, UndoPlan};
use super::weave::{LineId, Remainder};
use super::{Contents, FileDiff, Scope, redo};
use crate::model::{AgentId, Cause, Fact, FileChange, FileHistory, Omission, Team, Time, Version};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub of: UndoTarget,
    /// The files in which the user wants the doubtful changes taken back too.
    pub confirmed: BTreeSet<PathBuf>,
}

/// What to take back. Where there are `paths`, only what is at or below them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoTarget {
    /// All of an agent's work.
    Work { agent: AgentId, paths: Vec<PathBuf> },
    /// The last of its turns in which it changed something.
    LastTurn(AgentId),
    /// The last undo.
    Redo { paths: Vec<PathBuf> },
    /// The team's part in what a diff shows, or in one of its hunks.
    #[serde(skip)]
    Shown { path: PathBuf, scope: Scope, version: Option<Version>, hunk: Option<Vec<LineId>> },
}

impl From<UndoTarget> for Undo {
    fn from(of: UndoTarget) -> Self {
        Self { of, confirmed: BTreeSet::new() }
    }
}

impl Undo {
    pub fn of_file(diff: &FileDiff) -> Self {
        Self::of_lines(diff, None)
    }

    pub fn of_hunk(diff: &FileDiff, hunk: usize) -> Self {
        Self::of_lines(diff, Some(diff.hunks[hunk].lines.clone()))
    }

    fn of_lines(diff: &FileDiff, hunk: Option<Vec<LineId>>) -> Self {
        UndoTarget::Shown { path: diff.path.clone(), scope: diff.scope.clone(), version: diff.version.clone(), hunk }
            .into()
    }
}

impl UndoTarget {
    fn agent(&self) -> Option<&AgentId> {
        match self {
            Self::Work { agent, .. } | Self::LastTurn(agent) => Some(agent),
            Self::Redo { .. } | Self::Shown { .. } => None,
        }
    }

    pub(super) fn is_about(&self, file: &Path) -> bool {
        match self {
            Self::Work { paths, .. } | Self::Redo { paths } => {
                paths.is_empty() || paths.iter().any(|path| file.starts_with(path))
            }
            Self::Shown { path, .. } => path == file,
            Self::LastTurn(_) => true,
        }
    }

    fn names(&self, file: &Path) -> bool {
        matches!(self, Self::Work { paths, .. } if paths.iter().any(|path| path == file))
    }
}

pub fn plan(team: &Team, contents: &dyn Contents, undo: &Undo) -> Result<UndoPlan, UndoError> {
    if !team.changes.has_snapshots() {
        return Err(UndoError::NoSnapshots);
    }
    let name = |agent: &AgentId| team.label_of(agent.as_str()).to_owned();
    let what = match &undo.of {
        UndoTarget::Work { agent, paths } if paths.is_empty() => format!("{}'s work", name(agent)),
        UndoTarget::Work { agent, .. } => format!("{}'s work on some files", name(agent)),
        UndoTarget::LastTurn(agent) => format!("{}'s last turn", name(agent)),
        UndoTarget::Shown { path, hunk: Some(_), .. } => format!("a hunk in {}", team.show_path(path)),
        UndoTarget::Shown { path, .. } => format!("the changes to {}", team.show_path(path)),
        UndoTarget::Redo { .. } => return redo::plan(team, contents, undo),
    };
    let number = team.changes.next_undo();
    let mut plan = UndoPlan::new(undo, what.clone());
    plan.conclusion = Some(Fact::Undone { number, what, is_redo: false });
    for (root, fault) in team.changes.faults() {
        plan.left_out.push(format!("what crew has not seen in {}: {fault}", root.display()));
    }
    let mut planner = UndoPlanner { team, contents, undo, number, since: last_turn(team, &undo.of), plan };
    for (path, history) in team.changes.files().filter(|(path, _)| undo.of.is_about(path)) {
        planner.take_file(path, history);
    }
    Ok(planner.plan)
}

fn last_turn(team: &Team, target: &UndoTarget) -> Option<Time> {
    let UndoTarget::LastTurn(agent) = target else { return None };
    let changes = team.changes.files().flat_map(|(_, history)| &history.on_disk);
    let own = changes.filter(|(_, change)| change.cause.as_ref().is_some_and(|cause| cause.suspects().contains(agent)));
    team.agent(agent)?.turns.began_before(own.map(|(at, _)| *at).max()?)
}

struct UndoPlanner<'a> {
    team: &'a Team,
    contents: &'a dyn Contents,
    undo: &'a Undo,
    number: u32,
    /// No earlier change is meant.
    since: Option<Time>,
    plan: UndoPlan,
}

/// How a change stands to what is to be taken back.
#[derive(PartialEq)]
enum Meant {
    No,
    Surely,
    /// With the reason, which reads on from the file's name.
    Perhaps(String),
}

impl UndoPlanner<'_> {
    fn meant(&self, history: &FileHistory, at: Time, change: &FileChange) -> Meant {
        let is_meant = match &self.undo.of {
            _ if Some(at) < self.since => return Meant::No,
            UndoTarget::Work { agent, .. } | UndoTarget::LastTurn(agent) => match &change.cause {
                Some(Cause::Unclear(agents)) if agents.contains(agent) => {
                    return Meant::Perhaps(format!("{} changed it", self.team.suspects_in_words(agents)));
                }
                Some(Cause::Unstashed(by)) if by == agent => {
                    return Meant::Perhaps("it came out of a stash, which may be someone else's".into());
                }
                _ => Scope::Agent(agent.clone()).has(change),
            },
            UndoTarget::Shown { path, scope: scope @ Scope::SinceReview, .. } => {
                let read = self.team.remarks.last_reading(path);
                let read =
                    read.and_then(|read| history.on_disk.iter().rfind(|(_, change)| change.after == read.version));
                scope.has(change) && read.is_none_or(|(read, _)| at > *read)
            }
            UndoTarget::Shown { scope, .. } => scope.has(change),
            UndoTarget::Redo { .. } => false,
        };
        let held_it_before = || history.on_disk.range(..at).any(|(_, earlier)| earlier.before == change.after);
        match &change.source {
            _ if !is_meant => Meant::No,
            Some(source) if !self.contents.is_unchanged_since(source, at) && !held_it_before() => {
                Meant::Perhaps(format!("it came from {}, and may be the only copy", self.team.show_path(source)))
            }
            _ => Meant::Surely,
        }
    }

    fn take_file(&mut self, path: &Path, history: &FileHistory) {
        let shown = self.team.show_path(path);
        let (mut sure, mut doubtful) = (BTreeSet::new(), Vec::new());
        for (at, change) in &history.on_disk {
            match self.meant(history, *at, change) {
                Meant::No => {}
                Meant::Surely => _ = sure.insert(*at),
                Meant::Perhaps(reason) => doubtful.push((*at, reason)),
            }
        }
        if sure.is_empty() && doubtful.is_empty() {
            return self.note_unseen(path, history);
        }
        if matches!(&self.undo.of, UndoTarget::Shown { version, .. } if Some(version) != history.version()) {
            return self.plan.conflicts.push(format!("{shown} has changed since it was shown"));
        }
        if history.omission() == Some(Omission::Log) {
            return self.plan.left_out.push(format!("{shown}: it is taken for a log"));
        }
        let woven = match Woven::of(self.team, self.contents, path, history) {
            Ok(woven) => woven,
            Err(not_kept) => return self.plan.left_out.push(format!("{shown}: {}", not_kept.reason())),
        };

        let mut taken = sure;
        let mut remainder = self.without(&woven, &taken);
        if let Some((_, reason)) = doubtful.last() {
            let all = taken.iter().copied().chain(doubtful.iter().map(|(at, _)| *at)).collect();
            let without_all = self.without(&woven, &all);
            let is_blocked = !remainder.conflicts.is_empty() || woven.file(&remainder.lines).is_err();
            if without_all.lines != remainder.lines || (is_blocked && without_all.conflicts.is_empty()) {
                // Whoever names a file with sure changes may not have heard of the others yet.
                let is_named = self.undo.of.names(path) && (remainder.toggled.is_empty() || is_blocked);
                let is_taken = is_named || self.undo.confirmed.contains(path);
                self.plan.doubts.push(Doubt { path: path.into(), text: format!("{shown}: {reason}"), is_taken });
                if is_taken {
                    (taken, remainder) = (all, without_all);
                }
            }
        }
        match FileRestoration::of(self.team, path, &woven, &remainder, Cause::Undo(self.number)) {
            Ok(Some(restoration)) => {
                let causes = remainder.toggled.iter().filter_map(|line| woven.cause_of(*line));
                self.plan.agents.extend(causes.flat_map(|cause| cause.suspects().to_vec()));
                self.plan.files.push(restoration.with_surroundings_of(taken.iter().map(|at| &history.on_disk[at])));
            }
            Ok(None) => {}
            Err(conflicts) => self.plan.conflicts.extend(conflicts),
        }
    }

    fn without(&self, woven: &Woven, changes: &BTreeSet<Time>) -> Remainder {
        let near: Option<HashSet<LineId>> = match &self.undo.of {
            UndoTarget::Shown { hunk: Some(lines), .. } => Some(lines.iter().copied().collect()),
            _ => None,
        };
        woven.weave.without(|step| woven.change(step).is_some_and(|(at, _)| changes.contains(&at)), near.as_ref())
    }

    fn note_unseen(&mut self, path: &Path, history: &FileHistory) {
        let Some(agent) = self.undo.of.agent() else { return };
        let has_edited = history.edits().iter().any(|edit| edit.agent == *agent && Some(edit.at) >= self.since);
        let reason = match (history.omission(), self.team.place(path)) {
            _ if !has_edited && !history.changed_unseen_by.contains(agent) => return,
            (Some(Omission::Log), _) => "it is taken for a log",
            (None, _) if !history.on_disk.is_empty() => "crew did not see that change being made",
            (None, None) => "it is outside the project",
            (_, Some(place)) if !place.is_code() => return,
            (Some(Omission::Ignored) | None, _) => "git ignores it",
        };
        self.plan.left_out.push(format!("{}: {reason}", self.team.show_path(path)));
    }
}
