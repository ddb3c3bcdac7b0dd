//! `crew open`

use anyhow::{Context, Result};

use super::output::{choose, need_terminal, print, warn};
use crate::base::event_loop::{Signals, block_on};
use crate::base::terminal::Window;
use crate::base::text::clip_words;
use crate::run::control::{Connection, Verb};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::tui::client::Client;

pub fn run(setup: &Setup, named: Option<&str>, theme: Option<String>) -> Result<u8> {
    let run = setup.chosen_run(named).unwrap_or_else(|| of_this_project(setup))?;
    block_on(async {
        let mut connection = Connection::to(&run).await?;
        // A server that is stuck, or that refuses, must not get the terminal.
        connection.call(Verb::Knock, None).await?;
        need_terminal()?;
        attach(connection, theme, &mut Signals::catch()?).await
    })
}

fn of_this_project(setup: &Setup) -> Result<Run> {
    let runs = setup.store().hosted_in(&setup.project);
    let describe = |run: &Run| {
        let team = run.team().unwrap_or_default();
        let place = if team.is_attached() { "attached" } else { "detached" };
        format!("{}  {place}  {}", run.id, clip_words(team.opening_request().unwrap_or_default(), 50))
    };
    let run = choose(&runs, describe, "`crew open RUN` names one directly")?;
    run.cloned().context("this project has no live run; `crew` starts one, and `crew runs --all` lists the others")
}

/// Shows a run on this terminal, and then what its server has to say. Returns the exit code.
pub async fn attach(connection: Connection, theme: Option<String>, signals: &mut Signals) -> Result<u8> {
    let farewell = Client::attach(connection, Window::here(theme), signals).await?;
    for warning in &farewell.warnings {
        warn(warning);
    }
    // The terminal may be gone, which is no reason to change the exit code.
    let _ = print(&farewell.text);
    Ok(farewell.code)
}
