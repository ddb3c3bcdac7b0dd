//! `crew --detach` and `crew ctl`: a team with no terminal at all.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::stage::rows::command_hook;
use crate::stage::script::*;
use crate::stage::stand_in::decision;
use crate::stage::terminal::ENTER;
use crate::stage::{CREW, Stage, pick};

fn wait(stage: &Stage, seconds: &str) -> (Option<i32>, String) {
    let output = stage.crew(&["ctl", "wait", "--timeout", seconds]);
    (output.status.code(), String::from_utf8_lossy(&output.stdout).trim().into())
}

#[track_caller]
fn open_request(stage: &Stage) -> String {
    pick(&stage.until("a request", |status| status["escalations"][0].is_object())["escalations"], "id").remove(0)
}

#[test]
fn a_message_can_begin_with_a_slash_and_a_stopped_team_has_not_finished() {
    let stage = Stage::new(json!({}));
    stage.crew_says(&["--detach", "hello"]);
    for (message, heard) in
        [("/api/orders returns 500", "/api/orders returns 500"), ("/crew:team add a filter", ".team/tasks")]
    {
        assert_eq!(wait(&stage, "60").0, Some(0));
        stage.crew_says(&["ctl", "send", "lead", message]);
        stage.hear("lead", heard);
    }
    assert_eq!(wait(&stage, "60").0, Some(0));
    stage.crew_says(&["ctl", "stop", "--all"]);
    assert_eq!(wait(&stage, "60"), (Some(4), "failed: the team was stopped".into()));
}

#[test]
fn a_script_runs_a_team_from_start_to_evidence() {
    let check = specialist("qa", "crew:qa", "Check T1", "Check .team/tasks/T1.md");
    let mut stage = Stage::new(json!({
        "lead": [on("add a filter", [teammate("ann")]), on("check it", [check])],
        "ann": [calls([bash("touch denied")]), calls([bash("touch filter.py")]), says("Ann is done.")],
        "qa": [calls([bash("ls filter.py")]), says(&pass("T1", "ls filter.py"))],
    }));
    stage.environment.remove("TERM");
    stage.environment.insert("CI", "true".into());
    let id = stage.crew_says(&["--detach", "--permission-mode", "manual", "add a filter"]);
    let events = stage.command(CREW).args(["ctl", "events", "--run", &id]).stdout(Stdio::piped()).spawn().unwrap();

    let (code, needs) = wait(&stage, "60");
    let request = open_request(&stage);
    assert_eq!((code, needs), (Some(3), format!("needs you: {request} ann asks to run touch denied")));
    stage.crew_says(&["ctl", "deny", &request, "not", "that"]);
    stage.hear("ann", "not that");

    stage.until("the next", |status| pick(&status["escalations"], "summary") == ["asks to run touch filter.py"]);
    let request = open_request(&stage);
    stage.crew_refuses(&["ctl", "allow", &request], "only a person approves");
    stage.configure("scripted_approvals = true");
    stage.crew_says(&["ctl", "allow", &request]);
    assert_eq!(wait(&stage, "60"), (Some(0), "finished".into()));
    assert_eq!((stage.has("filter.py"), stage.has("denied")), (true, false));
    stage.crew_refuses(&["evidence", "--check"], "no verdict");

    assert!(["delivered", "queued"].contains(&stage.crew_says(&["ctl", "send", "lead", "check it"]).as_str()));
    assert_eq!(wait(&stage, "60").0, Some(0));
    stage.crew_says(&["evidence", "--check"]);
    assert_eq!(stage.crew_says(&["ctl", "end"]), "Ended 1 run.");

    let printed = String::from_utf8(events.wait_with_output().unwrap().stdout).unwrap();
    let events: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events[0]["fact"]["launched"].is_object() && events.last().unwrap()["fact"] == "ended");
    assert_eq!(wait(&stage, "60").0, Some(0));
}

#[test]
fn wait_tells_a_run_that_has_not_begun_from_one_that_has_failed() {
    let stage = Stage::new(json!({ "lead": [{ "when": "start", "status": 400, "until": "Try again" }] }));
    stage.crew_says(&["--detach", "--permission-mode", "manual"]);
    assert_eq!(wait(&stage, "0").0, Some(124));
    stage.crew_says(&["ctl", "send", "lead", "start"]);
    let (code, words) = wait(&stage, "60");
    assert!(code == Some(4) && words.contains("scripted failure"), "{words}");
    stage.crew_says(&["ctl", "retry", "lead"]);
    stage.hear("lead", "Try again");
    assert_eq!(wait(&stage, "60"), (Some(0), "finished".into()));
}

