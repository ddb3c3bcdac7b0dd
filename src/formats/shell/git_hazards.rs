//! The harm that one git command could plainly do.

use std::path::{Path, PathBuf};

use super::hazards::{FileKinds, Hazard};
use super::operands::{GitWords, ShellVariables, has_option, located, operands, value_of};
use super::script::ShellCommand;

/// The folder that it works in, its verb, and the words after that.
fn parts(command: &ShellCommand) -> Option<(PathBuf, &str, &[String])> {
    let GitWords { folder, verb, rest } = GitWords::of(command.invocation.arguments())?;
    let mut repository = located(command, ".")?;
    repository.extend(&folder);
    Some((repository, verb, rest))
}

pub fn of(command: &ShellCommand, variables: &ShellVariables) -> Vec<Hazard> {
    let Some((repository, verb, arguments)) = parts(command) else { return Vec::new() };
    let named = operands(arguments, &["-s", "--source", "-e", "-b", "-B", "-C", "-m"]);
    let mut hazards = of_history(&repository, verb, arguments, &named);
    if verb == "push" && (has_option(arguments, "--force", 'f') || named.iter().any(|spec| spec.starts_with('+'))) {
        hazards.push(Hazard::ForcesPush);
    } else if verb == "worktree" {
        if let (["remove", tree], true) = (&named[..], has_option(arguments, "--force", 'f')) {
            let kinds = FileKinds { ignored: false, ..FileKinds::ALL };
            hazards.push(Hazard::Discards { repository: repository.join(tree), paths: Vec::new(), kinds });
        }
    } else if let Some((words, kinds)) = discarded(verb, arguments, named) {
        let paths = words.into_iter().flat_map(|word| match word {
            _ if !word.contains('$') => vec![repository.join(word)],
            // What only running the line would name can be any file.
            _ => Some(variables.paths(command, word))
                .filter(|paths| !paths.is_empty())
                .unwrap_or(vec![repository.clone()]),
        });
        hazards.push(Hazard::Discards { paths: paths.collect(), repository, kinds });
    }
    hazards
}

/// Something that all of a repository's worktrees have in common.
#[derive(Debug, Clone, PartialEq)]
pub enum SharedRef {
    Stash,
    Branch(String),
}

/// What it changes or checks out of those, and the folder that it works in. A path is taken for a branch too.
pub fn shared_ref(command: &ShellCommand) -> Option<(PathBuf, SharedRef)> {
    let (repository, verb, arguments) = parts(command).filter(|_| command.invocation.program() == "git")?;
    let has = |long: &str, short: char| has_option(arguments, long, short);
    let is_forced = has("--force", 'f') || has("--delete", 'd') || has("-D", 'D');
    let makes_own = value_of(arguments, &["-b", "-c", "--create"]).is_some() || has("--detach", 'd');
    let branch = match (verb, &operands(arguments, &["-m"])[..]) {
        ("stash", ["list" | "show" | "create", ..]) => return None,
        ("stash", _) => return Some((repository, SharedRef::Stash)),
        ("checkout" | "switch", _) if let Some(branch) = value_of(arguments, &["-B", "-C"]) => branch,
        ("checkout" | "switch", [branch]) | ("worktree", ["add", _, branch]) if !makes_own => branch,
        ("branch", [branch, ..]) if is_forced => branch,
        ("update-ref", [branch, ..]) | ("rebase", [_, branch]) => branch,
        ("push" | "fetch", [".", pair]) => pair.split_once(':')?.1,
        _ => return None,
    };
    Some((repository, SharedRef::Branch(branch.trim_start_matches("refs/heads/").into())))
}

