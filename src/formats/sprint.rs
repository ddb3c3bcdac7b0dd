//! A sprint's `state.md` and `plan.md`, and the `learnings.md` above it.

use std::path::Path;

use super::file_list::FileList;
use super::markdown::{self, Block, Document, Line};
use super::{paths, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SprintState {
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
    pub fn word(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Blocked => "blocked",
            Self::Unknown => "unknown",
        }
    }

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
pub fn read_state(text: &str) -> Option<SprintState> {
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
    (title.is_some() || has_own_phases).then(|| SprintState { title: title.unwrap_or_default(), phases })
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SprintPlan {
    pub files: FileList,
    pub criteria: Vec<String>,
    /// The commands that check the result.
    pub run: Vec<String>,
    pub is_refactoring: bool,
}

/// A plan is free in form. Its checks are on a `Run:` line, or in the code under a heading such as Checks.
pub fn read_plan(path: &Path, plan: &str) -> SprintPlan {
    let document = Document::parse(plan);
    let (mut run, mut is_refactoring, mut is_in_checks) = (Vec::new(), false, false);
    for line in &document.lines {
        let (key, value) = line.field();
        let names_checks = matches!(key.as_str(), "run" | "check" | "checks" | "verify" | "verification");
        is_refactoring |= key == "refactoring" && super::brief::declares_refactoring(value);
        if line.heading_level().is_some() || (line.block == Block::Text && line.depth == 0) {
            is_in_checks = names_checks && value.is_empty();
        }
        let command = |text: &str| text.trim_start_matches("$ ").to_owned();
        match line.block {
            Block::Code if is_in_checks && !line.text.starts_with('#') => run.push(command(&line.text)),
            Block::Item if is_in_checks => {
                run.extend(text::code_spans(&line.text).next().filter(|_| line.text.starts_with('`')).map(command))
            }
            Block::Text if names_checks => run.extend(text::code_spans(value).map(command)),
            _ => {}
        }
    }
    run.dedup();
    SprintPlan { files: planned_files(path, &document), criteria: criteria(&document), run, is_refactoring }
}

/// The items of the list that follows a label or a heading such as `Acceptance criteria`.
fn criteria(document: &Document) -> Vec<String> {
    let is_label = |line: &Line| matches!(line.field().0.as_str(), "acceptance criteria" | "acceptance" | "criteria");
    let below = document.lines.iter().skip_while(|line| !is_label(line)).skip(1);
    let items = below.take_while(|line| line.depth > 0).filter(|line| line.block == Block::Item);
    items.map(|line| line.text.clone()).collect()
}

/// The files, folders and globs that a plan names, each once.
fn planned_files(path: &Path, document: &Document) -> FileList {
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
