//! The evidence in a report: criteria, failures, checks, counts and screenshots.

use super::counts::{self, Tallies};
use super::labels::{self, Listing};
use super::table::Columns;
use super::{Check, Criterion, Failure, Outcome, phrase, statement};
use crate::workflow::markdown::{Block, Line};
use crate::workflow::{paths, text};

#[derive(Default)]
pub struct Details {
    pub criteria: Vec<Criterion>,
    pub failures: Vec<Failure>,
    pub checks: Vec<Check>,
    pub screenshots: Vec<String>,
    pub tallies: Tallies,
    /// Whether a table of tests has one that didn't pass.
    pub has_failed_row: bool,
}

impl Details {
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Self {
        let mut reader = Reader::default();
        let mut pictures = Vec::new();
        for line in lines {
            let mentioned = paths::tokens(&line.text).chain(line.links.iter().map(String::as_str));
            pictures.extend(mentioned.filter(|path| is_picture(path)));
            reader.read(line);
        }
        Self { screenshots: paths::distinct(pictures), ..reader.details }
    }
}

fn is_picture(path: &str) -> bool {
    let is_format = |extension: &str| {
        ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    !path.contains("://")
        && path.rsplit_once('.').is_some_and(|(stem, extension)| !stem.is_empty() && is_format(extension))
}

#[derive(Default)]
struct Reader<'a> {
    details: Details,
    listing: Option<Listing>,
    /// The line that opened the listing.
    label: Option<&'a Line>,
    /// The kind and depth of the last entry, which deeper lines continue.
    entry: Option<(Listing, usize)>,
    /// Those of the last table.
    columns: Columns,
    has_heading: bool,
    /// The level of the heading that opened the topic being read. Counts under it are that topic's alone.
    topic: Option<u8>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: &'a Line) {
        if line.block == Block::Code {
            return self.read_code(line);
        }
        let (key, value) = line.field();
        if let Some(level) = line.heading_level() {
            let is_title =
                !std::mem::replace(&mut self.has_heading, true) && labels::is_title(&text::key(&line.text), level);
            let outer = self.topic.filter(|&topic| topic < level);
            self.topic = outer.or((!is_title && !labels::is_summary(&key)).then_some(level));
        }
        if line.block == Block::TableHead {
            self.columns = Columns::of(line);
        }
        let is_evidence = self.listing.is_some() || line.checked.is_some();
        self.details.tallies.read(
            line,
            self.columns.counts,
            self.topic.is_none() && (!is_evidence || labels::is_summary(&key) && key != "result"),
        );

        if line.is_table() {
            if line.block == Block::TableRow {
                self.read_row(self.columns, line);
            }
        } else if let Some(kind) = self.continued_by(line) {
            self.continue_entry(kind, line);
        } else if let Some(listing) = labels::listing(&key).filter(|_| line.checked.is_none()) {
            (self.listing, self.label, self.entry) = (Some(listing), Some(line), None);
            if listing != Listing::Criteria && !value.is_empty() {
                self.add(listing, value, line);
            }
        } else if self.listing == Some(Listing::Checks) && key == "result" {
            self.continue_entry(Listing::Checks, line);
        } else {
            if self.ends_listing(line, value) {
                (self.listing, self.entry) = (None, None);
            }
            self.read_entry(line);
        }
    }

    fn continued_by(&self, line: &Line) -> Option<Listing> {
        let (kind, depth) = self.entry?;
        let is_sublist = line.depth > depth && (depth > 0 || kind == Listing::Failures);
        let is_same_item = line.depth == depth && depth > 0 && line.block == Block::Text;
        let is_next_field =
            kind == Listing::Failures && line.heading_level().is_none() && is_failure_field(&line.field().0);
        ((is_sublist || is_same_item) && line.checked.is_none() || is_next_field).then_some(kind)
    }

    fn ends_listing(&self, line: &Line, value: &str) -> bool {
        let Some(label) = self.label else { return false };
        match line.block {
            Block::Heading(level) => {
                self.listing != Some(Listing::Failures) || label.heading_level().is_none_or(|opened| level <= opened)
            }
            Block::Item => label.block == Block::Item && line.depth <= label.depth,
            _ => {
                let (key, _) = line.field();
                let is_other_label =
                    matches!(key.as_str(), "note" | "notes" | "screenshot" | "screenshots" | "summary");
                is_other_label
                    || value.is_empty() && line.text.ends_with(':') && !line.text.starts_with('`')
                    || labels::rank(&key).is_some()
                    || !statement::on_tasks(&line.text).is_empty()
            }
        }
    }

    fn read_entry(&mut self, line: &Line) {
        let is_marked =
            line.checked.is_some() || box_mark(&line.text).is_some() || text::leading_mark(&line.text).is_some();
        let is_verdict = || {
            !statement::on_tasks(&line.text).is_empty()
                || statement::labelled(line).is_some()
                || phrase::stands_alone(&line.text)
                || counts::is_count(&line.text)
        };
        match self.listing {
            // Prose after a list is a closing remark, not one more entry.
            Some(Listing::Checks)
                if line.block == Block::Text
                    && !line.text.starts_with('`')
                    && text::split_remark(&line.text).1.is_empty() => {}
            Some(Listing::Failures) if line.block == Block::Text && self.entry.is_some_and(|(_, depth)| depth > 0) => {}
            Some(Listing::Criteria) if line.block != Block::Item && !is_marked => {}
            Some(listing) => self.add(listing, &line.text, line),
            None if is_marked && line.heading_level().is_none() && !is_verdict() => {
                self.add(Listing::Criteria, &line.text, line)
            }
            None => self.entry = None,
        }
    }

    fn add(&mut self, kind: Listing, entry: &str, line: &Line) {
        if text::is_none(entry) && !entry.contains('`') {
            return;
        }
        match kind {
            Listing::Criteria => self.details.criteria.push(criterion(entry, line.checked)),
            Listing::Failures => self.details.failures.push(failure(entry)),
            Listing::Checks => self.details.checks.extend(checks(entry)),
        }
        self.entry = Some((kind, line.depth));
    }

    fn continue_entry(&mut self, kind: Listing, line: &Line) {
        let Details { criteria, failures, checks, .. } = &mut self.details;
        match kind {
            Listing::Criteria => {
                if let Some(criterion) = criteria.last_mut() {
                    text::append(&mut criterion.evidence, " ", without_label(&line.text, "evidence"));
                }
            }
            Listing::Failures => {
                if let Some(failure) = failures.last_mut() {
                    failure.place = failure.place.take().or_else(|| paths::first_place(&line.text).map(str::to_owned));
                    text::append(&mut failure.text, "\n", &line.text);
                }
            }
            Listing::Checks => {
                if let Some(check) = checks.last_mut() {
                    text::append(&mut check.result, " ", without_label(&line.text, "result"));
                }
            }
        }
    }

    /// In a block of code under Checks, a command has a prompt before it or an arrow after it. The rest is output.
    fn read_code(&mut self, line: &Line) {
        let is_command = line.text.starts_with("$ ") || line.text.contains(" → ") || line.text.contains(" -> ");
        if self.listing == Some(Listing::Checks) && is_command {
            self.details.checks.extend(checks(&line.text));
        }
    }

    fn read_row(&mut self, columns: Columns, row: &Line) {
        let status = row.cell(columns.status);
        let met = is_met(status);
        self.details.has_failed_row |= met == Some(false);

        let worded = || row.cells.iter().map(String::as_str).filter(|cell| cell.contains(char::is_alphabetic));
        let named =
            |column: Option<usize>| column.map_or_else(|| worded().next().unwrap_or_default(), |_| row.cell(column));
        if columns.command.is_some() || self.listing == Some(Listing::Checks) {
            let result = row.cell(columns.output.or(columns.status)).to_owned();
            self.details.checks.push(Check { command: text::plain(named(columns.command)), result });
        } else if self.listing == Some(Listing::Failures) {
            self.details.failures.push(failure(&worded().collect::<Vec<_>>().join(" — ")));
        } else if columns.criterion.is_some() || self.listing == Some(Listing::Criteria) {
            let evidence = row.cell(columns.evidence).to_owned();
            self.details.criteria.push(Criterion { text: named(columns.criterion).to_owned(), evidence, met });
        }
    }
}

