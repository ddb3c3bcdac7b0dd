//! The model: all that is known of a run. No I/O and no clock.
//!
//! [`Team::apply`] takes events in any order and any number of times, and ends in the same state. [`Team::derive`]
//! then works out what follows from them. That is why three overlapping sources, a resumed run and a replay need
//! no code of their own.
//!
//! A clone shares its large parts with the original, so a viewer can draw from one while the run goes on.

mod activity;
mod agent;
mod assignments;
mod authorship;
mod budget;
mod changes;
mod doing;
mod event;
mod file_history;
mod holds;
mod latest;
mod launches;
mod limits;
mod mail;
mod naming;
mod problems;
mod prompts;
mod proof;
mod proof_summary;
mod remarks;
mod request;
mod roster;
mod rulings;
pub mod scene;
mod shared;
mod spend;
mod tasks;
#[cfg(test)]
pub(crate) mod tests;
mod turns;
mod usage;
mod version;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use activity::{Activity, Call, CallResult, CallStatus, Entry, ToolCall};
pub use agent::{Agent, AgentKind, AgentState, Profile};
pub use authorship::Place;
pub use budget::{BadBudget, Budget};
pub use changes::{Baseline, CLOCK_SLACK, Changes};
pub use doing::Doing;
pub use event::{AgentId, CallId, Event, Fact, MessageId, RequestId, Time};
pub use file_history::{Access, Cause, Edit, FileChange, FileHistory, Omission, Surroundings};
pub use limits::{LimitWindow, Limits, Reserve, WindowShare, clock_time, window_label};
pub use mail::{Delivery, Letter, Mail, Message, Posting, Sighting, UserMessage, as_from_user, frame_type, user_marks};
pub use problems::INCOMPLETE;
pub use prompts::{UserPrompts, prompt_digest};
pub use proof::{
    Check, Ending, FindingKind, Guard, ProbedFunction, Proof, ProofDetail, ProofFinding, ProofOutcome, ProofRun,
    ProofScope, TestCounts, Trial, TrialKind,
};
pub use proof_summary::{ProofLine, ProofMark};
pub use remarks::{Comment, Reading, Remarks};
pub use request::{
    Answer, Ask, Background, CheckPurpose, Choice, Detail, Dialog, DroppedCommit, Form, OWN_WORK, Question, Request,
    Requests, Rule, Settlement, Snag, SnagKind, Warning,
};
pub use rulings::Ruling;
pub use shared::Shared;
pub use spend::{Spend, Tokens, Usd};
pub use tasks::{Task, TaskChange, TaskFields, TaskStatus, Tasks};
pub use turns::{Outage, Turn, Turns};
pub use usage::{Totals, Usage};
pub use version::{FileMode, Version};

use holds::UserHolds;
pub use latest::Latest;
use launches::{Boundary, Launches};
use problems::Problems;
use roster::Roster;
use rulings::Rulings;
use usage::Response;

use crate::base::text::one_line;

/// Entries of each agent's activity that stay in memory. Checkers keep more: their commands are evidence.
const ENTRIES_KEPT: usize = 300;
const CHECKER_ENTRIES_KEPT: usize = 3_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Team {
    pub tasks: Shared<Tasks>,
    pub mail: Shared<Mail>,
    pub usage: Shared<Usage>,
    pub requests: Shared<Requests>,
    pub changes: Shared<Changes>,
    pub remarks: Shared<Remarks>,
    pub prompts: Shared<UserPrompts>,
    roster: Roster,
    holds: UserHolds,
    launches: Launches,
    problems: Problems,
    rulings: Shared<Rulings>,
    queue: Vec<Arc<Request>>,
    latest: Time,
}

impl FromIterator<Event> for Team {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut team = Self::default();
        events.into_iter().for_each(|event| team.apply(&event));
        team.derive();
        team
    }
}

