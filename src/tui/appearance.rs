//! The settings that only a screen can make sense of: the theme and the keys.

use anyhow::Result;

use super::app::Keymap;
use super::theme::{Theme, ThemeError};
use crate::base::terminal::Window;
use crate::run::config::Fault;
use crate::run::setup::{self, Setup};

/// All of the user's settings, with the faults of these two among the rest. `theme` is from the command line, where a
/// wrong name is an error.
pub fn load_setup(theme: Option<&str>) -> Result<Setup> {
    let mut setup = setup::load(theme)?;
    for fault in Keymap::with(setup.config.keys.clone()).1 {
        setup.ignore(&fault);
    }
    if let Some(name) = &setup.config.theme
        && let Err(error) = Theme::load(name.get_ref(), &setup.folders.themes())
    {
        let fault = match error {
            ThemeError::Unknown(cause) => setup.explain(&Fault::at(name, cause)),
            ThemeError::InFile(error) => error.to_string(),
        };
        setup.faults.push(format!("{fault} (the defaults stand in)"));
    }
    if let Some(name) = theme {
        Theme::load(name, &setup.folders.themes())?;
    }
    Ok(setup)
}

/// The theme for that terminal. It fails only if its command line names a wrong one.
pub fn theme_for(setup: &Setup, window: &Window) -> Result<Theme, ThemeError> {
    let themes = setup.folders.themes();
    let configured = || Theme::load(setup.config.theme.as_ref()?.get_ref(), &themes).ok();
    let theme = match &window.theme {
        Some(name) => Theme::load(name, &themes)?,
        None if window.no_color => Theme::colorless(),
        None => configured().unwrap_or_else(|| Theme::built_in("default")),
    };
    Ok(Theme { ascii: setup.config.ascii, ..theme })
}
