//! Carries an undo out on the working tree.
//!
//! What each file held, and what is to be done, is written to the run's folder first. So an undo that is cut off at
//! any point can be recognised and taken back.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;

use super::access::{access_of, give_to_owner, make_folders, surroundings_on_disk};
use super::objects::{Objects, read_path};
use super::review::{FileRestoration, UndoError, UndoPlan};
use crate::base::files::{files_below, is_real_folder, replace_file};
use crate::base::log::OrLog;
use crate::model::{Event, Fact, FileChange, FileMode, Team, Version};

/// What a file is called beside its place, until it is whole.
const UNFINISHED: &str = ".crew-undo";

/// Carries out the undos of one run.
#[derive(Debug, Clone)]
pub struct Restorer {
    pub store: Objects,
    /// The file that says what the last undo set out to do.
    pub intent: PathBuf,
}

/// What came of an undo. One that failed half-way has events too.
pub struct Undone {
    pub events: Vec<Event>,
    pub outcome: Result<(), UndoError>,
}

impl Restorer {
    pub fn carry_out(&self, plan: &UndoPlan) -> Undone {
        let intent = match self.prepare(plan) {
            Ok(intent) => intent,
            Err(error) => return Undone { events: Vec::new(), outcome: Err(UndoError::NotBegun(error)) },
        };
        // A file may have to give way to a folder, or a folder to a file.
        let (removals, writes): (Vec<_>, Vec<_>) = plan.files.iter().partition(|file| file.change.after.is_none());
        let outcome = removals.iter().copied().try_for_each(remove);
        remove_new_folders(&removals);
        let outcome = outcome.and_then(|()| writes.into_iter().try_for_each(put_back));
        let events = carried_out(intent);
        let failure = if events.is_empty() { UndoError::NotBegun } else { UndoError::HalfDone };
        Undone { events, outcome: outcome.map_err(failure) }
    }

    /// What was done of an undo that was cut off before it reached the journal.
    pub fn recover(&self, team: &Team) -> Vec<Event> {
        let intent: Vec<Event> =
            fs::read(&self.intent).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let is_in_journal = |event: &Event| {
            let Fact::Changed { root, path, .. } = &event.fact else { return false };
            team.changes.file(&root.join(path)).is_some_and(|history| history.on_disk.contains_key(&event.at))
        };
        if intent.iter().any(is_in_journal) { Vec::new() } else { carried_out(intent) }
    }

    /// Checks every file, stores both of its versions, and writes down what is about to happen.
    fn prepare(&self, plan: &UndoPlan) -> Result<Vec<Event>> {
        if let Some(obstacle) = plan.obstacle() {
            bail!(obstacle);
        }
        let removed =
            plan.files.iter().filter(|file| file.change.after.is_none()).map(FileRestoration::place).collect();
        let mut facts = Vec::new();
        for file in &plan.files {
            if let Some((version, bytes)) = check(file, &removed)? {
                self.keep(&version, &bytes.unwrap_or_default())?;
            }
            if let Some(version) = &file.change.after {
                self.keep(version, &file.bytes)?;
            }
            let surroundings = surroundings_on_disk(&file.root, &file.path).if_any();
            let change = FileChange { surroundings, ..file.change.clone() };
            facts.push(Fact::Changed { root: file.root.clone(), path: file.path.clone(), change });
        }
        facts.extend(plan.conclusion.clone());
        let now = Utc::now();
        let intent: Vec<Event> = facts.into_iter().map(|fact| fact.at(now)).collect();
        replace_file(&self.intent, &serde_json::to_vec(&intent)?)?.sync_all()?;
        Ok(intent)
    }

    fn keep(&self, version: &Version, bytes: &[u8]) -> Result<()> {
        let digest = version.digest().context("a file is too large to keep")?;
        self.store.put(digest, bytes).context("can't keep a copy in the run's folder")
    }
}

/// Those of an undo's events that the working tree bears out.
fn carried_out(mut events: Vec<Event>) -> Vec<Event> {
    let planned = events.len();
    events.retain(|event| {
        let Fact::Changed { root, path, change } = &event.fact else { return true };
        remove_unfinished(&root.join(path));
        read_path(&root.join(path)).map(|(version, _)| version) == change.after
    });
    if !events.iter().any(|event| matches!(event.fact, Fact::Changed { .. })) {
        return Vec::new();
    }
    // The rest of a redo that was cut off can still be done.
    if events.len() < planned {
        events.retain(|event| !matches!(event.fact, Fact::Undone { is_redo: true, .. }));
    }
    events
}

