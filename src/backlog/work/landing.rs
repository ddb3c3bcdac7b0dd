//! Moves the user's branch to a proved commit. This is the one place where a backlog touches what is the user's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::StepContext;
use crate::backlog::goal::Obstacle;
use crate::backlog::machine::StepOutcome;
use crate::base::files::{Depth, Watch, is_real_folder};
use crate::worktree::linked::command::confine;
use crate::worktree::linked::{GitCommand, GitError};

/// What git keeps in its folder while the user is in the middle of something.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_START", "bisect"),
];
/// Where a rebase or a bisect notes the branch that it will return to.
const RETURNS_TO: [&str; 3] = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
const FOLLOW_AND_COMMIT: &str =
    r#"git update-index -q --refresh >&2; git read-tree -m -u --no-recurse-submodules "$1" "$2" >&2 && echo commit"#;
/// A git of the user's or their editor's can come between a look and the move.
const TRIES: usize = 4;

pub struct TargetBranch<'a> {
    /// Any working tree of the repository.
    pub checkout: &'a Path,
    pub name: &'a str,
}

/// A working tree that has the target checked out, or will return to it.
struct TargetCheckout {
    root: PathBuf,
    git_folder: PathBuf,
}

impl TargetBranch<'_> {
    fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    pub fn tip(&self) -> Result<String> {
        let tip = GitCommand::new(self.checkout, &["rev-parse", "--verify", "--quiet", &self.reference()]).text();
        match tip {
            Err(GitError::Failed(_, said)) if said.is_empty() => bail!("there is no branch {} any more", self.name),
            tip => Ok(tip?),
        }
    }

    pub fn contains(&self, commit: &str) -> Result<bool> {
        Ok(GitCommand::new(self.checkout, &["merge-base", "--is-ancestor", commit, &self.tip()?]).holds()?)
    }

    pub fn land(&self, commit: &str, parent: &str) -> Result<StepOutcome> {
        let mut tries = 0;
        loop {
            if self.tip()? != parent {
                return Ok(if self.contains(commit)? { StepOutcome::Landed } else { StepOutcome::TargetMoved });
            }
            let checkout = self.find_checkout()?;
            if let Some(obstacle) = self.obstacle(checkout.as_ref(), commit, parent)? {
                return Ok(StepOutcome::Obstructed(obstacle));
            }
            match self.swap(checkout.as_ref(), commit, parent) {
                Ok(()) => return Ok(StepOutcome::Landed),
                Err(error) if tries == TRIES => return Err(error),
                Err(_) => tries += 1,
            }
        }
    }

    fn find_checkout(&self) -> Result<Option<TargetCheckout>> {
        let listed = GitCommand::new(self.checkout, &["worktree", "list", "--porcelain"]).text()?;
        let mut found = Vec::new();
        for entry in listed.split("\n\n") {
            let Some(root) = entry.lines().next().and_then(|line| line.strip_prefix("worktree ")) else { continue };
            let has_it = entry.lines().any(|line| line.strip_prefix("branch ") == Some(&self.reference()));
            let is_detached = entry.lines().any(|line| line == "detached");
            if !(has_it || is_detached) || !Path::new(root).is_dir() {
                continue;
            }
            // Where the git folder lies apart from its working tree, as a submodule's does, git lists the former.
            let root = Path::new(if Path::new(root).join(".git").exists() { root.as_ref() } else { self.checkout });
            let git_folder = GitCommand::new(root, &["rev-parse", "--absolute-git-dir"]).path()?;
            let names_it = |note: &&str| {
                fs::read_to_string(git_folder.join(note))
                    .is_ok_and(|name| [self.name, &self.reference()].contains(&name.trim()))
            };
            if has_it || RETURNS_TO.iter().any(names_it) {
                found.push(TargetCheckout { root: root.into(), git_folder });
            }
        }
        anyhow::ensure!(found.len() < 2, "{} is checked out in more than one worktree", self.name);
        Ok(found.pop())
    }

    /// This only reads.
    fn obstacle(&self, checkout: Option<&TargetCheckout>, commit: &str, parent: &str) -> Result<Option<Obstacle>> {
        let Some(TargetCheckout { root, git_folder }) = checkout else { return Ok(None) };
        if let Some((_, name)) = OPERATIONS.iter().find(|(sign, _)| git_folder.join(sign).exists()) {
            return Ok(Some(Obstacle::Operation((*name).into())));
        }
        let files = files_in_the_way(root, commit, parent)?;
        if !files.is_empty() {
            return Ok(Some(Obstacle::Files(files)));
        }
        Ok(lasting_lock(git_folder).map(Obstacle::Lock))
    }

    /// Git locks the branch and HEAD if the branch is still at `parent`, the files follow while it holds them, and then
    /// the branch moves. `git merge --ff-only` has no such check: it would move whichever branch the user had just
    /// switched to, and bring back commits that they had just reset away.
    fn swap(&self, checkout: Option<&TargetCheckout>, commit: &str, parent: &str) -> Result<()> {
        let root = checkout.map_or(self.checkout, |checkout| &checkout.root);
        let mut git = Command::new("git");
        confine(&mut git, root);
        git.args(["update-ref", "-m", "land a proved goal", "--stdin"]).process_group(0);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (mut orders, answers) = git.stdin.take().zip(git.stdout.as_mut()).context("git has no pipes")?;
        write!(orders, "start\nupdate {} {commit} {parent}\nprepare\n", self.reference())?;
        let is_locked = BufReader::new(answers).lines().map_while(Result::ok).any(|line| line == "prepare: ok");

        let mut said = Vec::new();
        let checked_out = self.find_checkout()?.map(|checkout| checkout.root);
        if is_locked && checked_out.as_ref() == checkout.map(|checkout| &checkout.root) {
            // A shell of its own gives the word, so that killing crew can't part the files from the branch.
            let files_follow = checkout.is_some() && !has_followed(root, commit, parent)?;
            let script = if files_follow { FOLLOW_AND_COMMIT } else { "echo commit" };
            let mut shell = Command::new("sh");
            confine(&mut shell, root);
            shell.args(["-c", script, "sh", parent, commit]).process_group(0);
            said = shell.stdin(Stdio::null()).stdout(orders).output()?.stderr;
        } else {
            drop(orders);
        }
        let output = git.wait_with_output()?;
        if !String::from_utf8_lossy(&output.stdout).contains("commit: ok") {
            said.extend(output.stderr);
            bail!("{} could not be moved: {}", self.name, String::from_utf8_lossy(&said).trim());
        }
        Ok(())
    }
}

