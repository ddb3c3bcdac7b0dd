//! Gets the user's words to an agent by the quickest way that works, exactly once.
//!
//! Claude Code gives a busy teammate its mail only when its turn ends. So a message for a busy agent waits here
//! for that agent's next hook, and goes by the bridge or the mailbox only if the turn ends first.

use std::collections::HashMap;

use serde_json::Value;

use super::{SentCommand, Step, Supervisor, address};
use crate::claude::bridge::BridgeCommand;
use crate::claude::hooks::{carry_on, tell};
use crate::claude::link::listener::Ticket;
use crate::claude::plugin::team_settings;
use crate::model::{
    Agent, AgentId, AgentKind, AgentState, CallId, Delivery, Fact, MessageId, Team, Time, Turn, as_from_user,
};
use crate::policy::rules::Objection;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    waiting: Vec<PendingMessage>,
    /// Handed to a hook that has not yet been seen to take them.
    with_hooks: HashMap<Ticket, Vec<PendingMessage>>,
    /// When each agent last had a held call refused with the user's words.
    objected: HashMap<AgentId, Time>,
}

#[derive(Debug)]
struct PendingMessage {
    id: MessageId,
    to: AgentId,
    text: String,
    /// Whether it has waited for a hook of the turn that its agent was in.
    met_turn: bool,
    /// It was written while its agent was paused, so it may object to what the agent is about to do.
    objects: bool,
    /// False if it is to wait until its agent has work again.
    wakes: bool,
}

impl Supervisor {
    pub(super) fn queue_message(&mut self, team: &Team, to: AgentId, text: String) -> MessageId {
        let id = MessageId::from(self.new_id());
        self.record(Fact::Told { id: id.clone(), to: to.clone(), text: text.clone() });
        let objects = team.agent(&to).is_some_and(|agent| team.is_paused(agent));
        self.outbox.waiting.push(PendingMessage { id: id.clone(), to, text, met_turn: false, objects, wakes: true });
        id
    }

    /// News of an undo. It refuses a call that was thought out before it, and starts no agent that has ended.
    pub(super) fn queue_news(&mut self, team: &Team, to: &AgentId, text: String) {
        let Some(agent) = team.agent(to).filter(|agent| !self.reach.has_lost(agent)) else { return };
        let wakes = (to.is_lead() || agent.can_be_stopped()) && !self.stops.covers(to);
        let (id, objects) = (MessageId::from(self.new_id()), self.being_undone.contains(to) && agent.is_in_turn());
        // Until it is heard, one that waits is no message on its way.
        if wakes {
            self.record(Fact::Told { id: id.clone(), to: to.clone(), text: text.clone() });
        }
        self.outbox.waiting.push(PendingMessage { id, to: to.clone(), text, met_turn: false, objects, wakes });
    }

    /// Tells the lead what the user did to another agent. Unless it `wakes`, that waits for the lead's next turn.
    pub(super) fn tell_lead(&mut self, team: &Team, text: String, wakes: bool) {
        let (id, to) = (MessageId::from(self.new_id()), AgentId::lead());
        if wakes && self.reach.bridge && !self.stops.covers(&to) {
            self.queue_message(team, to, text);
        } else if self.reach.hooks {
            self.outbox.waiting.push(PendingMessage { id, to, text, met_turn: false, objects: false, wakes: false });
        }
    }

    /// A message would start the agent again.
    pub(super) fn withdraw_messages(&mut self, to: &AgentId) {
        for letter in self.outbox.waiting.extract_if(.., |letter| letter.to == *to).collect::<Vec<_>>() {
            self.message_sent(letter.id, Some("it was stopped first".into()), false);
        }
    }

    fn has_objection(&self, to: &AgentId) -> bool {
        self.outbox.waiting.iter().any(|letter| letter.objects && letter.to == *to)
    }

    /// Gives a hook all that waits for its agent, as one text.
    pub(super) fn hand_to_hook(&mut self, ticket: Ticket, agent: &AgentId) -> Option<String> {
        let letters: Vec<PendingMessage> = self.outbox.waiting.extract_if(.., |letter| letter.to == *agent).collect();
        let texts: Vec<String> = letters.iter().map(|letter| as_from_user(&letter.id, &letter.text)).collect();
        (!letters.is_empty()).then(|| {
            self.outbox.with_hooks.insert(ticket, letters);
            texts.join("\n\n")
        })
    }

    pub(super) fn outbox_hook_ended(&mut self, ticket: Ticket, answered: bool) {
        for letter in self.outbox.with_hooks.remove(&ticket).unwrap_or_default() {
            if answered { self.message_sent(letter.id, None, true) } else { self.outbox.waiting.push(letter) }
        }
    }

    /// What to add to a tool's result.
    pub(super) fn speak(
        &mut self,
        team: &Team,
        ticket: Ticket,
        agent: &AgentId,
        event: &str,
        call: &CallId,
    ) -> Option<Value> {
        let objects = self.has_objection(agent) || team.agent(agent).is_some_and(|agent| team.is_paused(agent));
        let mut texts: Vec<String> = self.hand_to_hook(ticket, agent).into_iter().collect();
        // The rest of this batch of calls was asked for before the message, and would run on resuming.
        if objects && !texts.is_empty() {
            self.outbox.objected.insert(agent.clone(), team.latest());
        }
        match agent.is_lead().then(|| self.rules.consensus(team)).flatten() {
            Some(Objection::Warn(breach)) => self.warn(&breach, call),
            Some(Objection::Refuse(breach)) if self.mentioned.insert((breach.rule, breach.scope.clone())) => {
                self.put_on_record(&breach, agent, call, true);
                texts.push(breach.advice);
            }
            _ => {}
        }
        (!texts.is_empty()).then(|| tell(event, &texts.join("\n\n")))
    }

