//! Brings back a backlog whose process a restart or a kill has ended. That process restores the goals' runs.

use std::path::PathBuf;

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
        let variables = note.as_ref().map(StartNote::variables).transpose()?;
        self.start_worker(variables.into_iter().flatten()).map_err(BacklogError::NoWorker)
    }
}

/// A line for the user, if there is something to restore.
pub fn cut_off_in_words(setup: &Setup) -> Option<String> {
    let counts = [(setup.store().cut_off().len(), "run"), (BacklogFolder::cut_off(setup).len(), "backlog")];
    let things =
        Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| plural(*count, noun)));
    match counts[0].0 + counts[1].0 {
        0 => None,
        1 => Some(format!("{} was cut off: `crew restore --all` brings it back", things.concat())),
        _ => Some(format!("{} were cut off: `crew restore --all` brings them back", things.join(" and "))),
    }
}
