//! The main job from end to end, and the states that Claude Code makes easy to get wrong.

use serde_json::json;

use crate::stage::model::USAGE;
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, ESC, TOGGLE};
use crate::stage::{Stage, agent, fixture, pick};

pub fn date_filter() -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(fixture("scripts/date-filter.json")).unwrap()).unwrap()
}

#[test]
fn a_team_is_supervised_from_request_to_bill() {
    let stage = Stage::new(date_filter());
    let mut crew = stage.start(&[]);
    crew.see("teams on").say("add a date filter").see("! dev-backend asks to run touch orders.py");

    // The request has not taken the focus, so this is only a draft for the lead.
    crew.press("yy draft").see("❯\u{a0}yy draft");
    assert_eq!(
        pick(&stage.until_state("dev-backend", "needs_you")["escalations"], "kind agent"),
        ["permission dev-backend"]
    );
    assert!(!stage.has("orders.py"));
    crew.press(TOGGLE).answer("$ touch orders.py", "y");
    stage.until_file("orders.py");

    crew.see("T1 FAIL  1 of 2 criteria").press(TOGGLE).press("5");
    crew.see("from and to narrow the list")
        .see("✗ orders.py:1  the file is empty")
        .see("grep -c date orders.py  exit 1");
    crew.press("2").see("Taking T1.").see("I need the API first.").see("Bash touch orders.py");

    stage.until_state("dev-frontend", "idle");
    stage.select(&crew, "dev-frontend");
    stage.script(json!({ "frontend": [{ "when": "use ISO dates", "text": "ISO it is." }] }));
    crew.press("muse ISO dates").press(ENTER);
    stage.hear("lead", "ISO it is.");
    stage.until("delivery", |status| status["messages"][1]["delivery"] == "delivered");
    stage.until_state("dev-frontend", "idle");
    crew.press("xx");
    stage.until_state("dev-frontend", "stopped");

    stage.model.refuse_side_requests();
    stage.select(&crew, "lead");
    crew.press("mwell done").press(ENTER);
    stage.hear("lead", "well done");
    crew.press("4").see("T1 is ready for QA.").see("protocol frames folded away").press(ESC).see("❯\u{a0}yy draft");

    stage.until_state("lead", "idle");
    let live = stage.until("the live cost to be whole", |status| {
        status["totals"]["cost_usd"].as_f64().is_some_and(|cost| (cost - bill(&stage, status)).abs() < 1e-9)
    });
    assert_eq!(
        pick(&live["agents"], "name kind state"),
        ["lead lead idle", "dev-backend teammate idle", "dev-frontend teammate stopped", "verify T1 subagent done"]
    );
    assert_eq!(pick(&live["tasks"], "id status owner"), ["1 in_progress dev-backend", "2 in_progress dev-frontend"]);
    assert_eq!(
        pick(&live["messages"], "from to text"),
        ["dev-backend lead T1 is ready for QA.", "user dev-frontend use ISO dates", "user lead well done"]
    );
    assert_eq!(pick(&live["evidence"], "request subject verdict round by"), ["1 T1 fail 1 verify T1"]);
    assert_eq!(live["problems"], json!([]));

    crew.press(TOGGLE);
    assert_eq!(crew.quit(), Some(0));
    crew.see("crew: 4 agents").see("Verdicts: T1 FAIL").see("crew --permission-mode manual --resume ");
    let (ended, [input, output, cache_write, cache_read]) =
        (stage.status(), USAGE.map(|each| each * stage.model.billed()));
    assert_eq!(
        ended["totals"]["tokens"],
        json!({ "input": input, "output": output, "cache_write": cache_write, "cache_read": cache_read })
    );
    assert!((ended["totals"]["cost_usd"].as_f64().unwrap() - bill(&stage, &ended)).abs() < 1e-9);
    assert_eq!((&ended["live"], &ended["totals"]["lower_bound"]), (&json!(false), &json!(false)));
}

/// An answer costs 0.264 cents from Opus, and half that from dev-backend's Sonnet.
fn bill(stage: &Stage, status: &serde_json::Value) -> f64 {
    let from_sonnet = agent(status, "dev-backend")["tokens"]["output"].as_f64().unwrap() / USAGE[1] as f64;
    (stage.model.billed() as f64 - from_sonnet / 2.0) * 0.00264
}

