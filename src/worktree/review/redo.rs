//! Works out how to take an undo back, file by file.
//!
//! No later change can stand in its way: where one overlaps, what the undo removed is put beside the file.

use std::path::{Path, PathBuf};

use super::history::{FileContent, Woven};
use super::plan::{FileRestoration, UndoError, UndoPlan};
use super::{Contents, Undo};
use crate::model::{Cause, Fact, FileChange, FileHistory, Omission, Team};

/// Takes the latest undo of which anything is left to take back in the files that `redo` is about.
pub(super) fn plan(team: &Team, contents: &dyn Contents, redo: &Undo) -> Result<UndoPlan, UndoError> {
    let mut without_files = None;
    for (number, what) in team.changes.standing_undos() {
        let mut plan = UndoPlan::new(redo, format!("the undo of {what}"));
        let mut is_whole = true;
        for (path, history) in team.changes.files() {
            let Some(undone) = standing_change(history, number) else { continue };
            if redo.of.is_about(path) {
                RedoneFile { team, contents, path, history, undone, number }.add_to(&mut plan);
            } else {
                is_whole = false;
            }
        }
        plan.conclusion = is_whole.then(|| Fact::Undone { number, what: plan.what.clone(), is_redo: true });
        if !plan.files.is_empty() {
            return Ok(plan);
        }
        without_files = without_files.or(Some(plan).filter(|plan| !plan.left_out.is_empty()));
    }
    without_files.ok_or(UndoError::NothingToRedo)
}

/// What an undo did to a file, unless that has been taken back.
fn standing_change(history: &FileHistory, number: u32) -> Option<&FileChange> {
    let by = |cause: Cause| history.on_disk.values().find(|change| change.cause.as_ref() == Some(&cause));
    by(Cause::Undo(number)).filter(|_| by(Cause::Redo(number)).is_none())
}

struct RedoneFile<'a> {
    team: &'a Team,
    contents: &'a dyn Contents,
    path: &'a Path,
    history: &'a FileHistory,
    undone: &'a FileChange,
    number: u32,
}

impl RedoneFile<'_> {
    fn add_to(&self, plan: &mut UndoPlan) {
        let causes = self.history.on_disk.values().filter_map(|change| change.cause.as_ref());
        plan.agents.extend(causes.flat_map(Cause::suspects).cloned());
        let restoration = self.in_place().or_else(|| self.beside(plan));
        plan.files.extend(restoration.map(|restoration| restoration.with_surroundings_of([self.undone].into_iter())));
    }

    /// `None` where later changes have taken the place of what the undo did.
    fn in_place(&self) -> Option<FileRestoration> {
        let is_followed = self.history.omission() != Some(Omission::Log);
        let woven = Woven::of(self.team, self.contents, self.path, self.history).ok().filter(|_| is_followed)?;
        let remainder = woven.weave.without(|step| woven.cause(step) == Cause::Undo(self.number), None);
        FileRestoration::of(self.team, self.path, &woven, &remainder, Cause::Redo(self.number)).ok()?
    }

    /// Puts what the file held before the undo under another name, unless its own is free.
    fn beside(&self, plan: &mut UndoPlan) -> Option<FileRestoration> {
        let shown = self.team.show_path(self.path);
        let now = self.history.version()?;
        if *now == self.undone.before {
            return None;
        }
        let content = match FileContent::get(self.contents, self.path, &self.undone.before) {
            Ok(Some(content)) => content,
            Ok(None) => return leave_out(plan, format!("{shown}: it has been changed since, so it stays")),
            Err(not_kept) => return leave_out(plan, format!("{shown}: {}", not_kept.reason())),
        };
        let place = if now.is_none() { self.path.into() } else { self.free_name()? };
        if place != self.path {
            let copy = self.team.show_path(&place);
            plan.left_out.push(format!("{shown} in place, since it has been changed: what it held goes to {copy}"));
        }
        FileRestoration::to_hold(self.team, &place, Some(content), Cause::Redo(self.number))
    }

    /// `None` if such a copy is there already.
    fn free_name(&self) -> Option<PathBuf> {
        let mut place = self.path.to_owned();
        loop {
            place.add_extension("before-undo");
            match self.team.changes.file(&place).and_then(FileHistory::version) {
                Some(held) if *held == self.undone.before => return None,
                Some(Some(_)) => {}
                None if self.team.changes.was_uncommitted(&place) => {}
                Some(None) | None => return Some(place),
            }
        }
    }
}

fn leave_out(plan: &mut UndoPlan, why: String) -> Option<FileRestoration> {
    plan.left_out.push(why);
    None
}
