//! The far end of a link: this machine's runs and backlogs go to standard output, and errands come from standard input.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::messages::{HostCall, HostNews, ListChange};
use crate::backlog::Restorable;
use crate::base::event_loop::block_on;
use crate::base::log::OrLog;
use crate::base::terminal::Tty;
use crate::run::hosts::HostGreeting;
use crate::run::setup::Setup;
use crate::tui::app::ErrandOutcome;
use crate::tui::teams::backlogs::FollowedBacklogs;
use crate::tui::teams::count_going;
use crate::tui::teams::errands::carry_out;
use crate::tui::teams::following::FollowedRuns;

/// Ends when its input does.
pub fn serve_link(setup: Setup) -> Result<u8> {
    let Tty { input, output } = Tty::standard()?;
    // A run takes approvals only with a terminal. This one stands in for the user's, at the other end.
    let (_master, terminal) = pty_process::blocking::open().context("can't open a pseudo-terminal")?;
    rustix::stdio::dup2_stdin(&terminal).and_then(|()| rustix::stdio::dup2_stdout(&terminal))?;
    let (mut output, (heard, mut calls)) = (File::from(output), mpsc::unbounded_channel::<HostCall>());
    std::thread::spawn(move || {
        let lines = BufReader::new(File::from(input)).lines().map_while(Result::ok);
        lines
            .filter_map(|line| serde_json::from_str(&line).or_log("read a call"))
            .try_for_each(|call| heard.send(call).ok())
    });
    say(&mut output, &HostGreeting::own())?;

    block_on(async {
        let mut runs = FollowedRuns::follow(setup.store(), setup.folders.state.join("runs"));
        let mut backlogs = FollowedBacklogs::follow(setup.folders.state.clone());
        let (setup, mut errands, mut told) = (Arc::new(setup), JoinSet::new(), None);
        let mut restorable = Restorable::default();
        loop {
            let now = (runs.now(), backlogs.now());
            if runs.have_been_asked() && told.as_ref() != Some(&now) {
                let is_first = told.is_none();
                let before = told.replace(now.clone()).unwrap_or_default();
                if is_first || count_going(&before.0, &before.1) != count_going(&now.0, &now.1) {
                    restorable = Restorable::find(&setup);
                }
                let (runs, backlogs) = (ListChange::between(&before.0, &now.0), ListChange::between(&before.1, &now.1));
                say(&mut output, &HostNews::Listing { runs, backlogs, restorable })?;
            }
            tokio::select! {
                () = runs.changed() => {}
                () = backlogs.changed() => {}
                Some(Ok(news)) = errands.join_next() => say(&mut output, &news)?,
                call = calls.recv() => match call {
                    Some(HostCall { number, errand: Some(errand) }) => {
                        let outcome = carry_out(errand, runs.clone(), setup.clone());
                        errands.spawn(async move { HostNews::Outcome { number, outcome: outcome.await } });
                    }
                    Some(HostCall { number, errand: None }) => {
                        runs.take_pulse();
                        say(&mut output, &HostNews::Outcome { number, outcome: ErrandOutcome::Done })?;
                    }
                    None => break,
                },
            }
        }
        // Nothing is left half done because the link has dropped.
        errands.join_all().await;
        Ok(0)
    })
}

fn say(output: &mut File, message: &impl Serialize) -> Result<()> {
    Ok(output.write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}
