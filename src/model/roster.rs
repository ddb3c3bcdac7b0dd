//! Puts the agents in order, names them apart and works out each one's state.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::naming::{self, Names};
use super::{Agent, AgentId, AgentKind, AgentState, Ask, Shared, SnagKind, Team, Time, Turn};

impl Team {
    pub(super) fn derive_states(&mut self) {
        let launched = self.launched();
        // Children first: a parent waits for as long as one of them is busy.
        let mut busy_children: HashMap<AgentId, usize> = HashMap::new();
        for id in self.roster.iter().rev() {
            let Some(agent) = self.agents.get(id) else { continue };
            let children = busy_children.get(id).copied().unwrap_or(0);
            let (state, since, waits_for) = self.state_of(agent, children);
            if state.is_busy() && !id.is_lead() {
                *busy_children.entry(self.parent_of(agent)).or_default() += 1;
            }
            let stopping = agent.stopping.timed().filter(|(at, stopping)| **stopping && Some(*at) >= launched);
            let derived = (state, since, waits_for, stopping.map(|(at, _)| at));
            // Writing would copy an agent that a viewer shares.
            if let Some(agent) = self.agents.get_mut(id)
                && derived != (agent.state, agent.since, agent.waits_for, agent.stop_asked)
            {
                let agent: &mut Agent = agent;
                (agent.state, agent.since, agent.waits_for, agent.stop_asked) = derived;
            }
        }
        let is_active = |agent: &&Agent| {
            agent.id.is_lead()
                || !matches!(agent.state, AgentState::Done | AgentState::Stopped)
                || self.is_paused(agent)
        };
        self.active = self.agents().filter(is_active).map(|agent| agent.id.clone()).collect();
    }

    /// Since when it has been waiting for the user.
    fn asking_since(&self, agent: &AgentId) -> Option<Time> {
        // An agent that has failed still reads so while the user is asked what to do about it.
        let is_outage = |ask: &Ask| matches!(ask, Ask::Stuck(snag) if snag.kind == SnagKind::Outage);
        self.queue.iter().find(|open| open.agent == *agent && !is_outage(&open.ask)).map(|open| open.at)
    }

    fn parent_of(&self, agent: &Agent) -> AgentId {
        agent.parent().filter(|parent| self.agents.contains_key(parent)).cloned().unwrap_or_else(AgentId::lead)
    }

    pub(super) fn order_and_name(&mut self) {
        self.mark_doubles();
        let mut by_arrival: Vec<&Agent> = self.everyone().filter(|agent| !agent.is_double).collect();
        by_arrival.sort_by_key(|agent| (!agent.id.is_lead(), agent.arrived, &agent.id));

        let mut names = naming::names(&by_arrival, &self.sources.times_of_requests());
        let mut children: BTreeMap<AgentId, Vec<&Agent>> = BTreeMap::new();
        for agent in &by_arrival {
            children.entry(self.parent_of(agent)).or_default().push(agent);
        }

        // Starting from every agent, not only the lead, keeps agents that name each other as parents in view.
        let mut pending: Vec<(&Agent, usize)> =
            by_arrival.iter().rev().map(|agent| (*agent, usize::from(!agent.id.is_lead()))).collect();
        let mut placed = HashSet::new();
        let mut rows = Vec::with_capacity(by_arrival.len());
        while let Some((agent, depth)) = pending.pop() {
            if placed.insert(&agent.id) {
                rows.push((agent.id.clone(), depth, names.remove(&agent.id).unwrap_or_default()));
                pending.extend(children.get(&agent.id).into_iter().flatten().rev().map(|child| (*child, depth + 1)));
            }
        }

        self.roster = Shared::default();
        for (id, depth, Names { arrival, name, label }) in rows {
            if let Some(agent) = self.agents.get_mut(&id)
                && (agent.depth, agent.arrival, &agent.name, &agent.label) != (depth, arrival, &name, &label)
            {
                (agent.depth, agent.arrival, agent.name, agent.label) = (depth, arrival, name, label);
            }
            self.roster.push(id);
        }
    }

