//! The command line. crew takes its own few words and flags, and all else goes to Claude Code untouched.

mod answer;
mod arguments;
mod backlog;
mod check;
mod ctl;
mod evidence;
mod feedback;
mod host;
mod json;
mod launch;
mod open;
mod output;
mod prove;
mod replay;
mod report;
mod restore;
mod runs;
mod ship;
mod status;
mod storage;
mod undo;
mod usage;
mod watch;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
pub use arguments::Cli;
use arguments::{CrewCommand, CrewInvocation};
use clap::CommandFactory;
use evidence::Demand;
pub use json::Status;

use crate::claude::installation::PROBE;
use crate::claude::link;
use crate::run::pane;
use crate::tui::appearance::load_setup;

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match run(arguments) {
        Ok(code) => code.into(),
        Err(error) => {
            output::warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Vec<OsString>) -> Result<u8> {
    // First, and with no parser built: a hook runs before every tool call.
    match &arguments[..] {
        [word, socket @ ..] if word == "hook" && socket.len() <= 1 => {
            let output = socket.first().and_then(|socket| link::relay::hook(Path::new(socket), io::stdin().lock()));
            return output.map_or(Ok(0), |output| output::print(&output).map(|()| 0));
        }
        [word, socket] if word == "internal-bridge" => return Ok(link::relay::bridge(Path::new(socket)).map(|()| 0)?),
        [word, socket] if word == "internal-hooks" => {
            link::relay::hooks(Path::new(socket));
            return Ok(0);
        }
        [word] if word == "internal-check" => return crate::proof::runner::serve(),
        [word, plugin, program, rest @ ..] if word == "internal-job" => {
            crate::claude::plugin::keep_in_place(Path::new(plugin))?;
            return pane::job::run(program, rest);
        }
        [word, rest @ ..] if word == "internal-server" => return launch::serve(rest.to_vec()),
        [word, key] if word == crate::backlog::worker::COMMAND => {
            return crate::backlog::worker::run(crate::run::setup::load(None)?, &key.to_string_lossy()).map(|()| 0);
        }
        _ if std::env::var_os(PROBE).is_some() => return output::print(PROBE).map(|()| 0),
        _ => {}
    }
    let CrewInvocation { cli, for_claude } = CrewInvocation::parse(arguments.clone());
    if let Some(place) = &cli.host {
        return host::run(place, &cli, &arguments);
    }
    let Some(command) = cli.command else {
        return launch::run(cli, &for_claude, &arguments);
    };
    if command.needs_git() {
        crate::worktree::git_version::check()?;
    }
    let setup = || load_setup(cli.theme.as_deref());
    match command {
        CrewCommand::Open { run } => open::run(&setup()?, run.as_deref(), cli.theme.clone()),
        CrewCommand::Teams { link: true, .. } => crate::tui::teams::serve_link(setup()?),
        CrewCommand::Teams { hosts, .. } => {
            output::need_terminal()?;
            crate::tui::teams::run(setup()?, hosts, cli.theme.clone())
        }
        CrewCommand::Backlog { action, json } => backlog::run(&setup()?, action, json),
        CrewCommand::Restore(options) => restore::run(&setup()?, &options),
        CrewCommand::Ctl { verb, run } => ctl::run(&setup()?, verb, run.as_deref()),
        CrewCommand::Watch { session } => watch::run(setup()?, session.as_deref()),
        CrewCommand::Demo { backlog } => replay::demo(setup()?, backlog),
        CrewCommand::Replay { run } => replay::run(setup()?, run.as_deref()),
        CrewCommand::Runs { action, prune, all, json } => runs::run(&setup()?, action, &prune, all, json),
        CrewCommand::Report { run, options } => report::run(&setup()?, run.as_deref(), &options),
        CrewCommand::Status { run, json } => status::run(&setup()?, run.as_deref(), json),
        CrewCommand::Usage { paths, json } => usage::run(&setup()?, paths, json),
        CrewCommand::Evidence { paths, json, check, proved } => {
            let demand = if proved {
                Demand::Proof
            } else if check {
                Demand::Passes
            } else {
                Demand::Nothing
            };
            evidence::run(&setup()?, &paths, json, demand)
        }
        CrewCommand::Prove(prove) => prove::run(&setup()?, prove),
        CrewCommand::Ship(options) => ship::run(&setup()?, &options),
        CrewCommand::Feedback { number } => feedback::run(number),
        CrewCommand::Diff { agent, run } => undo::diff(&setup()?, agent.as_deref(), run.as_deref()),
        CrewCommand::Undo { agent, paths, redo, run, dry_run } => {
            let agent = agent.as_deref();
            undo::undo(&setup()?, agent, &redo.unwrap_or(paths), run.as_deref(), dry_run)
        }
        CrewCommand::Check => check::run(&setup()?),
        CrewCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "crew", &mut script);
            output::write_out(&script).map(|_| 0)
        }
    }
}
