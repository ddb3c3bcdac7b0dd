//! What a table's columns hold, going by its head.

use super::counts;
use super::labels::{self, EvidenceList};
use super::phrase::{self, Phrase};
use super::statement::TaskVerdict;
use crate::formats::markdown::Line;
use crate::formats::{task, text};

/// The columns of a table with a row for each task.
#[derive(Clone, Copy)]
pub struct TaskTable {
    task: usize,
    verdict: usize,
}

impl TaskTable {
    pub fn with_head(head: &Line) -> Option<Self> {
        let task = head.column(|key| task::is_task_word(key) || matches!(key, "id" | "task id"))?;
        let ranks = head.cells.iter().map(|cell| labels::rank(&text::key(cell)));
        let (verdict, _) = ranks.enumerate().filter(|(_, rank)| rank.is_some()).max_by_key(|&(_, rank)| rank)?;
        // A board tracks work and a test plan numbers its cases. Neither judges a task.
        let is_board = head.column(|key| key == "owner").is_some() && text::key(&head.cells[verdict]) == "status";
        let is_test_plan = head.column(|key| matches!(key, "test" | "test case" | "case" | "scenario" | "criterion"));
        (!is_board && is_test_plan.is_none()).then_some(Self { task, verdict })
    }

    pub fn read(self, row: &Line) -> Option<TaskVerdict> {
        let (id, _) = task::opening(row.cell(Some(self.task)))?;
        let verdict = row.cell(Some(self.verdict));
        let is_crossed = text::leading_mark(verdict) == Some(false);
        Some(TaskVerdict { tasks: vec![id], phrase: phrase::read(verdict).or(is_crossed.then_some(Phrase::Hedged))? })
    }
}

/// The columns of a table of evidence.
#[derive(Clone, Copy, Default)]
pub struct EvidenceColumns {
    pub criterion: Option<usize>,
    pub evidence: Option<usize>,
    pub command: Option<usize>,
    pub output: Option<usize>,
    pub status: Option<usize>,
    pub counts: counts::CountColumns,
}

impl EvidenceColumns {
    pub fn of(head: &Line) -> Self {
        let is_criterion = |key: &str| {
            labels::listing(key) == Some(EvidenceList::Criteria)
                || matches!(
                    key,
                    "criterion" | "acceptance criterion" | "criterio" | "critério" | "requirement" | "flow" | "case"
                )
        };
        let status = head.column(|key| matches!(key, "status" | "met" | "verdict" | "pass fail" | "estado"));
        Self {
            criterion: head.column(is_criterion),
            evidence: head
                .column(|key| matches!(key, "evidence" | "actual" | "notes" | "evidencia" | "evidência" | "근거")),
            command: head.column(|key| matches!(key, "command" | "comando")),
            output: head.column(|key| matches!(key, "result" | "output" | "resultado")),
            status: status.or_else(|| head.column(|key| labels::rank(key).is_some())),
            counts: counts::columns(head),
        }
    }
}