    /// What to add to a prompt. The team workflow gets its settings from here, so it never has to parse them.
    pub(super) fn preface(&mut self, team: &Team, ticket: Ticket, agent: &AgentId, starts_team: bool) -> Option<Value> {
        let (evidence, role) = (team.evidence(), team.agent(agent).and_then(Agent::role));
        let is_workflow = starts_team || evidence.always_on || role == Some("crew:tech-lead");
        let settings = (self.workflows && agent.is_lead() && is_workflow)
            .then(|| team_settings(&evidence.config, evidence.always_on));
        let texts: Vec<String> = self.hand_to_hook(ticket, agent).into_iter().chain(settings).collect();
        (!texts.is_empty()).then(|| tell("UserPromptSubmit", &texts.join("\n\n")))
    }

    /// Without the bridge, the end of its turn is the last chance to reach an agent that has no mailbox.
    pub(super) fn keep_going(&mut self, team: &Team, ticket: Ticket, id: &AgentId) -> Option<Value> {
        team.agent(id).filter(|agent| !self.reach.bridge && self.mailbox(team, agent).is_none())?;
        let text = self.hand_to_hook(ticket, id)?;
        self.record(Fact::Turn { agent: id.clone(), turn: Turn::Began });
        Some(carry_on(&text))
    }

    /// Why a call must not run: the user wrote to its agent while it was held, and may have objected to it.
    pub(super) fn objection(
        &mut self,
        team: &Team,
        ticket: Ticket,
        agent: &Agent,
        call: &CallId,
        is_held: bool,
    ) -> Option<String> {
        const NOT_RUN: &str = "This call did not run, because the user wrote to you while it was held.";
        if (is_held || self.has_objection(&agent.id))
            && let Some(text) = self.hand_to_hook(ticket, &agent.id)
        {
            self.outbox.objected.insert(agent.id.clone(), team.latest());
            return Some(format!("{NOT_RUN}\n\n{text}"));
        }
        // The model asked for the rest of that batch before it could read the message.
        let objected = *self.outbox.objected.get(&agent.id)?;
        agent.running_calls().any(|(began, id, _)| id == call && began < objected).then(|| NOT_RUN.to_owned())
    }

    pub(super) fn send_messages(&mut self, team: &Team) {
        for letter in std::mem::take(&mut self.outbox.waiting) {
            let Some(agent) = team.agent(&letter.to) else { continue };
            let is_under_way = agent.state.is_busy()
                && (agent.is_in_turn() || (agent.state == AgentState::Starting && !agent.id.is_lead()));
            let (id, text) = (letter.id.clone(), as_from_user(&letter.id, &letter.text));
            if !letter.wakes {
                self.outbox.waiting.push(letter);
            } else if self.reach.has_lost(agent) {
                self.message_sent(id, Some(format!("{} has left the team", agent.label)), false);
            } else if is_under_way && self.reach.hooks {
                self.outbox.waiting.push(PendingMessage { met_turn: true, ..letter });
            } else if self.reach.bridge && agent.id.is_lead() {
                self.command(
                    &BridgeCommand::Prompt { text: letter.text },
                    SentCommand::Message { id, proves_delivery: true, otherwise: None },
                );
            } else if self.reach.bridge {
                // After Esc in the lead's turn, Claude Code refuses this until the lead is prompted again.
                let post = |(team, member)| Step::Post { id: id.clone(), team, member, text: text.clone() }.into();
                let otherwise = self.mailbox(team, agent).map(post);
                let errand = SentCommand::Message { id, proves_delivery: false, otherwise };
                self.command(&BridgeCommand::Send { agent: address(agent), text }, errand);
            } else if let Some((team, member)) = self.mailbox(team, agent) {
                self.steps.push(Step::Post { id, team, member, text });
            } else if (agent.id.is_lead() && self.reach.hooks) || (letter.met_turn && agent.state == AgentState::Done) {
                // The lead's goes along with the user's next prompt. A transcript can end before the turn's last hook.
                self.outbox.waiting.push(letter);
            } else {
                self.message_sent(id, Some(format!("{} has no mailbox, and there is no bridge", agent.label)), false);
            }
        }
    }

    fn mailbox(&self, team: &Team, agent: &Agent) -> Option<(String, String)> {
        let member = match agent.kind {
            // A lead reads its mail only once it has a teammate.
            AgentKind::Lead if self.reach.hooks && team.agents().all(|member| member.kind != AgentKind::Teammate) => {
                return None;
            }
            AgentKind::Lead => "team-lead",
            AgentKind::Teammate => agent.given_name()?,
            AgentKind::Subagent => return None,
        };
        Some((self.reach.mailboxes.clone()?, member.into()))
    }

    /// Unless it `proves_delivery`, a success leaves the message queued until it is seen in the agent's input.
    pub fn message_sent(&mut self, id: MessageId, error: Option<String>, proves_delivery: bool) {
        match error {
            Some(reason) => {
                self.notice(format!("Not delivered: {reason}"));
                self.record(Fact::Delivery { id, delivery: Delivery::Failed { reason } });
            }
            None if proves_delivery => self.record(Fact::Delivery { id, delivery: Delivery::Delivered }),
            None => {}
        }
    }
}
