//! Verdicts, and whether they can be trusted.

use serde_json::{Value, json};

use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{Stage, fixture, pick, wait_for};

const UNASKED: [&str; 4] = ["--allowedTools", "Bash", "Write", "Edit"];
const TRUST: &str = "request subject verdict round independent backed stale";

fn until_evidence(stage: &Stage, expected: &[&str]) {
    stage.until(&format!("{expected:#?}"), |status| pick(&status["evidence"], TRUST) == expected);
}

fn check(stage: &Stage, paths: &[&str]) -> (bool, String) {
    let output = stage.crew(&[&["evidence", "--check"], paths].concat());
    (output.status.success(), String::from_utf8(output.stderr).unwrap().trim().into())
}

fn read_files(stage: &Stage, path: &str) -> Vec<String> {
    let output = stage.crew(&["evidence", "--json", path]);
    pick(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["evidence"], "request subject verdict round")
}

#[test]
fn a_fail_a_fix_and_a_pass_that_goes_stale() {
    let (failed, passed) = (fail("T1", "sh test.sh"), pass("T1", "sh test.sh"));
    let stage = Stage::new(json!({
        "lead": [
            on("start", [write(".team/tasks/T1.md", &brief("T1", "Filter", "dev", "orders.py", "sh test.sh")), teammate("dev")]),
            on("built", [teammate("qa")]),
            { "when": "T1: FAIL", "text": failed, "tools": [send("dev", &failed)] },
            on("mended", [send("qa", "Check T1 again.")]),
            { "when": "T1: PASS", "text": passed },
        ],
        "dev": [calls([write("orders.py", "none\n")]), says("built"), on("no date filter", [write("orders.py", "date\n")]), says("mended")],
        "qa": [
            calls([bash("sh test.sh")]), calls([send("team-lead", &failed)]), says(&failed),
            on("again", [bash("cd $PROJECT && sh test.sh 2>&1")]), says(&passed),
        ],
    }));
    stage.write("test.sh", "date +%N > results.xml; grep -q date orders.py && echo 1 test passed");
    stage.commit();
    let mut crew = stage.start(&UNASKED);
    crew.say("start");
    let [failed, fresh, stale] =
        ["1 T1 fail 1 true true true", "1 T1 pass 2 true true false", "1 T1 pass 2 true true true"];
    until_evidence(&stage, &[failed, fresh]);
    crew.see("T1 PASS  checks seen")
        .press(TOGGLE)
        .press("5")
        .see("sh test.sh  exit 0")
        .see("│ 1 test passed")
        .see("1 of 3 fixes used");

    let index = std::fs::read(stage.project.join(".git/index")).unwrap();
    stage.write("README.md", "outside the brief\n");
    crew.press("6").see("someone else  README.md").press("5");
    assert_eq!(check(&stage, &[]), (true, String::new()));
    stage.write("orders.py", "changed by the user\n");
    until_evidence(&stage, &[failed, stale]);
    crew.see("T1 PASS?  stale").see("orders.py changed after the check");
    stage.write("orders.py", "date\n");
    until_evidence(&stage, &[failed, fresh]);

    stage.until_state("lead", "idle");
    crew.quit();
    stage.write("orders.py", "changed once crew had gone\n");
    assert_eq!(
        check(&stage, &[]),
        (false, "crew: not proved: T1 passed, but stale: orders.py changed after the check".into())
    );
    assert_eq!(std::fs::read(stage.project.join(".git/index")).unwrap(), index);
}