fn remove_unfinished(path: &Path) {
    let unfinished = path.with_file_name(UNFINISHED);
    if unfinished.symlink_metadata().is_ok() {
        fs::remove_file(unfinished).or_log("remove an unfinished file");
    }
}

/// Returns what the file holds, if that is as planned and nothing but the `removed` files is in its way.
fn check(file: &FileRestoration, removed: &HashSet<PathBuf>) -> Result<Option<(Version, Option<Vec<u8>>)>> {
    let (path, shown) = (file.place(), file.path.display());
    let mut above = path.ancestors().skip(1).take_while(|folder| *folder != file.root);
    let in_the_way = above.find(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir()));
    if let Some(in_the_way) = in_the_way {
        ensure!(removed.contains(in_the_way), "{} is no longer a folder", in_the_way.display());
    }
    let holds_others = is_real_folder(&path) && files_below(&path).iter().any(|below| !removed.contains(below));
    ensure!(!holds_others, "{shown} is now a folder with other files in it");
    let found = read_path(&path).filter(|_| in_the_way.is_none());
    ensure!(
        found.as_ref().map(|(version, _)| version) == file.change.before.as_ref(),
        "{shown} has changed since the preview"
    );
    Ok(found)
}

fn remove(file: &FileRestoration) -> Result<()> {
    check(file, &HashSet::new())?;
    fs::remove_file(file.place()).with_context(|| format!("can't remove {}", file.path.display()))
}

/// The folders that were made for these files go with them, unless they hold something else.
fn remove_new_folders(files: &[&FileRestoration]) {
    let mut folders = BTreeSet::new();
    for file in files {
        let Some(top) = &file.surroundings.new_folder else { continue };
        let made = file.path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        folders.extend(made.map(|folder| file.root.join(folder)));
    }
    for folder in folders.iter().rev() {
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            fs::remove_dir(folder).or_log("remove an empty folder");
        }
    }
}

fn put_back(file: &FileRestoration) -> Result<()> {
    let written = write(file);
    remove_unfinished(&file.place());
    written.with_context(|| format!("can't write {}", file.path.display()))
}

fn write(file: &FileRestoration) -> Result<()> {
    let (path, mode) = (file.place(), file.change.after.as_ref().map_or(FileMode::Plain, Version::mode));
    let unfinished = path.with_file_name(UNFINISHED);
    make_folders(&file.root, &file.path, &file.surroundings)?;
    let present = path.symlink_metadata().ok().filter(Metadata::is_file);
    let is_copy_faithful = match mode {
        FileMode::Link => symlink(OsStr::from_bytes(&file.bytes), &unfinished).map(|()| true)?,
        _ => write_beside(file, &unfinished, mode, present.as_ref())?,
    };
    check(file, &HashSet::new())?;
    if present.is_some() && !is_copy_faithful {
        return Ok(fs::write(&path, &file.bytes)?);
    }
    if is_real_folder(&path) {
        fs::remove_dir_all(&path)?;
    }
    Ok(fs::rename(&unfinished, &path)?)
}

/// Says whether the new file can stand in for the `present` one, which it can't if only root could give it its owner.
fn write_beside(
    file: &FileRestoration,
    unfinished: &Path,
    mode: FileMode,
    present: Option<&Metadata>,
) -> io::Result<bool> {
    let known = file.surroundings.file.or(present.map(access_of));
    let mut copy: File = OpenOptions::new().write(true).create_new(true).mode(0o600).open(unfinished)?;
    copy.write_all(&file.bytes)?;
    let owner = known.unwrap_or(access_of(&file.root.metadata()?));
    let has_owner = give_to_owner(&copy, owner).is_ok();
    let bits = match mode {
        FileMode::Permissions(bits) => bits,
        // A version doesn't tell whether the group may write.
        _ => mode.bits() | known.map_or(0, |access| access.mode & 0o020),
    };
    copy.set_permissions(Permissions::from_mode(bits))?;
    Ok(has_owner || present.is_none_or(|present| present.mode() & 0o7777 != bits))
}
