//! The one loop: it gathers events, runs effects, and draws when something has changed.
//!
//! Agents wait on this loop at every tool call, so nothing in it blocks. Files, git, pictures, the journal and the
//! terminal each have a thread, and report back as a [`Message`].

mod alarm;
mod clients;
mod drawing;
mod effects;
mod host;
mod lead;
mod model;
mod pace;
mod pane;
mod record;
mod replay;
mod signals;
mod sources;
mod watch;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{Local, Utc};
pub use host::{Ending, Hosting, host};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
pub use replay::{Recording, replay};
use tokio::sync::mpsc::{Receiver, Sender, channel};
pub use watch::{Watched, watch};

use crate::app::{App, Keymap, Mode};
use crate::claude::follower::Found;
use crate::claude::{Home, Prices};
use crate::config::{Config, Folders};
use crate::fault::contain;
use crate::journal::Store;
use crate::link::server::Ticket;
use crate::supervisor::Supervisor;
use crate::team::{Activity, AgentId, Event, Fact, MessageId, Time};
use crate::terminal::input::Input;
use crate::terminal::{Display, Signal};
use crate::theme::Theme;
use alarm::Alarm;
use lead::Lead;
use pace::{News, Pace};
use record::Record;
use replay::Player;
use signals::{Signalled, Signals};
use sources::Sources;

/// The user's settings, with the defaults in place of any that could not be read.
#[derive(Debug, Clone)]
pub struct Setup {
    pub folders: Folders,
    pub home: Home,
    pub project: PathBuf,
    pub config: Config,
    pub theme: Theme,
    pub keymap: Keymap,
    pub prices: Prices,
    pub reports: Vec<globset::Glob>,
    /// What could not be read, each with its file and line.
    pub faults: Vec<String>,
}

impl Setup {
    pub fn store(&self) -> Store {
        Store::new(&self.folders.state)
    }
}

enum Message {
    Events(Vec<Event>),
    /// From the run that this one resumes.
    Earlier(Vec<Event>),
    Found(Found),
    FollowerFinished,
    /// The working tree has been looked over, as this hook had to wait for.
    Surveyed(Ticket),
    Posted {
        id: MessageId,
        error: Option<String>,
    },
    History(AgentId, Box<Activity>),
    Picture((PathBuf, Size), Result<Protocol, String>),
    Notice(String),
}

struct Runtime {
    setup: Setup,
    app: App,
    display: Display,
    signals: Signals,
    supervisor: Supervisor,
    record: Record,
    lead: Option<Lead>,
    sources: Option<Sources>,
    player: Option<Player>,
    messages: Receiver<Message>,
    sender: Sender<Message>,
    /// The pictures that were asked for, ready or not.
    pictures_asked: Vec<(PathBuf, Size)>,
    /// Whether something has happened that the supervisor and the app have yet to act on.
    is_unsettled: bool,
    pace: Pace,
    alarm: Alarm,
    exit_code: Option<u8>,
}

/// Tells this launch's messages, requests and counts from those of the runs that it resumes.
fn launch_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..6].into()
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = executor.block_on(work);
    executor.shutdown_background();
    outcome
}

impl Runtime {
    fn new(setup: Setup, mode: Mode) -> Result<Self> {
        crate::fault::log_panics_to(setup.folders.state.join("crew.log"));
        let (signals, alarm) = (Signals::catch()?, Alarm::new()?);
        let display = Display::open(setup.config.mouse)?;
        let mut app = App::new(mode, setup.theme.clone(), setup.keymap.clone(), display.size(), Utc::now());
        app.time_zone = *Local::now().offset();
        // A short queue: a source with a backlog waits for the model, and memory stays level.
        let (sender, messages) = channel(8);
        Ok(Self {
            setup,
            app,
            display,
            signals,
            supervisor: Supervisor::default(),
            record: Record::default(),
            lead: None,
            sources: None,
            player: None,
            messages,
            sender,
            pictures_asked: Vec::new(),
            is_unsettled: true,
            pace: Pace::new(Instant::now()),
            alarm,
            exit_code: None,
        })
    }

