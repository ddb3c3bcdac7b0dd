//! Decides when to call the user back to the terminal.

use std::collections::HashSet;

use chrono::TimeDelta;
use serde::Serialize;

use crate::team::{Ask, EscalationId, Team, Time};
use crate::text::one_line;

/// The lead's dialog opens a moment before the hook that explains it.
const DIALOG_SETTLES: TimeDelta = TimeDelta::milliseconds(400);
/// Between one agent's end and the turn that it sets off, everyone is idle for a moment.
const QUIET_MEANS_FINISHED: TimeDelta = TimeDelta::milliseconds(1_500);

/// Also what the user's notification command reads.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alert {
    /// `needs_you` or `finished`.
    pub event: &'static str,
    pub kind: Option<&'static str>,
    pub agent: Option<String>,
    pub summary: String,
    pub waiting: usize,
}

#[derive(Debug, Default)]
pub(super) struct Alerts {
    announced: HashSet<EscalationId>,
    team_has_worked: bool,
    quiet_since: Option<Time>,
    pub due: Option<Time>,
}

impl Alerts {
    pub fn look(&mut self, team: &Team, now: Time) -> Vec<Alert> {
        let (mut alerts, waiting) = (Vec::new(), team.queue().len());
        self.due = None;
        self.announced.retain(|id| team.queue().iter().any(|open| open.id == *id));
        for open in team.queue() {
            if matches!(open.ask, Ask::InPane { .. }) && now < open.at + DIALOG_SETTLES {
                self.due = Some(open.at + DIALOG_SETTLES);
            } else if self.announced.insert(open.id.clone()) {
                let name = one_line(team.name_of(open.agent.as_str()));
                let summary = format!("{name} {}", open.ask.summary());
                alerts.push(Alert {
                    event: "needs_you",
                    kind: Some(open.ask.kind()),
                    agent: Some(name),
                    summary,
                    waiting,
                });
            }
        }

        // The lead alone is plain Claude Code, which has notifications of its own.
        self.team_has_worked |=
            team.is_busy() && team.agents().any(|agent| !agent.id.is_lead() && agent.state.is_busy());
        self.quiet_since = (self.team_has_worked && !team.is_busy()).then(|| self.quiet_since.unwrap_or(now));
        match self.quiet_since.map(|since| since + QUIET_MEANS_FINISHED) {
            Some(finished) if now >= finished => {
                self.team_has_worked = false;
                alerts.push(Alert {
                    event: "finished",
                    kind: None,
                    agent: None,
                    summary: "the team has finished".into(),
                    waiting,
                });
            }
            finished => self.due = self.due.or(finished),
        }
        alerts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::team::{Fact, Profile};

    #[test]
    fn an_agent_that_has_not_begun_does_not_finish_over_and_over() {
        let known = Fact::Profile { agent: "ann".into(), profile: Profile::default() }.at(Time::default());
        let (team, mut alerts) = (Team::from_iter([known]), Alerts::default());
        for second in 0..5 {
            assert_eq!(alerts.look(&team, Time::default() + TimeDelta::seconds(second)), []);
        }
    }
}
