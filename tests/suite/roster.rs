//! Who is there, and in what state, where Claude Code's files leave that in doubt.

use serde_json::json;

use crate::stage::rows::*;
use crate::stage::script::*;
use crate::stage::terminal::ESC;
use crate::stage::{Stage, clients, pick, wait_for};

#[test]
fn a_subagent_whose_last_row_has_no_stop_reason_is_done_once_the_lead_is_told() {
    let stage = Stage::without_claude("shop");
    let _run = stage.start_stand_in_detached();
    let now = |row| with(row, json!({ "timestamp": chrono::Utc::now() }));
    let saying =
        |id, content| now(with(response(id, 1), json!({ "message": { "content": [content], "stop_reason": null } })));
    let call = json!({ "type": "tool_use", "id": "t1", "name": "Agent", "input": { "description": "scan", "prompt": "scan" } });
    let launched = json!({ "toolUseResult": { "isAsync": true, "status": "async_launched", "agentId": "a1" } });
    append(
        &stage.transcript(),
        lines([now(prompt("go")), saying("m1", call), now(with(result("t1", "launched"), launched))]),
    );
    append(
        &stage.subagent_transcript("a1"),
        lines([now(prompt("scan")), saying("m2", json!({ "type": "text", "text": "Nothing." }))]),
    );
    stage.until_state("scan", "working");
    let notice = |id| {
        now(prompt(&format!(
            "<task-notification>\n<task-id>{id}</task-id>\n<status>completed</status>\n</task-notification>"
        )))
    };
    append(&stage.transcript(), lines([notice("b7"), notice("a1")]));
    assert_eq!(pick(&stage.until_state("scan", "done")["agents"], "name"), ["lead", "scan"]);
}

#[test]
fn a_member_that_only_the_team_s_file_lists_can_be_messaged() {
    let stage = Stage::without_claude("shop");
    let _run = stage.start_stand_in_detached();
    let config = json!({ "leadSessionId": SESSION, "members": [{ "name": "team-lead" }, { "name": "scribe" }] });
    stage.write_home(".claude/teams/shop/config.json", &config.to_string());
    assert_eq!(pick(&stage.until_state("scribe", "idle")["agents"], "name"), ["lead", "scribe"]);
    stage.crew(&["ctl", "send", "scribe", "take notes"]);
    let inbox = stage.home.join(".claude/teams/shop/inboxes/scribe.json");
    wait_for("the mail", || std::fs::read_to_string(&inbox).ok()?.contains("take notes").then_some(()));
}

#[test]
fn an_old_client_s_second_dev_is_one_agent() {
    let dev = |role: &str| json!(["Agent", { "name": "dev", "team_name": "shop", "subagent_type": "general-purpose", "description": role, "prompt": format!("ROLE={role}") }]);
    let script = json!({
        "lead": [on("start", [json!(["TeamCreate", { "team_name": "shop" }])]), calls([dev("one")]), calls([dev("two")])],
        "one": [calls([read("none")]), says("done")],
        "two": [calls([read("none")]), says("done")],
    });
    let stage = Stage::with(clients::OLDEST, "shop", script);
    let crew = stage.start(&[]);
    crew.say("start");
    wait_for("both turns", || (stage.model.inputs("two").len() >= 2).then_some(()));
    stage.until("two idle teammates", |status| {
        pick(&status["agents"], "name state") == ["lead idle", "dev idle", "dev-2 idle"]
    });
}

#[test]
fn an_idle_teammate_can_be_messaged_after_the_lead_was_interrupted() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("dev")]), on("again", [held_command("lead")])],
        "dev": [says("ready")],
    }));
    let crew = stage.start(&["--allowedTools", "Bash"]);
    crew.say("start");
    stage.until_state("dev", "idle");
    assert_eq!(stage.crew(&["ctl", "wait"]).status.code(), Some(0));
    crew.say("again");
    stage.until_file("lead.began");
    crew.press(ESC);
    stage.until_state("lead", "idle");
    stage.crew_says(&["ctl", "send", "dev", "are you there"]);
    stage.hear("dev", "are you there");
}

#[test]
fn status_shows_the_briefs_and_who_has_them() {
    let stage = Stage::new(json!({
        "lead": [
            on("start", [write(".team/tasks/T1.md", &brief("T1", "Totals", "dev-backend", "a.py", "true"))]),
            calls([specialist("dev", "crew:dev-backend", "T1", ".team/tasks/T1.md")]),
        ],
    }));
    let crew = stage.start(&["--allowedTools", "Write"]);
    crew.say("start");
    stage.until("the brief's owner", |status| pick(&status["briefs"], "id title owner") == ["T1 Totals dev-backend"]);
    let text = stage.crew_says(&["status"]);
    assert!(text.lines().any(|line| line.split_whitespace().eq(["briefed", "dev-backend", "T1", "Totals"])), "{text}");
}
