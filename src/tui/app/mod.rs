//! What the user is looking at and doing. It takes input and returns effects: no I/O and no clock.

mod absence;
mod action;
mod answering;
mod board;
mod dashboard;
mod input;
mod keymap;
mod layout;
mod measure;
mod prompt;
mod reader;
mod review;
mod rows;
#[cfg(test)]
mod tests;
mod typing;
mod undoing;

use std::collections::HashMap;
use std::path::PathBuf;

pub use action::{ACTIONS, Action, Context};
pub use board::{
    Board, Errand, ErrandOutcome, GoalRef, HostStanding, LinkState, LiveRun, RequestSource, RunStart, Sheet, TeamsRow,
};
use chrono::{DurationRound, FixedOffset, Offset, TimeDelta, Utc};
use crossterm::event::KeyEvent;
pub use keymap::{Keymap, label};
pub use layout::Layout;
pub use measure::{Anchor, ClickTarget, Measured, Scroll};
pub use prompt::{Prompt, PromptStage};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
pub use reader::{Page, Reader};
pub use review::ReviewState;
pub use rows::EvidenceRow;
pub use typing::{Purpose, Typing};
pub use undoing::Undoing;

use crate::base::terminal::input::{Input, Mouse};
use crate::evidence::WeighedTeam;
use crate::model::Background;
use crate::model::Budget;
use crate::model::scene::Progress;
use crate::model::scene::Reach;
pub use crate::model::scene::RunMode;
use crate::model::scene::{Playback, Steering};
use crate::model::{Agent, AgentId, Fact, Time};
use crate::policy::supervisor::Order;
use crate::run::scene::Scene;
use crate::tui::theme::Theme;
use crate::worktree::review::{Undo, UndoPlan};

const NOTICE_LASTS: TimeDelta = TimeDelta::seconds(5);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Lead,
    Agents,
    Tasks,
    Mail,
    Evidence,
    Changes,
    Usage,
}

