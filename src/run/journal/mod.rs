//! The record of a run: a header, then every event, one JSON object a line.

mod contents;
mod earlier;
mod file;
mod migration;
mod store;
mod summary;
mod writer;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
pub use file::{Damage, JournalFile};
use migration::Migration;
use serde::{Deserialize, Serialize};
pub use store::{Run, Store, projects_of};
pub use summary::Summary;
pub use writer::{Health, JournalWriter};

use crate::base::files::{Tail, TailedLine};
use crate::model::{Event, Time};

/// The newest format that this build reads, and the one it writes. New kinds of fact need no new format.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub project: PathBuf,
    pub started: Time,
    /// False if the run is to be removed when it ends.
    pub keep: bool,
}

impl Header {
    fn parse(line: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Ok(Versioned { format }) = serde_json::from_slice(line) else { bail!("it is not a crew journal") };
        if format > FORMAT {
            bail!("it is in format {format}, and this crew reads up to format {FORMAT}; upgrade crew to open it");
        }
        serde_json::from_slice(line).context("its header is damaged")
    }
}

/// Hands out a journal's events without holding it in memory, and counts the lines that it had to pass over.
/// A last line that is still unfinished is left out.
pub fn read(path: &Path, mut each: impl FnMut(Event)) -> Result<usize> {
    let (mut header, mut skipped, mut migration) = (None, 0, Migration::default());
    let read = Tail::default().read(path, u64::MAX, |line| match (line, &header) {
        (TailedLine::Whole([]), _) | (_, Some(Err(_))) => {}
        (TailedLine::TooLong, _) => skipped += 1,
        (TailedLine::Whole(line), None) => header = Some(Header::parse(line)),
        (TailedLine::Whole(line), Some(Ok(_))) => skipped += usize::from(migration.read(line, &mut each).is_err()),
    });
    let header = read.map_err(Into::into).and_then(|_| header.context("it is empty")?);
    header.map(|_| skipped).with_context(|| format!("can't open {}", path.display()))
}
