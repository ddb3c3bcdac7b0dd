//! crew: a terminal dashboard for supervising Claude Code agent teams.
//!
//! The folders are listed from the bottom up: each imports only from those before it. `docs/architecture.md` says more.

pub mod base;

pub mod formats;

pub mod model;

pub mod evidence;

pub mod policy;

pub mod claude;

pub mod worktree;

pub mod proof;

pub mod run;

pub mod backlog;

pub mod tui;

pub mod cli;
