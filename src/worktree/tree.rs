//! What each file in a git working tree holds, submodules and nested repositories included, and what has changed.
//!
//! crew reads the files itself, as they are on disk. git only says what is committed and what is ignored.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};

use super::git::Git;
use super::objects::{self, Standby};
use crate::base::text::blob_digest;
use crate::formats::layout::is_litter;
use crate::model::{Baseline, Cause, Event, Fact, FileChange, FileHistory, Omission, Team, Time, Version};

/// A tree with more files than this is not followed.
const MOST_FILES: usize = 300_000;

#[derive(Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// The commit of each repository, by its folder. The tree's own has an empty path.
    commits: BTreeMap<PathBuf, String>,
    files: BTreeMap<PathBuf, KnownFile>,
    /// Whether the first survey is over, in which each repository that is met starts from its commit.
    has_begun: bool,
    ignored: HashSet<PathBuf>,
}

#[derive(Debug)]
struct KnownFile {
    /// `None` for a file that has gone, or that only the index has.
    version: Option<Version>,
    stamp: Option<Stamp>,
    tracked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: Time,
}

/// A file that differs from what it last held.
#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    /// Its change time, which copying and moving don't bring along as they can the time of writing.
    pub at: Time,
    pub change: FileChange,
    /// All that it held is still at its start.
    pub is_append: bool,
}

/// What a survey does besides finding differences.
pub trait Surveyor {
    /// Called before a folder is listed.
    fn enter(&mut self, _folder: &Path) {}

    /// Whether to leave a file that has not shrunk unread.
    fn skips(&self, _file: &Path, _changed: Time) -> bool {
        false
    }

    fn standby(&mut self) -> Option<&mut Standby> {
        None
    }
}

struct OnlyLooking;
impl Surveyor for OnlyLooking {}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let changed = DateTime::from_timestamp(file.ctime(), file.ctime_nsec() as u32).unwrap_or_default();
        Self { inode: file.ino(), size: file.len(), changed }
    }
}

/// Workflow folders are left out too, so that `.team/auth.json` is never opened.
pub fn is_content(path: &Path) -> bool {
    !path.iter().any(|part| part == ".git" || part == ".team" || part == ".squad")
        && !path.starts_with(".claude/worktrees")
}

/// What has happened to a run's trees since crew last looked. A tree that is gone has nothing to say.
pub fn changes_since(team: &Team) -> Vec<Event> {
    let mut events = Vec::new();
    for (root, since, baseline) in team.changes.trees().filter(|(root, ..)| root.exists()) {
        let differences =
            Tree::as_recorded(root, &baseline).and_then(|mut tree| tree.survey(&[PathBuf::new()], &mut OnlyLooking));
        let fault = differences.as_ref().err().map(|error| format!("{error:#}"));
        if fault.is_some() || team.changes.faults().any(|(blind, _)| blind == root) {
            events.push(Fact::LostSight { root: root.into(), fault }.at(Utc::now()));
        }
        if Some(root) == team.main_tree() && baseline.nested.is_some() {
            let changed =
                team.changes.files().filter(|(path, _)| team.changes.root_of(path).is_some_and(|own| own == root));
            let changed = changed.filter_map(|(path, _)| path.strip_prefix(root).ok());
            events.extend(super::commits::review(&Git { root: root.into() }, &baseline.commit, changed));
        }
        for Difference { path, at, mut change, .. } in differences.unwrap_or_default() {
            let history = team.changes.file(&root.join(&path));
            let last_seen = history.and_then(|history| history.last_change()).unwrap_or(since);
            // Journals from before snapshots have digests of filtered content, and no modes.
            let digests = [&change.before, &change.after].map(|version| version.as_ref().map(Version::digest));
            let is_misread = baseline.nested.is_none() && (at <= last_seen || digests[0] == digests[1]);
            if !is_misread && history.and_then(FileHistory::omission) != Some(Omission::Log) {
                change.cause = baseline.nested.is_some().then_some(Cause::Outside);
                let (root, path) = (root.into(), path.to_string_lossy().as_ref().into());
                events.push(Fact::Changed { root, path, change }.at(at.max(last_seen + TimeDelta::microseconds(1))));
            }
        }
    }
    events
}

impl Tree {
    fn empty(root: &Path) -> Self {
        Self {
            root: root.into(),
            commits: BTreeMap::new(),
            files: BTreeMap::new(),
            has_begun: false,
            ignored: HashSet::new(),
        }
    }

