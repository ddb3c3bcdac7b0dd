//! QA reports: what was judged, the verdict, and the evidence given for it.
//!
//! A wrong pass is the worst mistake this reader can make. So a verdict counts only where the report's structure puts
//! one, never because a word occurs, and a pass that is hedged or contradicted is [`Outcome::Unknown`].
//!
//! `phrase` reads the words of a verdict, `statement` the line it stands on and `walk` that line's place in the
//! report. `decide` weighs the statements, and `details` gathers the evidence from its `entries`.

mod counts;
mod decide;
mod details;
mod entries;
mod labels;
mod outline;
pub(super) mod phrase;
mod statement;
mod table;
mod walk;

use std::collections::HashSet;
use std::ops::Range;

use super::markdown::{Document, TOO_LONG};
use super::wording;
use decide::Conclusion;
use details::Details;
use labels::Rank;
use outline::{JudgedTask, Outline, ReportTooLarge, Statement};

/// The largest report worth reading.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

/// Each check is looked for among all of its author's commands, so their number must have a bound.
pub const MAX_CHECKS: usize = 200;

/// The most that a report's tasks may share, counted once for each task, since each gets a copy.
const MAX_SHARED_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    Blocked,
    #[default]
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
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
    pub checks: Vec<ReportedCheck>,
    pub counts: Option<Counts>,
    /// A failure that the report itself tells of, beside a pass.
    pub contradiction: Option<String>,
    /// The part of the report that this claim is from.
    pub text: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Prose,
    /// It was given as data.
    Filed,
    /// Nobody made it: it stands for work that only crew's proof checks.
    Crew,
    /// It stands for a sprint's verdict while a fix is under way.
    SprintInProgress,
}

impl Claim {
    /// The first criterion that the report leaves unmet.
    pub fn unmet(&self) -> Option<&Criterion> {
        self.criteria.iter().find(|criterion| criterion.met == Some(false))
    }

    /// A failure and a blockage stand however little of the report was read. Nothing else does.
    fn doubt_for(&mut self, cause: &str) {
        if matches!(self.outcome, Outcome::Pass | Outcome::Unknown) {
            (self.outcome, self.qualifier, self.doubt) = (Outcome::Unknown, None, Some(cause.into()));
        }
    }

    fn listed_failure(&self) -> Option<String> {
        let listed = self.failures.iter().find(|failure| !wording::is_mended(&failure.text));
        let failed = || self.checks.iter().find(|check| wording::result_is_failure(&check.result));
        let listed = listed.map(|failure| format!("it lists a failure: {}", failure.text));
        listed.or_else(|| failed().map(|check| format!("it says of `{}`: {}", check.command, check.result)))
    }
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
pub struct ReportedCheck {
    pub command: String,
    pub result: String,
}

impl ReportedCheck {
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
    read(text, ReportOrigin::Reply)
}

/// The verdicts in a file known to be a report. There is always one, if only unknown.
pub fn read_file(text: &str) -> Vec<Claim> {
    read(text, ReportOrigin::File)
}

/// A file is known to be a report. A reply has to show that it is one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReportOrigin {
    Reply,
    File,
}

fn read(text: &str, source: ReportOrigin) -> Vec<Claim> {
    let document = Document::parse_with_logs(text).open_code_blocks(walk::is_fenced_report);
    let outline = walk::outline(&document.lines, source);
    if source == ReportOrigin::Reply && outline.statements.is_empty() {
        return Vec::new();
    }
    let report = ParsedReport { document, outline, source };
    let mut claims = report.claims().unwrap_or_else(|cause| {
        vec![claim(None, Conclusion::unknown(cause.to_string()), Details::default(), report.document.source())]
    });
    let commands: HashSet<_> = claims.iter().flat_map(|claim| &claim.checks).map(|check| &check.command).collect();
    let has_too_many_checks = commands.len() > MAX_CHECKS;
    for claim in &mut claims {
        if has_too_many_checks {
            claim.checks.clear();
            claim.doubt_for(&format!("the report names more than {MAX_CHECKS} checks"));
        }
        if report.document.is_cut {
            claim.doubt_for(TOO_LONG);
        }
        let counted = claim.contradiction.take();
        if claim.outcome == Outcome::Pass {
            claim.contradiction = claim.listed_failure().or(counted);
        }
    }
    claims
}

