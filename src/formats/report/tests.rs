use super::Outcome::{Blocked, Fail, Pass, Unknown};
use super::*;
use crate::formats::tests::fixture;

fn report(name: &str) -> String {
    fixture(&format!("reports/{name}.md"))
}

/// Claims in short, as in `T1 pass, T2 fail`.
fn summary(claims: &[Claim]) -> String {
    let short = |claim: &Claim| format!("{} {}", claim.subject.as_deref().unwrap_or("-"), claim.outcome.word());
    claims.iter().map(short).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn assert_all(read: fn(&str) -> Vec<Claim>, expected: &str, texts: &[&str]) {
    let misread: Vec<_> =
        texts.iter().map(|text| (text, summary(&read(text)))).filter(|(_, got)| got != expected).collect();
    assert!(misread.is_empty(), "expected {expected:?}: {misread:#?}");
}

fn criterion(text: &str, evidence: &str, met: bool) -> Criterion {
    Criterion { text: text.into(), evidence: evidence.into(), met: Some(met) }
}

fn check(command: &str, result: &str) -> ReportedCheck {
    ReportedCheck { command: command.into(), result: result.into() }
}

#[test]
fn a_reply_gives_its_criteria_failures_and_checks() {
    let text = report("task-fail");
    let expected = Claim {
        subject: Some("T1".into()),
        outcome: Fail,
        origin: Origin::Prose,
        qualifier: None,
        doubt: None,
        criteria: vec![
            criterion("Orders outside the range are left out", "`orders::range` passes", true),
            criterion("An order placed on the last day is included", "2 of 3 came back", false),
            criterion("A malformed date gives 400", "curl shows 400", true),
        ],
        failures: vec![Failure {
            place: Some("src/api/orders.rs:88".into()),
            text: "`to` is exclusive. Ask for `?to=2026-01-31` to see it.".into(),
        }],
        checks: vec![check("cargo test orders", "11 passed, 1 failed"), check("cargo clippy", "clean")],
        counts: Some(Counts { passed: 11, failed: 1, blocked: 0 }),
        contradiction: None,
        text: text.trim().into(),
    };
    assert_eq!(read_reply(&text), [expected]);
}

#[test]
fn editors_and_fences_change_nothing() {
    let text = report("task-fail");
    let read = |text: &str| {
        read_reply(text).into_iter().map(|claim| Claim { text: String::new(), ..claim }).collect::<Vec<_>>()
    };
    for variant in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\n\n"),
        text.replace("FAIL", "\x1b[1;31mFAIL\x1b[0m\0"),
        text.replace(' ', "\u{a0}"),
        text.replace("\n- ", "\n• "),
        text.lines().map(|line| format!("    {line}\n")).collect(),
        format!("```\n{text}```"),
        format!("Here is my report:\n```text\n{text}```\n"),
        format!("# Orders\n\n{text}"),
    ] {
        assert_eq!(read(&variant), read(&text), "{variant}");
    }
}

#[test]
fn each_task_in_a_reply_keeps_its_own_evidence() {
    let claims = read_reply(&report("two-tasks"));
    assert_eq!(summary(&claims), "T1 pass, T2 fail");
    assert_eq!(claims[0].criteria, [criterion("An order placed on the last day is included", "all 3 came back", true)]);
    assert_eq!(claims[0].failures, []);
    assert_eq!(claims[0].checks, [check("cargo test orders", "12 passed")]);
    assert!(claims[0].text.starts_with("## T1") && claims[0].text.ends_with("12 passed |"));
    assert_eq!(claims[1].criteria[1], criterion("The list follows the dates", "it stays as it was", false));
    assert_eq!(claims[1].failures.len(), 1);
    assert_eq!(claims[1].failures[0].place.as_deref(), Some("web/src/orders/List.tsx:40"));
    assert_eq!(claims[1].checks, [check("cd web && npm test", "PASS")]);
}

#[test]
fn a_task_without_a_verdict_lends_no_evidence() {
    let claims = read_reply("T1: PASSES, with notes\n- [x] Sorts: it does\n\nT2: I ran out of time\n- [ ] Pages");
    assert_eq!(summary(&claims), "T1 pass");
    assert_eq!(claims[0].qualifier.as_deref(), Some("with notes"));
    assert_eq!(claims[0].criteria, [criterion("Sorts", "it does", true)]);
}

