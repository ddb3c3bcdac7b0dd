//! One pass over a report that outlines it, ranking each statement of a verdict by where it stands.

use std::ops::Range;

use super::labels::{self, Rank};
use super::outline::{Outline, Part, Statement};
use super::phrase::{self, Phrase};
use super::statement::{self, TaskVerdict};
use super::table::TaskTable;
use super::{Outcome, ReportOrigin, counts};
use crate::formats::markdown::{Block, Line};
use crate::formats::{task, text, wording};

/// How soon after a task's id a FAIL must come to be said of that task.
const REMARK_WORDS: usize = 6;

pub fn outline(lines: &[Line], source: ReportOrigin) -> Outline {
    let mut walk = ReportWalk::new(lines, source);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.block != Block::Code) {
        walk.visit(index, line);
    }
    walk.start_part(lines.len(), Vec::new());
    walk.outline
}

/// Whether a code block is the report itself, and not output or a template.
pub fn is_fenced_report(lines: &[Line], block: Range<usize>) -> bool {
    let above = block.start.checked_sub(1).map(|above| &lines[above]);
    let is_output = above.is_some_and(|above| {
        text::has_word(&above.text, |word| matches!(word, "output" | "log" | "stdout" | "prints" | "printed"))
    });
    let first = &lines[block.start];
    let has_checklist = lines[block].iter().any(|line| line.text.starts_with("- ["));
    !is_output && !first.quoted && has_checklist && !statement::on_tasks(&first.text).is_empty()
}

/// What the headings above a line say about it.
#[derive(Clone, Copy, Default)]
struct Section {
    level: u8,
    /// It is about one test or topic, not about the whole report or task.
    is_detail: bool,
    is_aside: bool,
    is_report: bool,
    round: Option<u32>,
}

struct ReportWalk<'a> {
    lines: &'a [Line],
    source: ReportOrigin,
    outline: Outline,
    sections: Vec<Section>,
    /// The part being read, which a heading of `part_level` or above ends.
    part: Part,
    part_level: u8,
    table: Option<TaskTable>,
    /// Whether a part before this one was about a task.
    has_earlier_task: bool,
    /// Someone else's verdicts were introduced, and nothing marks where they end.
    is_relaying: bool,
}

impl<'a> ReportWalk<'a> {
    fn new(lines: &'a [Line], source: ReportOrigin) -> Self {
        Self {
            lines,
            source,
            outline: Outline::default(),
            sections: Vec::new(),
            part: Part { tasks: Vec::new(), lines: 0..0 },
            part_level: 0,
            table: None,
            has_earlier_task: false,
            is_relaying: false,
        }
    }

    fn section(&self) -> Section {
        self.sections.last().copied().unwrap_or_default()
    }

    fn is_quotation(&self, line: &Line) -> bool {
        line.quoted && self.source == ReportOrigin::Reply
    }

    fn visit(&mut self, index: usize, line: &'a Line) {
        if self.is_quotation(line) {
            return;
        }
        if let Some(level) = line.heading_level() {
            self.enter_section(index, line, level);
        }
        if line.block == Block::TableHead {
            self.table = TaskTable::with_head(line);
            self.is_relaying |= self.table.is_some() && self.is_introduced(index);
            return self.read_verdict_column(index, line);
        }
        let verdicts = match (line.block, self.table) {
            (Block::TableRow, table) => table.and_then(|table| table.read(line)).into_iter().collect(),
            // A file's block quote is a call-out as often as a quotation: good for a label, but not for a task's line.
            _ if line.quoted || line.checked == Some(false) && phrase::read(line.field().1).is_none() => Vec::new(),
            _ => statement::on_tasks(&line.text),
        };
        if verdicts.is_empty() {
            self.read_task_name(index, line);
            self.read_labelled(index, line);
            self.read_remark(line);
        } else {
            self.record_task_verdicts(index, line, verdicts);
        }
    }

    fn enter_section(&mut self, index: usize, line: &Line, level: u8) {
        let (key, _) = line.field();
        let is_title = self.sections.is_empty() && labels::is_title(&text::key(&line.text), level);
        self.sections.retain(|section| section.level < level);
        let outer = self.section();
        let round = text::round_number(&line.text);
        let is_report = labels::is_report_title(&key) && (is_title || key.ends_with("report"));
        let names_task = heading_task(line).is_some();
        let is_general = is_title || is_report || round.is_some() || labels::is_summary(&key) && !outer.is_detail;
        self.sections.push(Section {
            level,
            is_detail: !is_general && !names_task,
            is_aside: outer.is_aside || labels::is_aside(&key) && !is_title,
            is_report: outer.is_report || is_report,
            round: round.or(outer.round),
        });
        if !is_general && !labels::is_afterword(&key) {
            self.confine_buried_passes();
        }
        let continues_part = labels::listing(&key).is_some() || labels::rank(&key) == Some(Rank::Verdict);
        if level <= self.part_level && !continues_part {
            self.start_part(index, Vec::new());
        }
    }

