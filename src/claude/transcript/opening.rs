//! What a transcript's first message says about its session.

use std::path::{Path, PathBuf};

use super::row::TranscriptRow;
use crate::base::files::{Tail, TailedLine};
use crate::claude::installation::ClientVersion;
use crate::model::Time;

#[derive(Debug, Clone, PartialEq)]
pub struct TranscriptStart {
    pub at: Time,
    pub folder: Option<PathBuf>,
    /// Whether it is a split-pane teammate's.
    pub is_teammates: bool,
    /// Whether its client keeps a file in `sessions/` while it runs.
    pub lists_itself: bool,
}

impl TranscriptStart {
    pub fn read(path: &Path) -> Option<Self> {
        let (mut tail, mut opening) = (Tail::default(), None);
        loop {
            let more = tail.read(path, 64 * 1024, |line| opening = opening.take().or_else(|| Self::of(line))).ok()?;
            if opening.is_some() || !more {
                return opening;
            }
        }
    }

    fn of(line: TailedLine) -> Option<Self> {
        let TailedLine::Whole(bytes) = line else { return None };
        let row = serde_json::from_slice::<TranscriptRow>(bytes).ok().filter(|row| row.message.is_some())?;
        Some(Self {
            at: row.timestamp?,
            folder: row.cwd.as_deref().map(Into::into),
            is_teammates: row.team_name.is_some() && row.agent_name.is_some_and(|name| name != "team-lead"),
            lists_itself: row.version.as_deref().and_then(ClientVersion::parse) >= Some(ClientVersion::FIRST_WITH_MODS),
        })
    }
}
