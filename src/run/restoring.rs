//! What it takes to bring a run back after a reboot or a `kill -9`, and the bringing back.
//!
//! A run has a note of how it was started for as long as nobody has ended it. So one that has the note and is not live
//! was cut off. It comes back under its own id, and goes on with its own journal.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::base::files::replace_file;
use crate::base::log::OrLog;
use crate::base::processes::command_line;
use crate::base::text::one_line;
use crate::claude::Home;
use crate::claude::arguments::restoring::{in_mode, in_worktree};
use crate::claude::arguments::resuming;
use crate::claude::follower::running_sessions;
use crate::claude::installation::{INSIDE_CREW, OWN_RUN};
use crate::model::{Agent, AgentId};
use crate::run::journal::{Run, Store};
use crate::run::setup::OWN_GOAL;

/// The hidden option with which `crew --detach` goes on with a run instead of beginning one.
pub const OPTION: &str = "--restoring";
/// These say where things are, and are no secrets. So do crew's own.
const KEPT_VARIABLES: [&str; 10] = [
    "PATH",
    "SHELL",
    "LANG",
    "VIRTUAL_ENV",
    "PYTHONPATH",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_TARGET_DIR",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_TASK_LIST_ID",
    "ANTHROPIC_MODEL",
];
/// A run that had one must have it again, or it would go on at another account or another service.
const ACCESS_VARIABLES: [&str; 7] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];
/// How the variables begin that belong to a login or to crew. A run gets these although it didn't have them.
const LOGIN_VARIABLES: [&str; 6] = ["SSH_", "XDG_", "DBUS_", "DISPLAY", "WAYLAND_", "CREW_"];
const SECRET_WORDS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "COOKIE"];
const SHORTEST_SECRET: usize = 6;
/// No argument can hold this, so it can stand on both sides of a variable's name.
const GAP: char = '\0';
/// A Claude Code whose crew was killed a moment ago takes this long to notice.
const LEAD_EXITS_WITHIN: Duration = Duration::from_secs(8);

type Environment = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("it was not cut off, so it stays ended; `crew --resume` takes up its conversation")]
    Ended,
    #[error("it was cut off before its first prompt, so there is nothing to go on with")]
    NoConversation,
    #[error("its folder {} has gone", .0.display())]
    FolderGone(PathBuf),
    #[error("it was started with {0} set, which crew does not store; set that, and restore it again")]
    Unset(String),
    #[error("its conversation is open in another Claude Code, process {0}")]
    OpenElsewhere(i32),
    #[error("its record can't be read: {0:#}")]
    Unreadable(anyhow::Error),
    #[error("{0}")]
    NotStarted(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Restoration {
    Restored,
    WasLive,
}

/// How a run or a backlog was started.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StartNote {
    folder: PathBuf,
    /// crew's and Claude Code's. Where one held a secret from the environment, the variable's name stands.
    options: Vec<String>,
    variables: Environment,
    /// Of all the variables that were set.
    names: BTreeSet<String>,
}

fn own_environment() -> Environment {
    let text =
        |(name, value): (std::ffi::OsString, std::ffi::OsString)| name.into_string().ok().zip(value.into_string().ok());
    std::env::vars_os().filter_map(text).filter(|(_, value)| !value.is_empty()).collect()
}

fn is_secret(name: &str, value: &str) -> bool {
    let has_password = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    value.len() >= SHORTEST_SECRET
        && (has_password || SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)))
}

impl StartNote {
    /// `options` are those to give again when resuming.
    pub fn of_this_process(folder: &Path, options: &[String]) -> Self {
        Self::new(folder, options, &own_environment())
    }