struct ParsedReport {
    document: Document,
    outline: Outline,
    source: ReportOrigin,
}

impl ParsedReport {
    fn claims(&self) -> Result<Vec<Claim>, ReportTooLarge> {
        let tasks = self.outline.judged_tasks(self.source)?;
        if tasks.len() > 1 {
            self.claims_by_task(&tasks)
        } else {
            Ok(self.single_claim(tasks.first()).into_iter().collect())
        }
    }

    /// With one subject or none, whatever names no other is about it.
    fn single_claim(&self, task: Option<&JudgedTask>) -> Option<Claim> {
        let is_relevant = |found: &&Statement| {
            found.rank > Rank::Remark || found.tasks.is_empty() || task.is_some_and(|task| found.is_about(task.id))
        };
        let statements: Vec<_> = self.outline.statements.iter().filter(is_relevant).collect();
        let last_round = decide::last_round(&statements);
        let details = match task {
            Some(task) => self.details_in(&self.outline.parts_for(task.id), last_round),
            None => Details::of(&self.document.lines, last_round),
        };
        if self.source == ReportOrigin::Reply && !decide::amounts_to_report(&statements, &details) {
            return None;
        }
        let mut decision = decide::weigh(&statements, &details);
        // Counts alone make no pass while any line ends in a failure, whatever its label.
        if decision.outcome == Outcome::Pass && statements.iter().all(|found| found.rank <= Rank::Part) {
            let is_failure = |value: &str| {
                phrase::stands_alone(value) && phrase::read(value).is_some_and(|phrase| phrase.is_failure())
            };
            let mut prose = self.document.lines.iter().filter(|line| !line.is_table() && !counts::is_count(&line.text));
            if let Some(line) = prose.find(|line| is_failure(line.field().1) || is_failure(&line.text)) {
                decision = Conclusion::unknown(format!(
                    "the report counts no failure, but says \"{}\"",
                    super::text::excerpt(&line.text)
                ));
            }
        }
        let mut claim = claim(task.map(|task| task.id), decision, details, self.document.source());
        let is_current = |found: &&&Statement| found.round.is_none() || found.round == last_round;
        let overruled =
            statements.iter().filter(is_current).find(|found| found.rank == Rank::Buried && found.phrase.is_failure());
        claim.contradiction =
            claim.contradiction.or(overruled.map(|found| format!("a section says \"{}\"", found.excerpt)));
        Some(claim)
    }

    fn claims_by_task(&self, tasks: &[JudgedTask]) -> Result<Vec<Claim>, ReportTooLarge> {
        let bytes = |part: &Range<usize>| self.document.source_of(part.clone()).len();
        let copied: usize = tasks.iter().flat_map(|task| &task.parts).map(bytes).sum();
        limit_sharing(copied.saturating_sub(self.document.source().len()))?;
        let mut claims = Vec::new();
        let failed = tasks.iter().filter(|task| task.statements.iter().any(|found| found.phrase.is_failure())).count();
        let count_of_tasks = Counts { passed: (tasks.len() - failed) as u32, failed: failed as u32, blocked: 0 };
        for (position, task) in tasks.iter().enumerate() {
            let mut details = self.details_in(&task.parts, decide::last_round(&task.statements));
            // `Summary: 1 passed, 1 failed` below the last task counts the tasks, and not that one's tests.
            if position + 1 == tasks.len() && failed > 0 && details.tallies.summary() == Some(count_of_tasks) {
                details.tallies = Default::default();
            }
            if self.source == ReportOrigin::File || decide::amounts_to_report(&task.statements, &details) {
                let text: Vec<_> = task.parts.iter().map(|part| self.document.source_of(part.clone())).collect();
                let decision = decide::weigh(&task.statements, &details);
                claims.push(claim(Some(task.id), decision, details, &text.join("\n\n")));
            }
        }
        self.share_evidence(&mut claims)?;
        claims.extend(self.dissenting_overall_claim(&claims));
        Ok(claims)
    }

