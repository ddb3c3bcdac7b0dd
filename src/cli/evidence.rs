//! `crew evidence`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::json;
use super::output::{print, print_json, table, warn, warn_of_faults};
use crate::base::event_loop::block_on;
use crate::base::log::OrLog;
use crate::evidence::{Evidence, Goal, Standing, WeighedTeam};
use crate::formats::layout;
use crate::model::{Event, Fact, INCOMPLETE};
use crate::run::control::{Connection, Verb};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::worktree::documents::{Documents, read_in_order};
use crate::worktree::tree::changes_since;

/// What it takes to exit 0.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Demand {
    Nothing,
    Passes,
    Proof,
}

pub fn run(setup: &Setup, paths: &[PathBuf], as_json: bool, demand: Demand) -> Result<u8> {
    warn_of_faults(setup);
    let check = demand != Demand::Nothing;
    let as_of_now = if check { once_proofs_are_made } else { as_of_now };
    let team = match setup.run_in_place_of(paths)? {
        Some(run) => as_of_now(&run)?,
        None if paths.is_empty() => as_of_now(&setup.run(None)?)?,
        None => from_files(setup, paths)?,
    };
    if let Some(fault) = &team.evidence().config_fault {
        warn(&format!(".team/config.md: {fault}; the defaults stand in"));
    }
    match listing(&team) {
        _ if as_json => print_json(&json::EvidenceJson::of(&team))?,
        listing if listing.is_empty() => print("No verdicts.")?,
        listing => print(&listing)?,
    }
    // Whatever was named one by one is meant to count, even where it is of several sprints.
    let all_count = paths.len() > 1 || paths.iter().any(|path| path.is_file());
    let mut shortfalls = if check { shortfalls(team.evidence(), all_count, demand) } else { Vec::new() };
    match team.has_lost_events() {
        true if check => shortfalls.push(INCOMPLETE.into()),
        true => warn(INCOMPLETE),
        false => {}
    }
    shortfalls.iter().for_each(|shortfall| warn(&format!("not proved: {shortfall}")));
    Ok((!shortfalls.is_empty()).into())
}

pub fn once_proofs_are_made(run: &Run) -> Result<WeighedTeam> {
    // A run that crew only watches has no proof to wait for.
    if run.is_live() {
        block_on(async { Connection::to(run).await?.call_patiently(Verb::AwaitProofs).await })
            .or_log("wait for proofs");
    }
    as_of_now(run)
}

pub fn shortfalls(evidence: &Evidence, all_count: bool, demand: Demand) -> Vec<String> {
    let skipped = if all_count { 0 } else { evidence.goals.len().saturating_sub(1) };
    let goals = &evidence.goals[skipped..];
    if goals.iter().all(|goal| goal.verdicts.is_empty()) {
        return vec!["the latest request has no verdict".into()];
    }
    let passes = goals.iter().flat_map(Goal::latest_of_each).filter(|verdict| verdict.holds());
    let must_be_proved = passes.filter(|verdict| demand == Demand::Proof || verdict.standing() == Standing::Proving);
    let unproved = must_be_proved
        .filter_map(|verdict| Some(format!("{} passed, but {}", verdict.subject, verdict.lack_of_proof()?)));
    goals.iter().flat_map(Goal::shortfalls).chain(unproved).collect()
}

/// The run, with whatever has happened to its code since crew last looked.
pub fn as_of_now(run: &Run) -> Result<WeighedTeam> {
    let mut team = run.team()?;
    for event in changes_since(&team) {
        team.apply(&event);
    }
    team.derive();
    Ok(team)
}

fn from_files(setup: &Setup, paths: &[PathBuf]) -> Result<WeighedTeam> {
    let mut files: Vec<PathBuf> = Vec::new();
    for path in paths {
        let path = path.canonicalize().with_context(|| format!("can't read {}", path.display()))?;
        ensure!(!path.ends_with("auth.json"), "{} is a saved login, which crew never reads", path.display());
        if path.is_dir() {
            files.extend(files_in(setup, &path));
        } else {
            // A sprint's files stay together in whatever order they were named, or each stretch would be a request.
            let beside = files
                .iter()
                .rposition(|known| known.parent() == path.parent())
                .filter(|_| layout::kind(&path).is_some());
            files.insert(beside.map_or(files.len(), |beside| beside + 1), path);
        }
    }
    let events: Vec<Event> = read_in_order(&files);
    for event in &events {
        if let Fact::Problem { about, text: Some(text) } = &event.fact {
            bail!("{about}: {text}");
        }
    }
    Ok(events.into_iter().collect())
}

/// A project's workflow files. A workflow's own folder, or one sprint's, will do as well.
fn files_in(setup: &Setup, folder: &Path) -> Vec<PathBuf> {
    let inside = folder.ancestors().take(2).find(|above| above.ends_with(".team") || above.ends_with(".squad"));
    let project = inside.and_then(Path::parent).unwrap_or(folder);
    let mut files = Documents::new(project, setup.reports.clone()).list();
    files.retain(|file| inside.is_none() || file.starts_with(folder));
    files
}

pub fn listing(team: &WeighedTeam) -> String {
    let rows = team.evidence().verdicts().map(|verdict| {
        let file = verdict.file.as_ref().and_then(|file| file.file_name()).map(|name| name.display().to_string());
        let by = team.author_of_verdict(verdict).map(str::to_owned).or(file).unwrap_or_default();
        let (goal, round) = (verdict.goal.to_string(), verdict.round.to_string());
        [goal, verdict.subject.clone(), verdict.label(), round, by, verdict.remark()]
    });
    table(["request", "subject", "verdict", "round", "by", "remarks"], &[], rows)
}
