//! What the model is told. These types are also the journal's format: add to them, never rename or remove.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Ask, Baseline, CallResult, Comment, Delivery, Dialog, DroppedCommit, FileChange, LimitWindow, Omission, Profile,
    Reading, Reserve, Rule, Settlement, Sighting, Spend, TaskChange, ToolCall, Turn, Usd, Version,
};

use super::ProofRun;
use crate::formats::filing::Filing;

pub type Time = DateTime<Utc>;

macro_rules! identifier {
    ($(#[$doc:meta] $name:ident),* $(,)?) => {$(
        #[$doc]
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: AsRef<str>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.as_ref().into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    )*};
}

identifier! {
    /// An agent, for as long as it lives. Names can be reused; this is not.
    AgentId,
    /// A tool call: its `tool_use_id`.
    CallId,
    /// One thing that waits for the user's decision.
    RequestId,
    /// A message that the user sent through crew.
    MessageId,
}

impl AgentId {
    pub fn lead() -> Self {
        Self::from("lead")
    }

    pub fn is_lead(&self) -> bool {
        self.as_str() == "lead"
    }
}

/// A fact and when it happened, which can be well before crew heard of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    pub fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A lead was started in `project`. Whatever ran before this has ended.
    Launched {
        project: PathBuf,
        teams: bool,
    },
    /// The lead began in another folder than it was started in, as with `--worktree`. That is the project from here on.
    Moved {
        project: PathBuf,
    },
    /// The launch of this same moment goes on with the one before it, which was cut off.
    Restored,
    /// The run is being ended by the system, and not by the user. What follows is its teardown.
    CutOff,
    Ended,
    /// The lead took up a Claude Code session: at the start, and after `/clear` or `/resume`.
    Session {
        id: String,
    },
    /// A terminal began to show the run, or left it.
    Attached {
        attached: bool,
    },
    /// The team was paused because its terminal went away, or that pause was lifted.
    HungUp {
        paused: bool,
    },
    /// Some events are missing from the record, and any of them may have been a verdict.
    EventsLost,
    /// Something went wrong on crew's side. `text` is `None` once it is mended.
    Problem {
        about: String,
        text: Option<String>,
    },

    Profile {
        agent: AgentId,
        profile: Profile,
    },
    Turn {
        agent: AgentId,
        turn: Turn,
    },
    /// The agent was given something to do, by a person or by another agent. A teammate's message has a `/` in its id.
    Prompted {
        agent: AgentId,
        id: String,
        text: String,
    },
    Said {
        agent: AgentId,
        id: String,
        text: String,
    },
    Called {
        agent: AgentId,
        id: CallId,
        call: ToolCall,
        /// A digest of its arguments, which tells apart calls that have one subject.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        input: Option<String>,
    },
    /// The end of what a command that is still running has printed.
    Printed {
        agent: AgentId,
        call: CallId,
        text: String,
    },
    Returned {
        agent: AgentId,
        id: CallId,
        result: CallResult,
    },
    /// Something that happened to the agent: a hook's refusal, a compaction.
    Noted {
        agent: AgentId,
        id: String,
        text: String,
    },
    /// Auto mode would not let this call run unasked.
    Flagged {
        call: CallId,
        reason: String,
    },
    /// Auto mode warned the agent's parent against the report that it has just given.
    ReportFlagged {
        agent: AgentId,
        reason: String,
    },
    /// The model's service failed and Claude Code is trying again.
    Retrying {
        agent: AgentId,
        text: String,
    },

    Task {
        id: String,
        change: TaskChange,
    },
    Mail {
        from: String,
        to: String,
        text: String,
        sighting: Sighting,
        id: String,
    },
    /// The user wrote to an agent.
    Told {
        id: MessageId,
        to: AgentId,
        text: String,
    },
    /// A prompt to the lead with this [`prompt_digest`](super::prompt_digest) is crew's words, and not the user's.
    CrewPrompted {
        digest: String,
    },
    Delivery {
        id: MessageId,
        delivery: Delivery,
    },

    /// One response of the model. It is reported again as its output count grows.
    Responded {
        agent: AgentId,
        id: String,
        model: Arc<str>,
        spend: Spend,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        session: Option<Arc<str>>,
        /// It was for one of Claude Code's own helpers, so it tells nothing of the agent's model or context.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        housekeeping: bool,
    },
    /// Claude Code's own running count for one agent. It starts from zero in each `epoch`.
    Metered {
        agent: AgentId,
        epoch: String,
        models: BTreeMap<String, Spend>,
        cost: Option<Usd>,
    },
    /// Claude Code's own running cost of a session, as read during `epoch`.
    Ledger {
        session: String,
        epoch: String,
        cost: Usd,
    },
    /// Claude Code's closing account of a session.
    Statement {
        session: String,
        /// When its count began, in milliseconds. A fork goes on with its parent's count, and a branch begins another.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        began: Option<i64>,
        models: BTreeMap<String, Spend>,
    },
    Limit {
        window: LimitWindow,
    },
    /// Another Claude Code on this machine was at work, and may have used the same windows.
    OthersRan,
    /// This much of each window is to be left. If no more than that is, the team waits until the reset.
    Reserved {
        reserve: Reserve,
        waits_until: Option<Time>,
    },

    Asked {
        id: RequestId,
        agent: AgentId,
        call: Option<CallId>,
        ask: Ask,
    },
    Settled {
        id: RequestId,
        settlement: Settlement,
    },
    /// One of Claude Code's own dialogs opened in the lead's pane, or none is open any more.
    Dialog {
        open: Option<Dialog>,
    },
    /// The user paused or resumed one agent, or all of them.
    Paused {
        agent: Option<AgentId>,
        paused: bool,
    },
    /// The user stopped one agent or all of them, or has written to one that was stopped.
    KeptStopped {
        agent: Option<AgentId>,
        stopped: bool,
    },
    /// crew holds this call back, or has let it go.
    Held {
        agent: AgentId,
        call: CallId,
        held: bool,
    },
    /// The user asked for a stop, or the stop failed.
    Stopping {
        agent: AgentId,
        stopping: bool,
    },
    /// A rule refused a call or warned of it.
    Ruled {
        agent: AgentId,
        call: CallId,
        rule: Rule,
        text: String,
        refused: bool,
    },

    /// Words of an agent's that hold a verdict.
    Reported {
        agent: AgentId,
        text: String,
    },
    /// The user began a new request with a workflow's command.
    Requested {
        text: String,
    },
    /// A workflow or report file was written, or deleted if there is no text.
    Document {
        path: PathBuf,
        text: Option<String>,
    },
    /// A screenshot was taken. `copy` is crew's own, which the next round cannot overwrite.
    Picture {
        task: String,
        before: bool,
        copy: PathBuf,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        digest: Option<String>,
    },
    /// An agent gave a verdict through crew's tool.
    Filed {
        agent: AgentId,
        filing: Filing,
    },
    /// The check that the project plainly has, if it has one. It counts where none is named.
    PlainCheck {
        command: Option<String>,
    },
    /// crew began to run a check itself, or has finished.
    Proof(Arc<ProofRun>),
    /// The latest commit has some of the files that changed in the run, and lacks others that it may need.
    Committed {
        taken: Vec<PathBuf>,
        left_out: Vec<PathBuf>,
    },
    /// While this agent's command ran, these commits were left on no branch. The newest comes first.
    CommitsDropped {
        agent: AgentId,
        commits: Vec<DroppedCommit>,
    },
    Edited {
        agent: AgentId,
        call: CallId,
        path: PathBuf,
        patch: String,
    },
    /// How a file whose content is not kept now differs from the start.
    Patched {
        path: PathBuf,
        patch: String,
    },
    /// crew began to follow a git working tree.
    Baseline {
        root: PathBuf,
        #[serde(flatten)]
        baseline: Baseline,
    },
    /// The work in a tree was put on another commit. Where that differs from the baseline, it has these versions.
    Rebased {
        root: PathBuf,
        files: BTreeMap<PathBuf, Option<Version>>,
    },
    /// crew can't tell what is changing in a working tree, or can again if there is no fault.
    LostSight {
        root: PathBuf,
        fault: Option<String>,
    },
    /// A file's content is not followed, although these agents may have changed it.
    Omitted {
        path: PathBuf,
        omission: Omission,
        by: Vec<AgentId>,
    },
    /// The user took work back, or took back that undo. Its changes come before it.
    Undone {
        number: u32,
        what: String,
        is_redo: bool,
    },
    /// The user wrote a comment, or it was sent or deleted if there is none.
    Commented {
        id: String,
        comment: Option<Comment>,
    },
    /// The user has read a version of a file, or took that back.
    Reviewed {
        path: PathBuf,
        reading: Option<Reading>,
    },
    /// A file's content changed, whoever changed it.
    Changed {
        root: PathBuf,
        path: PathBuf,
        change: FileChange,
    },
}

impl Fact {
    pub fn problem(about: impl ToString, text: impl ToString) -> Self {
        Self::Problem { about: about.to_string(), text: Some(text.to_string()) }
    }

    /// The agent in whose history this belongs, if it is part of one.
    pub fn actor(&self) -> Option<&AgentId> {
        match self {
            Self::Prompted { agent, .. }
            | Self::Said { agent, .. }
            | Self::Called { agent, .. }
            | Self::Returned { agent, .. }
            | Self::Noted { agent, .. }
            | Self::Ruled { agent, .. } => Some(agent),
            _ => None,
        }
    }

    /// Whether a run that resumes this one takes it over. It would take a backlog's proof for one that it has to renew.
    pub fn is_handed_on(&self) -> bool {
        !matches!(self, Self::Proof(run) if run.is_by_backlog)
    }

    /// A file can claim any time. Keeping it within the years 1970 to 9999 makes it safe to calculate with.
    pub fn at(self, at: Time) -> Event {
        const LATEST: Time = DateTime::from_timestamp(253_402_300_799, 0).unwrap();
        Event { at: at.clamp(DateTime::UNIX_EPOCH, LATEST), fact: self }
    }
}
