//! What the user has made of the changes: their comments, and the files that they have reviewed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{AgentId, Time, Version};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Comment {
    pub path: PathBuf,
    /// What the file held when the comment was made.
    pub version: Option<Version>,
    /// Its first and last line in that version, counted from 1. `None` for the whole file.
    pub lines: Option<(u32, u32)>,
    /// Those lines as the diff has them, signs included.
    pub quote: Vec<String>,
    /// The one agent that wrote them, if that is known.
    pub author: Option<AgentId>,
    pub text: String,
}

/// A version of a file that the user has read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reading {
    pub version: Option<Version>,
    /// They marked it as reviewed, and did not only comment on it.
    pub is_marked: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Remarks {
    comments: BTreeMap<String, Latest<Option<Comment>>>,
    readings: BTreeMap<PathBuf, Latest<Option<Reading>>>,
}

impl Remarks {
    pub(super) fn comment(&mut self, at: Time, id: &str, comment: Option<Comment>) {
        self.comments.entry(id.into()).or_default().set(at, comment);
    }

    pub(super) fn read(&mut self, at: Time, path: &Path, reading: Option<Reading>) {
        self.readings.entry(path.into()).or_default().set(at, reading);
    }

    /// Those that have not been sent, with their ids.
    pub fn comments(&self) -> impl Iterator<Item = (&str, &Comment)> {
        self.comments.iter().filter_map(|(id, comment)| Some((id.as_str(), comment.get()?.as_ref()?)))
    }

    pub fn last_reading(&self, path: &Path) -> Option<&Reading> {
        self.readings.get(path)?.get()?.as_ref()
    }
}
