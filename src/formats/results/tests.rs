use super::*;

fn listed(results: &TestResults) -> Vec<String> {
    let sign = |state| match state {
        TestState::Passed => '+',
        TestState::Skipped => '~',
        TestState::Failed => '-',
        TestState::LacksName => '?',
        TestState::Unloaded => '!',
    };
    results.tests.iter().map(|test| format!("{}{}", sign(test.state), test.id)).collect()
}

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
        ("  ✔ a (52ms)\n  2 passing (3ms)\n  1 pending\n  3 failing", Some([2, 3, 1])),
        (
            "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\ntest result: FAILED. 1 passed; 1 failed;",
            Some([3, 1, 1]),
        ),
        ("     Summary [   0.004s] 3 tests run: 3 passed, 1 skipped", Some([3, 0, 1])),
        ("?   \tshop/cmd\t[no test files]", Some([0, 0, 0])),
        ("=== RUN   TestA\n1 failed in 0.1s\n--- PASS: TestA (0.00s)\nok  \tshop\t0.1s", Some([1, 0, 0])),
        ("12 orders passed in the last hour\nall good", None),
    ] {
        let counts = read(output).counts();
        assert_eq!(counts.map(|tests| [tests.passed, tests.failed, tests.skipped]), expected, "{output}");
    }
}

#[test]
fn each_test_is_named_where_the_runner_prints_it() {
    let cases: [(&str, &[&str]); 8] = [
        (
            "     Running unittests src/lib.rs (target/debug/deps/shop-d5472e)\nrunning 4 tests\ntest t::a ... ok\n\
             test t::c ... ignored, x\ntest b ... loud\nFAILED\ntest t::d - should panic ... ok\n\
             test result: FAILED. 2 passed; 1 failed; 1 ignored;\n   Doc-tests shop\nrunning 1 test\n\
             test src/lib.rs - Cart::add (line 1) ... ok\ntest result: ok. 1 passed; 0 failed;",
            &["+shop::t › a", "~shop::t › c", "-shop › b", "+shop::t › d", "+src/lib.rs::Cart › add"],
        ),
        (
            "    Starting 2 tests across 1 binary\n  TRY 1 FAIL [ 0.1s] (───) shop t::a\n  TRY 2 PASS [ 0.1s] (1/2) shop t::a\n\
             FAIL [ 0.1s] (2/2) shop t::b\n    running 1 test\n    test t::b ... FAILED\n\
             test result: FAILED. 0 passed; 1 failed;\n  Summary [ 0.1s] 2 tests run: 1 passed, 1 failed\n\
             FAIL [ 0.1s] (2/2) shop t::b",
            &["+shop::t › a", "-shop::t › b"],
        ),
        (
            "=== RUN   TestA\n=== RUN   TestA/x_y\n--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x_y (0.00s)\n\
             === RUN   TestB\nloud--- SKIP: TestB (0.00s)\nFAIL\nFAIL\tshop\t0.002s\nFAIL\tshop/b [build failed]",
            &["-shop › TestA", "-shop › TestA/x_y", "~shop › TestB", "!shop/b"],
        ),
        ("=== RUN   TestA\npanic: no\nFAIL\tshop\t0.1s", &["-shop › TestA"]),
        (
            "{\"Time\":\"\",\"Action\":\"output\",\"Output\":\"=== RUN   TestA\\n\"}\n\
             {\"Time\":\"\",\"Action\":\"output\",\"Output\":\"--- PASS: TestA (0.00s)\\n\"}\n\
             {\"Time\":\"\",\"Action\":\"output\",\"Output\":\"ok  \\tshop\\t0.1s\\n\"}",
            &["+shop › TestA"],
        ),
        (
            "TAP version 13\n# Subtest: b.js\nnot ok 1 - b.js\n# Subtest: d\n    # Subtest: a\n    ok 1 - a \\#1\n\
             \x20   # Subtest: b\n    not ok 2 - b\n      error: 'nope is not defined'\n    # Subtest: c\n\
             \x20   ok 3 - c # SKIP\nnot ok 2 - d\n  type: 'suite'\n# pass 1\n# fail 2",
            &["!b.js", "+d › a #1", "?d › b", "~d › c"],
        ),
        (
            "▶ d\n  ✔ a (0.6ms)\n  ✖ b (0.2ms)\n  ﹣ c (0.1ms) # SKIP\n✖ d (2.0ms)\n✔ e (1.0ms)\nℹ pass 2\n\
             ✖ failing tests:\n✖ b (0.2ms)",
            &["+d › a", "-d › b", "~d › c", "+e"],
        ),
        (
            "PASSED a.py::T::test_a[1 - 2]\nFAILED a.py::test_b - AttributeError: module 'a' has no attribute 'b'\n\
             ERROR b.py\nERROR the disk is full\n1 failed, 1 passed, 1 error in 0.1s",
            &["+a.py::T › test_a[1 - 2]", "?a.py › test_b", "!b.py"],
        ),
    ];
    for (output, expected) in cases {
        let results = read(output);
        assert_eq!(listed(&results), expected, "{output}");
        assert!(results.names_each_test() && !results.was_cut_short, "{output}");
    }
}

#[test]
fn a_run_that_is_cut_short_or_cached_is_known() {
    assert!(read("running 2 tests\ntest a ... ok").was_cut_short);
    assert!(read("=== RUN   TestA\nok  \tshop\t0.1s").was_cut_short);
    assert!(read("ok  \tshop\t(cached)").was_cached);
    let mut results = TestResults::default();
    results.add_records("{\"run\": \"began\"}\n{\"name\": \"a\", \"result\": \"passed\"}").unwrap();
    assert!(results.was_cut_short);
}

#[test]
fn reports_are_read() {
    let mut results = TestResults::default();
    let junit = "\u{feff}<?xml version='1.0'?><testsuites><testsuite name='s'><testcase name='a[1]'/>\
        <testcase classname='c' name='b'><failure message='no'/></testcase>\
        <testcase name='c'><skipped/></testcase></testsuite></testsuites>";
    results.add_junit(junit).unwrap();
    let jest = r#"{"testResults": [{"name": "b.js", "status": "failed", "assertionResults": []}, {"name": "a.js",
        "status": "failed", "assertionResults": [{"ancestorTitles": ["d"], "title": "t", "status": "failed",
        "failureMessages": ["TypeError: f is not a function"]}]}]}"#;
    results.add_jest(jest).unwrap();
    results
        .add_records("{\"name\": \"p\", \"result\": \"passed\"}\n{\"name\": \"p\", \"result\": \"failed\"}")
        .unwrap();
    assert_eq!(listed(&results), ["+s › a[1]", "-c › b", "~s › c", "!b.js", "?a.js d › t", "-p"]);
    assert_eq!(
        results.add_junit("<html/>").unwrap_err().to_string(),
        "it is not JUnit XML, since it begins with <html>"
    );
}
