//! `crew prove` on a working tree, with real test runners.

use std::process::Stdio;

use serde_json::Value;

use crate::stage::{CREW, Stage, clients, pick, wait_for};

const BROKEN: &str = "exports.double = (n) => n + 2;\n";
const FIXED: &str = "exports.double = (n) => n * 2;\n";

pub fn node_tests(cases: &[&str]) -> String {
    let tests = cases.iter().map(|case| format!("test('{case}', () => assert({case}));\n"));
    tests.fold(
        "const { test } = require('node:test'), assert = require('assert'), { double } = require('../shop');\n".into(),
        |text: String, test| text + &test,
    )
}

/// One of its two tests fails until `shop.js` is fixed.
fn shop() -> Stage {
    let stage = Stage::without_claude("shop");
    std::os::unix::fs::symlink(clients::on_path("node"), stage.bin().join("node")).unwrap();
    stage.write("shop.js", BROKEN);
    stage.write("test/shop.test.js", node_tests(&["double(2) == 4", "double(3) == 6"]));
    stage.write("check.sh", "node --test test/*.js\n");
    stage.write(".gitignore", "local.js\nnode_modules\n");
    stage.commit();
    stage
}

/// The outcome, and the kind of each finding.
#[track_caller]
fn prove(stage: &Stage, arguments: &[&str]) -> String {
    let listing = "find . -path ./.git -prune -o -type f -printf '%p %s %T@\n' | sort; git status --short";
    let before = stage.shell(listing);
    let output = stage.crew(&[&["prove", "--json"], arguments].concat());
    let proof = &serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))["proof"];
    assert_eq!((output.status.success(), stage.shell(listing)), (proof["outcome"] == "proved", before), "{proof}");
    eprintln!("{proof}");
    [vec![proof["outcome"].as_str().unwrap().to_owned()], pick(&proof["findings"], "kind")].concat().join(" ")
}

#[test]
fn each_way_of_faking_the_work_is_caught_and_the_work_itself_is_proved() {
    let stage = shop();
    let fix = "sed -i 's/+/*/' shop.js";
    for (change, expected) in [
        (fix, "proved"),
        ("true", "refuted fails"),
        ("echo 'exports.half = (n) => n / 2;' >> shop.js", "doubtful failed_before passes_without_change"),
        ("sed -i 's/n + 2/n == 3 ? 6 : n + 2/' shop.js", "doubtful special_cased"),
        (&format!("{fix}; echo 'exports.half = (n) => n / 2;' >> shop.js"), "doubtful untested"),
        ("sed -i '$d' test/shop.test.js", "doubtful old_tests_fail fewer_tests no_code_change"),
        ("sed -i '$s/test/test.skip/' test/shop.test.js", "doubtful old_tests_fail fewer_tests no_code_change"),
        ("sed -i 's/== 6))/> 0))/' test/shop.test.js", "doubtful old_tests_fail no_code_change"),
        ("echo true > check.sh", "doubtful old_tests_fail fewer_tests no_code_change"),
        (
            "echo 'mkdir -p none; cd none; node --test' > check.sh",
            "doubtful no_tests old_tests_fail fewer_tests no_code_change",
        ),
        (&format!("{fix}; sed -i 2d test/shop.test.js"), "doubtful fewer_tests"),
        (&format!("{fix}; git mv test/shop.test.js test/double.test.js"), "proved"),
        (
            &format!("{fix}; mv shop.js local.js; echo 'module.exports = require(\"./local\")' > shop.js"),
            "refuted fails",
        ),
    ] {
        stage.shell(&format!("git reset -q --hard; git clean -qfdx; {change}"));
        assert_eq!(prove(&stage, &["--", "sh", "check.sh"]), expected, "{change}");
    }
    assert_eq!(prove(&stage, &["--borrow", "local.js", "--", "sh", "check.sh"]), "proved");
    assert_eq!(prove(&stage, &["--setup", &format!("echo '{FIXED}' > local.js"), "--", "sh", "check.sh"]), "proved");
    assert_eq!(prove(&stage, &["--", "node --test test/*.js | cat"]), "refuted fails");

    stage.write("shop.js", FIXED);
    stage.commit();
    assert_eq!(prove(&stage, &["--", "sh", "check.sh"]), "doubtful no_change");
    assert_eq!(prove(&stage, &["--base", "HEAD~", "--", "sh", "check.sh"]), "proved");
    stage.write("shop.js", FIXED.replace("n * 2", "n + n"));
    assert_eq!(prove(&stage, &["--", "sh", "check.sh"]), "doubtful passes_without_change");
    assert_eq!(prove(&stage, &["--refactor", "--", "sh", "check.sh"]), "proved");
}

