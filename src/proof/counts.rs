//! Reads how many tests passed, failed and were skipped from a runner's output. No I/O.

use crate::model::TestCounts;

/// The sum of every summary, since one command can run several suites.
pub fn read(output: &str) -> Option<TestCounts> {
    let (mut total, mut previous) = (None::<TestCounts>, "");
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let found = summary(line).or_else(|| node(line)).or_else(|| unittest(previous, line)).or_else(|| go(line));
        if let Some(found) = found {
            let total = total.get_or_insert_default();
            total.passed = total.passed.saturating_add(found.passed);
            total.failed = total.failed.saturating_add(found.failed);
            total.skipped = total.skipped.saturating_add(found.skipped);
        }
        previous = line;
    }
    // A suite that can't be built has run no test, and that is not the same as having none.
    total.filter(|total| *total != TestCounts::default() || !could_not_run(output))
}

fn could_not_run(output: &str) -> bool {
    ["Failed Suites", "Test suite failed to run", "[build failed]", "[setup failed]", "could not compile", "\nFAIL"]
        .iter()
        .any(|words| output.contains(words))
}

/// Whether a runner, or what should have started it, says that there is nothing to run.
pub fn found_nothing(output: &str) -> bool {
    const WORDS: [&str; 9] = [
        "No tests found",
        "No test files found",
        "Missing script:",
        "no test specified",
        "No rule to make target",
        "Could not find '",
        "Start directory is not importable",
        "no test target named",
        "file or directory not found",
    ];
    WORDS.iter().any(|words| output.contains(words))
}

/// One line such as `3 passed, 1 failed`, from pytest, Jest, Vitest, cargo or nextest.
fn summary(line: &str) -> Option<TestCounts> {
    let line = line.trim_matches([' ', '=']);
    let is_pytest = line.rsplit_once(" in ").is_some_and(|(counts, time)| {
        let is_time = time
            .split(' ')
            .next()
            .and_then(|time| time.strip_suffix('s'))
            .is_some_and(|time| time.parse::<f64>().is_ok());
        is_time
            && (counts == "no tests ran"
                || counts.split(", ").all(|count| counted(count).is_some() && count.split(' ').count() <= 3))
    });
    // npm's peers put a workspace's name before each line.
    let labelled = ["test result: ", "Tests:  ", " Tests  ", " tests run: ", " test run: "];
    let counts = labelled.iter().find_map(|label| Some(line.split_once(label)?.1)).or(line.strip_prefix("Tests  "));
    let counts = counts.or(is_pytest.then_some(line))?;
    let mut tests = TestCounts::default();
    for (count, word) in counts.split([',', ';', '|', '.']).filter_map(counted) {
        match word {
            "passed" | "xpassed" => tests.passed = count,
            "failed" | "error" | "errors" => tests.failed = tests.failed.saturating_add(count),
            "skipped" | "ignored" | "todo" | "xfailed" => tests.skipped = tests.skipped.saturating_add(count),
            _ => {}
        }
    }
    Some(tests)
}

fn counted(text: &str) -> Option<(u32, &str)> {
    let mut words = text.split_whitespace();
    Some((words.next()?.parse().ok()?, words.next()?))
}

/// `node --test` has a line for each count.
fn node(line: &str) -> Option<TestCounts> {
    let (word, count) = line.strip_prefix("# ").or(line.strip_prefix("ℹ "))?.split_once(' ')?;
    let (count, none) = (count.parse().ok()?, TestCounts::default());
    match word {
        "pass" => Some(TestCounts { passed: count, ..none }),
        "fail" | "cancelled" => Some(TestCounts { failed: count, ..none }),
        "skipped" | "todo" => Some(TestCounts { skipped: count, ..none }),
        _ => None,
    }
}

/// `Ran 4 tests in 0.1s`, and then `FAILED (failures=1, skipped=2)`.
fn unittest(previous: &str, line: &str) -> Option<TestCounts> {
    let (ran, _) = counted(previous.strip_prefix("Ran ")?).filter(|(_, word)| word.starts_with("test"))?;
    let mut tests = TestCounts::default();
    for (word, count) in line.split(['(', ',', ')']).filter_map(|part| part.trim().split_once('=')) {
        let slot = if matches!(word, "skipped" | "expected failures") { &mut tests.skipped } else { &mut tests.failed };
        *slot = slot.saturating_add(count.parse().ok()?);
    }
    Some(TestCounts { passed: ran.saturating_sub(tests.failed).saturating_sub(tests.skipped), ..tests })
}

/// `go test -v` has a line for each test.
fn go(line: &str) -> Option<TestCounts> {
    let none = TestCounts::default();
    match line.trim_start().get(.."--- PASS: ".len()) {
        Some("--- PASS: ") => Some(TestCounts { passed: 1, ..none }),
        Some("--- FAIL: ") => Some(TestCounts { failed: 1, ..none }),
        Some("--- SKIP: ") => Some(TestCounts { skipped: 1, ..none }),
        _ => (line.ends_with("[no test files]") || line.ends_with("[no tests to run]")).then_some(none),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_summary_is_read() {
        for (output, expected) in [
            ("=== 1 failed, 3 passed, 2 skipped, 1 xfailed, 4 warnings in 61.02s (0:01:01) ===", Some([3, 1, 3])),
            ("..\n2 passed, 1 deselected in 0.01s", Some([2, 0, 0])),
            ("no tests ran in 0.00s", Some([0, 0, 0])),
            ("1 error in 0.05s", Some([0, 1, 0])),
            ("Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)", Some([2, 2, 1])),
            ("Ran 0 tests in 0.000s\n\nOK", Some([0, 0, 0])),
            ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total", Some([2, 0, 1])),
            ("  ● Test suite failed to run\nTests:       0 total", None),
            (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed | 1 todo (4)", Some([2, 1, 1])),
            ("# tests 3\n# pass 2\n# fail 0\n# skipped 1\nℹ pass 4\nℹ fail 1", Some([6, 1, 1])),
            (
                "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\ntest result: FAILED. 1 passed; 1 failed;",
                Some([3, 1, 1]),
            ),
            ("     Summary [   0.004s] 3 tests run: 3 passed, 1 skipped", Some([3, 0, 1])),
            (
                "--- PASS: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\n?   \tshop/cmd\t[no test files]",
                Some([1, 0, 1]),
            ),
            ("?   \tshop/cmd\t[no test files]\nFAIL\tshop [build failed]", None),
            ("12 orders passed in the last hour\nall good", None),
        ] {
            assert_eq!(read(output).map(|tests| [tests.passed, tests.failed, tests.skipped]), expected, "{output}");
        }
    }
}
