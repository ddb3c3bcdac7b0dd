//! What a command's arguments name.

use std::collections::HashMap;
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

/// Whether an option is given, by its long name or by its letter.
pub fn has_option(arguments: &[String], long: &str, short: char) -> bool {
    arguments.iter().any(|word| word.starts_with(long) || has_flag(word, short))
}

/// The value of an option that goes by one of these names.
pub fn value_of<'a>(arguments: &'a [String], names: &[&str]) -> Option<&'a str> {
    let joined = arguments.iter().filter_map(|word| word.split_once('=')).find(|(name, _)| names.contains(name));
    let apart = arguments.windows(2).find(|pair| names.contains(&pair[0].as_str()));
    joined.map(|(_, value)| value).or(apart.map(|pair| pair[1].as_str()))
}

/// `None` if only running the line would tell.
pub fn located(command: &ShellCommand, path: &str) -> Option<PathBuf> {
    let plain = |path: &str| {
        path.replace("${HOME}", "~")
            .replace("$HOME", "~")
            .replace("${PWD}", ".")
            .replace("$PWD", ".")
            .replace("$(pwd)", ".")
    };
    let (folder, path) = (plain(command.directory.as_deref().unwrap_or_default()), plain(path));
    let path = if path.starts_with('~') { path.into() } else { Path::new(&folder).join(path) };
    (!path.to_string_lossy().contains('$')).then_some(path)
}

/// What a line has set each of its variables to so far, or has it loop over.
#[derive(Default)]
pub struct ShellVariables(HashMap<String, Vec<String>>);

impl ShellVariables {
    pub fn learn_from(&mut self, command: &ShellCommand) {
        for (name, value) in command.invocation.assignments.iter().filter_map(|word| word.split_once('=')) {
            self.0.insert(name.into(), vec![value.into()]);
        }
        if let ("for", [name, _in, values @ ..]) = (command.invocation.program(), command.invocation.arguments()) {
            self.0.insert(name.clone(), values.into());
        }
    }

    /// The paths that a word of this command can stand for.
    pub fn paths(&self, command: &ShellCommand, word: &str) -> Vec<PathBuf> {
        match variable_in(word).and_then(|(before, name, after)| Some((before, self.0.get(name)?, after))) {
            Some((before, values, after)) => {
                values.iter().filter_map(|value| located(command, &format!("{before}{value}{after}"))).collect()
            }
            None => located(command, word).into_iter().collect(),
        }
    }
}

/// The name of a word's first variable, between what comes before it and after it.
fn variable_in(word: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = word.split_once('$')?;
    let (name, after) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => rest.split_at(rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(rest.len())),
    };
    Some((before, name, after))
}
