//! crew: a terminal dashboard for supervising Claude Code agent teams.
//!
//! `docs/architecture.md` maps these modules.

pub mod app;
pub mod claude;
pub mod cli;
pub mod config;
pub mod fault;
pub mod files;
pub mod journal;
pub mod link;
pub mod pane;
pub mod plugin;
mod processes;
pub mod project;
pub mod rules;
pub mod runtime;
pub mod supervisor;
pub mod team;
pub mod terminal;
pub mod text;
pub mod theme;
pub mod ui;
pub mod workflow;
