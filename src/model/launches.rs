//! A run's launches, and what lasts no longer than one.

use super::{Agent, AgentKind, AgentState, Team, Time};

/// Ordered so that of two at the same instant, the ending counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Boundary {
    Launch { teams: bool },
    End,
}

impl Team {
    pub(super) fn mark(&mut self, at: Time, boundary: Boundary) {
        let known = self.launches.entry(at).or_insert(boundary);
        *known = boundary.max(*known);
    }

    pub fn is_live(&self) -> bool {
        matches!(self.launches.values().next_back(), Some(Boundary::Launch { .. }))
    }

    pub fn teams_are_on(&self) -> bool {
        self.launches.values().rfind(|boundary| **boundary != Boundary::End) == Some(&Boundary::Launch { teams: true })
    }

    /// When the run began. A resumed run began with its first launch.
    pub fn started(&self) -> Option<Time> {
        self.launches.keys().next().copied()
    }

    /// When the latest launch began.
    pub fn launched(&self) -> Option<Time> {
        self.launches.iter().rfind(|(_, boundary)| **boundary != Boundary::End).map(|(at, _)| *at)
    }

    /// When it ended, unless it is still going.
    pub fn ended(&self) -> Option<Time> {
        self.launches.last_key_value().filter(|(_, boundary)| **boundary == Boundary::End).map(|(at, _)| *at)
    }

    pub fn is_busy(&self) -> bool {
        self.active_agents().any(|agent| agent.state.is_busy() && agent.turns.current().is_some())
    }

    /// Whether nobody is in the middle of a turn.
    pub fn is_quiet(&self) -> bool {
        !self.active_agents().any(|agent| agent.is_in_turn() && agent.state.is_busy())
    }

    /// Whether anyone has had a turn in this launch.
    pub fn has_worked(&self) -> bool {
        self.agents().any(|agent| self.has_worked_in_launch(agent))
    }

    /// The agents of this launch whose last turn ended in an error.
    pub fn failed_agents(&self) -> impl Iterator<Item = &Agent> {
        self.active_agents().filter(|agent| agent.state == AgentState::Failed && self.has_worked_in_launch(agent))
    }

    pub fn has_worked_in_launch(&self, agent: &Agent) -> bool {
        agent.turns.last_step().is_some_and(|step| Some(step) >= self.launched())
    }

    /// Whether a terminal shows the run.
    pub fn is_attached(&self) -> bool {
        // Runs that could not be detached don't say so.
        self.is_live() && (self.attached.get().is_none() || self.on_since(self.attached.timed()).is_some())
    }

    /// Whether ending the run now would lose a turn, a teammate or an open escalation.
    pub fn has_something_to_lose(&self) -> bool {
        let has_teammate =
            self.active_agents().any(|agent| agent.kind == AgentKind::Teammate && agent.can_be_stopped());
        self.is_busy() || has_teammate || !self.queue.is_empty()
    }

    /// When a switch was turned on, if it is on. A switch lasts no longer than its launch.
    pub(super) fn on_since(&self, switch: Option<(Time, &bool)>) -> Option<Time> {
        let (at, is_on) = switch?;
        (*is_on && Some(at) >= self.launched() && self.is_live()).then_some(at)
    }
}
