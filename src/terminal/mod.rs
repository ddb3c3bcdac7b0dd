//! The real terminal: reading its bytes, learning what it can do, and drawing on it without ever waiting for it.

mod display;
mod editor;
pub mod input;
mod keyboard;
mod modes;
mod painter;
mod traits;
mod tty;
mod window;

pub use display::{Display, FromTerminal};
pub use editor::edit;
pub use modes::InputModes;
pub use painter::Cursor;
pub use traits::{Traits, through_tmux};
pub use tty::{RawMode, Tty, is_in_background};
pub use window::Window;
