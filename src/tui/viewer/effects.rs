//! Carries out what the app has decided, and what the session has to say.

use std::path::{Path, PathBuf};
use std::thread;

use crossterm::event::{KeyCode, KeyEvent};

use super::pace::RedrawCause;
use super::{Fetched, Viewer, Wish};
use crate::base::fault::contain;
use crate::base::processes::{ProgramError, run_unseen};
use crate::base::terminal::input::Input;
use crate::policy::supervisor::Receipt;
use crate::run::journal::Run;
use crate::run::pane::{Output, Pane};
use crate::run::session::Notice;
use crate::tui::app::Effect;
use crate::worktree::picture;

/// Opens a file in the system's viewer, and waits for that.
pub fn open_outside(path: &Path) -> Result<(), ProgramError> {
    run_unseen(if cfg!(target_os = "macos") { "open" } else { "xdg-open" }, &[path.as_os_str()], "")
}

impl Viewer {
    pub(super) async fn perform_all(&mut self, effects: Vec<Effect>, mut pane: Option<&mut Pane>) {
        for effect in effects {
            self.perform(effect, pane.as_deref_mut()).await;
        }
    }

    async fn perform(&mut self, effect: Effect, pane: Option<&mut Pane>) {
        match (effect, pane) {
            (Effect::ToLead(report @ Input::ColorScheme { .. }), _) => self.color_scheme = Some(report),
            (Effect::ToLead(input), Some(pane)) => {
                // Typing ends a look at the scrollback.
                if pane.emulator.is_browsed() {
                    self.hear(RedrawCause::Input);
                }
                if matches!(input, Input::Key { key: Some(KeyEvent { code: KeyCode::Enter, .. }), .. }) {
                    self.session.entered();
                }
                pane.send(input);
            }
            (Effect::PaneMouse(mouse), Some(pane)) => {
                if let Some(output) = pane.mouse(mouse) {
                    self.pass_on(output);
                }
                if !pane.emulator.wants_mouse() {
                    self.hear(RedrawCause::Input);
                }
            }
            (Effect::ScrollPane(lines), Some(pane)) => pane.emulator.scroll(lines),
            (Effect::ToLead(_) | Effect::PaneMouse(_) | Effect::ScrollPane(_), None) => {}
            (Effect::Order(order), _) => {
                match self.session.order(order).await {
                    Ok(Receipt::Done | Receipt::Sent(_)) => {}
                    Ok(Receipt::Delayed(text)) => self.app.notify(text),
                    Err(refusal) => self.app.notify(format!("Not done: {refusal}")),
                }
                self.is_outdated = true;
            }
            (Effect::LoadHistory(agent), _) => {
                let session = self.session.clone();
                self.in_background(async move { Some(Fetched::History(agent.clone(), session.history(agent).await?)) });
            }
            (Effect::Remark(fact), _) => self.remark(fact),
            (Effect::SendComments, _) => self.send_comments(),
            (Effect::Plan(undo), _) => self.plan_undo(undo),
            (Effect::CarryOut(plan), _) => self.carry_out(*plan),
            (Effect::Edit(path, line), _) => self.wishes.push_back(Wish::Edit(path, line)),
            (Effect::OpenOutside(copy), _) => self.wishes.push_back(Wish::Open(picture_file(&self.session.run, &copy))),
            (Effect::Steer(steering), _) => self.session.steer(steering),
            (Effect::Typed(_), _) => {}
            (Effect::Detach, _) => self.wishes.push_back(Wish::Detach),
            (Effect::Quit, _) => self.wishes.push_back(Wish::Quit),
        }
    }

    pub(super) fn pass_on(&mut self, output: Output) {
        match output {
            Output::ToTerminal(bytes) => self.display.send(&bytes),
            Output::Copy(text) => self.display.copy(&text),
            Output::ToLead(_) | Output::Title(_) => {}
        }
    }

    pub(super) async fn notice(&mut self, notice: Notice) {
        self.app.now = chrono::Utc::now();
        match notice {
            Notice::Text(text) => self.app.notify(text),
            Notice::Alert(alert) => {
                let text = format!("{}: {}", self.app.scene.team.project_name(), alert.summary);
                self.display.call_user(&self.notify, &text);
            }
            Notice::ReachedVerdict => {
                self.is_outdated = true;
                self.catch_up().await;
                self.app.show_newest_verdict();
            }
        }
        self.hear(RedrawCause::Team);
    }

    pub(super) fn take_fetched(&mut self, fetched: Fetched) {
        self.app.now = chrono::Utc::now();
        match fetched {
            Fetched::Review(answer) => self.app.take_review_answer(answer),
            Fetched::Plan(plan) => self.app.take_plan(plan.map(|plan| *plan)),
            Fetched::Notice(text) => self.app.notify(text),
            Fetched::History(agent, Ok(whole)) => self.app.history_loaded(&agent, whole),
            Fetched::History(_, Err(error)) => self.app.notify(format!("Older entries are missing: {error:#}")),
            Fetched::Picture(key, picture) => {
                self.app.pictures.insert(key, picture);
            }
        }
        self.hear(RedrawCause::Input);
    }

    /// Prepares the pictures that the last frame had a place for, and forgets the others.
    pub(super) fn fetch_pictures(&mut self) {
        let wanted = self.app.measured().pictures.clone();
        self.app.pictures.retain(|key, _| wanted.contains(key));
        for (_, id) in self.pictures_asked.extract_if(|key, _| !wanted.contains(key)) {
            if self.display.traits.kitty_graphics {
                self.display.send(picture::forgetting(id).as_bytes());
            }
        }
        for key in wanted {
            if self.pictures_asked.contains_key(&key) {
                continue;
            }
            let id = picture::new_id();
            self.pictures_asked.insert(key.clone(), id);
            let (run, terminal, fetches) =
                (self.session.run.clone(), self.display.traits.clone(), self.fetches.clone());
            thread::spawn(move || {
                let prepare = || picture::prepare(&picture::read(&picture_file(&run, &key.0))?, key.1, id, &terminal);
                let prepared = contain(prepare).unwrap_or_else(|bug| Err(bug.into()));
                let _ = fetches.send(Fetched::Picture(key, prepared));
            });
        }
    }
}

/// A run's folder may have been moved or copied since the picture was kept in it.
fn picture_file(run: &Option<Run>, copy: &Path) -> PathBuf {
    let beside_journal = run.as_ref().zip(copy.file_name()).map(|(run, name)| run.pictures().join(name));
    beside_journal.filter(|path| path.exists()).unwrap_or_else(|| copy.into())
}
