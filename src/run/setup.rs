//! Reads the user's settings. One that can't be read is named, and its default stands in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};

use crate::base::terminal::Window;
use crate::claude::installation::OWN_RUN;
use crate::claude::{Home, Prices};
use crate::proof::approvals::Approvals;
use crate::run::config::{Config, Fault, Folders, TomlFile};
use crate::run::journal::{Run, Store};
use crate::tui::app::Keymap;
use crate::tui::theme::Theme;
use crate::worktree::documents::{Documents, report_glob};

/// The user's settings, with the defaults in place of any that could not be read.
#[derive(Debug, Clone)]
pub struct Setup {
    pub folders: Folders,
    pub home: Home,
    pub project: PathBuf,
    pub config: Config,
    pub theme: Theme,
    /// The one that the config names, whatever this terminal and command line ask for.
    configured_theme: Theme,
    pub keymap: Keymap,
    pub prices: Prices,
    pub reports: Vec<globset::Glob>,
    /// What could not be read, each with its file and line.
    pub faults: Vec<String>,
}

/// `theme` is from the command line, where a wrong name is an error.
pub fn load(theme: Option<&str>) -> Result<Setup> {
    let (folders, home) = (Folders::find()?, Home::find()?);
    let project = std::env::current_dir().context("can't tell which folder this is")?;
    let mut faults = Vec::new();
    let source = or_default(TomlFile::read(&folders.config_file()), &mut faults);
    let read = source.as_ref().map_or_else(|| Ok(Default::default()), TomlFile::config);
    let (config, mut left_out) =
        read.map_err(|fault| faults.push(format!("{fault} (the whole file is ignored)"))).unwrap_or_default();
    let explain = |fault: Fault| source.as_ref().map_or(fault.message.clone(), |source| source.explain(&fault));

    let (keymap, bad_keys) = Keymap::with(config.keys.clone());
    left_out.extend(bad_keys);
    let globs = config.reports.iter().filter_map(|pattern| {
        report_glob(pattern.get_ref()).map_err(|cause| left_out.push(Fault::at(pattern, cause))).ok()
    });
    let reports = globs.collect();
    faults.extend(left_out.into_iter().map(|fault| format!("{} (this is ignored)", explain(fault))));
    let prices = or_default(prices(&folders.config.join("prices.toml")), &mut faults);

    let themes = folders.config.join("themes");
    let configured = config.theme.as_ref().map(|name| {
        // A fault in a theme's own file has its place already.
        Theme::load(name.get_ref(), &themes)
            .map_err(|cause| if cause.starts_with("there is no") { explain(Fault::at(name, cause)) } else { cause })
    });
    let configured_theme =
        or_default(configured.transpose(), &mut faults).unwrap_or_else(|| Theme::built_in("default"));
    let mut setup = Setup {
        folders,
        home,
        project,
        config,
        theme: Theme::default(),
        configured_theme,
        keymap,
        prices,
        reports,
        faults,
    };
    setup.theme = setup.theme_for(theme, Window::here(None).no_color)?;
    Ok(setup)
}

fn or_default<T: Default>(read: Result<T, String>, faults: &mut Vec<String>) -> T {
    read.map_err(|fault| faults.push(format!("{fault} (the defaults stand in)"))).unwrap_or_default()
}

fn prices(path: &Path) -> Result<Prices, String> {
    let Some(source) = TomlFile::read(path)? else { return Ok(Prices::default()) };
    Prices::default().overridden(&source.text).map_err(|error| source.explain(&error.into()))
}

impl Setup {
    /// `named` is from a command line, where a wrong name is an error.
    pub fn theme_for(&self, named: Option<&str>, no_color: bool) -> Result<Theme> {
        let theme = match named {
            Some(name) => Theme::load(name, &self.folders.config.join("themes")).map_err(Error::msg)?,
            None if no_color => Theme::colorless(),
            None => self.configured_theme.clone(),
        };
        Ok(Theme { ascii: self.config.ascii, ..theme })
    }

    pub fn store(&self) -> Store {
        Store::new(&self.folders.state)
    }

    pub fn approvals(&self) -> Approvals {
        Approvals::new(&self.folders.state, &self.project)
    }

    pub fn documents(&self) -> Documents {
        Documents::new(&self.project, self.reports.clone())
    }

    /// The run of that name, else the one that this process is in, else this project's live or latest one.
    pub fn run(&self, named: Option<&str>) -> Result<Run> {
        match self.chosen_run(named) {
            Some(run) => run,
            None => self.store().current(&self.project),
        }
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
