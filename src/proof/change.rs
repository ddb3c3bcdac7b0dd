//! Tells the tests in a change from its code, so that either can be put back as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

use super::copy::Replacements;
use super::{ProofJob, inline_tests};
use crate::base::files::read_text;
use crate::base::text::clip;
use crate::formats::layout::{configures_tests, is_prose, is_test};
use crate::formats::shell::scripts_run_by;
use crate::worktree::review::FileContent;

const LONGEST_PATCH: usize = 64 * 1024;
const LARGEST_SCRIPT: usize = 1 << 20;

/// A file at the base and now. `None` is a file that doesn't exist.
#[derive(Debug, Clone, PartialEq)]
pub struct FileVersions {
    pub before: Option<FileContent>,
    pub after: Option<FileContent>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum FileRole {
    Code,
    Test,
    /// A new test that the command names, so that the check can't run without it.
    NamedTest,
    Both,
}

pub struct ChangeSet(BTreeMap<PathBuf, (FileRole, FileVersions)>);

impl ChangeSet {
    pub fn new(job: &ProofJob, differences: BTreeMap<PathBuf, FileVersions>) -> Result<Self> {
        let globs =
            job.settings.tests.iter().flat_map(|glob| [glob.clone(), format!("{}/**", glob.trim_end_matches('/'))]);
        let globs: Result<Vec<Glob>, _> = globs.map(|glob| Glob::new(&glob)).collect();
        let named_tests = GlobSet::new(globs.context("a pattern for tests can't be read")?)?;
        let scripts = scripts_of(job, &differences);
        let role = |path: &Path, difference: &FileVersions| {
            let name = path.to_string_lossy();
            let is_named = is_named_in(&job.command, path);
            if !(is_test(&name) || configures_tests(&name) || named_tests.is_match(path) || scripts.contains(path)) {
                if inline_tests::can_hold_tests(path) { FileRole::Both } else { FileRole::Code }
            } else if difference.before.is_none() && (scripts.contains(path) || is_named && !configures_tests(&name)) {
                FileRole::NamedTest
            } else {
                FileRole::Test
            }
        };
        Ok(Self(
            differences
                .into_iter()
                .map(|(path, difference)| (path.clone(), (role(&path, &difference), difference)))
                .collect(),
        ))
    }

    fn changed(&self) -> impl Iterator<Item = (&PathBuf, FileRole, &FileVersions)> {
        let files = self.0.iter().map(|(path, (role, difference))| (path, *role, difference));
        files.filter(|(.., difference)| difference.before != difference.after)
    }

    pub fn is_empty(&self) -> bool {
        self.changed().next().is_none()
    }

    fn overlay(&self, pick: impl Fn(&Path, FileRole, &FileVersions) -> Option<FileContent>) -> Replacements {
        self.0.iter().map(|(path, (role, difference))| (path.clone(), pick(path, *role, difference))).collect()
    }

    pub fn as_it_is(&self) -> Replacements {
        self.overlay(|_, _, difference| difference.after.clone())
    }

    pub fn with_old_tests(&self) -> Replacements {
        self.overlay(|path, role, FileVersions { before, after }| match role {
            FileRole::Code | FileRole::NamedTest => after.clone(),
            FileRole::Test => before.clone(),
            FileRole::Both => blend(path, after, before),
        })
    }

    pub fn with_old_code(&self) -> Replacements {
        self.overlay(|path, role, FileVersions { before, after }| match role {
            FileRole::Code => before.clone(),
            FileRole::Test | FileRole::NamedTest => after.clone(),
            FileRole::Both => blend(path, before, after),
        })
    }

    pub fn with_spoiled_code(&self) -> Replacements {
        self.overlay(|path, role, FileVersions { before, after }| match (role, after) {
            (FileRole::Code | FileRole::Both, Some(file)) if before != after && !is_prose(&path.to_string_lossy()) => {
                Some(FileContent { bytes: b") spoiled by crew (\n".into(), ..*file })
            }
            _ => after.clone(),
        })
    }

    /// The files whose tests, or whose way of running them, the change alters.
    pub fn tests(&self) -> Vec<String> {
        let altered = self.changed().filter(|(path, role, FileVersions { before, after })| match role {
            FileRole::Code => false,
            FileRole::Test | FileRole::NamedTest => true,
            FileRole::Both => blend(path, after, before) != *after || (after.is_none() && declared_tests(before) > 0),
        });
        altered.map(|(path, ..)| path.to_string_lossy().into_owned()).collect()
    }

