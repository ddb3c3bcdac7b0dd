//! The gate before every tool call: stops, then pauses, then proofs and rules.

use std::collections::BTreeMap;

use super::enforcer::{Enforcement, Enforcer};
use super::holding::Holding;
use super::outbox::Outbox;
use super::proofs::Proofs;
use super::steps::{Step, SupervisedRun};
use super::stops::Stops;
use crate::base::fault::contain;
use crate::evidence::WeighedTeam;
use crate::model::{Agent, AgentId, Ask, CallId, Detail, Fact, Rule, Time, ToolCall, Turn};
use crate::policy::exchange::{HookAnswer, Reply, Ticket};
use crate::policy::rules::{Attempt, Intent, completed_by, is_work_on};

const STOPPED: &str = "The user stopped this agent.";

#[derive(Debug, Default)]
pub(super) struct Gate {
    calls: BTreeMap<Ticket, WaitingCall>,
    /// Whether the mod was to report the results of commands, in place of a hook.
    pub expects_bridge: bool,
}

/// The parts that have a say in a call.
pub(super) struct Gatekeepers<'a> {
    pub holding: &'a Holding,
    pub stops: &'a Stops,
    pub proofs: &'a Proofs,
    pub enforcer: &'a mut Enforcer,
    pub outbox: &'a mut Outbox,
}

#[derive(Debug)]
pub(super) struct WaitingCall {
    agent: AgentId,
    pub id: CallId,
    arrived: Time,
    intent: Intent,
    pub preview: Option<Box<Detail>>,
    is_held: bool,
    awaits_proof: bool,
}

enum GateDecision {
    Run,
    Hold,
    /// It is not for the user to let it go.
    AwaitProof,
    Answer(HookAnswer),
}

impl WaitingCall {
    pub fn new(agent: AgentId, id: CallId, arrived: Time, intent: Intent, preview: Option<Box<Detail>>) -> Self {
        Self { agent, id, arrived, intent, preview, is_held: false, awaits_proof: false }
    }

    pub fn attempt<'a>(&'a self, agent: &'a Agent) -> Attempt<'a> {
        Attempt { agent, began: self.arrived, intent: &self.intent }
    }

    fn only_reads(&self, team: &WeighedTeam) -> bool {
        let call = team.agent(&self.agent).and_then(|agent| agent.activity.call(&self.id)?.what.as_ref());
        call.is_some_and(|call| ToolCall::READERS.contains(&call.tool.as_str()))
    }

    fn release(&self, run: &mut SupervisedRun) {
        if self.is_held {
            run.record(Fact::Held { agent: self.agent.clone(), call: self.id.clone(), held: false });
        }
    }
}

impl Gate {
    pub fn new(expects_bridge: bool) -> Self {
        Self { expects_bridge, ..Self::default() }
    }

    pub fn admit(&mut self, hook: Ticket, call: WaitingCall) {
        self.calls.insert(hook, call);
    }

    pub fn hook_ended(&mut self, run: &mut SupervisedRun, hook: Ticket) {
        if let Some(call) = self.calls.remove(&hook) {
            call.release(run);
        }
    }

