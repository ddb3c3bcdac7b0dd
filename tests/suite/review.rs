//! Reviewing the team's changes, and taking them back.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::stage::rows::{command_hook, hook};
use crate::stage::script::*;
use crate::stage::stand_in::{StandIn, decision};
use crate::stage::terminal::{ENTER, ESC, TOGGLE};
use crate::stage::{CREW, Stage, fixture, pick, wait_for};

const UNASKED: [&str; 4] = ["--allowedTools", "Bash", "Write", "Edit"];
const ORDERS: &str = "def total(prices):\n    return sum(prices)\n\n\ndef count(orders):\n    return len(orders)\n";

/// Runs a command as an agent's call, and waits until crew has seen what it changed.
fn run(stage: &Stage, claude: &StandIn, agent: &str, command: &str) {
    let id = uuid::Uuid::new_v4().to_string();
    assert_eq!(claude.hook(&command_hook("PreToolUse", agent, &id, command)), "");
    stage.shell(command);
    claude.hook(&command_hook("PostToolUse", agent, &id, command));
    claude.hook(&command_hook("PreToolUse", agent, &format!("{id}+"), "true"));
    claude.hook(&command_hook("PostToolUse", agent, &format!("{id}+"), "true"));
}

#[test]
fn a_comment_reaches_the_developer_who_wrote_the_line_and_gets_its_fix() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("dev"), subagent("other")])],
        "dev": [
            calls([bash("sed -i 's/sum(prices)/sum(prices) * 1.2/' orders.py")]),
            says("Built."),
            on("Name the rate", [bash("sed -i 's/1\\.2/TAX/' orders.py")]),
        ],
        "other": [after("other", [bash("sed -i '1i import os' orders.py")])],
    }));
    stage.write("orders.py", ORDERS);
    stage.commit();
    let mut crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_state("dev", "done");
    crew.press(TOGGLE).press("6").see("── dev · hunk 1 of 1").see("sum(prices) * 1.2");
    crew.press("\t\tj")
        .press("cName the rate.\x0aIt will change.")
        .press(ENTER)
        .see("on line 2, for dev")
        .see("│ It will change.");

    stage.model.open("other");
    crew.see("+ import os").see("on line 3, for dev").press("d");
    assert_eq!(crew.exit_code(), Some(0));
    let crew = stage.open(CREW, &["open"]);
    crew.see("❯\u{a0}").press(TOGGLE).press("6").see("S sends 1 comment").press("S").see("Sent 1 comment to dev");
    stage.hear("dev", "1. orders.py:3\n> +    return sum(prices) * 1.2\nName the rate.\nIt will change.");
    crew.see("sum(prices) * TAX")
        .see_no("for dev")
        .press("s")
        .see("since your last review")
        .see("-     return sum(prices) * 1.2");
    assert_eq!(stage.model.times_heard("other", "Name the rate"), 0);

    crew.press("r").see("No change fits").press("s").see("Changes by dev").see("✓ orders.py");
    stage.write("orders.py", stage.read("orders.py") + "# mine\n");
    crew.see_no("✓ orders.py").press("m").see("Message to dev");
}

#[test]
fn an_undo_from_the_view_is_previewed_and_its_agent_and_the_lead_are_told() {
    let stage = Stage::new(json!({
        "lead": [on("start", [teammate("ann")])],
        "ann": [calls([bash("git checkout -- orders.py; echo x > test_x.py")]), after("go", [bash("touch built-on-it")])],
    }));
    stage.write("orders.py", ORDERS);
    stage.commit();
    stage.write("orders.py", format!("{ORDERS}# mine\n"));
    let crew = stage.start(&UNASKED);
    crew.say("start").press(TOGGLE).press("6").see("- # mine").see("! test");
    let index = fs::read(stage.project.join(".git/index")).unwrap();
    crew.press("u").see("4 All of ann's work").press("4").see("test_x.py: removed").see("+ # mine");
    assert!(stage.has("test_x.py"));
    crew.see("y take it back").press("y").see("Took back ann's work");
    assert_eq!((stage.read("orders.py").ends_with("# mine\n"), stage.has("test_x.py")), (true, false));
    assert_eq!(fs::read(stage.project.join(".git/index")).unwrap(), index);

    stage.model.open("go");
    stage.hear("ann", "I have taken back ann's work");
    stage.hear("lead", "- test_x.py: removed");
    assert!(!stage.has("built-on-it"));
    crew.press("u").see("1 Your undo of ann's work").press("1").see("y take it back").press("y");
    stage.until_file("test_x.py");
}

