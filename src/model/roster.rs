//! Puts the agents in order, names them apart and works out each one's state.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::launches::Launches;
use super::naming::{self, Names};
use super::{
    Agent, AgentId, AgentKind, AgentState, Ask, Fact, Request, Shared, SnagKind, Team, Time, Turn, UserPrompts,
};
use crate::base::text::one_line;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Roster {
    agents: HashMap<AgentId, Shared<Agent>>,
    order: Shared<Vec<AgentId>>,
    active: Vec<AgentId>,
    outdated: Outdated,
}

/// What the facts since the last [`Roster::derive`] may have changed.
#[derive(Debug, Clone, Default, PartialEq)]
struct Outdated {
    order: bool,
    states: bool,
    /// Those who have only gone on with their work. That seldom changes anyone's state.
    workers: BTreeSet<AgentId>,
}

/// What an agent's state depends on, besides the agents.
#[derive(Clone, Copy)]
struct StateContext<'a> {
    launches: &'a Launches,
    queue: &'a [Arc<Request>],
}

#[derive(Debug, thiserror::Error)]
#[error("there is no agent {name}; this run has {known}")]
pub struct UnknownAgent {
    name: String,
    known: String,
}

impl Roster {
    pub fn enrol(&mut self, at: Time, id: &AgentId) -> &mut Agent {
        self.outdated.order |= self.agents.get(id).is_none_or(|known| at < known.arrived || known.is_double);
        let agent = self.agents.entry(id.clone()).or_insert_with(|| Agent::new(id.clone(), at).into());
        agent.arrived = agent.arrived.min(at);
        agent
    }

    fn get(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.get(id).map(|agent| &**agent)
    }

    fn everyone(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().map(|agent| &**agent)
    }

    pub fn note_what_is_outdated(&mut self, fact: &Fact) {
        match fact {
            Fact::Called { agent, .. }
            | Fact::Returned { agent, .. }
            | Fact::Said { agent, .. }
            | Fact::Printed { agent, .. }
            | Fact::Responded { agent, .. }
            | Fact::Metered { agent, .. } => _ = self.outdated.workers.insert(agent.clone()),
            Fact::Profile { .. } | Fact::Requested { .. } => self.outdated.order = true,
            Fact::Edited { .. } | Fact::Changed { .. } | Fact::Omitted { .. } | Fact::Ledger { .. } => {}
            _ => self.outdated.states = true,
        }
    }

    pub fn is_outdated(&self) -> bool {
        self.outdated != Outdated::default()
    }

    /// Says whether any state may have changed.
    fn derive(&mut self, prompts: &UserPrompts, around: StateContext, askers_changed: bool) -> bool {
        let Outdated { order, states, workers } = std::mem::take(&mut self.outdated);
        if order {
            self.order_and_name(prompts);
        }
        let may_change =
            order || states || askers_changed || !workers.iter().all(|id| self.keeps_its_state(id, around));
        if may_change {
            self.derive_states(around);
        }
        may_change
    }

    fn derive_states(&mut self, around: StateContext) {
        let launched = around.launches.last_started();
        // Children first: a parent waits for as long as one of them is busy.
        let mut busy_children: HashMap<AgentId, usize> = HashMap::new();
        for id in self.order.iter().rev() {
            let Some(agent) = self.agents.get(id) else { continue };
            let children = busy_children.get(id).copied().unwrap_or(0);
            let (state, since, waits_for) = around.state_of(agent, children);
            if state.is_busy() && !id.is_lead() {
                *busy_children.entry(self.parent_of(agent)).or_default() += 1;
            }
            let stopping = agent.stopping.timed().filter(|(at, stopping)| **stopping && Some(*at) >= launched);
            let derived =
                (state, since, waits_for, stopping.map(|(at, _)| at), around.launches.outlived(agent).is_some());
            // Writing would copy an agent that a viewer shares.
            if let Some(agent) = self.agents.get_mut(id)
                && derived != (agent.state, agent.since, agent.waits_for, agent.stop_asked, agent.has_outlived_launch)
            {
                let agent: &mut Agent = agent;
                (agent.state, agent.since, agent.waits_for, agent.stop_asked, agent.has_outlived_launch) = derived;
            }
        }
    }

    fn parent_of(&self, agent: &Agent) -> AgentId {
        agent.parent().filter(|parent| self.agents.contains_key(parent)).cloned().unwrap_or_else(AgentId::lead)
    }

