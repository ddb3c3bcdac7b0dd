//! Stops agents, and keeps them stopped.
//!
//! Much can give a stopped agent another turn: a hand-back, a scheduled prompt, another agent's message. Only the
//! user's own words let it call a tool again, or let another agent be started in its place.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::outbox::Outbox;
use super::replacement::Newcomer;
use super::steps::{Step, SupervisedRun};
use super::{Receipt, Refusal};
use crate::model::{Agent, AgentId, AgentKind, AgentState, Fact, Time, Turn};
use crate::policy::exchange::{AgentCommand, CommandId};
use crate::policy::rules::Intent;

const PROMPT_FOLLOWS_ENTER_WITHIN: TimeDelta = TimeDelta::seconds(3);

#[derive(Debug, Default)]
pub(super) struct Stops {
    with_bridge: HashMap<CommandId, AgentId>,
    last_enter: Option<Time>,
    user_wrote_to_lead: Option<Time>,
}

impl Stops {
    /// Stops an agent and the subagents that do its work.
    pub fn stop(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, agent: &Agent) -> Result<Receipt, Refusal> {
        let team = run.team;
        let is_of_it = |other: &&Agent| team.working_for(other).any(|above| above.id == agent.id);
        // Children first, so that none is left without its parent for a moment.
        let running: Vec<&Agent> = team.agents().rev().filter(is_of_it).filter(|one| is_running(one)).collect();
        if running.is_empty() && agent.state != AgentState::Failed {
            return Err(Refusal(format!("{} is not running", agent.label)));
        }
        if !running.is_empty() && !run.reach.bridge && !run.reach.hooks {
            return Err(Refusal(format!("crew can't stop {} without hooks; stop it in Claude Code", agent.label)));
        }
        // The lead's turn is often ended so that it hears a message sooner.
        let is_to_listen = agent.id.is_lead() && outbox.has_message_for(&agent.id);
        if !is_to_listen {
            run.record(Fact::KeptStopped { agent: Some(agent.id.clone()), stopped: true });
            outbox.withdraw(run, &agent.id);
        }
        for one in &running {
            self.end(run, one);
            if one.id != agent.id {
                outbox.withdraw(run, &one.id);
            }
        }
        team.agents().filter(is_of_it).for_each(|one| end_leftovers(run, one));
        if !is_running(agent) && agent.state == AgentState::Failed {
            // Nothing of it is running, but crew would wake it.
            run.record(Fact::Turn { agent: agent.id.clone(), turn: Turn::Stopped });
            return Ok(Receipt::Done);
        }
        if !agent.id.is_lead() {
            // Claude Code tells the lead that it stopped a subagent itself, and of a teammate it tells nothing.
            let text = format!("I have stopped {} myself. Don't start it again unless I ask you to.", agent.name);
            outbox.tell_lead(run, text, agent.kind == AgentKind::Teammate && agent.state.is_busy());
        }
        Ok(receipt(run, &agent.name))
    }

    pub fn stop_everyone(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox) -> Result<Receipt, Refusal> {
        if !run.reach.bridge && !run.reach.hooks {
            return Err(Refusal("crew can't stop agents without hooks; stop them in Claude Code".into()));
        }
        self.last_enter = None;
        run.record(Fact::KeptStopped { agent: None, stopped: true });
        for agent in run.team.agents().rev() {
            outbox.withdraw(run, &agent.id);
            // An idle lead can have commands in the background still.
            if is_running(agent) || (agent.id.is_lead() && run.reach.bridge) {
                self.end(run, agent);
            }
            end_leftovers(run, agent);
        }
        Ok(receipt(run, "each agent"))
    }

    /// Ends an agent's work, or has the gate end it at its next call.
    pub fn end(&mut self, run: &mut SupervisedRun, agent: &Agent) {
        if run.reach.bridge {
            self.with_bridge.insert(run.command(AgentCommand::Stop(agent.id.clone())), agent.id.clone());
        } else if agent.state == AgentState::Working && agent.held_since().is_none() {
            for (_, call, _) in agent.running_commands() {
                run.take(Step::EndCommand(call.clone()));
            }
        }
        if agent.can_be_stopped() {
            run.record(Fact::Stopping { agent: agent.id.clone(), stopping: true });
        }
    }

