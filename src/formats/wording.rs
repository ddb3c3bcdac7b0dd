//! The few places where loose words count. They can doubt a pass or excuse a failure, but never state a pass.

use std::collections::BTreeSet;

use super::{results, task, text};

/// How many words after a task's id are still said of that task.
const REACH: usize = 6;

/// The words of a text that is in lower case, with `n't` as a word `not`.
fn words(text: &str) -> Vec<&str> {
    text::words(text).map(|word| if word == "t" { "not" } else { word }).collect()
}

fn is_positive(word: &str) -> bool {
    word.parse::<u32>().is_ok_and(|count| count > 0)
}

fn is_failure(word: &str) -> bool {
    matches!(word, "fail" | "fails" | "failed" | "failing" | "failure" | "failures")
}

/// Whether a clause counts a failure: `2 failed`, `2 tests fail`, `Failed: 2` or `# fail 2`.
fn counts_a_failure(clause: &str) -> bool {
    let mut words = words(clause);
    words.retain(|word| !matches!(*word, "test" | "tests" | "checks" | "criteria" | "still"));
    let is_count = |word: &&&str| word.parse::<u32>().is_ok();
    let has_labels = clause.contains([':', '=']);
    words.iter().enumerate().filter(|(_, word)| is_failure(word)).any(|(at, _)| {
        let is_label = at == 0 || has_labels;
        let is_meant = words[..at].last() == Some(&"expected");
        let count = words.get(at + 1).filter(|_| is_label).filter(is_count).or(words[..at].last());
        count.is_some_and(|count| is_positive(count)) && !is_meant
    })
}

fn clauses(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', '|', '\n', '(', ')', '—'])
}

/// Whether what a report says of a check, as in `2 failed, 10 passed`, owns to a failure that isn't past.
pub(super) fn result_is_failure(result: &str) -> bool {
    let result = without_past_asides(&result.to_lowercase());
    let opens_with_failure = match words(&result)[..] {
        [first] => is_failure(first),
        [first, second, ..] => is_failure(first) && matches!(second, "with" | "on" | "in" | "at" | "exit"),
        [] => false,
    };
    let is_present = |clause: &&str| !looks_back(clause);
    let tells_of_one = opens_with_failure
        || text::leading_mark(&result) == Some(false)
        || clauses(&result).filter(is_present).any(counts_a_failure);
    tells_of_one && !was_expected(&result)
}

/// Whether a command's output tells of a failure, as test runners and `echo "exit: $?"` do.
pub fn output_shows_failure(output: &str) -> bool {
    let counts = results::read(output).counts();
    counts.is_some_and(|counts| counts.failed > 0)
        || output.lines().any(|line| {
            let lower = line.to_lowercase();
            let is_status = match words(&lower)[..] {
                ["exit" | "rc" | "exitcode", code] | ["exit", "code" | "status", code] => is_positive(code),
                ["npm", "err" | "error", ..] | ["error", "could", "not", "compile", ..] => true,
                ["make", .., "error", code] => is_positive(code),
                ["found", count, "error" | "errors", ..] => is_positive(count),
                _ => false,
            };
            let is_verdict = matches!(text::words(line).next(), Some("FAIL" | "FAILED"))
                && text::words(line).nth(1) != Some("0")
                || lower.ends_with("command not found");
            // A passing test's name may say anything.
            let is_passed_test = text::leading_mark(line) == Some(true) || lower.starts_with("ok ");
            is_status || is_verdict || counts.is_none() && !is_passed_test && clauses(&lower).any(counts_a_failure)
        })
}

/// Whether a clause in lower case tells how things were, and not how they are.
pub(super) fn looks_back(clause: &str) -> bool {
    let words = words(clause);
    let is_past = |word: &&str| {
        matches!(*word, "was" | "were" | "previous" | "previously" | "earlier" | "prior" | "before" | "round")
            || matches!(*word, "fixed" | "resolved" | "anterior" | "antes" | "이전")
    };
    let is_current = |word: &&str| matches!(*word, "still" | "again" | "remains" | "not");
    words.iter().any(is_past) && !words.iter().any(is_current)
}

/// Whether a label names an earlier try and nothing else: `Round 1` and `Before the fix` do, `Previous page` doesn't.
pub(super) fn names_earlier_try(label: &str) -> bool {
    let label = label.to_lowercase();
    let is_earlier = |word: &str| {
        matches!(word, "round" | "previous" | "previously" | "earlier" | "prior" | "before" | "last" | "first" | "was")
    };
    let is_try = |word: &str| {
        matches!(word, "the" | "fix" | "change" | "run" | "attempt" | "verdict" | "result" | "status")
            || is_positive(word)
    };
    text::words(&label).any(is_earlier) && text::words(&label).all(|word| is_earlier(word) || is_try(word))
}

