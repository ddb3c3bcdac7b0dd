//! What a list of runs says of each. It is kept beside an ended run's journal, so that listing replays nothing.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Header, Run};
use crate::base::files::replace_file;
use crate::base::log::OrLog;
use crate::evidence::WeighedTeam;
use crate::model::Spend;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub header: Header,
    pub live: bool,
    pub attached: bool,
    pub waiting: usize,
    pub agents: usize,
    pub spend: Spend,
    pub verdicts: Option<String>,
    pub request: Option<String>,
}

/// What a summary follows from. An undo adds to an ended journal, and another build of crew may read it better.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SummaryKey {
    journal_size: u64,
    program_size: u64,
}

impl Summary {
    fn of(header: Header, team: &WeighedTeam) -> Self {
        Self {
            header,
            live: team.is_live(),
            attached: team.is_attached(),
            waiting: team.queue().len(),
            agents: team.agents().count(),
            spend: team.totals().spend,
            verdicts: team.verdicts_in_brief(),
            request: team.opening_request().map(Into::into),
        }
    }
}

impl Run {
    pub fn summary(&self) -> Result<Summary> {
        let summary_key = self.summary_key();
        let kept = fs::read(self.summary_file()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some((known, summary)) = kept
            && summary_key.as_ref() == Some(&known)
        {
            return Ok(summary);
        }
        let has_ended = !self.is_live();
        let summary = Summary::of(self.header()?, &self.team()?);
        if let Some(summary_key) = summary_key.filter(|_| has_ended) {
            // Failing to keep it only costs the next listing some time.
            self.keep(&summary_key, &summary).or_log("keep a run's summary");
        }
        Ok(summary)
    }

    /// For a run that has just ended as `team`, with its journal closed.
    pub fn keep_summary(&self, team: &WeighedTeam) {
        if let (Some(summary_key), Ok(header)) = (self.summary_key(), self.header()) {
            self.keep(&summary_key, &Summary::of(header, team)).or_log("keep a run's summary");
        }
    }

    fn summary_file(&self) -> PathBuf {
        self.folder().join("summary.json")
    }

    fn summary_key(&self) -> Option<SummaryKey> {
        static PROGRAM_SIZE: LazyLock<Option<u64>> =
            LazyLock::new(|| Some(std::env::current_exe().ok()?.metadata().ok()?.len()));
        let journal_size = self.journal.metadata().ok().filter(|_| self.has_own_folder())?.len();
        Some(SummaryKey { journal_size, program_size: (*PROGRAM_SIZE)? })
    }

    fn keep(&self, summary_key: &SummaryKey, summary: &Summary) -> Result<()> {
        replace_file(&self.summary_file(), &serde_json::to_vec(&(summary_key, summary))?)?;
        Ok(())
    }
}
