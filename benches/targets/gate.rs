//! How soon a hook is answered while the viewer is kept busy.

use std::thread;
use std::time::Duration;

use crate::caller::Caller;
use crate::figures::{figure, in_turns, target};
use crate::lead;
use crate::stage::rows::command_hook;
use crate::stage::terminal::TOGGLE;
use crate::tty::Tty;

const FILES: usize = 15_000;

/// Times calls of another agent's while `key` repeats, as fast as a keyboard does it.
fn while_holding(key: &str, doing: &str, crew: &mut Tty, callers: &mut [Caller; 2]) {
    let mut calls = 0..;
    let call = |peer: usize| {
        thread::sleep(Duration::from_millis(2));
        // The same command each time would be a loop, which the watchdog would ask about.
        let nth = calls.next().unwrap();
        let (id, command) = (format!("{key}{nth}"), format!("make part{nth}"));
        let time = callers[peer].time(&command_hook("PreToolUse", "bob", &id, &command));
        callers[peer].time(&command_hook("PostToolUse", "bob", &id, &command));
        time
    };
    let [of_nobody, of_crew] = thread::scope(|scope| {
        let calls = scope.spawn(|| in_turns(1_000, call));
        while !calls.is_finished() {
            crew.press(key);
            crew.read_for(Duration::from_millis(30));
        }
        calls.join().unwrap()
    });
    figure(&format!("{doing}, median"), of_crew.median(), "ms");
    figure("p99 of a socket that only answers", of_nobody.percentile(99), "ms");
    target("p99 of crew", of_crew.percentile(99), "ms", 10.0);
}

pub fn while_viewing() {
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let pause = |crew: &mut Tty| crew.read_for(Duration::from_millis(20));
    let mut callers = [Caller::of_nobody(&claude), Caller::of_crew(&claude)];
    while_holding("a", "a hook's answer while typing to the lead", &mut crew, &mut callers);

    claude.acknowledged(&command_hook("PreToolUse", "ann", "unpack", "tar xf data.tar"));
    for nth in 0..FILES {
        stage.write(format!("data/{}/{nth}.py", nth / 100), format!("size = {nth}\n"));
    }
    claude.hook(&command_hook("PostToolUse", "ann", "unpack", "tar xf data.tar"));
    crew.press(format!("{TOGGLE}6"));
    crew.await_text(|text| text.contains(&format!("{FILES} files")), pause);
    while_holding("J", "the same, moving through 15,000 changed files", &mut crew, &mut callers);

    let command = "echo a line of a long script\n".repeat(31_000);
    let mut request = claude.start_hook(&command_hook("PermissionRequest", "ann", "long", &command));
    crew.await_text(|text| text.contains("asks to run"), pause);
    crew.press("e");
    crew.await_text(|text| text.contains("$ echo a line"), pause);
    while_holding("\x04", "the same, scrolling a request of 900 KB", &mut crew, &mut callers);
    stage.crew_says(&["ctl", "end"]);
    request.wait().unwrap();
}