    fn details_in(&self, parts: &[Range<usize>], last_round: Option<u32>) -> Details {
        Details::of(parts.iter().flat_map(|part| &self.document.lines[part.clone()]), last_round)
    }

    fn common_details(&self) -> Details {
        self.details_in(&self.outline.common_parts(), None)
    }

    /// Checks and failures are often listed once for all tasks: apart from them, or after the last.
    fn share_evidence(&self, claims: &mut [Claim]) -> Result<(), ReportTooLarge> {
        let mut common = self.common_details();
        // With no task failing, trouble that is told of apart from them could be any one's.
        let all_pass = claims.iter().all(|claim| claim.outcome == Outcome::Pass);
        let trouble = common.trouble().filter(|_| all_pass);
        if let Some((last, others)) = claims.split_last_mut() {
            if others.iter().all(|claim| claim.checks.is_empty()) {
                common.checks.append(&mut last.checks);
            }
            let is_unexplained = |claim: &Claim| claim.outcome == Outcome::Fail && claim.failures.is_empty();
            if last.outcome == Outcome::Pass && others.iter().any(is_unexplained) {
                common.failures.append(&mut last.failures);
            }
        }
        let check_bytes = common.checks.iter().map(|check| check.command.len() + check.result.len());
        let failure_bytes = common.failures.iter().map(|failure| failure.text.len());
        limit_sharing(check_bytes.chain(failure_bytes).sum::<usize>() * claims.len().saturating_sub(1))?;
        for claim in claims {
            if all_pass || claim.checks.is_empty() {
                claim.checks.extend(common.checks.iter().cloned());
            }
            if all_pass || claim.outcome == Outcome::Fail && claim.failures.is_empty() {
                claim.failures.extend(common.failures.iter().cloned());
            }
            claim.contradiction = claim.contradiction.take().or(trouble.clone());
        }
        Ok(())
    }

    /// An overall verdict only sums up the tasks' own, unless it is bad and they are all good.
    fn dissenting_overall_claim(&self, claims: &[Claim]) -> Option<Claim> {
        let overall: Vec<_> = self.outline.overall_statements().filter(|found| found.rank > Rank::Part).collect();
        if overall.is_empty() || claims.iter().any(|claim| claim.outcome != Outcome::Pass) {
            return None;
        }
        let details = self.common_details();
        let decision = decide::weigh(&overall, &details);
        let is_stated = self.source == ReportOrigin::File || decide::amounts_to_report(&overall, &details);
        (is_stated && decision.outcome != Outcome::Pass).then(|| claim(None, decision, details, self.document.source()))
    }
}

fn limit_sharing(bytes: usize) -> Result<(), ReportTooLarge> {
    if bytes > MAX_SHARED_BYTES { Err(ReportTooLarge::SharedText) } else { Ok(()) }
}

fn claim(subject: Option<&str>, decision: Conclusion, details: Details, text: &str) -> Claim {
    Claim {
        subject: subject.map(str::to_owned),
        outcome: decision.outcome,
        qualifier: decision.qualifier,
        doubt: decision.doubt,
        contradiction: details.trouble(),
        criteria: details.criteria,
        failures: details.failures,
        checks: details.checks,
        counts: details.tallies.overall(),
        text: text.to_owned(),
        origin: Origin::Prose,
    }
}

#[cfg(test)]
mod tests;
