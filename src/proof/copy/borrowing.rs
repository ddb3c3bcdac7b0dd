//! Finds what a check needs besides the project's files: dependencies, Python environments and neighbouring projects.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::variables::job_variables;
use crate::base::files::{entries, read_text, real_path};
use crate::base::text::without_dots;
use crate::proof::ProofJob;
use crate::worktree::git::Git;
use crate::worktree::linked::python::is_environment;
use crate::worktree::scanner::ScannedFiles;

const DEPENDENCY_FOLDERS: [&str; 8] =
    ["node_modules", ".venv", "venv", ".tox", ".nox", ".yarn", "vendor", "__pypackages__"];
/// Lock files whose names don't end in `.lock`, Yarn's map of packages, and the version that a Python install writes.
const INSTALLED_FILES: [&str; 9] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "bun.lockb",
    "go.sum",
    "go.work.sum",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    "_version.py",
];
const PYTHON_MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile"];
const OTHER_MANIFESTS: [&str; 6] = ["package.json", "Cargo.toml", "go.mod", "go.work", "composer.json", "Gemfile"];
/// The tools that keep a project's environment elsewhere: the program, a sign of its use, and how to ask it where.
const ENVIRONMENT_KEEPERS: [(&str, &str, &[&str]); 2] =
    [("poetry", "poetry.lock", &["env", "info", "--path"]), ("pipenv", "Pipfile", &["--venv"])];
const LARGEST_MANIFEST: usize = 1 << 20;
/// The most that is copied for an absolute link.
const MOST_LINKED_FILES: usize = 1000;
const MOST_LINKED_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Borrowed {
    /// Where the project is a linked worktree.
    pub main_checkout: Option<PathBuf>,
    /// By their paths below the root, each with where it is taken from.
    pub inside: BTreeMap<PathBuf, PathBuf>,
    /// What the project reaches by `..`, or by a link.
    pub neighbours: BTreeSet<PathBuf>,
    /// Python's, outside the project.
    pub environments: BTreeSet<PathBuf>,
    /// The environment that a tool knows by the project's path, and so wouldn't find from the copy.
    pub kept_environment: Option<PathBuf>,
}

impl Borrowed {
    pub fn find(job: &ProofJob, scanned: &ScannedFiles) -> Result<Self> {
        let root = &job.git.root;
        let mut borrowed = Self { main_checkout: main_checkout(&job.git), ..Self::default() };
        let paths = || scanned.files.iter().map(|(path, _)| path.as_path());
        let manifests: Vec<&Path> = paths().filter(|path| is_manifest(path)).collect();

        for path in scanned.left_out.iter().filter(|path| is_dependency(root, path)) {
            borrowed.borrow_inside(root, path);
        }
        borrowed.borrow_from_main_checkout(job, &manifests)?;
        for named in job.settings.borrow.iter().map(Path::new) {
            ensure!(named.is_relative(), "{} can't be borrowed: name it from the repository's root", named.display());
            let path = without_dots(&root.join(named));
            ensure!(!root.starts_with(&path), "{} can't be borrowed: the project is in it", named.display());
            match path.strip_prefix(root) {
                Ok(inside) => borrowed.borrow_inside(root, inside),
                Err(_) => borrowed.borrow_neighbour(root, &path),
            }
        }

        let links = scanned.files.iter().filter(|(_, file)| file.is_symlink()).map(|(path, _)| root.join(path));
        let linked = links.clone().filter_map(|link| {
            Some(without_dots(&link.parent()?.join(link.read_link().ok().filter(|to| to.is_relative())?)))
        });
        for path in linked.chain(manifests.iter().flat_map(|manifest| projects_named_in(&root.join(manifest)))) {
            borrowed.borrow_neighbour(root, &path);
        }
        for link in links {
            borrowed.borrow_linked_data(root, &link);
        }
        if paths().any(|path| path.as_os_str().as_encoded_bytes().ends_with(b".py")) {
            borrowed.borrow_environments(job, manifests.iter().any(|path| is_python_manifest(path)));
        }
        Ok(borrowed)
    }

