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
use crate::claude::link::Folder;
use crate::model::{Fact, INCOMPLETE};
use crate::run::control::{ControlCall, ControlResponse, Farewell, LARGEST_CALL, Verb, Wire};
use crate::run::session::Handle;
use crate::run::setup::Setup;

/// How long the last client is waited for, which may have stopped reading.
const PART_WITHIN: Duration = Duration::from_secs(4);

/// What the problem is about, when a lead fails with nobody there to see its screen.
pub const EXIT_PROBLEM: &str = "Claude Code";

struct Server<V: Viewing> {
    setup: Setup,
    session: Handle,
    lead: Lead,
    /// Until the run begins to end, the keeper has the folder.
    keeper: Option<Keeper>,
    folder: Option<Folder>,
    ssh_agent: PathBuf,
    attachment: Option<Attachment<V>>,
    /// Whether the last viewer gave the pane the whole window.
    zoomed: bool,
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
            Ok((launched, first)) => run::<V>(launched, first.with(wire), signals).await,
            Err(error) => {
                wire.send(&ControlResponse::Error { text: format!("{error:#}") }, None).await?;
                Ok(1)
            }
        }
    })
}

/// How the first client wants the run to begin.
enum StartOptions {
    Attached(Window, Tty),
    Detached,
}

impl StartOptions {
    fn with(self, wire: Wire) -> ServerTask {
        match self {
            Self::Attached(window, tty) => ServerTask::Open { wire, window, tty },
            Self::Detached => ServerTask::Started(wire),
        }
    }
}

async fn begin<V: Viewing>(wire: &mut Wire, start: impl FnOnce() -> Result<Start>) -> Result<(Launched, StartOptions)> {
    let start = start()?;
    let line = wire.line(LARGEST_CALL).await?.context("the client has gone")?;
    let opening = match (serde_json::from_slice::<ControlCall>(&line)?.verb, wire.take_tty()) {
        (Verb::Open { window }, Some(tty)) => StartOptions::Attached(window, tty),
        (Verb::Start, _) => StartOptions::Detached,
        _ => bail!("a server begins with a terminal, or detached"),
    };
    let window = match &opening {
        StartOptions::Attached(_, tty) => Some(tty.size()),
        StartOptions::Detached => None,
    };
    Ok((launch(start, window.map(|(size, cell)| (V::pane_size(size), cell)))?, opening))
}

async fn run<V: Viewing>(launched: Launched, first: ServerTask, mut signals: Signals) -> Result<u8> {
    let Launched { setup, session, pane, keeper, ssh_agent, control, resume_options } = launched;
    let (summon, mut tasks) = mpsc::unbounded_channel();
    let handler = CallHandler {
        session: session.clone(),
        leader: pane.process.session(),
        folders: setup.folders.clone(),
        summon,
    };
    tokio::spawn(handler.serve(control));
    let mut server = Server::<V> {
        unattended: Unattended::new(&setup),
        setup,
        session,
        lead: Lead::new(pane),
        keeper: Some(keeper),
        folder: None,
        ssh_agent,
        attachment: None,
        zoomed: false,
        parting: JoinSet::new(),
    };
    server.carry_out(first).await;
    server.mention_detached_runs();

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
            () = server.session.ended(), if !server.lead.is_quitting() => server.quit(1),
        }
    };
    server.end(code, resume_options).await;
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
            Signalled::HungUp => self.quit(HUNG_UP),
            Signalled::AskedToEnd(code) => self.quit(code),
        }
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
            ServerTask::End => self.quit(0),
        }
    }

    /// From here on, what is deleted stays deleted.
    fn dismiss_keeper(&mut self) {
        if let Some(keeper) = self.keeper.take() {
            self.folder = keeper.leave();
        }
    }

    fn left_alone(&mut self) {
        self.session.note(Fact::Attached { attached: false });
        self.unattended.begin();
    }

    fn mention_detached_runs(&self) {
        let (setup, session) = (self.setup.clone(), self.session.clone());
        tokio::spawn(async move {
            if let Some(mention) = farewell::detached_runs(&setup, &session).await {
                session.announce(mention);
            }
        });
    }

    /// Closes the record, and only then lets the client go, so that nothing of the run is left when that exits.
    async fn end(mut self, code: u8, resume_options: Vec<String>) {
        let last_screen = self.lead.pane.emulator.text();
        let was_asked = self.lead.is_quitting();
        tracing::info!(code, was_asked, "the lead has exited");
        if code != 0 && !was_asked && self.attachment.is_none() {
            let text = Some(format!("it exited with code {code}. Its last words:\n{}", clip(&last_screen, 2_048)));
            self.session.note(Fact::Problem { about: EXIT_PROBLEM.into(), text });
        }
        self.dismiss_keeper();
        let team = self.session.finish().await.unwrap_or_default();
        let run = self.session.run.as_ref().filter(|_| self.setup.config.runs.keep);
        let mut lines = farewell::summary(&team, run, code, &last_screen, &resume_options);
        if self.attachment.is_some() {
            lines.extend(farewell::detached_runs(&self.setup, &self.session).await);
        }
        let mut warnings = std::mem::take(&mut self.setup.faults);
        warnings.extend(team.has_lost_events().then(|| INCOMPLETE.into()));
        self.part(Farewell { code, text: lines.join("\n"), warnings, run_goes_on: false });
        drop(self.folder);
        timeout(PART_WITHIN, self.parting.join_all()).await.or_log("give the terminal back");
    }
}
