//! The workflows from start to end, with each agent doing just what its prompt says.

use serde_json::{Value, json};

use super::{SPRINT, UNASKED, once_finished, report};
use crate::stage::model::text_of;
use crate::stage::script::*;
use crate::stage::terminal::TOGGLE;
use crate::stage::{Stage, pick, wait_for};

const SHOP: &str = "exports.total = (prices) => prices.length;\n\n// Tax\n\n// Rounding\n\n// The end\n";

pub(super) fn shop(script: Value) -> Stage {
    let stage = Stage::new(script);
    stage.write("package.json", r#"{ "scripts": { "test": "node --test" } }"#);
    stage.write("shop.js", SHOP);
    stage.write("total.test.js", test_of("shop", "total", "[1]", "1"));
    stage.commit();
    stage.shell("git config user.name Ada; git config user.email ada@example.com");
    stage
}

fn test_of(module: &str, function: &str, argument: &str, expected: &str) -> String {
    let call = format!("require('./{module}.js').{function}({argument})");
    format!("require('node:test')('{function}', () => require('node:assert').strictEqual({call}, {expected}));\n")
}

/// Adds a function that multiplies by `factor` below a comment of `shop.js`, and its test.
pub(super) fn adds(function: &str, below: &str, factor: u32) -> Value {
    let test = test_of("shop", function, "7", &(7 * factor).to_string());
    let edit = format!("sed -i '\\,// {below},a exports.{function} = (price) => price * {factor};' shop.js");
    bash(&format!("{edit}; cat > {function}.test.js <<'END'\n{test}END"))
}

pub(super) fn planning(id: &str, function: &str) -> [Value; 2] {
    let files = format!("shop.js, {function}.test.js");
    let brief = brief(id, &format!("Add {function}"), "crew:dev-backend", &files, "npm test");
    [write(&format!(".team/tasks/{id}.md"), &brief), create_task(&format!("{id} Add {function}"))]
}

pub(super) fn starting(role: &str, kind: &str, id: &str, more: Value) -> Value {
    let mut call = specialist(role, kind, &format!("{id} {role}"), &format!("$PROJECT/.team/tasks/{id}.md"));
    call[1].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

pub(super) fn filing(task: &str, criteria: &[&str]) -> Value {
    let criteria: Vec<Value> =
        criteria.iter().map(|text| json!({ "criterion": text, "met": true, "observed": "7 gave 14" })).collect();
    json!(["mcp__crew__report", { "task": task, "verdict": "PASS", "criteria": criteria }])
}

fn claiming(task: &str) -> Value {
    json!(["TaskUpdate", { "taskId": task, "status": "in_progress", "owner": "backend" }])
}

fn tools_of(stage: &Stage, role: &str) -> Vec<String> {
    pick(&stage.model.last_request(role)["tools"], "name")
}

#[test]
fn a_first_run_asks_once_ships_only_the_work_and_is_reported_apart_from_its_follow_up() {
    let ([t1, task_1], [t2, task_2]) = (planning("T1", "taxed"), planning("T2", "doubled"));
    let developer = starting("backend", "crew:dev-backend", "T1", json!({ "name": "backend" }));
    let own_brief = brief("T1", "Add tripled", "lead", "shop.js, tripled.test.js", "node --test tripled.test.js");
    let stage = shop(json!({
        "lead": [
            on("The project's check is `npm test`", [write(".team/plan.md", "Multiply."), t1, task_1, t2, task_2, developer]),
            on("T2 is built", [starting("qa", "crew:qa", "T1", json!({}))]),
            on("T2: PASS", [set_task("1", "completed"), set_task("2", "completed")]),
            says("Both are done."),
            on("Also triple", [write(".team/tasks/T1.md", &own_brief), create_task("T1 Add tripled"), adds("tripled", "The end", 3)]),
            calls([set_task("3", "completed")]),
            says("Tripled."),
        ],
        "backend": [
            calls([claiming("1"), adds("taxed", "Tax", 2)]), says("T1 is built"),
            on("Task #2 is free", [claiming("2"), adds("doubled", "Rounding", 2)]), says("T2 is built"),
        ],
        "qa": [
            calls([bash("npm test"), bash("cat .team/auth.json"), filing("T1", &[])]),
            on("a PASS needs the criteria", [filing("T1", &["it works"]), filing("T2", &["it works"])]),
            says("T1: PASS\nT2: PASS"),
        ],
    }));
    stage.shell("sed -i '1i // staged' shop.js; echo staged >> README.md; git add README.md shop.js");
    stage.shell("sed -i '1c // mine' shop.js; echo mine > notes.txt");
    stage.write(".team/auth.json", "SESSION-COOKIE");
    let crew = stage.start(&UNASKED);
    crew.say("/crew:team add tax and doubling").see("may crew run npm test").press(TOGGLE);
    crew.see("A yes saves it in .team/config.md").answer("$ npm test", "y\r").see("Both are done.");

    assert_eq!(stage.read(".team/config.md"), "---\ncheck: \"npm test\"\nsetup: \"\"\ntracker: chat\n---\n");
    for role in ["backend", "qa"] {
        let heard = text_of(&stage.model.last_request(role));
        assert!(
            ["add tax and doubling", "Multiply.", "The user decides."].iter().all(|words| heard.contains(words)),
            "{role}"
        );
    }
    assert_eq!(tools_of(&stage, "qa"), ["Read", "Bash", "mcp__crew__report"]);
    assert!(!tools_of(&stage, "backend").contains(&"Agent".into()) && !stage.journal().contains("SESSION-COOKIE"));
    stage.until_read(".team/board.md", |board| board.contains("| T2 Add doubled | backend | done | 1 |"));
    assert!(stage.read(".team/qa/T1.md").contains("it works: 7 gave 14"));

    stage.write("private.md", "mine");
    let shipped = stage.crew_says(&["ship", "-m", "Add tax"]);
    assert!(shipped.contains("origin team/add-tax && crew report | gh pr create"), "{shipped}");
    assert_eq!(
        stage.shell("git show --format= --name-only; git show | grep -c mine || :"),
        "doubled.test.js\nshop.js\ntaxed.test.js\n0\n"
    );
    assert_eq!(stage.shell("git status --short"), "M  README.md\nMM shop.js\n?? .team/\n?? notes.txt\n?? private.md\n");
    assert_eq!(stage.shell("git diff --cached -U0 shop.js | tail -n +6"), "+// staged\n");
    stage.crew_says(&["evidence", "--check", "--proved"]);

    crew.say("Also triple it")
        .see("may crew run")
        .press(TOGGLE)
        .see("`node --test *`")
        .answer("tripled.test.js", "a\r")
        .see("Tripled.");
    stage.until("the follow-up", |status| pick(&status["tasks"], "status") == ["completed"; 3]);
    let [first, second] = ["1", "2"].map(|number| stage.crew_says(&["report", "--request", number]));
    assert!(first.contains("3 files, +4 -0") && !first.contains("ripl"), "{first}");
    assert!(first.contains("Not listed: 1 file") && !first.contains("private"), "{first}");
    assert_eq!(first.lines().filter(|line| line.starts_with('>')).collect::<Vec<_>>(), ["> add tax and doubling"]);
    assert!(
        second.contains("> Also triple it") && second.contains("**T1**: proved") && !second.contains("(0 passed)"),
        "{second}"
    );
    stage.crew_says(&["ship", "-m", "Add tripling"]);
    assert_eq!(
        stage.shell("git show --format= --name-only; git branch --show-current"),
        "shop.js\ntripled.test.js\nteam/add-tax\n"
    );
}

#[test]
fn two_developers_who_conflict_are_merged_reported_once_and_tidied_up_after() {
    let ([t1, task_1], [t2, task_2]) = (planning("T1", "taxed"), planning("T2", "doubled"));
    let in_worktree = |role, id| starting(role, "crew:dev-backend", id, json!({ "isolation": "worktree" }));
    let commit = || bash("git add -A && git commit -qm work");
    let merge = |role: &str| bash(&format!("git merge --no-edit worktree-agent-$ID({role})"));
    let resolve = bash("git merge team/prices; sed -i '/^[<=>]\\{7\\}/d' shop.js");
    let stage = shop(json!({
        "lead": [
            on("Size it", [t1, task_1, t2, task_2, in_worktree("one", "T1"), in_worktree("two", "T2")]),
            on("T1 is built", [bash("git switch -c team/prices"), merge("one"), starting("qa", "crew:qa", "T1", json!({}))]),
            on("T1: PASS", [set_task("1", "completed")]),
            on("T2 is built", [merge("two")]),
            on("CONFLICT", [bash("git merge --abort"), send("$ID(two)", "Merge team/prices into your branch.")]),
            on("It is merged", [merge("two")]),
            on("T1 was completed, but its pass is stale", [send("$ID(qa)", "Check T1 and T2.")]),
            on("T2: PASS", [set_task("2", "completed")]),
            says("All is merged."),
        ],
        "one": [calls([bash("cat made; echo seen-$CREW_PORT"), adds("taxed", "Tax", 2), commit()]), says("T1 is built")],
        "two": [calls([adds("doubled", "Tax", 2), commit()]), { "gate": "two", "text": "T2 is built" }, calls([resolve, commit()]), says("It is merged")],
        "qa": [
            calls([bash("npm test"), filing("T1", &["it works"])]), says("T1: PASS"),
            calls([bash("npm test"), filing("T1", &["it works"]), filing("T2", &["it works"])]), says("T1: PASS\nT2: PASS"),
        ],
    }));
    stage.write(".team/config.md", "---\nsetup: echo made-$CREW_PORT > made\n---\n");
    stage.write(".git/info/exclude", "made\n");
    stage.configure("scripted_approvals = true");
    let crew = stage.start(&UNASKED);
    crew.say("/crew:team add tax and doubling").see("has a worktree to set up").press(TOGGLE);
    crew.see("to set up a developer's worktree?");
    assert!(stage.model.inputs("one").is_empty());
    crew.answer("$ echo made-", "y\r");
    stage.allow("may crew run npm test");
    stage.until("T1", |status| pick(&status["tasks"], "status").first().is_some_and(|status| status == "completed"));
    let heard = stage.model.inputs("one").concat();
    let port = &heard.split_once("can have port ").unwrap().1[..5];
    assert!(heard.contains(&format!("made-{port}\nseen-{port}")), "{heard}");
    assert_eq!(stage.model.times_heard("two", &format!("port {port}")), 0);
    assert_eq!(stage.shell("git status --short"), "?? .team/\n");
    stage.model.open("two");
    crew.see("All is merged.");

    wait_for("the worktrees to go", || {
        (!stage.shell("git worktree list; git branch").contains("agent-")).then_some(())
    });
    let report = report(&stage);
    assert!(
        report.contains("3 files, +4 -0") && !report.contains("can't tell") && !report.contains("a checkout"),
        "{report}"
    );
    assert!(stage.crew_says(&["ship"]).contains("committed already, on team/prices"));
    assert_eq!(stage.status()["problems"], json!([]));
}

#[test]
fn a_small_sprint_takes_two_questions_and_three_agents() {
    let start = |role: &str| specialist(role, &format!("crew:{role}"), role, SPRINT);
    let plan = "1. Add `taxed` to `shop.js` and `taxed.test.js`.\n\nAcceptance criteria:\n- [ ] tax doubles a price\n\nRun: `npm test`\n";
    let question = json!(["AskUserQuestion", { "questions": [{ "question": "Open the pull request?", "header": "Ship", "multiSelect": false,
        "options": [{ "label": "No", "description": "not yet" }, { "label": "Yes", "description": "push it" }] }] }]);
    let stage = shop(json!({
        "lead": [
            on("You run a sprint", [write(&format!("{SPRINT}/think.md"), "Request: add tax"), write(&format!("{SPRINT}/plan.md"), plan), start("builder")]),
            once_finished(&["builder"], calls([start("qa"), start("judge")])),
            once_finished(&["qa", "judge"], calls([bash("crew ship --message 'Add tax'")])),
            on("Committed 2 files on squad/add-tax", [question]),
            says("Shipped."),
        ],
        "builder": [calls([adds("taxed", "Tax", 2)]), says("It is built.")],
        "judge": [says("VERDICT: CLEAN")],
        "qa": [
            calls([bash("npm test"), filing("sprint", &[])]),
            on("a PASS needs the criteria", [filing("sprint", &["tax doubles a price"])]),
            says("Verdict: PASS"),
        ],
    }));
    stage.write("notes.txt", "mine");
    let crew = stage.start(&UNASKED);
    crew.say("/crew:squad add tax").see("may crew run npm test").press(TOGGLE).answer("$ npm test", "y\r");
    stage.until("the last question", |status| pick(&status["escalations"], "kind") == ["question"]);
    if !crew.text().contains("╭ ! ") {
        crew.press(TOGGLE);
    }
    crew.answer("Open the pull request?", "1\r");
    stage.until_read(&format!("{SPRINT}/state.md"), |state| state.matches("| done |").count() == 5);

    let files = ["build-summary.md", "review-a.md", "qa-report.md", "verdict.md"];
    let openings = files.map(|name| stage.read(&format!("{SPRINT}/{name}")).lines().next().unwrap().to_owned());
    assert_eq!(openings, ["It is built.", "VERDICT: CLEAN", "Passed: 1", "# Verdict: APPROVED"]);
    assert!(text_of(&stage.model.last_request("judge")).contains("The team has changed: shop.js, taxed.test.js"));
    assert_eq!(
        stage.shell("git show --format= --name-only; git status --short"),
        "shop.js\ntaxed.test.js\n?? .team/\n?? notes.txt\n"
    );
    assert_eq!(pick(&stage.status()["evidence"], "subject verdict"), ["QA pass", "sprint pass"]);
    assert_eq!(
        (stage.journal().matches(r#""asked""#).count(), stage.status()["agents"].as_array().unwrap().len()),
        (2, 4)
    );
}
