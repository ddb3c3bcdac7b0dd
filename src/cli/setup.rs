//! Reads the user's settings. One that can't be read is named, and its default stands in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};

use crate::app::Keymap;
use crate::claude::{Home, Prices};
use crate::config::{Fault, Folders, Source};
use crate::journal::Run;
use crate::project::documents::report_glob;
use crate::runtime::Setup;
use crate::theme::Theme;

/// `theme` is from the command line, where a wrong name is an error.
pub fn load(theme: Option<&str>) -> Result<Setup> {
    let (folders, home) = (Folders::find()?, Home::find()?);
    let project = std::env::current_dir().context("can't tell which folder this is")?;
    let mut faults = Vec::new();
    let source = or_default(Source::read(&folders.config.join("config.toml")), &mut faults);
    let read = source.as_ref().map_or_else(|| Ok(Default::default()), Source::config);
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
    let theme = match (theme, or_default(configured.transpose(), &mut faults)) {
        (Some(name), _) => Theme::load(name, &themes).map_err(Error::msg)?,
        _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => Theme::colorless(),
        (None, configured) => configured.unwrap_or_else(|| Theme::built_in("default")),
    };
    let theme = Theme { ascii: config.ascii, ..theme };
    Ok(Setup { folders, home, project, config, theme, keymap, prices, reports, faults })
}

fn or_default<T: Default>(read: Result<T, String>, faults: &mut Vec<String>) -> T {
    read.map_err(|fault| faults.push(format!("{fault} (the defaults stand in)"))).unwrap_or_default()
}

fn prices(path: &Path) -> Result<Prices, String> {
    let Some(source) = Source::read(path)? else { return Ok(Prices::default()) };
    Prices::default().overridden(&source.text).map_err(|error| source.explain(&error.into()))
}

impl Setup {
    /// The run of that name, else this project's live or latest one.
    pub(super) fn run(&self, named: Option<&str>) -> Result<Run> {
        named.map_or_else(|| self.store().current(&self.project), |name| self.store().named(name))
    }

    /// The run that is named where a command also takes files. A file of that name comes first.
    pub(super) fn run_in_place_of(&self, paths: &[PathBuf]) -> Result<Option<Run>> {
        match paths {
            [name] if matches!(name.try_exists(), Ok(false)) => {
                let run = self.store().named(&name.to_string_lossy());
                run.map(Some).map_err(|error| anyhow!("there is no file or folder {}, and {error}", name.display()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn warn_of_faults(&self) {
        self.faults.iter().for_each(|fault| super::output::warn(fault));
    }
}
