//! Runs a check once, in a helper process that outlives all that the check starts.
//!
//! The helper ends everything when its input closes, so no check survives a crew that is cancelled or killed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::Bench;
use super::isolation::Mounting;
use crate::base::log::OrLog;
use crate::base::processes::{adopt_orphans, end_children, exit_code};
use crate::model::Ending;

/// In bytes.
pub const MOST_OUTPUT: usize = 64 << 20;
pub const SETUP_FAILED: i32 = 125;

/// One run of a command in the copy.
pub struct CheckToRun {
    /// For `bash -c`.
    pub command: String,
    /// Set as given, but folders for `PATH` and `PYTHONPATH` go in front of those that are there.
    pub variables: Vec<(String, OsString)>,
    pub timeout: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    /// All that it printed, without escape sequences.
    pub output: String,
    pub left_processes: bool,
    pub took: Duration,
}

/// What the helper is told.
#[derive(Serialize, Deserialize)]
pub(super) struct CheckOrder {
    pub script: String,
    pub folder: PathBuf,
    pub mounting: Option<Mounting>,
    pub timeout: Duration,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(super) enum RunnerFault {
    /// Nothing was run.
    #[error("can't mount the copy: {0}")]
    NoMount(String),
    #[error("can't start the check: {0}")]
    NotStarted(String),
    #[error("the process that ran the check was killed")]
    Killed,
    #[error("it was cancelled")]
    Cancelled,
}

impl From<io::Error> for RunnerFault {
    fn from(error: io::Error) -> Self {
        Self::NotStarted(error.to_string())
    }
}

pub(super) fn script(setup: &str, command: &str) -> String {
    if setup.is_empty() { command.into() } else { format!("{{\n{setup}\n}} || exit {SETUP_FAILED}\n{command}") }
}

/// `program` is crew, and `variables` are all that the check gets.
pub(super) fn start(
    program: &Path,
    order: &CheckOrder,
    variables: &BTreeMap<OsString, OsString>,
    bench: &Bench,
) -> Result<Ran, RunnerFault> {
    let order = serde_json::to_string(order).map_err(io::Error::other)?;
    let (input, mut lifeline) = io::pipe()?;
    let helper = Command::new(program)
        .arg("internal-check")
        .env_clear()
        .envs(variables)
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| RunnerFault::NotStarted(format!("{}: {error}", program.display())))?;
    let (finished, outcome) = mpsc::channel();
    thread::spawn(move || finished.send(helper.wait_with_output()));
    writeln!(lifeline, "{order}")?;
    let mut lifeline = Some(lifeline);
    let output = loop {
        match outcome.recv_timeout(Duration::from_millis(100)) {
            Ok(output) => break output?,
            Err(RecvTimeoutError::Timeout) => drop(lifeline.take_if(|_| bench.go_on().is_err())),
            Err(RecvTimeoutError::Disconnected) => return Err(RunnerFault::Killed),
        }
    };
    bench.go_on().map_err(|_| RunnerFault::Cancelled)?;
    postcard::from_bytes(&output.stdout).map_err(|_| RunnerFault::Killed)?
}

/// The helper's side.
pub fn serve() -> anyhow::Result<u8> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    io::stdout().write_all(&postcard::to_stdvec(&run(&serde_json::from_str(&line)?))?)?;
    io::stdout().flush()?;
    Ok(0)
}

fn run(CheckOrder { script, folder, mounting, timeout }: &CheckOrder) -> Result<Ran, RunnerFault> {
    // With no terminal, Ctrl+C reaches only crew, and the check can't ask for a password.
    rustix::process::setsid().or_log("leave the terminal");
    rustix::process::nice(10).or_log("lower the check's priority");
    adopt_orphans();
    if let Some(mounting) = mounting {
        mounting.enter().map_err(|error| RunnerFault::NoMount(error.to_string()))?;
    }
    // What a check leaves among the temporary files must not reach the next one.
    std::fs::create_dir_all(std::env::temp_dir())?;
    let temporary = tempfile::Builder::new().prefix("crew-").tempdir()?;
    let ((reader, writer), began) = (io::pipe()?, Instant::now());
    let mut check = Command::new("bash")
        .args(["-c", script])
        .current_dir(folder)
        .env("TMPDIR", temporary.path())
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .map_err(|error| RunnerFault::NotStarted(format!("bash: {error}")))?;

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
                return flooded.send(Ending::Flooded);
            }
        }
        Ok(())
    });
    thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).or_log("wait for crew");
        abandoned.send(Ending::TimedOut)
    });
    let ending = ending.recv_timeout(*timeout).unwrap_or(Ending::TimedOut);
    let took = began.elapsed();
    let had_group = kill_process_group(group, Signal::KILL).is_ok();
    let left_processes = end_children() || had_group;

    // Where orphans can't be found, one of them may keep the pipe open.
    let bytes = std::iter::from_fn(|| output.recv_timeout(Duration::from_secs(1)).ok()).collect::<Vec<_>>().concat();
    let output = String::from_utf8_lossy(&anstream::adapter::strip_bytes(&bytes).into_vec()).into_owned();
    Ok(Ran { ending, output, left_processes, took })
}
