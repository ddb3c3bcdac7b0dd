//! Message, stop, pause and budget, with every layer working and with some missing.

use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use crate::stage::clients::{OLDEST, on_path};
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{CREW, Stage, agent, pick, wait_for};

const UNASKED: [&str; 2] = ["--allowedTools", "Bash"];

fn deliveries(status: &Value) -> Vec<String> {
    pick(&status["messages"], "from to delivery").into_iter().filter(|line| line.starts_with("user")).collect()
}

fn until_command_ends(stage: &Stage, name: &str) {
    let shell = Pid::from_raw(stage.read(&format!("{name}.pid")).trim().parse().unwrap()).unwrap();
    wait_for("the command to end", || test_kill_process(shell).is_err().then_some(()));
    assert!(!stage.has(&format!("{name}.ended")));
}

#[test]
fn a_busy_agent_hears_a_message_at_its_next_call_and_only_once() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann"), subagent("sub"), teammate("idle")])],
        "ann": [calls([held_command("ann")]), calls([held_command("later")]), says("Ann is done.")],
        "sub": [{ "gate": "sub", "text": "No more calls." }],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_file("ann.began");
    stage.until_state("idle", "idle");
    crew.press(TOGGLE).press("Mmind the time zone").press(ENTER).press("4").see("◌ queued");
    stage.hear("idle", "mind the time zone");
    stage.hear("lead", "mind the time zone");

    stage.write("ann.go", "");
    stage.until_file("later.began");
    assert_eq!(stage.model.times_heard("ann", "Message from the user"), 1);
    stage.write("later.go", "");
    stage.model.open("sub");
    stage.hear("lead", "Ann is done.");
    let all = ["user lead delivered", "user ann delivered", "user sub delivered", "user idle delivered"];
    let status = stage.until("all four", |status| deliveries(status) == all && agent(status, "sub")["state"] == "done");
    assert_eq!(status["messages"].as_array().unwrap().len(), 4);
    assert_eq!(
        ["lead", "ann", "sub", "idle"].map(|role| stage.model.times_heard(role, "mind the time zone")
            - stage.model.times_heard(role, "myself: mind the time zone")),
        [1; 4]
    );

    stage.select(&crew, "ann");
    crew.press("w").see("Please wrap up").press(ENTER);
    stage.hear("ann", "Please wrap up");
    stage.until_state("ann", "idle");
    crew.press("xx");
    stage.until_state("ann", "stopped");
    crew.press("m")
        .see("ann has left the team")
        .press("too late")
        .press(ENTER)
        .see("✗ failed: ann has left the team")
        .press("m")
        .see("Message to ann › too late");
}

#[test]
fn stop_ends_a_running_command_and_interrupts_the_lead() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann"), subagent("sub"), teammate("bob")]), { "gate": "never" }, calls([bash("touch restarted")])],
        "ann": [calls([held_command("ann")])],
        "sub": [calls([held_command("sub")])],
        "bob": [calls([held_command("bob")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    ["ann.began", "sub.began", "bob.began"].into_iter().for_each(|file| stage.until_file(file));
    crew.press(TOGGLE);
    stage.select(&crew, "ann");
    crew.press("x").see("Press x again to stop ann").press("x");
    stage.until_state("ann", "stopped");
    until_command_ends(&stage, "ann");

    stage.until_state("lead", "working");
    stage.select(&crew, "sub");
    crew.press("mgo on").press(ENTER).press("XX");
    stage.until("everyone to stop", |status| {
        pick(&status["agents"], "state") == ["idle", "stopped", "stopped", "stopped"]
    });
    ["sub", "bob"].into_iter().for_each(|name| until_command_ends(&stage, name));
    wait_for("the lead's next call to be refused", || {
        stage.journal().contains("The user stopped this agent").then_some(())
    });
    assert!(!stage.has("restarted"));
    // The lead was stopped before it could be told of the teammate's stop.
    assert!(deliveries(&stage.status()).contains(&"user sub failed".into()));
}

#[test]
fn a_stop_reaches_subagents_and_the_leads_command_and_no_new_agent_undoes_it() {
    let again = json!(["Agent", { "name": "ann", "description": "again", "prompt": "ROLE=again Go on." }]);
    let mut in_background = held_command("left");
    in_background[1]["run_in_background"] = true.into();
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann")]), on("stopped ann", [again]), calls([held_command("lead")])],
        "ann": [calls([subagent("early")]), after("go", [subagent("sub")])],
        "early": [calls([in_background]), says("It runs.")],
        "sub": [calls([held_command("sub")])],
    }));
    stage.crew_says(&["--detach", "start", "--permission-mode=manual", "--allowedTools=Bash"]);
    stage.until_file("left.began");
    stage.hear("ann", "It runs.");
    stage.model.open("go");
    stage.until_file("sub.began");
    stage.crew_says(&["ctl", "stop", "ann"]);
    until_command_ends(&stage, "left");
    until_command_ends(&stage, "sub");
    stage.hear("lead", "no agent may be started in its place");
    stage.until_file("lead.began");
    stage.crew_says(&["ctl", "stop", "--all"]);
    until_command_ends(&stage, "lead");
    let rest = ["lead idle", "ann stopped", "early done", "sub stopped"];
    stage.until("rest", |status| pick(&status["agents"], "name state") == rest);
}

