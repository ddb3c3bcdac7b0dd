//! Where a process stands among the others.
//!
//! In a container, a session or a group whose leader is outside it has the id 0. rustix takes that to be impossible,
//! so these questions go through nix, and `.clippy.toml` keeps rustix's out.

use rustix::process::Pid;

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

#[cfg(target_os = "linux")]
pub fn parent_of(process: i32) -> Option<i32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[cfg(not(target_os = "linux"))]
pub fn parent_of(process: i32) -> Option<i32> {
    let listed = std::process::Command::new("ps").args(["-o", "ppid=", "-p", &process.to_string()]).output().ok()?;
    String::from_utf8_lossy(&listed.stdout).trim().parse().ok()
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
