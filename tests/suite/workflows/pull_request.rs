//! A pull request's failures and comments, from a stand-in for `gh` to the commit that mends them.

use serde_json::{Value, json};

use super::UNASKED;
use super::played::shop;
use crate::stage::Stage;
use crate::stage::script::*;

/// It prints what `gh` does by its manual, and by `ExportData` in its source.
fn install_gh(stage: &Stage) {
    let view = json!({
        "number": 12, "title": "Add tax", "url": "https://github.com/o/shop/pull/12", "state": "OPEN", "headRefName": "tax",
        "statusCheckRollup": [
            { "__typename": "CheckRun", "name": "test", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": "https://github.com/o/shop/actions/runs/5/job/77" },
            { "__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "SUCCESS", "detailsUrl": "" },
            { "__typename": "CheckRun", "name": "slow", "status": "IN_PROGRESS", "conclusion": "", "detailsUrl": "" },
            { "__typename": "StatusContext", "context": "ci/other", "state": "ERROR", "targetUrl": "https://ci.example.com/1" },
        ],
        "reviews": [{ "author": { "login": "ada" }, "body": "Round it.\n# Not a heading", "state": "CHANGES_REQUESTED" }, { "author": null, "body": "", "state": "COMMENTED" }],
        "comments": [],
    });
    let page =
        |line: Value| json!([{ "user": { "login": "bo" }, "body": "Name the rate.", "path": "shop.js", "line": line }]);
    stage.write("../view", view.to_string());
    stage.write("../pages", format!("{}{}", page(json!(4)), page(Value::Null)));
    stage.install(
        "gh",
        r#"case "$*" in
            "pr view --json "* | "pr view 12 --json "*) cat ../view ;;
            "api --paginate repos/{owner}/{repo}/pulls/12/comments") cat ../pages ;;
            "run view --job 77 --log-failed") printf 'test\tRun npm test\texpected 14, got 7\n' ;;
            *) echo "no pull requests found" >&2; exit 1 ;;
        esac"#,
    );
}

#[test]
fn a_pull_requests_failures_and_comments_become_a_goal() {
    let stage = Stage::without_claude("shop");
    install_gh(&stage);
    let goal = stage.crew_says(&["feedback"]);
    for part in [
        "`crew ship --branch tax`.\nStill running: slow.",
        "job/77\n> expected 14, got 7",
        "## The check ci/other failed",
        "## ada requests changes\n> Round it.\n> # Not a heading",
        "## bo comments on shop.js:4\n> Name the rate.",
        "## bo commented on shop.js, which has changed there since",
    ] {
        assert!(goal.contains(part) && !goal.contains("lint"), "{part} in {goal}");
    }
    stage.crew_refuses(&["feedback", "13"], "`gh pr view` failed: no pull requests found");
}

#[test]
fn the_team_mends_a_pull_request_on_its_branch_and_ships_nothing_that_needs_the_users_own_work() {
    let own_brief = brief("T1", "Name the rate", "lead", "shop.js, taxed.test.js", "npm test");
    let test =
        "require('node:test')('taxed', () => require('node:assert').strictEqual(require('./shop.js').taxed(7), 14));";
    let mend = bash("echo \"exports.taxed = (price) => price * require('./rate.js');\" >> shop.js");
    let stage = shop(json!({ "lead": [
        on("The user wrote: pr 12", [bash("crew feedback 12")]),
        on("> Name the rate.", [bash("git switch tax")]),
        calls([write(".team/tasks/T1.md", &own_brief), create_task("T1 Name the rate"), mend, write("taxed.test.js", test)]),
        calls([set_task("1", "completed")]),
        calls([bash("crew ship --branch tax --message 'Name the rate'")]),
    ] }));
    install_gh(&stage);
    stage.shell("git branch tax; echo 'module.exports = 2;' > rate.js");
    stage.configure("scripted_approvals = true");
    stage.crew_says(&[&["--detach", "--permission-mode=manual", "/crew:team pr 12"], &UNASKED[..]].concat());
    stage.allow("may crew run npm test");
    stage.hear("lead", "nothing was committed: without your own changes to rate.js, `npm test` fails");
    assert_eq!(stage.shell("git log -1 --format=%s"), "files\n");

    stage.crew_says(&["ship", "--branch", "tax", "--message", "Name the rate", "rate.js"]);
    assert_eq!(
        stage.shell("git branch --show-current; git show --format=%s --name-only"),
        "tax\nName the rate\n\nrate.js\nshop.js\ntaxed.test.js\n"
    );
}
