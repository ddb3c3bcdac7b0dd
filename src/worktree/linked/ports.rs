//! Gives each worktree a port that no other has. A claim is a link, named for the port, to the worktree.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::base::files::{create_private_folder, entries};
use crate::base::log::OrLog;

/// Below those that the system hands to outgoing connections.
const PORTS: Range<u16> = 20_000..30_000;
/// A project with several servers can count up from its port.
const SPACING: usize = 10;

/// The same worktree always gets the same port.
pub fn claim(state: &Path, worktree: &Path) -> io::Result<u16> {
    let claims = state.join("ports");
    create_private_folder(&claims)?;
    for claim in entries(&claims) {
        let Ok(owner) = claim.read_link() else { continue };
        if owner == worktree
            && let Some(port) = claim.file_name().and_then(|name| name.to_str()?.parse().ok())
        {
            return Ok(port);
        }
        if !owner.exists() {
            fs::remove_file(claim).or_log("free the port of a worktree that has gone");
        }
    }
    for port in PORTS.step_by(SPACING).filter(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()) {
        match symlink(worktree, claims.join(port.to_string())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            claimed => return claimed.map(|()| port),
        }
    }
    Err(io::Error::other("no port is free"))
}

pub fn release(state: &Path, worktree: &Path) {
    for claim in entries(&state.join("ports")) {
        if claim.read_link().is_ok_and(|owner| owner == worktree) {
            fs::remove_file(claim).or_log("free a worktree's port");
        }
    }
}
