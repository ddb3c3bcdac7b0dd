//! The way to a session from any other thread.

use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::Alert;
use super::undoing::UndoStep;
use crate::evidence::WeighedTeam;
use crate::model::scene::Steering;
use crate::model::{Activity, AgentId, Event, Fact};
use crate::policy::supervisor::{Order, Receipt, Refusal};
use crate::run::journal::Run;
use crate::run::scene::Scene;
use crate::worktree::objects::Shelf;

/// What a session says to whoever is looking at the time.
#[derive(Debug, Clone)]
pub enum Notice {
    Text(String),
    Alert(Alert),
    /// A jump in a recording has come to a verdict.
    ReachedVerdict,
}

pub(super) enum Visit {
    Look(oneshot::Sender<Scene>),
    Order(Order, oneshot::Sender<Result<Receipt, Refusal>>),
    History(AgentId, oneshot::Sender<anyhow::Result<Activity>>),
    Note(Event),
    Entered,
    Undo(UndoStep),
    HurryProofs,
    /// Is answered once the journal has all that the session knows.
    Flush(oneshot::Sender<()>),
    Steer(Steering),
    Finish(oneshot::Sender<WeighedTeam>),
}

/// The session never waits for the holder of one. Where an answer is `None`, the session has ended.
#[derive(Debug, Clone)]
pub struct Handle {
    /// Where the run is recorded, if it is.
    pub run: Option<Run>,
    /// Where the versions of the files that it changed are.
    pub shelf: Shelf,
    pub(super) visits: mpsc::UnboundedSender<Visit>,
    pub(super) changes: watch::Receiver<SceneChange>,
    pub(super) notices: broadcast::Sender<Notice>,
}

/// What kind of change was the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SceneChange {
    Live,
    /// One more batch of a long backlog.
    History,
}

impl Handle {
    pub async fn look(&self) -> Option<Scene> {
        self.visit(Visit::Look).await
    }

    /// Waits for a change that this handle has not told of yet. It is safe to cancel.
    pub async fn changed(&mut self) -> Option<SceneChange> {
        self.changes.changed().await.ok()?;
        Some(*self.changes.borrow_and_update())
    }

    /// Whether there is such a change now.
    pub fn take_change(&mut self) -> bool {
        self.changes.borrow_and_update().has_changed()
    }

    /// Waits until the session has ended. It is safe to cancel.
    pub async fn ended(&self) {
        self.visits.closed().await;
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    pub fn announce(&self, text: String) {
        let _ = self.notices.send(Notice::Text(text));
    }

    /// By the time it returns, the order's consequences can be seen.
    pub async fn order(&self, order: Order) -> Result<Receipt, Refusal> {
        let result = self.visit(|result| Visit::Order(order, result)).await;
        result.unwrap_or_else(|| Err(Refusal("this run has ended".into())))
    }

    /// All that an agent has said and done, of which the model keeps only the latest.
    pub async fn history(&self, agent: AgentId) -> Option<anyhow::Result<Activity>> {
        self.visit(|history| Visit::History(agent, history)).await
    }

    pub fn note(&self, fact: Fact) {
        self.note_event(fact.at(chrono::Utc::now()));
    }

    pub fn note_event(&self, event: Event) {
        let _ = self.visits.send(Visit::Note(event));
    }

    /// The user has pressed Enter in the lead's pane.
    pub fn entered(&self) {
        let _ = self.visits.send(Visit::Entered);
    }

    pub fn steer(&self, steering: Steering) {
        let _ = self.visits.send(Visit::Steer(steering));
    }

    /// Has the session read what is left and close its record. Returns the team as it ended.
    pub async fn finish(&self) -> Option<WeighedTeam> {
        self.visit(Visit::Finish).await
    }

    pub(super) async fn visit<T>(&self, visit: impl FnOnce(oneshot::Sender<T>) -> Visit) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.visits.send(visit(answer)).ok()?;
        answered.await.ok()
    }
}
