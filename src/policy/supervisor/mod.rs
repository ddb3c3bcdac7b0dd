//! Decides what each waiting hook is told, and turns the user's orders into commands. No I/O and no clock.
//!
//! Nothing here reacts to an edge. After any change, [`Supervisor::review`] looks at all that is waiting and at the
//! team as it now stands, so no order of events can leave a call held or a message unsent.
//!
//! Each part owns its state and has a file of its own. The supervisor only passes things between them.

mod approved;
mod briefing;
mod budget;
mod clerk;
mod enforcer;
mod gate;
mod holding;
mod orders;
mod outbox;
mod permissions;
mod proofs;
mod recovery;
mod replacement;
mod restart;
mod steps;
mod stops;
#[cfg(test)]
mod tests;
mod watching;
mod worktrees;

use std::collections::BTreeSet;
use std::path::PathBuf;

use clerk::Clerk;
pub use clerk::{FoundSettings, WorkflowSettings};
use enforcer::Enforcer;
use gate::{Gate, Gatekeepers, WaitingCall};
use holding::Holding;
pub use orders::{LONGEST_MESSAGE, Order, Receipt, Refusal};
use outbox::Outbox;
use permissions::Permissions;
pub use proofs::Proofs;
pub use restart::InFlight;
use restart::Restart;
pub use steps::Step;
use steps::{Agenda, SupervisedRun};
use stops::Stops;
use watching::Watching;
pub use worktrees::Readiness;

use crate::base::log::OrLog;
use crate::evidence::WeighedTeam;
use crate::model::scene::Reach;
use crate::model::{AgentId, Answer, Ask, Budget, Choice, MessageId, Reserve, Time};
use crate::policy::exchange::{CommandId, Holds, HookAnswer, Moment, Ticket};
use crate::policy::rules::Rules;
use crate::policy::watchdog::WatchdogSettings;

/// What the user's settings and command line ask of a run's supervisor.
#[derive(Debug, Default)]
pub struct Supervision {
    pub rules: Rules,
    /// There are none where crew's own workflows are not loaded.
    pub workflows: Option<WorkflowSettings>,
    /// Whether the mod is to report the results of quick tools, in place of a hook.
    pub expects_bridge: bool,
    pub budget: Option<Budget>,
    pub reserve: Reserve,
    /// Whether the run was cut off. Then no call runs until [`Supervisor::take_up`].
    pub is_restoring: bool,
    /// There is none in a run that crew only watches.
    pub watchdog: Option<WatchdogSettings>,
    pub proofs: Proofs,
}

#[derive(Debug, Default)]
pub struct Supervisor {
    pub reach: Reach,
    pub proofs: Proofs,
    agenda: Agenda,
    gate: Gate,
    enforcer: Enforcer,
    holding: Holding,
    stops: Stops,
    permissions: Permissions,
    outbox: Outbox,
    watching: Option<Watching>,
    clerk: Option<Clerk>,
}

impl Supervisor {
    /// `launch` is what the ids of this launch's requests and messages begin with.
    pub fn new(launch: &str, supervision: Supervision) -> Self {
        Self {
            proofs: supervision.proofs,
            agenda: Agenda::new(launch),
            gate: Gate::new(supervision.expects_bridge),
            enforcer: Enforcer::new(supervision.rules),
            holding: Holding::new(supervision.budget, supervision.reserve, supervision.is_restoring),
            watching: supervision.watchdog.map(Watching::new),
            clerk: supervision.workflows.map(Clerk::new),
            ..Self::default()
        }
    }

    /// What is to be done now. Carry it out, bring the team up to date, and ask again until there is nothing.
    pub fn review(&mut self, team: &WeighedTeam, now: Time) -> Vec<Step> {
        self.agenda.due = None;
        let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
        // What was decided since the last review has not reached the team yet.
        if !run.has_steps() && !matches!(self.holding.restart, Restart::ReadingPast) {
            self.holding.restart.review(run, &mut self.outbox, self.gate.expects_bridge);
            self.permissions.withdraw_lapsed(run);
            self.holding.review(run, &self.gate);
            self.enforcer.raise_standing_breaches(run);
            if let Some(clerk) = &mut self.clerk {
                clerk.review(run, &mut self.outbox, &self.proofs);
            }
            self.proofs.review(run, &mut self.outbox, self.gate.has_completion());
            if let Some(watching) = &mut self.watching {
                watching.review(run, &mut self.outbox, &self.gate, &self.holding, self.proofs.are_under_way());
            }
        }
        if !run.has_steps() {
            let keepers = &mut Gatekeepers {
                holding: &self.holding,
                stops: &self.stops,
                proofs: &self.proofs,
                enforcer: &mut self.enforcer,
                outbox: &mut self.outbox,
            };
            self.gate.review(run, keepers);
            self.outbox.send(run);
        }
        std::mem::take(&mut self.agenda.steps)
    }

    /// Goes on from where the run was cut off, with what the user had decided in it. `team` has its whole past.
    pub fn take_up(&mut self, team: &WeighedTeam, now: Time, in_flight: InFlight) {
        let decisions = team.requests.decisions().into_iter().filter(|(at, ..)| Some(*at) >= team.launched());
        for (_, request, answer) in decisions {
            match (&request.ask, answer, &mut self.holding.budget) {
                (_, Answer::Choose { choice: Choice::Raise, text }, Some(budget)) => {
                    budget.raise_to(text).or_log("raise the budget as it was raised before");
                }
                (Ask::Check { check, .. }, Answer::Allow, _) => self.proofs.approve(check.clone()),
                _ => {}
            }
        }
        self.holding.reserve = team.reserve().unwrap_or(self.holding.reserve);
        self.holding.restart = Restart::Due { in_flight, since: now };
    }

