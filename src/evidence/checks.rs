//! Holds the checks that a report names against the commands in its author's transcript.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::{CheckRun, Judgement};
use crate::model::{Agent, CallResult, CallStatus, Time};

use crate::formats::report::{Claim, MAX_CHECKS, Outcome};
use crate::formats::shell::{CommandLine, HowItRan, Wanted};
use crate::formats::wording;

/// What an agent ran from the start of a round to a report. The report's verdicts share it.
pub struct RoundCommands<'a> {
    pub span: RangeInclusive<Time>,
    /// Oldest first.
    commands: Vec<RanLine<'a>>,
    /// Its first commands are no longer in memory.
    is_trimmed: bool,
    found: HashMap<String, Option<FoundRun>>,
}

struct RanLine<'a> {
    began: Time,
    line: &'a str,
    result: Option<&'a CallResult>,
    parsed: OnceCell<CommandLine>,
}

#[derive(Clone)]
struct FoundRun {
    /// Its place among the round's commands.
    position: usize,
    run: HowItRan,
}

/// How a verdict's checks went.
pub struct Backing {
    pub runs: Vec<CheckRun>,
    /// When each check began, and where its line had gone with `cd`.
    pub places: Vec<(Time, Option<Rc<str>>)>,
    pub judgement: Judgement,
    /// False if a check failed that crew's own proof would not run.
    pub proof_can_back: bool,
}

impl<'a> RoundCommands<'a> {
    pub fn new(author: &'a Agent, span: RangeInclusive<Time>) -> Self {
        let commands = author.activity.commands().filter(|(began, ..)| span.contains(began));
        let commands = commands
            .map(|(began, line, call)| RanLine { began, line, result: call.result.as_ref(), parsed: OnceCell::new() })
            .collect();
        Self { commands, is_trimmed: author.activity.trimmed_to() >= Some(*span.start()), found: HashMap::new(), span }
    }

    /// Looks for the checks that the report names and those that are `briefed`, or else for any tests that ran.
    pub fn back(&mut self, claim: &Claim, briefed: &[String], is_on_other_code: &dyn Fn(Time) -> bool) -> Backing {
        let briefed = &briefed[..briefed.len().min(MAX_CHECKS)];
        let mut checks: Vec<(String, &str, Option<FoundRun>)> = Vec::new();
        for check in claim.checks.iter().filter(|check| check.is_command()) {
            // Beside a check that must run as it is written, a shortened one can hide nothing.
            let may_be_short = !briefed.is_empty() || check.command.contains("...") || check.command.contains('…');
            let found = self.find(&check.command, is_on_other_code);
            let found = found.or_else(|| {
                self.find_shortened(&check.command).filter(|_| may_be_short && !briefed.contains(&check.command))
            });
            checks.push((check.command.clone(), &check.result, found));
        }
        let unnamed = if checks.is_empty() && briefed.is_empty() { self.gates() } else { briefed.to_vec() };
        for command in unnamed {
            let (found, wanted) = (self.find(&command, is_on_other_code), Wanted::parse(&command));
            let is_named = |(named, _, other): &(String, &str, Option<FoundRun>)| {
                other.as_ref().map(|other| other.position) == found.as_ref().map(|found| found.position)
                    && (*named == command || wanted.find_in(&CommandLine::parse(named)).is_some())
            };
            if !checks.iter().any(is_named) {
                checks.push((command, "", found));
            }
        }
        let found = checks
            .iter()
            .filter(|(command, ..)| is_decisive(command, briefed) || briefed.is_empty())
            .filter_map(|(.., found)| found.as_ref());
        let places = found.map(|found| (self.commands[found.position].began, found.run.directory.clone())).collect();
        let runs: Vec<_> =
            checks.into_iter().map(|(command, claimed, found)| self.describe(command, claimed, found)).collect();
        let failed_beside_brief = |run: &CheckRun| {
            !briefed.contains(&run.command)
                && run.ran.as_ref().is_some_and(|(_, result)| has_failed(run, result, briefed))
        };
        let proof_can_back = !runs.iter().any(failed_beside_brief);
        Backing { judgement: self.judge(&runs, claim.outcome, briefed), runs, places, proof_can_back }
    }

    /// The tests and builds that ran, each once.
    fn gates(&self) -> Vec<String> {
        let all = self.commands.iter().filter(|ran| wording::names_a_gate(ran.line));
        let gates: BTreeSet<String> =
            all.flat_map(|ran| ran.parsed().commands()).filter(|command| wording::is_a_gate(command)).collect();
        gates.into_iter().take(MAX_CHECKS).collect()
    }

