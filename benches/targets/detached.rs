//! A run with no terminal, and coming back to it.

use std::time::Duration;

use serde_json::json;

use crate::figures::{Samples, milliseconds, target};
use crate::lead::{self, DONE};
use crate::process::{family_megabytes, family_wakeups, server};
use crate::stage::terminal::TOGGLE;
use crate::stage::{Stage, crew_program};
use crate::tty::Tty;

pub fn open() {
    let stage = lead::stage();
    stage.crew_says(&["--detach"]);
    let mut open = stage.command(crew_program());
    open.arg("open");
    let open_and_leave = |_| {
        let mut started = None;
        let time = milliseconds(|| started.insert(Tty::start(&open)).await_char(DONE));
        let mut crew = started.unwrap();
        crew.press(format!("{TOGGLE}d"));
        crew.await_text(|text| text.contains("Come back with"), |crew| crew.read_for(Duration::from_millis(5)));
        time
    };
    target(
        "crew open to the lead's screen, median",
        (0..21).map(open_and_leave).collect::<Samples>().median(),
        "ms",
        50.0,
    );
}

pub fn idle() {
    const SECONDS: u32 = 5;
    let stage = Stage::new(json!({}));
    stage.crew_says(&["--detach", "--permission-mode", "manual", "hello"]);
    stage.crew_says(&["ctl", "wait"]);
    let server = server(&stage);
    // Threads that have nothing to do end after ten seconds.
    std::thread::sleep(Duration::from_secs(12));
    let before = family_wakeups(server);
    std::thread::sleep(Duration::from_secs(SECONDS.into()));
    target("wake-ups of all threads", (family_wakeups(server) - before) / f64::from(SECONDS), "a second", 0.0);
    target("resident: the server and its helper processes", family_megabytes(server), "MB", 25.0);
}
