//! Puts the plugin back when it is deleted, since Claude Code runs no hook of a plugin whose folder is missing.
//!
//! This happens in the lead's parent process, so that it doesn't depend on a server that may be stuck.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::PluginFiles;
use crate::base::files::{DELETING_ENDS_WITHIN, Depth, Watch, files_below, reclaim_private_folder};
use crate::base::log::OrLog;

/// Keeps the plugin as it is now, for as long as this process lives.
pub fn keep_in_place(folder: &Path) -> Result<()> {
    let mut files = Vec::new();
    for path in files_below(folder) {
        let text = fs::read_to_string(&path).with_context(|| format!("can't read {}", path.display()))?;
        files.push((path, text));
    }
    let folder = folder.to_owned();
    thread::spawn(move || keep(&PluginFiles(files), folder));
    Ok(())
}

fn keep(plugin: &PluginFiles, folder: PathBuf) {
    let (mut watch, _remote) = Watch::<()>::of_whole_files();
    watch.want(&folder, Depth::Changes);
    loop {
        watch.attach_now();
        if !plugin.is_whole() {
            // Hooks still run while the folder itself is there.
            let began = Instant::now();
            while folder.exists() && began.elapsed() < DELETING_ENDS_WITHIN {
                thread::sleep(Duration::from_millis(1));
            }
            // If this fails, the gate refuses every call, and the server's keeper says why.
            if reclaim_private_folder(folder.parent().unwrap_or(&folder)).is_ok() {
                plugin.write().or_log("put the plugin back");
            }
            watch.attach_now();
        }
        watch.next(true);
    }
}
