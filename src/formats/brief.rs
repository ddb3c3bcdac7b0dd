//! A task's brief, `.team/tasks/T<n>.md`.

use std::collections::HashSet;
use std::path::Path;

use super::file_list::FileList;
use super::markdown::{Block, Document, Line};
use super::{paths, task, text};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Brief {
    pub id: String,
    pub title: String,
    pub owner: Option<String>,
    pub goal: String,
    /// Files, folders and globs, without the notes beside them.
    pub files: FileList,
    pub contract: String,
    pub ui_url: Option<String>,
    pub criteria: Vec<String>,
    pub run: Vec<String>,
    /// It changes no behaviour, so its check is expected to pass without it.
    pub is_refactoring: bool,
}

impl Brief {
    /// Whether a path, relative to the project, is among the brief's files.
    pub fn covers(&self, relative_path: &str) -> bool {
        self.files.covers(relative_path)
    }

    fn add(&mut self, field: BriefField, value: &str, line: &Line, listed_files: &mut Vec<String>) {
        match field {
            BriefField::Goal => text::append(&mut self.goal, "\n", value),
            BriefField::Contract => text::append(&mut self.contract, "\n", value),
            BriefField::Criteria => match self.criteria.last_mut() {
                Some(last) if line.block == Block::Text && line.depth > 0 => text::append(last, " ", value),
                _ if value.is_empty() => {}
                _ => self.criteria.push(value.trim_start_matches("[ ] ").to_owned()),
            },
            _ if text::is_none(value) && !value.contains(['*', '/']) || text::key(value) == "n a" => {}
            BriefField::Refactoring => self.is_refactoring |= declares_refactoring(value),
            BriefField::Owner => self.owner = self.owner.take().or_else(|| owner(value)),
            BriefField::UiUrl => self.ui_url = self.ui_url.take().or_else(|| url(value)),
            BriefField::Files => listed_files.extend(files(value)),
            BriefField::Run if line.block == Block::Code => {
                self.run.extend((!value.starts_with('#')).then(|| command(value)))
            }
            BriefField::Run if value.contains('`') => self.run.extend(text::code_spans(value).map(command)),
            BriefField::Run => self.run.push(command(value)),
        }
    }
}

/// Reads the brief at `path`. Other tools use `.team/` too, so it takes two of a brief's fields to make one.
pub fn read(path: &Path, text: &str) -> Option<Brief> {
    let document = Document::parse(text);
    // Agents are given the path, so its id counts whatever the heading says.
    let (id, _) = task::leading(path.file_stem()?.to_str()?)?;
    let titled = document.lines.iter().enumerate().find_map(|(index, line)| {
        let (named, rest) = task::opening(&line.text)?;
        (named == id && matches!(line.block, Block::Heading(_) | Block::Text)).then_some((index + 1, rest))
    });
    let (start, heading) = titled.unwrap_or_else(|| match document.lines.first() {
        Some(first) if first.heading_level().is_some() && BriefField::labelled(&first.field().0).is_none() => {
            (1, &first.text)
        }
        _ => (0, ""),
    });
    let (title, owner) = split_owner(heading);
    let mut brief = Brief { id, title: title.to_owned(), owner, ..Brief::default() };

    let mut seen = HashSet::new();
    let mut files = Vec::new();
    let mut open: Option<(BriefField, &Line)> = None;
    for line in &document.lines[start..] {
        let (key, value) = line.field();
        // A line inside a field's list or code belongs to it, even if it reads like a label.
        let is_below_label = open.is_some_and(|(_, label)| line.depth > label.depth);
        let is_inside = line.block == Block::Code || line.checked.is_some() || is_below_label;
        if let Some(field) = BriefField::labelled(&key).filter(|_| !is_inside) {
            seen.insert(field);
            open = Some((field, line));
            brief.add(field, value, line, &mut files);
            continue;
        }
        open = open.filter(|&(field, label)| is_inside || !ends_field(field, label, line));
        if let Some((field, _)) = open.filter(|_| line.block != Block::TableHead) {
            brief.add(field, &line.text, line, &mut files);
        }
    }
    // A brief with no files covers them all, which is safer than a list that may have lost its end.
    if !document.is_cut {
        let project = path.ancestors().nth(3).unwrap_or(path);
        brief.files = FileList::new(files.iter().map(String::as_str), project);
    }
    seen.remove(&BriefField::Owner);
    seen.remove(&BriefField::Refactoring);
    (seen.len() >= 2 || document.is_cut).then_some(brief)
}

/// The task that a subject or description starts with, or else names alone: `T1 Filter orders`, `verify T1`.
pub fn task_id(text: &str) -> Option<String> {
    match task::opening(text) {
        Some((id, rest)) => task::next_in_list(rest).is_none().then_some(id),
        None => task::only(text),
    }
}

