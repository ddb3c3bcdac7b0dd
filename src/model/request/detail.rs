//! What a call that waits for the user would do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::text::{first_few, one_line};
use crate::model::ToolCall;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    pub form: Form,
    /// A line on why, or on how it would run.
    pub note: String,
    pub text: String,
    /// Where it would run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

impl Detail {
    pub fn new(form: Form, note: String, text: String) -> Self {
        Self { form, note, text, folder: None, warnings: Vec::new() }
    }
}

/// Harm that a command would plainly do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// The uncommitted work in these files.
    Discards(Vec<PathBuf>),
    /// Files and folders that git ignores, and that no build makes again.
    DiscardsIgnored(Vec<PathBuf>),
    DropsCommits(Vec<DroppedCommit>),
    /// Each entry as `git stash list` gives it.
    DropsStash(Vec<String>),
    /// This `.git` folder.
    DeletesHistory(PathBuf),
    /// git could not say what would be lost.
    Unforeseen,
    DeletesOutside(Vec<PathBuf>),
    ForcesPush,
    RunsDownload,
    LeavesSandbox,
}

/// A commit that is on no branch, or is about to be.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DroppedCommit {
    pub id: String,
    pub subject: String,
}

impl DroppedCommit {
    pub fn list(commits: &[Self]) -> String {
        const NAMED: usize = 5;
        let named: Vec<String> = commits.iter().map(|commit| format!("{} “{}”", commit.id, commit.subject)).collect();
        one_line(&first_few(&named, NAMED, ", "))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Command,
    Diff,
    Fields,
    /// Too large to show whole, so crew will not approve it.
    Clipped,
}

impl ToolCall {
    /// What asking permission for it comes to, in words that read on from the agent's name.
    pub fn as_request(&self) -> String {
        match self.tool.as_str() {
            "Bash" => format!("asks to run {}", self.subject),
            "Edit" | "MultiEdit" | "NotebookEdit" => format!("asks to edit {}", self.subject),
            "Write" => format!("asks to write {}", self.subject),
            "Read" => format!("asks to read {}", self.subject),
            tool => format!("asks to use {tool} {}", self.subject),
        }
    }
}
