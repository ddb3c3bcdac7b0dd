//! Puts small faults into each changed function, to see whether the tests notice.
//!
//! One fault that is noticed settles a function. So each gets its first before any gets a second, and the tests that
//! came with the change are asked before the whole check is.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::ProofProgress;
use super::change::{Change, ChangedFile};
use super::lab::CheckResult;
use super::reporting::TestSelection;
use super::syntax::faults::{CodeFault, faults};
use super::syntax::functions::ChangedFunction;
use super::trials::Trials;
use crate::formats::results::{TestId, TestState};
use crate::model::{Ending, Guard, ProbedFunction};
use crate::worktree::review::FileContent;

const LEAST_TIME: Duration = Duration::from_secs(30);
/// A check that is quicker than this is not worth narrowing.
const QUICK_CHECK: Duration = Duration::from_millis(1500);
const FAULTS_FOR_THE_NEW_TESTS: usize = 3;

/// A changed function, and how its faults have fared so far.
pub struct ProbeTarget<'a> {
    pub file: &'a ChangedFile,
    pub function: ChangedFunction<'a>,
    faults: Vec<(CodeFault, Option<ProbeResult>)>,
}

#[derive(Debug, Clone, PartialEq)]
enum ProbeResult {
    /// By these tests, if they have names.
    Noticed(Vec<TestId>),
    /// By the tests that came with the change. The others have not been asked.
    MissedByNewTests,
    Missed,
    /// The code didn't build, or something other than a test failed.
    SaysNothing,
}

pub struct Prober<'a, 'b> {
    trials: &'a mut Trials<'b>,
    change: &'a Change,
    /// The tree as it is.
    now: &'a CheckResult,
    usual: Duration,
    deadline: Instant,
}

impl<'a> ProbeTarget<'a> {
    pub fn new(file: &'a ChangedFile, function: ChangedFunction<'a>) -> Self {
        Self { faults: faults(&function).into_iter().map(|fault| (fault, None)).collect(), file, function }
    }

    pub fn label(&self) -> String {
        if self.is_function() {
            self.function.now.name.clone()
        } else {
            format!("the top level of {}", self.file.name())
        }
    }

    pub fn is_function(&self) -> bool {
        !self.function.now.name.is_empty()
    }

    pub fn has_faults(&self) -> bool {
        self.faults.iter().any(|(fault, _)| fault.should_be_noticed())
    }

    /// `None` until a fault is noticed.
    pub fn noticed_by(&self) -> Option<&[TestId]> {
        self.faults.iter().find_map(|(_, result)| match result {
            Some(ProbeResult::Noticed(tests)) => Some(&tests[..]),
            _ => None,
        })
    }

    pub fn outcome(&self) -> ProbedFunction {
        let with = |wanted: &[ProbeResult]| -> Vec<&CodeFault> {
            let all = self.faults.iter().filter(|(fault, _)| fault.should_be_noticed());
            all.filter(|(_, result)| result.as_ref().is_some_and(|own| wanted.contains(own)))
                .map(|(fault, _)| fault)
                .collect()
        };
        let is_done = self
            .faults
            .iter()
            .all(|(_, result)| matches!(result, Some(ProbeResult::Missed | ProbeResult::SaysNothing)));
        // Good tests miss a fault now and then, so one says too little while others are untried.
        let is_enough = is_done || with(&[ProbeResult::Missed, ProbeResult::MissedByNewTests]).len() > 1;
        let guard = match (self.noticed_by(), with(&[ProbeResult::Missed]).first()) {
            (Some(tests), _) => Guard::Guarded { by: tests.first().map(TestId::short) },
            (None, Some(fault)) if is_enough => Guard::Untested { fault: fault.words.clone() },
            _ if is_done || !self.has_faults() => Guard::NoFault,
            _ => Guard::OutOfTime,
        };
        ProbedFunction { name: self.label(), file: self.file.name(), line: self.function.now.line(), guard }
    }
}

impl<'a, 'b> Prober<'a, 'b> {
    /// The time for probing runs from here.
    pub fn new(trials: &'a mut Trials<'b>, change: &'a Change, now: &'a CheckResult) -> Self {
        let chosen = trials.lab.job.settings.probe_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let deadline = Instant::now() + chosen.unwrap_or(LEAST_TIME.max(3 * now.took));
        Self { usual: trials.usual_time(), trials, change, now, deadline }
    }

