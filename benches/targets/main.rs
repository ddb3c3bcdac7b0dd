//! Measures crew against each of its targets, beside the real peers. `docs/performance.md` has the figures.
//!
//! `cargo bench` runs every row, and `cargo bench -- echo hook` only those. It needs Linux, tmux, npm and sshd.
//! `CREW_BENCH_BESIDE=path/to/crew` measures that build too.

#![allow(clippy::unwrap_used, reason = "a benchmark that can't be set up fails by panicking")]

mod backlog;
mod builds;
mod caller;
mod detached;
mod figures;
mod gate;
mod history;
mod hooks;
mod launch;
mod lead;
mod pane;
mod process;
mod review;
mod scale;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/suite/stage/mod.rs"]
mod stage;
mod teams;
mod tty;
mod usage;
mod verdicts;

use std::process::ExitCode;

const ROWS: &[(&str, fn())] = &[
    ("echo", pane::echo),
    ("busy", pane::echo_while_busy),
    ("flood", pane::flood),
    ("hook", hooks::one_hook),
    ("gate", gate::while_viewing),
    ("team", hooks::team_run),
    ("screen", hooks::to_the_screen),
    ("start", launch::start),
    ("idle", launch::idle),
    ("open", detached::open),
    ("detached", detached::idle),
    ("snapshot", review::snapshots),
    ("diff", review::long_diff),
    ("proof", review::proof),
    ("teams", teams::screen),
    ("hosts", teams::hosts),
    ("runs", teams::list),
    ("goals", backlog::list),
    ("waiting", backlog::idle),
    ("landing", backlog::large),
    ("verdicts", verdicts::per_call),
    ("usage", usage::scan),
    ("scale", scale::large_team),
    ("soak", scale::soak),
];

fn main() -> ExitCode {
    if let Some(socket) = std::env::var_os(caller::VARIABLE) {
        caller::run(socket.as_ref());
        return ExitCode::SUCCESS;
    }
    if std::env::var_os(lead::VARIABLE).is_some() {
        lead::run();
        return ExitCode::SUCCESS;
    }
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = ROWS.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no row {unknown}; the rows are {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    let mut code = ExitCode::SUCCESS;
    for (name, row) in
        ROWS.iter().copied().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|row| row == name))
    {
        println!("\n{name}");
        // A stage takes its thread off the network, and a later row may have a package to install.
        let measure = || std::thread::spawn(row).join().is_ok();
        if !builds::other().map_or_else(measure, |other| builds::compare(&other, measure)) {
            code = ExitCode::FAILURE;
        }
    }
    code
}
