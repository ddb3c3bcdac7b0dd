//! Which of crew's abilities work with a given version of Claude Code. `tests/run --client VERSION` runs this.

use serde_json::{Value, json};

use crate::stage::script::*;
use crate::stage::terminal::{TOGGLE, Terminal};
use crate::stage::{Stage, agent, clients, pick};

/// Starts a lead that makes these calls, one after the other.
fn start(calls_of_lead: &[Value], others: Value) -> (Stage, Terminal) {
    let version = std::env::var("CREW_TEST_CLIENT").unwrap_or(clients::CURRENT.into());
    let mut stage = Stage::with(&version, "shop", others);
    stage.terminal.size = (150, 50);
    let mut steps: Vec<Value> = calls_of_lead.iter().map(|call| calls([call.clone()])).collect();
    steps.push(says("that is all"));
    steps[0]["when"] = json!("start");
    stage.script(json!({ "lead": steps }));
    let crew = stage.start(&["--allowedTools", "Bash"]);
    crew.say("start");
    (stage, crew)
}

fn dev(kind: &str) -> Value {
    specialist("dev", kind, "dev", "Work.")
}

fn pane() {
    let (stage, crew) = start(&[], json!({}));
    crew.see("that is all");
    stage.until_state("lead", "idle");
}

fn subagents() {
    let (stage, _crew) = start(&[dev("general-purpose")], json!({}));
    assert!(agent(&stage.until_state("dev", "done"), "dev")["tokens"]["input"].as_u64() > Some(0));
}

fn teammates() {
    // Newer clients have no such tool, and need none.
    let team = json!(["TeamCreate", { "team_name": "shop" }]);
    let mut ann = specialist("ann", "general-purpose", "work", "Work.");
    (ann[1]["name"], ann[1]["team_name"]) = (json!("ann"), json!("shop"));
    let (stage, _crew) = start(&[team, ann], json!({}));
    stage.until_state("ann", "idle");
    stage.crew_says(&["ctl", "send", "ann", "are you there"]);
    stage.hear("ann", "are you there");
}

fn approvals() {
    let (stage, crew) = start(&[dev("general-purpose")], json!({ "dev": [calls([write("made.txt", "x")])] }));
    crew.see("! dev asks").press(TOGGLE).answer("made.txt", "y");
    stage.until_file("made.txt");
}

fn pausing() {
    let (stage, _crew) = start(&[held_command("first"), bash("touch second")], json!({}));
    stage.until_file("first.began");
    stage.crew_says(&["ctl", "pause"]);
    stage.write("first.go", "");
    stage.until_state("lead", "paused");
    assert!(!stage.has("second"));
    stage.crew_says(&["ctl", "resume"]);
    stage.until_file("second");
}

fn stopping() {
    let (stage, _crew) = start(&[dev("general-purpose")], json!({ "dev": [calls([held_command("dev")])] }));
    stage.until_file("dev.began");
    stage.crew(&["ctl", "stop", "dev"]);
    stage.until_state("dev", "stopped");
}

fn verdicts() {
    let (stage, _crew) = start(&[dev("crew:qa")], json!({ "dev": [calls([bash("true")]), says(&pass("T1", "true"))] }));
    stage.until("a verdict", |status| pick(&status["evidence"], "subject") == ["T1"]);
}

fn report_tool() {
    let criteria = json!([{ "criterion": "it works", "met": true, "observed": "it ran" }]);
    let report = json!(["mcp__crew__report", { "task": "T1", "verdict": "PASS", "criteria": criteria }]);
    let (stage, _crew) = start(&[dev("crew:qa")], json!({ "dev": [calls([bash("true")]), calls([report])] }));
    stage.until("a verdict", |status| pick(&status["evidence"], "subject") == ["T1"]);
}

fn changes() {
    let (stage, crew) = start(&[bash("echo total > a.txt")], json!({}));
    crew.see("that is all").press(TOGGLE).press("6").see("a.txt");
    assert!(stage.crew_says(&["diff", "lead"]).contains("+total"));
}

fn watchdog() {
    let (stage, _crew) =
        start(&["false"; 4].map(bash).into_iter().chain([held_command("last")]).collect::<Vec<_>>(), json!({}));
    crate::stage::wait_for("a loop", || stage.journal().contains("is in a loop").then_some(()));
}

#[test]
#[ignore = "tries the version that CREW_TEST_CLIENT names"]
fn list() {
    let abilities: [(&str, fn()); 10] = [
        ("Hosting the lead", pane),
        ("Following subagents and their tokens", subagents),
        ("Following and messaging teammates", teammates),
        ("Approving from the queue", approvals),
        ("Pausing", pausing),
        ("Stopping a running command", stopping),
        ("Reading verdicts in prose", verdicts),
        ("Taking verdicts through a tool", report_tool),
        ("Telling who changed what", changes),
        ("Noticing a loop", watchdog),
    ];
    let works = abilities.map(|(name, ability)| {
        let works = std::thread::spawn(ability).join().is_ok();
        println!("\n{} {name}", if works { "works:" } else { "FAILS:" });
        works
    });
    assert!(works.iter().all(|works| *works));
}
