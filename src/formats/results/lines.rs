//! The runners that print a line for each test: `cargo test`, nextest, `go test -v`, `node --test` and `pytest -rp`.

use std::collections::HashSet;

use super::{TestResults, TestState};

/// Adds each test to `results`. Returns the lines that may be a summary, which leaves out what a Go test printed.
pub fn read<'a>(output: &'a str, results: &mut TestResults) -> Vec<&'a str> {
    let (mut go, mut cargo, mut nextest, mut node) =
        (GoLines::default(), CargoLines::default(), NextestLines::default(), NodeLines::default());
    let mut rest = Vec::new();
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        if go.read(line, results) || nextest.read(line, results) {
            continue;
        }
        cargo.read(line, results);
        node.read(line, results);
        pytest(line, results);
        rest.push(line);
    }
    results.was_cut_short |= cargo.is_running || !go.running.is_empty();
    rest
}

/// A package's name comes after its tests.
#[derive(Default)]
struct GoLines {
    running: HashSet<String>,
    ended: Vec<(String, TestState)>,
}

impl GoLines {
    /// Says whether the line is go's, or one of its tests'.
    fn read(&mut self, line: &str, results: &mut TestResults) -> bool {
        if let Some(event) = line.strip_prefix("{\"Time\":").filter(|_| line.contains("\"Action\":")) {
            let event: serde_json::Value = serde_json::from_str(&format!("{{\"Time\":{event}")).unwrap_or_default();
            self.read(event["Output"].as_str().unwrap_or_default().trim_end(), results);
            return true;
        }
        if let Some(name) = line.strip_prefix("=== RUN   ") {
            self.running.insert(name.into());
        } else if let Some((name, state)) = Self::ending(line) {
            // Without `-v`, only a failure is printed.
            if self.running.remove(name) || (self.running.is_empty() && line.starts_with("--- FAIL")) {
                self.ended.push((name.into(), state));
            }
        } else if let ["ok  " | "FAIL" | "?   ", package, ..] = line.split('\t').collect::<Vec<_>>()[..] {
            self.end_package(line, package, results);
            return false;
        }
        !self.running.is_empty()
    }

    /// What a test prints without a line break stands before this.
    fn ending(line: &str) -> Option<(&str, TestState)> {
        let (word, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
        let state = match word {
            "PASS" => TestState::Passed,
            "FAIL" => TestState::Failed,
            "SKIP" => TestState::Skipped,
            _ => return None,
        };
        Some((rest.rsplit_once(" (")?.0, state))
    }

    fn end_package(&mut self, line: &str, package: &str, results: &mut TestResults) {
        let (package, has_failed) = (package.split(' ').next().unwrap_or_default(), line.starts_with("FAIL"));
        results.was_cached |= line.contains("\t(cached)");
        results.was_cut_short |= !has_failed && !self.running.is_empty();
        // A panic in another goroutine ends a test without a word.
        let mut unended: Vec<String> = self.running.drain().filter(|_| has_failed).collect();
        unended.sort();
        self.ended.extend(unended.into_iter().map(|name| (name, TestState::Failed)));
        if has_failed && self.ended.iter().all(|(_, state)| !state.is_failure()) {
            results.add("", package, "", TestState::Unloaded);
        }
        for (name, state) in self.ended.drain(..) {
            let (name, case) = name.split_at(name.find('/').unwrap_or(name.len()));
            results.add(package, name, case, state);
        }
    }
}

#[derive(Default)]
struct CargoLines {
    binary: String,
    is_running: bool,
    /// With `--nocapture`, what a test prints comes between its name and its result.
    unended: Option<String>,
}

impl CargoLines {
    fn read(&mut self, line: &str, results: &mut TestResults) {
        let words: Vec<&str> = line.split_whitespace().take(5).collect();
        match words[..] {
            ["Running", .., binary] if binary.contains("deps/") => {
                self.abandon(results);
                let name = binary.rsplit('/').next().unwrap_or_default();
                self.binary = name.rsplit_once('-').map_or(name, |(name, _hash)| name).into();
            }
            ["Doc-tests", name] => {
                self.abandon(results);
                self.binary = name.into();
            }
            ["running", count, "test" | "tests"] if line.starts_with('r') && count.parse::<u32>().is_ok() => {
                self.is_running = true;
            }
            ["test", "result:", ..] => (self.is_running, self.unended) = (false, None),
            _ if self.is_running => self.read_test(line, results),
            _ => {}
        }
    }