pub const VIEWS: [(View, Action, &str); 7] = [
    (View::Lead, Action::ViewLead, "Lead"),
    (View::Agents, Action::ViewAgents, "Agents"),
    (View::Tasks, Action::ViewTasks, "Tasks"),
    (View::Mail, Action::ViewMail, "Mail"),
    (View::Evidence, Action::ViewEvidence, "Evidence"),
    (View::Changes, Action::ViewChanges, "Changes"),
    (View::Usage, Action::ViewUsage, "Usage"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Pane,
    Roster,
    List,
    Text,
}

pub enum Overlay {
    Reader(Reader),
    Prompt(Box<Prompt>),
    Undo(Undoing),
    ConfirmQuit,
    /// Greets a user who comes back to the run, with what has happened since they left.
    Welcome {
        since: Option<Time>,
    },
}

/// What `crew teams` knows of the request that it shows, in place of the team that it is from.
#[derive(Debug, Clone)]
pub struct Elsewhere {
    pub project: String,
    pub background: Background,
    /// Where it stands among how many, over all runs.
    pub place: (usize, usize),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    ToLead(Input),
    /// In the pane's own coordinates.
    PaneMouse(Mouse),
    ScrollPane(i32),
    Order(Order),
    /// Fetch the part of an agent's history that is no longer in memory.
    LoadHistory(AgentId),
    OpenOutside(PathBuf),
    /// Open this line of a file in the user's editor.
    Edit(PathBuf, u32),
    /// Record a comment, or that a file was reviewed.
    Remark(Fact),
    SendComments,
    /// Work out what an undo would do.
    Plan(Undo),
    CarryOut(Box<UndoPlan>),
    Steer(Steering),
    /// The line that was typed for [`Purpose::Asked`].
    Typed(String),
    Detach,
    Quit,
}

pub struct App {
    pub team: WeighedTeam,
    pub mode: RunMode,
    pub theme: Theme,
    pub keymap: Keymap,
    pub size: Size,
    pub now: Time,
    pub time_zone: FixedOffset,
    pub reach: Reach,
    /// What crew can't do with this Claude Code, in a line.
    pub limitation: Option<&'static str>,
    pub budget: Option<Budget>,
    /// Whether older history is still being read.
    pub catching_up: bool,
    pub is_quitting: bool,
    /// Whether the user has yet to find the dashboard, on their first launch.
    pub is_newcomer: bool,
    pub elsewhere: Option<Elsewhere>,
    progress: Progress,
    last_input: Time,
    /// The user has just come back, after being away since then.
    news_due: Option<Time>,
    pub pictures: HashMap<(PathBuf, Size), Result<Protocol, String>>,

    pub view: View,
    pub focus: Focus,
    pub selected: AgentId,
    pub row: usize,
    pub scroll: Scroll,
    pub filter: String,
    pub review: ReviewState,
    pub shows_frames: bool,
    pub zoomed: bool,
    pub overlay: Option<Overlay>,
    pub typing: Option<Typing>,
    /// A stop that waits for its second key press.
    pub armed: Option<Order>,
    pub notice: Option<(Time, String)>,

    measured: Measured,

    /// The key that just closed the last escalation. A bounce of it must not reach the lead.
    closing_key: Option<(Time, KeyEvent)>,
    /// When the last key came, if it was a character.
    last_character: Option<Time>,
    /// Whether the button that is down went down in the pane.
    dragging_in_pane: bool,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(mode: RunMode, theme: Theme, keymap: Keymap, size: Size, now: Time) -> Self {
        Self {
            team: WeighedTeam::default(),
            theme,
            keymap,
            size,
            now,
            time_zone: Utc.fix(),
            reach: Reach::default(),
            limitation: None,
            budget: None,
            catching_up: false,
            is_quitting: false,
            is_newcomer: false,
            elsewhere: None,
            progress: Progress::default(),
            last_input: now,
            news_due: None,
            pictures: HashMap::new(),
            view: View::Lead,
            focus: if mode == RunMode::Host { Focus::Pane } else { Focus::Roster },
            mode,
            selected: AgentId::lead(),
            row: 0,
            scroll: Scroll::default(),
            filter: String::new(),
            shows_frames: false,
            zoomed: false,
            overlay: None,
            typing: None,
            armed: None,
            notice: None,
            measured: Measured::default(),
            review: ReviewState::default(),
            closing_key: None,
            last_character: None,
            dragging_in_pane: false,
            effects: Vec::new(),
        }
    }

    /// Takes the session as it now stands. Follow it with [`Self::refresh`].
    pub fn see(&mut self, Scene { team, mode, reach, limitation, budget, catching_up, progress, .. }: Scene) {
        self.progress = progress;
        (self.team, self.mode, self.reach) = (team, mode, reach);

        (self.limitation, self.budget, self.catching_up) = (limitation, budget, catching_up);
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.size, self.zoomed)
    }

    /// The run's own time: it stands still once the run has ended.
    pub fn clock(&self) -> Time {
        match self.mode {
            _ if !self.team.is_live() => self.team.ended().unwrap_or(self.team.latest()),
            RunMode::Replay(playback) => playback.clock,
            RunMode::Host | RunMode::Watch => self.now,
        }
    }

    pub fn context(&self) -> Context {
        match (&self.overlay, self.focus) {
            (Some(Overlay::Prompt(_)), _) => Context::Escalation,
            (Some(Overlay::Reader(_) | Overlay::Undo(_)), _) => Context::Reader,
            (None, Focus::Pane) => Context::Pane,
            _ => Context::Dashboard,
        }
    }

    pub fn is_in_pane(&self) -> bool {
        self.context() == Context::Pane
    }

    /// The agent that a key would act on.
    pub fn subject(&self) -> Option<&Agent> {
        match &self.overlay {
            Some(Overlay::Prompt(prompt)) => self.team.agent(&prompt.escalation.agent),
            _ => self.team.agent(&self.selected),
        }
    }

    /// What is wrong: about what, and the details.
    pub fn problems(&self) -> Vec<(&str, String)> {
        let config = self.team.evidence().config_fault.as_ref();
        let config =
            config.map(|fault| (".team/config.md", format!("{fault}. The defaults stand in for the whole file.")));
        self.team.problems().map(|(about, text)| (about, text.to_owned())).chain(config).collect()
    }

    pub fn notify(&mut self, text: impl Into<String>) {
        self.notice = Some((self.now + NOTICE_LASTS, text.into()));
    }

    fn go_to_pane(&mut self) {
        self.show(View::Lead);
        self.typing = None;
        self.focus = if self.mode == RunMode::Host { Focus::Pane } else { Focus::Roster };
    }

    pub fn show(&mut self, view: View) {
        if self.view != view {
            (self.view, self.row, self.scroll, self.filter) = (view, 0, Scroll::default(), String::new());
        }
        (self.overlay, self.focus) = (None, Focus::Roster);
    }

    pub fn show_newest_verdict(&mut self) {
        self.show(View::Evidence);
        self.filter.clear();
        let times = self.evidence_rows().into_iter().map(|row| row.verdict.map(|verdict| verdict.at));
        let newest = times.enumerate().max_by_key(|(_, at)| *at).map_or(0, |(row, _)| row);
        (self.row, self.scroll) = (newest, Scroll::default());
    }

    /// Catches up with the team and the time. Call it after either has changed.
    pub fn refresh(&mut self) -> Vec<Effect> {
        self.notice.take_if(|(until, _)| self.now >= *until);
        self.refresh_prompt();
        self.refresh_welcome();
        self.is_newcomer &= self.focus == Focus::Pane;
        std::mem::take(&mut self.effects)
    }

    pub fn take_measurements(&mut self, measured: Measured) {
        let is_menu = matches!(self.overlay, Some(Overlay::Undo(Undoing::Choosing(_))));
        if let Some((anchor, _)) = measured.scrolled.filter(|_| !is_menu) {
            *self.scroll_mut() = anchor.into();
        }
        if let Some(Overlay::Prompt(prompt)) = &mut self.overlay {
            prompt.was_drawn(self.now, self.size.width, measured.in_view.clone());
        }
        self.measured = measured;
    }

    pub fn measured(&self) -> &Measured {
        &self.measured
    }

    /// When the screen next changes although nothing happens.
    pub fn next_deadline(&self) -> Option<Time> {
        let is_running = self.team.is_live() && !matches!(self.mode, RunMode::Replay(Playback { paused: true, .. }));
        // All clocks turn together, so that ten of them cost one wake-up.
        let tick = self.measured.youngest_clock.filter(|_| is_running).and_then(|age| {
            let step = if age < TimeDelta::minutes(1) { TimeDelta::seconds(1) } else { TimeDelta::seconds(30) };
            Some(self.now.duration_trunc(step).ok()? + step)
        });
        let prompt = match &self.overlay {
            Some(Overlay::Prompt(prompt)) => prompt.deadline(self.now),
            Some(Overlay::Undo(Undoing::Previewing { deaf_until, .. })) => {
                Some(*deaf_until).filter(|until| self.now < *until)
            }
            _ => None,
        };
        [tick, prompt, self.notice.as_ref().map(|(until, _)| *until)].into_iter().flatten().min()
    }

    fn scroll_mut(&mut self) -> &mut Scroll {
        match &mut self.overlay {
            Some(Overlay::Reader(reader)) => &mut reader.scroll,
            Some(Overlay::Prompt(prompt)) => &mut prompt.scroll,
            Some(Overlay::Undo(Undoing::Previewing { scroll, .. })) => scroll,
            _ => &mut self.scroll,
        }
    }

    /// Moves in the text that scrolls, and says whether `action` was a move.
    fn scroll_by(&mut self, action: Action) -> bool {
        let page = self.measured.scrolled.map_or(10, |(_, height)| height.saturating_sub(2).max(1)) as isize;
        let scroll = self.scroll_mut();
        match action {
            Action::Down => scroll.lines += 1,
            Action::Up => scroll.lines -= 1,
            Action::PageDown => scroll.lines += page,
            Action::PageUp => scroll.lines -= page,
            Action::Top => *scroll = Anchor::At { item: 0, line: 0 }.into(),
            Action::Bottom => *scroll = Anchor::End.into(),
            _ => return false,
        }
        true
    }
}
