//! Who is held, written down where a hook can read it when crew doesn't answer.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::base::log::OrLog;
use crate::claude::hooks::{is_from_crew_role, may_be_from};
use crate::policy::exchange::Holds;

/// Set for a hook to a second copy of the note, which is in another folder.
pub const SPARE_NOTE: &str = "CREW_HOLDS";

/// If it can't be written, the note is removed: an old one might say that nobody is held.
pub fn write_holds(holds: &Holds, note: &Path) {
    let (unfinished, text) = (note.with_extension("new"), serde_json::to_vec(holds).unwrap_or_default());
    if fs::write(&unfinished, text).and_then(|()| fs::rename(unfinished, note)).is_err() {
        fs::remove_file(note).or_log("remove an outdated note of who is held");
    }
}

pub(super) fn read_holds(note: &Path) -> Option<Holds> {
    serde_json::from_slice(&fs::read(note).ok()?).ok()
}

/// Whether they cover the agent that a hook's payload is from.
pub(super) fn covers(holds: &Holds, payload: &Value) -> bool {
    match holds {
        Holds::Everyone => true,
        // crew may not have heard of this agent yet.
        Holds::Only(agents) => is_from_crew_role(payload) || agents.iter().any(|agent| may_be_from(payload, agent)),
    }
}
