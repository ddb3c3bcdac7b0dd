//! The model: all that is known of a run. No I/O and no clock.
//!
//! [`Team::apply`] takes events in any order and any number of times, and ends in the same state. [`Team::derive`]
//! then works out what follows from them. That is why three overlapping sources, a resumed run and a replay need
//! no code of their own.
//!
//! A clone shares its large parts with the original, so a viewer can draw from one while the run goes on.

mod absence;
mod activity;
mod agent;
mod assignments;
mod authorship;
mod background;
mod budget;
mod changes;
mod deriving;
mod doing;
mod escalation;
mod event;
mod evidence;
mod holds;
mod latest;
mod launches;
mod mail;
mod naming;
mod proof;
mod queue;
mod remarks;
mod roster;
pub mod scene;
mod shared;
mod spend;
mod tasks;
#[cfg(test)]
mod tests;
mod turns;
mod usage;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

pub use activity::{Activity, Call, CallResult, CallStatus, Entry, ToolCall};
pub use agent::{Agent, AgentKind, AgentState, Profile};
pub use assignments::TaskRow;
pub use authorship::Place;
pub use background::Background;
pub use budget::{BadBudget, Budget};
pub use changes::{Baseline, Cause, Changes, Edit, FileChange, FileHistory, FileMode, Omission, Version};
pub use deriving::Weighed;
pub use doing::Doing;
pub use escalation::{
    Answer, Ask, Choice, Detail, Dialog, Form, Question, Request, Requests, Rule, Settlement, Snag, SnagKind, Warning,
};
pub use event::{AgentId, CallId, Event, Fact, MessageId, RequestId, Time};
pub use evidence::{
    CheckRun, Evidence, Goal, Judgement, OWN_WORK, Owed, Picture, Proving, SPRINT, Shortfall, Sprint, Standing,
    Verdict, WorkFile, proved_as,
};
pub use mail::{Delivery, Letter, Mail, Message, Posting, Sighting, UserMessage, as_from_user, frame_type, user_marks};
pub use proof::{
    Check, Ending, FindingKind, Proof, ProofFinding, ProofOutcome, ProofRun, TestCounts, Trial, TrialKind,
};
pub use remarks::{Comment, Reading, Remarks};
pub use spend::{Spend, Tokens, Usd};
pub use tasks::{Task, TaskChange, TaskFields, TaskStatus, Tasks};
pub use turns::{Outage, Turn, Turns};
pub use usage::{Limit, LimitWindow, Totals, Usage};

use deriving::Outdated;
use evidence::VerdictSources;
use holds::UserHolds;
use latest::Latest;
use launches::Boundary;
use shared::Shared;
use usage::Response;

use crate::base::text::one_line;

/// Entries of each agent's activity that stay in memory. Checkers keep more: their commands are evidence.
const ENTRIES_KEPT: usize = 300;
const CHECKER_ENTRIES_KEPT: usize = 3_000;

/// What every reading of a run says if it [has lost events](Team::has_lost_events).
pub const INCOMPLETE: &str = "this run's record is incomplete, so a later verdict or change may be missing from it";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Team {
    pub tasks: Shared<Tasks>,
    pub mail: Shared<Mail>,
    pub usage: Shared<Usage>,
    pub escalations: Shared<Requests>,
    pub changes: Shared<Changes>,
    pub remarks: Shared<Remarks>,
    agents: HashMap<AgentId, Shared<Agent>>,
    launches: BTreeMap<Time, Boundary>,
    project: Latest<PathBuf>,
    sessions: BTreeSet<(Time, String)>,
    problems: BTreeMap<String, Latest<Option<String>>>,
    has_lost_events: bool,
    /// Why auto mode would not let each of these calls run.
    flagged: Shared<BTreeMap<CallId, String>>,
    holds: UserHolds,
    attached: Latest<bool>,
    rulings: Shared<BTreeMap<(Time, CallId, Rule), Ruling>>,
    /// The first thing that the user asked for.
    opening: Option<(Time, String)>,
    sources: Shared<VerdictSources>,
    latest: Time,
    /// When the latest report, workflow file or proof came.
    latest_source: Time,
    /// When a file was last edited or changed.
    latest_edit: Time,

    // Set by `derive`.
    roster: Shared<Vec<AgentId>>,
    active: Vec<AgentId>,
    queue: Vec<Arc<Request>>,
    totals: Shared<Totals>,
    evidence: Shared<Evidence>,
    outdated: Outdated,
}

