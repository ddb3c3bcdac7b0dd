//! The harm that a command line could plainly do.
//!
//! It goes by the words alone. A script, a variable or an unknown program can do anything, and shows as nothing.

use std::path::{Path, PathBuf};

use super::invocation::is_shell;
use super::operands::{has_flag, located, operands};
use super::script::ShellCommand;

/// Each path is as the line has it: absolute, below `~`, or relative to where the line starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hazard {
    /// It has git throw away uncommitted work in these paths, or in the whole repository if there are none.
    Discards {
        repository: PathBuf,
        paths: Vec<PathBuf>,
        tracked: bool,
        untracked: bool,
    },
    Deletes(PathBuf),
    ForcesPush,
    RunsDownload,
}

pub fn hazards(commands: &[ShellCommand]) -> Vec<Hazard> {
    let (mut hazards, mut downloads) = (Vec::new(), Vec::<String>::new());
    let mut pipe_has_download = false;
    for command in commands {
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        let (program, arguments) = if program == "sudo" { under_sudo(arguments) } else { (program, arguments) };
        pipe_has_download &= command.reads_pipe;
        let is_downloaded = |word: &str| downloads.iter().any(|saved| Path::new(word).ends_with(saved));
        match program {
            "git" => hazards.extend(of_git(&command, arguments)),
            "rm" | "rmdir" | "shred" | "unlink" => {
                let named = operands(arguments, &[]).into_iter().filter_map(|path| located(&command, path));
                hazards.extend(named.map(Hazard::Deletes));
            }
            "find" if arguments.iter().any(|word| word == "-delete" || word == "rm") => {
                let below = arguments.first().and_then(|path| located(&command, path));
                hazards.extend(below.map(|folder| Hazard::Deletes(folder.join(found_by(arguments)))));
            }
            "curl" | "wget" => {
                pipe_has_download = true;
                let saved = operands(arguments, &[]).into_iter().chain(command.outputs.iter().map(String::as_str));
                downloads.extend(saved.filter_map(|word| word.rsplit('/').next()).map(Into::into));
                downloads.retain(|name| !name.is_empty());
            }
            _ if is_shell(program)
                || matches!(program, "python" | "node" | "perl" | "ruby" | "eval" | "source" | ".") =>
            {
                let fetches = |word: &String| ["(curl ", "(wget "].iter().any(|start| word.contains(start));
                let script = operands(arguments, &[]).into_iter().next();
                let reads_script =
                    script.is_none() || is_shell(program) || arguments.first().is_some_and(|word| word == "-");
                if (pipe_has_download && reads_script)
                    || arguments.iter().any(fetches)
                    || script.is_some_and(is_downloaded)
                {
                    hazards.push(Hazard::RunsDownload);
                }
            }
            _ if is_downloaded(program) || program.starts_with("$(curl ") || program.starts_with("$(wget ") => {
                hazards.push(Hazard::RunsDownload);
            }
            _ => {}
        }
    }
    hazards.dedup();
    hazards
}

/// A pattern for the files that `find` picks. If more than their name decides, it is one that matches no file.
fn found_by(arguments: &[String]) -> String {
    let options: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| word.starts_with(['-', '!'])).collect();
    let is_plain = options.iter().all(|option| ["-name", "-type", "-delete", "-exec", "-f", "-rf"].contains(option));
    match arguments.windows(2).find(|pair| pair[0] == "-name") {
        Some(pair) if is_plain => format!("**/{}", pair[1]),
        None if is_plain && !options.contains(&"-type") => "*".into(),
        _ => "…".into(),
    }
}

fn under_sudo(mut words: &[String]) -> (&str, &[String]) {
    while let [first, rest @ ..] = words {
        match first.as_str() {
            "-u" | "-g" => words = rest.get(1..).unwrap_or_default(),
            option if option.starts_with('-') => words = rest,
            program => return (program, rest),
        }
    }
    ("sudo", words)
}

fn of_git(command: &ShellCommand, mut arguments: &[String]) -> Option<Hazard> {
    let mut repository = located(command, ".")?;
    while let [option, rest @ ..] = arguments
        && option.starts_with('-')
    {
        if option == "-C" {
            repository.push(rest.first()?);
        }
        arguments = if option == "-C" || option == "-c" { rest.get(1..)? } else { rest };
    }
    let (verb, arguments) = arguments.split_first()?;
    let has = |long: &str, short: char| arguments.iter().any(|word| word.starts_with(long) || has_flag(word, short));
    let named = operands(arguments, &["-s", "--source", "-e", "-b", "-B", "-m"]);
    let (paths, tracked, untracked) = match verb.as_str() {
        "push" if has("--force", 'f') || named.iter().any(|spec| spec.starts_with('+')) => {
            return Some(Hazard::ForcesPush);
        }
        "reset" if arguments.iter().any(|word| word == "--hard") => (Vec::new(), true, false),
        "switch" if has("--discard-changes", ' ') => (Vec::new(), true, false),
        "checkout" | "restore" if named.contains(&":/") && !has("--staged", 'S') => (Vec::new(), true, false),
        "checkout" | "switch" if has("--force", 'f') && !arguments.contains(&"--".into()) => (Vec::new(), true, false),
        // A branch's name is taken for a path too, and matches no file.
        "checkout" if !named.is_empty() => (named, true, false),
        "restore" if !named.is_empty() && (!has("--staged", 'S') || has("--worktree", 'W')) => (named, true, false),
        "rm" if has("--force", 'f') && !has("--cached", ' ') => (named, true, false),
        "clean" if !has("--dry-run", 'n') => (if named.is_empty() { vec!["."] } else { named }, false, true),
        "worktree" if named.first() == Some(&"remove") && has("--force", 'f') => {
            repository.push(named.get(1)?);
            (Vec::new(), true, true)
        }
        // A stash can be got back, but it takes other agents' work from under them.
        "stash" if matches!(named.first(), None | Some(&"push" | &"save")) => {
            let paths = if named.first() == Some(&"push") { named[1..].to_vec() } else { Vec::new() };
            (paths, true, has("--include-untracked", 'u') || has("--all", 'a'))
        }
        _ => return None,
    };
    let paths = paths.into_iter().map(|path| repository.join(path)).collect();
    Some(Hazard::Discards { repository, paths, tracked, untracked })
}
