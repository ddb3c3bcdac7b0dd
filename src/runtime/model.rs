//! Feeds the team's model and its journal, and lets the supervisor and the app act on what follows.

use chrono::Utc;

use super::Runtime;
use super::pace::News;
use crate::fault::contain;
use crate::team::{Event, Fact};

/// Settling takes a few rounds. The limit keeps a bug in it from freezing the pane and every hook.
const MOST_ROUNDS: usize = 64;

impl Runtime {
    /// Takes in what has just been learned, and follows up on it.
    pub(super) fn take(&mut self, events: Vec<Event>) {
        events.iter().for_each(|event| self.follow_up(event));
        self.apply(events);
    }

    pub(super) fn apply(&mut self, events: Vec<Event>) {
        let faults: Vec<String> =
            events.iter().filter_map(|event| contain(|| self.app.team.apply(event)).err()).collect();
        self.record.write(events);
        if let Some(fault) = faults.into_iter().next() {
            self.problem("Reading an event", Some(fault));
        }
    }

    pub(super) fn note(&mut self, fact: Fact) {
        self.take(vec![fact.at(Utc::now())]);
        self.hear(News::Team);
    }

    pub(super) fn problem(&mut self, about: &str, text: Option<String>) {
        if self.app.team.problems().find(|(known, _)| *known == about).map(|(_, text)| text) != text.as_deref() {
            self.note(Fact::Problem { about: about.into(), text });
        }
    }

    pub(super) fn settle_team(&mut self) {
        if let Err(fault) = contain(|| self.app.team.settle()) {
            self.problem("Working out the team's state", Some(fault));
        }
    }

    /// Lets the supervisor and the app act on all that has changed, until neither has more to do.
    pub(super) fn settle(&mut self) {
        self.app.now = Utc::now();
        for _ in 0..MOST_ROUNDS {
            self.settle_team();
            let is_live = self.player.is_none() && self.app.team.is_live();
            let steps = if is_live { contain(|| self.supervisor.review(&self.app.team)) } else { Ok(Vec::new()) };
            let steps = steps.unwrap_or_else(|fault| {
                self.problem("Supervising", Some(fault));
                Vec::new()
            });
            self.app.budget = self.supervisor.budget;
            self.app.reach.clone_from(&self.supervisor.reach);
            let effects = if steps.is_empty() { self.app.refresh() } else { Vec::new() };
            if steps.is_empty() && effects.is_empty() {
                self.is_unsettled = false;
                return;
            }
            steps.into_iter().for_each(|step| self.step(step));
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
        self.problem("Supervising", Some("a bug in crew: one step keeps leading to another".into()));
    }
}
