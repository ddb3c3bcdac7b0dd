//! The copy of a project that its checks run in. It stays in the cache, so the next proof writes only what differs.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::isolation::CheckPlace;
use super::sources::{self, Files, SourceStamp, in_parallel};
use super::weeding::{Weeded, weed};
use super::{Base, Bench, FileVersions, ProofJob, ProofProgress};
use crate::base::files::{entries, written};
use crate::base::text::{blob_digest, digest};
use crate::model::{FileMode, Version};
use crate::worktree::git::Git;
use crate::worktree::review::FileContent;

const UNUSED_COPY_STAYS: TimeDelta = TimeDelta::days(14);

/// Files to have in place of the project's own. `None` leaves one out.
pub type Replacements = BTreeMap<PathBuf, Option<FileContent>>;

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    project: Files,
    /// The files of the copy that came from an overlay.
    overlaid: HashMap<OsString, (Version, SourceStamp)>,
}

pub struct Copy {
    folder: PathBuf,
    stage: CheckPlace,
    ledger: Ledger,
    /// Of the project, with no overlay.
    digest: u64,
    _lock: fs::File,
}

impl Copy {
    /// Also returns how the project differs from the job's base.
    pub fn open(
        job: &ProofJob,
        bench: &Bench,
        progress: &mut dyn FnMut(ProofProgress),
    ) -> Result<(Self, BTreeMap<PathBuf, FileVersions>)> {
        let (root, copies) = (&job.git.root, job.cache.join("copies"));
        let folder = copies.join(digest(&[root.as_os_str().as_bytes()]));
        crate::base::files::create_private_folder(&folder.join("tree"))
            .with_context(|| format!("can't make a copy in {}", folder.display()))?;
        let (folder, lock) = (folder.canonicalize()?, take_turn(&folder, bench, progress)?);
        remove_unused(&copies);

        let (surveyed, committed) = thread::scope(|scope| {
            let committed = scope
                .spawn(|| if let Base::Commit(commit) = &job.base { job.git.files_of(commit) } else { Ok(Vec::new()) });
            let ledger: Ledger = fs::read(folder.join("ledger"))
                .ok()
                .and_then(|bytes| postcard::from_bytes(&bytes).ok())
                .unwrap_or_default();
            (
                sources::survey(root, &ledger.project, &job.cache).map(|surveyed| (surveyed, ledger.overlaid)),
                committed.join(),
            )
        });
        let ((project, nested), overlaid) = surveyed?;
        let differences = match &job.base {
            Base::Differences(differences) => differences.clone(),
            Base::Commit(commit) => {
                let committed = committed.ok().context("git could not be asked")??;
                let mut differences = sources::differences(root, Path::new(""), committed, &project, &nested)?;
                for inner in &nested {
                    let git = Git { root: root.join(inner) };
                    // A submodule's base is the commit that the base names for it.
                    let named = job.git.resolve(&format!("{commit}:{}", inner.display()));
                    let committed = git.files_of(&named.unwrap_or_else(|| git.head()))?;
                    differences.extend(sources::differences(root, inner, committed, &project, &nested)?);
                }
                differences
            }
        };
        let stage = CheckPlace::new(job, &folder, &project)?;
        let digest = project.iter().map(|(path, own)| share_of_digest(path, &own.version)).fold(0, u64::wrapping_add);
        Ok((Self { folder, stage, ledger: Ledger { project, overlaid }, digest, _lock: lock }, differences))
    }

    pub fn stage(&self) -> &CheckPlace {
        &self.stage
    }

    /// Without the ledger the next proof only takes longer.
    pub fn close(&self) {
        if let Ok(bytes) = postcard::to_stdvec(&self.ledger) {
            let _ = fs::write(self.folder.join("ledger"), bytes);
        }
    }

    /// Names the content of the project with this overlay.
    pub fn digest_with(&self, overlay: &Replacements) -> u64 {
        let mut digest = self.digest;
        for (path, version) in versions(overlay) {
            let replaced = self.ledger.project.get(path).map_or(0, |own| share_of_digest(path, &own.version));
            digest = digest.wrapping_sub(replaced).wrapping_add(version.map_or(0, |new| share_of_digest(path, &new)));
        }
        digest
    }

