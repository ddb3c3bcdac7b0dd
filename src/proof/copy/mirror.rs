//! A folder that can be put back to a planned state again and again, by writing only what differs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Replacements;
use super::relocation::Relocation;
use super::weeding::{WeededFiles, weed};
use crate::base::files::{is_real_folder, remove_folder};
use crate::base::log::OrLog;
use crate::base::parallel::in_parallel;
use crate::model::{FileMode, Time};
use crate::proof::Bench;
use crate::worktree::review::FileContent;
use crate::worktree::scanner::{FileStamp, list_folder};

/// The mirror's folder, in the copy's home.
pub const MIRROR: &str = "files";
/// A file that changed more recently than this could change again within one tick of the file clock.
const SETTLED_AFTER: TimeDelta = TimeDelta::milliseconds(50);
/// In bytes. A larger file is cloned or copied unread.
const LARGEST_RELOCATED: u64 = 1 << 20;
/// In bytes. A smaller file, once it is read, is quicker written than cloned.
const SMALLEST_CLONED: u64 = 16 << 10;
/// In bytes. Copying stops before it takes the last of the disk.
const SPACE_LEFT_FREE: u64 = 256 << 20;

enum FileOrigin {
    /// Its copy is dated now, so that build tools notice it.
    Project(PathBuf),
    /// Its copy keeps its date, which compiled Python goes by.
    Borrowed(PathBuf),
    Given(FileContent),
}

struct PlannedFile {
    origin: FileOrigin,
    /// Differs whenever the content may.
    key: u64,
}

impl PlannedFile {
    fn given(content: FileContent) -> Self {
        Self { key: hash_of((&content.bytes, content.mode.suffix())), origin: FileOrigin::Given(content) }
    }
}

/// `None` leaves a file out.
type PlannedReplacements = HashMap<OsString, Option<PlannedFile>>;

/// What the mirror is to hold. The first plan for a path stands.
pub struct MirrorPlan {
    home: PathBuf,
    folder: PathBuf,
    // The rest are below `folder`.
    tree: PathBuf,
    files: HashMap<OsString, PlannedFile>,
    folders: Vec<PathBuf>,
    began: Time,
    digest: u64,
}

impl MirrorPlan {
    /// `began` is a time before any file was looked at.
    pub fn new(home: &Path, tree: &Path, began: Time) -> Self {
        let folder = home.join(MIRROR);
        let tree = tree.strip_prefix(&folder).unwrap_or(tree).into();
        Self { home: home.into(), folder, tree, files: HashMap::new(), folders: Vec::new(), began, digest: 0 }
    }

    fn below(&self, place: &Path) -> PathBuf {
        place.strip_prefix(&self.folder).unwrap_or(place).components().collect()
    }

    fn add(&mut self, path: PathBuf, origin: FileOrigin, file: &Metadata) {
        let stamp = FileStamp::of(file);
        let is_settled = stamp.changed() < self.began - SETTLED_AFTER;
        let key = hash_of((stamp, (!is_settled).then_some(self.began)));
        self.files.entry(path.into()).or_insert(PlannedFile { origin, key });
    }

    pub fn add_folder(&mut self, place: &Path) {
        self.folders.push(self.below(place));
    }

    pub fn add_text(&mut self, place: &Path, bytes: Vec<u8>) {
        let file = PlannedFile::given(FileContent { mode: FileMode::Plain, bytes });
        self.files.entry(self.below(place).into()).or_insert(file);
    }

    pub fn add_project(&mut self, root: &Path, files: &[(PathBuf, Metadata)]) {
        self.files.reserve(files.len());
        for (path, file) in files {
            self.add(self.tree.join(path), FileOrigin::Project(root.join(path)), file);
        }
    }

