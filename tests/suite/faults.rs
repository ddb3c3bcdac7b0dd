//! Whatever goes wrong around crew, the lead keeps running and nothing that was recorded is lost.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::stage::rows::*;
use crate::stage::stand_in::{StandIn, decision};
use crate::stage::terminal::{ENTER, ESC, TOGGLE, Terminal};
use crate::stage::{CREW, Stage, agent, clients, pick, script, wait_for};

/// Starts crew around the stand-in, with something on record that no fault may take away.
fn start<'a>(stage: &'a Stage, crew: &str) -> (Terminal, StandIn<'a>) {
    let started = stage.start_stand_in(crew);
    append(&stage.subagent_transcript("witness"), lines([response("before", 1_000)]));
    until_output(stage, "witness", 1_000);
    started
}

#[track_caller]
fn assert_unharmed(stage: &Stage, crew: &Terminal, claude: &StandIn) {
    crew.press("echo alive $((6 * 7))").press(ENTER).see("alive 42");
    claude.acknowledged(&command_hook("PreToolUse", "witness", "last", "true"));
    assert_eq!(agent(&stage.status(), "witness")["tokens"]["output"], 1_000);
}

#[track_caller]
fn until_output(stage: &Stage, name: &str, tokens: u64) {
    stage.until(&format!("{tokens} tokens of {name}'s"), |status| agent(status, name)["tokens"]["output"] == tokens);
}

#[track_caller]
fn until_problem(stage: &Stage, words: &str) -> Value {
    stage.until(words, |status| status["problems"].to_string().contains(words))
}

#[track_caller]
fn assert_turned_away(mut stream: UnixStream) {
    // A socket that is closed with input unread is reset.
    let read = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)), "{read:?}");
}

