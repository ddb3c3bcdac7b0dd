//! Holds the checks that a report names against the commands in its author's transcript.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::{CheckRun, Judgement, Unbacked, Unseen};
use crate::formats::report::{Claim, MAX_CHECKS, Outcome};
use crate::formats::shell::{CommandLine, HowItRan, Wanted};
use crate::formats::wording;
use crate::model::{Agent, CallResult, CallStatus, Time};

/// What an agent ran from the start of a round to a report. The report's verdicts share it.
pub struct RoundCommands<'a> {
    began: Time,
    /// Oldest first.
    commands: Vec<RanLine<'a>>,
    /// Its first commands are no longer in memory.
    is_trimmed: bool,
    /// It began no command at all.
    is_idle: bool,
}

struct RanLine<'a> {
    began: Time,
    line: &'a str,
    result: &'a CallResult,
    parsed: OnceCell<CommandLine>,
}

/// A line that ran a check, and how.
type FoundRun<'r, 'a> = (&'r RanLine<'a>, HowItRan);

/// The checks that count whether or not a report names them. crew's proof runs these too.
#[derive(Clone, Copy)]
pub struct ChecksWanted<'a> {
    /// These must have run.
    pub briefed: &'a [String],
    /// This must have passed, if it ran.
    pub projects: Option<&'a str>,
}

/// How a verdict's checks went.
pub struct Backing {
    /// When its round began.
    pub began: Time,
    pub runs: Vec<CheckRun>,
    /// When each check began, and where its line had gone with `cd`.
    pub places: Vec<(Time, Option<Rc<str>>)>,
    pub judgement: Judgement<Unbacked>,
}

impl Backing {
    pub fn without_checks(judgement: Judgement<Unbacked>) -> Self {
        Self { began: Time::default(), runs: Vec::new(), places: Vec::new(), judgement }
    }
}

impl<'a> RoundCommands<'a> {
    pub fn new(author: &'a Agent, span: RangeInclusive<Time>) -> Self {
        let mut commands = author.activity.commands().filter(|(began, ..)| span.contains(began)).peekable();
        let is_idle = commands.peek().is_none();
        let commands = commands.filter_map(|(began, line, call)| {
            Some(RanLine { began, line, result: call.result.as_ref()?, parsed: OnceCell::new() })
        });
        let began = *span.start();
        Self { began, commands: commands.collect(), is_idle, is_trimmed: author.activity.trimmed_to() >= Some(began) }
    }

    /// Looks for the checks that the report names and those that are wanted, or else for any tests that ran.
    pub fn back(&self, claim: &Claim, wanted: ChecksWanted, is_on_other_code: &dyn Fn(Time) -> bool) -> Backing {
        let briefed = &wanted.briefed[..wanted.briefed.len().min(MAX_CHECKS)];
        let mut checks: Vec<(String, &str, Option<FoundRun>)> = Vec::new();
        for check in claim.checks.iter().filter(|check| check.is_command()) {
            // Beside a check that must run as it is written, a shortened one can hide nothing.
            let may_be_short = !briefed.is_empty() || check.command.contains("...") || check.command.contains('…');
            let found = match self.find(&check.command, is_on_other_code) {
                None if may_be_short && !briefed.contains(&check.command) => self.find_shortened(&check.command),
                found => found,
            };
            checks.push((check.command.clone(), &check.result, found));
        }
        let mut unnamed = if checks.is_empty() && briefed.is_empty() { self.gates() } else { briefed.to_vec() };
        unnamed.extend(wanted.projects.filter(|check| self.find(check, is_on_other_code).is_some()).map(Into::into));
        for command in unnamed {
            let (found, parsed) = (self.find(&command, is_on_other_code), Wanted::parse(&command));
            let began = |found: &Option<FoundRun>| found.as_ref().map(|(line, _)| line.began);
            let is_named = |(named, _, other): &(String, &str, Option<FoundRun>)| {
                began(other) == began(&found)
                    && (*named == command || parsed.find_in(&CommandLine::parse(named)).is_some())
            };
            if !checks.iter().any(is_named) {
                checks.push((command, "", found));
            }
        }
        let decisive = checks.iter().filter(|(command, ..)| briefed.is_empty() || wanted.is_decisive(command));
        let places =
            decisive.flat_map(|(.., found)| found).map(|(line, how)| (line.began, how.directory.clone())).collect();
        let runs: Vec<CheckRun> = checks.into_iter().map(describe).collect();
        Backing { began: self.began, judgement: self.judge(&runs, claim.outcome, wanted), runs, places }
    }

    /// The tests and builds that ran, each once.
    fn gates(&self) -> Vec<String> {
        let all = self.commands.iter().filter(|ran| wording::names_a_gate(ran.line));
        let gates: BTreeSet<String> =
            all.flat_map(|ran| ran.parsed().commands()).filter(|command| wording::is_a_gate(command)).collect();
        gates.into_iter().take(MAX_CHECKS).collect()
    }

