//! Who is held, written down where a hook can read it when crew doesn't answer.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::claude::hooks::may_be_from;
use crate::model::AgentId;

/// Set for a hook to a second copy of the note, which is in another folder.
pub const SPARE_NOTE: &str = "CREW_HOLDS";

/// The agents whose calls must not run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    Everyone,
    Only(BTreeSet<AgentId>),
}

impl Default for Holds {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}

impl Holds {
    /// If it can't be written, the note is removed: an old one might say that nobody is held.
    pub fn write(&self, note: &Path) {
        let (unfinished, text) = (note.with_extension("new"), serde_json::to_vec(self).unwrap_or_default());
        if fs::write(&unfinished, text).and_then(|()| fs::rename(unfinished, note)).is_err() {
            let _ = fs::remove_file(note);
        }
    }

    pub fn read(note: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(note).ok()?).ok()
    }

    /// Whether they cover the agent that a hook's payload is from.
    pub fn cover(&self, payload: &Value) -> bool {
        match self {
            Self::Everyone => true,
            Self::Only(agents) => agents.iter().any(|agent| may_be_from(payload, agent)),
        }
    }
}
