//! Keeps the cost of an edit apart from the number of verdicts.
//!
//! Any edit can make any verdict stale, so all are weighed again. While agents work and nothing waits on a verdict, that
//! is done on another thread, for all the edits of a moment together.

use std::time::{Duration, Instant};

use super::{Session, SessionKind, Update};
use crate::base::fault::contain;
use crate::model::{Team, Weighed};

const GATHER_EDITS_FOR: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Weighing {
    None,
    DueAt(Instant),
    UnderWay,
}

impl Weighing {
    pub fn deadline(self) -> Option<Instant> {
        if let Self::DueAt(at) = self { Some(at) } else { None }
    }
}

impl Session {
    /// Brings the team up to date, as far as anything is waiting for that.
    pub(super) fn derive(&mut self) {
        self.derive_with(Team::derive_but_for_edits);
        if !self.team.has_unweighed_edits() {
            return;
        }
        let agents_wait_on_crew = matches!(self.kind, SessionKind::Hosted(_)) && !self.team.is_quiet();
        if !agents_wait_on_crew || self.supervisor.waits_on_verdicts() {
            self.derive_all();
        } else if self.weighing == Weighing::None {
            self.weighing = Weighing::DueAt(Instant::now() + GATHER_EDITS_FOR);
        }
    }

    pub(super) fn derive_all(&mut self) {
        self.derive_with(Team::derive);
    }

    fn derive_with(&mut self, derive: fn(&mut Team)) {
        if let Err(fault) = contain(|| derive(&mut self.team)) {
            self.problem("Working out the team's state", Some(fault));
        }
    }

    pub(super) fn weigh_if_due(&mut self) {
        if self.weighing.deadline().is_none_or(|due| Instant::now() < due) {
            return;
        }
        self.weighing = Weighing::None;
        if let Some(work) = self.team.hand_over_weighing() {
            self.weighing = Weighing::UnderWay;
            self.updates.elsewhere(move || Some(Update::Weighed(contain(work))));
        }
    }

    pub(super) fn weighed(&mut self, outcome: Result<Weighed, String>) {
        self.weighing = Weighing::None;
        match outcome {
            Ok(weighed) => self.team.take_weighed(weighed),
            // It is tried once more here, where a fault is reported.
            Err(_) => self.derive_all(),
        }
    }
}
