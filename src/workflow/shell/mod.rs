//! Whether a command line really ran the check that a report names.
//!
//! In doubt the answer is no: a check wrongly shown as unbacked costs a look, and one wrongly shown as backed costs
//! the user's trust.

mod effects;
mod invocation;
mod script;
mod tokens;

use std::path::Path;

use super::text;
pub use effects::{Hazard, hazards, written_files};
use script::Command;

/// A check with more commands than this is a script, and matching it would be slow.
const MAX_COMMANDS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The line's exit status isn't the check's: it went into a pipe, `|| true`, `; other` or the background.
    pub status_hidden: bool,
}

/// A command line that ran, parsed once for all the checks that are looked for in it.
pub struct CommandLine(Vec<Command>);

impl CommandLine {
    pub fn parse(line: &str) -> Self {
        Self(script::commands(line))
    }
}

/// The commands that a check consists of.
pub struct Wanted(Vec<Command>);

impl Wanted {
    pub fn parse(claimed: &str) -> Self {
        let claimed = claimed.trim();
        let mut commands = script::commands(text::whole_span(claimed).unwrap_or(claimed));
        commands.retain(|command| !is_incidental(command));
        let is_script = commands.len() > MAX_COMMANDS
            || commands.iter().any(|command| command.invocation.assignments.len() > MAX_COMMANDS);
        Self(if is_script { Vec::new() } else { commands })
    }

    /// Whether a line is worth parsing.
    pub fn may_be_in(&self, line: &str) -> bool {
        self.0.first().is_some_and(|first| line.contains(first.invocation.program().trim_start_matches("./")))
    }

    /// How a line ran the check, if it ran every command of it.
    pub fn find_in(&self, CommandLine(ran): &CommandLine) -> Option<Run> {
        let mut status_hidden = false;
        for (index, check) in self.0.iter().enumerate() {
            let runs = ran
                .iter()
                .filter(|command| command.invocation.performs(&check.invocation) && same_directory(check, command));
            let is_hidden = runs.map(|command| command.status_hidden).min()?;
            if !check
                .invocation
                .assignments
                .iter()
                .all(|assignment| ran.iter().any(|command| sets(command, assignment)))
            {
                return None;
            }
            // In `curl ... | grep ok` the pipe is the check, and grep's status is the one that counts.
            let feeds_check = check.feeds_pipe && self.0.get(index + 1).is_some_and(|next| next.reads_pipe);
            status_hidden |= is_hidden && !feeds_check;
        }
        (!self.0.is_empty()).then_some(Run { status_hidden })
    }
}

/// Whether a command only prepares for a check or trims its output.
fn is_incidental(command: &Command) -> bool {
    match command.invocation.program() {
        "" | "cd" | "pushd" | "popd" | "set" | "export" | "true" | ":" | "sleep" | "exit" => true,
        "echo" | "printf" => !command.feeds_pipe,
        "tail" | "head" | "tee" | "cat" => command.reads_pipe,
        _ => false,
    }
}

fn sets(command: &Command, assignment: &String) -> bool {
    let invocation = &command.invocation;
    invocation.assignments.contains(assignment)
        || invocation.program() == "export" && invocation.arguments().contains(assignment)
}

/// The shell keeps its directory between lines, so only two different `cd`s show two different places.
fn same_directory(claimed: &Command, ran: &Command) -> bool {
    let (Some(claimed), Some(ran)) = (&claimed.directory, &ran.directory) else { return true };
    let [claimed, ran] = [claimed, ran].map(|path| Path::new(path.trim_start_matches("./")));
    ran.ends_with(claimed) || claimed.ends_with(ran)
}

#[cfg(test)]
mod tests;
