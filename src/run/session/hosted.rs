//! A session around a Claude Code that crew started. What its hooks and its bridge report goes to the model, and what
//! they ask goes to the supervisor.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use rustix::process::Pid;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::calls::TrackerNews;
use super::commands::CommandWatch;
use super::hook_reader::HookReader;
use super::open_hooks::OpenHooks;
use super::paperwork;
use super::record::Record;
use super::sources::{Following, Sources};
use super::{Beginning, Handle, Session, SessionKind, Update, launch_id, start};
use crate::base::files::real_path;
use crate::base::leash::Cancellation;
use crate::base::log::OrLog;
use crate::claude::Aliases;
use crate::claude::bridge::{self, BridgeNews};
use crate::claude::follower::{Instruction, LeadProcess, LeadSession};
use crate::claude::hooks::{self, Heard};
use crate::claude::link::Door;
use crate::claude::link::listener::{Incoming, serve};
use crate::evidence::WeighedTeam;
use crate::model::scene::Reach;
use crate::model::{Budget, Fact, Reserve, Time};
use crate::policy::exchange::{Holds, Moment, Reply, Ticket};
use crate::policy::papers::Paper;
use crate::policy::rules::{Intent, Rules};
use crate::policy::supervisor::{Proofs, Supervision, Supervisor};
use crate::proof::Bench;
use crate::run::journal::JournalFile;
use crate::run::setup::Setup;
use crate::worktree::tracker::Chore;

/// How long after the lead's first response a layer that has not shown itself is taken to be off.
const LAYERS_SHOW_WITHIN: Duration = Duration::from_secs(2);

/// A Claude Code that has just been started.
pub struct Hosting {
    pub launched: Time,
    pub journal: Result<JournalFile>,
    pub door: Door,
    pub plugin: PathBuf,
    /// The run's own copy of `crew`.
    pub program: PathBuf,
    /// Called at each change in who is held. It must not block.
    pub note_holds: Box<dyn Fn(Holds) + Send>,
    /// The process that leads the lead's terminal.
    pub leader: Pid,
    /// Claude Code's session, where crew had to choose it.
    pub claude_session: Option<String>,
    pub teams_are_on: bool,
    /// Claude Code was given `--worktree`, and so will choose the folder that it works in.
    pub starts_in_worktree: bool,
    /// The layers that should work with this Claude Code.
    pub expected: Reach,
    pub budget: Option<Budget>,
    pub reserve: Reserve,
    /// The session in which this run was cut off, if it is being restored.
    pub restored_session: Option<String>,
    /// A folder that lasts as long as the session.
    pub scratch: PathBuf,
    /// Where the agents' shells look for the variables of each worktree.
    pub worktree_exports: PathBuf,
}

pub(super) struct Hosted {
    pub sources: Sources,
    pub limitation: Option<&'static str>,
    pub program: PathBuf,
    pub papers: std::sync::mpsc::Sender<Paper>,
    pub bench: Arc<Bench>,
    pub worktree_exports: PathBuf,
    /// Ends the set-up commands that are running in worktrees.
    pub set_ups: Cancellation,
    pub leader: Pid,
    pub commands: CommandWatch,
    /// Taken when the session's thread begins to listen.
    unopened: Option<(Door, Arc<HookReader>, mpsc::Sender<Incoming>)>,
    pub incoming: mpsc::Receiver<Incoming>,
    hooks: OpenHooks,
    bridge: Option<(Ticket, UnboundedSender<String>)>,
    bridge_decoder: bridge::BridgeDecoder,
    layers: Layers,
    holds: Holds,
    note_holds: Box<dyn Fn(Holds) + Send>,
}

/// Whether it is known yet if hooks and the bridge work here.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Layers {
    Untried,
    JudgedAt(Instant),
    Judged,
}

