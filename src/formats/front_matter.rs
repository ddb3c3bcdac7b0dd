//! The YAML at the top of a Markdown file, as keys with their text.

use yaml_rust2::YamlLoader;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::text;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    pub line: usize,
    pub key: String,
    pub value: SettingValue,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SettingValue {
    /// Empty for YAML's nulls.
    Text(String),
    List(Vec<String>),
    /// A mapping, or a list of more than text.
    Nested,
}

/// The top-level entries that have one of these keys. A file that names none of them has no settings, whatever it is.
pub fn settings(file: &str, keys: &[&str]) -> Result<Vec<Setting>, LineError> {
    let lines: Vec<&str> = file.lines().collect();
    let names_key = |line: &&str| keys.contains(&key_of(line.split([':', '=']).next().unwrap_or(line)).as_str());
    let (skipped, lines) = between_fences(&lines, names_key);
    if !lines.iter().any(names_key) {
        return Ok(Vec::new());
    }
    // Empty lines keep the parser's line numbers those of the file.
    let mut yaml = "\n".repeat(skipped);
    for (line, content) in (skipped + 1..).zip(lines) {
        if names_key(content) && !content.starts_with([' ', '\t', '#']) && !content.contains(':') {
            return Err(LineError { line, cause: format!("expected `key: value`, found `{}`", content.trim()) });
        }
        yaml += &as_yaml(content);
        yaml.push('\n');
    }
    let mut settings = entries(&yaml)?;
    settings.retain(|setting| keys.contains(&setting.key.as_str()));
    Ok(settings)
}

fn key_of(label: &str) -> String {
    text::key(label).replace(' ', "_")
}

/// The front matter, and how many lines come before it. What follows it is prose, which may mention keys.
fn between_fences<'a>(lines: &'a [&'a str], names_key: impl Fn(&&str) -> bool) -> (usize, &'a [&'a str]) {
    let mut blocks = lines.split(|line| line.trim() == "---" || line.starts_with("```"));
    let above = blocks.next().unwrap_or_default();
    match blocks.next() {
        Some(block) if !above.iter().any(names_key) => (above.len() + 1, block),
        _ => (0, above),
    }
}

/// Commands and globs are often written bare where YAML wants quotes, as in `*.golden` or `! grep -r TODO`.
/// Such a value is put in quotes, so that it means what it says.
fn as_yaml(line: &str) -> String {
    if let Some(item) = line.trim_start().strip_prefix("- ").filter(|item| item.starts_with('*') && !item.contains(':'))
    {
        return line.replace(item, &quoted(item));
    }
    let Some((key, value)) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '#'])) else {
        return line.into();
    };
    // In `**check:** make`, the stars after the colon end the label.
    let value = if key.matches("**").count() == 1 { value.trim_start_matches("**") } else { value };
    let (key, value) = (key_of(key), value.trim());
    let entry = format!("{key}: {value}");
    let goes_on = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value.matches(quote).count() % 2 == 1,
        Some('[') => !value.contains(']'),
        Some('{') => !value.contains('}'),
        _ => false,
    };
    if key.is_empty() || line.starts_with('-') && !line.contains("**") {
        return line.into();
    }
    if goes_on || !value.starts_with(['!', '&', '“', '‘']) && YamlLoader::load_from_str(&entry).is_ok() {
        return entry;
    }
    format!("{key}: {}", quoted(value))
}

fn quoted(bare: &str) -> String {
    let bare = bare.split(" #").next().unwrap_or(bare).trim_end();
    let bare = text::whole_span(bare).unwrap_or(bare).trim_matches(['“', '”', '‘', '’']);
    format!("'{}'", bare.replace('\'', "''"))
}

/// The parser's events keep each scalar as it was written, and its line. Loading the document would lose both.
fn entries(yaml: &str) -> Result<Vec<Setting>, LineError> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut settings, mut key, mut value, mut depth) = (Vec::new(), None, SettingValue::Nested, 0);
    loop {
        let (event, place) = parser.next_token().map_err(|error| LineError {
            line: error.marker().line(),
            cause: format!("this is not YAML ({})", error.info()),
        })?;
        match (event, depth) {
            (Event::StreamEnd, _) => return Ok(settings),
            (Event::Scalar(..) | Event::SequenceStart(..), 0) => {
                return Err(LineError { line: place.line(), cause: "expected `key: value`".into() });
            }
            (Event::Scalar(text, ..), 1) if key.is_none() => {
                key = Some((place.line(), key_of(&text)));
                continue;
            }
            (Event::Scalar(text, TScalarStyle::Plain, ..), 1) if matches!(text.as_str(), "~" | "null") => {
                value = SettingValue::Text(String::new());
            }
            (Event::Scalar(text, ..), 1) => value = SettingValue::Text(text.trim().into()),
            (Event::Scalar(text, ..), _) => {
                if let SettingValue::List(items) = &mut value {
                    items.push(text.trim().into());
                }
            }
            (Event::SequenceStart(..), 1) => (value, depth) = (SettingValue::List(Vec::new()), 2),
            (Event::SequenceStart(..) | Event::MappingStart(..), _) => {
                (value, depth) = (SettingValue::Nested, depth + 1)
            }
            (Event::SequenceEnd | Event::MappingEnd, _) => depth -= 1,
            (Event::Alias(_), _) => value = SettingValue::Nested,
            _ => {}
        }
        if depth == 1
            && let Some((line, key)) = key.take()
        {
            settings.push(Setting { line, key, value: value.clone() });
        }
    }
}
