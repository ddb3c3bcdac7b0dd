//! Rules such as `pytest *`, which allow a test runner whatever it is asked to run.

const WRAPPERS: [&str; 7] = ["uv run", "poetry run", "pipenv run", "npx", "pnpm exec", "bundle exec", "bunx"];
const RUNNERS: [&str; 22] = [
    "pytest",
    "python -m pytest",
    "python -m unittest",
    "python3 -m pytest",
    "python3 -m unittest",
    "tox",
    "node --test",
    "npm test",
    "pnpm test",
    "yarn test",
    "bun test",
    "jest",
    "vitest",
    "mocha",
    "playwright test",
    "cargo test",
    "cargo nextest run",
    "go test",
    "rspec",
    "dotnet test",
    "mvn test",
    "gradlew test",
];

/// The commands of a line that only joins plain words with `&&`. No rule speaks for any other line.
pub fn plain_commands(line: &str) -> Option<Vec<&str>> {
    let is_plain = |command: &str| {
        !command.contains(|char| "\n;|&$`<>()\\#".contains(char))
            && shlex::split(command).is_some_and(|words| words.first().is_some_and(|program| program != "cd"))
    };
    line.split(" && ").map(|command| Some(command.trim()).filter(|command| is_plain(command))).collect()
}

/// The rule for a command that runs tests: its runner, or its script, and then `*`.
pub fn rule_for(command: &str) -> Option<String> {
    let words: Vec<&str> = command.split(' ').collect();
    let length_of = |known: &[&str], words: &[&str]| {
        let (program, arguments) = words.split_first()?;
        let name = program.rsplit('/').next()?;
        let begins = |start: &&&str| {
            start.split(' ').eq([&name].into_iter().chain(arguments).copied().take(start.split(' ').count()))
        };
        known.iter().find(begins).map(|start| start.split(' ').count())
    };
    let wrapper = length_of(&WRAPPERS, &words).unwrap_or(0);
    let runner = length_of(&RUNNERS, &words[wrapper..]).or(match words[wrapper..] {
        ["npm" | "pnpm" | "yarn", "run", script, ..] if script.contains("test") => Some(3),
        ["sh" | "bash", script, ..] if script.contains("test") => Some(2),
        [script, ..] if script.starts_with("./") && script.contains("test") => Some(1),
        _ => None,
    })?;
    Some(format!("{} *", words[..wrapper + runner].join(" ")))
}

/// Whether a plain command is `allowed` itself, or is one that this rule stands for.
pub fn allows(allowed: &str, command: &str) -> bool {
    allowed == command || rule_for(command).is_some_and(|rule| rule == allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_names_a_test_runner_and_stands_for_no_other_program() {
        for (command, rule) in [
            ("python3 -m pytest tests/a.py -q", Some("python3 -m pytest *")),
            ("uv run pytest", Some("uv run pytest *")),
            (".venv/bin/pytest -k 'a or b'", Some(".venv/bin/pytest *")),
            ("npm run test:unit -- a", Some("npm run test:unit *")),
            ("sh test.sh a", Some("sh test.sh *")),
            ("python3 -m pip install x", None),
            ("python3", None),
            ("uv run rm -r x", None),
            ("A=1 pytest", None),
        ] {
            assert_eq!(rule_for(command).as_deref(), rule, "{command}");
        }
        assert_eq!(plain_commands("make lint && pytest a.py"), Some(vec!["make lint", "pytest a.py"]));
        for line in ["pytest; rm x", "pytest $(rm x)", "pytest > x", "cd x && pytest", "pytest 'a && b'", "pytest | sh"]
        {
            assert_eq!(plain_commands(line), None, "{line}");
        }
    }
}
