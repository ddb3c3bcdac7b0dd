//! Clears a copy of what a check has added to it or changed in it. No link is ever followed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::parallel::in_parallel;
use crate::worktree::scanner::FileStamp;

#[derive(Default)]
pub struct WeededFiles {
    pub kept: Vec<OsString>,
    pub removed: Vec<OsString>,
}

/// Removes every file that is not right, and each folder that is then empty.
pub fn weed(
    top: &Path,
    is_spared: &(dyn Fn(&Path) -> bool + Sync),
    is_right: &(dyn Fn(&OsStr, FileStamp) -> bool + Sync),
) -> Result<WeededFiles> {
    let weed_folder = |folder: &PathBuf| -> io::Result<(WeededFiles, Vec<PathBuf>)> {
        let (mut files, mut below) = (WeededFiles::default(), Vec::new());
        for entry in fs::read_dir(top.join(folder))? {
            let entry = entry?;
            let (path, file) = (folder.join(entry.file_name()), entry.metadata()?);
            if file.is_dir() {
                if file.permissions().mode() & 0o777 != 0o755 {
                    fs::set_permissions(entry.path(), Permissions::from_mode(0o755))?;
                }
                below.extend((!is_spared(&path)).then_some(path));
            } else if is_right(path.as_os_str(), FileStamp::of(&file)) {
                files.kept.push(path.into());
            } else {
                fs::remove_file(entry.path())?;
                files.removed.push(path.into());
            }
        }
        Ok((files, below))
    };
    let (mut all, mut level, mut fileless) = (WeededFiles::default(), vec![PathBuf::new()], Vec::new());
    while !level.is_empty() {
        let folders = std::mem::take(&mut level);
        for (folder, weeded) in folders.iter().zip(in_parallel(&folders, weed_folder)) {
            let (WeededFiles { kept, removed }, below) =
                weeded.with_context(|| format!("can't clear {}", top.join(folder).display()))?;
            fileless.extend((kept.is_empty() && folder != Path::new("")).then(|| top.join(folder)));
            all.kept.extend(kept);
            all.removed.extend(removed);
            level.extend(below);
        }
    }
    for folder in fileless.iter().rev() {
        match fs::remove_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            removed => removed.with_context(|| format!("can't clear {}", folder.display()))?,
        }
    }
    Ok(all)
}
