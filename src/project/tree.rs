//! Notices when the content of a file in a git working tree changes, whoever changes it.
//!
//! Only files that differ from the starting commit are remembered, and only those that the kernel says were
//! written are looked at again, so the cost does not grow with the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::git::Git;
use crate::files::{Depth, Remote, Watch, entries, is_real_folder, read_text};
use crate::team::{Baseline, Event, Fact, FileChange};
use crate::text::clip;

/// A tree with more uncommitted files than this is no project's, and reading them all would take too long.
const MOST_UNCOMMITTED: usize = 20_000;
/// Larger files are told apart by size and time, not by content.
const LARGEST_HASHED: u64 = 32 << 20;
/// With more paths than this, asking about the whole tree is quicker.
const MOST_PATHS: usize = 200;
const LONGEST_REST: Duration = Duration::from_millis(250);
const MOST_PATCHES: usize = 20;
const PATCH_BYTES: usize = 16 * 1024;

pub enum Chore {
    /// Follow the working tree that this folder is in.
    Follow(PathBuf),
    /// Look at everything now, and then drop this.
    Survey(Sender<()>),
}

struct Tree {
    git: Git,
    commit: String,
    digests: BTreeMap<PathBuf, Option<String>>,
}

pub struct Follower {
    watch: Watch<Chore>,
    trees: Vec<Tree>,
}

/// What has changed in a tree since crew last saw it.
pub fn changes_since(root: &Path, Baseline { commit, digests, .. }: Baseline) -> Option<Vec<Event>> {
    Tree { git: Git { root: root.into() }, commit, digests }.survey(&[], true)
}

impl Follower {
    pub fn new() -> (Self, Remote<Chore>) {
        let (watch, instructions) = Watch::new();
        (Self { watch, trees: Vec::new() }, instructions)
    }

    pub fn run(mut self, report: impl Fn(Vec<Event>) -> bool) {
        loop {
            let wakeup = self.watch.next(true);
            let (started, mut events, mut waiting) = (Instant::now(), Vec::new(), Vec::new());
            for instruction in wakeup.instructions {
                match instruction {
                    Chore::Follow(folder) => events.extend(self.follow(&folder)),
                    Chore::Survey(done) => waiting.push(done),
                }
            }
            events.extend(wakeup.fault.map(|fault| problem("Watching the project", fault)));
            for tree in &mut self.trees {
                let written = wakeup.paths.iter().filter_map(|path| path.strip_prefix(&tree.git.root).ok());
                let mut paths: Vec<PathBuf> = written.filter(|path| is_content(path)).map(Into::into).collect();
                paths.iter().for_each(|path| tree.watch_below(path, &mut self.watch));
                if wakeup.rescan || !waiting.is_empty() || paths.len() > MOST_PATHS {
                    paths.clear();
                } else if paths.is_empty() {
                    continue;
                }
                // A file can vanish while git reads it.
                events.extend(tree.survey(&paths, true).or_else(|| tree.survey(&paths, true)).into_iter().flatten());
            }
            if !events.is_empty() && !report(events) {
                return;
            }
            drop(waiting);
            // Resting as long as it worked keeps a storm of writes to half of one core.
            std::thread::sleep(started.elapsed().min(LONGEST_REST));
        }
    }

    fn follow(&mut self, folder: &Path) -> Option<Event> {
        let git = Git::containing(folder).filter(|git| self.trees.iter().all(|tree| tree.git.root != git.root))?;
        let mut tree = Tree { commit: git.head()?, git, digests: BTreeMap::new() };
        if tree.git.list(&["--others"], &[])?.len() > MOST_UNCOMMITTED {
            let root = tree.git.root.display();
            return Some(problem(
                "Freshness",
                format!("{root} has over {MOST_UNCOMMITTED} untracked files, so crew does not follow it"),
            ));
        }
        let tracked = tree.git.list(&["--cached"], &[])?;
        let folders: BTreeSet<&Path> =
            tracked.iter().flat_map(|file| file.ancestors().skip(1)).chain([Path::new("")]).collect();
        folders
            .iter()
            .for_each(|folder| self.watch.want(tree.git.root.join(folder).components().as_path(), Depth::Changes));
        tree.git
            .list(&["--others", "--directory"], &[])?
            .iter()
            .for_each(|path| tree.watch_below(path, &mut self.watch));
        self.watch.attach_now();

        tree.survey(&[], false)?;
        let digests = tree
            .digests
            .iter()
            .filter(|(path, _)| path.to_str().is_some())
            .map(|(path, digest)| (path.clone(), digest.clone()));
        let baseline =
            Fact::Baseline { root: tree.git.root.clone(), commit: tree.commit.clone(), digests: digests.collect() };
        self.trees.push(tree);
        // Dated now, since a change while it was being taken may have gone into it unseen.
        Some(baseline.at(Utc::now()))
    }
}