/// A text in lower case without brackets such as `(previously 11 passed, 1 failed)`.
pub(super) fn without_past_asides(text: &str) -> String {
    let mut pieces = text.split('(');
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(')') {
            Some((aside, after)) if aside.split(',').next().is_some_and(looks_back) && !aside.contains("now") => {
                kept += after
            }
            _ => kept.extend(["(", piece]),
        }
    }
    kept
}

/// Whether an entry in a list of failures says that it is mended. "The fixed header overlaps" doesn't.
pub(super) fn is_mended(failure: &str) -> bool {
    let failure = failure.to_lowercase();
    let is_fixed = |word: &str| matches!(word, "fixed" | "resolved");
    let says_so = failure.split([',', ';', ':', '.', '(', ')', '[', ']', '—', '→']).any(|clause| {
        let words = words(clause);
        matches!(words[..], [word] | [word, "in" | "by" | "now" | "since", ..] if is_fixed(word))
            || words.windows(2).any(|pair| matches!(pair[0], "is" | "are" | "now" | "been") && is_fixed(pair[1]))
    });
    let has_reservation = |word: &&str| matches!(*word, "not" | "still" | "but" | "partly" | "partially" | "only");
    says_so && !words(&failure).iter().any(has_reservation)
}

/// The failing exit statuses that a report owns up to, as when a search should find nothing.
pub fn admitted_statuses(claimed: &str) -> Vec<i32> {
    let claimed = claimed.to_lowercase();
    let status = |pair: &[&str]| match pair {
        ["no" | "0", "matches" | "match"] => Some(1),
        ["exit" | "exits" | "exited" | "code" | "status", code] => code.parse().ok().filter(|&code| code != 0),
        _ => None,
    };
    words(&claimed).windows(2).filter_map(status).collect()
}

/// Whether a command is one that has to succeed, such as the tests or the build.
pub fn names_a_gate(command: &str) -> bool {
    const GATES: &str = "test --test unittest pytest jest vitest lint clippy build typecheck tsc";
    let is_gate = |word: &str| GATES.split(' ').any(|gate| gate == word);
    let is_script = |word: &str| word.ends_with(".sh") && ["test", "check"].iter().any(|name| word.contains(name));
    command.split_whitespace().any(|word| word.split([':', '.']).next().is_some_and(is_gate) || is_script(word))
}

/// Whether one simple command runs the tests or the build, and doesn't only name their folder.
pub fn is_a_gate(command: &str) -> bool {
    const ONLY_LOOK: &str =
        "cat ls grep rg find git head tail sed wc echo cd mkdir rm cp mv touch which test [ pip diff tree";
    names_a_gate(command) && !ONLY_LOOK.split(' ').any(|program| command.split(' ').next() == Some(program))
}

/// Whether a reply starts with a bare FAIL, which is about whatever its author checks.
pub fn opens_with_fail(reply: &str) -> bool {
    text::words(reply).next().is_some_and(|first| first.eq_ignore_ascii_case("fail"))
}

/// Whether a report says that a check was meant to end as it did, as a new test is meant to fail without the change.
pub fn was_expected(claimed: &str) -> bool {
    let claimed = claimed.to_lowercase();
    let words = words(&claimed);
    (0..words.len()).any(|at| match words[at..] {
        ["as", "expected" | "intended" | "required" | "specified", ..] => !words.contains(&"not"),
        ["without", "the", "fix" | "change", ..] | ["no" | "0", "matches" | "match", ..] => true,
        _ => false,
    })
}

/// The tasks that prose says have failed, or could not be checked.
pub fn doubted_tasks(prose: &str) -> BTreeSet<String> {
    let mut doubted = BTreeSet::new();
    for sentence in prose.split(". ").flat_map(str::lines).filter(|text| task::mentions(text).next().is_some()) {
        let sentence = sentence.to_lowercase();
        let is_takeback =
            |clause: &str| words(clause).iter().any(|word| matches!(*word, "retract" | "withdraw" | "retracting"));
        let is_present =
            |clause: &str| !looks_back(clause) || text::has_word(clause, |word| matches!(word, "fails" | "is"));
        for clause in clauses(&sentence).filter(|clause| is_takeback(clause) || is_present(clause)) {
            let words = words(clause);
            let doubts_all = is_takeback(clause) || clause.split(':').any(is_unable_to_check);
            for (at, word) in words.iter().enumerate() {
                let id = task::leading(word).map(|(id, _)| id);
                doubted.extend(id.filter(|_| doubts_all || says_it_fails(&words[at + 1..])));
            }
        }
    }
    doubted
}

