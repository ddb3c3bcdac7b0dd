//! The process that hosts one run. It outlives the terminal that started it.
//!
//! This thread has the lead's pane, the control socket and the viewer, if there is one. The session has another.

mod attaching;
mod calls;
mod farewell;
mod keeper;
mod launch;
mod lead;
mod unattended;
mod viewing;

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use attaching::Attachment;
use calls::{CallHandler, ServerTask};
use chrono::{TimeDelta, Utc};
use keeper::Keeper;
pub use launch::Start;
use launch::{Launched, launch};
use lead::Lead;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use unattended::Unattended;
pub use viewing::{Arrival, Viewing, Wish};

use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals, block_on};
use crate::base::log::OrLog;
use crate::base::terminal::{Tty, Window};
use crate::base::text::clip;
use crate::model::{Fact, INCOMPLETE, Team};
use crate::run::control::{ControlCall, ControlResponse, Farewell, LARGEST_CALL, Verb, Wire};
use crate::run::session::Handle;
use crate::run::setup::Setup;
use crate::worktree::git_version;

/// How long the last client is waited for, which may have stopped reading.
const PART_WITHIN: Duration = Duration::from_secs(4);

/// An exit code above this tells of a signal.
const SIGNALLED: u8 = 128;
/// Claude Code stops its agents for this long before it exits on a signal.
const TEARDOWN: TimeDelta = TimeDelta::seconds(2);

/// What the problem is about, when a lead fails with nobody there to see its screen.
pub const EXIT_PROBLEM: &str = "Claude Code";

struct Server<V: Viewing> {
    setup: Setup,
    session: Handle,
    lead: Lead,
    ssh_agent: PathBuf,
    attachment: Option<Attachment<V>>,
    /// Whether the last viewer gave the pane the whole window.
    zoomed: bool,
    /// Whether it is the system that is ending the run.
    is_cut_off: bool,
    unattended: Unattended,
    /// Terminals that are being given back.
    parting: JoinSet<()>,
}

/// Serves the client on standard input, and then whoever connects, until the run ends. That client hears of an error
/// in `start`.
pub fn serve<V: Viewing>(start: impl FnOnce() -> Result<Start>) -> Result<u8> {
    // In a session of its own, no terminal's hang-up or job control reaches it.
    rustix::process::setsid()?;
    let first_client = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    block_on(async {
        let mut wire = Wire::from_std(first_client.into())?;
        let signals = Signals::catch()?;
        match begin::<V>(&mut wire, start).await {
            Ok((launched, Some((window, tty)))) => {
                run::<V>(launched, ServerTask::Open { wire, window, tty }, signals).await
            }
            Ok((launched, None)) => run::<V>(launched, ServerTask::Started(wire), signals).await,
            Err(error) => {
                wire.send(&ControlResponse::Error { text: format!("{error:#}") }, None).await?;
                Ok(1)
            }
        }
    })
}

/// Also returns the first client's terminal, unless the run begins detached.
async fn begin<V: Viewing>(
    wire: &mut Wire,
    start: impl FnOnce() -> Result<Start>,
) -> Result<(Launched, Option<(Window, Tty)>)> {
    let start = start()?;
    let line = wire.line(LARGEST_CALL).await?.context("the client has gone")?;
    let terminal = match (serde_json::from_slice::<ControlCall>(&line)?.verb, wire.take_tty()) {
        (Verb::Open { window }, Some(tty)) => Some((window, tty)),
        (Verb::Start, _) => None,
        _ => bail!("a server begins with a terminal, or detached"),
    };
    let room = terminal.as_ref().map(|(_, tty)| tty.size()).map(|(size, cell)| (V::pane_size(size), cell));
    Ok((launch(start, room)?, terminal))
}

async fn run<V: Viewing>(launched: Launched, first: ServerTask, mut signals: Signals) -> Result<u8> {
    let Launched { setup, session, pane, keeper, ssh_agent, control, cut_off_in_words, resume_options } = launched;
    let (to_server, mut tasks) = mpsc::unbounded_channel();
    let handler = CallHandler {
        session: session.clone(),
        leader: pane.process.session(),
        folders: setup.folders.clone(),
        to_server,
    };
    tokio::spawn(handler.serve(control));
    let mut server = Server::<V> {
        unattended: Unattended::new(&setup),
        setup,
        session,
        lead: Lead::new(pane),
        ssh_agent,
        attachment: None,
        zoomed: false,
        is_cut_off: false,
        parting: JoinSet::new(),
    };
    server.carry_out(first).await;
    server.mention_other_runs(cut_off_in_words);
    server.check_git();

    let alarm = Alarm::new()?;
    let code = loop {
        server.update().await;
        if let Some(code) = server.lead.exit_code {
            break code;
        }
        let deadline = server.deadline();
        tokio::select! {
            length = server.lead.pane.read() => server.lead_wrote(length),
            from_client = attaching::next(&mut server.attachment) => server.hear_client(from_client).await,
            Some(task) = tasks.recv() => server.carry_out(task).await,
            () = alarm.until(deadline) => server.tick().await,
            signalled = signals.next() => server.signalled(signalled).await,
            Some(_) = server.parting.join_next() => {}
            // Without its session nobody would hold or watch the team.
            () = server.session.ended(), if !server.lead.is_quitting() => server.cut_off(1),
        }
    };
    server.end(code, keeper, resume_options).await;
    Ok(code)
}