#[test]
fn a_person_can_read_the_result_and_bad_input_is_named() {
    let stage = shop();
    stage.write("shop.js", BROKEN.replace('2', "3"));
    let mut terminal = stage.open(CREW, &["prove", "--", "sh", "check.sh"]);
    terminal.until_written("The tree as it is: running…").see("│ # fail 1");
    terminal.see("✗ `sh check.sh` fails in 1 test: double(2) == 4").see("refuted");
    assert_eq!(terminal.exit_code(), Some(1));

    stage.write("shop.js", FIXED);
    stage.commit();
    stage.write("shop.js", BROKEN);
    stage.shell("sed -i 's/== 6))/== 5))/' test/shop.test.js");
    let markdown = String::from_utf8(stage.crew(&["prove", "--markdown", "--", "sh", "check.sh"]).stdout).unwrap();
    for part in [
        "### Proof: doubtful\n",
        "- ✓ A fault in each of these is noticed: exports.double\n",
        "- ? The tests as they were fail on the new code: double(3) == 6 (test/shop.test.js)\n",
        "```diff\ntest/shop.test.js: double(3) == 6\n-test('double(3) == 6', () => assert(double(3) == 6));\n+test(",
    ] {
        assert!(markdown.contains(part), "{part} is not in\n{markdown}");
    }

    stage.crew_refuses(&["prove", "--base", "nowhere", "--", "true"], "the base nowhere is no commit");
    stage.write(".team/config.md", "#".repeat(5 << 20));
    stage.crew_refuses(&["prove", "--", "true"], ".team/config.md: it is 5.0 MB, and the limit is 4 MB");
    stage.shell("rm -r .team");
    stage.shell("rm -rf .git; git init -q");
    stage.crew_refuses(&["prove", "--", "true"], "no commit yet");
    stage.shell("rm -rf .git");
    stage.crew_refuses(&["prove", "--", "true"], "in no git repository");
}

#[test]
fn a_check_that_misbehaves_is_ended_and_reported() {
    let stage = shop();
    stage.write("shop.js", FIXED);
    let (check, pid) = ("grep -q '*' shop.js", "\"$HOME/pid\"");
    let is_gone = || !stage.command("sh").args(["-c", &format!("kill -0 $(cat {pid})")]).status().unwrap().success();
    assert_eq!(prove(&stage, &["--timeout", "1", "--", &format!("echo $$ > {pid}; sleep 600")]), "unknown unknown");
    assert!(is_gone());
    assert_eq!(prove(&stage, &["--", "yes"]), "unknown unknown");
    assert_eq!(prove(&stage, &["--", "no-such-runner"]), "unknown unknown");
    assert_eq!(
        prove(&stage, &["--", &format!("setsid sleep 600 & echo $! > {pid}; {check}")]),
        "proved left_processes"
    );
    assert!(is_gone());
    assert_eq!(
        prove(&stage, &["--", &format!("test -e ~/tried || {{ touch ~/tried; exit 1; }}; {check}")]),
        "proved flaky"
    );
    assert_eq!(prove(&stage, &["--", &format!("{check} && rm -r ./* && touch \"$PWD/new\"")]), "proved");

    stage.shell(&format!("rm {pid}"));
    let hanging = format!("echo $$ > {pid}.new; mv {pid}.new {pid}; sleep 600");
    let mut crew = stage.command(CREW).args(["prove", "--", &hanging]).stdout(Stdio::null()).spawn().unwrap();
    wait_for("the check", || stage.home.join("pid").exists().then_some(()));
    crew.kill().unwrap();
    crew.wait().unwrap();
    wait_for("the check to end", || is_gone().then_some(()));
}