    /// Runs until the lead has exited or, where there is none, until the user quits.
    async fn run(&mut self) -> Result<u8> {
        if let Some(fault) = self.setup.faults.first() {
            self.app.notify(fault.clone());
        }
        loop {
            self.app.size = self.display.size();
            self.serve_pane();
            if self.is_unsettled {
                self.settle();
            }
            self.draw_if_due().await;
            self.display.flush();
            if let Some(code) = self.exit_code {
                return Ok(code);
            }
            let deadline = self.deadline();
            tokio::select! {
                signal = self.display.next() => self.terminal(signal),
                event = lead::next(&mut self.lead) => self.lead_event(event),
                Some(message) = self.messages.recv() => self.receive(message),
                () = self.alarm.until(deadline) => self.tick(),
                signalled = self.signals.next() => self.signalled(signalled),
            }
        }
    }

    fn terminal(&mut self, signal: Signal) {
        match signal {
            // The terminal has answered a question, or come back to the foreground.
            Signal::Input(inputs) if inputs.is_empty() => self.hear(News::Input),
            Signal::Input(inputs) => inputs.into_iter().for_each(|input| self.input(input)),
            Signal::Ready => {}
            Signal::Closed => self.quit(128 + 1),
        }
    }

    fn input(&mut self, input: Input) {
        self.pace.expect_echo(Instant::now());
        self.app.now = Utc::now();
        let was_in_pane = self.app.is_in_pane();
        match contain(|| self.app.input(input)) {
            Ok(effects) => effects.into_iter().for_each(|effect| self.perform(effect)),
            Err(fault) => self.problem("Keys", Some(fault)),
        }
        // A key that only went to the lead changes nothing until its echo comes, so it costs no frame.
        if !(was_in_pane && self.app.is_in_pane()) {
            self.hear(News::Input);
            self.settle();
        }
    }

    fn signalled(&mut self, signalled: Signalled) {
        match signalled {
            Signalled::Resized => self.display.measure(),
            Signalled::ChildChanged => self.child_changed(),
            Signalled::AskedToEnd(code) => self.quit(code),
        }
        self.hear(News::Team);
    }

    fn receive(&mut self, message: Message) {
        let is_history = matches!(message, Message::Found(Found { catching_up: true, .. }));
        match message {
            Message::Events(events) => self.take(events),
            Message::Earlier(events) => self.apply(events),
            Message::Found(found) => self.found(found),
            Message::FollowerFinished => self.sources = None,
            Message::Surveyed(ticket) => self.surveyed(ticket),
            Message::Posted { id, error } => self.supervisor.message_sent(id, error, false),
            Message::History(agent, whole) => self.app.history_loaded(&agent, *whole),
            Message::Picture(key, picture) => drop(self.app.pictures.insert(key, picture)),
            Message::Notice(text) => self.app.notify(text),
        }
        self.hear(if is_history { News::History } else { News::Team });
    }

    fn deadline(&self) -> Option<Instant> {
        let frame = self.pace.deadline().filter(|_| self.display.is_ready());
        frame.into_iter().chain(self.next_change()).min()
    }

    /// When something next changes although nothing has happened.
    fn next_change(&self) -> Option<Instant> {
        let instant = |at: Time| Instant::now() + (at - Utc::now()).to_std().unwrap_or_default();
        let pane = self.app.pane.as_ref().and_then(|pane| pane.frame_deadline());
        let (lead, player) =
            (self.lead.as_ref().and_then(Lead::deadline), self.player.as_ref().and_then(Player::deadline));
        [self.app.next_deadline().map(instant), pane, lead, player].into_iter().flatten().min()
    }

    fn tick(&mut self) {
        if self.next_change().is_some_and(|at| at <= Instant::now()) {
            self.tick_lead();
            self.play();
            self.hear(News::Team);
        }
    }

    /// Reads what is left of the run, closes its record, and gives the terminal back.
    async fn finish(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(3);
        self.finish_sources();
        let deadline = Instant::now() + PATIENCE;
        while self.sources.is_some() || self.display.is_asking() {
            tokio::select! {
                signal = self.display.next() => if matches!(signal, Signal::Closed) { self.display.stop_asking() },
                event = lead::next(&mut self.lead) => self.lead_event(event),
                Some(message) = self.messages.recv() => self.receive(message),
                () = self.alarm.until(Some(deadline)) => break,
            }
            self.display.flush();
        }
        if self.player.is_none() {
            let at = Utc::now().max(self.app.team.latest());
            self.apply(vec![Fact::Ended.at(at)]);
        }
        self.settle_team();
        self.display.leave();
        // Whatever still waits to report must not keep the journal's thread from ending.
        self.messages.close();
        self.record.close();
    }
}
