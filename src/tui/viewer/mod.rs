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
pub use local::view;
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
use crate::run::session::{Handle, Notice, SceneChange};
use crate::run::setup::Setup;
use crate::tui::app::{App, View};
use crate::tui::terminal::{Display, FromTerminal};
use crate::worktree::review::{ReviewAnswer, UndoPlan};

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
    Picture((PathBuf, Size), Result<Protocol, String>),
    Finding(ReviewAnswer),
    Plan(Result<Box<UndoPlan>, String>),
    Notice(String),
}

/// What a viewer can't do by itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Wish {
    Quit,
    Detach,
    Open(PathBuf),
    /// Give the terminal to the user's editor, at this line of a file.
    Edit(PathBuf, u32),
    /// Its terminal has closed.
    HangUp,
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
    let mut app = App::new(mode, setup.theme.clone(), setup.keymap.clone(), Size::default(), Utc::now());
    app.time_zone = *Local::now().offset();
    if let Some(fault) = setup.faults.first() {
        app.notify(fault.clone());
    }
    app
}

impl Viewer {
    pub fn open(mut app: App, session: Handle, tty: Arc<Tty>, window: &Window, setup: &Setup) -> Result<Self> {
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

    /// Gives the terminal back, and returns what was in view.
    pub async fn close(self) -> App {
        self.display.close().await;
        self.app
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Stimulus {
        // One that is known to be outdated need not wake for each further change.
        let wants_changes = !self.is_outdated;
        tokio::select! {
            from_terminal = self.display.next() => Stimulus::Terminal(from_terminal),
            Some(change) = self.session.changed(), if wants_changes => Stimulus::Changed(change),
            Ok(notice) = self.notices.recv() => Stimulus::Notice(notice),
            Some(fetched) = self.fetched.recv() => Stimulus::Fetched(fetched),
        }
    }

    /// When [`Self::update`] next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let frame = self.pace.deadline().filter(|_| self.display.is_ready());
        frame.into_iter().chain(self.app.next_deadline().map(instant)).min()
    }

    pub async fn handle(&mut self, stimulus: Stimulus, mut pane: Option<&mut Pane>) {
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

    pub fn resized(&mut self) {
        self.display.measure();
        self.app.size = self.display.size();
        self.hear(RedrawCause::Input);
    }

    /// The lead has written something.
    pub fn pane_changed(&mut self) {
        if self.app.view == View::Lead {
            self.hear(RedrawCause::Pane);
        }
    }

    /// Call this after changing `app`.
    pub fn app_changed(&mut self) {
        self.hear(RedrawCause::Input);
    }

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
            Err(fault) => self.session.note(Fact::Problem { about: "Keys".into(), text: Some(fault) }),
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
            self.app.see(scene);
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
