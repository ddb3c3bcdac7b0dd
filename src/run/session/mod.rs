//! A run: its model, its supervisor and its journal. It needs no terminal.
//!
//! Agents wait on a session at every tool call, so it has a thread to itself and nothing there blocks. Files, git,
//! diffs and child processes each have another thread, and report back as an [`Update`]. Everyone else goes through a
//! [`Handle`].

mod acting;
mod calls;
mod commands;
mod filing;
mod handle;
mod hook_reader;
mod hosted;
mod open_hooks;
mod paperwork;
mod progress;
mod proving;
mod record;
mod replayed;
mod sources;
mod undoing;
mod watched;
mod worktrees;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use handle::Visit;
pub use handle::{Handle, Notice, SceneChange};
use hosted::Hosted;
pub use hosted::{Hosting, host};
pub use progress::Alert;
use progress::Lookout;
use record::Record;
pub use record::begin_journal;
use replayed::Player;
pub use replayed::{Recording, replay};
use sources::Sources;
use tokio::sync::{broadcast, mpsc, oneshot};
pub use watched::{Watched, watch};

use crate::base::event_loop::{Alarm, block_on, instant};
use crate::base::fault::contain;
use crate::claude::follower::Gathered;
use crate::claude::link::listener::Incoming;
use crate::evidence::{Owed, WeighedTeam};
use crate::model::scene::RunMode;
use crate::model::{Event, Fact, MessageId, ProofRun};
use crate::policy::exchange::Ticket;
use crate::policy::supervisor::{InFlight, Readiness, Supervisor};
use crate::run::journal::Run;
use crate::run::scene::Scene;
use crate::run::setup::Setup;

/// Acting takes longer with each agent, and a long history comes in thousands of small batches.
const ACT_ON_HISTORY_EVERY: Duration = Duration::from_millis(50);
/// How long a run that is ending waits for the last of Claude Code's files to be read.
const LAST_WORDS_WITHIN: Duration = Duration::from_secs(3);

/// Where a session's events come from.
enum SessionKind {
    /// A Claude Code that crew started: its hooks, its bridge and its files.
    Hosted(Box<Hosted>),
    /// The files of a Claude Code that crew didn't start.
    Watched(Box<Sources>),
    Replayed(Box<Player>),
}

/// What another thread has found or done for the session.
enum Update {
    Events(Vec<Event>),
    /// From the run that this one resumes.
    Earlier(Vec<Event>),
    /// What running commands have printed. It is no part of the record, which gets their results.
    Printed(Vec<Event>),
    Found(Gathered),
    FollowerFinished,
    /// The working tree has been looked over, as this hook had to wait for.
    Surveyed(Ticket),
    /// All that its receiver had to wait for is in the model.
    Answer(oneshot::Sender<()>),
    Undone(Box<undoing::UndoOutcome>),
    WorktreePrepared(PathBuf, Readiness),
    ReadyToProve(Owed),
    Proved(Box<ProofRun>),
    /// All of the run that this one resumes has been sent, if there is one.
    PastKnown,
    /// The same of a run that was cut off.
    Restored(InFlight),
    NotPosted {
        id: MessageId,
        reason: String,
    },
    Notice(String),
}

struct Session {
    kind: SessionKind,
    setup: Setup,
    team: WeighedTeam,
    supervisor: Supervisor,
    lookout: Lookout,
    record: Record,
    /// Whether older history is still being read.
    catching_up: bool,
    updates: Updates,
    notices: broadcast::Sender<Notice>,
    /// Who waits for the end, and until when the files are waited for.
    finishing: Option<(oneshot::Sender<WeighedTeam>, Instant)>,
}

/// The way back to the session, for the threads that work for it.
#[derive(Clone)]
struct Updates(mpsc::Sender<Update>);

impl Updates {
    /// Waits for room, so that a backlog takes no memory. Says whether the session still listens.
    fn send(&self, update: Update) -> bool {
        self.0.blocking_send(update).is_ok()
    }

    /// Does slow work on a thread of its own.
    fn elsewhere(&self, work: impl FnOnce() -> Option<Update> + Send + 'static) {
        let updates = self.clone();
        thread::spawn(move || {
            if let Some(update) = contain(work).unwrap_or_else(|fault| Some(Update::Notice(fault.to_string()))) {
                updates.send(update);
            }
        });
    }
}

