//! Gets the user's words to an agent by the quickest way that works, exactly once.
//!
//! Claude Code gives a busy teammate its mail only when its turn ends. So a message for a busy agent waits here
//! for that agent's next hook, and goes by the bridge or the mailbox only if the turn ends first.

use std::collections::HashMap;

use super::steps::{Step, SupervisedRun};
use crate::evidence::WeighedTeam;
use crate::model::{
    Agent, AgentId, AgentKind, AgentState, CallId, Delivery, Fact, MessageId, Time, Turn, as_from_user, prompt_digest,
};
use crate::policy::exchange::{AgentCommand, CommandId, Ticket};

#[derive(Debug, Default)]
pub(super) struct Outbox {
    waiting: Vec<PendingMessage>,
    /// Handed to a hook that has not yet been seen to take them.
    with_hooks: HashMap<Ticket, Vec<PendingMessage>>,
    with_bridge: HashMap<CommandId, BridgedMessage>,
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

#[derive(Debug)]
enum BridgedMessage {
    /// The command's success means that the lead has it.
    Prompt(MessageId),
    /// It counts as queued until it is seen in the agent's input. `otherwise` is the way to try if the bridge refuses.
    Sent { id: MessageId, otherwise: Option<Box<Step>> },
}

impl Outbox {
    /// For crew's own words.
    pub fn queue(&mut self, run: &mut SupervisedRun, to: &AgentId, text: String) -> MessageId {
        note_own_words(run, to, &text);
        self.queue_for_user(run, to, text)
    }

    pub fn queue_for_user(&mut self, run: &mut SupervisedRun, to: &AgentId, text: String) -> MessageId {
        let objects = run.team.agent(to).is_some_and(|agent| run.team.is_paused(agent));
        self.add(run, to, text, objects, true)
    }

    /// For words that are not about what the agent is going to do next.
    pub fn queue_unobjecting(&mut self, run: &mut SupervisedRun, to: &AgentId, text: String) {
        note_own_words(run, to, &text);
        self.add(run, to, text, false, true);
    }

    /// News starts no agent that has ended or was stopped. If it `objects`, it refuses a call that was thought out before it.
    pub fn queue_news(&mut self, run: &mut SupervisedRun, to: &AgentId, text: String, objects: bool) {
        let Some(agent) = run.team.agent(to).filter(|agent| !run.reach.has_lost(agent)) else { return };
        let wakes = (to.is_lead() || agent.can_be_stopped()) && !run.team.is_kept_stopped(agent);
        note_own_words(run, to, &text);
        self.add(run, to, text, objects && agent.is_in_turn(), wakes);
    }

    /// Tells the lead what the user did to another agent. Unless it `wakes`, that waits for the lead's next turn.
    pub fn tell_lead(&mut self, run: &mut SupervisedRun, text: String, wakes: bool) {
        if wakes && run.reach.bridge && !run.team.lead_is_kept_stopped() {
            self.queue(run, &AgentId::lead(), text);
        } else if run.reach.hooks {
            self.add(run, &AgentId::lead(), text, false, false);
        }
    }

    fn add(&mut self, run: &mut SupervisedRun, to: &AgentId, text: String, objects: bool, wakes: bool) -> MessageId {
        let id = MessageId::from(run.new_id());
        // Until it is heard, one that waits is no message on its way.
        if wakes {
            run.record(Fact::Told { id: id.clone(), to: to.clone(), text: text.clone() });
        }
        self.waiting.push(PendingMessage { id: id.clone(), to: to.clone(), text, met_turn: false, objects, wakes });
        id
    }

    pub fn has_message_for(&self, agent: &AgentId) -> bool {
        self.waiting.iter().any(|message| message.wakes && message.to == *agent)
    }

    /// A message would start the agent again.
    pub fn withdraw(&mut self, run: &mut SupervisedRun, to: &AgentId) {
        for message in self.waiting.extract_if(.., |message| message.wakes && message.to == *to) {
            fail(run, message.id, "it was stopped first".into());
        }
    }

    fn has_objection(&self, to: &AgentId) -> bool {
        self.waiting.iter().any(|message| message.objects && message.to == *to)
    }

    /// Gives a hook all that waits for its agent, as one text.
    pub fn hand_over(&mut self, hook: Ticket, agent: &AgentId) -> Option<String> {
        let messages: Vec<PendingMessage> = self.waiting.extract_if(.., |message| message.to == *agent).collect();
        if messages.is_empty() {
            return None;
        }
        let texts: Vec<String> = messages.iter().map(|message| as_from_user(&message.id, &message.text)).collect();
        self.with_hooks.insert(hook, messages);
        Some(texts.join("\n\n"))
    }

    pub fn hand_over_after_call(&mut self, run: &SupervisedRun, hook: Ticket, agent: &AgentId) -> Option<String> {
        let objects = self.has_objection(agent) || run.team.agent(agent).is_some_and(|agent| run.team.is_paused(agent));
        let text = self.hand_over(hook, agent)?;
        // The rest of this batch of calls was asked for before the message, and would run on resuming.
        if objects {
            self.objected.insert(agent.clone(), run.team.latest());
        }
        Some(text)
    }

    /// Without the bridge, the end of its turn is the last chance to reach an agent that has no mailbox.
    pub fn hand_over_at_turns_end(&mut self, run: &mut SupervisedRun, hook: Ticket, id: &AgentId) -> Option<String> {
        let agent = run.team.agent(id)?;
        if run.reach.bridge || mailbox(run, agent).is_some() || run.team.is_kept_stopped(agent) {
            return None;
        }
        let text = self.hand_over(hook, id)?;
        run.record(Fact::Turn { agent: id.clone(), turn: Turn::Began });
        Some(text)
    }

