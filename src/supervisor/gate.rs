//! The gate before every tool call: stop, pause, budget and rules, in that order.

use super::{Step, Supervisor};
use crate::claude::hooks::{halt, refuse};
use crate::link::Reply;
use crate::link::listener::Ticket;
use crate::rules::{Attempt, Breach, Finding, Intent, is_work_on};
use crate::team::{Agent, AgentId, Ask, CallId, Fact, Team, Time, Turn};

#[derive(Debug)]
pub(super) struct WaitingCall {
    agent: AgentId,
    id: CallId,
    arrived: Time,
    intent: Intent,
    held: bool,
}

enum Decision {
    Run,
    Hold,
    Answer(serde_json::Value),
}

impl WaitingCall {
    pub fn new(agent: AgentId, id: CallId, arrived: Time, intent: Intent) -> Self {
        Self { agent, id, arrived, intent, held: false }
    }

    fn attempt<'a>(&'a self, agent: &'a Agent) -> Attempt<'a> {
        Attempt { agent, began: self.arrived, intent: &self.intent }
    }
}

impl Supervisor {
    pub(super) fn review_calls(&mut self, team: &Team) {
        for (ticket, mut call) in std::mem::take(&mut self.calls) {
            let output =
                match team.agent(&call.agent).map_or(Decision::Run, |agent| self.decide(team, ticket, agent, &call)) {
                    Decision::Run => None,
                    Decision::Answer(output) => Some(output),
                    Decision::Hold => {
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

    fn decide(&mut self, team: &Team, ticket: Ticket, agent: &Agent, call: &WaitingCall) -> Decision {
        if agent.is_stopping() && self.reach.bridge {
            return Decision::Hold;
        }
        if agent.is_stopping() || self.everyone_stopped {
            self.record(Fact::Turn { agent: agent.id.clone(), turn: Turn::Stopped });
            return Decision::Answer(halt("The user stopped this agent."));
        }
        if agent.turns.stopped_at() > Some(call.arrived) {
            return Decision::Answer(halt("The user stopped this agent."));
        }
        let is_paused = team.is_paused(agent) || self.is_over_budget();
        if let Some(reason) = self.objection(team, ticket, agent, &call.id, is_paused || call.held) {
            return Decision::Answer(refuse(&reason));
        }
        if is_paused {
            return Decision::Hold;
        }
        let findings = self.rules.check(team, call.attempt(agent));
        if let Some(Finding::Refuse(breach)) = findings.iter().find(|finding| matches!(finding, Finding::Refuse(_))) {
            self.put_on_record(breach, &agent.id, &call.id, true);
            return Decision::Answer(refuse(&format!("crew's rule {}: {}", breach.rule.name(), breach.advice.trim())));
        }
        for finding in &findings {
            match finding {
                Finding::Escalate(breach) => {
                    self.raise(team, breach, Some(&call.id));
                    return Decision::Hold;
                }
                Finding::Warn(breach) | Finding::Refuse(breach) => self.warn(breach, &call.id),
            }
        }
        Decision::Run
    }

    pub(super) fn raise_standing_breaches(&mut self, team: &Team) {
        for finding in self.rules.standing(team) {
            match finding {
                // Raised once: the calls that it holds raise it again if it has lapsed.
                Finding::Escalate(breach) if self.mentioned.insert((breach.rule, breach.scope.clone())) => {
                    self.raise(team, &breach, None)
                }
                Finding::Warn(breach) => self.warn(&breach, &breach.scope.as_str().into()),
                _ => {}
            }
        }
    }

    fn raise(&mut self, team: &Team, breach: &Breach, call: Option<&CallId>) {
        let is_same =
            |ask: &Ask| matches!(ask, Ask::Rule { rule, scope, .. } if *rule == breach.rule && *scope == breach.scope);
        let just_raised =
            self.steps.iter().any(|step| matches!(step, Step::Record(Fact::Asked { ask, .. }) if is_same(ask)));
        if !just_raised && !team.queue().iter().any(|open| is_same(&open.ask)) {
            // A breach with options is about a task, and outlasts any one call.
            let call = call.filter(|_| breach.rule.options().is_empty()).cloned();
            self.escalate(breach.agent.clone(), call, breach.ask());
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
