//! Where the content of files is kept, each under its digest.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};

use super::git::Git;
use super::tree::changed_at;
use crate::base::files::{create_private_folder, entries, written, written_at};
use crate::base::log::OrLog;
use crate::base::text::blob_digest;
use crate::model::{AgentId, FileMode, Time, Version};
use crate::worktree::review::Contents;

/// In bytes. A larger file is told apart by its size and time, and its content is not kept.
pub const LARGEST_KEPT: u64 = 32 << 20;
/// In bytes. Past this, the user's uncommitted files have no copy.
const LARGEST_STANDBY: u64 = 1 << 30;
/// The file in a standby that names the agents with a call running.
const WRITERS: &str = "writers.json";
/// How long a standby waits for an undo, after its run was cut off during a call.
const STANDBY_WAITS: TimeDelta = TimeDelta::days(14);

/// A file's version, and its content if that was read.
pub fn read(path: &Path, file: &Metadata) -> (Version, Option<Vec<u8>>) {
    let (mode, bytes) = match file.mode() & 0o7777 {
        _ if file.is_symlink() => (FileMode::Link, path.read_link().map(|target| target.into_os_string().into_vec())),
        _ if file.len() > LARGEST_KEPT || path.to_str().is_none() => {
            (FileMode::Plain, Err(io::ErrorKind::FileTooLarge.into()))
        }
        bits => (FileMode::from_bits(bits), fs::read(path)),
    };
    match bytes {
        Ok(bytes) => (Version::of(&blob_digest(&bytes), mode), Some(bytes)),
        Err(_) => (Version::unread(file.len(), written_at(file)), None),
    }
}

/// As [`read`], or `None` if there is no file or link there.
pub fn read_path(path: &Path) -> Option<(Version, Option<Vec<u8>>)> {
    path.symlink_metadata().ok().filter(|file| file.is_file() || file.is_symlink()).map(|file| read(path, &file))
}

/// A folder of contents that only the user can read.
#[derive(Debug, Clone)]
pub struct Objects(pub PathBuf);

impl Objects {
    pub fn has(&self, digest: &str) -> bool {
        self.0.join(digest).exists()
    }

    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(digest)).ok().filter(|bytes| blob_digest(bytes) == digest)
    }

    pub fn put(&self, digest: &str, bytes: &[u8]) -> io::Result<()> {
        if self.has(digest) {
            return Ok(());
        }
        create_private_folder(&self.0)?;
        let unfinished = self.0.join(format!("{digest}.new"));
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?.write_all(bytes)?;
        fs::rename(unfinished, self.0.join(digest))
    }

    /// Says whether it has that content now.
    pub fn take_from(&self, other: &Self, digest: &str) -> bool {
        let link = || fs::hard_link(other.0.join(digest), self.0.join(digest)).is_ok();
        self.has(digest) || link() || other.get(digest).is_some_and(|bytes| self.put(digest, &bytes).is_ok())
    }
}

/// Copies of files that git doesn't have, in case an agent destroys them. They go when the run ends, unless
/// it is cut off during a call, and reach the run's own store only if an agent changes their file.
#[derive(Debug)]
pub struct Standby {
    pub objects: Objects,
    /// Each copy's size, and how many files have that content.
    uses: HashMap<String, (u64, usize)>,
    size: u64,
    writers: BTreeSet<AgentId>,
    /// Held for as long as it is in use.
    _lock: Option<File>,
}

impl Standby {
    pub fn new(objects: Objects) -> Self {
        let folder = create_private_folder(&objects.0).and_then(|()| File::open(&objects.0));
        let _lock = folder.and_then(|folder| folder.lock_shared().map(|()| folder)).or_log("make the standby");
        Self { objects, uses: HashMap::new(), size: 0, writers: BTreeSet::new(), _lock }
    }

