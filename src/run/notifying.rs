//! The user's `notify.command`.

use serde_json::Value;

use crate::base::processes::{ProgramError, run_unseen};

/// Agents' words go to its argument and its input, and are never part of the command.
pub fn run_notify_command(command: &str, line: &str, event: &Value) -> Result<(), ProgramError> {
    run_unseen("sh", &["-c", command, "crew", line].map(AsRef::as_ref), &format!("{event}\n"))
}