/// Whether the writer of a text says that something could not be checked.
pub(super) fn admits_not_checking(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut sentences =
        text.split(". ").filter(|sentence| !sentence.contains("round") && !sentence.contains("at first"));
    sentences.any(|sentence| clauses(sentence).flat_map(|clause| clause.split(':')).any(is_unable_to_check))
}

/// Whether the writer of a clause in lower case could not check something. "Guests cannot run it" says no such thing.
fn is_unable_to_check(clause: &str) -> bool {
    let words = words(clause);
    let is_checking = |word: &&str| matches!(*word, "check" | "recheck" | "verify" | "confirm" | "test" | "run");
    let is_writer = |&at: &usize| {
        matches!(words[..at], [] | [.., "i" | "we" | "but"] | [.., "i" | "we", "was" | "am" | "m" | "were"])
    };
    let is_passive =
        |run: &[&str]| matches!(run, ["could" | "couldn", "not", "be", "verified" | "tested" | "confirmed"]);
    words.windows(4).any(is_passive)
        || (0..words.len()).filter(is_writer).any(|at| match words[at..] {
            ["could" | "couldn" | "can", "not", ref rest @ ..] | ["cannot" | "unable", ref rest @ ..] => {
                rest.iter().take(2).any(is_checking)
            }
            _ => false,
        })
}

/// Whether the words after a task's id say so of the task itself, and not of something in it that should fail.
fn says_it_fails(after: &[&str]) -> bool {
    let is_link = |word: &&str| {
        matches!(*word, "is" | "a" | "actually" | "really" | "now" | "still" | "also" | "in" | "fact" | "has" | "does")
            || matches!(*word, "doesn" | "isn" | "did" | "didn" | "should" | "be" | "s" | "test" | "tests" | "are")
    };
    let links = after.iter().take(REACH).copied().take_while(is_link).count();
    match after[links..] {
        ["not", "pass" | "work" | "done", ..] | ["not", "a", "pass", ..] | ["broken" | "blocked", ..] => true,
        [word, ..] => is_failure(word),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_sorts(test: impl Fn(&str) -> bool, yes: &[&str], no: &[&str]) {
        let misread: Vec<_> =
            yes.iter().filter(|text| !test(text)).chain(no.iter().filter(|text| test(text))).collect();
        assert!(misread.is_empty(), "{misread:#?}");
    }

    #[test]
    fn only_a_present_failure_counts() {
        assert_sorts(
            result_is_failure,
            &[
                "2 failed, 10 passed",
                "Tests: 1 failing",
                "Passed: 5, Failed: 2",
                "FAILED",
                "2 failed after the change",
                "❌ 3 type errors",
                "2 tests fail (lint is fixed)",
            ],
            &[
                "10 passed; 0 failed",
                "Passed: 5 Failed: 0",
                "the 2 failed earlier now pass",
                "12 passed (previously 11 passed, 1 failed)",
                "fails without the fix, passes with it",
            ],
        );
    }

    #[test]
    fn output_shows_a_failure_whatever_else_it_says() {
        assert_sorts(
            output_shows_failure,
            &[
                "Resolved 12 packages\n1 failed, 3 passed in 0.1s",
                "# pass 3\n# fail 1",
                "--- FAIL: TestRange (0.00s)",
                "FAILED (errors=1)",
                "Tests run: 4, Failures: 1, Errors: 0",
                "done\nexit: 1",
                "EXIT=101",
                "make: *** [Makefile:2: test] Error 1",
                "error: could not compile `shop`",
                "sh: 1: jest: command not found",
            ],
            &[
                "test result: ok. 4 passed; 0 failed",
                "# pass 3\n# fail 0",
                "exit code: 0",
                "✓ locks after 5 failed logins",
                "ok 2 - fails on a bad date",
            ],
        );
    }

    #[test]
    fn a_failure_is_mended_only_if_it_says_so() {
        assert_sorts(
            is_mended,
            &["the date bug is fixed", "Off by one (fixed in round 2)", "Resolved: the crash"],
            &[
                "the date bug is not fixed",
                "login no longer works",
                "earlier orders are missing",
                "the fixed header hides the list",
                "the crash is fixed, but the total is wrong",
            ],
        );
    }

    #[test]
    fn a_doubt_is_about_the_task_that_it_names() {
        assert_sorts(
            |reply| doubted_tasks(reply).contains("T1"),
            &[
                "Correction: T1 actually fails",
                "I could not re-check T1.",
                "I retract my earlier pass of T1.",
                "Sorry, T1 doesn't pass.",
                "T1 fails if the list was empty",
                "T1's tests are failing now.",
            ],
            &[
                "T1 no longer fails",
                "T1 is good. T2 fails",
                "T1 passed with no failing tests.",
                "T1 passes and a bad date cannot get through.",
                "T1 failed in round 1.",
            ],
        );
    }
}
