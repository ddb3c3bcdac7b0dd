//! Keeps track of which tool calls may be writing files. No I/O and no clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::claude::hooks::HeardCall;
use crate::model::{AgentId, CallId, CallStatus, Team};
use crate::policy::exchange::{HookAnswer, Ticket};
use crate::policy::rules::Intent;
use crate::worktree::writers::{PlacedCommand, WriteScope, WritingCall};

#[derive(Debug, Default)]
pub(super) struct Calls {
    open: BTreeMap<CallId, OpenCall>,
    /// The hooks whose answer can let a call run.
    gates: HashMap<Ticket, CallId>,
    /// What the tracker was last told.
    told: Vec<WritingCall>,
}

#[derive(Debug)]
struct OpenCall {
    writer: WritingCall,
    stage: CallStage,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum CallStage {
    AtGate,
    Running,
    /// It waits for permission, which can take long, and the user may edit meanwhile.
    Asking,
}

/// What the tracker is to be told.
#[derive(Debug, PartialEq)]
pub(super) enum TrackerNews {
    /// Permission was given in the pane, so crew hears of it only once the call is running.
    Already(Vec<WritingCall>),
    FromNowOn(Vec<WritingCall>),
}

impl Calls {
    pub fn arrive(
        &mut self,
        team: &Team,
        ticket: Ticket,
        (agent, call): (&AgentId, &CallId),
        intent: &Intent,
        heard: Option<&HeardCall>,
    ) {
        let Some(HeardCall { began, command, folder, .. }) = heard else { return };
        let scope = match (intent, command) {
            (Intent::Edit(target), _) => WriteScope::File(target.path.clone()),
            (_, Some(effects)) => WriteScope::Command(Arc::new(PlacedCommand::new(effects.footprint.clone(), folder))),
            (Intent::Unknown, _) => WriteScope::Unknown,
            _ => return,
        };
        let task = team
            .agent(agent)
            .and_then(|agent| team.subject_of(agent).or_else(|| Some(format!("#{}", team.task_of(agent)?.id))));
        let writer = WritingCall { id: call.clone(), agent: agent.clone(), task, began: *began, scope };
        self.open.insert(call.clone(), OpenCall { writer, stage: CallStage::AtGate });
        self.gates.insert(ticket, call.clone());
    }

    pub fn ask(&mut self, ticket: Ticket, call: &CallId) {
        self.gates.insert(ticket, call.clone());
    }

    /// A hook has its answer. If that lets a call run, returns the writers from now on.
    pub fn answer(&mut self, ticket: Ticket, answer: &HookAnswer) -> Option<Vec<WritingCall>> {
        let call = self.gates.remove(&ticket)?;
        if !answer.lets_run()? {
            self.open.remove(&call);
            return None;
        }
        self.open.get_mut(&call)?.stage = CallStage::Running;
        self.told = self.writers();
        Some(self.told.clone())
    }

    /// A hook that gave up on crew has let its call go on.
    pub fn hook_ended(&mut self, ticket: Ticket) {
        if let Some(call) = self.gates.remove(&ticket).and_then(|call| self.open.get_mut(&call))
            && call.stage == CallStage::AtGate
        {
            call.stage = CallStage::Asking;
        }
    }

    /// Follows the team as it now stands.
    pub fn review(&mut self, team: &Team) -> Vec<TrackerNews> {
        let mut news = Vec::new();
        let mut has_begun_unseen = false;
        for (id, call) in self.open.iter_mut().filter(|(_, call)| call.stage != CallStage::AtGate) {
            let is_asked_about = team.queue().iter().any(|open| open.call.as_ref() == Some(id) && !open.ask.is_crews());
            has_begun_unseen |= call.stage == CallStage::Asking && !is_asked_about;
            call.stage = if is_asked_about { CallStage::Asking } else { CallStage::Running };
        }
        if has_begun_unseen {
            self.told = self.writers();
            news.push(TrackerNews::Already(self.told.clone()));
        }
        self.open.retain(|id, call| {
            let Some(agent) = team.agent(&call.writer.agent) else { return false };
            match agent.activity.call(id).and_then(|call| call.result.as_ref()).map(|result| result.status) {
                Some(CallStatus::Background) => {
                    call.writer.scope = WriteScope::Unknown;
                    agent.state.is_busy()
                }
                Some(status) => {
                    if let Some(command) = call.writer.command().filter(|_| status.is_failure()) {
                        command.note_failure();
                    }
                    false
                }
                None => agent.turns.last_ending() < Some(call.writer.began),
            }
        });
        if self.writers() != self.told {
            self.told = self.writers();
            news.push(TrackerNews::FromNowOn(self.told.clone()));
        }
        news
    }

    fn writers(&self) -> Vec<WritingCall> {
        self.open.values().filter(|call| call.stage == CallStage::Running).map(|call| call.writer.clone()).collect()
    }
}