    fn new(folder: &Path, options: &[String], environment: &Environment) -> Self {
        let mut secrets: Vec<_> = environment.iter().filter(|(name, value)| is_secret(name, value)).collect();
        // One secret can be part of another.
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let without_secrets = |option: &String| {
            secrets.iter().fold(option.clone(), |option, (name, value)| {
                let parts = option.split(GAP).enumerate().map(|(nth, part)| match nth % 2 {
                    0 => part.replace(*value, &format!("{GAP}{name}{GAP}")),
                    _ => part.into(),
                });
                parts.collect::<Vec<_>>().join(&GAP.to_string())
            })
        };
        let mut variables = environment.clone();
        variables.retain(|name, value| {
            let is_crews = name.starts_with("CREW_") && ![INSIDE_CREW, OWN_RUN].contains(&name.as_str());
            (is_crews || KEPT_VARIABLES.contains(&name.as_str())) && !is_secret(name, value)
        });
        Self {
            folder: folder.into(),
            options: options.iter().map(without_secrets).collect(),
            variables,
            names: environment.keys().cloned().collect(),
        }
    }

    /// The restoring shell may be another project's, so the process that goes on gets no variable that it didn't have.
    pub fn set_variables(&self, command: &mut Command) {
        let is_of_login = |name: &str| LOGIN_VARIABLES.iter().any(|start| name.starts_with(start));
        for name in own_environment().keys().filter(|name| !self.names.contains(*name) && !is_of_login(name)) {
            command.env_remove(name);
        }
        command.envs(&self.variables);
    }

    /// An error unless this process has access to the same service.
    pub fn check_access(&self) -> Result<(), RestoreError> {
        self.check_access_in(&own_environment())
    }

    fn check_access_in(&self, environment: &Environment) -> Result<(), RestoreError> {
        match ACCESS_VARIABLES.into_iter().find(|name| self.names.contains(*name) && !environment.contains_key(*name)) {
            Some(name) => Err(RestoreError::Unset(name.into())),
            None => Ok(()),
        }
    }

    /// The options, with their secrets from this environment.
    fn options_in(&self, environment: &Environment) -> Result<Vec<String>, RestoreError> {
        self.check_access_in(environment)?;
        let filled = |(nth, part): (usize, &str)| match nth % 2 {
            0 => Ok(part.to_owned()),
            _ => environment.get(part).cloned().ok_or_else(|| RestoreError::Unset(part.into())),
        };
        self.options.iter().map(|option| option.split(GAP).enumerate().map(filled).collect()).collect()
    }

    /// It has to outlast a loss of power.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let file = replace_file(path, &serde_json::to_vec(self)?)?;
        std::thread::spawn(move || file.sync_all().or_log("get a run's note onto the disk"));
        Ok(())
    }

    pub fn read(path: &Path) -> Result<Self, RestoreError> {
        let read = || Ok(serde_json::from_slice(&fs::read(path)?)?);
        read().map_err(RestoreError::Unreadable)
    }
}

impl Run {
    pub(super) fn start_note(&self) -> PathBuf {
        self.folder().join("restore.json")
    }

    /// Whether it stopped although nobody ended it.
    pub fn was_cut_off(&self) -> bool {
        self.is_unended() && !self.is_live()
    }

    pub(super) fn is_unended(&self) -> bool {
        self.has_own_folder() && self.start_note().exists()
    }

