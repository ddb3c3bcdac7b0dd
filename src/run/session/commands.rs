//! Follows the output of the commands that agents wait for, and ends one when the user says so.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use chrono::{TimeDelta, Utc};
use rustix::process::Pid;

use super::{Session, SessionKind, Update};
use crate::claude::commands::{Shell, shells};
use crate::model::{AgentId, CallId, Event, Fact, Team, Time};

/// Most commands are over before the first look, and cost none.
const LOOK_EVERY: TimeDelta = TimeDelta::seconds(1);

struct Running {
    began: Time,
    agent: AgentId,
    call: CallId,
    command: String,
}

/// Oldest first. A command that waits for the user has no process yet.
fn running(team: &Team) -> Vec<Running> {
    let mut running = Vec::new();
    for agent in team.active_agents().filter(|agent| agent.state.is_busy() && agent.held_since().is_none()) {
        for (began, call, command) in agent.running_commands() {
            if team.queue().iter().all(|open| open.call.as_ref() != Some(call)) {
                running.push(Running { began, agent: agent.id.clone(), call: call.clone(), command: command.into() });
            }
        }
    }
    running.sort_by_key(|running| running.began);
    running
}

fn with_shells(leader: Pid, running: Vec<Running>) -> impl Iterator<Item = (Running, Shell)> {
    let commands: Vec<&str> = running.iter().map(|running| running.command.as_str()).collect();
    let shells = shells(leader, &commands);
    running.into_iter().zip(shells).filter_map(|(running, shell)| Some((running, shell?)))
}

#[derive(Default)]
pub(super) struct CommandWatch {
    /// When to look at the output of the commands that are running.
    pub next_look: Option<Time>,
    written: Arc<Mutex<BytesWritten>>,
}

/// What each command had written at the last look.
#[derive(Default)]
struct BytesWritten(HashMap<CallId, u64>);

impl BytesWritten {
    /// A command that writes anywhere is at work, although Claude Code may see none of it.
    fn signs_of_life(&mut self, commands: impl Iterator<Item = (Running, Shell)>) -> Vec<Event> {
        let (before, mut events) = (std::mem::take(&mut self.0), Vec::new());
        for (Running { agent, call, .. }, shell) in commands {
            let written = shell.bytes_written();
            let has_written = before.get(&call).is_some_and(|before| *before != written);
            self.0.insert(call.clone(), written);
            let (at, text) = match shell.output() {
                output if has_written => (Utc::now(), output.unwrap_or_default().1),
                Some((at, text)) => (at.min(Utc::now()), text),
                None => continue,
            };
            events.push(Fact::Printed { agent, call, text }.at(at));
        }
        events
    }
}

impl Session {
    pub(super) fn follow_commands(&mut self) {
        let SessionKind::Hosted(hosted) = &mut self.kind else { return };
        let now = Utc::now();
        if hosted.commands.next_look.is_some_and(|due| now < due) {
            return;
        }
        let (running, leader) = (running(&self.team), hosted.leader);
        let Some(oldest) = running.first().map(|oldest| now - oldest.began) else {
            hosted.commands.next_look = None;
            return;
        };
        // A server that was left running for hours needs fewer looks than a test that has just begun.
        let newest = running.last().map_or(oldest, |newest| now - newest.began);
        hosted.commands.next_look = Some(now + (newest / 30).clamp(LOOK_EVERY, LOOK_EVERY * 5));
        if oldest >= LOOK_EVERY {
            let written = hosted.commands.written.clone();
            self.updates.elsewhere(move || {
                let events = written.lock().ok()?.signs_of_life(with_shells(leader, running));
                (!events.is_empty()).then_some(Update::Printed(events))
            });
        }
    }

    pub(super) fn end_command(&mut self, call: CallId) {
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        let (running, leader) = (running(&self.team), hosted.leader);
        self.updates.elsewhere(move || {
            let has_ended = with_shells(leader, running).any(|(running, shell)| running.call == call && shell.end());
            let text = "The command's process was not found, so it runs on, and any words of yours wait for its end.";
            (!has_ended).then(|| Update::Notice(text.into()))
        });
    }
}
