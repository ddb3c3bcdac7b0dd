//! `crew diff` and `crew undo`

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail};

use super::evidence::as_of_now;
use super::output::{print, warn};
use crate::base::event_loop::block_on;
use crate::base::files::real_path;
use crate::evidence::WeighedTeam;
use crate::run::control::{Connection, ControlResponse, Verb};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::worktree::objects::Shelf;
use crate::worktree::restore::{self, Undone};
use crate::worktree::review::{self, FileDiff, Scope, Undo, UndoPlan, patch};

pub fn diff(setup: &Setup, agent: Option<&str>, named: Option<&str>) -> Result<u8> {
    let run = setup.run(named)?;
    let team = if run.is_live() { as_of_now(&run)? } else { with_recovered(&run, run.team()?) };
    let scope = agent
        .map_or(Ok(Scope::Everyone), |name| team.called(name).map(|agent| Scope::Agent(agent.id.clone())))
        .map_err(Error::msg)?;
    let (shelf, main) = (Shelf::of(&run), team.project().and_then(|project| team.changes.root_of(project)));
    for (path, _) in team.changes.files().filter(|(path, _)| team.place(path).is_some_and(|place| place.is_code())) {
        let root = team.changes.root_of(path);
        // What happened in a worktree is in the run's change once it has been merged.
        let Some(diff) = FileDiff::of(&team, &shelf, path, &scope).filter(|_| agent.is_some() || root == main) else {
            continue;
        };
        let name = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).to_string_lossy();
        match patch(&diff, &name) {
            Some(_) if diff.is_overwritten => {}
            Some(patch) => write_patch(&patch)?,
            None => warn(&format!("{name} is left out. {}", diff.notes.join(" "))),
        }
    }
    Ok(0)
}

/// `git apply` needs every byte as it is, and a terminal must obey none.
fn write_patch(patch: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() { print(&String::from_utf8_lossy(patch)) } else { Ok(io::stdout().write_all(patch)?) }
}

fn with_recovered(run: &Run, mut team: WeighedTeam) -> WeighedTeam {
    restore::recover(run, &team).iter().for_each(|event| team.apply(event));
    team.derive();
    team
}

/// Without an agent, it takes back the last undo.
pub fn undo(setup: &Setup, agent: Option<&str>, paths: &[PathBuf], named: Option<&str>, dry_run: bool) -> Result<u8> {
    let run = setup.run(named)?;
    let is_live = run.is_live();
    let lock = File::open(run.folder())?;
    if !is_live {
        lock.lock()?;
        let team = run.team()?;
        run.append(&restore::recover(&run, &team))?;
    }
    let team = as_of_now(&run)?;
    let paths = paths.iter().map(|path| target(&setup.project.join(path))).collect();
    let undo = match agent {
        Some(name) => Undo::Work { agent: team.called(name).map_err(Error::msg)?.id.clone(), paths },
        None => Undo::Redo,
    };
    let shelf = Shelf::of(&run);
    let plan = review::plan(&team, &shelf, &undo).map_err(Error::msg)?;
    plan.left_out.iter().for_each(|file| warn(&format!("can't restore {file}")));
    plan.conflicts.iter().for_each(|conflict| warn(&format!("conflict: {conflict}")));
    if let Some(obstacle) = plan.obstacle() {
        bail!(obstacle);
    }
    if dry_run {
        return preview(&team, &plan);
    }
    if is_live {
        let verb = Verb::Undo { undo, digest: plan.digest() };
        let ControlResponse::Done { .. } = block_on(async { Connection::to(&run).await?.call_patiently(verb).await })?
        else {
            bail!("the run did not say what came of it");
        };
    } else {
        let Undone { events, fault } = restore::carry_out(&plan, &run);
        run.append(&events).context("the files were changed, but the journal can't be written")?;
        fault.map_or(Ok(()), |fault| Err(Error::msg(fault)))?;
    }
    let way_back = if plan.is_redo { "" } else { "\n`crew undo --redo` brings it back." };
    print(&format!("Took back {}:\n  {}{way_back}", plan.what, plan.summary(&team).join("\n  "))).map(|()| 0)
}

/// A link that is named is meant itself, and not what it leads to.
fn target(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(folder).join(name),
        None => real_path(path),
    }
}

fn preview(team: &WeighedTeam, plan: &UndoPlan) -> Result<u8> {
    print(&format!("This would take back {}:\n  {}\n", plan.what, plan.summary(team).join("\n  ")))?;
    for file in &plan.files {
        write_patch(&patch(&file.preview, &file.path.to_string_lossy()).unwrap_or_default())?;
    }
    Ok(0)
}