    /// The agents that have a call waiting.
    pub fn callers<'a>(&self, team: &'a WeighedTeam) -> impl Iterator<Item = &'a Agent> {
        self.calls.values().filter_map(|call| team.agent(&call.agent))
    }

    /// Whether a call that would complete a task is waiting.
    pub fn has_completion(&self) -> bool {
        self.calls.values().any(|call| matches!(call.intent, Intent::Complete(_)))
    }

    /// Whether a call is waiting that will carry this work on by itself once it is let go.
    pub fn has_work_on(&self, team: &WeighedTeam, subject: &str) -> bool {
        self.calls
            .values()
            .any(|call| team.agent(&call.agent).is_some_and(|agent| is_work_on(team, call.attempt(agent), subject)))
    }

    pub fn review(&mut self, run: &mut SupervisedRun, keepers: &mut Gatekeepers) {
        for (hook, mut call) in std::mem::take(&mut self.calls) {
            let decision = match run.team.agent(&call.agent) {
                // A bug that one call meets must neither lose the others nor free it.
                Some(agent) => contain(|| keepers.decide(run, hook, agent, &call)).unwrap_or_else(|fault| {
                    Enforcer::tell_of_fault(run, &fault);
                    keepers.decide_after_fault(run.team, agent, &call)
                }),
                None if run.team.all_are_paused() || keepers.holding.has_team_waiting() => GateDecision::Hold,
                None => GateDecision::Run,
            };
            let answer = match decision {
                GateDecision::Answer(answer) => answer,
                // No hook follows the result of a read, nor of a command if the mod is missing after all.
                GateDecision::Run if self.expects_bridge && (!run.reach.bridge || call.only_reads(run.team)) => {
                    HookAnswer::telling(keepers.outbox.hand_over(hook, &call.agent))
                }
                GateDecision::Run => HookAnswer::Nothing,
                GateDecision::AwaitProof => {
                    if !std::mem::replace(&mut call.awaits_proof, true) {
                        run.take(Step::Reply(hook, Reply::Hold));
                    }
                    self.calls.insert(hook, call);
                    continue;
                }
                GateDecision::Hold => {
                    if !std::mem::replace(&mut call.is_held, true) {
                        run.take(Step::Reply(hook, Reply::Hold));
                        run.record(Fact::Held { agent: call.agent.clone(), call: call.id.clone(), held: true });
                    }
                    self.calls.insert(hook, call);
                    continue;
                }
            };
            call.release(run);
            run.answer(hook, answer);
        }
    }
}

impl Gatekeepers<'_> {
    fn decide(&mut self, run: &mut SupervisedRun, hook: Ticket, agent: &Agent, call: &WaitingCall) -> GateDecision {
        let team = run.team;
        if agent.is_stopping() && run.reach.bridge {
            return GateDecision::Hold;
        }
        if agent.is_stopping() || team.is_kept_stopped(agent) {
            run.record(Fact::Turn { agent: agent.id.clone(), turn: Turn::Stopped });
            return GateDecision::Answer(HookAnswer::Halt(STOPPED.into()));
        }
        if agent.turns.stopped_at() > Some(call.arrived) {
            return GateDecision::Answer(HookAnswer::Halt(STOPPED.into()));
        }
        let must_wait = self.holding.covers(team, agent);
        if let Some(reason) = self.outbox.objection(team, hook, agent, &call.id, must_wait || call.is_held) {
            return GateDecision::Answer(HookAnswer::Refuse(reason));
        }
        if must_wait {
            return GateDecision::Hold;
        }
        if let Some(reason) = self.stops.objection(run, agent, &call.intent) {
            return self.refuse(hook, agent, reason);
        }
        if !self.enforcer.rules.is_relaxed(Rule::DoneNeedsProof)
            && completed_by(team, &call.intent)
                .into_iter()
                .any(|(goal, task)| self.proofs.keep_waiting(team, goal, task))
        {
            return GateDecision::AwaitProof;
        }
        match self.enforcer.check(run, hook, agent, call) {
            Enforcement::Allowed => GateDecision::Run,
            Enforcement::Asked => GateDecision::Hold,
            Enforcement::Refused(reason) => self.refuse(hook, agent, reason),
        }
    }

    /// A refused call has no result for a message to go along with.
    fn refuse(&mut self, hook: Ticket, agent: &Agent, reason: String) -> GateDecision {
        GateDecision::Answer(HookAnswer::Refuse(match self.outbox.hand_over(hook, &agent.id) {
            Some(messages) => format!("{reason}\n\n{messages}"),
            None => reason,
        }))
    }

    fn decide_after_fault(&self, team: &WeighedTeam, agent: &Agent, call: &WaitingCall) -> GateDecision {
        let is_asked_about = call.is_held && team.queue().iter().any(|open| matches!(open.ask, Ask::Rule { .. }));
        let is_stopped = agent.is_stopping() || team.is_kept_stopped(agent);
        if is_stopped || is_asked_about || call.awaits_proof || self.holding.covers(team, agent) {
            GateDecision::Hold
        } else if self.enforcer.rules.are_in_force(team) && call.intent != Intent::Other {
            GateDecision::Answer(HookAnswer::Refuse(
                "crew could not apply its rules to this call, so it did not run.".into(),
            ))
        } else {
            GateDecision::Run
        }
    }
}