#[test]
fn the_shell_shows_and_takes_back_an_agents_work_during_the_run_and_after_it() {
    let stage = Stage::without_claude("shop");
    stage.shell("seq 20 > a");
    stage.commit();
    let (mut crew, claude) = stage.start_stand_in(CREW);
    run(&stage, &claude, "ann", "sed -i s/^2$/ann/ a; echo new > b");
    run(&stage, &claude, "bob", "sed -i s/^12$/bob/ a");
    stage.shell("echo mine >> a");
    wait_for("the changes", || stage.crew_says(&["diff"]).contains("+bob").then_some(()));
    let of_ann = stage.crew_says(&["diff", "ann"]);
    assert!(of_ann.contains("+ann") && !of_ann.contains("+bob") && !of_ann.contains("+mine"), "{of_ann}");
    stage.shell(&format!("'{CREW}' diff ann | git apply --check -R"));

    assert!(stage.crew_says(&["undo", "ann", "--dry-run"]).contains("-ann") && stage.has("b"));
    stage.crew_says(&["undo", "ann", "b"]);
    assert_eq!((stage.has("b"), stage.read("a").contains("ann")), (false, true));
    stage.crew_refuses(&["undo", "cat"], "there is no agent cat");
    crew.press("exit").press(ENTER);
    crew.exit_code();

    stage.shell("sed -i s/^bob$/over/ a");
    stage.crew_refuses(&["undo", "bob"], "conflict: a:12: changed since by someone else");
    stage.crew_says(&["undo", "ann"]);
    assert_eq!(stage.shell("sed -n '2p; 12p; $p' a"), "2\nover\nmine\n");
    for _ in 0..2 {
        stage.crew_says(&["undo", "--redo"]);
    }
    assert_eq!(stage.shell("sed -n 2p a; cat b"), "ann\nnew\n");
    stage.crew_refuses(&["undo", "--redo"], "no undo to take back");
    assert_eq!(stage.store().runs()[0].objects().metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn what_the_user_edits_while_a_call_is_held_or_asked_about_is_theirs() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = stage.start_stand_in(CREW);
    stage.crew_says(&["ctl", "pause"]);
    let call = |event| command_hook(event, "ann", "c1", "make > made");
    let held = claude.start_hook(&call("PreToolUse"));
    stage.until_state("ann", "paused");
    stage.write("while-held", "SECRET\n");
    stage.crew_says(&["ctl", "resume"]);
    decision(held);
    let request = claude.start_hook(&call("PermissionRequest"));
    crew.see("! ann asks").press(TOGGLE).see("$ make");
    stage.write("while-asked", "SECRET\n");
    crew.answer("$ make", "y");
    decision(request);
    stage.write("made", "by make\n");
    claude.hook(&call("PostToolUse"));
    crew.see_no("╭ ! ")
        .press(TOGGLE)
        .press("6")
        .see("ann           made")
        .see("someone else  while-held")
        .see("someone else  while-asked");
    assert_eq!(stage.shell("grep -rl SECRET ../home/.local || true"), "");
}

#[test]
fn what_is_saved_during_a_command_stays_until_the_user_takes_it_in_and_a_kill_loses_nothing() {
    let stage = Stage::without_claude("shop");
    stage.shell("echo 1 > a; echo mine > notes; echo mine > draft");
    let (crew, claude) = stage.start_stand_in(CREW);
    let call = |event, id, command| claude.hook(&command_hook(event, "ann", id, command));
    call("PreToolUse", "c1", "echo 2 > a; pytest");
    stage.shell("echo 2 > a; echo saved > design");
    call("PostToolUse", "c1", "echo 2 > a; pytest");
    crew.press(TOGGLE).press("6").see("can't tell  design").press("u").see("4 All of ann's work").press("4");
    crew.see("1 stays  design: ann or someone else changed it").press("1").see("1 goes").see("- saved");
    crew.press("1").see("1 stays").see("y take it back").press("y").see("Took back ann's work");
    assert_eq!([stage.read("a"), stage.read("design")], ["1\n", "saved\n"]);

    claude.hook(&command_hook("PreToolUse", "bob", "c2", "rm notes; ./clean"));
    stage.shell("rm notes");
    wait_for("the deletion", || stage.journal().contains(r#""path":"notes""#).then_some(()));
    kill_process(stage.server(), Signal::KILL).unwrap();
    wait_for("the end", || (!stage.store().runs()[0].is_live()).then_some(()));
    stage.shell("rm draft");
    stage.crew_says(&["undo", "bob"]);
    assert_eq!((stage.has("notes"), stage.has("draft")), (true, false));
    stage.crew_refuses(&["undo", "bob"], "in doubt, so it stays: draft");
    stage.crew_says(&["undo", "bob", "draft"]);
    assert_eq!(stage.read("draft"), "mine\n");
}

#[test]
fn a_pass_is_not_trusted_while_git_fails() {
    let stage = Stage::without_claude("shop");
    let (_crew, claude) = stage.start_stand_in(CREW);
    run(&stage, &claude, "qa", "ls");
    claude.hook(&hook(
        "SubagentStop",
        json!({ "agent_id": "qa", "agent_type": "qa", "last_assistant_message": pass("T1", "ls") }),
    ));
    stage.until("the pass", |status| pick(&status["evidence"], "verdict") == ["pass"]);
    stage.shell("mv .git/HEAD ../HEAD; echo x > new.py");
    stage.until("the fault", |status| {
        pick(&status["evidence"], "stale") == ["null"] && status["problems"][0].is_object()
    });
    stage.crew_refuses(&["evidence", "--check"], "crew can't tell what has changed");
    stage.shell("mv ../HEAD .git/HEAD; chmod +x README.md");
    stage.until("the change", |status| {
        pick(&status["evidence"], "stale") == ["true"] && status["problems"] == json!([])
    });
}

#[test]
fn a_diff_is_searched_and_its_line_is_opened_in_the_editor() {
    let mut stage = Stage::without_claude("shop");
    stage.shell("seq 300 > 'a $b'");
    stage.commit();
    stage.install("edit", r#"echo "editing $*"; read words"#);
    stage.environment.insert("EDITOR", "edit --wait".into());
    let (crew, claude) = stage.start_stand_in(CREW);
    run(&stage, &claude, "ann", "sed -i 's/0$/0 changed/' a*");
    crew.press(TOGGLE).press("6").see("hunk 1 of 30").press("]]]]]]]]").see("hunk 9 of 30");
    crew.press("/250 ch").press(ENTER).see("Match 1 of 1").see("hunk 25 of 30").press("o");
    crew.see(&format!("editing --wait +250 {}/a $b", stage.project.display())).press(ENTER).see("hunk 25 of 30");
    crew.press(ESC).press("]]]]]").see("hunk 30 of 30");

    let mut replay = stage.open(CREW, &["replay"]);
    replay.see("crew").press("6").see("hunk 1 of 30").press("o").see("editing --wait").press("\x03");
    replay.see("hunk 1 of 30").press("]").see("hunk 2 of 30");
    assert_eq!(replay.quit(), Some(0), "Ctrl+C was the editor's");
}

#[test]
fn without_git_the_view_shows_agents_own_edits_and_says_why_there_is_no_undo() {
    let stage = Stage::new(json!({ "lead": [on("start", [write("a.py", "written\n")])] }));
    stage.shell("rm -rf .git");
    let crew = stage.start(&UNASKED);
    crew.say("start").press(TOGGLE).press("6").see("+ written").see("there is no undo: this run has no snapshots");
    stage.crew_refuses(&["undo", "lead"], "they need a git working tree");
}

#[test]
fn a_resumed_run_copies_nothing_and_keeps_all_when_the_earlier_one_is_removed() {
    let stage = Stage::new(
        json!({ "lead": [on("start", [bash("echo first > a"), bash("cp ../shot.png .team/qa/T1.png")]), says("It is written.")] }),
    );
    stage.write("../shot.png", fs::read(fixture("demo/pictures/before.png")).unwrap());
    stage.write(".team/qa/.keep", "");
    let mut crew = stage.start(&UNASKED);
    crew.say("start").see("It is written.");
    wait_for("the picture", || stage.journal().contains(r#""picture""#).then_some(()));
    stage.until_state("lead", "idle");
    crew.press(TOGGLE);
    crew.quit();
    stage.shell("rm -r .team");

    let mut crew = stage.start(&["--continue"]);
    crew.say("more");
    stage.hear("lead", "more");
    crew.press(TOGGLE);
    crew.quit();
    assert!(!stage.journal().contains("It is written."));
    let [earlier, later] = &stage.store().runs()[..] else { panic!("there are not two runs") };
    stage.crew_says(&["runs", "remove", &earlier.id]);
    assert_eq!(crew::base::files::entries(&later.pictures()).len(), 1);
    assert!(stage.crew_says(&["report"]).contains("> start") && stage.crew_says(&["diff", "lead"]).contains("+first"));
    stage.crew_says(&["undo", "lead"]);
    assert!(!stage.has("a"));
}
