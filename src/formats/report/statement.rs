//! The forms in which one line states a verdict.

use super::Outcome;
use super::labels::{self, Rank};
use super::phrase::{self, Phrase};
use crate::formats::markdown::Line;
use crate::formats::{task, text};

/// Nobody lists more tasks than this on one line, or puts more separators before a verdict.
pub const MAX_ON_A_LINE: usize = 8;

/// A verdict on tasks that the line itself names.
pub struct TaskVerdict {
    pub tasks: Vec<String>,
    pub phrase: Phrase,
}

/// `T1: PASS`, `QA for T1 Filter orders — FAIL`, `T1, T2: PASS`, `T1: PASS, T2: FAIL` or `PASS: T1`.
pub fn on_tasks(line: &str) -> Vec<TaskVerdict> {
    // A line that is all one code span is formatted, not quoted.
    let line = text::whole_span(line).unwrap_or(line);
    let Some((before, _, _)) = task::mentions(line).next() else { return Vec::new() };
    if before.contains(['`', '"', '“', '\'', '‘', '«']) {
        return Vec::new();
    }
    if !labels::may_precede_task(&text::key(before)) {
        return verdict_first(before, &line[before.len()..]).into_iter().collect();
    }
    let crossed_out = text::leading_mark(before) == Some(false);
    let mut verdicts = Vec::new();
    let mut rest = &line[before.len()..];
    while verdicts.len() < MAX_ON_A_LINE
        && let Some((tasks, after)) = task_list(rest)
    {
        let (own, next) = after.split_at(next_verdict(after).unwrap_or(after.len()));
        let is_crossed = text::leading_mark(own) == Some(false);
        let Some(mut phrase) = after_title(own).or(is_crossed.then_some(Phrase::Hedged)) else { break };
        if crossed_out && phrase.outcome() == Outcome::Pass {
            phrase = Phrase::Hedged;
        }
        verdicts.push(TaskVerdict { tasks, phrase });
        rest = next;
    }
    verdicts
}

fn task_list(text: &str) -> Option<(Vec<String>, &str)> {
    let (first, mut rest) = task::leading(text)?;
    let mut tasks = vec![first];
    while tasks.len() < MAX_ON_A_LINE
        && let Some((next, after)) = task::next_in_list(rest)
    {
        tasks.push(next);
        rest = after;
    }
    Some((tasks, rest))
}

/// Where another task's verdict starts on the same line.
fn next_verdict(text: &str) -> Option<usize> {
    let starts_verdict = |(before, _, after): &(&str, String, &str)| {
        let after = task::next_in_list(after).map_or(*after, |(_, after)| after);
        let is_joined = before.trim_end().ends_with([',', ';', '.', '|', '·', '/']) || before.ends_with(" and ");
        is_joined && phrase::read(text::head(after, phrase::OPENING_BYTES)).is_some()
    };
    task::mentions(text).take(MAX_ON_A_LINE).find(starts_verdict).map(|(before, ..)| before.len())
}

/// The verdict after a task's id, with or without a title between them.
fn after_title(text: &str) -> Option<Phrase> {
    let text = text.trim_start_matches([']', ')']);
    // Without a separator, "T1 passed" is a sentence about a verdict, and "T1 PASS" is one.
    let is_sentence = text.trim_start().starts_with(char::is_alphabetic) && !phrase::is_emphatic(text);
    let is_one_word = text::words(text).count() == 1 && !text.ends_with('.');
    if let Some(phrase) = phrase::read(text).filter(|_| !is_sentence || is_one_word) {
        return Some(phrase);
    }
    let mut rest = text;
    for _ in 0..MAX_ON_A_LINE {
        let (title, value) = text::split_label(rest)?;
        if labels::narrows_task(&text::key(&title.replace(['(', ')'], " "))) || title.contains(". ") {
            return None;
        }
        let is_labelled = text::key(title).is_empty() || labels::rank(&text::key(title)).is_some();
        if let Some(phrase) = phrase::read(value) {
            return (is_labelled || phrase::is_emphatic(value) || phrase::stands_alone(value)).then_some(phrase);
        }
        rest = value;
    }
    None
}

fn verdict_first(before: &str, from_id: &str) -> Option<TaskVerdict> {
    let value = text::split_label(before)
        .filter(|(label, _)| labels::rank(&text::key(label)).is_some())
        .map_or(before, |(_, value)| value);
    // Test runners print `PASS t1.test.js` and `--- PASS: T1 (0.00s)`, so nothing may follow the ids.
    let (tasks, after) = task_list(from_id)?;
    let is_plain = phrase::is_emphatic(value) && phrase::stands_alone(value) && text::words(after).next().is_none();
    Some(TaskVerdict { tasks, phrase: phrase::read(value).filter(|_| is_plain)? })
}

/// A verdict's label and its value, which is empty if it stands on the next line.
pub fn labelled(line: &Line) -> Option<(Rank, &str)> {
    if line.is_table() {
        return label_and_value(line.text.split_once(" | ")?);
    }
    let (key, value) = line.field();
    if let Some(rank) = labels::rank(&key) {
        return Some((rank, value));
    }
    // `Date: today | Result: PASS`, or in a title, `QA report — Verdict: PASS` and `QA report — PASS`.
    let is_title = line.heading_level().is_some() && labels::is_report_title(&key);
    let separators: &[&str] = if is_title { &[" | ", " · ", "—", " – ", " - "] } else { &[" | ", " · "] };
    let mut later_fields = text::pieces(&line.text, separators).skip(1).take(MAX_ON_A_LINE);
    later_fields
        .find_map(|field| label_and_value(text::split_label(field)?))
        .or_else(|| (is_title && phrase::stands_alone(value)).then_some((Rank::Verdict, value)))
}

fn label_and_value<'a>((label, value): (&str, &'a str)) -> Option<(Rank, &'a str)> {
    Some((labels::rank(&text::key(label))?, value))
}
