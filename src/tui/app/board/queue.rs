//! The one queue of all runs' requests and all goals' doubts.
//!
//! A request is shown by an `App` whose team has that request and nothing else, so it has the very guards that it has
//! in its own run.

use std::path::PathBuf;

use super::{Board, Errand, GoalRef};
use crate::backlog::{BacklogOrder, BacklogView, GoalView};
use crate::base::terminal::input::Input;
use crate::evidence::WeighedTeam;
use crate::model::{AgentId, Answer, Ask, Background, Event, Fact, Profile, Request, RequestId, Time};
use crate::policy::supervisor::Order;
use crate::run::control::Verb;
use crate::tui::app::prompt::DEAF_FOR;
use crate::tui::app::{Action, Elsewhere, Overlay};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RequestSource {
    Run(String),
    Goal(GoalRef),
}

#[derive(Debug, Clone)]
pub struct QueuedRequest {
    pub source: RequestSource,
    pub id: RequestId,
    pub at: Time,
    /// The run or the goal, for people to read.
    pub place: String,
    pub background: Background,
    pub summary: String,
    /// Its run has a terminal of its own, which calls the user.
    pub is_attended: bool,
}

/// The request whose turn it is, while the queue is open.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct OpenRequest {
    source: RequestSource,
    id: RequestId,
    /// False while it is being fetched.
    is_shown: bool,
}

/// The app's clock stands still unless its team is live.
fn live_team(events: impl IntoIterator<Item = Event>) -> WeighedTeam {
    [Fact::Launched { project: PathBuf::new(), teams: false }.at(Time::default())].into_iter().chain(events).collect()
}

/// A goal's doubts as a request. Its id is the commit in question.
fn doubt_of(goal: &GoalView) -> Option<Request> {
    let ask @ Ask::Doubt { scope, .. } = goal.doubt.as_ref()? else { return None };
    Some(Request { id: scope.as_str().into(), at: goal.since, agent: AgentId::lead(), call: None, ask: ask.clone() })
}

fn queued_doubt(backlog: &BacklogView, goal: &GoalView) -> Option<QueuedRequest> {
    let Request { id, at, ask, .. } = doubt_of(goal)?;
    Some(QueuedRequest {
        source: RequestSource::Goal(GoalRef::to(backlog, goal)),
        id,
        at,
        place: format!("{} goal {}", backlog.name(), goal.id),
        background: Background { name: "lead".into(), purpose: Some(goal.title()), ..Background::default() },
        summary: ask.summary(),
        is_attended: false,
    })
}

impl Board {
    /// The requests that can be answered, oldest first.
    pub fn queue(&self) -> Vec<QueuedRequest> {
        let mut queue = Vec::new();
        for run in self.runs.iter().filter(|run| !run.is_silent) {
            queue.extend(run.overview.queue.iter().map(|waiting| QueuedRequest {
                source: RequestSource::Run(run.id.clone()),
                id: waiting.id.clone(),
                at: waiting.at,
                place: self.name_of(run),
                background: waiting.background.clone(),
                summary: waiting.summary.clone(),
                is_attended: run.overview.attached,
            }));
        }
        for backlog in &self.backlogs {
            queue.extend(backlog.goals.iter().filter_map(|goal| queued_doubt(backlog, goal)));
        }
        queue.sort_by_key(|request| request.at);
        queue
    }

    /// `None` if no request is open, or if it no longer waits.
    fn position_in_queue(&self) -> Option<usize> {
        let open = self.request.as_ref()?;
        self.queue().iter().position(|request| request.source == open.source && request.id == open.id)
    }

    /// Past the last request comes the first.
    pub(super) fn open_request(&mut self, nth: usize) {
        self.close_request();
        let queue = self.queue();
        let Some(QueuedRequest { source, id, .. }) = queue.get(nth).or(queue.first()).cloned() else {
            self.deaf_until = self.app.now + DEAF_FOR;
            return;
        };
        (self.request, self.sheet) =
            (Some(OpenRequest { source: source.clone(), id: id.clone(), is_shown: false }), None);
        match &source {
            RequestSource::Run(run) => self.errands.push(Errand::Fetch(run.clone(), id)),
            RequestSource::Goal(goal) => {
                let backlog = self.backlogs.iter().find(|backlog| backlog.key == goal.backlog);
                if let Some(request) = backlog.and_then(|backlog| doubt_of(backlog.goal(goal.id)?)) {
                    self.show_request(&source, request);
                }
            }
        }
    }

