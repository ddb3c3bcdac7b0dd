//! One line of evidence: a criterion, a failure or a check.

use super::labels::{self, Rank};
use super::table::EvidenceColumns;
use super::{Criterion, Failure, Outcome, ReportedCheck, counts, phrase, statement};
use crate::formats::markdown::{Block, Line};
use crate::formats::{paths, text, wording};

/// `Sorting: FAIL`, `FAIL — sorting`, a heading `❌ Sorting`, a table's row that didn't pass, a critical finding, or
/// a word that something could not be checked.
pub fn is_failed_item(line: &Line, columns: EvidenceColumns) -> bool {
    // "A bad token: REJECTED" and "Injection: BLOCKED" are good news.
    let is_failure = |value: &str| {
        let status = text::split_remark(text::head(value, phrase::OPENING_BYTES)).0;
        let is_marked = phrase::is_emphatic(status) || line.block == Block::Item && phrase::stands_alone(status);
        let is_refusal = text::has_word(status, |word| matches!(word, "rejected" | "reject" | "blocked"));
        is_marked && !is_refusal && is_met(status) == Some(false) && !counts::is_count(value)
    };
    let is_bare_failure = |value: &str| is_failure(value) && phrase::stands_alone(value);
    let is_critical = |label: &str, value: &str| {
        line.text.starts_with("[CRITICAL] ") || text::key(label) == "critical" && !text::is_none(value)
    };
    let (label, value) = text::split_remark(&line.text);
    let says_so = match line.block {
        Block::TableHead => false,
        Block::TableRow if columns.status.is_some() => is_met(line.cell(columns.status)) == Some(false),
        Block::TableRow => line.cells.len() > 1 && line.cells.last().is_some_and(|last| is_bare_failure(last)),
        // `❌ Failed (0)` and `❌ Failures` head lists, which may be empty.
        Block::Heading(_) if text::leading_mark(label) == Some(false) => {
            labels::listing(&text::key(label)).is_none() && phrase::read(label).is_none() && !label.contains('0')
        }
        _ => is_failure(value) || is_bare_failure(label) && !text::is_none(value) || is_critical(label, value),
    };
    // A criterion has its box to show it. A line on a task, or on all of them, is weighed as a verdict.
    let is_told_elsewhere = || {
        line.checked.is_some()
            || !statement::on_tasks(&line.text).is_empty()
            || labels::rank(&text::key(label)) >= Some(Rank::Final) && line.depth <= 1
    };
    let is_excused =
        || wording::names_earlier_try(label) || wording::is_mended(&line.text) || wording::was_expected(value);
    !line.quoted && (says_so && !is_told_elsewhere() && !is_excused() || wording::admits_not_checking(&line.text))
}

pub fn without_label<'a>(text: &'a str, label: &str) -> &'a str {
    text::split_label(text).filter(|(found, _)| text::key(found) == label).map_or(text, |(_, value)| value)
}

pub fn is_met(status: &str) -> Option<bool> {
    match phrase::read(status).map(|phrase| phrase.outcome()) {
        Some(Outcome::Pass) => Some(true),
        Some(Outcome::Fail | Outcome::Blocked) => Some(false),
        Some(Outcome::Unknown) => phrase::falls_short(status).then_some(false),
        None => match text::key(status).as_str() {
            "met" | "yes" | "ok" => Some(true),
            "not met" | "unmet" | "no" => Some(false),
            _ => text::leading_mark(status),
        },
    }
}

/// A box that Markdown doesn't know as one, such as `[✗]`, `[~]` or `[x]` outside a list, and what follows it.
pub fn box_mark(entry: &str) -> Option<(Option<bool>, &str)> {
    let (mark, rest) = entry.strip_prefix('[')?.split_once(']')?;
    match mark.trim() {
        "x" | "X" => Some((Some(true), rest)),
        "" | "~" | "?" | "!" => Some((Some(false), rest)),
        "-" => Some((None, rest)),
        mark => Some((Some(is_met(mark)?), rest)),
    }
}

pub fn criterion(entry: &str, checked: Option<bool>) -> Criterion {
    let (boxed, entry) = box_mark(entry).unwrap_or((checked, entry));
    let marked = text::leading_mark(entry);
    let entry = entry.trim_start_matches(|c: char| c == ' ' || !c.is_ascii() && !c.is_alphanumeric());
    let (name, evidence) = text::split_remark(entry);
    let is_status = |text: &&str| {
        phrase::is_emphatic(text)
            || phrase::falls_short(text) && phrase::stands_alone(text::split_remark(text).0)
            || text::leading_mark(text).is_some()
            || text::key(text::split_remark(text).0) == "not met"
    };
    let said = [name, evidence].into_iter().find(is_status).and_then(|status| is_met(text::split_remark(status).0));
    // A ticked box beside a FAIL means "checked", not "met".
    let met = [boxed, marked, said].into_iter().flatten().reduce(|one, other| one && other);
    Criterion { text: name.to_owned(), evidence: without_label(evidence, "evidence").to_owned(), met }
}

pub fn failure(entry: &str) -> Failure {
    let place = paths::first_place(entry);
    let splits = [text::split_remark(entry), entry.split_once(", ").unwrap_or_default()];
    let after_place = splits
        .into_iter()
        .find(|(before, after)| place.is_some_and(|place| text::plain(before) == place) && !after.is_empty());
    Failure { place: place.map(str::to_owned), text: after_place.map_or(entry, |(_, after)| after).to_owned() }
}

/// The checks on one line, which may list several: `` `npm test` → ok; `npm run lint` → ok ``.
pub fn checks(entry: &str) -> Vec<ReportedCheck> {
    let mut checks: Vec<ReportedCheck> = Vec::new();
    for piece in text::pieces(entry, &["; ", ", "]) {
        let starts_another = piece.starts_with('`')
            && (!piece.ends_with('`') || checks.last().is_some_and(|last| last.result.is_empty()))
            || piece.contains(" → ")
            || piece.contains(" -> ");
        match checks.last_mut().filter(|_| !starts_another) {
            Some(last) => text::append(&mut last.result, ", ", piece),
            None => checks.push(check(piece)),
        }
    }
    checks
}

fn check(entry: &str) -> ReportedCheck {
    let entry = entry.trim_start_matches(|c: char| matches!(c, ' ' | '$') || !c.is_ascii() && !c.is_alphanumeric());
    let (named, remark) = text::split_remark(entry);
    // In "Tests: `npm test` → ok" the command is the code; in "npm test → `ok`" it is not.
    let is_name_only = text::words(named).count() == 1 && !named.contains('`') && remark.starts_with('`');
    let span = entry.split_once('`').and_then(|(_, rest)| rest.split_once('`'));
    let (command, result) = match span {
        Some((command, rest)) if named.contains('`') || is_name_only && !rest.is_empty() => (
            command,
            text::after_separator(rest.trim_start_matches([' ', ')', '-', '=']).trim_start_matches(['>', '⇒'])),
        ),
        _ if remark.is_empty() && named.ends_with(')') => {
            named.rsplit_once(" (").map_or((named, ""), |(command, aside)| (command, aside.trim_end_matches(')')))
        }
        _ => (named, remark),
    };
    ReportedCheck { command: command.trim_start_matches("$ ").trim().to_owned(), result: result.to_owned() }
}
