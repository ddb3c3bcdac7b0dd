//! One agent: who it is, and what state the facts about it add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{Activity, AgentId, Call, CallId, Entry, Outage, Time, ToolCall, Turn, Turns};

/// Ordered so that the more specific sighting wins: any agent looks like a subagent at first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    #[default]
    Subagent,
    Teammate,
    Lead,
}

impl AgentKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Subagent => "subagent",
            Self::Teammate => "teammate",
            Self::Lead => "lead",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    #[default]
    Starting,
    Working,
    /// Its turn is over, but agents or commands that it started are not.
    Waiting,
    NeedsYou,
    Paused,
    Idle,
    Done,
    Failed,
    Stopped,
}

impl AgentState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::NeedsYou => "needs you",
            Self::Paused => "paused",
            Self::Idle => "idle",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }

    /// Whether it has work under way.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Starting | Self::Working | Self::Waiting | Self::NeedsYou | Self::Paused)
    }
}

/// What one source knows of an agent. The model keeps the newest word on each field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub kind: Option<AgentKind>,
    pub name: Option<String>,
    pub role: Option<String>,
    pub description: Option<String>,
    pub model: Option<String>,
    pub parent: Option<AgentId>,
    pub context_window: Option<u64>,
    pub folder: Option<PathBuf>,
    pub task: Option<String>,
    pub given_brief: bool,
    /// The lead's, as Claude Code names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Agent {
    pub id: AgentId,
    pub kind: AgentKind,
    pub arrived: Time,
    pub turns: Turns,
    pub activity: Activity,
    /// Whether it has given a verdict.
    pub has_reported: bool,

    // Derived by `Team::derive`, because each depends on other agents.
    /// Unique within the team.
    pub name: String,
    /// Its name with what tells it from its namesakes, such as `qa T2`. It can change when another arrives.
    pub label: String,
    /// Whether it is only another sighting of a teammate, and so is left out of the roster.
    pub is_double: bool,
    /// Its place in the order of arrival. The lead's is 0.
    pub arrival: usize,
    pub depth: usize,
    pub state: AgentState,
    pub since: Time,
    pub waits_for: usize,
    /// When a stop was asked for, if one was in this launch.
    pub(super) stop_asked: Option<Time>,
    /// Whether the lead that it last worked under has exited.
    pub(super) has_outlived_launch: bool,

    given_name: Latest<String>,
    role: Latest<String>,
    description: Latest<String>,
    pub(super) model: Latest<Arc<str>>,
    parent: Latest<AgentId>,
    context_window: Latest<u64>,
    folder: Latest<PathBuf>,
    task: Latest<String>,
    given_brief: bool,
    permission_mode: Latest<String>,
    pub(super) context_used: Latest<u64>,
    pub(super) retry: Latest<String>,
    pub(super) printed: Latest<(CallId, String)>,
    pub(super) stopping: Latest<bool>,
    pub(super) holds: BTreeMap<CallId, Latest<bool>>,
    /// When it was given something new to do. This is what tells one round of checking from the next.
    pub prompts: BTreeSet<Time>,
}

impl Agent {
    pub(super) fn new(id: AgentId, arrived: Time) -> Self {
        let kind = if id.is_lead() { AgentKind::Lead } else { AgentKind::Subagent };
        Self { kind, name: id.to_string(), label: id.to_string(), id, arrived, since: arrived, ..Self::default() }
    }

    pub(super) fn describe(&mut self, at: Time, profile: Profile) {
        self.kind = self.kind.max(profile.kind.unwrap_or(AgentKind::Subagent));
        self.given_name.set_some(at, profile.name);
        self.role.set_some(at, profile.role);
        self.description.set_some(at, profile.description);
        self.model.set_some(at, profile.model.map(Into::into));
        self.parent.set_some(at, profile.parent);
        self.context_window.set_some(at, profile.context_window);
        self.folder.set_some(at, profile.folder);
        self.task.set_some(at, profile.task);
        self.given_brief |= profile.given_brief;
        self.permission_mode.set_some(at, profile.permission_mode);
    }

    /// When it last took a step, or else arrived.
    pub fn last_worked(&self) -> Time {
        self.turns.last_step().unwrap_or(self.arrived)
    }

    /// The name that other agents send mail to.
    pub fn given_name(&self) -> Option<&str> {
        self.given_name.get().map(String::as_str)
    }

    pub fn role(&self) -> Option<&str> {
        self.role.get().map(String::as_str)
    }

    /// The role without the plugin that defines it: `qa` for `crew:qa`.
    pub fn short_role(&self) -> Option<&str> {
        self.role()?.rsplit(':').next()
    }

    /// Whether its role is to check others' work.
    pub fn is_checker(&self) -> bool {
        let label = self.short_role().filter(|role| *role != "general-purpose").or(self.given_name());
        label.is_some_and(|label| label.split(['-', '_']).any(|word| matches!(word, "qa" | "judge")))
    }

    pub fn description(&self) -> Option<&str> {
        self.description.get().map(String::as_str)
    }

    pub fn model(&self) -> Option<&str> {
        self.model.get().map(AsRef::as_ref)
    }

    pub fn parent(&self) -> Option<&AgentId> {
        self.parent.get()
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.folder.get()
    }

    pub fn permission_mode(&self) -> Option<&str> {
        self.permission_mode.get().map(String::as_str)
    }

