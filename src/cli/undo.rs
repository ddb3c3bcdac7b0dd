//! `crew diff` and `crew undo`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::evidence::as_of_now;
use super::output::{print, warn, write_out};
use crate::base::event_loop::block_on;
use crate::base::files::written;
use crate::evidence::WeighedTeam;
use crate::formats::layout::claude_worktree;
use crate::model::{AgentId, Cause, FileHistory, Team};
use crate::run::control::{Connection, ControlResponse, Verb};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::worktree::cut_off::{changes_after_end, mark_as_recorded};
use crate::worktree::restore::Undone;
use crate::worktree::review::{self, FileDiff, Scope, Undo, UndoPlan, UndoTarget, patch};
use crate::worktree::writers::beside_real_folder;

/// So many files in doubt are named, and the rest counted.
const DOUBTS_NAMED: usize = 40;

pub fn diff(setup: &Setup, agent: Option<&str>, named: Option<&str>) -> Result<u8> {
    let run = setup.run(named)?;
    name_if_chosen_for_user(setup, named, &run);
    let team = if run.is_live() { as_of_now(&run)? } else { as_it_ended(&run)? };
    let agent = agent.map(|name| team.called(name).map(|agent| agent.id.clone())).transpose()?;
    let scope = agent.clone().map_or(Scope::Everyone, Scope::Agent);
    // A lead can enter a worktree in the middle of a run.
    let leads_tree = team.agent(&AgentId::lead()).and_then(|lead| claude_worktree(lead.folder()?));
    let (shelf, main) = (run.shelf(), leads_tree.or(team.main_tree()).and_then(|tree| team.changes.root_of(tree)));
    for (path, history) in team.changes.files() {
        let root = team.changes.root_of(path);
        // What happened in a worktree is in the run's change once it has been merged.
        if !team.place(path).is_some_and(|place| place.is_code()) || (agent.is_none() && root != main) {
            continue;
        }
        let name = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).to_string_lossy();
        if let Some(suspects) = agent.as_ref().and_then(|agent| doubt_about(history, agent)) {
            warn(&format!("a change to {name} is left out, because {} made it", team.suspects_in_words(suspects)));
        }
        let Some(diff) = FileDiff::of(&team, &shelf, path, &scope) else { continue };
        match patch(&diff, &name) {
            Some(_) if diff.is_overwritten => {}
            Some(patch) => write_patch(&patch)?,
            None => warn(&format!("{name} is left out. {}", diff.notes.join(" "))),
        }
    }
    Ok(0)
}

fn doubt_about<'a>(history: &'a FileHistory, agent: &AgentId) -> Option<&'a [AgentId]> {
    history.net_change()?;
    history.on_disk.values().find_map(|change| match &change.cause {
        Some(Cause::Unclear(agents)) if agents.contains(agent) => Some(&agents[..]),
        _ => None,
    })
}

/// `git apply` needs every byte as it is, and a terminal must obey none.
fn write_patch(patch: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() { print(&String::from_utf8_lossy(patch)) } else { write_out(patch).map(drop) }
}

/// With what an undo or a call that was cut off has done, and no other later change.
fn as_it_ended(run: &Run) -> Result<WeighedTeam> {
    let mut team = run.team()?;
    run.restorer().recover(&team).iter().for_each(|event| team.apply(event));
    changes_after_end(&team, &run.shelf()).of_last_calls.iter().for_each(|event| team.apply(event));
    team.derive();
    Ok(team)
}

