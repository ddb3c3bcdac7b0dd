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
mod selection;
#[cfg(test)]
mod tests;
mod typing;
mod undoing;

use std::collections::HashMap;
use std::path::PathBuf;

pub use absence::Presence;
pub use action::{ACTIONS, Action, Context, REPLAY_GROUP};
pub use board::{
    Board, Errand, ErrandOutcome, GoalRef, HostStanding, LinkState, LiveRun, RequestSource, RunStart, Sheet, TeamsRow,
};
use chrono::{DurationRound, FixedOffset, Offset, TimeDelta, Utc};
pub use input::RecentInput;
pub use keymap::{Keymap, label};
pub use layout::Layout;
pub use measure::{Anchor, ClickTarget, Measured, Scroll};
pub use prompt::{Prompt, PromptStage};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
pub use reader::{Page, Reader};
pub use review::ReviewState;
pub use rows::EvidenceRow;
pub use selection::{Focus, Selection, VIEWS, View};
pub use typing::{Purpose, Typing};
pub use undoing::Undoing;

use crate::base::terminal::input::{Input, Mouse};
use crate::model::Background;
pub use crate::model::scene::RunMode;
use crate::model::scene::{Playback, Steering};
use crate::model::{Agent, AgentId, Fact, Time};
use crate::policy::supervisor::Order;
use crate::run::scene::Scene;
use crate::tui::theme::Theme;
use crate::worktree::review::{Undo, UndoPlan};

const NOTICE_LASTS: TimeDelta = TimeDelta::seconds(5);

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
    /// The run, as it was last seen.
    pub scene: Scene,
    pub elsewhere: Option<Elsewhere>,
    pub is_quitting: bool,
    pub now: Time,
    pub time_zone: FixedOffset,

    pub theme: Theme,
    pub keymap: Keymap,
    pub size: Size,
    pub zoomed: bool,
    pub pictures: HashMap<(PathBuf, Size), anyhow::Result<Protocol>>,
    measured: Measured,

    pub selection: Selection,
    pub review: ReviewState,
    pub overlay: Option<Overlay>,
    pub typing: Option<Typing>,
    pub notice: Option<(Time, String)>,
    pub presence: Presence,
    pub recent_input: RecentInput,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(mode: RunMode, theme: Theme, keymap: Keymap, size: Size, now: Time) -> Self {
        Self {
            scene: Scene { mode, ..Scene::default() },
            elsewhere: None,
            is_quitting: false,
            now,
            time_zone: Utc.fix(),
            theme,
            keymap,
            size,
            zoomed: false,
            pictures: HashMap::new(),
            measured: Measured::default(),
            selection: Selection::new(mode),
            review: ReviewState::default(),
            overlay: None,
            typing: None,
            notice: None,
            presence: Presence::new(now),
            recent_input: RecentInput::default(),
            effects: Vec::new(),
        }
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.size, self.zoomed)
    }

    /// The run's own time: it stands still once the run has ended.
    pub fn clock(&self) -> Time {
        match self.scene.mode {
            _ if !self.scene.team.is_live() => self.scene.team.ended().unwrap_or(self.scene.team.latest()),
            RunMode::Replay(playback) => playback.clock,
            RunMode::Host | RunMode::Watch => self.now,
        }
    }

    pub fn context(&self) -> Context {
        match (&self.overlay, self.selection.focus) {
            (Some(Overlay::Prompt(_)), _) => Context::Request,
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
            Some(Overlay::Prompt(prompt)) => self.scene.team.agent(&prompt.request.agent),
            _ => self.scene.team.agent(&self.selection.agent),
        }
    }

    /// What is wrong: about what, and the details.
    pub fn problems(&self) -> Vec<(&str, String)> {
        let config = self.scene.team.evidence().config_fault.as_ref();
        let config =
            config.map(|fault| (".team/config.md", format!("{fault}. The defaults stand in for the whole file.")));
        self.scene.team.problems().map(|(about, text)| (about, text.to_owned())).chain(config).collect()
    }

    pub fn notify(&mut self, text: impl Into<String>) {
        self.notice = Some((self.now + NOTICE_LASTS, text.into()));
    }

    fn go_to_pane(&mut self) {
        self.show(View::Lead);
        self.typing = None;
        self.selection.focus = if self.scene.mode == RunMode::Host { Focus::Pane } else { Focus::Roster };
    }

    pub fn show(&mut self, view: View) {
        self.selection.show(view);
        self.overlay = None;
    }

    pub fn show_newest_verdict(&mut self) {
        self.show(View::Evidence);
        self.selection.filter.clear();
        let times = self.evidence_rows().into_iter().map(|row| row.verdict.map(|verdict| verdict.at));
        let newest = times.enumerate().max_by_key(|(_, at)| *at).map_or(0, |(row, _)| row);
        (self.selection.row, self.selection.scroll) = (newest, Scroll::default());
    }

    /// Catches up with the team and the time. Call it after either has changed.
    pub fn refresh(&mut self) -> Vec<Effect> {
        self.notice.take_if(|(until, _)| self.now >= *until);
        self.refresh_prompt();
        self.refresh_welcome();
        self.presence.is_newcomer &= self.selection.focus == Focus::Pane;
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
        let is_running =
            self.scene.team.is_live() && !matches!(self.scene.mode, RunMode::Replay(Playback { paused: true, .. }));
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
            _ => &mut self.selection.scroll,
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
