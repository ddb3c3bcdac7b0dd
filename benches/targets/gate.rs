//! How soon a hook is answered while the viewer is kept busy.

use std::thread;
use std::time::Duration;

use crate::figures::{Samples, figure, milliseconds, target};
use crate::lead;
use crate::stage::rows::command_hook;
use crate::stage::stand_in::StandIn;
use crate::stage::terminal::TOGGLE;
use crate::tty::Tty;

const FILES: usize = 15_000;

/// Times calls of another agent's while `key` repeats, as fast as a keyboard does it.
fn while_holding(key: &str, crew: &mut Tty, claude: &StandIn) -> Samples {
    let call = |nth: usize| {
        thread::sleep(Duration::from_millis(4));
        // The same command each time would be a loop, which the watchdog would ask about.
        let (id, command) = (format!("{key}{nth}"), format!("make part{nth}"));
        let time = milliseconds(|| claude.acknowledged(&command_hook("PreToolUse", "bob", &id, &command)));
        claude.acknowledged(&command_hook("PostToolUse", "bob", &id, &command));
        time
    };
    thread::scope(|scope| {
        let calls = scope.spawn(|| (0..500).map(call).collect());
        while !calls.is_finished() {
            crew.press(key);
            crew.read_for(Duration::from_millis(30));
        }
        calls.join().unwrap()
    })
}

pub fn while_viewing() {
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let pause = |crew: &mut Tty| crew.read_for(Duration::from_millis(20));
    figure("a hook's answer, p99: typing to the lead", while_holding("a", &mut crew, &claude).percentile(99), "ms");

    claude.acknowledged(&command_hook("PreToolUse", "ann", "unpack", "tar xf data.tar"));
    for nth in 0..FILES {
        stage.write(format!("data/{}/{nth}.py", nth / 100), format!("size = {nth}\n"));
    }
    claude.hook(&command_hook("PostToolUse", "ann", "unpack", "tar xf data.tar"));
    crew.press(format!("{TOGGLE}6"));
    crew.await_text(|text| text.contains(&format!("{FILES} files")), pause);
    let moving = while_holding("J", &mut crew, &claude);
    target("the same, moving through 15,000 changed files", moving.percentile(99), "ms", 10.0);

    let command = "echo a line of a long script\n".repeat(31_000);
    let mut request = claude.start_hook(&command_hook("PermissionRequest", "ann", "long", &command));
    crew.await_text(|text| text.contains("asks to run"), pause);
    crew.press("e");
    crew.await_text(|text| text.contains("$ echo a line"), pause);
    let scrolling = while_holding("\x04", &mut crew, &claude);
    target("the same, scrolling a request of 900 KB", scrolling.percentile(99), "ms", 10.0);
    drop(crew);
    request.wait().unwrap();
}
