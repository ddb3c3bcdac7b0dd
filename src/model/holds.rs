//! Whom the user has paused or stopped. A hold on an agent is a hold on the subagents that do its work too.

use std::collections::BTreeMap;

use super::latest::Latest;
use super::{Agent, AgentId, AgentKind, Team, Time};

/// Agents can name each other as parents.
const DEEPEST_LINEAGE: usize = 32;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct UserHolds {
    pub paused: Switches,
    pub stopped: Switches,
    /// Whether the team is paused because its terminal went away. It is apart from the user's own pauses.
    pub hung_up: Latest<bool>,
}

/// A switch for each agent, and one that sets them all.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Switches {
    all: Latest<bool>,
    each: BTreeMap<AgentId, Latest<bool>>,
}

impl Switches {
    pub fn set(&mut self, at: Time, agent: Option<&AgentId>, is_on: bool) {
        match agent {
            Some(agent) => self.each.entry(agent.clone()).or_default().set(at, is_on),
            None => self.all.set(at, is_on),
        }
    }

    /// The setting that counts for an agent. One that is turned on further up counts unless a nearer one, or that for
    /// all, was turned off since.
    fn setting(&self, team: &Team, agent: &Agent) -> Option<(Time, &bool)> {
        let all = self.all.timed();
        if self.each.is_empty() {
            return all;
        }
        let (mut turned_on, mut turned_off) = (None, all.filter(|(_, is_on)| !**is_on));
        for own in team.working_for(agent).filter_map(|above| self.each.get(&above.id)?.timed()) {
            match own {
                (_, true) if Some(own) > turned_off => turned_on = turned_on.max(Some(own)),
                (_, true) => {}
                (_, false) => turned_off = turned_off.max(Some(own)),
            }
        }
        turned_on.or(turned_off).max(all)
    }
}

impl Team {
    /// An agent, then the one that started it, and so on up to the lead.
    pub fn lineage<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        std::iter::successors(Some(agent), |child| self.starter_of(child)).take(DEEPEST_LINEAGE)
    }

    /// An agent, and those whose work it is doing. A teammate has work of its own.
    pub fn working_for<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        let above = |child: &&Agent| if child.kind == AgentKind::Subagent { self.starter_of(child) } else { None };
        std::iter::successors(Some(agent), above).take(DEEPEST_LINEAGE)
    }

    fn starter_of(&self, child: &Agent) -> Option<&Agent> {
        if child.id.is_lead() {
            return None;
        }
        if let Some(parent) = child.parent() {
            return self.agent(parent);
        }
        // A subagent's first call can come before any word of who started it.
        let is_starting =
            |other: &&Agent| other.running_calls().any(|(at, _, call)| call.tool == "Agent" && at <= child.arrived);
        let mut starters = self.active_agents().filter(is_starting);
        starters.next().filter(|_| starters.next().is_none())
    }

    /// Whether its next tool call is to be held.
    pub fn is_paused(&self, agent: &Agent) -> bool {
        self.paused_since(agent).is_some()
    }

    /// A hang-up pauses it too, unless it was resumed since.
    pub fn paused_since(&self, agent: &Agent) -> Option<Time> {
        let chosen = self.holds.paused.setting(self, agent);
        let by_hang_up = self.hung_up_at().filter(|hung_up| chosen.is_none_or(|(at, _)| at <= *hung_up));
        self.launches.on_since(chosen).or(by_hang_up)
    }

    pub fn all_are_paused(&self) -> bool {
        self.launches.on_since(self.holds.paused.all.timed()).is_some() || self.hung_up_at().is_some()
    }

    /// When the terminal went away, if the team is still paused because of that.
    pub fn hung_up_at(&self) -> Option<Time> {
        self.launches.on_since(self.holds.hung_up.timed())
    }

    /// Whether it may call no tool until the user has written to it or to the lead, whatever else gives it a turn.
    pub fn is_kept_stopped(&self, agent: &Agent) -> bool {
        self.launches.on_since(self.holds.stopped.setting(self, agent)).is_some()
    }

    pub fn all_are_kept_stopped(&self) -> bool {
        self.launches.on_since(self.holds.stopped.all.timed()).is_some()
    }

    pub fn lead_is_kept_stopped(&self) -> bool {
        self.agent(&AgentId::lead()).is_some_and(|lead| self.is_kept_stopped(lead))
    }

    /// The agents that the user has stopped by name, and not freed since.
    pub fn stopped_by_name(&self) -> impl Iterator<Item = &Agent> {
        let named = self.holds.stopped.each.keys().filter_map(|id| self.agent(id));
        named.filter(|agent| self.is_kept_stopped(agent))
    }
}