#[test]
fn a_pass_is_flagged_for_what_its_author_did_and_did_not_do() {
    let roles = ["idle", "failing", "editor", "blind", "piped", "racing"];
    let stage = Stage::new(json!({
        "lead": [{ "when": "start", "tools": roles.map(subagent) }],
        "idle": [calls([bash("echo sh ok.sh")]), says(&pass("T1", "sh ok.sh"))],
        "failing": [calls([bash("sh bad.sh")]), says(&pass("T2", "sh bad.sh"))],
        "editor": [calls([write("t3.py", "mine")]), calls([bash("sh ok.sh")]), says(&pass("T3", "sh ok.sh"))],
        "blind": [calls([bash("sh ok.sh")]), says(&pass("T4", "sh ok.sh"))],
        "piped": [calls([bash("sh bad.sh 2>&1 | tail -3")]), says(&pass("T5", "sh bad.sh"))],
        "racing": [calls([bash("sh ok.sh")]), { "gate": "changed", "text": pass("T6", "sh ok.sh") }],
    }));
    for nth in 1..=6 {
        let ui = if nth == 4 { "UI URL: http://localhost:3000\n" } else { "" };
        let run = if nth == 2 || nth == 5 { "sh bad.sh" } else { "sh ok.sh" };
        stage.write(
            format!(".team/tasks/T{nth}.md"),
            brief(&format!("T{nth}"), "Work", "dev", &format!("t{nth}.py"), run) + ui,
        );
    }
    stage.write("ok.sh", "true");
    stage.write("bad.sh", "echo trouble; exit 3");
    stage.commit();
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until("five verdicts", |status| {
        pick(&status["evidence"], "subject").len() == 5 && stage.model.inputs("racing").len() == 2
    });
    stage.write("t6.py", "changed under the check");
    stage.model.open("changed");

    let expected = [
        "T1 true false [\"unbacked: `sh ok.sh` never ran in this round\"]",
        "T2 true false [\"unbacked: `sh bad.sh` failed\"]",
        "T3 false true [\"not independent: editor edited t3.py\",\"stale: t3.py changed during the check\"]",
        "T4 true false [\"unbacked: it is UI work, and this round took no screenshot\"]",
        "T5 true true [\"`sh bad.sh` ran, but a pipe or a later command hides its status\"]",
        "T6 true true [\"stale: t6.py changed during the check\"]",
    ];
    stage.until("every flag", |status| {
        let mut flagged = pick(&status["evidence"], "subject independent backed reasons");
        flagged.sort();
        flagged == expected
    });
}

#[test]
fn a_reused_task_id_inherits_nothing() {
    let briefing = |title: &str| write(".team/tasks/T1.md", &brief("T1", title, "dev", "a.py", "true"));
    let stage = Stage::new(json!({
        "lead": [on("morning", [briefing("Filter"), subagent("first")]), on("afternoon", [briefing("Export")]), on("check", [subagent("second")])],
        "first": [calls([bash("true")]), says(&pass("T1", "true"))],
        "second": [calls([write("qa/T1.md", &fail("T1", "true"))]), says(&fail("T1", "true"))],
    }));
    stage.configure("reports = ['qa/*.md']");
    stage.write("qa/yesterday.md", "T1: PASS");
    let crew = stage.start(&UNASKED);
    crew.say("morning");
    stage.hear("lead", "T1: PASS");
    stage.until_state("lead", "idle");
    crew.say("afternoon").see("T1 unchecked");
    assert_eq!(check(&stage, &[]), (false, "crew: not proved: the latest request has no verdict".into()));
    stage.until_state("lead", "idle");
    crew.say("check");
    let status = stage.until_state("second", "done");
    assert_eq!(
        pick(&status["evidence"], "request subject verdict round by"),
        ["1 T1 pass 1 first", "2 T1 fail 1 second"]
    );
}

#[test]
fn changes_show_by_agent_with_worktrees_commands_and_clashes() {
    let mut isolated = subagent("apart");
    isolated[1]["isolation"] = json!("worktree");
    let stage = Stage::new(json!({
        "lead": [on("start", [isolated]), on("finished", [subagent("first"), subagent("second")])],
        "apart": [calls([bash("echo by a command >> README.md")])],
        "first": [calls([write("shared.py", "first\n")]), { "gate": "end" }],
        "second": [after("second", [read("shared.py")]), calls([write("shared.py", "second\n")])],
    }));
    let crew = stage.start(&UNASKED);
    crew.say("start");
    stage.until_file("shared.py");
    stage.model.open("second");
    crew.press(TOGGLE).press("6").see("README.md (worktree agent-").see("+ by a command");
    crew.see("second, first  shared.py").see("! edited by two at once").press("J").see("+ second");
}

