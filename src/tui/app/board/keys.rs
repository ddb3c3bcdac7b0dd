//! What each key does in the board's list.

use super::{ArmedErrand, Board, Errand, GoalRef, HostStanding, LiveRun, RunStart, TeamsRow};
use crate::backlog::{BacklogOrder, BacklogView, GoalReview, GoalState, GoalView};
use crate::run::control::Verb;
use crate::run::hosts::project_name;
use crate::tui::app::prompt::DEAF_FOR;
use crate::tui::app::{Action, Purpose};

/// What the line that is being typed is for.
#[derive(Debug, Clone)]
pub(super) enum TypedFor {
    Message { run: String },
    Folder { in_worktree: bool },
    Approval { start: RunStart, setup: String },
    Goal { folder: String },
    Note(GoalRef),
    Check { backlog: String },
}

/// What a key comes to.
enum KeyResult {
    Do(Errand),
    /// Only at a second press. The words read on from "Press X again to".
    Confirm(String, Errand),
    Ask {
        question: String,
        draft: String,
        typed_for: TypedFor,
    },
}

fn ask(question: impl Into<String>, typed_for: TypedFor) -> KeyResult {
    KeyResult::Ask { question: question.into(), draft: String::new(), typed_for }
}

impl Board {
    pub(super) fn act(&mut self, action: Option<Action>) {
        let armed = self.armed.take();
        self.app.notice = None;
        let Some(action) = action else { return self.stay_deaf() };
        if self.sheet.is_some() && self.app.scroll_by(action) {
            return;
        }
        let nth = self.selection().map_or(0, |(nth, _)| nth);
        let page = usize::from(self.app.size.height / 2);
        match action {
            Action::Back | Action::Quit if self.sheet.is_some() => self.sheet = None,
            Action::Quit => self.errands.push(Errand::Quit),
            Action::Requests if self.queue().is_empty() => self.app.notify("Nothing is waiting for you"),
            Action::Requests => self.open_request(0),
            Action::Down => self.select(nth + 1),
            Action::Up => self.select(nth.saturating_sub(1)),
            Action::PageDown => self.select(nth + page),
            Action::PageUp => self.select(nth.saturating_sub(page)),
            Action::Top => self.select(0),
            Action::Bottom => self.select(usize::MAX),
            _ if self.app.now < self.deaf_until => self.stay_deaf(),
            _ => {
                self.select(nth);
                if let Some(result) = self.result_of(action) {
                    self.carry_out(action, result, armed);
                }
            }
        }
    }

    /// A sentence that was meant for a request keeps the list deaf to its end.
    fn stay_deaf(&mut self) {
        if self.app.now < self.deaf_until {
            self.deaf_until = self.app.now + DEAF_FOR;
        }
    }

    fn carry_out(&mut self, action: Action, result: KeyResult, armed: Option<ArmedErrand>) {
        match result {
            KeyResult::Confirm(words, errand) if armed.is_none_or(|armed| armed.errand != errand) => {
                self.armed = Some(ArmedErrand { action, words, errand });
            }
            KeyResult::Do(errand) | KeyResult::Confirm(_, errand) => {
                self.sheet = None;
                self.errands.push(errand);
            }
            KeyResult::Ask { question, draft, typed_for } => {
                self.typed_for = Some(typed_for);
                self.app.start_typing(Purpose::Asked(question), &draft);
            }
        }
    }

    /// Whether this key would do anything now.
    pub fn offers(&self, action: Action) -> bool {
        self.result_of(action).is_some()
    }

    fn result_of(&self, action: Action) -> Option<KeyResult> {
        let row = self.selection().map(|(_, row)| row);
        let project = match row {
            Some(TeamsRow::Run(run)) => &run.project,
            Some(TeamsRow::Backlog(backlog) | TeamsRow::Goal(backlog, _)) => &backlog.project,
            None => &self.here,
        };
        let folder = project.to_string_lossy().into_owned();
        match action {
            Action::NewRun => Some(KeyResult::Ask {
                question: "Start in".into(),
                draft: self.here.to_string_lossy().into(),
                typed_for: TypedFor::Folder { in_worktree: false },
            }),
            Action::NewWorktree => Some(KeyResult::Ask {
                question: "Start in a worktree of".into(),
                draft: folder,
                typed_for: TypedFor::Folder { in_worktree: true },
            }),
            Action::SignIn => {
                self.hosts.iter().any(HostStanding::needs_signing_in).then_some(KeyResult::Do(Errand::SignIn))
            }
            Action::AddGoal => {
                let question = format!("A goal for {}", project_name(project));
                Some(ask(question, TypedFor::Goal { folder }))
            }
            _ => {
                let on_run = self.run_in(row?).and_then(|run| on_run(action, run, &self.name_of(run)));
                on_run.or_else(|| match row? {
                    TeamsRow::Run(_) => None,
                    TeamsRow::Backlog(backlog) => on_backlog(action, backlog),
                    TeamsRow::Goal(backlog, goal) => on_goal(action, backlog, goal).or(on_backlog(action, backlog)),
                })
            }
        }
    }