fn is_failure_field(key: &str) -> bool {
    matches!(key, "fault" | "expected" | "actual" | "repro" | "reproduce" | "to reproduce" | "how to reproduce")
}

fn without_label<'a>(text: &'a str, label: &str) -> &'a str {
    text::split_label(text).filter(|(found, _)| text::key(found) == label).map_or(text, |(_, value)| value)
}

fn is_met(status: &str) -> Option<bool> {
    match phrase::read(status).map(|phrase| phrase.outcome()) {
        Some(Outcome::Pass) => Some(true),
        Some(Outcome::Fail | Outcome::Blocked) => Some(false),
        Some(Outcome::Unknown) => None,
        None => match text::key(status).as_str() {
            "met" | "yes" | "ok" => Some(true),
            "not met" | "unmet" | "no" => Some(false),
            _ => text::leading_mark(status),
        },
    }
}

/// A box that Markdown doesn't know as one, such as `[✗]`, `[~]` or `[x]` outside a list, and what follows it.
fn box_mark(entry: &str) -> Option<(Option<bool>, &str)> {
    let (mark, rest) = entry.strip_prefix('[')?.split_once(']')?;
    match mark.trim() {
        "x" | "X" => Some((Some(true), rest)),
        "" => Some((Some(false), rest)),
        "~" | "-" | "?" | "!" => Some((None, rest)),
        mark => Some((Some(is_met(mark)?), rest)),
    }
}

fn criterion(entry: &str, checked: Option<bool>) -> Criterion {
    let (boxed, entry) = box_mark(entry).unwrap_or((checked, entry));
    let marked = text::leading_mark(entry);
    let entry = entry.trim_start_matches(|c: char| c == ' ' || !c.is_ascii() && !c.is_alphanumeric());
    let (name, evidence) = text::split_remark(entry);
    let is_status = |text: &&str| {
        phrase::is_emphatic(text)
            || text::leading_mark(text).is_some()
            || text::key(text::split_remark(text).0) == "not met"
    };
    let said = [name, evidence].into_iter().find(is_status).and_then(|status| is_met(text::split_remark(status).0));
    // A ticked box beside a FAIL means "checked", not "met".
    let met = [boxed, marked, said].into_iter().flatten().reduce(|one, other| one && other);
    Criterion { text: name.to_owned(), evidence: without_label(evidence, "evidence").to_owned(), met }
}

fn failure(entry: &str) -> Failure {
    let place = paths::first_place(entry);
    let splits = [text::split_remark(entry), entry.split_once(", ").unwrap_or_default()];
    let after_place = splits
        .into_iter()
        .find(|(before, after)| place.is_some_and(|place| text::plain(before) == place) && !after.is_empty());
    Failure { place: place.map(str::to_owned), text: after_place.map_or(entry, |(_, after)| after).to_owned() }
}

/// The checks on one line, which may list several: `` `npm test` → ok; `npm run lint` → ok ``.
fn checks(entry: &str) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();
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

fn check(entry: &str) -> Check {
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
    Check { command: command.trim_start_matches("$ ").trim().to_owned(), result: result.to_owned() }
}
