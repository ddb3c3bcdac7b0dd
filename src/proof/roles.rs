//! Says of each changed file whether it is code, a test or prose: by its name, and by what refers to it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

use super::copy::ProjectCopy;
use super::syntax::declared::declared_tests;
use super::syntax::inline_tests::{prompted_lines, split};
use super::syntax::{Language, Syntax};
use super::{FileVersions, ProofJob, manifests};
use crate::formats::layout::{configures_tests, is_in_test_folder, is_prose, is_source, is_test};
use crate::formats::shell::scripts_run_by;

const HELPER_FOLDERS: [&str; 12] = [
    "testing",
    "testutil",
    "testutils",
    "testhelper",
    "testhelpers",
    "testsupport",
    "testlib",
    "mocks",
    "fakes",
    "golden",
    "goldens",
    "baselines",
];
const EXPECTED_WORDS: [&str; 5] = ["golden", "expected", "snap", "approved", "testdata"];
const FRAMEWORKS: [&str; 9] = [
    "import pytest",
    "import unittest",
    "from unittest",
    "\"testing\"",
    "node:test",
    "vitest",
    "@jest/",
    "'chai'",
    "\"chai\"",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChangedRole {
    /// Some of it may be tests: examples in its documentation, a test module or a runner's settings.
    Code,
    Test,
    /// A new test that the command names, so that the check can't run without it.
    NamedTest,
    Prose,
}

pub struct RoleFinder<'a> {
    job: &'a ProofJob,
    copy: &'a ProjectCopy,
    named_tests: GlobSet,
    scripts: BTreeSet<PathBuf>,
    /// Read only once a file's name doesn't settle its role.
    sources: OnceCell<Vec<SourceText>>,
}

/// One of the project's files, as what may refer to another.
struct SourceText {
    path: PathBuf,
    code: String,
    tests: String,
}

impl<'a> RoleFinder<'a> {
    pub fn new(job: &'a ProofJob, copy: &'a ProjectCopy, changed: &BTreeMap<PathBuf, FileVersions>) -> Result<Self> {
        let globs =
            job.settings.tests.iter().flat_map(|glob| [glob.clone(), format!("{}/**", glob.trim_end_matches('/'))]);
        let globs: Result<Vec<Glob>, _> = globs.map(|glob| Glob::new(&glob)).collect();
        let named_tests = GlobSet::new(globs.context("a pattern for tests can't be read")?)?;
        Ok(Self { job, copy, named_tests, scripts: scripts_of(job, copy, changed), sources: OnceCell::new() })
    }

    pub fn role_of(&self, path: &Path, versions: &FileVersions) -> ChangedRole {
        let name = path.to_string_lossy();
        let is_script = self.scripts.contains(path);
        let is_test = self.is_named_a_test(path) && !self.only_sounds_like_a_test(path, versions);
        // make prefers these to the Makefile, so a new one is a new check.
        let outranks_script = ["GNUmakefile", "makefile"].iter().any(|own| path.ends_with(own))
            && self.scripts.contains(&path.with_file_name("Makefile"));
        if is_test || configures_tests(&name) || is_script || outranks_script || lists_test_dependencies(&name) {
            let is_needed = is_script || (is_named_in(&self.job.command, path) && !configures_tests(&name));
            return if versions.before.is_none() && is_needed { ChangedRole::NamedTest } else { ChangedRole::Test };
        }
        let texts = || versions.texts().into_iter().flatten();
        if is_prose(&name) || is_picture_for_prose(&name) {
            // A package's metadata names its README, which is prose all the same.
            let is_for_people = !name.contains('/') || name.starts_with("doc") || name.contains("README");
            let is_run = |text| !prompted_lines(text).is_empty();
            return match () {
                _ if texts().any(is_run) || self.is_rust_documentation(path) => ChangedRole::Test,
                _ if is_for_people && !self.is_read_by_code(path) => ChangedRole::Prose,
                _ => self.role_of_data(path).unwrap_or(ChangedRole::Prose),
            };
        }
        match texts().next().and_then(|text| Syntax::parse(path, text)) {
            Some(syntax) if self.is_helper(path, &syntax) || (name.ends_with("_spec.py") && is_test_suite(&syntax)) => {
                ChangedRole::Test
            }
            Some(_) => ChangedRole::Code,
            None if manifests::is_manifest(path) => ChangedRole::Code,
            None if is_source(path) && !looks_expected(path) => ChangedRole::Code,
            None => self.role_of_data(path).unwrap_or(ChangedRole::Code),
        }
    }

    pub fn is_named_a_test(&self, path: &Path) -> bool {
        is_test(&path.to_string_lossy()) || self.named_tests.is_match(path)
    }

