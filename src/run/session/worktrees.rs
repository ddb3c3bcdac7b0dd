//! Makes a developer's worktree ready, and removes it again, on a thread of their own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Session, SessionKind, Update};
use crate::base::fault::contain;
use crate::base::files::real_path;
use crate::base::leash::Cancellation;
use crate::claude::plugin::exports_file;
use crate::policy::supervisor::Readiness;
use crate::worktree::linked::{LinkedTree, SetupCommand};
use crate::worktree::shipping::remove_if_merged;

impl Session {
    pub(super) fn prepare_worktree(&self, root: PathBuf, setup: String) {
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        let (checkout, folder) = (self.checkout(), self.team.subfolder().to_owned());
        let (exports, cancellation) = (exports_file(&hosted.worktree_exports, &root), hosted.set_ups.clone());
        let tree = LinkedTree { root, checkout, state: real_path(&self.setup.folders.state) };
        self.updates.elsewhere(move || {
            let prepared = contain(|| prepare(&tree, &setup, &folder, &exports, &cancellation));
            let readiness = match prepared.unwrap_or_else(|bug| Err(bug.into())) {
                Ok(port) => Readiness::Ready { port },
                Err(error) => Readiness::Failed { reason: format!("{error:#}") },
            };
            Some(Update::WorktreePrepared(tree.root, readiness))
        });
    }

    pub(super) fn remove_worktree(&self, worktree: PathBuf) {
        let checkout = self.checkout();
        self.updates.elsewhere(move || {
            let error = remove_if_merged(&checkout, &worktree).err()?;
            Some(Update::Notice(format!("{} stays: {error:#}", worktree.display())))
        });
    }

    /// The top of the working tree that the lead is in.
    pub(super) fn checkout(&self) -> PathBuf {
        self.team.main_tree().unwrap_or(&self.setup.project).into()
    }
}

/// Returns its port. One that was ready before the run was resumed is not set up again.
fn prepare(tree: &LinkedTree, line: &str, folder: &Path, exports: &Path, cancellation: &Cancellation) -> Result<u16> {
    if !tree.is_ready() {
        let log = tree.git_folder()?.join("setup.log");
        tree.make_ready(SetupCommand { line, folder, log: &log, is_for_agents: true }, cancellation)?;
    }
    let script = tree.exports()?;
    let written = fs::create_dir_all(exports.with_file_name("")).and_then(|()| fs::write(exports, script));
    written.with_context(|| format!("can't write {}", exports.display()))?;
    Ok(tree.port()?)
}
