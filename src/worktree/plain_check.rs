//! Finds the check that a project plainly has, and the set-up that a fresh checkout of it needs.
//!
//! What it finds is only ever offered: crew runs nothing of it until the user has approved it.

use std::path::Path;

use crate::base::files::{entries, read_text};
use crate::formats::shell::all_of;
use crate::model::Check;

/// A folder with more test files than this are judged by their first few.
const TEST_FILES_READ: usize = 20;

/// A `test` target is the project's own front door, so it stands for the tests of each of its languages.
pub fn find(project: &Path) -> Option<Check> {
    let root = ProjectRoot(project);
    let languages: Vec<Check> = [root.node(), root.python(), root.rust(), root.go()].into_iter().flatten().collect();
    let (commands, mut setups): (Vec<_>, Vec<_>) = languages.into_iter().map(|each| (each.command, each.setup)).unzip();
    setups.retain(|setup| !setup.is_empty());
    let command = root.test_target().map_or_else(|| all_of(&commands), str::to_owned);
    (!command.is_empty()).then(|| Check { command, setup: all_of(&setups) })
}

/// The tracker that the project's own MCP servers reach, or else `chat`.
pub fn tracker(project: &Path) -> &'static str {
    let servers = ProjectRoot(project).text(".mcp.json").to_lowercase();
    let trackers = [("jira", "jira"), ("atlassian", "jira"), ("notion", "notion")];
    trackers.into_iter().find(|(sign, _)| servers.contains(sign)).map_or("chat", |(_, tracker)| tracker)
}

struct ProjectRoot<'a>(&'a Path);

impl ProjectRoot<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Empty if there is no such file.
    fn text(&self, name: impl AsRef<Path>) -> String {
        read_text(&self.0.join(name), usize::MAX).unwrap_or_default().0
    }

    fn test_target(&self) -> Option<&'static str> {
        let is_target = |line: &str| {
            let rest = line.strip_prefix("test").unwrap_or_default().trim_start();
            rest.starts_with(':') && !rest.starts_with(":=")
        };
        let has_target = |names: &[&str]| names.iter().any(|name| self.text(name).lines().any(is_target));
        if has_target(&["Makefile", "makefile", "GNUmakefile"]) {
            Some("make test")
        } else {
            has_target(&["justfile", "Justfile"]).then_some("just test")
        }
    }

    fn node(&self) -> Option<Check> {
        let manifest: serde_json::Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a script that only fails.
        manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        let has_dependencies =
            ["dependencies", "devDependencies", "workspaces"].iter().any(|key| !manifest[key].is_null());
        Some(if self.has("pnpm-lock.yaml") {
            check("pnpm test", "pnpm install --frozen-lockfile")
        } else if self.has("yarn.lock") {
            check("yarn test", "yarn install")
        } else if self.has("bun.lock") || self.has("bun.lockb") {
            check("bun run test", "bun install --frozen-lockfile")
        } else if self.has("package-lock.json") {
            check("npm test", "npm ci")
        } else {
            check("npm test", if has_dependencies { "npm install --no-package-lock" } else { "" })
        })
    }

    fn python(&self) -> Option<Check> {
        let runner = self.python_runner()?;
        let environment = [".venv", "venv"].into_iter().find(|folder| self.has(&format!("{folder}/bin/python")));
        Some(if self.has("uv.lock") {
            check(&format!("uv run python -m {runner}"), "uv sync")
        } else if self.has("poetry.lock") {
            check(&format!("poetry run python -m {runner}"), "poetry install")
        } else if let Some(folder) = environment {
            check(&format!("{folder}/bin/python -m {runner}"), "")
        } else {
            check(&format!("python3 -m {runner}"), "")
        })
    }

    fn python_runner(&self) -> Option<String> {
        let is_test = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
        };
        let settings = ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let has_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name))
            || settings.iter().any(|name| self.text(name).contains("pytest"));
        if has_pytest {
            return Some("pytest".into());
        }
        ["tests", "test", ""].into_iter().find_map(|folder| {
            let tests: Vec<_> = entries(&self.0.join(folder)).into_iter().filter(|file| is_test(file)).collect();
            let is_unittest = |text: String| text.contains("TestCase") && !text.contains("pytest");
            if tests.is_empty() {
                None
            } else if !tests.iter().take(TEST_FILES_READ).all(|file| is_unittest(self.text(file))) {
                Some("pytest".into())
            } else if folder.is_empty() || self.has(&format!("{folder}/__init__.py")) {
                Some("unittest".into())
            } else {
                Some(format!("unittest discover -s {folder}"))
            }
        })
    }

    fn rust(&self) -> Option<Check> {
        let is_workspace = self.text("Cargo.toml").lines().any(|line| line.trim() == "[workspace]");
        self.has("Cargo.toml").then(|| check(if is_workspace { "cargo test --workspace" } else { "cargo test" }, ""))
    }

    fn go(&self) -> Option<Check> {
        self.has("go.mod").then(|| check("go test ./...", ""))
    }
}

fn check(command: &str, setup: &str) -> Check {
    Check { command: command.into(), setup: setup.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_project_has_its_check_and_set_up() {
        const NODE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
        const PYTEST: (&str, &str) = ("pyproject.toml", "[tool.pytest.ini_options]\r\n");
        const CASE: (&str, &str) = ("tests/test_a.py", "class A(unittest.TestCase): pass");
        let cases: &[(&[(&str, &str)], &str)] = &[
            (&[("README.md", "")], ""),
            (&[NODE], "npm test"),
            (&[NODE, ("package-lock.json", "")], "npm ci\nnpm test"),
            (&[NODE, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile\npnpm test"),
            (&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)], ""),
            (&[("package.json", "{ broken")], ""),
            (&[PYTEST], "python3 -m pytest"),
            (&[PYTEST, ("uv.lock", "")], "uv sync\nuv run python -m pytest"),
            (&[PYTEST, (".venv/bin/python", "")], ".venv/bin/python -m pytest"),
            (&[("pyproject.toml", "[project]")], ""),
            (&[CASE], "python3 -m unittest discover -s tests"),
            (&[CASE, ("tests/__init__.py", "")], "python3 -m unittest"),
            (&[CASE, ("tests/test_b.py", "def test_b(): pass")], "python3 -m pytest"),
            (&[("Cargo.toml", "[workspace]\n")], "cargo test --workspace"),
            (&[("go.mod", ""), NODE], "npm test && go test ./..."),
            (&[("Makefile", "test: build\n"), NODE, ("yarn.lock", "")], "yarn install\nmake test"),
            (&[("Makefile", "test := 1\ntests-slow:\n"), ("go.mod", "")], "go test ./..."),
        ];
        for (files, expected) in cases {
            let project = tempfile::tempdir().unwrap();
            for (name, text) in *files {
                let path = project.path().join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
            assert_eq!(find(project.path()).map(|check| check.lines()).unwrap_or_default(), *expected, "{files:?}");
        }
    }
}
