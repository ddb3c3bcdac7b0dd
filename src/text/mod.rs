//! Text for people: made safe to show, cut to size, and numbers as they are read.

mod figures;
mod safe;

pub use figures::{count, elapsed, plural};
pub use safe::{clip, one_line, visible};
