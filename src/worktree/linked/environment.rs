//! The environment of what runs in a worktree. The user's own leads to their checkout, in an activated Python
//! environment or an editable install, and would have a worktree's tests run the checkout's code.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{LinkedTree, WorktreeError, ports, python};

const PORT: &str = "CREW_PORT";
const PIP_GUARD: &str = "PIP_REQUIRE_VIRTUALENV";

impl LinkedTree {
    /// For agents, checks and hooks. The checkout's programs stand in for those that the worktree lacks.
    pub fn environment(&self) -> Result<Vec<(OsString, OsString)>, WorktreeError> {
        let path = search_path("PATH").into_iter().flat_map(|entry| self.twin(&entry).into_iter().chain([entry]));
        let mut variables = self.common_variables(path.collect())?;
        variables.retain(|(name, value)| name != "VIRTUAL_ENV" || Path::new(value).exists());
        let inherited = search_path("PYTHONPATH").into_iter().map(|entry| self.twin(&entry).unwrap_or(entry));
        let sources: Vec<PathBuf> = self.python_sources()?.into_iter().chain(inherited).collect();
        if !sources.is_empty() {
            variables.extend(env::join_paths(sources).ok().map(|sources| ("PYTHONPATH".into(), sources)));
        }
        Ok(variables)
    }

    /// The same as lines for a shell. That has a `PATH` of its own, so this only puts the worktree's folders in front.
    pub fn exports(&self) -> Result<Vec<u8>, WorktreeError> {
        let mut script = Vec::new();
        for (name, value) in self.environment()? {
            let (value, rest) = match name == "PATH" {
                true => (self.own_part_of(&value), ":\"$PATH\""),
                false => (value, ""),
            };
            if let Some(quoted) = shlex::bytes::try_quote(value.as_bytes()).ok().filter(|_| !value.is_empty()) {
                script.extend([b"export ", name.as_bytes(), b"=", &quoted, rest.as_bytes(), b"\n"].concat());
            }
        }
        Ok(script)
    }

    fn own_part_of(&self, search_path: &OsStr) -> OsString {
        let copy = self.outsiders_copy();
        let is_own = |entry: &PathBuf| [&self.root].into_iter().chain(&copy).any(|own| entry.starts_with(own));
        env::join_paths(env::split_paths(search_path).filter(is_own)).unwrap_or_default()
    }

    pub fn port(&self) -> Result<u16, WorktreeError> {
        ports::claim(&self.state, &self.root).map_err(|error| WorktreeError::Disk(self.state.join("ports"), error))
    }

    /// Without the checkout's programs, since its `pip` would install the worktree into the user's environment.
    pub(super) fn setup_environment(&self) -> Result<Vec<(OsString, OsString)>, WorktreeError> {
        let activated = python::active_environment().filter(|venv| self.twin(venv).is_some());
        let is_activated = |entry: &Path| activated.as_ref().is_some_and(|venv| entry.starts_with(venv));
        let mut path = Vec::new();
        for entry in search_path("PATH") {
            path.extend(self.twin(&entry));
            if !is_activated(&entry) {
                path.push(entry);
            }
        }
        self.common_variables(path)
    }

    fn common_variables(&self, path: Vec<PathBuf>) -> Result<Vec<(OsString, OsString)>, WorktreeError> {
        let mut variables = vec![(PORT.into(), self.port()?.to_string().into())];
        // An install into the system's Python would outlive the worktree, and might lead to it.
        variables.push((PIP_GUARD.into(), env::var_os(PIP_GUARD).unwrap_or("1".into())));
        variables.extend(env::join_paths(path).ok().map(|path| ("PATH".into(), path)));
        for name in ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR"] {
            let twin = env::var_os(name).and_then(|value| self.twin(Path::new(&value)));
            variables.extend(twin.map(|twin| (name.into(), twin.into())));
        }
        Ok(variables)
    }

    /// The worktree's own place for a path in the checkout, or in a Python environment that it has a copy of.
    fn twin(&self, path: &Path) -> Option<PathBuf> {
        if let Some(inner) = self.below_checkout(path) {
            return (!path.starts_with(&self.root)).then(|| self.root.join(inner));
        }
        let inner = path.strip_prefix(python::active_environment()?).ok()?;
        Some(self.outsiders_copy()?.join(inner).components().collect())
    }

    /// What is in git's own folder is no part of the checkout.
    pub(super) fn below_checkout<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.checkout).ok().filter(|inner| !inner.starts_with(".git"))
    }

    /// Where each Python project keeps its packages. These come before any editable install.
    fn python_sources(&self) -> Result<Vec<PathBuf>, WorktreeError> {
        let is_manifest = |file: &&PathBuf| {
            ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| file.ends_with(name))
                && !crate::formats::layout::is_test(&file.to_string_lossy())
        };
        let mut sources = Vec::new();
        for manifest in self.git(&["ls-files", "-z"]).paths()?.iter().filter(is_manifest) {
            let project = self.root.join(manifest.parent().unwrap_or(Path::new("")));
            let nested = project.join("src");
            let source = if nested.is_dir() && !nested.join("__init__.py").exists() { nested } else { project };
            // A package's own folder would have its modules hide Python's.
            if !source.join("__init__.py").exists() && !sources.contains(&source) {
                sources.push(source);
            }
        }
        Ok(sources)
    }
}

fn search_path(name: &str) -> Vec<PathBuf> {
    env::var_os(name).map(|value| env::split_paths(&value).collect()).unwrap_or_default()
}
