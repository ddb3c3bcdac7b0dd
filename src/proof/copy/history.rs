//! Gives the copy a `.git` of its own, with the user's history, branches and index, and no way to their repository.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::mirror::MirrorPlan;
use crate::base::files::entries;
use crate::worktree::git::Git;

/// The starts of the settings that say how to read the files and the history. Others may name the user's folders.
const SETTINGS_KEPT: [&str; 15] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.sparsecheckout",
    "core.symlinks",
    "extensions.objectformat",
    "extensions.partialclone",
    "index.sparse",
    "branch.",
    "filter.",
    "remote.",
    "submodule.",
    "user.",
];

/// `original` and `copy` are the roots of the two working trees.
pub fn add(plan: &mut MirrorPlan, original: &Path, copy: &Path) -> Result<()> {
    let (git, place) = (Git { root: original.into() }, copy.join(".git"));
    let (shared, own) = (shared_folder(&git)?, folder_named(&git, "--git-dir")?);
    let head = match git.run(&["symbolic-ref", "--quiet", "HEAD"], &[]) {
        Ok(branch) => [b"ref: ", &branch[..]].concat(),
        Err(_) => git.run(&["rev-parse", "HEAD"], &[])?,
    };
    plan.add_text(&place.join("HEAD"), head);
    plan.add_text(&place.join("config"), settings(&git.run(&["config", "-z", "--list"], &[])?).into());
    plan.add_text(&place.join("packed-refs"), git.run(&["for-each-ref", "--format=%(objectname) %(refname)"], &[])?);
    plan.add_folder(&place.join("refs"));
    plan.add_folder(&place.join("hooks"));

    // Objects that the repository borrows from another are copied too.
    plan.add_text(&place.join("objects/info/alternates"), Vec::new());
    let alternates = std::fs::read_to_string(shared.join("objects/info/alternates")).unwrap_or_default();
    for objects in ["."].into_iter().chain(alternates.lines().filter(|line| !line.is_empty())) {
        plan.add_borrowed(&shared.join("objects").join(objects), &place.join("objects"));
    }
    for name in ["shallow", "info/exclude", "info/attributes", "git-crypt"] {
        plan.add_borrowed(&shared.join(name), &place.join(name));
    }
    let listed = entries(&own);
    let index_parts =
        listed.iter().filter_map(|path| path.file_name()?.to_str()).filter(|name| name.starts_with("sharedindex."));
    for name in ["index", "info/sparse-checkout"].into_iter().chain(index_parts) {
        plan.add_borrowed(&own.join(name), &place.join(name));
    }
    Ok(())
}

/// Keeps git from showing a relocated file as changed, and from putting back what leads to the user's files.
/// `variables` are the check's, which name no other repository.
pub fn shield(file: &Path, variables: &BTreeMap<OsString, OsString>) -> io::Result<()> {
    let mut git = Command::new("git");
    git.env_clear().envs(variables).current_dir(file.parent().unwrap_or(file));
    // It fails for a file that isn't tracked, which needs no shield.
    git.args(["update-index", "--skip-worktree", "--"]).args(file.file_name()).output().map(drop)
}

/// The `.git` that all worktrees of a repository share.
pub fn shared_folder(git: &Git) -> Result<PathBuf> {
    folder_named(git, "--git-common-dir")
}

fn folder_named(git: &Git, flag: &str) -> Result<PathBuf> {
    Ok(git.root.join(OsStr::from_bytes(git.run(&["rev-parse", flag], &[])?.trim_ascii_end())))
}

/// The copy's config file, from what `git config -z --list` printed.
fn settings(listed: &[u8]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let mut config = String::from("[core]\nrepositoryformatversion = 1\n[gc]\nauto = 0\n[maintenance]\nauto = false\n");
    for setting in String::from_utf8_lossy(listed).split('\0') {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
        let Some((section, name)) = key.rsplit_once('.') else { continue };
        if !SETTINGS_KEPT.iter().any(|start| key.starts_with(start)) || name == "pushurl" {
            continue;
        }
        let heading = section.split_once('.').map_or(section.into(), |(kind, own)| format!("{kind} {}", quoted(own)));
        config += &format!("[{heading}]\n{name} = {}\n", quoted(value));
        if key.starts_with("remote.") && name == "url" {
            config += "pushurl = /dev/null/a-proof-pushes-nothing\n";
        }
    }
    config
}
