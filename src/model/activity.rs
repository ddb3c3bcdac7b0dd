//! What one agent said and did, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{CallId, Fact, Shared, Time};
use crate::base::text::clip;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    /// What it acts on: the command, the file, the recipient.
    pub subject: String,
}

impl ToolCall {
    /// These change nothing, and are over in a moment.
    pub const READERS: [&str; 3] = ["Read", "Grep", "Glob"];

    /// The shell command that it runs, if it does.
    pub fn command(&self) -> Option<&str> {
        (self.tool == "Bash").then_some(&self.subject)
    }

    pub fn edits(&self) -> bool {
        Self::is_editor(&self.tool)
    }

    pub fn is_editor(tool: &str) -> bool {
        matches!(tool, "Edit" | "MultiEdit" | "NotebookEdit" | "Write")
    }

    /// Whether it starts another agent, or waits for one.
    pub fn delegates(&self) -> bool {
        matches!(self.tool.as_str(), "Agent" | "Task" | "TaskOutput" | "Workflow")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallResult {
    pub status: CallStatus,
    pub output: String,
    /// Of the whole output, where `output` is cut short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// Ordered by how much it tells, so the better of two reports of one call is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Ok,
    /// It went on in the background, so its outcome is not known.
    Background,
    Failed,
    Exit(i32),
    /// Claude Code's auto mode would not let it run.
    Refused,
}

impl CallStatus {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Background)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Prompt(String),
    Said(String),
    Note(String),
    Call(Call),
}

/// Either half can arrive first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub what: Option<ToolCall>,
    /// A digest of its arguments.
    pub input: Option<String>,
    pub result: Option<CallResult>,
    pub finished: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Activity {
    /// Each is shared, or else a new one would copy the text of all the others away from a viewer.
    entries: BTreeMap<(Time, CallId), Shared<Entry>>,
    began: HashMap<CallId, Time>,
    unfinished: BTreeSet<(Time, CallId)>,
    /// Entries up to here were dropped from memory. The journal still has them.
    trimmed_to: Option<Time>,
}

impl Activity {
    /// Takes in the facts that make up a history, and ignores all others.
    pub fn record(&mut self, at: Time, fact: &Fact) {
        if Some(at) <= self.trimmed_to {
            return;
        }
        match fact {
            Fact::Prompted { id, text, .. } => _ = self.place(at, id.into(), || Entry::Prompt(text.clone())),
            Fact::Said { id, text, .. } => _ = self.place(at, id.into(), || Entry::Said(text.clone())),
            Fact::Noted { id, text, .. } => _ = self.place(at, id.into(), || Entry::Note(text.clone())),
            Fact::Ruled { call, rule, text, refused, .. } => {
                let note = format!("{} ({}): {text}", if *refused { "Refused" } else { "Warning" }, rule.name());
                self.place(at, format!("{call}/{}", rule.name()).into(), || Entry::Note(note));
            }
            Fact::Called { id, call: what, input, .. } => self.update_call(at, id, |call| {
                call.what = call.what.take().max(Some(what.clone()));
                call.input = call.input.take().max(input.clone());
            }),
            Fact::Returned { id, result, .. } => self.update_call(at, id, |call| {
                call.result = call.result.take().max(Some(result.clone()));
                call.finished = Some(call.finished.map_or(at, |known| known.min(at)));
            }),
            _ => {}
        }
    }

    /// Files the entry under the earliest time that any source gave it, and returns its key.
    fn place(&mut self, at: Time, id: CallId, new: impl FnOnce() -> Entry) -> (Time, CallId) {
        let known = self.began.get(&id).map(|known| (*known, id.clone()));
        if let Some(key) = known.clone().filter(|(known, _)| *known <= at) {
            return key;
        }
        let moved = known.and_then(|key| {
            self.unfinished.remove(&key);
            self.entries.remove(&key)
        });
        self.began.insert(id.clone(), at);
        self.entries.insert((at, id.clone()), moved.unwrap_or_else(|| new().into()));
        (at, id)
    }

    fn update_call(&mut self, at: Time, id: &CallId, update: impl FnOnce(&mut Call)) {
        let key = self.place(at, id.clone(), || Entry::Call(Call::default()));
        if let Some(entry) = self.entries.get_mut(&key)
            && let Entry::Call(call) = &mut **entry
        {
            update(call);
            match call.result {
                Some(_) => self.unfinished.remove(&key),
                None => self.unfinished.insert(key),
            };
        }
    }

    pub(super) fn trim(&mut self, keep: usize) {
        while self.entries.len() > keep
            && let Some((key, _)) = self.entries.pop_first()
        {
            self.began.remove(&key.1);
            self.unfinished.remove(&key);
            self.trimmed_to = Some(key.0);
        }
    }

    /// Outputs are most of a history. Once that is read from the journal, memory needs only the latest ones whole.
    pub(super) fn shorten_old_output(&mut self) {
        const KEPT_WHOLE: usize = 64;
        const SHORTENED_BYTES: usize = 320;
        let is_long = |call: &Call| call.result.as_ref().is_some_and(|result| result.output.len() > SHORTENED_BYTES);
        if self.trimmed_to.is_some()
            && let Some(entry) = self.entries.values_mut().nth_back(KEPT_WHOLE)
            && matches!(&**entry, Entry::Call(call) if is_long(call))
            && let Entry::Call(Call { result: Some(result), .. }) = &mut **entry
        {
            result.output = clip(&result.output, SHORTENED_BYTES);
        }
    }

    pub fn trimmed_to(&self) -> Option<Time> {
        self.trimmed_to
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Time, &Entry)> + ExactSizeIterator {
        self.entries.iter().map(|((at, _), entry)| (*at, &**entry))
    }

    pub fn began(&self, id: &CallId) -> Option<Time> {
        self.began.get(id).copied()
    }

    pub fn call(&self, id: &CallId) -> Option<&Call> {
        match &**self.entries.get(&(*self.began.get(id)?, id.clone()))? {
            Entry::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Calls that have begun and not returned, oldest first.
    pub fn unfinished(&self) -> impl DoubleEndedIterator<Item = (Time, &CallId, &ToolCall)> {
        self.unfinished.iter().filter_map(|(at, id)| Some((*at, id, self.call(id)?.what.as_ref()?)))
    }

    /// The commands that went on in the background, newest first.
    pub fn in_background(&self) -> impl Iterator<Item = (Time, &CallId, &str)> {
        self.entries.iter().rev().filter_map(|((at, id), entry)| match &**entry {
            Entry::Call(call) if call.result.as_ref()?.status == CallStatus::Background => {
                Some((*at, id, call.what.as_ref()?.command()?))
            }
            _ => None,
        })
    }

    /// Shell commands, oldest first.
    pub fn commands(&self) -> impl DoubleEndedIterator<Item = (Time, &str, &Call)> {
        self.commands_before(Time::MAX_UTC)
    }

    pub(super) fn commands_before(&self, end: Time) -> impl DoubleEndedIterator<Item = (Time, &str, &Call)> {
        self.entries.range(..(end, "".into())).filter_map(|((at, _), entry)| match &**entry {
            Entry::Call(call) => Some((*at, call.what.as_ref()?.command()?, call)),
            _ => None,
        })
    }
}
