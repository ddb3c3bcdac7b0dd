//! crew: a terminal dashboard for supervising Claude Code agent teams.
//!
//! `docs/architecture.md` maps these modules.

pub mod workflow;
