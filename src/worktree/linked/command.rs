//! Git commands that may write. Unlike crew's questions to git, they go by the user's config, filters included.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

use crate::worktree::git::{fields, paths};

/// What would lead git elsewhere, if crew was started from a hook or an alias.
pub const LOCATING_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
];

static SHARED_LOCK: OnceLock<File> = OnceLock::new();

/// Has each git from now on hold this empty, locked file open. Git finishes its step even if crew is killed, and the
/// crew that takes over can wait for that by the lock.
pub fn share_lock(lock: File) {
    SHARED_LOCK.get_or_init(|| lock);
}

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("can't run git in {path}: {1}", path = .0.display())]
    NotRun(PathBuf, io::Error),
    #[error("`git {0}` failed: {1}")]
    Failed(String, String),
}

/// Runs none of the user's hooks.
pub struct GitCommand {
    command: Command,
    name: String,
    input: Vec<u8>,
}

impl GitCommand {
    /// `root` is the top of a working tree, or a git folder. If it has stopped being one, git looks no higher.
    pub fn new(root: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        confine(&mut command, root);
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false", "-c", "submodule.recurse=false"]);
        command.args(["--no-pager", "--no-optional-locks", "--literal-pathspecs"]).args(arguments);
        Self { command, name: arguments.first().copied().unwrap_or_default().into(), input: Vec::new() }
    }

    pub fn arguments(mut self, more: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(more);
        self
    }

    /// Gives it these on its input, each ended by a NUL.
    pub fn reading(mut self, paths: &[PathBuf]) -> Self {
        self.input = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        self
    }

    pub fn with_index(mut self, index: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", index);
        self
    }

    pub fn run(self) -> Result<(), GitError> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().into())
    }

    pub fn path(self) -> Result<PathBuf, GitError> {
        let bytes = self.bytes()?;
        Ok(OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }

    /// For a command with `-z`.
    pub fn paths(self) -> Result<Vec<PathBuf>, GitError> {
        Ok(paths(&self.bytes()?).collect())
    }

    /// The files of a working tree that differ from its last commit. `options` are for `git status`.
    pub fn uncommitted(root: &Path, options: &[&str]) -> Result<Vec<PathBuf>, GitError> {
        let listed = Self::new(root, &["status", "--porcelain", "-z", "--no-renames"]).arguments(options).bytes()?;
        Ok(fields(&listed).map(|entry| OsStr::from_bytes(&entry["?? ".len()..]).into()).collect())
    }

    /// For a question that git answers by exiting with 0 or 1.
    pub fn holds(mut self) -> Result<bool, GitError> {
        let output = self.output()?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(self.failure(&output)),
        }
    }

    pub fn bytes(mut self) -> Result<Vec<u8>, GitError> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    fn failure(self, output: &Output) -> GitError {
        let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
        GitError::Failed(self.name, said.trim().into())
    }

    fn output(&mut self) -> Result<Output, GitError> {
        let folder = self.command.get_current_dir().unwrap_or(Path::new("")).to_owned();
        let lock = SHARED_LOCK.get().filter(|_| self.input.is_empty()).and_then(|lock| lock.try_clone().ok());
        self.command
            .process_group(0)
            .stdin(lock.map_or_else(Stdio::piped, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let ran = self.command.spawn().and_then(|mut git| {
            let (stdin, input) = (git.stdin.take(), &self.input);
            std::thread::scope(|scope| {
                scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
                git.wait_with_output()
            })
        });
        ran.map_err(|error| GitError::NotRun(folder, error))
    }
}

/// Has a command run in `root`, and any git that it starts work on that repository or on none.
pub fn confine(command: &mut Command, root: &Path) {
    command.current_dir(root).env("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root));
    command.env("GIT_TERMINAL_PROMPT", "0");
    for name in LOCATING_VARIABLES {
        command.env_remove(name);
    }
}