    /// The last run of a check on the code that the verdict is about, or else on any.
    fn find(&self, check: &str, is_on_other_code: &dyn Fn(Time) -> bool) -> Option<FoundRun<'_, 'a>> {
        let wanted = Wanted::parse(check);
        let lines = self.commands.iter().rev().filter(|ran| wanted.may_be_in(ran.line));
        let all = lines.filter_map(|ran| Some((ran, wanted.find_in(ran.parsed())?)));
        let mut runs = all.clone().filter(|(ran, _)| !is_on_other_code(ran.began));
        let (last, how) = runs.next().or_else(|| all.clone().next())?;
        // Looking at a result again through a pipe doesn't change it. Other output makes it a new result.
        let is_repeated =
            |(seen, _): &FoundRun| how.is_filtered || seen.result.output.contains(last.result.output.trim());
        let seen = how.status_hidden.then(|| runs.find(|(_, how)| !how.status_hidden)).flatten();
        seen.filter(is_repeated).or(Some((last, how)))
    }

    /// The last line that has a check's words in their order.
    fn find_shortened(&self, check: &str) -> Option<FoundRun<'_, 'a>> {
        let check = check.replace("...", " ").replace('…', " ");
        let has_words =
            |line: &str| check.split_whitespace().try_fold(line, |rest, word| Some(rest.split_once(word)?.1)).is_some();
        let ran = self.commands.iter().rfind(|ran| has_words(ran.line))?;
        Some((ran, Wanted::parse(ran.line).find_in(ran.parsed())?))
    }

    fn judge(&self, runs: &[CheckRun], outcome: Outcome, wanted: ChecksWanted) -> Judgement<Unbacked> {
        if runs.is_empty() && self.is_idle && !self.is_trimmed {
            return Judgement::Fails(Unbacked::NothingRan);
        }
        let each = runs.iter().map(|run| {
            let (check, is_pass) = (run.command.clone(), outcome == Outcome::Pass);
            let must_be_seen = is_pass && wanted.is_decisive(&check);
            Judgement::Fails(match run.ran.as_ref().map(|(_, result)| result) {
                None if self.is_trimmed => return Judgement::Unknown(Unseen::RoundTooLong),
                None => Unbacked::NeverRan(check),
                Some(result) => match result.status {
                    CallStatus::Background if must_be_seen => Unbacked::InBackground(check),
                    CallStatus::Background => return Judgement::Unknown(Unseen::CheckInBackground),
                    CallStatus::Refused => Unbacked::Refused(check),
                    _ if is_pass && wanted.has_failed(run, result) && wanted.includes(&check) => {
                        Unbacked::Failed(check)
                    }
                    _ if is_pass && wanted.has_failed(run, result) => Unbacked::OtherCheckFailed(check),
                    _ if must_be_seen && run.is_filtered => Unbacked::Hidden(check),
                    _ => return Judgement::Holds,
                },
            })
        });
        let gravest_first = |judgement: &Judgement<Unbacked>| match judgement {
            Judgement::Fails(why) if !why.is_cleared_by_proof() => 0,
            Judgement::Fails(_) => 1,
            Judgement::Unknown(_) => 2,
            Judgement::Holds => 3,
        };
        each.min_by_key(gravest_first).unwrap_or(Judgement::Unknown(Unseen::NoCheckNamed))
    }
}

impl RanLine<'_> {
    fn parsed(&self) -> &CommandLine {
        self.parsed.get_or_init(|| CommandLine::parse(self.line))
    }
}

impl ChecksWanted<'_> {
    fn includes(self, command: &str) -> bool {
        self.projects == Some(command) || self.briefed.iter().any(|own| own == command)
    }

    /// Whether a pass rests on this check's success.
    fn is_decisive(self, command: &str) -> bool {
        self.includes(command) || wording::names_a_gate(command)
    }

    fn has_failed(self, run: &CheckRun, result: &CallResult) -> bool {
        // A checker may try bad input and report the status. Owning up to that of the tests doesn't make them pass.
        let may_fail = || wording::was_expected(&run.claimed) || !self.is_decisive(&run.command);
        let excused = || if may_fail() { wording::admitted_statuses(&run.claimed) } else { Vec::new() };
        match result.status {
            CallStatus::Exit(code) => !excused().contains(&code),
            // Where the status is hidden, the output is all there is to go by.
            CallStatus::Ok if run.status_hidden => {
                wording::output_shows_failure(&result.output) && excused().is_empty()
            }
            other => other.is_failure(),
        }
    }
}

fn describe((command, claimed, found): (String, &str, Option<FoundRun>)) -> CheckRun {
    let ran = found.as_ref().map(|(ran, _)| (ran.line.to_owned(), ran.result.clone()));
    let HowItRan { status_hidden, is_filtered, .. } = found.map(|(_, how)| how).unwrap_or_default();
    CheckRun { command, claimed: claimed.into(), ran, status_hidden, is_filtered }
}
