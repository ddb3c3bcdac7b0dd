//! The one loop: it gathers events, runs effects, and draws when something has changed.
//!
//! Agents wait on this loop at every tool call, so nothing in it blocks. Files, git, pictures, the journal and the
//! terminal each have a thread, and report back as a [`Message`].

mod effects;
mod host;
mod lead;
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
use ratatui::layout::{Rect, Size};
use ratatui::widgets::Widget;
use ratatui_image::protocol::Protocol;
pub use replay::{Recording, replay};
use tokio::sync::mpsc::{Receiver, Sender, channel};
pub use watch::{Watched, watch};

use crate::app::{App, Keymap, Mode};
use crate::claude::follower::Found;
use crate::claude::{Home, Prices};
use crate::config::{Config, Folders};
use crate::fault::contain;
use crate::link::server::Ticket;
use crate::supervisor::Supervisor;
use crate::team::{Activity, AgentId, Event, Fact, MessageId, Time};
use crate::terminal::{Display, Signal};
use crate::theme::Theme;
use crate::ui;
use lead::Lead;
use record::Record;
use replay::Player;
use signals::{Signalled, Signals};
use sources::Sources;

/// The shortest time between frames that no key caused. A key's echo is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// For this long after a key, what the lead writes is taken for its echo.
const ECHO: Duration = Duration::from_millis(30);
/// Settling takes a few rounds. The limit keeps a bug in it from freezing the pane and every hook.
const MOST_ROUNDS: usize = 64;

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
    is_dirty: bool,
    pane_is_dirty: bool,
    last_frame: Instant,
    echo_until: Instant,
    exit_code: Option<u8>,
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
        let signals = Signals::catch()?;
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
            is_dirty: true,
            pane_is_dirty: false,
            last_frame: Instant::now(),
            echo_until: Instant::now(),
            exit_code: None,
        })
    }

    /// Runs until the lead has exited or, where there is none, until the user quits.
    async fn run(&mut self) -> Result<u8> {
        if let Some(fault) = self.setup.faults.first() {
            self.app.notify(fault.clone());
        }
        loop {
            self.catch_up().await;
            if let Some(code) = self.exit_code {
                return Ok(code);
            }
            let deadline = self.deadline();
            let mut is_news = true;
            tokio::select! {
                signal = self.display.next() => is_news = self.terminal(signal),
                event = lead::next(&mut self.lead) => is_news = self.lead_event(event),
                Some(message) = self.messages.recv() => self.receive(message),
                () = sleep_until(deadline) => self.tick(),
                signalled = self.signals.next() => match signalled {
                    Signalled::Resized => self.display.measure(),
                    Signalled::ChildChanged => self.child_changed(),
                    Signalled::AskedToEnd(code) => self.quit(code),
                },
            }
            self.is_dirty |= is_news;
        }
    }

    /// Says whether the screen may have changed.
    fn terminal(&mut self, signal: Signal) -> bool {
        let Signal::Input(inputs) = signal else {
            if matches!(signal, Signal::Closed) {
                self.quit(128 + 1);
            }
            return false;
        };
        self.echo_until = Instant::now() + ECHO;
        let mut is_news = inputs.is_empty();
        for input in inputs {
            self.app.now = Utc::now();
            let was_in_pane = self.app.is_in_pane();
            match contain(|| self.app.input(input)) {
                Ok(effects) => effects.into_iter().for_each(|effect| is_news |= self.perform(effect)),
                Err(fault) => self.problem("Keys", Some(fault)),
            }
            // A key that only went to the lead changes nothing until its echo comes, so it costs no frame.
            if !(was_in_pane && self.app.is_in_pane()) {
                is_news = true;
                self.settle();
            }
        }
        is_news
    }

    fn receive(&mut self, message: Message) {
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
    }

    /// Takes in what has just been learned, and follows up on it.
    fn take(&mut self, events: Vec<Event>) {
        events.iter().for_each(|event| self.follow_up(event));
        self.apply(events);
    }

    fn apply(&mut self, events: Vec<Event>) {
        let faults: Vec<String> =
            events.iter().filter_map(|event| contain(|| self.app.team.apply(event)).err()).collect();
        self.record.write(events);
        if let Some(fault) = faults.into_iter().next() {
            self.problem("Reading an event", Some(fault));
        }
    }

    fn note(&mut self, fact: Fact) {
        self.take(vec![fact.at(Utc::now())]);
    }

    fn problem(&mut self, about: &str, text: Option<String>) {
        if self.app.team.problems().find(|(known, _)| *known == about).map(|(_, text)| text) != text.as_deref() {
            self.note(Fact::Problem { about: about.into(), text });
        }
    }

    fn settle_team(&mut self) {
        if let Err(fault) = contain(|| self.app.team.settle()) {
            self.problem("Working out the team's state", Some(fault));
        }
    }

    /// Lets the supervisor and the app act on all that has changed, until neither has more to do.
    fn settle(&mut self) {
        self.app.now = Utc::now();
        for _ in 0..MOST_ROUNDS {
            self.settle_team();
            let is_live = self.player.is_none() && self.app.team.is_live();
            let steps = if is_live { contain(|| self.supervisor.review(&self.app.team)) } else { Ok(Vec::new()) };
            let steps = steps.unwrap_or_else(|fault| {
                self.problem("Supervising", Some(fault));
                Vec::new()
            });
            self.app.budget = self.supervisor.budget;
            self.app.reach.clone_from(&self.supervisor.reach);
            let effects = if steps.is_empty() { self.app.refresh() } else { Vec::new() };
            if steps.is_empty() && effects.is_empty() {
                return;
            }
            steps.into_iter().for_each(|step| self.step(step));
            for effect in effects {
                self.perform(effect);
            }
        }
        self.problem("Supervising", Some("a bug in crew: one step keeps leading to another".into()));
    }

    async fn catch_up(&mut self) {
        self.app.size = self.display.size();
        self.serve_pane();
        if self.is_dirty {
            self.settle();
        }
        if self.frame_is_due().is_some_and(|due| due <= Instant::now()) {
            if self.is_dirty {
                // Lets the hooks' answers go out first: agents wait for those, and nobody for a frame.
                tokio::task::yield_now().await;
            }
            self.draw();
        }
        self.display.flush();
    }

    fn frame_is_due(&self) -> Option<Instant> {
        let pause = if Instant::now() < self.echo_until { Duration::ZERO } else { FRAME };
        ((self.is_dirty || self.pane_is_dirty) && self.display.is_ready()).then_some(self.last_frame + pause)
    }

    fn draw(&mut self) {
        let area = self.app.layout().pane;
        let damage = self.app.pane.as_mut().and_then(|pane| pane.take_damage(area));
        if self.is_dirty || !damage.is_some_and(|rows| self.draw_pane(&rows)) {
            self.draw_everything();
        }
        (self.is_dirty, self.pane_is_dirty, self.last_frame) = (false, false, Instant::now());
    }

    /// A key's echo changes a row or two, and a whole frame would take longer than all the rest of its way.
    fn draw_pane(&mut self, rows: &[Rect]) -> bool {
        let (app, area) = (&self.app, self.app.layout().pane);
        let is_uncovered = app.is_in_pane() && (!app.zoomed || app.team.queue().is_empty());
        let Some(pane) = app.pane.as_ref().filter(|_| is_uncovered) else { return false };
        self.display.redraw(rows, |row| pane.render(area, row), pane.cursor(area))
    }

    fn draw_everything(&mut self) {
        let mut measured = None;
        self.display.set_title(self.title());
        self.display.draw(|buffer| {
            let drawn = ui::draw(&self.app, buffer);
            measured = Some(drawn.measured);
            drawn.cursor
        });
        self.display.flush();
        self.app.take_measurements(measured.unwrap_or_default());
        self.load_pictures();
    }

    fn title(&self) -> String {
        let title = self.lead.as_ref().map_or("crew", |lead| &lead.title);
        match self.app.team.queue().len() {
            waiting @ 1.. if self.setup.config.notify.title => format!("({waiting}) {title}"),
            _ => title.into(),
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let instant = |at: Time| Instant::now() + (at - Utc::now()).to_std().unwrap_or_default();
        let pane = self.app.pane.as_ref().and_then(|pane| pane.frame_deadline());
        let (lead, player) =
            (self.lead.as_ref().and_then(Lead::deadline), self.player.as_ref().and_then(Player::deadline));
        [self.frame_is_due(), self.app.next_deadline().map(instant), pane, lead, player].into_iter().flatten().min()
    }

    fn tick(&mut self) {
        self.tick_lead();
        self.play();
    }

    /// Reads what is left of the run, closes its record, and gives the terminal back.
    async fn finish(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(3);
        self.finish_sources();
        let deadline = Instant::now() + PATIENCE;
        while self.sources.is_some() || self.display.is_asking() {
            tokio::select! {
                signal = self.display.next() => if matches!(signal, Signal::Closed) { self.display.stop_asking() },
                event = lead::next(&mut self.lead) => { self.lead_event(event); }
                Some(message) = self.messages.recv() => self.receive(message),
                () = sleep_until(Some(deadline)) => break,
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

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
