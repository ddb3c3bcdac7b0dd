//! What each file in a git working tree holds, submodules and nested repositories included, and what has changed.
//!
//! crew reads the files itself, as they are on disk. git only says what is committed and what is ignored.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::access::access_of;
use super::git::Git;
use super::objects::{self, Standby};
use super::scanner::{FileStamp, ScanReach, TreeScanner};
use crate::base::files::written_at;
use crate::base::text::blob_digest;
use crate::formats::layout::CLAUDE_WORKTREES;
use crate::model::{Access, Baseline, Cause, Event, Fact, FileChange, FileHistory, Omission, Team, Time, Version};

#[derive(Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// The commit of each repository, by its folder. The tree's own has an empty path.
    commits: BTreeMap<PathBuf, String>,
    files: BTreeMap<PathBuf, KnownFile>,
    /// Whether the first survey is over, in which each repository that is met starts from its commit.
    has_begun: bool,
    scanner: TreeScanner,
}

#[derive(Debug, Default)]
struct KnownFile {
    /// `None` for a file that has gone, or that only the index has.
    version: Option<Version>,
    stamp: Option<FileStamp>,
    tracked: bool,
    access: Option<Access>,
}

/// A file that differs from what it last held.
#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    /// Its change time, which copying and moving don't bring along as they can the time of writing.
    pub at: Time,
    pub written: Time,
    pub change: FileChange,
    /// What it was before.
    pub access: Option<Access>,
    /// All that it held is still at its start.
    pub is_append: bool,
    /// It is seen for the first time because git has just ceased to ignore it.
    pub was_ignored: bool,
}

/// What a survey does besides finding differences.
pub trait Surveyor {
    /// Called before a folder is listed.
    fn enter(&mut self, _folder: &Path) {}

    /// Whether to leave a file that has not shrunk unread.
    fn skips(&self, _file: &Path) -> bool {
        false
    }

    fn standby(&mut self) -> Option<&mut Standby> {
        None
    }
}

struct OnlyLooking;
impl Surveyor for OnlyLooking {}

pub fn changed_at(file: &Metadata) -> Time {
    FileStamp::of(file).changed()
}

/// Workflow folders are left out too, so that `.team/auth.json` is never opened.
pub fn is_content(path: &Path) -> bool {
    !path.iter().any(|part| part == ".git" || part == ".team" || part == ".squad")
        && !path.starts_with(CLAUDE_WORKTREES)
}