    /// A file, or a folder with all that it holds but for tools' caches. If `original` is a link, it is followed.
    pub fn add_borrowed(&mut self, original: &Path, place: &Path) {
        let Ok(original) = original.canonicalize() else { return };
        let (place, mut level) = (self.below(place), vec![PathBuf::new()]);
        if let Some(file) = original.metadata().ok().filter(Metadata::is_file) {
            return self.add(place, FileOrigin::Borrowed(original), &file);
        }
        while !level.is_empty() {
            let folders = std::mem::take(&mut level);
            for (folder, listed) in folders.iter().zip(in_parallel(&folders, |folder| list_folder(&original, folder))) {
                self.folders.extend(listed.is_empty().then(|| place.join(folder)));
                for (path, file) in listed {
                    if file.is_dir() && !is_tools_cache(&original.join(&path)) {
                        level.push(path);
                    } else if file.is_file() || file.is_symlink() {
                        self.add(place.join(&path), FileOrigin::Borrowed(original.join(&path)), &file);
                    }
                }
            }
        }
    }

    /// The files that are yet to be written, where the ledger has only wanted ones.
    fn missing<'a>(
        &'a self,
        replacements: &'a PlannedReplacements,
        ledger: &MirrorLedger,
    ) -> Vec<(&'a OsString, &'a PlannedFile)> {
        let is_missing = |(path, _): &(&OsString, &PlannedFile)| !ledger.files.contains_key(*path);
        let replaced = replacements.iter().filter_map(|(path, file)| Some((path, file.as_ref()?)));
        let overruled = replacements.keys().filter(|path| self.files.contains_key(*path)).count();
        let wanted = self.files.len() - overruled + replaced.clone().count();
        let mut missing: Vec<_> = replaced.filter(is_missing).collect();
        // Between two trials that is usually all, which spares a look at every other file.
        if ledger.files.len() + missing.len() < wanted {
            missing.extend(self.files.iter().filter(|(path, _)| !replacements.contains_key(*path)).filter(is_missing));
        }
        missing
    }

    /// What is added after this is no part of the digest.
    pub fn seal_digest(&mut self) {
        self.digest = self.files.iter().map(|(path, file)| hash_of((path, file.key))).fold(0, u64::wrapping_add);
    }
}

fn is_tools_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_among_packages = folder.parent().is_some_and(|parent| parent.ends_with("node_modules"));
    (is_among_packages && (name.starts_with(".cache") || name.starts_with(".vite")))
        || (matches!(&*name, "target" | "copies") && folder.join("CACHEDIR.TAG").exists())
}

/// What the mirror holds. Without it, the next proof only takes longer.
#[derive(Default, Serialize, Deserialize)]
struct MirrorLedger {
    relocation: u64,
    files: HashMap<OsString, MirroredFile>,
}

impl MirrorLedger {
    fn keep_only(&mut self, WeededFiles { kept, removed }: &WeededFiles) {
        for path in removed {
            self.files.remove(path);
        }
        // The check has deleted some itself.
        if self.files.len() != kept.len() {
            let kept: HashSet<&OsString> = kept.iter().collect();
            self.files.retain(|path, _| kept.contains(path));
        }
    }
}

#[derive(Serialize, Deserialize)]
struct MirroredFile {
    /// That of the plan that it was written for.
    key: u64,
    stamp: FileStamp,
    is_relocated: bool,
}

pub struct Mirror {
    plan: MirrorPlan,
    relocation: Relocation,
    /// cargo's, whose builds stay from one run to the next.
    build_folder: Option<PathBuf>,
    ledger: MirrorLedger,
    /// Where the mirror may hold something else than the plan has, as after a trial that replaced files.
    off_plan: Vec<OsString>,
}

impl Mirror {
    pub fn open(plan: MirrorPlan, relocation: Relocation, build_folder: Option<PathBuf>) -> Self {
        let stored = fs::read(plan.home.join("ledger")).unwrap_or_default();
        let mut ledger: MirrorLedger = postcard::from_bytes(&stored).unwrap_or_default();
        if ledger.relocation != hash_of(relocation.moves()) {
            ledger = MirrorLedger { relocation: hash_of(relocation.moves()), files: HashMap::new() };
        }
        let is_planned = |path: &OsString, key: u64| plan.files.get(path).is_some_and(|planned| planned.key == key);
        let off_plan = ledger.files.iter().filter(|(path, held)| !is_planned(path, held.key));
        let off_plan = off_plan.map(|(path, _)| path.clone()).collect();
        let build_folder = build_folder.map(|folder| plan.below(&folder));
        Self { plan, relocation, build_folder, ledger, off_plan }
    }

