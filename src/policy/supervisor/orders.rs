//! What a person or a script can ask for. Each order is checked here, whoever gave it, and has a result.

use super::clerk::Clerk;
use super::gate::Gate;
use super::holding::Holding;
use super::outbox::Outbox;
use super::permissions::Permissions;
use super::recovery::Recovery;
use super::steps::{Step, SupervisedRun};
use super::stops::Stops;
use super::{Proofs, Supervisor};
use crate::base::text::one_line;
use crate::evidence::{SPRINT, WeighedTeam};
use crate::model::{
    Agent, AgentId, AgentState, Answer, Ask, Choice, Fact, MessageId, RequestId, Reserve, Rule, Settlement, Snag,
    SnagKind, Time,
};
use crate::policy::exchange::AgentCommand;
use crate::policy::rules::{subject_of_loop, working_on};

/// In bytes. Anything longer belongs in a file that the message names.
pub const LONGEST_MESSAGE: usize = 8_000;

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
    /// Changes how much of the plan's limits is left for the user.
    Leave(Reserve),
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
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}

fn known<'a>(team: &'a WeighedTeam, id: &AgentId) -> Result<&'a Agent, Refusal> {
    team.agent(id).ok_or_else(|| Refusal(format!("there is no agent {id}")))
}

/// The parts that an order can set in motion.
struct Obeying<'a> {
    run: SupervisedRun<'a>,
    gate: &'a Gate,
    holding: &'a mut Holding,
    stops: &'a mut Stops,
    permissions: &'a mut Permissions,
    outbox: &'a mut Outbox,
    proofs: &'a mut Proofs,
    clerk: Option<&'a mut Clerk>,
    recovery: &'a mut Recovery,
}

impl Supervisor {
    pub fn order(&mut self, team: &WeighedTeam, now: Time, order: Order) -> Result<Receipt, Refusal> {
        if !team.is_live() {
            return refuse("this run has ended");
        }
        // A run that crew only watches wakes nobody by itself, so it has no tries to count.
        let mut uncounted = Recovery::default();
        Obeying {
            run: SupervisedRun::new(team, &self.reach, now, &mut self.agenda),
            gate: &self.gate,
            holding: &mut self.holding,
            stops: &mut self.stops,
            permissions: &mut self.permissions,
            outbox: &mut self.outbox,
            proofs: &mut self.proofs,
            clerk: self.clerk.as_mut(),
            recovery: self.watching.as_mut().map_or(&mut uncounted, |watching| &mut watching.recovery),
        }
        .obey(order)
    }
}

