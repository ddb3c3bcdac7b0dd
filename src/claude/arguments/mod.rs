//! Just enough of Claude Code's command line to tell its options from their values.

pub mod restoring;
pub mod vocabulary;

use std::ffi::{OsStr, OsString};

use vocabulary::{MAY_TAKE_ONE, SUBCOMMANDS, TAKES_MANY, TAKES_ONE, is_known_option};

/// Options with which no conversation runs in this terminal.
const LEAVES_THE_TERMINAL: &[&str] =
    &["--print", "--bg", "--background", "--cloud", "--remote", "--desktop", "--tmux", "--ax-screen-reader"];
/// Has the lead work in a worktree that Claude Code makes.
pub const WORKTREE: &[&str] = &["-w", "--worktree"];
/// Options that choose a session.
pub const CHOOSES_SESSION: &[&str] =
    &["--resume", "-r", "--continue", "-c", "--session-id", "--from-pr", "--fork-session", "--teleport"];
/// Options that say where in a session to begin, or with what.
const FOR_ONE_START: &[&str] =
    &["--prefill", "--prefill-b64", "--resume-session-at", "--resume-drops-turn", "--rewind-files"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArgumentRole {
    Option,
    Value,
    Positional,
}

/// Tells the role of each argument in turn.
#[derive(Debug, Default)]
pub struct ArgumentReader {
    required: bool,
    optional: usize,
    past_separator: bool,
}

impl ArgumentReader {
    /// Whether an argument that begins with a dash would be an option here.
    pub fn expects_option(&self) -> bool {
        !self.required && !self.past_separator
    }

    pub fn read(&mut self, argument: &OsStr) -> ArgumentRole {
        let text = argument.to_string_lossy();
        if self.expects_option() && text.starts_with('-') && text != "-" {
            self.past_separator = text == "--";
            self.required = TAKES_ONE.has(&text) || TAKES_MANY.has(&text);
            self.optional = if TAKES_MANY.has(&text) { usize::MAX } else { MAY_TAKE_ONE.has(&text).into() };
            return if self.past_separator { ArgumentRole::Positional } else { ArgumentRole::Option };
        }
        let is_value = std::mem::take(&mut self.required) || self.optional > 0;
        self.optional = self.optional.saturating_sub(1);
        if is_value { ArgumentRole::Value } else { ArgumentRole::Positional }
    }
}

/// The arguments that are Claude Code's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arguments(pub Vec<OsString>);

impl Arguments {
    fn roles(&self) -> impl Iterator<Item = (ArgumentRole, &OsString)> {
        let mut reader = ArgumentReader::default();
        self.0.iter().map(move |argument| (reader.read(argument), argument))
    }

    fn options(&self) -> impl Iterator<Item = (usize, String)> {
        let options = self.roles().enumerate().filter(|(_, (role, _))| *role == ArgumentRole::Option);
        options.map(|(position, (_, option))| (position, option.to_string_lossy().into_owned()))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.options().any(|(_, option)| option.split('=').next().is_some_and(|name| names.contains(&name)))
    }

    /// The last value given to an option.
    pub fn value(&self, name: &str) -> Option<String> {
        let values = self.options().filter_map(|(position, option)| match option.strip_prefix(name)? {
            "" => Some(self.0.get(position + 1)?.to_string_lossy().into_owned()),
            rest => rest.strip_prefix('=').map(Into::into),
        });
        values.last()
    }

    pub fn has_subcommand(&self) -> bool {
        let first = self.roles().find(|(role, _)| *role == ArgumentRole::Positional);
        first.is_some_and(|(_, word)| SUBCOMMANDS.has(&word.to_string_lossy()))
    }

    pub fn has_prompt(&self) -> bool {
        let words = Vec::from_iter(self.roles());
        let follows_unknown = |nth: usize| nth > 0 && is_unknown(&words[nth - 1].1.to_string_lossy());
        words.iter().enumerate().any(|(nth, (role, _))| *role == ArgumentRole::Positional && !follows_unknown(nth))
    }

    /// Whether these start a conversation that a dashboard can stand beside.
    pub fn is_interactive(&self) -> bool {
        // Short options can be joined, as in `-cp`.
        let prints = self.options().any(|(_, option)| {
            option.strip_prefix('-').is_some_and(|letters| letters.trim_start_matches('c').starts_with('p'))
        });
        !(prints || self.has_subcommand() || self.has_any(LEAVES_THE_TERMINAL))
    }

    /// Whether the prompt is one of crew's own commands, such as `/crew:team`.
    pub fn asks_for_workflow(&self) -> bool {
        // An option that takes many values may have taken the prompt too.
        self.0.iter().any(|argument| argument.to_string_lossy().trim_start().starts_with("/crew:"))
    }

    /// The options to give again when resuming: all but the prompt and the choice of session.
    ///
    /// After an option that crew doesn't know, a single word is taken for its value, and a closing phrase for the
    /// prompt. That option then comes last, where it can't swallow another if it did want the phrase.
    pub fn for_resuming(&self) -> Vec<String> {
        let words: Vec<(ArgumentRole, String)> =
            self.roles().map(|(role, word)| (role, word.to_string_lossy().into())).collect();
        let last_positional = words.iter().rposition(|(role, _)| *role == ArgumentRole::Positional);
        let (mut kept, mut doubtful, mut keeping) = (Vec::new(), None, false);
        for (position, (role, word)) in words.iter().enumerate() {
            let follows_unknown =
                words[..position].last().is_some_and(|(role, word)| *role == ArgumentRole::Option && is_unknown(word));
            match role {
                ArgumentRole::Option => {
                    let name = word.split('=').next().unwrap_or_default();
                    keeping = !CHOOSES_SESSION.contains(&name) && !FOR_ONE_START.contains(&name);
                }
                ArgumentRole::Value => {}
                ArgumentRole::Positional if !follows_unknown || !keeping || word == "--" => keeping = false,
                ArgumentRole::Positional if Some(position) == last_positional && word.contains(char::is_whitespace) => {
                    (doubtful, keeping) = (kept.pop(), false);
                }
                ArgumentRole::Positional => {}
            }
            if keeping {
                kept.push(word.clone());
            }
        }
        kept.extend(doubtful);
        kept
    }
}

/// Whether crew can't tell if this option takes the next argument.
fn is_unknown(option: &str) -> bool {
    option.starts_with("--") && !option.contains('=') && !is_known_option(option)
}

/// The arguments that resume `session`, given those [for resuming](Arguments::for_resuming).
pub fn resuming<'a>(options: &'a [String], session: &'a str) -> Vec<&'a str> {
    let mut words: Vec<&str> = options.iter().map(String::as_str).collect();
    let last = Arguments(options.iter().map(Into::into).collect()).options().last();
    let place = match last {
        Some((position, option)) if position + 1 == words.len() && is_unknown(&option) => position,
        _ => words.len(),
    };
    words.splice(place..place, ["--resume", session]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> Arguments {
        Arguments(line.split_whitespace().map(Into::into).collect())
    }

    #[test]
    fn a_value_is_never_taken_for_an_option_or_a_subcommand() {
        for line in
            ["", "fix", "--append-system-prompt -p", "--name mcp", "-r update", "--add-dir a doctor", "-- -p", "-- mcp"]
        {
            assert!(arguments(line).is_interactive(), "{line}");
        }
        for line in ["-p hi", "-cp hi", "hi --print", "mcp list", "--model x doctor", "--bg work", "--tools a b -p"] {
            assert!(!arguments(line).is_interactive(), "{line}");
        }
    }

    #[test]
    fn resuming_keeps_options_and_drops_the_prompt() {
        for (given, again) in [
            ("--model opus fix -r 12 --add-dir a b -c -- x", "--model opus --add-dir a b --resume S"),
            ("--advisor opus --effort low", "--advisor opus --effort low --resume S"),
            ("--verbose fix --prefill x", "--verbose --resume S"),
            ("--new opus --effort low", "--new opus --effort low --resume S"),
            ("--new 'be brief' 'fix it'", "--new 'be brief' --resume S"),
            ("--new=1 fix", "'--new=1' --resume S"),
            ("--new 'fix it' --effort low", "--effort low --resume S --new"),
            ("--new -- fix", "--resume S --new"),
        ] {
            let options = Arguments(shlex::split(given).unwrap().into_iter().map(Into::into).collect()).for_resuming();
            assert_eq!(resuming(&options, "S"), shlex::split(again).unwrap(), "{given}");
        }
    }
}
