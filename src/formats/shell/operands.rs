//! What a command's arguments name.

use std::path::{Path, PathBuf};

use super::script::ShellCommand;

/// The arguments that are neither options nor the value of one of `with_value`.
pub fn operands<'a>(arguments: &'a [String], with_value: &[&str]) -> Vec<&'a str> {
    let (mut operands, mut words) = (Vec::new(), arguments.iter().map(String::as_str));
    while let Some(word) = words.next() {
        if with_value.contains(&word) {
            words.next();
        } else if !word.starts_with('-') && !word.is_empty() {
            operands.push(word);
        }
    }
    operands
}

pub fn has_flag(word: &str, flag: char) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains(flag)
}

/// `None` if only running the line would tell.
pub fn located(command: &ShellCommand, path: &str) -> Option<PathBuf> {
    let plain = |path: &str| path.replace("${HOME}", "~").replace("$HOME", "~").replace("$PWD", ".");
    let (folder, path) = (plain(command.directory.as_deref().unwrap_or_default()), plain(path));
    let path = if path.starts_with('~') { path.into() } else { Path::new(&folder).join(path) };
    (!path.to_string_lossy().contains('$')).then_some(path)
}
