//! `crew teams`: every live run on one screen.

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{CREW, Stage, wait_for};

/// Makes another project beside the stage's, which Claude Code trusts, and goes there.
fn enter_project(stage: &mut Stage, name: &str) {
    stage.project = stage.project.with_file_name(name);
    std::fs::create_dir_all(&stage.project).unwrap();
    let file = stage.home.join(".claude.json");
    let mut settings: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&file).unwrap_or(b"{}".into())).unwrap();
    settings["projects"][stage.project.to_str().unwrap()] = json!({ "hasTrustDialogAccepted": true });
    std::fs::write(file, settings.to_string()).unwrap();
}

#[test]
fn three_projects_are_answered_from_one_narrow_screen_and_each_answer_reaches_only_its_own_run() {
    let names = ["api", "web", "docs"];
    let mut stage = Stage::new(json!({}));
    for name in names {
        enter_project(&mut stage, name);
        stage.script(json!({ name: [calls([bash(&format!("touch made-by-{name}"))])] }));
    }
    let teams = stage.open(CREW, &["teams"]);
    teams.resize((50, 24));
    teams.see("No run is live.");
    let mut attached = None;
    for (name, waiting) in names.into_iter().zip(["1 needs you", "2 need you", "3 need you"]) {
        stage.project.set_file_name(name);
        let prompt = format!("ROLE={name}");
        if name == "web" {
            attached.insert(stage.start(&[])).say(&prompt);
        } else {
            stage.crew_says(&["--detach", "--permission-mode", "manual", &prompt]);
        }
        teams.see(waiting);
    }
    let has = |name: &str| stage.project.with_file_name(name).join(format!("made-by-{name}")).exists();

    teams.press("e").answer("made-by-api", "y");
    wait_for("api's command", || has("api").then_some(()));
    teams.answer("made-by-web", "n").press("not on a Friday").press(ENTER);
    stage.hear("web", "not on a Friday");
    attached.unwrap().see("ROLE=web").press(TOGGLE).see("Tasks");

    teams.see("made-by-docs");
    assert_eq!(names.map(has), [true, false, false]);
    assert_eq!(names.map(|name| stage.model.times_heard(name, "not on a Friday")), [0, 1, 0]);
    let id = stage.status()["escalations"][0]["id"].as_str().unwrap().to_owned();
    stage.crew_says(&["ctl", "deny", &id]);
    teams.see_no("made-by-docs");
}

#[test]
fn a_run_is_started_messaged_paused_opened_and_ended_from_the_list() {
    let stage = Stage::new(json!({}));
    let teams = stage.open(CREW, &["teams"]);
    teams.see("No run is live.").press("n").see("Start").press(ENTER).see("❯\u{a0}");
    teams.press(TOGGLE).press("d").see("waits for a prompt");
    teams.press("m").press("hello there").press(ENTER);
    stage.hear("lead", "hello there");
    teams.press("p").see("all paused").press(ENTER).see("Tasks");
    stage.crew_says(&["ctl", "resume"]);
    teams.see_no("all paused");
    stage.crew_says(&["ctl", "end"]);
    teams.see("No run is live.");
}

#[test]
fn a_run_that_does_not_answer_is_marked_and_holds_up_no_other() {
    let mut stage = Stage::without_claude("shop");
    stage.start_stand_in_detached();
    let stuck = stage.server();
    enter_project(&mut stage, "blog");
    stage.start_stand_in_detached();
    kill_process(stuck, Signal::STOP).unwrap();
    let teams = stage.open(CREW, &["teams"]);
    teams.see("blog").see("waits for a prompt").see("does not answer");
    kill_process(stuck, Signal::CONT).unwrap();
    teams.see_no("does not answer").press("X").see("again").press("X");
    wait_for("one run to end", || (stage.store().hosted().len() == 1).then_some(()));
}
