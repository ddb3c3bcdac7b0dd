//! What each of crew's loops is built from.

mod alarm;
mod signals;

use std::time::{Duration, Instant};

pub use alarm::Alarm;
use chrono::{DateTime, Utc};
pub use signals::{HUNG_UP, Signalled, Signals};

/// Runs one of crew's loops on this thread, and waits for nothing that it left behind.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    // A helper thread wakes once more to end, so it ends while the run is hardly idle yet.
    let executor = builder.enable_all().thread_keep_alive(Duration::from_secs(1)).build()?;
    let outcome = executor.block_on(work);
    executor.shutdown_background();
    outcome
}

/// A time of day as a deadline.
pub fn instant(at: DateTime<Utc>) -> Instant {
    Instant::now() + (at - Utc::now()).to_std().unwrap_or_default()
}
