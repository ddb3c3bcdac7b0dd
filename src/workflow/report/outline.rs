//! One pass over a report that finds its statements of a verdict, and which lines are about which task.

use std::collections::HashMap;
use std::ops::Range;

use super::labels::{self, Rank};
use super::phrase::{self, Phrase};
use super::statement::{self, TaskTable, TaskVerdict};
use super::{Outcome, Source};
use crate::workflow::markdown::{Block, Line};
use crate::workflow::{task, text};

/// More tasks than this in one report are test cases or noise.
const MAX_TASKS: usize = 200;

/// How much of a line a doubt quotes.
const EXCERPT_CHARS: usize = 80;

pub struct Statement {
    /// The tasks it is about; none for the whole report.
    tasks: Vec<String>,
    pub rank: Rank,
    pub phrase: Phrase,
    pub round: Option<u32>,
    pub excerpt: String,
    /// Whether it stands under a task's name or a QA report's title.
    pub in_report: bool,
}

impl Statement {
    pub fn is_about(&self, id: &str) -> bool {
        self.tasks.iter().any(|task| task == id)
    }
}

/// A task that the report passes a verdict on.
pub struct Task<'a> {
    pub id: &'a str,
    pub statements: Vec<&'a Statement>,
    pub parts: Vec<Range<usize>>,
}

/// A run of lines about the same tasks, or about none in particular.
struct Part {
    tasks: Vec<String>,
    lines: Range<usize>,
}

#[derive(Default)]
pub struct Outline {
    pub statements: Vec<Statement>,
    parts: Vec<Part>,
}

impl Outline {
    pub fn of(lines: &[Line], source: Source) -> Self {
        let mut walk = Walk::new(lines, source);
        for (index, line) in lines.iter().enumerate() {
            if line.block != Block::Code {
                walk.visit(index, line);
            }
        }
        walk.start_part(lines.len(), Vec::new());
        walk.outline
    }

    /// The tasks with a verdict, in order of appearance.
    pub fn judged_tasks(&self, source: Source) -> Result<Vec<Task<'_>>, String> {
        // A file with a verdict of its own and a mere status for T1, T2 and so on has numbered its test cases.
        let has_own_verdict =
            source == Source::File && self.overall_statements().any(|found| found.rank >= Rank::Verdict);
        let least = if has_own_verdict { Rank::Buried } else { Rank::Status };
        let mut tasks = Vec::new();
        let mut positions = HashMap::new();
        for statement in self.statements.iter().filter(|statement| statement.rank >= least) {
            for id in &statement.tasks {
                positions.entry(id).or_insert_with(|| {
                    tasks.push(Task { id, statements: Vec::new(), parts: Vec::new() });
                    tasks.len() - 1
                });
            }
        }
        if tasks.len() > MAX_TASKS {
            return Err(format!("the report judges more than {MAX_TASKS} tasks"));
        }
        for statement in &self.statements {
            for &position in statement.tasks.iter().filter_map(|id| positions.get(id)) {
                tasks[position].statements.push(statement);
            }
        }
        for part in &self.parts {
            for &position in part.tasks.iter().filter_map(|id| positions.get(id)) {
                tasks[position].parts.push(part.lines.clone());
            }
        }
        Ok(tasks)
    }

    pub fn overall_statements(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(|statement| statement.tasks.is_empty())
    }

    pub fn common_parts(&self) -> Vec<Range<usize>> {
        self.parts.iter().filter(|part| part.tasks.is_empty()).map(|part| part.lines.clone()).collect()
    }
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

struct Walk<'a> {
    lines: &'a [Line],
    source: Source,
    outline: Outline,
    sections: Vec<Section>,
    /// The part being read, which a heading of `part_level` or above ends.
    part: Part,
    part_level: u8,
    table: Option<TaskTable>,
    in_details_table: bool,
    /// Someone else's verdicts were introduced, and nothing marks where they end.
    is_relaying: bool,
}

impl<'a> Walk<'a> {
    fn new(lines: &'a [Line], source: Source) -> Self {
        Self {
            lines,
            source,
            outline: Outline::default(),
            sections: Vec::new(),
            part: Part { tasks: Vec::new(), lines: 0..0 },
            part_level: 0,
            table: None,
            in_details_table: false,
            is_relaying: false,
        }
    }

    fn section(&self) -> Section {
        self.sections.last().copied().unwrap_or_default()
    }

    fn is_quotation(&self, line: &Line) -> bool {
        line.quoted && self.source == Source::Reply
    }

    fn visit(&mut self, index: usize, line: &Line) {
        if self.is_quotation(line) {
            return;
        }
        if let Some(level) = line.heading_level() {
            self.enter_section(index, line, level);
        }
        if line.block == Block::TableHead {
            self.table = TaskTable::with_head(line);
            self.in_details_table = line.cells.len() > 2;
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

    fn read_remark(&mut self, line: &Line) {
        if let Some(id) = task::only(&line.text)
            && !self.section().is_aside
            && phrase::names_live_failure(&line.text)
        {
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
        if self.is_relaying || self.section().is_aside || is_past {
            return;
        }
        self.start_part(index, verdicts.iter().flat_map(|verdict| verdict.tasks.clone()).collect());
        if line.is_table() {
            self.start_part(index + 1, Vec::new());
        }
        for TaskVerdict { tasks, phrase } in verdicts {
            let is_unticked_pass = line.checked == Some(false) && phrase.outcome() == Outcome::Pass;
            self.record(line, tasks, Rank::Verdict, if is_unticked_pass { Phrase::Choice } else { phrase });
        }
    }

    /// A table of one row under a column called Verdict.
    fn read_verdict_column(&mut self, index: usize, head: &Line) {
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

    fn read_labelled(&mut self, index: usize, line: &Line) {
        let Some((label_rank, value)) = statement::labelled(line).or_else(|| self.unlabelled(index, line)) else {
            return;
        };
        let (line, phrase) = match text::words(value).next() {
            None if value.is_empty() && !line.is_table() => match self.value_below(index) {
                Some(below) => below,
                None => return,
            },
            _ if line.checked == Some(false) => (line, Some(Phrase::Choice)),
            _ => (line, phrase::read(value)),
        };
        let section = self.section();
        let is_nested = line.depth > 1 || line.is_table() && self.in_details_table && label_rank < Rank::Final;
        let rank = match label_rank {
            Rank::Status if section.is_detail || is_nested => Rank::Part,
            Rank::Verdict if section.is_detail || is_nested => Rank::Buried,
            Rank::Final if section.is_detail && !text::has_word(&self.lines[index].text, |word| word == "final") => {
                Rank::Buried
            }
            rank => rank,
        };
        let Some(phrase) = phrase.or((rank >= Rank::Buried).then_some(Phrase::Unreadable)) else { return };
        self.is_relaying |= self.is_introduced(index);
        if self.is_relaying || section.is_aside && rank < Rank::Final {
            return;
        }
        let is_overall =
            label_rank == Rank::Final && self.outline.parts.iter().rev().take(2).any(|part| !part.tasks.is_empty());
        self.record(line, if is_overall { Vec::new() } else { self.part.tasks.clone() }, rank, phrase);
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
        let is_count = super::counts::is_count(&next.text);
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
                || self.source == Source::Reply && self.outline.statements.is_empty() && above.block == Block::Text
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
            excerpt: line.text.chars().take(EXCERPT_CHARS).collect(),
        });
    }

    fn start_part(&mut self, index: usize, tasks: Vec<String>) {
        let mut ended = std::mem::replace(&mut self.part, Part { tasks, lines: index..index });
        ended.lines.end = index;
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
