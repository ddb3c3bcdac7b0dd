//! The watchdog, failures and limits, with the real client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{Stage, agent, pick, wait_for};

const UNASKED: [&str; 2] = ["--allowedTools", "Bash"];

fn until_stuck(stage: &Stage, words: &str) {
    stage.until(words, |status| {
        pick(&status["escalations"], "kind summary")
            .iter()
            .any(|open| open.starts_with("stuck") && open.contains(words))
    });
}

fn until_nothing_waits(stage: &Stage) {
    stage.until("an empty queue", |status| status["escalations"] == json!([]));
}

/// The events that `notify.command` was given.
fn notified(stage: &Stage) -> Vec<Value> {
    let text = std::fs::read_to_string(stage.home.join("notified")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

const NOTIFY: &str = "[notify]\ncommand = 'cat >> ~/notified'\n";

#[test]
fn a_loop_is_raised_and_withdrawn_when_the_agent_gets_on() {
    let failing = || calls([bash("date +%T.%N; echo no such table; exit 1")]);
    let steps = [failing(), failing(), failing(), failing(), after("on", [write("fix.txt", "x")]), says("done")];
    let stage = Stage::new(json!({ "lead": [on("start", [subagent("dev")])], "dev": steps }));
    stage.configure(NOTIFY);
    let crew = stage.start(&["--allowedTools", "Bash", "Write"]);
    crew.say("start");
    until_stuck(&stage, "gave the same result 4 times");
    wait_for("a notification", || notified(&stage).iter().any(|event| event["kind"] == "stuck").then_some(()));
    crew.press(TOGGLE).press("e").see("no such table").see("Let it be");
    stage.model.open("on");
    until_nothing_waits(&stage);
    stage.until_state("dev", "done");
}

#[test]
fn one_of_crew_s_developers_is_held_in_a_loop_until_it_is_told_something() {
    let failing = || calls([bash("exit 1")]);
    let stage = Stage::new(json!({
        "lead": [on("start", [specialist("dev", "crew:dev-backend", "totals", "add totals")])],
        "dev": [failing(), failing(), failing(), failing(), calls([bash("touch fifth")]), on("run the migration", [bash("touch told")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    until_stuck(&stage, "is in a loop");
    wait_for("a hold", || stage.journal().contains(r#""held":true"#).then_some(()));
    crew.press(TOGGLE).press("e").answer("Tell it something", "1").press("run the migration").press(ENTER);
    stage.until_file("told");
    assert!(!stage.has("fifth"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_hung_command_shows_its_output_and_can_be_ended_without_its_agent() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("dev")])],
        "dev": [calls([bash("echo waiting for $((6 * 7)) locks; sleep 100")]), on("use --no-lock", [bash("touch told")])],
    }));
    stage.configure("[watchdog]\nquiet_command_seconds = 2\n");
    let crew = stage.start(&UNASKED);
    crew.say("start");
    crew.press(TOGGLE).press("2").see("waiting for 42 locks").see("has had no output from");
    crew.press("e").answer("End its command", "1").press("use --no-lock").press(ENTER);
    stage.until_file("told");
}

#[test]
fn a_model_that_does_not_answer_is_raised_until_it_does() {
    let stage = Stage::new(json!({ "lead": [{ "when": "start", "gate": "answer", "text": "here" }] }));
    stage.configure("[watchdog]\nquiet_model_seconds = 1\n");
    let crew = stage.start(&[]);
    crew.say("start");
    until_stuck(&stage, "no answer from the model");
    stage.model.open("answer");
    until_nothing_waits(&stage);
}

#[test]
fn open_tasks_that_nobody_works_on_are_a_standstill() {
    let stage = Stage::new(json!({
        "lead": [
            on("start", [create_task("Totals"), teammate("dev")]),
            { "when": "idle_notification", "text": "dev has gone quiet" },
            on("carry on", [set_task("1", "completed")]),
        ],
        "dev": [says("idle")],
    }));
    stage.configure("[watchdog]\nstandstill_seconds = 1\n");
    let crew = stage.start(&[]);
    // Until the lead has heard that dev is idle, that news can still end a standstill.
    crew.say("start").see("dev has gone quiet");
    until_stuck(&stage, "nobody is working");
    // A standstill that lapsed with that news is raised again, so it may not be there yet for the toggle to open.
    crew.press(TOGGLE);
    if !wait_for("the request", || {
        Some(crew.text()).filter(|text| text.contains("╭ ! ") || text.contains("e to answer"))
    })
    .contains("╭ ! ")
    {
        crew.press("e");
    }
    crew.answer("Tell it something", "1").press("carry on").press(ENTER);
    stage.until("the task's end", |status| {
        status["tasks"][0]["status"] == "completed" && status["escalations"] == json!([])
    });
}

#[test]
fn a_dead_teammate_is_notified_and_tries_again_on_one_key() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("dev")])],
        "dev": [{ "status": 400, "until": "Try again" }, on("Try again", [bash("touch again")])],
    }));
    stage.configure(NOTIFY);
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_state("dev", "failed");
    assert_eq!(stage.crew(&["ctl", "wait"]).status.code(), Some(4));
    let failed = wait_for("a notification", || notified(&stage).into_iter().find(|event| event["event"] == "failed"));
    assert!(failed["summary"].as_str().unwrap().contains("scripted failure"), "{failed}");
    assert!(notified(&stage).iter().all(|event| event["event"] != "finished"));

    stage.select(crew.press(TOGGLE), "dev");
    crew.press("T");
    stage.until_file("again");
    assert_eq!(stage.crew(&["ctl", "wait"]).status.code(), Some(0));
}

