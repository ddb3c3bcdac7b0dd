//! Applies the rules: refuses a call, puts it to the user or warns of it, and keeps a true record of which it did.

use std::collections::{HashMap, HashSet};

use super::gate::WaitingCall;
use super::steps::SupervisedRun;
use crate::base::fault::{Bug, contain};
use crate::model::{Agent, AgentId, Ask, CallId, Fact, Rule};
use crate::policy::exchange::Ticket;
use crate::policy::rules::{Breach, Objection, Rules};

#[derive(Debug, Default)]
pub(super) struct Enforcer {
    pub rules: Rules,
    /// The breaches that were already warned of or explained.
    mentioned: HashSet<(Rule, String)>,
    /// A call is refused only once its hook has taken the refusal.
    refusing: HashMap<Ticket, (Breach, AgentId, CallId)>,
}

pub(super) enum Enforcement {
    Allowed,
    /// It waits for the user's answer.
    Asked,
    Refused(String),
}

impl Enforcer {
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn check(&mut self, run: &mut SupervisedRun, hook: Ticket, agent: &Agent, call: &WaitingCall) -> Enforcement {
        let objections = self.rules.check(run.team, call.attempt(agent));
        if let Some(Objection::Refuse(breach)) = objections.iter().find(|found| matches!(found, Objection::Refuse(_))) {
            self.refusing.insert(hook, (breach.clone(), agent.id.clone(), call.id.clone()));
            return Enforcement::Refused(format!("crew's rule {}: {}", breach.rule.name(), breach.advice.trim()));
        }
        for objection in &objections {
            match objection {
                Objection::Ask(breach) => {
                    ask_about(run, breach, Some(call));
                    return Enforcement::Asked;
                }
                Objection::Warn(breach) | Objection::Refuse(breach) => self.warn(run, breach, &call.id),
            }
        }
        Enforcement::Allowed
    }

    pub fn hook_ended(&mut self, run: &mut SupervisedRun, hook: Ticket, answered: bool) {
        if let Some((breach, agent, call)) = self.refusing.remove(&hook) {
            put_on_record(run, &breach, &agent, &call, answered);
        }
    }

    pub fn raise_standing_breaches(&mut self, run: &mut SupervisedRun) {
        let objections = contain(|| self.rules.standing(run.team)).unwrap_or_else(|fault| {
            Self::tell_of_fault(run, &fault);
            Vec::new()
        });
        for objection in objections {
            match objection {
                // Raised once: the calls that it holds raise it again if it has lapsed.
                Objection::Ask(breach) if self.is_news(&breach) => ask_about(run, &breach, None),
                Objection::Warn(breach) => self.warn(run, &breach, &breach.scope.as_str().into()),
                Objection::Ask(_) | Objection::Refuse(_) => {}
            }
        }
    }

    /// What the lead is told of a consensus table that it has just written wrongly.
    pub fn advice_after_call(&mut self, run: &mut SupervisedRun, agent: &AgentId, call: &CallId) -> Option<String> {
        if !agent.is_lead() {
            return None;
        }
        match self.rules.consensus(run.team)? {
            Objection::Warn(breach) => self.warn(run, &breach, call),
            Objection::Refuse(breach) if self.is_news(&breach) => {
                put_on_record(run, &breach, agent, call, true);
                return Some(breach.advice);
            }
            Objection::Refuse(_) | Objection::Ask(_) => {}
        }
        None
    }

    pub fn tell_of_fault(run: &mut SupervisedRun, fault: &Bug) {
        const ABOUT: &str = "The rules";
        if run.team.problems().all(|(about, _)| about != ABOUT) {
            run.record(Fact::problem(ABOUT, format!("could not be applied: {fault}")));
        }
    }

    fn warn(&mut self, run: &mut SupervisedRun, breach: &Breach, call: &CallId) {
        if self.is_news(breach) {
            put_on_record(run, breach, &breach.agent, call, false);
        }
    }

    /// It is true once for each rule and scope.
    fn is_news(&mut self, breach: &Breach) -> bool {
        self.mentioned.insert((breach.rule, breach.scope.clone()))
    }
}

fn ask_about(run: &mut SupervisedRun, breach: &Breach, call: Option<&WaitingCall>) {
    if !run
        .is_asking(|ask| matches!(ask, Ask::Rule { rule, scope, .. } if *rule == breach.rule && *scope == breach.scope))
    {
        // A breach with options is about a task, and outlasts any one call.
        let call = call.filter(|_| breach.rule.options().is_empty());
        let ask = breach.ask(call.and_then(|call| call.preview.as_deref()));
        run.ask(breach.agent.clone(), call.map(|call| call.id.clone()), ask);
    }
}

fn put_on_record(run: &mut SupervisedRun, breach: &Breach, agent: &AgentId, call: &CallId, refused: bool) {
    let (agent, call, rule, text) = (agent.clone(), call.clone(), breach.rule, breach.summary.clone());
    run.record(Fact::Ruled { agent, call, rule, text, refused });
}
