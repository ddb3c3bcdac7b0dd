//! `crew runs`

use std::path::Path;

use anyhow::Result;
use chrono::{Local, TimeDelta};
use serde::Serialize;

use super::arguments::RunsAction;
use super::json::VERSION;
use super::output::{print, print_json, table, warn};
use super::storage::{self, PruneOptions};
use crate::base::event_loop::block_on;
use crate::base::text::{clip_words, plural};
use crate::model::Time;
use crate::run::control::{Overview, probe};
use crate::run::journal::{Run, Summary, projects_of};
use crate::run::setup::Setup;
use crate::worktree::linked::worktrees_of;

pub fn run(setup: &Setup, action: Option<RunsAction>, prune: &PruneOptions, all: bool, as_json: bool) -> Result<u8> {
    let store = setup.store();
    let own: Vec<_> = projects_of(&setup.project).collect();
    let worktrees = Vec::from_iter(own.iter().map(|project| worktrees_of(&project.join(".git"), &setup.folders.state)));
    let is_own = |place: &Path| own.contains(&place) || worktrees.iter().any(|folder| place.starts_with(folder));
    let only_lists = action.is_none() && !prune.prune;
    // A run whose header can't be read belongs to no known project, and must not go unseen.
    let is_listed = |run: &Run| all || run.header().map_or(only_lists, |header| is_own(&header.project));
    let doomed = match &action {
        None if prune.prune => return storage::prune(setup, prune, is_listed),
        None => return list(&store.runs().into_iter().filter(is_listed).collect::<Vec<_>>(), all, as_json),
        Some(RunsAction::Remove { runs }) => runs.iter().map(|name| store.named(name)).collect::<Result<Vec<_>>>()?,
        Some(RunsAction::Prune { older_than }) => {
            store.older_than(TimeDelta::days((*older_than).into())).into_iter().filter(is_listed).collect()
        }
    };
    doomed.iter().try_for_each(|run| store.remove(run))?;
    print(&format!("Removed {}.", plural(doomed.len(), "run"))).map(|()| 0)
}

#[derive(Debug, Serialize)]
struct RunsJson {
    version: u32,
    runs: Vec<RunEntry>,
}

#[derive(Debug, Serialize)]
struct RunEntry {
    id: String,
    project: String,
    started: Time,
    live: bool,
    /// `crew restore` can bring it back.
    cut_off: bool,
    attached: bool,
    waiting: usize,
    /// Null unless crew hosts it and it is live.
    answering: Option<bool>,
    agents: usize,
    cost_usd: f64,
    verdicts: Option<String>,
    request: Option<String>,
    #[serde(skip)]
    cost_label: String,
}

impl RunEntry {
    fn of(run: &Run, summary: Summary, overview: Option<Overview>) -> Self {
        Self {
            id: run.id.clone(),
            project: summary.header.project.to_string_lossy().into_owned(),
            started: summary.header.started,
            live: summary.live,
            cut_off: run.was_cut_off() && summary.request.is_some(),
            attached: overview.as_ref().map_or(summary.attached, |overview| overview.attached),
            waiting: overview.as_ref().map_or(summary.waiting, |overview| overview.queue.len()),
            answering: (summary.live && run.control().is_symlink()).then_some(overview.is_some()),
            agents: summary.agents,
            cost_usd: summary.spend.cost.dollars(),
            verdicts: summary.verdicts,
            request: summary.request,
            cost_label: summary.spend.cost_label(),
        }
    }

    fn state(&self) -> String {
        let state = match self {
            Self { cut_off: true, .. } => "cut off",
            Self { live: false, .. } => "ended",
            Self { answering: Some(false), .. } => "not answering",
            Self { attached: false, .. } => "detached",
            Self { attached: true, .. } => "live",
        };
        if self.waiting > 0 { format!("{state}, {} waiting", self.waiting) } else { state.into() }
    }
}

fn list(runs: &[Run], all: bool, as_json: bool) -> Result<u8> {
    let mut summaries = Vec::new();
    for run in runs {
        match run.summary() {
            Ok(summary) => summaries.push((run, summary)),
            Err(error) => warn(&format!("{error:#}")),
        }
    }
    let live: Vec<Run> = summaries.iter().filter(|(_, summary)| summary.live).map(|(run, _)| (*run).clone()).collect();
    let mut overviews = block_on(async { Ok(probe(&live).await) })?.into_iter();
    let mut entries = Vec::new();
    for (run, summary) in summaries {
        let overview = if summary.live { overviews.next().flatten() } else { None };
        entries.push(RunEntry::of(run, summary, overview));
    }
    if as_json {
        return print_json(&RunsJson { version: VERSION, runs: entries }).map(|()| 0);
    }
    let rows = entries.into_iter().map(|entry| {
        let (state, request) = (entry.state(), clip_words(entry.request.as_deref().unwrap_or_default(), 60));
        [
            entry.id,
            entry.started.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string(),
            state,
            entry.agents.to_string(),
            entry.cost_label,
            entry.verdicts.unwrap_or_default(),
            if all { format!("{}: {request}", entry.project) } else { request },
        ]
    });
    let listing =
        table(["run", "started", "state", "agents", "cost", "verdicts", "request"], &["agents", "cost"], rows);
    let none = if all { "No runs yet." } else { "No runs in this project yet; --all lists every project's." };
    print(if listing.is_empty() { none } else { &listing }).map(|()| 0)
}
