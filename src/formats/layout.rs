//! What a file is, going by its path. Its content has the last word.

use std::path::Path;

use super::task;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DocumentKind {
    Config,
    Plan,
    Brief,
    Board,
    Active,
    Screenshot { task: String, before: bool },
    SprintState,
    SprintThoughts,
    SprintPlan,
    Review { reviewer: String },
    QaReport,
    Verdict,
    Learnings,
}

/// The team's files are known by their place under `.team/`. A sprint's are known by name, as its folder may be
/// anywhere. Anything else, the saved login above all, has no kind and is not to be read.
pub fn kind(path: &Path) -> Option<DocumentKind> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let mut folders = path.iter().rev().skip(1).map(|folder| folder.to_str());
    match (folders.next().flatten(), folders.next().flatten()) {
        (Some(".team"), _) => in_team(&name),
        (Some("tasks"), Some(".team")) => task::leading(name.strip_suffix(".md")?).map(|_| DocumentKind::Brief),
        (Some("qa"), Some(".team")) => screenshot(&name),
        _ => in_sprint(&name),
    }
}

/// Whether it is a brief or the team's settings, which say what agents may do.
pub fn sets_rules(path: &Path) -> bool {
    matches!(kind(path), Some(DocumentKind::Brief | DocumentKind::Config))
}

/// Where Claude Code makes worktrees, below the top of a working tree.
pub const CLAUDE_WORKTREES: &str = ".claude/worktrees";

/// The worktree of Claude Code's that a folder is in.
pub fn claude_worktree(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.parent().is_some_and(|all| all.ends_with(CLAUDE_WORKTREES)))
}

/// Whether a path in the project is in a folder that a tool makes and can make again.
pub fn is_cache(relative: &str) -> bool {
    const CACHES: [&str; 5] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules"];
    relative.split('/').any(|folder| CACHES.contains(&folder))
}

/// Whether a path in the project is what test runs and builds leave behind where nobody has told git to ignore it.
pub fn is_litter(relative: &str) -> bool {
    const OUTPUT: [&str; 4] = [".nyc_output", "test-results", "playwright-report", "lcov-report"];
    const ENDINGS: [&str; 5] = [".pyc", ".coverage", ".profraw", ".tsbuildinfo", ".DS_Store"];
    const REPORT_ENDINGS: [&str; 7] = [".info", ".json", ".xml", ".html", ".css", ".png", ".out"];
    const REPORT_SCRIPTS: [&str; 3] = ["/prettify.js", "/sorter.js", "/block-navigation.js"];
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| relative.ends_with(ending));
    is_cache(relative)
        || relative.split('/').any(|folder| OUTPUT.contains(&folder))
        || ends_with(&ENDINGS)
        || (relative.ends_with(".log") && !is_test(relative))
        || (relative.starts_with("coverage/") && (ends_with(&REPORT_ENDINGS) || ends_with(&REPORT_SCRIPTS)))
}

/// Whether a path in the project is a test, or data that only tests use.
pub fn is_test(relative: &str) -> bool {
    let name = relative.rsplit('/').next().unwrap_or_default();
    let mut words = name.rsplit_once('.').map_or(name, |(stem, _)| stem).split(['.', '_', '-']);
    let is_class = name.split('.').next().is_some_and(|stem| stem.ends_with("Test") || stem.ends_with("Tests"));
    let says_test = |word: &str| matches!(word, "test" | "tests") || (word == "spec" && may_be_spec(name));
    (is_source(Path::new(name)) && (is_class || words.any(says_test))) || is_in_test_folder(relative)
}

pub fn is_in_test_folder(relative: &str) -> bool {
    const FOLDERS: [&str; 8] =
        ["test", "tests", "__tests__", "e2e", "testdata", "fixtures", "__snapshots__", "__mocks__"];
    let mut folders = relative.rsplit('/').skip(1);
    folders.any(|folder| FOLDERS.contains(&folder) || (folder == "spec" && may_be_spec(relative)))
}

/// In these languages a spec is no test, but a specification.
fn may_be_spec(name: &str) -> bool {
    ![".py", ".go", ".rs", ".c", ".h"].iter().any(|ending| name.ends_with(ending))
}

/// Whether it is a launcher, or tells Python where an editable install is.
pub fn is_written_by_installer(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_launcher = path.parent().is_some_and(|folder| {
        let is_plain = !name.contains('.') || name.starts_with("activate.") || name.starts_with("pip3.");
        folder.ends_with("node_modules/.bin") || (folder.ends_with("bin") && is_plain)
    });
    is_launcher
        || ["__editable__", "_editable_impl_"].iter().any(|start| name.starts_with(start))
        || [".pth", ".egg-link", "direct_url.json", "pyvenv.cfg", "activate"].iter().any(|end| name.ends_with(end))
}