#[test]
fn a_start_that_waits_on_the_trust_dialog_needs_a_person() {
    let stage = Stage::new(json!({ "lead": [{ "when": "start", "text": "Begun." }] }));
    stage.write_home(".claude.json", r#"{ "hasCompletedOnboarding": true }"#);
    stage.crew_says(&["--detach", "--permission-mode", "manual", "start"]);
    let (code, words) = wait(&stage, "60");
    assert!(code == Some(3) && words.contains("Claude Code's own dialogs"), "{words}");
    stage.open(CREW, &["open"]).see("trust");
}

#[test]
fn an_agent_can_read_its_run_and_not_steer_it() {
    let stage = Stage::without_claude("shop");
    stage.configure("scripted_approvals = true");
    let (crew, claude) = stage.start_stand_in(CREW);
    let request = claude.start_hook(&command_hook("PermissionRequest", "ann", "c1", "make"));
    let id = open_request(&stage);
    let tries = [
        format!("crew ctl allow {id}"),
        format!("env -u CREW_RUN setsid -w crew ctl allow {id}"),
        "env -u CREW_RUN crew ctl resume".into(),
        "env -u CREW_RUN crew open".into(),
    ];
    stage.write("tries", format!("{} 2>> refusals; crew status > status; touch tried", tries.join(" 2>> refusals; ")));
    crew.press(". ./tries").press(ENTER);
    stage.until_file("tried");
    assert_eq!(stage.read("refusals").matches("takes no orders from its own agents").count(), tries.len());
    assert!(stage.read("status").contains("ann asks to run make"));

    stage.crew_says(&["ctl", "deny", &id]);
    assert!(decision(request).contains(r#""behavior":"deny""#));
}

#[test]
fn a_script_pauses_resumes_writes_and_stops() {
    let stage = Stage::without_claude("shop");
    let (_, claude) = stage.start_stand_in_detached();
    let call = |id: &str| command_hook("PreToolUse", "ann", id, "make");
    claude.acknowledged(&call("c1"));
    assert_eq!(stage.crew_says(&["ctl", "pause", "ann"]), "Paused ann.");
    let held = claude.start_hook(&call("c2"));
    assert_eq!(wait(&stage, "60"), (Some(3), "needs you: ann is paused".into()));
    assert_eq!(stage.crew_says(&["ctl", "send", "ann", "not", "now"]), "delivered");
    assert!(decision(held).contains("not now"));
    stage.crew_says(&["ctl", "resume", "ann"]);
    assert_eq!(stage.crew_says(&["ctl", "send", "ann", "later"]), "queued");
    stage.crew_says(&["ctl", "stop", "--all"]);
    assert!(claude.hook(&call("c3")).contains("The user stopped this agent"));
}

#[test]
fn bad_orders_and_bad_lines_get_an_error_and_cost_the_run_nothing() {
    let stage = Stage::without_claude("shop");
    let (_, claude) = stage.start_stand_in_detached();
    let request = claude.start_hook(&command_hook("PermissionRequest", "ann", "c1", "make"));
    let id = open_request(&stage);
    stage.crew_refuses(&["ctl", "pause", "--run", "nowhere"], "there is no run nowhere");
    stage.crew_refuses(&["ctl", "send", "bob", "hello"], "there is no agent bob; this run has lead, ann");
    stage.crew_refuses(&["ctl", "deny", "nothing"], "nothing with the id nothing");

    let socket = stage.store().hosted()[0].control().read_link().unwrap();
    let saying = |line: &[u8]| {
        let mut stream = UnixStream::connect(&socket).unwrap();
        // The server may hang up before it has heard all of it.
        let _ = stream.write_all(&[line, b"\n"].concat());
        BufReader::new(stream)
    };
    let _deaf = [
        saying(br#"{"version":1,"verb":"follow"}"#),
        saying(
            &br#"{"version":1,"verb":"overview"}
"#
            .repeat(2_000),
        ),
    ];
    let stale =
        json!({ "version": 1, "verb": "answer", "id": id, "digest": "0", "answer": { "deny": { "reason": "" } } });
    for (line, words) in [
        (b"\xff GET /".to_vec(), "no call that this run knows"),
        (br#"{"version":9,"verb":"overview"}"#.to_vec(), "version 9"),
        (vec![b'x'; 2 << 20], "over 1 MB"),
        (stale.to_string().into_bytes(), "not what was shown"),
    ] {
        let answer = saying(&line).lines().next().unwrap().unwrap();
        assert!(answer.contains(r#""response":"error""#) && answer.contains(words), "{answer}");
    }
    stage.crew_says(&["ctl", "deny", &id]);
    assert!(decision(request).contains(r#""behavior":"deny""#));
}

#[test]
fn a_script_answers_a_question_and_a_plan_and_waits_through_a_retry() {
    let options = ["Red", "Green"].map(|label| json!({ "label": label, "description": "a colour" }));
    let question = json!({ "question": "Which one?", "header": "Colour", "multiSelect": false, "options": options });
    let stage = Stage::new(json!({ "lead": [
        on("start", [json!(["AskUserQuestion", { "questions": [question] }])]),
        on("Green", [json!(["EnterPlanMode", {}])]),
        calls([json!(["Write", { "file_path": "$PLAN", "content": "Paint it." }])]),
        calls([json!(["ExitPlanMode", {}])]),
        { "status": 529, "until": "Carry on" },
    ] }));
    stage.write_home(".claude/settings.json", r#"{ "env": { "CLAUDE_CODE_MAX_RETRIES": "0" } }"#);
    stage.configure("[watchdog]\nretry_seconds = 3");
    stage.crew_says(&["--detach", "--permission-mode", "manual", "start"]);
    let id = open_request(&stage);
    assert!(stage.crew_says(&["ctl", "show", &id]).contains("2 Green  a colour"));
    stage.crew_refuses(&["ctl", "answer", &id, "2"], "only a person approves");
    stage.configure("scripted_approvals = true");
    stage.crew_refuses(&["ctl", "answer", &id, "3"], "has no option 3");
    stage.crew_says(&["ctl", "answer", &id, "2"]);

    stage.until("the plan", |status| pick(&status["escalations"], "kind") == ["plan"]);
    stage.crew_says(&["ctl", "answer", &open_request(&stage), "allow"]);
    assert_eq!(wait(&stage, "120"), (Some(0), "finished".into()));
    assert_eq!(stage.model.times_heard("lead", "Carry on"), 1);
}