#[test]
fn an_overload_is_tried_again_and_then_asked_about() {
    let mut stage = Stage::new(json!({ "lead": [on("start", [teammate("dev")])], "dev": [{ "status": 529 }] }));
    stage.environment.insert("CLAUDE_CODE_MAX_RETRIES", "0".into());
    stage.configure("[watchdog]\nretries = 2\nretry_seconds = 1\n");
    let crew = stage.start(&[]);
    crew.say("start");
    until_stuck(&stage, "still fails after crew woke it 2 times");
    assert!(stage.journal().contains("crew had it try again (2 of 2)"));
}

#[test]
fn whoever_a_usage_limit_cut_off_is_woken_at_its_reset_unless_paused() {
    let mut stage = Stage::new(json!({ "lead": [on("start", [teammate("ann"), teammate("bob"), subagent("cy")])] }));
    // Only a subscriber has usage limits.
    stage.environment.extend([("ANTHROPIC_AUTH_TOKEN", "".into()), ("CLAUDE_CODE_OAUTH_TOKEN", "scripted".into())]);
    let crew = stage.start(&UNASKED);
    let resets = chrono::Utc::now() + chrono::TimeDelta::seconds(25);
    for name in ["ann", "bob", "cy"] {
        let limit = json!({ "status": 429, "limit": resets.timestamp() });
        stage.script(json!({ name: [limit, on("has reset", [bash(&format!("touch {name}"))])] }));
    }
    crew.say("start");
    stage.until("three failures", |status| {
        ["ann", "bob", "cy"].iter().all(|name| agent(status, name)["state"] == "failed")
    });
    stage.crew_says(&["ctl", "pause", "bob"]);
    crew.see(&format!("limit resets {}", resets.format("%H:%M")));
    stage.until_file("ann");
    stage.until_file("cy");
    assert_eq!(stage.model.times_heard("bob", "has reset"), 0);
    assert_eq!(stage.journal().matches("because the usage limit has reset").count(), 2);
}

