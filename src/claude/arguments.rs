//! Just enough of Claude Code's command line to tell its options from their values.

use std::ffi::{OsStr, OsString};

/// Options whose value is the next argument, whatever it looks like.
const TAKES_ONE: &[&str] = &[
    "--agent",
    "--agent-color",
    "--agent-id",
    "--agent-name",
    "--agents",
    "--append-system-prompt",
    "--append-system-prompt-file",
    "--autocompact",
    "--debug-file",
    "--effort",
    "--environment",
    "--fallback-model",
    "--input-format",
    "--json-schema",
    "--max-budget-usd",
    "--max-turns",
    "--model",
    "--name",
    "-n",
    "--output-format",
    "--parent-session-id",
    "--permission-mode",
    "--permission-prompt-tool",
    "--permission-prompts",
    "--plugin-dir",
    "--plugin-url",
    "--remote-control-session-name-prefix",
    "--session-id",
    "--setting-sources",
    "--settings",
    "--system-prompt",
    "--system-prompt-file",
    "--system-prompt-snapshot",
    "--team-name",
    "--teammate-mode",
];
/// Options that take every argument up to the next option.
const TAKES_MANY: &[&str] = &[
    "--add-dir",
    "--allowedTools",
    "--allowed-tools",
    "--betas",
    "--disallowedTools",
    "--disallowed-tools",
    "--file",
    "--mcp-config",
    "--tools",
];
/// Options that take the next argument unless it is an option.
const MAY_TAKE_ONE: &[&str] = &[
    "--cloud",
    "--debug",
    "-d",
    "--from-pr",
    "--prompt-suggestions",
    "--remote-control",
    "--resume",
    "-r",
    "--teleport",
    "--worktree",
    "-w",
];
const SUBCOMMANDS: &[&str] = &[
    "accept-program",
    "agents",
    "attach",
    "auth",
    "auto-mode",
    "daemon",
    "doctor",
    "gateway",
    "import",
    "install",
    "kill",
    "logs",
    "mcp",
    "plugin",
    "plugins",
    "purge",
    "rc",
    "remote-control",
    "respawn",
    "rm",
    "setup-token",
    "stop",
    "ultrareview",
    "update",
    "upgrade",
];
/// Options with which no conversation runs in this terminal.
const LEAVES_THE_TERMINAL: &[&str] =
    &["--print", "--bg", "--background", "--cloud", "--desktop", "--tmux", "--ax-screen-reader"];
/// Options that choose a session.
pub const CHOOSES_SESSION: &[&str] =
    &["--resume", "-r", "--continue", "-c", "--session-id", "--from-pr", "--fork-session", "--teleport"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Option,
    Value,
    Positional,
}

/// Tells the role of each argument in turn.
#[derive(Debug, Default)]
pub struct Reader {
    required: bool,
    optional: usize,
    past_separator: bool,
}

impl Reader {
    /// Whether an argument that begins with a dash would be an option here.
    pub fn expects_option(&self) -> bool {
        !self.required && !self.past_separator
    }

    pub fn read(&mut self, argument: &OsStr) -> Role {
        let text = argument.to_string_lossy();
        if self.expects_option() && text.starts_with('-') && text != "-" {
            self.past_separator = text == "--";
            self.required = TAKES_ONE.contains(&&*text) || TAKES_MANY.contains(&&*text);
            self.optional =
                if TAKES_MANY.contains(&&*text) { usize::MAX } else { MAY_TAKE_ONE.contains(&&*text).into() };
            return if self.past_separator { Role::Positional } else { Role::Option };
        }
        let is_value = std::mem::take(&mut self.required) || self.optional > 0;
        self.optional = self.optional.saturating_sub(1);
        if is_value { Role::Value } else { Role::Positional }
    }
}

/// The arguments that are Claude Code's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arguments(pub Vec<OsString>);

impl Arguments {
    fn roles(&self) -> impl Iterator<Item = (Role, &OsString)> {
        let mut reader = Reader::default();
        self.0.iter().map(move |argument| (reader.read(argument), argument))
    }

    fn options(&self) -> impl Iterator<Item = (usize, String)> {
        let options = self.roles().enumerate().filter(|(_, (role, _))| *role == Role::Option);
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
        let first = self.roles().find(|(role, _)| *role == Role::Positional);
        first.is_some_and(|(_, word)| SUBCOMMANDS.iter().any(|subcommand| word == subcommand))
    }

    /// Whether these start a conversation that a dashboard can stand beside.
    pub fn is_interactive(&self) -> bool {
        // Short options can be joined, as in `-cp`.
        let prints = self.options().any(|(_, option)| {
            option.strip_prefix('-').is_some_and(|letters| letters.trim_start_matches('c').starts_with('p'))
        });
        !(prints || self.has_subcommand() || self.has_any(LEAVES_THE_TERMINAL))
    }

    /// The options to give again when resuming: all but the prompt and the choice of session.
    pub fn for_resuming(&self) -> Vec<String> {
        let mut keeping = false;
        let kept = self.roles().filter(|(role, argument)| {
            if *role != Role::Value {
                let argument = argument.to_string_lossy();
                let name = argument.split('=').next().unwrap_or_default();
                keeping = *role == Role::Option && !CHOOSES_SESSION.contains(&name);
            }
            keeping
        });
        kept.map(|(_, argument)| argument.to_string_lossy().into_owned()).collect()
    }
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
        assert_eq!(
            arguments("--model opus fix -r 12 --add-dir a b -c -- x").for_resuming(),
            ["--model", "opus", "--add-dir", "a", "b"]
        );
    }
}
