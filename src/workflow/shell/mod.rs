//! Whether a command line really ran the check that a report names.
//!
//! In doubt the answer is no: a check wrongly shown as unbacked costs a look, and one wrongly shown as backed costs
//! the user's trust.

mod invocation;
mod lexer;
mod script;

use std::path::Path;

use script::Command;

/// A check with more commands than this is a script, and matching it would be slow.
const MAX_COMMANDS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The line's exit status isn't the check's: it went into a pipe, `|| true`, `; other` or the background.
    pub status_hidden: bool,
}

/// Looks in the command line `ran` for every command of the check `claimed`.
pub fn find_check(claimed: &str, ran: &str) -> Option<Run> {
    let claimed = claimed.trim();
    let claimed =
        script::commands(claimed.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(claimed));
    let wanted: Vec<_> = claimed.iter().filter(|command| !is_incidental(command)).collect();
    if wanted.is_empty() || wanted.len() > MAX_COMMANDS {
        return None;
    }
    let ran = script::commands(ran);
    let mut status_hidden = false;
    for (index, check) in wanted.iter().enumerate() {
        let is_configured = check.invocation.assignments.len() <= MAX_COMMANDS
            && check
                .invocation
                .assignments
                .iter()
                .all(|assignment| ran.iter().any(|command| sets(command, assignment)));
        let runs = ran.iter().filter(|command| {
            is_configured && command.invocation.performs(&check.invocation) && same_directory(check, command)
        });
        let is_hidden = runs.map(|command| command.status_hidden).min()?;
        // In `curl ... | grep ok` the pipe is the check, and grep's status is the one that counts.
        let feeds_check = check.feeds_pipe && wanted.get(index + 1).is_some_and(|next| next.reads_pipe);
        status_hidden |= is_hidden && !feeds_check;
    }
    Some(Run { status_hidden })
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