pub fn host(setup: Setup, hosting: Hosting) -> Result<Handle> {
    let Hosting { launched, leader, expected, .. } = hosting;
    start(setup, move |setup, updates| {
        let (launch, aliases) = (launch_id(), Aliases::default());
        let mut facts = vec![Fact::Launched { project: setup.project.clone(), teams: hosting.teams_are_on }];
        for (nth, fault) in setup.faults.iter().enumerate() {
            facts.push(Fact::problem(format!("Settings {}", nth + 1), fault));
        }
        let mut record = Record::start(setup, hosting.journal, launched, updates, &mut facts);
        let is_restoring = hosting.restored_session.is_some();
        if let Some(session) = &hosting.restored_session {
            facts.push(Fact::Restored);
            record.restore(session, updates);
        }

        let following = Following { run: record.run.as_ref(), scratch: &hosting.scratch, sees_calls: expected.hooks };
        let lead = LeadProcess::OnTerminalOf { leader, since: launched };
        let mut sources = Sources::start(setup, updates, lead, aliases.clone(), Some(following));
        // Otherwise the lead's first hook says where the project is.
        if !hosting.starts_in_worktree || !expected.hooks {
            sources.follow_project(&setup.project, setup, updates);
        }
        if let Some(session) = hosting.claude_session {
            let transcript = setup.home.transcripts(&setup.project).join(format!("{session}.jsonl"));
            sources.claude.send(Instruction::Follow(LeadSession { session, transcript }));
        }

        let reader = HookReader {
            decoder: hooks::HookDecoder::new(aliases.clone()),
            documents: sources.documents.clone(),
            commits: Default::default(),
            plugin: hosting.plugin,
            leader,
        };
        let (to_session, incoming) = mpsc::channel(64);
        let hosted = Hosted {
            papers: paperwork::start(sources.documents.clone(), updates.clone()),
            sources,
            limitation: expected.limitation(),
            program: hosting.program,
            bench: Arc::default(),
            worktree_exports: hosting.worktree_exports,
            set_ups: Cancellation::default(),
            leader,
            commands: CommandWatch::default(),
            unopened: Some((hosting.door, Arc::new(reader), to_session)),
            incoming,
            hooks: OpenHooks::default(),
            bridge: None,
            bridge_decoder: bridge::BridgeDecoder::new(aliases, setup.prices.clone(), &launch),
            layers: Layers::Untried,
            holds: if is_restoring { Holds::Everyone } else { Holds::default() },
            note_holds: hosting.note_holds,
        };
        let config = &setup.config;
        let supervision = Supervision {
            rules: Rules {
                modes: config.rules.clone(),
                goals_target: setup.goal.as_ref().map(|goal| goal.target.clone()),
            },
            workflows: config.workflows.then(|| paperwork::workflow_settings(setup)),
            expects_bridge: expected.bridge,
            budget: hosting.budget,
            reserve: hosting.reserve,
            is_restoring,
            watchdog: Some(config.watchdog.clone()),
            proofs: Proofs::new(config.proof.automatic, setup.approvals().read()),
        };
        let mut supervisor = Supervisor::new(&launch, supervision);
        // An order can come before the first hook does.
        supervisor.reach.hooks = expected.hooks;
        let events = facts.into_iter().map(|fact| fact.at(launched)).collect();
        Beginning { kind: SessionKind::Hosted(Box::new(hosted)), supervisor, record, events }
    })
}

impl Hosted {
    pub fn listen(&mut self) {
        if let Some((door, reader, to_session)) = self.unopened.take() {
            tokio::spawn(serve(door, reader, to_session));
        }
    }

    pub fn note_holds(&mut self, holds: Holds) {
        if holds != self.holds {
            (self.note_holds)(holds.clone());
            self.holds = holds;
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Layers::JudgedAt(at) = self.layers { Some(at) } else { None }
    }

    /// Once the model has answered, every layer that works has had its chance to show itself.
    pub fn model_answered(&mut self) {
        if self.layers == Layers::Untried {
            self.layers = Layers::JudgedAt(Instant::now() + LAYERS_SHOW_WITHIN);
        }
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.hooks.reply(ticket, reply, self.sources.tracker.as_ref());
    }

    pub fn review_calls(&mut self, team: &WeighedTeam) {
        let Some(tracker) = &self.sources.tracker else { return };
        for news in self.hooks.calls.review(team) {
            tracker.send(match news {
                TrackerNews::Already(writers) => Chore::WritersAlready(writers),
                TrackerNews::FromNowOn(writers) => Chore::Writers { writers, taken: None },
            });
        }
    }

    pub fn command(&self, line: String) {
        if let Some((_, bridge)) = &self.bridge {
            bridge.send(line).or_log("reach the bridge");
        }
    }

    fn is_bridge(&self, ticket: Ticket) -> bool {
        self.bridge.as_ref().is_some_and(|(bridge, _)| *bridge == ticket)
    }
}

impl Session {
    pub(super) fn incoming(&mut self, incoming: Incoming) {
        let SessionKind::Hosted(hosted) = &mut self.kind else { return };
        match incoming {
            Incoming::Hook { ticket, at, heard, replies } => {
                hosted.hooks.open(ticket, replies);
                self.hook(ticket, at, *heard);
            }
            Incoming::HookEnded { ticket, answered } => {
                hosted.hooks.close(ticket);
                self.supervisor.hook_ended(&self.team, Utc::now(), ticket, answered);
            }
            Incoming::Stranger => {
                self.problem("Hooks", Some("one came from a process outside this run, and was ignored".into()));
            }
            Incoming::Bridge { ticket, commands } if hosted.bridge.is_none() => {
                (hosted.bridge, hosted.limitation) = (Some((ticket, commands)), None);
                self.supervisor.reach.bridge = true;
                self.problem("The bridge", None);
            }
            Incoming::BridgeSaid { ticket, line } if hosted.is_bridge(ticket) => {
                match hosted.bridge_decoder.decode(&line) {
                    Some(BridgeNews::Events(events)) => self.take(events),
                    Some(BridgeNews::Done { id, error }) => {
                        self.supervisor.command_done(&self.team, Utc::now(), id, error)
                    }
                    Some(BridgeNews::Filed { id, agent, input }) => {
                        let filed = super::filing::file(&self.team, &agent, input);
                        hosted
                            .command(bridge::reply_line(id, filed.as_ref().err().map(ToString::to_string).as_deref()));
                        self.take(filed.into_iter().map(|fact| fact.at(Utc::now())).collect());
                    }
                    Some(BridgeNews::UserPrompted) => self.supervisor.user_prompted(&self.team, Utc::now()),
                    None => {}
                }
            }
            Incoming::BridgeEnded { ticket } if hosted.is_bridge(ticket) => {
                hosted.bridge = None;
                // It also ends a moment before the lead does, which is nothing to report.
                hosted.layers = Layers::JudgedAt(Instant::now() + LAYERS_SHOW_WITHIN / 4);
                self.supervisor.bridge_lost(&self.team, Utc::now());
            }
            Incoming::Bridge { .. } | Incoming::BridgeSaid { .. } | Incoming::BridgeEnded { .. } => {}
        }
    }