/// What each kind of session begins with.
struct Beginning {
    kind: SessionKind,
    supervisor: Supervisor,
    record: Record,
    events: Vec<Event>,
}

/// Tells this launch's messages, requests and counts from those of the runs that it resumes.
fn launch_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..6].into()
}

/// Starts a session on a thread of its own.
fn start(setup: Setup, begin: impl FnOnce(&Setup, &Updates) -> Beginning) -> Result<Handle> {
    let ((updates, updated), (visits, visited)) = (mpsc::channel(8), mpsc::unbounded_channel());
    let ((changed, changes), (notices, _)) = (tokio::sync::watch::channel(SceneChange::Live), broadcast::channel(64));
    let updates = Updates(updates);
    let Beginning { kind, supervisor, record, events } = begin(&setup, &updates);
    let shelf = match &kind {
        SessionKind::Hosted(hosted) => hosted.sources.shelf.clone(),
        SessionKind::Watched(sources) => sources.shelf.clone(),
        SessionKind::Replayed(_) => record.run.as_ref().map(Run::shelf).unwrap_or_default(),
    };
    let handle = Handle { run: record.run.clone(), shelf, visits, changes, notices: notices.clone() };
    let (team, lookout) = Default::default();
    let mut session = Session {
        kind,
        setup,
        team,
        supervisor,
        lookout,
        record,
        catching_up: false,
        updates,
        notices,
        finishing: None,
    };
    thread::Builder::new().name("session".into()).spawn(move || {
        session.apply(events);
        block_on(session.run(updated, visited, changed))
    })?;
    Ok(handle)
}

impl Session {
    async fn run(
        mut self,
        mut updates: mpsc::Receiver<Update>,
        mut visits: mpsc::UnboundedReceiver<Visit>,
        changed: tokio::sync::watch::Sender<SceneChange>,
    ) -> Result<()> {
        let alarm = Alarm::new()?;
        if let SessionKind::Hosted(hosted) = &mut self.kind {
            hosted.listen();
        }
        self.act();
        let mut acted = Instant::now();
        while !self.is_finished() {
            let (deadline, mut change) = (self.deadline(), SceneChange::Live);
            let outcome = tokio::select! {
                // Agents come first.
                biased;
                Some(incoming) = self.kind.incoming() => contain(|| self.incoming(incoming)),
                visit = visits.recv() => match visit {
                    Some(Visit::Look(scene)) => {
                        let _ = scene.send(self.scene());
                        continue;
                    }
                    Some(visit) => contain(|| self.visit(visit)),
                    None => break,
                },
                () = alarm.until(deadline) => contain(|| self.tick()),
                Some(update) = updates.recv() => {
                    if matches!(update, Update::Found(Gathered { catching_up: true, .. })) {
                        change = SceneChange::History;
                    }
                    contain(|| self.update(update))
                }
            };
            if let Err(fault) = outcome {
                self.problem("Following the run", Some(fault.to_string()));
            }
            if !matches!(change, SceneChange::History) || acted.elapsed() >= ACT_ON_HISTORY_EVERY {
                self.act();
                changed.send_replace(change);
                acted = Instant::now();
            }
            // Lets the hooks' answers go out before any more is taken in.
            tokio::task::yield_now().await;
        }
        // Whatever still waits to report must not keep the journal's thread from ending.
        updates.close();
        self.close();
        Ok(())
    }

    fn scene(&self) -> Scene {
        let (mode, limitation) = match &self.kind {
            SessionKind::Hosted(hosted) => (RunMode::Host, hosted.limitation),
            SessionKind::Watched(_) => (RunMode::Watch, None),
            SessionKind::Replayed(player) => (RunMode::Replay(player.playback), None),
        };
        Scene {
            team: self.team.clone(),
            mode,
            progress: self.lookout.progress,
            reach: self.supervisor.reach.clone(),
            limitation,
            budget: self.supervisor.budget(),
            catching_up: self.catching_up,
            is_proving: self.supervisor.proofs.are_under_way(),
        }
    }

