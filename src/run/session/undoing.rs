//! Takes work back in a live run: with its agents held, and then told.

use std::collections::BTreeSet;

use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::handle::Visit;
use super::{Handle, Session, SessionKind, Update};
use crate::base::text::clip;
use crate::model::AgentId;
use crate::worktree::review::{self, Undo, UndoError, UndoPlan};
use crate::worktree::tracker::Chore;

/// The steps of an undo that only the session can take.
pub(super) enum UndoStep {
    Survey(oneshot::Sender<()>),
    Restore(Box<UndoPlan>, oneshot::Sender<Result<(), UndoError>>),
}

impl Handle {
    /// Has the working tree looked over. `None` if crew doesn't host the run.
    pub(super) async fn survey(&self) -> Option<()> {
        self.visit(|done| Visit::Undo(UndoStep::Survey(done))).await
    }

    /// What an undo would do, as the working tree is now.
    pub async fn plan(&self, undo: Undo) -> Result<UndoPlan, UndoError> {
        self.survey().await.ok_or(UndoError::NotHosted)?;
        let (scene, shelf) = (self.look().await.ok_or(UndoError::RunEnded)?, self.shelf.clone());
        spawn_blocking(move || review::plan(&scene.team, &shelf, &undo)).await.unwrap_or(Err(UndoError::CutShort))
    }

    /// No file is changed unless all are still as the plan found them.
    pub async fn carry_out(&self, plan: UndoPlan) -> Result<(), UndoError> {
        self.visit(|done| Visit::Undo(UndoStep::Restore(plan.into(), done))).await.ok_or(UndoError::RunEnded)?
    }
}

impl Session {
    /// Each answer goes by way of the session's updates, so that the events that it follows from are in the model.
    pub(super) fn undo(&mut self, step: UndoStep) {
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        let Some(tracker) = &hosted.sources.tracker else { return };
        match (step, self.record.run.clone()) {
            (UndoStep::Survey(done), _) => {
                let surveyed = hosted.sources.survey();
                self.updates.elsewhere(move || surveyed.blocking_recv().ok().map(|()| Update::Answer(done)));
            }
            (UndoStep::Restore(_, done), None) => {
                let _ = done.send(Err(UndoError::NoJournal));
            }
            (UndoStep::Restore(plan, done), Some(run)) => {
                let files: Vec<String> = plan.summary(&self.team).into_iter().map(|file| format!("- {file}")).collect();
                let text = format!(
                    "I have taken back {}. These files have changed on disk:\n{}\nDo not build on what is gone, or put it back unasked. Read a file again before you edit it.",
                    plan.what,
                    clip(&files.join("\n"), 4_000)
                );
                let (agents, (restoring, restored)) = (plan.agents.clone(), oneshot::channel());
                self.supervisor.hold_for_undo(&agents);
                tracker.send(Chore::Restore(plan, run.restorer(), restoring));
                self.updates.elsewhere(move || {
                    let outcome = restored.blocking_recv().unwrap_or(Err(UndoError::CutShort));
                    Some(Update::Undone(Box::new(UndoOutcome { agents, text, outcome, done })))
                });
            }
        }
    }

    pub(super) fn undone(&mut self, UndoOutcome { agents, text, outcome, done }: UndoOutcome) {
        self.supervisor.undone(&self.team, chrono::Utc::now(), &agents, outcome.is_ok().then_some(&text));
        let _ = done.send(outcome);
    }
}

pub(super) struct UndoOutcome {
    agents: BTreeSet<AgentId>,
    /// What they and the lead are to be told.
    text: String,
    outcome: Result<(), UndoError>,
    done: oneshot::Sender<Result<(), UndoError>>,
}
