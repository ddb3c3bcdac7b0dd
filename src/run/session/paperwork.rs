//! Writes the workflows' files that the supervisor asks for, in order and on a thread of their own.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;

use chrono::Utc;

use super::{Update, Updates};
use crate::base::files::real_path;
use crate::model::Fact;
use crate::policy::papers::Paper;
use crate::policy::supervisor::{FoundSettings, WorkflowSettings};
use crate::run::setup::Setup;
use crate::worktree::documents::{self, Documents};
use crate::worktree::plain_check;

pub(super) fn workflow_settings(setup: &Setup) -> WorkflowSettings {
    let is_first_use = !setup.project.join(".team/config.md").exists() && setup.config.proof.automatic;
    let check = is_first_use.then(|| plain_check::find(&setup.project)).flatten();
    let found = check.map(|check| FoundSettings { check, tracker: plain_check::tracker(&setup.project) });
    WorkflowSettings { backlogs_setup: setup.goal.as_ref().map(|goal| goal.setup.clone()), found }
}

pub(super) fn start(documents: Arc<OnceLock<Documents>>, updates: Updates) -> Sender<Paper> {
    let (papers, to_write) = mpsc::channel::<Paper>();
    thread::spawn(move || {
        for paper in to_write {
            let events = match write(&paper) {
                // The next step may depend on it, so this doesn't wait for the watch.
                Ok(()) if documents.get().is_some_and(|all| all.includes(&paper.path)) => documents::read(&paper.path),
                Ok(()) => continue,
                Err(error) => {
                    let text = format!("can't be written: {error}");
                    vec![Fact::problem(paper.path.display(), text).at(Utc::now())]
                }
            };
            updates.send(Update::Events(events));
        }
    });
    papers
}

fn write(Paper { path, text, replaces }: &Paper) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    if !replaces && path.symlink_metadata().is_ok() {
        return Ok(());
    }
    if real_path(folder) != folder && folder.iter().any(|name| name == ".team" || name == ".squad") {
        return Err(io::Error::other("a link in the project leads it elsewhere"));
    }
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
