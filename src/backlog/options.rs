//! Works out a backlog's options from what the user typed, the options that it had, and the project's settings.

use std::path::Path;

use anyhow::{Context, Result};

use super::machine::{ApprovedCommand, Backlog, BacklogBudget, BacklogOptions};
use crate::formats::config::{self, TeamConfig};
use crate::model::{Check, Reserve, Usd};
use crate::worktree::documents::read_team_config;
use crate::worktree::linked::GitCommand;

pub(super) const SETTINGS: &str = ".team/config.md";

/// What is `None` stays as it was.
#[derive(Debug, Clone, Default)]
pub struct StartRequest {
    pub jobs: Option<usize>,
    pub check: Option<String>,
    pub setup: Option<String>,
    pub land: Option<bool>,
    pub budget: Option<Usd>,
    pub leave: Option<Reserve>,
    pub configured_leave: Reserve,
    pub claude_arguments: Option<Vec<String>>,
}

/// A command from the project's settings, which runs only with the user's word.
#[derive(Debug, Clone, PartialEq)]
pub struct UnapprovedCommand {
    /// Its key in the settings.
    pub setting: &'static str,
    pub line: String,
}

impl StartRequest {
    /// `folder` is where it was typed, below the root, and `approved` are the checks that the user has allowed there.
    pub fn options(
        self,
        backlog: &Backlog,
        folder: &Path,
        approved: &[Check],
    ) -> Result<(BacklogOptions, Vec<UnapprovedCommand>)> {
        let old = &backlog.options;
        let keeps_folder = self.check.is_none() && self.setup.is_none() && *old != BacklogOptions::default();
        let folder = if keeps_folder { &old.folder } else { folder };
        let target = backlog.goals.iter().find(|goal| !goal.is_closed()).map(|goal| goal.target.as_str());
        let project = project_settings(&backlog.checkout, folder, target)?;
        let choose = |typed: Option<String>, old: &ApprovedCommand, configured: &str| match typed {
            Some(line) => ApprovedCommand { line: line.trim().into(), was_typed: true },
            None if old.was_typed => old.clone(),
            None => ApprovedCommand { line: configured.into(), was_typed: false },
        };
        let options = BacklogOptions {
            jobs: self.jobs.unwrap_or(old.jobs),
            // The user let work land on the strength of a check, and not of whichever is named next.
            land: self.land.unwrap_or(old.land && self.check.is_none()),
            check: choose(self.check, &old.check, &project.check.command),
            setup: choose(self.setup, &old.setup, &project.setup),
            check_setup: project.check.setup,
            folder: folder.into(),
            budget: self.budget.map(|limit| BacklogBudget { limit, first_goal: backlog.first_of_batch }).or(old.budget),
            leave: self.leave.unwrap_or(if old.was_leave_typed { old.leave } else { self.configured_leave }),
            was_leave_typed: self.leave.is_some() || old.was_leave_typed,
            max_fix_rounds: project.max_fix_rounds,
            claude_arguments: self.claude_arguments.unwrap_or_else(|| old.claude_arguments.clone()),
        };
        let is_allowed = |line: &str| approved.iter().any(|check| check.runs(line));
        let commands = [
            ("check", &options.check.line, &old.check.line, options.check.was_typed),
            ("setup", &options.setup.line, &old.setup.line, options.setup.was_typed),
            (
                "check_setup",
                &options.check_setup,
                &old.check_setup,
                options.check_setup == options.setup.line && options.setup.was_typed,
            ),
        ];
        let mut unapproved = Vec::new();
        for (setting, line, old_line, was_typed) in commands {
            if !(was_typed || line.is_empty() || line == old_line || is_allowed(line)) {
                unapproved.push(UnapprovedCommand { setting, line: line.clone() });
            }
        }
        Ok((options, unapproved))
    }
}

/// From the user's own checkout or, if that has none, from the target. Never from a goal's worktree.
pub(super) fn project_settings(checkout: &Path, folder: &Path, target: Option<&str>) -> Result<TeamConfig> {
    let file = folder.join(SETTINGS);
    let committed = |target| {
        GitCommand::new(checkout, &["cat-file", "blob", &format!("refs/heads/{target}:{}", file.display())]).text().ok()
    };
    match target.filter(|_| !checkout.join(&file).exists()).and_then(committed) {
        Some(text) => config::read(&text).context(SETTINGS),
        None => read_team_config(&checkout.join(folder)),
    }
}