/// A rule's refusal or warning.
#[derive(Debug, Clone, PartialEq)]
pub struct Ruling {
    pub agent: AgentId,
    pub rule: Rule,
    pub text: String,
    pub refused: bool,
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
        self.note_what_is_outdated(at, fact);
        match fact {
            Fact::Launched { project, teams } => {
                self.mark(at, Boundary::Launch { teams: *teams });
                self.project.set(at, project.clone());
                self.enrol(at, &AgentId::lead());
            }
            Fact::Ended => self.mark(at, Boundary::End),
            Fact::Session { id } => {
                self.sessions.insert((at, id.clone()));
            }
            Fact::Attached { attached } => self.attached.set(at, *attached),
            Fact::HungUp { paused } => self.holds.hung_up.set(at, *paused),
            Fact::Problem { about, text } => self.problems.entry(about.clone()).or_default().set(at, text.clone()),

            Fact::EventsLost => self.has_lost_events = true,
            Fact::Flagged { call, reason } => {
                let known = self.flagged.entry(call.clone()).or_default();
                *known = reason.max(known).clone();
            }
            Fact::ReportFlagged { agent, reason } => self.sources.flag(at, agent, reason),
            Fact::Profile { agent, profile } => self.enrol(at, agent).describe(at, profile.clone()),
            Fact::Turn { agent, turn } => self.enrol(at, agent).turns.mark(at, turn.clone()),
            Fact::Prompted { agent, text, .. } => {
                if agent.is_lead() && self.opening.as_ref().is_none_or(|(known, words)| (at, text) < (*known, words)) {
                    self.opening = Some((at, text.clone()));
                }
                self.record(at, agent, fact).prompts.insert(at);
            }
            Fact::Said { agent, .. } | Fact::Noted { agent, .. } | Fact::Returned { agent, .. } => {
                self.record(at, agent, fact);
            }
            Fact::Called { agent, .. } => self.record(at, agent, fact).turns.step(at),
            Fact::Printed { agent, call, text } => self.enrol(at, agent).printed.set(at, (call.clone(), text.clone())),
            Fact::Retrying { agent, text } => self.enrol(at, agent).retry.set(at, text.clone()),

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
                let agent = self.enrol(at, agent);
                if !housekeeping {
                    agent.context_used.set(at, spend.tokens.total());
                    agent.describe(at, Profile { model: Some(model.clone()), ..Profile::default() });
                }
            }
            Fact::Metered { agent, epoch, models, cost } => {
                self.enrol(at, agent);
                self.usage.meter(agent, epoch, models, *cost);
            }
            Fact::Ledger { session, epoch, cost } => self.usage.read_ledger(session, epoch, *cost),
            Fact::Statement { session, began, models } => self.usage.state(session, *began, models),
            Fact::Limit { window } => self.usage.read_limit(at, window),

            Fact::Asked { id, agent, call, ask } => {
                self.enrol(at, agent);
                let (id, agent, call, ask) = (id.clone(), agent.clone(), call.clone(), ask.clone());
                self.escalations.ask(Request { id, at, agent, call, ask });
            }
            Fact::Settled { id, settlement } => self.escalations.close(at, id, settlement),
            Fact::Dialog { open } => self.escalations.dialog.set(at, *open),
            Fact::Paused { agent, paused } => self.holds.paused.set(at, agent.as_ref(), *paused),
            Fact::KeptStopped { agent, stopped } => self.holds.stopped.set(at, agent.as_ref(), *stopped),
            Fact::Held { agent, call, held } => {
                self.enrol(at, agent).holds.entry(call.clone()).or_default().set(at, *held);
            }
            Fact::Stopping { agent, stopping } => self.enrol(at, agent).stopping.set(at, *stopping),
            Fact::Ruled { agent, call, rule, text, refused } => {
                self.record(at, agent, fact);
                let ruling = Ruling { agent: agent.clone(), rule: *rule, text: text.clone(), refused: *refused };
                self.rulings.insert((at, call.clone(), *rule), ruling);
            }

