//! Every reason for which an agent must wait at its next call, in one place.

use std::collections::BTreeSet;

use super::budget::BudgetWatch;
use super::gate::Gate;
use super::restart::Restart;
use super::steps::SupervisedRun;
use crate::evidence::WeighedTeam;
use crate::model::{Agent, AgentId, Ask, Budget, Fact, Reserve, Time};
use crate::policy::exchange::Holds;

/// The reasons that the team's model doesn't know.
#[derive(Debug, Default)]
pub(super) struct Holding {
    pub budget: Option<BudgetWatch>,
    pub reserve: Reserve,
    /// The reset that the team waits for, so that the reserve is left.
    waits_until: Option<Time>,
    pub restart: Restart,
    /// The agents whose work is being taken back right now.
    pub being_undone: BTreeSet<AgentId>,
}

impl Holding {
    pub fn new(budget: Option<Budget>, reserve: Reserve, is_restoring: bool) -> Self {
        let restart = if is_restoring { Restart::ReadingPast } else { Restart::Over };
        Self { budget: budget.map(BudgetWatch::new), reserve, restart, ..Self::default() }
    }

    pub fn review(&mut self, run: &mut SupervisedRun, gate: &Gate) {
        self.keep_reserve(run);
        if let Some(budget) = &mut self.budget {
            let team = run.team;
            budget.review(run, gate.callers(team).any(|agent| !team.is_kept_stopped(agent)));
        }
    }

    fn keep_reserve(&mut self, run: &mut SupervisedRun) {
        let (team, reserve) = (run.team, self.reserve);
        // Without hooks nobody can be held, and that is not pretended.
        let until = reserve.reached_until(team.usage.limits.windows(run.now), run.now).filter(|_| run.reach.hooks);
        if let Some(until) = until {
            run.look_again(until);
        }
        if (reserve, until) != (team.reserve().unwrap_or_default(), team.waits_for_reset()) {
            run.record(Fact::Reserved { reserve, waits_until: until });
        }
        if until.is_some() != std::mem::replace(&mut self.waits_until, until).is_some() {
            let text = match until {
                Some(_) => {
                    format!("crew paused the team until the reset, to leave {}% of the plan's limit", reserve.percent())
                }
                None => "crew lifted its pause, because the plan's limit has room again".into(),
            };
            run.notice(text.clone());
            run.put_in_history(&AgentId::lead(), text);
        }
    }

    /// Whether the whole team waits for something that is none of the user's pauses.
    pub fn has_team_waiting(&self) -> bool {
        self.waits_until.is_some()
            || matches!(self.restart, Restart::ReadingPast)
            || self.budget.as_ref().is_some_and(|watch| watch.budget.is_spent())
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
        // Only crew can tell whether a budget has run out meanwhile, or a window has come to its reserve.
        let is_metered = self.budget.is_some() || self.reserve != Reserve::default();
        if is_metered || self.has_team_waiting() || team.all_are_paused() || team.all_are_kept_stopped() {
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
