//! Choosing what to take back, and saying yes to its preview.

use crossterm::event::KeyEvent;

use super::keymap::option_numbered;
use super::prompt::DEAF_FOR;
use super::{Action, App, Context, Effect, Overlay, RunMode, Scroll};
use crate::model::Time;
use crate::worktree::review::{DiffRow, Scope, Undo, UndoError, UndoPlan, UndoTarget};

pub enum Undoing {
    /// Each with its label.
    Choosing(Vec<(String, Undo)>),
    Planning,
    Previewing {
        plan: Box<UndoPlan>,
        scroll: Scroll,
        deaf_until: Time,
    },
}

impl App {
    pub(super) fn offer_undo(&mut self) {
        if self.scene.mode != RunMode::Host {
            return self.notify("Only a run that crew hosts is undone from here; `crew undo` works once one has ended");
        }
        let mut offers = Vec::new();
        if let Some(diff) = self.diff() {
            offers.extend(
                diff.rows
                    .get(self.review.cursor)
                    .map(DiffRow::hunk)
                    .map(|hunk| ("This hunk".into(), Undo::of_hunk(diff, hunk))),
            );
            offers.push(("This file".into(), Undo::of_file(diff)));
        }
        let agent =
            if let Scope::Agent(agent) = &self.review.scope { Some(agent.clone()) } else { self.author_at_cursor() };
        if let Some(agent) = agent {
            let name = self.scene.team.label_of(agent.as_str());
            offers.push((format!("{name}'s last turn"), UndoTarget::LastTurn(agent.clone()).into()));
            offers.push((format!("All of {name}'s work"), UndoTarget::Work { agent, paths: Vec::new() }.into()));
        }
        if let Some((_, what)) = self.scene.team.changes.last_undo() {
            offers.push((format!("Your undo of {what}"), UndoTarget::Redo { paths: Vec::new() }.into()));
        }
        if offers.is_empty() {
            return self.notify("There is nothing to take back");
        }
        self.overlay = Some(Overlay::Undo(Undoing::Choosing(offers)));
    }

    pub fn take_plan(&mut self, plan: Result<UndoPlan, UndoError>) {
        if !matches!(self.overlay, Some(Overlay::Undo(Undoing::Planning))) {
            return;
        }
        self.overlay = None;
        match plan {
            Ok(plan) => {
                let (plan, scroll, deaf_until) = (plan.into(), Scroll::default(), self.now + DEAF_FOR);
                self.overlay = Some(Overlay::Undo(Undoing::Previewing { plan, scroll, deaf_until }));
            }
            Err(reason) => self.notify(format!("No undo: {reason}")),
        }
    }

    pub(super) fn undo_key(&mut self, key: KeyEvent, action: Option<Action>) {
        let is_yes = self.keymap.action(Context::Request, key) == Some(Action::Allow);
        let is_all = self.keymap.action(Context::Request, key) == Some(Action::Remember);
        let chosen = key.code.as_char().and_then(option_numbered);
        let Some(Overlay::Undo(undoing)) = &mut self.overlay else { return };
        match undoing {
            _ if matches!(action, Some(Action::Back | Action::Quit)) => self.overlay = None,
            Undoing::Choosing(offers) if let Some((_, undo)) = chosen.and_then(|nth| offers.get(nth)) => {
                self.effects.push(Effect::Plan(undo.clone()));
                *undoing = Undoing::Planning;
            }
            Undoing::Previewing { plan, deaf_until, .. }
                if is_yes && self.now >= *deaf_until && plan.obstacle().is_none() =>
            {
                self.effects.push(Effect::CarryOut(plan.clone()));
                self.overlay = None;
            }
            Undoing::Previewing { plan, .. } if let Some(undo) = with_other_doubts(plan, chosen, is_all) => {
                self.effects.push(Effect::Plan(undo));
                *undoing = Undoing::Planning;
            }
            Undoing::Previewing { .. } if let Some(action) = action => {
                self.scroll_by(action);
            }
            _ => {}
        }
    }
}

/// The same undo with one file's doubtful changes taken in or left out again, or with all of them taken in.
fn with_other_doubts(plan: &UndoPlan, nth: Option<usize>, takes_all: bool) -> Option<Undo> {
    let mut undo = plan.undo.clone();
    if takes_all {
        undo.confirmed.extend(plan.doubts.iter().map(|doubt| doubt.path.clone()));
    } else if let Some(doubt) = nth.and_then(|nth| plan.doubts.get(nth))
        && !undo.confirmed.remove(&doubt.path)
    {
        undo.confirmed.insert(doubt.path.clone());
    }
    (undo != plan.undo).then_some(undo)
}
