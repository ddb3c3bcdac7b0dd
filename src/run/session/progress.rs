//! Tells how far the team has come, and decides when to call the user back. No I/O and no clock.

use std::collections::HashSet;

use chrono::TimeDelta;
use serde::Serialize;

use crate::base::text::one_line;
use crate::evidence::WeighedTeam;
use crate::model::scene::Progress;
use crate::model::{Agent, AgentId, AgentState, Ask, RequestId, Time};

/// The lead's dialog opens a moment before the hook that explains it.
const DIALOG_EXPLAINED_WITHIN: TimeDelta = TimeDelta::milliseconds(400);
/// The bridge tells of a failure before the hook that has the error's words.
const ERROR_EXPLAINED_WITHIN: TimeDelta = TimeDelta::seconds(1);
/// Between one agent's end and the turn that it sets off, everyone is idle for a moment.
const QUIET_MEANS_FINISHED: TimeDelta = TimeDelta::milliseconds(1_500);
/// Once all has passed, a command that runs on in the background for this long is taken for a server that nobody ended.
const COMMAND_WAS_LEFT_AFTER: TimeDelta = TimeDelta::minutes(2);
/// A message that is on its way is about to set off a turn, unless it has been for this long.
const MESSAGE_ARRIVES_WITHIN: TimeDelta = TimeDelta::seconds(30);

/// Also what the user's notification command reads.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alert {
    pub event: AlertEvent,
    pub kind: Option<&'static str>,
    pub agent: Option<String>,
    pub summary: String,
    pub waiting: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertEvent {
    NeedsYou,
    Stuck,
    Failed,
    Finished,
}

#[derive(Debug, Default)]
pub(super) struct Lookout {
    pub progress: Progress,
    /// When to look again although nothing has happened.
    pub due: Option<Time>,
    announced: HashSet<RequestId>,
    announced_failures: HashSet<AgentId>,
    announced_hang_up: Option<Time>,
    /// Whether the end of the work that is under way is worth a notification.
    announces_end: bool,
    quiet_since: Option<Time>,
}

impl Lookout {
    /// `has_more_to_do` if crew itself is at work for the team, or is about to be.
    pub fn look(&mut self, team: &WeighedTeam, now: Time, has_more_to_do: bool) -> Vec<Alert> {
        self.due = None;
        let mut alerts = self.new_requests(team, now);
        alerts.extend(self.new_failures(team, now));
        if team.hung_up_at() > self.announced_hang_up {
            self.announced_hang_up = team.hung_up_at();
            let summary = "the terminal closed, so every agent is paused; `crew open` returns to the run";
            alerts.push(Alert { kind: Some("hangup"), ..Alert::of_team(AlertEvent::NeedsYou, team, summary) });
        }

        // The lead alone is plain Claude Code, which has notifications of its own while it has a terminal.
        let has_team = team.active_agents().any(|agent| !agent.id.is_lead() && agent.state.is_busy());
        self.announces_end |= team.is_busy() && !has_only_left_commands(team) && (has_team || !team.is_attached());
        self.progress = self.judge(team, now, has_more_to_do);
        if self.progress == Progress::Finished && std::mem::take(&mut self.announces_end) {
            alerts.push(Alert::of_team(AlertEvent::Finished, team, "the team has finished"));
        }
        alerts
    }

    fn new_requests(&mut self, team: &WeighedTeam, now: Time) -> Vec<Alert> {
        self.announced.retain(|id| team.queue().iter().any(|open| open.id == *id));
        let mut alerts = Vec::new();
        for open in team.queue() {
            if matches!(open.ask, Ask::InPane { .. }) && now < open.at + DIALOG_EXPLAINED_WITHIN {
                self.look_again(open.at + DIALOG_EXPLAINED_WITHIN);
            } else if self.announced.insert(open.id.clone()) {
                let name = one_line(team.name_of(open.agent.as_str()));
                let event = if matches!(open.ask, Ask::Stuck(_)) { AlertEvent::Stuck } else { AlertEvent::NeedsYou };
                let label = one_line(team.label_of(open.agent.as_str()));
                let alert = Alert::of_team(event, team, &format!("{label} {}", open.ask.summary()));
                alerts.push(Alert { kind: Some(open.ask.kind()), agent: Some(name), ..alert });
            }
        }
        alerts
    }

    fn new_failures(&mut self, team: &WeighedTeam, now: Time) -> Vec<Alert> {
        self.announced_failures.retain(|id| team.agent(id).is_some_and(|agent| agent.state == AgentState::Failed));
        let mut alerts = Vec::new();
        for agent in team.failed_agents() {
            if agent.error() == Some("") && now < agent.since + ERROR_EXPLAINED_WITHIN {
                self.look_again(agent.since + ERROR_EXPLAINED_WITHIN);
            } else if self.announced_failures.insert(agent.id.clone()) {
                let summary = format!("{} has failed: {}", one_line(&agent.label), agent.failure());
                let alert = Alert::of_team(AlertEvent::Failed, team, &summary);
                alerts.push(Alert { agent: Some(one_line(&agent.name)), ..alert });
            }
        }
        alerts
    }

