//! A goal's runs. One is known by where and when it started, so a worker finds those of the worker before it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::StepContext;
use crate::backlog::goal::{GoalPhase, LeadErrand, RunStanding};
use crate::backlog::machine::{RunEnding, RunRecord, StepOutcome, WindowsReading};
use crate::backlog::words;
use crate::base::event_loop::block_on;
use crate::base::log::OrLog;
use crate::base::text::{clip_words, mask_secrets, one_line};
use crate::claude::arguments::Arguments;
use crate::model::scene::Progress;
use crate::model::{AgentId, Fact, Time};
use crate::run::control::{Connection, ControlResponse, Overview, Verb, probe};
use crate::run::journal::{self, Run};
use crate::run::server::EXIT_PROBLEM;
use crate::run::setup::{GOALS_SETUP, GOALS_TARGET, OWN_GOAL};

const LONGEST_SLEEP: std::time::Duration = std::time::Duration::from_secs(300);
const MORE_INSTRUCTIONS: &str = "--append-system-prompt";

impl StepContext<'_> {
    pub(super) fn work(&self, since: Time, report: &dyn Fn(StepOutcome)) -> Result<StepOutcome> {
        // The process that starts a run has this lock too, so one that a dead worker left is waited for.
        let lock = self.workshop.folder.hold("launch")?;
        let (began, found) = (Utc::now(), self.started_since(since));
        if let Some(run) = found.as_ref().filter(|run| run.was_cut_off()) {
            self.restore(run)?;
        }
        let run = match found {
            Some(run) if !run.is_live() => {
                return Ok(StepOutcome::RunEnded(RunRecord { ending: RunEnding::CutOff, ..self.record_of(&run) }));
            }
            Some(run) => {
                drop(lock);
                run
            }
            None => self.start_run(lock)?,
        };
        let resumes = self.resumable_session().is_some();
        let (cancel, mut cancelled) = tokio::sync::oneshot::channel();
        self.cancellation.on_cancel(move || _ = cancel.send(()));
        let is_visit = self.goal.lead.errand == Some(LeadErrand::Visit);
        let (mut last, mut was_opened) = (None, false);
        let mut windows = None;
        let mut hear = |overview: &Overview| {
            // A run that was resumed has the readings of the one before it.
            if overview.limits_read >= Some(began) {
                let now = (overview.limits.clone(), overview.others_ran);
                let before = windows.replace(now.clone());
                if before.as_ref() != Some(&now) {
                    let reading = WindowsReading { windows: now.0, is_first: before.is_none(), others_ran: now.1 };
                    report(StepOutcome::WindowsRead(reading));
                }
            }
            was_opened |= overview.attached;
            let standing = match overview.progress {
                Progress::NotStarted if is_visit && was_opened && !overview.attached => RunStanding::Finished,
                Progress::NotStarted if is_visit => {
                    RunStanding::NeedsYou("it is open for you, until you detach from it".into())
                }
                _ => standing(overview),
            };
            let seen = StepOutcome::RunSeen { run: run.id.clone(), standing, cost: overview.spend.cost, resumes };
            if last.replace(seen.clone()).as_ref() != Some(&seen) {
                report(seen);
            }
        };
        block_on(async {
            tokio::select! {
                () = follow(&run, &mut hear) => {}
                _ = &mut cancelled => {}
            }
            Ok(())
        })?;
        Ok(if self.cancellation.is_cancelled() {
            StepOutcome::CalledOff
        } else {
            StepOutcome::RunEnded(self.record_of(&run))
        })
    }

    /// If it stays cut off, its conversation is resumed in a new run. That has none of its holds, so it is an error for
    /// a run that was waiting for the user.
    fn restore(&self, run: &Run) -> Result<()> {
        // A lead that never got its errand would come back idle.
        if !run.team().is_ok_and(|team| team.has_worked()) {
            return Ok(());
        }
        let restored = run.restore(&self.workshop.program, &self.workshop.setup.home);
        if matches!(self.goal.phase, GoalPhase::Working { standing: RunStanding::NeedsYou(_) }) {
            restored.context("it was waiting for you, and its run can't be restored")?;
        } else {
            restored.or_log("restore a goal's run");
        }
        Ok(())
    }

    pub(super) fn await_reset(&self, until: Time) -> StepOutcome {
        let (cancel, cancelled) = std::sync::mpsc::channel();
        self.cancellation.on_cancel(move || _ = cancel.send(()));
        // A timer stands still while the machine sleeps, so the clock is read again now and then.
        while let Ok(left) = (until - Utc::now()).to_std() {
            if cancelled.recv_timeout(left.min(LONGEST_SLEEP)).is_ok() {
                return StepOutcome::CalledOff;
            }
        }
        StepOutcome::TimePassed
    }

    pub(super) fn end_run(&self, since: Time) -> Result<StepOutcome> {
        drop(self.workshop.folder.hold("launch")?);
        let Some(run) = self.started_since(since) else { return Ok(StepOutcome::RunEnded(RunRecord::default())) };
        // A run that is not kept takes its journal with it.
        let before = (!self.workshop.setup.config.runs.keep).then(|| self.record_of(&run));
        if let Err(error) = block_on(async { Connection::to(&run).await?.end_run().await }) {
            ensure!(!run.is_live(), "its run can't be ended: {error:#}");
        }
        run.wait_for_end();
        run.stay_ended()?;
        Ok(StepOutcome::RunEnded(before.unwrap_or_else(|| self.record_of(&run))))
    }

    pub(super) fn is_own(&self, run: &Run) -> bool {
        run.header().is_ok_and(|header| header.project.starts_with(self.worktree().root))
    }

    fn started_since(&self, since: Time) -> Option<Run> {
        let runs = self.workshop.setup.store().runs().into_iter().rev();
        let mut recent = runs.take_while(|run| !run.header().is_ok_and(|header| header.started < since));
        recent.find(|run| self.is_own(run))
    }

    fn start_run(&self, lock: File) -> Result<Run> {
        let mut crew = Command::new(&self.workshop.program);
        crew.arg("--detach").args(self.arguments()).current_dir(self.lead_folder());
        crew.envs(self.worktree().environment()?)
            .env(OWN_GOAL, self.goal.id.to_string())
            .env(GOALS_SETUP, &self.backlog.options.setup.line)
            .env(GOALS_TARGET, &self.goal.target)
            .env("PWD", self.lead_folder());
        let output = crew.stdin(lock).output().context("can't start crew")?;
        let said = one_line(&String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), "its run could not start: {}", said.trim_start_matches("crew: "));
        self.workshop.setup.store().named(String::from_utf8_lossy(&output.stdout).trim())
    }

    fn lead_folder(&self) -> PathBuf {
        let root = self.worktree().root;
        Some(root.join(&self.goal.folder).components().collect::<PathBuf>())
            .filter(|folder| folder.is_dir())
            .unwrap_or(root)
    }

    fn resumable_session(&self) -> Option<&String> {
        let transcripts = self.workshop.setup.home.transcripts(&self.lead_folder());
        self.goal.lead.session.as_ref().filter(|session| transcripts.join(format!("{session}.jsonl")).exists())
    }

    fn arguments(&self) -> Vec<String> {
        let (options, session) = (&self.backlog.options, self.resumable_session());
        // The worker holds all goals to the budget. This holds each one to it while there is no worker.
        let budget = self.backlog.budget_left().map(|left| format!("--budget={}", left.dollars()));
        let mut arguments = Vec::from_iter(budget);
        arguments.push(format!("--leave={}", options.leave.percent()));
        arguments.extend(options.claude_arguments.iter().cloned());
        let given = Arguments(options.claude_arguments.iter().map(Into::into).collect());
        if !given.has_any(&["--append-system-prompt-file"]) {
            let own = given.value(MORE_INSTRUCTIONS).map(|own| own + "\n\n").unwrap_or_default();
            arguments
                .push(format!("{MORE_INSTRUCTIONS}={own}{}", words::circumstances(self.goal, &options.check.line)));
        }
        arguments.extend(session.map(|session| format!("--resume={session}")));
        if let Some(prompt) = words::prompt(self.goal, session.is_some()) {
            // Claude Code would take a lone word such as `update` for one of its subcommands.
            let ending = if prompt.contains(char::is_whitespace) { "" } else { " " };
            arguments.extend(["--".into(), prompt + ending]);
        }
        arguments
    }

    fn record_of(&self, run: &Run) -> RunRecord {
        let mut record = RunRecord {
            run: Some(run.id.clone()),
            resumes: self.resumable_session().is_some(),
            ..RunRecord::default()
        };
        let Some(team) = run.team().or_log("read a goal's run") else { return record };
        let lead = team.agent(&AgentId::lead());
        record.cost = team.totals().spend.cost;
        record.session = team.session().filter(|_| team.opening_request().is_some()).map(Into::into);
        record.last_words = lead.and_then(|lead| lead.words_since(team.launched())).map(Into::into);

        let mut said_farewell = false;
        journal::read(&run.journal, |event| said_farewell |= event.fact == Fact::Ended).or_log("read a goal's run");
        let died = |cause| RunEnding::Died { cause, can_be_restored: run.was_cut_off() };
        if let Some((_, text)) = team.problems().find(|(about, _)| *about == EXIT_PROBLEM) {
            record.ending = died(clip_words(&mask_secrets(&format!("{EXIT_PROBLEM}: {text}")), 300));
        } else if !said_farewell || run.was_cut_off() {
            record.ending = died("it was killed".into());
        }
        record
    }
}

