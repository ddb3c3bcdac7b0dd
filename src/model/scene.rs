//! What can be seen of a session besides its team.

use serde::{Deserialize, Serialize};

use crate::model::{Agent, AgentKind, Time};

/// The ways of reaching agents that work right now.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reach {
    pub hooks: bool,
    pub bridge: bool,
    /// The team whose mailboxes are read.
    pub mailboxes: Option<String>,
}

impl Reach {
    /// Whether no message can get to it. Without the bridge a stop only ends a turn, and the mailbox still wakes it.
    /// A teammate that only outlived its launch is resumed by its id, if it has one for life.
    pub fn has_lost(&self, agent: &Agent) -> bool {
        let is_gone = !agent.can_be_stopped() && (!agent.has_outlived_launch || agent.id.as_str().starts_with('@'));
        agent.kind == AgentKind::Teammate && is_gone && self.bridge
    }

    /// What the user should know is missing.
    pub fn limitation(&self) -> Option<&'static str> {
        match (self.hooks, self.bridge) {
            (true, true) => None,
            (true, false) => Some("No bridge: a stop waits for the agent's next tool call"),
            (false, _) => Some("No hooks: crew shows what files tell, and can't approve, pause or stop"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum RunMode {
    /// crew started the lead, and shows it in the pane.
    #[default]
    Host,
    /// The lead runs elsewhere, or has ended.
    Watch,
    Replay(Playback),
}

/// How far the team has come with what it was last asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// The lead has not had a turn yet.
    #[default]
    NotStarted,
    Working,
    NeedsYou,
    Finished,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Playback {
    pub is_demo: bool,
    pub paused: bool,
    /// The demo stands at a request, for the user to answer it.
    pub waits_for_answer: bool,
    pub speed: f64,
    /// How far it has come, from 0 to 1.
    pub progress: f64,
    /// The recording's own time.
    pub clock: Time,
}

impl RunMode {
    pub fn is_demo(self) -> bool {
        matches!(self, Self::Replay(Playback { is_demo: true, .. }))
    }
}

impl Playback {
    pub fn has_ended(self) -> bool {
        self.progress >= 1.0
    }
}

/// What the user can do with a recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steering {
    PlayOrPause,
    Faster,
    Slower,
    NextVerdict,
    NextRequest,
    Rewind,
}