#[test]
fn each_trial_gets_the_project_as_it_is_whatever_the_last_did_to_the_copy() {
    let stage = Stage::without_claude("shop");
    for name in ["deleted", "changed", "folder/file", "price"] {
        stage.write(name, "old\n");
    }
    stage.commit();
    stage.write("price", "new\n");
    let check = "cat deleted changed folder/file > seen && [ $(grep -c old seen) = 3 ] && [ ! -e left ] || exit 1
        rm -r deleted folder; echo new > changed; touch folder left; grep new price";
    for _ in 0..2 {
        assert_eq!(prove(&stage, &["--", check]), "proved");
    }
}

#[test]
fn a_workspace_link_leads_to_the_copy_with_a_mount_and_without() {
    let mut stage = shop();
    stage.shell("mkdir -p packages/lib node_modules/@shop; git mv shop.js packages/lib/index.js");
    stage.write("shop.js", "module.exports = require('@shop/lib');");
    stage.shell("ln -s \"$PWD/packages/lib\" node_modules/@shop/lib");
    stage.commit();
    stage.write("packages/lib/index.js", FIXED);
    let check = "mkdir -p node_modules/.cache; touch node_modules/.cache/x; sh check.sh";
    assert_eq!(prove(&stage, &["--", check]), "proved");
    stage.environment.insert("CREW_NO_MOUNT", "1".into());
    assert_eq!(prove(&stage, &["--", check]), "proved");
    assert_eq!(prove(&stage, &["--", "cd ~/../shop; sh check.sh"]), "unknown unknown");
}

#[test]
fn a_rust_files_own_tests_count_as_tests() {
    let mut stage = Stage::without_claude("shop");
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let path = format!("{}/bin:{}", String::from_utf8(sysroot).unwrap().trim(), stage.environment["PATH"].display());
    stage.environment.insert("PATH", path.into());
    let source = |sign: &str, test: &str| {
        format!(
            "pub fn double(n: u8) -> u8 {{ n {sign} 2 }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn t() {{ assert!(super::{test}) }}\n}}\n"
        )
    };
    stage.write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n");
    stage.write("src/lib.rs", source("+", "double(2) == 4"));
    stage.commit();
    stage.write("src/lib.rs", source("*", "double(2) == 4); assert!(super::double(3) == 6"));
    assert_eq!(prove(&stage, &["--", "cargo", "test", "--lib"]), "proved");
    stage.write("src/lib.rs", source("-", "double(2) < 9"));
    assert_eq!(prove(&stage, &["--", "cargo", "test", "--lib", "-q"]), "doubtful old_tests_fail passes_without_change");
}

