//! What keys and clicks do in the dashboard.

use std::path::PathBuf;

use super::{Action, App, ClickTarget, Effect, Focus, Overlay, Page, Purpose, RunMode, Scroll, VIEWS, View};
use crate::model::scene::Steering;
use crate::model::{AgentId, AgentKind, Delivery, Message};
use crate::policy::supervisor::Order;

const WRAP_UP: &str = "Please wrap up: finish this step, report where things stand, and start nothing new.";
const LINES_PER_NOTCH: isize = 3;

fn steering(action: Action) -> Option<Steering> {
    match action {
        Action::Play | Action::Pause => Some(Steering::PlayOrPause),
        Action::Faster => Some(Steering::Faster),
        Action::Slower => Some(Steering::Slower),
        Action::NextVerdict => Some(Steering::NextVerdict),
        Action::NextRequest => Some(Steering::NextRequest),
        Action::Rewind => Some(Steering::Rewind),
        _ => None,
    }
}

impl App {
    /// Why an action on agents does nothing here, if so.
    pub fn obstacle(&self, action: Action) -> Option<&'static str> {
        use Action::*;
        let is_message = matches!(action, Message | MessageAll | WrapUp | TryAgain);
        let is_control = matches!(action, Stop | StopAll | Pause | PauseAll);
        match self.scene.mode {
            _ if self.elsewhere.is_some() => Some("Open its run for that"),
            RunMode::Replay(_) if is_message || is_control => Some("This is a recording"),
            _ if (is_message || is_control) && !self.scene.team.is_live() => Some("This run has ended"),
            RunMode::Watch if is_control => Some("crew did not start this run, so it can't stop or pause its agents"),
            RunMode::Watch
                if action != MessageAll
                    && is_message
                    && self.subject().is_some_and(|agent| agent.kind == AgentKind::Subagent) =>
            {
                Some("crew did not start this run, and a subagent has no mailbox")
            }
            _ => None,
        }
    }

    pub(super) fn act(&mut self, action: Action, armed: Option<Order>) {
        if let Some((view, ..)) = VIEWS.iter().find(|(_, shows, _)| *shows == action) {
            return self.show(*view);
        }
        if let (Some(steering), RunMode::Replay(_)) = (steering(action), self.scene.mode) {
            return self.effects.push(Effect::Steer(steering));
        }
        if self.selection.view == View::Changes && self.overlay.is_none() && self.review_action(action) {
            return;
        }
        match action {
            Action::Play
            | Action::Faster
            | Action::Slower
            | Action::NextVerdict
            | Action::NextRequest
            | Action::Rewind => {}
            Action::TryAgain => self.try_again(),
            Action::Down | Action::Up | Action::Top | Action::Bottom => self.step(self.selection.focus, action),
            Action::NextItem | Action::PreviousItem => {
                let panel = if self.row_count().is_some() { Focus::List } else { Focus::Text };
                self.step(panel, if action == Action::NextItem { Action::Down } else { Action::Up });
            }
            Action::PageDown | Action::PageUp
                if self.selection.view == View::Lead && self.scene.mode == RunMode::Host =>
            {
                let page = i32::from(self.layout().pane.height);
                self.effects.push(Effect::ScrollPane(if action == Action::PageUp { page } else { -page }));
            }
            Action::PageDown | Action::PageUp => {
                self.scroll_by(action);
            }
            Action::NextPanel => self.selection.focus = self.next_panel(),
            Action::Open if self.selection.focus == Focus::Roster => {
                self.read(Page::history(self.selection.agent.clone()))
            }
            Action::Open => self.selection.focus = Focus::Text,
            Action::Back if !self.selection.filter.is_empty() => self.selection.filter.clear(),
            Action::Back if self.selection.focus != Focus::Roster => self.selection.focus = Focus::Roster,
            Action::Back => self.go_to_pane(),
            Action::Filter => self.start_typing(Purpose::Filter, &self.selection.filter.clone()),
            Action::Requests if !self.open_prompt() => self.notify("Nothing is waiting for you"),
            Action::Prove if self.scene.mode != RunMode::Host => {
                self.notify("crew runs checks only in a run that it hosts")
            }
            Action::Prove if self.selection.view != View::Evidence => self.show(View::Evidence),
            Action::Prove => match self.evidence_row() {
                Some(row) if Some(row.goal) != self.scene.team.evidence().current() => {
                    self.notify("Only the latest request's work can be proved")
                }
                row => self.effects.push(Effect::Order(Order::Prove(row.map(|row| row.subject.to_owned())))),
            },
            Action::Help => self.read(Page::Help),
            Action::Problems => self.read(Page::Problems),
            Action::Frames => {
                (self.selection.shows_frames, self.selection.scroll) = (!self.selection.shows_frames, Scroll::default())
            }
            Action::Zoom if self.scene.mode == RunMode::Host => {
                self.zoomed = !self.zoomed;
                self.go_to_pane();
            }
            Action::OpenOutside => match self.screenshot() {
                Some(picture) => self.effects.push(Effect::OpenOutside(picture)),
                None => self.notify("Select a verdict with a screenshot in the Evidence view first"),
            },
            Action::Quit if self.scene.mode == RunMode::Host && self.scene.team.is_busy() => {
                self.overlay = Some(Overlay::ConfirmQuit)
            }
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Detach if self.scene.mode == RunMode::Host || self.scene.mode.is_demo() => {
                self.effects.push(Effect::Detach)
            }
            Action::Detach => self.notify("crew did not start this run, so there is nothing to detach from"),
            _ => self.direct(action, armed),
        }
    }

    /// The actions on agents.
    pub(super) fn direct(&mut self, action: Action, armed: Option<Order>) {
        // With a diff open, a message is for its author, unless another agent was chosen in the roster.
        let is_about_diff =
            self.overlay.is_none() && (self.selection.focus != Focus::Roster || self.selection.agent.is_lead());
        if let Some(author) = self.author_at_cursor().filter(|_| action == Action::Message && is_about_diff) {
            self.selection.agent = author;
        }
        if let Some(obstacle) = self.obstacle(action) {
            return self.notify(obstacle);
        }
        let Some(agent) = self.subject() else { return };
        let id = agent.id.clone();
        let order = match action {
            Action::Message | Action::WrapUp => {
                // The line opens even so, since it holds the words of a message that failed.
                if self.scene.reach.has_lost(agent) {
                    self.notify(format!("{} has left the team", agent.label));
                }
                let text = if action == Action::WrapUp { WRAP_UP.into() } else { self.undelivered_text() };
                return self.start_typing(Purpose::Message(id), &text);
            }
            Action::MessageAll => return self.start_typing(Purpose::MessageAll, ""),
            Action::Pause => Order::Pause { paused: !self.scene.team.is_paused(agent), agent: Some(id) },
            // The pauses that the user chose before the terminal closed stay.
            Action::PauseAll if self.scene.team.hung_up_at().is_some() => Order::HangUp { paused: false },
            Action::PauseAll => Order::Pause { agent: None, paused: !self.scene.team.all_are_paused() },
            Action::Stop => Order::Stop(id),
            Action::StopAll => Order::StopEveryone,
            _ => return,
        };
        if matches!(order, Order::Pause { .. } | Order::HangUp { .. }) || armed.as_ref() == Some(&order) {
            self.effects.push(Effect::Order(order));
        } else {
            self.recent_input.armed = Some(order);
        }
    }

    fn try_again(&mut self) {
        if let Some(obstacle) = self.obstacle(Action::TryAgain) {
            return self.notify(obstacle);
        }
        let mut failed: Vec<AgentId> = self.scene.team.failed_agents().map(|agent| agent.id.clone()).collect();
        let is_on_problems = matches!(self.overlay, Some(Overlay::Reader(super::Reader { page: Page::Problems, .. })));
        if failed.contains(&self.selection.agent) && !is_on_problems {
            failed = vec![self.selection.agent.clone()];
        }
        if failed.is_empty() {
            self.notify("No agent has failed");
        }
        self.effects.extend(failed.into_iter().map(|agent| Effect::Order(Order::TryAgain(agent))));
    }

    /// The words of the last message to the selected agent, if it failed.
    fn undelivered_text(&self) -> String {
        let last = self.scene.team.mail.conversation().iter().rev().find_map(|posting| {
            match self.scene.team.mail.open(posting) {
                Message::User(sent) if self.subject().is_some_and(|agent| agent.id == sent.to) => Some(sent),
                _ => None,
            }
        });
        last.filter(|sent| matches!(sent.delivery, Delivery::Failed { .. }))
            // What is typed next must not run into it.
            .map(|sent| format!("{} ", sent.text))
            .unwrap_or_default()
    }

    /// The selected row, if the Evidence view is open.
    pub fn evidence_row(&self) -> Option<super::EvidenceRow<'_>> {
        let rows = (self.selection.view == View::Evidence).then(|| self.evidence_rows())?;
        Some(rows[self.row_in(rows.len())?])
    }

    pub fn screenshot(&self) -> Option<PathBuf> {
        let row = self.evidence_row()?;
        row.goal.pictures.iter().rfind(|picture| picture.task == row.subject).map(|picture| picture.copy.clone())
    }

    pub fn next_panel(&self) -> Focus {
        let has_text = !(self.selection.view == View::Agents
            || (self.selection.view == View::Lead && self.scene.mode == RunMode::Host));
        match self.selection.focus {
            Focus::Roster if self.row_count() == Some(0) => Focus::Roster,
            Focus::Roster if self.row_count().is_some() => Focus::List,
            Focus::Roster | Focus::List if has_text => Focus::Text,
            _ => Focus::Roster,
        }
    }

    pub(super) fn step(&mut self, panel: Focus, action: Action) {
        let moved = |from: usize, count: usize| match action {
            Action::Down => (from + 1).min(count.saturating_sub(1)),
            Action::Up => from.saturating_sub(1),
            Action::Top => 0,
            _ => count.saturating_sub(1),
        };
        match (panel, self.row_count()) {
            (Focus::Roster | Focus::Pane, _) => {
                let roster = self.roster();
                let index = roster
                    .iter()
                    .position(|agent| agent.id == self.selection.agent)
                    .map_or(0, |from| moved(from, roster.len()));
                self.selection.agent = roster.get(index).map_or(&self.selection.agent, |agent| &agent.id).clone();
            }
            (Focus::List, Some(count)) => {
                (self.selection.row, self.selection.scroll) =
                    (moved(self.row_in(count).unwrap_or(0), count), Scroll::default())
            }
            _ => {
                self.scroll_by(action);
            }
        }
    }

    pub(super) fn wheel(&mut self, target: &ClickTarget, direction: isize) {
        let action = if direction < 0 { Action::Up } else { Action::Down };
        match target {
            ClickTarget::Text => self.scroll_mut().lines += direction * LINES_PER_NOTCH,
            _ if self.overlay.is_some() => {}
            ClickTarget::Agent(_) => self.step(Focus::Roster, action),
            ClickTarget::Row(view, _) if *view == self.selection.view => self.step(Focus::List, action),
            _ => {}
        }
    }

    pub(super) fn click(&mut self, target: ClickTarget) {
        self.recent_input.armed = None;
        match target {
            ClickTarget::View(view) => self.show(view),
            ClickTarget::Agent(agent) => {
                (self.selection.agent, self.overlay, self.selection.focus) = (agent, None, Focus::Roster)
            }
            ClickTarget::Row(view, row) => {
                self.show(view);
                (self.selection.row, self.selection.scroll, self.selection.focus) =
                    (row, Scroll::default(), Focus::List);
            }
            ClickTarget::Text if self.overlay.is_none() => self.selection.focus = Focus::Text,
            ClickTarget::Text => {}
            ClickTarget::Banner => {
                self.open_prompt();
            }
        }
    }
}