            Fact::Reported { agent, text } => {
                self.enrol(at, agent);
                self.sources.report(at, agent, text);
            }
            Fact::Requested { text } => self.sources.request(at, text),
            Fact::Document { path, text } => self.sources.document(at, path, text.as_deref()),
            Fact::Picture { task, before, copy, digest } => {
                self.sources.picture(Picture {
                    at,
                    task: task.clone(),
                    before: *before,
                    copy: copy.clone(),
                    digest: digest.clone(),
                });
            }
            Fact::Filed { agent, filing } => {
                self.enrol(at, agent);
                self.sources.file(at, agent, filing);
            }
            Fact::Proof(run) => self.sources.proof(run),
            Fact::Committed { taken, left_out } => self.sources.committed(at, taken, left_out),
            Fact::Edited { agent, call, path, patch } => {
                self.changes.edit(path, call, Edit { at, agent: agent.clone(), patch: patch.clone() });
            }
            Fact::Baseline { root, baseline } => self.changes.follow(at, root, baseline),
            Fact::LostSight { root, fault } => {
                self.changes.lose_sight(at, root, fault.clone());
                let text = fault.as_ref().map(|fault| format!("can't be told: {fault}. No pass is trusted meanwhile."));
                self.problems.entry(format!("What changes in {}", root.display())).or_default().set(at, text);
            }
            Fact::Omitted { path, omission, by } => self.changes.omit(at, path, *omission, by),
            Fact::Undone { number, what, is_redo } => self.changes.undo(*number, what, *is_redo),
            Fact::Commented { id, comment } => self.remarks.comment(at, id, comment.clone()),
            Fact::Reviewed { path, reading } => self.remarks.read(at, path, reading.clone()),
            Fact::Changed { root, path, change } => self.changes.change(at, root.join(path), change.clone()),
        }
    }

    fn enrol(&mut self, at: Time, id: &AgentId) -> &mut Agent {
        self.outdated.order |= self.agents.get(id).is_none_or(|known| at < known.arrived || known.is_double);
        let agent = self.agents.entry(id.clone()).or_insert_with(|| Agent::new(id.clone(), at).into());
        agent.arrived = agent.arrived.min(at);
        agent
    }

    fn record(&mut self, at: Time, id: &AgentId, fact: &Fact) -> &mut Agent {
        let has_reported = self.sources.has_reported(id);
        let agent = self.enrol(at, id);
        let keep = if has_reported || agent.is_checker() { CHECKER_ENTRIES_KEPT } else { ENTRIES_KEPT };
        agent.activity.record(at, fact);
        agent.activity.trim(keep);
        agent
    }

    /// The lead, then the others in order of arrival under their parents.
    pub fn agents(&self) -> impl DoubleEndedIterator<Item = &Agent> + Clone {
        self.roster.iter().filter_map(|id| self.agent(id))
    }

    /// The same, less those that have finished and are not paused. A long run has few, so what is done at each call
    /// goes through these.
    pub fn active_agents(&self) -> impl DoubleEndedIterator<Item = &Agent> + Clone {
        self.active.iter().filter_map(|id| self.agent(id))
    }

    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.get(id).map(|agent| &**agent)
    }

    /// Every agent in no order, even before `derive`.
    fn everyone(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().map(|agent| &**agent)
    }

    /// The roster's name for an agent, given its id or its address in mail.
    pub fn name_of<'a>(&'a self, address: &'a str) -> &'a str {
        self.agents.get(&address.into()).map_or(address, |agent| &agent.name)
    }

    /// Like [`Self::name_of`], for people to read.
    pub fn label_of<'a>(&'a self, address: &'a str) -> &'a str {
        self.agents.get(&address.into()).map_or(address, |agent| &agent.label)
    }

    /// The newest agent that answers to this id or name.
    pub fn addressed(&self, address: &str) -> Option<&Agent> {
        let named =
            || self.agents().filter(|agent| agent.given_name() == Some(address)).max_by_key(|agent| agent.arrived);
        self.agent(&address.into()).filter(|agent| !agent.is_double).or_else(named)
    }

    /// By the name in the roster, or else by the name or id that Claude Code knows. An error is a line for the user.
    pub fn called(&self, name: &str) -> Result<&Agent, String> {
        let labelled = || self.agents().find(|agent| agent.label == name);
        self.agents().find(|agent| agent.name == name).or_else(|| self.addressed(name)).or_else(labelled).ok_or_else(
            || {
                let names: Vec<&str> = self.agents().map(|agent| agent.name.as_str()).collect();
                format!("there is no agent {}; this run has {}", one_line(name), one_line(&names.join(", ")))
            },
        )
    }

    /// What waits for the user, oldest first.
    pub fn queue(&self) -> &[Arc<Request>] {
        &self.queue
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn spend_of(&self, agent: &AgentId) -> Spend {
        self.totals.by_agent.get(agent).copied().unwrap_or_default()
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    pub fn rulings(&self) -> impl DoubleEndedIterator<Item = (Time, &Ruling)> {
        self.rulings.iter().map(|((at, ..), ruling)| (*at, ruling))
    }

    /// What is wrong on crew's side: about what, and the details.
    pub fn problems(&self) -> impl Iterator<Item = (&str, &str)> {
        let launched = self.launched();
        let told = self.problems.iter().filter_map(move |(about, problem)| {
            let (at, text) = problem.timed()?;
            text.as_deref().filter(|_| Some(at) >= launched).map(|text| (about.as_str(), text))
        });
        told.chain(self.has_lost_events.then_some(("The record", INCOMPLETE)))
    }

    pub fn has_lost_events(&self) -> bool {
        self.has_lost_events
    }

    /// Why auto mode refused a call, if it did.
    pub fn flag_on(&self, call: &CallId) -> Option<&str> {
        self.flagged.get(call).map(String::as_str)
    }

    pub fn project(&self) -> Option<&PathBuf> {
        self.project.get()
    }

    pub fn project_name(&self) -> String {
        one_line(&self.project().and_then(|project| project.file_name()).unwrap_or_default().to_string_lossy())
    }

    pub fn session(&self) -> Option<&str> {
        self.sessions.last().map(|(_, id)| id.as_str())
    }

    /// The first thing that the user asked the lead for.
    pub fn opening_request(&self) -> Option<&str> {
        self.opening.as_ref().map(|(_, text)| text.as_str())
    }

    /// The time of the newest event.
    pub fn latest(&self) -> Time {
        self.latest
    }
}
