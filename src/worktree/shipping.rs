//! Commits the team's work on a branch, and leaves all else in the working tree and the index as it is.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use chrono::DateTime;

use super::git::Git;
use super::linked::{GitCommand, confine};
use super::objects::read_path;
use super::reflog::SHIPPING_ACTION;
use super::review::{Contents, FileContent, without_changes};
use crate::base::log::OrLog;
use crate::base::text::blob_digest;
use crate::evidence::WeighedTeam;
use crate::formats::report::Outcome;
use crate::model::{FileChange, FileMode, Time};

/// What is to be committed.
#[derive(Debug, Default)]
pub struct Shipment {
    root: PathBuf,
    /// By its path below the root. A file with no content is deleted.
    pub files: Vec<(PathBuf, Option<FileContent>)>,
    /// The files with uncommitted changes that are not the team's.
    pub left_out: Vec<PathBuf>,
    /// Those of `files` of which the user has staged a version of their own. Each has that version with the team's work
    /// in it, unless they overlap.
    staged: Vec<(PathBuf, Option<FileContent>)>,
}

impl Shipment {
    /// The team's part in each file, and all of those that are at or below `whole`.
    pub fn gather(team: &WeighedTeam, contents: &dyn Contents, whole: &[PathBuf]) -> Result<Self> {
        let root =
            team.main_tree().filter(|_| team.changes.has_snapshots()).context("this run has no git working tree")?;
        let mut shipment = Self { root: root.into(), ..Self::default() };
        for path in &GitCommand::uncommitted(root, &["--untracked-files=all", "--ignore-submodules"])? {
            if !shipment.files.iter().any(|(known, _)| known == path) {
                shipment.consider(
                    team,
                    contents,
                    path,
                    whole.iter().any(|named| root.join(path).starts_with(named)),
                )?;
            }
        }
        for path in shipment.git(&["diff-index", "--cached", "--name-only", "-z", "HEAD"]).paths().unwrap_or_default() {
            shipment.keep_staged(team, path)?;
        }
        Ok(shipment)
    }

    fn keep_staged(&mut self, team: &WeighedTeam, path: PathBuf) -> Result<()> {
        let Some((_, shipped)) = self.files.iter().find(|(shipped, _)| *shipped == path) else { return Ok(()) };
        let Ok(staged) = self.filtered(":0:", &path) else { return Ok(()) };
        let history = team.changes.file(&self.root.join(&path)).filter(|_| !self.left_out.contains(&path));
        let mut versions = history.iter().flat_map(|history| history.on_disk.values()).flat_map(|change| &change.after);
        let was_staged_by_team = versions.any(|version| version.digest() == Some(&blob_digest(&staged)));
        if was_staged_by_team || shipped.as_ref().is_some_and(|shipped| shipped.bytes == staged) {
            return Ok(());
        }
        let mut merged = None;
        if let Some((committed, shipped)) = self.committed(&path)?.zip(shipped.as_ref()) {
            let bytes = self.merge(&staged, &committed.bytes, &shipped.bytes).ok();
            merged = bytes.map(|bytes| FileContent { bytes, ..*shipped });
        }
        self.staged.push((path, merged));
        Ok(())
    }

    fn git(&self, arguments: &[&str]) -> GitCommand {
        GitCommand::new(&self.root, arguments)
    }

    fn consider(&mut self, team: &WeighedTeam, contents: &dyn Contents, path: &Path, is_whole: bool) -> Result<()> {
        let (file, shown) = (self.root.join(path), path.display());
        let is_in_passed_goal = |at: Time| {
            let goal = team.evidence().goal_at(at).filter(|goal| goal.number < team.evidence().goals.len());
            goal.is_none_or(|goal| goal.latest_of_each().all(|verdict| verdict.outcome() == Outcome::Pass))
        };
        let is_teams = |at: Time, change: &FileChange| team.is_teams_change(&file, at, change) && is_in_passed_goal(at);
        let history =
            team.changes.file(&file).filter(|history| history.on_disk.iter().any(|(at, change)| is_teams(*at, change)));
        if history.is_none() && !is_whole {
            self.left_out.extend(team.place(&file).is_none_or(|place| place.is_code()).then(|| path.into()));
            return Ok(());
        }
        let now = match read_path(&file) {
            Some((version, Some(bytes))) => Some(FileContent { mode: version.mode(), bytes }),
            Some((_, None)) => bail!("{shown} is too large for crew, or can't be read; commit it yourself first"),
            None => None,
        };
        if is_whole {
            self.files.push((path.into(), now));
            return Ok(());
        }

        let (committed, since) = (self.committed(path)?.map(|file| file.bytes), self.last_committed(path)?);
        let overlap =
            || format!("in {shown} the team's work can't be told from yours; `crew ship {shown}` takes the whole file");
        let without_team = without_changes(team, contents, &file, &|at, change| at >= since && is_teams(at, change));
        let without_team = without_team.with_context(overlap)?;
        if without_team.as_ref().map(|file| &file.bytes) == committed.as_ref() {
            self.files.push((path.into(), now));
            return Ok(());
        }
        self.left_out.push(path.into());
        if without_team != now {
            let ((committed, base), now) = committed.zip(without_team).zip(now).with_context(overlap)?;
            let bytes = self.merge(&committed, &base.bytes, &now.bytes).ok().with_context(overlap)?;
            self.files.extend((bytes != committed).then(|| (path.into(), Some(FileContent { bytes, ..now }))));
        }
        Ok(())
    }

