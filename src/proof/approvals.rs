//! The checks that the user has let crew run in a project for good. They are kept apart from it, so that a
//! repository can't approve its own.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::files::entries;
use crate::base::text::digest;
use crate::model::Check;

/// A folder with a file for each check.
#[derive(Debug, Clone)]
pub struct Approvals(PathBuf);

impl Approvals {
    pub fn new(state: &Path, project: &Path) -> Self {
        Self(state.join("checks").join(digest(&[project.as_os_str().as_bytes()])))
    }

    pub fn read(&self) -> Vec<Check> {
        entries(&self.0).iter().filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).collect()
    }

    pub fn add(&self, check: &Check) -> Result<()> {
        let text = serde_json::to_vec(check)?;
        let written = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.0.join(digest(&[&text])), &text));
        written.with_context(|| format!("can't write to {}", self.0.display()))
    }
}
