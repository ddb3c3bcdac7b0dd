//! Tells the tests in a change from its code, so that either can be put back as it was.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::copy::Replacements;
use super::manifests;
use super::roles::{ChangedRole, RoleFinder};
use super::syntax::functions::{Function, functions};
use super::syntax::{Language, Syntax, inline_tests};
use crate::formats::layout::is_source;
use crate::worktree::review::FileContent;

/// Settings that tests use, and that also say how the project is built.
const SHARED_SETTINGS: [&str; 5] = ["Makefile", "justfile", "setup.cfg", "vite.config", ".mk"];

/// Code that is no part of the product.
const ASIDE_FOLDERS: [&str; 7] = ["examples", "example", "benches", "benchmark", "benchmarks", "docs", "fuzz"];

/// A file at the base and now. `None` is a file that doesn't exist.
#[derive(Debug, Clone, PartialEq)]
pub struct FileVersions {
    pub before: Option<FileContent>,
    pub after: Option<FileContent>,
}

pub struct ChangedFile {
    pub path: PathBuf,
    pub role: ChangedRole,
    pub versions: FileVersions,
    /// Before and after, in the languages that crew parses.
    pub syntax: [Option<Syntax>; 2],
}

#[derive(Clone, Copy)]
enum Age {
    Old,
    New,
}

pub struct Change {
    pub files: Vec<ChangedFile>,
    /// What is not part of the change, and yet may differ from what is on disk.
    fixed: Replacements,
}

impl FileVersions {
    /// Before and after.
    pub fn texts(&self) -> [Option<&str>; 2] {
        [&self.before, &self.after].map(|file| file.as_ref()?.text())
    }
}

impl Change {
    pub fn new(all: BTreeMap<PathBuf, FileVersions>, roles: &RoleFinder) -> Self {
        let (mut files, mut fixed) = (Vec::new(), Replacements::new());
        for (path, versions) in all {
            if versions.before == versions.after {
                fixed.insert(path, versions.after);
            } else {
                let syntax = versions.texts().map(|text| Syntax::parse(&path, text?));
                files.push(ChangedFile { role: roles.role_of(&path, &versions), path, versions, syntax });
            }
        }
        Self { files, fixed }
    }

    fn arranged(&self, pick: impl Fn(&ChangedFile) -> Option<FileContent>) -> Replacements {
        self.files.iter().map(|file| (file.path.clone(), pick(file))).chain(self.fixed.clone()).collect()
    }

    pub fn as_it_is(&self) -> Replacements {
        self.arranged(|file| file.versions.after.clone())
    }

    pub fn as_it_was(&self) -> Replacements {
        self.arranged(|file| file.versions.before.clone())
    }

    pub fn with_old_tests(&self) -> Replacements {
        self.arranged(|file| match file.role {
            ChangedRole::NamedTest | ChangedRole::Prose => file.versions.after.clone(),
            ChangedRole::Test => file.versions.before.clone(),
            ChangedRole::Code => file.blend(Age::New),
        })
    }

    pub fn with_old_code(&self) -> Replacements {
        self.arranged(|file| match file.role {
            ChangedRole::Test | ChangedRole::NamedTest => file.versions.after.clone(),
            ChangedRole::Prose => file.versions.before.clone(),
            ChangedRole::Code => file.blend(Age::Old),
        })
    }

    /// With these of the files of code made unreadable.
    pub fn with_spoiled(&self, is_spoiled: impl Fn(&ChangedFile) -> bool) -> Replacements {
        self.arranged(|file| match &file.versions.after {
            Some(after) if file.role == ChangedRole::Code && is_spoiled(file) => {
                Some(FileContent { bytes: b") spoiled by crew (\n".into(), ..*after })
            }
            after => after.clone(),
        })
    }

    /// The files in which more than comments, layout and tests has changed.
    pub fn code(&self) -> impl Iterator<Item = &ChangedFile> {
        // A lock file follows its manifest.
        let manifests = || self.files.iter().filter(|file| manifests::is_manifest(&file.path));
        let locks_follow_tests = manifests().next().is_some() && !manifests().any(ChangedFile::changes_code);
        let is_lock = |file: &ChangedFile| file.name().split(['.', '-']).skip(1).any(|word| word == "lock");
        self.files.iter().filter(move |file| file.changes_code() && !(locks_follow_tests && is_lock(file)))
    }

    /// Those of the files of code that are probed.
    pub fn product(&self) -> impl Iterator<Item = &ChangedFile> {
        let is_aside = |file: &ChangedFile| ASIDE_FOLDERS.iter().any(|folder| file.path.starts_with(folder));
        self.code().filter(move |file| file.role == ChangedRole::Code && !is_aside(file))
    }

    /// The files whose tests, or whose way of running them, the change alters.
    pub fn tests(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| match file.role {
            ChangedRole::Prose => false,
            ChangedRole::Test | ChangedRole::NamedTest => true,
            ChangedRole::Code if file.syntax.iter().flatten().count() == 1 => {
                file.syntax.iter().flatten().any(inline_tests::holds_tests)
            }
            ChangedRole::Code => file.blend(Age::New) != file.versions.after,
        })
    }
}

impl ChangedFile {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into()
    }

    /// Before and after.
    pub fn functions(&self) -> [Vec<Function<'_>>; 2] {
        self.syntax.each_ref().map(|syntax| syntax.iter().flat_map(functions).collect())
    }

    pub fn is_source(&self) -> bool {
        self.versions.after.is_some() && (self.syntax[1].is_some() || is_source(&self.path))
    }

    pub fn is_probed_language(&self) -> bool {
        self.syntax.iter().flatten().any(|syntax| syntax.language != Language::Shell)
    }

    pub fn no_longer_parses(&self) -> bool {
        let [before, after] = self.syntax.each_ref().map(|syntax| syntax.as_ref().is_some_and(Syntax::has_errors));
        after && !before
    }

    fn changes_code(&self) -> bool {
        let modes = [&self.versions.before, &self.versions.after].map(|file| file.as_ref().map(|file| file.mode));
        match (self.role, &self.syntax, self.versions.texts()) {
            (ChangedRole::Prose, ..) => false,
            (ChangedRole::Test | ChangedRole::NamedTest, ..) => is_shared_settings(&self.path),
            _ if modes[0] != modes[1] => true,
            (_, [Some(before), Some(after)], _) => !before.is_same_code(after),
            (_, _, [Some(before), Some(after)]) => !manifests::is_same_code(&self.path, before, after),
            _ => true,
        }
    }

    /// The code of one age with the tests of the other. A file that is new or deleted goes as a whole, since its
    /// tests can't stand without it.
    fn blend(&self, age: Age) -> Option<FileContent> {
        let code = age as usize;
        let (own, texts) = ([&self.versions.before, &self.versions.after][code].as_ref()?, self.versions.texts());
        let blended = match (&self.syntax[code], &self.syntax[1 - code], texts[code], texts[1 - code]) {
            (Some(code), Some(tests), ..) => inline_tests::blend(&self.path, code, tests),
            (.., Some(code), Some(tests)) => manifests::blend(&self.path, code, tests),
            _ => None,
        };
        Some(blended.map_or_else(|| own.clone(), |text| FileContent { bytes: text.into_bytes(), ..*own }))
    }
}

fn is_shared_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    SHARED_SETTINGS.iter().any(|part| name.starts_with(part) || name.ends_with(part))
}