/// An editor's `git status` holds the index for a moment, and an open commit message for as long as it is open.
fn lasting_lock(git_folder: &Path) -> Option<PathBuf> {
    let lock = git_folder.join("index.lock");
    for _ in 0..20 {
        if !lock.exists() {
            return None;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    Some(lock)
}

/// Whether the index has all that the commit changes, as after a landing that the power cut off.
fn has_followed(root: &Path, commit: &str, parent: &str) -> Result<bool, GitError> {
    let changed = GitCommand::new(root, &["diff-tree", "-r", "-z", "--name-only", parent, commit]).paths()?;
    let lacking = staged_unlike(root, commit)?;
    Ok(!changed.iter().any(|path| lacking.contains(path)))
}

fn staged_unlike(root: &Path, commit: &str) -> Result<HashSet<PathBuf>, GitError> {
    Ok(HashSet::from_iter(
        GitCommand::new(root, &["diff-index", "--cached", "-z", "--name-only", commit, "--"]).paths()?,
    ))
}

/// The user's staged, unstaged, untracked or ignored files that the commit would change.
fn files_in_the_way(root: &Path, commit: &str, parent: &str) -> Result<Vec<PathBuf>, GitError> {
    let git = |arguments: &[&str]| GitCommand::new(root, arguments);
    let changes = |filter| git(&["diff-tree", "-r", "-z", "--name-only", filter, parent, commit]).paths();
    let changed: HashSet<PathBuf> = changes("--diff-filter=ADMT")?.into_iter().collect();
    let folders: HashSet<&Path> = changed.iter().flat_map(|path| path.ancestors()).collect();
    let collides = |path: &Path| folders.contains(path) || path.ancestors().any(|above| changed.contains(above));
    // What is staged just as the commit has it is from a landing that was cut off, and stays as it is.
    let staged_otherwise = staged_unlike(root, commit)?;

    let mut files = Vec::new();
    for entry in
        git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules"]).paths()?
    {
        let Some((state, name)) = entry.as_os_str().as_encoded_bytes().split_at_checked("XY ".len()) else { continue };
        let path = PathBuf::from(OsStr::from_bytes(name));
        let is_unmerged = state.contains(&b'U') || matches!(state, b"AA " | b"DD ");
        if is_unmerged || (collides(&path) && (state[1] != b' ' || staged_otherwise.contains(&path))) {
            files.push(path);
        }
    }
    // git itself would write over an ignored file without a word.
    let added = changes("--diff-filter=A")?;
    let is_occupied = |path: &Path, is_folder_wanted: bool| {
        root.join(path).symlink_metadata().is_ok() && !(is_folder_wanted && is_real_folder(&root.join(path)))
    };
    let occupied: Vec<&Path> =
        added.iter().filter_map(|new| new.ancestors().find(|path| is_occupied(path, path != new))).collect();
    for batch in occupied.chunks(200) {
        files.extend(git(&["ls-files", "-z", "--others", "--"]).arguments(batch).paths()?);
    }
    files.sort();
    files.dedup();
    Ok(files)
}

impl StepContext<'_> {
    pub(super) fn await_way(&self, known: &Obstacle) -> Result<StepOutcome> {
        let (target, candidate) = (self.target(), self.goal.candidate.as_ref().context("it has no commit")?);
        let (mut watch, remote) = Watch::new();
        self.cancellation.on_cancel(move || remote.send(()));
        loop {
            let Some(checkout) = target.find_checkout()? else { return Ok(StepOutcome::WayChanged) };
            watch.want(&checkout.git_folder, Depth::Changes);
            if let Obstacle::Files(files) = known {
                for folder in files.iter().filter_map(|file| file.parent()) {
                    watch.want(&checkout.root.join(folder), Depth::Changes);
                }
            }
            watch.attach_now();
            // While the way is blocked, a tip that has moved is not worth a proof.
            let obstacle = target.obstacle(Some(&checkout), &candidate.commit, &candidate.parent)?;
            if obstacle.as_ref() != Some(known) || !watch.next(true).instructions.is_empty() {
                return Ok(StepOutcome::WayChanged);
            }
        }
    }
}