    /// Notes who has a call running, in case crew is killed before it ends.
    pub fn note_writers(&mut self, writers: BTreeSet<AgentId>) {
        if writers != self.writers {
            let note = serde_json::to_vec(&writers).unwrap_or_default();
            // Emptying the file first would make ext4 flush it, while the call waits.
            let file = File::options().write(true).create(true).truncate(false).open(self.objects.0.join(WRITERS));
            let noted =
                file.and_then(|file| file.write_all_at(&note, 0).and_then(|()| file.set_len(note.len() as u64)));
            noted.or_log("note who may be writing");
            self.writers = writers;
        }
    }

    /// Who had a call running when the run of this standby was cut off, and since when.
    pub fn last_writers(standby: &Objects) -> Option<(Vec<AgentId>, Time)> {
        let note = standby.0.join(WRITERS);
        // The end of a longer note may still follow.
        let writers: Vec<AgentId> =
            serde_json::Deserializer::from_slice(&fs::read(&note).ok()?).into_iter().next()?.ok()?;
        Some(writers).filter(|writers| !writers.is_empty()).zip(written(&note))
    }

    pub fn forget_writers(standby: &Objects) -> io::Result<()> {
        fs::remove_file(standby.0.join(WRITERS))
    }

    pub fn clear_away(&mut self) {
        fs::remove_dir_all(&self.objects.0).or_log("remove the standby");
    }

    /// Removes those of the standbys in `folder` that no run uses and no undo needs.
    pub fn clear_abandoned(folder: &Path) {
        for standby in entries(folder).into_iter().map(Objects) {
            // One that has only just been made is not locked yet.
            let waits = if Self::last_writers(&standby).is_some() { STANDBY_WAITS } else { TimeDelta::seconds(5) };
            let is_old = written(&standby.0).is_some_and(|written| Utc::now() - written > waits);
            if is_old && File::open(&standby.0).is_ok_and(|folder| folder.try_lock().is_ok()) {
                fs::remove_dir_all(&standby.0).or_log("remove an abandoned standby");
            }
        }
    }

    pub fn add(&mut self, version: &Version, bytes: &[u8]) {
        let Some(digest) = version.digest() else { return };
        if let Some((_, uses)) = self.uses.get_mut(digest) {
            *uses += 1;
        } else if self.size + bytes.len() as u64 <= LARGEST_STANDBY && self.objects.put(digest, bytes).is_ok() {
            self.uses.insert(digest.into(), (bytes.len() as u64, 1));
            self.size += bytes.len() as u64;
        }
    }

    pub fn release(&mut self, version: &Version) {
        let Some((digest, (size, uses))) =
            version.digest().and_then(|digest| Some((digest, self.uses.get_mut(digest)?)))
        else {
            return;
        };
        *uses -= 1;
        if *uses == 0 {
            self.size -= *size;
            self.uses.remove(digest);
            fs::remove_file(self.objects.0.join(digest)).or_log("remove a standby copy");
        }
    }
}

/// Every place where a version of a file may be: a run's store, the standby, the working tree and git.
#[derive(Debug, Clone, Default)]
pub struct Shelf {
    pub store: Option<Objects>,
    pub standby: Option<Objects>,
}

impl Shelf {
    /// Puts a version into the run's store, if it can be had.
    pub fn keep(&self, path: &Path, version: &Version) {
        if let (Some(store), Some(digest), Some(bytes)) = (&self.store, version.digest(), self.get(path, version)) {
            store.put(digest, &bytes).or_log("store a file");
        }
    }
}

impl Contents for Shelf {
    fn get(&self, path: &Path, version: &Version) -> Option<Vec<u8>> {
        let digest = version.digest()?;
        let on_disk = || read_path(path).filter(|(found, _)| found.digest() == Some(digest))?.1;
        let from_git = || {
            let (git, mut found) =
                (Git { root: path.ancestors().skip(1).find(|folder| folder.is_dir())?.into() }, None);
            git.blobs(&[digest], |_, bytes| found = Some(bytes.to_vec())).ok()?;
            found
        };
        self.store
            .iter()
            .chain(&self.standby)
            .find_map(|objects| objects.get(digest))
            .or_else(on_disk)
            .or_else(from_git)
    }

    fn is_unchanged_since(&self, path: &Path, at: Time) -> bool {
        path.symlink_metadata().is_ok_and(|file| changed_at(&file) < at)
    }
}
