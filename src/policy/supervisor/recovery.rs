//! Sets agents to work again that a usage limit or an overload has cut off.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::holding::Holding;
use super::outbox::Outbox;
use super::steps::SupervisedRun;
use crate::base::text::plural;
use crate::model::{Agent, AgentId, AgentState, Ask, Entry, MessageId, Outage, Snag, SnagKind, Team, Time};
use crate::policy::watchdog::{WatchdogSettings, last_answer};

/// The service's clock and this machine's need not agree.
const AFTER_RESET: TimeDelta = TimeDelta::seconds(3);
/// Claude Code resumes the lead by itself, one or two minutes after a reset.
const LEAD_RESUMES_WITHIN: TimeDelta = TimeDelta::minutes(4);
const LONGEST_GAP: TimeDelta = TimeDelta::hours(1);
const CARRY_ON: &str = "Carry on from where you were.";

#[derive(Debug, Default)]
pub(super) struct Recovery {
    tries: HashMap<AgentId, Tries>,
    is_pending: bool,
}

/// How often an agent was woken without the model answering it.
#[derive(Debug, Clone, Copy)]
struct Tries {
    count: u32,
    last: Time,
}

impl Recovery {
    /// Whether an agent that has failed is going to be woken.
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }

    /// Returns the failures that trying again has not mended.
    pub fn review(
        &mut self,
        run: &mut SupervisedRun,
        outbox: &mut Outbox,
        holding: &Holding,
        settings: &WatchdogSettings,
    ) -> Vec<(AgentId, Snag)> {
        let (team, mut unmended) = (run.team, Vec::new());
        self.is_pending = false;
        for agent in team.failed_agents() {
            // The restart wakes one that failed before it.
            let Some((failed, outage)) = agent.outage().filter(|(at, _)| Some(*at) >= team.last_started()) else {
                continue;
            };
            let tries = self.tries_of(agent);
            let is_held = team.is_paused(agent) || team.is_kept_stopped(agent) || holding.has_team_waiting();
            if is_held || tries.is_some_and(|tries| tries.last >= failed) || was_replaced(team, agent, failed) {
                continue;
            }
            let count = tries.map_or(0, |tries| tries.count);
            let resets = team.limit_resets(failed).filter(|_| outage == Outage::Limit);
            let due = match resets {
                Some(resets) => resets + if agent.id.is_lead() { LEAD_RESUMES_WITHIN } else { AFTER_RESET },
                None if count < settings.retries => {
                    failed + TimeDelta::seconds(i64::from(settings.retry_seconds) << count.min(12)).min(LONGEST_GAP)
                }
                None => {
                    if !was_answered(team, agent, failed) {
                        unmended.push((agent.id.clone(), outage_snag(agent, failed, count)));
                    }
                    continue;
                }
            };
            if run.now < due {
                self.is_pending = true;
                run.look_again(due);
            } else if resets.is_some() {
                self.wake(run, outbox, agent, count, "The usage limit that cut you off has reset.");
                run.put_in_history(&agent.id, "crew woke it, because the usage limit has reset".into());
            } else {
                self.wake(run, outbox, agent, count + 1, "Your turn was cut off by an error of the API.");
                run.put_in_history(&agent.id, format!("crew had it try again ({} of {})", count + 1, settings.retries));
            }
        }
        unmended
    }

    /// At the user's word.
    pub fn try_again(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, agent: &Agent) -> MessageId {
        let count = self.tries_of(agent).map_or(0, |tries| tries.count);
        self.wake(run, outbox, agent, count, "Your turn ended in an error. Try again.")
    }

    /// Tries count only until the model has answered.
    fn tries_of(&self, agent: &Agent) -> Option<Tries> {
        let tries = *self.tries.get(&agent.id)?;
        let mut since = agent.activity.entries().rev().take_while(|(at, _)| *at > tries.last);
        (!since.any(|(_, entry)| matches!(entry, Entry::Said(_) | Entry::Call(_)))).then_some(tries)
    }

    fn wake(
        &mut self,
        run: &mut SupervisedRun,
        outbox: &mut Outbox,
        agent: &Agent,
        count: u32,
        why: &str,
    ) -> MessageId {
        self.tries.insert(agent.id.clone(), Tries { count, last: run.now.max(run.team.latest()) });
        outbox.queue(run, &agent.id, format!("{why} {CARRY_ON}"))
    }
}

/// Whether a limit or an overload has cut it off, and its work still waits for it.
pub(super) fn waits_out_outage(team: &Team, agent: &Agent) -> bool {
    let is_open = |(failed, _)| !was_replaced(team, agent, failed) && !was_answered(team, agent, failed);
    agent.state == AgentState::Failed && team.has_worked_in_launch(agent) && agent.outage().is_some_and(is_open)
}

/// Whether the user has said what to do about the failure of that moment.
fn was_answered(team: &Team, agent: &Agent, failed: Time) -> bool {
    let is_outage = |ask: &Ask| matches!(ask, Ask::Stuck(snag) if snag.kind == SnagKind::Outage);
    last_answer(team, &agent.id, is_outage).is_some_and(|answered| answered.at >= failed)
}

/// Whether its parent has since given the same work to another, which waking it would do twice.
fn was_replaced(team: &Team, agent: &Agent, failed: Time) -> bool {
    team.agents().filter(|other| other.arrived > failed && other.role() == agent.role()).any(|other| {
        match (agent.assigned_task(), agent.description()) {
            (Some(task), _) => other.assigned_task() == Some(task),
            (None, description) => description.is_some() && other.description() == description,
        }
    })
}

fn outage_snag(agent: &Agent, failed: Time, tries: u32) -> Snag {
    Snag {
        kind: SnagKind::Outage,
        scope: String::new(),
        summary: format!("still fails after crew woke it {}: {}", plural(tries as usize, "time"), agent.failure()),
        detail: String::new(),
        since: failed,
        holds: false,
    }
}
