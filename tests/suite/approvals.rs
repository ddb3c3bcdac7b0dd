//! Nothing is approved unseen, and a request shows what is needed to decide it, in auto mode too.

use serde_json::json;

use crate::stage::rows::{command_hook, with};
use crate::stage::script::*;
use crate::stage::stand_in::decision;
use crate::stage::terminal::{ENTER, ESC, TOGGLE};
use crate::stage::{CREW, Stage, pick};

const PAGE_DOWN: &str = "\x1b[6~";

#[test]
fn a_command_can_be_allowed_only_once_all_of_it_has_been_on_the_screen() {
    let command = format!("ls{}touch x", "\n".repeat(71));
    let mut stage = Stage::new(json!({ "lead": [on("start", [subagent("dev")])], "dev": [calls([bash(&command)])] }));
    stage.terminal.size = (120, 24);
    let crew = stage.start(&[]);
    crew.say("start").see("! dev asks").press(TOGGLE).answer("55 more lines to see", "y").see("Not allowed yet");
    crew.answer("$ ls", "G").see("touch x").answer("↑ 55 more lines to see", "y").see("Not allowed yet");
    assert!(!stage.has("x"));

    crew.press("g").see("$ ls");
    for left in ["37 more lines", "19 more lines", "touch x"] {
        crew.press(PAGE_DOWN).see(left);
    }
    crew.answer("touch x", "y");
    stage.until_file("x");
}

#[test]
fn a_window_that_is_too_small_allows_nothing_and_a_long_diff_needs_no_scrolling() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = stage.start_stand_in(CREW);
    let input = json!({ "tool_input": { "dangerouslyDisableSandbox": true } });
    let request = claude.start_hook(&with(command_hook("PermissionRequest", "ann", "c1", "make"), input));
    crew.see("! ann asks").resize((100, 5));
    crew.see("○ lead  ! ann").press(TOGGLE).see("Too small").see("hand over ─").press("y").see("Not allowed yet");
    crew.resize((100, 30));
    crew.see("It runs outside the sandbox").answer("$ make", "y");
    assert!(decision(request).contains("allow"));

    let input = json!({ "tool_name": "Write", "tool_input": { "file_path": "/a", "content": "line\n".repeat(9_000) } });
    let request = claude.start_hook(&with(command_hook("PermissionRequest", "ann", "c2", ""), input));
    crew.see("! ann asks to write").press(TOGGLE).answer("+line", "y");
    assert!(decision(request).contains("allow"));
}

#[test]
fn a_request_says_what_it_is_for_and_what_it_would_destroy() {
    let wipe = json!({ "text": "Let me start afresh.", "tools": [bash("git checkout -- . && git clean -fd && rm -r ~/notes")] });
    let stage = Stage::new(json!({
        "lead": [on("start", [specialist("dev", "general-purpose", "T1 dev", ".team/tasks/T1.md")])],
        "dev": [calls([write("new.py", "dev")]), wipe],
    }));
    stage.write(".team/tasks/T1.md", brief("T1", "Filter orders", "dev", "new.py", "true"));
    stage.commit();
    stage.write("README.md", "my own line\n");
    let crew = stage.start(&["--allowedTools", "Write"]);
    crew.say("start").see("asks to run git checkout").press(TOGGLE);
    crew.see("For: T1 Filter orders").see("Said: Let me start afresh.").see("It deletes outside the project: ");
    crew.see("It discards uncommitted work in README.md (yours), new.py (T1 dev's).");
    assert!(!crew.text().contains("3 Tasks"));

    crew.press(ESC).see("3 Tasks").see("e to answer").press("e").answer("$ git checkout", "nkeep my line\r");
    crew.see_no("╭ ! ").press("!").see("What you have decided").see("denied, saying “keep my line”");
}

#[test]
fn what_auto_mode_refuses_is_shown_as_refused() {
    let refused = |command: &str| json!({ "flag": format!("{command} looks unsafe"), "tools": [bash(command)] });
    let check = |role: &str, id: &str| specialist(role, "crew:qa", id, "Check it.");
    let mut stage = Stage::new(json!({
        "lead": [on("start", [check("one", "T1")]), on("T1: PASS", [check("two", "T2")]), on("T2: PASS", [subagent("dev")])],
        "one": [calls([bash("ls")]), { "flag": "It made that up", "text": pass("T1", "ls") }],
        "two": [calls([bash("sh test.sh")]), refused("sh ../check.sh"), says(&pass("T2", "sh ../check.sh"))],
        "dev": [refused("chmod 1 ../a"), refused("chmod 2 ../a"), refused("chmod 3 ../a")],
    }));
    stage.mode = "auto";
    let crew = stage.start(&[]);
    crew.say("start").see("asks to run chmod").press(TOGGLE).see("Auto mode refused it: chmod").press(ESC);

    let reasons = pick(&stage.status()["evidence"], "reasons");
    assert_eq!(reasons[0], r#"["contradicted: auto mode refused this report: It made that up."]"#);
    assert_eq!(reasons[1], r#"["unbacked: auto mode refused `sh ../check.sh`, so it never ran"]"#);
    stage.crew_refuses(&["evidence", "--check"], "auto mode refused");
    crew.press("j").press(ENTER).see("SubagentHandback");
    assert!(!crew.text().contains("\"success\""));
}
