//! A judge's review, `review-<name>.md`.

use super::markdown::{Block, Document, Line};
use super::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Critical,
    Warning,
    Suggestion,
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
            Self::Suggestion => "suggestion",
        }
    }

    /// The severity that a text starts with, and what follows it. A template's `CRITICAL|WARNING` is none.
    pub(super) fn leading(text: &str) -> Option<(Self, &str)> {
        let (severity, rest) = Self::first_word(text)?;
        let is_choice = rest.trim_start().strip_prefix(['|', '/']).and_then(Self::first_word).is_some();
        (!is_choice).then_some((severity, rest))
    }

    fn first_word(text: &str) -> Option<(Self, &str)> {
        let text = text::undecorated(text);
        let word = text::words(text).next()?;
        let severity = match word.to_lowercase().as_str() {
            "critical" | "crítico" | "crítica" => Self::Critical,
            "warning" | "advertencia" | "aviso" => Self::Warning,
            "suggestion" | "sugerencia" | "sugestão" => Self::Suggestion,
            _ => return None,
        };
        Some((severity, &text[word.len()..]))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReviewFinding {
    pub severity: Severity,
    pub title: String,
    /// As written, with its line number.
    pub file: Option<String>,
    pub issue: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub findings: Vec<ReviewFinding>,
    /// It says `VERDICT: CLEAN`, and has no finding to belie that.
    pub clean: bool,
}

/// Reads a review, which has findings or says that it is clean.
pub fn read(text: &str) -> Option<Review> {
    let document = Document::parse(text);
    let mut findings = Vec::new();
    let mut says_clean = false;
    let mut open = None;
    let mut above_is_verdict = false;
    for line in document.lines.iter().filter(|line| line.block != Block::Code && !line.quoted) {
        let (key, value) = line.field();
        let verdict = if key == "verdict" { Some(value) } else { above_is_verdict.then_some(line.text.as_str()) };
        says_clean |= verdict.is_some_and(is_clean);
        above_is_verdict = key == "verdict" && value.is_empty();

        if let Some(finding) = finding(line) {
            findings.push(finding);
            open = Some(FindingField::Issue);
            continue;
        }
        let value = match FindingField::labelled(&key).filter(|_| open.is_some()) {
            Some(field) => {
                open = Some(field);
                value
            }
            None if line.heading_level().is_some() || matches!(key.as_str(), "verdict" | "status") => {
                open = None;
                continue;
            }
            None => &line.text,
        };
        match (open, findings.last_mut()) {
            (Some(FindingField::File), Some(ReviewFinding { file: file @ None, .. })) => {
                *file = Some(text::plain(value)).filter(|file| !file.is_empty())
            }
            (Some(FindingField::File | FindingField::Issue), Some(finding)) => {
                text::append(&mut finding.issue, " ", value)
            }
            _ => {}
        }
    }
    (says_clean && !document.is_cut || !findings.is_empty()).then_some(Review { clean: findings.is_empty(), findings })
}

fn is_clean(verdict: &str) -> bool {
    text::split_remark(verdict).0.split(['.', ',']).next().is_some_and(|clause| text::key(clause) == "clean")
}

#[derive(Clone, Copy)]
enum FindingField {
    File,
    Issue,
    Fix,
}

impl FindingField {
    fn labelled(key: &str) -> Option<Self> {
        match key {
            "file" | "files" | "location" | "archivo" | "arquivo" => Some(Self::File),
            "issue" | "problem" | "problema" => Some(Self::Issue),
            "fix" | "suggested fix" | "solución" | "correção" => Some(Self::Fix),
            _ => None,
        }
    }
}

/// The finding that a line opens: `[WARNING] Title` anywhere, or `Warning: Title` as a heading.
fn finding(line: &Line) -> Option<ReviewFinding> {
    let unnumbered = line.text.trim_start_matches(|c: char| !c.is_alphabetic());
    let (severity, rest) = Severity::leading(unnumbered)?;
    let title = text::after_separator(rest.trim_start_matches([']', '`']));
    let has_separator = rest.trim_start().starts_with([':', '-', '–', '—']);
    let is_tagged = rest.starts_with(']') || line.heading_level().is_some() && has_separator;
    (is_tagged && !line.is_table() && !text::is_none(title)).then(|| ReviewFinding {
        severity,
        title: title.to_owned(),
        file: None,
        issue: String::new(),
    })
}
