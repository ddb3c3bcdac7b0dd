//! A report's statements of a verdict, and which of its lines are about which task.

use std::collections::HashMap;
use std::ops::Range;

use super::ReportOrigin;
use super::labels::Rank;
use super::phrase::Phrase;

/// More tasks than this in one report are test cases or noise.
const MAX_TASKS: usize = 200;

pub struct Statement {
    /// The tasks it is about; none for the whole report.
    pub tasks: Vec<String>,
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
pub struct JudgedTask<'a> {
    pub id: &'a str,
    pub statements: Vec<&'a Statement>,
    pub parts: Vec<Range<usize>>,
}

/// A run of lines about the same tasks, or about none in particular.
pub struct Part {
    pub tasks: Vec<String>,
    pub lines: Range<usize>,
}

#[derive(Default)]
pub struct Outline {
    pub statements: Vec<Statement>,
    pub parts: Vec<Part>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportTooLarge {
    #[error("the report judges more than {MAX_TASKS} tasks")]
    Tasks,
    #[error("the report's tasks share too much text to tell them apart")]
    SharedText,
}

impl Outline {
    /// The tasks with a verdict, in order of appearance.
    pub fn judged_tasks(&self, source: ReportOrigin) -> Result<Vec<JudgedTask<'_>>, ReportTooLarge> {
        // A file with a verdict of its own and a mere status for T1, T2 and so on has numbered its test cases.
        let has_own_verdict =
            source == ReportOrigin::File && self.overall_statements().any(|found| found.rank >= Rank::Verdict);
        let least = if has_own_verdict { Rank::Buried } else { Rank::Status };
        let mut tasks = Vec::new();
        let mut positions = HashMap::new();
        for statement in self.statements.iter().filter(|statement| statement.rank >= least) {
            for id in &statement.tasks {
                positions.entry(id).or_insert_with(|| {
                    tasks.push(JudgedTask { id, statements: Vec::new(), parts: Vec::new() });
                    tasks.len() - 1
                });
            }
        }
        if tasks.len() > MAX_TASKS {
            return Err(ReportTooLarge::Tasks);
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

    /// The lines that aren't about some other task.
    pub fn parts_for(&self, id: &str) -> Vec<Range<usize>> {
        let is_relevant = |part: &&Part| part.tasks.is_empty() || part.tasks.iter().any(|task| task == id);
        self.parts.iter().filter(is_relevant).map(|part| part.lines.clone()).collect()
    }

    pub fn common_parts(&self) -> Vec<Range<usize>> {
        self.parts.iter().filter(|part| part.tasks.is_empty()).map(|part| part.lines.clone()).collect()
    }
}
