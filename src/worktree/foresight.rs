//! What a command would do to the project as it stands now: what the user is warned of, and what the rules go by.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobBuilder, GlobSet};

use super::dropped;
use super::git::Git;
use crate::base::files::{entries, real_path};
use crate::base::log::OrLog;
use crate::claude::places::{is_scratch, locate};
use crate::formats::layout::{is_litter, sets_rules};
use crate::formats::shell::{CommandEffects, FileKinds, Hazard};
use crate::model::{Detail, Form, Warning};

/// Each is put to the rules, while agents wait.
const MOST_DISPLACED: usize = 500;
/// Ignored folders that a build makes again.
const BUILT: [&str; 12] =
    ["target", "build", "dist", "out", ".venv", "venv", ".tox", ".next", ".cache", ".gradle", "vendor", "coverage"];

/// The briefs and the files of git's that a command would delete, write over or revert, without naming them as edits.
/// Where git can't say which those are, it is all that the command names.
pub fn displaced_files(command: &CommandEffects, folder: &Path, project: &Path) -> Vec<PathBuf> {
    let mut places = real_paths(&command.displaced, folder);
    places.retain(|place| !is_scratch(place, project));
    let mut files = Vec::new();
    if !places.is_empty() {
        let team = project.join(".team");
        files.extend(
            [entries(&team), entries(&team.join("tasks"))].concat().into_iter().filter(|file| sets_rules(file)),
        );
        match tracked_around(folder).or_log("list the files that a command would displace") {
            Some(tracked) => files.extend(tracked),
            None => files.extend(places.iter().cloned()),
        }
        let is_named = named_by(&places);
        files.retain(|file| is_named(file));
    }
    for hazard in &command.hazards {
        if let Hazard::Discards { repository, paths, kinds: FileKinds { tracked: true, .. } } = hazard {
            let (repository, paths) = (locate(repository, folder), real_paths(paths, folder));
            match Losses::in_repository(&repository, &paths, FileKinds::TRACKED).or_log("list uncommitted work") {
                Some(losses) => files.extend(losses.uncommitted),
                None if paths.is_empty() => files.push(real_path(&repository).join("…")),
                None => files.extend(paths),
            }
        }
    }
    files.truncate(MOST_DISPLACED);
    files
}

fn tracked_around(folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(git) = repository_of(folder)? else { return Ok(Vec::new()) };
    Ok(git.tracked()?.iter().map(|file| git.root.join(file)).collect())
}

/// Tells a folder that is in no repository from one of which git won't speak.
fn repository_of(folder: &Path) -> Result<Option<Git>> {
    let git = Git::containing(folder);
    let seems_in_one = || folder.is_dir() && folder.ancestors().any(|above| above.join(".git").exists());
    anyhow::ensure!(git.is_some() || !seems_in_one(), "git can't read the repository of {}", folder.display());
    Ok(git)
}

pub fn add_warnings(detail: &mut Detail, command: &CommandEffects, project: &Path) {
    if detail.form != Form::Command {
        return;
    }
    let folder = detail.folder.clone().unwrap_or_else(|| project.into());
    let mut foresight = Foresight { folder: &folder, project, losses: Losses::default(), warnings: Vec::new() };
    if foresight.look_at(&command.hazards).or_log("tell what a command would discard").is_none() {
        foresight.warnings.push(Warning::Unforeseen);
    }
    let Foresight { losses: Losses { uncommitted, ignored }, warnings, .. } = foresight;
    detail.warnings.extend((!uncommitted.is_empty()).then(|| Warning::Discards(uncommitted.into_iter().collect())));
    detail.warnings.extend((!ignored.is_empty()).then(|| Warning::DiscardsIgnored(ignored.into_iter().collect())));
    detail.warnings.extend(warnings);
}

struct Foresight<'a> {
    /// Where the command starts.
    folder: &'a Path,
    project: &'a Path,
    losses: Losses,
    warnings: Vec<Warning>,
}

