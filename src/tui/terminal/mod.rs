//! The user's terminal: reading it, and drawing on it without ever waiting for it.

mod display;
mod editor;
mod keyboard;
mod painter;

pub use display::{Display, FromTerminal};
pub use editor::edit;
