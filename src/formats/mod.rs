//! Readers for what agent teams write: QA reports, and the files under `.team/` and `.squad/`.
//!
//! Text in, values out: no I/O, no clock, and nothing from the rest of the crate. Models fill in the templates, so
//! every reader accepts drift in form. None guesses at meaning: what is ambiguous comes back as unknown.

pub mod board;
pub mod brief;
pub mod config;
pub mod consensus;
pub mod criteria;
pub mod file_list;
pub mod filing;
pub mod front_matter;
pub mod goal_list;
pub mod layout;
pub mod reformatting;
pub mod report;
pub mod results;
pub mod review;
pub mod shell;
pub mod sprint;
pub mod text;
pub mod wording;

mod markdown;
mod paths;
mod task;

#[cfg(test)]
mod tests;
