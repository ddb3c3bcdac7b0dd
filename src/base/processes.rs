//! Other processes: running one, and where one stands among the rest.
//!
//! In a container, a session or a group whose leader is outside it has the id 0. rustix takes that to be impossible,
//! so these questions go through nix, and `.clippy.toml` keeps rustix's out.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

#[cfg(target_os = "linux")]
use crate::base::log::OrLog;

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("`{line}` failed: {cause}")]
    NotStarted { line: String, cause: io::Error },
    #[error("`{line}` failed: {status}")]
    Failed { line: String, status: ExitStatus },
}

/// Runs a program to its end with its output thrown away.
pub fn run_unseen(program: &str, arguments: &[&OsStr], input: &str) -> Result<(), ProgramError> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = command.spawn().and_then(|mut child| {
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(input.as_bytes());
        }
        child.wait()
    });
    let line = arguments.iter().fold(program.to_owned(), |line, argument| format!("{line} {}", argument.display()));
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(ProgramError::Failed { line, status }),
        Err(cause) => Err(ProgramError::NotStarted { line, cause }),
    }
}

/// As a shell gives it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// Where the system allows it, what this process starts stays below it even if its parent exits.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).or_log("adopt orphans");
}

/// Kills this process's children, and theirs as it adopts them. Says whether one was still running.
pub fn end_children() -> bool {
    let mut had_any = false;
    loop {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let listed: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
        let children = listed.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?));
        if children.filter(|child| kill_process(*child, Signal::KILL).is_ok()).count() == 0 {
            return had_any;
        }
        had_any = true;
        let _ = wait(WaitOptions::empty());
    }
}

pub fn is_in_session_of(process: i32, leader: Pid) -> bool {
    // To the kernel, 0 is the caller.
    process > 0
        && nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(process)))
            .is_ok_and(|session| session.as_raw() == leader.as_raw_pid())
}

/// `None` if the group's leader is outside the container.
pub fn own_group() -> Option<Pid> {
    Pid::from_raw(nix::unistd::getpgrp().as_raw())
}

/// The process itself, its parent, and so on up.
pub fn lineage(process: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(Some(process), |process| parent_of(*process).filter(|parent| *parent > 0))
}

/// Whether it is on the terminal that `leader` leads, or was started from there.
pub fn descends_from(process: i32, leader: Pid) -> bool {
    // The first test spares nearly every hook a look at its parent.
    is_in_session_of(process, leader) || lineage(process).any(|ancestor| is_in_session_of(ancestor, leader))
}

/// A process's arguments, with a space between each two.
#[cfg(target_os = "linux")]
pub fn command_line(process: i32) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/cmdline")).ok()?).replace('\0', " "))
}

#[cfg(not(target_os = "linux"))]
pub fn command_line(process: i32) -> Option<String> {
    let wanted = sysinfo::ProcessRefreshKind::nothing().with_cmd(sysinfo::UpdateKind::Always);
    ask_system(process, wanted, |found| Some(found.cmd().join(OsStr::new(" ")).to_string_lossy().into()))
}

#[cfg(target_os = "linux")]
pub fn parent_of(process: i32) -> Option<i32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[cfg(not(target_os = "linux"))]
pub fn parent_of(process: i32) -> Option<i32> {
    ask_system(process, sysinfo::ProcessRefreshKind::nothing(), |found| found.parent()?.as_u32().try_into().ok())
}

#[cfg(not(target_os = "linux"))]
fn ask_system<T>(
    process: i32,
    wanted: sysinfo::ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let (mut system, process) = (sysinfo::System::new(), sysinfo::Pid::from_u32(process.try_into().ok()?));
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[process]), false, wanted);
    read(system.process(process)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_whose_session_has_no_id_here_is_in_nobodys() {
        // Kernel threads have session 0, as does whatever was started from outside a container.
        let leads_no_session = Pid::from_raw(i32::MAX).unwrap();
        assert!((-1..100).all(|process| !is_in_session_of(process, leads_no_session)));
    }
}
