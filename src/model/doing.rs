//! What an agent is at, in a few words.

use super::{Agent, AgentState, CallStatus, Entry, Team, Time, ToolCall};
use crate::base::text::{one_line, plural};

#[derive(Debug, Clone, PartialEq)]
pub enum Doing {
    Failed(String),
    Call {
        tool: String,
        subject: String,
    },
    /// Auto mode has just refused a call.
    Refused(String),
    Other(String),
}

impl Doing {
    pub fn in_words(&self) -> String {
        match self {
            Self::Call { tool, subject } => format!("{tool} {subject}").trim_end().into(),
            Self::Failed(words) | Self::Refused(words) | Self::Other(words) => words.clone(),
        }
    }
}

impl Team {
    pub fn doing(&self, agent: &Agent) -> Doing {
        let refused = agent.activity.entries().rev().take(2).find_map(|(_, entry)| match entry {
            Entry::Call(call) if call.result.as_ref()?.status == CallStatus::Refused => call.what.as_ref(),
            _ => None,
        });
        // Of several calls that were made together, the one that waits matters.
        let asked = self.queue().iter().filter(|open| open.agent == agent.id).find_map(|open| open.call.as_ref());
        let running = agent.running_calls().max_by_key(|(_, id, _)| Some(*id) == asked).map(|(.., call)| call);
        match (agent.state, running, refused) {
            (AgentState::Failed, ..) => Doing::Failed(agent.failure()),
            (AgentState::Working | AgentState::NeedsYou | AgentState::Paused, Some(call), _) => {
                Doing::Call { tool: one_line(&call.tool), subject: one_line(&self.call_subject(call)) }
            }
            (_, _, Some(call)) => {
                Doing::Refused(one_line(&format!("auto mode refused {} {}", call.tool, call.subject)))
            }
            (AgentState::Working, ..) => match agent.retrying() {
                Some(attempt) => Doing::Other(format!("retrying the model, {attempt}")),
                None => Doing::Other("thinking".into()),
            },
            (AgentState::Waiting, ..) => Doing::Other(format!("on {}", plural(agent.waits_for, "background job"))),
            _ => Doing::Other(one_line(self.purpose(agent).or(agent.words_since(None)).unwrap_or_default())),
        }
    }

    /// What a call acts on, with a message's recipient by name.
    pub fn call_subject(&self, call: &ToolCall) -> String {
        match call.subject.split_once(": ") {
            Some((to, text)) if call.tool == "SendMessage" => format!("{}: {text}", self.name_of(to)),
            _ => call.subject.clone(),
        }
    }

    /// An agent's task, or else what it was started for.
    pub fn purpose<'a>(&'a self, agent: &'a Agent) -> Option<&'a str> {
        let task = self.task_of(agent).map(|task| task.subject.as_str());
        task.or(agent.description().filter(|description| !agent.name.starts_with(description)))
    }
}

impl Agent {
    /// Why it failed, as one line.
    pub fn failure(&self) -> String {
        one_line(self.error().filter(|error| !error.is_empty()).unwrap_or("API error"))
    }

    /// The last that it said after that moment.
    pub fn words_since(&self, since: Option<Time>) -> Option<&str> {
        let mut later = self.activity.entries().rev().take_while(|(at, _)| Some(*at) > since);
        later.find_map(|(_, entry)| if let Entry::Said(text) = entry { Some(text.as_str()) } else { None })
    }
}
