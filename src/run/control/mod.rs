//! The control socket, through which terminals and scripts reach a run's server.
//!
//! Each side sends one JSON object a line: a [`ControlCall`] to the server, and a [`ControlResponse`] back. A server can be older or
//! newer than its client, so verbs, responses and fields are only ever added.

mod connection;
mod overview;
mod wire;

use std::path::PathBuf;

pub use connection::{Connection, probe};
pub use overview::{Overview, Waiting, lost_proofs};
use serde::{Deserialize, Serialize};
pub use wire::{LARGEST_CALL, Wire};

use crate::base::terminal::Window;
use crate::model::{Answer, Request, RequestId, Reserve};
use crate::worktree::review::Undo;

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ControlCall {
    pub version: u32,
    /// The run that the caller's environment says it is inside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inside: Option<String>,
    #[serde(flatten)]
    pub verb: Verb,
}

/// Where an agent is `None`, all are meant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "snake_case")]
pub enum Verb {
    Overview,
    /// An overview now, and another at each change until the run ends.
    Follow,
    /// Is answered once no proof is running or due, and the journal has the results.
    AwaitProofs,
    /// One request, whole.
    Show {
        id: RequestId,
    },

    Send {
        agent: String,
        text: String,
    },
    Stop {
        agent: Option<String>,
    },
    Pause {
        agent: Option<String>,
    },
    Resume {
        agent: Option<String>,
    },
    TryAgain {
        agent: String,
    },
    /// Where there is no subject, the lead's own work is meant.
    Prove {
        subject: Option<String>,
    },
    Leave {
        reserve: Reserve,
    },
    /// A person's answer comes with their terminal's descriptors, and a script's without.
    Answer {
        id: RequestId,
        digest: String,
        answer: Answer,
    },
    /// `digest` is that of the plan that the caller was shown.
    Undo {
        undo: Undo,
        digest: String,
    },
    /// The connection closes when the run has ended.
    End,
    /// Does nothing, but is refused wherever an order would be.
    Knock,
    /// Comes with a terminal's descriptors, on which the server then draws.
    Open {
        window: Window,
    },
    /// The first line to a server that is to start with no terminal.
    Start,

    // From a client whose terminal is attached.
    Resized,
    /// The terminal is raw again, after [`ControlResponse::Suspend`] or [`ControlResponse::Edit`].
    Returned,
    /// The client was continued in the background, after [`ControlResponse::Suspend`].
    Continued,
    HungUp,
    /// The client got a signal, for which a shell would give this exit code.
    Killed {
        code: u8,
    },
    Failed {
        text: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "response", rename_all = "snake_case")]
pub enum ControlResponse {
    Done {
        text: String,
    },
    Error {
        text: String,
    },
    Overview(Box<Overview>),
    #[serde(rename = "escalation")]
    Request(Box<Request>),

    // To a client whose terminal is attached.
    /// The server has left the terminal, because the lead has stopped itself.
    Suspend,
    OpenFile {
        path: PathBuf,
    },
    /// The server has left the terminal to the user's editor, until [`Verb::Returned`].
    Edit {
        path: PathBuf,
        line: u32,
    },
    /// The server has left the terminal for good.
    Closed(Farewell),
}

/// What a client prints and exits with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Farewell {
    pub code: u8,
    pub text: String,
    pub warnings: Vec<String>,
    pub run_goes_on: bool,
}

impl Verb {
    /// Whether it changes nothing.
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Overview | Self::Follow | Self::AwaitProofs | Self::Show { .. })
    }
}
