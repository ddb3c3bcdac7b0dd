//! Puts what the watchdog finds to the user, withdraws what has passed, and carries out their answers.

use super::{Refusal, SentCommand, Step, Supervisor};
use crate::base::text::one_line;
use crate::claude::bridge::BridgeCommand;
use crate::model::{Agent, AgentId, Ask, Choice, Fact, Settlement, Snag, SnagKind, Team};
use crate::policy::watchdog::Excuses;

impl Supervisor {
    pub(super) fn keep_watch(&mut self, team: &Team) {
        let expects_work = self.proofs.are_under_way() || self.is_over_budget();
        let Some(watchdog) = &mut self.watchdog else { return };
        let is_held = |agent: &Agent| self.calls.values().any(|call| call.agent == agent.id);
        let excuses = Excuses { is_held: &is_held, was_stopped: &|agent| self.stops.covers(agent), expects_work };
        let mut survey = watchdog.survey(team, self.now, &excuses);
        let settings = watchdog.settings.clone();
        self.suspects_standstill = survey.is_undecided;
        if let Some(due) = survey.due {
            self.look_again(due);
        }
        if settings.recover {
            survey.snags.extend(self.recover(team, &settings));
        }
        self.ask_about(team, survey.snags);
        self.warn_of_limits(team, settings.warn_percent);
    }

    fn ask_about(&mut self, team: &Team, mut found: Vec<(AgentId, Snag)>) {
        for open in team.queue() {
            let Ask::Stuck(asked) = &open.ask else { continue };
            // A loop that changes its shape is still the loop that the user is looking at.
            let is_asked = |(agent, snag): &(AgentId, Snag)| {
                *agent == open.agent
                    && snag.kind == asked.kind
                    && (snag.kind == SnagKind::Loop || snag.scope == asked.scope)
            };
            match found.iter().position(is_asked) {
                Some(place) => _ = found.remove(place),
                None => self.record(Fact::Settled { id: open.id.clone(), settlement: Settlement::Lapsed }),
            }
        }
        for (agent, snag) in found {
            self.escalate(agent, None, Ask::Stuck(snag));
        }
    }

    pub(super) fn snag_answered(
        &mut self,
        team: &Team,
        agent: &Agent,
        snag: &Snag,
        choice: Choice,
        text: &str,
    ) -> Result<(), Refusal> {
        match choice {
            Choice::Stop => _ = self.stop_and_tell_lead(team, agent)?,
            Choice::TryAgain => _ = self.try_again(team, agent)?,
            Choice::Tell => {
                self.message(team, agent, text.into())?;
                // Only the lead's turn can be ended without ending the agent.
                if snag.kind == SnagKind::Silence && agent.id.is_lead() && self.reach.bridge {
                    self.command(&BridgeCommand::Interrupt, SentCommand::Stop(agent.id.clone()));
                }
            }
            Choice::CutShort => {
                let words =
                    format!("I am ending the command that you were waiting for, because it seemed to hang. {text}");
                match agent.running_commands().iter().find(|(_, call, _)| call.as_str() == snag.scope) {
                    Some((_, call, _)) => {
                        self.message(team, agent, words.trim().into())?;
                        self.steps.push(Step::EndCommand((*call).clone()));
                    }
                    None => return Err(Refusal("that call is no command, so only stopping the agent ends it".into())),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Warns once of each usage limit and each agent's context, and again only after it has had room meanwhile.
    fn warn_of_limits(&mut self, team: &Team, warn_percent: u32) {
        let is_near = |percent: u64| warn_percent > 0 && percent >= warn_percent.into();
        let mut warnings = Vec::new();
        for window in team.usage.limits().map(|limit| limit.now) {
            let percent = window.permille_used / 10;
            if is_near(percent.into()) && window.resets.is_none_or(|resets| self.now < resets) {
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
                self.notice(text.clone());
                self.put_in_history(agent, text);
            }
        }
    }

    pub(super) fn put_in_history(&mut self, agent: AgentId, text: String) {
        let id = self.new_id();
        self.record(Fact::Noted { agent, id, text });
    }
}