    /// Each original, and its place among the user's files.
    pub fn loans(&self, root: &Path) -> Vec<(PathBuf, PathBuf)> {
        let inside = self.inside.iter().map(|(path, original)| (original.clone(), root.join(path)));
        inside
            .chain(self.neighbours.iter().chain(&self.environments).map(|path| (path.clone(), path.clone())))
            .collect()
    }

    /// A worktree that lacks it has the main checkout's. cargo's builds go by files' times, and so are never borrowed.
    fn borrow_inside(&mut self, root: &Path, path: &Path) {
        let checkouts = [root].into_iter().chain(self.main_checkout.as_deref());
        let original = checkouts.map(|checkout| checkout.join(path)).find(|original| original.exists());
        let is_no_loan = |original: &PathBuf| {
            path.iter().any(|name| name == ".git")
                || root.starts_with(real_path(original))
                || original.join(".rustc_info.json").exists()
        };
        self.inside.extend(original.filter(|original| !is_no_loan(original)).map(|original| (path.into(), original)));
    }

    fn borrow_from_main_checkout(&mut self, job: &ProofJob, manifests: &[&Path]) -> Result<()> {
        let Some(main) = self.main_checkout.clone() else { return Ok(()) };
        let projects = manifests.iter().filter_map(|manifest| manifest.parent()).chain([Path::new(""), &job.folder]);
        let beside = projects.collect::<BTreeSet<_>>().into_iter().flat_map(|project| entries(&main.join(project)));
        let lacking: Vec<PathBuf> = beside
            .filter_map(|path| Some(path.strip_prefix(&main).ok()?.to_owned()))
            .filter(|path| is_dependency(&main, path) && !job.git.root.join(path).exists())
            .collect();
        if lacking.is_empty() {
            return Ok(());
        }
        // One that isn't ignored may be lacking because the work removed it.
        let ignored = Git { root: main.clone() }.ignored(&lacking.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
        for path in lacking.iter().filter(|path| ignored.contains(*path) || is_environment(&main.join(path))) {
            self.borrow_inside(&job.git.root, path);
        }
        Ok(())
    }

    /// A project comes with its whole repository, and with its own neighbours.
    fn borrow_neighbour(&mut self, root: &Path, path: &Path) {
        let is_apart = |path: &Path| !path.starts_with(root) && !root.starts_with(real_path(path));
        if !is_apart(path) || !path.exists() || self.neighbours.iter().any(|known| path.starts_with(known)) {
            return;
        }
        let manifests: Vec<PathBuf> = entries(path).into_iter().filter(|path| is_manifest(path)).collect();
        let repository = path.ancestors().take_while(|above| is_apart(above)).find(|above| above.join(".git").exists());
        self.neighbours.insert(repository.filter(|_| !manifests.is_empty()).unwrap_or(path).into());
        for next in manifests.iter().flat_map(|manifest| projects_named_in(manifest)) {
            self.borrow_neighbour(root, &next);
        }
    }

    /// An absolute link may lead to a program, a device or a whole disk, so only a little of the user's data is taken.
    fn borrow_linked_data(&mut self, root: &Path, link: &Path) {
        let target = real_path(link);
        let is_users = env::home_dir().is_some_and(|home| target.starts_with(real_path(&home)))
            || root.parent().is_some_and(|above| above.parent().is_some() && target.starts_with(above));
        let overlaps = |known: &Path| target.starts_with(known) || known.starts_with(&target);
        let is_copied =
            overlaps(root) || self.neighbours.iter().chain(&self.main_checkout).any(|known| overlaps(known));
        if is_users && !is_copied && is_small_data(&target) {
            self.neighbours.insert(target);
        }
    }

    /// Those that the check could install into.
    fn borrow_environments(&mut self, job: &ProofJob, is_installable: bool) {
        let root = &job.git.root;
        let variables = job_variables(job);
        let variable = |name: &str| variables.get(OsStr::new(name));
        let named = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].into_iter().filter_map(variable);
        let mut found: Vec<PathBuf> = named.map(PathBuf::from).collect();
        let words = [&job.command, &job.settings.setup].into_iter().flat_map(|line| line.split([' ', ';', '\'', '"']));
        let mut programs: Vec<PathBuf> = words.map(PathBuf::from).collect();
        if is_installable {
            for program in ["python", "python3", "pip"] {
                let folders = variable("PATH").into_iter().flat_map(env::split_paths);
                programs.extend(folders.map(|folder| folder.join(program)).find(|path| path.is_file()));
            }
            self.kept_environment = self.ask_environment_keepers(job);
            found.extend(self.kept_environment.clone());
        }
        found.extend(programs.iter().filter_map(|program| Some(program.parent()?.parent()?.to_owned())));

        let main_checkout = self.main_checkout.clone();
        for environment in found.iter().filter(|path| path.is_absolute() && is_environment(path)) {
            let real = real_path(environment);
            let mut checkouts = [root].into_iter().chain(&main_checkout);
            match checkouts.find_map(|checkout| environment.strip_prefix(checkout).or(real.strip_prefix(checkout)).ok())
            {
                Some(inside) if !inside.starts_with(".git") => self.borrow_inside(root, inside),
                _ if root.starts_with(&real) => {}
                _ => _ = self.environments.insert(without_dots(environment)),
            }
        }
    }

