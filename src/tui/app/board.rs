//! The screen of `crew teams`: every live run, and one queue of their requests. No I/O and no clock.
//!
//! A request is shown by an [`App`] whose team has that request and nothing else, so it has the very guards that it
//! has in its own run.

use std::path::PathBuf;
use std::sync::Arc;

use super::prompt::DEAF_FOR;
use super::{Action, App, Context, Effect, Elsewhere, Overlay, Purpose};
use crate::base::terminal::input::Input;
use crate::base::text::one_line;
use crate::evidence::WeighedTeam;
use crate::model::{Ask, Fact, Profile, Request, RequestId, Time};
use crate::policy::supervisor::Order;
use crate::run::control::{Overview, Verb, Waiting};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LiveRun {
    pub id: String,
    pub project: PathBuf,
    pub branch: Option<String>,
    pub overview: Arc<Overview>,
    /// It has let a call go unanswered, and has not been heard from since.
    pub is_silent: bool,
}

impl LiveRun {
    pub fn name(&self) -> String {
        one_line(&self.project.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Two runs in one project differ by their branch.
    pub fn title(&self) -> String {
        self.branch.iter().fold(self.name(), |name, branch| format!("{name} ({})", one_line(branch)))
    }
}

/// What the board has to have done for it. A leading string is the run's id.
#[derive(Debug, Clone, PartialEq)]
pub enum Errand {
    Call(String, Verb),
    Fetch(String, RequestId),
    Open(String),
    Start { folder: String, in_worktree: bool },
    Quit,
}

#[derive(Debug, Clone, PartialEq)]
struct QueuePlace {
    run: String,
    request: RequestId,
    is_shown: bool,
}

/// What the line that is being typed is for.
#[derive(Debug, Clone)]
enum TypedFor {
    Message(String),
    Folder { in_worktree: bool },
}

pub struct Board {
    pub app: App,
    /// Those that need the user come first.
    pub runs: Vec<LiveRun>,
    pub selected: Option<String>,
    /// The run that a second key press would end.
    pub armed: Option<String>,
    here: PathBuf,
    /// The request whose turn it is, while the queue is open.
    turn: Option<QueuePlace>,
    line: Option<TypedFor>,
    /// A key that was meant for a request that has just gone must not act on the list.
    deaf_until: Time,
    errands: Vec<Errand>,
}

impl Board {
    pub fn new(app: App, here: PathBuf) -> Self {
        let deaf_until = app.now;
        Self {
            app,
            runs: Vec::new(),
            selected: None,
            armed: None,
            here,
            turn: None,
            line: None,
            deaf_until,
            errands: Vec::new(),
        }
    }

    pub fn see(&mut self, mut runs: Vec<LiveRun>) {
        runs.sort_by_key(|run| run.overview.queue.first().map_or(Time::MAX_UTC, |oldest| oldest.at));
        self.runs = runs;
        self.selected.take_if(|selected| self.runs.iter().all(|run| run.id != *selected));
    }

    /// Until the user chooses one, it is the first.
    pub fn selection(&self) -> Option<(usize, &LiveRun)> {
        let nth = self.runs.iter().position(|run| Some(&run.id) == self.selected.as_ref()).unwrap_or(0);
        Some((nth, self.runs.get(nth)?))
    }

    /// The requests that can be answered, oldest first.
    pub fn queue(&self) -> Vec<(&LiveRun, &Waiting)> {
        let answering = self.runs.iter().filter(|run| !run.is_silent);
        let mut queue: Vec<_> =
            answering.flat_map(|run| run.overview.queue.iter().map(move |open| (run, open))).collect();
        queue.sort_by_key(|(run, open)| (open.at, &run.id));
        queue
    }

    fn place_of(&self, turn: &QueuePlace) -> Option<usize> {
        self.queue().iter().position(|(run, open)| run.id == turn.run && open.id == turn.request)
    }

    fn go_to(&mut self, nth: usize) {
        let queue = self.queue();
        let next = queue.get(nth).or(queue.first());
        self.turn =
            next.map(|(run, open)| QueuePlace { run: run.id.clone(), request: open.id.clone(), is_shown: false });
        self.put_request_away();
        match &self.turn {
            Some(turn) => self.errands.push(Errand::Fetch(turn.run.clone(), turn.request.clone())),
            None => self.deaf_until = self.app.now + DEAF_FOR,
        }
    }

    fn put_request_away(&mut self) {
        (self.app.team, self.app.overlay, self.app.elsewhere) = (WeighedTeam::default(), None, None);
    }

    /// A request has come whole, or could not be had.
    pub fn fetched(&mut self, run: &str, request: Result<Request, String>) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.run == run && !turn.is_shown) else { return };
        match request {
            Ok(Request { id, at, agent, call, ask }) if id == turn.request => {
                turn.is_shown = true;
                self.describe_request();
                let name = self.app.elsewhere.as_ref().map(|elsewhere| elsewhere.background.name.clone());
                let facts = [
                    Fact::Launched { project: PathBuf::new(), teams: false }.at(Time::default()),
                    Fact::Profile { agent: agent.clone(), profile: Profile { name, ..Profile::default() } }.at(at),
                    Fact::Asked { id, agent, call, ask }.at(at),
                ];
                self.app.team = facts.into_iter().collect();
                self.app.open_prompt();
            }
            Ok(_) => {}
            Err(failure) => {
                // One that has left the queue meanwhile is passed over by itself.
                if self.turn.as_ref().is_some_and(|turn| self.place_of(turn).is_some()) {
                    self.turn = None;
                    self.app.notify(failure);
                }
            }
        }
    }

