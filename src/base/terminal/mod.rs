//! A terminal in itself: its descriptors, its modes, the bytes that it sends, and what it says that it can do.

pub mod input;
pub mod modes;
mod traits;
mod tty;
mod window;

use crossterm::cursor::SetCursorStyle;
use ratatui::layout::Position;

pub use modes::InputModes;
pub use traits::{Traits, through_tmux};
pub use tty::{RawMode, Tty, is_in_background};
pub use window::Window;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cursor {
    pub at: Position,
    pub style: SetCursorStyle,
    pub visible: bool,
}
