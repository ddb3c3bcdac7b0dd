//! The report's parts on what changed.

use std::collections::HashMap;
use std::path::Path;

use super::RunReport;
use super::markdown::Room;
use crate::base::text::plural;
use crate::cli::output::sections;
use crate::evidence::Goal;
use crate::model::{Cause, FindingKind, Team, Version};
use crate::worktree::review::{FileSummary, Listing, Mark};

/// Work that was merged from a worktree is listed as the project's file, by the agents who wrote it there.
pub(super) fn once_each(team: &Team, mut listing: Listing) -> Listing {
    let name = |file: &FileSummary| team.place(&file.path).map(|place| place.path);
    let is_copy = |file: &FileSummary| team.place(&file.path).is_some_and(|place| place.worktree.is_some());
    let (copies, mut files): (Vec<_>, Vec<_>) = listing.files.into_iter().partition(is_copy);
    let mut unmerged = Vec::new();
    for copy in copies {
        let causes = team.changes.file(&copy.path).into_iter().flat_map(|history| history.on_disk.values());
        let writers: Vec<&Cause> = causes
            .filter_map(|change| change.cause.as_ref())
            .filter(|cause| matches!(cause, Cause::Agent(_)))
            .collect();
        let Some(file) = files.iter_mut().find(|file| name(file) == name(&copy)) else {
            unmerged.extend((!writers.is_empty() && copy.path.exists()).then_some(copy));
            continue;
        };
        for writer in writers {
            if file.authors.iter().all(|(known, ..)| known != writer) {
                match file.authors.iter_mut().find(|(cause, ..)| *cause == Cause::Git) {
                    Some((merge, ..)) => merge.clone_from(writer),
                    None => file.authors.push((writer.clone(), 0, 0)),
                }
            }
        }
        let marks: Vec<Mark> = copy.marks.into_iter().filter(|mark| !file.marks.contains(mark)).collect();
        file.marks.extend(marks);
    }
    listing.files = [files, unmerged].concat();
    listing
}

/// Takes out the files that no agent may have touched, as they can be private, and returns how many they are. A change
/// to a test that was there before stays, since it bears on the evidence.
pub(super) fn take_out_others(team: &Team, listing: &mut Listing) -> usize {
    let is_others = |file: &mut FileSummary| {
        let first = team.changes.file(&file.path).and_then(|history| history.on_disk.values().next());
        let is_test = file.marks.iter().any(|mark| matches!(mark, Mark::Test | Mark::RunsTests));
        let is_by_others = |(cause, ..): &(Cause, _, _)| matches!(cause, Cause::Outside | Cause::Git);
        file.authors.iter().all(is_by_others) && first.is_some_and(|first| !is_test || first.before.is_none())
    };
    listing.files.extract_if(.., is_others).count()
}

impl RunReport<'_> {
    pub(super) fn files(&self, room: Room) -> String {
        let files = &self.changes.files;
        let others = match self.others_files {
            0 => String::new(),
            count => format!("Not listed: {} that only someone else changed.", plural(count, "file")),
        };
        if files.is_empty() {
            return others;
        }
        let moves = self.moves();
        let is_moved = |file: &FileSummary| moves.iter().any(|(from, to)| file.path == *from || file.path == *to);
        let listed: Vec<&FileSummary> =
            files.iter().filter(|file| moves.iter().all(|(from, _)| file.path != *from)).collect();
        let rows = listed.iter().map(|&file| {
            let authors: Vec<String> = file.authors.iter().map(|(cause, ..)| self.team.cause_in_words(cause)).collect();
            let (fate, lines) = match moves.iter().find(|(_, to)| file.path == *to) {
                Some((from, _)) => {
                    (Some(format!("moved from {}", room.text(&self.team.show_path(from)))), String::new())
                }
                None if file.authors.iter().all(|(_, more, fewer)| more + fewer == 0) => {
                    (self.fate(file).map(Into::into), "not counted".into())
                }
                None => (self.fate(file).map(Into::into), lines([file])),
            };
            let remarks: Vec<String> =
                fate.into_iter().chain(file.marks.iter().map(|mark| mark.words().into())).collect();
            [room.text(&self.team.show_path(&file.path)), lines, room.text(&authors.join(", ")), remarks.join(", ")]
        });
        let total =
            format!("{}, {}.", plural(listed.len(), "file"), lines(files.iter().filter(|file| !is_moved(file))));
        sections([total, room.table(["File", "Lines", "By", "Remarks"], rows), others])
    }

    /// The changed files that are tests or that run them, and what crew's trials found of the old tests.
    pub(super) fn tests(&self, room: Room) -> String {
        let is_test = |file: &&FileSummary| file.marks.iter().any(|mark| matches!(mark, Mark::Test | Mark::RunsTests));
        let mut files: Vec<&FileSummary> = self.changes.files.iter().filter(is_test).collect();
        // A new test can weaken nothing.
        files.sort_by_key(|file| matches!(self.versions(file), Some((None, Some(_)))));
        let files = files.into_iter().map(|file| {
            let part = if file.marks.contains(&Mark::RunsTests) { "; it runs the tests" } else { "" };
            let (path, fate) = (room.code(&self.team.show_path(&file.path)), self.fate(file).unwrap_or("changed"));
            format!("{path}: {fate}, {}{part}", lines([file]))
        });
        let proofs = self.goals.iter().flat_map(Goal::latest_of_each).filter_map(|verdict| verdict.proof());
        let findings = proofs
            .flat_map(|proof| &proof.findings)
            .filter(|finding| {
                matches!(finding.kind, FindingKind::OldTestsFail | FindingKind::FewerTests | FindingKind::WeakerTests)
            })
            .map(|finding| format!("**Doubt:** {}", room.text(&finding.to_string())));
        room.list(findings.chain(files))
    }

    /// What a file held before the first change to it, and after the last.
    fn versions(&self, file: &FileSummary) -> Option<(Option<&Version>, Option<&Version>)> {
        let changes = &self.part.changes.file(&file.path)?.on_disk;
        let before = self.part.changes.base_of(&file.path).unwrap_or(&changes.first_key_value()?.1.before);
        Some((before.as_ref(), changes.last_key_value()?.1.after.as_ref()))
    }

    fn fate(&self, file: &FileSummary) -> Option<&'static str> {
        match self.versions(file)? {
            (None, Some(_)) => Some("new"),
            (Some(_), None) => Some("deleted"),
            _ => None,
        }
    }

    /// Each deleted file whose very content is in a new one, with that.
    fn moves(&self) -> Vec<(&Path, &Path)> {
        let (mut deleted, mut new) = (HashMap::new(), Vec::new());
        for file in &self.changes.files {
            match self.versions(file) {
                Some((Some(before), None)) => _ = deleted.insert(before, file.path.as_path()),
                Some((None, Some(after))) => new.push((after, file.path.as_path())),
                _ => {}
            }
        }
        new.into_iter().filter_map(|(content, to)| Some((deleted.remove(content)?, to))).collect()
    }
}

fn lines<'a>(files: impl IntoIterator<Item = &'a FileSummary>) -> String {
    let (mut added, mut removed) = (0, 0);
    for (_, more, fewer) in files.into_iter().flat_map(|file| &file.authors) {
        added += more;
        removed += fewer;
    }
    format!("+{added} -{removed}")
}
