//! `crew restore`, after a kill and after a shutdown.

use std::fs;

use crew::claude::Home;
use crew::claude::follower::running_sessions;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::backlog::{CHECK, adds, shop};
use crate::stage::script::*;
use crate::stage::{CREW, Stage, agent, pick, wait_for};

/// A run has nothing to go on with until its first prompt is stored.
pub fn kill_run(stage: &Stage, signal: Signal) {
    wait_for("the prompt to be stored", || stage.journal().contains(r#""prompted""#).then_some(()));
    kill_process(stage.server(), signal).unwrap();
}

fn cut_off(stage: &Stage, signal: Signal) {
    let run = stage.store().hosted().pop().unwrap();
    kill_run(stage, signal);
    run.wait_for_end();
}

fn runs(stage: &Stage) -> Vec<String> {
    let listed: Value = serde_json::from_str(&stage.crew_says(&["runs", "--all", "--json"])).unwrap();
    pick(&listed["runs"], "live cut_off")
}

#[test]
fn a_team_that_was_cut_off_comes_back_whole_with_its_holds() {
    for signal in [Signal::KILL, Signal::TERM] {
        let team = [teammate("ann"), teammate("bob"), teammate("cy"), teammate("idle"), subagent("sub")];
        let stage = Stage::new(json!({
            "lead": [on("start", team)],
            "ann": [calls([write("ann.py", "1")]), calls([bash("touch unanswered")])],
            "bob": [after("paused", [write("bob.py", "1")]), on("restored", [write("bob.py", "2")])],
            "cy": [{ "gate": "never" }, calls([write("cy.py", "1")])],
            "sub": [{ "gate": "never" }, on("restored", [write("sub.py", "1")])],
            "idle": [says("Ready."), on("your turn", [write("idle.py", "1")])],
        }));
        let id =
            stage.crew_says(&["--detach", "--budget=50", "--permission-mode=manual", "start", "--allowedTools=Write"]);
        stage.until_state("ann", "needs_you");
        stage.until_state("idle", "idle");
        ["bob", "cy", "sub"].into_iter().for_each(|role| stage.hear(role, "Get to work"));
        stage.crew_says(&["ctl", "pause", "bob"]);
        stage.crew_says(&["ctl", "stop", "cy"]);
        stage.model.open("paused");
        stage.until_state("bob", "paused");
        stage.until_state("cy", "stopped");
        cut_off(&stage, signal);
        assert_eq!(runs(&stage), ["false true"]);

        assert!(stage.crew_says(&["restore"]).starts_with(&format!("Restored {id}")));
        assert_eq!(stage.crew_says(&["restore", "--all"]), "There is nothing to restore.");
        stage.hear("lead", "Bash `touch unanswered` was waiting for the user's answer, got none");
        stage.hear("ann", "got none, and did not run");
        stage.until_file("sub.py");
        stage.hear("idle", "You were idle");
        stage.until_state("idle", "idle");
        stage.crew_says(&["ctl", "send", "idle", "your turn"]);
        stage.until_file("idle.py");
        let status = stage.until_state("bob", "paused");
        assert_eq!(pick(&status["agents"], "name"), ["lead", "ann", "bob", "cy", "idle", "sub"]);
        assert_eq!((&agent(&status, "cy")["state"], &status["problems"]), (&json!("stopped"), &json!([])));
        assert_eq!(["bob.py", "cy.py", "unanswered"].map(|file| stage.has(file)), [false; 3]);
        assert!(stage.crew_says(&["diff", "ann"]).contains("ann.py"));
        stage.crew_says(&["ctl", "resume", "bob"]);
        stage.until_file("bob.py");

        stage.crew_says(&["ctl", "end"]);
        assert_eq!(runs(&stage), ["false false"]);
        stage.crew_refuses(&["restore", &id], "it stays ended");
    }
}

#[test]
fn a_raised_budget_and_what_was_spent_come_back_and_a_lost_folder_holds_up_no_other_run() {
    // Opus bills $20 for a million output tokens.
    let dear = |when: &str| json!({ "when": when, "usage": [0, 60_000, 0, 0], "text": "That cost $1.20." });
    let mut stage = Stage::new(json!({ "lead": [dear("paint it red"), dear("paint it blue")] }));
    stage.environment.insert("DEPLOY_TOKEN", "not-for-the-disk".into());
    stage.configure("scripted_approvals = true");
    stage.write("gone/README.md", "");
    let mut inner = stage.command(CREW);
    assert!(
        inner.current_dir(stage.project.join("gone")).args(["--detach", "hello"]).output().unwrap().status.success()
    );
    stage.crew_says(&["ctl", "wait", "--run", &stage.store().runs()[0].id]);
    cut_off(&stage, Signal::KILL);
    fs::remove_dir_all(stage.project.join("gone")).unwrap();

    let id =
        stage.crew_says(&["--detach", "--budget=1", "--append-system-prompt=Use not-for-the-disk.", "paint it red"]);
    let asked =
        stage.until("the budget's request", |status| status["escalations"][0]["answers"] == json!(["raise", "stop"]));
    stage.crew_says(&["ctl", "answer", asked["escalations"][0]["id"].as_str().unwrap(), "raise", "2"]);
    stage.crew_says(&["ctl", "wait"]);
    cut_off(&stage, Signal::KILL);
    wait_for("the lead to exit", || running_sessions(&Home::at(&stage.home.join(".claude"))).is_empty().then_some(()));
    assert_eq!(stage.shell("grep -rl not-for-the-disk ~/.local/state/crew || true"), "");

    stage.crew_refuses(&["restore", "--all"], "gone has gone");
    assert_eq!(runs(&stage), ["false true", "true false"]);
    assert_eq!(stage.crew_says(&["ctl", "wait", "--run", &id]), "finished");
    assert_eq!(stage.model.times_heard("lead", "restored"), 0);
    stage.crew_says(&["ctl", "send", "lead", "paint it blue"]);
    stage.until("the raised budget", |status| {
        pick(&status["escalations"], "summary").concat().contains("the budget is $2.00")
    });
    stage.crew_says(&["ctl", "end", "--run", &stage.store().runs()[0].id]);
    assert_eq!(stage.crew_says(&["restore", "--all"]), "There is nothing to restore.");
}

#[test]
fn a_proved_pass_comes_back_and_a_script_hears_when_the_work_has_lost_its_proof() {
    let check = specialist("qa", "crew:qa", "T1 check", ".team/tasks/T1.md");
    let task = write(".team/tasks/T1.md", &brief("T1", "Tax", "crew:dev-backend", "tax.py, test_tax.py", CHECK));
    let stage = shop(json!({
        "lead": [on("start", [task]), adds("tax"), calls([check])],
        "qa": [calls([bash(CHECK)]), says(&pass("T1", CHECK))],
    }));
    stage.configure("scripted_approvals = true\n[proof]\nautomatic = false");
    stage.crew_says(&["--detach", "--permission-mode=manual", "start", "--allowedTools=Write"]);
    stage.until("the pass", |status| pick(&status["evidence"], "standing") == ["seen"]);
    stage.crew_says(&["ctl", "prove", "T1"]);
    stage.allow("may crew run");
    let before = stage.until("its proof", |status| pick(&status["evidence"], "standing") == ["proved"]);
    stage.crew_says(&["ctl", "wait"]);
    cut_off(&stage, Signal::KILL);

    stage.crew_says(&["restore"]);
    assert_eq!(stage.crew_says(&["ctl", "wait"]), "finished");
    assert_eq!(stage.status()["evidence"], before["evidence"]);
    stage.crew_says(&["evidence", "--check", "--proved"]);

    stage.write("tax.py", "def tax(count):\n    return 0\n");
    let waited = stage.crew(&["ctl", "wait"]);
    let said = String::from_utf8_lossy(&waited.stdout);
    assert!(waited.status.code() == Some(4) && said.starts_with("failed: T1"), "{waited:?}");
    // The user's yes to the check has come back too.
    stage.crew_says(&["ctl", "prove", "T1"]);
    stage.until("a new proof", |status| status["evidence"][0]["proof"]["outcome"] == "refuted");
}

#[test]
fn a_backlog_comes_back_with_its_pause_and_begins_no_goal_within_the_reserve() {
    let mut stage = shop(json!({ "first": [{ "gate": "never" }] }));
    stage.environment.extend([("ANTHROPIC_AUTH_TOKEN", "".into()), ("CLAUDE_CODE_OAUTH_TOKEN", "scripted".into())]);
    stage.crew_says(&["backlog", "add", "ROLE=first Add one"]);
    stage.start_backlog(&["--jobs=1", "--land", "--leave=20"]);
    stage.hear("first", "Add one");
    let run = stage.store().hosted().remove(0).id;
    stage.crew_says(&["ctl", "pause", "--run", &run]);
    wait_for("the pause", || stage.journal().contains(r#""paused":true"#).then_some(()));
    stage.kill_worker();
    cut_off(&stage, Signal::KILL);
    stage.open(CREW, &["teams"]).see("1 backlog was cut off");

    let resets = chrono::Utc::now().timestamp() + 3_600;
    let (mut work, mut done) = (adds("one"), says("Added."));
    (work["windows"], done["windows"]) = (json!({ "5h": [0.7, resets] }), json!({ "5h": [0.85, resets] }));
    stage.script(json!({ "first": [work, done] }));
    assert!(stage.crew_says(&["restore"]).starts_with("Restored the backlog"));
    wait_for("the held call", || stage.journal().contains(r#""held":true"#).then_some(()));
    stage.crew_says(&["ctl", "resume", "--run", &run]);
    stage.until_goals(&["landed"]);
    stage.crew_says(&["backlog", "add", "Add two"]);
    let goals = stage.until_goals(&["landed", "waiting"]);
    assert_eq!(
        (&goals[0]["run"], pick(&goals[0]["shares"], "window percent estimate")),
        (&json!(run), vec!["five_hour 15.0 false".into()])
    );
    assert!(goals[1]["reason"].as_str().unwrap().contains("paused until"), "{goals}");
    stage.crew_says(&["backlog", "start", "--leave=10"]);
    wait_for("the second goal to begin", || stage.goals()[1]["run"].is_string().then_some(()));
    stage.crew_says(&["backlog", "stop"]);
}

#[test]
fn a_run_comes_back_as_it_stood_and_an_open_screen_shows_it() {
    let note_place = bash("echo $PWD ${OTHER_PROJECTS-unset} | tee -a ~/places; echo 1 | tee -a own.txt");
    let mut stage = Stage::new(json!({ "lead": [
        on("start", [note_place.clone()]),
        { "status": 529, "until": "restored" },
        calls([note_place]),
        calls([json!(["EnterPlanMode", {}])]),
        { "status": 400, "until": "Try again" },
        calls([json!(["ExitPlanMode", {}])]),
    ] }));
    stage.write("README.md", "");
    stage.commit();
    stage.write_home(".claude/settings.json", r#"{ "env": { "CLAUDE_CODE_MAX_RETRIES": "0" } }"#);
    stage.configure("scripted_approvals = true\n[watchdog]\nretry_seconds = 600");
    stage.crew_says(&["--detach", "--permission-mode=acceptEdits", "--allowedTools=Bash", "-w", "--", "start now"]);
    stage.until_state("lead", "failed");
    assert!(stage.crew_says(&["diff"]).contains("own.txt"));
    let teams = stage.open(CREW, &["teams"]);
    teams.see("1 run");
    cut_off(&stage, Signal::KILL);
    teams.see("1 run was cut off");

    stage.environment.insert("OTHER_PROJECTS", "set".into());
    stage.crew_says(&["restore"]);
    teams.see_no("was cut off").see("start now");
    stage.hear("lead", "plan mode");
    stage.until_state("lead", "failed");
    let places = stage.shell("uniq -c ~/places");
    assert!(places.trim().starts_with("2 ") && places.ends_with(" unset\n"), "{places}");

    // A failure that doesn't pass by itself stays one.
    cut_off(&stage, Signal::KILL);
    stage.crew_says(&["restore"]);
    assert_eq!(stage.crew(&["ctl", "wait"]).status.code(), Some(4));
    stage.crew_says(&["ctl", "send", "lead", "Try again"]);
    stage.allow("ExitPlanMode");
    stage.hear("lead", "approved exiting plan mode");
}

#[test]
fn a_goal_whose_run_is_killed_stays_paused() {
    let stage = shop(json!({ "first": [{ "gate": "never" }, adds("one")] }));
    stage.crew_says(&["backlog", "add", "ROLE=first Add one"]);
    stage.start_backlog(&["--land"]);
    stage.hear("first", "Add one");
    let run = stage.store().hosted().remove(0).id;
    stage.crew_says(&["ctl", "pause", "--run", &run]);
    wait_for("the pause", || stage.journal().contains(r#""paused":true"#).then_some(()));
    kill_run(&stage, Signal::KILL);
    wait_for("the held call", || stage.journal().contains(r#""held":true"#).then_some(()));
    stage.crew_says(&["ctl", "resume", "--run", &run]);
    assert_eq!(stage.until_goals(&["landed"])[0]["run"], run);
}