#[test]
fn a_transcript_can_be_half_written_truncated_replaced_and_recreated() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let (path, first, second) = (stage.transcript(), lines([response("m1", 1)]), lines([response("m2", 2)]));
    append(&path, first.clone() + &second[..50]);
    until_output(&stage, "lead", 1);
    append(&path, &second[50..]);
    until_output(&stage, "lead", 3);

    fs::write(&path, lines([response("m3", 4)])).unwrap();
    until_output(&stage, "lead", 7);
    stage.write_home("replacement", &(first + &second + &lines([response("m4", 8)])));
    fs::rename(stage.home.join("replacement"), &path).unwrap();
    until_output(&stage, "lead", 15);
    fs::remove_dir_all(stage.home.join(".claude/projects")).unwrap();
    append(&path, lines([response("m5", 16)]));
    until_output(&stage, "lead", 31);

    assert_eq!(stage.status()["problems"], json!([]));
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn a_half_written_task_keeps_its_last_good_state_with_a_note() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let write = |text: &str| stage.write(stage.task_file(1), text);
    let until_task = |task: &str| stage.until(task, |status| pick(&status["tasks"], "subject status") == [task]);
    write(r#"{"subject":"Filter","status":"in_progress"}"#);
    until_task("Filter in_progress");
    write(r#"{"subject":"Filter","sta"#);
    let status = until_problem(&stage, "What it said before still stands");
    assert_eq!(pick(&status["tasks"], "subject status"), ["Filter in_progress"]);

    fs::remove_dir_all(stage.home.join(".claude/tasks")).unwrap();
    assert_eq!(until_task("Filter removed")["problems"], json!([]));
    write(r#"{"subject":"Filter","status":"completed"}"#);
    until_task("Filter completed");
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn a_large_mailbox_shows_each_message_once_and_outlives_being_emptied() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    stage.write_home(".claude/teams/shop/config.json", &json!({ "leadSessionId": SESSION }).to_string());
    let file = |entries: std::ops::Range<usize>, total: usize| {
        let entry = |nth| json!({ "from": "ann", "text": "word ".repeat(420), "msg_id": format!("m{nth}") });
        stage.write_home(".claude/teams/shop/inboxes/bob.json", &entries.map(entry).collect::<Value>().to_string());
        stage.until("the mail", |status| status["messages"].as_array().is_some_and(|all| all.len() == total));
    };
    file(0..1_000, 1_000);
    file(0..1_001, 1_001);
    file(0..0, 1_001);
    file(2_000..2_001, 1_002);
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn clients_that_stall_flood_or_send_rubbish_hold_up_nobody() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let saying = |bytes: &[u8]| {
        let mut stream = claude.connect();
        // crew may hang up before it has heard all of it.
        let _ = stream.write_all(bytes);
        stream
    };
    let _stalled: Vec<_> = [&b""[..], b"hoo", b"hook 1 900\n{"].repeat(20).into_iter().map(saying).collect();
    let (endless, deep) = (vec![b'x'; 4 << 20], [b"hook 1 9000\n", &[b'['; 9_000][..]].concat());
    for rubbish in [&b"GET / HTTP/1.1\n"[..], b"\xff\xfe\n", b"hook 1 3\n}{]", b"hook 1 99999999999\n", &endless, &deep]
    {
        assert_turned_away(saying(rubbish));
    }
    std::thread::scope(|scope| {
        for flooder in ["one", "two"] {
            let call = move |nth| command_hook("PreToolUse", flooder, &format!("{flooder}{nth}"), "true");
            let claude = &claude;
            scope.spawn(move || (0..200).for_each(|nth| claude.acknowledged(&call(nth))));
        }
        assert_unharmed(&stage, &crew, &claude);
    });
}

#[test]
fn a_request_over_the_size_limit_is_shown_clipped_and_cannot_be_approved() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let command = format!("echo {} && rm -r hidden && echo {0}", "harmless ".repeat(1 << 20));
    let request = claude.start_hook(&command_hook("PermissionRequest", "ann", "c1", &command));
    crew.see("! ann asks to run echo").press(TOGGLE).answer("too large to show whole", "y").press(ESC);
    crew.see_no("too large to show whole").press("e").answer("too large to show whole", "h");
    assert_eq!(decision(request), "");
    crew.see_no("too large to show whole");
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn only_the_leads_own_child_is_the_bridge_and_its_death_is_told() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let began = |agent: &str| json!({ "kind": "began", "at": chrono::Utc::now().timestamp_millis(), "agent": agent, "text": "" });
    let mut stranger = claude.connect();
    stranger.write_all(format!("bridge\n{}\n", began("ghost")).as_bytes()).unwrap();
    assert_turned_away(stranger);

    // It lives until a line is typed.
    let relay = shlex::try_join([CREW, "internal-bridge", claude.socket.to_str().unwrap()]).unwrap();
    stage.write("bridge.sh", format!("(echo '{}'; read -r line) | {relay}", began("ann")));
    crew.press(". ./bridge.sh").press(ENTER);
    assert_eq!(pick(&stage.until_state("ann", "working")["agents"], "name"), ["lead", "witness", "ann"]);
    crew.press(ENTER);
    until_problem(&stage, "No bridge: a stop waits for the agent's next tool call");

    crew.press(TOGGLE);
    stage.select(&crew, "ann");
    crew.press("xx").see("Without the bridge, ann stops at its next tool call").press(TOGGLE);
    assert!(claude.hook(&command_hook("PreToolUse", "ann", "c1", "make")).contains("The user stopped this agent."));
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn a_session_file_left_by_an_earlier_process_with_the_leads_id_is_ignored() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    for (session, tokens) in [("stale", 500), ("fresh", 7)] {
        let transcript = stage.home.join(format!(".claude/projects/-shop/{session}.jsonl"));
        append(&transcript, lines([with(response(session, tokens), json!({ "sessionId": session }))]));
        stage.write(session, json!({ "pid": 1, "sessionId": session, "cwd": "/shop" }).to_string());
    }
    let place = "mkdir -p ~/.claude/sessions; touch -t 202001010000 stale; mv stale ~/.claude/sessions/$$.json";
    crew.press(format!("{place}; touch placed")).press(ENTER);
    stage.until_file("placed");
    // Changes are read in order, so once this one shows, the session file has been looked at.
    append(&stage.subagent_transcript("ann"), lines([response("later", 1)]));
    until_output(&stage, "ann", 1);

    crew.press("cat fresh > ~/.claude/sessions/$$.json").press(ENTER);
    until_output(&stage, "lead", 7);
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn hooks_are_answered_while_the_terminal_reads_nothing() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let stuck = crew.screen();
    // Each bell is passed on, so this is far more than a terminal's buffer holds, however few frames are drawn.
    crew.press("head -c 300000 /dev/zero | tr '\\0' '\\a'; seq 100000; touch printed").press(ENTER);
    stage.until_file("printed");
    for nth in 0..50 {
        claude.acknowledged(&command_hook("PreToolUse", "ann", &format!("c{nth}"), &format!("step {nth}")));
    }
    stage.until_state("ann", "working");
    drop(stuck);
    crew.see("Bash step 49").see("100000");
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn a_hook_decides_nothing_if_crew_is_gone_or_silent() {
    let stage = Stage::without_claude("shop");
    let socket = stage.bin().join("socket");
    stage.write("payload", command_hook("PreToolUse", "ann", "c1", "make").to_string());
    let run = || {
        let payload = fs::File::open(stage.project.join("payload")).unwrap();
        decision(stage.command(CREW).arg("hook").arg(&socket).stdin(payload).stdout(Stdio::piped()).spawn().unwrap())
    };
    assert_eq!(run(), "");
    let silent = UnixListener::bind(&socket).unwrap();
    assert_eq!(run(), "");
    drop(silent);
    assert_eq!(run(), "");
}

#[test]
fn when_crew_is_killed_a_held_call_is_refused_and_a_request_is_left_undecided() {
    let stage = Stage::without_claude("shop");
    let (mut crew, claude) = start(&stage, CREW);
    crew.press(TOGGLE).press("P").see("all paused");
    let held = claude.start_hook(&command_hook("PreToolUse", "ann", "c1", "make"));
    let request = claude.start_hook(&command_hook("PermissionRequest", "bob", "c2", "rm x"));
    stage.until_state("ann", "paused");
    stage.until_state("bob", "needs_you");
    rustix::process::kill_process(stage.server(), Signal::KILL).unwrap();
    assert_eq!(crew.exit_code(), Some(1));

    let refusal: Value = serde_json::from_str(&decision(held)).unwrap();
    assert_eq!(refusal["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(decision(request), "");
    let status = stage.status();
    assert_eq!((&status["live"], &agent(&status, "witness")["tokens"]["output"]), (&json!(false), &json!(1_000)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_whose_journal_could_not_be_written_says_so_and_fails_the_check() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let stage = Stage::without_claude("shop");
    let (mut crew, claude) = stage.start_stand_in(CREW);
    let round = |id: &str, report: String| {
        claude.hook(&command_hook("PreToolUse", "qa", id, "make"));
        claude.hook(&command_hook("PostToolUse", "qa", id, "make"));
        claude.hook(&hook(
            "SubagentStop",
            json!({ "agent_id": "qa", "agent_type": "qa", "last_assistant_message": report }),
        ));
    };
    round("c1", script::pass("T1", "make"));
    stage.until("the pass", |status| pick(&status["evidence"], "verdict") == ["pass"]);
    stage.crew_says(&["evidence", "--check"]);

    let full = Rlimit { current: Some(stage.journal().len() as u64), maximum: None };
    prlimit(Some(stage.server()), Resource::Fsize, full).unwrap();
    round("c2", script::fail("T1", "make"));
    crew.see("T1 FAIL").press("exit").press(ENTER).see("record is incomplete");
    crew.exit_code();
    stage.crew_refuses(&["evidence", "--check"], "record is incomplete");
    assert!(stage.crew_says(&["report"]).starts_with("**Warning:** this run's record is incomplete"));
    until_problem(&stage, "record is incomplete");
}

#[test]
fn a_state_folder_that_is_deleted_is_put_back_and_that_is_told() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    fs::rename(stage.home.join(".local/state/crew/runs").join(&stage.store().runs()[0].id), stage.home.join("gone"))
        .unwrap();
    assert_eq!(until_problem(&stage, "crew has put the journal back")["live"], true);
    stage.shell("rm -rf ../home/.local");
    wait_for("the run to be found again", || stage.crew(&["ctl", "resume"]).status.success().then_some(()));
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn a_journal_that_is_replaced_is_put_back_and_one_that_is_emptied_is_incomplete() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let journal = stage.store().runs()[0].journal.clone();
    fs::copy(&journal, stage.home.join("edited")).unwrap();
    fs::rename(stage.home.join("edited"), &journal).unwrap();
    assert_eq!(until_problem(&stage, "crew has put its own back")["live"], true);
    assert_unharmed(&stage, &crew, &claude);

    fs::write(&journal, "").unwrap();
    until_problem(&stage, "events may be lost");
    stage.crew_refuses(&["evidence", "--check"], "incomplete");
    stage.crew_says(&["ctl", "resume"]);
}

#[test]
fn a_hook_from_outside_the_run_is_ignored_and_that_is_told() {
    let stage = Stage::without_claude("shop");
    let (crew, claude) = start(&stage, CREW);
    let report = json!({ "agent_id": "qa", "agent_type": "qa", "last_assistant_message": "T1: PASS" });
    assert_eq!(decision(claude.start_hook_with(&hook("SubagentStop", report), &[])), "");
    let status = until_problem(&stage, "from a process outside this run");
    assert_eq!((&status["evidence"], agent(&status, "qa")), (&json!([]), &Value::Null));
    assert_unharmed(&stage, &crew, &claude);
}

#[test]
fn no_program_that_a_repository_names_is_run() {
    let stage = Stage::without_claude("shop");
    let arm = r#"ran="touch $HOME/ran; cat"; echo '* filter=x diff=x' > .gitattributes; git add -A; git commit -qm armed
        for name in core.fsmonitor filter.x.clean filter.x.process diff.x.textconv diff.external; do git config $name "$ran"; done
        git config filter.x.required true; echo mine >> README.md"#;
    stage
        .shell(&format!("git init -q nested; (cd nested; echo a > README.md; {arm}); echo nested > .gitignore; {arm}"));
    let (crew, claude) = start(&stage, CREW);
    for (nth, folder) in [stage.project.clone(), stage.project.join("nested")].iter().enumerate() {
        let call =
            |event, command| with(command_hook(event, "ann", &nth.to_string(), command), json!({ "cwd": folder }));
        claude.hook(&call("PreToolUse", "make"));
        stage.write(folder.join("README.md"), "changed\n");
        claude.hook(&call("PostToolUse", "make"));
        let request = claude.start_hook(&call("PermissionRequest", "git reset --hard"));
        crew.see("! ann asks").press(TOGGLE).answer("It discards uncommitted work in", "n\r").see_no("╭ ! ");
        decision(request);
    }
    stage.crew_says(&["report"]);
    stage.crew(&["check"]);
    assert!(!stage.home.join("ran").exists());
}

#[test]
fn long_paths_with_spaces_quotes_and_other_scripts_work_with_the_real_client() {
    let place = format!("it's a \"$HOME\" 店 مشروع 🚀/{}/shop", "long name ".repeat(22).trim());
    let script = json!({
        "lead": [script::on("start", [script::create_task("Listed"), script::teammate("ann")])],
        "ann": [script::calls([script::bash("touch made")]), script::says("It is made.")],
    });
    let mut stage = Stage::with(clients::CURRENT, &place, script);
    // Too long for a socket's path.
    stage.environment.insert("XDG_RUNTIME_DIR", stage.home.clone().into());
    let mut crew = stage.start(&[]);
    crew.say("start").see("! ann asks to run touch made").press(TOGGLE).answer("$ touch made", "y");
    stage.until_file("made");
    stage.until_state("ann", "idle");
    stage.crew_says(&["ctl", "end"]);
    crew.exit_code();
    let status = stage.status();
    assert_eq!((pick(&status["tasks"], "subject"), &status["problems"]), (vec!["Listed".into()], &json!([])));
    assert!(agent(&status, "ann")["tokens"]["output"].as_u64() >= Some(100), "{status}");
}

/// Makes all that `source` contains panic, in a running crew, and returns the run's status.
#[cfg(debug_assertions)]
fn survives_panics_in(source: &str, shown: &str) -> Value {
    let mut stage = Stage::without_claude("shop");
    stage.environment.insert("CREW_TEST_PANIC_IN", source.into());
    let (crew, claude) = stage.start_stand_in(CREW);
    append(&stage.transcript(), lines([response("m1", 1)]));
    claude.acknowledged(&command_hook("PreToolUse", "ann", "c1", "make"));
    crew.see(shown).press("echo alive $((6 * 7))").press(ENTER).see("alive 42");
    let log = stage.read("../home/.local/state/crew/crew.log");
    assert!(log.contains("panicked at src/") && log.contains("a test asked for it"), "{log}");
    stage.until_state("ann", "working")
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_while_drawing_or_parsing_shows_is_logged_and_leaves_the_pane_usable() {
    survives_panics_in("src/tui/ui/mod.rs", "Can't draw this: a bug in crew: a test asked for it; see ");
    let status = survives_panics_in("src/claude/follower/transcripts.rs", "! 1 problem");
    assert!(status["problems"].to_string().contains("a bug in crew: a test asked for it"), "{status}");
}
