//! What is wrong on crew's side, and what was lost on its watch.

use std::collections::BTreeMap;

use super::latest::Latest;
use super::{AgentId, DroppedCommit, Team, Time};

/// What every reading of a run says if it has lost events.
pub const INCOMPLETE: &str = "this run's record is incomplete, so a later verdict or change may be missing from it";

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Problems {
    by_subject: BTreeMap<String, Latest<Option<String>>>,
    has_lost_events: bool,
    /// By the newest commit of each loss.
    dropped: BTreeMap<String, Latest<(AgentId, String)>>,
}

impl Problems {
    /// `text` is `None` once it is mended.
    pub fn set(&mut self, at: Time, about: &str, text: Option<String>) {
        self.by_subject.entry(about.into()).or_default().set(at, text);
    }

    pub fn drop_commits(&mut self, at: Time, agent: &AgentId, commits: &[DroppedCommit]) {
        let Some(DroppedCommit { id, .. }) = commits.first() else { return };
        let text = format!("left {} on no branch. `git branch kept {id}` keeps them", DroppedCommit::list(commits));
        self.set(at, &format!("Dropped commit {id}"), Some(format!("an agent's command {text}")));
        self.dropped.entry(id.clone()).or_default().set(at, (agent.clone(), text));
    }

    pub fn lose_events(&mut self) {
        self.has_lost_events = true;
    }

    pub fn has_lost_events(&self) -> bool {
        self.has_lost_events
    }

    /// A problem lasts no longer than its launch.
    pub fn since(&self, launched: Option<Time>) -> impl Iterator<Item = (&str, &str)> {
        let told = self.by_subject.iter().filter_map(move |(about, problem)| {
            let (at, text) = problem.timed()?;
            text.as_deref().filter(|_| Some(at) >= launched).map(|text| (about.as_str(), text))
        });
        told.chain(self.has_lost_events.then_some(("The record", INCOMPLETE)))
    }
}

impl Team {
    /// A sentence for each time that an agent's command left commits on no branch.
    pub fn dropped_commits(&self) -> impl Iterator<Item = String> {
        let losses = self.problems.dropped.values().filter_map(Latest::get);
        losses.map(|(agent, text)| format!("A command of {}'s {text}.", self.label_of(agent.as_str())))
    }
}