    /// `needed_by` are the tests that failed on the old code.
    pub fn probe(&mut self, targets: &mut [ProbeTarget], needed_by: &[TestId]) -> Result<()> {
        if targets.iter().all(|target| target.faults.is_empty()) {
            return Ok(());
        }
        // If time is short, it goes to the functions that no old test can know.
        targets.sort_by_key(|target| !target.function.is_new());
        // The first test to fail may be one whose failure doesn't count.
        let stops_early =
            self.trials.unreliable.is_empty() && !self.trials.edits.touched().any(|placed| placed.test.is_hollow());
        let halfway = Instant::now() + self.time_left() / 2;
        if let Some((selection, took)) = self.new_tests(needed_by, stops_early)? {
            self.go_round(targets, &selection, FAULTS_FOR_THE_NEW_TESTS, halfway, took)?;
        }
        let all = TestSelection { stops_early, ..TestSelection::default() };
        self.go_round(targets, &all, usize::MAX, self.deadline, Duration::ZERO)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The tests that came with the change and their time, if they pass by themselves and save time.
    fn new_tests(&mut self, needed_by: &[TestId], stops_early: bool) -> Result<Option<(TestSelection, Duration)>> {
        let ids = self.now.tests.passes().filter(|id| self.trials.edits.touches(id)).chain(needed_by);
        let mut selection = TestSelection { stops_early, ..TestSelection::default() };
        selection.names = ids.map(|id| id.name.clone()).collect::<HashSet<_>>().into_iter().collect();
        selection.files =
            self.trials.edits.touched().map(|placed| placed.file.name()).collect::<HashSet<_>>().into_iter().collect();
        if self.usual < QUICK_CHECK || !(1..200).contains(&selection.names.len()) || self.time_left().is_zero() {
            return Ok(None);
        }
        let result =
            self.trials.lab.run(&self.change.as_it_is(), &selection, (self.usual * 2 / 3).min(self.time_left()))?;
        let (chosen, all) = (result.tests.passes().count(), self.now.tests.passes().count());
        Ok((result.ending == Ending::Passed && (1..all).contains(&chosen)).then_some((selection, result.took)))
    }

    fn go_round(
        &mut self,
        targets: &mut [ProbeTarget],
        selection: &TestSelection,
        rounds: usize,
        end: Instant,
        took: Duration,
    ) -> Result<()> {
        let most = targets.iter().map(|target| target.faults.len()).max().unwrap_or(0);
        for round in 0..most.min(rounds) {
            for target in targets.iter_mut().filter(|target| target.noticed_by().is_none()) {
                let Some((fault, None | Some(ProbeResult::MissedByNewTests))) = target.faults.get(round) else {
                    continue;
                };
                if Instant::now() + took >= end {
                    return Ok(());
                }
                (self.trials.progress)(ProofProgress::Probing(target.label()));
                let result = self.try_fault(target, fault, selection)?;
                target.faults[round].1 = result.or(target.faults[round].1.take());
            }
        }
        Ok(())
    }

    /// `None` if the time ran out.
    fn try_fault(
        &mut self,
        target: &ProbeTarget,
        fault: &CodeFault,
        selection: &TestSelection,
    ) -> Result<Option<ProbeResult>> {
        let mut files = self.change.as_it_is();
        let bytes = fault.put_into(&target.function.now.syntax.text).into_bytes();
        files.insert(
            target.file.path.clone(),
            target.file.versions.after.as_ref().map(|file| FileContent { bytes, ..*file }),
        );
        let (hangs_after, left) = (3 * self.usual + Duration::from_secs(5), self.time_left());
        let result = self.trials.lab.run(&files, selection, hangs_after.min(left))?;
        let missed = if selection.names.is_empty() { ProbeResult::Missed } else { ProbeResult::MissedByNewTests };
        Ok(match result.ending {
            Ending::TimedOut if left < hangs_after => None,
            Ending::TimedOut | Ending::Flooded => Some(ProbeResult::Noticed(Vec::new())),
            Ending::Passed => Some(missed),
            Ending::Failed(_) => Some(self.judge_failure(target, &result).unwrap_or(missed)),
        })
    }

    /// `None` if the failure is not one that counts.
    fn judge_failure(&self, target: &ProbeTarget, result: &CheckResult) -> Option<ProbeResult> {
        let passes: HashSet<&TestId> = self.now.tests.passes().collect();
        let failed =
            || result.tests.failures().filter(|test| test.state != TestState::Unloaded || passes.contains(&test.id));
        // A test that only calls a new function notices that it crashes, and nothing of what it does.
        let counts = |id: &TestId| {
            !self.trials.unreliable.contains(id) && (!target.function.is_new() || !self.trials.edits.is_hollow(id))
        };
        let by: Vec<TestId> = failed().map(|test| test.id.clone()).filter(counts).collect();
        let counted = result.tests.counts();
        let is_noticed = match self.now.tests.counts() {
            _ if !by.is_empty() || result.tests.was_cut_short => true,
            _ if failed().next().is_some() => return None,
            // A fault can make a suite's set-up fail, which is a failure with no test's name.
            Some(_) => {
                let unloaded = result.tests.failures().count() as u32;
                !result.tests.failed_to_build && counted.is_some_and(|counts| counts.failed > unloaded)
            }
            None => !result.tests.failed_to_build,
        };
        Some(if is_noticed { ProbeResult::Noticed(by) } else { ProbeResult::SaysNothing })
    }
}
