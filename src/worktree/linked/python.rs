//! Gives a worktree a copy of the user's active Python environment. A set-up command or an agent then finds all that
//! they have installed, and what it installs stays with the worktree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::{LinkedTree, WorktreeError};
use crate::base::files::{real_path, remove_folder};
use crate::base::text::move_paths;
use crate::formats::layout::is_written_by_installer;

/// The place for an environment that lies outside the checkout. It is in the worktree's git folder, where no linter
/// comes upon it, and which git removes with the worktree.
const OUTSIDERS_PLACE: &str = "crew-venv";
/// What a set-up command says that finds no Python to install into.
const SIGNS_OF_NONE: [&str; 4] =
    ["activated virtualenv", "externally-managed-environment", "python: command not found", "pip: command not found"];
const CURE: &str = ". The worktree has no Python environment, and set-up installs into no other: begin the command \
                    with `python3 -m venv .venv && . .venv/bin/activate &&`";

/// The one that was activated, or else the one whose Python comes first.
pub fn active_environment() -> Option<PathBuf> {
    let on_path = || {
        let folder = env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join("python3").exists())?;
        Some(folder.parent()?.to_owned()).filter(|above| is_environment(above))
    };
    env::var_os("VIRTUAL_ENV").map(PathBuf::from).or_else(on_path).filter(|folder| folder.is_absolute())
}

/// What to add to the message for a set-up command that has failed with this output.
pub fn cure(output: &str) -> &'static str {
    if SIGNS_OF_NONE.iter().any(|sign| output.contains(sign)) { CURE } else { "" }
}

impl LinkedTree {
    /// Returns the copy, unless the set-up command `line` makes its own.
    pub(super) fn copy_active_environment(&self, line: &str) -> Result<Option<PathBuf>, WorktreeError> {
        let Some(original) = active_environment().filter(|folder| is_environment(folder)) else { return Ok(None) };
        let copy = match self.below_checkout(&original) {
            Some(_) if makes_an_environment(line) => return Ok(None),
            Some(inner) => self.root.join(inner),
            None if self.has_python()? => self.fresh_outsiders_place()?,
            None => return Ok(None),
        };
        if original.starts_with(&self.root) || copy.symlink_metadata().is_ok() {
            return Ok(None);
        }
        let moves = [
            (real_path(&original), copy.clone()),
            (original.clone(), copy.clone()),
            (self.checkout.clone(), self.root.clone()),
        ];
        copy_environment(&original, &copy, &moves).map_err(|error| WorktreeError::Disk(copy.clone(), error))?;
        Ok(Some(copy))
    }

    /// The copy of an environment outside the checkout, if there is one.
    pub(super) fn outsiders_copy(&self) -> Option<PathBuf> {
        Some(self.git_folder().ok()?.join(OUTSIDERS_PLACE)).filter(|copy| copy.exists())
    }

    /// Without what an earlier set-up has installed there.
    fn fresh_outsiders_place(&self) -> Result<PathBuf, WorktreeError> {
        if let Some(old) = self.outsiders_copy().filter(|old| active_environment().as_ref() != Some(old)) {
            remove_folder(&old).map_err(|error| WorktreeError::Disk(old, error))?;
        }
        Ok(self.git_folder()?.join(OUTSIDERS_PLACE))
    }

    fn has_python(&self) -> Result<bool, WorktreeError> {
        let is_python = |file: &PathBuf| {
            file.extension().is_some_and(|ending| ending == "py")
                || ["pyproject.toml", "requirements.txt"].iter().any(|name| file.ends_with(name))
        };
        Ok(self.git(&["ls-files", "-z"]).paths()?.iter().any(is_python))
    }
}

pub fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

fn makes_an_environment(line: &str) -> bool {
    let words = Vec::from_iter(line.split_whitespace());
    words.contains(&"virtualenv") || words.windows(2).any(|pair| matches!(pair, ["-m" | "uv", "venv"]))
}

/// Each folder that the original names, and the one that the copy names instead. The first that fits counts.
type Moves = [(PathBuf, PathBuf)];

/// Under its own name the copy is whole, whenever this is cut off.
fn copy_environment(original: &Path, copy: &Path, moves: &Moves) -> io::Result<()> {
    let draft = copy.with_added_extension("crew-copy");
    if draft.exists() {
        remove_folder(&draft)?;
    }
    copy_folder(original, &draft, moves)?;
    let ignore_file = draft.join(".gitignore");
    if ignore_file.is_symlink() {
        fs::remove_file(&ignore_file)?;
    }
    fs::write(ignore_file, "*\n")?;
    fs::rename(draft, copy)
}

fn copy_folder(original: &Path, copy: &Path, moves: &Moves) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in fs::read_dir(original)? {
        let entry = entry?;
        let (from, to, about) = (entry.path(), copy.join(entry.file_name()), entry.metadata()?);
        if about.is_dir() {
            copy_folder(&from, &to, moves)?;
        } else if about.is_symlink() {
            let target = from.read_link()?;
            // An interpreter that is kept in the checkout has no twin.
            let is_interpreter = entry.file_name().as_bytes().starts_with(b"python") && !target.starts_with(original);
            match move_paths(target.as_os_str().as_bytes(), moves) {
                Some(moved) if !is_interpreter => symlink(OsStr::from_bytes(&moved), to)?,
                _ => symlink(target, to)?,
            }
        } else if let Some(text) = with_paths_moved(&from, moves)? {
            fs::write(&to, text)?;
            fs::set_permissions(to, about.permissions())?;
        } else if about.is_file() {
            reflink_copy::reflink_or_copy(from, &to)?;
            // Python would compile a module with a new date again.
            fs::File::open(to)?.set_modified(about.modified()?)?;
        }
    }
    Ok(())
}

/// The new content of a file that names the original environment or the checkout.
fn with_paths_moved(file: &Path, moves: &Moves) -> io::Result<Option<Vec<u8>>> {
    let is_script = file.parent().is_some_and(|folder| folder.ends_with("bin"));
    if !(is_script || is_written_by_installer(file)) || !file.is_file() {
        return Ok(None);
    }
    let bytes = fs::read(file)?;
    Ok(move_paths(&bytes, moves).filter(|_| !bytes.contains(&0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_makes_its_own_environment_gets_no_copy() {
        for line in ["python3 -m venv .venv && pip install .", "uv venv", "virtualenv env"] {
            assert!(makes_an_environment(line), "{line}");
        }
        for line in ["pip install -e .", ". venv/bin/activate", "ls venv"] {
            assert!(!makes_an_environment(line), "{line}");
        }
    }
}
