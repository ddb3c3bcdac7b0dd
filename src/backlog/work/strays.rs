//! Tells the new files in a goal's worktree that are its work from those that only lie there.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::StepContext;
use crate::backlog::options::SETTINGS;
use crate::base::log::OrLog;
use crate::formats::layout::{CLAUDE_WORKTREES, is_cache, is_litter, is_test};
use crate::model::FileHistory;
use crate::worktree::linked::python::is_environment;
use crate::worktree::linked::{GitError, LinkedTree};

/// What editors, `patch`, `sed -i` and commands leave behind.
const SCRAPS: [&str; 7] = [".log", ".orig", ".rej", ".bak", ".swp", "~", "nohup.out"];

pub(super) struct StrayFinder<'a> {
    context: &'a StepContext<'a>,
    root: &'a Path,
    furnishings: HashSet<PathBuf>,
    /// The files that an agent wrote with an editing tool, once that has had to be known.
    written: OnceCell<HashSet<PathBuf>>,
}

impl<'a> StrayFinder<'a> {
    pub fn new(context: &'a StepContext<'a>, worktree: &'a LinkedTree) -> Result<Self, GitError> {
        Ok(Self { context, root: &worktree.root, furnishings: worktree.furnishings()?, written: OnceCell::new() })
    }

    pub fn is_stray(&self, path: &Path) -> bool {
        self.is_plainly_stray(path) || self.is_stray_by_name(path)
    }

    /// These could be work, so the user is told of them.
    pub fn is_stray_by_name(&self, path: &Path) -> bool {
        is_scrap(path) && !self.is_plainly_stray(path) && !self.was_written_on_purpose(path)
    }

    fn is_plainly_stray(&self, path: &Path) -> bool {
        is_working_file(path)
            || is_made_by_tools(path)
            || self.furnishings.contains(path)
            || (!is_test(&path.to_string_lossy())
                && path.ancestors().skip(1).any(|above| is_environment(&self.root.join(above))))
    }

    fn was_written_on_purpose(&self, path: &Path) -> bool {
        let read = || {
            let run = self.context.workshop.setup.store().named(self.context.goal.lead.run.as_ref()?).ok()?;
            let team = run.team().or_log("read a goal's run")?;
            let edited = team.changes.files().filter(|(_, history)| FileHistory::was_edited(history));
            Some(edited.map(|(path, _)| path.to_owned()).collect())
        };
        self.written.get_or_init(|| read().unwrap_or_default()).contains(&self.root.join(path))
    }
}

/// What crew's workflows and Claude Code write for themselves.
pub(super) fn is_working_file(path: &Path) -> bool {
    let has = |folder: &str| path.ancestors().skip(1).any(|above| above.ends_with(folder));
    (has(".team") && !path.ends_with(SETTINGS))
        || has(".squad")
        || has(CLAUDE_WORKTREES)
        || path.ends_with(".claude/settings.local.json")
        || path.ends_with("CLAUDE.local.md")
}

/// What running the project leaves behind, where nobody has told git to ignore it.
pub(super) fn is_leftover(path: &Path) -> bool {
    is_made_by_tools(path) || is_scrap(path)
}

fn is_made_by_tools(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let is_installed = path.iter().any(|part| part == ".venv" || part.to_string_lossy().ends_with(".egg-info"));
    is_installed || is_cache(&name) || (is_litter(&name) && !is_scrap(path))
}

/// A log among the tests is their data.
fn is_scrap(path: &Path) -> bool {
    let name = path.to_string_lossy();
    SCRAPS.iter().any(|ending| name.ends_with(ending)) && !(name.ends_with(".log") && is_test(&name))
}
