//! Where the content of files is kept, each under its digest.

use std::collections::HashMap;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::git::Git;
use crate::base::files::written_at;
use crate::base::text::blob_digest;
use crate::model::{FileMode, Version};
use crate::run::journal::Run;
use crate::worktree::review::Contents;

/// In bytes. A larger file is told apart by its size and time, and its content is not kept.
pub const LARGEST_KEPT: u64 = 32 << 20;
/// In bytes. Past this, the user's uncommitted files have no copy.
const LARGEST_STANDBY: u64 = 1 << 30;

/// A file's version, and its content if that was read.
pub fn read(path: &Path, file: &Metadata) -> (Version, Option<Vec<u8>>) {
    let (mode, bytes) = match file.mode() & 0o7777 {
        _ if file.is_symlink() => (FileMode::Link, path.read_link().map(|target| target.into_os_string().into_vec())),
        _ if file.len() > LARGEST_KEPT || path.to_str().is_none() => {
            (FileMode::Plain, Err(io::ErrorKind::FileTooLarge.into()))
        }
        0o644 | 0o664 => (FileMode::Plain, fs::read(path)),
        0o755 | 0o775 => (FileMode::Program, fs::read(path)),
        bits => (FileMode::Permissions(bits), fs::read(path)),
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
        crate::base::files::create_private_folder(&self.0)?;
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

/// Copies of files that git doesn't have, in case an agent destroys them. They last no longer than the run's process,
/// and reach the run's own store only if an agent changes their file.
#[derive(Debug)]
pub struct Standby {
    pub objects: Objects,
    /// Each copy's size, and how many files have that content.
    uses: HashMap<String, (u64, usize)>,
    size: u64,
}

impl Standby {
    pub fn new(objects: Objects) -> Self {
        Self { objects, uses: HashMap::new(), size: 0 }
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
            let _ = fs::remove_file(self.objects.0.join(digest));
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
    pub fn of(run: &Run) -> Self {
        Self { store: Some(Objects(run.objects())), standby: Some(Objects(run.standby())) }
    }

    /// Puts a version into the run's store, if it can be had.
    pub fn keep(&self, path: &Path, version: &Version) {
        if let (Some(store), Some(digest), Some(bytes)) = (&self.store, version.digest(), self.get(path, version)) {
            let _ = store.put(digest, &bytes);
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
}
