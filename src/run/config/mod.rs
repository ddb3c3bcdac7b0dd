//! The user's settings, and where crew keeps its files.

mod fault;
mod salvage;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;
pub use fault::{Fault, SettingsError, nearest};
use serde::Deserialize;
use toml::Spanned;

use crate::base::files::read_text;
use crate::policy::rules::RuleModes;
use crate::run::hosts::Host;

const LARGEST_FILE: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Folders {
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl Folders {
    /// The XDG folders, on macOS too, as terminal programs have it.
    pub fn find() -> Result<Self> {
        let base = etcetera::choose_base_strategy()?;
        let state = base.state_dir().unwrap_or_else(|| base.data_dir());
        Ok(Self {
            config: base.config_dir().join("crew"),
            state: state.join("crew"),
            cache: base.cache_dir().join("crew"),
        })
    }

    pub fn themes(&self) -> PathBuf {
        self.config.join("themes")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn claude_versions(&self) -> PathBuf {
        self.cache.join("clients.json")
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<Spanned<String>>,
    pub ascii: bool,
    pub mouse: bool,
    pub scrollback: u16,
    pub teams: bool,
    pub workflows: bool,
    pub bridge: bool,
    pub hangup: Hangup,
    pub scripted_approvals: bool,
    pub leave: crate::model::Reserve,
    pub reports: Vec<Spanned<String>>,
    pub hosts: Vec<Host>,
    pub notify: Notify,
    pub runs: RunRetention,
    pub proof: crate::proof::ProofSettings,
    pub watchdog: crate::policy::watchdog::WatchdogSettings,
    pub rules: RuleModes,
    pub keys: BTreeMap<Spanned<String>, Keys>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub bell: bool,
    pub desktop: bool,
    pub title: bool,
    /// A shell command that gets each event as JSON on its standard input.
    pub command: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunRetention {
    pub keep: bool,
    /// Zero keeps them for ever.
    pub max_age_days: u16,
    /// How long a detached run may do nothing before it ends. Zero lets it wait for ever.
    pub idle_hours: f64,
}

/// What becomes of work in progress when its terminal goes away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hangup {
    Pause,
    Continue,
    End,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a key such as \"ctrl-g\", or a list of keys")]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            theme: None,
            ascii: false,
            mouse: true,
            scrollback: 5_000,
            teams: true,
            workflows: true,
            bridge: true,
            hangup: Hangup::Pause,
            scripted_approvals: false,
            leave: Default::default(),
            reports: Vec::new(),
            hosts: Vec::new(),
            notify: Notify::default(),
            runs: RunRetention::default(),
            proof: Default::default(),
            watchdog: Default::default(),
            rules: RuleModes::new(),
            keys: BTreeMap::new(),
        }
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self { bell: true, desktop: true, title: true, command: String::new() }
    }
}

impl Default for RunRetention {
    fn default() -> Self {
        Self { keep: true, max_age_days: 0, idle_hours: 24.0 }
    }
}

/// One of the user's TOML files.
#[derive(Debug, Clone)]
pub struct TomlFile {
    pub path: PathBuf,
    pub text: String,
}

impl TomlFile {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>, SettingsError> {
        match read_text(path, LARGEST_FILE) {
            Ok((text, _)) => Ok(Some(Self { path: path.into(), text })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(SettingsError::Unreadable { path: path.into(), cause }),
        }
    }

    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, SettingsError> {
        toml::from_str(&self.text).map_err(|error| self.explain(&error.into()))
    }

    /// The settings, and the faults of those that were left out.
    pub fn config(&self) -> Result<(Config, Vec<Fault>), SettingsError> {
        salvage::config(&self.text).map_err(|fault| self.explain(&fault))
    }

    /// Names the file and the line.
    pub fn explain(&self, fault: &Fault) -> SettingsError {
        let line = 1 + self.text.bytes().take(fault.offset).filter(|byte| *byte == b'\n').count();
        SettingsError::Wrong { path: self.path.clone(), line, message: fault.message.clone() }
    }
}