impl Obeying<'_> {
    fn obey(&mut self, order: Order) -> Result<Receipt, Refusal> {
        let (team, run) = (self.run.team, &mut self.run);
        match order {
            Order::Message { to, text } => self.message(known(team, &to)?, text),
            Order::Stop(agent) => self.stops.stop(run, self.outbox, known(team, &agent)?),
            Order::StopEveryone => self.stops.stop_everyone(run, self.outbox),
            Order::TryAgain(agent) => self.try_again(known(team, &agent)?),
            Order::Pause { .. } | Order::HangUp { .. } if !run.reach.hooks => {
                refuse("pausing needs Claude Code's hooks, which are off here")
            }
            Order::Pause { agent, paused } => {
                match &agent {
                    Some(agent) => _ = known(team, agent)?,
                    None if !paused && team.hung_up_at().is_some() => run.record(Fact::HungUp { paused }),
                    None => {}
                }
                run.record(Fact::Paused { agent, paused });
                Ok(Receipt::Done)
            }
            Order::HangUp { paused } => {
                run.record(Fact::HungUp { paused });
                Ok(Receipt::Done)
            }
            Order::Leave(reserve) => {
                self.holding.reserve = reserve;
                Ok(Receipt::Done)
            }
            Order::Prove(subject) => self.proofs.prove_or_cancel(run, subject.as_deref()),
            Order::Answer { id, digest, answer } => self.answer(id, &digest, answer),
        }
    }

    fn message(&mut self, to: &Agent, text: String) -> Result<Receipt, Refusal> {
        if text.trim().is_empty() {
            return refuse("the message is empty");
        }
        if text.len() > LONGEST_MESSAGE {
            return refuse(format!("the message is over {LONGEST_MESSAGE} bytes; put it in a file, and name the file"));
        }
        let run = &mut self.run;
        // A message that can't arrive frees nobody.
        if !run.reach.has_lost(to) {
            self.stops.user_wrote_to(run, &to.id);
        }
        if !to.id.is_lead() && !run.reach.has_lost(to) {
            let words = one_line(&text);
            self.outbox.tell_lead(
                run,
                format!("For your information, I have written to {} myself: {words}", to.name),
                false,
            );
        }
        Ok(Receipt::Sent(self.outbox.queue_for_user(run, &to.id, text)))
    }

    fn try_again(&mut self, agent: &Agent) -> Result<Receipt, Refusal> {
        if agent.state != AgentState::Failed {
            return refuse(format!("{} has not failed", agent.label));
        }
        self.stops.user_wrote_to(&mut self.run, &agent.id);
        Ok(Receipt::Sent(self.recovery.try_again(&mut self.run, self.outbox, agent)))
    }

    fn answer(&mut self, id: RequestId, digest: &str, answer: Answer) -> Result<Receipt, Refusal> {
        let team = self.run.team;
        // A request leaves the queue with its answer, so each gets one at most.
        let Some(request) = team.queue().iter().find(|request| request.id == id) else {
            return refuse(format!("nothing with the id {id} is waiting for an answer"));
        };
        if request.ask.digest() != digest {
            return refuse(format!("{id} is not what was shown, so the answer was not taken"));
        }
        if let Err(misfit) = request.ask.check(&answer) {
            return refuse(format!("that answer doesn't fit {id}: {misfit}"));
        }
        match (&request.ask, &answer) {
            (Ask::Rule { rule: Rule::Budget, .. }, Answer::Choose { choice, text }) => {
                self.budget_answered(*choice, text)?
            }
            (Ask::Rule { scope, .. }, Answer::Choose { choice, text }) => {
                self.fix_loop_answered(subject_of_loop(scope), *choice, text);
            }
            (Ask::Stuck(snag), Answer::Choose { choice, text }) => {
                self.snag_answered(known(team, &request.agent)?, snag, *choice, text)?;
            }
            _ => {
                if let Some(clerk) = &mut self.clerk {
                    clerk.answered(&mut self.run, &request.ask, &answer);
                }
                self.proofs.answered(&mut self.run, self.outbox, &request.ask, &answer);
                self.permissions.answered(&mut self.run, &id, &answer);
            }
        }
        self.run.record(Fact::Settled { id, settlement: Settlement::User(answer) });
        Ok(Receipt::Done)
    }

    fn budget_answered(&mut self, choice: Choice, amount: &str) -> Result<(), Refusal> {
        match &mut self.holding.budget {
            Some(budget) if choice == Choice::Raise => {
                budget.raise_to(amount).map_err(|error| Refusal(error.to_string()))?;
            }
            // Without hooks nobody can be stopped, and the answer only ends the question.
            _ if !self.run.reach.hooks && !self.run.reach.bridge => {}
            _ => _ = self.stops.stop_everyone(&mut self.run, self.outbox)?,
        }
        Ok(())
    }

    /// The lead runs the loop, so it is told whatever the user chose.
    fn fix_loop_answered(&mut self, subject: &str, choice: Choice, guidance: &str) {
        let (team, work) = (self.run.team, if subject == SPRINT { "the sprint" } else { subject });
        let word = match choice {
            Choice::Guide => format!("Give {work} one more fix round, and pass this guidance on: {guidance}"),
            Choice::Accept => format!("I accept {work} as it is, with its open failures. Do no more on it."),
            Choice::Stop => format!("Stop all work on {work}. Leave it unfinished."),
            Choice::OneMoreRound if !self.gate.has_work_on(team, subject) => format!("Give {work} one more fix round."),
            _ => return,
        };
        if choice == Choice::Stop && (self.run.reach.bridge || self.run.reach.hooks) {
            // The rule refuses all further work on it, so they need not be kept stopped.
            let workers: Vec<&AgentId> = working_on(team, subject).map(|agent| &agent.id).collect();
            let is_on_it = |agent: &&Agent| team.working_for(agent).any(|above| workers.contains(&&above.id));
            for agent in
                team.agents().rev().filter(is_on_it).filter(|agent| agent.is_in_turn() && agent.can_be_stopped())
            {
                self.stops.end(&mut self.run, agent);
                self.outbox.withdraw(&mut self.run, &agent.id);
            }
        }
        self.outbox.queue(&mut self.run, &AgentId::lead(), word);
    }

    fn snag_answered(&mut self, agent: &Agent, snag: &Snag, choice: Choice, text: &str) -> Result<(), Refusal> {
        match choice {
            Choice::Stop => _ = self.stops.stop(&mut self.run, self.outbox, agent)?,
            Choice::TryAgain => _ = self.try_again(agent)?,
            Choice::Tell => {
                self.message(agent, text.into())?;
                // Only the lead's turn can be ended without ending the agent.
                if snag.kind == SnagKind::Silence && agent.id.is_lead() && self.run.reach.bridge {
                    self.run.command(AgentCommand::Interrupt);
                }
            }
            Choice::CutShort => {
                let commands = agent.running_commands();
                let Some((_, call, _)) = commands.iter().find(|(_, call, _)| call.as_str() == snag.scope) else {
                    return refuse("that call is no command, so only stopping the agent ends it");
                };
                let words =
                    format!("I am ending the command that you were waiting for, because it seemed to hang. {text}");
                self.message(agent, words.trim().into())?;
                self.run.take(Step::EndCommand((*call).clone()));
            }
            _ => {}
        }
        Ok(())
    }
}