    fn hook(&mut self, ticket: Ticket, at: Time, heard: Heard) {
        if let Some(folder) = heard.leads_folder() {
            self.settle_in(folder);
        }
        self.take(heard.events);
        self.derive();
        let SessionKind::Hosted(hosted) = &mut self.kind else { return };
        if let Some(lead) = heard.lead {
            hosted.sources.claude.send(Instruction::Follow(lead));
        }
        if let Some(transcript) = heard.other_transcript {
            hosted.sources.claude.send(Instruction::Consider(transcript));
        }
        match &heard.moment {
            Some(Moment::BeforeCall { agent, call, intent, .. }) => {
                hosted.hooks.calls.arrive(&self.team, ticket, (agent, call), intent, heard.call.as_ref())
            }
            Some(Moment::Permission { call: Some(call), .. }) => hosted.hooks.calls.ask(ticket, call),
            _ => {}
        }
        let has_subjects = self.team.evidence().current().is_some();
        match heard.moment {
            // Whether a pass is still fresh must be known as of now.
            Some(moment @ Moment::BeforeCall { intent: Intent::Complete(_), .. }) if has_subjects => {
                let surveyed = hosted.sources.survey();
                hosted.hooks.deferred.insert(ticket, (at, moment));
                hosted.reply(ticket, Reply::Hold);
                self.updates.elsewhere(move || {
                    // A tracker that has failed has said so, and then no pass is trusted.
                    surveyed.blocking_recv().or_log("wait for a snapshot");
                    Some(Update::Surveyed(ticket))
                });
            }
            moment => self.supervisor.hook(&self.team, ticket, at, moment),
        }
    }

    /// Takes this folder for the project, unless the run has one.
    fn settle_in(&mut self, folder: &Path) {
        if let SessionKind::Hosted(hosted) = &mut self.kind
            && hosted.sources.documents.get().is_none()
        {
            let project = real_path(folder);
            hosted.sources.follow_project(&project, &self.setup, &self.updates);
            self.note(Fact::Moved { project });
        }
    }

    pub(super) fn surveyed(&mut self, ticket: Ticket) {
        if let SessionKind::Hosted(hosted) = &mut self.kind
            && let Some((at, moment)) = hosted.hooks.deferred.remove(&ticket)
        {
            self.supervisor.hook(&self.team, ticket, at, Some(moment));
        }
    }

    pub(super) fn judge_layers(&mut self) {
        let SessionKind::Hosted(hosted) = &mut self.kind else { return };
        if hosted.deadline().is_none_or(|deadline| Instant::now() < deadline) {
            return;
        }
        hosted.layers = Layers::Judged;
        self.supervisor.reach.hooks = hosted.hooks.has_heard_any;
        let limitation = self.supervisor.reach.limitation();
        let was_expected = std::mem::replace(&mut hosted.limitation, limitation).is_some();
        if let Some(limitation) = limitation.filter(|_| !was_expected && self.finishing.is_none()) {
            self.problem("The bridge", Some(format!("{limitation}. `crew check` says how to mend it.")));
        }
        // If no hook has said where the lead works by now, none will.
        self.settle_in(&self.setup.project.clone());
    }
}
