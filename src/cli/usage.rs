//! `crew usage`

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::json;
use super::output::{print, print_json, sections, show_status, table, warn, warn_of_faults};
use crate::claude::transcript::{Scan, scan};
use crate::model::Spend;
use crate::run::setup::Setup;

/// A scan that is over sooner than this needs no progress line.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

pub fn run(setup: &Setup, paths: Vec<PathBuf>, as_json: bool) -> Result<u8> {
    warn_of_faults(setup);
    let (team, skipped) = match setup.run_in_place_of(&paths)? {
        Some(run) => (run.team()?, Vec::new()),
        None => {
            let Scan { team, skipped } = scan_with_progress(setup, paths)?;
            (team.into(), skipped)
        }
    };
    // The program is about to end, and freeing each response would only delay that.
    let team = ManuallyDrop::new(team);
    skipped.iter().for_each(|note| warn(note));
    if as_json {
        return print_json(&json::UsageJson::of(&team, &skipped)).map(|()| 0);
    }
    print(&sections([
        spend_table("agent", team.agents().map(|agent| (agent.label.clone(), team.spend_of(&agent.id)))),
        spend_table("model", team.totals().by_model.clone()),
        spend_table("task", team.spend_by_task_and_rest()),
        format!("In all: {}", team.totals().in_words()),
    ]))?;
    Ok(0)
}

fn scan_with_progress(setup: &Setup, mut paths: Vec<PathBuf>) -> Result<Scan> {
    if paths.is_empty() {
        paths = setup.home.transcripts_with_worktrees(&setup.project);
        ensure!(
            !paths.is_empty(),
            "Claude Code has no transcripts for this folder in {}; name files or folders to read",
            setup.home.transcripts(&setup.project).display()
        );
    }
    let (mut last_shown, mut has_shown) = (Instant::now(), false);
    let scanned = scan(&paths, &setup.prices, |done, all| {
        if last_shown.elapsed() > PROGRESS_EVERY {
            (last_shown, has_shown) = (Instant::now(), true);
            show_status(&format!("Reading transcripts: {done} of {all}"));
        }
    });
    if has_shown {
        show_status("");
    }
    scanned
}

fn spend_table(what: &str, rows: impl IntoIterator<Item = (String, Spend)>) -> String {
    let headings = [what, "input", "output", "cache write", "cache read", "cost"];
    table(headings, &headings[1..], rows.into_iter().map(|(name, spend)| spend_row(name, spend)))
}

pub fn spend_row(name: String, spend @ Spend { tokens, .. }: Spend) -> [String; 6] {
    let [input, output, write, read] =
        [tokens.input, tokens.output, tokens.cache_write, tokens.cache_read].map(|count| count.to_string());
    [name, input, output, write, read, spend.cost_label()]
}
