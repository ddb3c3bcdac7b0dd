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

/// Whether `sed`, `perl` or `awk` is told to change its files. Perl's `-M` and `-I` go on with a name.
pub fn edits_in_place(arguments: &[String]) -> bool {
    let is_in_place = |word: &str| has_flag(word, 'i') && !word.starts_with("-M") && !word.starts_with("-I");
    arguments.iter().any(|word| word.starts_with("--in-place") || is_in_place(word))
}

/// The files that such a program is given, without its script.
pub fn scripted_files(arguments: &[String]) -> Vec<&str> {
    const SCRIPT_OPTIONS: [&str; 8] = ["-e", "-f", "-pe", "-ne", "-pie", "-Ee", "--expression", "--file"];
    let gives_script =
        |word: &String| has_flag(word, 'e') || SCRIPT_OPTIONS.contains(&word.split('=').next().unwrap_or_default());
    let named = operands(arguments, &SCRIPT_OPTIONS);
    named.into_iter().skip(usize::from(!arguments.iter().any(gives_script))).collect()
}

/// What `cp`, `mv` or `install` is told to do.
pub struct Transfer<'a> {
    pub sources: Vec<&'a str>,
    pub destination: &'a str,
    /// Without this, the words don't tell.
    pub is_into_folder: bool,
}

impl<'a> Transfer<'a> {
    pub fn of(program: &str, arguments: &'a [String]) -> Option<Self> {
        let (mut sources, folder) = match program {
            "rsync" => (operands(arguments, &["-e", "--exclude"]), None),
            _ => (
                operands(arguments, &["-m", "-t", "--target-directory"]),
                value_of(arguments, &["-t", "--target-directory"]),
            ),
        };
        let destination = folder.or_else(|| sources.pop())?;
        let is_into_folder = folder.is_some() || sources.len() > 1 || destination.ends_with(['/', '.']);
        Some(Self { sources, destination, is_into_folder })
    }
}

/// A git command, read past git's own options.
pub struct GitWords<'a> {
    /// Where `-C` sends it. Empty without that.
    pub folder: PathBuf,
    pub verb: &'a str,
    pub rest: &'a [String],
}

impl<'a> GitWords<'a> {
    pub fn of(mut arguments: &'a [String]) -> Option<Self> {
        let mut folder = PathBuf::new();
        loop {
            let (first, rest) = arguments.split_first()?;
            arguments = match first.as_str() {
                "-C" => {
                    folder.push(rest.first()?);
                    &rest[1..]
                }
                "-c" => rest.get(1..)?,
                option if option.starts_with('-') => rest,
                verb => return Some(Self { folder, verb, rest }),
            };
        }
    }
}

/// Where `find` looks.
pub fn searched_folders(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments.iter().map(String::as_str).take_while(|word| !word.starts_with(['-', '(', '!']))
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