#[test]
fn workflow_folders_and_report_files_are_read_without_a_run() {
    let stage = Stage::without_claude("shop");
    let folder = |name: &str| fixture(&format!("workflow/{name}")).display().to_string();
    assert_eq!(
        read_files(&stage, &folder("sprint-approved")).last().unwrap().split(' ').take(3).collect::<Vec<_>>(),
        ["1", "sprint", "pass"]
    );
    assert_eq!(check(&stage, &[&folder("sprint-approved")]), (true, String::new()));
    assert!(read_files(&stage, &folder("sprint-escalated")).contains(&"1 sprint fail 2".into()));
    assert!(check(&stage, &[&folder("sprint-escalated")]).1.contains("sprint ends in fail"));
    assert!(!check(&stage, &[&folder("team")]).0);

    stage.write("report.md", "\u{feff}**T1: FAIL**\r\n\r\nT2 – PASS\r\n");
    assert_eq!(read_files(&stage, "report.md"), ["1 T1 fail 1", "1 T2 pass 1"]);
    for name in ["report.md", "qa-report.md"] {
        stage.write(format!("api/{name}"), "Verdict: FAIL");
        stage.write(format!("web/{name}"), "Verdict: PASS");
        assert!(
            check(&stage, &[&format!("api/{name}"), &format!("web/{name}")]).1.starts_with("crew: not proved: api/")
        );
    }
    stage.write("empty.md", "");
    assert_eq!(read_files(&stage, "empty.md"), ["1 empty unknown 1"]);
    stage.write("huge.md", "T1: PASS\n".repeat(500_000));
    assert!(check(&stage, &["huge.md"]).1.ends_with("huge.md: not read: it is 4.3 MB, and the limit is 4 MB"));
    assert!(check(&stage, &["missing.md"]).1.starts_with("crew: there is no file or folder missing.md"));
}

/// Writes a sprint's files, dated `seconds` after 1970.
fn write_sprint(stage: &Stage, name: &str, verdict: &str, seconds: u64) {
    for (file, text) in
        [("qa-report.md", "Passed: 2\nFailed: 0".into()), ("verdict.md", format!("# Verdict: {verdict}"))]
    {
        let path = format!(".squad/{name}/{file}");
        stage.write(&path, text);
        let file = std::fs::File::options().write(true).open(stage.project.join(path)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds)).unwrap();
    }
}

#[test]
fn sprints_are_in_order_of_their_date_and_within_a_day_of_their_files_times() {
    let stage = Stage::without_claude("shop");
    let sprints = || read_files(&stage, ".").into_iter().filter(|row| row.contains("sprint")).collect::<Vec<_>>();
    write_sprint(&stage, "2026-01-04-yesterday", "BLOCKED, not approved", 300);
    write_sprint(&stage, "2026-01-05-zebra", "APPROVED", 100);
    write_sprint(&stage, "2026-01-05-aardvark", "ESCALATED", 200);
    assert_eq!(sprints(), ["1 sprint blocked 1", "2 sprint pass 1", "3 sprint fail 1"]);
    assert_eq!(check(&stage, &["."]), (false, "crew: not proved: sprint ends in fail".into()));

    write_sprint(&stage, "2026-01-05-zebra", "APPROVED", 250);
    assert_eq!(sprints(), ["1 sprint blocked 1", "2 sprint fail 1", "3 sprint pass 1"]);
    assert_eq!(check(&stage, &["."]), (true, String::new()));
}

#[test]
fn every_sprint_that_is_named_counts_in_any_order() {
    let stage = Stage::without_claude("shop");
    for (name, verdict) in [("a", "ESCALATED"), ("b", "APPROVED"), ("c", "APPROVED")] {
        write_sprint(&stage, name, verdict, 100);
    }
    let check = |named: &str| {
        let paths: Vec<_> = named.split(' ').map(|path| format!(".squad/{path}")).collect();
        check(&stage, &paths.iter().map(String::as_str).collect::<Vec<_>>())
    };
    for named in ["a/verdict.md b/verdict.md", "b/verdict.md a/verdict.md", "a b", "a/verdict.md b"] {
        assert_eq!(check(named), (false, "crew: not proved: sprint ends in fail".into()), "{named}");
    }
    for named in ["b/verdict.md c/verdict.md", "b/qa-report.md c/qa-report.md b/verdict.md c/verdict.md", "b c"] {
        assert_eq!(check(named), (true, String::new()), "{named}");
    }
}

