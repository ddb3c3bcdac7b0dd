//! Brings back a backlog whose process a restart or a kill has ended. That process restores the goals' runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::folder::{BacklogError, BacklogFolder};
use super::view::BacklogFault;
use crate::base::text::plural;
use crate::run::restoring::{RestoreError, StartNote};
use crate::run::setup::Setup;

impl BacklogFolder {
    /// One that can't be read is among them, so that it doesn't go unseen.
    pub fn cut_off(setup: &Setup) -> Vec<Self> {
        let mut folders = Self::all(&setup.folders.state);
        folders.retain(|folder| folder.view().map_or(true, |view| view.fault == Some(BacklogFault::Died)));
        folders
    }

    pub(super) fn start_note(&self) -> PathBuf {
        self.path().join("restore.json")
    }

    pub fn restore(&self) -> Result<(), BacklogError> {
        let _lock = self.lock()?;
        let backlog = self.read()?;
        if !backlog.has_steps() || self.has_worker() {
            return Ok(());
        }
        if !backlog.repository.is_dir() {
            return Err(RestoreError::FolderGone(backlog.checkout).into());
        }
        // One that was never started has no note, and can still have had a goal to land.
        let note = self.start_note().exists().then(|| StartNote::read(&self.start_note())).transpose()?;
        if let Some(note) = &note {
            note.check_access()?;
        }
        self.start_worker(note.as_ref()).map_err(BacklogError::NoWorker)
    }
}

/// How much there is to restore on a machine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Restorable {
    runs: u32,
    backlogs: u32,
}

impl Restorable {
    pub fn find(setup: &Setup) -> Self {
        Self { runs: setup.store().cut_off().len() as u32, backlogs: BacklogFolder::cut_off(setup).len() as u32 }
    }

    /// A line for the user, if there is anything. `crew` is the command that reaches that machine.
    pub fn in_words(self, crew: &str) -> Option<String> {
        let counts = [(self.runs as usize, "run"), (self.backlogs as usize, "backlog")];
        let things =
            Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| plural(*count, noun)));
        match counts[0].0 + counts[1].0 {
            0 => None,
            1 => Some(format!("{} was cut off: `{crew} restore --all` brings it back", things.concat())),
            _ => Some(format!("{} were cut off: `{crew} restore --all` brings them back", things.join(" and "))),
        }
    }
}

pub fn cut_off_in_words(setup: &Setup) -> Option<String> {
    Restorable::find(setup).in_words("crew")
}
