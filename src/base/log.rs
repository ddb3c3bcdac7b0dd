//! What crew notes for a bug report.

use std::fmt::Display;

pub trait OrLog<T> {
    /// For a failure that crew can go on from, and that the user can do nothing about.
    /// `attempt` reads on from "couldn't".
    fn or_log(self, attempt: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, attempt: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("couldn't {attempt}: {error:#}")).ok()
    }
}
