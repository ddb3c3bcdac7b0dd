//! What any program needs: text, time, processes, and watching and tailing files.

pub mod event_loop;
pub mod fault;
pub mod files;
pub mod leash;
pub mod log;
pub mod parallel;
pub mod processes;
pub mod terminal;
pub mod text;
