//! Someone looking at a session: their terminal, and what they have in view. A session has one viewer or none.

mod drawing;
mod effects;
mod local;
mod pace;
mod reviewing;

use std::collections::HashMap;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use chrono::{Local, Utc};
pub use effects::open_outside;
pub use local::{view, view_until_detached};
use pace::{Pace, RedrawCause};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
use reviewing::ReviewThread;
use tokio::sync::{broadcast, mpsc};

use crate::base::event_loop::instant;
use crate::base::fault::contain;
use crate::base::terminal::input::Input;
use crate::base::terminal::{Tty, Window};
use crate::model::scene::RunMode;
use crate::model::{Activity, AgentId, Fact};
use crate::run::config::Notify;
use crate::run::pane::Pane;
use crate::run::server::{Arrival, Viewing, Wish};
use crate::run::session::{Handle, Notice, SceneChange};
use crate::run::setup::Setup;
use crate::tui::app::{App, Keymap, Layout, Overlay, View};
use crate::tui::appearance::theme_for;
use crate::tui::terminal::{Display, FromTerminal};
use crate::worktree::review::{ReviewAnswer, UndoError, UndoPlan};

/// What a viewer wakes for.
pub enum Stimulus {
    Terminal(FromTerminal),
    Changed(SceneChange),
    Notice(Notice),
    Fetched(Fetched),
}

/// What was too slow to get between two frames.
pub enum Fetched {
    History(AgentId, anyhow::Result<Activity>),
    Picture((PathBuf, Size), Result<Protocol>),
    Review(ReviewAnswer),
    Plan(Result<Box<UndoPlan>, UndoError>),
    Notice(String),
}

pub struct Viewer {
    pub app: App,
    pub wishes: VecDeque<Wish>,
    display: Display,
    session: Handle,
    notices: broadcast::Receiver<Notice>,
    notify: Notify,
    lead_title: String,
    fetches: mpsc::UnboundedSender<Fetched>,
    fetched: mpsc::UnboundedReceiver<Fetched>,
    /// The pictures that were asked for, ready or not, with the terminal's id for each.
    pictures_asked: HashMap<(PathBuf, Size), u32>,
    /// Whether the session has changed since the app last saw it.
    is_outdated: bool,
    /// A light or dark report, held back until the terminal has told its new colours.
    color_scheme: Option<Input>,
    /// Started when the Changes view is first opened.
    review: Option<ReviewThread>,
    pace: Pace,
}

/// What a new viewer has in view.
pub fn fresh_app(setup: &Setup, mode: RunMode) -> App {
    let theme = theme_for(setup, &Window::here(setup.theme.clone())).unwrap_or_default();
    let (keymap, _) = Keymap::with(setup.config.keys.clone());
    let mut app = App::new(mode, theme, keymap, Size::default(), Utc::now());
    app.time_zone = *Local::now().offset();
    if let Some(fault) = setup.faults.first() {
        app.notify(fault.clone());
    }
    app
}

impl Viewing for Viewer {
    type InView = App;
    type Stimulus = Stimulus;

    fn pane_size(window: Size) -> Size {
        Layout::new(window, false).pane.as_size()
    }

    fn first_view(setup: &Setup, window: &Window, arrival: Arrival) -> Result<App> {
        let mut app = fresh_app(setup, RunMode::Host);
        app.theme = theme_for(setup, window)?;
        // Only the first launch can make this file.
        app.presence.is_newcomer = std::fs::File::create_new(setup.folders.state.join("greeted")).is_ok();
        // It closes by itself if there is nothing to say.
        app.overlay = Some(Overlay::Welcome { since: arrival.detached_since });
        (app.zoomed, app.is_quitting) = (arrival.zoomed, arrival.is_ending);
        Ok(app)
    }

    fn open(mut app: App, session: Handle, tty: Arc<Tty>, window: &Window, setup: &Setup) -> Result<Self> {
        let display = Display::open(tty, window, setup.config.mouse)?;
        app.size = display.size();
        app.pictures.clear();
        let (fetches, fetched) = mpsc::unbounded_channel();
        Ok(Self {
            app,
            wishes: VecDeque::new(),
            display,
            notices: session.notices(),
            session,
            notify: setup.config.notify.clone(),
            lead_title: String::new(),
            fetches,
            fetched,
            pictures_asked: HashMap::new(),
            is_outdated: true,
            color_scheme: None,
            review: None,
            pace: Pace::new(Instant::now()),
        })
    }

