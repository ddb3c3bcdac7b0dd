//! Tells a user who was away what has happened meanwhile.

use chrono::TimeDelta;
use crossterm::event::KeyCode;

use super::{Action, App, Context, Effect, Overlay, RunMode};
use crate::base::terminal::input::Input;
use crate::model::Time;
use crate::model::scene::Progress;
use crate::policy::supervisor::Order;

const LONG_ABSENCE: TimeDelta = TimeDelta::minutes(10);

/// Whether the user is there, and knows their way.
#[derive(Debug, Clone)]
pub struct Presence {
    /// Whether they have yet to find the dashboard, on their first launch.
    pub is_newcomer: bool,
    last_input: Time,
    /// They have just come back, after being away since then.
    news_due: Option<Time>,
}

impl Presence {
    pub(super) fn new(now: Time) -> Self {
        Self { is_newcomer: false, last_input: now, news_due: None }
    }
}

impl App {
    /// Since when the user has been away, if that is long and there is a team to tell of.
    fn away_since(&self) -> Option<Time> {
        let is_free = self.scene.mode == RunMode::Host && self.overlay.is_none() && self.typing.is_none();
        let has_team = self.scene.team.agents().any(|agent| !agent.id.is_lead());
        (is_free && has_team && self.now - self.presence.last_input >= LONG_ABSENCE).then_some(self.presence.last_input)
    }

    fn has_news(&self, since: Option<Time>) -> bool {
        since.is_some_and(|since| !self.scene.team.news_since(since).is_empty())
    }

    /// The user may only be watching, so the screen is not covered while the team works.
    pub(super) fn refresh_welcome(&mut self) {
        if let Some(since) = self.presence.news_due.take().filter(|_| self.overlay.is_none() && self.typing.is_none()) {
            self.overlay = Some(Overlay::Welcome { since: Some(since) });
        }
        match self.overlay {
            Some(Overlay::Welcome { since }) if self.scene.team.hung_up_at().is_none() && !self.has_news(since) => {
                self.overlay = None
            }
            None if self.scene.progress != Progress::Working && self.has_news(self.away_since()) => {
                self.overlay = Some(Overlay::Welcome { since: self.away_since() });
            }
            _ => {}
        }
    }

    /// Notes that the user is there. Says whether the input is used up; one that isn't does what it always does.
    pub(super) fn greet(&mut self, input: &Input) -> bool {
        let key = match input {
            Input::Key { key: Some(key), .. } => Some(*key),
            Input::Paste(_) => Some(KeyCode::Null.into()),
            Input::Mouse(_) | Input::Focus(true) => None,
            _ => return false,
        };
        let since = self.away_since();
        self.presence.last_input = self.now;
        // A key goes where it was meant to, and the news stays up until the next one.
        if self.has_news(since) {
            self.presence.news_due = since;
        }
        let Some(key) = key.filter(|_| matches!(self.overlay, Some(Overlay::Welcome { .. }))) else { return false };
        self.overlay = None;
        match self.keymap.action(Context::Request, key) {
            Some(Action::Open | Action::Allow) if self.scene.team.hung_up_at().is_some() => {
                self.effects.push(Effect::Order(Order::HangUp { paused: false }));
            }
            Some(Action::Open | Action::Back) => {}
            _ => return false,
        }
        true
    }

    /// Whether an input has come that is to bring up the news.
    pub fn has_news_due(&self) -> bool {
        self.presence.news_due.is_some()
    }
}
