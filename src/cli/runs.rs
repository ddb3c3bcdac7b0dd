//! `crew runs`

use anyhow::Result;
use chrono::{Local, TimeDelta};

use super::arguments::RunsAction;
use super::output::{print, table, warn};
use super::status::verdicts_in_brief;
use crate::journal::{Run, projects_of};
use crate::runtime::Setup;
use crate::text::{clip_words, plural};

pub fn run(setup: &Setup, action: Option<RunsAction>, all: bool) -> Result<u8> {
    let store = setup.store();
    // A run whose header can't be read belongs to no known project, and must not go unseen.
    let is_listed = |run: &Run| {
        all || run
            .header()
            .map_or(action.is_none(), |header| projects_of(&setup.project).any(|own| own == header.project))
    };
    let doomed = match &action {
        None => return list(store.runs().into_iter().filter(is_listed), all),
        Some(RunsAction::Remove { runs }) => runs.iter().map(|name| store.named(name)).collect::<Result<Vec<_>>>()?,
        Some(RunsAction::Prune { older_than }) => {
            store.older_than(TimeDelta::days((*older_than).into())).into_iter().filter(is_listed).collect()
        }
    };
    doomed.iter().try_for_each(|run| store.remove(run))?;
    print(&format!("Removed {}.", plural(doomed.len(), "run"))).map(|()| 0)
}

fn list(runs: impl Iterator<Item = Run>, all: bool) -> Result<u8> {
    let rows = runs.filter_map(|run| {
        let (header, team) = run
            .header()
            .and_then(|header| Ok((header, run.team()?)))
            .map_err(|error| warn(&format!("{error:#}")))
            .ok()?;
        let request = clip_words(team.opening_request().unwrap_or_default(), 60);
        Some([
            run.id,
            header.started.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string(),
            if team.is_live() { "live" } else { "ended" }.into(),
            team.agents().count().to_string(),
            team.totals().spend.cost_label(),
            verdicts_in_brief(&team).unwrap_or_default(),
            if all { format!("{}: {request}", header.project.display()) } else { request },
        ])
    });
    let listing =
        table(["run", "started", "state", "agents", "cost", "verdicts", "request"], &["agents", "cost"], rows);
    let none = if all { "No runs yet." } else { "No runs in this project yet; --all lists every project's." };
    print(if listing.is_empty() { none } else { &listing }).map(|()| 0)
}
