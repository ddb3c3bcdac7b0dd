//! Puts what the watchdog finds to the user, withdraws what has passed, and warns of limits that are near.

use std::collections::HashSet;

use super::gate::Gate;
use super::holding::Holding;
use super::outbox::Outbox;
use super::recovery::Recovery;
use super::steps::SupervisedRun;
use crate::base::text::one_line;
use crate::model::{Agent, AgentId, Ask, Snag, SnagKind};
use crate::policy::watchdog::{Excuses, Watchdog, WatchdogSettings};

#[derive(Debug, Default)]
pub(super) struct Watching {
    watchdog: Watchdog,
    pub recovery: Recovery,
    suspects_standstill: bool,
    /// The usage limits and the agents' contexts that were warned of.
    nearly_used_up: HashSet<String>,
}

impl Watching {
    pub fn new(settings: WatchdogSettings) -> Self {
        Self { watchdog: Watchdog::new(settings), ..Self::default() }
    }

    pub fn has_more_to_do(&self) -> bool {
        self.suspects_standstill || self.recovery.is_pending()
    }

    pub fn review(
        &mut self,
        run: &mut SupervisedRun,
        outbox: &mut Outbox,
        gate: &Gate,
        holding: &Holding,
        is_proving: bool,
    ) {
        let team = run.team;
        let excuses = Excuses {
            is_held: &|agent: &Agent| gate.callers(team).any(|caller| caller.id == agent.id),
            was_stopped: &|id| team.agent(id).is_some_and(|agent| team.is_kept_stopped(agent)),
            expects_work: is_proving || holding.has_team_waiting(),
        };
        let mut survey = self.watchdog.survey(team, run.now, &excuses);
        self.suspects_standstill = survey.is_undecided;
        if let Some(due) = survey.due {
            run.look_again(due);
        }
        if self.watchdog.settings.recover {
            survey.snags.extend(self.recovery.review(run, outbox, holding, &self.watchdog.settings));
        }
        ask_about(run, survey.snags);
        self.warn_of_limits(run);
    }

    /// Warns once of each usage limit and each agent's context, and again only after it has had room meanwhile.
    fn warn_of_limits(&mut self, run: &mut SupervisedRun) {
        let (team, warn_percent) = (run.team, self.watchdog.settings.warn_percent);
        let is_near = |percent: u64| warn_percent > 0 && percent >= warn_percent.into();
        let mut warnings = Vec::new();
        for window in team.usage.limits.windows(run.now) {
            let percent = window.permille_used / 10;
            if is_near(percent.into()) {
                let text = format!("The {} usage limit is {percent}% used", window.name.replace('_', "-"));
                warnings.push((window.name.clone(), AgentId::lead(), text));
            }
        }
        for agent in team.active_agents().filter(|agent| agent.can_be_stopped() || agent.id.is_lead()) {
            if let Some(percent) = agent.context_percent().filter(|percent| is_near(*percent)) {
                let text = format!("{}'s context is {percent}% full", one_line(&agent.label));
                warnings.push((agent.id.to_string(), agent.id.clone(), text));
            }
        }
        self.nearly_used_up.retain(|known| warnings.iter().any(|(about, ..)| about == known));
        for (about, agent, text) in warnings {
            if self.nearly_used_up.insert(about) {
                run.notice(text.clone());
                run.put_in_history(&agent, text);
            }
        }
    }
}

fn ask_about(run: &mut SupervisedRun, mut found: Vec<(AgentId, Snag)>) {
    for open in run.team.queue() {
        let Ask::Stuck(asked) = &open.ask else { continue };
        // A loop that changes its shape is still the loop that the user is looking at.
        let is_asked = |(agent, snag): &(AgentId, Snag)| {
            *agent == open.agent
                && snag.kind == asked.kind
                && (snag.kind == SnagKind::Loop || snag.scope == asked.scope)
        };
        match found.iter().position(is_asked) {
            Some(place) => _ = found.remove(place),
            None => run.withdraw(&open.id),
        }
    }
    for (agent, snag) in found {
        run.ask(agent, None, Ask::Stuck(snag));
    }
}
