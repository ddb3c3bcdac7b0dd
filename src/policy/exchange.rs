//! What policy hears from agents, and what it can say back. `claude` turns these from and into the client's JSON.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::rules::Intent;
use crate::model::{AgentId, Answer, Ask, CallId, Detail, Time};

/// One hook's connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// Where an agent stands while its hook waits for an answer.
#[derive(Debug)]
pub enum Moment {
    BeforeCall {
        agent: AgentId,
        call: CallId,
        intent: Intent,
        /// What it would do, if it writes files, for a rule to show.
        preview: Option<Box<Detail>>,
    },
    /// A call has returned, and text can be added to its result.
    AfterCall {
        agent: AgentId,
        call: CallId,
    },
    Permission {
        agent: AgentId,
        call: Option<CallId>,
        ask: Box<Ask>,
    },
    /// A prompt is about to reach the model, and text can be added to it.
    Prompted {
        agent: AgentId,
        starts_workflow: bool,
        /// When it came, unless it is plainly Claude Code's own.
        may_be_typed: Option<Time>,
    },
    /// The same, for the notice that a background job has ended.
    Notified {
        agent: AgentId,
    },
    /// Its turn is about to end, and can be made to go on.
    Finishing {
        agent: AgentId,
        reply: Option<String>,
    },
    /// A subagent or a teammate begins a turn, and text can be added to its prompt.
    Starting {
        agent: AgentId,
    },
    /// A teammate is about to go idle, and can be sent back to work.
    Idling {
        agent: AgentId,
    },
    /// A dialog has been open in the pane for a few seconds.
    DialogWaits,
}

/// What a hook is told.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    /// The answer will take a while. If crew goes away, the hook decides nothing.
    Wait,
    /// The call must not run until crew says so. If crew goes away, the hook refuses it.
    Hold,
    Done(HookAnswer),
}

#[derive(Debug, Clone, PartialEq)]
pub enum HookAnswer {
    /// All goes on as it would without crew.
    Nothing,
    /// The same, with this added to what the agent reads next.
    Tell(String),
    /// The call doesn't run. The agent reads the reason and goes on.
    Refuse(String),
    /// The call doesn't run, and the agent's turn is over.
    Halt(String),
    /// The turn doesn't end, and the agent has this to go on with.
    CarryOn(String),
    /// The user's answer to a permission request.
    User(Answer),
}

impl HookAnswer {
    /// Tells the agent each of `texts`, if there are any.
    pub(super) fn telling(texts: impl IntoIterator<Item = String>) -> Self {
        let texts: Vec<String> = texts.into_iter().collect();
        if texts.is_empty() { Self::Nothing } else { Self::Tell(texts.join("\n\n")) }
    }

    /// Whether it lets its call run. `None` if that is left to Claude Code's own dialog.
    pub fn lets_run(&self) -> Option<bool> {
        match self {
            Self::Refuse(_) | Self::Halt(_) | Self::User(Answer::Deny { .. }) => Some(false),
            Self::User(Answer::HandOver) => None,
            Self::Nothing | Self::Tell(_) | Self::CarryOn(_) | Self::User(_) => Some(true),
        }
    }
}

/// What can be done to an agent that is not waiting at a hook.
#[derive(Debug, Clone, PartialEq)]
pub enum AgentCommand {
    /// Ends an agent, or the lead's turn, along with the commands that it has running.
    Stop(AgentId),
    /// Ends the lead's turn, and nothing else.
    Interrupt,
    Send {
        to: AgentId,
        text: String,
    },
    /// A prompt for the lead, as from the user.
    Prompt(String),
}

/// Ties the outcome of an [`AgentCommand`] to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommandId(pub u64);

/// The agents whose calls must not run without crew's word, however long that takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    Everyone,
    Only(BTreeSet<AgentId>),
}

impl Default for Holds {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}
