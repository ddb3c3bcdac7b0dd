//! Decides what each waiting hook is told, and turns the user's orders into commands. No I/O and no clock.
//!
//! Nothing here reacts to an edge. After any change, [`Supervisor::review`] looks at all that is waiting and at the
//! team as it now stands, so no order of events can leave a call held or a message unsent.

mod budget;
mod gate;
mod messages;
mod orders;
mod proofs;
mod recovery;
mod stops;
#[cfg(test)]
mod tests;
mod watching;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::claude::hooks::tell;
use crate::model::{Check, Owed};
pub use budget::Budget;
pub use orders::{LONGEST_MESSAGE, Order, Receipt, Refusal};
pub use proofs::Proofs;

use crate::claude::bridge::BridgeCommand;
use crate::claude::hooks::{Moment, PermissionRequest};
use crate::claude::link::Reply;
use crate::claude::link::listener::Ticket;
use crate::model::{
    Agent, AgentId, AgentKind, Answer, Ask, CallId, Dialog, Fact, Form, MessageId, Request, RequestId, Rule,
    Settlement, Team, Time, Turn,
};
use crate::policy::rules::Rules;
use crate::policy::watchdog::Watchdog;
use gate::WaitingCall;
use messages::Outbox;
use recovery::Tries;
use stops::Stops;

/// What the session is to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Record(Fact),
    Reply(Ticket, Reply),
    /// A line for the bridge.
    Command(String),
    Post {
        id: MessageId,
        team: String,
        member: String,
        text: String,
    },
    /// `afresh` has no earlier trial's result taken over.
    Prove {
        owed: Owed,
        afresh: bool,
    },
    CancelProof,
    /// Kill the process that runs this call.
    EndCommand(CallId),
    /// Remember that this check may run in this project.
    Approve(Check),
    /// A line for the user.
    Notice(String),
}

/// The ways of reaching agents that work right now.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reach {
    pub hooks: bool,
    pub bridge: bool,
    /// The team whose mailboxes are read.
    pub mailboxes: Option<String>,
}

impl Reach {
    /// Whether no message can get to it. Without the bridge a stop only ends a turn, and the mailbox still wakes it.
    pub fn has_lost(&self, agent: &Agent) -> bool {
        agent.kind == AgentKind::Teammate && !agent.can_be_stopped() && self.bridge
    }

    /// What the user should know is missing.
    pub fn limitation(&self) -> Option<&'static str> {
        match (self.hooks, self.bridge) {
            (true, true) => None,
            (true, false) => Some("No bridge: a stop waits for the agent's next tool call"),
            (false, _) => Some("No hooks: crew shows what files tell, and can't approve, pause or stop"),
        }
    }
}

#[derive(Debug)]
enum SentCommand {
    Stop(AgentId),
    /// `proves_delivery` if the command's success means that the agent has the message.
    Message {
        id: MessageId,
        proves_delivery: bool,
        /// The way to try if the bridge refuses.
        otherwise: Option<Box<Step>>,
    },
}

#[derive(Debug, Default)]
pub struct Supervisor {
    pub reach: Reach,
    /// Whether the mod was to report the results of quick tools, in place of a hook.
    pub expects_bridge: bool,
    pub budget: Option<Budget>,

    pub proofs: Proofs,
    /// There is none in a run that crew only watches.
    pub watchdog: Option<Watchdog>,
    suspects_standstill: bool,
    tries: HashMap<AgentId, Tries>,
    /// The usage limits and the agents' contexts that were warned of.
    nearly_used_up: HashSet<String>,
    /// When to review again although nothing has happened.
    pub due: Option<Time>,
    /// The time of the review that is under way.
    now: Time,
    rules: Rules,
    /// Whether crew's own workflows are loaded.
    workflows: bool,
    /// Makes this launch's ids differ from those of the runs that it resumes.
    launch: String,
    serial: u64,
    steps: Vec<Step>,
    calls: BTreeMap<Ticket, WaitingCall>,
    requests: BTreeMap<Ticket, (RequestId, Box<PermissionRequest>)>,
    errands: HashMap<u64, SentCommand>,
    outbox: Outbox,
    stops: Stops,
    /// The agents whose work is being taken back right now.
    being_undone: BTreeSet<AgentId>,
    /// The breaches that were already warned of or explained.
    mentioned: HashSet<(Rule, String)>,
}

