//! Every reason for which an agent must wait at its next call, in one place.

use std::collections::BTreeSet;

use super::budget::BudgetWatch;
use super::gate::Gate;
use super::steps::SupervisedRun;
use crate::evidence::WeighedTeam;
use crate::model::{Agent, AgentId, Ask, Budget};
use crate::policy::exchange::Holds;

/// The reasons that the team's model doesn't know.
#[derive(Debug, Default)]
pub(super) struct Holding {
    pub budget: Option<BudgetWatch>,
    /// The agents whose work is being taken back right now.
    pub being_undone: BTreeSet<AgentId>,
}

impl Holding {
    pub fn new(budget: Option<Budget>) -> Self {
        Self { budget: budget.map(BudgetWatch::new), ..Self::default() }
    }

    pub fn review(&mut self, run: &mut SupervisedRun, gate: &Gate) {
        if let Some(budget) = &mut self.budget {
            let team = run.team;
            budget.review(run, gate.callers(team).any(|agent| !team.is_kept_stopped(agent)));
        }
    }

    /// Whether the whole team waits for something that is none of the user's pauses.
    pub fn has_team_waiting(&self) -> bool {
        self.budget.as_ref().is_some_and(|watch| watch.budget.is_spent())
    }

    pub fn covers(&self, team: &WeighedTeam, agent: &Agent) -> bool {
        let is_in_loop = |id: &AgentId| {
            team.queue().iter().any(|open| open.agent == *id && matches!(&open.ask, Ask::Stuck(snag) if snag.holds))
        };
        team.is_paused(agent)
            || self.has_team_waiting()
            || self.being_undone.contains(&agent.id)
            || is_in_loop(&agent.id)
    }

    /// For a hook that gets no answer.
    pub fn holds(&self, team: &WeighedTeam) -> Holds {
        // Only crew can tell whether a budget has run out meanwhile.
        if self.budget.is_some() || team.all_are_paused() || team.all_are_kept_stopped() {
            return Holds::Everyone;
        }
        let is_held = |agent: &&Agent| self.covers(team, agent) || agent.is_stopping() || team.is_kept_stopped(agent);
        let held: Vec<&Agent> = team.active_agents().filter(is_held).chain(team.stopped_by_name()).collect();
        // The subagent that a held agent is just starting has no id yet.
        if held.iter().any(|agent| agent.running_calls().any(|(_, _, call)| call.tool == "Agent")) {
            return Holds::Everyone;
        }
        Holds::Only(held.into_iter().map(|agent| agent.id.clone()).collect())
    }
}
