//! The open journal of a live run.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Run;
use crate::team::Fact;

/// Its run counts as live until the last clone is dropped.
#[derive(Debug, Clone)]
pub struct JournalFile {
    pub run: Run,
    file: Arc<Mutex<File>>,
}

impl JournalFile {
    pub(super) fn create(run: Run) -> io::Result<Self> {
        Ok(Self { file: Arc::new(Mutex::new(run.begin(&run.journal)?)), run })
    }

    fn file(&self) -> MutexGuard<'_, File> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_whole(&self) -> bool {
        self.run.journal.exists()
    }

    /// Writes a journal that was deleted back from the file that is still open.
    pub fn restore(&self) -> Result<()> {
        let (mut old, unfinished) = (self.file(), self.run.journal.with_extension("new"));
        let _ = fs::remove_file(&unfinished);
        let mut new = self.run.begin(&unfinished)?;
        old.rewind()?;
        io::copy(&mut *old, &mut new)?;
        fs::rename(unfinished, &self.run.journal)?;
        *old = new;
        drop(old);
        self.run.read(|event| {
            if let Fact::Session { id } = event.fact {
                self.run.mark_session(&id);
            }
        })
    }
}

impl Write for JournalFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
