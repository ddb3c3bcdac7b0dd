//! Notices work that isn't getting on. No I/O and no clock.
//!
//! It only finds things: the supervisor puts each to the user, and withdraws it once it is no longer found.

mod loops;
mod quiet;
mod sameness;
mod standstill;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use chrono::TimeDelta;
use serde::Deserialize;

use crate::evidence::WeighedTeam;
use crate::model::{Agent, AgentId, Answer, Ask, Choice, Snag, Team, Time};

pub use loops::loop_of;

/// After "let it be", the same thing must go on this many times as long before the user is asked again.
const PATIENCE: u32 = 5;
/// Of a call, in the summary of a snag.
const LONGEST_LABEL: usize = 70;

/// Zero turns a check off.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchdogSettings {
    pub repeats: u32,
    pub quiet_command_seconds: u32,
    pub quiet_model_seconds: u32,
    pub standstill_seconds: u32,
    pub warn_percent: u32,
    /// Whether crew wakes agents after a usage limit or an overload.
    pub recover: bool,
    pub retries: u32,
    /// The gap before the first retry. Each further one is twice as long.
    pub retry_seconds: u32,
}

impl Default for WatchdogSettings {
    fn default() -> Self {
        Self {
            repeats: 4,
            quiet_command_seconds: 300,
            quiet_model_seconds: 300,
            standstill_seconds: 10,
            warn_percent: 90,
            recover: true,
            retries: 3,
            retry_seconds: 30,
        }
    }
}

#[derive(Debug, Default)]
pub struct Watchdog {
    pub settings: WatchdogSettings,
    /// When each agent last stopped waiting for crew or the user, or `None` while it waits.
    freed: HashMap<AgentId, Option<Time>>,
    /// Since when each standstill has been seen, by its scope.
    standing: HashMap<String, Time>,
}

/// What only the supervisor knows of why the team might be quiet.
pub struct Excuses<'a> {
    /// Whether crew is keeping this agent waiting.
    pub is_held: &'a dyn Fn(&Agent) -> bool,
    pub was_stopped: &'a dyn Fn(&AgentId) -> bool,
    /// Whether something is on its way that will set the team to work.
    pub expects_work: bool,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub snags: Vec<(AgentId, Snag)>,
    /// When there will be another, unless something happens first.
    pub due: Option<Time>,
    /// Whether a standstill is seen that is too young to be raised.
    pub is_undecided: bool,
}

impl Survey {
    /// Says whether `due` has come, and otherwise asks for another look then.
    fn has_come(&mut self, due: Time, now: Time) -> bool {
        if now < due {
            self.due = Some(self.due.map_or(due, |known| known.min(due)));
        }
        now >= due
    }
}

impl Watchdog {
    pub fn new(settings: WatchdogSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn survey(&mut self, team: &WeighedTeam, now: Time, excuses: &Excuses) -> Survey {
        let mut survey = Survey::default();
        for agent in team.active_agents().filter(|agent| agent.state.is_busy() && !agent.is_stopping()) {
            if let Some(snag) = loop_of(team, agent, self.settings.repeats) {
                survey.snags.push((agent.id.clone(), snag));
            }
            let is_asking =
                team.queue().iter().any(|open| open.agent == agent.id && !matches!(open.ask, Ask::Stuck(_)));
            if is_asking || (excuses.is_held)(agent) {
                self.freed.insert(agent.id.clone(), None);
            } else {
                let freed = self.freed.get_mut(&agent.id).map(|freed| *freed.get_or_insert(now));
                quiet::look(team, agent, &self.settings, (freed, now), &mut survey);
            }
        }
        self.look_for_standstill(team, now, excuses, &mut survey);
        survey
    }

    /// Between one agent's turn and the next, any team stands still for a moment.
    fn look_for_standstill(&mut self, team: &WeighedTeam, now: Time, excuses: &Excuses, survey: &mut Survey) {
        let Some(grace) = seconds(self.settings.standstill_seconds) else { return };
        let found = standstill::find(team, now, excuses);
        self.standing.retain(|scope, _| found.iter().any(|snag| snag.scope == *scope));
        for snag in found {
            let since = *self.standing.entry(snag.scope.clone()).or_insert(now);
            let counts_from = match last_answer(team, &AgentId::lead(), |ask| is_about(ask, &snag)) {
                Some(Answered { let_be: true, .. }) => continue,
                Some(answered) => since.max(answered.at),
                None => since,
            };
            if survey.has_come(counts_from + grace, now) {
                // One answer to the lead can settle them all, so one is asked at a time.
                return survey.snags.push((AgentId::lead(), Snag { since, ..snag }));
            }
            survey.is_undecided = true;
        }
    }
}

fn seconds(setting: u32) -> Option<TimeDelta> {
    (setting > 0).then(|| TimeDelta::seconds(setting.into()))
}

fn is_about(ask: &Ask, snag: &Snag) -> bool {
    matches!(ask, Ask::Stuck(asked) if asked.kind == snag.kind && asked.scope == snag.scope)
}

#[derive(Debug, Clone, Copy)]
pub struct Answered<'a> {
    pub at: Time,
    ask: &'a Ask,
    let_be: bool,
}

/// The user's latest answer to such a request about this agent.
pub fn last_answer<'a>(team: &'a Team, agent: &AgentId, is_such: impl Fn(&Ask) -> bool) -> Option<Answered<'a>> {
    let mut decisions = team.requests.decisions().into_iter();
    let (at, asked, answer) = decisions.rfind(|(_, asked, _)| asked.agent == *agent && is_such(&asked.ask))?;
    Some(Answered { at, ask: &asked.ask, let_be: matches!(answer, Answer::Choose { choice: Choice::GoOn, .. }) })
}