/// Every task that a subject on the shared list stands for: `T8 + T9` is two, and `Task 6` is `T6`.
pub fn task_ids(subject: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in subject.split_whitespace() {
        match (words.last_mut(), word.trim_start_matches('#')) {
            (Some(last), number)
                if task::is_task_word(&text::key(last)) && number.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                *last = format!("T{number}")
            }
            _ => words.push(word.into()),
        }
    }
    let subject = words.join(" ");
    let listed = std::iter::successors(task::opening(&subject), |(_, rest)| task::next_in_list(rest));
    match listed.map(|(id, _)| id).collect::<Vec<_>>() {
        listed if listed.is_empty() => task::mentions(&subject).map(|(_, id, _)| id).collect(),
        listed => listed,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BriefField {
    Owner,
    Goal,
    Files,
    Contract,
    UiUrl,
    Criteria,
    Run,
    Refactoring,
}

impl BriefField {
    fn labelled(key: &str) -> Option<Self> {
        Some(match key {
            "owner" | "assignee" | "responsable" | "responsável" => Self::Owner,
            "goal" | "objective" | "objetivo" | "목표" => Self::Goal,
            "files" | "file" | "files to change" | "files to touch" | "files you own" | "archivos" | "arquivos"
            | "파일" => Self::Files,
            "contract" | "api contract" | "contrato" => Self::Contract,
            "ui url" | "url" => Self::UiUrl,
            "acceptance criteria"
            | "acceptance"
            | "criteria"
            | "criterios de aceptación"
            | "critérios de aceitação" => Self::Criteria,
            "run" | "commands" | "ejecutar" | "executar" => Self::Run,
            "refactoring" | "refactor" => Self::Refactoring,
            _ => return None,
        })
    }
}

/// Whether a line starts something that a brief has no field for, such as `Notes:` or `Do not touch:`.
fn ends_field(field: BriefField, label: &Line, line: &Line) -> bool {
    if let Some(level) = line.heading_level() {
        return label.heading_level().is_none_or(|opened| level <= opened);
    }
    let other_label = line.text.split_once(':').filter(|(name, value)| {
        let is_name =
            name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_alphabetic() || matches!(c, ' ' | '\''));
        is_name && (value.is_empty() || value.starts_with(' '))
    });
    other_label.is_some_and(|(name, _)| match (field, text::key(name).as_str()) {
        (_, "note" | "notes" | "out of scope" | "context" | "constraints" | "depends on") => true,
        (BriefField::Files, "new" | "create" | "edit" | "modify" | "delete" | "tests") => false,
        (BriefField::Goal | BriefField::Contract, _) => false,
        _ => true,
    })
}

/// Takes `owner: x` off the end of a heading.
fn split_owner(heading: &str) -> (&str, Option<String>) {
    let lower = heading.to_ascii_lowercase();
    let owner_at = ["owner:", "owner :", "owner - ", "owner – ", "owner — "]
        .iter()
        .find_map(|label| Some((lower.rfind(label)?, label.len())));
    let (title, owner) = match owner_at {
        Some((at, length)) => (
            heading[..at].trim_end_matches([' ', '(', '[', '|', '·', ',', '-', '–', '—']),
            owner(&heading[at + length..]),
        ),
        None => (heading, None),
    };
    (text::after_separator(title.trim_start_matches(']')), owner)
}

pub(super) fn declares_refactoring(value: &str) -> bool {
    matches!(text::words(&text::key(value)).next(), Some("yes" | "true" | "refactoring" | "refactor"))
}

fn owner(value: &str) -> Option<String> {
    let name = text::plain(&text::without_asides(text::split_remark(value).0));
    Some(name.trim_matches(['@', ']', '.', ' ']).trim_end_matches(')').to_owned()).filter(|name| !name.is_empty())
}

fn url(value: &str) -> Option<String> {
    let is_address = |token: &&str| token.contains('/') || token.contains("localhost") || token.contains(':');
    paths::tokens(value).find(is_address).map(str::to_owned)
}

fn command(value: &str) -> String {
    value.trim_start_matches("$ ").to_owned()
}

/// The paths in a list of them, up to any that it forbids.
fn files(value: &str) -> Vec<String> {
    let value = without_notes(value);
    // What follows a path and a dash describes it, and its commas separate no paths.
    let (listed, remark) = text::split_remark(&value);
    let lists_more = text::pieces(remark, &[", ", "; "]).skip(1).any(starts_with_path);
    let list = if paths::named_in(listed).next().is_some() && !lists_more { listed } else { &value };
    text::pieces(list, &[", ", "; ", ". "])
        .take_while(|entry| !forbids(entry))
        .flat_map(paths_in_entry)
        .map(|path| paths::without_position(path).replace('\\', "/"))
        .collect()
}

fn forbids(entry: &str) -> bool {
    let key = text::key(entry);
    ["do not ", "don t ", "never ", "not ", "except "].iter().any(|start| key.starts_with(start))
}

/// A word that stands alone needn't look like a path. One inside a sentence must.
fn paths_in_entry(entry: &str) -> Vec<&str> {
    let (named, remark) = text::split_remark(entry);
    if let Some(path) = text::whole_span(named) {
        return vec![path];
    }
    if remark.is_empty() && paths::tokens(named).count() == 1 {
        let is_placeholder =
            matches!(text::key(named).as_str(), "tbd" | "todo" | "any" | "all" | "various" | "unknown");
        return paths::tokens(named).filter(|_| !is_placeholder).collect();
    }
    let is_path = |token: &&str| token.contains('/') || paths::is_path(paths::without_position(token));
    let found = [named, remark].map(|part| paths::tokens(part).filter(is_path).collect::<Vec<_>>());
    found.into_iter().find(|paths| !paths.is_empty()).unwrap_or_default()
}

fn starts_with_path(text: &str) -> bool {
    paths::tokens(text).next().is_some_and(paths::is_path)
}

/// Drops `(new)` and its like, but not the brackets in `app/(shop)/page.tsx`.
fn without_notes(value: &str) -> String {
    let mut pieces = value.split(" (");
    let first = pieces.next().into_iter();
    first.chain(pieces.filter_map(|piece| Some(piece.split_once(')')?.1))).collect()
}
