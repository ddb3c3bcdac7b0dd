//! Both workflows, and each rule with an agent that breaks it and one that doesn't.

mod browser;
mod played;
mod pull_request;

use serde_json::{Value, json};

use crate::stage::model::text_of;
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, ESC, TOGGLE};
use crate::stage::{Stage, agent, pick, wait_for};

const UNASKED: [&str; 4] = ["--allowedTools", "Bash", "Write", "Edit"];
const SPRINT: &str = ".squad/2026-01-05-export";

fn briefed(role: &str, kind: &str, id: &str) -> Value {
    specialist(role, kind, &format!("{id} {role}"), &format!(".team/tasks/{id}.md"))
}

fn briefing(id: &str, files: &str) -> Value {
    write(
        &format!(".team/tasks/{id}.md"),
        &brief(id, &format!("Work on {files}"), "crew:dev-backend", files, "sh test.sh"),
    )
}

fn sprint_file(name: &str, text: &str) -> Value {
    write(&format!("{SPRINT}/{name}"), text)
}

fn verdict(heading: &str, rounds: &[&str]) -> Value {
    let head = "| Finding | Severity | Judge A | Judge B | QA | Verdict |\n|---|---|---|---|---|---|";
    let tables: String =
        (1..).zip(rounds).map(|(round, rows)| format!("\n## Round {round}\n\n{head}\n{rows}\n")).collect();
    sprint_file("verdict.md", &format!("# Verdict: {heading}\n{tables}"))
}

/// The same reply, once these subagents have finished.
fn once_finished(descriptions: &[&str], mut reply: Value) -> Value {
    reply["when"] = descriptions.iter().map(|description| format!("Agent \"{description}\" finished")).collect();
    reply
}

fn report(stage: &Stage) -> String {
    String::from_utf8(stage.crew(&["report"]).stdout).unwrap()
}

#[test]
fn an_l_sized_team_run_completes_a_task_only_once_it_is_proved() {
    team_run("manual");
}

#[test]
fn the_team_workflow_runs_in_auto_mode() {
    team_run("auto");
}

fn team_run(mode: &'static str) {
    let mut stage = Stage::new(json!({
        "lead": [
            on("Size it", [briefing("T1", "api.py"), briefing("T2", "page.js"), create_task("T1 API"), create_task("T2 Page")]),
            calls([briefed("back", "crew:dev-backend", "T1"), briefed("front", "crew:dev-frontend", "T2")]),
            on("front is built", [set_task("1", "completed")]),
            on("it has no verdict yet", [briefed("qa", "crew:qa", "T1")]),
            on("T1: FAIL", [set_task("1", "completed")]),
            on("its latest verdict is fail", [send("$ID(back)", "orders.py:1: no date filter")]),
            on("back is mended", [send("$ID(qa)", "Check T1 and T2.")]),
            on("T2: PASS", [set_task("1", "completed"), bash("echo more >> page.js"), set_task("2", "completed")]),
            on("its pass is stale (page.js changed after the check)", [send("$ID(qa)", "Check T2 once more.")]),
            on("T2: PASS", [set_task("2", "completed")]),
        ],
        "back": [calls([write("api.py", "none")]), says("back is built"), on("no date filter", [write("api.py", "date")]), says("back is mended")],
        "front": [calls([write("page.js", "picker")]), { "gate": "front", "text": "front is built" }],
        "qa": [
            calls([bash("sh test.sh")]), says(&fail("T1", "sh test.sh")),
            calls([bash("sh test.sh")]), says(&format!("{}\n\n{}", pass("T1", "sh test.sh"), pass("T2", "sh test.sh"))),
            calls([bash("sh test.sh")]), says(&pass("T2", "sh test.sh")),
        ],
    }));
    stage.write("test.sh", "grep date api.py && grep picker page.js");
    stage.write(
        ".team/config.md",
        "---\ndev_model: haiku # cheap\nqa_effort: low\nmax_fix_rounds: 2\nui_url:\npr: on\n---\n",
    );
    stage.commit();
    stage.mode = mode;
    let crew = stage.start(if mode == "auto" { &[] } else { &UNASKED });
    crew.say("/crew:team add a date filter");
    stage.hear("lead", "back is built");
    stage.model.open("front");
    crew.see("may crew run").press(TOGGLE).answer("$ sh test.sh", "y");
    let status = stage.until("both tasks", |status| pick(&status["tasks"], "status") == ["completed"; 2]);

    assert_eq!(
        pick(&status["evidence"], "subject verdict round stale"),
        ["T1 fail 1 true", "T1 pass 2 false", "T2 pass 1 true", "T2 pass 2 false"]
    );
    assert_eq!(
        pick(&status["agents"], "name role"),
        ["lead null", "dev-backend crew:dev-backend", "dev-frontend crew:dev-frontend", "qa crew:qa"]
    );
    assert!(agent(&status, "dev-backend")["model"].as_str().unwrap().contains("haiku"));
    let to_qa = stage.model.last_request("qa");
    assert_eq!(to_qa["output_config"]["effort"], "low");
    assert!(!pick(&to_qa["tools"], "name").iter().any(|tool| tool == "Write" || tool == "Edit"));
    stage.hear("lead", "dev_model haiku, dev_effort high, qa_model opus, qa_effort low, max_fix_rounds 2, ui_url none, ui_auth none, pr on");
    stage.crew_says(&["evidence", "--check", "--proved"]);
    assert_eq!(report(&stage).matches("refused by the rule done\\_needs\\_proof").count(), 3);
}

