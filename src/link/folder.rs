//! The private folder that holds one launch's socket and plugin.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files::entries;

const PREFIX: &str = "crew-run-";
/// A socket's whole path must fit in about a hundred bytes.
const LONGEST_BASE: usize = 70;

/// Removed when dropped. If crew is killed first, the next launch removes it.
#[derive(Debug)]
pub struct Folder {
    folder: TempDir,
    _lock: File,
}

impl Folder {
    pub fn create() -> Result<Self> {
        let bases =
            [std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from), Some(std::env::temp_dir()), Some("/tmp".into())];
        let mut usable =
            bases.into_iter().flatten().filter(|base| base.is_absolute() && base.as_os_str().len() <= LONGEST_BASE);
        usable
            .find_map(|base| Self::create_in(&base).ok())
            .context("can't make a temporary folder; set TMPDIR to a writable one")
    }

    fn create_in(base: &Path) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(base)?;
        // Locked before it has its name, so that no other launch can take it for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join("lock"))?;
        let base = base.to_owned();
        std::thread::spawn(move || remove_abandoned(&base));
        Ok(Self { folder, _lock: lock })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    pub fn plugin(&self) -> PathBuf {
        self.folder.path().join("plugin")
    }

    /// For what must not outlive the launch.
    pub fn scratch(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }
}

fn remove_abandoned(base: &Path) {
    for folder in entries(base) {
        let is_ours = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
            && folder
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::getuid().as_raw());
        if is_ours && File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
