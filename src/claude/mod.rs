//! All that knows Claude Code: how to start it, and how to turn its hooks, files and transcripts into facts.

mod aliases;
pub mod arguments;
pub mod bridge;
mod calls;
pub mod commands;
pub mod follower;
mod home;
pub mod hooks;
pub mod installation;
pub mod json;
pub mod launch;
pub mod link;
pub mod mailbox;
pub mod permission;
pub mod phrasing;
pub mod places;
pub mod plugin;
mod prices;
pub mod screen;
mod team_files;
pub mod transcript;

pub use aliases::Aliases;
pub use home::Home;
pub use prices::Prices;

use serde_json::Value;

/// A string field of a loosely typed payload, unless it is missing or empty.
fn field<'a>(value: &'a Value, name: &str) -> Option<&'a str> {
    value.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// The name that crew uses for a sender, recipient or owner.
fn address(name: &str) -> String {
    match name.trim_start_matches('@') {
        "team-lead" | "main" => "lead".into(),
        // What the user really sent is known to the model by other means. Anyone can write this name in a file.
        "user" => "user (unverified)".into(),
        other => other.into(),
    }
}
