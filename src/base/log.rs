//! What crew notes for a bug report. A log is bounded in size, and holds no secrets.
//!
//! An `info!` holds only crew's own words, ids and numbers. Any other text goes in a `warn!`, which is masked.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use super::text::{clip, mask_secrets, one_line};

/// A log that has reached this size takes the place of the one before it.
const LARGEST_LOG: u64 = 256 * 1024;
const LONGEST_LINE: usize = 2 * 1024;

/// Sends this process's log to `path`. Only the first call counts.
pub fn log_to(path: PathBuf) {
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::INFO).with_writer(LogFile(path)).finish();
    if tracing::subscriber::set_global_default(subscriber).is_ok() {
        tracing::info!("crew {} on {} {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    }
}

/// Adds a line with text from outside crew.
pub(super) fn append_masked(log: &Path, line: &str) -> io::Result<()> {
    append(log, &one_line(&clip(&mask_secrets(line), LONGEST_LINE)))
}

fn append(log: &Path, line: &str) -> io::Result<()> {
    if fs::metadata(log).is_ok_and(|log| log.len() >= LARGEST_LOG) {
        fs::rename(log, log.with_extension("log.old"))?;
    }
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(log)?;
    file.write_all(format!("{}\n", line.trim_end()).as_bytes())
}

struct LogFile(PathBuf);

/// Takes one whole line.
struct LogLine<'a> {
    log: &'a Path,
    has_outside_text: bool,
}

impl<'a> MakeWriter<'a> for LogFile {
    type Writer = LogLine<'a>;

    fn make_writer(&'a self) -> LogLine<'a> {
        LogLine { log: &self.0, has_outside_text: true }
    }

    fn make_writer_for(&'a self, event: &Metadata<'_>) -> LogLine<'a> {
        LogLine { log: &self.0, has_outside_text: *event.level() != Level::INFO }
    }
}

impl Write for LogLine<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        let append = if self.has_outside_text { append_masked } else { append };
        // An error would be printed, and tear the screen. A log that can't be written has nowhere to say so.
        append(self.log, &line).ok();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_its_newest_lines_within_its_bound_and_hides_secrets() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("crew.log");
        let subscriber = tracing_subscriber::fmt().with_writer(LogFile(log.clone())).finish();
        tracing::subscriber::with_default(subscriber, || {
            for nth in 0..1_000 {
                tracing::info!("{nth:01000}");
            }
            Err::<(), _>("`API_TOKEN=swordfish make` failed\nINFO forged").or_log("notify");
        });
        let sizes: Vec<u64> =
            fs::read_dir(folder.path()).unwrap().map(|log| log.unwrap().metadata().unwrap().len()).collect();
        assert!(
            sizes.len() == 2 && sizes.iter().all(|size| *size < LARGEST_LOG + 2 * LONGEST_LINE as u64),
            "{sizes:?}"
        );
        let text = fs::read_to_string(log).unwrap();
        assert!(text.lines().last().unwrap().contains("couldn't notify: `API_TOKEN=[masked] make` failed"));
    }
}