    /// A pass inside one topic's section is that topic's alone if another topic follows.
    fn confine_buried_passes(&mut self) {
        let is_buried_pass = |found: &&mut Statement| {
            found.rank == Rank::Buried && found.tasks.is_empty() && found.phrase.outcome() == Outcome::Pass
        };
        for found in self.outline.statements.iter_mut().rev().take_while(is_buried_pass) {
            found.rank = Rank::Part;
        }
    }

    /// Notes a sentence such as "On second thought, T1 is a FAIL" or "T1 does not pass after all".
    fn read_remark(&mut self, line: &Line) {
        if line.block == Block::Text && line.depth == 0 && !self.section().is_aside {
            let doubted: Vec<_> = wording::doubted_tasks(&line.text).into_iter().collect();
            if !doubted.is_empty() {
                self.record(line, doubted, Rank::Remark, Phrase::Hedged);
            } else if phrase::revises_verdict(&line.text) {
                self.record(line, self.part.tasks.clone(), Rank::Remark, Phrase::Hedged);
            }
        }
        let Some((before, id, after)) = task::mentions(&line.text).find(|(before, ..)| !before.ends_with('/')) else {
            return;
        };
        let is_said_of_it = text::words(after).take(REMARK_WORDS).any(phrase::names_live_failure);
        let clause_start = before.rfind([',', ';', '.']).unwrap_or(0);
        if is_said_of_it && !self.section().is_aside && phrase::names_live_failure(&line.text[clause_start..]) {
            self.record(line, vec![id], Rank::Remark, Phrase::Hedged);
        }
    }

    /// A heading that names a task, `Task: T1` or an id on a line of its own opens that task's part.
    fn read_task_name(&mut self, index: usize, line: &Line) {
        let id = match line.block {
            Block::Heading(_) => heading_task(line),
            Block::Text if !line.quoted && !line.text.ends_with('.') => {
                let is_name = |rest: &str| !rest.trim_start().starts_with(char::is_lowercase);
                task::opening(&line.text).filter(|(_, rest)| is_name(rest)).map(|(id, _)| id)
            }
            _ => None,
        };
        if let Some(id) = id {
            self.is_relaying |= self.is_introduced(index);
            self.start_part(index, vec![id]);
        }
    }

    fn record_task_verdicts(&mut self, index: usize, line: &Line, verdicts: Vec<TaskVerdict>) {
        self.is_relaying |= self.is_introduced(index);
        let is_past = index
            .checked_sub(1)
            .map(|above| &self.lines[above])
            .is_some_and(|above| above.text.ends_with(':') && labels::is_aside(&text::key(&above.text)));
        if self.section().is_aside || is_past {
            return;
        }
        if self.is_relaying {
            // Someone else's failure is no verdict here, but the author's own pass can't stand beside it.
            for verdict in verdicts.into_iter().filter(|verdict| verdict.phrase.is_failure()) {
                self.record(line, verdict.tasks, Rank::Remark, verdict.phrase);
            }
            return;
        }
        let named = verdicts.iter().flat_map(|verdict| verdict.tasks.clone());
        self.start_part(index, named.take(statement::MAX_ON_A_LINE).collect());
        if line.is_table() {
            self.start_part(index + 1, Vec::new());
        }
        for TaskVerdict { tasks, phrase } in verdicts {
            let is_unticked_pass = line.checked == Some(false) && phrase.outcome() == Outcome::Pass;
            self.record(line, tasks, Rank::Verdict, if is_unticked_pass { Phrase::Choice } else { phrase });
        }
    }

    /// A table of one row under a column called Verdict.
    fn read_verdict_column(&mut self, index: usize, head: &'a Line) {
        let is_row = |index: usize| self.lines.get(index).filter(|line| line.block == Block::TableRow);
        if self.table.is_none()
            && let (Some(row), None) = (is_row(index + 1), is_row(index + 2))
            && let Some(column) = head.column(|key| labels::rank(key) >= Some(Rank::Verdict))
            && let Some(phrase) = phrase::read(row.cell(Some(column)))
        {
            let rank = if self.section().is_detail { Rank::Part } else { Rank::Verdict };
            self.record(row, self.part.tasks.clone(), rank, phrase);
        } else if head.cells.get(1).is_some_and(|value| phrase::is_emphatic(value) && head.cells.len() == 2) {
            self.read_labelled(index, head);
        }
    }

    fn read_labelled(&mut self, index: usize, label: &'a Line) {
        let Some((label_rank, value)) = statement::labelled(label).or_else(|| self.unlabelled(index, label)) else {
            return;
        };
        let found = match label.checked {
            Some(false) => Some((label, Some(Phrase::Choice))),
            None if value.is_empty() => self.value_below(index),
            _ => Some((label, phrase::read(value))),
        };
        let Some((line, phrase)) = found else { return };
        let rank = self.rank_in_place(label_rank, label);
        let phrase = match phrase {
            Some(phrase) => phrase,
            None if rank < Rank::Buried => return,
            None if phrase::names_live_failure(&line.text) => Phrase::Hedged,
            None => Phrase::Unreadable,
        };
        self.is_relaying |= self.is_introduced(index);
        if self.is_relaying && !phrase.is_failure() || self.section().is_aside && rank < Rank::Final {
            return;
        }
        let rank = if self.is_relaying { Rank::Remark } else { rank };
        // An overall verdict below the last of several tasks is not that task's.
        let is_overall = label_rank == Rank::Final && self.has_earlier_task;
        self.record(line, if is_overall { Vec::new() } else { self.part.tasks.clone() }, rank, phrase);
    }

