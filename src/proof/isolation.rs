//! Mounts the copy over the project's own path, in a namespace that only the check sees.
//!
//! The copy is safe without it. The mount serves what still names the project: an editable install in a Python that
//! is not borrowed, or a path that a program works out for itself.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Bench;
use super::runner::{self, CheckOrder, RunnerFault};

const TURNED_OFF_BY: &str = "CREW_NO_MOUNT";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mounting {
    copy: PathBuf,
    /// Outer ones first.
    checkouts: Vec<PathBuf>,
}

impl Mounting {
    /// `None` if it is turned off, or would hide the copy itself.
    pub(super) fn of<'a>(copy: &Path, checkouts: impl Iterator<Item = &'a PathBuf>) -> Option<Self> {
        let mut checkouts: Vec<PathBuf> = checkouts.cloned().collect();
        checkouts.sort();
        let hides_copy = checkouts.iter().any(|checkout| copy.starts_with(checkout));
        (!hides_copy && std::env::var_os(TURNED_OFF_BY).is_none()).then(|| Self { copy: copy.into(), checkouts })
    }

    /// A worktree inside the main checkout needs its folder in the copy that covers that.
    pub(super) fn folders_needed(&self) -> impl Iterator<Item = PathBuf> {
        self.checkouts.windows(2).filter_map(|pair| Some(self.copy.join(pair[1].strip_prefix(&pair[0]).ok()?)))
    }

    /// This process must have one thread. After an error it may have lost its user, and must run nothing.
    #[cfg(target_os = "linux")]
    pub(super) fn enter(&self) -> io::Result<()> {
        use nix::mount::{MsFlags, mount};
        use nix::sched::{CloneFlags, unshare};
        const NONE: Option<&str> = None;

        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        if unshare(CloneFlags::CLONE_NEWNS).is_err() {
            unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
            std::fs::write("/proc/self/setgroups", "deny")?;
            std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
        for checkout in &self.checkouts {
            mount(Some(&self.copy), checkout, NONE, MsFlags::MS_BIND, NONE)?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn enter(&self) -> io::Result<()> {
        Err(io::Error::other("only Linux has private mounts"))
    }
}

/// How a proof is kept from the user's files on this machine.
#[derive(Debug)]
pub enum Isolation {
    Mounted,
    /// With the reason.
    CopyAlone(String),
}

/// Finds out by running a check that does nothing. `program` is crew.
pub fn on_this_machine(program: &Path) -> anyhow::Result<Isolation> {
    let (copy, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mounting = Mounting::of(copy.path(), [project.path().to_owned()].iter());
    let found = match mounting {
        Some(_) => Isolation::Mounted,
        None => Isolation::CopyAlone(format!("{TURNED_OFF_BY} is set")),
    };
    let order =
        CheckOrder { script: "true".into(), folder: copy.path().into(), mounting, timeout: Duration::from_secs(10) };
    match runner::start(program, &order, &BTreeMap::from_iter(std::env::vars_os()), &Bench::default()) {
        Ok(_) => Ok(found),
        Err(RunnerFault::NoMount(reason)) => Ok(Isolation::CopyAlone(reason)),
        Err(fault) => Err(fault.into()),
    }
}
