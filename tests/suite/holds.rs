//! While an agent is held, none of its calls runs, whatever goes wrong in crew.

use std::fs;
use std::path::PathBuf;

use crew::base::files::entries;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::stage::rows::{command_hook, with};
use crate::stage::script::*;
use crate::stage::stand_in::decision;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{CREW, Stage, pick, wait_for};

const UNASKED: [&str; 2] = ["--allowedTools", "Bash"];

fn delete_run_folder(stage: &Stage) {
    let socket = stage.store().hosted()[0].control().read_link().unwrap();
    fs::rename(socket.parent().unwrap(), stage.home.join("deleted")).unwrap();
    fs::remove_dir_all(stage.home.join("deleted")).unwrap();
}

/// Returns where the plugin was.
fn take_away_cache(stage: &Stage) -> PathBuf {
    let cache = stage.home.join(".cache/crew");
    let plugin = entries(&cache).into_iter().find(|folder| folder.join("plugin").exists()).unwrap().join("plugin");
    fs::rename(cache, stage.home.join("deleted")).unwrap();
    fs::remove_dir_all(stage.home.join("deleted")).unwrap();
    plugin
}

fn until_noted(stage: &Stage, words: &str) {
    let note = stage.store().hosted()[0].holds();
    wait_for("the note of holds", || fs::read_to_string(&note).ok()?.contains(words).then_some(()));
}

