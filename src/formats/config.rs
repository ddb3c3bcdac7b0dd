//! The team's settings: the front matter of `.team/config.md`.
//!
//! Unknown keys are left alone.

use super::front_matter::{self, LineError, Setting, SettingValue};
use super::{shell, text};

/// The settings come first, and what follows them may be of any length.
const READ_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TeamConfig {
    /// `ask`, `jira`, `notion` or `chat`.
    pub tracker: String,
    /// `auto`, `fullstack` or `front-back`.
    pub dev_split: String,
    pub dev_model: String,
    pub dev_effort: String,
    pub qa_model: String,
    pub qa_effort: String,
    pub max_fix_rounds: u32,
    pub ui_url: Option<String>,
    /// Where the saved login is. Never to be read.
    pub ui_auth: Option<String>,
    /// The MCP server with which QA may drive a browser, besides those with the usual names.
    pub ui_browser: Option<String>,
    pub pr: bool,
    /// Makes a new worktree ready to work in. Empty if it is not set.
    pub setup: String,
    pub check: ProjectCheck,
}

/// How crew is to prove this project's work. What is empty is not set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProjectCheck {
    pub command: String,
    pub setup: String,
    pub tests: Vec<String>,
    pub borrow: Vec<String>,
    /// JUnit XML files that the check writes.
    pub results: Vec<String>,
    pub timeout_seconds: Option<u32>,
    pub probe_seconds: Option<u32>,
}

impl Default for TeamConfig {
    fn default() -> Self {
        Self {
            tracker: "chat".into(),
            dev_split: "auto".into(),
            dev_model: "sonnet".into(),
            dev_effort: "high".into(),
            qa_model: "opus".into(),
            qa_effort: "medium".into(),
            max_fix_rounds: 3,
            ui_url: None,
            ui_auth: None,
            ui_browser: None,
            pr: false,
            setup: String::new(),
            check: ProjectCheck::default(),
        }
    }
}

/// Reads the settings. A key that is missing or empty keeps its default.
pub fn read(text: &str) -> Result<TeamConfig, LineError> {
    let settings = front_matter::settings(&text::normalise(text::head(text, READ_BYTES)), &KEYS)?;
    let settings: Vec<_> = settings.iter().filter(|setting| setting.value != SettingValue::Text("".into())).collect();
    let mut config = TeamConfig::default();
    for Setting { line, key, value } in &settings {
        let error = |cause| LineError { line: *line, cause };
        if let Some(first) = settings.iter().find(|first| first.key == *key).filter(|first| first.value != *value) {
            return Err(error(format!("`{key}` is already set on line {}", first.line)));
        }
        config.set(key, value).map_err(|Expected(expected)| match value {
            SettingValue::Text(text) => error(format!("`{key}` must be {expected}, not `{text}`")),
            _ => error(format!("`{key}` must be {expected}")),
        })?;
    }
    Ok(config)
}

pub const KEYS: [&str; 19] = [
    "check",
    "check_setup",
    "check_tests",
    "check_borrow",
    "check_results",
    "check_timeout",
    "check_probe_seconds",
    "setup",
    "tracker",
    "dev_split",
    "dev_model",
    "dev_effort",
    "qa_model",
    "qa_effort",
    "max_fix_rounds",
    "ui_url",
    "ui_auth",
    "ui_browser",
    "pr",
];

/// What a value should have been.
struct Expected(String);

impl TeamConfig {
    /// Sets one of [`KEYS`].
    fn set(&mut self, key: &str, value: &SettingValue) -> Result<(), Expected> {
        const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];
        match key {
            "tracker" => self.tracker = one_of(value, &["ask", "jira", "notion", "chat"])?,
            "dev_split" => self.dev_split = one_of(value, &["auto", "fullstack", "front-back"])?,
            "dev_model" => self.dev_model = model(value)?,
            "dev_effort" => self.dev_effort = one_of(value, EFFORTS)?,
            "qa_model" => self.qa_model = model(value)?,
            "qa_effort" => self.qa_effort = one_of(value, EFFORTS)?,
            "max_fix_rounds" => self.max_fix_rounds = whole_number(value)?,
            "setup" => self.setup = command(value)?,
            "check" => self.check.command = command(value)?,
            "check_setup" => self.check.setup = command(value)?,
            "check_tests" => self.check.tests = paths(value)?,
            "check_borrow" => self.check.borrow = paths(value)?,
            "check_results" => self.check.results = paths(value)?,
            "check_timeout" => self.check.timeout_seconds = Some(whole_number(value)?),
            "check_probe_seconds" => self.check.probe_seconds = Some(whole_number(value)?),
            "ui_browser" => self.ui_browser = Some(server_name(value)?),
            "ui_url" => self.ui_url = Some(single(value)?.into()),
            "ui_auth" => self.ui_auth = Some(single(value)?.into()),
            _ => {
                self.pr = match single(value)?.to_lowercase().as_str() {
                    "on" | "true" | "yes" => true,
                    "off" | "false" | "no" => false,
                    _ => return Err(Expected("on or off".into())),
                }
            }
        }
        Ok(())
    }
}

fn single(value: &SettingValue) -> Result<&str, Expected> {
    match value {
        SettingValue::Text(text) => Ok(text),
        _ => Err(Expected("one value".into())),
    }
}

fn server_name(value: &SettingValue) -> Result<String, Expected> {
    let is_name = |name: &&str| name.chars().all(|char| char.is_ascii_alphanumeric() || "_-".contains(char));
    Some(single(value)?).filter(is_name).map(Into::into).ok_or(Expected("the name of an MCP server".into()))
}

fn whole_number(value: &SettingValue) -> Result<u32, Expected> {
    single(value)?.parse().map_err(|_| Expected("a whole number".into()))
}

/// Of several lines, or of a list, each must pass.
fn command(value: &SettingValue) -> Result<String, Expected> {
    match value {
        SettingValue::Text(script) => Ok(shell::stopping_at_failure(script)),
        SettingValue::List(commands) => Ok(shell::all_of(commands)),
        SettingValue::Nested => Err(Expected("a command, or a list of commands".into())),
    }
}

/// A list, or text with a comma or a new line between each two.
fn paths(value: &SettingValue) -> Result<Vec<String>, Expected> {
    let entries: Vec<&str> = match value {
        SettingValue::List(entries) => entries.iter().map(String::as_str).collect(),
        SettingValue::Text(text) => {
            // `*.{js,ts}` is one glob.
            let mut in_braces = false;
            let text = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
            let separates = |character| {
                in_braces = character == '{' || in_braces && character != '}';
                !in_braces && matches!(character, ',' | '\n')
            };
            text.split(separates).map(|entry| entry.trim().trim_matches(['"', '\'', '`'])).collect()
        }
        SettingValue::Nested => return Err(Expected("a list of paths".into())),
    };
    Ok(entries.iter().filter(|entry| !entry.is_empty()).map(|entry| entry.trim_start_matches("./").into()).collect())
}

fn one_of(value: &SettingValue, choices: &[&str]) -> Result<String, Expected> {
    let value = single(value)?.to_lowercase();
    if choices.contains(&value.as_str()) { Ok(value) } else { Err(Expected(format!("one of {}", choices.join(", ")))) }
}

/// An alias in any case, or a model's id as written.
fn model(value: &SettingValue) -> Result<String, Expected> {
    let value = single(value)?;
    if value.contains(char::is_whitespace) {
        return Err(Expected("a model's name".into()));
    }
    Ok(if value.chars().all(char::is_alphabetic) { value.to_lowercase() } else { value.to_owned() })
}
