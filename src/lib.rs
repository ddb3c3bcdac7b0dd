//! crew: a terminal dashboard for supervising Claude Code agent teams.
//!
//! `docs/architecture.md` maps these modules.

pub mod app;
pub mod claude;
pub mod cli;
mod client;
pub mod config;
pub mod control;
mod event_loop;
pub mod fault;
pub mod files;
pub mod journal;
pub mod link;
pub mod pane;
pub mod plugin;
mod processes;
pub mod project;
pub mod proof;
pub mod review;
pub mod rules;
pub mod scene;
mod server;
mod session;
mod setup;
pub mod supervisor;
pub mod team;
pub mod teams;
pub mod terminal;
pub mod text;
pub mod theme;
pub mod ui;
mod viewer;
pub mod watchdog;
pub mod workflow;
