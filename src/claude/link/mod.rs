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
pub use holds::{SPARE_NOTE, write_holds};

/// How long Claude Code lets a hook run. A person may be away for that long.
pub const HOOK_TIMEOUT: Duration = Duration::from_secs(86_400);
/// Larger payloads have their long texts clipped by the hook.
pub const LARGEST_PAYLOAD: usize = 16 << 20;