#[test]
fn pause_holds_the_next_call_and_a_message_refuses_it() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann"), subagent("sub"), teammate("bob")])],
        "ann": [after("go", [bash("touch objected"), bash("touch same-batch")]), calls([bash("touch instead")])],
        "sub": [after("go", [bash("touch resumed")])],
        "bob": [after("go", [bash("touch stopped")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_state("lead", "waiting");
    crew.press(TOGGLE).press("P").see("all paused");
    stage.model.open("go");
    stage.until("all to be held", |status| pick(&status["agents"], "state")[1..] == ["paused"; 3]);

    stage.select(&crew, "bob");
    crew.press("xx");
    stage.until_state("bob", "stopped");
    stage.select(&crew, "sub");
    crew.press("p");
    stage.until_file("resumed");

    stage.select(&crew, "ann");
    crew.press("mnot that file").press(ENTER);
    stage.hear("ann", "not that file");
    crew.see("Bash touch instead");
    stage.until_state("ann", "paused");
    assert!(!stage.has("instead"));
    crew.press("P");
    stage.until_file("instead");
    assert_eq!(["objected", "same-batch", "stopped"].map(|file| stage.has(file)), [false; 3]);
    assert_eq!(stage.model.times_heard("ann", "not that file"), 1);
}

#[test]
fn an_objection_during_a_command_refuses_the_rest_of_its_batch() {
    let stage = Stage::new(json!({ "lead": [on("start", [held_command("tests"), bash("touch pushed")])] }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_file("tests.began");
    crew.press(TOGGLE).press("pmdo not push").press(ENTER);
    stage.until("it to be queued", |status| deliveries(status) == ["user lead queued"]);
    stage.write("tests.go", "");
    stage.hear("lead", "This call did not run");
    assert_eq!((stage.has("pushed"), stage.model.times_heard("lead", "do not push")), (false, 1));
}

#[test]
fn a_message_during_a_pause_refuses_the_next_call_although_it_comes_after_resuming() {
    let stage = Stage::new(json!({ "lead": [{ "when": "start", "gate": "go", "tools": [bash("touch pushed")] }] }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.hear("lead", "start");
    crew.press(TOGGLE).press("pmdo not push").press(ENTER).see("pausing…").press("p").see_no("pausing…");
    stage.model.open("go");
    stage.hear("lead", "This call did not run");
    assert_eq!((stage.has("pushed"), stage.model.times_heard("lead", "do not push")), (false, 1));
}

#[test]
fn a_budget_warns_then_holds_the_team_until_it_is_raised_or_stopped() {
    // Opus bills $20 for a million output tokens.
    let costing =
        |dollars: f64, tool: Value| json!({ "usage": [0, (dollars * 50_000.0) as u64, 0, 0], "tools": [tool] });
    let stage = Stage::new(json!({ "lead": [
        on("start", [bash("true")]), costing(0.85, held_command("first")), costing(0.2, held_command("over")),
        calls([bash("touch second")]), json!({ "usage": [0, 100_000, 0, 0], "text": "Dear." }), on("go on", [bash("touch third")]),
    ] }));
    let crew = stage.start(&["--budget", "1", "--allowedTools", "Bash"]);
    crew.say("start").see("80% of the budget is spent");
    stage.write("first.go", "");
    crew.see("! lead and its team have spent $1.0");
    stage.write("over.go", "");
    assert_eq!(pick(&stage.until_state("lead", "needs_you")["escalations"], "kind"), ["rule"]);
    wait_for("a call to be held", || stage.journal().contains(r#""held":true"#).then_some(()));
    assert!(!stage.has("second"));

    crew.press(TOGGLE).answer("Raise the budget", "1").see("New budget in dollars").press("\x152").press(ENTER);
    stage.until_file("second");
    crew.see("the budget is $2.00").press(TOGGLE).answer("the budget is $2.00", "2");
    stage.until_state("lead", "idle");
    // Going on after a stop is held, and asks again.
    crew.say("go on")
        .see("Bash touch third")
        .see("! lead and its team have spent $3.")
        .press(TOGGLE)
        .answer("Raise the budget", "2");
    stage.until_state("lead", "idle");
    assert!(!stage.has("third"));
}

#[test]
fn a_retry_shows_on_the_agents_row() {
    let stage = Stage::new(json!({ "lead": [{ "status": 500 }] }));
    stage.start(&[]).say("start").see("retrying the model, attempt");
}

#[test]
fn an_old_client_gets_messages_by_hook_and_mailbox_and_stops_at_its_next_call() {
    let ann = json!(["Agent", { "name": "ann", "team_name": "shop", "subagent_type": "general-purpose", "description": "work", "prompt": "ROLE=ann Work." }]);
    let report = json!(["SendMessage", { "type": "message", "recipient": "team-lead", "summary": "ready", "content": "It is ready." }]);
    let script = json!({
        "lead": [on("start", [json!(["TeamCreate", { "team_name": "shop" }])]), calls([create_task("Listed"), ann])],
        "ann": [
            calls([bash("touch asked")]), after("busy", [read("README.md")]), calls([report]), says("Waiting."),
            { "when": "by mailbox", "gate": "stop", "tools": [read("README.md")] }, says("Went on."),
        ],
    });
    let stage = Stage::with(OLDEST, "shop", script);
    let crew = stage.start(&[]);
    crew.see("No bridge: a stop waits for the agent's next tool call").say("start");
    crew.see("! ann asks to run touch asked (in the pane)")
        .press(TOGGLE)
        .answer("Only Claude Code's own dialog", ENTER)
        .see_no("╭ ! ")
        .accept_dialog();
    stage.until_file("asked");

    stage.until_state("ann", "working");
    wait_for("the next request", || (stage.model.inputs("ann").len() == 2).then_some(()));
    crew.press(TOGGLE);
    stage.select(&crew, "ann");
    crew.press("mby hook").press(ENTER);
    stage.until("it to be queued", |status| deliveries(status) == ["user ann queued"]);
    stage.model.open("busy");
    stage.until_state("ann", "idle");
    assert!(stage.model.inputs("ann")[2].contains("by hook"));

    crew.press("mby mailbox").press(ENTER);
    stage.hear("ann", "by mailbox");
    crew.press("xx").see("ann stops at its next tool call");
    stage.model.open("stop");
    let status = stage.until("the stop", |status| {
        agent(status, "ann")["state"] == "stopped" && deliveries(status) == ["user ann delivered"; 2]
    });
    assert_eq!(pick(&status["agents"], "name kind"), ["lead lead", "ann teammate"]);
    assert_eq!(pick(&status["tasks"], "subject"), ["Listed"]);
    assert_eq!(pick(&status["messages"], "text"), ["by hook", "It is ready.", "by mailbox"]);
    assert!(
        !String::from_utf8_lossy(&stage.crew(&["report"]).stdout).contains("Went on.")
            && stage.model.times_heard("ann", "by hook") == 1
    );
    assert!(
        String::from_utf8_lossy(&stage.crew(&["check"]).stdout)
            .contains("limited  Bridge       needs Claude Code 2.1.290")
    );
}

#[test]
fn without_the_bridge_a_subagent_is_reached_at_its_turns_end_and_stopped_at_its_next_call() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("sub")])],
        "sub": [{ "gate": "end", "text": "Finished." }, { "when": "one more thing", "gate": "stop", "tools": [bash("touch never")] }],
    }));
    stage.configure("bridge = false");
    let crew = stage.start(&UNASKED);
    crew.see("No bridge").say("start").press(TOGGLE);
    stage.select(&crew, "sub");
    crew.press("mone more thing").press(ENTER);
    stage.until("it to be queued", |status| deliveries(status) == ["user sub queued"]);
    stage.model.open("end");
    stage.hear("sub", "one more thing");
    crew.press("xx").see("stopping…");
    stage.model.open("stop");
    stage.until_state("sub", "stopped");
    stage.hear("lead", "<task-notification>");
    assert!(!stage.has("never"));
}

#[test]
fn with_hooks_off_files_still_tell_the_story() {
    let mut script = crate::story::date_filter();
    script["frontend"].as_array_mut().unwrap().push(json!({ "when": "by mailbox", "text": "Heard." }));
    let stage = Stage::new(script);
    stage.write_home(".claude/settings.json", r#"{ "disableAllHooks": true }"#);
    let crew = stage.start(&[]);
    crew.see("No hooks")
        .say("add a date filter")
        .see("! dev-backend asks to run touch orders.py (in the pane)")
        .accept_dialog();
    crew.see("T1 FAIL").press(TOGGLE);
    stage.select(&crew, "dev-frontend");
    crew.press("mby mailbox").press(ENTER);
    let status = stage.until("delivery", |status| {
        deliveries(status) == ["user dev-frontend delivered"]
            && pick(&status["agents"], "state") == ["idle", "idle", "idle", "done"]
    });
    assert_eq!(pick(&status["tasks"], "owner"), ["dev-backend", "dev-frontend"]);
    assert_eq!(pick(&status["messages"], "text"), ["T1 is ready for QA.", "by mailbox"]);
    assert!(
        String::from_utf8_lossy(&stage.crew(&["check"]).stdout)
            .contains("limited  Hooks        turned off by disableAllHooks")
    );
}

#[test]
fn a_teammate_in_a_pane_of_its_own_has_state_tokens_and_a_way_to_its_request() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann")])],
        "ann": [calls([bash("touch asked")]), calls([send("team-lead", "From my pane.")])],
    }));
    // tmux ends with its only client, and that with the terminal.
    let line = format!("{CREW} --permission-mode manual --teammate-mode tmux");
    let socket = stage.bin().join("tmux.socket");
    let tmux = [
        "-u",
        "-f",
        "/dev/null",
        "-S",
        socket.to_str().unwrap(),
        "new-session",
        &line,
        ";",
        "set",
        "destroy-unattached",
        "on",
    ];
    let crew = stage.open(on_path("tmux"), &tmux);
    crew.say("start");
    let asks =
        |status: &Value| pick(&status["escalations"], "agent summary") == ["ann asks to run touch asked (in the pane)"];
    stage.until("the request", asks);
    crew.accept_dialog();
    stage.hear("lead", "From my pane.");
    let status = stage.until("its tokens", |status| {
        agent(status, "ann")["state"] == "idle" && agent(status, "ann")["tokens"]["output"].as_u64() >= Some(150)
    });
    assert_eq!(pick(&status["agents"], "name kind"), ["lead lead", "ann teammate"]);
    assert_eq!(pick(&status["messages"], "from text").iter().filter(|line| *line == "ann From my pane.").count(), 1);
}