    /// What to call it, before any clash with another agent is settled.
    pub(super) fn preferred_name(&self) -> &str {
        if self.id.is_lead() {
            return "lead";
        }
        let telling_role = self.short_role().filter(|role| *role != "general-purpose");
        self.given_name().or(telling_role).or(self.description()).or(self.short_role()).unwrap_or(self.id.as_str())
    }

    /// Whether it is known only from a file that lists it: nobody was seen to start it, and it has done nothing.
    pub(super) fn is_only_listed(&self) -> bool {
        !self.id.is_lead()
            && self.parent().is_none()
            && self.turns.last_step().is_none()
            && self.context_used.get().is_none()
    }

    pub(super) fn has_had_last_word(&self) -> bool {
        matches!(self.activity.entries().next_back(), Some((at, Entry::Said(_))) if Some(at) >= self.turns.last_step())
    }

    pub fn context_percent(&self) -> Option<u64> {
        self.context_used.get()?.saturating_mul(100).checked_div(*self.context_window.get()?)
    }

    pub fn is_in_turn(&self) -> bool {
        matches!(self.turns.current(), Some((_, Turn::Began)))
    }

    pub fn error(&self) -> Option<&str> {
        match self.turns.current()? {
            (_, Turn::Failed { error, .. }) => Some(error),
            _ => None,
        }
    }

    /// When its last turn failed and of what, if that passes by itself.
    pub fn outage(&self) -> Option<(Time, Outage)> {
        match self.turns.current()? {
            (at, Turn::Failed { outage, .. }) => Some((at, (*outage)?)),
            _ => None,
        }
    }

    /// The commands that it waits for, each with when it began.
    pub fn running_commands(&self) -> Vec<(Time, &CallId, &str)> {
        match self.turns.current() {
            Some((_, Turn::Left { commands })) => self.activity.in_background().take(*commands as usize).collect(),
            _ => self.running_calls().filter_map(|(at, id, call)| Some((at, id, call.command()?))).collect(),
        }
    }

    /// What this entry of its history has printed so far, if it is the command that printed last.
    pub fn output_of(&self, call: &Call) -> Option<&str> {
        let (id, text) = self.printed.get()?;
        std::ptr::eq(self.activity.call(id)?, call).then_some(text)
    }

    /// The latest output of a command that it waits for, and when that came.
    pub fn output(&self) -> Option<(Time, &str)> {
        let (at, (call, text)) = self.printed.timed()?;
        self.running_commands().iter().any(|(_, id, _)| *id == call).then_some((at, text))
    }

    /// A teammate can be stopped between turns too, since it lives on.
    pub fn can_be_stopped(&self) -> bool {
        match self.kind {
            AgentKind::Lead => self.is_in_turn() && self.state.is_busy(),
            AgentKind::Teammate => !matches!(self.state, AgentState::Stopped | AgentState::Done),
            AgentKind::Subagent => self.state.is_busy(),
        }
    }

    /// Whether a stop was asked for and has not been seen to happen.
    pub fn is_stopping(&self) -> bool {
        self.stop_asked.is_some_and(|at| match self.kind {
            AgentKind::Teammate => {
                !matches!(self.state, AgentState::Stopped | AgentState::Done) && self.turns.stopped_at() < Some(at)
            }
            AgentKind::Lead | AgentKind::Subagent => self.state.is_busy() && self.turns.last_ending() < Some(at),
        })
    }

    /// The calls of this turn that have not returned, oldest first.
    pub fn running_calls(&self) -> impl DoubleEndedIterator<Item = (Time, &CallId, &ToolCall)> {
        let (in_turn, last_ending) = (self.is_in_turn(), self.turns.last_ending());
        self.activity.unfinished().filter(move |(at, ..)| in_turn && Some(*at) > last_ending)
    }

    /// Since when crew has been holding one of its calls.
    pub fn held_since(&self) -> Option<Time> {
        let held = self.running_calls().filter_map(|(_, id, _)| self.holds.get(id)?.timed());
        held.filter(|(_, held)| **held).map(|(at, _)| at).min()
    }

    /// Each stretch for which crew held one of its calls, with no end while it goes on.
    pub fn held_spans(&self) -> impl Iterator<Item = (Time, Option<Time>)> {
        self.holds.iter().filter_map(|(call, hold)| match hold.timed()? {
            (since, true) => Some((since, None)),
            (released, false) => Some((self.activity.began(call)?, Some(released))),
        })
    }

    /// When it was last heard from.
    pub fn last_heard(&self) -> Time {
        let returned = self.activity.entries().next_back().map(|(at, entry)| match entry {
            Entry::Call(call) => call.finished.unwrap_or(at),
            _ => at,
        });
        let printed = self.printed.timed().map(|(at, _)| at);
        returned.max(self.turns.last_step()).max(printed).unwrap_or(self.arrived)
    }

    /// The error that Claude Code is retrying after, if nothing has happened since.
    pub fn retrying(&self) -> Option<&str> {
        let (at, text) = self.retry.timed()?;
        (self.is_in_turn() && at >= self.last_heard()).then_some(text)
    }

    /// The id of the task that it was started for, such as `T1`.
    pub fn assigned_task(&self) -> Option<&str> {
        self.task.get().map(String::as_str)
    }

    /// Whether its prompt pointed it to that task's brief on disk.
    pub fn was_given_brief(&self) -> bool {
        self.given_brief
    }
}
