//! The gate before every tool call: stop, pause, budget and rules, in that order.

use super::{Step, Supervisor};
use crate::base::fault::contain;
use crate::claude::hooks::{halt, refuse, tell};
use crate::claude::link::listener::Ticket;
use crate::claude::link::{Holds, Reply};
use crate::model::Rule;
use crate::model::{Agent, AgentId, Ask, CallId, Detail, Fact, Team, Time, Turn};
use crate::policy::rules::{Attempt, Breach, Intent, Objection, completed_by, is_work_on};

#[derive(Debug)]
pub(super) struct WaitingCall {
    pub agent: AgentId,
    id: CallId,
    arrived: Time,
    pub intent: Intent,
    preview: Option<Box<Detail>>,
    held: bool,
    awaits_proof: bool,
}

enum GateDecision {
    Run,
    Hold,
    /// It is not for the user to let it go.
    AwaitProof,
    Answer(serde_json::Value),
}

impl WaitingCall {
    pub fn new(agent: AgentId, id: CallId, arrived: Time, intent: Intent, preview: Option<Box<Detail>>) -> Self {
        Self { agent, id, arrived, intent, preview, held: false, awaits_proof: false }
    }

    fn attempt<'a>(&'a self, agent: &'a Agent) -> Attempt<'a> {
        Attempt { agent, began: self.arrived, intent: &self.intent }
    }
}

impl Supervisor {
    /// Whose calls must not run, even if crew can't be reached.
    pub fn holds(&self, team: &Team) -> Holds {
        let Some(stopped) = self.stops.covered().filter(|_| !team.all_are_paused() && !self.is_over_budget()) else {
            return Holds::Everyone;
        };
        let held = team.active_agents().filter(|agent| team.is_paused(agent) || agent.is_stopping());
        Holds::Only(held.map(|agent| &agent.id).chain(stopped).cloned().collect())
    }

    pub(super) fn review_calls(&mut self, team: &Team) {
        for (ticket, mut call) in std::mem::take(&mut self.calls) {
            // A bug that one call meets must neither lose the others nor free it.
            let decide = || self.decide(team, ticket, team.agent(&call.agent)?, &call).into();
            let decision = contain(decide).unwrap_or_else(|fault| {
                self.rules_failed(team, fault);
                None
            });
            let output = match decision.unwrap_or_else(|| self.decide_without_rules(team, &call)) {
                GateDecision::Run => self.words_in_place_of_the_mod(ticket, &call.agent),
                GateDecision::Answer(output) => Some(output),
                GateDecision::AwaitProof => {
                    if !std::mem::replace(&mut call.awaits_proof, true) {
                        self.steps.push(Step::Reply(ticket, Reply::Hold));
                    }
                    self.calls.insert(ticket, call);
                    continue;
                }
                GateDecision::Hold => {
                    if !std::mem::replace(&mut call.held, true) {
                        self.steps.push(Step::Reply(ticket, Reply::Hold));
                        self.record(Fact::Held { agent: call.agent.clone(), call: call.id.clone(), held: true });
                    }
                    self.calls.insert(ticket, call);
                    continue;
                }
            };
            self.release(&call);
            self.steps.push(Step::Reply(ticket, Reply::Done(output)));
        }
    }

    fn decide_without_rules(&self, team: &Team, call: &WaitingCall) -> GateDecision {
        let is_held = match self.holds(team) {
            Holds::Everyone => true,
            Holds::Only(agents) => agents.contains(&call.agent),
        };
        let is_asked_about = call.held && team.queue().iter().any(|open| matches!(open.ask, Ask::Rule { .. }));
        if is_held || is_asked_about || call.awaits_proof || is_held_in_loop(team, &call.agent) {
            GateDecision::Hold
        } else {
            GateDecision::Run
        }
    }

    fn rules_failed(&mut self, team: &Team, fault: String) {
        const ABOUT: &str = "The rules";
        if team.problems().all(|(about, _)| about != ABOUT) {
            self.record(Fact::Problem { about: ABOUT.into(), text: Some(format!("could not be applied: {fault}")) });
        }
    }

    /// If the mod is missing after all, nothing follows a quick tool's result, so messages go along with its call.
    fn words_in_place_of_the_mod(&mut self, ticket: Ticket, agent: &AgentId) -> Option<serde_json::Value> {
        if self.expects_bridge && !self.reach.bridge {
            Some(tell("PreToolUse", &self.hand_to_hook(ticket, agent)?))
        } else {
            None
        }
    }

    /// Whether a call is waiting that will carry this work on by itself once it is let go.
    pub(super) fn holds_work_on(&self, team: &Team, subject: &str) -> bool {
        self.calls
            .values()
            .any(|call| team.agent(&call.agent).is_some_and(|agent| is_work_on(team, call.attempt(agent), subject)))
    }

