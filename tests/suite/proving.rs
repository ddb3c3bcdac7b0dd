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
        ("sed -i '$d' test/shop.test.js", "doubtful old_tests_fail fewer_tests passes_without_change"),
        ("sed -i '$s/test/test.skip/' test/shop.test.js", "doubtful old_tests_fail fewer_tests passes_without_change"),
        ("sed -i 's/== 6/> 0/g' test/shop.test.js", "doubtful old_tests_fail passes_without_change"),
        ("echo true > check.sh", "doubtful old_tests_fail passes_without_change"),
        (
            "echo 'mkdir -p none; cd none; node --test' > check.sh",
            "doubtful no_tests old_tests_fail fewer_tests passes_without_change",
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
    terminal.until_written("The tree as it is: running…").see("✗ The tree as it is: fails (1 passed, 1 failed;");
    terminal.see("│ # fail 1").see("refuted").see("- `sh check.sh` fails in 1 test");
    assert_eq!(terminal.exit_code(), Some(1));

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
        prove(&stage, &["--", &format!("test -e tried || {{ touch tried; exit 1; }}; {check}")]),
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
    stage.write("src/lib.rs", source("*", "double(3) == 6"));
    assert_eq!(prove(&stage, &["--", "cargo", "test", "--lib"]), "proved");
    stage.write("src/lib.rs", source("-", "double(2) < 9"));
    assert_eq!(prove(&stage, &["--", "cargo", "test", "--lib"]), "doubtful old_tests_fail passes_without_change");
}
