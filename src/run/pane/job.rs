//! Stands between crew and the lead as a shell would, so that Ctrl+Z works.
//!
//! Claude Code suspends by sending itself SIGTSTP, which the kernel ignores in a process that leads its own
//! session. This process leads the session instead. When the lead stops, it stops too, and crew can see that.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, kill_process_group, wait};

use crate::base::log::OrLog;
use crate::base::processes::{adopt_orphans, own_group};

/// Runs the program as the terminal's foreground job, and returns its exit code as a shell would give it.
pub fn run(program: &OsStr, arguments: &[OsString]) -> Result<u8> {
    // So that all that an agent starts can be told from the user's own processes.
    adopt_orphans();
    let child = Command::new(program).args(arguments).process_group(0).spawn();
    let job = Pid::from_child(&child.with_context(|| format!("can't start {}", program.display()))?);
    rustix::termios::tcsetpgrp(std::io::stdin(), job).or_log("give the lead its terminal");
    loop {
        // The first time, this wakes a job that touched the terminal before it was in the foreground.
        kill_process_group(job, Signal::CONT).or_log("resume the lead");
        let status = next_change(job)?;
        if let Some(code) = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)) {
            return Ok(code as u8);
        }
        if [Signal::TSTP, Signal::STOP].map(|signal| Some(signal.as_raw())).contains(&status.stopping_signal()) {
            kill_process(getpid(), Signal::STOP)?;
        }
    }
}

/// Waits for the job to end or stop, and meanwhile collects the orphans that end.
fn next_change(job: Pid) -> Result<WaitStatus> {
    loop {
        match rustix::io::retry_on_intr(|| wait(WaitOptions::UNTRACED))? {
            Some((changed, status)) if changed == job => return Ok(status),
            _ => {}
        }
    }
}

/// Stops crew as a job of the user's shell. Without job control the kernel ignores this, and crew simply goes on.
pub fn suspend_self() {
    // The whole group is signalled only if the shell waits for something else, such as a wrapper script.
    let _ = match own_group().filter(|group| *group != getpid()) {
        Some(group) => kill_process_group(group, Signal::TSTP),
        None => kill_process(getpid(), Signal::TSTP),
    };
}