    /// From here on it is not restored.
    pub fn stay_ended(&self) -> io::Result<()> {
        match fs::remove_file(self.start_note()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Brings it back, detached. `program` is crew's own.
    pub fn restore(&self, program: &Path, home: &Home) -> Result<Restoration, RestoreError> {
        if self.is_live() {
            return Ok(Restoration::WasLive);
        }
        if !self.is_unended() {
            return Err(RestoreError::Ended);
        }
        let note = StartNote::read(&self.start_note())?;
        if !note.folder.is_dir() {
            return Err(RestoreError::FolderGone(note.folder));
        }
        let mut options = note.options_in(&own_environment())?;
        let team = self.team().map_err(RestoreError::Unreadable)?;
        let lead = team.agent(&AgentId::lead());
        if let Some(mode) = lead.and_then(Agent::permission_mode) {
            options = in_mode(&options, mode);
        }
        if let Some(folder) = lead.and_then(Agent::folder) {
            options = in_worktree(&options, folder);
        }
        let session =
            team.session().filter(|_| team.opening_request().is_some()).ok_or(RestoreError::NoConversation)?;
        let home = note.variables.get("CLAUDE_CONFIG_DIR").map_or(home.clone(), |folder| Home::at(Path::new(folder)));
        let started = self.wait_until_free(&home, session).and_then(|()| {
            let mut crew = Command::new(program);
            crew.args(["--detach", &format!("{OPTION}={}", self.id)]).args(resuming(&options, session));
            note.set_variables(&mut crew);
            crew.current_dir(&note.folder).env("PWD", &note.folder).stdin(Stdio::null());
            let output =
                crew.output().map_err(|error| RestoreError::NotStarted(format!("crew can't be started: {error}")))?;
            let said = String::from_utf8_lossy(&output.stderr);
            let reason = one_line(said.lines().last().unwrap_or_default().trim_start_matches("crew: "));
            if output.status.success() { Ok(Restoration::Restored) } else { Err(RestoreError::NotStarted(reason)) }
        });
        // Of two that restore it at once, one is too late.
        started.or_else(|error| if self.is_live() { Ok(Restoration::WasLive) } else { Err(error) })
    }

    fn wait_until_free(&self, home: &Home, session: &str) -> Result<(), RestoreError> {
        let began = Instant::now();
        // After a reboot, the id in an old session file can be any process's.
        let is_claude = |process: i32| command_line(process).is_some_and(|line| line.contains("claude"));
        while let Some(other) =
            running_sessions(home).iter().find(|other| other.session_id == session && is_claude(other.pid))
        {
            if began.elapsed() > LEAD_EXITS_WITHIN || self.is_live() {
                return Err(RestoreError::OpenElsewhere(other.pid));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

impl Store {
    /// The runs that can be restored, oldest first, less those that a backlog looks after. One that can't be read is
    /// among them, so that it doesn't go unseen.
    pub fn cut_off(&self) -> Vec<Run> {
        let mut runs = self.runs();
        let is_a_goals =
            |run: &Run| StartNote::read(&run.start_note()).is_ok_and(|note| note.variables.contains_key(OWN_GOAL));
        let had_no_prompt = |run: &Run| run.summary().is_ok_and(|summary| summary.request.is_none());
        runs.retain(|run| run.was_cut_off() && !is_a_goals(run) && !had_no_prompt(run));
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(variables: &[(&str, &str)]) -> Environment {
        variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn a_note_has_no_secret_and_gets_each_back_from_the_environment() {
        let variables = [
            ("ANTHROPIC_API_KEY", "sk-hidden"),
            ("GITHUB_TOKEN", "hidden-too"),
            ("LONGER_SECRET", "hidden-too-long"),
            ("DATABASE_URL", "postgres://ann:hidden@db"),
            ("CREW_TOKEN", "hidden-of-crew"),
            ("PATH", "/opt/bin"),
        ];
        let options =
            ["--mcp-config", r#"{"a":"hidden-too hidden-too-long","b":"postgres://ann:hidden@db"}"#].map(String::from);
        let note = StartNote::new(Path::new("/shop"), &options, &environment(&variables));
        let stored = serde_json::to_string(&note).unwrap();
        assert!(!stored.contains("hidden") && stored.contains("/opt/bin"), "{stored}");
        assert_eq!(note.options_in(&environment(&variables)).unwrap(), options);

        for missing in ["ANTHROPIC_API_KEY", "GITHUB_TOKEN"] {
            let mut rest = environment(&variables);
            rest.remove(missing);
            assert!(matches!(note.options_in(&rest), Err(RestoreError::Unset(name)) if name == missing));
        }
    }
}
