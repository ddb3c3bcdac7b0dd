//! Sets a restored team to work again. Claude Code brings back the lead's conversation alone, and wakes nobody.

use chrono::TimeDelta;

use super::outbox::{self, Outbox};
use super::recovery::waits_out_outage;
use super::steps::SupervisedRun;
use crate::base::text::{clip_words, one_line};
use crate::model::{Agent, AgentId, AgentKind, AgentState, Delivery, Message, Team, Time, UserMessage};

/// After this, a bridge that has not come is not waited for.
const BRIDGE_COMES_WITHIN: TimeDelta = TimeDelta::seconds(60);
const LONGEST_CALL: usize = 120;
const MOST_LISTED: usize = 30;
const RESTARTED: &str = "This session was cut off, as by a restart of the machine, and crew has restored it.";
const CARRY_ON: &str = "A command that was running may have done only part of its work, or may be running still, so look \
                        before you repeat one. Carry on from where you were.";

/// What a team was in the middle of when its run was cut off.
#[derive(Debug, Default)]
pub struct InFlight {
    /// All that were at work, and the teammates that were idle.
    agents: Vec<CutOffAgent>,
    undelivered: Vec<UserMessage>,
}

#[derive(Debug)]
struct CutOffAgent {
    id: AgentId,
    was_busy: bool,
    /// Its calls that had not returned, in words.
    calls: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) enum Restart {
    #[default]
    Over,
    /// Until the journal has been read, it is not known who is held.
    ReadingPast,
    Due {
        in_flight: InFlight,
        since: Time,
    },
}

impl InFlight {
    /// `team` is as it stood at that moment.
    pub fn of(team: &Team) -> Self {
        // One that waited out a limit tries again at once. If the limit still holds, it fails and waits anew.
        let was_busy = |agent: &Agent| agent.state.is_busy() || waits_out_outage(team, agent);
        let was_there = |agent: &&Agent| {
            let is_idle_teammate = agent.kind == AgentKind::Teammate && agent.state == AgentState::Idle;
            let is_busy = was_busy(agent) && agent.turns.current().is_some();
            (is_busy || is_idle_teammate || agent.state == AgentState::Starting && !agent.id.is_lead())
                && !team.is_kept_stopped(agent)
        };
        let agents = team.agents().filter(was_there).map(|agent| CutOffAgent {
            id: agent.id.clone(),
            was_busy: was_busy(agent),
            calls: unreturned_calls(team, agent),
        });
        let undelivered = team.mail.conversation().iter().filter_map(|posting| match team.mail.open(posting) {
            Message::User(sent) if sent.delivery == Delivery::Queued && Some(sent.at) >= team.last_started() => {
                Some(sent.clone())
            }
            _ => None,
        });
        Self { agents: agents.collect(), undelivered: undelivered.collect() }
    }
}

fn unreturned_calls(team: &Team, agent: &Agent) -> Vec<String> {
    let describe = |tool: &str, subject: &str, fate: &str| {
        format!("{tool} `{}` {fate}", one_line(&clip_words(subject, LONGEST_CALL)))
    };
    let calls = agent.running_calls().map(|(_, id, call)| {
        let fate = if team.queue().iter().any(|open| open.call.as_ref() == Some(id)) {
            "was waiting for the user's answer, got none, and did not run"
        } else if agent.held_since().is_some() {
            "was held, and did not run"
        } else {
            "was running"
        };
        describe(&call.tool, &call.subject, fate)
    });
    let left = if agent.is_in_turn() { Vec::new() } else { agent.running_commands() };
    calls
        .chain(left.into_iter().map(|(.., command)| describe("Bash", command, "was running in the background")))
        .collect()
}

impl CutOffAgent {
    fn state_in_words(&self) -> String {
        match (self.was_busy, self.calls.is_empty()) {
            (false, _) => "was idle".into(),
            (true, true) => "was at work".into(),
            (true, false) => format!("was at work: {}", self.calls.join("; ")),
        }
    }

    fn own_news(&self) -> String {
        let calls: String = self.calls.iter().map(|call| format!(" Your call {call}.")).collect();
        let next =
            if self.was_busy { CARRY_ON } else { "You were idle. Do nothing now, and wait for your next message." };
        format!("{RESTARTED}{calls} {next}")
    }
}

impl Restart {
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Over)
    }

    pub fn review(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, expects_bridge: bool) {
        let Self::Due { in_flight, since } = self else { return };
        let latest = *since + BRIDGE_COMES_WITHIN;
        if expects_bridge && !run.reach.bridge && run.now < latest {
            return run.look_again(latest);
        }
        wake(run, outbox, std::mem::take(in_flight));
        *self = Self::Over;
    }
}

fn wake(run: &mut SupervisedRun, outbox: &mut Outbox, InFlight { agents, undelivered }: InFlight) {
    let team = run.team;
    let (leads, others): (Vec<_>, Vec<_>) = agents.iter().partition(|agent| agent.id.is_lead());
    let mut news = leads.first().map_or(RESTARTED.into(), |lead| lead.own_news());
    if !others.is_empty() {
        news += if run.reach.bridge {
            "\ncrew is bringing these agents back itself, with their history, so start none of them again:"
        } else {
            "\nThese agents were lost. A message to its id resumes each with its history:"
        };
    }
    for agent in others.iter().take(MOST_LISTED) {
        news +=
            &format!("\n- {} (id {}) {}", one_line(team.name_of(agent.id.as_str())), agent.id, agent.state_in_words());
    }
    if agents.iter().any(|agent| agent.was_busy) && !team.lead_is_kept_stopped() {
        outbox.queue_unobjecting(run, &AgentId::lead(), news);
        if !run.reach.bridge {
            run.notice("Without the bridge, the restored team goes on when you next write to the lead");
        }
    } else if !others.is_empty() {
        outbox.tell_lead(run, news, false);
    }
    for agent in others.iter().filter(|_| run.reach.bridge) {
        outbox.queue_unobjecting(run, &agent.id, agent.own_news());
    }
    for sent in undelivered {
        outbox::give_up(run, sent.id, "the run was cut off, so it is sent anew".into());
        outbox.queue_for_user(run, &sent.to, sent.text);
    }
}