#[test]
fn edits_by_checkers_outside_briefs_and_on_a_shared_file_are_refused_or_escalated() {
    let named_qa = json!(["Agent", { "name": "checker", "subagent_type": "crew:qa", "description": "check", "prompt": "ROLE=qa Check." }]);
    let stage = Stage::new(json!({
        "lead": [
            on("start", [briefing("T1", "api.py, shared.py"), briefing("T2", "page.js, shared.py")]),
            calls([briefed("back", "crew:dev-backend", "T1"), briefed("front", "crew:dev-frontend", "T2"), briefed("plain", "general-purpose", "T2"), named_qa]),
        ],
        "back": [calls([write("shared.py", "back")]), calls([write("stray.py", "back")]), after("back", [write("allowed.py", "back")]), { "gate": "end" }],
        "front": [calls([write("page.js", "front")]), after("front", [write("shared.py", "front")])],
        "plain": [calls([write("plain.py", "plain")])],
        "qa": [calls([write("by-qa.py", "qa")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start").see("! dev-backend wants to edit stray.py, outside the brief for T1").press(TOGGLE);
    crew.answer("stray.py", "nleave it\r").see_no("╭ ! ");
    stage.model.open("back");
    crew.see("allowed.py, outside the brief").press(TOGGLE).answer("allowed.py", "y");
    stage.until_file("allowed.py");
    stage.hear("back", "leave it");

    stage.model.open("front");
    crew.see("! dev-frontend wants to edit shared.py, which dev-backend is editing")
        .press(TOGGLE)
        .answer("shared.py", "n\r");
    stage.hear("front", "dev-backend is editing that file");
    stage.until_state("checker", "idle");
    stage.until_file("plain.py");
    assert_eq!(
        (stage.read("shared.py").as_str(), stage.has("page.js"), stage.has("stray.py"), stage.has("by-qa.py")),
        ("back", true, false, false)
    );
    assert!(
        report(&stage)
            .contains("wants to edit plain.py, outside the brief for T2 | warned of by the rule keep\\_to\\_brief")
    );
    assert_eq!(stage.model.times_heard("plain", "brief for T2"), 0);
    crew.press(TOGGLE).press("6").see("! outside the brief");
}

#[test]
fn no_ordinary_slip_gets_an_edit_past_the_brief() {
    let stage = Stage::new(json!({
        "lead": [on("start", [briefing("T1", "src/a.py")]), calls([briefed("dev", "crew:dev-backend", "T1")])],
        "dev": [
            calls([write("lib/../src/a.py", "inside"), bash("sed -i s/inside/within/ src/a.py; sh test.sh > out.txt")]),
            calls([bash("echo 'Files: b.py' >> .team/tasks/T1.md")]),
            calls([write("../beside/c.py", "dev")]),
            calls([write("../link/d.py", "dev")]),
            calls([bash("cat > e.py <<END\nprint()\nEND")]),
            calls([bash("rm -r build old")]),
            calls([bash("rm -r .team/tasks")]),
            calls([bash("git checkout -- notes.txt")]),
        ],
    }));
    stage.shell("mkdir old && touch old/1.txt old/2.txt notes.txt");
    stage.commit();
    stage.shell("mkdir src lib build && touch build/out && echo mine > notes.txt && ln -s shop ../link");
    let crew = stage.start(&UNASKED);
    crew.say("start");
    for (summary, shown) in [
        ("wants to change .team/tasks/T1.md", "$ echo 'Files: b.py'"),
        ("c.py, outside the brief", "+dev"),
        ("wants to edit d.py, outside the brief", "+dev"),
        ("wants to edit e.py, outside the brief", "$ cat > e.py"),
        ("old/1.txt, outside the brief for T1, and 1 more file", "$ rm -r build old"),
        ("wants to change .team/tasks/T1.md", "$ rm -r .team/tasks"),
        ("wants to edit notes.txt", "$ git checkout"),
    ] {
        stage.until(summary, |status| pick(&status["escalations"], "agent summary").concat().contains(summary));
        if !crew.text().contains("╭ ! ") {
            crew.press(TOGGLE).see("╭ ! ");
        }
        crew.see(summary).answer(shown, "n\r");
        stage.until("the answer", |status| !pick(&status["escalations"], "agent summary").concat().contains(summary));
        crew.see_no(summary);
    }
    stage.until_state("dev-backend", "done");
    assert_eq!((stage.read("src/a.py").as_str(), stage.read(".team/tasks/T1.md").contains("b.py")), ("within", false));
    assert_eq!(["../beside/c.py", "d.py", "e.py"].map(|file| stage.has(file)), [false; 3]);
}

#[test]
fn in_manual_mode_an_edit_outside_the_brief_is_asked_about_once() {
    let stage = Stage::new(json!({
        "lead": [on("start", [briefed("dev", "crew:dev-backend", "T1")])],
        "dev": [calls([write("stray.py", "stray")]), calls([write("api.py", "api")])],
    }));
    stage.write(".team/tasks/T1.md", brief("T1", "API", "crew:dev-backend", "api.py", "true"));
    let crew = stage.start(&[]);
    crew.say("start").see("stray.py, outside the brief").press(TOGGLE).answer("+stray", "y");
    stage.until_file("stray.py");
    stage.until("the next", |status| pick(&status["escalations"], "summary") == ["asks to write api.py"]);
}

#[test]
fn the_fix_loop_ends_with_the_users_choice() {
    let round = || [on("T1: FAIL", [send("$ID(dev)", "Mend T1.")]), on("mended", [send("$ID(qa)", "Check T1.")])];
    let stage = Stage::new(json!({
        "lead": [on("start", [briefing("T1", "api.py"), create_task("T1 API"), briefed("dev", "crew:dev-backend", "T1")]), on("built", [briefed("qa", "crew:qa", "T1")])],
        "dev": [says("built"), says("mended"), says("mended"), says("mended")],
        "qa": vec![says(&fail("T1", "sh test.sh")); 4],
    }));
    let ([to_dev, to_qa], guided) =
        (round(), on("the other index", [send("$ID(dev)", "Mend T1: try the other index.")]));
    stage.script(json!({ "lead": [to_dev, to_qa, to_dev, to_qa, to_dev, guided, to_qa] }));
    stage.script(json!({ "lead": [on("T1: FAIL", [send("$ID(dev)", "Mend T1.")]), on("I accept T1 as it is", [set_task("1", "completed")])] }));
    stage.write(".team/config.md", "---\nmax_fix_rounds: 1\n---\n");
    let crew = stage.start(&UNASKED);
    crew.say("start");
    // Each time, the lead's next message to the developer is held.
    let held_after = |fails: usize| {
        stage.until("the loop to end", |status| {
            pick(&status["evidence"], "verdict").len() == fails && pick(&status["escalations"], "kind") == ["rule"]
        });
        crew.see("   SendMessage dev-backend").see("! lead has no fix round left for T1").press(TOGGLE);
        assert_eq!(stage.model.inputs("dev").len(), fails);
    };
    held_after(2);
    crew.see("Round 1").answer("Round 2", "1");
    held_after(3);
    crew.answer("Round 3", "2").press("try the other index").press(ENTER);
    stage.hear("dev", "try the other index");
    held_after(4);
    crew.answer("Round 4", "3").answer("Accept it all the same", "y");
    stage.until("the accepted task", |status| pick(&status["tasks"], "status") == ["completed"]);
    assert_eq!(stage.model.inputs("dev").len(), 4);
    assert!(report(&stage).contains("accept it as it is"));
}

#[test]
fn one_more_round_reaches_an_idle_lead_while_an_unrelated_call_is_held() {
    let stage = Stage::new(json!({
        "lead": [
            on("start", [briefing("T1", "api.py"), briefing("T2", "page.js")]),
            calls([briefed("front", "crew:dev-frontend", "T2"), briefed("qa", "crew:qa", "T1")]),
            { "when": "T1: FAIL", "text": "It is up to you." },
        ],
        "qa": [says(&fail("T1", "sh test.sh"))],
        "front": [after("stray", [write("stray.py", "front")])],
    }));
    stage.write(".team/config.md", "---\nmax_fix_rounds: 0\n---\n");
    let crew = stage.start(&UNASKED);
    crew.say("start").see("It is up to you.").see("! lead has no fix round left for T1");
    stage.model.open("stray");
    stage.until("both to wait", |status| pick(&status["escalations"], "agent") == ["lead", "dev-frontend"]);
    crew.press(TOGGLE).answer("Round 1", "1");
    stage.hear("lead", "Give T1 one more fix round.");
    stage.until("only the edit to wait", |status| pick(&status["escalations"], "agent") == ["dev-frontend"]);
    assert!(!stage.has("stray.py"));
}

#[test]
fn one_more_round_reaches_a_lead_whose_own_held_call_is_about_something_else() {
    let stage = Stage::new(json!({
        "lead": [
            on("start", [briefing("T1", "api.py")]), calls([briefed("qa", "crew:qa", "T1")]),
            { "when": "T1: FAIL", "gate": "paused", "tools": [read("README.md")] },
        ],
        "qa": [says(&fail("T1", "sh test.sh"))],
    }));
    stage.write(".team/config.md", "---\nmax_fix_rounds: 0\n---\n");
    let crew = stage.start(&UNASKED);
    crew.say("start").see("! lead has no fix round left for T1");
    crew.press(TOGGLE).see("Round 1").press(ESC).see_no("Round 1").press("P").see("all paused");
    stage.model.open("paused");
    wait_for("the call to be held", || stage.journal().contains(r#""held":true"#).then_some(()));
    crew.press("e").answer("Round 1", "1");
    stage.hear("lead", "Give T1 one more fix round.");
}

#[test]
fn a_full_sprint_is_held_to_its_rules() {
    sprint("manual");
}

#[test]
fn a_sprint_runs_in_auto_mode() {
    sprint("auto");
}

fn sprint(mode: &'static str) {
    let once_finished = |roles: &[&str], mut reply: Value| {
        if mode == "manual" {
            return once_finished(roles, reply);
        }
        reply["when"] = roles.iter().map(|role| format!("<agent-message from=\"$ID({role})\">")).collect();
        reply
    };
    let scope = json!(["AskUserQuestion", { "questions": [{ "question": "What scope?", "header": "Scope", "multiSelect": false,
        "options": [{ "label": "HOLD", "description": "as asked" }, { "label": "REDUCE", "description": "less" }] }] }]);
    let start = |role: &str, kind: &str| specialist(role, &format!("crew:{kind}"), role, "plan.md");
    let verifiers =
        |author: &str| once_finished(&[author], calls([start("a", "judge"), start("b", "judge"), start("qa", "qa")]));
    let (finding, counts) = (
        "### [WARNING] Unquoted cell\nFile: export.py:1\nIssue: commas\nFix: quote",
        "Passed: 2\nFailed: 0\nBlocked: 0\nChecks:\n- `sh test.sh`: passed",
    );
    let (miscounted, to_fix) =
        ("| Unquoted cell | WARNING | YES | YES | - | TRIAGE |", "| Unquoted cell | WARNING | YES | YES | - | FIX |");
    let failing = || calls([bash("sh test.sh")]);
    // It fails four times, but with a success between.
    let flaky = || calls([bash("sh flaky.sh")]);
    let unplanned = |nth: usize| write(&format!("extra{nth}.py"), "x");
    let mut stage = Stage::new(json!({
        "lead": [
            on("You run a sprint", [scope]),
            on("HOLD", [sprint_file("think.md", "HOLD"), start("architect", "architect"), start("scout", "scout")]),
            once_finished(&["architect", "scout"], calls([sprint_file("plan.md", "1. Write `export.py`."), start("builder", "builder")])),
            verifiers("builder"),
            once_finished(&["a", "b", "qa"], calls([verdict("IN PROGRESS", &[miscounted])])),
            on("\"Unquoted cell\" must be FIX", [verdict("IN PROGRESS", &[to_fix]), start("fixer", "fixer")]),
            verifiers("fixer"),
            once_finished(&["a", "b", "qa"], calls([verdict("APPROVED", &[to_fix, ""]), write(".squad/learnings.md", "- Quote every cell.")])),
            says("Shipped."),
        ],
        "builder": [flaky(), flaky(), flaky(), flaky(), flaky(),
            failing(), failing(), failing(), calls([write("export.py", "cells")]), calls([1, 2, 3, 4, 5].map(unplanned)), calls([unplanned(6)])],
        "fixer": [calls([write("export.py", "quoted cells")])],
        "a": [says(finding), says("VERDICT: CLEAN")],
        "b": [says(finding), says("VERDICT: CLEAN")],
        "qa": [calls([bash("sh test.sh")]), says(counts), calls([bash("sh test.sh")]), says(counts)],
    }));
    stage.write("flaky.sh", "echo >> ../runs; [ $(wc -l < ../runs) = 3 ]");
    stage.write("test.sh", "cat export.py");
    stage.commit();
    stage.mode = mode;
    let crew = stage.start(if mode == "auto" { &[] } else { &UNASKED });
    crew.say("/crew:squad export orders").see("asks: What scope?").press(TOGGLE).answer("What scope?", "1");
    crew.see("! builder has seen `sh test.sh` fail 3 times running").see("sprint: build, phase 3 of 5");
    assert!(!stage.has("export.py"));
    crew.press(TOGGLE).answer("No such file", "y");
    crew.see("! builder is changing 6 files that the plan doesn't name")
        .press(TOGGLE)
        .answer("extra6.py", "n\r")
        .see("Shipped.");

    assert_eq!((stage.has("extra5.py"), stage.has("extra6.py")), (true, false));
    assert_eq!(stage.model.times_heard("lead", "breaks the consensus rule"), 1);
    assert!(!text_of(&stage.model.last_request("b")["messages"]).contains("Unquoted"));
    let status = stage.until("the verdict", |status| {
        pick(&status["evidence"], "subject verdict").last().is_some_and(|last| last == "sprint pass")
    });
    assert_eq!(
        pick(&status["evidence"], "subject verdict round by backed"),
        ["QA pass 1 qa true", "sprint unknown 1 null null", "QA pass 2 qa (2) true", "sprint pass 2 null null"]
    );
    assert_eq!(stage.read(&format!("{SPRINT}/review-b.md")), "VERDICT: CLEAN\n");
    crew.see("sprint: ship").press(TOGGLE).press("5").see("Consensus, round 1").see("Quote every cell.");
    assert!(stage.crew(&["evidence", "--check"]).status.success());
}

#[test]
fn a_fix_left_after_round_two_holds_the_sprint_and_is_never_shown_as_done() {
    let review = "### [CRITICAL] Rows are lost on export\nFile: export.py:12\nIssue: the last page is never flushed";
    let row = "| Lost rows | CRITICAL | YES | no | - | FIX |";
    let stage = Stage::new(json!({ "lead": [
        on("You run a sprint", [specialist("judge", "crew:judge", "review", "plan.md")]),
        once_finished(&["review"], calls([sprint_file("review-a.md", review), verdict("ESCALATED", &[row, row])])),
        calls([specialist("fixer", "crew:fixer", "mend", "verdict.md")]),
    ] }));
    let crew = stage.start(&UNASKED);
    crew.say("/crew:squad verify")
        .see("sprint escalated")
        .see("! lead still has findings to fix after round 2")
        .see("Agent mend");
    crew.press(TOGGLE).see("export.py:12: the last page is never flushed").answer("FIX  Lost rows (critical)", "4");
    stage.hear("lead", "Stop all work on the sprint");
    assert!(stage.model.inputs("fixer").is_empty());
    crew.press(TOGGLE).press("5").see("✗ verify").see("sprint FAIL");
}

#[test]
fn rules_follow_the_config_and_the_users_own_hooks_keep_working() {
    let stage = Stage::new(json!({
        "lead": [on("start", [create_task("T1 API"), create_task("forbidden"), teammate("qa"), briefed("dev", "crew:dev-backend", "T1")])],
        "qa": [calls([json!(["TaskUpdate", { "taskId": "1", "status": "in_progress", "owner": "qa" }])]), calls([write("by-qa.py", "qa")]), says("Resting."), says("Resting again.")],
        "dev": [calls([write("stray.py", "dev")])],
    }));
    stage.configure("[rules]\ncheckers_dont_edit = 'enforce'\nkeep_to_brief = 'off'");
    stage.write(".team/tasks/T1.md", brief("T1", "API", "crew:dev-backend", "api.py", "true"));
    stage.write(".team/config.md", "---\ndev_model: haiku\nmax_fix_rounds: many\n---\n");
    let hook = |line: &str| json!([{ "hooks": [{ "type": "command", "command": line }] }]);
    let hooks = json!({ "hooks": {
        "TaskCreated": hook("if grep -q forbidden; then echo no such tasks here >&2; exit 2; fi"),
        "TaskCompleted": hook("touch task-hook-ran"),
        "TeammateIdle": hook("if mkdir once; then echo tidy up first >&2; exit 2; fi"),
    } });
    stage.write_home(".claude/settings.json", &hooks.to_string());
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.hear("qa", "crew's rule checkers_dont_edit");
    stage.hear("lead", "Resting again.");
    stage.until_file("stray.py");
    assert!(!stage.has("by-qa.py") && stage.has("task-hook-ran") && !report(&stage).contains("keep\\_to\\_brief"));

    crew.press(TOGGLE)
        .press("!")
        .see(".team/config.md")
        .see("line 3")
        .press("1")
        .press(ENTER)
        .see("no such tasks here");
    crew.press("2").see("· TeammateIdle hook feedback:");
    assert_eq!(pick(&stage.status()["tasks"], "subject status")[0], "T1 API in_progress");
}

#[test]
fn the_plugin_is_valid_and_its_workflows_cost_little_until_used() {
    let stage = Stage::new(json!({}));
    let request_with = |arguments: &[&str]| {
        let (crew, before) = (stage.start(arguments), stage.model.inputs("lead").len());
        crew.say("hello");
        stage.until("the request", |_| stage.model.inputs("lead").len() > before);
        let plugin = crew::base::files::entries(&stage.home.join(".cache/crew"))
            .into_iter()
            .map(|folder| folder.join("plugin"))
            .find(|plugin| plugin.exists());
        let validation = stage.command("claude").args(["plugin", "validate"]).arg(plugin.unwrap()).output().unwrap();
        assert!(validation.status.success(), "{}", String::from_utf8_lossy(&validation.stdout));
        text_of(&stage.model.last_request("lead"))
    };
    let with = request_with(&[]);
    stage.write(".team/active", "");
    let as_tech_lead = request_with(&["--agent", "crew:tech-lead"]);
    stage.configure("workflows = false");
    let without = request_with(&[]);

    assert!(
        as_tech_lead.contains("Nobody on this team checks their own work") && as_tech_lead.contains("The team is on")
    );
    assert!(
        with.contains("crew:qa")
            && !with.contains("Team settings")
            && !without.contains("crew:")
            && !without.contains("The team is on")
    );
    let added: usize = with.lines().filter(|line| line.contains("crew:")).map(str::len).sum();
    assert!(added < 1_000, "the workflows add {added} characters, and the manual says under 1,000");
}
