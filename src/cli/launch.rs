//! `crew [claude's arguments]`: a new run or, where that makes no sense, plain `claude`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Error, Result, bail, ensure};
use clap::CommandFactory;

use super::Cli;
use super::arguments::CrewInvocation;
use super::open::attach;
use super::output::{has_terminal, print, sections, warn, warn_of_faults};
use crate::backlog::cut_off_in_words;
use crate::base::event_loop::{Signals, block_on};
use crate::claude::arguments::Arguments;
use crate::claude::installation::{INSIDE_CREW, Installation};
use crate::claude::launch::Teams;
use crate::run::config::Folders;
use crate::run::control::{ControlResponse, Verb};
use crate::run::server::{self, Start};
use crate::tui::appearance::load_setup;
use crate::tui::client::start_server;
use crate::tui::viewer::Viewer;

const NO_WORKFLOWS: &str = "this is plain Claude Code, which has no /crew: workflows. To run one from a script, use \
                            `crew --detach \"/crew:team ...\"`, and then `crew ctl wait`";

fn find_claude() -> Result<Installation> {
    Installation::find(&Folders::find()?.claude_versions())
}

/// `given` is the whole command line, which the server reads for itself.
pub fn run(cli: Cli, arguments: &Arguments, given: &[OsString]) -> Result<u8> {
    let is_asked = |names: &[&str]| arguments.has_any(names) && !arguments.has_subcommand();
    if is_asked(&["--help", "-h"]) {
        return help();
    }
    if is_asked(&["--version", "-v", "-V"]) {
        print(&Cli::command().render_version())?;
        return match find_claude() {
            Ok(claude) => Err(become_claude(&claude, &Arguments(vec!["--version".into()]))),
            Err(error) => print(&error.to_string()).map(|()| 0),
        };
    }

    let claude = find_claude()?;
    let is_inside = std::env::var_os(INSIDE_CREW).is_some();
    if cli.detach {
        ensure!(arguments.is_interactive(), "--detach starts a conversation, so it takes no -p, --bg or subcommand");
        ensure!(!is_inside, "an agent can't start a run of its own with --detach");
        return start_detached(&cli, given);
    }
    if !arguments.is_interactive() || !has_terminal() || is_inside {
        if cli.budget.is_some() {
            warn(
                "--budget needs the dashboard, and has no effect here; Claude Code's --max-budget-usd limits a -p run",
            );
        }
        if cli.leave.is_some() {
            warn("--leave needs the dashboard, and has no effect here");
        }
        if arguments.asks_for_workflow() && !arguments.has_subcommand() {
            warn(NO_WORKFLOWS);
        }
        return Err(become_claude(&claude, arguments));
    }
    block_on(async {
        let mut signals = Signals::catch()?;
        attach(start_server(given)?, cli.theme, &mut signals).await
    })
}

/// Claude Code's help is many screens long, so crew's own comes last, where it stays in sight.
fn help() -> Result<u8> {
    let theirs = find_claude().and_then(|claude| Ok(Command::new(claude.path).arg("--help").output()?.stdout));
    let theirs = match theirs {
        Ok(help) => format!("Claude Code's own help:\n\n{}", String::from_utf8_lossy(&help)),
        Err(error) => error.to_string(),
    };
    print(&sections([theirs, format!("crew's own help:\n\n{}", Cli::command().render_long_help())])).map(|()| 0)
}

fn start_detached(cli: &Cli, given: &[OsString]) -> Result<u8> {
    warn_of_faults(&load_setup(cli.theme.as_deref())?);
    let started = block_on(async {
        let mut server = start_server(given)?;
        server.tell(Verb::Start, None).await?;
        Ok(server.next().await)
    })?;
    match started {
        Some(ControlResponse::Done { text: id }) => print(&id).map(|()| 0),
        Some(ControlResponse::Error { text }) => bail!(text),
        _ => bail!("crew's server died as it started"),
    }
}

/// What [`start_server`] runs.
pub fn serve(given: Vec<OsString>) -> Result<u8> {
    let CrewInvocation { cli, for_claude: arguments } = CrewInvocation::parse(given);
    server::serve::<Viewer>(|| {
        let setup = load_setup(cli.theme.as_deref())?;
        let teams = if cli.no_teams || !setup.config.teams { Teams::Off } else { Teams::Default };
        let resume_options = [cli.for_resuming(), arguments.for_resuming()].concat();
        let reserve = cli.leave.unwrap_or(setup.config.leave);
        let restoring = cli.restoring.map(|run| setup.store().named(&run)).transpose()?;
        Ok(Start {
            setup,
            claude: find_claude()?,
            arguments,
            teams,
            budget: cli.budget,
            reserve,
            cut_off_in_words,
            restoring,
            resume_options,
        })
    })
}

/// Returns only if that fails.
fn become_claude(claude: &Installation, arguments: &Arguments) -> Error {
    Error::new(Command::new(&claude.path).args(&arguments.0).exec())
        .context(format!("can't start {}", claude.path.display()))
}
