//! A bug in one part of crew must not cost the user their running team.

use std::panic::{self, AssertUnwindSafe, Location};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use super::log::{OrLog, append_masked};

static LOG: OnceLock<PathBuf> = OnceLock::new();
/// In a debug build, all that this source file contains will panic. No input is known that would make it.
static SABOTAGED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("CREW_TEST_PANIC_IN").ok());

/// Sends panics to a file. On the terminal they would tear the screen, and be gone with the next frame.
pub fn log_panics_to(log: PathBuf) {
    let log = LOG.get_or_init(|| log);
    panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}");
        let line = format!("{} crew {} {panic}", chrono::Utc::now(), env!("CARGO_PKG_VERSION"));
        let folder = log.parent().unwrap_or(log);
        std::fs::create_dir_all(folder).and_then(|()| append_masked(log, &line)).or_log("note a panic");
    }));
}

/// Runs `work`, and turns a panic into a line for the user.
#[track_caller]
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let caller = Location::caller().file();
    let work = || {
        assert!(!cfg!(debug_assertions) || SABOTAGED.as_deref() != Some(caller), "a test asked for it");
        work()
    };
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let cause = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let log = LOG.get().map(|log| format!("; see {}", log.display())).unwrap_or_default();
        format!("a bug in crew: {}{log}", cause.unwrap_or("no cause given"))
    })
}
