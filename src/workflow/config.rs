//! The team's settings: the front matter of `.team/config.md`.
//!
//! The settings are flat, so this reads `key: value` lines and not all of YAML. Unknown keys are left alone.

use std::fmt;

use super::text;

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
    pub pr: bool,
    pub check: ProjectCheck,
}

/// How crew is to prove this project's work. What is empty is not set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProjectCheck {
    pub command: String,
    pub setup: String,
    pub tests: Vec<String>,
    pub borrow: Vec<String>,
    pub timeout_seconds: Option<u32>,
}

impl Default for TeamConfig {
    fn default() -> Self {
        Self {
            tracker: "ask".into(),
            dev_split: "auto".into(),
            dev_model: "sonnet".into(),
            dev_effort: "high".into(),
            qa_model: "opus".into(),
            qa_effort: "medium".into(),
            max_fix_rounds: 3,
            ui_url: None,
            ui_auth: None,
            pr: false,
            check: ProjectCheck::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for ConfigError {}

/// Reads the settings. A key that is missing or empty keeps its default.
pub fn read(text: &str) -> Result<TeamConfig, ConfigError> {
    let text = text::normalise(text::head(text, READ_BYTES));
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let (settings, is_front_matter) = front_matter(&lines).map_or((&lines[..], false), |settings| (settings, true));

    let mut config = TeamConfig::default();
    let mut seen: Vec<(String, &str, usize)> = Vec::new();
    for &(line, content) in settings {
        let error = |cause| ConfigError { line, cause };
        let Some((key, value)) = setting(content) else {
            let is_yaml =
                content.trim().is_empty() || content.starts_with([' ', '\t', '#', '-']) || content.contains(':');
            let starts_with_key = content.split([' ', '=']).next().is_some_and(|word| KEYS.contains(&word));
            if is_front_matter && (starts_with_key || !is_yaml) {
                return Err(error(format!("expected `key: value`, found `{}`", content.trim())));
            }
            continue;
        };
        let value = scalar(value).map_err(error)?;
        match seen.iter().find(|(earlier, ..)| *earlier == key) {
            Some((_, earlier, _)) if *earlier == value => {}
            Some((.., first)) => return Err(error(format!("`{key}` is already set on line {first}"))),
            None if value.is_empty() => {}
            None => {
                config
                    .set(&key, value)
                    .map_err(|expected| error(format!("`{key}` must be {expected}, not `{value}`")))?;
                seen.push((key, value, line));
            }
        }
    }
    Ok(config)
}

const KEYS: [&str; 15] = [
    "check",
    "check_setup",
    "check_tests",
    "check_borrow",
    "check_timeout",
    "tracker",
    "dev_split",
    "dev_model",
    "dev_effort",
    "qa_model",
    "qa_effort",
    "max_fix_rounds",
    "ui_url",
    "ui_auth",
    "pr",
];

impl TeamConfig {
    /// Sets one of [`KEYS`], or says what its value should have been.
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];
        match key {
            "tracker" => self.tracker = one_of(value, &["ask", "jira", "notion", "chat"])?,
            "dev_split" => self.dev_split = one_of(value, &["auto", "fullstack", "front-back"])?,
            "dev_model" => self.dev_model = model(value)?,
            "dev_effort" => self.dev_effort = one_of(value, EFFORTS)?,
            "qa_model" => self.qa_model = model(value)?,
            "qa_effort" => self.qa_effort = one_of(value, EFFORTS)?,
            "max_fix_rounds" => self.max_fix_rounds = value.parse().map_err(|_| "a whole number")?,
            "check" => self.check.command = value.into(),
            "check_setup" => self.check.setup = value.into(),
            "check_tests" => self.check.tests = list(value),
            "check_borrow" => self.check.borrow = list(value),
            "check_timeout" => {
                self.check.timeout_seconds = Some(value.parse().map_err(|_| "a whole number of seconds")?)
            }
            "ui_url" => self.ui_url = Some(value.to_owned()),
            "ui_auth" => self.ui_auth = Some(value.to_owned()),
            _ => {
                self.pr = match value.to_lowercase().as_str() {
                    "on" | "true" | "yes" => true,
                    "off" | "false" | "no" => false,
                    _ => return Err("on or off".into()),
                }
            }
        }
        Ok(())
    }
}

/// The lines between the first pair of `---`, if they hold a setting. Below them is prose, which may mention keys.
fn front_matter<'a>(lines: &'a [(usize, &'a str)]) -> Option<&'a [(usize, &'a str)]> {
    let mut blocks = lines.split(|(_, line)| line.trim() == "---");
    let has_setting = |block: &&[(usize, &str)]| block.iter().any(|(_, line)| setting(line).is_some());
    let above = blocks.next()?;
    let opens_file = above.iter().all(|(_, line)| line.trim().is_empty());
    blocks.next().filter(|block| opens_file || !has_setting(&above) && has_setting(block))
}

/// A known key and its value as written.
fn setting(line: &str) -> Option<(String, &str)> {
    let (key, value) = line.split_once([':', '：']).filter(|_| !line.trim_start().starts_with('#'))?;
    let key = text::key(key).replace(' ', "_");
    KEYS.contains(&key.as_str()).then(|| (key, value.trim_start_matches('*').trim()))
}

/// A value without its quotes or its comment. YAML's nulls are empty.
fn scalar(value: &str) -> Result<&str, String> {
    for (open, close) in [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')] {
        if let Some(rest) = value.strip_prefix(open) {
            let inside = rest.split_once(close).map(|(inside, _)| inside.trim());
            return inside.ok_or_else(|| format!("the quote in `{value}` is never closed"));
        }
    }
    let starts_comment = |&(at, _): &(usize, &str)| at == 0 || value[..at].ends_with([' ', '\t']);
    let value = value.match_indices('#').find(starts_comment).map_or(value, |(at, _)| value[..at].trim_end());
    Ok(if matches!(value, "~" | "null") { "" } else { value })
}

/// `a, b`, with or without YAML's brackets and quotes.
fn list(value: &str) -> Vec<String> {
    let entries = value
        .trim_start_matches('[')
        .trim_end_matches(']')
        .split(',')
        .map(|entry| entry.trim().trim_matches(['"', '\'']));
    entries.filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
}

fn one_of(value: &str, choices: &[&str]) -> Result<String, String> {
    let value = value.to_lowercase();
    if choices.contains(&value.as_str()) { Ok(value) } else { Err(format!("one of {}", choices.join(", "))) }
}

/// An alias in any case, or a model's id as written.
fn model(value: &str) -> Result<String, String> {
    if value.contains(char::is_whitespace) {
        return Err("a model's name".into());
    }
    Ok(if value.chars().all(char::is_alphabetic) { value.to_lowercase() } else { value.to_owned() })
}
