//! QA reports: what was judged, the verdict, and the evidence given for it.
//!
//! A wrong pass is the worst mistake this reader can make. So a verdict counts only where the report's structure puts
//! one, never because a word occurs, and a pass that is hedged or contradicted is [`Outcome::Unknown`].
//!
//! `phrase` reads the words of a verdict, `statement` the line it stands on and `walk` that line's place in the
//! report. `decide` weighs the statements, and `details` gathers the evidence.

mod counts;
mod decide;
mod details;
mod labels;
mod outline;
pub(super) mod phrase;
mod statement;
mod table;
mod walk;

use std::ops::Range;

use super::markdown::Document;
use decide::Decision;
use details::Details;
use labels::Rank;
use outline::{Outline, Task};

/// The largest report worth reading.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

/// The most text that several tasks may share, since each gets a copy.
const MAX_SHARED_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    Blocked,
    Unknown,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Blocked => "blocked",
            Self::Unknown => "unknown",
        }
    }
}

/// What a report says about one subject. Whether it is true is for others to find out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    /// The task's id, as in `T1`.
    pub subject: Option<String>,
    /// As stated: a pass with an unmet criterion is still a pass here.
    pub outcome: Outcome,
    /// As in `with warnings`.
    pub qualifier: Option<String>,
    /// Why the outcome is unknown, whenever it is.
    pub doubt: Option<String>,
    pub criteria: Vec<Criterion>,
    pub failures: Vec<Failure>,
    pub checks: Vec<Check>,
    pub counts: Option<Counts>,
    /// Paths of pictures, as written. They may point anywhere.
    pub screenshots: Vec<String>,
    /// The part of the report that this claim is from.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Criterion {
    pub text: String,
    pub evidence: String,
    pub met: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub place: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub command: String,
    pub result: String,
}

impl Check {
    /// Whether it reads as a command line. `Read the handler` is a check too, but no transcript will have it.
    pub fn is_command(&self) -> bool {
        let program = self.command.split(' ').next().unwrap_or_default();
        program.contains(['=', '/']) || program.starts_with(|c: char| c.is_ascii_lowercase() || c == '(')
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub blocked: u32,
}

/// The verdicts that an agent gives as its own in a reply or message. Most replies have none.
pub fn read_reply(text: &str) -> Vec<Claim> {
    read(text, Source::Reply)
}

/// The verdicts in a file known to be a report. There is always one, if only unknown.
pub fn read_file(text: &str) -> Vec<Claim> {
    read(text, Source::File)
}

/// A file is known to be a report. A reply has to show that it is one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Reply,
    File,
}

fn read(text: &str, source: Source) -> Vec<Claim> {
    let document = Document::parse(text).open_code_blocks(walk::is_fenced_report);
    let outline = walk::outline(&document.lines, source);
    if source == Source::Reply && outline.statements.is_empty() {
        return Vec::new();
    }
    let report = Report { document, outline, source };
    match report.outline.judged_tasks(source) {
        Ok(tasks) if tasks.len() > 1 => report.claims_by_task(&tasks),
        Ok(tasks) => report.single_claim(tasks.first()).into_iter().collect(),
        Err(cause) => vec![claim(None, Decision::unknown(cause), Details::default(), report.document.source())],
    }
}

struct Report {
    document: Document,
    outline: Outline,
    source: Source,
}

impl Report {
    /// With one subject or none, whatever names no other is about it.
    fn single_claim(&self, task: Option<&Task>) -> Option<Claim> {
        let details = match task {
            Some(task) => self.details_in(&self.outline.parts_for(task.id)),
            None => Details::of(&self.document.lines),
        };
        let statements: Vec<_> = self
            .outline
            .statements
            .iter()
            .filter(|found| {
                found.rank > Rank::Remark || found.tasks.is_empty() || task.is_some_and(|task| found.is_about(task.id))
            })
            .collect();
        if self.source == Source::Reply && !decide::amounts_to_report(&statements, &details) {
            return None;
        }
        let decision = decide::weigh(&statements, &details);
        Some(claim(task.map(|task| task.id), decision, details, self.document.source()))
    }

    fn claims_by_task(&self, tasks: &[Task]) -> Vec<Claim> {
        let mut claims = Vec::new();
        for task in tasks {
            let details = self.details_in(&task.parts);
            if self.source == Source::File || decide::amounts_to_report(&task.statements, &details) {
                let text: Vec<_> = task.parts.iter().map(|part| self.document.source_of(part.clone())).collect();
                let decision = decide::weigh(&task.statements, &details);
                claims.push(claim(Some(task.id), decision, details, &text.join("\n\n")));
            }
        }
        self.share_evidence(&mut claims);
        claims.extend(self.dissenting_overall_claim(&claims));
        claims
    }

    fn details_in(&self, parts: &[Range<usize>]) -> Details {
        Details::of(parts.iter().flat_map(|part| &self.document.lines[part.clone()]))
    }

    /// Checks and failures are often listed once for all tasks: apart from them, or after the last.
    fn share_evidence(&self, claims: &mut [Claim]) {
        let Details { mut checks, mut failures, .. } = self.details_in(&self.outline.common_parts());
        if let Some((last, others)) = claims.split_last_mut() {
            if others.iter().all(|claim| claim.checks.is_empty()) {
                checks.extend(last.checks.iter().cloned());
            }
            let is_unexplained = |claim: &Claim| claim.outcome == Outcome::Fail && claim.failures.is_empty();
            if last.outcome == Outcome::Pass && others.iter().any(is_unexplained) {
                failures.append(&mut last.failures);
            }
        }
        let check_bytes = checks.iter().map(|check| check.command.len() + check.result.len());
        if check_bytes.chain(failures.iter().map(|failure| failure.text.len())).sum::<usize>() > MAX_SHARED_BYTES {
            return;
        }
        for claim in claims {
            if claim.checks.is_empty() {
                claim.checks.clone_from(&checks);
            }
            if claim.outcome == Outcome::Fail && claim.failures.is_empty() {
                claim.failures.clone_from(&failures);
            }
        }
    }

    /// An overall verdict only sums up the tasks' own, unless it is bad and they are all good.
    fn dissenting_overall_claim(&self, claims: &[Claim]) -> Option<Claim> {
        let overall: Vec<_> = self.outline.overall_statements().filter(|found| found.rank > Rank::Part).collect();
        if overall.is_empty() || claims.iter().any(|claim| claim.outcome != Outcome::Pass) {
            return None;
        }
        let details = self.details_in(&self.outline.common_parts());
        let decision = decide::weigh(&overall, &details);
        let is_stated = self.source == Source::File || decide::amounts_to_report(&overall, &details);
        (is_stated && decision.outcome != Outcome::Pass).then(|| claim(None, decision, details, self.document.source()))
    }
}

fn claim(subject: Option<&str>, decision: Decision, details: Details, text: &str) -> Claim {
    Claim {
        subject: subject.map(str::to_owned),
        outcome: decision.outcome,
        qualifier: decision.qualifier,
        doubt: decision.doubt,
        criteria: details.criteria,
        failures: details.failures,
        checks: details.checks,
        counts: details.tallies.overall(),
        screenshots: details.screenshots,
        text: text.to_owned(),
    }
}

#[cfg(test)]
mod tests;