    /// Makes the copy hold exactly the project with this overlay, whatever an earlier check has done to it.
    pub fn arrange(&mut self, overlay: &Replacements) -> Result<()> {
        let (CheckPlace { copy: tree, root, .. }, wanted) = (&self.stage, versions(overlay));
        self.ledger.clear_out(&self.stage, &wanted)?;

        let missing = self.ledger.project.iter_mut().filter(|(_, own)| own.copied.is_none());
        let missing: Vec<_> = missing.filter(|(path, _)| !wanted.contains_key(path.as_os_str())).collect();
        let failure = |path: &OsStr| format!("can't copy {}", path.display());
        let stamps = in_parallel(&missing, |(path, _)| Some(write(&tree.join(path), &root.join(path), None)));
        for ((path, own), stamp) in missing.into_iter().zip(stamps) {
            own.copied = Some(stamp.with_context(|| failure(path))?);
        }
        for (path, version) in wanted {
            if let Some(version) = version.filter(|_| !self.ledger.overlaid.contains_key(path)) {
                let stamp = write(&tree.join(path), &root.join(path), overlay[Path::new(path)].as_ref());
                self.ledger.overlaid.insert(path.into(), (version, stamp.with_context(|| failure(path))?));
            }
        }
        Ok(())
    }
}

impl Ledger {
    /// Removes from the copy each file that is not as wanted, and forgets all that the copy doesn't hold.
    fn clear_out(&mut self, stage: &CheckPlace, overlay: &HashMap<&OsStr, Option<Version>>) -> Result<()> {
        let is_right = |path: &OsStr, stamp: SourceStamp| match (overlay.get(path), self.overlaid.get(path)) {
            (Some(Some(wanted)), Some((held, known))) => held == wanted && *known == stamp,
            (Some(_), _) => false,
            (None, _) => self.project.get(path).is_some_and(|own| own.copied == Some(stamp)),
        };
        let Weeded { kept, removed } = weed(&stage.copy, &stage.build_folder, &is_right)?;
        for path in removed {
            self.overlaid.remove(path.as_os_str());
            if let Some(own) = self.project.get_mut(path.as_os_str()) {
                own.copied = None;
            }
        }
        // A check can delete files too, and the build folder was not looked at.
        if self.overlaid.len() + self.project.values().filter(|own| own.copied.is_some()).count() > kept {
            let is_kept = |path: &Path| {
                stage.build_folder.as_ref().is_none_or(|spared| !path.starts_with(spared))
                    && stage.copy.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir())
            };
            self.overlaid.retain(|path, _| is_kept(path.as_ref()));
            for (path, own) in &mut self.project {
                own.copied.take_if(|_| !is_kept(path.as_ref()));
            }
        }
        Ok(())
    }
}

fn versions(overlay: &Replacements) -> HashMap<&OsStr, Option<Version>> {
    let version = |file: &FileContent| Version::of(&blob_digest(&file.bytes), file.mode);
    overlay.iter().map(|(path, file)| (path.as_os_str(), file.as_ref().map(version))).collect()
}

/// A tree's digest is the sum of these, so that an overlay changes it without a look at the other files.
fn share_of_digest(path: &OsStr, version: &Version) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path, version).hash(&mut hasher);
    hasher.finish()
}

/// Only one proof at a time has a project's copy.
fn take_turn(folder: &Path, bench: &Bench, progress: &mut dyn FnMut(ProofProgress)) -> Result<fs::File> {
    let (lock, mut has_waited) = (fs::File::create(folder.join("lock"))?, false);
    while let Err(obstacle) = lock.try_lock() {
        if let TryLockError::Error(error) = obstacle {
            return Err(error.into());
        }
        if !std::mem::replace(&mut has_waited, true) {
            progress(ProofProgress::WaitingForAnother);
        }
        bench.go_on()?;
        thread::sleep(Duration::from_millis(100));
    }
    Ok(lock)
}

fn remove_unused(copies: &Path) {
    for folder in entries(copies) {
        if written(&folder.join("lock")).is_some_and(|used| Utc::now() - used > UNUSED_COPY_STAYS) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Writes `file`, or else a copy of `original`.
fn write(path: &Path, original: &Path, file: Option<&FileContent>) -> std::io::Result<SourceStamp> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match file {
        Some(FileContent { mode: FileMode::Link, bytes }) => symlink(OsStr::from_bytes(bytes), path)?,
        Some(FileContent { mode, bytes }) => {
            fs::write(path, bytes)?;
            fs::set_permissions(path, Permissions::from_mode(mode.bits()))?;
        }
        None if original.is_symlink() => symlink(original.read_link()?, path)?,
        None => _ = fs::copy(original, path)?,
    }
    // The file clock ticks slowly. An exact time tells this write from the next, to crew and to build tools alike.
    if !path.is_symlink() {
        fs::File::open(path)?.set_modified(SystemTime::now())?;
    }
    Ok(SourceStamp::of(&path.symlink_metadata()?))
}