    /// Says whether it still waits.
    fn describe_request(&mut self) -> bool {
        let Some(nth) = self.turn.as_ref().and_then(|turn| self.place_of(turn)) else { return false };
        let queue = self.queue();
        let (run, open) = queue[nth];
        let background = crate::model::Background { name: open.label().into(), ..open.background.clone() };
        let has_twin = self.runs.iter().any(|other| other.id != run.id && other.name() == run.name());
        let project = if has_twin { run.title() } else { run.name() };
        self.app.elsewhere = Some(Elsewhere { project, background, place: (nth, queue.len()) });
        true
    }

    /// Catches up with the runs and the time, and returns what is to be done.
    pub fn refresh(&mut self) -> Vec<Errand> {
        let still_waits = self.describe_request();
        if !still_waits {
            self.app.team = WeighedTeam::default();
        }
        let effects = self.app.refresh();
        self.take(effects);
        match &self.turn {
            Some(_) if self.app.overlay.is_some() => {}
            Some(_) if !still_waits => self.go_to(0),
            Some(turn) if turn.is_shown => {
                self.turn = None;
                self.put_request_away();
            }
            _ => {}
        }
        std::mem::take(&mut self.errands)
    }

    fn take(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            self.errands.extend(match (effect, &self.turn, self.line.take()) {
                (Effect::Order(Order::Answer { id, digest, answer }), Some(turn), _) => {
                    Some(Errand::Call(turn.run.clone(), Verb::Answer { id, digest, answer }))
                }
                (Effect::Typed(text), _, Some(TypedFor::Message(run))) => {
                    Some(Errand::Call(run, Verb::Send { agent: "lead".into(), text }))
                }
                (Effect::Typed(folder), _, Some(TypedFor::Folder { in_worktree })) => {
                    Some(Errand::Start { folder, in_worktree })
                }
                (_, _, line) => {
                    self.line = line;
                    None
                }
            });
        }
    }

    /// Follow it with [`Self::refresh`].
    pub fn input(&mut self, input: Input) {
        let key = if let Input::Key { key, .. } = &input { *key } else { None };
        let action = key.and_then(|key| self.app.keymap.action(self.app.context(), key));
        match (&self.app.overlay, self.turn.clone()) {
            // There is no pane here for that key to lead to.
            _ if action == Some(Action::Toggle) => {}
            _ if self.app.typing.is_some() => self.pass_on(input),
            (Some(Overlay::Prompt(prompt)), Some(turn)) => match action {
                Some(Action::NextPanel) if prompt.pending.is_none() => {
                    self.go_to(self.place_of(&turn).map_or(0, |nth| nth + 1))
                }
                Some(Action::Open)
                    if matches!(prompt.escalation.ask, Ask::InPane { .. }) && prompt.is_ready(self.app.now) =>
                {
                    self.app.overlay = None;
                    self.errands.push(Errand::Open(turn.run));
                }
                _ if key.is_some() || matches!(input, Input::Paste(_) | Input::Mouse(_)) => self.pass_on(input),
                _ => {}
            },
            (_, Some(_)) if action == Some(Action::Back) => self.turn = None,
            (_, Some(_)) => {}
            (_, None) => {
                if let Some(key) = key {
                    let own = self.app.keymap.action(Context::Teams, key);
                    self.act(own.or(action));
                }
            }
        }
    }

    fn pass_on(&mut self, input: Input) {
        let effects = self.app.input(input);
        self.take(effects);
    }

    fn act(&mut self, action: Option<Action>) {
        let armed = self.armed.take();
        self.app.notice = None;
        let selection = self.selection().map(|(nth, run)| (nth, run.clone()));
        match (action, selection) {
            (Some(Action::Quit), _) => self.errands.push(Errand::Quit),
            (Some(Action::Escalations), _) if self.queue().is_empty() => self.app.notify("Nothing is waiting for you"),
            (Some(Action::Escalations), _) => self.go_to(0),
            (Some(Action::Down), Some((nth, _))) => self.select(nth + 1),
            (Some(Action::Up), Some((nth, _))) => self.select(nth.saturating_sub(1)),
            (Some(Action::Top), _) => self.select(0),
            (Some(Action::Bottom), _) => self.select(usize::MAX),
            _ if self.app.now < self.deaf_until => self.deaf_until = self.app.now + DEAF_FOR,
            (Some(action @ (Action::NewRun | Action::NewWorktree)), selection) => {
                let in_worktree = action == Action::NewWorktree;
                let folder = selection.filter(|_| in_worktree).map_or(self.here.clone(), |(_, run)| run.project);
                let question = if in_worktree { "Start in a worktree of" } else { "Start in" };
                self.ask(TypedFor::Folder { in_worktree }, question.into(), &folder.to_string_lossy());
            }
            (Some(action), Some((_, run))) => {
                self.selected = Some(run.id.clone());
                self.act_on(run, action, armed);
            }
            _ => {}
        }
    }

    fn act_on(&mut self, run: LiveRun, action: Action, armed: Option<String>) {
        match action {
            Action::Open => self.errands.push(Errand::Open(run.id)),
            Action::Message => self.ask(TypedFor::Message(run.id.clone()), format!("To {}'s lead", run.name()), ""),
            Action::Pause | Action::PauseAll => {
                let verb = if run.overview.all_are_paused {
                    Verb::Resume { agent: None }
                } else {
                    Verb::Pause { agent: None }
                };
                self.errands.push(Errand::Call(run.id, verb));
            }
            Action::EndRun if armed.as_ref() == Some(&run.id) => self.errands.push(Errand::Call(run.id, Verb::End)),
            Action::EndRun => self.armed = Some(run.id),
            _ => {}
        }
    }

    fn select(&mut self, nth: usize) {
        self.selected = self.runs.get(nth).or(self.runs.last()).map(|run| run.id.clone());
    }

    fn ask(&mut self, line: TypedFor, question: String, text: &str) {
        self.line = Some(line);
        self.app.start_typing(Purpose::Asked(question), text);
    }
}