/// What has happened to a run's trees since crew last looked. A tree that is gone has nothing to say.
pub fn changes_since(team: &Team) -> Vec<Event> {
    let gone = team.changes.faults().filter(|(root, _)| !root.exists());
    let mut events: Vec<Event> =
        gone.map(|(root, _)| Fact::LostSight { root: root.into(), fault: None }.at(Utc::now())).collect();
    for (root, since, baseline) in team.changes.trees().filter(|(root, ..)| root.exists()) {
        let differences =
            Tree::as_recorded(root, &baseline).and_then(|mut tree| tree.survey(&[PathBuf::new()], &mut OnlyLooking));
        let fault = differences.as_ref().err().map(|error| format!("{error:#}"));
        if fault.is_some() || team.changes.faults().any(|(blind, _)| blind == root) {
            events.push(Fact::LostSight { root: root.into(), fault }.at(Utc::now()));
        }
        if Some(root) == team.main_tree() {
            let changed =
                team.changes.files().filter(|(path, _)| team.changes.root_of(path).is_some_and(|own| own == root));
            let changed = changed.filter_map(|(path, _)| path.strip_prefix(root).ok());
            events.extend(super::commits::review(&Git { root: root.into() }, &baseline.commit, changed));
        }
        // Without its commit, which git may have thrown away, the files that the run has seen change can still be told.
        let differences = differences.or_else(|_| {
            let mut tree = Tree { has_begun: true, ..Tree::empty(root) };
            tree.expect_recorded(&baseline);
            tree.survey(&Vec::from_iter(tree.files.keys().cloned()), &mut OnlyLooking)
        });
        for Difference { path, at, mut change, .. } in differences.unwrap_or_default() {
            let history = team.changes.file(&root.join(&path));
            let last_seen = history.and_then(|history| history.last_change()).unwrap_or(since);
            let digests = [&change.before, &change.after].map(|version| version.as_ref().map(Version::digest));
            let is_misread = baseline.is_approximate && (at <= last_seen || digests[0] == digests[1]);
            if !is_misread && history.and_then(FileHistory::omission) != Some(Omission::Log) {
                change.cause = Some(Cause::Outside);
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
            scanner: TreeScanner::new(root, ScanReach::Work),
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
        Ok((tree, Baseline { commit, digests: digests.collect(), nested, is_approximate: false }))
    }

    fn as_recorded(root: &Path, baseline: &Baseline) -> Result<Self> {
        let mut tree = Self { has_begun: !baseline.is_approximate, ..Self::empty(root) };
        tree.expect_commit(Path::new(""), baseline.commit.clone())?;
        for (folder, commit) in baseline.nested.iter().filter(|(folder, _)| root.join(folder).join(".git").exists()) {
            tree.expect_commit(folder, commit.clone())?;
        }
        tree.expect_recorded(baseline);
        Ok(tree)
    }

    fn expect_recorded(&mut self, baseline: &Baseline) {
        for (path, version) in baseline.digests.iter().filter(|(path, _)| !path.to_string_lossy().contains('\u{fffd}'))
        {
            self.scanner.expect(path);
            self.files.entry(path.clone()).or_default().version = version.clone();
        }
    }

    fn expect_commit(&mut self, folder: &Path, commit: String) -> Result<()> {
        let git = Git { root: self.root.join(folder) };
        let committed = git.files_of(&commit)?.into_iter().map(|(path, version)| (path, Some(version)));
        for (path, version) in
            self.scanner.add_repository(folder)?.into_iter().map(|path| (path, None)).chain(committed)
        {
            if is_content(&folder.join(&path)) {
                self.scanner.expect(&folder.join(&path));
                self.files.insert(folder.join(path), KnownFile { version, tracked: true, ..KnownFile::default() });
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
        self.scanner.repository_of(path)
    }

    /// Whether it has, or has had, the file at this absolute path.
    pub fn has_followed(&self, file: &Path) -> bool {
        file.strip_prefix(&self.root).is_ok_and(|path| self.files.contains_key(path))
    }

    pub fn ignores(&self, path: &Path) -> bool {
        self.scanner.ignores(path)
    }

    /// Call this when a `.gitignore` has changed. Returns what was ignored.
    pub fn forget_what_is_ignored(&mut self) -> HashSet<PathBuf> {
        self.scanner.forget_what_is_ignored()
    }

    fn known_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a KnownFile)> {
        self.files.range(path.to_owned()..).take_while(move |(file, _)| file.starts_with(path))
    }

    /// The differences at and below `paths`. After an error, nothing counts as seen.
    pub fn survey(&mut self, paths: &[PathBuf], surveyor: &mut dyn Surveyor) -> Result<Vec<Difference>> {
        let mut tops: Vec<PathBuf> = paths.iter().filter(|path| is_content(path)).cloned().collect();
        tops.sort();
        tops.dedup_by(|next, top| next.starts_with(top));
        let present = self.scan(&tops, surveyor)?;
        let known = tops.iter().flat_map(|top| self.known_below(top));
        let gone = known.filter(|(path, known)| known.version.is_some() && !present.contains_key(*path));
        let gone: Vec<PathBuf> = gone.map(|(path, _)| path.clone()).collect();
        let named: HashSet<&PathBuf> = paths.iter().collect();

        let mut differences = Vec::new();
        for (path, file) in
            gone.into_iter().map(|path| (path, None)).chain(present.into_iter().map(|(path, file)| (path, Some(file))))
        {
            let (stamp, absolute) = (file.as_ref().map(FileStamp::of), self.root.join(&path));
            let is_named = named.contains(&path);
            let known = self.files.entry(path.clone()).or_default();
            let grown_from = known.stamp.zip(stamp).filter(|(old, new)| old.inode == new.inode && old.size <= new.size);
            // Two writes can fall in one tick of the file clock, so a file that is named is read whatever its stamp.
            let is_unchanged = stamp.is_some() && stamp == known.stamp && !is_named;
            if is_unchanged || (grown_from.is_some() && surveyor.skips(&absolute)) {
                continue;
            }
            let access =
                std::mem::replace(&mut known.access, file.as_ref().filter(|file| file.is_file()).map(access_of));
            let written = file.as_ref().map_or_else(Utc::now, written_at);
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
                at: stamp.map_or_else(Utc::now, |stamp| stamp.changed()),
                written,
                change,
                access,
                is_append,
                was_ignored: false,
            });
        }
        Ok(differences)
    }

    fn scan(&mut self, tops: &[PathBuf], surveyor: &mut dyn Surveyor) -> Result<BTreeMap<PathBuf, Metadata>> {
        let present = self.scanner.scan(tops, &mut |folder| surveyor.enter(folder))?.files;
        let repositories: Vec<PathBuf> = self.scanner.repositories().map(Into::into).collect();
        self.commits.retain(|folder, _| repositories.contains(folder));
        for folder in repositories {
            if self.commits.contains_key(&folder) {
                continue;
            }
            let commit = Git { root: self.root.join(&folder) }.head();
            // A repository that appears during the run is new with all its files.
            if self.has_begun {
                self.commits.insert(folder, commit);
            } else {
                self.expect_commit(&folder, commit)?;
            }
        }
        // A file that has been seen is followed even if it comes to be ignored.
        present.iter().for_each(|(path, _)| self.scanner.expect(path));
        Ok(present.into_iter().collect())
    }
}