    /// As `speed_test.py` does, if it tests nothing and the product uses it.
    fn only_sounds_like_a_test(&self, path: &Path, versions: &FileVersions) -> bool {
        let name = path.to_string_lossy();
        if self.named_tests.is_match(path) || is_in_test_folder(&name) || name.ends_with("_test.go") {
            return false;
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_imported =
            || self.sources().iter().any(|source| source.code.lines().any(|line| is_import_of(line, &stem)));
        let is_product = |text: &str| match Syntax::parse(path, text) {
            Some(syntax) if syntax.language == Language::Go => !text.contains("\"testing\""),
            Some(syntax) => {
                !text.contains("assert") && !imports_framework(text) && !is_test_suite(&syntax) && is_imported()
            }
            None => false,
        };
        versions.texts().into_iter().flatten().next().is_some_and(is_product)
    }

    /// Expected values are tests wherever they lie. `None` if nothing refers to the file.
    fn role_of_data(&self, path: &Path) -> Option<ChangedRole> {
        let name = path.file_name()?.to_string_lossy();
        let folder = path.parent().and_then(Path::file_name).map(|folder| folder.to_string_lossy());
        let names_folder = |text: &str| folder.as_ref().is_some_and(|folder| has_path_part(text, folder));
        let refers = |text: &str| has_path_part(text, &name) || names_folder(text);
        let others = || self.sources().iter().filter(|source| source.path != path);
        if others().any(|source| has_path_part(&source.code, &name)) {
            Some(ChangedRole::Code)
        } else if looks_expected(path) {
            Some(ChangedRole::Test)
        } else if others().any(|source| names_folder(&source.code)) {
            Some(ChangedRole::Code)
        } else {
            others().any(|source| refers(&source.tests)).then_some(ChangedRole::Test)
        }
    }

    /// A prompt or a template, say.
    fn is_read_by_code(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_well_known = name.split('.').next().is_some_and(is_prose);
        let is_program = |source: &&SourceText| is_source(&source.path) && !source.path.starts_with("docs");
        !is_well_known && self.sources().iter().filter(is_program).any(|source| has_path_part(&source.code, &name))
    }

    /// Its examples are then doctests.
    fn is_rust_documentation(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let library = self.copy.read(&path.with_file_name("src/lib.rs"));
        let includes = |line: &str| line.contains("doc") && line.contains("include_str!") && line.contains(&*name);
        library.is_some_and(|library| library.text().is_some_and(|text| text.lines().any(includes)))
    }

    /// Code that is there to assert or to stand in, and that only tests refer to.
    fn is_helper(&self, path: &Path, syntax: &Syntax) -> bool {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let is_whole_folder =
            ["mod", "index", "__init__"].contains(&&*stem) || path.extension().is_some_and(|ending| ending == "go");
        let name = if is_whole_folder { &folder } else { &stem };
        if path.extension().is_some_and(|ending| ending == "rs") {
            return syntax.text.contains("#![cfg(test)]") || self.is_test_module(path, name, is_whole_folder);
        }
        let is_in_helper_folder = path.parent().is_some_and(|folder| {
            folder.iter().any(|part| HELPER_FOLDERS.contains(&&*part.to_string_lossy().replace(['_', '-'], "")))
        });
        let seems_one = is_in_helper_folder || imports_framework(&syntax.text) || mostly_asserts(syntax);
        let is_own =
            |source: &&SourceText| source.path == path || (is_whole_folder && source.path.parent() == path.parent());
        let others = || self.sources().iter().filter(|source| !is_own(source));
        let imports_it = |text: &str| text.lines().any(|line| is_import_of(line, name));
        seems_one
            && others().any(|source| imports_it(&source.tests))
            && !others().any(|source| imports_it(&source.code))
    }

    /// Whether the module above declares it under `#[cfg(test)]`.
    fn is_test_module(&self, path: &Path, name: &str, is_whole_folder: bool) -> bool {
        let Some(folder) = path.ancestors().nth(if is_whole_folder { 2 } else { 1 }) else { return false };
        let parents =
            [folder.join("lib.rs"), folder.join("main.rs"), folder.join("mod.rs"), folder.with_extension("rs")];
        parents.iter().any(|parent| {
            let text = self.copy.read(parent).and_then(|file| Some(split(&Syntax::parse(parent, file.text()?)?).1));
            text.is_some_and(|tests| tests.contains(&format!("mod {name};")))
        })
    }

    fn sources(&self) -> &[SourceText] {
        self.sources.get_or_init(|| {
            let may_refer = |path: &&Path| is_source(path) || manifests::is_manifest(path);
            let read = |path: &Path| {
                let text = self.copy.read(path)?.text()?.to_owned();
                let is_test = self.is_named_a_test(path) || configures_tests(&path.to_string_lossy());
                let (code, tests) = match is_test || self.scripts.contains(path) {
                    true => (String::new(), text),
                    false if text.contains("#[cfg(test)]") => split(&Syntax::parse(path, &text)?),
                    false => (text, String::new()),
                };
                Some(SourceText { path: path.into(), code, tests })
            };
            self.copy.paths().filter(may_refer).filter_map(read).collect()
        })
    }
}

fn imports_framework(text: &str) -> bool {
    text.lines().any(|line| {
        let is_import = ["import", "from", "const", "\t\""].iter().any(|start| line.starts_with(start));
        is_import && FRAMEWORKS.iter().any(|words| line.contains(words))
    })
}

/// Whether it declares a test that asserts, other than an example in its documentation.
fn is_test_suite(syntax: &Syntax) -> bool {
    let count = |is_test_file| {
        declared_tests(syntax, is_test_file).iter().filter(|test| !test.is_helper && !test.is_hollow()).count()
    };
    count(true) > count(false)
}

/// Whether most of its functions assert, and give nothing back.
fn mostly_asserts(syntax: &Syntax) -> bool {
    let functions: Vec<_> =
        declared_tests(syntax, true).into_iter().filter(|function| !function.name.is_empty()).collect();
    let only_asserts = |code: &str| (code.contains("assert") || code.contains("expect (")) && !code.contains("return");
    2 * functions.iter().filter(|function| only_asserts(&function.code)).count() > functions.len()
}

fn is_import_of(line: &str, name: &str) -> bool {
    let is_import = ["import", "from ", "require(", "source ", "\t\""].iter().any(|word| line.contains(word));
    is_import && line.split(|sign: char| !sign.is_alphanumeric() && !"_-".contains(sign)).any(|word| word == name)
}

/// Whether `part` stands in `text` as a part of a path in quotes.
fn has_path_part(text: &str, part: &str) -> bool {
    let is_edge = |sign: char| "/\"'`".contains(sign);
    text.match_indices(part)
        .any(|(at, _)| text[..at].ends_with(is_edge) && text[at + part.len()..].starts_with(is_edge))
}

fn looks_expected(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase().replace("test_data", "testdata").replace("test-data", "testdata");
    name.split(['/', '.', '_', '-'])
        .any(|word| EXPECTED_WORDS.contains(&word.strip_suffix('s').unwrap_or(word)) || word == "snapshots")
}

fn lists_test_dependencies(name: &str) -> bool {
    name.contains("requirements")
        && name.split(['/', '.', '_', '-']).any(|word| ["test", "tests", "dev"].contains(&word))
        || name.ends_with(".coveragerc")
}

fn is_picture_for_prose(name: &str) -> bool {
    name.starts_with("doc") && [".png", ".jpg", ".jpeg", ".gif", ".svg"].iter().any(|ending| name.ends_with(ending))
}

/// By its name, or as a module. `test` alone is more likely a word of the runner's.
fn is_named_in(command: &str, path: &Path) -> bool {
    let [stem, name] = [path.file_stem(), path.file_name()].map(|part| part.unwrap_or_default().to_string_lossy());
    match &*stem {
        "test" | "tests" => command.contains(&*name),
        stem => {
            command.contains(&*name) || command.split([' ', '/', '.', ':', '\'', '"', '=']).any(|word| word == stem)
        }
    }
}

/// The scripts that the command runs, and those that they run in turn, at the base or now.
fn scripts_of(job: &ProofJob, copy: &ProjectCopy, changed: &BTreeMap<PathBuf, FileVersions>) -> BTreeSet<PathBuf> {
    let texts_of = |path: &Path| match changed.get(path) {
        Some(versions) => versions.texts().into_iter().flatten().map(str::to_owned).collect(),
        None => Vec::from_iter(copy.read(path).and_then(|file| Some(file.text()?.to_owned()))),
    };
    let (mut scripts, mut lines) = (BTreeSet::new(), vec![(job.command.clone(), true)]);
    while let Some((line, is_the_check)) = lines.pop() {
        let named = match line.trim_start_matches('-').strip_prefix("include ") {
            Some(included) => included.split_whitespace().map(PathBuf::from).collect(),
            None => scripts_run_by(&line, is_the_check),
        };
        for script in named {
            let script: PathBuf = job.folder.join(script).iter().filter(|part| *part != ".").collect();
            if !scripts.insert(script.clone()) {
                continue;
            }
            for text in texts_of(&script) {
                if let Ok(manifest) = serde_json::from_str::<serde_json::Value>(&text) {
                    let all = manifest["scripts"].as_object().into_iter().flatten();
                    let own = all.filter(|(name, _)| name.contains("test") || line.contains(*name));
                    lines.extend(own.filter_map(|(_, line)| line.as_str()).map(|line| (line.to_owned(), true)));
                } else {
                    lines.extend(text.lines().map(|line| (line.trim_start_matches(['\t', '@']).to_owned(), false)));
                }
            }
        }
    }
    // Only a part of a manifest is about tests.
    scripts.retain(|script| !manifests::is_manifest(script));
    scripts
}