impl Supervisor {
    pub fn new(launch: &str, rules: Rules, workflows: bool, budget: Option<Budget>) -> Self {
        Self { launch: launch.into(), rules, workflows, budget, ..Self::default() }
    }

    /// Takes in a hook. Its events must be in `team` already.
    pub fn hook(&mut self, team: &Team, ticket: Ticket, at: Time, moment: Option<Moment>) {
        self.reach.hooks = true;
        let output = match moment {
            Some(Moment::BeforeCall { agent, call, intent, preview }) => {
                self.calls.insert(ticket, WaitingCall::new(agent, call, at, intent, preview));
                return;
            }
            Some(Moment::Permission { call, request, .. }) if was_just_allowed(team, call.as_ref(), &request.ask) => {
                request.reply(&Answer::Allow)
            }
            Some(Moment::Permission { agent, call, request }) => {
                let id = self.escalate(agent, call, request.ask.clone());
                self.requests.insert(ticket, (id, request));
                return self.steps.push(Step::Reply(ticket, Reply::Wait));
            }
            Some(Moment::Listening { agent, event, call, .. }) => self.speak(team, ticket, &agent, event, &call),
            Some(Moment::Prompted { agent, starts_team, may_be_typed }) => {
                if let Some(at) = may_be_typed.filter(|_| agent.is_lead() && !self.reach.bridge) {
                    self.stops.prompted(at);
                }
                self.preface(team, ticket, &agent, starts_team)
            }
            Some(Moment::Notified { agent }) => {
                self.hand_to_hook(ticket, &agent).map(|text| tell("UserPromptSubmit", &text))
            }
            Some(Moment::Finishing { agent }) => self.keep_going(team, ticket, &agent),
            Some(Moment::DialogWaits) => {
                self.point_to_pane(team);
                None
            }
            None => None,
        };
        self.steps.push(Step::Reply(ticket, Reply::Done(output)));
    }

    /// The bridge has seen a person write to the lead.
    pub fn user_prompted(&mut self) {
        self.stops.user_wrote_to(&AgentId::lead());
    }

    pub fn has_stopped_everyone(&self) -> bool {
        self.stops.covered().is_none()
    }

    pub fn hold_for_undo(&mut self, agents: &BTreeSet<AgentId>) {
        self.being_undone.extend(agents.iter().cloned());
    }

    /// Lets them go on. If their work was taken back, they and the lead get `text` first.
    pub fn undone(&mut self, team: &Team, agents: &BTreeSet<AgentId>, text: Option<&String>) {
        if let Some(text) = text {
            for agent in agents.iter().filter(|agent| !agent.is_lead()).chain([&AgentId::lead()]) {
                self.queue_news(team, agent, text.clone());
            }
        }
        self.being_undone.retain(|agent| !agents.contains(agent));
    }

    pub fn user_pressed_enter(&mut self, at: Time) {
        self.stops.user_pressed_enter(at);
    }

    pub fn hook_ended(&mut self, ticket: Ticket, answered: bool) {
        self.outbox_hook_ended(ticket, answered);
        if let Some((id, _)) = self.requests.remove(&ticket) {
            self.record(Fact::Settled { id, settlement: Settlement::Lapsed });
        }
        if let Some(call) = self.calls.remove(&ticket) {
            self.release(&call);
        }
    }

    /// The bridge has carried out a command, or failed to.
    pub fn errand_done(&mut self, team: &Team, id: u64, error: Option<String>) {
        match (self.errands.remove(&id), error) {
            (Some(SentCommand::Message { otherwise: Some(step), .. }), Some(_)) => self.steps.push(*step),
            (Some(SentCommand::Message { id, proves_delivery, .. }), error) => {
                self.message_sent(id, error, proves_delivery)
            }
            (Some(SentCommand::Stop(agent)), None) if agent.is_lead() => {}
            (Some(SentCommand::Stop(agent)), None) => self.record(Fact::Turn { agent, turn: Turn::Stopped }),
            (Some(SentCommand::Stop(agent)), Some(error)) => {
                self.notice(format!("Could not stop {}: {error}", team.label_of(agent.as_str())));
                self.record(Fact::Stopping { agent, stopping: false });
            }
            (None, _) => {}
        }
    }

