//! Runs a check once, in a helper process that outlives all that the check starts.
//!
//! The helper ends everything when its input closes, so no check survives a crew that is cancelled or killed.

use std::io::{self, BufRead, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::isolation::CheckPlace;
use super::{Bench, ProofJob, counts};
use crate::base::processes::{adopt_orphans, end_children, exit_code};
use crate::model::{Ending, TestCounts};

/// In bytes.
pub const MOST_OUTPUT: usize = 64 << 20;
const OUTPUT_KEPT: usize = 4 * 1024;
pub const SETUP_FAILED: i32 = 125;

#[derive(Serialize, Deserialize)]
struct Instructions {
    stage: CheckPlace,
    setup: String,
    command: String,
    timeout_seconds: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CheckOutcome {
    pub ending: Ending,
    pub tests: Option<TestCounts>,
    /// The end of it.
    pub output: String,
    pub left_processes: bool,
    pub was_mounted: bool,
}

pub(super) fn start(job: &ProofJob, stage: &CheckPlace, bench: &Bench) -> Result<CheckOutcome> {
    let (setup, timeout_seconds) = (job.settings.setup.clone(), job.settings.timeout_seconds);
    let instructions = serde_json::to_string(&Instructions {
        stage: stage.clone(),
        setup,
        command: job.command.clone(),
        timeout_seconds,
    })?;
    let helper = Command::new(&job.program)
        .arg("internal-check")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let mut helper = helper.with_context(|| format!("can't start {}", job.program.display()))?;
    let mut lifeline = helper.stdin.take();
    writeln!(lifeline.as_mut().context("the helper has no input")?, "{instructions}")?;
    let (finished, outcome) = mpsc::channel();
    thread::spawn(move || finished.send(helper.wait_with_output()));
    let output = loop {
        match outcome.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) if bench.go_on().is_err() => lifeline = None,
            Err(RecvTimeoutError::Timeout) => {}
            output => break output??,
        }
    };
    drop(lifeline);
    bench.go_on()?;
    let ran: Result<CheckOutcome, String> =
        serde_json::from_slice(&output.stdout).context("the process that ran the check was killed")?;
    ran.map_err(|fault| anyhow!(fault))
}

/// The helper's side.
pub fn serve() -> Result<u8> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let ran = run(&serde_json::from_str(&line)?).map_err(|error| format!("{error:#}"));
    serde_json::to_writer(io::stdout(), &ran)?;
    Ok(0)
}

fn run(Instructions { stage, setup, command, timeout_seconds }: &Instructions) -> Result<CheckOutcome> {
    // With no terminal, Ctrl+C reaches only crew, and the check can't ask for a password.
    let _ = rustix::process::setsid();
    let _ = rustix::process::nice(10);
    adopt_orphans();
    let script =
        if setup.is_empty() { command.clone() } else { format!("{{\n{setup}\n}} || exit {SETUP_FAILED}\n{command}") };
    let (mut shell, was_mounted) = stage.enter(&script, !setup.is_empty())?;
    let (reader, writer) = io::pipe()?;
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    let mut check =
        shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn().context("can't start bash")?;
    drop(shell);

    let (group, (ended, ending)) = (Pid::from_child(&check), mpsc::channel());
    let [exited, flooded, abandoned] = [ended.clone(), ended.clone(), ended];
    let (printed, output) = mpsc::channel();
    thread::spawn(move || {
        let code = check.wait().map_or(1, exit_code);
        exited.send(if code == 0 { Ending::Passed } else { Ending::Failed(code) })
    });
    thread::spawn(move || {
        let (mut reader, mut bytes, mut total) = (reader, vec![0; 64 * 1024], 0);
        while let Ok(length @ 1..) = reader.read(&mut bytes) {
            total += length;
            if total > MOST_OUTPUT || printed.send(bytes[..length].to_vec()).is_err() {
                let _ = flooded.send(Ending::Flooded);
                return;
            }
        }
    });
    thread::spawn(move || {
        let _ = io::stdin().read(&mut [0]);
        abandoned.send(Ending::TimedOut)
    });
    let ending = ending.recv_timeout(Duration::from_secs((*timeout_seconds).into())).unwrap_or(Ending::TimedOut);
    let had_group = kill_process_group(group, Signal::KILL).is_ok();
    let left_processes = end_children() || had_group;

    // Where orphans can't be found, one of them may keep the pipe open.
    let bytes = std::iter::from_fn(|| output.recv_timeout(Duration::from_secs(1)).ok()).collect::<Vec<_>>().concat();
    let text = String::from_utf8_lossy(&anstream::adapter::strip_bytes(&bytes).into_vec()).into_owned();
    let tail = text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_KEPT))..].trim().to_owned();
    Ok(CheckOutcome { ending, tests: counts::read(&text), output: tail, left_processes, was_mounted })
}
