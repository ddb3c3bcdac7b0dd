//! Counts of what passed and failed: `Passed: 8 | Failed: 0`, `8 passed, 0 failed`, or the same in a table.

use super::Counts;
use crate::formats::markdown::{Block, Line};
use crate::formats::{text, wording};

/// Passed, failed and blocked, as far as they are stated.
type Tally = [Option<u32>; 3];

/// Where a table has each of a tally's counts.
pub type CountColumns = [Option<usize>; 3];

/// Every set of counts in a report.
#[derive(Default)]
pub struct Tallies {
    /// Each with whether it speaks for the whole report.
    found: Vec<(Tally, bool)>,
    /// The highest count of failures that is plainly one. "Locks after 5 failed logins" is none.
    most_failed: u32,
    /// Whether the line above had counts, which this one may add to.
    is_open: bool,
}

impl Tallies {
    /// Reads a line. If it is a table's row, `columns` are that table's.
    pub fn read(&mut self, line: &Line, columns: CountColumns, in_summary: bool) {
        let tally = if line.block == Block::TableRow && columns.iter().flatten().count() > 1 {
            columns.map(|column| text::number(line.cell(column)))
        } else {
            in_line(&line.text)
        };
        let was_open = std::mem::replace(&mut self.is_open, tally != Tally::default());
        if !self.is_open {
            return;
        }
        if let [_, Some(failed), _] = tally
            && is_plain_count(line, tally)
        {
            self.most_failed = self.most_failed.max(failed);
        }
        match self.found.last_mut() {
            Some((open, _)) if was_open && open.iter().zip(tally).all(|(old, new)| old.and(new).is_none()) => {
                *open = std::array::from_fn(|slot| open[slot].or(tally[slot]));
            }
            _ => self.found.push((tally, in_summary)),
        }
    }

    /// The counts given for the whole report. Of several, those with the most failures.
    pub fn summary(&self) -> Option<Counts> {
        worst(self.found.iter().filter(|(_, in_summary)| *in_summary))
    }

    /// The summary's counts, or else the worst of any section.
    pub fn overall(&self) -> Option<Counts> {
        self.summary().or_else(|| worst(self.found.iter()))
    }

    pub fn any_failed(&self) -> bool {
        self.found.iter().any(|([_, failed, _], _)| failed.is_some_and(|failed| failed > 0))
    }

    /// The highest count of failures anywhere, if there are any.
    pub fn most_failed(&self) -> Option<u32> {
        Some(self.most_failed).filter(|&failed| failed > 0)
    }
}

/// Whether a text starts as a count does, with `FAIL: 0` or `Passed 8`.
pub fn is_count(text: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<_> = text::words(&text).take(3).collect();
    match words[..] {
        [label, count] => slot(label).is_some() && count.parse::<u32>().is_ok(),
        [label, count, next] => slot(label).is_some() && count.parse::<u32>().is_ok() && slot(next).is_some(),
        _ => false,
    }
}

/// Whether a line counts this round's failures: beside what passed, or with no word after them.
fn is_plain_count(line: &Line, [passed, ..]: Tally) -> bool {
    let lower = wording::without_past_asides(&line.text.to_lowercase());
    let clauses = || {
        lower.split([',', ';', '.', '(', ')']).filter(|clause| text::words(clause).any(|word| slot(word) == Some(1)))
    };
    let ends_clause = |clause: &str| {
        text::words(clause).next_back().is_some_and(|last| slot(last).is_some() || last.parse::<u32>().is_ok())
    };
    let label = text::split_label(&lower).map_or("", |(label, _)| label);
    let is_past =
        wording::names_earlier_try(label) || clauses().any(wording::looks_back) || wording::was_expected(&lower);
    // A ticked criterion may quote the product's own counts, unless it is about the tests.
    let is_products = line.checked.is_some() && !lower.contains("test");
    !is_past && !is_products && (passed.is_some() || line.checked.is_none() && clauses().any(ends_clause))
}

/// Only a tally that says how many failed, even if none, is worth anything.
fn worst<'a>(tallies: impl Iterator<Item = &'a (Tally, bool)>) -> Option<Counts> {
    tallies
        .filter_map(|&([passed, failed, blocked], _)| {
            Some(Counts { passed: passed?, failed: failed?, blocked: blocked.unwrap_or(0) })
        })
        .max_by_key(|counts| (counts.failed, counts.blocked, counts.passed))
}

fn slot(word: &str) -> Option<usize> {
    match word {
        "passed" | "pass" | "passing" | "aprobados" | "aprobadas" | "aprovados" | "passaram" | "통과" => Some(0),
        "failed" | "fail" | "failing" | "failures" | "fallidos" | "fallidas" | "reprovados" | "falharam" | "실패" => {
            Some(1)
        }
        "blocked" | "bloqueados" | "bloqueadas" | "차단" => Some(2),
        _ => None,
    }
}

pub fn columns(head: &Line) -> CountColumns {
    std::array::from_fn(|wanted| head.column(|key| slot(key) == Some(wanted)))
}

fn in_line(line: &str) -> Tally {
    let mut tally = Tally::default();
    if !line.contains(|c: char| c.is_ascii_digit()) {
        return tally;
    }
    let line = wording::without_past_asides(&line.to_lowercase());
    let words: Vec<_> = text::words(&line).filter(|word| !matches!(*word, "tests" | "test" | "checks")).collect();
    let count_at = |at: Option<usize>| words.get(at?)?.trim_end_matches(['건', '개']).parse::<u32>().ok();
    // A line keeps to one order: `3 passed, 0 failed` or `passed: 3, failed: 0`.
    let labels: Vec<_> = words.iter().enumerate().filter_map(|(at, word)| Some((at, slot(word)?))).collect();
    let count_follows = labels.iter().all(|&(at, _)| count_at(Some(at + 1)).is_some())
        && (labels.first().is_some_and(|&(at, _)| count_at(at.checked_sub(1)).is_none()) || has_labelled_count(&line));
    for (at, slot) in labels {
        let count = count_at(if count_follows { Some(at + 1) } else { at.checked_sub(1) });
        tally[slot] = tally[slot].max(count);
    }
    tally
}

/// Whether a label has a colon after it, as in `Total: 9, Passed: 8`.
fn has_labelled_count(line: &str) -> bool {
    line.split(':').rev().skip(1).any(|before| text::words(before).next_back().and_then(slot).is_some())
}
