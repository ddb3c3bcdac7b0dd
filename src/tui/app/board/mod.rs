//! The screen of `crew teams`: every live run, every backlog, and one queue of their requests. No I/O and no clock.
//!
//! `rows` has the list, `keys` what the user does in it, and `queue` the request that is open.

mod errand;
mod hosts;
mod keys;
mod queue;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;

pub use errand::{Errand, ErrandOutcome, GoalRef, RunStart};
pub use hosts::{HostStanding, LinkState};
use keys::TypedFor;
use queue::OpenRequest;
pub use queue::RequestSource;
use rows::RowId;
pub use rows::{LiveRun, TeamsRow};

use super::{Action, App, Context, Effect, Scroll};
use crate::backlog::{BacklogView, GoalReview};
use crate::base::terminal::input::Input;
use crate::base::text::pieces;
use crate::model::Time;

/// A long patch is laid out so many bytes at a time.
const PIECE: usize = 4 * 1024;

pub struct Board {
    pub app: App,
    /// Those that need the user come first.
    pub runs: Vec<LiveRun>,
    pub backlogs: Vec<BacklogView>,
    pub hosts: Vec<HostStanding>,
    /// What there is to restore, in a line.
    pub cut_off: Option<String>,
    /// What a second press of the same key would do.
    pub armed: Option<ArmedErrand>,
    pub sheet: Option<Sheet>,
    /// Whether all that it shows is pretended.
    pub is_demo: bool,
    selected: Option<RowId>,
    here: PathBuf,
    request: Option<OpenRequest>,
    typed_for: Option<TypedFor>,
    /// A key that was meant for a request that has just gone must not act on the list.
    deaf_until: Time,
    errands: Vec<Errand>,
}

pub struct ArmedErrand {
    pub action: Action,
    /// Reads on from "Press X again to".
    pub words: String,
    errand: Errand,
}

/// Something to read, over the list: a goal's commit, or a command to approve.
pub struct Sheet {
    pub title: String,
    pub content: GoalReview,
    pub pieces: Vec<Range<usize>>,
}

impl Board {
    pub fn new(app: App, here: PathBuf) -> Self {
        Self {
            deaf_until: app.now,
            app,
            runs: Vec::new(),
            backlogs: Vec::new(),
            hosts: Vec::new(),
            cut_off: None,
            armed: None,
            sheet: None,
            is_demo: false,
            selected: None,
            here,
            request: None,
            typed_for: None,
            errands: Vec::new(),
        }
    }

    pub fn see(&mut self, mut runs: Vec<LiveRun>, mut backlogs: Vec<BacklogView>) {
        runs.sort_by_key(|run| run.overview.queue.first().map_or(Time::MAX_UTC, |oldest| oldest.at));
        backlogs.retain(|backlog| rows::is_worth_showing(backlog, self.app.now));
        (self.runs, self.backlogs) = (runs, backlogs);
    }

    /// Catches up with the runs and the time, and returns what is to be done.
    pub fn refresh(&mut self) -> Vec<Errand> {
        self.describe_request();
        let effects = self.app.refresh();
        self.take_effects(effects);
        self.move_on_in_queue();
        if self.app.typing.is_none() && matches!(self.typed_for.take(), Some(TypedFor::Approval { .. })) {
            self.sheet = None;
        }
        std::mem::take(&mut self.errands)
    }

    /// Follow it with [`Self::refresh`].
    pub fn input(&mut self, input: Input) {
        let key = if let Input::Key { key, .. } = &input { *key } else { None };
        let action = key.and_then(|key| self.app.keymap.action(self.app.context(), key));
        if action == Some(Action::Toggle) {
            // There is no pane here for that key to lead to.
        } else if self.app.typing.is_some() {
            self.pass_on(input);
        } else if self.request.is_some() {
            self.input_to_request(input, action);
        } else if let Some(key) = key {
            self.act(self.app.keymap.action(Context::Teams, key).or(action));
        }
    }

    /// Returns the run that the terminal is to go to, if that is what the errand came to.
    pub fn take_outcome(&mut self, outcome: ErrandOutcome) -> Option<String> {
        match outcome {
            ErrandOutcome::Done => {}
            ErrandOutcome::Notice(text) => self.app.notify(text),
            ErrandOutcome::Fetched(run, request) => self.show_request(&RequestSource::Run(run), *request),
            ErrandOutcome::NotFetched(run, failure) => self.give_up_request(&RequestSource::Run(run), failure),
            ErrandOutcome::Review(goal, content) => self.show_sheet(format!("goal {}", goal.id), content),
            ErrandOutcome::NeedsApproval { start, setup } => self.ask_approval(start, setup),
            ErrandOutcome::Ready(run) => return Some(run),
        }
        None
    }

    fn show_sheet(&mut self, title: String, content: GoalReview) {
        if self.request.is_none() {
            self.sheet = Some(Sheet { title, pieces: pieces(&content.patch, PIECE), content });
            self.app.selection.scroll = Scroll::default();
        }
    }

    fn pass_on(&mut self, input: Input) {
        let effects = self.app.input(input);
        self.take_effects(effects);
    }

    fn take_effects(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Order(order) => self.pass_on_answer(order),
                Effect::Typed(text) => self.finish_typing(text),
                _ => {}
            }
        }
    }
}