impl Foresight<'_> {
    fn look_at(&mut self, hazards: &[Hazard]) -> Result<()> {
        let folder = self.folder;
        let real = |path: &PathBuf| real_path(&locate(path, folder));
        let (mut destroyed, mut outside, mut in_git) = (Vec::new(), Vec::new(), Vec::new());
        for hazard in hazards {
            match hazard {
                Hazard::ForcesPush => self.warnings.push(Warning::ForcesPush),
                Hazard::RunsDownload => self.warnings.push(Warning::RunsDownload),
                Hazard::Deletes(path) => {
                    let path = real(path);
                    if !path.starts_with(self.project) && !is_scratch(&path, self.project) {
                        outside.push(path.clone());
                    }
                    self.warnings.extend(repository_in(&path).map(Warning::DeletesHistory));
                    destroyed.push(path);
                }
                Hazard::Overwrites(path) => destroyed.extend(Some(real(path)).filter(|path| path.exists())),
                Hazard::Replaces { source, destination, contents } => {
                    destroyed.extend(replaced_by(&real(source), &real(destination), *contents));
                }
                Hazard::Discards { .. } | Hazard::DropsCommits { .. } | Hazard::DropsStash { .. } => {
                    in_git.push(hazard)
                }
            }
        }
        self.warnings.extend((!outside.is_empty()).then_some(Warning::DeletesOutside(outside)));
        in_git.into_iter().try_for_each(|hazard| self.look_at_git(hazard))?;
        destroyed.retain(|path| !is_scratch(path, self.project));
        self.losses.add(Losses::by_destroying(&destroyed)?);
        Ok(())
    }

    fn look_at_git(&mut self, hazard: &Hazard) -> Result<()> {
        match hazard {
            Hazard::Discards { repository, paths, kinds } => {
                let (repository, paths) = (locate(repository, self.folder), real_paths(paths, self.folder));
                self.losses.add(Losses::in_repository(&repository, &paths, *kinds)?);
            }
            Hazard::DropsCommits { repository, tip, kept } => {
                let Some(git) = repository_of(&locate(repository, self.folder))? else { return Ok(()) };
                let commits = dropped::by_moving(&git, tip, kept.as_deref())?;
                self.warnings.extend((!commits.is_empty()).then_some(Warning::DropsCommits(commits)));
            }
            Hazard::DropsStash { repository, entry } => {
                let Some(git) = repository_of(&locate(repository, self.folder))? else { return Ok(()) };
                let is_meant =
                    |(nth, _): &(usize, String)| entry.as_ref().is_none_or(|entry| *entry == nth.to_string());
                let entries: Vec<String> = git
                    .lines(&["stash", "list"])?
                    .into_iter()
                    .enumerate()
                    .filter(is_meant)
                    .map(|(_, line)| line)
                    .collect();
                self.warnings.extend((!entries.is_empty()).then_some(Warning::DropsStash(entries)));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Files of which git has no copy as they are now.
#[derive(Default)]
struct Losses {
    uncommitted: BTreeSet<PathBuf>,
    /// Less what a build makes again. A folder can stand for all that is in it.
    ignored: BTreeSet<PathBuf>,
}

impl Losses {
    /// Those among `paths`, or all if there are none.
    fn in_repository(folder: &Path, paths: &[PathBuf], kinds: FileKinds) -> Result<Self> {
        repository_of(folder)?.map_or(Ok(Self::default()), |git| Self::among(&git, paths, kinds))
    }

    fn among(git: &Git, paths: &[PathBuf], kinds: FileKinds) -> Result<Self> {
        let (mut losses, is_named) = (Self::default(), named_by(paths));
        for (file, is_tracked) in git.uncommitted()? {
            if (if is_tracked { kinds.tracked } else { kinds.untracked }) && (paths.is_empty() || is_named(&file)) {
                losses.uncommitted.insert(file);
            }
        }
        for entry in if kinds.ignored { git.ignored_entries()? } else { Vec::new() } {
            if paths.is_empty() || is_named(&entry) {
                losses.ignored.insert(entry);
            } else {
                losses
                    .ignored
                    .extend(paths.iter().filter(|path| path.starts_with(&entry)).flat_map(|path| matches_of(path)));
            }
        }
        losses.ignored.retain(|path| !is_built(path.strip_prefix(&git.root).unwrap_or(path)));
        Ok(losses)
    }

    /// A worktree, or another repository inside the project, answers for its own files.
    fn by_destroying(paths: &[PathBuf]) -> Result<Self> {
        let is_git_folder = |folder: &Path| folder.components().any(|part| part.as_os_str() == ".git");
        let folders: BTreeSet<&Path> = paths
            .iter()
            .filter_map(|path| path.ancestors().find(|above| above.is_dir() && !is_git_folder(above)))
            .collect();
        let (mut losses, mut roots) = (Self::default(), BTreeSet::new());
        for folder in folders {
            if let Some(git) = repository_of(folder)?
                && roots.insert(git.root.clone())
            {
                losses.add(Self::among(&git, paths, FileKinds::ALL)?);
            }
        }
        Ok(losses)
    }

    fn add(&mut self, more: Self) {
        self.uncommitted.extend(more.uncommitted);
        self.ignored.extend(more.ignored);
    }
}

fn is_built(path: &Path) -> bool {
    is_litter(&path.to_string_lossy()) || path.iter().any(|part| BUILT.iter().any(|name| part == *name))
}

/// The `.git` whose history goes if this path is deleted.
fn repository_in(path: &Path) -> Option<PathBuf> {
    let whole = |path: &Path| match path.file_name()?.to_str()? {
        ".git" => Some(path.to_owned()),
        "objects" | "refs" if path.parent()?.ends_with(".git") => path.parent().map(Into::into),
        _ => Some(path.join(".git")),
    };
    matches_of(path).iter().filter_map(|path| whole(path)).find(|folder| folder.is_dir())
}

/// What is there already, where a copy or a move would put its files.
fn replaced_by(source: &Path, destination: &Path, contents: bool) -> Vec<PathBuf> {
    if !destination.is_dir() {
        return Some(destination.to_owned()).filter(|path| path.exists()).into_iter().collect();
    }
    let sources = if contents { entries(source) } else { matches_of(source) };
    let mut replaced = Vec::new();
    for source in sources {
        let target = destination.join(source.file_name().unwrap_or_default());
        if source.is_dir() && !source.is_symlink() && target.is_dir() {
            replaced.extend(replaced_by(&source, &target, true));
        } else if target.exists() && target != source {
            replaced.push(target);
        }
    }
    replaced
}

/// What a path names, if its last part may be a pattern. As in a shell, only a dot matches a leading dot.
fn matches_of(path: &Path) -> Vec<PathBuf> {
    if path.exists() {
        return vec![path.into()];
    }
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let (patterns, mut found) = ([path.to_owned()], path.parent().map(entries).unwrap_or_default());
    let is_named = named_by(&patterns);
    found.retain(|entry| is_named(entry) && (is_hidden(path) || !is_hidden(entry)));
    found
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

#[cfg(test)]
mod tests;