impl<V: Viewing> Server<V> {
    async fn update(&mut self) {
        if let Some(viewer) = self.attachment.as_mut().and_then(Attachment::viewer) {
            viewer.update(Some(&mut self.lead.pane)).await;
        }
        self.grant_wishes().await;
        if self.attachment.as_mut().and_then(Attachment::viewer).is_none() {
            // Bells and the like have no terminal to go to.
            self.lead.pane.take_output();
        }
    }

    fn deadline(&mut self) -> Option<Instant> {
        let of_viewer = match &mut self.attachment {
            Some(attachment) => attachment.viewer().and_then(|viewer| viewer.deadline()),
            None => self.unattended.deadline(),
        };
        of_viewer.into_iter().chain(self.lead.deadline()).min()
    }

    async fn tick(&mut self) {
        self.tick_lead();
        if self.attachment.is_none() {
            self.tick_unattended().await;
        }
    }

    async fn signalled(&mut self, signalled: Signalled) {
        match signalled {
            Signalled::Resized => {}
            Signalled::ChildChanged => self.child_changed().await,
            Signalled::HungUp => self.cut_off(HUNG_UP),
            Signalled::AskedToEnd(code) => self.cut_off(code),
        }
    }

    /// A shutdown sends the same signals as a user could, so the run can be restored after them.
    fn cut_off(&mut self, code: u8) {
        if !self.lead.is_quitting() {
            self.is_cut_off = true;
            self.session.note(Fact::CutOff);
        }
        self.quit(code);
    }

    /// From here on the run is not restored, however long its lead takes to exit.
    fn end_for_good(&mut self, code: u8) {
        self.is_cut_off = false;
        if let Some(run) = &self.session.run {
            run.stay_ended().or_log("note that the run was ended");
        }
        self.quit(code);
    }

    async fn carry_out(&mut self, task: ServerTask) {
        match task {
            ServerTask::Open { wire, window, tty } => self.attach(wire, window, tty).await,
            ServerTask::Started(mut wire) => {
                self.left_alone();
                let text = self.session.run.as_ref().map(|run| run.id.clone()).unwrap_or_default();
                // The journal says that it is detached before the client can ask.
                self.session.look().await;
                wire.send(&ControlResponse::Done { text }, None).await.or_log("tell the client the run's id");
            }
            ServerTask::End => self.end_for_good(0),
        }
    }

    fn left_alone(&mut self) {
        self.session.note(Fact::Attached { attached: false });
        self.unattended.begin();
    }

    fn mention_other_runs(&self, cut_off_in_words: fn(&Setup) -> Option<String>) {
        let (setup, session) = (self.setup.clone(), self.session.clone());
        tokio::spawn(async move {
            let detached = farewell::detached_runs(&setup, &session).await;
            let cut_off = tokio::task::spawn_blocking(move || cut_off_in_words(&setup)).await.ok().flatten();
            if let Some(mention) = cut_off.or(detached) {
                session.announce(mention);
            }
        });
    }

    /// On another thread, so that the lead's start doesn't wait for it.
    fn check_git(&self) {
        let session = self.session.clone();
        tokio::task::spawn_blocking(move || {
            if let Err(too_old) = git_version::check() {
                let text = format!("{too_old} to review, undo and prove");
                session.note(Fact::problem("git", text));
            }
        });
    }

    /// Closes the record, and only then lets the client go, so that nothing of the run is left when that exits.
    async fn end(mut self, code: u8, keeper: Keeper, resume_options: Vec<String>) {
        let last_screen = self.lead.pane.emulator.text();
        let was_asked = self.lead.is_quitting();
        tracing::info!(code, was_asked, "the lead has exited");
        if code != 0 && !was_asked && self.attachment.is_none() {
            let text = format!("it exited with code {code}. Its last words:\n{}", clip(&last_screen, 2_048));
            self.session.note(Fact::problem(EXIT_PROBLEM, text));
        }
        if !was_asked && code > SIGNALLED {
            self.is_cut_off = true;
            self.session.note_event(Fact::CutOff.at(Utc::now() - TEARDOWN));
        }
        // From here on, what is deleted stays deleted.
        let folder = keeper.leave();
        let scene = self.session.look().await;
        // A lead that fails as it is restored, for want of a login perhaps, can be tried again.
        let failed_at_restoring = code != 0 && !was_asked && scene.is_some_and(|scene| is_still_restoring(&scene.team));
        if let Some(run) = self.session.run.as_ref().filter(|_| !self.is_cut_off && !failed_at_restoring) {
            run.stay_ended().or_log("note that the run has ended");
        }
        let team = self.session.finish().await.unwrap_or_default();
        let run = self.session.run.as_ref().filter(|_| self.setup.config.runs.keep);
        let mut lines = farewell::summary(&team, run, code, &last_screen, &resume_options);
        if self.attachment.is_some() {
            lines.extend(farewell::detached_runs(&self.setup, &self.session).await);
        }
        let mut warnings = std::mem::take(&mut self.setup.faults);
        warnings.extend(team.has_lost_events().then(|| INCOMPLETE.into()));
        self.part(Farewell { code, text: lines.join("\n"), warnings, run_goes_on: false });
        drop(folder);
        timeout(PART_WITHIN, self.parting.join_all()).await.or_log("give the terminal back");
    }
}

fn is_still_restoring(team: &Team) -> bool {
    team.last_started() > team.launched() && !team.has_worked_since_start()
}
