//! Reads the user's settings. One that can't be read is named, and its default stands in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::claude::installation::OWN_RUN;
use crate::claude::{Home, Prices};
use crate::proof::approvals::Approvals;
use crate::run::config::{Config, Fault, Folders, SettingsError, TomlFile};
use crate::run::journal::{Run, Store};
use crate::worktree::documents::report_glob;

/// In the environment of a run that works on a goal of a backlog: the goal's id, and what [`OwnGoal`] holds.
pub const OWN_GOAL: &str = "CREW_GOAL";
pub const GOALS_SETUP: &str = "CREW_GOAL_SETUP";
pub const GOALS_TARGET: &str = "CREW_GOAL_TARGET";

/// The user's settings, with the defaults in place of any that could not be read.
#[derive(Debug, Clone)]
pub struct Setup {
    pub folders: Folders,
    pub home: Home,
    pub project: PathBuf,
    pub goal: Option<OwnGoal>,
    pub config: Config,
    config_file: Option<TomlFile>,
    /// The theme that the command line names.
    pub theme: Option<String>,
    pub prices: Prices,
    pub reports: Vec<globset::Glob>,
    /// What could not be read, each with its file and line.
    pub faults: Vec<String>,
}

/// The backlog's goal that a run works on. Nobody is there to ask, then.
#[derive(Debug, Clone)]
pub struct OwnGoal {
    /// The backlog's set-up command.
    pub setup: String,
    /// The branch that it is to land on.
    pub target: String,
}

pub fn load(theme: Option<&str>) -> Result<Setup> {
    let (folders, home) = (Folders::find()?, Home::find()?);
    let project = std::env::current_dir().context("can't tell which folder this is")?;
    let mut faults = Vec::new();
    let config_file = or_default(TomlFile::read(&folders.config_file()), &mut faults);
    let read = config_file.as_ref().map_or_else(|| Ok(Default::default()), TomlFile::config);
    let (mut config, mut left_out): (Config, _) =
        read.map_err(|fault| faults.push(format!("{fault} (the whole file is ignored)"))).unwrap_or_default();
    let variable = |name| std::env::var(name).unwrap_or_default();
    let goal =
        std::env::var_os(OWN_GOAL).map(|_| OwnGoal { setup: variable(GOALS_SETUP), target: variable(GOALS_TARGET) });
    // The backlog proves a goal itself, as the commit that would land.
    config.proof.automatic &= goal.is_none();
    let mut reports = Vec::new();
    for pattern in &config.reports {
        match report_glob(pattern.get_ref()) {
            Ok(glob) => reports.push(glob),
            Err(cause) => left_out.push(Fault::at(pattern, cause.to_string())),
        }
    }
    let prices = or_default(prices(&folders.config.join("prices.toml")), &mut faults);
    let theme = theme.map(str::to_owned);
    let mut setup = Setup { folders, home, project, goal, config, config_file, theme, prices, reports, faults };
    for fault in &left_out {
        setup.ignore(fault);
    }
    Ok(setup)
}

fn or_default<T: Default>(read: Result<T, SettingsError>, faults: &mut Vec<String>) -> T {
    read.map_err(|fault| faults.push(format!("{fault} (the defaults stand in)"))).unwrap_or_default()
}

fn prices(path: &Path) -> Result<Prices, SettingsError> {
    let Some(source) = TomlFile::read(path)? else { return Ok(Prices::default()) };
    Prices::default().overridden(&source.text).map_err(|error| source.explain(&error.into()))
}

impl Setup {
    /// A fault of the config file, with its line.
    pub fn explain(&self, fault: &Fault) -> String {
        self.config_file.as_ref().map_or(fault.message.clone(), |file| file.explain(fault).to_string())
    }

    /// Notes that a setting of the config file was left out.
    pub fn ignore(&mut self, fault: &Fault) {
        self.faults.push(format!("{} (this is ignored)", self.explain(fault)));
    }

    pub fn store(&self) -> Store {
        Store::new(&self.folders.state)
    }

    pub fn approvals(&self) -> Approvals {
        Approvals::new(&self.folders.state, &self.project)
    }

    /// The run of that name, else the one that this process is in, else this project's live or latest one.
    pub fn run(&self, named: Option<&str>) -> Result<Run> {
        self.chosen_run(named).unwrap_or_else(|| self.store().current(&self.project))
    }

    /// The run of that name, else the one that this process is in.
    pub fn chosen_run(&self, named: Option<&str>) -> Option<Result<Run>> {
        match (named, std::env::var(OWN_RUN)) {
            (Some(name), _) => Some(self.store().named(name)),
            (None, Ok(own)) if own.is_empty() => Some(Err(anyhow!("this run has no journal; `crew check` says why"))),
            (None, Ok(own)) => Some(self.store().named(&own)),
            (None, Err(_)) => None,
        }
    }

    /// The run that is named where a command also takes files. A file of that name comes first.
    pub fn run_in_place_of(&self, paths: &[PathBuf]) -> Result<Option<Run>> {
        match paths {
            [name] if matches!(name.try_exists(), Ok(false)) => {
                let run = self.store().named(&name.to_string_lossy());
                run.map(Some).map_err(|error| anyhow!("there is no file or folder {}, and {error}", name.display()))
            }
            _ => Ok(None),
        }
    }
}
