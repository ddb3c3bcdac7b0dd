//! The few questions that crew asks git. They leave the index and refs alone, and run no program that a config names.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::model::{FileMode, Version};

#[derive(Debug, Clone)]
pub struct Git {
    pub root: PathBuf,
}

impl Git {
    /// The working tree that `folder` is in.
    pub fn containing(folder: &Path) -> Option<Self> {
        let root = Self { root: folder.into() }.run(&["rev-parse", "--show-toplevel"], &[]).ok()?;
        Some(Self { root: path(root.strip_suffix(b"\n")?) })
    }

    /// The commit that is checked out, or nothing before the first.
    pub fn head(&self) -> String {
        self.resolve("HEAD").unwrap_or_default()
    }

    /// `None` where no branch is checked out.
    pub fn branch(&self) -> Option<String> {
        let name = self.run(&["symbolic-ref", "--short", "--quiet", "HEAD"], &[]).ok()?;
        Some(String::from_utf8_lossy(&name).trim().into())
    }

    /// The digest of what `name` stands for.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let digest = self.run(&["rev-parse", "--verify", "--end-of-options", name], &[]).ok()?;
        Some(String::from_utf8_lossy(&digest).trim().into())
    }

    /// A commit's files, without its submodules.
    pub fn files_of(&self, commit: &str) -> Result<Vec<(PathBuf, Version)>> {
        if commit.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.run(&["ls-tree", "-r", "-z", "--end-of-options", commit], &[])?;
        let file = |entry: &[u8]| {
            let (about, name) = entry.split_at(memchr::memchr(b'\t', entry)?);
            let [mode, _, digest] = str::from_utf8(about).ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((path(&name[1..]), version(mode, digest)?))
        };
        Ok(fields(&listed).filter_map(file).collect())
    }

    pub fn tracked(&self) -> Result<Vec<PathBuf>> {
        Ok(paths(&self.run(&["ls-files", "-z"], &[])?).collect())
    }

    /// Those of `paths` that a rule ignores, even if they are tracked.
    pub fn ignored(&self, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        // The dot keeps a name that begins with a colon from being read as a pattern's options.
        let input: Vec<u8> =
            paths.iter().flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let output = self.output(&["check-ignore", "--no-index", "-z", "--stdin"], &input)?;
        let listed = if output.status.code() == Some(1) { Vec::new() } else { answer(output)? };
        Ok(fields(&listed).map(|name| path(name.strip_prefix(b"./").unwrap_or(name))).collect())
    }

    /// What each file that differs between two commits held in the first and in the second.
    pub fn differences(&self, from: &str, to: &str) -> Result<HashMap<PathBuf, [Option<Version>; 2]>> {
        let listed =
            self.run(&["diff-tree", "-r", "-z", "--raw", "--no-renames", "--end-of-options", from, to], &[])?;
        let difference = |[about, name]: &[&[u8]; 2]| {
            let about: Vec<&str> = str::from_utf8(about).ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, _] = about[..] else { return None };
            Some((path(name), [version(old_mode, old), version(new_mode, new)]))
        };
        Ok(fields(&listed).collect::<Vec<_>>().as_chunks().0.iter().filter_map(difference).collect())
    }

    /// Hands out those of the files with these digests that the repository has.
    pub fn blobs(&self, digests: &[&str], mut each: impl FnMut(&str, &[u8])) -> Result<()> {
        for batch in digests.chunks(500) {
            let output = self.run(&["cat-file", "--batch"], (batch.join("\n") + "\n").as_bytes())?;
            let mut rest = &output[..];
            while let Some(end) = memchr::memchr(b'\n', rest) {
                let header = String::from_utf8_lossy(&rest[..end]);
                rest = &rest[end + 1..];
                if let [digest, _, size] = header.split(' ').collect::<Vec<_>>()[..] {
                    let (blob, after) = rest.split_at_checked(size.parse()?).context("git cut a file short")?;
                    each(digest, blob);
                    rest = after.get(1..).unwrap_or_default();
                }
            }
        }
        Ok(())
    }

    /// Each file that differs from the last commit, and whether it is tracked.
    pub fn uncommitted(&self) -> Result<Vec<(PathBuf, bool)>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"];
        let listed = self.run_without_filters(&status)?;
        let entries = fields(&listed).filter_map(|entry| entry.split_at_checked("?? ".len()));
        let present = entries.filter(|(state, _)| !state.contains(&b'D'));
        Ok(present.map(|(state, name)| (self.root.join(path(name)), state != b"?? ")).collect())
    }

    /// For a question for which git reads files, and so would run filters.
    pub fn run_without_filters(&self, question: &[&str]) -> Result<Vec<u8>> {
        let mut arguments = Vec::new();
        for name in fields(&self.run(&["config", "-z", "--name-only", "--list"], &[])?) {
            if name.starts_with(b"filter.") {
                ensure!(!name.contains(&b'='), "a filter has a name by which it can't be turned off");
                arguments.extend(["-c".into(), format!("{}=", str::from_utf8(name)?)]);
            }
        }
        self.run(&arguments.iter().map(String::as_str).chain(question.iter().copied()).collect::<Vec<_>>(), &[])
    }

    /// What a rule ignores and git doesn't track. A folder stands for all that is in it.
    pub fn ignored_entries(&self) -> Result<Vec<PathBuf>> {
        let listed =
            self.run(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"], &[])?;
        Ok(fields(&listed).map(|name| self.root.join(path(name.strip_suffix(b"/").unwrap_or(name)))).collect())
    }

    /// The answer to a question that git answers in lines of text.
    pub(super) fn lines(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run(arguments, &[])?).lines().map(Into::into).collect())
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        answer(self.output(arguments, input)?)
    }

    fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut command = Command::new("git");
        // A partial clone fetches what it lacks, by whatever command its config gives.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "--no-pager", "--no-optional-locks"]);
        command.args(arguments).current_dir(&self.root);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.context("can't run git")?;
        let stdin = child.stdin.take();
        // git answers as it reads, so writing and reading must go on together.
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            Ok(child.wait_with_output()?)
        })
    }
}

fn answer(output: Output) -> Result<Vec<u8>> {
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

fn version(mode: &str, digest: &str) -> Option<Version> {
    Some(Version::of(digest, FileMode::from_git(mode)?))
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn paths(bytes: &[u8]) -> impl Iterator<Item = PathBuf> {
    fields(bytes).map(path)
}

pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