/// The paths in which it throws work away. If there are none, that is anywhere.
fn discarded<'a>(verb: &str, arguments: &[String], named: Vec<&'a str>) -> Option<(Vec<&'a str>, FileKinds)> {
    let has = |long: &str, short: char| has_option(arguments, long, short);
    let has_word = |wanted: &str| arguments.iter().any(|word| word == wanted);
    let everywhere = (Vec::new(), FileKinds::TRACKED);
    Some(match verb {
        "reset" if has_word("--hard") => everywhere,
        "read-tree" if has_word("--reset") && has_word("-u") => everywhere,
        "rebase" if has_word("--abort") || has_word("--skip") => everywhere,
        "apply" if has("--reverse", 'R') && named.is_empty() && !has_word("--cached") && !has_word("--check") => {
            everywhere
        }
        "switch" if has_word("--discard-changes") => everywhere,
        "checkout" | "restore" if named.contains(&":/") && !has("--staged", 'S') => everywhere,
        "checkout" | "switch" if has("--force", 'f') && !has_word("--") => everywhere,
        "checkout-index" if has("--force", 'f') => (named, FileKinds::TRACKED),
        // A branch's name is taken for a path too, and matches no file.
        "checkout" if !named.is_empty() => (named, FileKinds::TRACKED),
        "restore" if !named.is_empty() && (!has("--staged", 'S') || has("--worktree", 'W')) => {
            (named, FileKinds::TRACKED)
        }
        "rm" if has("--force", 'f') && !has_word("--cached") => (named, FileKinds::TRACKED),
        "mv" if has("--force", 'f') && named.len() == 2 => (vec![named[1]], FileKinds::ALL),
        "clean" if !has("--dry-run", 'n') => {
            let (only_ignored, also_ignored) = (has("-X", 'X'), has("-x", 'x'));
            let kinds = FileKinds { tracked: false, untracked: !only_ignored, ignored: only_ignored || also_ignored };
            (if named.is_empty() { vec!["."] } else { named }, kinds)
        }
        // A stash can be got back, but it takes other agents' work from under them.
        "stash" if matches!(named.first(), None | Some(&"push" | &"save")) => {
            let paths = if named.first() == Some(&"push") { named[1..].to_vec() } else { Vec::new() };
            let ignored = has("--all", 'a');
            (paths, FileKinds { tracked: true, untracked: ignored || has("--include-untracked", 'u'), ignored })
        }
        _ => return None,
    })
}

fn of_history(repository: &Path, verb: &str, arguments: &[String], named: &[&str]) -> Vec<Hazard> {
    let has = |long: &str, short: char| has_option(arguments, long, short);
    let moves = |tip: &str, kept: Option<&str>| Hazard::DropsCommits {
        repository: repository.into(),
        tip: tip.into(),
        kept: kept.map(Into::into),
    };
    let drops =
        |entry: Option<&str>| Hazard::DropsStash { repository: repository.into(), entry: entry.map(Into::into) };
    match (verb, named) {
        ("stash", ["clear"]) => vec![drops(None)],
        ("stash", ["drop"]) => vec![drops(Some("0"))],
        ("stash", ["drop", entry]) => vec![drops(Some(entry.trim_start_matches("stash@{").trim_end_matches('}')))],
        // A path is taken for a commit too, and is none.
        ("reset", [target]) => vec![moves("HEAD", Some(target))],
        ("branch", _) if has("-D", 'D') || (has("--delete", 'd') && has("--force", 'f')) => {
            named.iter().map(|branch| moves(branch, None)).collect()
        }
        ("update-ref", [branch]) if has("-d", 'd') => vec![moves(branch, None)],
        ("update-ref", [branch, target]) => vec![moves(branch, Some(target))],
        ("branch", [branch, target @ ..]) if has("--force", 'f') => {
            vec![moves(branch, target.first().copied().or(Some("HEAD")))]
        }
        ("checkout" | "switch", target) => {
            let branch = value_of(arguments, &["-B", "-C"]);
            branch.map(|branch| moves(branch, target.first().copied().or(Some("HEAD")))).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// What is lost if the files that this command lists are deleted.
pub fn of_deleting_listed(command: &ShellCommand) -> Option<Hazard> {
    let (repository, verb, arguments) = parts(command)?;
    let has = |long: &str, short: char| has_option(arguments, long, short);
    let kinds = match verb {
        "ls-files" if has("--others", 'o') => {
            let only_ignored = has("--ignored", 'i');
            FileKinds { tracked: false, untracked: !only_ignored, ignored: only_ignored || !has("--exclude", 'x') }
        }
        "ls-files" | "diff" => FileKinds::TRACKED,
        _ => return None,
    };
    Some(Hazard::Discards { repository, paths: Vec::new(), kinds })
}
