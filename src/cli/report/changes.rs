//! The report's parts on what changed.

use super::Report;
use super::markdown::Room;
use crate::cli::output::sections;
use crate::review::{FileSummary, Mark};
use crate::team::{FindingKind, Request};
use crate::text::plural;

impl Report<'_> {
    pub(super) fn files(&self, room: Room) -> String {
        let files = &self.changes.files;
        if files.is_empty() {
            return String::new();
        }
        let rows = files.iter().map(|file| {
            let authors: Vec<String> = file.authors.iter().map(|(cause, ..)| self.team.cause_in_words(cause)).collect();
            let remarks: Vec<&str> = self.fate(file).into_iter().chain(file.marks.iter().map(Mark::words)).collect();
            [
                room.text(&self.team.show_path(&file.path)),
                lines([file]),
                room.text(&authors.join(", ")),
                remarks.join(", "),
            ]
        });
        let total = format!("{}, {}.", plural(files.len(), "file"), lines(files));
        sections([total, room.table(["File", "Lines", "By", "Remarks"], rows)])
    }

    /// The changed files that are tests or that run them, and what crew's trials found of the old tests.
    pub(super) fn tests(&self, room: Room) -> String {
        let is_test = |file: &&FileSummary| file.marks.iter().any(|mark| matches!(mark, Mark::Test | Mark::RunsTests));
        let mut files: Vec<&FileSummary> = self.changes.files.iter().filter(is_test).collect();
        // A new test can weaken nothing.
        files.sort_by_key(|file| self.fate(file) == Some("new"));
        let files = files.into_iter().map(|file| {
            let part = if file.marks.contains(&Mark::RunsTests) { "; it runs the tests" } else { "" };
            let (path, fate) = (room.code(&self.team.show_path(&file.path)), self.fate(file).unwrap_or("changed"));
            format!("{path}: {fate}, {}{part}", lines([file]))
        });
        let proofs = self.requests.iter().flat_map(Request::latest_of_each).filter_map(|verdict| verdict.proof());
        let findings = proofs
            .flat_map(|proof| &proof.findings)
            .filter(|finding| matches!(finding.kind, FindingKind::OldTestsFail | FindingKind::FewerTests))
            .map(|finding| format!("**Doubt:** {}", room.text(&finding.to_string())));
        room.list(findings.chain(files))
    }

    fn fate(&self, file: &FileSummary) -> Option<&'static str> {
        let changes = &self.part.changes.file(&file.path)?.on_disk;
        match (&changes.first_key_value()?.1.before, &changes.last_key_value()?.1.after) {
            (None, Some(_)) => Some("new"),
            (Some(_), None) => Some("deleted"),
            _ => None,
        }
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
