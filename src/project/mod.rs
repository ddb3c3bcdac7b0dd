//! Follows the user's project: its workflow files, and the content of its working tree. It only ever reads.

pub mod documents;
pub mod git;
pub mod picture;
pub mod tree;
pub mod warnings;
