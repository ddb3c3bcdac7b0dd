//! Whether a command line really ran the check that a report names.
//!
//! In doubt the answer is no: a check wrongly shown as unbacked costs a look, and one wrongly shown as backed costs
//! the user's trust.

mod allowing;
mod embedded;
mod footprint;
mod git_hazards;
mod hazards;
mod invocation;
mod joining;
mod operands;
mod script;
mod tokens;
mod writes;

use std::path::{Path, PathBuf};

use super::text;
pub use allowing::{allows, plain_commands, rule_for};
pub use footprint::{Footprint, Touch, TouchKind};
pub use git_hazards::SharedRef;
pub use hazards::{FileKinds, Hazard};
pub use joining::{all_of, stopping_at_failure};
pub use script::RunsWhen;
use script::ShellCommand;

/// What a command line would plainly do, going by its words alone. A script or an unknown program shows as nothing.
///
/// Each path is as the line has it: absolute, below `~`, or relative to where the line starts.
#[derive(Debug, Default, PartialEq)]
pub struct CommandEffects {
    /// Written on purpose. One that ends in `…` stands for some of the files below a folder.
    pub edited: Vec<PathBuf>,
    /// Files and folders that are deleted or written over. That is an edit only where they are part of the project.
    pub displaced: Vec<PathBuf>,
    pub hazards: Vec<Hazard>,
    /// Each with the folder that git works in.
    pub shared_refs: Vec<(PathBuf, SharedRef)>,
    pub footprint: Footprint,
}

impl CommandEffects {
    pub fn of(line: &str) -> Self {
        let commands = script::every_command(line);
        let writes::Writes { edited, displaced } = writes::writes(&commands);
        let shared_refs = commands.iter().filter_map(git_hazards::shared_ref).collect();
        Self {
            edited,
            displaced,
            shared_refs,
            hazards: hazards::hazards(&commands),
            footprint: footprint::footprint(&commands),
        }
    }
}

/// A check with more commands than this is a script, and matching it would be slow.
const MAX_COMMANDS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HowItRan {
    /// Its status is hidden, and its output was filtered, thrown away or never waited for.
    pub is_filtered: bool,
    /// Where the line's `cd`s went before it, unless a variable chose that.
    pub directory: Option<std::rc::Rc<str>>,
    /// The line's exit status isn't the check's: it went into a pipe, `|| true`, `; other` or the background.
    pub status_hidden: bool,
}

/// A command line that ran, parsed once for all the checks that are looked for in it.
pub struct CommandLine(Vec<ShellCommand>);

impl CommandLine {
    pub fn parse(line: &str) -> Self {
        Self(script::commands(line))
    }

    /// Each simple command, without its wrappers and redirections.
    pub fn commands(&self) -> impl Iterator<Item = String> {
        let words = |command: &ShellCommand| {
            let arguments = command.invocation.arguments().iter().map(String::as_str);
            shlex::try_join([command.invocation.program()].into_iter().chain(arguments)).ok()
        };
        self.0.iter().filter_map(words)
    }

    /// Where its `cd`s go.
    pub fn directories(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|command| command.directory.as_deref())
    }
}

/// The commands that a check consists of.
pub struct Wanted(Vec<ShellCommand>);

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
    pub fn find_in(&self, CommandLine(ran): &CommandLine) -> Option<HowItRan> {
        let mut found = HowItRan::default();
        for (index, check) in self.0.iter().enumerate() {
            let runs = ran.iter().enumerate().filter(|(_, command)| {
                command.invocation.performs(&check.invocation) && same_directory(check, command)
            });
            let (position, run) = runs.rev().min_by_key(|(_, command)| command.status_hidden)?;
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
            let is_hidden = run.status_hidden && !feeds_check;
            found.status_hidden |= is_hidden;
            found.is_filtered |= is_hidden && hides_output(&ran[position..]);
            found.directory = run.directory.clone().filter(|directory| !directory.contains(['$', '~', '`']));
        }
        (!self.0.is_empty()).then_some(found)
    }
}

/// Whether nothing shows how the first of these commands ended. `tail` keeps the summary, and `grep` may not.
fn hides_output(commands: &[ShellCommand]) -> bool {
    let (run, later) = (&commands[0], &commands[1..]);
    let mut pipeline = later.iter().take_while(|next| run.feeds_pipe && next.reads_pipe);
    let tells_status = later
        .iter()
        .flat_map(|next| next.invocation.arguments())
        .any(|word| word.contains("$?") || word.contains("PIPESTATUS"));
    let is_shown_later = later.iter().any(|next| matches!(next.invocation.program(), "tail" | "cat"));
    let is_filtered = pipeline.any(|next| !matches!(next.invocation.program(), "tail" | "tee" | "cat"));
    is_filtered || (!tells_status && (run.is_background || (!run.outputs.is_empty() && !is_shown_later)))
}

/// The project's own files that say what a line does: its scripts, and the manifests and makefiles that hold some.
/// A shell script may be the program under test, so it counts by its name, or if the line `is_the_check` itself.
pub fn scripts_run_by(line: &str, is_the_check: bool) -> Vec<PathBuf> {
    let script = |command: ShellCommand| {
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        let first = arguments.iter().find(|word| !word.starts_with('-')).map(String::as_str);
        // A program that is run to see what it does is no check.
        let is_check = |name: &&str| {
            ["test", "check", "verify", "lint", "smoke", "ci/", "/ci"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        };
        let is_script = |name: &&str| is_check(name) || (is_the_check && !command.feeds_pipe);
        let name = match program {
            "npm" | "pnpm" | "yarn" | "bun" => "package.json",
            "make" => "Makefile",
            "just" => "justfile",
            "python" | "node" | "ruby" | "perl" | "tsx" => first.filter(is_check)?,
            shell if invocation::is_shell(shell) || shell == "source" || shell == "." => first.filter(is_script)?,
            own if own.ends_with(".sh") => Some(own).filter(is_script)?,
            own => Some(own).filter(|own| own.contains('/') && is_check(own))?,
        };
        Some(Path::new(command.directory.as_deref().unwrap_or_default()).join(name))
    };
    script::every_command(line).into_iter().filter_map(script).collect()
}

/// Whether a command only prepares for a check or trims its output.
fn is_incidental(command: &ShellCommand) -> bool {
    match command.invocation.program() {
        "" | "cd" | "pushd" | "popd" | "set" | "export" | "true" | ":" | "sleep" | "exit" => true,
        "echo" | "printf" => !command.feeds_pipe,
        "tail" | "head" | "tee" | "cat" => command.reads_pipe,
        _ => false,
    }
}

fn sets(command: &ShellCommand, assignment: &String) -> bool {
    let invocation = &command.invocation;
    invocation.assignments.contains(assignment)
        || invocation.program() == "export" && invocation.arguments().contains(assignment)
}

/// The shell keeps its directory between lines, so only two different `cd`s show two different places.
fn same_directory(claimed: &ShellCommand, ran: &ShellCommand) -> bool {
    let (Some(claimed), Some(ran)) = (&claimed.directory, &ran.directory) else { return true };
    let [claimed, ran] = [claimed, ran].map(|path| Path::new(path.trim_start_matches("./")));
    ran.ends_with(claimed) || claimed.ends_with(ran)
}

#[cfg(test)]
mod tests;
