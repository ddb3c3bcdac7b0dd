//! The lead's pane: a process on a PTY, and the terminal emulator that it draws into.

mod emulator;
mod extras;
mod handler;
pub mod job;
mod mouse;
mod process;
mod running;
#[cfg(test)]
mod tests;
mod text;
mod view;

pub use emulator::{Emulator, Output};
pub use process::{Process, ProcessChange};
pub use running::Pane;