    /// The last run of a check.
    fn find(&mut self, check: &str, is_on_other_code: &dyn Fn(Time) -> bool) -> Option<FoundRun> {
        if let Some(known) = self.found.get(check) {
            return known.clone();
        }
        let wanted = Wanted::parse(check);
        let finished = self
            .commands
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, ran)| ran.result.is_some() && wanted.may_be_in(ran.line));
        let runs =
            finished.filter_map(|(position, ran)| Some(FoundRun { position, run: wanted.find_in(ran.parsed())? }));
        let mut runs = runs.filter(|found| !is_on_other_code(self.commands[found.position].began));
        let last = runs.next();
        let last_seen =
            last.clone().filter(|last| !last.run.status_hidden).or_else(|| runs.find(|found| !found.run.status_hidden));
        let result = |found: &FoundRun| self.commands[found.position].result;
        let found = match (last_seen, last) {
            // Looking at a result again through a pipe doesn't change it. Other output makes it a new result.
            (Some(seen), Some(last))
                if result(&seen)
                    .zip(result(&last))
                    .is_some_and(|(seen, again)| last.run.is_filtered || seen.output.contains(again.output.trim())) =>
            {
                Some(seen)
            }
            (_, last) => last,
        };
        self.found.insert(check.into(), found.clone());
        found
    }

    /// The last line that has a check's words in their order.
    fn find_shortened(&self, check: &str) -> Option<FoundRun> {
        let check = check.replace("...", " ").replace('…', " ");
        let has_words =
            |line: &str| check.split_whitespace().try_fold(line, |rest, word| Some(rest.split_once(word)?.1)).is_some();
        let position = self.commands.iter().rposition(|ran| ran.result.is_some() && has_words(ran.line))?;
        let ran = &self.commands[position];
        Some(FoundRun { position, run: Wanted::parse(ran.line).find_in(ran.parsed())? })
    }

    fn describe(&self, command: String, claimed: &str, found: Option<FoundRun>) -> CheckRun {
        let ran = found.as_ref().map(|found| &self.commands[found.position]);
        CheckRun {
            command,
            claimed: claimed.into(),
            status_hidden: found.as_ref().is_some_and(|found| found.run.status_hidden),
            is_filtered: found.is_some_and(|found| found.run.is_filtered),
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
        for run @ CheckRun { command, .. } in runs {
            let must_be_seen = outcome == Outcome::Pass && is_decisive(command, briefed);
            match &run.ran {
                None if self.is_trimmed => {
                    judgement = Judgement::Unknown("the round was too long to keep all of its commands")
                }
                None => return Judgement::Fails(format!("`{command}` never ran in this round")),
                Some((_, CallResult { status: CallStatus::Background, .. })) if must_be_seen => {
                    return Judgement::Fails(format!("`{command}` ran in the background, so its result was not seen"));
                }
                Some((_, CallResult { status: CallStatus::Background, .. })) => {
                    judgement = Judgement::Unknown("a check ran in the background, so its outcome was not seen");
                }
                Some((_, CallResult { status: CallStatus::Refused, .. })) => {
                    return Judgement::Fails(format!("auto mode refused `{command}`, so it never ran"));
                }
                Some((_, result)) if outcome == Outcome::Pass && has_failed(run, result, briefed) => {
                    return Judgement::Fails(format!("`{command}` failed"));
                }
                Some(_) if must_be_seen && run.is_filtered => {
                    return Judgement::Fails(format!("the status and the output of `{command}` were both hidden"));
                }
                Some(_) => {}
            }
        }
        judgement
    }
}

impl RanLine<'_> {
    fn parsed(&self) -> &CommandLine {
        self.parsed.get_or_init(|| CommandLine::parse(self.line))
    }
}

/// Whether a pass rests on this check's success.
fn is_decisive(command: &str, briefed: &[String]) -> bool {
    briefed.iter().any(|own| own == command) || wording::names_a_gate(command)
}

fn has_failed(run: &CheckRun, result: &CallResult, briefed: &[String]) -> bool {
    // A checker may try bad input and report the status. Owning up to that of the tests doesn't make them pass.
    let may_fail = || wording::was_expected(&run.claimed) || !is_decisive(&run.command, briefed);
    let excused = || Some(wording::admitted_statuses(&run.claimed)).filter(|_| may_fail()).unwrap_or_default();
    match result.status {
        CallStatus::Exit(code) => !excused().contains(&code),
        // Where the status is hidden, the output is all there is to go by.
        CallStatus::Ok if run.status_hidden => wording::output_shows_failure(&result.output) && excused().is_empty(),
        other => other.is_failure(),
    }
}
