//! The files that would ship: those that git tracks or doesn't ignore, and how they differ from a commit.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::FileVersions;
use crate::formats::layout::is_litter;
use crate::model::Version;
use crate::worktree::git::Git;
use crate::worktree::objects::{read, read_path};
use crate::worktree::review::FileContent;
use crate::worktree::tree::is_content;

/// A file that changed more recently than this could change again within one tick of the file clock.
const SETTLED_AFTER: TimeDelta = TimeDelta::milliseconds(50);

/// Changes whenever its file does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SourceStamp {
    inode: u64,
    written: i64,
    changed: i64,
}

/// Each file by its path below the root.
pub type Files = HashMap<OsString, SourceFile>;

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub version: Version,
    /// Missing if it can't be relied on.
    stamp: Option<SourceStamp>,
    /// That of its copy, while the copy holds this version.
    pub copied: Option<SourceStamp>,
}

impl SourceStamp {
    pub fn of(file: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            inode: file.ino(),
            written: nanoseconds(file.mtime(), file.mtime_nsec()),
            changed: nanoseconds(file.ctime(), file.ctime_nsec()),
        }
    }
}

/// The files, and the folders of the repositories inside. Only those whose stamp is not `known` are read.
pub fn survey(root: &Path, known: &Files, left_out: &Path) -> Result<(Files, Vec<PathBuf>)> {
    let settled = (Utc::now() - SETTLED_AFTER).timestamp_nanos_opt().unwrap_or_default();
    let (mut files, mut nested, mut pending) = (Files::with_capacity(known.len()), Vec::new(), vec![PathBuf::new()]);
    let left_out = left_out.strip_prefix(root).ok();
    while let Some(folder) = pending.pop() {
        let listed = Git { root: root.join(&folder) }.unignored()?;
        let look = |(name, is_tracked): &(PathBuf, bool)| {
            let path = folder.join(name);
            let is_left_out = left_out.is_some_and(|left_out| path.starts_with(left_out));
            if is_left_out || !is_content(&path) || (!is_tracked && is_litter(&name.to_string_lossy())) {
                return None;
            }
            let absolute = root.join(&path);
            let file = absolute.symlink_metadata().ok()?;
            let stamp = SourceStamp::of(&file);
            let known = known.get(path.as_os_str());
            let version = match known {
                _ if !file.is_file() && !file.is_symlink() => return Some((path, None)),
                Some(known) if known.stamp == Some(stamp) => known.version.clone(),
                _ => read(&absolute, &file).0,
            };
            let copied = known.filter(|known| known.version == version).and_then(|known| known.copied);
            Some((path, Some(SourceFile { version, stamp: (stamp.changed < settled).then_some(stamp), copied })))
        };
        for (path, file) in in_parallel(&listed, look) {
            match file {
                Some(file) => _ = files.insert(path.into(), file),
                None if root.join(&path).join(".git").exists() => {
                    nested.push(path.clone());
                    pending.push(path);
                }
                None => {}
            }
        }
    }
    Ok((files, nested))
}

/// Most of the time goes to the kernel, a file at a time.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> Option<U> + Sync) -> Vec<U> {
    let share = items.len().div_ceil(thread::available_parallelism().map_or(1, usize::from).min(8)).max(1);
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = items
            .chunks(share)
            .map(|own| scope.spawn(move || own.iter().filter_map(work).collect::<Vec<U>>()))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// How `files` differ from `committed`, which are those of one repository's commit.
pub fn differences(
    root: &Path,
    folder: &Path,
    committed: Vec<(PathBuf, Version)>,
    files: &Files,
    nested: &[PathBuf],
) -> Result<BTreeMap<PathBuf, FileVersions>> {
    let committed: HashMap<OsString, Version> =
        committed.into_iter().map(|(path, version)| (folder.join(path).into(), version)).collect();
    let is_own = |path: &Path| {
        path.starts_with(folder) && !nested.iter().any(|inner| path.starts_with(inner) && !folder.starts_with(inner))
    };
    let gone = committed.keys().filter(|path| !files.contains_key(*path) && is_content(Path::new(path)));
    let changed = files.iter().filter(|(path, SourceFile { version: now, .. })| {
        committed.get(*path).is_none_or(|old| old != now && !old.is_same_to_git(now))
            // A file too large to read is taken as it is.
            && now.digest().is_some()
            && is_own(Path::new(path))
    });
    let paths: Vec<&OsString> = changed.map(|(path, _)| path).chain(gone).collect();

    let digests: Vec<&str> = paths.iter().filter_map(|path| committed.get(*path)?.digest()).collect();
    let mut blobs = HashMap::new();
    Git { root: root.join(folder) }
        .blobs(&digests, |digest, bytes| _ = blobs.insert(digest.to_owned(), bytes.to_vec()))?;
    let mut differences = BTreeMap::new();
    for path in paths {
        let before = committed.get(path).map(|version| {
            let bytes = blobs.get(version.digest().unwrap_or_default()).cloned();
            bytes
                .map(|bytes| FileContent { mode: version.mode(), bytes })
                .with_context(|| format!("git lacks the old {}", path.display()))
        });
        let after = read_path(&root.join(path))
            .and_then(|(version, bytes)| Some(FileContent { mode: version.mode(), bytes: bytes? }));
        let difference = FileVersions { before: before.transpose()?, after };
        if !is_only_filtered(&difference) {
            differences.insert(path.into(), difference);
        }
    }
    Ok(differences)
}

/// crew runs none of git's filters, and so sees a difference in each file that one of them has rewritten.
fn is_only_filtered(FileVersions { before, after }: &FileVersions) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return false };
    before.bytes.starts_with(b"version https://git-lfs")
        || (before.mode == after.mode
            && before.text().is_some_and(|old| after.text().is_some_and(|new| new.replace("\r\n", "\n") == old)))
}