    /// Reads every file. Only those that differ from `base`, or else from the last commit, go to the standby.
    pub fn begin(root: &Path, base: Option<&str>, surveyor: &mut dyn Surveyor) -> Result<(Self, Baseline)> {
        let mut tree = Self::empty(root);
        if let Some(base) = base {
            tree.expect_commit(Path::new(""), base.into())?;
        }
        let differences = tree.survey(&[PathBuf::new()], surveyor)?;
        tree.has_begun = true;
        let digests =
            differences.into_iter().map(|found| (found.path.to_string_lossy().as_ref().into(), found.change.after));
        let mut nested = tree.commits.clone();
        let commit = nested.remove(Path::new("")).unwrap_or_default();
        Ok((tree, Baseline { commit, digests: digests.collect(), nested: Some(nested) }))
    }

    fn as_recorded(root: &Path, baseline: &Baseline) -> Result<Self> {
        let mut tree = Self { has_begun: baseline.nested.is_some(), ..Self::empty(root) };
        tree.expect_commit(Path::new(""), baseline.commit.clone())?;
        for (folder, commit) in
            baseline.nested.iter().flatten().filter(|(folder, _)| root.join(folder).join(".git").exists())
        {
            tree.expect_commit(folder, commit.clone())?;
        }
        for (path, version) in baseline.digests.iter().filter(|(path, _)| !path.to_string_lossy().contains('\u{fffd}'))
        {
            tree.files
                .entry(path.clone())
                .or_insert(KnownFile { version: None, stamp: None, tracked: false })
                .version = version.clone();
        }
        Ok(tree)
    }

    fn expect_commit(&mut self, folder: &Path, commit: String) -> Result<()> {
        let git = Git { root: self.root.join(folder) };
        let committed = git.files_of(&commit)?.into_iter().map(|(path, version)| (path, Some(version)));
        for (path, version) in git.tracked()?.into_iter().map(|path| (path, None)).chain(committed) {
            if is_content(&folder.join(&path)) {
                self.files.insert(folder.join(path), KnownFile { version, stamp: None, tracked: true });
            }
        }
        self.commits.insert(folder.into(), commit);
        Ok(())
    }

    /// The commit that it is compared with.
    pub fn base(&self) -> &str {
        self.commits.get(Path::new("")).map_or("", String::as_str)
    }

    /// The folder of each repository.
    pub fn repositories(&self) -> impl Iterator<Item = &Path> {
        self.commits.keys().map(PathBuf::as_path)
    }

