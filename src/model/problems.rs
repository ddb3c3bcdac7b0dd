//! What is wrong on crew's side.

use std::collections::BTreeMap;

use super::Time;
use super::latest::Latest;

/// What every reading of a run says if it has lost events.
pub const INCOMPLETE: &str = "this run's record is incomplete, so a later verdict or change may be missing from it";

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Problems {
    by_subject: BTreeMap<String, Latest<Option<String>>>,
    has_lost_events: bool,
}

impl Problems {
    /// `text` is `None` once it is mended.
    pub fn set(&mut self, at: Time, about: &str, text: Option<String>) {
        self.by_subject.entry(about.into()).or_default().set(at, text);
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
