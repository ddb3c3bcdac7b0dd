//! What the board has done for it, and what comes of that. Both are plain data.

use serde::{Deserialize, Serialize};

use crate::backlog::{BacklogOrder, GoalId, GoalReview};
use crate::model::{Request, RequestId};
use crate::run::control::Verb;

/// A leading string is a run's id, and a `backlog` is that backlog's key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Errand {
    Call(String, Verb),
    Fetch(String, RequestId),
    Open(String),
    Start(RunStart),
    AddGoal {
        folder: String,
        text: String,
    },
    /// With no check, it goes on with the one that it had.
    StartBacklog {
        backlog: String,
        check: Option<String>,
    },
    Order {
        backlog: String,
        order: BacklogOrder,
    },
    Review(GoalRef),
    /// Brings back the run of a goal that rests, and opens it.
    Visit(GoalRef),
    /// Lets ssh ask for what it needs, off the screen.
    SignIn,
    Quit,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GoalRef {
    pub backlog: String,
    pub id: GoalId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    pub folder: String,
    pub in_worktree: bool,
    /// The project's set-up command, and whether the user has just allowed it.
    pub answer: Option<(String, bool)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ErrandOutcome {
    Done,
    Notice(String),
    Fetched(String, Box<Request>),
    NotFetched(String, String),
    Review(GoalRef, GoalReview),
    /// The project has a set-up command that the user has not seen.
    NeedsApproval {
        start: RunStart,
        setup: String,
    },
    /// The run has shown that it can be trusted with the terminal.
    Ready(String),
}
