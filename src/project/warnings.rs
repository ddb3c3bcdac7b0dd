//! What a user should know before they allow a command, as the project stands now.

use std::path::{Path, PathBuf};

use super::git::Git;
use crate::claude::places::{is_scratch, locate};
use crate::files::real_path;
use crate::team::{Detail, Form, Warning};
use crate::workflow::shell::{Hazard, hazards};

pub fn add_warnings(detail: &mut Detail, project: &Path) {
    if detail.form != Form::Command {
        return;
    }
    let folder = detail.folder.as_deref().unwrap_or(project);
    let (mut discarded, mut outside) = (Vec::new(), Vec::new());
    for hazard in hazards(&detail.text) {
        match hazard {
            Hazard::ForcesPush => detail.warnings.push(Warning::ForcesPush),
            Hazard::RunsDownload => detail.warnings.push(Warning::RunsDownload),
            Hazard::Discards { repository, paths, tracked, untracked } => {
                let paths: Vec<PathBuf> = paths.iter().map(|path| real_path(&locate(path, folder))).collect();
                let files = uncommitted(&locate(&repository, folder), &paths).into_iter();
                let lost = files.filter(|(_, is_tracked)| if *is_tracked { tracked } else { untracked });
                discarded.extend(lost.map(|(file, _)| file));
            }
            Hazard::Deletes(path) => {
                let path = real_path(&locate(&path, folder));
                if path.starts_with(project) {
                    discarded.extend(uncommitted(folder, &[path]).into_iter().map(|(file, _)| file));
                } else if !is_scratch(&path, project) {
                    outside.push(path);
                }
            }
        }
    }
    discarded.sort();
    discarded.dedup();
    detail.warnings.extend((!discarded.is_empty()).then_some(Warning::Discards(discarded)));
    detail.warnings.extend((!outside.is_empty()).then_some(Warning::DeletesOutside(outside)));
}

/// The files with uncommitted work that are among `paths`, or anywhere if there are none, and whether each is tracked.
fn uncommitted(folder: &Path, paths: &[PathBuf]) -> Vec<(PathBuf, bool)> {
    let Some(git) = Git::containing(folder) else { return Vec::new() };
    let globs: Vec<_> = paths
        .iter()
        .filter_map(|path| globset::Glob::new(path.to_str()?).ok())
        .map(|glob| glob.compile_matcher())
        .collect();
    let is_named =
        |file: &Path| paths.iter().any(|path| file.starts_with(path)) || globs.iter().any(|glob| glob.is_match(file));
    let mut files = git.uncommitted().unwrap_or_default();
    files.retain(|(file, _)| paths.is_empty() || is_named(file));
    files
}
