//! The harm that a command line could plainly do.
//!
//! It goes by the words alone. A script or an unknown program can do anything, and shows as nothing.

use std::path::{Path, PathBuf};

use super::git_hazards;
use super::invocation::is_shell;
use super::operands::{ShellVariables, Transfer, has_option, located, operands, searched_folders, value_of};
use super::script::ShellCommand;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hazard {
    /// It has git throw away these kinds of file in these paths, or in the whole repository if there are none.
    Discards {
        repository: PathBuf,
        paths: Vec<PathBuf>,
        kinds: FileKinds,
    },
    /// It takes a branch away from the commit `tip`, and leaves it at `kept` if anywhere.
    DropsCommits {
        repository: PathBuf,
        tip: String,
        kept: Option<String>,
    },
    /// One entry of the stash, or all of them.
    DropsStash {
        repository: PathBuf,
        entry: Option<String>,
    },
    Deletes(PathBuf),
    Overwrites(PathBuf),
    /// It puts `source` at `destination`, or into it if that is a folder. With `contents`, it puts what `source` holds there.
    Replaces {
        source: PathBuf,
        destination: PathBuf,
        contents: bool,
    },
    ForcesPush,
    RunsDownload,
}

/// Kinds of uncommitted work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileKinds {
    pub tracked: bool,
    pub untracked: bool,
    pub ignored: bool,
}

impl FileKinds {
    pub const TRACKED: Self = Self { tracked: true, untracked: false, ignored: false };
    pub const ALL: Self = Self { tracked: true, untracked: true, ignored: true };
}

pub fn hazards(commands: &[ShellCommand]) -> Vec<Hazard> {
    let (mut hazards, mut variables, mut downloads) = (Vec::new(), ShellVariables::default(), Downloads::default());
    let mut feeder: Option<&ShellCommand> = None;
    for command in commands {
        variables.learn_from(command);
        let emptied = command.outputs.iter().filter(|output| !output.appends);
        hazards.extend(emptied.flat_map(|output| variables.paths(command, &output.file)).map(Hazard::Overwrites));
        hazards.extend(match command.invocation.program() {
            "git" => git_hazards::of(command, &variables),
            "xargs" => of_xargs(command, feeder),
            _ => of_file_tool(command, &variables),
        });
        hazards.extend(downloads.are_run_by(command).then_some(Hazard::RunsDownload));
        feeder = Some(command).filter(|command| command.feeds_pipe);
    }
    hazards.dedup();
    hazards
}

fn of_file_tool(command: &ShellCommand, variables: &ShellVariables) -> Vec<Hazard> {
    let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
    let each = |words: Vec<&str>, hazard: fn(PathBuf) -> Hazard| -> Vec<Hazard> {
        words.into_iter().flat_map(|word| variables.paths(command, word)).map(hazard).collect()
    };
    let output = |names: &[&str]| each(value_of(arguments, names).into_iter().collect(), Hazard::Overwrites);
    match program {
        "rm" | "rmdir" | "shred" | "unlink" => each(operands(arguments, &[]), Hazard::Deletes),
        "find" if arguments.iter().any(|word| word == "-delete" || word == "rm") => deleting_found(command),
        "truncate" => each(operands(arguments, &["-s", "--size", "-r"]), Hazard::Overwrites),
        "tee" if !has_option(arguments, "--append", 'a') => each(operands(arguments, &[]), Hazard::Overwrites),
        "dd" => output(&["of"]),
        "curl" | "sort" => output(&["-o", "-so", "-sSo", "-Lo", "-sLo", "-fsSLo", "--output"]),
        "wget" => output(&["-O", "-qO", "--output-document"]),
        "cp" | "mv" if has_option(arguments, "--no-clobber", 'n') || has_option(arguments, "--backup", 'b') => {
            Vec::new()
        }
        "ln" if !has_option(arguments, "--force", 'f') => Vec::new(),
        "rsync" if has_option(arguments, "--dry-run", 'n') => Vec::new(),
        "cp" | "mv" | "ln" | "install" | "rsync" => of_transfer(command, variables),
        _ => Vec::new(),
    }
}

