//! `crew [claude's arguments]`: the dashboard or, where that makes no sense, plain `claude`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Error, Result};
use clap::CommandFactory;

use super::output::{has_terminal, print, warn};
use super::{Cli, setup, status};
use crate::claude::arguments::Arguments;
use crate::claude::client::{Client, INSIDE_CREW};
use crate::claude::launch::Teams;
use crate::config::Folders;
use crate::runtime::{Ending, Hosting, host};
use crate::text::{plural, visible};

fn find_client() -> Result<Client> {
    Client::find(&Folders::find()?.client_versions())
}

pub fn run(cli: Cli, arguments: Arguments) -> Result<u8> {
    let is_asked = |names: &[&str]| arguments.has_any(names) && !arguments.has_subcommand();
    let own_part = if is_asked(&["--help", "-h"]) {
        Some(format!("{}\nClaude Code's own help:\n ", Cli::command().render_long_help()))
    } else {
        is_asked(&["--version", "-v", "-V"]).then(|| Cli::command().render_version())
    };
    if let Some(own_part) = own_part {
        print(&own_part)?;
        let question = if is_asked(&["--help", "-h"]) { "--help" } else { "--version" };
        return match find_client() {
            Ok(client) => Err(become_claude(&client, &Arguments(vec![question.into()]))),
            Err(error) => print(&error.to_string()).map(|()| 0),
        };
    }

    let client = find_client()?;
    if !arguments.is_interactive() || !has_terminal() || std::env::var_os(INSIDE_CREW).is_some() {
        if cli.budget.is_some() {
            warn(
                "--budget needs the dashboard, and has no effect here; Claude Code's --max-budget-usd limits a -p run",
            );
        }
        return Err(become_claude(&client, &arguments));
    }
    let setup = setup::load(cli.theme.as_deref())?;
    let teams = if cli.no_teams || !setup.config.teams { Teams::Off } else { Teams::Default };
    let again = [cli.for_resuming(), arguments.for_resuming()].concat();
    let ending = host(setup.clone(), Hosting { client, arguments, teams, budget: cli.budget })?;
    setup.warn_of_faults();
    // The terminal may be gone, which is no reason to change the exit code.
    let _ = print(&farewell(&ending, again));
    Ok(ending.code)
}

/// Returns only if that fails.
fn become_claude(client: &Client, arguments: &Arguments) -> Error {
    Error::new(Command::new(&client.path).args(&arguments.0).exec())
        .context(format!("can't start {}", client.path.display()))
}

fn farewell(Ending { code, team, last_screen, run }: &Ending, options: Vec<String>) -> String {
    let has_conversed = team.opening_request().is_some() || team.totals().spend.tokens.total() > 0;
    let mut lines = Vec::new();
    // Claude Code's own hint names a plugin folder that is gone by now.
    let said = last_screen.split("Resume this session with:").next().unwrap_or_default().trim();
    if !said.is_empty() && ((1..128).contains(code) || !has_conversed) {
        lines.push(visible(said).into_owned());
    }
    if let Some(session) = team.session().filter(|_| has_conversed) {
        lines.push(format!("crew: {} · {}", plural(team.agents().count(), "agent"), status::spending(team.totals())));
        lines.extend(status::verdicts_in_brief(team).map(|verdicts| format!("Verdicts: {verdicts}")));
        lines.extend(run.as_ref().map(|run| format!("Write it up with: crew report {}", run.id)));
        let words = ["crew"].into_iter().chain(options.iter().map(String::as_str)).chain(["--resume", session]);
        lines.push(format!("Resume with: {}", visible(&shlex::try_join(words).unwrap_or_default())));
    }
    lines.join("\n")
}
