//! Text for people: made safe to show, cut to size, and numbers as they are read.

mod figures;
mod safe;

pub use figures::{changed_lines, count, elapsed, plural};
pub use safe::{clip, clip_words, one_line, visible};
