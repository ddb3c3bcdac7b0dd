//! Works out what taking some work back would do to each file, or what stands in its way.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::history::{FileContent, Woven};
use super::weave::{LineId, WeaveStep};
use super::{Contents, FileDiff, Scope};
use crate::base::text::{blob_digest, digest_of, plural};
use crate::model::{AgentId, Cause, FileChange, FileHistory, Omission, Team, Time, Version};

/// What to take back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undo {
    /// All of an agent's work, or that at or below `paths` if there are any.
    Work { agent: AgentId, paths: Vec<PathBuf> },
    /// The last of its turns in which it changed something.
    LastTurn(AgentId),
    /// The last undo.
    Redo,
    /// The team's part in what a diff shows, or in one of its hunks.
    #[serde(skip)]
    Shown { path: PathBuf, scope: Scope, version: Option<Version>, hunk: Option<Vec<LineId>> },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct UndoPlan {
    /// Such as "dev's last turn".
    pub what: String,
    pub number: u32,
    pub is_redo: bool,
    /// Whose work it is.
    pub agents: BTreeSet<AgentId>,
    pub files: Vec<Restoration>,
    /// While there are any, nothing is to be changed.
    pub conflicts: Vec<String>,
    /// What it can't bring back.
    pub left_out: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Restoration {
    pub root: PathBuf,
    /// Below the root.
    pub path: PathBuf,
    pub change: FileChange,
    /// What it is to hold.
    pub bytes: Vec<u8>,
    pub preview: FileDiff,
}

impl Undo {
    pub fn of_file(diff: &FileDiff) -> Self {
        Self::Shown { path: diff.path.clone(), scope: diff.scope.clone(), version: diff.version.clone(), hunk: None }
    }

    pub fn of_hunk(diff: &FileDiff, hunk: usize) -> Self {
        let hunk = Some(diff.hunks[hunk].lines.clone());
        Self::Shown { path: diff.path.clone(), scope: diff.scope.clone(), version: diff.version.clone(), hunk }
    }

    fn agent(&self) -> Option<&AgentId> {
        match self {
            Self::Work { agent, .. } | Self::LastTurn(agent) => Some(agent),
            Self::Redo | Self::Shown { .. } => None,
        }
    }

    fn is_about(&self, file: &Path) -> bool {
        match self {
            Self::Work { paths, .. } => paths.is_empty() || paths.iter().any(|path| file.starts_with(path)),
            Self::Shown { path, .. } => path == file,
            Self::LastTurn(_) | Self::Redo => true,
        }
    }
}

impl UndoPlan {
    /// Names all that it would do, so that a yes counts only for what was previewed.
    pub fn digest(&self) -> String {
        let files: Vec<_> =
            self.files.iter().map(|file| (&file.root, &file.path, &file.change.before, &file.change.after)).collect();
        digest_of(&files)
    }

    /// Why it is not to be carried out, if it isn't.
    pub fn obstacle(&self) -> Option<String> {
        if !self.conflicts.is_empty() {
            Some(format!("nothing was changed, because of {}", plural(self.conflicts.len(), "conflict")))
        } else {
            self.files.is_empty().then(|| format!("nothing of {} is left that can be taken back", self.what))
        }
    }

    /// What it does to each file, in a line.
    pub fn summary(&self, team: &Team) -> Vec<String> {
        let describe = |file: &Restoration| {
            let (path, (added, removed)) = (team.show_path(&file.root.join(&file.path)), file.preview.counts());
            match (&file.change.before, &file.change.after) {
                (_, None) => format!("{path}: removed"),
                (None, _) => format!("{path}: brought back"),
                _ => format!("{path}: +{added} -{removed}"),
            }
        };
        self.files.iter().map(describe).collect()
    }
}

/// An error is a line for the user.
pub fn plan(team: &Team, contents: &dyn Contents, undo: &Undo) -> Result<UndoPlan, String> {
    if !team.changes.has_snapshots() {
        return Err("this run has no snapshots, so there is no undo; they need a git working tree".into());
    }
    if let Some((root, fault)) = team.changes.faults().next() {
        return Err(format!("crew can't tell what has changed in {}: {fault}", root.display()));
    }
    let name = |agent: &AgentId| team.label_of(agent.as_str()).to_owned();
    let mut plan = UndoPlan { number: team.changes.next_undo(), ..UndoPlan::default() };
    plan.what = match undo {
        Undo::Work { agent, paths } if paths.is_empty() => format!("{}'s work", name(agent)),
        Undo::Work { agent, .. } => format!("{}'s work on some files", name(agent)),
        Undo::LastTurn(agent) => format!("{}'s last turn", name(agent)),
        Undo::Shown { path, hunk: Some(_), .. } => format!("a hunk in {}", team.show_path(path)),
        Undo::Shown { path, .. } => format!("the changes to {}", team.show_path(path)),
        Undo::Redo => {
            let (number, what) = team.changes.last_undo().ok_or("there is no undo to take back")?;
            (plan.number, plan.is_redo) = (number, true);
            format!("the undo of {what}")
        }
    };
    let mut planner = Planner { team, contents, undo, since: last_turn(team, undo), plan };
    for (path, history) in team.changes.files().filter(|(path, _)| undo.is_about(path)) {
        planner.take_file(path, history);
    }
    Ok(planner.plan)
}

fn last_turn(team: &Team, undo: &Undo) -> Option<Time> {
    let Undo::LastTurn(agent) = undo else { return None };
    let changes = team.changes.files().flat_map(|(_, history)| &history.on_disk);
    let last = changes.filter(|(_, change)| Scope::Agent(agent.clone()).has(change)).map(|(at, _)| *at).max()?;
    team.agent(agent)?.turns.began_before(last)
}

struct Planner<'a> {
    team: &'a Team,
    contents: &'a dyn Contents,
    undo: &'a Undo,
    /// No earlier change is meant.
    since: Option<Time>,
    plan: UndoPlan,
}