/// Returns when the run has ended.
async fn follow(run: &Run, hear: &mut impl FnMut(&Overview)) {
    // A run also closes the connection on a follower that was suspended for long.
    while let Ok(mut connection) = Connection::to(run).await {
        if connection.tell(Verb::Follow, None).await.is_err() {
            break;
        }
        let mut has_answered = false;
        while let Some(ControlResponse::Overview(overview)) = connection.next().await {
            has_answered = true;
            hear(&overview);
        }
        if !has_answered {
            break;
        }
    }
    let run = run.clone();
    tokio::task::spawn_blocking(move || run.wait_for_end()).await.or_log("wait for a run to end");
}

/// `None` if it doesn't answer.
pub fn standing_now(run: &Run) -> Option<RunStanding> {
    let overviews = block_on(async { Ok(probe(std::slice::from_ref(run)).await) }).ok()?;
    overviews.first()?.as_ref().filter(|overview| overview.progress != Progress::NotStarted).map(standing)
}

fn standing(overview: &Overview) -> RunStanding {
    let needs_you = |reason: String| RunStanding::NeedsYou(mask_secrets(&reason));
    let failure = |(name, error): &(String, String)| format!("{name} has failed: {error}");
    let outage = || RunStanding::Delayed(mask_secrets(&overview.failed.first().map(failure).unwrap_or_default()));
    match (overview.progress, overview.queue.first()) {
        (Progress::Working, _) if let Some(until) = overview.waits_for_reset => {
            RunStanding::Delayed(words::paused_at_reserve(until))
        }
        (Progress::Working, _) if overview.waits_out_outage && overview.working.is_empty() => outage(),
        (Progress::NotStarted | Progress::Working, _) => RunStanding::Busy,
        (Progress::NeedsYou, Some(oldest)) => needs_you(format!("{} {}", oldest.background.name, oldest.summary)),
        (Progress::NeedsYou, None) if overview.paused.is_empty() => RunStanding::Busy,
        (Progress::NeedsYou, None) => needs_you("its team is paused".into()),
        _ if overview.is_stopped => needs_you("its team was stopped".into()),
        _ if overview.waits_out_outage => outage(),
        // A lead that has finished its turn has dealt with whoever else failed.
        _ if let Some(lead) = overview.failed.iter().find(|(name, _)| name == "lead") => needs_you(failure(lead)),
        _ if overview.attached => needs_you("its lead has finished, and it goes on when you detach from it".into()),
        _ => RunStanding::Finished,
    }
}
