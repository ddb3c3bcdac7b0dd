//! Sets agents to work again that a usage limit or an overload has cut off.

use chrono::TimeDelta;

use super::{Receipt, Refusal, Supervisor};
use crate::base::text::plural;
use crate::model::{Agent, AgentId, AgentState, Ask, Entry, Outage, Snag, SnagKind, Team, Time, Turn};
use crate::policy::watchdog::{WatchdogSettings, last_answer};

/// The service's clock and this machine's need not agree.
const AFTER_RESET: TimeDelta = TimeDelta::seconds(3);
const LONGEST_GAP: TimeDelta = TimeDelta::hours(1);
const CARRY_ON: &str = "Carry on from where you were.";

/// How often an agent was woken without the model answering it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tries {
    count: u32,
    last: Time,
}

impl Supervisor {
    /// Returns the failures that trying again has not mended.
    pub(super) fn recover(&mut self, team: &Team, settings: &WatchdogSettings) -> Vec<(AgentId, Snag)> {
        let mut unmended = Vec::new();
        for agent in team.failed_agents() {
            let Some((failed, Turn::Failed { outage: Some(outage), .. })) = agent.turns.current() else { continue };
            let tries = self.tries_of(agent);
            let is_held = team.is_paused(agent) || self.stops.covers(&agent.id) || self.is_over_budget();
            if is_held || tries.is_some_and(|tries| tries.last >= failed) || was_replaced(team, agent, failed) {
                continue;
            }
            let count = tries.map_or(0, |tries| tries.count);
            match team.limit_resets(failed).filter(|_| *outage == Outage::Limit) {
                // Claude Code resumes the lead by itself.
                Some(_) if agent.id.is_lead() => {}
                Some(resets) if self.now < resets + AFTER_RESET => self.look_again(resets + AFTER_RESET),
                Some(_) => {
                    self.wake(team, agent, count, format!("The usage limit that cut you off has reset. {CARRY_ON}"));
                    self.put_in_history(agent.id.clone(), "crew woke it, because the usage limit has reset".into());
                }
                None if count < settings.retries => {
                    let gap = TimeDelta::seconds(i64::from(settings.retry_seconds) << count.min(12)).min(LONGEST_GAP);
                    if self.now < failed + gap {
                        self.look_again(failed + gap);
                        continue;
                    }
                    self.wake(
                        team,
                        agent,
                        count + 1,
                        format!("Your turn was cut off by an error of the API. {CARRY_ON}"),
                    );
                    self.put_in_history(
                        agent.id.clone(),
                        format!("crew had it try again ({} of {})", count + 1, settings.retries),
                    );
                }
                None => {
                    let is_outage = |ask: &Ask| matches!(ask, Ask::Stuck(snag) if snag.kind == SnagKind::Outage);
                    if last_answer(team, &agent.id, is_outage).is_none_or(|answered| answered.at < failed) {
                        unmended.push((agent.id.clone(), outage_snag(agent, failed, count)));
                    }
                }
            }
        }
        unmended
    }

    /// Tries count only until the model has answered.
    fn tries_of(&self, agent: &Agent) -> Option<Tries> {
        let tries = *self.tries.get(&agent.id)?;
        let mut since = agent.activity.entries().rev().take_while(|(at, _)| *at > tries.last);
        (!since.any(|(_, entry)| matches!(entry, Entry::Said(_) | Entry::Call(_)))).then_some(tries)
    }

    fn wake(&mut self, team: &Team, agent: &Agent, count: u32, words: String) -> Receipt {
        self.tries.insert(agent.id.clone(), Tries { count, last: self.now.max(team.latest()) });
        Receipt::Sent(self.queue_message(team, agent.id.clone(), words))
    }

    pub(super) fn try_again(&mut self, team: &Team, agent: &Agent) -> Result<Receipt, Refusal> {
        if agent.state != AgentState::Failed {
            return Err(Refusal(format!("{} has not failed", agent.label)));
        }
        self.stops.user_wrote_to(&agent.id);
        let count = self.tries_of(agent).map_or(0, |tries| tries.count);
        Ok(self.wake(team, agent, count, format!("Your turn ended in an error. Try again. {CARRY_ON}")))
    }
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