    pub(super) fn ask_approval(&mut self, start: RunStart, setup: String) {
        if self.request.is_some() || self.app.typing.is_some() {
            return self.app.notify("Not started: the project's set-up command needs your approval first");
        }
        let text = format!(
            "The project's .team/config.md has a command that makes a worktree ready. It runs as you:\n\n{setup}"
        );
        self.show_sheet("set-up".into(), GoalReview { text, patch: String::new() });
        self.carry_out(
            Action::NewWorktree,
            ask("Allow it from now on? Type yes or no", TypedFor::Approval { start, setup }),
            None,
        );
    }

    pub(super) fn finish_typing(&mut self, text: String) {
        let Some(typed_for) = self.typed_for.take() else { return };
        self.sheet = None;
        self.errands.push(match typed_for {
            TypedFor::Note(GoalRef { backlog, id }) => {
                Errand::Order { backlog, order: BacklogOrder::Retry { goal: id, note: text } }
            }
            TypedFor::Check { backlog } => {
                Errand::StartBacklog { backlog, check: Some(text).filter(|check| !check.is_empty()) }
            }
            _ if text.is_empty() => return,
            TypedFor::Message { run } => Errand::Call(run, Verb::Send { agent: "lead".into(), text }),
            TypedFor::Folder { in_worktree } => Errand::Start(RunStart { folder: text, in_worktree, answer: None }),
            TypedFor::Approval { start, setup } => {
                Errand::Start(RunStart { answer: Some((setup, text.eq_ignore_ascii_case("yes"))), ..start })
            }
            TypedFor::Goal { folder } => Errand::AddGoal { folder, text },
        });
    }
}

fn on_run(action: Action, run: &LiveRun, name: &str) -> Option<KeyResult> {
    let call = |verb| Errand::Call(run.id.clone(), verb);
    Some(match action {
        Action::Open => KeyResult::Do(Errand::Open(run.id.clone())),
        Action::Message => ask(format!("To {name}'s lead"), TypedFor::Message { run: run.id.clone() }),
        Action::Pause | Action::PauseAll if run.overview.all_are_paused => {
            KeyResult::Do(call(Verb::Resume { agent: None }))
        }
        Action::Pause | Action::PauseAll => KeyResult::Do(call(Verb::Pause { agent: None })),
        Action::EndRun => KeyResult::Confirm(format!("end {name}"), call(Verb::End)),
        _ => return None,
    })
}

fn on_backlog(action: Action, view: &BacklogView) -> Option<KeyResult> {
    let backlog = view.key.clone();
    Some(match action {
        Action::StartBacklog if view.is_at_work() => KeyResult::Confirm(
            format!("stop {}'s backlog", view.name()),
            Errand::Order { backlog, order: BacklogOrder::Stop },
        ),
        Action::StartBacklog if !view.has_check => ask("The check that proves a goal", TypedFor::Check { backlog }),
        Action::StartBacklog => KeyResult::Confirm(
            format!("start {}'s backlog", view.name()),
            Errand::StartBacklog { backlog, check: None },
        ),
        _ => return None,
    })
}

fn on_goal(action: Action, backlog: &BacklogView, view: &GoalView) -> Option<KeyResult> {
    let (goal, state, reference) = (view.id, view.state, GoalRef::to(backlog, view));
    let order = |order| Errand::Order { backlog: backlog.key.clone(), order };
    let confirm =
        |verb: &str, wanted| KeyResult::Confirm(format!("{verb} goal {goal}: {}", view.title()), order(wanted));
    let open: Vec<_> = backlog.goals.iter().filter(|goal| !goal.state.is_closed()).map(|goal| goal.id).collect();
    let place = open.iter().position(|id| *id == goal);
    Some(match action {
        Action::Open if view.waits_for_user() && view.has_review => KeyResult::Do(Errand::Visit(reference)),
        Action::Open | Action::ReviewGoal if view.has_review => KeyResult::Do(Errand::Review(reference)),
        Action::LandGoal if state == GoalState::Ready => confirm("land", BacklogOrder::Land { goals: vec![goal] }),
        Action::RevertGoal if state == GoalState::Landed => confirm("revert", BacklogOrder::Revert { goal }),
        Action::DropGoal if !state.is_closed() => confirm("drop", BacklogOrder::Drop { goal }),
        Action::RetryGoal if state == GoalState::Ready => {
            ask("Send it back, with this note", TypedFor::Note(reference))
        }
        Action::RetryGoal if view.waits_for_user() => ask("Retry, with a note if you like", TypedFor::Note(reference)),
        Action::GoalEarlier => {
            KeyResult::Do(order(BacklogOrder::Move { goal, before: Some(open[place?.checked_sub(1)?]) }))
        }
        Action::GoalLater if place? + 1 < open.len() => {
            KeyResult::Do(order(BacklogOrder::Move { goal, before: open.get(place? + 2).copied() }))
        }
        _ => return None,
    })
}
