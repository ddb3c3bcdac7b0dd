//! Sends each key, paste and click to whatever has the focus: the lead, an overlay or the dashboard.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Position;

use super::{Action, App, Context, Effect, Focus, Overlay, RunMode, View};
use crate::base::terminal::input::{Gesture, Input, Mouse};
use crate::model::Time;
use crate::policy::supervisor::Order;

/// What the last keys and clicks mean for the next.
#[derive(Debug, Default)]
pub struct RecentInput {
    /// A stop that waits for its second key press.
    pub armed: Option<Order>,
    /// The key that just closed the last request. A bounce of it must not reach the lead.
    pub(super) closing_key: Option<(Time, KeyEvent)>,
    /// When the last key came, if it was a character.
    pub(super) last_character: Option<Time>,
    /// Whether the button that is down went down in the pane.
    dragging_in_pane: bool,
}

impl RecentInput {
    /// Enter counts too: after choosing an option by its digit, people often press it.
    fn is_bounce(&mut self, key: Option<KeyEvent>, now: Time) -> bool {
        let Some(key) = key else { return false };
        self.closing_key.take_if(|(until, closing)| now > *until || (key != *closing && key.code != KeyCode::Enter));
        self.closing_key.is_some()
    }
}

impl App {
    pub fn input(&mut self, input: Input) -> Vec<Effect> {
        if self.greet(&input) {
            return std::mem::take(&mut self.effects);
        }
        match input {
            Input::Key { key: Some(key), .. } if !self.is_in_pane() || self.is_crews(key) => self.key(key),
            Input::Key { key, .. } if self.is_in_pane() && !self.recent_input.is_bounce(key, self.now) => {
                self.effects.push(Effect::ToLead(input))
            }
            Input::Paste(text) if !self.is_in_pane() => self.paste(&String::from_utf8_lossy(&text)),
            Input::Paste(_) | Input::Focus(_) | Input::ColorScheme { .. } => self.effects.push(Effect::ToLead(input)),
            Input::Mouse(mouse) => self.mouse(mouse),
            Input::Key { .. } | Input::Report(_) => {}
        }
        std::mem::take(&mut self.effects)
    }

    /// Whether this input is the lead's, whatever the team is doing.
    pub fn leaves_to_lead(&self, input: &Input) -> bool {
        self.is_in_pane() && !matches!(input, Input::Key { key: Some(key), .. } if self.is_crews(*key))
    }

    fn is_crews(&self, key: KeyEvent) -> bool {
        self.keymap.action(Context::Pane, key).is_some()
    }

    fn key(&mut self, key: KeyEvent) {
        let (action, armed) = (self.keymap.action(self.context(), key), self.recent_input.armed.take());
        self.notice = None;
        let was_answering = matches!(self.overlay, Some(Overlay::Prompt(_)));
        match &self.overlay {
            _ if action == Some(Action::Toggle) => self.toggle(),
            _ if self.typing.is_some() => self.type_key(key),
            Some(Overlay::Prompt(_)) => self.prompt_key(key, action, armed),
            Some(Overlay::Undo(_)) => self.undo_key(key, action),
            Some(Overlay::ConfirmQuit) => {
                let confirms =
                    action == Some(Action::Quit) || self.keymap.action(Context::Request, key) == Some(Action::Allow);
                self.overlay = None;
                if confirms {
                    self.effects.push(Effect::Quit);
                } else if action == Some(Action::Detach) {
                    self.effects.push(Effect::Detach);
                }
            }
            Some(Overlay::Reader(_)) if let Some(action) = action => self.reader_action(action, armed),
            None if let Some(action) = action => self.act(action, armed),
            Some(Overlay::Reader(_) | Overlay::Welcome { .. }) | None => {}
        }
        self.keep_pace(key, was_answering);
    }

    fn toggle(&mut self) {
        self.commit();
        if !self.is_in_pane() && self.scene.mode == RunMode::Host {
            self.go_to_pane();
        } else if self.context() == Context::Request {
            (self.overlay, self.typing) = (None, None);
        } else if !self.open_prompt() {
            self.selection.focus = Focus::Roster;
        }
    }

    fn mouse(&mut self, mouse: Mouse) {
        let pane = self.layout().pane;
        let target =
            self.measured.targets.iter().rfind(|(area, _)| area.contains(mouse.at)).map(|(_, target)| target.clone());
        let is_over_pane = self.scene.mode == RunMode::Host
            && self.selection.view == View::Lead
            && self.overlay.is_none()
            && target.is_none()
            && pane.contains(mouse.at);
        let for_pane = match mouse.gesture() {
            Gesture::Move | Gesture::Wheel { .. } => is_over_pane,
            _ if mouse.is_motion() || mouse.released => self.recent_input.dragging_in_pane,
            _ => {
                self.recent_input.dragging_in_pane = is_over_pane;
                is_over_pane
            }
        };
        if for_pane {
            let at = Position::new(mouse.at.x.saturating_sub(pane.x), mouse.at.y.saturating_sub(pane.y));
            self.effects.push(Effect::PaneMouse(Mouse { at, ..mouse }));
        }
        match (mouse.gesture(), target) {
            (Gesture::Wheel { up }, Some(target)) => self.wheel(&target, if up { -1 } else { 1 }),
            // A click answers nothing, and doesn't throw away what is being typed.
            (Gesture::Press, _) if self.typing.is_some() || self.context() == Context::Request => {}
            (Gesture::Press, Some(target)) => self.click(target),
            (Gesture::Press, None) if for_pane => self.go_to_pane(),
            _ => {}
        }
    }
}