    fn abandon(&mut self, results: &mut TestResults) {
        results.was_cut_short |= std::mem::take(&mut self.is_running);
    }

    fn read_test(&mut self, line: &str, results: &mut TestResults) {
        let mut ending = line;
        if let Some((name, rest)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            (self.unended, ending) = (Some(name.into()), rest);
        }
        let state = match ending.split([',', ' ']).next() {
            Some("ok") => TestState::Passed,
            Some("FAILED") => TestState::Failed,
            Some("ignored") => TestState::Skipped,
            _ => return,
        };
        let Some(name) = self.unended.take() else { return };
        // A doctest is `src/lib.rs - path::item (line 3)`, and any edit above it moves that line.
        match name.split_once(" (line ").or(name.split_once("(line ")) {
            Some((place, _)) => {
                let (file, item) = place.split_once(" -").unwrap_or((place, ""));
                add_rust(results, file, Some(item.trim()).filter(|item| !item.is_empty()).unwrap_or("doc"), state);
            }
            None => add_rust(results, &self.binary, name.split(" - ").next().unwrap_or_default(), state),
        }
    }
}

fn add_rust(results: &mut TestResults, binary: &str, path: &str, state: TestState) {
    match path.rsplit_once("::") {
        Some((module, name)) => results.add(&format!("{binary}::{module}"), name, "", state),
        None => results.add(binary, path, "", state),
    }
}

#[derive(Default)]
struct NextestLines {
    is_running: bool,
}

impl NextestLines {
    /// Says whether the line is part of nextest's run, in which it repeats what cargo's own runner prints.
    fn read(&mut self, line: &str, results: &mut TestResults) -> bool {
        let line = line.trim_start();
        if line.starts_with("Starting ") && line.contains(" across ") {
            self.is_running = true;
        } else if line.starts_with("Summary [") {
            self.is_running = false;
        } else if let Some((status, rest)) = line.split_once(" [").filter(|_| self.is_running)
            && let Some((_, rest)) = rest.split_once("] ")
            && let [.., binary, path] = rest.split(' ').collect::<Vec<_>>()[..]
        {
            let state = match status.rsplit(' ').next().unwrap_or_default() {
                "PASS" | "LEAK" => TestState::Passed,
                "SKIP" => TestState::Skipped,
                "FAIL" | "TIMEOUT" | "ABORT" => TestState::Failed,
                signal if signal.starts_with("SIG") => TestState::Failed,
                _ => return true,
            };
            // Only a test's last try counts.
            if status.starts_with("TRY ") {
                let (module, name) = path.rsplit_once("::").unwrap_or(("", path));
                results.tests.retain(|test| !(test.id.name == name && test.id.suite.ends_with(module)));
            }
            add_rust(results, binary, path, state);
        }
        self.is_running
    }
}

/// Both of node's forms, TAP and `spec`, open a group before its tests and give its result after them.
#[derive(Default)]
struct NodeLines {
    /// Each open test's indent and title, and whether any other has ended inside it.
    open: Vec<(usize, String, bool)>,
    is_tap: bool,
    /// `spec` lists the failures again at its end.
    is_repeating: bool,
}

impl NodeLines {
    fn read(&mut self, line: &str, results: &mut TestResults) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if let Some(title) = text.strip_prefix("# Subtest: ").or(text.strip_prefix("▶ ")) {
            // Before version 20.15, a group also ends with this sign.
            match Self::without_time(title) {
                Some(title) => self.end(indent, title, TestState::Passed, results),
                None => self.open.push((indent, title.into(), false)),
            }
            self.is_repeating = false;
        } else if text.starts_with("TAP version") {
            self.is_tap = true;
        } else if text == "✖ failing tests:" {
            self.is_repeating = true;
        } else if let Some((title, state)) = self.ending(text) {
            self.end(indent, title, state, results);
        } else if let Some(last) = results.tests.last_mut().filter(|last| last.state == TestState::Failed)
            && (self.is_tap && text.starts_with("error: ") || indent > 0 && text.contains("Error [Error]: "))
        {
            last.state = TestState::failed_with(text);
        }
    }

