//! Changes an agent's mailbox the way Claude Code does, so that neither loses the other's.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::{SecondsFormat, Utc};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::base::files::replace_file;
use crate::base::log::OrLog;
use crate::model::frame_type;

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
                fs::remove_dir(&folder).or_log("remove a mailbox's stale lock");
            }
            std::thread::sleep(Duration::from_millis(3));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).or_log("unlock a mailbox");
    }
}

/// Blocks while another writer has the mailbox.
pub fn post(inbox: &Path, text: &str) -> Result<()> {
    let timestamp = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
    let entry =
        json!({ "from": "user", "text": text, "summary": "From the user", "timestamp": timestamp, "read": false });
    let entry = to_raw_value(&entry)?;
    rewrite(inbox, |entries| entries.push(entry))
}

/// A teammate that claims a task is sent word of that by itself. That would cost it a turn, and the lead another.
pub fn drop_own_assignments(inbox: &Path, member: &str) -> Result<()> {
    let is_own = |entry: &RawValue| {
        let entry: Value = serde_json::from_str(entry.get()).unwrap_or_default();
        entry["from"] == member && entry["text"].as_str().and_then(frame_type).as_deref() == Some("task_assignment")
    };
    rewrite(inbox, |entries| entries.retain(|entry| !is_own(entry)))
}

fn rewrite(inbox: &Path, change: impl FnOnce(&mut Vec<Box<RawValue>>)) -> Result<()> {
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
    change(&mut entries);
    replace_file(inbox, &serde_json::to_vec_pretty(&entries)?).context("can't write its mailbox")?;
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
