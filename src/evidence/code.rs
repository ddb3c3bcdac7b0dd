//! The project's code that changed during the run, as against what checks and builds leave behind.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chrono::TimeDelta;

use super::WeighedTeam;
use crate::formats::layout::{is_litter, is_prose, is_source};
use crate::model::{Agent, AgentId, Cause, Edit, Time, Version};
use crate::model::{CLOCK_SLACK, FileHistory};

/// How long after an edit crew may see it on disk.
const WATCH_DELAY: TimeDelta = TimeDelta::seconds(1);

pub struct CodeFile<'a> {
    pub path: &'a Path,
    /// That of the working tree that it is in.
    pub root: &'a Path,
    /// As a brief would name it.
    pub relative: String,
    /// Oldest first.
    pub edits: Vec<&'a Edit>,
    history: &'a FileHistory,
    /// Who made each change on disk, or else all who may have.
    suspects: OnceCell<Vec<(Time, Vec<&'a Agent>)>>,
}

/// Whether an agent changed a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangedByAgent {
    No,
    /// Its command and another agent's were running at the time.
    Perhaps,
    Yes,
}

pub fn changed<'a>(team: &'a WeighedTeam, verdict_times: &BTreeSet<Time>) -> Vec<CodeFile<'a>> {
    let files = team.changes.files().filter(|(path, history)| {
        !team.sources.documents.contains_key(*path) && (history.omission().is_none() || history.was_edited())
    });
    let files = files.filter_map(|(path, history)| {
        let relative = team.place(path).filter(|place| place.is_code())?.path;
        Some(CodeFile {
            path,
            root: team.tree_of(path).or(team.main_tree())?,
            relative,
            edits: history.edits(),
            history,
            suspects: OnceCell::new(),
        })
    });
    files.filter(|file| !file.is_by_product(team, verdict_times)).collect()
}

impl<'a> CodeFile<'a> {
    pub fn hand_of(&self, team: &'a WeighedTeam, agent: &Agent, until: Time) -> ChangedByAgent {
        if self.edits.iter().any(|edit| edit.agent == agent.id && edit.at <= until) {
            return ChangedByAgent::Yes;
        }

        let changes = self.suspects(team);
        let own = changes.iter().filter(|(at, suspects)| *at <= until && suspects.iter().any(|by| by.id == agent.id));
        let version = |(at, _): &(Time, _)| self.history.on_disk.get(at);
        // A change that it took back, as a stash is, is none.
        if let Some((first, last)) = own.clone().next().and_then(version).zip(own.clone().next_back().and_then(version))
            && first.before == last.after
        {
            return ChangedByAgent::No;
        }
        own.map(|(_, suspects)| if suspects.len() == 1 { ChangedByAgent::Yes } else { ChangedByAgent::Perhaps })
            .max()
            .unwrap_or(ChangedByAgent::No)
    }

    /// All for whom [`Self::hand_of`] is ever yes, some of them more than once.
    pub fn authors(&self, team: &'a WeighedTeam) -> impl Iterator<Item = &'a Agent> {
        let editors = self.edits.iter().filter_map(|edit| team.agent(&edit.agent));
        let suspects: BTreeMap<_, _> =
            self.suspects(team).iter().flat_map(|(_, suspects)| suspects).map(|agent| (&agent.id, *agent)).collect();
        editors.chain(
            suspects.into_values().filter(move |agent| self.hand_of(team, agent, Time::MAX_UTC) == ChangedByAgent::Yes),
        )
    }

    fn suspects(&self, team: &'a WeighedTeam) -> &[(Time, Vec<&'a Agent>)] {
        let of_change = |&at: &Time| (at, team.suspects_of(self.history, at));
        self.suspects.get_or_init(|| self.history.on_disk.keys().map(of_change).collect())
    }

    pub fn below_root(&self) -> &Path {
        self.path.strip_prefix(self.root).unwrap_or(self.path)
    }

    /// Whether it is in the project's own working tree.
    pub fn is_in_project(&self, team: &WeighedTeam) -> bool {
        team.changes.root_of(self.path).map(AsRef::as_ref) == team.main_tree()
    }

    pub fn is_prose(&self) -> bool {
        is_prose(&self.relative)
    }

    /// `None` for a file that was never seen on disk.
    pub fn version(&self) -> Option<&Option<Version>> {
        self.history.version()
    }

    pub fn version_at(&self, at: Time) -> Option<&Option<Version>> {
        self.history.version_at(at)
    }

    pub fn last_change(&self) -> Option<Time> {
        self.history.last_change()
    }

    pub fn changed_between(&self, from: Time, to: Time) -> bool {
        self.version_at(from) != self.version_at(to)
    }

    /// Whether at `ran` it held what this agent had put there for a moment, and had taken back by `until`.
    pub fn was_put_back_by(&self, agent: &AgentId, ran: Time, until: Time) -> bool {
        let last = self.history.on_disk.range(..ran).next_back().map(|(_, change)| change);
        last.is_some_and(|last| {
            matches!(&last.cause, Some(Cause::Agent(by)) if by == agent) && Some(&last.before) == self.version_at(until)
        })
    }

    /// When it first changed after `began`, unless that has been undone.
    pub fn changed_since(&self, began: Time) -> Option<Time> {
        if self.changed_between(began, Time::MAX_UTC) {
            return self.history.on_disk.range(began..).next().map(|(at, _)| *at);
        }
        // An edit counts at once. What is on disk takes over when crew has seen it.
        let seen_until = self.last_change().map(|at| at + WATCH_DELAY);
        self.edits.iter().map(|edit| edit.at).find(|&at| at > began && Some(at) > seen_until)
    }

    /// A file that git doesn't know and no editing tool touched, which is litter, came and went, or was made by a check.
    fn is_by_product(&self, team: &WeighedTeam, verdict_times: &BTreeSet<Time>) -> bool {
        let on_disk = &self.history.on_disk;
        let (Some((&born, first)), Some((&last_changed, _))) = (on_disk.first_key_value(), on_disk.last_key_value())
        else {
            return false;
        };
        if first.tracked || self.history.was_edited() {
            return false;
        }
        if is_litter(&self.relative) {
            return true;
        }
        let is_checking = |agent: &Agent| team.sources.has_reported(&agent.id) || agent.is_checker();
        let is_made_by_a_check = || {
            first.before.is_none()
                && team.running_commands_at(born).any(is_checking)
                && on_disk.keys().all(|&at| team.running_commands_at(at).next().is_some())
        };
        let is_written_on_purpose =
            || is_source(self.path) && on_disk.keys().any(|&at| self.is_named_by_a_builder(team, at));
        if self.history.was_transient() {
            // Code that a verdict rested on is not litter for having been deleted since.
            verdict_times.range(born..=last_changed).next().is_none() || !is_written_on_purpose()
        } else {
            is_made_by_a_check() && !is_written_on_purpose()
        }
    }

    /// Whether a command such as `cat > new.js` was running, of someone whose role is not to check.
    fn is_named_by_a_builder(&self, team: &WeighedTeam, at: Time) -> bool {
        let name = self.relative.rsplit('/').next().unwrap_or_default();
        team.running_commands_at(at).filter(|agent| !agent.is_checker()).any(|agent| {
            let latest = agent.activity.commands().rfind(|(began, ..)| *began <= at + CLOCK_SLACK);
            latest.is_some_and(|(_, command, _)| command.contains(name))
        })
    }
}
