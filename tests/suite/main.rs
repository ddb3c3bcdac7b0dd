//! Every test of the real program, in one binary. `docs/testing.md` says how they work.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail it by panicking")]

mod abilities;
mod approvals;
mod backlog;
mod command_line;
mod control;
mod copying;
mod cost;
mod detaching;
mod escalations;
mod evidence;
mod false_alarms;
mod faults;
mod fuzz;
mod holds;
mod layout;
mod machines;
mod manual;
mod pane;
mod proofs;
mod proving;
mod recording;
mod reporting;
mod restoring;
mod review;
mod roster;
mod runs;
mod scripting;
mod stage;
mod story;
mod teams;
mod unattended;
mod upgrading;
mod usage;
mod views;
mod workflows;
