//! Tells the files that only grow, so that not each of their lines becomes a fact.
//!
//! A log is still read before each call, so all of it can be brought back if the call destroys it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::formats::layout::is_source;

/// A file that has only grown this many times in a row, by no agent's doing, is a log.
const APPENDS_OF_A_LOG: u8 = 3;
/// The same for one that is tracked or is source code, where it may be somebody typing.
const APPENDS_OF_AN_UNLIKELY_LOG: u8 = 20;

#[derive(Default)]
pub struct Logs {
    /// How many more times each growing file must grow to be a log.
    appends_to_go: HashMap<PathBuf, u8>,
}

impl Logs {
    pub fn contains(&self, file: &Path) -> bool {
        self.appends_to_go.get(file) == Some(&0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Path> {
        self.appends_to_go.keys().map(PathBuf::as_path).filter(|file| self.contains(file))
    }

    /// Says whether it is a log now.
    pub fn note_append(&mut self, file: &Path, is_tracked: bool) -> bool {
        let needed = if is_tracked || is_source(file) { APPENDS_OF_AN_UNLIKELY_LOG } else { APPENDS_OF_A_LOG };
        let to_go = self.appends_to_go.entry(file.into()).or_insert(needed);
        *to_go = to_go.saturating_sub(1);
        *to_go == 0
    }

    pub fn note_edit(&mut self, file: &Path) {
        self.appends_to_go.remove(file);
    }
}