    /// What the last commit has, as it would be checked out.
    pub fn committed(&self, path: &Path) -> Result<Option<FileContent>> {
        let entry = self.git(&["ls-tree", "-z", "HEAD", "--"]).arguments([path]).text().unwrap_or_default();
        let Some(mode) = entry.split(' ').next().and_then(FileMode::from_git) else { return Ok(None) };
        Ok(Some(FileContent { mode, bytes: self.filtered("HEAD:", path)? }))
    }

    /// `place` is how git names a commit or the index in front of a path.
    fn filtered(&self, place: &str, path: &Path) -> Result<Vec<u8>> {
        let name = [place.as_bytes(), path.as_os_str().as_bytes()].concat();
        Ok(self.git(&["cat-file", "--filters"]).arguments([OsStr::from_bytes(&name)]).bytes()?)
    }

    fn last_committed(&self, path: &Path) -> Result<Time> {
        let seconds = self.git(&["log", "-1", "--no-show-signature", "--format=%ct", "--"]).arguments([path]).text()?;
        Ok(seconds.parse().ok().and_then(|seconds| DateTime::from_timestamp(seconds, 0)).unwrap_or(Time::MIN_UTC))
    }

    /// `committed`, with what leads from `base` to `now`. It fails at a conflict.
    fn merge(&self, committed: &[u8], base: &[u8], now: &[u8]) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let files = ["committed", "base", "now"].map(|name| folder.path().join(name));
        for (file, bytes) in files.iter().zip([committed, base, now]) {
            fs::write(file, bytes)?;
        }
        Ok(self.git(&["merge-file", "--stdout"]).arguments(files).bytes()?)
    }

    /// Commits on `branch`, which is made unless it is checked out. The user's hooks run.
    pub fn commit(&self, branch: &str, message: &str) -> Result<()> {
        let git = Git { root: self.root.clone() };
        let (was_on, was_at) = (git.branch(), git.head());
        let is_new = was_on.as_deref() != Some(branch);
        if is_new {
            self.git(&["switch", "--quiet", "--create", branch]).run()?;
        }
        if self.files.is_empty() {
            return Ok(());
        }
        if let Err(error) = self.commit_with_own_index(message) {
            if is_new && git.head() == was_at {
                let back = was_on.as_ref().map_or(["--detach", &was_at], |name| ["--no-guess", name]);
                self.git(&["switch", "--quiet"]).arguments(back).run()?;
                self.git(&["branch", "--delete", branch]).run().or_log("delete an empty branch");
            }
            return Err(error);
        }
        self.update_index()
    }

    /// Without this, the index would seem to take the commit back.
    fn update_index(&self) -> Result<()> {
        let mut paths: Vec<PathBuf> = self.files.iter().map(|(path, _)| path.clone()).collect();
        for (path, merged) in &self.staged {
            paths.retain(|other| other != path);
            if let Some(merged) = merged {
                stage(&|arguments| self.git(arguments), path, merged)?;
            }
        }
        // With no path, git would reset them all.
        if !paths.is_empty() {
            self.git(&["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"]).reading(&paths).run()?;
        }
        Ok(())
    }

    fn commit_with_own_index(&self, message: &str) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let index = folder.path().join("index");
        let git = |arguments: &[&str]| self.git(arguments).with_index(&index);
        git(&["read-tree", "HEAD"]).run()?;
        for (path, content) in &self.files {
            match content {
                Some(content) => stage(&git, path, content)?,
                None => git(&["update-index", "--force-remove", "--"]).arguments([path]).run()?,
            }
        }
        let proved = git(&["write-tree"]).text()?;

        let mut commit = Command::new("git");
        confine(&mut commit, &self.root);
        commit.env("GIT_INDEX_FILE", &index).env("GIT_REFLOG_ACTION", SHIPPING_ACTION);
        let output = commit.args(["commit", "--quiet", "--message", message]).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "git made no commit: {}", said.trim());
        if self.git(&["rev-parse", "HEAD^{tree}"]).text()? != proved {
            self.git(&["reset", "--quiet", "--soft", "HEAD^"]).run()?;
            bail!(
                "a git hook changed what was being committed, so that commit is taken back; have the work checked again"
            );
        }
        Ok(())
    }
}

/// Puts this into the index that `git` works with, whatever the file on disk holds.
fn stage(git: &dyn Fn(&[&str]) -> GitCommand, path: &Path, FileContent { mode, bytes }: &FileContent) -> Result<()> {
    let copy = tempfile::NamedTempFile::new()?;
    fs::write(&copy, bytes)?;
    let hashing = match mode {
        FileMode::Link => git(&["hash-object", "-w", "--no-filters"]),
        _ => git(&["hash-object", "-w", "--path"]).arguments([path]),
    };
    let blob = hashing.arguments([copy.path()]).text()?;
    Ok(git(&["update-index", "--add", "--replace", "--cacheinfo", mode.in_git(), &blob]).arguments([path]).run()?)
}

/// Removes an agent's worktree and its branch, if `project` has all that is in them. Says whether it did.
pub fn remove_if_merged(project: &Path, worktree: &Path) -> Result<bool> {
    let Some(own) = Git::containing(worktree).filter(|own| own.root == worktree) else { return Ok(false) };
    let (git, branch) = (|arguments: &[&str]| GitCommand::new(project, arguments), own.branch());
    if !git(&["merge-base", "--is-ancestor", &own.head(), "HEAD"]).holds()? || !own.uncommitted()?.is_empty() {
        return Ok(false);
    }
    git(&["worktree", "remove"]).arguments([worktree]).run()?;
    if let Some(branch) = branch {
        git(&["branch", "--delete", &branch]).run()?;
    }
    Ok(true)
}
