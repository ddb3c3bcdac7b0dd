//! Waits for a backlog to come to rest, without polling.

use std::time::Instant;

use super::folder::{BacklogError, BacklogFolder};
use super::view::{BacklogView, GoalState, GoalView};
use super::work::standing_now;
use crate::backlog::goal::RunStanding;
use crate::base::files::{Depth, Watch};
use crate::run::journal::Store;

impl BacklogFolder {
    /// Returns once none of the goals that `matter` can move, or the backlog has failed. `None` at the deadline.
    pub fn wait(
        &self,
        store: &Store,
        matter: impl Fn(&GoalView) -> bool,
        deadline: Option<Instant>,
    ) -> Result<Option<BacklogView>, BacklogError> {
        let ((mut watch, remote), mut watches_worker) = (Watch::new(), false);
        watch.want(&self.path(), Depth::Changes);
        watch.attach_now();
        loop {
            let view = self.view()?;
            let goals = || view.goals.iter().filter(|goal| matter(goal));
            if view.fault.is_some()
                || !(goals().any(|goal| goal.moving) || goals().any(|goal| was_answered(store, goal)))
            {
                return Ok(Some(view));
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(None);
            }
            if !std::mem::replace(&mut watches_worker, true) {
                let (folder, remote) = (self.clone(), remote.clone());
                std::thread::spawn(move || {
                    folder.outwait_worker();
                    remote.send(());
                });
            }
            watches_worker &= watch.next_until(deadline).instructions.is_empty();
        }
    }
}

/// A script that answers a question and waits again can be quicker than the worker is to hear of that.
fn was_answered(store: &Store, goal: &GoalView) -> bool {
    let Some(run) = goal.run.as_ref().filter(|_| goal.live && goal.state == GoalState::NeedsYou) else { return false };
    let Ok(run) = store.named(run) else { return true };
    !run.is_live() || standing_now(&run).is_some_and(|standing| !matches!(standing, RunStanding::NeedsYou(_)))
}
