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

/// A panic that was contained.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a bug in crew: {cause}{}", LOG.get().map(|log| format!("; see {}", log.display())).unwrap_or_default())]
pub struct Bug {
    cause: String,
}

/// Runs `work`, and turns a panic into an error.
#[track_caller]
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Bug> {
    let caller = Location::caller().file();
    let work = || {
        assert!(!cfg!(debug_assertions) || SABOTAGED.as_deref() != Some(caller), "a test asked for it");
        work()
    };
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let cause = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Bug { cause: cause.unwrap_or("no cause given").into() }
    })
}