    fn visit(&mut self, visit: Visit) {
        match visit {
            Visit::Look(scene) => _ = scene.send(self.scene()),
            Visit::Order(order, result) => {
                let receipt = match self.kind {
                    SessionKind::Replayed(_) => self.answer_recording(&order),
                    SessionKind::Hosted(_) | SessionKind::Watched(_) => {
                        self.supervisor.order(&self.team, Utc::now(), order)
                    }
                };
                let _ = result.send(receipt);
            }
            Visit::History(agent, history) => self.record.read_history(agent, history),
            Visit::Note(event) => self.take(vec![event]),
            Visit::Entered => self.supervisor.user_pressed_enter(Utc::now()),
            Visit::Undo(step) => self.undo(step),
            Visit::HurryProofs => self.supervisor.proofs.hurry(),
            Visit::Flush(done) => self.record.flush(done),
            Visit::Steer(steering) => self.steer(steering),
            Visit::Finish(team) => {
                // A watched run goes on without crew, or ended long ago, so there is no last word to wait for.
                let patience = match &self.kind {
                    SessionKind::Hosted(hosted) => {
                        hosted.sources.finish(&self.updates);
                        LAST_WORDS_WITHIN
                    }
                    SessionKind::Watched(_) | SessionKind::Replayed(_) => Duration::ZERO,
                };
                self.finishing = Some((team, Instant::now() + patience));
            }
        }
    }

    fn update(&mut self, update: Update) {
        match update {
            Update::Events(events) => self.take(events),
            Update::Earlier(events) => {
                self.record.take_as_written(&events);
                self.apply_unrecorded(&events);
            }
            Update::Printed(events) => self.apply_unrecorded(&events),
            Update::Restored(in_flight) => {
                self.derive();
                self.supervisor.take_up(&self.team, Utc::now(), in_flight);
            }
            Update::PastKnown => self.record.past_is_known(),
            Update::Answer(done) => {
                let _ = done.send(());
            }
            Update::Undone(outcome) => self.undone(*outcome),
            Update::WorktreePrepared(worktree, readiness) => {
                self.supervisor.worktree_prepared(&self.team, Utc::now(), worktree, readiness);
            }
            Update::ReadyToProve(owed) => self.prove(owed),
            Update::Proved(run) => self.proved(*run),
            Update::Found(found) => self.found(found),
            Update::FollowerFinished => {
                if let Some((_, deadline)) = &mut self.finishing {
                    *deadline = Instant::now();
                }
            }
            Update::Surveyed(ticket) => self.surveyed(ticket),
            Update::NotPosted { id, reason } => self.supervisor.post_failed(&self.team, Utc::now(), id, reason),
            Update::Notice(text) => self.notify(Notice::Text(text)),
        }
    }

    /// When something next changes although nothing has happened.
    fn deadline(&self) -> Option<Instant> {
        let of_kind = match &self.kind {
            SessionKind::Hosted(hosted) => hosted.deadline(),
            SessionKind::Watched(_) => None,
            SessionKind::Replayed(player) => player.deadline(),
        };
        let finishing = self.finishing.as_ref().map(|(_, deadline)| *deadline);
        let next_look =
            if let SessionKind::Hosted(hosted) = &self.kind { hosted.commands.next_look.map(instant) } else { None };
        let dues =
            [self.lookout.due, self.supervisor.due().filter(|_| self.team.is_live())].map(|due| due.map(instant));
        [of_kind, finishing, next_look].into_iter().chain(dues).flatten().min()
    }

    fn tick(&mut self) {
        match self.kind {
            SessionKind::Hosted(_) => self.judge_layers(),
            SessionKind::Watched(_) => {}
            SessionKind::Replayed(_) => self.play(),
        }
    }

    fn is_finished(&self) -> bool {
        self.finishing.as_ref().is_some_and(|(_, deadline)| *deadline <= Instant::now())
    }

    fn close(mut self) {
        if let SessionKind::Hosted(hosted) = &self.kind {
            hosted.bench.set_cancelled(true);
            hosted.set_ups.cancel();
        }
        if !matches!(self.kind, SessionKind::Replayed(_)) {
            self.apply(vec![Fact::Ended.at(Utc::now().max(self.team.latest()))]);
        }
        self.derive();
        if !self.record.close() {
            self.team.apply(&Fact::EventsLost.at(self.team.latest()));
        } else if let Some(run) = self.record.run.as_ref().filter(|_| !matches!(self.kind, SessionKind::Replayed(_))) {
            run.keep_summary(&self.team);
        }
        if let Some((team, _)) = self.finishing {
            let _ = team.send(self.team);
        }
    }
}

impl SessionKind {
    /// The next word from a hook or the bridge. It is safe to cancel.
    async fn incoming(&mut self) -> Option<Incoming> {
        let Self::Hosted(hosted) = self else { return None };
        hosted.incoming.recv().await
    }
}