    pub fn hook_ended(&mut self, run: &mut SupervisedRun, hook: Ticket, answered: bool) {
        for message in self.with_hooks.remove(&hook).unwrap_or_default() {
            if answered { delivered(run, message.id) } else { self.waiting.push(message) }
        }
    }

    /// Why a call must not run: the user wrote to its agent while it was held, and may have objected to it.
    pub fn objection(
        &mut self,
        team: &WeighedTeam,
        hook: Ticket,
        agent: &Agent,
        call: &CallId,
        is_held: bool,
    ) -> Option<String> {
        const NOT_RUN: &str = "This call did not run, because the user wrote to you while it was held.";
        if (is_held || self.has_objection(&agent.id))
            && let Some(text) = self.hand_over(hook, &agent.id)
        {
            self.objected.insert(agent.id.clone(), team.latest());
            return Some(format!("{NOT_RUN}\n\n{text}"));
        }
        // The model asked for the rest of that batch before it could read the message.
        let objected = *self.objected.get(&agent.id)?;
        agent.running_calls().any(|(began, id, _)| id == call && began < objected).then(|| NOT_RUN.to_owned())
    }

    /// Sends whatever no hook is going to take.
    pub fn send(&mut self, run: &mut SupervisedRun) {
        let reach = run.reach;
        for message in std::mem::take(&mut self.waiting) {
            let Some(agent) = run.team.agent(&message.to) else { continue };
            let is_under_way = agent.state.is_busy()
                && (agent.is_in_turn() || (agent.state == AgentState::Starting && !agent.id.is_lead()));
            let (id, text) = (message.id.clone(), as_from_user(&message.id, &message.text));
            let post = |(team, member)| Step::Post { id: id.clone(), team, member, text: text.clone() };
            if !message.wakes {
                self.waiting.push(message);
            } else if reach.has_lost(agent) {
                fail(run, id, format!("{} has left the team", agent.label));
            } else if is_under_way && reach.hooks {
                self.waiting.push(PendingMessage { met_turn: true, ..message });
            } else if reach.bridge && agent.id.is_lead() {
                self.with_bridge.insert(run.command(AgentCommand::Prompt(message.text)), BridgedMessage::Prompt(id));
            } else if reach.bridge {
                // After Esc in the lead's turn, Claude Code refuses this until the lead is prompted again.
                let otherwise = mailbox(run, agent).map(post).map(Box::new);
                let command = run.command(AgentCommand::Send { to: message.to, text });
                self.with_bridge.insert(command, BridgedMessage::Sent { id, otherwise });
            } else if let Some(mailbox) = mailbox(run, agent) {
                run.take(post(mailbox));
            } else if (agent.id.is_lead() && reach.hooks) || (message.met_turn && agent.state == AgentState::Done) {
                // The lead's goes along with the user's next prompt. A transcript can end before the turn's last hook.
                self.waiting.push(message);
            } else {
                fail(run, id, format!("{} has no mailbox, and there is no bridge", agent.label));
            }
        }
    }

    pub fn command_done(&mut self, run: &mut SupervisedRun, command: CommandId, error: Option<String>) {
        match (self.with_bridge.remove(&command), error) {
            (Some(BridgedMessage::Sent { otherwise: Some(step), .. }), Some(_)) => run.take(*step),
            (Some(BridgedMessage::Sent { id, .. } | BridgedMessage::Prompt(id)), Some(error)) => fail(run, id, error),
            (Some(BridgedMessage::Prompt(id)), None) => delivered(run, id),
            (Some(BridgedMessage::Sent { .. }), None) | (None, _) => {}
        }
    }

    /// What was on its way may or may not have arrived.
    pub fn bridge_lost(&mut self, run: &mut SupervisedRun) {
        for (_, BridgedMessage::Sent { id, .. } | BridgedMessage::Prompt(id)) in self.with_bridge.drain() {
            fail(run, id, "the bridge died before it confirmed".into());
        }
    }
}

/// The team, and the member unless it is the lead.
fn mailbox(run: &SupervisedRun, agent: &Agent) -> Option<(String, Option<String>)> {
    let has_teammate = || run.team.agents().any(|member| member.kind == AgentKind::Teammate);
    let member = match agent.kind {
        // A lead reads its mail only once it has a teammate.
        AgentKind::Lead if run.reach.hooks && !has_teammate() => return None,
        AgentKind::Lead => None,
        AgentKind::Teammate => Some(agent.given_name()?.into()),
        AgentKind::Subagent => return None,
    };
    Some((run.reach.mailboxes.clone()?, member))
}

fn delivered(run: &mut SupervisedRun, id: MessageId) {
    run.record(Fact::Delivery { id, delivery: Delivery::Delivered });
}

/// The lead gets them as a prompt, which its transcript doesn't tell from the user's.
fn note_own_words(run: &mut SupervisedRun, to: &AgentId, text: &str) {
    if to.is_lead() {
        run.record(Fact::CrewPrompted { digest: prompt_digest(text) });
    }
}

pub(super) fn fail(run: &mut SupervisedRun, id: MessageId, reason: String) {
    run.notice(format!("Not delivered: {reason}"));
    give_up(run, id, reason);
}

pub(super) fn give_up(run: &mut SupervisedRun, id: MessageId, reason: String) {
    run.record(Fact::Delivery { id, delivery: Delivery::Failed { reason } });
}
