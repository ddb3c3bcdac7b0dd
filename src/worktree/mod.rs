//! Follows the user's project: its workflow files, and the content of its working tree. Undo, shipping and a worktree's set-up write to it.

mod access;
mod attribution;
mod commits;
pub mod cut_off;
pub mod documents;
pub mod dropped;
pub mod foresight;
pub mod git;
pub mod git_version;
pub mod linked;
mod logs;
pub mod objects;
pub mod picture;
pub mod plain_check;
pub mod reflog;
pub mod restore;
pub mod review;
pub mod scanner;
pub mod shipping;
mod snapshots;
#[cfg(test)]
mod tests;
pub mod tracker;
pub mod tree;
pub mod writers;