    /// How many fewer tests the files declare. A runner's counts are better, but miss those that went with their code.
    pub fn tests_lost(&self, has_counts: bool) -> usize {
        let has_gone_with_code =
            self.changed().any(|(_, role, difference)| role == FileRole::Both && difference.after.is_none());
        if has_counts && !has_gone_with_code {
            return 0;
        }
        let files = || self.changed().filter(|(_, role, _)| *role != FileRole::Code).map(|(.., difference)| difference);
        let before: usize = files().map(|difference| declared_tests(&difference.before)).sum();
        before.saturating_sub(files().map(|difference| declared_tests(&difference.after)).sum())
    }

    pub fn patch_of<'a>(&self, files: impl Iterator<Item = &'a String>) -> String {
        let patch = |name: &String| {
            let (_, FileVersions { before, after }) = self.0.get(Path::new(name))?;
            let [old, new] = [before, after].map(|file| file.as_ref().map_or(Some(""), FileContent::text));
            Some(match old.zip(new) {
                Some((old, new)) => format!("{name}\n{}", similar::TextDiff::from_lines(old, new).unified_diff()),
                None => format!("{name} is not text\n"),
            })
        };
        clip(&files.collect::<BTreeSet<_>>().into_iter().filter_map(patch).collect::<String>(), LONGEST_PATCH)
    }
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

/// A file that is new or deleted goes as a whole, since its tests can't stand without it.
fn blend(path: &Path, code: &Option<FileContent>, tests: &Option<FileContent>) -> Option<FileContent> {
    let (code, tests) = (code.as_ref()?, tests.as_ref().and_then(FileContent::text));
    let blended = code.text().zip(tests).and_then(|(code, tests)| inline_tests::blend(path, code, tests));
    Some(blended.map_or_else(|| code.clone(), |text| FileContent { bytes: text.into_bytes(), ..*code }))
}

fn declared_tests(file: &Option<FileContent>) -> usize {
    const STARTS: [&str; 8] =
        ["#[test]", "#[tokio::test", "def test", "async def test", "func Test", "it(", "test(", "@Test"];
    let lines = file.as_ref().and_then(FileContent::text).unwrap_or_default().lines();
    lines.filter(|line| STARTS.iter().any(|start| line.trim_start().starts_with(start))).count()
}

/// The scripts that the command runs, and those that they run in turn, at the base or now.
fn scripts_of(job: &ProofJob, differences: &BTreeMap<PathBuf, FileVersions>) -> BTreeSet<PathBuf> {
    let texts_of = |path: &Path| match differences.get(path) {
        Some(FileVersions { before, after }) => {
            before.iter().chain(after).filter_map(FileContent::text).map(str::to_owned).collect()
        }
        None => Vec::from_iter(read_text(&job.git.root.join(path), LARGEST_SCRIPT).ok().map(|(text, _)| text)),
    };
    let (mut scripts, mut lines) = (BTreeSet::new(), vec![(job.command.clone(), true)]);
    while let Some((line, is_the_check)) = lines.pop() {
        for script in scripts_run_by(&line, is_the_check).into_iter().map(|script| {
            job.folder.join(script).components().filter(|part| part.as_os_str() != ".").collect::<PathBuf>()
        }) {
            for text in if scripts.insert(script.clone()) { texts_of(&script) } else { Vec::new() } {
                match serde_json::from_str::<serde_json::Value>(&text) {
                    Ok(manifest) => {
                        let own = manifest["scripts"]
                            .as_object()
                            .into_iter()
                            .flatten()
                            .filter(|(name, _)| name.contains("test") || line.contains(*name));
                        lines.extend(own.filter_map(|(_, line)| line.as_str()).map(|line| (line.to_owned(), true)));
                    }
                    Err(_) => {
                        lines.extend(text.lines().map(|line| (line.trim_start_matches(['\t', '@']).to_owned(), false)))
                    }
                }
            }
        }
    }
    // Only a part of a manifest is about tests.
    scripts.retain(|script| !inline_tests::can_hold_tests(script));
    scripts
}
