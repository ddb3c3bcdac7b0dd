//! The socket between a running crew and the hooks and bridge inside Claude Code.
//!
//! Each connection opens with one line. After `hook PID LENGTH` comes the payload, and crew answers `done OUTPUT`, perhaps
//! after `wait` or `hold`. After `bridge`, lines flow both ways. Nothing that arrives here approves a request.
//!
//! A run that has lost its own copy of crew runs the installed one's hooks, so this protocol only grows.

mod door;
mod folder;
mod holds;
pub mod listener;
mod private;
pub mod relay;

use std::time::Duration;

pub use door::{Door, Doorway};
pub use folder::{Folder, point_ssh_agent};
pub use holds::{Holds, SPARE_NOTE};

/// How long Claude Code lets a hook run. A person may be away for that long.
pub const HOOK_TIMEOUT: Duration = Duration::from_secs(86_400);
/// Larger payloads have their long texts clipped by the hook.
pub const LARGEST_PAYLOAD: usize = 16 << 20;

/// What crew tells a hook.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    /// A person is deciding. If crew goes away, the hook decides nothing.
    Wait,
    /// The call must not run until crew says so. If crew goes away, the hook refuses it.
    Hold,
    /// What the hook is to print, if anything.
    Done(Option<serde_json::Value>),
}

impl Reply {
    fn line(&self) -> String {
        match self {
            Self::Wait => "wait\n".into(),
            Self::Hold => "hold\n".into(),
            Self::Done(None) => "done \n".into(),
            Self::Done(Some(output)) => format!("done {output}\n"),
        }
    }
}
