//! The open journal of a live run.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};

use super::Run;
use crate::base::log::OrLog;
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

    /// Makes a run that was cut off live again. Only one process can.
    pub fn reopen(run: Run) -> Result<Self> {
        let mut file = OpenOptions::new().read(true).append(true).open(&run.journal)?;
        // Whoever asks if it is live has the lock for an instant.
        while let Err(error) = file.try_lock() {
            ensure!(matches!(error, fs::TryLockError::WouldBlock) && !run.is_live(), "run {} is going already", run.id);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        ensure!(run.is_unended(), "run {} was not cut off", run.id);
        let mut header = String::new();
        BufReader::new(&file).read_line(&mut header)?;
        let length = whole_lines(&mut file)?;
        file.set_len(length)?;
        for link in [run.control(), run.standby()].iter().filter(|link| link.is_symlink()) {
            fs::remove_file(link)?;
        }
        Ok(Self { open: Arc::new(Mutex::new(Open { file, header, length })), run })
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
        fs::remove_file(&unfinished).or_log("remove an unfinished journal");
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

/// The file's length without a last line that was torn, or that a loss of power left as zeros.
pub(super) fn whole_lines(file: &mut File) -> io::Result<u64> {
    let (mut end, mut block) = (file.metadata()?.len(), vec![0; 64 * 1024]);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(block)?;
        if let Some(last) = memchr::memrchr(b'\n', block) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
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
