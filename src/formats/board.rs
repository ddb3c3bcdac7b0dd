//! The lead's board, `.team/board.md`. It is optional and may lag behind the facts.

use super::markdown::{self, Document};
use super::{task, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BoardRow {
    /// The task's id if the cell starts with one, else the cell.
    pub task: String,
    /// In lower case with hyphens, as in `in-progress`.
    pub status: String,
}

/// The rows of every table with a Task and a Status column.
pub fn read(text: &str) -> Vec<BoardRow> {
    let document = Document::parse(text);
    let mut board = Vec::new();
    for (head, rows) in markdown::tables(&document.lines) {
        let task = head.column(|key| key == "id").or_else(|| head.column(task::is_task_word));
        let status = head.column(|key| matches!(key, "status" | "estado"));
        if status.is_none() {
            continue;
        }
        board.extend(rows.iter().filter(|row| !row.cell(task).is_empty()).map(|row| BoardRow {
            task: task::opening(row.cell(task)).map_or_else(|| text::plain(row.cell(task)), |(id, _)| id),
            status: text::key(row.cell(status)).replace(' ', "-"),
        }));
    }
    board
}