    /// Takes in a hook that came at this time. Its events must be in `team` already.
    pub fn hook(&mut self, team: &WeighedTeam, hook: Ticket, at: Time, moment: Option<Moment>) {
        self.reach.hooks = true;
        let run = &mut SupervisedRun::new(team, &self.reach, at, &mut self.agenda);
        let clerks_words = moment.as_ref().zip(self.clerk.as_mut()).and_then(|(moment, clerk)| clerk.hear(run, moment));
        let answer = match moment {
            Some(Moment::BeforeCall { agent, call, intent, preview }) => {
                return self.gate.admit(hook, WaitingCall::new(agent, call, at, intent, preview));
            }
            Some(Moment::Permission { agent, call, ask }) => return self.permissions.ask(run, hook, agent, call, *ask),
            Some(Moment::AfterCall { agent, call }) => {
                let messages = self.outbox.hand_over_after_call(run, hook, &agent);
                HookAnswer::telling(messages.into_iter().chain(self.enforcer.advice_after_call(run, &agent, &call)))
            }
            Some(Moment::Prompted { agent, may_be_typed, .. }) => {
                if let Some(at) = may_be_typed.filter(|_| agent.is_lead() && !run.reach.bridge) {
                    self.stops.lead_was_prompted(run, at);
                }
                HookAnswer::telling(self.outbox.hand_over(hook, &agent).into_iter().chain(clerks_words))
            }
            Some(Moment::Notified { agent }) => HookAnswer::telling(self.outbox.hand_over(hook, &agent)),
            Some(Moment::Starting { agent }) => match &mut self.clerk {
                Some(clerk) => return clerk.worktrees.admit(run, hook, &agent, clerks_words),
                None => HookAnswer::Nothing,
            },
            Some(Moment::Idling { .. }) => clerks_words.map_or(HookAnswer::Nothing, HookAnswer::CarryOn),
            Some(Moment::Finishing { agent, .. }) => {
                self.outbox.hand_over_at_turns_end(run, hook, &agent).map_or(HookAnswer::Nothing, HookAnswer::CarryOn)
            }
            Some(Moment::DialogWaits) => {
                permissions::point_to_pane(run);
                HookAnswer::Nothing
            }
            None => HookAnswer::Nothing,
        };
        run.answer(hook, answer);
    }

    /// `answered` says whether the hook took its answer before it exited.
    pub fn hook_ended(&mut self, team: &WeighedTeam, now: Time, hook: Ticket, answered: bool) {
        let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
        self.outbox.hook_ended(run, hook, answered);
        self.permissions.hook_ended(run, hook);
        self.enforcer.hook_ended(run, hook, answered);
        self.gate.hook_ended(run, hook);
        if let Some(clerk) = &mut self.clerk {
            clerk.worktrees.hook_ended(hook);
        }
    }

    pub fn worktree_prepared(&mut self, team: &WeighedTeam, now: Time, worktree: PathBuf, readiness: Readiness) {
        if let Some(clerk) = &mut self.clerk {
            let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
            clerk.worktrees.prepared(run, worktree, readiness);
        }
    }

    /// The bridge has carried out a command, or failed to.
    pub fn command_done(&mut self, team: &WeighedTeam, now: Time, command: CommandId, error: Option<String>) {
        let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
        self.stops.command_done(run, command, error.as_deref());
        self.outbox.command_done(run, command, error);
    }

    pub fn bridge_lost(&mut self, team: &WeighedTeam, now: Time) {
        self.reach.bridge = false;
        let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
        self.stops.bridge_lost();
        self.outbox.bridge_lost(run);
    }

    /// A message could not be put in its mailbox.
    pub fn post_failed(&mut self, team: &WeighedTeam, now: Time, message: MessageId, reason: String) {
        outbox::fail(&mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda), message, reason);
    }

    /// The bridge has seen a person write to the lead.
    pub fn user_prompted(&mut self, team: &WeighedTeam, now: Time) {
        self.stops.user_wrote_to(&mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda), &AgentId::lead());
    }

    pub fn user_pressed_enter(&mut self, at: Time) {
        self.stops.user_pressed_enter(at);
    }

    pub fn hold_for_undo(&mut self, agents: &BTreeSet<AgentId>) {
        self.holding.being_undone.extend(agents.iter().cloned());
    }

    /// Lets them go on. If their work was taken back, they and the lead get `text` first.
    pub fn undone(&mut self, team: &WeighedTeam, now: Time, agents: &BTreeSet<AgentId>, text: Option<&String>) {
        let run = &mut SupervisedRun::new(team, &self.reach, now, &mut self.agenda);
        if let Some(text) = text {
            for agent in agents.iter().filter(|agent| !agent.is_lead()).chain([&AgentId::lead()]) {
                self.outbox.queue_news(run, agent, text.clone(), self.holding.being_undone.contains(agent));
            }
        }
        self.holding.being_undone.retain(|agent| !agents.contains(agent));
    }

    /// Whose calls must not run if crew is slow or can't be reached.
    pub fn holds(&self, team: &WeighedTeam) -> Holds {
        if self.enforcer.rules.are_in_force(team) { Holds::Everyone } else { self.holding.holds(team) }
    }

    pub fn budget(&self) -> Option<Budget> {
        self.holding.budget.as_ref().map(|watch| watch.budget)
    }

    /// When to review again although nothing has happened.
    pub fn due(&self) -> Option<Time> {
        self.agenda.due
    }

    /// Whether a quiet team may yet turn out not to have finished.
    pub fn has_more_to_do(&self) -> bool {
        !self.holding.restart.is_over()
            || self.proofs.are_under_way()
            || self.watching.as_ref().is_some_and(Watching::has_more_to_do)
    }
}
