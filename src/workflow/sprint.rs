//! A sprint's `state.md` and `plan.md`, and the `learnings.md` above it.

use std::path::Path;

use super::file_list::FileList;
use super::markdown::{self, Block, Document};
use super::{paths, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    pub title: String,
    pub phases: Vec<Phase>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phase {
    /// In lower case.
    pub name: String,
    /// `Done` says only that the phase ended: an escalated sprint's verify is done too.
    pub status: PhaseStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PhaseStatus {
    Pending,
    Running,
    Done,
    Skipped,
    Blocked,
    Unknown,
}

impl PhaseStatus {
    fn read(cell: &str) -> Self {
        match text::key(text::split_remark(cell).0).as_str() {
            "pending" | "todo" | "not started" | "pendiente" | "pendente" => Self::Pending,
            "running" | "in progress" | "en curso" => Self::Running,
            "done" | "complete" | "completed" | "hecho" | "concluído" => Self::Done,
            "skipped" | "skip" | "omitido" => Self::Skipped,
            "blocked" | "escalated" | "bloqueado" => Self::Blocked,
            "" if text::leading_mark(cell) == Some(true) => Self::Done,
            _ => Self::Unknown,
        }
    }
}

/// Reads `state.md`. Many tools keep one, so it takes a table of phases and either a `Sprint:` heading or a sprint's
/// own phases to make it a sprint's.
pub fn read_state(text: &str) -> Option<State> {
    let document = Document::parse(text);
    let phases = markdown::tables(&document.lines).find_map(|(head, rows)| {
        let name = head.column(|key| matches!(key, "phase" | "fase"))?;
        let status = head.column(|key| matches!(key, "status" | "estado"))?;
        let phases = rows.iter().map(|row| Phase {
            name: text::key(row.cell(Some(name))),
            status: PhaseStatus::read(row.cell(Some(status))),
        });
        Some(phases.filter(|phase| !phase.name.is_empty()).collect::<Vec<_>>())
    })?;
    let title = document.lines.iter().filter(|line| !line.is_table()).find_map(|line| {
        let (key, title) = line.field();
        (key == "sprint").then(|| title.to_owned())
    });
    let has_own_phases = ["build", "verify"].iter().all(|name| phases.iter().any(|phase| phase.name == *name));
    (title.is_some() || has_own_phases).then(|| State { title: title.unwrap_or_default(), phases })
}

/// The entries of `learnings.md`, oldest first.
pub fn read_learnings(text: &str) -> Vec<String> {
    let mut learnings: Vec<String> = Vec::new();
    for line in Document::parse(text).lines {
        match (line.block, line.depth, learnings.last_mut()) {
            (Block::Item, 1, _) => learnings.push(line.text),
            (_, 1.., Some(last)) => text::append(last, " ", &line.text),
            _ => {}
        }
    }
    learnings
}

/// The files, folders and globs that a free-form plan names, each once.
pub fn planned_files(path: &Path, plan: &str) -> FileList {
    let document = Document::parse(plan);
    let named = document.lines.iter().flat_map(|line| {
        // In backticks a slash is enough: `src/api` is a folder, though "and/or" is none.
        let is_folder = |span: &&str| span.contains('/') && !span.starts_with('/') && !span.contains([' ', ':', '#']);
        let folders = text::code_spans(&line.text).filter(is_folder).map(paths::without_position);
        // Code is full of `a.b`, so there it takes a slash as well.
        paths::named_in(&line.text).filter(|path| line.block != Block::Code || path.contains('/')).chain(folders)
    });
    let project = path.ancestors().find(|folder| folder.ends_with(".squad")).and_then(Path::parent);
    FileList::new(named, project.unwrap_or(path))
}