#[test]
fn a_pause_and_a_budget_outlast_the_runs_folder() {
    let dear = json!({ "usage": [0, 100_000, 0, 0], "tools": [bash("true")] });
    let steps = [
        on("start", [bash("true")]),
        after("go", [bash("touch one")]),
        dear,
        calls([held_command("over")]),
        calls([bash("touch two")]),
    ];
    let stage = Stage::new(json!({ "lead": steps }));
    let crew = stage.start(&["--budget", "1", "--allowedTools", "Bash"]);
    crew.say("start");
    wait_for("the second step", || (stage.model.inputs("lead").len() == 2).then_some(()));
    crew.press(TOGGLE).press("P").see("all paused");
    delete_run_folder(&stage);
    stage.model.open("go");
    stage.until_state("lead", "paused");
    assert!(!stage.has("one"));

    delete_run_folder(&stage);
    crew.press("P").see("and the budget is $1.00");
    stage.write("over.go", "");
    wait_for("a second hold", || (stage.journal().matches(r#""held":true"#).count() == 2).then_some(()));
    assert_eq!((stage.has("one"), stage.has("two")), (true, false));
    crew.press("!").see("crew has put them back");
}

#[test]
fn a_crew_that_is_stopped_holds_the_paused_agent_and_no_other_though_the_cache_is_deleted() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("ann"), subagent("bob")])],
        "ann": [after("go", [bash("touch ann")])],
        "bob": [after("go", [bash("true")]), calls([bash("touch bob")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_state("ann", "working");
    stage.until_state("bob", "working");
    stage.crew_says(&["ctl", "pause", "ann"]);
    until_noted(&stage, "[\"");
    let server = stage.server();
    kill_process(server, Signal::STOP).unwrap();
    let plugin = take_away_cache(&stage);
    crate::stage::poll(|| plugin.join("hooks/hooks.json").exists().then_some(()));
    stage.model.open("go");
    // Bob has waited out the hook's patience several times by then.
    let has_run = crate::stage::poll(|| stage.has("bob").then(|| stage.has("ann")));
    kill_process(server, Signal::CONT).unwrap();
    assert_eq!(has_run, Some(false));
    stage.until_state("ann", "paused");
    stage.crew_says(&["ctl", "resume", "ann"]);
    stage.until_file("ann");
}

#[test]
fn while_the_plugin_cannot_be_put_back_a_held_call_is_refused() {
    let stage =
        Stage::new(json!({ "lead": [on("start", [bash("true")]), after("go", [bash("touch one")]), says("Done.")] }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    wait_for("the second step", || (stage.model.inputs("lead").len() == 2).then_some(()));
    crew.press(TOGGLE).press("P").see("all paused");
    // A file in the way of the folder, put there in one step.
    let cache = stage.home.join(".cache/crew");
    stage.write_home("obstacle", "");
    renameat_with(CWD, stage.home.join("obstacle"), CWD, &cache, RenameFlags::EXCHANGE).unwrap();
    fs::remove_dir_all(stage.home.join("obstacle")).unwrap();
    stage.model.open("go");
    stage.hear("lead", "Plugin directory does not exist");
    assert!(!stage.has("one"));
    crew.press("!").see("can't be put back");
}

#[test]
fn with_crew_and_its_folder_both_gone_a_held_call_is_still_refused() {
    let stage = Stage::without_claude("shop");
    let (_crew, claude) = stage.start_stand_in(CREW);
    claude.hook(&command_hook("PreToolUse", "ann", "c1", "make"));
    stage.crew_says(&["ctl", "pause", "ann"]);
    until_noted(&stage, "ann");
    kill_process(stage.server(), Signal::KILL).unwrap();
    fs::remove_dir_all(claude.socket.parent().unwrap()).unwrap();
    let [held, free] = ["ann", "bob"].map(|agent| claude.start_hook(&command_hook("PreToolUse", agent, "c2", "make")));
    assert!(decision(held).contains("It did not run") && decision(free).is_empty());
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_in_the_rules_frees_no_held_call_and_holds_no_other() {
    let mut stage = Stage::without_claude("shop");
    stage.environment.insert("CREW_TEST_PANIC_IN", "src/policy/supervisor/gate.rs".into());
    let (crew, claude) = stage.start_stand_in(CREW);
    claude.acknowledged(&command_hook("PreToolUse", "ann", "c1", "make"));
    stage.crew_says(&["ctl", "pause", "ann"]);
    let mut held = claude.start_hook(&command_hook("PreToolUse", "ann", "c2", "make"));
    stage.until_state("ann", "paused");
    claude.acknowledged(&command_hook("PreToolUse", "bob", "c3", "make"));
    assert!(held.try_wait().unwrap().is_none());
    stage.crew_says(&["ctl", "resume", "ann"]);
    assert_eq!(decision(held), "");
    crew.press(TOGGLE).press("!").see("could not be applied: a bug in crew");
}

#[test]
fn after_everyone_is_stopped_a_hand_back_does_not_free_the_lead_and_typing_does() {
    let mut stage = Stage::new(json!({
        "lead": [on("start", [subagent("dev")]), on("Built.", [bash("touch unbidden")]), on("carry on", [bash("touch bidden")])],
        "dev": [{ "gate": "never" }, { "when": "report", "text": "Built." }],
    }));
    stage.mode = "auto";
    let crew = stage.start(&[]);
    crew.say("start");
    stage.hear("dev", "Get to work");
    stage.until_state("lead", "waiting");
    stage.crew_says(&["ctl", "stop", "--all"]);
    stage.until_state("dev", "stopped");
    stage.crew_says(&["ctl", "send", "dev", "report"]);
    stage.hear("lead", "Built.");
    wait_for("the refusal", || stage.journal().contains("The user stopped this agent").then_some(()));
    crew.say("carry on");
    stage.until_file("bidden");
    assert!(!stage.has("unbidden"));
}

#[test]
fn without_the_bridge_the_users_prompt_is_known_by_its_enter() {
    let stage = Stage::new(json!({ "lead": [on("carry on", [bash("touch bidden")])] }));
    stage.configure("bridge = false");
    let crew = stage.start(&UNASKED);
    stage.crew_says(&["ctl", "stop", "--all"]);
    crew.say("carry on");
    stage.until_file("bidden");
}

#[test]
fn a_file_from_the_future_does_not_move_the_teams_clock() {
    let stage = Stage::without_claude("shop");
    stage.write(".team/plan.md", "The plan.");
    let ahead = std::time::SystemTime::now() + std::time::Duration::from_secs(3_600);
    fs::File::open(stage.project.join(".team/plan.md")).unwrap().set_modified(ahead).unwrap();
    let (crew, claude) = stage.start_stand_in(CREW);
    wait_for("the plan", || stage.journal().contains("The plan.").then_some(()));
    let call = |id: &str| -> Value { command_hook("PreToolUse", "ann", id, "make") };
    crew.press(TOGGLE).press("P").see("all paused");
    let held = claude.start_hook(&call("c1"));
    stage.until_state("ann", "paused");
    crew.press("jmnot yet").press(ENTER);
    assert!(decision(held).contains("not yet"));
    crew.press("P").see_no("all paused");
    assert_eq!(claude.hook(&call("c2")), "");
}

#[test]
fn a_rule_outwaits_a_crew_that_is_slow_and_a_dropped_commit_is_reported() {
    let stage = Stage::without_claude("shop");
    stage.write("notes.txt", "mine");
    stage.commit();
    let (_, claude) = stage.start_stand_in_detached();
    let as_qa = json!({ "agent_type": "crew:qa" });
    kill_process(stage.server(), Signal::STOP).unwrap();
    let ruled = claude.start_hook(&with(command_hook("PreToolUse", "qa", "c1", "sudo rm notes.txt"), as_qa));
    // Each of these waits out all the patience that a hook has.
    (2..4).for_each(|nth| assert_eq!(claude.hook(&command_hook("PreToolUse", "ann", &format!("c{nth}"), "ls")), ""));
    kill_process(stage.server(), Signal::CONT).unwrap();
    assert!(decision(ruled).contains("checkers_dont_edit"));

    claude.hook(&command_hook("PreToolUse", "ann", "c4", "sh tidy.sh"));
    stage.shell("git reset -q --hard HEAD~1");
    claude.hook(&command_hook("PostToolUse", "ann", "c4", "sh tidy.sh"));
    stage.until("the problem", |status| pick(&status["problems"], "text").concat().contains("“files” on no branch"));
    let report = stage.crew_says(&["report"]);
    assert!(report.contains("on no branch") && report.contains("refused by the rule"), "{report}");
}
