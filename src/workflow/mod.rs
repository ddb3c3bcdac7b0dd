//! Readers for what agent teams write: QA reports, and the files under `.team/` and `.squad/`.

pub mod board;
pub mod brief;
pub mod config;
pub mod consensus;
pub mod layout;
pub mod report;
pub mod review;
pub mod shell;
pub mod sprint;
