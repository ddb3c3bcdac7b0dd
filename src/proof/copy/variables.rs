//! The environment that a check runs in: the user's own, with nothing in it that leads back to their files.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::borrowing::{Borrowed, is_python_manifest};
use super::relocation::Relocation;
use crate::base::text::digest;
use crate::proof::ProofJob;
use crate::worktree::linked::command::LOCATING_VARIABLES;
use crate::worktree::scanner::ScannedFiles;

/// What pip says when `PIP_REQUIRE_VIRTUALENV` has stopped it.
pub const PIP_REFUSED: &str = "Could not find an activated virtualenv (required)";

pub struct CheckVariables {
    all: BTreeMap<OsString, OsString>,
    /// Without the mount, these outrank an editable install in a Python that is not borrowed.
    python_sources: Vec<PathBuf>,
    /// cargo's. It goes by files' times, so sharing the user's would leave builds of old code there.
    pub build_folder: Option<PathBuf>,
    /// Takes what go, cargo and npm would install for the user. It is emptied with the rest of the copy.
    prefix: PathBuf,
}

/// Before any is relocated.
pub fn job_variables(job: &ProofJob) -> BTreeMap<OsString, OsString> {
    env::vars_os().chain(job.variables.iter().cloned()).collect()
}

impl CheckVariables {
    pub fn new(
        job: &ProofJob,
        tree: &Path,
        scanned: &ScannedFiles,
        borrowed: &Borrowed,
        relocation: &Relocation,
    ) -> Self {
        let folders_of = |is_wanted: fn(&Path) -> bool| -> BTreeSet<&Path> {
            scanned.files.iter().filter(|(path, _)| is_wanted(path)).filter_map(|(path, _)| path.parent()).collect()
        };
        let crates = folders_of(|path| path.file_name().is_some_and(|name| name == "Cargo.toml"));
        let workspace = job.folder.ancestors().filter(|folder| crates.contains(folder)).last().unwrap_or(Path::new(""));
        let build_folder = (!crates.is_empty()).then(|| tree.join(workspace).join("target"));
        let packages = folders_of(|path| is_python_manifest(path) && !path.ends_with("requirements.txt"));
        let python_sources = packages.iter().flat_map(|project| [tree.join(project).join("src"), tree.join(project)]);

        let own =
            job_variables(job).into_iter().filter(|(name, _)| !LOCATING_VARIABLES.iter().any(|known| name == known));
        let mut all: BTreeMap<OsString, OsString> = own.map(|(name, value)| (name, relocation.text(value))).collect();
        all.entry("PIP_REQUIRE_VIRTUALENV".into()).or_insert("1".into());
        let above = tree.parent().unwrap_or(tree);
        let uv_environment = OsString::from("UV_PROJECT_ENVIRONMENT");
        if all.get(&uv_environment).map(Path::new).is_some_and(|path| path.is_absolute() && !path.starts_with(above)) {
            all.remove(&uv_environment);
        }
        let prefix = above.join(".installed");
        redirect_installs(&mut all, &prefix, tree, job);
        let mut set = |name: &str, value: OsString| all.insert(name.into(), value);
        set("PWD", tree.join(&job.folder).components().collect::<PathBuf>().into());
        set("GIT_CEILING_DIRECTORIES", above.into());
        set("PYTHONDONTWRITEBYTECODE", "1".into());
        // An environment that is made for the copy goes with it.
        set("POETRY_VIRTUALENVS_IN_PROJECT", "true".into());
        set("PIPENV_VENV_IN_PROJECT", "1".into());
        // Compose goes by the folder's name, and would take the user's containers and volumes for the copy's.
        set("COMPOSE_PROJECT_NAME", format!("crew-{}", &digest(&[tree.as_os_str().as_encoded_bytes()])[..12]).into());
        if let Some(environment) = &borrowed.kept_environment {
            set("VIRTUAL_ENV", relocation.path(environment).into());
        }
        if let Some(build_folder) = &build_folder {
            set("CARGO_TARGET_DIR", build_folder.into());
            set("CARGO_BUILD_BUILD_DIR", build_folder.into());
        }
        Self { all, python_sources: python_sources.collect(), build_folder, prefix }
    }

    /// npx fails if its prefix lacks these.
    pub fn folders_needed(&self) -> [PathBuf; 2] {
        [self.prefix.join("bin"), self.prefix.join("lib")]
    }

    /// Folders that `more` adds to a search path go in front of those that are there.
    pub fn with(
        &self,
        more: &[(String, OsString)],
        relocation: &Relocation,
        is_mounted: bool,
    ) -> Result<BTreeMap<OsString, OsString>> {
        let mut all = self.all.clone();
        put_in_front(&mut all, "PATH", vec![self.prefix.join("bin")])?;
        if !is_mounted {
            put_in_front(&mut all, "PYTHONPATH", self.python_sources.clone())?;
        }
        for (name, value) in more {
            if matches!(&**name, "PATH" | "PYTHONPATH") {
                let inherited = Vec::from_iter(env::var_os(name).iter().flat_map(env::split_paths));
                put_in_front(&mut all, name, env::split_paths(value).filter(|new| !inherited.contains(new)).collect())?;
            } else {
                all.insert(name.into(), relocation.text(value.clone()));
            }
        }
        Ok(all)
    }
}

/// A place in the project that the user has chosen stays, since it leads to the copy already.
fn redirect_installs(all: &mut BTreeMap<OsString, OsString>, prefix: &Path, tree: &Path, job: &ProofJob) {
    let mut places = vec![("GOBIN", prefix.join("bin")), ("CARGO_INSTALL_ROOT", prefix.into())];
    // nvm refuses to work once npm has a prefix.
    if !job.command.contains("nvm") && !job.settings.setup.contains("nvm") {
        places.extend([("npm_config_prefix", prefix.into()), ("NPM_CONFIG_PREFIX", prefix.into())]);
    }
    for (name, place) in places {
        if !all.get(OsStr::new(name)).is_some_and(|own| Path::new(own).starts_with(tree)) {
            all.insert(name.into(), place.into());
        }
    }
}

fn put_in_front(all: &mut BTreeMap<OsString, OsString>, name: &str, mut folders: Vec<PathBuf>) -> Result<()> {
    if !folders.is_empty() {
        folders.extend(all.get(OsStr::new(name)).into_iter().flat_map(env::split_paths));
        all.insert(name.into(), env::join_paths(folders)?);
    }
    Ok(())
}
