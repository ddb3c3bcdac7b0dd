//! Holds the checks that a report names against the commands in its author's transcript.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::{CheckRun, Judgement};
use crate::team::{Agent, CallResult, CallStatus, Time};
use crate::workflow::brief::Brief;
use crate::workflow::report::{Claim, MAX_CHECKS, Outcome};
use crate::workflow::shell::{CommandLine, Wanted};
use crate::workflow::wording;

/// What an agent ran from the start of a round to a report. The report's verdicts share it.
pub struct Round<'a> {
    pub span: RangeInclusive<Time>,
    /// Oldest first.
    commands: Vec<Ran<'a>>,
    /// Its first commands are no longer in memory.
    is_trimmed: bool,
    found: HashMap<String, Option<Found>>,
}

struct Ran<'a> {
    began: Time,
    line: &'a str,
    result: Option<&'a CallResult>,
    parsed: OnceCell<CommandLine>,
}

#[derive(Clone, Copy)]
struct Found {
    /// Its place among the round's commands.
    position: usize,
    status_hidden: bool,
}

/// How a verdict's checks went.
pub struct Backing {
    pub runs: Vec<CheckRun>,
    pub first_began: Option<Time>,
    pub judgement: Judgement,
}

impl<'a> Round<'a> {
    pub fn new(author: &'a Agent, span: RangeInclusive<Time>) -> Self {
        let commands = author.activity.commands().filter(|(began, ..)| span.contains(began));
        let commands = commands
            .map(|(began, line, call)| Ran { began, line, result: call.result.as_ref(), parsed: OnceCell::new() })
            .collect();
        Self { commands, is_trimmed: author.activity.trimmed_to() >= Some(*span.start()), found: HashMap::new(), span }
    }

    /// Looks for the checks that the report names, and those of its brief that ran. If it names none, for all of its
    /// brief's.
    pub fn back(&mut self, claim: &Claim, brief: Option<&Brief>) -> Backing {
        let briefed = brief.map_or(&[][..], |brief| &brief.run[..brief.run.len().min(MAX_CHECKS)]);
        let named = claim.checks.iter().filter(|check| check.is_command());
        let mut checks: Vec<_> =
            named.map(|check| (&check.command, check.result.as_str(), self.find(&check.command))).collect();
        let names_none = checks.is_empty();
        for command in briefed {
            let found = self.find(command);
            let is_new = |found: Found| {
                let mut on_that_line =
                    checks.iter().filter(|(.., other)| other.is_some_and(|other| other.position == found.position));
                let wanted = Wanted::parse(command);
                !on_that_line.any(|(named, ..)| wanted.find_in(&CommandLine::parse(named)).is_some())
            };
            if found.map_or(names_none, is_new) {
                checks.push((command, "", found));
            }
        }
        let first_began = checks.iter().filter_map(|&(.., found)| Some(self.commands[found?.position].began)).min();
        let runs: Vec<_> =
            checks.into_iter().map(|(command, claimed, found)| self.describe(command, claimed, found)).collect();
        Backing { judgement: self.judge(&runs, claim.outcome, briefed), runs, first_began }
    }

    /// The last run of a check.
    fn find(&mut self, check: &str) -> Option<Found> {
        if let Some(&known) = self.found.get(check) {
            return known;
        }
        let wanted = Wanted::parse(check);
        let finished = self.commands.iter().enumerate().rev().filter(|(_, ran)| ran.result.is_some());
        let mut runs = finished.filter(|(_, ran)| wanted.may_be_in(ran.line)).filter_map(|(position, ran)| {
            let run = wanted.find_in(ran.parsed.get_or_init(|| CommandLine::parse(ran.line)))?;
            Some(Found { position, status_hidden: run.status_hidden })
        });
        let last = runs.next();
        // Running a failed check again through a pipe, to read its output, does not undo the failure.
        let last_seen = last.filter(|last| !last.status_hidden).or_else(|| runs.find(|run| !run.status_hidden));
        let failed = |run: &Found| self.commands[run.position].result.is_some_and(|result| result.status.is_failure());
        let found = last_seen.filter(failed).or(last);
        self.found.insert(check.into(), found);
        found
    }

    fn describe(&self, command: &str, claimed: &str, found: Option<Found>) -> CheckRun {
        let ran = found.map(|found| &self.commands[found.position]);
        CheckRun {
            command: command.into(),
            claimed: claimed.into(),
            status_hidden: found.is_some_and(|found| found.status_hidden),
            ran: ran.and_then(|ran| Some((ran.line.to_owned(), ran.result?.clone()))),
        }
    }

    fn judge(&self, runs: &[CheckRun], outcome: Outcome, briefed: &[String]) -> Judgement {
        if runs.is_empty() {
            return match self.is_trimmed || !self.commands.is_empty() {
                true => Judgement::Unknown("the report names no check"),
                false => Judgement::Fails("it names no check, and no command ran in this round".into()),
            };
        }
        let mut judgement = Judgement::Holds;
        for run in runs {
            match &run.ran {
                None if self.is_trimmed => {
                    judgement = Judgement::Unknown("the round was too long to keep all of its commands")
                }
                None => return Judgement::Fails(format!("`{}` never ran in this round", run.command)),
                Some((_, CallResult { status: CallStatus::Background, .. })) => {
                    judgement = Judgement::Unknown("a check ran in the background, so its outcome was not seen");
                }
                Some((_, CallResult { status: CallStatus::Refused, .. })) => {
                    return Judgement::Fails(format!("auto mode refused `{}`, so it never ran", run.command));
                }
                Some((_, result)) if outcome == Outcome::Pass && has_failed(run, result, briefed) => {
                    return Judgement::Fails(format!("`{}` failed", run.command));
                }
                Some(_) => {}
            }
        }
        judgement
    }
}

fn has_failed(run: &CheckRun, result: &CallResult, briefed: &[String]) -> bool {
    // A checker may try bad input and report the status. Owning up to that of the tests doesn't make them pass.
    let may_fail = || {
        wording::was_expected(&run.claimed) || !briefed.contains(&run.command) && !wording::names_a_gate(&run.command)
    };
    let excused = || Some(wording::admitted_statuses(&run.claimed)).filter(|_| may_fail()).unwrap_or_default();
    match result.status {
        CallStatus::Exit(code) => !excused().contains(&code),
        // Where the status is hidden, the output is all there is to go by.
        CallStatus::Ok if run.status_hidden => wording::output_shows_failure(&result.output) && excused().is_empty(),
        other => other.is_failure(),
    }
}