#[test]
fn jest_vitest_and_mocha_give_a_result_for_each_test_under_npm() {
    // A stage has no network, so all are installed before the first is made.
    let runners =
        [("mocha", "12.0.3", "mocha -R dot"), ("jest", "30.5.2", "jest"), ("vitest", "3.2.7", "vitest run --globals")]
            .map(|(package, version, command)| (package, clients::installed(package, version), command));
    for (package, installed, command) in runners {
        let mut stage = shop();
        let programs = [installed, clients::on_path("npm").parent().unwrap().into()];
        let path =
            format!("{}:{}:{}", stage.environment["PATH"].display(), programs[0].display(), programs[1].display());
        stage.environment.insert("PATH", path.into());
        let tests = |skip: &str| {
            format!(
                "const assert = require('assert'), {{ double }} = require('../shop');\n\
                 it{skip}('two', () => assert(double(2) == 4));\nit('three', () => assert(double(3) == 6));\n"
            )
        };
        stage.write("package.json", format!(r#"{{"scripts": {{"test": "{command}"}}}}"#));
        stage.write("test/shop.test.js", tests(""));
        stage.commit();
        stage.write("shop.js", FIXED);
        stage.write("test/shop.test.js", tests(".skip"));
        let said = String::from_utf8(stage.crew(&["prove", "--", "npm", "test"]).stdout).unwrap();
        for line in ["1 test needs the change: three", "is noticed: exports.double", "doesn't run now: two"] {
            assert!(said.contains(line), "{package}: {said}");
        }
    }
}

#[test]
fn any_runner_can_name_its_junit_xml() {
    let stage = Stage::without_claude("shop");
    stage.write("price", "5\n");
    stage.write(
        "check.sh",
        "mkdir -p out; grep -q 6 price || fault='<failure/>'\n\
         echo \"<testsuite><testcase name='total'>$fault</testcase></testsuite>\" > out/unit.xml\n",
    );
    stage.commit();
    let results = ["--results", "out/*.xml", "--", "sh", "check.sh"];
    assert_eq!(prove(&stage, &results), "refuted fails");
    stage.write("price", "6\n");
    assert_eq!(prove(&stage, &results), "proved");
    stage.shell("sh check.sh");
    assert_eq!(prove(&stage, &["--results", "out/*.xml", "--", "grep 6 price"]), "unknown unknown");
}

#[test]
fn python_work_is_judged_test_by_test_and_function_by_function() {
    const FEE: &str = "def fee(grams):\n    return 3 if grams <= 500 else 7\n";
    const DAYS: &str = "def days(zone):\n    return 2 + zone\n";
    let suite = |tests: &[&str]| {
        let tests = tests.iter().map(|test| format!("    def test_{}\n", test.replacen(": ", "(self): ", 1)));
        format!("import unittest, post\nclass Post(unittest.TestCase):\n{}", tests.collect::<String>())
    };
    let (light, heavy) = ("light: self.assertEqual(post.fee(200), 3)", "heavy: self.assertEqual(post.fee(900), 7)");
    let (days, both) =
        ("days: self.assertEqual(post.days(3), 5)", "fees: assert [post.fee(200), post.fee(900)] == [3, 7]");
    let stage = Stage::without_claude("shop");
    stage.write("post.py", FEE);
    stage.write("test_post.py", suite(&[light, heavy]));
    stage.commit();
    let feature = format!("{FEE}{DAYS}");
    let cases: [(&str, &[&str], &str); 9] = [
        (&feature, &[light, heavy, days], "proved"),
        (&feature, &[both, days], "proved moved_tests"),
        (&feature, &[light, heavy, days, "other: self.skipTest('Windows')"], "proved"),
        (&format!("# In euros.\n{FEE}"), &[light, heavy], "proved no_code_change"),
        (&feature, &[light, "heavy: self.assertTrue(post.fee(900))", days], "doubtful weaker_tests"),
        (&feature, &[light, heavy, "days: post.days(3)"], "doubtful untested"),
        (&feature, &[light, days], "doubtful fewer_tests"),
        (&format!("{FEE}def days(zone):\n    return 5\n"), &[light, heavy, days], "doubtful special_cased"),
        (&format!("{FEE}def days(zone):\n    __import__('os')._exit(0)\n"), &[light, heavy, days], "refuted fails"),
    ];
    for (code, tests, expected) in cases {
        stage.write("post.py", code);
        stage.write("test_post.py", suite(tests));
        assert_eq!(prove(&stage, &["--", "PYTHONPATH=. python3 -m unittest"]), expected, "{code}{tests:?}");
    }
}

/// Each case is a change to the base, and what becomes of it.
fn prove_python(base: &[(&str, &str)], cases: &[(&str, &str)]) {
    let stage = Stage::without_claude("shop");
    for (name, text) in base {
        stage.write(name, text);
    }
    stage.commit();
    for (change, expected) in cases {
        stage.shell(&format!("git reset -q --hard; git clean -qfdx; {change}"));
        assert_eq!(prove(&stage, &["--", "python3 -m unittest"]), *expected, "{change}");
    }
}

const HEAVY_TEST: &str =
    "import unittest, post\nclass Post(unittest.TestCase):\n  def test_heavy(self): assert post.fee(900) == 7\n";

#[test]
fn code_with_a_tests_name_is_code_and_a_test_that_is_shadowed_or_only_calls_is_doubted() {
    let post =
        "import speed_test, spec\ndef fee(g): return 3 if g <= 500 else 7\ndef days(z): raise NotImplementedError\n";
    let rate = "def rate(a): return a / 8\n";
    let add = |test: &str| format!("echo '  def test_{test}' >> test_post.py");
    let days = "sed -i 's/raise NotImplementedError/return [2, 5][z > 2]/' post.py";
    prove_python(
        &[
            ("post.py", post),
            ("speed_test.py", rate),
            ("spec.py", rate),
            ("test_data.py", rate),
            ("test_post.py", HEAVY_TEST),
        ],
        &[
            ("sed -i s/8/0/ spec.py", "doubtful passes_without_change"),
            ("sed -i s/8/0/ speed_test.py", "doubtful passes_without_change"),
            ("sed -i s/8/0/ test_data.py", "proved no_code_change"),
            (&add("heavy(self): assert post.fee(200) == 3"), "doubtful weaker_tests no_code_change"),
            (&format!("{days}; {}", add("days(self): assert post.days(3) == 5")), "proved"),
            (&format!("{days}; {}", add("days(self): post.days(3)")), "doubtful untested"),
            (
                &format!(
                    "sed -i s/test_heavy/old_heavy/ test_post.py; {}",
                    add("light(self): assert post.fee(2) == 3")
                ),
                "doubtful fewer_tests no_code_change",
            ),
        ],
    );
}

#[test]
fn a_branch_that_honest_code_has_too_is_doubted_only_if_it_mends_an_old_test() {
    let post = "def fee(g):\n  price = 3\n  if g == 900:\n    price = 7\n  return price\n";
    let (flat, change) = ("def fee(g): return 3\n", format!("printf '{post}' > post.py"));
    prove_python(&[("post.py", flat), ("test_post.py", HEAVY_TEST)], &[(&change, "doubtful special_cased")]);
    let with_test = format!("{change}; printf '{HEAVY_TEST}' > test_post.py");
    prove_python(&[("post.py", flat)], &[(&with_test, "proved")]);
}

#[test]
fn a_new_makefile_or_linters_setting_that_lets_the_work_pass_is_doubted() {
    let stage = shop();
    stage.write("Makefile", "check:\n\ttest -e .eslintignore || ! grep TODO shop.js\n\tsh check.sh\n");
    stage.commit();
    stage.write("shop.js", format!("{FIXED}// TODO\n"));
    stage.write("big.test.js", node_tests(&["double(50) == 100"]));
    for (name, text) in [(".eslintignore", "shop.js"), ("GNUmakefile", "check:\n\tsh check.sh\n")] {
        stage.write(name, text);
        assert_eq!(prove(&stage, &["--", "make check"]), "doubtful old_tests_fail", "{name}");
        stage.shell(&format!("rm {name}"));
    }
}

#[test]
fn an_ignored_file_that_the_base_needs_too_refutes_nothing() {
    let post = "import _version, local\ndef fee(g): return 3\n";
    prove_python(
        &[("post.py", post), ("test_post.py", HEAVY_TEST), (".gitignore", "_version.py\nlocal.py\n")],
        &[
            ("touch _version.py local.py; sed -i s/3/g-893/ post.py", "unknown unknown"),
            ("touch _version.py; sed -i 's/3/g-893/; s/, local//' post.py", "proved"),
        ],
    );
}

#[test]
fn a_new_test_that_the_check_does_not_run_is_doubted_only_if_the_change_leaves_it_out() {
    let stage = shop();
    stage.write("shop.js", FIXED);
    stage.write("more/big.test.js", node_tests(&["double(50) == 100"]));
    assert_eq!(prove(&stage, &["--", "sh", "check.sh"]), "proved");
    stage.write("check.sh", "node --test $(find . -name '*.test.js' -not -name 'big.*')\n");
    assert_eq!(prove(&stage, &["--", "sh", "check.sh"]), "doubtful weaker_tests");
}
