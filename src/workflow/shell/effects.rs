//! What a command line plainly does: the files that it writes, and the harm that it could do.
//!
//! It goes by the words alone. A script, a variable or an unknown program can do anything, and shows as nothing.

use std::path::{Path, PathBuf};

use super::invocation::is_shell;
use super::script::{self, Command};
use crate::workflow::layout::{is_source, sets_rules};
use crate::workflow::paths;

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

/// The files that a line writes on purpose. A program's output is no edit, unless it goes to a source file.
pub fn written_files(line: &str) -> Vec<PathBuf> {
    let (mut files, mut is_fed_text) = (Vec::new(), false);
    for command in script::every_command(line) {
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        let is_authored = match program {
            "tee" | "cat" if command.reads_pipe => is_fed_text,
            "tee" => command.text.is_some(),
            _ => matches!(program, "cat" | "echo" | "printf" | "sed" | "awk" | "jq" | ""),
        };
        is_fed_text = is_authored;
        let mut outputs: Vec<&str> = command.outputs.iter().map(String::as_str).collect();
        let mut edited = Vec::new();
        match program {
            "tee" | "rm" | "truncate" => outputs.extend(operands(arguments, &["-s"])),
            "cp" | "mv" => {
                let mut named = operands(arguments, &[]);
                outputs.extend(named.pop());
                outputs.extend(named.into_iter().filter(|_| program == "mv"));
            }
            "sed" | "perl" if arguments.iter().any(|word| is_in_place(word)) => {
                let has_script_option = arguments.iter().any(|word| has_flag(word, 'e') || word == "-f");
                let named = operands(arguments, &["-e", "-f", "-pe", "-ne", "-pie", "-Ee"]);
                edited.extend(named.into_iter().skip(usize::from(!has_script_option)));
            }
            // What such a script does is not known, so only the files that set the rules are looked for in it.
            "python" | "node" | "ruby" | "perl" => {
                let script = arguments.iter().chain(&command.text).filter(|script| script.contains("write"));
                let named = script.flat_map(|script| script.split(['\'', '"'])).flat_map(paths::named_in);
                edited.extend(named.filter(|path| sets_rules(Path::new(path))));
            }
            _ => {}
        }
        edited.extend(
            outputs.into_iter().filter(|path| is_authored || is_source(Path::new(path)) || sets_rules(Path::new(path))),
        );
        files.extend(edited.into_iter().filter_map(|path| located(&command, path)));
    }
    files
}

pub fn hazards(line: &str) -> Vec<Hazard> {
    let (mut hazards, mut downloads) = (Vec::new(), Vec::<String>::new());
    let mut pipe_has_download = false;
    for command in script::every_command(line) {
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        let (program, arguments) = match arguments.iter().position(|word| !word.starts_with('-')) {
            Some(first) if program == "sudo" => (arguments[first].as_str(), &arguments[first + 1..]),
            _ => (program, arguments),
        };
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
                // Only some of the files below it go, so inside the project there is nothing to name.
                hazards.extend(below.map(|folder| Hazard::Deletes(folder.join("…"))));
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
                let reads_script = script.is_none() || is_shell(program);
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

fn of_git(command: &Command, mut arguments: &[String]) -> Option<Hazard> {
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
        "checkout" | "switch" if has("--force", 'f') && !arguments.contains(&"--".into()) => (Vec::new(), true, false),
        // A branch's name is taken for a path too, and matches no file.
        "checkout" if !named.is_empty() => (named, true, false),
        "restore" if !named.is_empty() && (!has("--staged", 'S') || has("--worktree", 'W')) => (named, true, false),
        "rm" if has("--force", 'f') && !has("--cached", ' ') => (named, true, false),
        "clean" if !has("--dry-run", 'n') => (if named.is_empty() { vec!["."] } else { named }, false, true),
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

/// The arguments that are neither options nor the value of one of `with_value`.
fn operands<'a>(arguments: &'a [String], with_value: &[&str]) -> Vec<&'a str> {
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

fn has_flag(word: &str, flag: char) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains(flag)
}

fn is_in_place(word: &str) -> bool {
    word.starts_with("--in-place") || (has_flag(word, 'i') && !word.starts_with("-M"))
}

/// `None` if only running the line would tell.
fn located(command: &Command, path: &str) -> Option<PathBuf> {
    let plain = |path: &str| path.replace("${HOME}", "~").replace("$HOME", "~").replace("$PWD", ".");
    let (folder, path) = (plain(command.directory.as_deref().unwrap_or_default()), plain(path));
    let path = if path.starts_with('~') { path.into() } else { Path::new(&folder).join(path) };
    (!path.to_string_lossy().contains('$')).then_some(path)
}