    pub fn relocation(&self) -> &Relocation {
        &self.relocation
    }

    /// The digest is a sum, so that an overlay changes it without a look at the other files.
    pub fn digest_with(&self, overlay: &Replacements) -> u64 {
        let mut digest = self.plan.digest;
        for (path, new) in self.replacements(overlay) {
            let share = |file: Option<&PlannedFile>| file.map_or(0, |file| hash_of((&path, file.key)));
            digest = digest.wrapping_sub(share(self.plan.files.get(&path))).wrapping_add(share(new.as_ref()));
        }
        digest
    }

    fn replacements(&self, overlay: &Replacements) -> PlannedReplacements {
        let planned = |(path, file): (&PathBuf, &Option<FileContent>)| {
            (self.plan.tree.join(path).into(), file.clone().map(PlannedFile::given))
        };
        let mut replacements: HashMap<_, _> = overlay.iter().map(planned).collect();
        // A file or a link gives way where the overlay needs a folder.
        for (path, _) in overlay.iter().filter(|(_, file)| file.is_some()) {
            replacements.extend(path.ancestors().skip(1).map(|folder| (self.plan.tree.join(folder).into(), None)));
        }
        replacements
    }

    pub fn arrange(&mut self, overlay: &Replacements, bench: &Bench) -> Result<()> {
        let replacements = self.replacements(overlay);
        self.forget_unwanted(&replacements);
        let weeded = match self.clear_out() {
            Ok(weeded) => weeded,
            Err(error) => self.set_aside().context(error)?,
        };
        self.ledger.keep_only(&weeded);

        let missing = self.plan.missing(&replacements, &self.ledger);
        let parents = missing.iter().filter_map(|(path, _)| Path::new(path).parent());
        self.make_folders(parents.chain(self.plan.folders.iter().map(PathBuf::as_path)).collect())?;
        let written = in_parallel(&missing, |(path, file)| {
            bench.go_on()?;
            self.write(&self.plan.folder.join(path), file).with_context(|| format!("can't copy {}", path.display()))
        });
        for ((path, _), file) in missing.into_iter().zip(written) {
            self.ledger.files.extend(file?.map(|file| (path.clone(), file)));
        }
        Ok(())
    }

    /// The project's own files in which a path was changed.
    pub fn relocated_files(&self) -> impl Iterator<Item = PathBuf> {
        let relocated = self.ledger.files.iter().filter(|(_, file)| file.is_relocated).map(|(path, _)| path);
        let is_own = |path: &&OsString| {
            matches!(self.plan.files.get(*path), Some(PlannedFile { origin: FileOrigin::Project(_), .. }))
        };
        relocated.filter(is_own).map(|path| self.plan.folder.join(path))
    }

    fn forget_unwanted(&mut self, replacements: &PlannedReplacements) {
        let before = std::mem::replace(&mut self.off_plan, replacements.keys().cloned().collect());
        for path in before.iter().chain(&self.off_plan) {
            let wanted = replacements.get(path).map_or_else(|| self.plan.files.get(path), Option::as_ref);
            if self.ledger.files.get(path).map(|held| held.key) != wanted.map(|wanted| wanted.key) {
                self.ledger.files.remove(path);
            }
        }
    }

    /// Removes each file that is not as the ledger has it.
    fn clear_out(&self) -> Result<WeededFiles> {
        let is_right = |path: &OsStr, stamp| self.ledger.files.get(path).is_some_and(|held| held.stamp == stamp);
        let is_spared = |folder: &Path| {
            self.build_folder.as_ref().is_some_and(|build_folder| folder.starts_with(build_folder))
                && self.plan.folder.join(folder).join(".cargo-lock").exists()
        };
        fs::create_dir_all(&self.plan.folder)?;
        weed(&self.plan.folder, &is_spared, &is_right)
    }

