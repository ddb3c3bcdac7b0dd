//! The process that makes a backlog's steps. It sleeps until a step ends or the file changes, and exits when no step is
//! due. It keeps nothing that the file doesn't, so it can be killed at any time.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;

use super::folder::{BacklogError, BacklogFolder};
use super::goal::GoalId;
use super::machine::{Backlog, GoalStep, StepOutcome};
use super::notices::Notifier;
use super::work::{StepContext, Workshop};
use crate::base::fault::{contain, log_panics_to};
use crate::base::files::{Depth, Remote, Watch, create_private_folder};
use crate::base::leash::Cancellation;
use crate::base::log::{OrLog, log_to};
use crate::run::setup::Setup;
use crate::worktree::linked::command::share_lock;
use crate::worktree::linked::{delete_removed, worktrees_of};

/// The word that `crew` is started with to be a worker, before the backlog's key.
pub const COMMAND: &str = "internal-backlog";
/// Nothing tells of room being made on a disk.
const TRY_FULL_DISK_EVERY: Duration = Duration::from_secs(3);

struct StepReport {
    goal: GoalId,
    step: GoalStep,
    outcome: StepOutcome,
}

struct BacklogWorker {
    workshop: Arc<Workshop>,
    remote: Remote<StepReport>,
    under_way: HashMap<GoalId, GoalStep>,
    cancellations: HashMap<GoalId, Cancellation>,
    /// Those that are not on disk yet.
    reports: Vec<StepReport>,
    /// While the disk is full, no step begins before this.
    stalled_until: Option<Instant>,
    notifier: Notifier,
    notifying: Vec<JoinHandle<()>>,
}

/// Standard input is the worker's lock.
pub fn run(setup: Setup, key: &str) -> Result<()> {
    rustix::process::setsid()?;
    let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;

    let folder = BacklogFolder::named(&setup.folders.state, key);
    create_private_folder(&folder.logs_folder()).or_log("make a folder for the log");
    log_to(folder.logs_folder().join("crew.log"));
    log_panics_to(setup.folders.state.join("crew.log"));
    serve(setup, &folder, &lock).inspect_err(|error| tracing::warn!("the worker gives up: {error:#}"))
}

fn serve(setup: Setup, folder: &BacklogFolder, lock: &File) -> Result<()> {
    let git_lock = folder.hold("git")?;
    share_lock(git_lock.try_clone()?);
    let worktrees = worktrees_of(&folder.read()?.repository, &setup.folders.state);
    let (mut watch, remote) = Watch::new();
    watch.want(&folder.path(), Depth::Changes);
    watch.attach_now();
    let mut worker = BacklogWorker {
        notifier: Notifier::new(&setup.config.notify.command, &folder.read()?),
        workshop: Arc::new(Workshop::new(setup, folder.clone())?),
        remote,
        under_way: HashMap::new(),
        cancellations: HashMap::new(),
        reports: Vec::new(),
        stalled_until: None,
        notifying: Vec::new(),
    };
    loop {
        let state_lock = folder.lock()?;
        if !worker.take_turn(folder)? {
            // Under the other lock, so that an order either was seen, or finds no worker and starts one.
            git_lock.unlock()?;
            lock.unlock()?;
            break;
        }
        drop(state_lock);
        // Trying to write is itself a change in the folder, which must not set off the next try.
        let stalled_until = worker.stalled_until;
        loop {
            worker.reports.extend(watch.next_until(stalled_until).instructions);
            if stalled_until.is_none_or(|until| Instant::now() >= until) {
                break;
            }
        }
    }
    for notifying in worker.notifying {
        notifying.join().ok();
    }
    delete_removed(&worktrees);
    Ok(())
}

impl BacklogWorker {
    /// Stores what has happened, and then acts on it. Says whether there is more to do.
    fn take_turn(&mut self, folder: &BacklogFolder) -> Result<bool, BacklogError> {
        let stored = folder.read()?;
        let mut backlog = stored.clone();
        for StepReport { goal, step, outcome } in &self.reports {
            backlog.take_outcome(*goal, step, outcome.clone(), Utc::now());
        }
        let is_stored = backlog == stored || folder.write(&backlog).or_log("store the backlog").is_some();
        let mut is_stalled = !is_stored;
        if is_stored {
            for report in self
                .reports
                .drain(..)
                .filter(|report| !matches!(report.outcome, StepOutcome::RunSeen { .. } | StepOutcome::WindowsRead(_)))
            {
                is_stalled |= report.outcome == StepOutcome::DiskFull;
                self.under_way.remove(&report.goal);
                self.cancellations.remove(&report.goal);
            }
        }
        folder.mark_stalled(is_stalled);
        self.stalled_until = is_stalled.then(|| Instant::now() + TRY_FULL_DISK_EVERY);
        if is_stalled {
            return Ok(true);
        }
        self.call_off_what_is_not_due(&backlog);
        let backlog = Arc::new(backlog);
        for (goal, step) in backlog.steps_to_begin(&self.under_way) {
            self.begin(&backlog, goal, step);
        }
        self.notifying.retain(|notifying| !notifying.is_finished());
        self.notifying.extend(self.notifier.look(&backlog));
        Ok(!self.under_way.is_empty())
    }

    fn call_off_what_is_not_due(&self, backlog: &Backlog) {
        for (id, step) in self.under_way.iter().filter(|(_, step)| step.can_be_called_off()) {
            if backlog.goal(*id).and_then(|goal| backlog.step_of(goal)).as_ref() != Some(step) {
                self.cancellations[id].cancel();
            }
        }
    }

    fn begin(&mut self, backlog: &Arc<Backlog>, id: GoalId, step: GoalStep) {
        let (workshop, backlog, remote) = (self.workshop.clone(), backlog.clone(), self.remote.clone());
        tracing::info!("goal {id}: {}", step.name());
        let cancellation = Cancellation::default();
        self.cancellations.insert(id, cancellation.clone());
        self.under_way.insert(id, step.clone());
        thread::spawn(move || {
            let report = |outcome| remote.send(StepReport { goal: id, step: step.clone(), outcome });
            let Some(goal) = backlog.goal(id) else { return report(StepOutcome::CalledOff) };
            let context = StepContext { workshop: &workshop, backlog: &backlog, goal, cancellation: &cancellation };
            let outcome = contain(|| context.make(&step, &report));
            report(outcome.unwrap_or_else(|fault| StepOutcome::Failed { reason: fault.to_string() }));
        });
    }
}