#[test]
fn a_hand_back_is_a_verdict_and_its_repeats_are_not() {
    let (hooks, report) = (crew::claude::hooks::HookDecoder::default(), fail("T1", "true"));
    let payloads = [
        json!({ "hook_event_name": "SubagentStart" }),
        json!({ "hook_event_name": "PreToolUse", "tool_name": "SubagentHandback", "tool_use_id": "1", "tool_input": { "message": report } }),
        json!({ "hook_event_name": "SubagentStop", "last_assistant_message": "T1: FAIL" }),
    ];
    let events = payloads.into_iter().zip(1..).flat_map(|(mut payload, second)| {
        (payload["agent_id"], payload["agent_type"]) = (json!("a1"), json!("qa"));
        hooks.decode(chrono::DateTime::from_timestamp(second, 0).unwrap(), 1, &payload).events
    });
    let team: crew::evidence::WeighedTeam = events.collect();
    assert_eq!(team.evidence().verdicts().map(|verdict| verdict.claim.failures.len()).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_link_never_leads_crew_to_the_login_or_out_of_the_project() {
    let stage = Stage::without_claude("shop");
    stage.configure("reports = ['qa/*']");
    stage.write(".team/auth.json", "T1: PASS");
    stage.write_home("private.md", "T2: PASS");
    stage.write("qa/own.md", "T3: FAIL");
    stage.shell("ln -s ../.team/auth.json qa/login.md && ln -s ../../home/private.md qa/private.md");
    assert_eq!(read_files(&stage, "."), ["1 T3 fail 1"]);
}

#[test]
fn no_call_brings_the_saved_login_into_the_journal() {
    let login = "$PROJECT/.team/auth.json";
    let edit = json!(["Edit", { "file_path": login, "old_string": "old", "new_string": "new" }]);
    let stage = Stage::new(json!({ "lead": [
        on("start", [read(".team/auth.json"), bash("cat .team/auth.json")]), calls([edit]), says("It is renewed."),
    ] }));
    stage.write(".team/auth.json", "old swordfish\n");
    let crew = stage.start(&["--allowedTools", "Bash"]);
    crew.say("start");
    stage.until("the edit's request", |status| status["escalations"][0].is_object());
    crew.see("Do you want to make this edit");
    wait_for("the edit", || {
        crew.press(ENTER);
        (stage.read(".team/auth.json") == "new swordfish\n").then_some(())
    });
    let journal =
        wait_for("the journal", || Some(stage.journal()).filter(|journal| journal.contains("It is renewed.")));
    assert!(journal.contains("edited") && !journal.contains("swordfish"), "{journal}");
}

#[test]
fn pictures_take_the_terminals_best_protocol_and_bad_ones_are_refused() {
    use crew::base::terminal::Traits;
    use crew::worktree::picture::prepare;
    use ratatui::prelude::*;

    let (picture, area) = (std::fs::read(fixture("demo/pictures/before.png")).unwrap(), Rect::new(0, 0, 20, 6));
    let sized = Traits { cell_pixels: Some(Size::new(10, 20)), ..Traits::default() };
    for (terminal, mark) in [
        (Traits { kitty_graphics: true, ..sized.clone() }, "\x1b_G"),
        (Traits { sixel: true, ..sized.clone() }, "\x1bP"),
        (Traits { version: Some("iTerm2 3.5".into()), ..sized.clone() }, "\x1b]1337;File"),
        (Traits::default(), "▀"),
    ] {
        let mut screen = Buffer::empty(area);
        ratatui_image::Image::new(&prepare(&picture, area.as_size(), 1, &terminal).unwrap()).render(area, &mut screen);
        assert!(screen.content.iter().any(|cell| cell.symbol().contains(mark)), "{terminal:?}");
    }
    let refusal = |bytes: &[u8]| prepare(bytes, area.as_size(), 1, &sized).err().unwrap().to_string();
    assert_eq!(refusal(&picture[..picture.len() / 2]), "the picture is broken");
    // A JPEG's header alone, which claims 10,000 by 10,000 pixels.
    let mut small = Vec::new();
    image::RgbImage::new(1, 1).write_to(&mut std::io::Cursor::new(&mut small), image::ImageFormat::Jpeg).unwrap();
    let frame = memchr::memmem::find(&small, &[0xff, 0xc0]).unwrap();
    small[frame + 5..frame + 9].copy_from_slice(&[0x27, 0x10, 0x27, 0x10]);
    assert_eq!(refusal(&small), "the picture is 10000x10000, and the limit is 50 megapixels");
}