    fn judge(&mut self, team: &WeighedTeam, now: Time, has_more_to_do: bool) -> Progress {
        let is_anyone = |state: AgentState| team.active_agents().any(|agent| agent.state == state);
        let arrives_by = team.mail.last_queued().map(|sent| sent + MESSAGE_ARRIVES_WITHIN).filter(|by| now < *by);
        if let Some(arrives_by) = arrives_by {
            self.look_again(arrives_by);
        }
        let quiet_since = self.quiet_since.take().unwrap_or(now);
        // A team that only waits for a window's reset goes on by itself.
        let waits_for_user = |agent: &Agent| {
            agent.state == AgentState::Paused && (team.waits_for_reset().is_none() || team.is_paused(agent))
        };
        if !self.announced.is_empty() || (team.active_agents().any(waits_for_user) && !is_anyone(AgentState::Working)) {
            return Progress::NeedsYou;
        }
        if (team.is_busy() && !has_only_left_commands(team)) || arrives_by.is_some() || has_more_to_do {
            return Progress::Working;
        }
        if !team.has_worked() {
            return Progress::NotStarted;
        }
        self.quiet_since = Some(quiet_since);
        let finished_at = quiet_since + if team.is_busy() { COMMAND_WAS_LEFT_AFTER } else { QUIET_MEANS_FINISHED };
        if now < finished_at {
            self.look_again(finished_at);
            return Progress::Working;
        }
        if team.failed_agents().next().is_some() { Progress::Failed } else { Progress::Finished }
    }

    fn look_again(&mut self, at: Time) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }
}

/// Whether every task has passed, and agents wait for nothing but commands in the background.
fn has_only_left_commands(team: &WeighedTeam) -> bool {
    team.active_agents().all(|agent| agent.state == AgentState::Waiting || !agent.state.is_busy())
        && team.evidence().current().is_some_and(|goal| !goal.verdicts.is_empty() && goal.shortfalls().is_empty())
}

impl Alert {
    fn of_team(event: AlertEvent, team: &WeighedTeam, summary: &str) -> Self {
        Self { event, kind: None, agent: None, summary: summary.into(), waiting: team.queue().len() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{AgentId, CallResult, CallStatus, Fact, Profile, ToolCall, Turn};

    struct Run {
        team: WeighedTeam,
        lookout: Lookout,
        now: Time,
    }

    impl Run {
        fn new() -> Self {
            let mut run = Self { team: WeighedTeam::default(), lookout: Lookout::default(), now: Time::default() };
            run.then(Fact::Launched { project: "/shop".into(), teams: true });
            run
        }

        fn then(&mut self, fact: Fact) -> Vec<Alert> {
            self.team.apply(&fact.at(self.now + TimeDelta::seconds(1)));
            self.team.derive();
            self.after(1)
        }

        fn after(&mut self, seconds: i64) -> Vec<Alert> {
            self.now += TimeDelta::seconds(seconds);
            self.lookout.look(&self.team, self.now, false)
        }
    }

    fn turn(agent: &str, turn: Turn) -> Fact {
        Fact::Turn { agent: agent.into(), turn }
    }

    #[test]
    fn an_agent_that_has_not_begun_does_not_finish_over_and_over() {
        let mut run = Run::new();
        run.then(Fact::Profile { agent: "ann".into(), profile: Profile::default() });
        for _ in 0..5 {
            assert_eq!((run.after(1), run.lookout.progress), (vec![], Progress::NotStarted));
        }
    }

    #[test]
    fn an_alert_names_who_waits_and_comes_once() {
        let mut run = Run::new();
        let ask = Ask::Plan { markdown: "Do it.".into() };
        let alerts = run.then(Fact::Asked { id: "1".into(), agent: "dev".into(), call: None, ask });
        let summary = "dev asks you to approve a plan";
        let expected =
            json!([{ "event": "needs_you", "kind": "plan", "agent": "dev", "summary": summary, "waiting": 1 }]);
        assert_eq!((json!(alerts), run.after(1), run.lookout.progress), (expected, vec![], Progress::NeedsYou));
    }

    #[test]
    fn a_team_has_not_finished_between_turns_or_with_a_message_on_its_way() {
        let mut run = Run::new();
        run.then(Fact::Attached { attached: false });
        run.then(turn("lead", Turn::Began));
        assert_eq!((run.then(turn("lead", Turn::Ended)), run.lookout.progress), (vec![], Progress::Working));
        assert_eq!((run.after(2)[0].event, run.lookout.progress), (AlertEvent::Finished, Progress::Finished));

        run.then(Fact::Told { id: "1".into(), to: AgentId::lead(), text: "More.".into() });
        assert_eq!((run.after(10), run.lookout.progress), (vec![], Progress::Working));
    }

    #[test]
    fn a_server_that_is_left_running_holds_up_the_end_only_until_all_has_passed() {
        let mut run = Run::new();
        run.then(Fact::Attached { attached: false });
        run.then(turn("lead", Turn::Began));
        run.then(turn("lead", Turn::Left { commands: 1 }));
        assert_eq!((run.after(600), run.lookout.progress), (vec![], Progress::Working));

        let call = ToolCall { tool: "Bash".into(), subject: "make test".into() };
        let result = CallResult { status: CallStatus::Ok, output: String::new(), digest: None };
        run.then(Fact::Called { agent: "qa".into(), id: "1".into(), call, input: None });
        run.then(Fact::Returned { agent: "qa".into(), id: "1".into(), result });
        run.then(Fact::Reported { agent: "qa".into(), text: "T1: PASS\nChecks:\n- `make test`: passed".into() });
        run.then(turn("qa", Turn::Ended));
        assert_eq!((run.after(60), run.lookout.progress), (vec![], Progress::Working));
        assert_eq!((run.after(61).len(), run.lookout.progress), (1, Progress::Finished));
        assert_eq!(run.after(1), []);
    }

    #[test]
    fn a_team_with_a_failed_agent_has_not_finished() {
        let mut run = Run::new();
        run.then(turn("dev", Turn::Began));
        run.then(turn("dev", Turn::Failed { error: "overloaded".into(), outage: None }));
        assert!(run.after(2).iter().all(|alert| alert.event != AlertEvent::Finished));
        assert_eq!(run.lookout.progress, Progress::Failed);
    }
}
