//! A live run in brief, for lists and for scripts that wait.

use serde::{Deserialize, Serialize};

use crate::scene::{Progress, Scene};
use crate::team::{EscalationId, State, Time};
use crate::text::one_line;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    pub attached: bool,
    pub progress: Progress,
    /// Oldest first.
    pub queue: Vec<Waiting>,
    /// The names of the agents that crew is holding.
    pub paused: Vec<String>,
    /// Each failed agent's name and error.
    pub failed: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub id: EscalationId,
    pub at: Time,
    pub kind: String,
    pub agent: String,
    pub summary: String,
}

impl Overview {
    pub fn of(Scene { team, progress, .. }: &Scene) -> Self {
        let queue = team.queue().iter().map(|open| Waiting {
            id: open.id.clone(),
            at: open.at,
            kind: open.ask.kind().into(),
            agent: one_line(team.name_of(open.agent.as_str())),
            summary: open.ask.summary(),
        });
        let paused = team.agents().filter(|agent| agent.state == State::Paused);
        let failed = team.failed_agents().map(|agent| (one_line(&agent.name), one_line(agent.error().unwrap_or(""))));
        Self {
            attached: team.is_attached(),
            progress: *progress,
            queue: queue.collect(),
            paused: paused.map(|agent| one_line(&agent.name)).collect(),
            failed: failed.collect(),
        }
    }
}