    async fn close(self) -> App {
        self.display.close().await;
        self.app
    }

    async fn next(&mut self) -> Stimulus {
        // One that is known to be outdated need not wake for each further change.
        let wants_changes = !self.is_outdated;
        tokio::select! {
            from_terminal = self.display.next() => Stimulus::Terminal(from_terminal),
            Some(change) = self.session.changed(), if wants_changes => Stimulus::Changed(change),
            Ok(notice) = self.notices.recv() => Stimulus::Notice(notice),
            Some(fetched) = self.fetched.recv() => Stimulus::Fetched(fetched),
        }
    }

    async fn update(&mut self, pane: Option<&mut Pane>) {
        self.draw_if_due(pane).await;
    }

    fn deadline(&self) -> Option<Instant> {
        let frame = self.pace.deadline().filter(|_| self.display.is_ready());
        frame.into_iter().chain(self.app.next_deadline().map(instant)).min()
    }

    async fn handle(&mut self, stimulus: Stimulus, mut pane: Option<&mut Pane>) {
        match stimulus {
            // The terminal has answered a question.
            Stimulus::Terminal(FromTerminal::Input(inputs)) if inputs.is_empty() => self.hear(RedrawCause::Input),
            Stimulus::Terminal(FromTerminal::Input(inputs)) => {
                for input in inputs {
                    self.input(input, pane.as_deref_mut()).await;
                }
            }
            Stimulus::Terminal(FromTerminal::Ready) => {}
            Stimulus::Terminal(FromTerminal::Closed) => self.wishes.push_back(Wish::HangUp),
            Stimulus::Changed(change) => {
                self.is_outdated = true;
                self.hear(if change == SceneChange::History { RedrawCause::History } else { RedrawCause::Team });
            }
            Stimulus::Notice(notice) => self.notice(notice).await,
            Stimulus::Fetched(fetched) => self.take_fetched(fetched),
        }
    }

    fn resized(&mut self) {
        self.display.measure();
        self.app.size = self.display.size();
        self.hear(RedrawCause::Input);
    }

    fn pane_changed(&mut self) {
        if self.app.selection.view == View::Lead {
            self.hear(RedrawCause::Pane);
        }
    }

    fn run_is_ending(&mut self) {
        self.app.is_quitting = true;
        self.hear(RedrawCause::Input);
    }

    fn is_zoomed(&self) -> bool {
        self.app.zoomed
    }

    fn take_wish(&mut self) -> Option<Wish> {
        self.wishes.pop_front()
    }
}

impl Viewer {
    fn hear(&mut self, news: RedrawCause) {
        self.pace.hear(news, Instant::now());
    }

    async fn input(&mut self, input: Input, mut pane: Option<&mut Pane>) {
        self.pace.expect_echo(Instant::now());
        // A key that only goes to the lead changes nothing until its echo comes, so it costs no frame.
        let is_leads = self.app.leaves_to_lead(&input);
        if !is_leads {
            self.catch_up().await;
        }
        let was_in_pane = self.app.is_in_pane();
        self.app.now = Utc::now();
        match contain(|| self.app.input(input)) {
            Ok(effects) => self.perform_all(effects, pane.as_deref_mut()).await,
            Err(fault) => self.session.note(Fact::problem("Keys", fault)),
        }
        if !(was_in_pane && self.app.is_in_pane()) || self.app.has_news_due() {
            self.refresh(pane).await;
            self.hear(RedrawCause::Input);
        }
    }

    /// Brings the app up to date with the session.
    async fn catch_up(&mut self) {
        if std::mem::take(&mut self.is_outdated) | self.session.take_change()
            && let Some(scene) = self.session.look().await
        {
            self.app.scene = scene;
            self.hear(RedrawCause::Team);
        }
    }

    /// Lets the app act on the team and the time as they are now.
    async fn refresh(&mut self, mut pane: Option<&mut Pane>) {
        loop {
            self.catch_up().await;
            self.app.now = Utc::now();
            let effects = self.app.refresh();
            if effects.is_empty() {
                self.ask_for_review();
                return;
            }
            self.perform_all(effects, pane.as_deref_mut()).await;
        }
    }
}
