//! Gathers the evidence in a report: criteria, failures, checks and counts.

use super::counts::{self, Tallies};
use super::entries::{box_mark, checks, criterion, failure, is_failed_item, is_met, without_label};
use super::labels::{self, EvidenceList};
use super::table::EvidenceColumns;
use super::{Criterion, Failure, MAX_CHECKS, ReportedCheck, phrase, statement};
use crate::formats::markdown::{Block, Line};
use crate::formats::{paths, text};

/// A longer line of code is output, and no command that a transcript keeps.
const MAX_COMMAND_BYTES: usize = 4 * 1024;

#[derive(Default)]
pub struct Details {
    pub criteria: Vec<Criterion>,
    pub failures: Vec<Failure>,
    pub checks: Vec<ReportedCheck>,
    pub tallies: Tallies,
    /// The first test, row or section that didn't pass, of those that are no criterion.
    failed_item: Option<String>,
}

impl Details {
    /// What stands under the heading of a round before `last_round` is left out.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a Line>, last_round: Option<u32>) -> Self {
        let mut reader = DetailsReader { last_round, ..DetailsReader::default() };
        lines.into_iter().for_each(|line| reader.read(line));
        reader.details
    }

    /// A failure that shows outside the lists of failures and checks.
    pub fn trouble(&self) -> Option<String> {
        let item = self.failed_item.as_ref().map(|item| format!("it says \"{item}\""));
        item.or_else(|| self.tallies.most_failed().map(|failed| format!("it counts {failed} failed")))
    }
}

#[derive(Default)]
struct DetailsReader<'a> {
    details: Details,
    listing: Option<EvidenceList>,
    /// The line that opened the listing.
    label: Option<&'a Line>,
    /// The kind and depth of the last entry, which deeper lines continue.
    entry: Option<(EvidenceList, usize)>,
    /// Those of the last table.
    columns: EvidenceColumns,
    has_heading: bool,
    /// The level of the heading that opened the topic being read. Counts under it are that topic's alone.
    topic: Option<u8>,
    /// The level of the heading that opened a section about the past, or a template.
    aside: Option<u8>,
    /// The round whose verdict counts, and the level of the heading that opened an earlier one.
    last_round: Option<u32>,
    earlier_round: Option<u8>,
}

impl<'a> DetailsReader<'a> {
    fn read(&mut self, line: &'a Line) {
        if line.block == Block::Code {
            return self.read_code(line);
        }
        let (key, value) = line.field();
        if let Some(level) = line.heading_level() {
            self.enter_section(line, &key, level);
        }
        self.earlier_round = self.earlier_round.filter(|_| text::round_number(&line.text) < self.last_round);
        if self.earlier_round.is_some() {
            return;
        }
        if line.block == Block::TableHead {
            self.columns = EvidenceColumns::of(line);
        }
        if self.aside.is_none() {
            self.look_for_trouble(line, &key);
        }
        if line.is_table() {
            if line.block == Block::TableRow {
                self.read_row(self.columns, line);
            }
        } else if let Some(kind) = self.continued_by(line) {
            self.continue_entry(kind, line);
        } else if let Some(listing) = labels::listing(&key).filter(|_| line.checked.is_none()) {
            (self.listing, self.label, self.entry) = (Some(listing), Some(line), None);
            if listing != EvidenceList::Criteria && !value.is_empty() {
                self.add(listing, value, line);
            }
        } else if self.listing == Some(EvidenceList::Checks) && key == "result" {
            self.continue_entry(EvidenceList::Checks, line);
        } else {
            if self.ends_listing(line, value) {
                (self.listing, self.entry) = (None, None);
            }
            self.read_entry(line);
        }
    }

    fn enter_section(&mut self, heading: &Line, key: &str, level: u8) {
        let is_first = !std::mem::replace(&mut self.has_heading, true);
        let is_title = is_first && labels::is_title(&text::key(&heading.text), level);
        let outer = |opened: Option<u8>| opened.filter(|&opened| opened < level);
        self.topic = outer(self.topic).or((!is_title && !labels::is_summary(key)).then_some(level));
        self.aside = outer(self.aside).or((!is_title && labels::is_aside(key)).then_some(level));
        // Only `Round 2` opens a round. `Round 1 failures, checked again` is part of the round that it stands in.
        let round = text::round_number(&heading.text).filter(|_| text::words(key).count() == 2);
        let is_earlier = round.is_some() && round < self.last_round;
        self.earlier_round = outer(self.earlier_round).or(is_earlier.then_some(level));
    }

    fn look_for_trouble(&mut self, line: &Line, key: &str) {
        let is_evidence = self.listing.is_some() || line.checked.is_some();
        let in_summary = self.topic.is_none() && (!is_evidence || labels::is_summary(key) && key != "result");
        self.details.tallies.read(line, self.columns.counts, in_summary);
        let is_unlisted = self.listing != Some(EvidenceList::Failures) || line.heading_level().is_some();
        if self.details.failed_item.is_none() && is_unlisted && is_failed_item(line, self.columns) {
            self.details.failed_item = Some(text::excerpt(&line.text));
        }
    }