    fn close_request(&mut self) {
        (self.request, self.app.scene.team, self.app.overlay, self.app.elsewhere) = (None, live_team([]), None, None);
    }

    pub(super) fn show_request(&mut self, source: &RequestSource, Request { id, at, agent, call, ask }: Request) {
        let is_awaited = |open: &&mut OpenRequest| open.source == *source && open.id == id && !open.is_shown;
        let Some(open) = self.request.as_mut().filter(is_awaited) else { return };
        open.is_shown = true;
        self.describe_request();
        let name = self.app.elsewhere.as_ref().map(|elsewhere| elsewhere.background.name.clone());
        let facts = [
            Fact::Profile { agent: agent.clone(), profile: Profile { name, ..Profile::default() } }.at(at),
            Fact::Asked { id, agent, call, ask }.at(at),
        ];
        self.app.scene.team = live_team(facts);
        self.app.open_prompt();
    }

    /// One that has left the queue meanwhile is passed over by itself.
    pub(super) fn give_up_request(&mut self, source: &RequestSource, failure: String) {
        let is_awaited = self.request.as_ref().is_some_and(|open| open.source == *source && !open.is_shown);
        if is_awaited && self.position_in_queue().is_some() {
            self.close_request();
            self.app.notify(failure);
        }
    }

    /// Tells the app where the open request stands by now, or that it no longer waits.
    pub(super) fn describe_request(&mut self) {
        let Some(nth) = self.position_in_queue() else {
            self.app.scene.team = live_team([]);
            return;
        };
        let mut queue = self.queue();
        let (place, request) = ((nth, queue.len()), queue.swap_remove(nth));
        self.app.elsewhere = Some(Elsewhere { project: request.place, background: request.background, place });
    }

    /// Once the app has put the request away, the next follows if it was answered, and otherwise the list.
    pub(super) fn move_on_in_queue(&mut self) {
        let Some(open) = self.request.as_ref().filter(|_| self.app.overlay.is_none()) else { return };
        if self.position_in_queue().is_none() {
            self.open_request(0);
        } else if open.is_shown {
            self.close_request();
        }
    }

    pub(super) fn input_to_request(&mut self, input: Input, action: Option<Action>) {
        let Some(Overlay::Prompt(prompt)) = &self.app.overlay else {
            if action == Some(Action::Back) {
                self.close_request();
            }
            return;
        };
        let leads_to_pane = matches!(prompt.request.ask, Ask::InPane { .. }) && prompt.is_ready(self.app.now);
        match (action, self.request.clone().map(|open| open.source)) {
            (Some(Action::NextPanel), _) if prompt.pending.is_none() => {
                self.open_request(self.position_in_queue().map_or(0, |nth| nth + 1));
            }
            (Some(Action::Open), Some(RequestSource::Run(run))) if leads_to_pane => {
                self.app.overlay = None;
                self.errands.push(Errand::Open(run));
            }
            _ if matches!(input, Input::Key { key: Some(_), .. } | Input::Paste(_) | Input::Mouse(_)) => {
                self.pass_on(input)
            }
            _ => {}
        }
    }

    pub(super) fn pass_on_answer(&mut self, order: Order) {
        let (Order::Answer { id, digest, answer }, Some(open)) = (order, &self.request) else { return };
        self.errands.push(match open.source.clone() {
            RequestSource::Run(run) => Errand::Call(run, Verb::Answer { id, digest, answer }),
            RequestSource::Goal(GoalRef { backlog, id: goal }) => match answer {
                Answer::Allow => {
                    Errand::Order { backlog, order: BacklogOrder::Accept { goal, commit: id.to_string() } }
                }
                Answer::Deny { reason } => Errand::Order { backlog, order: BacklogOrder::Retry { goal, note: reason } },
                _ => return,
            },
        });
    }
}
