use super::*;

const SEEN: Option<Run> = Some(Run { status_hidden: false });
const HIDDEN: Option<Run> = Some(Run { status_hidden: true });

fn find_check(claimed: &str, line: &str) -> Option<Run> {
    Some(Wanted::parse(claimed)).filter(|wanted| wanted.may_be_in(line))?.find_in(&CommandLine::parse(line))
}

#[track_caller]
fn assert_all(claimed: &str, expected: Option<Run>, lines: &[&str]) {
    let misread: Vec<_> = lines.iter().filter(|line| find_check(claimed, line) != expected).collect();
    assert!(misread.is_empty(), "expected {expected:?}: {misread:#?}");
}

#[test]
fn a_check_is_found_through_its_wrappers() {
    assert_all(
        "cargo test",
        SEEN,
        &[
            "cargo test",
            "cargo  'test'\n",
            "cd app && cargo test",
            "cd app; cargo test;",
            "RUST_LOG=info CI=1 cargo test",
            "timeout -k 5 60s env -u X cargo test",
            "bash -lc \"cd app && cargo test\"",
            "cargo test >log 2>&1",
            "cargo test &> log",
            "(cd app && cargo test)",
            "cargo test && echo ok",
            "cargo \\\n  test # all of them",
            "~/.cargo/bin/cargo test --workspace -q -- --nocapture",
            "set -o pipefail; cargo test 2>&1 | tail",
            "bash -o pipefail -c 'cargo test | tail'",
            "set -eu\ncargo test\necho done",
            "cargo test || exit 1",
            "cargo test || { echo broken; exit 1; }",
            "cargo test; exit $?",
            "out=$(cargo test 2>&1)",
        ],
    );
}

#[test]
fn a_status_can_be_hidden() {
    assert_all(
        "cargo test",
        HIDDEN,
        &[
            "cargo test 2>&1 | tail -20",
            "cargo test |& tee log",
            "cargo test || true",
            "cargo test; echo $?",
            "cargo test &",
            "cargo test\nls",
            "cargo test && echo ok || echo broken",
            "! cargo test",
            "(cargo test) | head",
            "if cargo test; then echo ok; fi",
            "set -e; cargo test && echo ok; ls",
            "cargo test; exit 0",
            "set -o pipefail; bash -c 'cargo test | tail'",
            "cargo test || echo broken; exit $?",
            "set -e; set +e; cargo test; ls",
            "cargo test || exit 0",
        ],
    );
}

#[test]
fn naming_a_check_is_not_running_it() {
    assert_all(
        "cargo test",
        None,
        &[
            "",
            "echo \"cargo test\"",
            "echo cargo test",
            "ls # && cargo test",
            "git commit -m 'x; cargo test'",
            "cat <<'END' > run.sh\ncargo test\nEND",
            "true || cargo test",
            "false && cargo test",
            "exit 0; cargo test",
            "check() { cargo test; }",
            "command -v cargo test",
            "if false; then cargo test; fi",
            "if false; then\n  cargo test\nfi",
        ],
    );
}

#[test]
fn a_narrower_or_different_command_is_not_the_check() {
    assert_all(
        "cargo test",
        None,
        &["cargo test orders", "cargo test --no-run", "cargo test -p api", "cargo build", "cargo"],
    );
    assert_all("cargo test --workspace", None, &["cargo test"]);
    assert_all("cd web && npm test", None, &["cd api && npm test"]);
    assert_all("STRICT=1 make check", None, &["make check"]);
    assert_all("echo ok", None, &["echo ok"]);
}

#[test]
fn the_claim_may_be_wrapped_too() {
    assert_all("`cd web && npm run test 2>&1 | tail`", SEEN, &["npm test", "cd /srv/shop/web/ && npm test"]);
    assert_all("pytest tests/", SEEN, &["uv run python3 -m pytest -q tests/", ".venv/bin/pytest ./tests"]);
    assert_all("STRICT=1 make check", SEEN, &["export STRICT=1 && make check"]);
}

#[test]
fn every_command_of_a_check_must_have_run() {
    assert_all("make lint && make test", SEEN, &["make lint && make docs && make test"]);
    assert_all("make lint && make test", HIDDEN, &["make lint; make test"]);
    assert_all("make lint && make test", None, &["make test"]);
    assert_all("curl localhost/up | grep ok", SEEN, &["curl -s 'localhost/up' | grep ok"]);
}