fn problem(about: &str, text: String) -> Event {
    Fact::Problem { about: about.into(), text: Some(text) }.at(Utc::now())
}

/// Workflow folders are left out here too, so that `.team/auth.json` is never opened.
fn is_content(path: &Path) -> bool {
    !path.iter().any(|part| part == ".git" || part == ".team" || part == ".squad")
        && !path.starts_with(".claude/worktrees")
}

impl Tree {
    fn watch_below(&self, path: &Path, watch: &mut Watch<Chore>) {
        let folder: PathBuf = self.git.root.join(path).components().collect();
        let is_own = || is_real_folder(&folder) && is_content(path) && !folder.join(".git").exists();
        if is_own() && !watch.wants(&folder) && !self.git.is_ignored(path) {
            watch.want(&folder, Depth::Changes);
            watch.attach_now();
            entries(&folder)
                .iter()
                .filter_map(|entry| entry.file_name())
                .for_each(|name| self.watch_below(&path.join(name), watch));
        }
    }

    /// The changes below `paths`, or anywhere if there are none.
    fn survey(&mut self, paths: &[PathBuf], with_patches: bool) -> Option<Vec<Event>> {
        let mut suspects = self.git.suspects(&self.commit, paths)?;
        let is_below = |file: &&PathBuf| paths.is_empty() || paths.iter().any(|path| file.starts_with(path));
        for (file, digest) in self.digests.iter().filter(|(file, _)| is_below(file)) {
            // git no longer suspects it, so it is either gone for good or back as it was committed.
            suspects
                .entry(file.clone())
                .or_insert_with(|| digest.clone().filter(|_| self.git.root.join(file).exists()));
        }
        suspects.retain(|file, _| is_content(file) && !is_real_folder(&self.git.root.join(file)));

        let found: Vec<Option<Metadata>> =
            suspects.keys().map(|file| self.git.root.join(file).symlink_metadata().ok()).collect();
        let is_hashed = |found: &Metadata| found.is_file() && found.len() <= LARGEST_HASHED;
        let hashed = suspects.keys().zip(&found).filter(|(_, found)| found.as_ref().is_some_and(is_hashed));
        let hashed: Vec<&Path> = hashed.map(|(file, _)| file.as_path()).collect();
        let mut digests = if hashed.is_empty() { Vec::new() } else { self.git.digests(&hashed)? }.into_iter();

        let mut events = Vec::new();
        for ((file, committed), found) in suspects.into_iter().zip(found) {
            let after = found.as_ref().and_then(|found| match self.git.root.join(&file).read_link() {
                _ if is_hashed(found) => digests.next(),
                Ok(target) => self.git.link_digest(&target),
                Err(_) => Some(format!("{} bytes at {}", found.len(), found.mtime())),
            });
            let before = self.digests.get(&file).unwrap_or(&committed).clone();
            if before == after {
                continue;
            }
            self.digests.insert(file.clone(), after.clone());
            let shows_patch =
                with_patches && events.len() < MOST_PATCHES && found.as_ref().is_none_or(Metadata::is_file);
            let patch = if shows_patch { self.patch(&file, committed.is_some()) } else { String::new() };
            // The change time, because copying and moving can bring an old modification time along.
            let at = found.and_then(|found| DateTime::from_timestamp(found.ctime(), found.ctime_nsec() as u32));
            let change = FileChange { before, after, tracked: committed.is_some(), patch };
            let path = file.to_string_lossy().as_ref().into();
            events.push(Fact::Changed { root: self.git.root.clone(), path, change }.at(at.unwrap_or_else(Utc::now)));
        }
        Some(events)
    }

    fn patch(&self, file: &Path, is_committed: bool) -> String {
        let added = || {
            let (text, _) =
                read_text(&self.git.root.join(file), 1 << 20).ok().filter(|(text, _)| !text.contains('\0'))?;
            Some(text.lines().map(|line| format!("+{line}\n")).collect())
        };
        clip(&if is_committed { self.git.patch(&self.commit, file) } else { added() }.unwrap_or_default(), PATCH_BYTES)
    }
}