#[test]
fn errors_nesting_and_escape_leave_each_agent_in_its_true_state() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("parent"), teammate("ann"), subagent("doomed")]), { "when": "think", "gate": "never" }],
        "parent": [calls([subagent("child")])],
        "child": [{ "gate": "child", "text": "found it" }],
        "ann": [{ "status": 400 }],
        "doomed": [{ "status": 400 }],
    }));
    let crew = stage.start(&[]);
    crew.say("start");
    let expected =
        ["lead null waiting", "parent lead waiting", "child parent working", "ann lead failed", "doomed lead failed"];
    stage.until("every state", |status| pick(&status["agents"], "name parent state") == expected);
    crew.see("API Error: 400 scripted failure");
    stage.until("the error", |status| agent(status, "ann")["error"] == "API Error: 400 scripted failure");

    stage.model.open("child");
    stage.until_state("parent", "done");
    stage.hear("lead", "Agent \"parent\" finished");
    stage.until_state("lead", "idle");
    crew.say("think");
    stage.hear("lead", "think");
    stage.until_state("lead", "working");
    crew.press(ESC);
    stage.until_state("lead", "idle");
}

#[test]
fn clear_keeps_the_team_and_finished_tasks_outlive_their_files() {
    let blocked = json!(["TaskUpdate", { "taskId": "2", "addBlockedBy": ["1"] }]);
    let stage = Stage::new(json!({
        "lead": [
            on("start", [create_task("First"), create_task("Second"), create_task("Needless"), blocked, teammate("ann")]),
            on("finish", [set_task("3", "deleted"), set_task("1", "completed"), set_task("2", "completed"), send("ann", "again"), send("ann", "again"), send("ann", "the last")]),
        ],
        "ann": [calls([send("team-lead", "a <b> & </teammate-message> \"c\"")]), { "when": "the last", "text": "All read." }],
    }));
    let mut crew = stage.start(&[]);
    crew.say("start");
    stage.hear("lead", "a <b>");
    stage.until_state("ann", "idle");
    crew.press(TOGGLE).press("3").see("blocked by #1").press(TOGGLE);
    stage.until_state("lead", "idle");

    stage.model.refuse_side_requests();
    crew.say("/clear").see_no("❯ start").say("finish");
    let tasks = stage.home.join(".claude/tasks");
    stage.until("the files to go", |status| {
        let is_task = |path: &std::path::PathBuf| path.extension().is_some_and(|ending| ending == "json");
        pick(&status["tasks"], "status") == ["completed", "completed", "removed"]
            && !crew::base::files::files_below(&tasks).iter().any(is_task)
    });
    stage.hear("lead", "All read.");
    stage.until("quiet", |status| pick(&status["agents"], "name state") == ["lead idle", "ann idle"]);
    crew.say("/exit");
    assert_eq!(crew.exit_code(), Some(0));
    let status = stage.status();
    assert_eq!(pick(&status["tasks"], "subject status"), ["First completed", "Second completed", "Needless removed"]);
    assert_eq!(
        pick(&status["messages"], "from to text"),
        ["ann lead a <b> & </teammate-message> \"c\"", "lead ann again", "lead ann again", "lead ann the last"]
    );
    assert_eq!(status["totals"]["tokens"]["output"], USAGE[1] * stage.model.billed());
}

#[test]
fn two_crews_and_a_stray_claude_in_one_project_stay_apart() {
    let stage = Stage::new(json!({
        "lead": [on("first", [create_task("Mine"), teammate("ann")])],
        "other": [calls([create_task("Theirs"), teammate("bob")])],
        "ann": [calls([bash("claude -p 'ROLE=stray hello'")]), says("Stray is done.")],
    }));
    let (first, second) = (stage.start(&["--allowedTools", "Bash"]), stage.start(&[]));
    first.say("first");
    second.say("ROLE=other second");
    first.see("Stray is done.").see("○ Mine").see("○ ann");
    second.see("○ Theirs").see("○ bob");
    assert_eq!(stage.model.inputs("stray").len(), 1);
    let runs = String::from_utf8(stage.crew(&["runs"]).stdout).unwrap();
    let statuses =
        runs.lines().skip(1).map(|line| stage.crew(&["status", "--json", line.split(' ').next().unwrap()]).stdout);
    let seen = statuses.map(|json| serde_json::from_slice::<serde_json::Value>(&json).unwrap());
    let seen: Vec<_> =
        seen.map(|status| [pick(&status["agents"], "name"), pick(&status["tasks"], "subject")].concat()).collect();
    assert_eq!(seen, [["lead", "ann", "Mine"], ["lead", "bob", "Theirs"]]);
}

#[test]
fn without_teams_a_named_agent_is_a_subagent() {
    let stage = Stage::new(json!({ "lead": [on("start", [create_task("Listed"), teammate("ann")])] }));
    let crew = stage.start(&["--no-teams"]);
    crew.say("start");
    let status = stage.until_state("ann", "done");
    assert_eq!(agent(&status, "ann")["kind"], "subagent");
    assert_eq!(pick(&status["tasks"], "subject"), ["Listed"]);
    assert!(!crew.text().contains("teams on"));
}