    fn ask_environment_keepers(&self, job: &ProofJob) -> Option<PathBuf> {
        let folder = job.git.root.join(&job.folder);
        let (program, _, question) = ENVIRONMENT_KEEPERS.iter().find(|(program, sign, _)| {
            let manifest = read_text(&folder.join("pyproject.toml"), LARGEST_MANIFEST).unwrap_or_default().0;
            job.command.contains(program)
                || folder.join(sign).exists()
                || manifest.contains(&format!("[tool.{program}"))
        })?;
        [&job.git.root].into_iter().chain(&self.main_checkout).find_map(|checkout| {
            let mut asking = Command::new(program);
            asking
                .args(*question)
                .envs(job_variables(job))
                .current_dir(checkout.join(&job.folder))
                .env("PYTHONDONTWRITEBYTECODE", "1");
            let answer = asking.stdin(Stdio::null()).output().ok()?.stdout;
            Some(PathBuf::from(String::from_utf8_lossy(&answer).trim()))
                .filter(|path| path.is_absolute() && is_environment(path))
        })
    }
}

/// Whether it is only a few plain files, which work anywhere.
fn is_small_data(top: &Path) -> bool {
    let (mut waiting, mut files, mut bytes) = (vec![top.to_owned()], 0, 0);
    while let Some(path) = waiting.pop() {
        match path.symlink_metadata() {
            Ok(folder) if folder.is_dir() => waiting.extend(entries(&path)),
            Ok(file) if file.is_file() && file.permissions().mode() & 0o111 == 0 => bytes += file.len(),
            _ => return false,
        }
        files += 1;
        if files > MOST_LINKED_FILES || bytes > MOST_LINKED_BYTES || is_manifest(&path) {
            return false;
        }
    }
    true
}

fn main_checkout(git: &Git) -> Option<PathBuf> {
    let shared = git.root.join(".git").is_file().then(|| super::history::shared_folder(git).ok())??;
    Some(real_path(shared.parent()?)).filter(|main| shared.ends_with(".git") && *main != git.root)
}

fn is_dependency(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.iter().any(|part| DEPENDENCY_FOLDERS.iter().any(|folder| part == *folder))
        || INSTALLED_FILES.contains(&&*name)
        || [".lock", ".egg-info"].iter().any(|ending| name.ends_with(ending))
        || is_environment(&root.join(path))
}

pub fn is_python_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| PYTHON_MANIFESTS.iter().any(|manifest| name == *manifest))
}

fn is_manifest(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| PYTHON_MANIFESTS.iter().chain(&OTHER_MANIFESTS).any(|manifest| name == *manifest))
}

/// The folders that a manifest names by `../`, and that have a manifest themselves.
fn projects_named_in(manifest: &Path) -> Vec<PathBuf> {
    static UPWARD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"\.\./[^\s"',;#\[\])]+"#).ok());
    let text = read_text(manifest, LARGEST_MANIFEST).unwrap_or_default().0;
    let named = UPWARD.iter().flat_map(|upward| upward.find_iter(&text));
    let named = named.map(|path| without_dots(&manifest.with_file_name(path.as_str())));
    named.filter(|folder| entries(folder).iter().any(|path| is_manifest(path))).collect()
}
