//! What a person or a script can ask for. Each order is checked here, whoever gave it, and has a result.

use std::fmt;

use super::{Budget, SentCommand, Step, Supervisor, address};
use crate::base::text::clip_words;
use crate::claude::bridge::BridgeCommand;
use crate::claude::link::Reply;
use crate::model::{
    Agent, AgentId, AgentKind, AgentState, Answer, Ask, Choice, Fact, MessageId, RequestId, Rule, SPRINT, Settlement,
    Team, Turn,
};
use crate::policy::rules::{subject_of_loop, working_on};

/// In bytes. Anything longer belongs in a file that the message names.
pub const LONGEST_MESSAGE: usize = 8_000;
const QUOTED_TO_LEAD: usize = 500;

#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    Message {
        to: AgentId,
        text: String,
    },
    Stop(AgentId),
    StopEveryone,
    /// Has an agent that failed take up its work again.
    TryAgain(AgentId),
    /// One agent, or all of them.
    Pause {
        agent: Option<AgentId>,
        paused: bool,
    },
    /// Pauses everyone because the terminal has gone, or lifts that pause and no other.
    HangUp {
        paused: bool,
    },
    /// Proves a subject, or the lead's own work. While a proof is running, it cancels that instead.
    Prove(Option<String>),
    /// `digest` is the [`Ask::digest`] of what was shown.
    Answer {
        id: RequestId,
        digest: String,
        answer: Answer,
    },
}

/// What came of an order that was taken.
#[derive(Debug, Clone, PartialEq)]
pub enum Receipt {
    Done,
    /// It takes effect later than one would expect, as these words say.
    Delayed(String),
    /// The team's mail tells how the message fares.
    Sent(MessageId),
}

/// Why an order was not taken. Nothing has changed.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}

fn known<'a>(team: &'a Team, id: &AgentId) -> Result<&'a Agent, Refusal> {
    team.agent(id).ok_or_else(|| Refusal(format!("there is no agent {id}")))
}

impl Supervisor {
    pub fn order(&mut self, team: &Team, order: Order) -> Result<Receipt, Refusal> {
        if !team.is_live() {
            return refuse("this run has ended");
        }
        match order {
            Order::Message { to, text } => self.message(team, known(team, &to)?, text),
            Order::Stop(agent) => self.stop_and_tell_lead(team, known(team, &agent)?),
            Order::TryAgain(agent) => self.try_again(team, known(team, &agent)?),
            Order::StopEveryone => self.stop_everyone(team),
            Order::Pause { .. } | Order::HangUp { .. } if !self.reach.hooks => {
                refuse("pausing needs Claude Code's hooks, which are off here")
            }
            Order::Pause { agent, paused } => {
                match &agent {
                    Some(agent) => _ = known(team, agent)?,
                    None if !paused && team.hung_up_at().is_some() => self.record(Fact::HungUp { paused }),
                    None => {}
                }
                self.record(Fact::Paused { agent, paused });
                Ok(Receipt::Done)
            }
            Order::HangUp { paused } => {
                self.record(Fact::HungUp { paused });
                Ok(Receipt::Done)
            }
            Order::Prove(subject) => self.prove_or_cancel(team, subject.as_deref()),
            Order::Answer { id, digest, answer } => self.answer(team, id, &digest, answer),
        }
    }

    pub(super) fn message(&mut self, team: &Team, to: &Agent, text: String) -> Result<Receipt, Refusal> {
        if text.trim().is_empty() {
            return refuse("the message is empty");
        }
        if text.len() > LONGEST_MESSAGE {
            return refuse(format!("the message is over {LONGEST_MESSAGE} bytes; put it in a file, and name the file"));
        }
        self.stops.user_wrote_to(&to.id);
        if !to.id.is_lead() && !self.reach.has_lost(to) {
            let words = clip_words(&text, QUOTED_TO_LEAD);
            self.tell_lead(team, format!("For your information, I have written to {} myself: {words}", to.name), false);
        }
        Ok(Receipt::Sent(self.queue_message(team, to.id.clone(), text)))
    }

