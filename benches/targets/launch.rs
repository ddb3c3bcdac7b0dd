//! Starting the real client, and then doing nothing.

use std::time::Duration;

use serde_json::json;

use crate::figures::{figure, in_turns, milliseconds, target};
use crate::hooks::{claude_in_crew, plain_claude};
use crate::process::{family_megabytes, family_wakeups, private_megabytes, server};
use crate::stage::Stage;
use crate::stage::terminal::TOGGLE;
use crate::tty::Tty;

pub fn start() {
    let stage = Stage::new(json!({}));
    let peers = [plain_claude(&stage), claude_in_crew(&stage)];
    let first_frame = |peer: usize| {
        let mut terminal = None;
        milliseconds(|| terminal.insert(Tty::start(&peers[peer])).await_char('❯'))
    };
    // The first start of each fills its caches.
    in_turns::<2>(1, first_frame);
    let [plain, crew] = in_turns(15, first_frame).map(|samples| samples.median());
    figure("start to the lead's prompt, median: plain claude", plain, "ms");
    figure("start to the lead's prompt, median: crew", crew, "ms");
    target("crew's share", crew - plain, "ms", 50.0);
}

pub fn idle() {
    const SECONDS: u32 = 5;
    let stage = Stage::new(json!({}));
    let mut crew = Tty::start(&claude_in_crew(&stage));
    crew.await_char('❯');
    let wakeups_a_second = |crew: &mut Tty| {
        crew.read_for(Duration::from_secs(12));
        let before = family_wakeups(crew.pid());
        crew.read_for(Duration::from_secs(SECONDS.into()));
        (family_wakeups(crew.pid()) - before) / f64::from(SECONDS)
    };
    figure("wake-ups of all threads, with a clock on screen", wakeups_a_second(&mut crew), "a second");
    crew.press(format!("{TOGGLE}z"));
    target("wake-ups of all threads, with no clock on screen", wakeups_a_second(&mut crew), "a second", 0.0);
    let resident = family_megabytes(server(&stage)) + private_megabytes(crew.pid());
    target("resident: the server, the client and the helper processes", resident, "MB", 25.0);
}