impl Team {
    pub fn apply(&mut self, Event { at, fact }: &Event) {
        let at = *at;
        self.latest = self.latest.max(at);
        self.roster.note_what_is_outdated(fact);
        match fact {
            Fact::Launched { project, teams } => {
                self.launches.mark(at, Boundary::Launch { teams: *teams });
                self.launches.project.set(at, project.clone());
                self.roster.enrol(at, &AgentId::lead());
            }
            Fact::Moved { project } => self.launches.project.set(at, project.clone()),
            Fact::Restored => self.launches.restore(at),
            Fact::CutOff => {}
            Fact::Ended => self.launches.mark(at, Boundary::End),
            Fact::Session { id } => {
                self.launches.sessions.insert((at, id.clone()));
            }
            Fact::Attached { attached } => self.launches.attached.set(at, *attached),
            Fact::HungUp { paused } => self.holds.hung_up.set(at, *paused),
            Fact::Problem { about, text } => self.problems.set(at, about, text.clone()),

            Fact::EventsLost => self.problems.lose_events(),
            Fact::Flagged { call, reason } => self.rulings.flag(call, reason),
            Fact::Profile { agent, profile } => self.roster.enrol(at, agent).describe(at, profile.clone()),
            Fact::Turn { agent, turn } => self.roster.enrol(at, agent).turns.mark(at, turn.clone()),
            Fact::CrewPrompted { digest } => self.prompts.add_crews(digest),
            Fact::Prompted { agent, id, text } => {
                if agent.is_lead() && !id.contains('/') {
                    self.prompts.add(at, text);
                }
                self.record(at, agent, fact).prompts.insert(at);
            }
            Fact::Said { agent, .. } | Fact::Noted { agent, .. } | Fact::Returned { agent, .. } => {
                self.record(at, agent, fact);
            }
            Fact::Called { agent, .. } => self.record(at, agent, fact).turns.step(at),
            Fact::Printed { agent, call, text } => {
                self.roster.enrol(at, agent).printed.set(at, (call.clone(), text.clone()))
            }
            Fact::Retrying { agent, text } => self.roster.enrol(at, agent).retry.set(at, text.clone()),

            Fact::Task { id, change } => self.tasks.change(at, id, change.clone()),
            Fact::Mail { from, to, text, sighting, id } => self.mail.sight(at, from, to, text, *sighting, id),
            Fact::Told { id, to, text } => self.mail.tell(at, id, to, text),
            Fact::Delivery { id, delivery } => self.mail.track(id, delivery),

            Fact::Responded { agent, id, model, spend, session, housekeeping } => {
                let response = Response {
                    at,
                    agent: agent.clone(),
                    session: session.clone(),
                    copies: BTreeSet::new(),
                    model: model.clone(),
                    spend: *spend,
                };
                self.usage.respond(id, response);
                let agent = self.roster.enrol(at, agent);
                if !housekeeping {
                    agent.context_used.set(at, spend.tokens.total());
                    agent.model.set(at, model.clone());
                }
            }
            Fact::Metered { agent, epoch, models, cost } => {
                self.roster.enrol(at, agent);
                self.usage.meter(agent, epoch, models, *cost);
            }
            Fact::Ledger { session, epoch, cost } => self.usage.read_ledger(at, session, epoch, *cost),
            Fact::Statement { session, began, models } => self.usage.state(session, *began, models),
            Fact::Limit { window } => self.usage.limits.read(at, window),
            Fact::OthersRan => self.usage.limits.others_ran = true,
            Fact::Reserved { reserve, waits_until } => self.usage.limits.reserve.set(at, (*reserve, *waits_until)),

            Fact::Asked { id, agent, call, ask } => {
                self.roster.enrol(at, agent);
                let (id, agent, call, ask) = (id.clone(), agent.clone(), call.clone(), ask.clone());
                self.requests.ask(Request { id, at, agent, call, ask });
            }
            Fact::Settled { id, settlement } => self.requests.close(at, id, settlement),
            Fact::Dialog { open } => self.requests.dialog.set(at, *open),
            Fact::Paused { agent, paused } => self.holds.paused.set(at, agent.as_ref(), *paused),
            Fact::KeptStopped { agent, stopped } => self.holds.stopped.set(at, agent.as_ref(), *stopped),
            Fact::Held { agent, call, held } => {
                self.roster.enrol(at, agent).holds.entry(call.clone()).or_default().set(at, *held);
            }
            Fact::Stopping { agent, stopping } => self.roster.enrol(at, agent).stopping.set(at, *stopping),
            Fact::Ruled { agent, call, rule, text, refused } => {
                self.record(at, agent, fact);
                let ruling = Ruling { agent: agent.clone(), rule: *rule, text: text.clone(), refused: *refused };
                self.rulings.add(at, call, ruling);
            }

            // The lead only ever passes a verdict on: it never checks its team's work itself.
            Fact::Reported { agent, .. } | Fact::Filed { agent, .. } => {
                self.roster.enrol(at, agent).has_reported = !agent.is_lead();
            }
            Fact::Requested { text } => self.prompts.add_workflow_command(at, text),
            // These are the material of the evidence, which keeps them itself.
            Fact::ReportFlagged { .. }
            | Fact::Document { .. }
            | Fact::Picture { .. }
            | Fact::PlainCheck { .. }
            | Fact::Proof(_)
            | Fact::Committed { .. } => {}
            Fact::Edited { agent, call, path, patch } => {
                self.changes.edit(path, call, Edit { at, agent: agent.clone(), patch: patch.clone() });
            }
            Fact::Patched { path, patch } => self.changes.patch(at, path, patch),
            Fact::Baseline { root, baseline } => self.changes.follow(at, root, baseline),
            Fact::Rebased { root, files } => self.changes.rebase(at, root, files),
            Fact::LostSight { root, fault } => {
                self.changes.lose_sight(at, root, fault.clone());
                let text = fault.as_ref().map(|fault| format!("can't be told: {fault}. No pass is trusted meanwhile."));
                self.problems.set(at, &format!("What changes in {}", root.display()), text);
            }
            Fact::CommitsDropped { agent, commits } => self.problems.drop_commits(at, agent, commits),
            Fact::Omitted { path, omission, by } => self.changes.omit(at, path, *omission, by),
            Fact::Undone { number, what, is_redo } => self.changes.undo(*number, what, *is_redo),
            Fact::Commented { id, comment } => self.remarks.comment(at, id, comment.clone()),
            Fact::Reviewed { path, reading } => self.remarks.read(at, path, reading.clone()),
            Fact::Changed { root, path, change } => self.changes.change(at, root.join(path), change.clone()),
        }
    }