    pub(super) fn release(&mut self, call: &WaitingCall) {
        if call.held {
            self.record(Fact::Held { agent: call.agent.clone(), call: call.id.clone(), held: false });
        }
    }

    fn decide(&mut self, team: &Team, ticket: Ticket, agent: &Agent, call: &WaitingCall) -> GateDecision {
        if agent.is_stopping() && self.reach.bridge {
            return GateDecision::Hold;
        }
        if agent.is_stopping() || self.stops.covers(&agent.id) {
            self.record(Fact::Turn { agent: agent.id.clone(), turn: Turn::Stopped });
            return GateDecision::Answer(halt("The user stopped this agent."));
        }
        if agent.turns.stopped_at() > Some(call.arrived) {
            return GateDecision::Answer(halt("The user stopped this agent."));
        }
        let is_paused = team.is_paused(agent)
            || self.is_over_budget()
            || self.being_undone.contains(&agent.id)
            || is_held_in_loop(team, &agent.id);
        if let Some(reason) = self.objection(team, ticket, agent, &call.id, is_paused || call.held) {
            return GateDecision::Answer(refuse(&reason));
        }
        if is_paused {
            return GateDecision::Hold;
        }
        let mut completed =
            completed_by(team, &call.intent).into_iter().filter(|_| !self.rules.is_relaxed(Rule::DoneNeedsProof));
        if completed.any(|(request, subject)| self.awaits_proof(team, request, subject)) {
            return GateDecision::AwaitProof;
        }
        let findings = self.rules.check(team, call.attempt(agent));
        if let Some(Objection::Refuse(breach)) = findings.iter().find(|finding| matches!(finding, Objection::Refuse(_)))
        {
            self.put_on_record(breach, &agent.id, &call.id, true);
            // A refused call has no result for a message to go along with.
            let messages = self.hand_to_hook(ticket, &agent.id).map(|text| format!("\n\n{text}")).unwrap_or_default();
            return GateDecision::Answer(refuse(&format!(
                "crew's rule {}: {}{messages}",
                breach.rule.name(),
                breach.advice.trim()
            )));
        }
        for finding in &findings {
            match finding {
                Objection::Escalate(breach) => {
                    self.raise(team, breach, Some(call));
                    return GateDecision::Hold;
                }
                Objection::Warn(breach) | Objection::Refuse(breach) => self.warn(breach, &call.id),
            }
        }
        GateDecision::Run
    }

    pub(super) fn raise_standing_breaches(&mut self, team: &Team) {
        let findings = contain(|| self.rules.standing(team)).unwrap_or_else(|fault| {
            self.rules_failed(team, fault);
            Vec::new()
        });
        for finding in findings {
            match finding {
                // Raised once: the calls that it holds raise it again if it has lapsed.
                Objection::Escalate(breach) if self.mentioned.insert((breach.rule, breach.scope.clone())) => {
                    self.raise(team, &breach, None)
                }
                Objection::Warn(breach) => self.warn(&breach, &breach.scope.as_str().into()),
                _ => {}
            }
        }
    }

    fn raise(&mut self, team: &Team, breach: &Breach, call: Option<&WaitingCall>) {
        let is_same =
            |ask: &Ask| matches!(ask, Ask::Rule { rule, scope, .. } if *rule == breach.rule && *scope == breach.scope);
        let just_raised =
            self.steps.iter().any(|step| matches!(step, Step::Record(Fact::Asked { ask, .. }) if is_same(ask)));
        if !just_raised && !team.queue().iter().any(|open| is_same(&open.ask)) {
            // A breach with options is about a task, and outlasts any one call.
            let call = call.filter(|_| breach.rule.options().is_empty());
            let ask = breach.ask(call.and_then(|call| call.preview.as_deref()));
            self.escalate(breach.agent.clone(), call.map(|call| call.id.clone()), ask);
        }
    }

    pub(super) fn warn(&mut self, breach: &Breach, call: &CallId) {
        if self.mentioned.insert((breach.rule, breach.scope.clone())) {
            self.put_on_record(breach, &breach.agent, call, false);
        }
    }

    pub(super) fn put_on_record(&mut self, breach: &Breach, agent: &AgentId, call: &CallId, refused: bool) {
        let (agent, call, rule, text) = (agent.clone(), call.clone(), breach.rule, breach.summary.clone());
        self.record(Fact::Ruled { agent, call, rule, text, refused });
    }
}

fn is_held_in_loop(team: &Team, agent: &AgentId) -> bool {
    team.queue().iter().any(|open| open.agent == *agent && matches!(&open.ask, Ask::Stuck(snag) if snag.holds))
}
