//! Adds an entry to an agent's mailbox the way Claude Code does, so that neither loses the other's.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::{SecondsFormat, Utc};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

/// Claude Code's own writers take a lock that is this old to be a dead writer's.
const STALE_LOCK: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(15);

/// A folder, because making one is atomic everywhere.
struct Lock(PathBuf);

impl Lock {
    fn take(file: &Path) -> Result<Self> {
        let (folder, started) = (file.with_added_extension("lock"), Instant::now());
        loop {
            match fs::create_dir(&folder) {
                Ok(()) => return Ok(Self(folder)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                Err(_) if started.elapsed() > PATIENCE => bail!("another program keeps it locked"),
                Err(_) => {}
            }
            let age = fs::metadata(&folder).ok().and_then(|lock| lock.modified().ok()?.elapsed().ok());
            if age > Some(STALE_LOCK) {
                let _ = fs::remove_dir(&folder);
            }
            std::thread::sleep(Duration::from_millis(3));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// Blocks while another writer has the mailbox.
pub fn post(inbox: &Path, text: &str) -> Result<()> {
    let folder = inbox.parent().context("a mailbox needs a folder")?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("the team has ended"),
        _ => {}
    }
    let _lock = Lock::take(inbox).context("can't lock its mailbox")?;
    // Others' entries are copied as they were written.
    let mut entries: Vec<Box<RawValue>> = match fs::read(inbox) {
        Ok(bytes) if bytes.is_empty() => Vec::new(),
        Ok(bytes) => serde_json::from_slice(&bytes).context("its mailbox is malformed, and was left as it is")?,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(error).context("can't read its mailbox"),
    };
    let timestamp = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
    let entry =
        json!({ "from": "user", "text": text, "summary": "From the user", "timestamp": timestamp, "read": false });
    entries.push(to_raw_value(&entry)?);
    let mut replacement = tempfile::NamedTempFile::new_in(folder)?;
    replacement.write_all(&serde_json::to_vec_pretty(&entries)?)?;
    replacement.persist(inbox).context("can't write its mailbox")?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_at_the_same_time_lose_nothing() {
        let team = tempfile::tempdir().unwrap();
        let inbox = team.path().join("inboxes/ann.json");
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let inbox = &inbox;
                scope.spawn(move || (0..10).for_each(|nth| post(inbox, &format!("{writer} {nth}")).unwrap()));
            }
        });
        assert_eq!(serde_json::from_slice::<Vec<serde_json::Value>>(&fs::read(&inbox).unwrap()).unwrap().len(), 40);
    }

    #[test]
    fn a_malformed_mailbox_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let inbox = folder.path().join("ann.json");
        fs::write(&inbox, "[{\"from\":").unwrap();
        assert!(post(&inbox, "hello").unwrap_err().to_string().contains("malformed"));
        assert_eq!(fs::read_to_string(&inbox).unwrap(), "[{\"from\":");
    }
}
