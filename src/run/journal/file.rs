//! The open journal of a live run.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Run;
use crate::model::Fact;

/// Its run counts as live until the last clone is dropped.
#[derive(Debug, Clone)]
pub struct JournalFile {
    pub run: Run,
    open: Arc<Mutex<Open>>,
}

#[derive(Debug)]
struct Open {
    file: File,
    header: String,
    /// How many bytes crew has put in it.
    length: u64,
}

/// What has been done to a journal behind its run's back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Damage {
    Deleted,
    /// Another file has its name, as after `sed -i`.
    Replaced,
    /// The open file itself was changed, so what it held is lost.
    Overwritten,
}

impl JournalFile {
    pub(super) fn create(run: Run, header: String) -> io::Result<Self> {
        let mut file = run.begin(&run.journal)?;
        file.write_all(header.as_bytes())?;
        Ok(Self { open: Arc::new(Mutex::new(Open { file, length: header.len() as u64, header })), run })
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn damage(&self) -> Option<Damage> {
        let open = self.open();
        let own = open.file.metadata().ok()?;
        match self.run.journal.metadata() {
            _ if own.len() != open.length => Some(Damage::Overwritten),
            Ok(named) if (named.dev(), named.ino()) == (own.dev(), own.ino()) => None,
            Ok(_) => Some(Damage::Replaced),
            Err(_) => Some(Damage::Deleted),
        }
    }

    /// Writes the journal back from the file that is still open.
    pub fn restore(&self) -> Result<()> {
        let (mut old, unfinished) = (self.open(), self.run.journal.with_extension("new"));
        let _ = fs::remove_file(&unfinished);
        let mut new = self.run.begin(&unfinished)?;
        let mut start = Vec::new();
        old.file.rewind()?;
        (&old.file).take(old.header.len() as u64).read_to_end(&mut start)?;
        if start != old.header.as_bytes() {
            new.write_all(old.header.as_bytes())?;
        }
        old.file.rewind()?;
        io::copy(&mut old.file, &mut new)?;
        fs::rename(unfinished, &self.run.journal)?;
        (old.length, old.file) = (new.metadata()?.len(), new);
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
        let mut open = self.open();
        let written = open.file.write(bytes)?;
        open.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