#[test]
fn the_lead_hears_that_it_was_the_user_who_stopped_or_redirected_an_agent() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("ann"), subagent("bob")])],
        "ann": [calls([held_command("ann")])],
        "bob": [calls([held_command("bob")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_file("ann.began");
    stage.until_file("bob.began");
    stage.crew_says(&["ctl", "send", "bob", "use decimals"]);
    stage.crew_says(&["ctl", "stop", "ann"]);
    stage.hear("lead", "I have stopped ann myself");
    stage.write("bob.go", "");
    stage.hear("lead", "use decimals");
}

#[test]
fn a_continued_session_s_lead_is_idle() {
    let stage = Stage::new(
        json!({ "lead": [on("start", [subagent("dev")]), says("started")], "dev": [calls([held_command("dev")])] }),
    );
    let mut crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_file("dev.began");
    crew.see("started").press(TOGGLE);
    crew.quit();
    let crew = stage.start(&["--continue"]);
    wait_for("the client's note", || stage.journal().contains("didn't finish").then_some(()));
    crew.see("started");
    stage.until("an idle lead", |status| {
        agent(status, "dev")["state"] == "stopped" && agent(status, "lead")["state"] == "idle"
    });
}

#[test]
fn coming_back_says_what_happened_meanwhile() {
    let stage = Stage::new(json!({ "lead": [on("start", [subagent("dev")])], "dev": [says("done")] }));
    stage.crew_says(&["--detach", "--permission-mode", "manual", "start"]);
    stage.crew_says(&["ctl", "wait"]);
    stage.open(crate::stage::CREW, &["open"]).see("While you were away").see("Finished").see("Spent");
}

#[test]
fn the_manual_s_recipe_sends_a_masked_line_to_a_phone() {
    let stage =
        Stage::new(json!({ "lead": [on("start", [bash("API_TOKEN=hunter2hunter2 make deploy; touch $(echo x)")])] }));
    let phone = TcpListener::bind("127.0.0.1:0").unwrap();
    phone.set_nonblocking(true).unwrap();
    let recipe = include_str!("../../docs/unattended.md").lines().find(|line| line.contains("ntfy.sh/")).unwrap();
    stage.configure(&format!(
        "[notify]\n{}\n",
        recipe.replace("https://ntfy.sh", &format!("http://{}", phone.local_addr().unwrap()))
    ));
    stage.crew_says(&["--detach", "--permission-mode", "manual", "start"]);

    let (mut stream, _) = wait_for("a notification", || phone.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    let mut request = BufReader::new(stream);
    let head: Vec<String> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut body = String::new();
    request.read_to_string(&mut body).unwrap();
    assert!(head[0].starts_with("POST /"), "{head:?}");
    assert!(body.starts_with("shop: lead ") && body.contains("API_TOKEN=[masked] make deploy"), "{body}");
    assert!(!stage.has("x"));
}

#[test]
fn a_team_leaves_the_users_reserve_and_goes_on_at_the_reset() {
    let mut stage = Stage::new(json!({}));
    stage.environment.extend([("ANTHROPIC_AUTH_TOKEN", "".into()), ("CLAUDE_CODE_OAUTH_TOKEN", "scripted".into())]);
    stage.write_home(
        ".claude/settings.json",
        r#"{ "statusLine": { "type": "command", "command": "echo my own line" } }"#,
    );
    let crew = stage.start(&["--leave", "5", "--allowedTools", "Bash"]);
    stage.crew_says(&["ctl", "leave", "20"]);
    let resets = chrono::Utc::now() + chrono::TimeDelta::seconds(15);
    let step = |used: f64, tool: Value| json!({ "windows": { "5h": [used, resets.timestamp()], "7d": [0.3, resets.timestamp() + 200_000] }, "tools": [tool] });
    stage.script(
        json!({ "lead": [step(0.7, bash("true")), step(0.85, held_command("over")), step(0.85, bash("touch later"))] }),
    );
    crew.say("start").see(&format!("paused until {} to leave 20%", resets.format("%H:%M")));
    crew.see("5h 85% until").see("week 30% until").see("my own line");
    stage.write("over.go", "");
    let limits = &stage.until_state("lead", "paused")["limits"];
    stage.open(crate::stage::CREW, &["teams"]).see("5h 85% until").see("week 30% until");
    assert_eq!(pick(&limits["windows"], "window used_percent"), ["five_hour 85.0", "seven_day 30.0"]);
    assert_eq!(pick(&limits["shares"], "window percent estimate"), ["five_hour 15.0 false", "seven_day 0.0 false"]);
    assert!(!stage.has("later"));
    assert_eq!(stage.crew_says(&["ctl", "wait"]), "finished");
    assert!(stage.has("later"));
}
