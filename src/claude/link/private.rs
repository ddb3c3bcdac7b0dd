//! A folder that only the user can enter, and that lasts as long as one launch.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::base::files::{entries, is_own_folder, reclaim_private_folder};
use crate::base::log::OrLog;

/// Removed when dropped. If crew is killed first, the next launch removes it.
#[derive(Debug)]
pub struct PrivateFolder {
    folder: TempDir,
    lock: File,
}

impl PrivateFolder {
    pub fn create(base: &Path, prefix: &'static str) -> Result<Self> {
        let only_the_user = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(prefix).permissions(only_the_user).tempdir_in(base)?;
        let (lock, base) = (lock(folder.path())?, base.to_owned());
        std::thread::spawn(move || remove_abandoned(&base, prefix));
        Ok(Self { folder, lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn is_whole(&self) -> bool {
        self.path().join("lock").exists()
    }

    /// Makes it again, if it was deleted.
    pub fn mend(&mut self) -> Result<()> {
        if !self.is_whole() {
            reclaim_private_folder(self.path())?;
            self.lock = lock(self.path())?;
        }
        Ok(())
    }
}

/// The file is locked before it has its name, so that no other launch can take the folder for abandoned.
fn lock(folder: &Path) -> Result<File> {
    let lock = tempfile::NamedTempFile::new_in(folder)?;
    lock.as_file().lock()?;
    Ok(lock.persist(folder.join("lock"))?)
}

fn remove_abandoned(base: &Path, prefix: &str) {
    for folder in entries(base) {
        let is_ours = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix));
        if is_ours
            && is_own_folder(&folder)
            && File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            fs::remove_dir_all(folder).or_log("remove a launch's folder");
        }
    }
}