    /// A label speaks for less than it says inside a topic's section, a sublist or a table of many things.
    fn rank_in_place(&self, rank: Rank, label: &Line) -> Rank {
        let is_confined = self.section().is_detail || label.depth > 1 || label.cells.len() > 2;
        match rank {
            Rank::Status if is_confined => Rank::Part,
            Rank::Verdict if is_confined => Rank::Buried,
            Rank::Final if is_confined && !text::has_word(&label.text, |word| word == "final") => Rank::Buried,
            rank => rank,
        }
    }

    /// A verdict with no label counts as a heading, or as the first line of a report, a summary or a task's part.
    fn unlabelled<'l>(&self, index: usize, line: &'l Line) -> Option<(Rank, &'l str)> {
        let opens_part = !self.part.tasks.is_empty() && self.part.lines.start + 1 == index;
        let opens_section = index == 0 || self.lines[index - 1].heading_level().is_some();
        let is_placed = match line.block {
            Block::Text => opens_part || opens_section,
            // "## Passed" and "## FAILED (2)" head lists of tests.
            Block::Heading(_) => index <= 1 && text::number(&line.text).is_none(),
            _ => false,
        };
        let is_verdict =
            is_placed && phrase::stands_alone(&line.text) && (opens_part || phrase::is_emphatic(&line.text));
        is_verdict.then_some((Rank::Status, &line.text))
    }

    /// The value of a label that stands alone: the next line, or the one ticked box of a list of verdicts.
    fn value_below(&self, index: usize) -> Option<(&'a Line, Option<Phrase>)> {
        let below = &self.lines[index + 1..];
        let next = below.first().filter(|next| !next.is_table() && !self.is_quotation(next))?;
        if next.checked.is_some() {
            let mut ticked = below.iter().map_while(|line| Some((line, line.checked?))).filter(|(_, ticked)| *ticked);
            return Some(match (ticked.next(), ticked.next()) {
                (Some((line, _)), None) => (line, phrase::read(&line.text)),
                _ => (next, phrase::read(&next.text).map(|_| Phrase::Choice)),
            });
        }
        let speaks_for_itself = statement::labelled(next).is_some() || !statement::on_tasks(&next.text).is_empty();
        let phrase = phrase::read(&next.text);
        let is_count = counts::is_count(&next.text);
        let is_one_of_a_list =
            next.block == Block::Item && below.get(1).is_some_and(|second| phrase::read(&second.text).is_some());
        if speaks_for_itself || is_count || phrase.is_none() && next.heading_level().is_some() {
            return None;
        }
        Some((next, if is_one_of_a_list { phrase.map(|_| Phrase::Choice) } else { phrase }))
    }

    fn is_introduced(&self, index: usize) -> bool {
        let above = index.checked_sub(1).map(|above| &self.lines[above]);
        // Once a report is under way, the line above a verdict is evidence for the last one.
        let may_introduce = |above: &&Line| {
            above.text.ends_with(':')
                || self.source == ReportOrigin::Reply
                    && self.outline.statements.is_empty()
                    && above.block == Block::Text
        };
        above.filter(may_introduce).is_some_and(|above| labels::introduces_others_words(&above.text))
    }

    fn record(&mut self, line: &Line, tasks: Vec<String>, rank: Rank, phrase: Phrase) {
        let section = self.section();
        let label = text::split_label(&line.text).map_or("", |(label, _)| label);
        self.outline.statements.push(Statement {
            in_report: section.is_report || !tasks.is_empty(),
            tasks,
            rank,
            phrase,
            round: text::round_number(label).or(section.round),
            excerpt: text::excerpt(&line.text),
        });
    }

    fn start_part(&mut self, index: usize, tasks: Vec<String>) {
        let mut ended = std::mem::replace(&mut self.part, Part { tasks, lines: index..index });
        ended.lines.end = index;
        self.has_earlier_task |= !ended.tasks.is_empty();
        if !ended.lines.is_empty() {
            self.outline.parts.push(ended);
        }
        self.part_level = self.section().level;
    }
}

/// The task that a heading is about: `T1 Filter orders` or `QA report for T1`.
fn heading_task(heading: &Line) -> Option<String> {
    let (before, id, after) = task::mentions(&heading.text).next()?;
    let key = text::key(before);
    let is_about_it = labels::may_precede_task(&key) || labels::is_report_title(&key);
    (is_about_it && task::next_in_list(after).is_none()).then_some(id)
}
