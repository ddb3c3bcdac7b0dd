//! Starts a run or a backlog for the board.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::backlog::{BacklogFolder, Repository};
use crate::base::files::{create_private_folder, real_path};
use crate::base::leash::Cancellation;
use crate::base::text::one_line;
use crate::claude::arguments::Arguments;
use crate::claude::launch::ClaudeSettings;
use crate::model::Check;
use crate::proof::approvals::Approvals;
use crate::run::setup::Setup;
use crate::tui::app::{ErrandOutcome, RunStart};
use crate::worktree::documents::read_team_config;
use crate::worktree::linked::{GitCommand, LinkedTree, SetupCommand};

pub fn start_run(setup: &Setup, start: RunStart) -> Result<ErrandOutcome> {
    let folder = typed_folder(&start.folder)?;
    let mut crew = crew_in(&folder)?;
    if start.in_worktree {
        let repository = Repository::containing(&folder)?;
        let line = match setup_command(setup, &repository, &folder, &start)? {
            SetupChoice::Run(line) => line,
            SetupChoice::Ask(setup) => return Ok(ErrandOutcome::NeedsApproval { start, setup }),
        };
        let worktree = new_worktree(setup, &repository, &folder, &line)?;
        let place: PathBuf = worktree.root.join(&repository.folder).components().collect();
        crew.current_dir(if place.is_dir() { &place } else { &worktree.root }).envs(worktree.environment()?);
    }
    output_of(crew.arg("--detach")).map(ErrandOutcome::Ready)
}

/// As the user's own `crew backlog start` would, and with the same refusals.
pub fn start_backlog(project: &Path, check: Option<String>) -> Result<ErrandOutcome> {
    let said =
        output_of(crew_in(project)?.args(["backlog", "start"]).args(check.map(|check| format!("--check={check}"))))?;
    Ok(ErrandOutcome::Notice(said.lines().next().unwrap_or_default().into()))
}

pub fn typed_folder(typed: &str) -> Result<PathBuf> {
    let folder = match (Path::new(typed).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    };
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    Ok(folder.canonicalize()?)
}

enum SetupChoice {
    Run(String),
    Ask(String),
}

/// The one that the project's backlog was given, or else the project's own.
fn setup_command(setup: &Setup, repository: &Repository, folder: &Path, start: &RunStart) -> Result<SetupChoice> {
    let of_backlog = BacklogFolder::of(&setup.folders.state, repository).read()?.options.setup;
    if of_backlog.was_typed {
        return Ok(SetupChoice::Run(of_backlog.line));
    }
    let (line, approvals) = (read_team_config(folder)?.setup, Approvals::new(&setup.folders.state, folder));
    let is_approved = approvals.read().iter().any(|check| check.runs(&line));
    Ok(match &start.answer {
        _ if line.is_empty() || line == of_backlog.line || is_approved => SetupChoice::Run(line),
        Some((shown, true)) if *shown == line => {
            approvals.add(&Check { command: line.clone(), setup: String::new() })?;
            SetupChoice::Run(line)
        }
        Some((_, false)) => SetupChoice::Run(String::new()),
        _ => SetupChoice::Ask(line),
    })
}

/// From what is checked out, unless the user has told Claude Code to start worktrees from the remote.
fn new_worktree(setup: &Setup, repository: &Repository, folder: &Path, line: &str) -> Result<LinkedTree> {
    let git = |arguments: &[&str]| GitCommand::new(&repository.checkout, arguments);
    let prefers_remote =
        ClaudeSettings::read(&setup.home, folder, &Arguments::default()).starts_worktrees_from_remote();
    let base = if prefers_remote && git(&["rev-parse", "--verify", "origin/HEAD"]).run().is_ok() {
        "origin/HEAD"
    } else {
        "HEAD"
    };
    let (name, state) = (chrono::Local::now().format("crew-%m%d-%H%M%S").to_string(), real_path(&setup.folders.state));
    git(&["branch", "--no-track", &name, base]).run()?;
    create_private_folder(&state)?;
    let worktree = LinkedTree::named(&name, &repository.shared, &repository.checkout, &state);
    worktree.create(&name)?;
    let log = worktree.git_folder()?.join("setup.log");
    let command = SetupCommand { line, folder: &repository.folder, log: &log, is_for_agents: true };
    worktree.make_ready(command, &Cancellation::default())?;
    Ok(worktree)
}

fn crew_in(folder: &Path) -> Result<Command> {
    let mut crew = Command::new(std::env::current_exe().context("can't find crew's own program")?);
    crew.current_dir(folder).stdin(Stdio::null());
    Ok(crew)
}

fn output_of(crew: &mut Command) -> Result<String> {
    let output = crew.output().context("can't start crew")?;
    ensure!(
        output.status.success(),
        "{}",
        one_line(String::from_utf8_lossy(&output.stderr).trim_start_matches("crew: "))
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
