//! Clears a copy of what a check has added to it or changed in it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sources::{SourceStamp, in_parallel};

#[derive(Default)]
pub struct Weeded {
    pub kept: usize,
    pub removed: Vec<PathBuf>,
}

/// Removes every file that is not right, and the folders that leaves empty.
pub fn weed(
    tree: &Path,
    spared: &Option<PathBuf>,
    is_right: &(dyn Fn(&OsStr, SourceStamp) -> bool + Sync),
) -> Result<Weeded> {
    let weed_folder = |folder: &PathBuf| -> std::io::Result<(Weeded, Vec<PathBuf>)> {
        let (absolute, mut files, mut below) = (tree.join(folder), Weeded::default(), Vec::new());
        for entry in fs::read_dir(&absolute)? {
            let (entry, file) = entry.and_then(|entry| entry.metadata().map(|file| (entry, file)))?;
            let path = folder.join(entry.file_name());
            if file.is_dir() && file.permissions().mode() & 0o700 != 0o700 {
                fs::set_permissions(entry.path(), Permissions::from_mode(0o755))?;
            }
            if file.is_dir() {
                below.extend((Some(&path) != spared.as_ref()).then_some(path));
            } else if is_right(path.as_os_str(), SourceStamp::of(&file)) {
                files.kept += 1;
            } else {
                fs::remove_file(entry.path())?;
                files.removed.push(path);
            }
        }
        Ok((files, below))
    };
    let (mut all, mut level, mut maybe_empty) = (Weeded::default(), vec![PathBuf::new()], Vec::new());
    while !level.is_empty() {
        let folders = std::mem::take(&mut level);
        for (folder, weeded) in folders.iter().zip(in_parallel(&folders, |folder| Some(weed_folder(folder)))) {
            let (files, below) = weeded.with_context(|| format!("can't clear {}", tree.join(folder).display()))?;
            maybe_empty.extend((files.kept == 0).then(|| tree.join(folder)).filter(|_| *folder != Path::new("")));
            all.kept += files.kept;
            all.removed.extend(files.removed);
            level.extend(below);
        }
    }
    for folder in maybe_empty.iter().rev() {
        let _ = fs::remove_dir(folder);
    }
    Ok(all)
}
