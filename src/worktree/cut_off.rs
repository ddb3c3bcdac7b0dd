//! What became of the files after a run was cut off, as by `kill -9`, while an agent's call was running.

use chrono::TimeDelta;

use super::objects::{Shelf, Standby};
use super::tree::changes_since;
use crate::base::log::OrLog;
use crate::model::{Cause, Event, Fact, Team};

/// A change later than this after the last call began is not put down to it.
const LONGEST_CALL: TimeDelta = TimeDelta::hours(1);

/// All that has changed since crew last looked.
#[derive(Default)]
pub struct LaterChanges {
    /// What the calls that were cut off may have done. Its versions are in the store now.
    pub of_last_calls: Vec<Event>,
    pub others: Vec<Event>,
}

pub fn changes_after_end(team: &Team, shelf: &Shelf) -> LaterChanges {
    let (mut later, last_calls) = (LaterChanges::default(), shelf.standby.as_ref().and_then(Standby::last_writers));
    for mut event in changes_since(team) {
        match (&mut event.fact, &last_calls) {
            // A file that is gone has left no time behind.
            (Fact::Changed { root, path, change }, Some((agents, began)))
                if change.after.is_none() || event.at < *began + LONGEST_CALL =>
            {
                change.cause = Some(Cause::Unclear(agents.clone()));
                for version in change.before.iter().chain(&change.after) {
                    shelf.keep(&root.join(&*path), version);
                }
                later.of_last_calls.push(event);
            }
            _ => later.others.push(event),
        }
    }
    later
}

/// Call this once a journal has those changes, so that later ones are not put down to that call too.
pub fn mark_as_recorded(shelf: &Shelf) {
    if let Some(standby) = shelf.standby.as_ref().filter(|standby| Standby::last_writers(standby).is_some()) {
        Standby::forget_writers(standby).or_log("note that a run's last changes are recorded");
    }
}