fn of_transfer(command: &ShellCommand, variables: &ShellVariables) -> Vec<Hazard> {
    let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
    let is_rsync = program == "rsync";
    let Some(Transfer { sources, destination, .. }) = Transfer::of(program, arguments) else { return Vec::new() };
    let mut hazards = Vec::new();
    for destination in variables.paths(command, destination) {
        for word in &sources {
            let contents = word.ends_with("/.") || *word == "." || (is_rsync && word.ends_with('/'));
            if is_rsync && contents && arguments.iter().any(|word| word.starts_with("--delete")) {
                hazards.push(Hazard::Overwrites(destination.clone()));
            }
            let replaces = |source| Hazard::Replaces { source, destination: destination.clone(), contents };
            hazards.extend(variables.paths(command, word).into_iter().map(replaces));
        }
    }
    hazards
}

/// What `xargs rm` deletes depends on the command before it.
fn of_xargs(command: &ShellCommand, feeder: Option<&ShellCommand>) -> Vec<Hazard> {
    let deletes = command.invocation.arguments().iter().any(|word| word == "rm");
    let Some(feeder) = feeder.filter(|_| deletes) else { return Vec::new() };
    let named =
        |words: Vec<&str>| words.into_iter().filter_map(|word| located(feeder, word)).map(Hazard::Deletes).collect();
    match (feeder.invocation.program(), operands(feeder.invocation.arguments(), &[])) {
        ("find", _) => deleting_found(feeder),
        ("git", _) => git_hazards::of_deleting_listed(feeder).into_iter().collect(),
        ("ls", words) if words.is_empty() => named(vec!["*"]),
        ("ls" | "echo", words) => named(words),
        _ => Vec::new(),
    }
}

fn deleting_found(find: &ShellCommand) -> Vec<Hazard> {
    let arguments = find.invocation.arguments();
    searched_folders(arguments)
        .filter_map(|word| located(find, word))
        .map(|folder| Hazard::Deletes(folder.join(found_by(arguments))))
        .collect()
}

/// A pattern for the files that `find` picks. If more than their name decides, it is one that matches no file.
fn found_by(arguments: &[String]) -> String {
    const PLAIN: [&str; 7] = ["-name", "-type", "-delete", "-exec", "-f", "-rf", "-print0"];
    let is_plain =
        arguments.iter().filter(|word| word.starts_with(['-', '!'])).all(|option| PLAIN.contains(&option.as_str()));
    match value_of(arguments, &["-name"]) {
        Some(name) if is_plain => format!("**/{name}"),
        None if is_plain && value_of(arguments, &["-type"]).is_none_or(|kind| kind == "f") => "*".into(),
        _ => "…".into(),
    }
}

/// What a line has downloaded so far.
#[derive(Default)]
struct Downloads {
    files: Vec<String>,
    is_in_pipe: bool,
}

impl Downloads {
    fn are_run_by(&mut self, command: &ShellCommand) -> bool {
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        self.is_in_pipe &= command.reads_pipe;
        if matches!(program, "curl" | "wget") {
            self.is_in_pipe = true;
            let saved =
                operands(arguments, &[]).into_iter().chain(command.outputs.iter().map(|output| output.file.as_str()));
            self.files.extend(
                saved.filter_map(|word| word.rsplit('/').next()).filter(|name| !name.is_empty()).map(Into::into),
            );
            return false;
        }
        let is_downloaded = |word: &str| self.files.iter().any(|saved| Path::new(word).ends_with(saved));
        let fetches = |word: &str| word.contains("(curl ") || word.contains("(wget ");
        if !is_shell(program) && !matches!(program, "python" | "node" | "perl" | "ruby" | "eval" | "source" | ".") {
            return is_downloaded(program) || (program.starts_with('$') && fetches(program));
        }
        let script = operands(arguments, &[]).into_iter().next();
        let reads_script = script.is_none() || is_shell(program) || arguments.first().is_some_and(|word| word == "-");
        (self.is_in_pipe && reads_script)
            || arguments.iter().any(|word| fetches(word))
            || script.is_some_and(is_downloaded)
    }
}
