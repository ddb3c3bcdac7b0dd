//! The counts that runners end with.

use super::TestCounts;

/// The sum of every summary, since one command can run several suites.
pub fn sum(lines: &[&str]) -> Option<TestCounts> {
    let (mut total, mut previous, mut is_after_nextest) = (None::<TestCounts>, "", false);
    for line in lines {
        // nextest may repeat a failed test's output, with a summary of its own, after the real one.
        let is_repeat = is_after_nextest && line.starts_with(' ');
        is_after_nextest = is_repeat || line.trim_start().starts_with("Summary [");
        let found = summary(line).or_else(|| node(line)).or_else(|| unittest(previous, line));
        if let Some(found) = found.or_else(|| mocha(line)).or_else(|| go(line)).filter(|_| !is_repeat) {
            let total = total.get_or_insert_default();
            total.passed = total.passed.saturating_add(found.passed);
            total.failed = total.failed.saturating_add(found.failed);
            total.skipped = total.skipped.saturating_add(found.skipped);
        }
        previous = line;
    }
    total
}

pub fn failed_to_build(output: &str) -> bool {
    const WORDS: [&str; 17] = [
        "Failed Suites",
        "Test suite failed to run",
        "[build failed]",
        "[setup failed]",
        "could not compile",
        "ImportError",
        "ModuleNotFoundError",
        "SyntaxError",
        "Cannot find module",
        "ERR_MODULE_NOT_FOUND",
        "error TS",
        "error CS",
        "undefined reference to",
        ": fatal error: ",
        ": error: ",
        "COMPILATION ERROR",
        "(LoadError)",
    ];
    WORDS.iter().any(|words| output.contains(words))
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

/// mocha has a line for each count, such as `  3 passing (5ms)`.
fn mocha(line: &str) -> Option<TestCounts> {
    let (line, none) = (line.strip_prefix("  ")?, TestCounts::default());
    match counted(line)? {
        (count, "passing") if line.ends_with(')') => Some(TestCounts { passed: count, ..none }),
        (count, "failing") if line.ends_with(" failing") => Some(TestCounts { failed: count, ..none }),
        (count, "pending") if line.ends_with(" pending") => Some(TestCounts { skipped: count, ..none }),
        _ => None,
    }
}

/// go counts nothing, and says only that a package has no tests.
fn go(line: &str) -> Option<TestCounts> {
    (line.ends_with("[no test files]") || line.ends_with("[no tests to run]")).then(TestCounts::default)
}
