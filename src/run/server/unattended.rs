//! What the server looks out for while no terminal is attached: a start-up that is stuck, and a run that is forgotten.

use std::time::{Duration, Instant};

use chrono::Utc;

use super::{Server, Viewing};
use crate::claude::screen::waits_at_dialog;
use crate::model::{AgentId, AgentState, Ask, Dialog, Fact, RequestId, Settlement};
use crate::run::session::Handle;
use crate::run::setup::Setup;

/// Claude Code draws its first screens in several steps.
const SCREEN_DRAWN_WITHIN: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(super) struct Unattended {
    /// How long a run may do nothing, or `None` for ever.
    longest_idle: Option<Duration>,
    idle_check: Option<Instant>,
    screen_check: Option<Instant>,
    has_begun: bool,
    is_past_start: bool,
    /// The request that stands for a dialog of the start-up's.
    dialog: Option<RequestId>,
}

impl Unattended {
    pub fn new(setup: &Setup) -> Self {
        let longest_idle = Duration::try_from_secs_f64(setup.config.runs.idle_hours * 3_600.0).ok();
        let longest_idle = longest_idle.filter(|longest| !longest.is_zero());
        Self { longest_idle, ..Self::default() }
    }

    /// Whether the run has ever been without a terminal.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn begin(&mut self) {
        self.has_begun = true;
        self.idle_check = self.longest_idle.and_then(|longest| Instant::now().checked_add(longest));
        self.screen_changed();
    }

    /// Whoever has come can see the dialog for themselves.
    pub fn end(&mut self, session: &Handle) {
        if let Some(id) = self.dialog.take() {
            session.note(Fact::Settled { id, settlement: Settlement::Lapsed });
        }
    }

    pub fn screen_changed(&mut self) {
        if !self.is_past_start {
            self.screen_check.get_or_insert(Instant::now() + SCREEN_DRAWN_WITHIN);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.idle_check.into_iter().chain(self.screen_check).min()
    }
}

impl<V: Viewing> Server<V> {
    pub(super) async fn tick_unattended(&mut self) {
        let now = Instant::now();
        if self.unattended.screen_check.take_if(|due| *due <= now).is_some() {
            self.check_screen().await;
        }
        if self.unattended.idle_check.take_if(|due| *due <= now).is_some() {
            self.check_idleness().await;
        }
    }

    async fn check_screen(&mut self) {
        let Some(scene) = self.session.look().await else { return };
        self.unattended.is_past_start = scene.team.has_worked_since_start();
        if self.unattended.is_past_start || !waits_at_dialog(&self.lead.pane.emulator.text()) {
            self.unattended.end(&self.session);
        } else if self.unattended.dialog.is_none() {
            let id = RequestId::from(format!("start-{}", Utc::now().timestamp_millis()));
            let summary = "waits at one of Claude Code's own dialogs; `crew open` shows it".into();
            let ask = Ask::InPane { dialog: Dialog::Question, summary };
            self.session.note(Fact::Asked { id: id.clone(), agent: AgentId::lead(), call: None, ask });
            self.unattended.dialog = Some(id);
        }
    }

    async fn check_idleness(&mut self) {
        let (Some(longest), Some(scene)) = (self.unattended.longest_idle, self.session.look().await) else { return };
        let waits_for_reset = scene.team.waits_for_reset().or(scene.team.limit_resets(Utc::now())).is_some();
        let idle_for = if waits_for_reset || scene.team.active_agents().any(|agent| agent.state == AgentState::Working)
        {
            Duration::ZERO
        } else {
            (Utc::now() - scene.team.latest()).to_std().unwrap_or_default()
        };
        match longest.checked_sub(idle_for) {
            Some(left) => self.unattended.idle_check = Instant::now().checked_add(left),
            None => self.quit(0),
        }
    }
}