impl Planner<'_> {
    fn is_chosen(&self, (at, change): (Time, &FileChange)) -> bool {
        match self.undo {
            Undo::Work { agent, .. } | Undo::LastTurn(agent) => {
                Some(at) >= self.since && Scope::Agent(agent.clone()).has(change)
            }
            Undo::Redo => change.cause == Some(Cause::Undo(self.plan.number)),
            Undo::Shown { path, scope: scope @ Scope::SinceReview, .. } => {
                let read = self.team.remarks.last_reading(path).zip(self.team.changes.file(path));
                let read =
                    read.and_then(|(read, file)| file.on_disk.iter().rfind(|(_, change)| change.after == read.version));
                scope.has(change) && read.is_none_or(|(read, _)| at > *read)
            }
            Undo::Shown { scope, .. } => scope.has(change),
        }
    }

    /// The agents of a change that may be among those meant.
    fn suspects<'b>(&self, (at, change): (Time, &'b FileChange)) -> Option<&'b [AgentId]> {
        let Some(Cause::Unclear(agents)) = &change.cause else { return None };
        (Some(at) >= self.since && agents.contains(self.undo.agent()?)).then_some(agents)
    }

    fn take_file(&mut self, path: &Path, history: &FileHistory) {
        let shown = self.team.show_path(path);
        let changes = || history.on_disk.iter().map(|(at, change)| (*at, change));
        if !changes().any(|change| self.is_chosen(change) || self.suspects(change).is_some()) {
            return self.note_unseen(path, history);
        }
        if matches!(self.undo, Undo::Shown { version, .. } if Some(version) != history.version()) {
            return self.plan.conflicts.push(format!("{shown} has changed since it was shown"));
        }
        let Some(root) = self.team.changes.root_of(path) else { return };
        let woven = match Woven::of(self.team, self.contents, path, history) {
            Ok(woven) => woven,
            Err(not_kept) => return self.plan.left_out.push(format!("{shown}: {}", not_kept.reason())),
        };
        self.note_doubts(&shown, &woven);
        let near: Option<HashSet<LineId>> = match self.undo {
            Undo::Shown { hunk: Some(lines), .. } => Some(lines.iter().copied().collect()),
            _ => None,
        };
        let remainder =
            woven.weave.without(|step| woven.change(step).is_some_and(|change| self.is_chosen(change)), near.as_ref());
        let restored = woven.file(&remainder.lines);
        let mut conflicts = self.places(&shown, &woven, remainder.conflicts);
        if restored.is_err() && conflicts.is_empty() {
            conflicts.push(format!("{shown}: it has been changed since, in a way that needs this work"));
        }
        self.plan.conflicts.extend(conflicts);
        if let Ok(restored) = restored {
            let causes = remainder.toggled.iter().filter_map(|line| woven.cause_of(*line));
            for cause in causes
                .chain(changes().filter(|_| self.plan.is_redo).filter_map(|(_, change)| change.cause.clone()))
                .collect::<BTreeSet<_>>()
            {
                match cause {
                    Cause::Agent(agent) => self.plan.agents.extend([agent]),
                    Cause::Unclear(agents) => self.plan.agents.extend(agents),
                    _ => {}
                }
            }
            self.restore(root, path, history, (&woven, &remainder.lines, remainder.toggled), restored);
        }
    }

    fn restore(
        &mut self,
        root: &Path,
        path: &Path,
        history: &FileHistory,
        (woven, lines, toggled): (&Woven, &[LineId], Vec<LineId>),
        file: Option<FileContent>,
    ) {
        let Some(last) = history.on_disk.values().next_back() else { return };
        let after = file.as_ref().map(|file| Version::of(&blob_digest(&file.bytes), file.mode));
        if after != last.after {
            let cause = if self.plan.is_redo { Cause::Redo(self.plan.number) } else { Cause::Undo(self.plan.number) };
            let (before, tracked) = (last.after.clone(), last.tracked);
            let change = FileChange {
                before,
                after,
                tracked,
                cause: Some(cause),
                toggled: ranges(toggled),
                ..FileChange::default()
            };
            self.plan.files.push(Restoration {
                root: root.into(),
                path: path.strip_prefix(root).unwrap_or(path).into(),
                change,
                bytes: file.map(|file| file.bytes).unwrap_or_default(),
                preview: FileDiff::from_now_to(path, woven, lines),
            });
        }
    }

    fn places(&self, shown: &str, woven: &Woven, mut conflicts: Vec<(usize, WeaveStep)>) -> Vec<String> {
        conflicts.dedup_by(|next, last| next.1 == last.1 && next.0 <= last.0 + 3);
        let above_content = woven.split(woven.weave.now()).0.len() + 1;
        let describe = |(above, step): (usize, WeaveStep)| {
            let line = above.saturating_sub(above_content) + 1;
            format!("{shown}:{line}: changed since by {}", self.team.cause_in_words(&woven.cause(step)))
        };
        conflicts.into_iter().map(describe).collect()
    }

    /// Changes that may be the agent's, and that still stand.
    fn note_doubts(&mut self, shown: &str, woven: &Woven) {
        let suspects = |step: WeaveStep| self.suspects(woven.change(step)?);
        let standing = woven.weave.without(|step| suspects(step).is_some(), None).toggled;
        let Some(step) = standing
            .iter()
            .filter_map(|line| woven.weave.last_step_of(*line))
            .max_by_key(|step| suspects(*step).map(<[_]>::len))
        else {
            return;
        };
        let (is_shared, who) =
            (suspects(step).is_some_and(|agents| agents.len() > 1), self.team.cause_in_words(&woven.cause(step)));
        let list = if is_shared { &mut self.plan.conflicts } else { &mut self.plan.left_out };
        list.push(format!("{shown}: crew can't tell who made one of its changes, {who}"));
    }

    fn note_unseen(&mut self, path: &Path, history: &FileHistory) {
        let Some(agent) = self.undo.agent() else { return };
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

fn ranges(mut lines: Vec<LineId>) -> Vec<Range<LineId>> {
    lines.sort_unstable();
    lines.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}
