//! One run: its journal, its settings, its session, the lead's pane, and the server and socket that outlive a terminal.

pub mod config;
pub mod control;
pub mod hosts;
pub mod journal;
pub mod notifying;
pub mod pane;
pub mod restoring;
pub mod scene;
pub(crate) mod server;
pub(crate) mod session;
pub(crate) mod setup;