    pub fn bridge_lost(&mut self) {
        self.reach.bridge = false;
        // A stop that was on its way now takes effect at the next call. A message may or may not have arrived.
        for (_, errand) in std::mem::take(&mut self.errands) {
            if let SentCommand::Message { id, .. } = errand {
                self.message_sent(id, Some("the bridge died before it confirmed".into()), false);
            }
        }
    }

    /// What is to be done now. Carry it out, bring the team up to date, and ask again until there is nothing.
    pub fn review(&mut self, team: &Team, now: Time) -> Vec<Step> {
        (self.now, self.due) = (now, None);
        // What was decided since the last review has not reached the team yet.
        if self.steps.is_empty() {
            self.withdraw_lapsed_requests(team);
            self.watch_budget(team);
            self.raise_standing_breaches(team);
            self.review_proofs(team);
            self.keep_watch(team);
        }
        if self.steps.is_empty() {
            self.review_calls(team);
            self.send_messages(team);
        }
        std::mem::take(&mut self.steps)
    }

    /// Whether a quiet team may yet turn out not to have finished.
    pub fn has_more_to_do(&self) -> bool {
        self.proofs.are_under_way() || self.suspects_standstill
    }

    fn withdraw_lapsed_requests(&mut self, team: &Team) {
        let has_lapsed = |_: &Ticket, (id, _): &mut (RequestId, _)| team.queue().iter().all(|open| open.id != *id);
        for (ticket, (id, _)) in self.requests.extract_if(.., has_lapsed).collect::<Vec<_>>() {
            self.steps.push(Step::Reply(ticket, Reply::Done(None)));
            self.record(Fact::Settled { id, settlement: Settlement::Lapsed });
        }
    }

    /// Old clients raise no hook for a teammate's request, only a notice that some dialog is waiting.
    fn point_to_pane(&mut self, team: &Team) {
        let is_known = |open: &Request| open.agent.is_lead() || matches!(open.ask, Ask::InPane { .. });
        let (agent, call, summary) = team.likely_asker(team.queue(), |_| true);
        if call.is_some() && !team.queue().iter().any(|open| is_known(open)) && !team.escalations.sees_dialogs() {
            self.escalate(agent, call, Ask::InPane { dialog: Dialog::Permission, summary });
        }
    }

    fn escalate(&mut self, agent: AgentId, call: Option<CallId>, ask: Ask) -> RequestId {
        let id = RequestId::from(self.new_id());
        self.record(Fact::Asked { id: id.clone(), agent, call, ask });
        id
    }

    fn command(&mut self, command: &BridgeCommand, errand: SentCommand) {
        self.serial += 1;
        self.errands.insert(self.serial, errand);
        self.steps.push(Step::Command(command.line(self.serial)));
    }

    fn look_again(&mut self, at: Time) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn new_id(&mut self) -> String {
        self.serial += 1;
        format!("{}-{}", self.launch, self.serial)
    }

    fn record(&mut self, fact: Fact) {
        self.steps.push(Step::Record(fact));
    }

    fn notice(&mut self, text: impl Into<String>) {
        self.steps.push(Step::Notice(text.into()));
    }
}

/// Whether the user has seen this very call, whole, in a rule's question, and allowed it.
fn was_just_allowed(team: &Team, call: Option<&CallId>, ask: &Ask) -> bool {
    let Some(wanted) = ask.abridged().call_detail().cloned().filter(|detail| detail.form != Form::Clipped) else {
        return false;
    };
    // Auto mode's refusal is news to them.
    call.is_some_and(|call| team.flag_on(call).is_none())
        && team.escalations.decisions().into_iter().any(|(_, asked, answer)| {
            let is_same = matches!(&asked.ask, Ask::Rule { preview: Some(shown), .. } if *shown == wanted);
            is_same && asked.call.as_ref() == call && *answer == Answer::Allow
        })
}

/// How Claude Code knows an agent.
fn address(agent: &Agent) -> String {
    agent.id.as_str().trim_start_matches('@').to_owned()
}
