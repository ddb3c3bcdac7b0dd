//! Where the paths that agents use lead.

use std::path::{Path, PathBuf};

use super::Home;
use crate::base::files::real_path;

/// A path as a shell in `folder` would read it.
pub fn locate(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), etcetera::home_dir()) {
        (Ok(below), Ok(home)) => home.join(below),
        _ => folder.join(path),
    }
}

/// Whether a real path outside `project` is a device, a temporary file, or one of Claude Code's plans and notes.
pub fn is_scratch(path: &Path, project: &Path) -> bool {
    let temporary = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].map(|folder| real_path(&folder));
    // A project in the temporary folder can have neighbours there, which are no more scratch than it is.
    let is_neighbour = |root: &Path| {
        let beside = project.parent().filter(|above| above.starts_with(root) && *above != root);
        beside.is_some_and(|above| path.starts_with(above))
    };
    let is_claudes = || Home::find().is_ok_and(|home| home.notes().iter().any(|folder| path.starts_with(folder)));
    let is_temporary = temporary.iter().any(|root| path.starts_with(root) && path != root && !is_neighbour(root));
    !path.starts_with(project) && (path.starts_with("/dev") || is_temporary || is_claudes())
}
