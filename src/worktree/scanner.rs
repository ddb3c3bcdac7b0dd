//! Finds the files of a working tree: those that git tracks or doesn't ignore, in the repositories inside it too.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::DateTime;
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::tree::is_content;
use crate::base::parallel::in_parallel;
use crate::formats::layout::{is_cache, is_litter};
use crate::model::Time;

/// The work in a tree with more files than this is not followed.
const MOST_FILES: usize = 300_000;

/// Changes whenever its file does.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    pub inode: u64,
    pub size: u64,
    mode: u32,
    // In nanoseconds.
    written: i64,
    changed: i64,
}

impl FileStamp {
    pub fn of(file: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            inode: file.ino(),
            size: file.len(),
            mode: file.mode(),
            written: nanoseconds(file.mtime(), file.mtime_nsec()),
            changed: nanoseconds(file.ctime(), file.ctime_nsec()),
        }
    }

    pub fn changed(&self) -> Time {
        DateTime::from_timestamp_nanos(self.changed)
    }
}

/// Which of the files that git doesn't ignore are wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanReach {
    /// Those that are somebody's work, so no workflow files, and no logs or other litter unless they are tracked.
    Work,
    /// All that could ship, so only caches and environments are left out.
    Shipped,
}

/// Paths are below the root, and in no order.
#[derive(Debug, Default)]
pub struct ScannedFiles {
    pub files: Vec<(PathBuf, Metadata)>,
    /// The topmost files and folders that were passed over.
    pub left_out: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct TreeScanner {
    root: PathBuf,
    reach: ScanReach,
    /// The folder of each. The tree's own has an empty path.
    repositories: BTreeSet<PathBuf>,
    /// Files that count whatever the rules say, and the folders above them.
    expected: HashSet<OsString>,
    ignored: HashSet<PathBuf>,
}

impl TreeScanner {
    pub fn new(root: &Path, reach: ScanReach) -> Self {
        let expected = HashSet::from([OsString::new()]);
        Self { root: root.into(), reach, repositories: BTreeSet::new(), expected, ignored: HashSet::new() }
    }

    /// Returns the files that it tracks. A scan adds each repository that it meets.
    pub fn add_repository(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let tracked = Git { root: self.root.join(folder) }.tracked()?;
        tracked.iter().for_each(|path| self.expect(&folder.join(path)));
        self.repositories.insert(folder.into());
        Ok(tracked)
    }

    /// Has this file found even if a rule ignores it.
    pub fn expect(&mut self, file: &Path) {
        for path in file.ancestors() {
            if !self.expected.insert(path.into()) {
                return;
            }
        }
    }

    pub fn expects(&self, path: &Path) -> bool {
        self.expected.contains(path.as_os_str())
    }

    /// Outer ones first.
    pub fn repositories(&self) -> impl Iterator<Item = &Path> {
        self.repositories.iter().map(PathBuf::as_path)
    }

    /// The folder of the repository that a file is in.
    pub fn repository_of<'a>(&self, path: &'a Path) -> &'a Path {
        path.ancestors().skip(1).find(|folder| self.repositories.contains(*folder)).unwrap_or(Path::new(""))
    }

    pub fn ignores(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.ignored.contains(above))
    }

    pub fn forget_what_is_ignored(&mut self) -> HashSet<PathBuf> {
        std::mem::take(&mut self.ignored)
    }

    /// What is at and below `tops`. `enter` hears of each folder before it is listed.
    pub fn scan(&mut self, tops: &[PathBuf], enter: &mut dyn FnMut(&Path)) -> Result<ScannedFiles> {
        self.repositories.retain(|folder| folder == Path::new("") || self.root.join(folder).join(".git").exists());
        let look_at = |path: &PathBuf| Some((path.clone(), self.root.join(path).symlink_metadata().ok()?));
        let (mut level, mut scanned) = (Vec::from_iter(tops.iter().filter_map(look_at)), ScannedFiles::default());
        // A level at a time, so that git is asked once for each.
        while !level.is_empty() {
            let mut folders = Vec::new();
            for (path, file) in self.sift(level, &mut scanned.left_out)? {
                if file.is_dir() {
                    enter(&self.root.join(&path).components().collect::<PathBuf>());
                    self.notice_repository(&path)?;
                    folders.push(path);
                } else if file.is_file() || file.is_symlink() {
                    scanned.files.push((path, file));
                }
            }
            level = in_parallel(&folders, |folder| list_folder(&self.root, folder)).into_iter().flatten().collect();
            ensure!(
                self.reach == ScanReach::Shipped || scanned.files.len() + level.len() <= MOST_FILES,
                "it has over {MOST_FILES} files that git doesn't ignore"
            );
        }
        Ok(scanned)
    }

    /// Returns those that are wanted.
    fn sift(
        &mut self,
        found: Vec<(PathBuf, Metadata)>,
        left_out: &mut Vec<PathBuf>,
    ) -> Result<Vec<(PathBuf, Metadata)>> {
        let (mut wanted, mut undecided) = (Vec::with_capacity(found.len()), Vec::new());
        for (path, file) in found {
            if self.expects(&path) && (self.reach == ScanReach::Shipped || is_content(&path)) {
                wanted.push((path, file));
            } else if !is_content(&path) || self.ignores(&path) || self.is_beyond_reach(&path, &file) {
                left_out.push(path);
            } else {
                undecided.push((path, file));
            }
        }
        self.ask_what_is_ignored(undecided.iter().map(|(path, _)| path.as_path()))?;
        for (path, file) in undecided {
            if self.ignored.contains(&path) { left_out.push(path) } else { wanted.push((path, file)) }
        }
        Ok(wanted)
    }

    fn is_beyond_reach(&self, path: &Path, file: &Metadata) -> bool {
        let has = |name: &str| !file.is_file() && self.root.join(path).join(name).exists();
        match self.reach {
            ScanReach::Work => is_litter(&path.to_string_lossy()),
            ScanReach::Shipped => is_cache(&path.to_string_lossy()) || has("pyvenv.cfg") || has("CACHEDIR.TAG"),
        }
    }

    fn ask_what_is_ignored<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let mut by_repository: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for path in paths {
            let folder = self.repository_of(path);
            by_repository.entry(folder).or_default().extend(path.strip_prefix(folder));
        }
        for (folder, paths) in by_repository {
            let ignored = Git { root: self.root.join(folder) }.ignored(&paths)?;
            self.ignored.extend(ignored.into_iter().map(|path| folder.join(path)));
        }
        Ok(())
    }

    fn notice_repository(&mut self, folder: &Path) -> Result<()> {
        let absolute = self.root.join(folder);
        if !self.repositories.contains(folder)
            && absolute.join(".git").exists()
            && Git::containing(&absolute).is_some_and(|git| git.root == absolute)
        {
            self.add_repository(folder)?;
        }
        Ok(())
    }
}

/// What a folder below `root` holds, but for `.git`. One that can't be read is empty.
pub fn list_folder(root: &Path, folder: &Path) -> Vec<(PathBuf, Metadata)> {
    let entries = root.join(folder).read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name() != ".git");
    entries.filter_map(|entry| Some((folder.join(entry.file_name()), entry.metadata().ok()?))).collect()
}
