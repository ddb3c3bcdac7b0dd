//! Text for people: made safe to show, cut to size, and numbers as they are read.

mod digest;
mod figures;
mod paths;
mod pieces;
mod safe;
mod secrets;

pub use digest::{blob_digest, digest, digest_of};
pub use figures::{count, elapsed, first_few, plural, size};
pub use paths::{move_paths, without_dots};
pub use pieces::pieces;
pub use safe::{bullets, clip, clip_words, one_line, quoted, visible};
pub use secrets::mask_secrets;