    fn ending<'a>(&self, text: &'a str) -> Option<(&'a str, TestState)> {
        let (text, directive) = text.split_once(" # ").unwrap_or((text, ""));
        let (title, state) = match text.split_once(' ')? {
            ("ok", rest) if self.is_tap => (rest.split_once(" - ")?.1, TestState::Passed),
            ("not", rest) if self.is_tap => (rest.strip_prefix("ok ")?.split_once(" - ")?.1, TestState::Failed),
            ("✔", rest) => (Self::without_time(rest)?, TestState::Passed),
            ("✖", rest) if !self.is_repeating => (Self::without_time(rest)?, TestState::Failed),
            ("﹣" | "⚠", rest) => (Self::without_time(rest)?, TestState::Skipped),
            _ => return None,
        };
        Some((title, if directive.is_empty() { state } else { TestState::Skipped }))
    }

    /// mocha has the same signs, and gives whole milliseconds.
    fn without_time(text: &str) -> Option<&str> {
        let (title, time) = text.strip_suffix("ms)")?.rsplit_once(" (")?;
        (time.contains('.') && time.parse::<f64>().is_ok()).then_some(title)
    }

    fn end(&mut self, indent: usize, title: &str, state: TestState, results: &mut TestResults) {
        let is_group = self.open.iter().any(|(own, _, holds_others)| *own >= indent && *holds_others);
        self.open.retain(|(own, ..)| *own < indent);
        if let Some((.., holds_others)) = self.open.last_mut() {
            *holds_others = true;
        }
        let is_file = indent == 0 && [".js", ".cjs", ".mjs", ".ts", ".mts"].iter().any(|end| title.ends_with(end));
        let state = if is_file && state == TestState::Failed { TestState::Unloaded } else { state };
        if is_group {
            results.groups += 1;
        } else {
            let suite: Vec<&str> = self.open.iter().map(|(_, title, _)| title.as_str()).collect();
            results.add(&suite.join(" "), &title.replace("\\#", "#").replace("\\\\", "\\"), "", state);
        }
    }
}

/// `FAILED tests/a.py::test_b[1] - AssertionError`
fn pytest(line: &str, results: &mut TestResults) {
    let Some((word @ ("PASSED" | "FAILED" | "ERROR"), rest)) = line.split_once(' ') else { return };
    let message_at = rest.find("] - ").map(|at| at + 1).or(rest.find(" - ").filter(|at| !rest[..*at].contains('[')));
    let (id, message) = rest.split_at(message_at.unwrap_or(rest.len()));
    let (path, case) = id.split_at(id.find('[').unwrap_or(id.len()));
    match path.rsplit_once("::") {
        _ if path.contains(' ') => {}
        Some((suite, name)) if word == "PASSED" => results.add(suite, name, case, TestState::Passed),
        Some((suite, name)) if suite.contains('.') => results.add(suite, name, case, TestState::failed_with(message)),
        None if word == "ERROR" && path.ends_with(".py") => results.add("", path, "", TestState::Unloaded),
        _ => {}
    }
}