    fn continued_by(&self, line: &Line) -> Option<EvidenceList> {
        let (kind, depth) = self.entry?;
        let is_sublist = line.depth > depth && (depth > 0 || kind == EvidenceList::Failures);
        let is_same_item = line.depth == depth && depth > 0 && line.block == Block::Text;
        let is_next_field =
            kind == EvidenceList::Failures && line.heading_level().is_none() && is_failure_field(&line.field().0);
        ((is_sublist || is_same_item) && line.checked.is_none() || is_next_field).then_some(kind)
    }

    fn ends_listing(&self, line: &Line, value: &str) -> bool {
        let Some(label) = self.label else { return false };
        match line.block {
            Block::Heading(level) => {
                self.listing != Some(EvidenceList::Failures)
                    || label.heading_level().is_none_or(|opened| level <= opened)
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
            Some(EvidenceList::Checks)
                if line.block == Block::Text
                    && !line.text.starts_with('`')
                    && text::split_remark(&line.text).1.is_empty() => {}
            Some(EvidenceList::Failures)
                if line.block == Block::Text && self.entry.is_some_and(|(_, depth)| depth > 0) => {}
            Some(EvidenceList::Criteria) if line.block != Block::Item && !is_marked => {}
            Some(listing) => self.add(listing, &line.text, line),
            None if is_marked && line.heading_level().is_none() && !is_verdict() => {
                self.add(EvidenceList::Criteria, &line.text, line)
            }
            None => self.entry = None,
        }
    }

    fn add(&mut self, kind: EvidenceList, entry: &str, line: &Line) {
        if text::is_none(entry) && !entry.contains('`') {
            return;
        }
        match kind {
            EvidenceList::Criteria => self.details.criteria.push(criterion(entry, line.checked)),
            EvidenceList::Failures => self.details.failures.push(failure(entry)),
            EvidenceList::Checks => self.details.checks.extend(checks(entry)),
        }
        self.entry = Some((kind, line.depth));
    }

    fn continue_entry(&mut self, kind: EvidenceList, line: &Line) {
        let Details { criteria, failures, checks, .. } = &mut self.details;
        match kind {
            EvidenceList::Criteria => {
                if let Some(criterion) = criteria.last_mut() {
                    text::append(&mut criterion.evidence, " ", without_label(&line.text, "evidence"));
                }
            }
            EvidenceList::Failures => {
                if let Some(failure) = failures.last_mut() {
                    failure.place = failure.place.take().or_else(|| paths::first_place(&line.text).map(str::to_owned));
                    text::append(&mut failure.text, "\n", &line.text);
                }
            }
            EvidenceList::Checks => {
                if let Some(check) = checks.last_mut() {
                    text::append(&mut check.result, " ", without_label(&line.text, "result"));
                }
            }
        }
    }

    /// In a block of code under Checks, a command has a prompt before it or an arrow after it. The rest is output.
    fn read_code(&mut self, line: &Line) {
        let has_room = self.details.checks.len() <= MAX_CHECKS && line.text.len() <= MAX_COMMAND_BYTES;
        let is_command = || line.text.starts_with("$ ") || line.text.contains(" → ") || line.text.contains(" -> ");
        if self.listing == Some(EvidenceList::Checks) && has_room && is_command() {
            self.details.checks.extend(checks(&line.text));
        }
    }

    fn read_row(&mut self, columns: EvidenceColumns, row: &Line) {
        let status = row.cell(columns.status);
        let met = is_met(status);

        let worded = || row.cells.iter().map(String::as_str).filter(|cell| cell.contains(char::is_alphabetic));
        let named =
            |column: Option<usize>| column.map_or_else(|| worded().next().unwrap_or_default(), |_| row.cell(column));
        if columns.command.is_some() || self.listing == Some(EvidenceList::Checks) {
            let result = row.cell(columns.output.or(columns.status)).to_owned();
            self.details.checks.push(ReportedCheck { command: text::plain(named(columns.command)), result });
        } else if self.listing == Some(EvidenceList::Failures) {
            self.details.failures.push(failure(&worded().collect::<Vec<_>>().join(" — ")));
        } else if columns.criterion.is_some() || self.listing == Some(EvidenceList::Criteria) {
            let evidence = row.cell(columns.evidence).to_owned();
            self.details.criteria.push(Criterion { text: named(columns.criterion).to_owned(), evidence, met });
        }
    }
}

fn is_failure_field(key: &str) -> bool {
    matches!(key, "fault" | "expected" | "actual" | "repro" | "reproduce" | "to reproduce" | "how to reproduce")
}