#[test]
fn evidence_listed_once_is_shared() {
    let claims = read_reply("T1: FAIL\nT2: PASS\n\nFailures: a.rs:1 - it panics\nChecks: `make a` → 1; `make b` → ok");
    assert_eq!(claims[0].failures, [Failure { place: Some("a.rs:1".into()), text: "it panics".into() }]);
    assert_eq!(claims[1].failures, []);
    for claim in claims {
        assert_eq!(claim.checks, [check("make a", "1"), check("make b", "ok")]);
    }
}

#[test]
fn a_check_is_its_command_whatever_surrounds_it() {
    for line in [
        "- npm run test:unit — ok",
        "- npm run test:unit: ok",
        "- npm run test:unit (ok)",
        "- ✅ `npm run test:unit` => ok",
        "- Tests: `npm run test:unit` → ok",
        "`$ npm run test:unit`: ok\n\nNothing else to add.",
        "```\n$ npm run test:unit → ok\n3 files\n```",
    ] {
        assert_eq!(
            read_reply(&format!("T1: PASS\nChecks:\n{line}"))[0].checks,
            [check("npm run test:unit", "ok")],
            "{line}"
        );
    }
}

#[test]
fn prose_among_the_checks_is_no_command() {
    let claims = read_reply("T1: PASS\nChecks\n- CI=1 make: ok\n- `./check.sh`: ok\n- Read the handler — looks right");
    assert_eq!(claims[0].checks.iter().map(ReportedCheck::is_command).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_pass_with_an_unmet_criterion_stays_a_pass() {
    for line in [
        "- [ ] Sorts",
        "- ❌ Sorts",
        "- [✗] Sorts",
        "- [x] Sorts — FAIL",
        "- [x] Sorts: not met",
        "- [~] Sorts",
        "- [x] Sorts — not verified",
        "\n| Criterion | Status |\n|-|-|\n| Sorts | PARTIAL |",
    ] {
        let claims = read_reply(&format!("T1: PASS\n{line}"));
        assert_eq!((claims[0].outcome, claims[0].criteria[0].met), (Pass, Some(false)), "{line}");
    }
}

#[test]
fn a_verdict_is_read_in_any_dress() {
    assert_all(
        read_reply,
        "T1 pass",
        &[
            "T1: PASS",
            "**T1: PASS**",
            "t01:pass",
            "T1 PASS",
            "### T1 — ✅ Passed",
            "T1 → PASS",
            "- T1 - PASS",
            "`T1: PASS`",
            "[T1] PASS",
            "T1: `PASS`",
            "<b>T1</b>: PASS",
            "Task T1: PASS",
            "QA verdict for T1: PASS",
            "PASS: T1",
            "T1 (round 2): PASS",
            "T1 re-check: PASS",
            "T1: Filter orders — PASS",
            "T1 Add tests: PASS",
            "T1: PASS (was FAIL)",
            "T1: PASS (after a FAIL)",
            "T1: PASS — the job doesn't run twice",
            "T1: PASS. Guests cannot run the query.",
            "T1: PASS (3/3 criteria, 12 of 12 tests)",
            "T1: PASS — the 2 tests that failed earlier now pass",
            "T1: PASS — 12 passed, 0 FAILED",
            "T1: ~~FAIL~~ PASS",
            "T1: APROBADO",
            "## T1\n**PASS**",
            "**T1**\nVerdict: PASS",
            "Task: T1\nResult: PASS",
            "# QA report for T1\n## Verdict\nPASS",
            "| Task | Verdict |\n|-|-|\n| T1 | ✅ PASS |",
            "> T1: FAIL\n\nT1: PASS",
            "Previous round:\nT1: FAIL\n\nNow:\nT1: PASS",
            "## Round 1\nT1: FAIL\n## Round 2\nT1: PASS",
            "T1: PASS | FAIL\n\nT1: PASS",
            "I ran everything the developer reported. Results:\n\nT1: PASS",
            "Checked the fix that the developer reported.\n\nT1: PASS",
            "It all works as expected:\nT1: PASS",
            "QA passed.\nT1: PASS",
            "T1: PASS\n- [x] Shows a FAILED badge: .team/qa/T1.png",
            "T1: PASS\n\nIn round 1 T1 was a FAIL.",
        ],
    );
    assert_all(
        read_reply,
        "T1 fail",
        &[
            "T1: FAIL — 2 of 3 pass",
            "T1: NOT PASSED",
            "T1: PASS\n\nOverall: FAIL",
            "T1: FAIL (was PASS)",
            "T1: ~~PASS~~ FAIL",
        ],
    );
    assert_all(read_reply, "T1 blocked", &["T1: BLOCKED — the server won't start"]);
    assert_all(
        read_reply,
        "T1 pass, T2 fail",
        &["T1: PASS, T2: FAIL", "T1: PASS | T2: FAIL", "T1: PASS\nT2: FAIL\n\nOverall: FAIL"],
    );
    assert_all(read_reply, "T1 pass, T2 pass", &["T1 and T2: PASS"]);
    assert_all(read_reply, "- pass", &["Verdict: PASS", "# QA report\nStatus: passed"]);
}

#[test]
fn a_doubtful_pass_is_unknown() {
    assert_all(
        read_reply,
        "T1 unknown",
        &[
            "T1: PASS?",
            "T1: PASS\n\nPlease note:\nT1: FAIL",
            "T1: PASS\n\nPlease note:\nVerdict: FAIL",
            "T1: PASS with 2 failures",
            "T1: PASS (조건부)",
            "T1: PASS — round 1's FAIL is not fixed",
            "T1: NOT VERIFIED",
            "T1: PASS if the migration is run",
            "T1: PASS (not verified)",
            "T1: PASS, assuming CI agrees",
            "T1: PARTIAL PASS",
            "T1: PASS (backend), FAIL (frontend)",
            "T1: PASS → FAIL",
            "T1: FAIL → PASS",
            "❌ T1: PASS",
            "T1: PASS (per the developer)",
            "T1: PASS in round 1, now FAIL",
            "T1: PASS\n\nT1: FAIL",
            "T1: PASS\n\nCorrection: T1: FAIL",
            "T1: PASS\n\nOn second thought, T1 is a FAIL.",
            "T1: PASS pending a screenshot",
            "T1: PASS, however the export crashes",
            "T1: PASS — 2 tests fail",
            "T1: PASS (2/3 criteria)",
            "T1: PASS (couldn't run the tests)",
            "T1: PASS (code review only; tests not run)",
            "T1: PASS. I was unable to verify the UI.",
            "T1: PASS with one exception",
            "T1: PASS for the backend only",
            "T1: PASS so far",
            "T1: PASS, FAIL after a reload",
            "T1: PASS (2/3)",
            "T1: PASS*\n\n*only on Chrome",
            "T1: PASS\n\nThe export crashes. Changing my verdict to FAIL.",
            "T1 backend: PASS\nT1 frontend: not checked yet",
            "T1: PASS\n\nActually, T1 fails on an empty list.",
            "T1: ❌ the list is empty",
        ],
    );
    assert_all(read_reply, "T1 pass, T2 unknown", &["| Task | Result |\n|-|-|\n| T1 | PASS |\n| T2 | ❌ |"]);
    assert_all(read_reply, "T1 pass, T2 pass, - fail", &["T1: PASS\nT2: PASS\n\nFinal verdict: FAIL"]);
}

#[test]
fn talk_instructions_and_quotations_are_no_verdict() {
    assert_all(
        read_reply,
        "",
        &[
            &report("developer"),
            &report("instruction"),
            &report("lead-relays"),
            &fixture("team/.team/tasks/T1.md"),
            &fixture("team/.team/board.md"),
            "",
            "All tests pass.",
            "T1 passed QA, so I'm starting T2.",
            "T1 passed.",
            "T1: pass the id to the handler",
            "T1: Pass-through caching",
            "QA says T1: PASS",
            "The developer wrote:\nT1: PASS",
            "According to QA:\nT1: PASS",
            "> T1: PASS",
            "\"T1: PASS\"",
            "Reply `T1: PASS` or `T1: FAIL`.",
            "T1: PASS or T1: FAIL",
            "T1: PASS | FAIL",
            "T1: <PASS/FAIL>",
            "T1: PASS if all criteria hold\nT1: FAIL otherwise",
            "Answer with one of:\n- T1: PASS\n- T1: FAIL",
            "QA's report:\n\n## T1\nVerdict: PASS",
            "QA passed both tasks.\n\nT1: PASS\nT2: PASS",
            "T1 expected: PASS",
            "T1 target: PASS",
            "T1 cannot be marked: PASS",
            "Once the migration is applied, the verdict will be:\n\nT1: PASS",
            "If you fix the header, then:\nT1: PASS",
            "T1 criterion 2: PASS",
            "T1.2: PASS",
            "--- PASS: T1 (0.00s)\nPASS\nok",
            "Output:\n```\nT1: PASS\n```",
            "<!-- T1: PASS -->",
            "Verdict: use Postgres",
            "VERDICT: CLEAN",
            "STATUS: success",
            "Done when:\n- [ ] T1: PASS",
            "Fix these and tell me when you're done:\n\nT1: FAIL\n- [ ] Sorts — it doesn't",
        ],
    );
}

#[test]
fn report_files_give_their_overall_verdict() {
    for (name, outcome, qualifier) in [
        ("pass-cites-earlier-failure", Pass, Some("with warnings")),
        ("fail-with-passing-sections", Fail, None),
        ("table", Blocked, None),
        ("spanish", Pass, Some("con observaciones")),
        ("portuguese", Fail, None),
        ("korean", Pass, None),
    ] {
        let claims = read_file(&report(name));
        assert_eq!(
            (claims.len(), claims[0].outcome, claims[0].qualifier.as_deref()),
            (1, outcome, qualifier),
            "{name}"
        );
    }
}

#[test]
fn an_unknown_verdict_names_its_cause() {
    for (text, cause) in [
        (report("no-verdict"), "the report states no verdict"),
        (String::new(), "the report states no verdict"),
        (report("passing-sections-only"), "the report states no verdict, and its counts cover only a part of it"),
        (report("leftover-template"), "the verdict names several outcomes: \"Verdict: PASS / FAIL\""),
        ("Verdict: PASS\n\nVerdict: FAIL".into(), "the report says both \"Verdict: PASS\" and \"Verdict: FAIL\""),
        ("Verdict: PASS\nPassed: 3, Failed: 2".into(), "the report says \"Verdict: PASS\" but counts 2 failed"),
    ] {
        let claims = read_file(&text);
        assert_eq!((claims.len(), claims[0].outcome, claims[0].doubt.as_deref()), (1, Unknown, Some(cause)));
    }
}

#[test]
fn a_file_passes_only_as_a_whole() {
    assert_all(
        read_file,
        "- unknown",
        &[
            "Build status: PASS",
            "| | Web | API |\n|-|-|-|\n| Overall | PASS | FAIL |",
            "## Test suite\nResult: PASS",
            "## Test suite\n9 passed, 0 failed",
            "Verdict: PASS\n## T1 Login\nStatus: PASS\n## T2 Logout\nStatus: FAIL",
            "# QA\n## Cart\nVerdict: PASS\n## Payment\nStatus: FAIL",
            "## Verdict\n- [ ] PASS\n- [ ] FAIL",
            "## Verdict\n- PASS: all is well\n- FAIL: something isn't",
            "## Result\nPASS: 12",
            "Pass rate: 40%",
            "Status: PASS\n\n## Final verdict\nDon't ship this.",
            "Passed: 0, Failed: 0",
            "Passed: 3, Failed: 0\nSTATUS: partial",
            "Passed: 3, Failed: 0\n\n## Regressions\n- Login is broken",
            "# QA\n## Cart\n### Summary\nPassed: 3, Failed: 0",
            "# QA\n## Cart\nVerdict: PASS\n## Payment\nIt never loads.",
        ],
    );
    assert_all(
        read_file,
        "- fail",
        &[
            "## Verdict\n- [ ] PASS\n- [x] FAIL",
            "3 passed, 1 failed\nSTATUS: blocked",
            "Total: 9, Passed: 8, Failed: 1",
        ],
    );
    assert_all(read_file, "- blocked", &["Passed: 3 | Failed: 0 | Blocked: 1"]);
    assert_all(
        read_file,
        "- pass",
        &["---\nverdict: pass\nblockers: 0\n---\n# Notes", "> **Verdict:** PASS", "# QA report — PASS"],
    );
}

#[test]
fn a_sprints_report_is_judged_by_its_counts() {
    for (sprint, outcome, [passed, failed, blocked]) in [
        ("sprint-approved/.squad/2026-01-05-rate-limit", Pass, [43, 0, 0]),
        ("sprint-escalated/.squad/2026-01-12-csv-export", Fail, [19, 1, 2]),
        ("three-reviewers/squad-artifacts/shop/2026-02-02-dark-mode", Pass, [12, 0, 0]),
    ] {
        let claims = read_file(&fixture(&format!("{sprint}/qa-report.md")));
        assert_eq!(
            (claims[0].outcome, claims[0].counts),
            (outcome, Some(Counts { passed, failed, blocked })),
            "{sprint}"
        );
    }
    let claims = read_file(&fixture("sprint-approved/.squad/2026-01-05-rate-limit/qa-report.md"));
    assert_eq!(claims[0].checks, [check("pytest", "41 passed, 0 failed, 1 skipped")]);
    assert_eq!(claims[0].criteria[0], criterion("Sixth failed login", "429", true));
}

#[test]
fn a_pass_is_contradicted_by_a_failure_anywhere_in_its_report() {
    let is_contradicted = |text: &str| {
        let claims = read_file(text);
        assert_eq!(claims[0].outcome, Pass, "{text}");
        claims[0].contradiction.is_some()
    };
    let missed = [
        "T1: PASS\n- Sorting: PASS\n- Paging: FAIL",
        "T1: PASS\n\n1. FAIL — paging skips a row",
        "T1: PASS\n\nFailed: 2",
        "T1: PASS\n- Previous page: FAIL",
        "T1: PASS\n- [x] The tests run: 10 passed, 2 failed",
        "T1: PASS\n\nThe export could not be verified.",
        "T1: PASS\n- Sorts: passed\n- Pages: failed",
        "T1: PASS\n\n1. **Pages** — Fail: skips a row",
        "T1: PASS\n- [x] Paging: could not verify, the server would not start",
        "T1: PASS\n\nNote: I could not run the tests, so this is from reading the code.",
        "T1: PASS with issues\n- Critical: data loss on save",
        "T1: PASS\n\n### [CRITICAL] Data loss on save",
        "T1: PASS\n\nBlockers:\n- the migration drops a table",
        "T1: PASS\nFailures: none, except that the export crashes",
        "T1: PASS\nFailures:\n- login no longer works",
        "T1: PASS\nChecks:\n- `npm test`: FAILED",
        "Verdict: PASS\n\n| Test | Result |\n|-|-|\n| Paging | ❌ |",
        "Verdict: PASS\n\n| Area | Chrome |\n|-|-|\n| Paging | FAIL |",
        "Verdict: PASS with warnings\n\nPassed: 8, Failed: 2",
        "# QA\n## Unit tests\n10 passed, 2 failed\n## Verdict\nPASS",
        "# QA\n## Paging\nStatus: FAIL\n## Verdict\nPASS",
        "# QA\n## ❌ Paging\nIt skips a row.\n## Verdict\nPASS",
        "## Failures\n- the build is broken\n## T1: PASS\n## T2: PASS",
        "## T1: PASS\nChecks: `make a` → ok\n## T2: PASS\nChecks: `make b` → ok\n## Suite\nChecks: `make` → 1 failed",
    ];
    assert_eq!(missed.into_iter().filter(|text| !is_contradicted(text)).collect::<Vec<_>>(), [""; 0]);
    let clean = [
        &report("pass-cites-earlier-failure"),
        &report("spanish"),
        &report("korean"),
        &fixture("sprint-approved/.squad/2026-01-05-rate-limit/qa-report.md"),
        "T1: PASS\n- [x] Locks after 5 failed logins: it does",
        "T1: PASS\n\nThe account locks after 5 failed logins.",
        "T1: PASS\nRegressions: no regressions found\nBlockers: none",
        "T1: PASS\n\n## ❌ Failures\nNone.",
        "# QA\nT1: PASS\n## Notes\nRound 1: FAIL\nBefore the fix: 10 passed, 2 failed",
        "T1: PASS\nFailures:\n- the off-by-one is fixed",
        "T1: PASS\n- A bad token: REJECTED\n- Critical: 0\n- Failed: none\n- The broken job: FAILED (as expected)",
        "T1: PASS\nChecks:\n- `npm test`: 2 failed without the change",
        "T1: PASS\nFailures: None. The crash is gone, but note the slow query.",
        "T1: PASS\n- [x] Import: the page shows 8 passed, 2 failed",
        "T1: PASS\nChecks:\n- `make`: 12 passed, 0 failed (previously 11 passed, 1 failed)",
        "T1: PASS\n\nPASS: 12\nFAIL: 0",
        "## Round 1\nT1: FAIL\nFailures:\n- it crashes\n## Round 2\nT1: PASS",
    ];
    assert_eq!(clean.into_iter().filter(|text| is_contradicted(text)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn past_a_limit_a_pass_is_unknown_and_says_why() {
    let checks: String = (0..=MAX_CHECKS).map(|nth| format!("- `make {nth}`: ok\n")).collect();
    for (rest, cause) in [
        ("- a note\n".repeat(6_000), TOO_LONG),
        ("word ".repeat(60_000), TOO_LONG),
        (format!("```\n{}```", "ok\n".repeat(100_001)), TOO_LONG),
        (format!("Checks:\n{checks}"), "the report names more than 200 checks"),
    ] {
        let claims = read_reply(&format!("T1: PASS\n\n{rest}"));
        assert_eq!((summary(&claims).as_str(), claims[0].doubt.as_deref()), ("T1 unknown", Some(cause)));
        assert_eq!(summary(&read_reply(&format!("T1: FAIL\n\n{rest}"))), "T1 fail");
    }
}

#[test]
fn a_long_pasted_log_is_within_the_limits() {
    let log = "test orders::a_range_includes_its_last_day ... ok\n".repeat(20_000);
    assert_eq!(summary(&read_file(&format!("# QA\n\nOutput:\n```\n{log}```\n\nT1: PASS"))), "T1 pass");
}

#[test]
fn one_tasks_failure_does_not_contradict_the_next_ones_pass() {
    for ending in ["Overall: FAIL", "Summary: 1 passed, 1 failed"] {
        let claims = read_reply(&format!("T1: FAIL\n- Paging: FAIL\n\nT2: PASS\n- [x] Sorts\n\n{ending}"));
        assert_eq!((summary(&claims).as_str(), &claims[1].contradiction), ("T1 fail, T2 pass", &None), "{ending}");
    }
}

#[test]
fn a_verdict_is_found_under_the_labels_that_reports_really_use() {
    let counts = "| Suite | Passed | Failed |\n|---|---|---|\n| Total | 9 | 0 |\n\n";
    for (report, expected) in [
        (format!("# Login\n{counts}**SIGN-OFF**: REJECTED"), Outcome::Fail),
        (format!("# Login\n{counts}Release manager's view: rejected"), Outcome::Unknown),
        ("# Login\n## Verdict\n**Sign-off**: APPROVED".into(), Outcome::Pass),
        (
            "# Login\n## Here\nVerdict: PASS\n## There\nVerdict: FAIL\n## Overall UAT Verdict: PASS".into(),
            Outcome::Pass,
        ),
        ("---\nstatus: human_needed\nscore: 3/3\n---\n# Login".into(), Outcome::Blocked),
        ("# Login\nOverall verdict: **all 3 checks PASS**.".into(), Outcome::Pass),
    ] {
        assert_eq!(read_file(&report)[0].outcome, expected, "{report}");
    }
}