    pub fn command_done(&mut self, run: &mut SupervisedRun, command: CommandId, error: Option<&str>) {
        let Some(agent) = self.with_bridge.remove(&command).and_then(|id| run.team.agent(&id)) else { return };
        let id = agent.id.clone();
        match error {
            // The commands that it was waiting for are gone.
            None if id.is_lead() && agent.state == AgentState::Waiting => {
                run.record(Fact::Turn { agent: id, turn: Turn::Stopped });
            }
            None if id.is_lead() => {}
            // A subagent that only waits for its own has ended already, as far as Claude Code is concerned.
            Some(_) if agent.kind == AgentKind::Subagent && !agent.is_in_turn() => {
                run.record(Fact::Turn { agent: id, turn: Turn::Stopped });
            }
            None => run.record(Fact::Turn { agent: id, turn: Turn::Stopped }),
            Some(error) => {
                run.notice(format!("Could not stop {} at once: {error}. It can call no tool", agent.label));
                run.record(Fact::Stopping { agent: id, stopping: false });
            }
        }
    }

    /// A stop that was on its way now takes effect at the next call.
    pub fn bridge_lost(&mut self) {
        self.with_bridge.clear();
    }

    /// Words to the lead free everyone, since they may ask it to set an agent to work again.
    pub fn user_wrote_to(&mut self, run: &mut SupervisedRun, to: &AgentId) {
        let team = run.team;
        if to.is_lead() {
            self.user_wrote_to_lead = Some(run.now);
            if team.all_are_kept_stopped() || team.stopped_by_name().next().is_some() {
                run.record(Fact::KeptStopped { agent: None, stopped: false });
            }
        } else if team.agent(to).is_some_and(|agent| team.is_kept_stopped(agent)) {
            run.record(Fact::KeptStopped { agent: Some(to.clone()), stopped: false });
        }
    }

    pub fn user_pressed_enter(&mut self, at: Time) {
        self.last_enter = Some(at);
    }

    /// Without the bridge, a prompt is known to be the user's by the key that sent it.
    pub fn lead_was_prompted(&mut self, run: &mut SupervisedRun, at: Time) {
        if self.last_enter.take().is_some_and(|entered| at - entered < PROMPT_FOLLOWS_ENTER_WITHIN) {
            self.user_wrote_to(run, &AgentId::lead());
        }
    }

    /// Why a call must not run, if it would start an agent in the place of one that the user has stopped or paused.
    pub fn objection(&self, run: &mut SupervisedRun, caller: &Agent, intent: &Intent) -> Option<String> {
        let Intent::Start { role, name, about } = intent else { return None };
        let newcomer = &Newcomer { role, name: name.as_deref(), about };
        let team = run.team;
        let hold_on = |agent: &Agent| match agent.state {
            _ if agent.id.is_lead() || agent.state == AgentState::Done => None,
            _ if team.is_kept_stopped(agent) => Some("stopped"),
            AgentState::Stopped => None,
            _ => (team.paused_since(agent) > self.user_wrote_to_lead).then_some("paused"),
        };
        let (held, hold) = team
            .agents()
            .filter_map(|agent| Some((agent, hold_on(agent)?)))
            .find(|(agent, _)| newcomer.takes_place_of(agent))?;
        let news =
            format!("crew kept {} from starting an agent in place of {}, which you {hold}", caller.label, held.label);
        run.notice(news.clone());
        run.put_in_history(&caller.id, news);
        Some(format!(
            "The user has {hold} {}, so no agent may be started in its place. Leave that work until the user asks for it.",
            held.name
        ))
    }
}

/// A lead whose turn is over can still have commands running.
fn is_running(agent: &Agent) -> bool {
    agent.can_be_stopped() || (agent.id.is_lead() && agent.state == AgentState::Waiting)
}

/// An agent that has finished can have commands in the background still. It stays finished, so no answer is awaited.
fn end_leftovers(run: &mut SupervisedRun, agent: &Agent) {
    let has_finished = !agent.id.is_lead() && !is_running(agent);
    if run.reach.bridge && has_finished && agent.activity.in_background().next().is_some() {
        run.command(AgentCommand::Stop(agent.id.clone()));
    }
}

fn receipt(run: &SupervisedRun, who: &str) -> Receipt {
    if run.reach.bridge {
        Receipt::Done
    } else {
        Receipt::Delayed(format!("Without the bridge, {who} stops at its next tool call"))
    }
}
