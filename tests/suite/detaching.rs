//! A run and the terminals that come and go.

use alacritty_terminal::term::TermMode;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::stage::rows::command_hook;
use crate::stage::script::*;
use crate::stage::stand_in::decision;
use crate::stage::terminal::{ENTER, ESC, Kind, TOGGLE};
use crate::stage::{CREW, Stage, pick};

fn runs(stage: &Stage, fields: &str) -> Vec<String> {
    pick(&serde_json::from_str::<Value>(&stage.crew_says(&["runs", "--json"])).unwrap()["runs"], fields)
}

#[test]
fn a_team_survives_its_terminal_and_is_finished_from_another() {
    let mut stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann"), teammate("bob")])],
        "ann": [calls([bash("touch asked")]), says("Ann is done.")],
        "bob": [after("gone", [read("README.md")]), says("Bob is done.")],
    }));
    stage.configure("[notify]\ncommand = 'cat >> alerts'");
    let mut first = stage.start(&[]);
    first.say("start").see("! ann asks to run touch asked");
    stage.until_state("lead", "waiting");
    first.press("half a draft").see("❯\u{a0}half a draft");
    first.close();
    assert_eq!(first.exit_code(), Some(129));

    stage.model.open("gone");
    assert_eq!(stage.until_state("bob", "paused")["attached"], false);
    stage.until_read("alerts", |alerts| alerts.contains(r#""kind":"hangup""#));
    assert_eq!(runs(&stage, "live attached waiting"), ["true false 1"]);

    stage.terminal = Kind { size: (100, 30), kitty_keyboard: false, background: [0xff; 3] };
    let second = stage.open(CREW, &["open"]);
    second.see("so every agent is paused").press(ENTER).see("❯\u{a0}half a draft");
    second.press(TOGGLE).answer("$ touch asked", "y");
    stage.until_file("asked");
    stage.hear("lead", "Ann is done.");
    stage.hear("lead", "Bob is done.");
    second.see_no("╭ ! ").press(" and more").see("❯\u{a0}half a draft and more");
}

#[test]
fn detaching_keeps_the_scrollback_and_a_second_open_takes_over() {
    let stage = Stage::without_claude("shop");
    let (mut first, claude) = stage.start_stand_in(CREW);
    first.press("seq -f 'line %g.' 200").press(ENTER).see("line 200.");
    claude.acknowledged(&command_hook("PreToolUse", "ann", "c1", "make"));
    first.see("Bash make").press(TOGGLE).press("q").see("d detaches").press("d");
    assert_eq!((first.exit_code(), first.modes()), (Some(0), TermMode::default()));
    let id = runs(&stage, "id").remove(0);
    first.see(&format!("Come back with: crew open {id}"));
    claude.acknowledged(&command_hook("PreToolUse", "ann", "c2", "make all"));

    let mut second = stage.open(CREW, &["open", &id]);
    second.see("line 200.").press(TOGGLE).press("\x1b[5~".repeat(5)).see("line 1.");
    let mut third = stage.open(CREW, &["open"]);
    third.see("Bash make all");
    assert_eq!((second.exit_code(), second.modes()), (Some(0), TermMode::default()));
    second.see("opened in another terminal");

    third.press("exit 7").press(ENTER);
    assert_eq!((third.exit_code(), runs(&stage, "live")), (Some(7), vec!["false".into()]));
    stage.crew_refuses(&["open", &id], "has ended");
}

#[test]
fn the_setting_says_what_a_hang_up_does_to_work_in_progress() {
    for (setting, is_live, is_held) in [("pause", true, true), ("continue", true, false), ("end", false, false)] {
        let stage = Stage::without_claude("shop");
        stage.configure(&format!("hangup = '{setting}'"));
        let (mut crew, claude) = stage.start_stand_in(CREW);
        claude.acknowledged(&command_hook("PreToolUse", "ann", "c1", "make"));
        crew.close();
        assert_eq!(crew.exit_code(), Some(129));
        stage.until(setting, |status| status["live"] == is_live && status["attached"] == false);

        let call = claude.start_hook(&command_hook("PreToolUse", "ann", "c2", "make"));
        if is_held {
            stage.until_state("ann", "paused");
            let back = stage.open(CREW, &["open"]);
            back.see("stay paused").press(ESC).see("Paused since the terminal closed").press(TOGGLE).press("P");
            stage.until_state("ann", "working");
        }
        assert_eq!(decision(call), "");
    }
}

#[test]
fn a_new_run_mentions_a_detached_one_and_its_agents_mean_their_own() {
    let stage = Stage::without_claude("shop");
    let (older, _) = stage.start_stand_in_detached();
    let (newer, _) = stage.start_stand_in(CREW);
    newer.see(&format!("This project has a detached run: crew open {older}"));
    stage.crew_refuses(&["ctl", "pause"], "2 live runs");

    let back = stage.open(CREW, &["open", &older]);
    back.see("ready for commands").press("crew status").press(ENTER).see(&format!("Run {older}, live"));
}

#[test]
fn a_run_that_is_left_idle_ends() {
    let stage = Stage::without_claude("shop");
    stage.configure("[runs]\nidle_hours = 0.0002");
    let (crew, _) = stage.start_stand_in(CREW);
    crew.press(TOGGLE).press("d").see("Come back with");
    stage.until("the run to end", |status| status["live"] == false);
}

#[test]
fn a_server_that_dies_leaves_a_working_terminal_and_says_so() {
    let stage = Stage::without_claude("shop");
    let (mut crew, _) = stage.start_stand_in(CREW);
    kill_process(stage.server(), Signal::KILL).unwrap();
    assert_eq!((crew.exit_code(), crew.modes()), (Some(1), TermMode::default()));
    crew.see("crew's server has died");
}

#[test]
fn a_wedged_server_is_listed_and_can_be_ended() {
    let stage = Stage::without_claude("shop");
    stage.start_stand_in_detached();
    kill_process(stage.server(), Signal::STOP).unwrap();
    assert_eq!(runs(&stage, "live answering"), ["true false"]);
    assert_eq!(stage.crew_says(&["ctl", "end"]), "Ended 1 run.");
    stage.until("the run to end", |status| status["live"] == false);
}

#[test]
fn a_run_can_be_opened_after_the_crew_that_started_it_was_removed() {
    let stage = Stage::without_claude("shop");
    let old = stage.bin().join("old-crew");
    assert!(stage.command("cp").arg(CREW).arg(&old).status().unwrap().success());
    let (mut crew, claude) = stage.start_stand_in(&old);
    crew.press(TOGGLE).press("d");
    assert_eq!(crew.exit_code(), Some(0));
    std::fs::remove_file(old).unwrap();

    let request = claude.start_hook(&command_hook("PermissionRequest", "ann", "c1", "make"));
    let back = stage.open(CREW, &["open"]);
    back.see("! ann asks to run make").press(TOGGLE).answer("$ make", "y");
    assert!(decision(request).contains(r#""behavior":"allow""#));
}

#[test]
fn a_run_that_began_without_an_ssh_agent_gets_the_one_that_is_attached_later() {
    let mut stage = Stage::without_claude("shop");
    let lead = r#"echo ready; read line; readlink "$SSH_AUTH_SOCK" > agent; read line"#;
    stage.install("claude", &format!("[ \"$1\" = --version ] && echo 2.1.358 && exit; {lead}"));
    stage.crew_says(&["--detach"]);
    stage.environment.insert("SSH_AUTH_SOCK", "/later/agent".into());
    let crew = stage.open(CREW, &["open"]);
    crew.see("ready").press(ENTER);
    stage.until_read("agent", |agent| agent == "/later/agent\n");
    let log = std::fs::read_to_string(stage.store().runs()[0].folder().join("crew.log")).unwrap();
    assert!(log.contains("launching claude=2.1.358"), "{log}");
}

#[test]
fn a_run_outlives_whatever_kills_the_crew_that_shows_it() {
    let stage = Stage::without_claude("shop");
    stage.start_stand_in_detached();
    for signal in [Signal::KILL, Signal::TERM, Signal::HUP] {
        let mut viewer = stage.open(CREW, &["open"]);
        viewer.see("ready for commands").signal(signal);
        viewer.exit_code();
        assert_eq!(stage.until("it to be detached", |status| status["attached"] == false)["live"], true);
        assert_eq!(runs(&stage, "answering"), ["true"]);
    }
}
