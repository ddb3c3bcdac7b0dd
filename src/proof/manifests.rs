//! Splits a project's manifests into their settings for tests and the rest. No I/O.

use std::path::Path;

use serde_json::Value;

/// The keys that say how tests are run.
fn test_keys(path: &Path) -> Option<&'static [&'static str]> {
    Some(match path.file_name()?.to_str()? {
        "package.json" => &["scripts", "jest", "vitest", "mocha", "ava", "nyc", "c8", "eslintConfig"],
        "pyproject.toml" => &[
            "tool/pytest",
            "tool/tox",
            "tool/coverage",
            "tool/hatch/envs",
            "tool/poe",
            "tool/ruff",
            "tool/mypy",
            "tool/pylint",
            "tool/pyright",
            "tool/black",
        ],
        "Cargo.toml" => &["test", "package/autotests", "lib/test", "lib/doctest", "lints", "workspace/lints"],
        _ => return None,
    })
}

/// What only tests depend on. It stays as it is in every trial, since it has to fit the lock file.
const TEST_DEPENDENCIES: [&str; 9] = [
    "devDependencies",
    "dev-dependencies",
    "dependency-groups",
    "project/optional-dependencies/test",
    "project/optional-dependencies/tests",
    "project/optional-dependencies/dev",
    "tool/poetry/group",
    "tool/poetry/dev-dependencies",
    "tool/uv/dev-dependencies",
];

pub fn is_manifest(path: &Path) -> bool {
    test_keys(path).is_some()
}

/// `code` with the test settings of `tests` in place of its own.
pub fn blend(path: &Path, code: &str, tests: &str) -> Option<String> {
    let (own, tests) = (read(path, code)?, read(path, tests)?);
    let mut blended = own.clone();
    for key in test_keys(path)? {
        set(&mut blended, key, tests.pointer(&format!("/{key}")));
    }
    match is_json(path) {
        _ if blended == own => Some(code.into()),
        true => Some(format!("{blended:#}\n")),
        false => toml::to_string(&blended).ok(),
    }
}

/// Whether the two differ only in layout, comments and what is there for tests.
pub fn is_same_code(path: &Path, before: &str, after: &str) -> bool {
    let code = |text| {
        let mut manifest = read(path, text)?;
        // Other scripts run when the package is installed or built.
        if let Some(scripts) = manifest.get_mut("scripts").and_then(Value::as_object_mut) {
            scripts.retain(|name, _| !name.contains("test"));
        }
        let keys = test_keys(path)?.iter().filter(|key| **key != "scripts");
        keys.chain(&TEST_DEPENDENCIES).for_each(|key| set(&mut manifest, key, None));
        Some(manifest)
    };
    code(before).is_some_and(|before| Some(before) == code(after))
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
}

fn read(path: &Path, text: &str) -> Option<Value> {
    if is_json(path) { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() }
}

/// Leaves no empty table behind.
fn set(table: &mut Value, key: &str, value: Option<&Value>) {
    let Some(fields) = table.as_object_mut() else { return };
    match (key.split_once('/'), value) {
        (None, Some(value)) => _ = fields.insert(key.into(), value.clone()),
        (None, None) => _ = fields.shift_remove(key),
        (Some((first, rest)), _) => {
            let inner = fields.entry(first).or_insert_with(|| Value::Object(Default::default()));
            set(inner, rest, value);
            if inner.as_object().is_some_and(|inner| inner.is_empty()) {
                fields.shift_remove(first);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifests_dependencies_are_code_and_its_test_settings_are_not() {
        let blended = |name, code, tests| {
            blend(Path::new(name), code, tests).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let new = r#"{"dependencies": 2, "scripts": "true", "jest": 2}"#;
        assert_eq!(
            blended("package.json", new, r#"{"scripts": "jest"}"#),
            r#"{ "dependencies": 2, "scripts": "jest" }"#
        );
        let new = "[project]\nversion = 2\n[tool.pytest.ini_options]\naddopts = '-k easy'";
        assert_eq!(blended("pyproject.toml", new, "[project]\nversion = 1"), "[project] version = 2");

        let is_same = |after| is_same_code(Path::new("package.json"), r#"{"scripts": {}}"#, after);
        assert!(is_same(r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#));
        assert!(!is_same(r#"{"scripts": {"postinstall": "sh x"}}"#));
    }
}