    /// Works out what follows from the facts, and no more than they have outdated. Call it after a batch of events.
    pub fn derive(&mut self) {
        if self.roster.is_outdated() {
            let queue = self.find_queue();
            let asker = |open: &Arc<Request>| (open.at, open.agent.clone());
            let askers_changed = !queue.iter().map(asker).eq(self.queue.iter().map(asker));
            self.queue = queue;
            self.derive_roster(askers_changed);
        }
        if self.usage.is_outdated() {
            self.usage.add_up();
        }
    }

    fn record(&mut self, at: Time, id: &AgentId, fact: &Fact) -> &mut Agent {
        let agent = self.roster.enrol(at, id);
        agent.activity.record(at, fact);
        if agent.has_reported || agent.is_checker() {
            agent.activity.trim(CHECKER_ENTRIES_KEPT);
        } else {
            agent.activity.trim(ENTRIES_KEPT);
            agent.activity.shorten_old_output();
        }
        agent
    }

    /// What waits for the user, oldest first.
    pub fn queue(&self) -> &[Arc<Request>] {
        &self.queue
    }

    pub fn totals(&self) -> &Totals {
        self.usage.totals()
    }

    pub fn spend_of(&self, agent: &AgentId) -> Spend {
        self.totals().by_agent.get(agent).copied().unwrap_or_default()
    }

    pub fn rulings(&self) -> impl DoubleEndedIterator<Item = (Time, &Ruling)> {
        self.rulings.iter()
    }

    /// What is wrong on crew's side: about what, and the details.
    pub fn problems(&self) -> impl Iterator<Item = (&str, &str)> {
        self.problems.since(self.last_started())
    }

    pub fn has_lost_events(&self) -> bool {
        self.problems.has_lost_events()
    }

    /// Why auto mode refused a call, if it did.
    pub fn flag_on(&self, call: &CallId) -> Option<&str> {
        self.rulings.flag_on(call)
    }

    pub fn project_name(&self) -> String {
        one_line(&self.project().and_then(|project| project.file_name()).unwrap_or_default().to_string_lossy())
    }

    /// The first thing that the user asked the lead for.
    pub fn opening_request(&self) -> Option<&str> {
        self.prompts.first()
    }

    /// The time of the newest event.
    pub fn latest(&self) -> Time {
        self.latest
    }
}
