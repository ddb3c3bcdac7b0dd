//! The few questions that crew asks git. They leave the index and refs alone, and run no program that a config names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug, Clone)]
pub struct Git {
    pub root: PathBuf,
}

impl Git {
    /// The working tree that `folder` is in.
    pub fn containing(folder: &Path) -> Option<Self> {
        let root = Self { root: folder.into() }.run(&["rev-parse", "--show-toplevel"], &[], Vec::new())?;
        Some(Self { root: OsStr::from_bytes(root.strip_suffix(b"\n")?).into() })
    }

    pub fn is_installed() -> bool {
        Command::new("git").arg("--version").output().is_ok()
    }

    /// Each file that differs from the last commit, and whether it is tracked.
    pub fn uncommitted(&self) -> Option<Vec<(PathBuf, bool)>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"];
        let listed = self.run(&status, &[], Vec::new())?;
        let entries = fields(&listed).filter_map(|entry| entry.split_at_checked("?? ".len()));
        let present = entries.filter(|(state, _)| !state.contains(&b'D'));
        Some(present.map(|(state, path)| (self.root.join(OsStr::from_bytes(path)), state != b"?? ")).collect())
    }

    /// Options that turn off each filter in the config. There are none for a name with `=` in it.
    fn without_filters(&self) -> Option<Vec<String>> {
        let names = self.run(&["config", "-z", "--name-only", "--list"], &[], Vec::new())?;
        let mut options = Vec::new();
        for name in fields(&names).filter(|name| name.starts_with(b"filter.")) {
            let name = str::from_utf8(name).ok().filter(|name| !name.contains('='))?;
            options.extend(["-c".into(), format!("{name}=")]);
        }
        Some(options)
    }

    fn run(&self, arguments: &[&str], paths: &[PathBuf], input: Vec<u8>) -> Option<Vec<u8>> {
        let mut command = Command::new("git");
        // A partial clone fetches what it lacks, by whatever command its config gives.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "--no-pager"]);
        if matches!(arguments.first(), Some(&"status" | &"diff-index" | &"hash-object")) {
            command.args(self.without_filters()?);
        }
        command.arg("--no-optional-locks").args((!paths.is_empty()).then_some("--literal-pathspecs")).args(arguments);
        command.args((!paths.is_empty()).then_some("--")).args(paths).current_dir(&self.root);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let mut stdin = child.stdin.take()?;
        // git answers as it reads, so writing and reading must go on together.
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(&input));
            child.wait_with_output()
        });
        output.ok().filter(|output| output.status.success()).map(|output| output.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Option<String> {
        Some(String::from_utf8_lossy(&self.run(arguments, &[], Vec::new())?).trim().into())
    }

    /// The commit that is checked out, or the empty tree before the first.
    pub fn head(&self) -> Option<String> {
        self.line(&["rev-parse", "--verify", "HEAD"]).or_else(|| self.line(&["hash-object", "-t", "tree", "--stdin"]))
    }

    /// `ls-files` with these options, below `paths` or everywhere.
    pub fn list(&self, options: &[&str], paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
        let listed = self.run(&[&["ls-files", "-z", "--exclude-standard"], options].concat(), paths, Vec::new())?;
        Some(fields(&listed).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// The files that may differ from `commit`, each with its digest there.
    pub fn suspects(&self, commit: &str, paths: &[PathBuf]) -> Option<BTreeMap<PathBuf, Option<String>>> {
        let raw = self.run(
            &["diff-index", "-z", "--raw", "--no-renames", "--ignore-submodules", "--end-of-options", commit],
            paths,
            Vec::new(),
        )?;
        let mut suspects: BTreeMap<_, _> =
            self.list(&["--others"], paths)?.into_iter().map(|path| (path, None)).collect();
        for [entry, path] in fields(&raw).collect::<Vec<_>>().as_chunks().0 {
            let digest = String::from_utf8_lossy(entry).split(' ').nth(2).map(str::to_owned);
            suspects.insert(
                OsStr::from_bytes(path).into(),
                digest.filter(|digest| digest.bytes().any(|digit| digit != b'0')),
            );
        }
        Some(suspects)
    }

    /// What git would call each of these files, in order.
    pub fn digests(&self, files: &[&Path]) -> Option<Vec<String>> {
        let quoted = files.iter().flat_map(|file| {
            // git reads a line that begins with a quote as a C string, which can hold any name.
            let escaped = file.as_os_str().as_bytes().iter().flat_map(|byte| format!("\\{byte:03o}").into_bytes());
            b"\"".iter().copied().chain(escaped).chain(*b"\"\n")
        });
        let digests = self.run(&["hash-object", "--stdin-paths"], &[], quoted.collect())?;
        Some(String::from_utf8_lossy(&digests).lines().map(Into::into).collect())
    }

    /// The digest of a symbolic link, which is that of the path it holds.
    pub fn link_digest(&self, target: &Path) -> Option<String> {
        let digest = self.run(&["hash-object", "--stdin"], &[], target.as_os_str().as_bytes().into())?;
        Some(String::from_utf8_lossy(&digest).trim().into())
    }

    pub fn is_ignored(&self, folder: &Path) -> bool {
        self.run(&["check-ignore", "-z", "--stdin"], &[], folder.as_os_str().as_bytes().into()).is_some()
    }

    pub fn patch(&self, commit: &str, file: &Path) -> Option<String> {
        let patch = self.run(&["diff-index", "-p", "--end-of-options", commit], &[file.into()], Vec::new())?;
        let patch = String::from_utf8_lossy(&patch);
        Some(patch.find("\n@@").map_or("", |start| &patch[start + 1..]).into())
    }
}

fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
