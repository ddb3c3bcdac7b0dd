//! A request is anything that waits for the user's word. This is the record of them, and of how each was settled.

mod answer;
mod ask;
mod background;
mod detail;
mod queue;
mod rule;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use answer::{Answer, Choice};
pub use ask::{Ask, CheckPurpose, Dialog, OWN_WORK, Question, Snag, SnagKind};
pub use background::Background;
pub use detail::{Detail, DroppedCommit, Form, Warning};
pub use rule::Rule;
use serde::{Deserialize, Serialize};

use super::{AgentId, CallId, Check, Latest, RequestId, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    User(Answer),
    /// It was answered in the pane, or its agent went on or went away.
    Lapsed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub at: Time,
    pub agent: AgentId,
    pub call: Option<CallId>,
    pub ask: Ask,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Requests {
    asked: BTreeMap<RequestId, Arc<Request>>,
    settled: BTreeMap<RequestId, (Time, Settlement)>,
    /// Those that are asked and not settled.
    open: BTreeSet<RequestId>,
    pub(super) dialog: Latest<Option<Dialog>>,
}

impl Requests {
    pub(super) fn ask(&mut self, mut request: Request) {
        if self.settled.contains_key(&request.id) {
            request.ask = request.ask.abridged();
        } else {
            self.open.insert(request.id.clone());
        }
        self.asked.insert(request.id.clone(), Arc::new(request));
    }

    pub(super) fn close(&mut self, at: Time, id: &RequestId, settlement: &Settlement) {
        // The first word stands, and the user's over a lapse at the same instant.
        let rank = |at: Time, settlement: &Settlement| (at, *settlement == Settlement::Lapsed);
        if self.settled.get(id).is_none_or(|known| rank(at, settlement) < rank(known.0, &known.1)) {
            self.settled.insert(id.clone(), (at, settlement.clone()));
        }
        self.open.remove(id);
        if let Some(request) = self.asked.get_mut(id) {
            Arc::make_mut(request).ask = request.ask.abridged();
        }
    }

    /// Every request, with when and how it was settled if it has been.
    pub fn all(&self) -> impl Iterator<Item = (&Arc<Request>, Option<&(Time, Settlement)>)> {
        self.asked.values().map(|request| (request, self.settled.get(&request.id)))
    }

    pub(super) fn unsettled(&self) -> impl Iterator<Item = &Arc<Request>> {
        self.open.iter().filter_map(|id| self.asked.get(id))
    }

    /// Whether this client says when its own dialogs open and close.
    pub fn sees_dialogs(&self) -> bool {
        self.dialog.get().is_some()
    }

    /// The commands that the user has let crew run.
    pub fn allowed_checks(&self) -> impl Iterator<Item = &Check> {
        self.decisions().into_iter().filter_map(|(_, request, answer)| match &request.ask {
            Ask::Check { check, .. } if answer.approves() => Some(check),
            _ => None,
        })
    }

    /// What the user decided, oldest first.
    pub fn decisions(&self) -> Vec<(Time, &Request, &Answer)> {
        let decided = self.all().filter_map(|(request, settled)| match settled? {
            (at, Settlement::User(answer)) => Some((*at, &**request, answer)),
            (_, Settlement::Lapsed) => None,
        });
        let mut decisions: Vec<_> = decided.collect();
        decisions.sort_by_key(|(at, ..)| *at);
        decisions
    }
}
