//! What is wrong in a settings file, and the likely mend.

use std::path::PathBuf;

use toml::Spanned;
use toml::de::DeTable;

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub offset: usize,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Wrong { path: PathBuf, line: usize, message: String },
}

impl Fault {
    pub fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Self {
        Self { offset: place.span().start, message: message.into() }
    }
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        let message = error.message().trim();
        // serde writes: unknown field `mous`, expected one of `theme`, `mouse`
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let message = match (message.split(' ').take(2).collect::<Vec<_>>().as_slice(), quoted.split_first()) {
            (["unknown", "field"], Some((given, known))) => {
                format!("there is no setting `{given}`; {}", nearest(given, known.iter().copied()))
            }
            (["unknown", "variant"], Some((given, known))) => {
                format!("`{given}` is not known here; {}", nearest(given, known.iter().copied()))
            }
            _ if message.ends_with("expected a boolean") => {
                message.replace("a boolean", "true or false, without quotes")
            }
            _ => message.replace("u16", "a whole number up to 65535").replace("f64", "a number"),
        };
        Self { offset: error.span().map_or(0, |span| span.start), message }
    }
}

/// A setting that was added at the end of the config file, and so stands in its last section.
pub(super) fn misplaced(file: &DeTable) -> Option<Fault> {
    const IN_NO_SECTION: &[&str] = &[
        "theme",
        "ascii",
        "mouse",
        "scrollback",
        "teams",
        "workflows",
        "bridge",
        "reports",
        "hosts",
        "leave",
        "hangup",
        "scripted_approvals",
    ];
    let mut names = file.values().filter_map(|value| value.get_ref().as_table()).flat_map(DeTable::keys);
    let name = names.find(|name| IN_NO_SECTION.contains(&name.get_ref().as_ref()))?;
    Some(Fault::at(name, format!("`{name}` belongs to no [section]; move it above the first one")))
}

/// The end of a complaint about a word: the known one that it resembles, or else all of them.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |word: &&str| (strsim::jaro_winkler(&given.to_lowercase(), word) * 1_000.0) as u32;
    match known.iter().copied().max_by_key(likeness).filter(|word| likeness(word) > 780) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("choose from {}", known.join(", ")),
    }
}