    fn order_and_name(&mut self, prompts: &UserPrompts) {
        self.mark_doubles();
        let mut by_arrival: Vec<&Agent> = self.everyone().filter(|agent| !agent.is_double).collect();
        by_arrival.sort_by_key(|agent| (!agent.id.is_lead(), agent.arrived, &agent.id));

        let goals: Vec<Time> = prompts.workflow_commands().keys().copied().collect();
        let mut names = naming::names(&by_arrival, &goals);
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

        self.order = Shared::default();
        for (id, depth, Names { arrival, name, label }) in rows {
            if let Some(agent) = self.agents.get_mut(&id)
                && (agent.depth, agent.arrival, &agent.name, &agent.label) != (depth, arrival, &name, &label)
            {
                (agent.depth, agent.arrival, agent.name, agent.label) = (depth, arrival, name, label);
            }
            self.order.push(id);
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

    /// Whether it is in the middle of a turn, in the state that it had.
    fn keeps_its_state(&self, id: &AgentId, around: StateContext) -> bool {
        let Some(agent) = self.get(id) else { return false };
        // In a turn, all that it waits for is children.
        agent.is_in_turn() && around.state_of(agent, agent.waits_for) == (agent.state, agent.since, agent.waits_for)
    }
}

impl StateContext<'_> {
    /// Since when it has been waiting for the user.
    fn asking_since(&self, agent: &AgentId) -> Option<Time> {
        // An agent that has failed still reads so while the user is asked what to do about it.
        let is_outage = |ask: &Ask| matches!(ask, Ask::Stuck(snag) if snag.kind == SnagKind::Outage);
        self.queue.iter().find(|open| open.agent == *agent && !is_outage(&open.ask)).map(|open| open.at)
    }

    fn state_of(&self, agent: &Agent, busy_children: usize) -> (AgentState, Time, usize) {
        let (turn, asking) = (agent.turns.current(), self.asking_since(&agent.id));
        if let Some(end) = self.launches.outlived(agent) {
            let was_restored = agent.turns.last_step() >= self.launches.launched();
            return match (agent.kind, turn) {
                // A restart mends no failure.
                (AgentKind::Lead, Some((at, Turn::Failed { .. }))) if was_restored && asking.is_none() => {
                    (AgentState::Failed, at, 0)
                }
                (AgentKind::Lead, _) if self.launches.is_live() => {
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
                AgentKind::Lead => !self.launches.sessions.is_empty(),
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

impl Team {
    /// Whether the facts since the last [`Self::derive`] may have changed who is in the team, or in what role.
    pub fn has_new_arrivals(&self) -> bool {
        self.roster.outdated.order
    }

    /// Brings the agents' order, names and states up to date.
    pub(super) fn derive_roster(&mut self, askers_changed: bool) {
        let around = StateContext { launches: &self.launches, queue: &self.queue };
        if !self.roster.derive(&self.prompts, around, askers_changed) {
            return;
        }
        let is_active = |agent: &&Agent| {
            agent.id.is_lead()
                || !matches!(agent.state, AgentState::Done | AgentState::Stopped)
                || self.is_paused(agent)
        };
        self.roster.active = self.agents().filter(is_active).map(|agent| agent.id.clone()).collect();
    }

    /// The lead, then the others in order of arrival under their parents.
    pub fn agents(&self) -> impl DoubleEndedIterator<Item = &Agent> + Clone {
        self.roster.order.iter().filter_map(|id| self.agent(id))
    }

    /// The same, less those that have finished and are not paused. A long run has few, so what is done at each call
    /// goes through these.
    pub fn active_agents(&self) -> impl DoubleEndedIterator<Item = &Agent> + Clone {
        self.roster.active.iter().filter_map(|id| self.agent(id))
    }

    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.roster.get(id)
    }

    /// Every agent in no order, even before `derive`.
    pub(super) fn everyone(&self) -> impl Iterator<Item = &Agent> {
        self.roster.everyone()
    }

    /// The roster's name for an agent, given its id or its address in mail.
    pub fn name_of<'a>(&'a self, address: &'a str) -> &'a str {
        self.agent(&address.into()).map_or(address, |agent| &agent.name)
    }

    /// Like [`Self::name_of`], for people to read.
    pub fn label_of<'a>(&'a self, address: &'a str) -> &'a str {
        self.agent(&address.into()).map_or(address, |agent| &agent.label)
    }

    /// The newest agent that answers to this id or name.
    pub fn addressed(&self, address: &str) -> Option<&Agent> {
        let named =
            || self.agents().filter(|agent| agent.given_name() == Some(address)).max_by_key(|agent| agent.arrived);
        self.agent(&address.into()).filter(|agent| !agent.is_double).or_else(named)
    }

    /// By the name in the roster, or else by the name or id that Claude Code knows.
    pub fn called(&self, name: &str) -> Result<&Agent, UnknownAgent> {
        let labelled = || self.agents().find(|agent| agent.label == name);
        self.agents().find(|agent| agent.name == name).or_else(|| self.addressed(name)).or_else(labelled).ok_or_else(
            || {
                let names: Vec<&str> = self.agents().map(|agent| agent.name.as_str()).collect();
                UnknownAgent { name: one_line(name), known: one_line(&names.join(", ")) }
            },
        )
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

    /// The same, since the lead that is running now was started.
    pub fn has_worked_since_start(&self) -> bool {
        self.agents().any(|agent| agent.turns.last_step() >= self.last_started())
    }

    pub fn has_worked_in_launch(&self, agent: &Agent) -> bool {
        agent.turns.last_step().is_some_and(|step| Some(step) >= self.launched())
    }

    /// Whether ending the run now would lose a turn, a teammate or an open request.
    pub fn has_something_to_lose(&self) -> bool {
        let has_teammate =
            self.active_agents().any(|agent| agent.kind == AgentKind::Teammate && agent.can_be_stopped());
        self.is_busy() || has_teammate || !self.queue().is_empty()
    }
}