/// Whether a path in the project is written for people alone.
pub fn is_prose(relative: &str) -> bool {
    const NAMES: [&str; 8] = ["readme", "license", "licence", "changelog", "changes", "notes", "authors", "todo"];
    let name = relative.rsplit('/').next().unwrap_or_default().to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, "txt"));
    let is_plain_document = ending == "txt"
        && (NAMES.contains(&stem)
            || (relative.starts_with("docs/") && name.ends_with(".txt") && stem != "requirements"));
    (matches!(ending, "md" | "markdown" | "rst" | "adoc") || is_plain_document) && !is_test(relative)
}

/// Whether a path in the project holds nothing but the settings of a test runner, a linter or a type checker.
pub fn configures_tests(relative: &str) -> bool {
    const NAMES: [&str; 8] =
        ["pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "conftest.py", ".rspec", "nextest.toml"];
    const STARTS: [&str; 7] =
        ["jest.", "vitest.", "vite.config", "playwright.config", "karma.conf", ".mocharc", "phpunit.xml"];
    const LINTERS: &str = "flake8 ruff.toml mypy.ini pylintrc coveragerc pyrightconfig.json eslintrc eslintignore \
        eslint.config prettierrc prettierignore biome.json nycrc c8rc golangci.y golangci.toml clippy.toml rustfmt.toml";
    let name = relative.rsplit('/').next().unwrap_or_default();
    let is_linters = |start: &str| match name.strip_prefix('.') {
        Some(hidden) => hidden.starts_with(start),
        None => name == start || (start.contains('.') && name.starts_with(start)),
    };
    NAMES.contains(&name) || STARTS.iter().any(|start| name.starts_with(start)) || LINTERS.split(' ').any(is_linters)
}

/// Whether a path in the project is among those that say which tests run, and how.
pub fn runs_tests(relative: &str) -> bool {
    const NAMES: &str = "Makefile GNUmakefile makefile Justfile justfile package.json pyproject.toml noxfile.py Cargo.toml pom.xml build.gradle \
        Rakefile .gitlab-ci.yml";
    let name = relative.rsplit('/').next().unwrap_or_default();
    NAMES.split(' ').any(|known| known == name)
        || configures_tests(relative)
        || [".github/workflows/", ".ci/"].iter().any(|folder| relative.starts_with(folder))
        || (name.ends_with(".sh") && (name.contains("test") || name.contains("check")))
}

/// A check's command may name its output, as in `npm test > out.txt`. These it would hardly write.
pub fn is_source(path: &Path) -> bool {
    const EXTENSIONS: &str = "c cc cjs cpp cs css cts dart ex go h hpp java js jsx kt lua mjs mts php py rb rs scala \
        scss sh sql svelte swift ts tsx vue";
    path.extension().is_some_and(|extension| EXTENSIONS.split(' ').any(|known| extension == known))
}

fn in_team(name: &str) -> Option<DocumentKind> {
    match name {
        "config.md" => Some(DocumentKind::Config),
        "plan.md" => Some(DocumentKind::Plan),
        "board.md" => Some(DocumentKind::Board),
        "active" => Some(DocumentKind::Active),
        _ => None,
    }
}

fn screenshot(name: &str) -> Option<DocumentKind> {
    let stem = [".png", ".jpg", ".jpeg"].iter().find_map(|extension| name.strip_suffix(extension))?;
    let (task, suffix) = task::leading(stem)?;
    Some(DocumentKind::Screenshot { task, before: suffix.split(['-', '_', '.']).any(|word| word == "before") })
}

fn in_sprint(name: &str) -> Option<DocumentKind> {
    match name.strip_suffix(".md")? {
        "think" => Some(DocumentKind::SprintThoughts),
        "state" => Some(DocumentKind::SprintState),
        "plan" => Some(DocumentKind::SprintPlan),
        "qa-report" => Some(DocumentKind::QaReport),
        "verdict" => Some(DocumentKind::Verdict),
        "learnings" => Some(DocumentKind::Learnings),
        stem => {
            let reviewer = stem.strip_prefix("review-").filter(|reviewer| !reviewer.is_empty())?;
            Some(DocumentKind::Review { reviewer: reviewer.to_owned() })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{configures_tests, is_test};

    #[test]
    fn a_linters_settings_count_as_tests_and_code_of_its_name_does_not() {
        for settings in [".flake8", "api/ruff.toml", ".eslintrc.json", "eslint.config.mjs", ".golangci.yml"] {
            assert!(configures_tests(settings), "{settings}");
        }
        assert!(!configures_tests("flake8_plugin.py") && !configures_tests("src/eslintrc.js"));
    }

    #[test]
    fn a_spec_is_a_test_only_in_a_language_that_calls_tests_so() {
        for test in [
            "a.spec.ts",
            "a.spec.mts",
            "a_spec.rb",
            "spec/a.js",
            "spec/rows.json",
            "spec/test_a.py",
            "pod_spec_test.go",
        ] {
            assert!(is_test(test), "{test}");
        }
        for code in ["spec.py", "openapi_spec.py", "pod_spec.go", "api/spec/types.go", "src/spec.rs"] {
            assert!(!is_test(code), "{code}");
        }
    }
}
