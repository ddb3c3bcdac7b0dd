//! Makes a check read the copy, and lends it the project's dependency folders without letting it change them.
//!
//! Editable installs and workspace links lead back to the project's own path. On Linux the copy is mounted over that
//! path, in a namespace that only the check sees. Elsewhere, links and search paths are pointed at the copy.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::ProofJob;
use super::sources::Files;
use crate::base::files::{entries, is_real_folder};

const MANIFESTS: [&str; 7] =
    ["package.json", "pyproject.toml", "setup.py", "requirements.txt", "go.mod", "composer.json", "Gemfile"];
const DEPENDENCY_FOLDERS: [&str; 7] = ["node_modules", ".venv", "venv", ".tox", ".yarn", "vendor", "__pypackages__"];

/// Where a check runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckPlace {
    pub root: PathBuf,
    pub copy: PathBuf,
    /// Takes what the check writes to borrowed folders.
    scratch: PathBuf,
    // The rest are below the root.
    folder: PathBuf,
    borrowed: BTreeSet<PathBuf>,
    python_projects: BTreeSet<PathBuf>,
    /// cargo's. It goes by files' times, so sharing the project's would leave builds of old code there.
    pub build_folder: Option<PathBuf>,
}

impl CheckPlace {
    /// `home` is the folder that the copy is in.
    pub(super) fn new(job: &ProofJob, home: &Path, files: &Files) -> Result<Self> {
        let root = &job.git.root;
        let folders_with = |names: &[&str]| -> BTreeSet<PathBuf> {
            let is_named = |path: &&std::ffi::OsString| {
                names.iter().any(|name| path.as_encoded_bytes().ends_with(name.as_bytes()))
            };
            files.keys().filter(is_named).filter_map(|path| Some(Path::new(path).parent()?.to_owned())).collect()
        };
        let python_projects = folders_with(&["pyproject.toml", "setup.py"]);
        let projects = folders_with(&MANIFESTS).into_iter().chain([PathBuf::new(), job.folder.clone()]);
        let mut borrowed: BTreeSet<PathBuf> =
            projects.flat_map(|project| DEPENDENCY_FOLDERS.map(|name| project.join(name))).collect();
        let beside_python = python_projects
            .iter()
            .flat_map(|project| [entries(&root.join(project)), entries(&root.join(project).join("src"))].concat());
        let installed = beside_python.filter(|path| {
            path.extension().is_some_and(|ending| ending == "egg-info") || path.join("pyvenv.cfg").exists()
        });
        borrowed.extend(installed.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_owned())));
        for named in job.settings.borrow.iter().map(Path::new) {
            ensure!(
                named.components().all(|part| matches!(part, Component::Normal(_))),
                "{} can't be borrowed: name it from the repository's root",
                named.display()
            );
            borrowed.insert(named.components().collect());
        }
        borrowed.retain(|path| root.join(path).exists());
        // One that has files of the project's own comes with the copy.
        borrowed.retain(|path| {
            !files.keys().any(|file| {
                file.as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
                    && Path::new(file).starts_with(path)
            })
        });

        let crates = folders_with(&["Cargo.toml"]);
        let workspace = job.folder.ancestors().filter(|folder| crates.contains(*folder)).last();
        let build_folder = (!crates.is_empty()).then(|| workspace.unwrap_or(Path::new("")).join("target"));
        let (copy, scratch) = (home.join("tree"), home.join("scratch"));
        Ok(Self {
            root: root.clone(),
            copy,
            scratch,
            folder: job.folder.clone(),
            borrowed,
            python_projects,
            build_folder,
        })
    }

    /// Prepares this process, which must have one thread. Returns the shell to run, and whether the copy is mounted.
    pub fn enter(&self, script: &str, has_setup: bool) -> Result<(Command, bool)> {
        let mut shell = Command::new("bash");
        let is_mounted = std::env::var_os("CREW_NO_MOUNT").is_none() && mounts::enter_namespace();
        let place = if is_mounted { &self.root } else { &self.copy };
        if is_mounted {
            self.mount()?;
        } else {
            // A set-up command would install through the links, into the user's own folders.
            if !has_setup {
                self.link()?;
            }
            let sources =
                self.python_projects.iter().flat_map(|project| [place.join(project).join("src"), place.join(project)]);
            let own = std::env::var_os("PYTHONPATH")
                .into_iter()
                .flat_map(|paths| std::env::split_paths(&paths).collect::<Vec<_>>());
            shell.env("PYTHONPATH", std::env::join_paths(sources.chain(own))?).env("PYTHONDONTWRITEBYTECODE", "1");
            shell.env("GIT_CEILING_DIRECTORIES", self.copy.parent().unwrap_or(place));
        }
        if let Some(build_folder) = &self.build_folder {
            shell.env("CARGO_TARGET_DIR", place.join(build_folder));
        }
        // go names no test that passes unless it is told to.
        shell.env("GOFLAGS", format!("{} -v", std::env::var("GOFLAGS").unwrap_or_default()).trim());
        let script = script.replace(&*self.root.to_string_lossy(), &place.to_string_lossy());
        fs::create_dir_all(place.join(&self.folder))?;
        shell.arg("-c").arg(script).current_dir(place.join(&self.folder));
        Ok((shell, is_mounted))
    }

    fn mount(&self) -> Result<()> {
        let _ = fs::remove_dir_all(&self.scratch);
        let git = Some(PathBuf::from(".git")).filter(|git| self.root.join(git).is_dir());
        for (nth, path) in self.borrowed.iter().chain(&git).enumerate() {
            let (own, place) = (self.root.join(path), self.copy.join(path));
            let lent = match own.is_dir() {
                true => fs::create_dir_all(&place)
                    .and_then(|()| mounts::lend(&own, &place, &self.scratch.join(nth.to_string()))),
                false => {
                    fs::create_dir_all(place.parent().unwrap_or(&place)).and_then(|()| fs::copy(&own, &place).map(drop))
                }
            };
            lent.with_context(|| format!("can't borrow {}", path.display()))?;
        }
        mounts::bind(&self.copy, &self.root).context("can't mount the copy")
    }

    fn link(&self) -> Result<()> {
        for path in self.borrowed.iter().filter(|path| self.copy.join(path).symlink_metadata().is_err()) {
            let (own, place) = (self.root.join(path), self.copy.join(path));
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            let linked =
                if path.ends_with("node_modules") { self.link_packages(&own, &place) } else { symlink(own, place) };
            linked.with_context(|| format!("can't borrow {}", path.display()))?;
        }
        Ok(())
    }

    /// A link for each package, since those of a workspace must lead to the copy. Tools' caches are left behind.
    fn link_packages(&self, own: &Path, place: &Path) -> std::io::Result<()> {
        fs::create_dir_all(place)?;
        for package in entries(own) {
            let name = package.file_name().unwrap_or_default();
            let real = package.canonicalize().unwrap_or_else(|_| package.clone());
            let in_workspace =
                real.strip_prefix(&self.root).ok().filter(|inner| !inner.iter().any(|part| part == "node_modules"));
            match name.to_string_lossy() {
                scope if scope.starts_with('@') && is_real_folder(&package) => {
                    self.link_packages(&package, &place.join(name))?
                }
                cache if cache.starts_with(".cache") || cache.starts_with(".vite") => {}
                _ => symlink(
                    in_workspace.map_or_else(|| package.clone(), |inner| self.copy.join(inner)),
                    place.join(name),
                )?,
            }
        }
        Ok(())
    }
}

