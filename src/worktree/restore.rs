//! Carries an undo out on the working tree. This is the only place where crew changes the user's files.
//!
//! What each file held, and what is to be done, is written to the run's folder first. So an undo that is cut off at
//! any point can be recognised and taken back.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;

use super::objects::{Objects, read_path};
use crate::base::files::{files_below, is_real_folder};
use crate::model::{Event, Fact, FileMode, Team, Version};
use crate::run::journal::Run;
use crate::worktree::review::{Restoration, UndoPlan};

/// What a file is called beside its place, until it is whole.
const UNFINISHED: &str = ".crew-undo";

/// What came of an undo. If it failed half-way, it has both.
pub struct Undone {
    pub events: Vec<Event>,
    pub fault: Option<String>,
}

pub fn carry_out(plan: &UndoPlan, run: &Run) -> Undone {
    let intent = match prepare(plan, run) {
        Ok(intent) => intent,
        Err(error) => return Undone { events: Vec::new(), fault: Some(format!("nothing was changed: {error:#}")) },
    };
    // A file may have to give way to a folder, or a folder to a file.
    let (removals, writes): (Vec<_>, Vec<_>) = plan.files.iter().partition(|file| file.change.after.is_none());
    let outcome = removals.into_iter().chain(writes).try_for_each(restore);
    let events = carried_out(intent);
    let rest =
        if events.is_empty() { "nothing was changed" } else { "`crew undo --redo` takes back the part that was done" };
    Undone { events, fault: outcome.err().map(|error| format!("{error:#}; {rest}")) }
}

/// What was done of an undo that was cut off before it reached the journal.
pub fn recover(run: &Run, team: &Team) -> Vec<Event> {
    let intent: Vec<Event> =
        fs::read(run.undo_intent()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    match intent.last() {
        Some(Event { fact: Fact::Undone { number, is_redo, .. }, .. }) if !team.changes.has_undo(*number, *is_redo) => {
            carried_out(intent)
        }
        _ => Vec::new(),
    }
}

/// Those of an undo's events that the working tree bears out.
fn carried_out(mut events: Vec<Event>) -> Vec<Event> {
    events.retain(|event| {
        let Fact::Changed { root, path, change } = &event.fact else { return true };
        let _ = fs::remove_file(root.join(path).with_file_name(UNFINISHED));
        version_at(&root.join(path)) == change.after
    });
    if events.len() > 1 { events } else { Vec::new() }
}

fn version_at(path: &Path) -> Option<Version> {
    read_path(path).map(|(version, _)| version)
}

/// Checks every file, stores both of its versions, and writes down what is about to happen.
fn prepare(plan: &UndoPlan, run: &Run) -> Result<Vec<Event>> {
    if let Some(obstacle) = plan.obstacle() {
        bail!(obstacle);
    }
    let store = Objects(run.objects());
    let removed: HashSet<PathBuf> = plan.files.iter().filter(|file| file.change.after.is_none()).map(place).collect();
    for file in &plan.files {
        let (before, bytes) = check(file, &removed)?.unzip();
        for (version, bytes) in
            before.iter().zip(bytes.flatten().as_ref()).chain(file.change.after.iter().zip(Some(&file.bytes)))
        {
            store
                .put(version.digest().context("it is too large")?, bytes)
                .context("can't keep a copy in the run's folder")?;
        }
    }
    let changes = plan.files.iter().map(|file| Fact::Changed {
        root: file.root.clone(),
        path: file.path.clone(),
        change: file.change.clone(),
    });
    let (undone, now) =
        (Fact::Undone { number: plan.number, what: plan.what.clone(), is_redo: plan.is_redo }, Utc::now());
    let intent: Vec<Event> = changes.chain([undone]).map(|fact| fact.at(now)).collect();
    let mut note = tempfile::NamedTempFile::new_in(run.folder())?;
    note.write_all(&serde_json::to_vec(&intent)?)?;
    note.persist(run.undo_intent())?.sync_all()?;
    Ok(intent)
}

fn place(file: &Restoration) -> PathBuf {
    file.root.join(&file.path)
}

/// Returns what the file holds, if that is as planned and nothing but the `removed` files is in its way.
fn check(file: &Restoration, removed: &HashSet<PathBuf>) -> Result<Option<(Version, Option<Vec<u8>>)>> {
    let (path, shown) = (place(file), file.path.display());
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

fn restore(file: &Restoration) -> Result<()> {
    let (path, shown) = (place(file), file.path.display());
    let check = || check(file, &HashSet::new());
    let Some(version) = &file.change.after else {
        check()?;
        fs::remove_file(&path).with_context(|| format!("can't remove {shown}"))?;
        // Only those that are empty go.
        let _ = path.ancestors().skip(1).take_while(|folder| *folder != file.root).try_for_each(fs::remove_dir);
        return Ok(());
    };
    let unfinished = path.with_file_name(UNFINISHED);
    let written = write(&unfinished, &path, version.mode(), &file.bytes).and_then(|()| {
        check()?;
        if is_real_folder(&path) {
            fs::remove_dir_all(&path)?;
        }
        Ok(fs::rename(&unfinished, &path)?)
    });
    let _ = fs::remove_file(unfinished);
    written.with_context(|| format!("can't write {shown}"))
}

fn write(unfinished: &Path, path: &Path, mode: FileMode, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    // A version doesn't tell whether the group may write, so that is left as it is.
    let group = path.symlink_metadata().ok().filter(|file| file.is_file()).map_or(0, |file| file.mode() & 0o020);
    let bits = match mode {
        FileMode::Link => return Ok(symlink(OsStr::from_bytes(bytes), unfinished)?),
        FileMode::Plain | FileMode::Program => mode.bits() | group,
        FileMode::Permissions(bits) => bits,
    };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(unfinished)?;
    file.write_all(bytes)?;
    Ok(file.set_permissions(Permissions::from_mode(bits))?)
}