    /// The team's file and a teammate's own can each speak of it by an id that nothing else uses.
    fn mark_doubles(&mut self) {
        let teammates: Vec<&Agent> = self.everyone().filter(|agent| agent.kind == AgentKind::Teammate).collect();
        let is_double = |agent: &Agent| {
            let name = if agent.id.as_str().starts_with('@') {
                agent.given_name()
            } else {
                agent.role().filter(|_| agent.given_name().is_none())
            };
            agent.is_only_listed()
                && name.is_some()
                && teammates.iter().any(|other| other.id != agent.id && other.given_name() == name)
        };
        let changed: Vec<AgentId> =
            self.everyone().filter(|agent| agent.is_double != is_double(agent)).map(|agent| agent.id.clone()).collect();
        for id in changed {
            if let Some(agent) = self.agents.get_mut(&id) {
                agent.is_double = !agent.is_double;
            }
        }
    }

    /// When the launch that `agent` last worked in came to an end, if it has.
    pub(super) fn outlived(&self, agent: &Agent) -> Option<Time> {
        let last_step = agent.last_worked();
        self.launches.range(last_step..).map(|(at, _)| *at).find(|at| *at > last_step)
    }

    /// Whether it is in the middle of a turn, in the state that it had.
    pub(super) fn keeps_its_state(&self, id: &AgentId) -> bool {
        let Some(agent) = self.agent(id) else { return false };
        // In a turn, all that it waits for is children.
        agent.is_in_turn() && self.state_of(agent, agent.waits_for) == (agent.state, agent.since, agent.waits_for)
    }

    fn state_of(&self, agent: &Agent, busy_children: usize) -> (AgentState, Time, usize) {
        let (turn, asking) = (agent.turns.current(), self.asking_since(&agent.id));
        if let Some(end) = self.outlived(agent) {
            return match (agent.kind, turn) {
                (AgentKind::Lead, _) if self.is_live() => {
                    (asking.map_or(AgentState::Idle, |_| AgentState::NeedsYou), end, 0)
                }
                (_, Some((at, Turn::Failed { .. }))) => (AgentState::Failed, at, 0),
                (_, Some((at, Turn::Stopped))) => (AgentState::Stopped, at, 0),
                (AgentKind::Lead, None) => (AgentState::Done, end, 0),
                (AgentKind::Subagent, Some((at, Turn::Interrupted))) => (AgentState::Stopped, at, 0),
                // The last row of a transcript often lacks the stop reason that ends a turn.
                (_, Some((_, Turn::Began))) if agent.has_had_last_word() => (AgentState::Done, agent.last_heard(), 0),
                (AgentKind::Teammate, None) if agent.is_only_listed() => (AgentState::Done, end, 0),
                (_, None | Some((_, Turn::Began))) => (AgentState::Stopped, end, 0),
                (_, Some((at, _))) => (AgentState::Done, at, 0),
            };
        }
        if let Some(since) = asking {
            return (AgentState::NeedsYou, since, 0);
        }
        if let Some(since) = agent.held_since() {
            return (AgentState::Paused, since, 0);
        }
        let Some((since, turn)) = turn else {
            let ready = match agent.kind {
                AgentKind::Lead => !self.sessions.is_empty(),
                AgentKind::Teammate => agent.is_only_listed(),
                AgentKind::Subagent => false,
            };
            return (if ready { AgentState::Idle } else { AgentState::Starting }, agent.arrived, 0);
        };
        let waits_for = busy_children + if let Turn::Left { commands } = turn { *commands as usize } else { 0 };
        let state = match (turn, agent.kind) {
            (Turn::Began, _) => AgentState::Working,
            (Turn::Failed { .. }, _) => AgentState::Failed,
            (Turn::Stopped, AgentKind::Teammate | AgentKind::Subagent) | (Turn::Interrupted, AgentKind::Subagent) => {
                AgentState::Stopped
            }
            _ if waits_for > 0 => AgentState::Waiting,
            (_, AgentKind::Subagent) => AgentState::Done,
            (_, AgentKind::Teammate | AgentKind::Lead) => AgentState::Idle,
        };
        (state, since, waits_for)
    }
}
