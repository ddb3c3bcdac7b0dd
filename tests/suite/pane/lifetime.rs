//! Suspending, and every way in which a run can end.

use std::fs;

use alacritty_terminal::term::TermMode;
use rustix::process::{Pid, Signal};
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use super::{start, with_stand_in};
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE, Terminal};
use crate::stage::{CREW, Stage, wait_for};

/// Turns on every mode that crew mirrors, and notes a polite end in the file `ended`.
const POLITE_LEAD: &str = r"trap 'touch ended; exit' TERM HUP
    echo $$ $PPID > pids; printf '\033[>5u\033[?1003h\033[?1h\033=\033[?25lready'
    while :; do read line; done";

/// A process that has ended counts as gone, whether or not anyone has collected it.
fn is_running(stage: &Stage, pid: &str) -> bool {
    let state = stage.command("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[track_caller]
fn until_gone(stage: &Stage, pids: &str) {
    assert!(!pids.is_empty());
    for pid in pids.split_whitespace() {
        wait_for(&format!("process {pid} to end"), || (!is_running(stage, pid)).then_some(()));
    }
}

/// Whether the folder with the socket and the plugin is there.
fn has_run_folder(stage: &Stage) -> bool {
    let mut temporary = fs::read_dir(&stage.environment["TMPDIR"]).unwrap().flatten();
    temporary.any(|entry| entry.file_name().to_string_lossy().starts_with("crew-run-"))
}

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    assert_eq!(terminal.modes(), TermMode::default());
    assert!(tcgetattr(&terminal.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
}

#[test]
fn quitting_and_signals_end_the_lead_politely_and_leave_nothing() {
    for (signal, code) in [(None, 0), (Some(Signal::TERM), 143), (Some(Signal::HUP), 129), (Some(Signal::INT), 130)] {
        let stage = with_stand_in(POLITE_LEAD);
        let mut crew = start(&stage);
        assert!(has_run_folder(&stage));
        match signal {
            Some(signal) => crew.signal(signal),
            None => {
                crew.press(TOGGLE).press("q");
            }
        }
        assert_eq!(crew.exit_code(), Some(code));
        assert!(stage.has("ended") && !has_run_folder(&stage));
        assert_restored(&crew);
        until_gone(&stage, &stage.read("pids"));
    }
}

#[test]
fn a_closed_terminal_ends_the_lead_politely_and_leaves_nothing() {
    let stage = with_stand_in(POLITE_LEAD);
    let (window, terminal) = pty_process::blocking::open().unwrap();
    let command = pty_process::blocking::Command::new(CREW).env_clear().envs(&stage.environment);
    let mut crew = command.current_dir(&stage.project).spawn(terminal).unwrap();
    let pids = stage.until_read("pids", |pids| pids.ends_with('\n'));
    drop(window);
    assert_eq!(wait_for("crew to exit", || crew.try_wait().unwrap()).code(), Some(129));
    assert!(stage.has("ended") && !has_run_folder(&stage));
    until_gone(&stage, &pids);
}

#[test]
fn a_crew_suspended_under_a_wrapper_script_ends_with_its_shell() {
    let stage = with_stand_in(POLITE_LEAD);
    stage.install("wrapper", &format!("{CREW}; exit"));
    let shell = stage.open("bash", &["--norc", "-i"]);
    shell.press("wrapper\r").see("ready").press("\x1a").see("Stopped");
    let family = descendants(&stage, shell.pid());
    shell.signal(Signal::HUP);
    until_gone(&stage, &family);
    assert!(stage.has("ended") && !has_run_folder(&stage));
}

#[test]
fn in_the_background_crew_leaves_the_terminal_to_the_shell() {
    let stage = with_stand_in(&format!("trap ': > awake' CONT; {POLITE_LEAD}"));
    let shell = stage.open("bash", &["--norc", "-i"]);
    shell.press(format!("{CREW}\r")).see("ready").press("\x1a").see("Stopped");
    shell.press("rm -f awake; bg; touch sent\r");
    stage.until_file("sent");
    stage.until_file("awake");
    shell.press("jobs\r").see("Running").press("fg\r").see("ready").see("teams on");

    shell.press("\x1a");
    let (pids, has_stopped_twice) = (stage.read("pids"), || shell.text().matches("Stopped").count() == 2);
    wait_for("the second stop", || has_stopped_twice().then_some(()));
    shell.press("kill %1\r");
    until_gone(&stage, &pids);
    assert!(stage.has("ended"));
}

#[test]
fn a_killed_crew_takes_a_lead_with_it_that_has_nothing_to_lose() {
    let stage = with_stand_in(POLITE_LEAD);
    let crew = start(&stage);
    crew.signal(Signal::KILL);
    until_gone(&stage, &stage.read("pids"));
}

#[test]
fn a_lead_that_will_not_end_is_killed() {
    let stage = with_stand_in("trap '' TERM HUP; echo $$ $PPID > pids; echo ready; while :; do sleep 0.05; done");
    let mut crew = start(&stage);
    crew.press(TOGGLE).press("q").see("Ending Claude Code…");
    assert_eq!(crew.exit_code(), Some(0));
    until_gone(&stage, &stage.read("pids"));
}

#[test]
fn a_lead_that_dies_at_start_up_leaves_its_words_and_its_code() {
    for (script, code) in [
        ("echo 'error: no such option' >&2; exit 7", 7),
        (r"printf '\033[?2026herror: no such option'; exit 1", 1),
        ("echo 'error: no such option'; kill -KILL $$", 137),
    ] {
        let stage = with_stand_in(script);
        let mut crew = stage.open(CREW, &[]);
        assert_eq!(crew.exit_code(), Some(code));
        assert_eq!(crew.text().trim(), "error: no such option");
        assert_restored(&crew);
    }
}

#[test]
fn claude_code_suspends_edits_and_ends_under_a_shell() {
    let mut stage = Stage::new(json!({ "lead": [on("edited", [held_command("work")])] }));
    stage.environment.extend([("PS1", "shell> ".into()), ("EDITOR", "edit".into())]);
    stage.install("edit", r#"printf 'the editor has: %s\r\n' "$(cat "$1")"; read words; printf %s "$words" > "$1""#);
    let shell = stage.open("bash", &["--norc", "-i"]);
    shell.see("shell>");
    let shells_modes = shell.modes();
    shell.press(format!("{CREW} --permission-mode manual --allowedTools Bash\r"));
    shell.see("❯\u{a0}").press("a draft").see("❯\u{a0}a draft");
    let crews_modes = shell.modes();

    shell.press("\x1b[122;5u").see("Run `fg`").see("Stopped");
    shell.press("echo $((6 * 7))th\r").see("42th\nshell>");
    assert_eq!(shell.modes(), shells_modes);
    shell.press("fg\r").see("teams on").see("❯\u{a0}a draft");
    wait_for("the modes to come back", || (shell.modes() == crews_modes).then_some(()));

    shell.press("\x1b[103;5u").see("the editor has: a draft").press("edited words\r");
    shell.see("❯\u{a0}edited words").press(ENTER);
    stage.until_file("work.began");

    let family = descendants(&stage, shell.pid());
    shell.press(TOGGLE).press("q").see("Agents are still working").press("y");
    shell.see("Resume with: crew").press("echo code $?\r").see("code 0\nshell>");
    assert_eq!(shell.modes(), shells_modes);
    assert!(!has_run_folder(&stage));
    until_gone(&stage, &family);
}

/// The ids of all processes below `ancestor`.
fn descendants(stage: &Stage, ancestor: Pid) -> String {
    let table = stage.shell("ps -A -o pid= -o ppid=");
    let pairs: Vec<(&str, &str)> = table.lines().filter_map(|line| line.trim().split_once(' ')).collect();
    let (mut found, mut next) = (vec![ancestor.as_raw_nonzero().to_string()], 0);
    while let Some(parent) = found.get(next).cloned() {
        found.extend(pairs.iter().filter(|(_, of)| of.trim() == parent).map(|(child, _)| child.to_string()));
        next += 1;
    }
    found[1..].join(" ")
}