#[cfg(target_os = "linux")]
mod mounts {
    use std::path::Path;
    use std::{fs, io};

    use nix::mount::{MsFlags, mount};
    use nix::sched::{CloneFlags, unshare};

    const NONE: Option<&str> = None;

    /// Says whether this process can now mount things that no other sees.
    pub fn enter_namespace() -> bool {
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let as_user = || -> io::Result<()> {
            unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
        };
        (unshare(CloneFlags::CLONE_NEWNS).is_ok() || as_user().is_ok())
            && mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).is_ok()
    }

    pub fn bind(from: &Path, to: &Path) -> io::Result<()> {
        Ok(mount(Some(from), to, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
    }

    /// Writes go to `scratch`. Where the kernel can't arrange that, they are refused.
    pub fn lend(own: &Path, place: &Path, scratch: &Path) -> io::Result<()> {
        let [upper, work] = ["upper", "work"].map(|name| scratch.join(name));
        fs::create_dir_all(&upper).and(fs::create_dir_all(&work))?;
        let quoted = |path: &Path| path.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,").replace(':', "\\:");
        let layers = format!(
            "lowerdir={},upperdir={},workdir={},userxattr,volatile",
            quoted(own),
            quoted(&upper),
            quoted(&work)
        );
        if mount(Some("overlay"), place, Some("overlay"), MsFlags::empty(), Some(layers.as_str())).is_ok() {
            return Ok(());
        }
        bind(own, place)?;
        let read_only =
            MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
        Ok(mount(NONE, place, NONE, read_only, NONE)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod mounts {
    use std::io;
    use std::path::Path;

    pub fn enter_namespace() -> bool {
        false
    }

    pub fn bind(_: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn lend(own: &Path, place: &Path, _: &Path) -> io::Result<()> {
        bind(own, place)
    }
}
