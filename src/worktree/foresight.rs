//! What a command would do to the project as it stands now: what the user is warned of, and what the rules go by.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use super::git::Git;
use crate::base::files::{entries, real_path};
use crate::claude::places::{is_scratch, locate};
use crate::formats::layout::sets_rules;
use crate::formats::shell::{CommandEffects, Hazard};
use crate::model::{Detail, Form, Warning};

/// Each is put to the rules, while agents wait.
const MOST_DISPLACED: usize = 500;

/// The briefs and the files of git's that a command would delete, write over or revert, without naming them as edits.
pub fn displaced_files(command: &CommandEffects, folder: &Path, project: &Path) -> Vec<PathBuf> {
    let mut places = real_paths(&command.displaced, folder);
    places.retain(|place| !is_scratch(place, project));
    let mut files = Vec::new();
    if !places.is_empty() {
        let team = project.join(".team");
        files.extend(
            [entries(&team), entries(&team.join("tasks"))].concat().into_iter().filter(|file| sets_rules(file)),
        );
        if let Some(git) = Git::containing(folder) {
            files.extend(git.tracked().unwrap_or_default().iter().map(|file| git.root.join(file)));
        }
        let is_named = named_by(&places);
        files.retain(|file| is_named(file));
    }
    for hazard in command.hazards.clone() {
        if let Hazard::Discards { repository, paths, tracked: true, .. } = hazard {
            let lost = uncommitted(&locate(&repository, folder), &real_paths(&paths, folder));
            files.extend(lost.into_iter().filter(|(_, is_tracked)| *is_tracked).map(|(file, _)| file));
        }
    }
    files.truncate(MOST_DISPLACED);
    files
}

pub fn add_warnings(detail: &mut Detail, command: &CommandEffects, project: &Path) {
    if detail.form != Form::Command {
        return;
    }
    let folder = detail.folder.as_deref().unwrap_or(project);
    let (mut discarded, mut inside, mut outside) = (Vec::new(), Vec::new(), Vec::new());
    for hazard in command.hazards.clone() {
        match hazard {
            Hazard::ForcesPush => detail.warnings.push(Warning::ForcesPush),
            Hazard::RunsDownload => detail.warnings.push(Warning::RunsDownload),
            Hazard::Discards { repository, paths, tracked, untracked } => {
                let files = uncommitted(&locate(&repository, folder), &real_paths(&paths, folder)).into_iter();
                let lost = files.filter(|(_, is_tracked)| if *is_tracked { tracked } else { untracked });
                discarded.extend(lost.map(|(file, _)| file));
            }
            Hazard::Deletes(path) => {
                let path = real_path(&locate(&path, folder));
                if path.starts_with(project) {
                    inside.push(path);
                } else if !is_scratch(&path, project) {
                    outside.push(path);
                }
            }
        }
    }
    discarded.extend(lost_by_deleting(&inside, folder));
    discarded.sort();
    discarded.dedup();
    detail.warnings.extend((!discarded.is_empty()).then_some(Warning::Discards(discarded)));
    detail.warnings.extend((!outside.is_empty()).then_some(Warning::DeletesOutside(outside)));
}

/// A worktree, or another repository inside the project, answers for its own files.
fn lost_by_deleting(paths: &[PathBuf], folder: &Path) -> Vec<PathBuf> {
    let mut folders = BTreeSet::new();
    for path in paths {
        folders.insert(folder);
        folders.extend(path.ancestors().find(|above| above.is_dir()));
    }
    let mut repositories: Vec<Git> = folders.into_iter().filter_map(Git::containing).collect();
    repositories.dedup_by(|one, other| one.root == other.root);
    let files = repositories.iter().flat_map(|git| git.uncommitted().unwrap_or_default());
    let is_named = named_by(paths);
    files.map(|(file, _)| file).filter(|file| is_named(file)).collect()
}

/// The files with uncommitted work that are among `paths`, or anywhere if there are none, and whether each is tracked.
fn uncommitted(folder: &Path, paths: &[PathBuf]) -> Vec<(PathBuf, bool)> {
    let Some(git) = Git::containing(folder) else { return Vec::new() };
    let (mut files, is_named) = (git.uncommitted().unwrap_or_default(), named_by(paths));
    files.retain(|(file, _)| paths.is_empty() || is_named(file));
    files
}

fn real_paths(paths: &[PathBuf], folder: &Path) -> Vec<PathBuf> {
    paths.iter().map(|path| real_path(&locate(path, folder))).collect()
}

/// Each of `paths` can be a file, a folder or a pattern.
fn named_by(paths: &[PathBuf]) -> impl Fn(&Path) -> bool {
    let glob = |path: &PathBuf| GlobBuilder::new(path.to_str()?).literal_separator(true).build().ok();
    let globs = GlobSet::new(paths.iter().filter_map(glob)).unwrap_or_default();
    move |file| paths.iter().any(|path| file.starts_with(path)) || file.ancestors().any(|above| globs.is_match(above))
}
