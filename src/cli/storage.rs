//! What crew stores, and `crew runs --prune`.

use anyhow::Result;
use chrono::{Local, TimeDelta};

use super::output::{is_confirmed, print, table};
use crate::base::files::{bytes_below, entries};
use crate::base::text::{clip_words, plural, size};
use crate::run::journal::Run;
use crate::run::setup::Setup;

#[derive(Debug, clap::Args)]
pub(super) struct PruneOptions {
    /// Show what crew stores and which ended runs could go, and ask before removing them
    #[arg(long, conflicts_with = "json")]
    pub prune: bool,
    /// With --prune, only the runs that ended more than so many days ago
    #[arg(long, value_name = "DAYS", requires = "prune")]
    older_than: Option<u16>,
    /// With --prune, don't ask
    #[arg(long, requires = "prune")]
    yes: bool,
}

/// A line for each folder that crew keeps things in, with its size.
pub fn what_is_stored(setup: &Setup) -> String {
    let folders = [&setup.folders.state, &setup.folders.cache].into_iter().flat_map(|base| entries(base));
    let lines: Vec<String> = folders
        .filter(|folder| folder.is_dir())
        .map(|folder| format!("{} in {}", size(bytes_below(&folder)), folder.display()))
        .collect();
    if lines.is_empty() { "nothing yet".into() } else { lines.join("\n") }
}

pub fn prune(setup: &Setup, options: &PruneOptions, is_listed: impl Fn(&Run) -> bool) -> Result<u8> {
    let store = setup.store();
    print(&format!("crew stores:\n  {}", what_is_stored(setup).replace('\n', "\n  ")))?;
    let mut doomed = Vec::new();
    for run in store.older_than(TimeDelta::days(options.older_than.unwrap_or(0).into())).into_iter().filter(is_listed) {
        match run.reason_to_keep() {
            Some(reason) => print(&format!("{0} stays, because {reason}. `crew runs remove {0}` removes it.", run.id))?,
            None => doomed.push((bytes_below(run.folder()), run)),
        }
    }
    if doomed.is_empty() {
        return print("There is no run to remove.").map(|()| 0);
    }
    print(&format!("\n{}", table(["run", "started", "size", "request"], &["size"], doomed.iter().map(row))))?;
    let all = format!("{} ({})", plural(doomed.len(), "run"), size(doomed.iter().map(|(bytes, _)| bytes).sum()));
    if !options.yes && !is_confirmed(&format!("\nRemove {all}? They can't be replayed or undone afterwards."))? {
        return print("Nothing was removed.").map(|()| 0);
    }
    for (_, run) in &doomed {
        store.remove(run)?;
    }
    print(&format!("Removed {all}.")).map(|()| 0)
}

fn row((bytes, run): &(u64, Run)) -> [String; 4] {
    let (started, request) = match run.summary() {
        Ok(summary) => (
            summary.header.started.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string(),
            clip_words(&summary.request.unwrap_or_default(), 60),
        ),
        Err(error) => (String::new(), format!("{error:#}")),
    };
    [run.id.clone(), started, size(*bytes), request]
}
