//! Where Claude Code keeps its files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files::entries;
use crate::formats::layout::CLAUDE_WORKTREES;

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        let moved = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty());
        Ok(Self::at(&match moved {
            Some(folder) => std::path::absolute(folder)?,
            None => etcetera::home_dir()?.join(".claude"),
        }))
    }

    pub fn at(folder: &Path) -> Self {
        Self(folder.into())
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    pub fn local_program(&self) -> PathBuf {
        self.0.join("local/claude")
    }

    /// Where agents are meant to write plans and what they are to remember.
    pub fn notes(&self) -> [PathBuf; 3] {
        ["plans", "projects", "agent-memory"].map(|name| self.0.join(name))
    }

    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    pub fn teams(&self) -> PathBuf {
        self.0.join("teams")
    }

    pub fn tasks(&self, list: &str) -> PathBuf {
        self.0.join("tasks").join(list)
    }

    pub fn inbox(&self, team: &str, teammate: Option<&str>) -> PathBuf {
        let member = teammate.unwrap_or("team-lead");
        let safe: String =
            member.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect();
        self.teams().join(team).join("inboxes").join(safe + ".json")
    }

    pub fn projects(&self) -> PathBuf {
        self.0.join("projects")
    }

    /// The folders that hold the transcripts of `project`, and of the sessions that `--worktree` moved out of it.
    pub fn transcripts_with_worktrees(&self, project: &Path) -> Vec<PathBuf> {
        let own = self.transcripts(project);
        let worktrees = project.join(CLAUDE_WORKTREES);
        // A worktree that is gone is known only by the start of its folder's name. A very long name loses that.
        let start = format!("{}--claude-worktrees-", own.display());
        let mut folders = entries(&self.projects());
        let present: Vec<PathBuf> = entries(&worktrees).iter().map(|worktree| self.transcripts(worktree)).collect();
        folders.retain(|folder| {
            *folder == own || present.contains(folder) || folder.to_string_lossy().starts_with(&start)
        });
        folders
    }

    /// The folder of transcripts for sessions started in `project`.
    pub fn transcripts(&self, project: &Path) -> PathBuf {
        const LONGEST_NAME: usize = 200;
        // Claude Code works on JavaScript strings, where a character beyond the basic plane counts twice.
        let units: Vec<u16> = project.to_string_lossy().encode_utf16().collect();
        let plain = |unit: &u16| u8::try_from(*unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
        let name: String = units.iter().take(LONGEST_NAME).map(plain).collect();
        let projects = self.projects();
        // A longer name is cut and given a hash, which differs between builds of Claude Code.
        let hashed = || {
            let mut folders = projects.read_dir().ok()?.flatten();
            folders.find(|folder| folder.file_name().to_string_lossy().starts_with(&name)).map(|folder| folder.path())
        };
        (units.len() > LONGEST_NAME).then(hashed).flatten().unwrap_or_else(|| projects.join(&name))
    }
}
