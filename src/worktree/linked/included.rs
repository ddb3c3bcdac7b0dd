//! Copies into a worktree the ignored files that `.worktreeinclude` names.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{GitCommand, WorktreeError};

const LIST: &str = ".worktreeinclude";
/// Claude Code finds the checkout's only from a worktree that lies inside it.
const OWN_NOTES: &str = "CLAUDE.local.md";

/// Returns the files that are named.
pub fn copy(checkout: &Path, worktree: &Path) -> Result<Vec<PathBuf>, WorktreeError> {
    let mut files = named(checkout)?;
    files.extend(checkout.join(OWN_NOTES).is_file().then(|| OWN_NOTES.into()));
    let mut environments = HashMap::new();
    for file in &files {
        // A Python environment has its own path written all through it, so a copy would lead back to the checkout.
        let mut is_environment = |folder: &Path| {
            *environments
                .entry(folder.to_owned())
                .or_insert_with(|| super::python::is_environment(&checkout.join(folder)))
        };
        if !file.ancestors().skip(1).any(&mut is_environment) {
            copy_file(file, checkout, worktree).map_err(|error| WorktreeError::Disk(worktree.join(file), error))?;
        }
    }
    Ok(files)
}

fn named(checkout: &Path) -> Result<Vec<PathBuf>, WorktreeError> {
    if !checkout.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let untracked =
        |options: &[&str]| GitCommand::new(checkout, &["ls-files", "-z", "--others"]).arguments(options).paths();
    let unignored: HashSet<PathBuf> = untracked(&["--exclude-standard"])?.into_iter().collect();
    let mut files = untracked(&["--ignored", "--exclude-from", LIST])?;
    files.retain(|file| !unignored.contains(file));
    Ok(files)
}

/// What the worktree has already stays, and a repository inside the checkout is left out.
fn copy_file(file: &Path, checkout: &Path, worktree: &Path) -> io::Result<()> {
    let (original, copy) = (checkout.join(file), worktree.join(file));
    let is_behind_link = file.ancestors().skip(1).any(|folder| worktree.join(folder).is_symlink());
    if is_behind_link || copy.symlink_metadata().is_ok() || !(original.is_file() || original.is_symlink()) {
        return Ok(());
    }
    fs::create_dir_all(copy.parent().unwrap_or(worktree))?;
    if let Ok(target) = original.read_link() {
        return symlink(target.strip_prefix(checkout).map_or(target.clone(), |inner| worktree.join(inner)), copy);
    }
    // Under its own name it is whole, whenever this is cut off.
    let draft = copy.with_added_extension("crew-copy");
    if draft.exists() {
        fs::remove_file(&draft)?;
    }
    reflink_copy::reflink_or_copy(&original, &draft)?;
    // Build tools would take a cache with a new date for newer than the code.
    fs::File::open(&draft)?.set_modified(original.metadata()?.modified()?)?;
    fs::rename(draft, copy)
}