    /// Begins anew where a check has left what can't be removed, as a container does that runs as root.
    fn set_aside(&self) -> io::Result<WeededFiles> {
        let aside = self.plan.home.join(format!("left-{}", Utc::now().timestamp_micros()));
        fs::rename(&self.plan.folder, &aside)?;
        remove_folder(&aside).or_log("remove all that a check left");
        fs::create_dir(&self.plan.folder).map(|()| WeededFiles::default())
    }

    /// A link is never taken for a folder, since what was written through it could land anywhere.
    fn make_folders(&self, folders: HashSet<&Path>) -> Result<()> {
        for folder in folders.into_iter().flat_map(Path::ancestors).collect::<BTreeSet<_>>() {
            let absolute = self.plan.folder.join(folder);
            if !is_real_folder(&absolute) {
                fs::create_dir(absolute).with_context(|| format!("can't make {} in the copy", folder.display()))?;
            }
        }
        Ok(())
    }

    /// `None` if the original has gone since it was listed.
    fn write(&self, place: &Path, planned: &PlannedFile) -> io::Result<Option<MirroredFile>> {
        // Where names ignore case, another file may have the place.
        if place.symlink_metadata().is_ok() {
            fs::remove_file(place)?;
        }
        let is_relocated = match &planned.origin {
            FileOrigin::Given(FileContent { mode: FileMode::Link, bytes }) => {
                self.link(place, OsStr::from_bytes(bytes).as_ref())
            }
            FileOrigin::Given(FileContent { mode, bytes }) => {
                let relocated = self.relocation.file(place, bytes);
                write_file(place, relocated.as_ref().unwrap_or(bytes), mode.bits(), SystemTime::now())
                    .map(|()| relocated.is_some())
            }
            FileOrigin::Project(original) => self.copy(original, place, false),
            FileOrigin::Borrowed(original) => self.copy(original, place, true),
        };
        let is_relocated = match is_relocated {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        Ok(Some(MirroredFile { key: planned.key, stamp: FileStamp::of(&place.symlink_metadata()?), is_relocated }))
    }

    /// Says whether it was relocated.
    fn link(&self, place: &Path, target: &Path) -> io::Result<bool> {
        let relocated = self.relocation.link_target(target);
        symlink(&relocated, place).map(|()| relocated != target)
    }

    /// Says whether it was relocated.
    fn copy(&self, original: &Path, place: &Path, keeps_date: bool) -> io::Result<bool> {
        let file = original.symlink_metadata()?;
        if file.is_symlink() {
            return self.link(place, &original.read_link()?);
        }
        let (mode, date) = (file.permissions().mode(), if keeps_date { file.modified()? } else { SystemTime::now() });
        if file.len() > LARGEST_RELOCATED {
            let disk = rustix::fs::statvfs(&self.plan.folder)?;
            if disk.f_bavail.saturating_mul(disk.f_frsize) < file.len() + SPACE_LEFT_FREE {
                return Err(io::ErrorKind::StorageFull.into());
            }
        } else {
            let bytes = fs::read(original)?;
            if let Some(relocated) = self.relocation.file(place, &bytes) {
                return write_file(place, &relocated, mode, SystemTime::now()).map(|()| true);
            }
            if file.len() < SMALLEST_CLONED {
                return write_file(place, &bytes, mode, date).map(|()| false);
            }
        }
        // This clones, where the file system can.
        fs::copy(original, place)?;
        fs::File::open(place)?.set_modified(date)?;
        Ok(false)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if let Some(bytes) = postcard::to_stdvec(&self.ledger).or_log("encode the copy's ledger") {
            fs::write(self.plan.home.join("ledger"), bytes).or_log("store the copy's ledger");
        }
    }
}

fn write_file(place: &Path, bytes: &[u8], mode: u32, date: SystemTime) -> io::Result<()> {
    let mut file = fs::File::create_new(place)?;
    io::Write::write_all(&mut file, bytes)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    // The file clock ticks slowly. An exact time tells this write from the next, to crew and to build tools alike.
    file.set_modified(date)
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