    /// The folder of the repository that a file is in.
    pub fn repository_of<'a>(&self, path: &'a Path) -> &'a Path {
        path.ancestors().skip(1).find(|folder| self.commits.contains_key(*folder)).unwrap_or(Path::new(""))
    }

    pub fn ignores(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.ignored.contains(above))
    }

    /// Call this when a `.gitignore` has changed.
    pub fn forget_what_is_ignored(&mut self) {
        self.ignored.clear();
    }

    fn known_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a KnownFile)> {
        self.files.range(path.to_owned()..).take_while(move |(file, _)| file.starts_with(path))
    }

    /// The differences at and below `paths`. After an error, nothing counts as seen.
    pub fn survey(&mut self, paths: &[PathBuf], surveyor: &mut dyn Surveyor) -> Result<Vec<Difference>> {
        let mut tops: Vec<PathBuf> = paths.iter().filter(|path| is_content(path)).cloned().collect();
        tops.sort();
        tops.dedup_by(|next, top| next.starts_with(top));
        let present = self.walk(tops.clone(), surveyor)?;
        let known = tops.iter().flat_map(|top| self.known_below(top));
        let gone = known.filter(|(path, known)| known.version.is_some() && !present.contains_key(*path));
        let gone: Vec<PathBuf> = gone.map(|(path, _)| path.clone()).collect();
        let named: HashSet<&PathBuf> = paths.iter().collect();

        let mut differences = Vec::new();
        for (path, file) in
            gone.into_iter().map(|path| (path, None)).chain(present.into_iter().map(|(path, file)| (path, Some(file))))
        {
            let (stamp, absolute) = (file.as_ref().map(Stamp::of), self.root.join(&path));
            let is_named = named.contains(&path);
            let known =
                self.files.entry(path.clone()).or_insert(KnownFile { version: None, stamp: None, tracked: false });
            let grown_from = known.stamp.zip(stamp).filter(|(old, new)| old.inode == new.inode && old.size <= new.size);
            // Two writes can fall in one tick of the file clock, so a file that is named is read whatever its stamp.
            let is_unchanged = stamp.is_some() && stamp == known.stamp && !is_named;
            if is_unchanged || grown_from.is_some_and(|(_, new)| surveyor.skips(&absolute, new.changed)) {
                continue;
            }
            let (after, bytes) = file.map(|file| objects::read(&absolute, &file)).unzip();
            known.stamp = stamp;
            if after == known.version {
                continue;
            }
            let (before, bytes) = (std::mem::replace(&mut known.version, after.clone()), bytes.flatten());
            if let (Some(standby), Some(after), Some(bytes)) = (surveyor.standby(), &after, &bytes) {
                standby.add(after, bytes);
            }
            let is_append = grown_from.is_some_and(|(old, new)| {
                let start = bytes.as_ref().and_then(|bytes| bytes.get(..old.size as usize)).map(blob_digest);
                old.size < new.size
                    && start.is_none_or(|start| Some(&*start) == before.as_ref().and_then(Version::digest))
            });
            let change = FileChange { before, after, tracked: known.tracked, ..FileChange::default() };
            differences.push(Difference {
                path,
                at: stamp.map_or_else(Utc::now, |stamp| stamp.changed),
                change,
                is_append,
            });
        }
        Ok(differences)
    }

    /// The files that are there. It goes a level at a time, so that git is asked once for each level.
    fn walk(&mut self, mut level: Vec<PathBuf>, surveyor: &mut dyn Surveyor) -> Result<BTreeMap<PathBuf, Metadata>> {
        let mut present = BTreeMap::new();
        while !level.is_empty() {
            let found =
                level.into_iter().filter_map(|path| Some((self.root.join(&path).symlink_metadata().ok()?, path)));
            let mut found: Vec<(Metadata, PathBuf)> = found.collect();
            let is_known =
                |tree: &Self, path: &Path| path.as_os_str().is_empty() || tree.known_below(path).next().is_some();
            found.retain(|(_, path)| {
                is_known(self, path) || !(self.ignores(path) || is_litter(&path.to_string_lossy()))
            });
            let unknown: Vec<&Path> =
                found.iter().map(|(_, path)| path.as_path()).filter(|path| !is_known(self, path)).collect();
            let ignored = self.ask_what_is_ignored(&unknown)?;
            found.retain(|(_, path)| !ignored.contains(path));
            self.ignored.extend(ignored);

            level = Vec::new();
            for (file, path) in found {
                if file.is_dir() {
                    self.enter(&path, surveyor)?;
                    let names = self.root.join(&path).read_dir().into_iter().flatten().flatten();
                    level.extend(names.map(|entry| path.join(entry.file_name())).filter(|path| is_content(path)));
                } else if file.is_file() || file.is_symlink() {
                    present.insert(path, file);
                }
            }
            ensure!(
                present.len() + level.len() <= MOST_FILES,
                "it has over {MOST_FILES} files that git doesn't ignore"
            );
        }
        Ok(present)
    }

    fn enter(&mut self, folder: &Path, surveyor: &mut dyn Surveyor) -> Result<()> {
        let absolute: PathBuf = self.root.join(folder).components().collect();
        surveyor.enter(&absolute);
        let is_repository =
            || absolute.join(".git").exists() && Git::containing(&absolute).is_some_and(|git| git.root == absolute);
        if !self.commits.contains_key(folder) && is_repository() {
            let commit = Git { root: absolute }.head();
            // A repository that appears during the run is new with all its files.
            if self.has_begun {
                self.commits.insert(folder.into(), commit);
            } else {
                self.expect_commit(folder, commit)?;
            }
        }
        Ok(())
    }

    fn ask_what_is_ignored(&mut self, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        let root = &self.root;
        self.commits.retain(|folder, _| folder.as_os_str().is_empty() || root.join(folder).join(".git").exists());
        let mut ignored = HashSet::new();
        for folder in paths.iter().map(|path| self.repository_of(path)).collect::<BTreeSet<_>>() {
            let own = paths.iter().filter(|path| self.repository_of(path) == folder);
            let own: Vec<&Path> = own.filter_map(|path| path.strip_prefix(folder).ok()).collect();
            ignored
                .extend(Git { root: self.root.join(folder) }.ignored(&own)?.into_iter().map(|path| folder.join(path)));
        }
        Ok(ignored)
    }
}