    fn answer(&mut self, team: &Team, id: RequestId, digest: &str, answer: Answer) -> Result<Receipt, Refusal> {
        // An escalation leaves the queue with its answer, so each gets one at most.
        let Some(escalation) = team.queue().iter().find(|escalation| escalation.id == id) else {
            return refuse(format!("nothing with the id {id} is waiting for an answer"));
        };
        if escalation.ask.digest() != digest {
            return refuse(format!("{id} is not what was shown, so the answer was not taken"));
        }
        if let Err(misfit) = escalation.ask.check(&answer) {
            return refuse(format!("that answer doesn't fit {id}: {misfit}"));
        }
        if let (Ask::Rule { rule, scope, .. }, Answer::Choose { choice, text }) = (&escalation.ask, &answer) {
            match (rule, choice) {
                (Rule::Budget, Choice::Raise) => self.raise_budget(text)?,
                (Rule::Budget, _) => _ = self.stop_everyone(team),
                _ => self.end_fix_loop(team, subject_of_loop(scope), *choice, text),
            }
        }
        if let (Ask::Stuck(snag), Answer::Choose { choice, text }) = (&escalation.ask, &answer) {
            self.snag_answered(team, known(team, &escalation.agent)?, snag, *choice, text)?;
        }
        self.proof_answered(team, &escalation.ask, &answer);
        if let Some((ticket, (_, request))) = self.requests.extract_if(.., |_, (asked, _)| *asked == id).next() {
            self.steps.push(Step::Reply(ticket, Reply::Done(request.reply(&answer))));
        }
        self.record(Fact::Settled { id, settlement: Settlement::User(answer) });
        Ok(Receipt::Done)
    }

    fn raise_budget(&mut self, amount: &str) -> Result<(), Refusal> {
        let raised: Budget = amount.parse().map_err(Refusal)?;
        let spent = self.budget.map(|budget| budget.spent).unwrap_or_default();
        if raised.limit <= spent {
            return refuse(format!("the new budget must be above the {spent} that is spent"));
        }
        self.budget = Some(raised);
        Ok(())
    }

    /// The lead runs the loop, so it is told whatever the user chose.
    fn end_fix_loop(&mut self, team: &Team, subject: &str, choice: Choice, guidance: &str) {
        let work = if subject == SPRINT { "the sprint" } else { subject };
        let word = match choice {
            Choice::Guide => format!("Give {work} one more fix round, and pass this guidance on: {guidance}"),
            Choice::Accept => format!("I accept {work} as it is, with its open failures. Do no more on it."),
            Choice::Stop => format!("Stop all work on {work}. Leave it unfinished."),
            Choice::OneMoreRound if !self.holds_work_on(team, subject) => format!("Give {work} one more fix round."),
            _ => return,
        };
        if choice == Choice::Stop {
            for agent in working_on(team, subject).filter(|agent| agent.is_in_turn()) {
                // The rule refuses its further calls, even if it can't be stopped.
                let _ = self.stop(agent);
            }
        }
        self.queue_message(team, AgentId::lead(), word);
    }

    fn stop_everyone(&mut self, team: &Team) -> Result<Receipt, Refusal> {
        if !self.reach.bridge && !self.reach.hooks {
            return refuse("crew can't stop agents without hooks; stop them in Claude Code");
        }
        self.stops.stop_everyone();
        self.withdraw_messages(&AgentId::lead());
        // Children first, so that no parent is left to start new ones.
        for agent in team.agents().rev().filter(|agent| agent.can_be_stopped()) {
            self.stop(agent)?;
        }
        Ok(self.stop_receipt("each agent"))
    }

    /// Claude Code tells the lead that it stopped a subagent itself, and of a teammate it tells nothing.
    pub(super) fn stop_and_tell_lead(&mut self, team: &Team, agent: &Agent) -> Result<Receipt, Refusal> {
        if agent.state == AgentState::Failed && !agent.can_be_stopped() {
            // Nothing of it is running, but crew would wake it.
            self.stops.stop(&agent.id);
            self.record(Fact::Turn { agent: agent.id.clone(), turn: Turn::Stopped });
            return Ok(Receipt::Done);
        }
        let receipt = self.stop(agent)?;
        if !agent.id.is_lead() {
            let text = format!("I have stopped {} myself. Don't start it again unless I ask you to.", agent.name);
            self.tell_lead(team, text, agent.kind == AgentKind::Teammate && agent.is_in_turn());
        }
        Ok(receipt)
    }

    fn stop(&mut self, agent: &Agent) -> Result<Receipt, Refusal> {
        if !agent.can_be_stopped() {
            return refuse(format!("{} is not running", agent.label));
        }
        if self.reach.bridge {
            let command = if agent.id.is_lead() {
                BridgeCommand::Interrupt
            } else {
                BridgeCommand::Stop { agent: address(agent) }
            };
            self.command(&command, SentCommand::Stop(agent.id.clone()));
        } else if !self.reach.hooks {
            return refuse(format!("crew can't stop {} without hooks; stop it in Claude Code", agent.label));
        }
        self.record(Fact::Stopping { agent: agent.id.clone(), stopping: true });
        // Stopping the lead only ends its turn, often so that it hears a message sooner.
        if !agent.id.is_lead() {
            self.stops.stop(&agent.id);
            self.withdraw_messages(&agent.id);
        }
        Ok(self.stop_receipt(&agent.name))
    }

    fn stop_receipt(&self, who: &str) -> Receipt {
        if self.reach.bridge {
            Receipt::Done
        } else {
            Receipt::Delayed(format!("Without the bridge, {who} stops at its next tool call"))
        }
    }
}