/// Without an agent, it takes back the last undo.
pub fn undo(setup: &Setup, agent: Option<&str>, paths: &[PathBuf], named: Option<&str>, dry_run: bool) -> Result<u8> {
    let run = run_to_undo_in(setup, named, agent.is_none())?;
    name_if_chosen_for_user(setup, named, &run);
    let is_live = run.is_live();
    let lock = File::open(run.folder())?;
    if !is_live {
        lock.lock()?;
        record_what_was_cut_off(&run)?;
    }
    let team = as_of_now(&run)?;
    let paths = paths.iter().map(|path| beside_real_folder(&setup.project.join(path))).collect();
    let undo = Undo::from(match agent {
        Some(name) => UndoTarget::Work { agent: team.called(name)?.id.clone(), paths },
        None => UndoTarget::Redo { paths },
    });
    let plan = review::plan(&team, &run.shelf(), &undo)?;
    warn_of_what_stays(&plan, agent.unwrap_or_default());
    if let Some(obstacle) = plan.obstacle() {
        bail!(obstacle);
    }
    if dry_run {
        return preview(&team, &plan);
    }
    if is_live {
        let verb = Verb::Undo { undo, digest: plan.digest() };
        let answer = block_on(async { Connection::to(&run).await?.call_patiently(verb).await })?;
        ensure!(matches!(answer, ControlResponse::Done { .. }), "the run did not say what came of it");
    } else {
        let Undone { events, outcome } = run.restorer().carry_out(&plan);
        run.append(&events).context("the files were changed, but the journal can't be written")?;
        outcome?;
    }
    let way_back = if plan.is_redo() { "" } else { "\n`crew undo --redo` brings it back, or the files that you name." };
    print(&format!("Took back {}:\n  {}{way_back}", plan.what, plan.summary(&team).join("\n  "))).map(|()| 0)
}

fn record_what_was_cut_off(run: &Run) -> Result<()> {
    let mut team = run.team()?;
    let undone = run.restorer().recover(&team);
    undone.iter().for_each(|event| team.apply(event));
    run.append(&[undone, changes_after_end(&team, &run.shelf()).of_last_calls].concat())?;
    mark_as_recorded(&run.shelf());
    Ok(())
}

fn run_to_undo_in(setup: &Setup, named: Option<&str>, is_redo: bool) -> Result<Run> {
    if let Some(run) = setup.chosen_run(named) {
        return run;
    }
    let usual = setup.run(None)?;
    let runs = runs_of_same_project(setup, &usual);
    if is_redo {
        // The last undo may be older than the latest run.
        let last_undo = |run: &Run| written(&run.undo_intent());
        return Ok(runs.into_iter().filter(|run| last_undo(run).is_some()).max_by_key(last_undo).unwrap_or(usual));
    }
    let live: Vec<&str> = runs.iter().filter(|run| run.is_live()).map(|run| run.id.as_str()).collect();
    ensure!(live.len() < 2, "several runs are live here, so name one with --run: {}", live.join(", "));
    Ok(usual)
}

fn runs_of_same_project(setup: &Setup, run: &Run) -> Vec<Run> {
    let project = |run: &Run| run.header().ok().map(|header| header.project);
    let (own, mut runs) = (project(run), setup.store().runs());
    runs.retain(|other| project(other) == own);
    runs
}

fn name_if_chosen_for_user(setup: &Setup, named: Option<&str>, run: &Run) {
    if setup.chosen_run(named).is_none() && runs_of_same_project(setup, run).len() > 1 {
        warn(&format!("this is run {}; --run chooses another of those that `crew runs` lists", run.id));
    }
}

fn warn_of_what_stays(plan: &UndoPlan, agent: &str) {
    plan.left_out.iter().for_each(|file| warn(&format!("can't restore {file}")));
    plan.conflicts.iter().for_each(|conflict| warn(&format!("conflict: {conflict}")));
    let staying: Vec<_> = plan.doubts.iter().filter(|doubt| !doubt.is_taken).collect();
    staying.iter().take(DOUBTS_NAMED).for_each(|doubt| warn(&format!("in doubt, so it stays: {}", doubt.text)));
    if staying.len() > DOUBTS_NAMED {
        warn(&format!("and {} more; name a folder to list those in it", staying.len() - DOUBTS_NAMED));
    }
    if !staying.is_empty() {
        warn(&format!("`crew undo {agent} FILE` takes back what is in doubt in a file; --dry-run shows it first"));
    }
}

fn preview(team: &Team, plan: &UndoPlan) -> Result<u8> {
    print(&format!("This would take back {}:\n  {}\n", plan.what, plan.summary(team).join("\n  ")))?;
    for file in &plan.files {
        write_patch(&patch(&file.preview, &file.path.to_string_lossy()).unwrap_or_default())?;
    }
    Ok(0)
}
