//! What a resumed run takes over from the run that it resumes.
//!
//! It gets links to that run's files, and no copies. So resuming takes no room, and either run can be removed alone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Run;
use crate::base::files::entries;

const EARLIER: &str = "earlier";

impl Run {
    /// The journals of the runs that it resumes, oldest first.
    pub(super) fn earlier_journals(&self) -> Vec<PathBuf> {
        if self.has_own_folder() { entries(&self.folder().join(EARLIER)) } else { Vec::new() }
    }

    pub fn take_over_from(&self, earlier: &Self) -> io::Result<()> {
        for name in [EARLIER, "pictures", "objects"] {
            let folder = self.folder().join(name);
            crate::base::files::create_private_folder(&folder)?;
            for file in entries(&earlier.folder().join(name)) {
                link(&file, &folder.join(file.file_name().unwrap_or_default()))?;
            }
        }
        link(&earlier.journal, &self.folder().join(EARLIER).join(format!("{}.jsonl", earlier.id)))
    }
}

/// Some file systems have no hard links.
fn link(from: &Path, to: &Path) -> io::Result<()> {
    if to.exists() { Ok(()) } else { fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(|_| ())) }
}
