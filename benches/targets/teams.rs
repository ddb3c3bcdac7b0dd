//! Many runs at once: the live ones on one screen, and the list of those that have ended.

use std::fs;
use std::time::Duration;

use crate::figures::{Samples, figure, milliseconds, target};
use crate::lead;
use crate::process::wakeups;
use crate::stage::rows::command_hook;
use crate::stage::stand_in::StandIn;
use crate::stage::{CREW, Stage, fixture};
use crate::tty::Tty;

pub fn screen() {
    const RUNS: usize = 50;
    const SECONDS: u32 = 5;
    let stage = lead::stage();
    let start = |_| {
        let _ = fs::remove_file(stage.home.join("plugin"));
        stage.crew_says(&["--detach"]);
        StandIn::attach(&stage)
    };
    let runs: Vec<StandIn> = (0..RUNS).map(start).collect();
    let mut teams = stage.command(CREW);
    teams.arg("teams");
    let until = |screen: &mut Tty, words: &str| {
        screen.await_text(|text| text.contains(words), |screen| screen.read_for(Duration::from_millis(1)))
    };
    let open = |_| {
        let mut screen = None;
        milliseconds(|| until(screen.insert(Tty::start(&teams)), &format!("{RUNS} runs")))
    };
    target("crew teams to a screen of 50 runs, median", (0..11).map(open).collect::<Samples>().median(), "ms", 200.0);

    let mut screen = Tty::start(&teams);
    // Threads that have nothing to do end after ten seconds.
    screen.read_for(Duration::from_secs(12));
    let before = wakeups(screen.pid());
    screen.read_for(Duration::from_secs(SECONDS.into()));
    target("wake-ups when idle", (wakeups(screen.pid()) - before) / f64::from(SECONDS), "a second", 0.0);

    let (mut samples, mut hooks) = (Samples::default(), Vec::new());
    for (nth, run) in runs.iter().enumerate() {
        let asking = command_hook("PermissionRequest", "dev", "call", "make");
        samples.add(milliseconds(|| {
            hooks.push(run.start_hook(&asking));
            until(&mut screen, &format!(" {} need", nth + 1));
        }));
    }
    target("from starting a request's hook to the screen, slowest of 50", samples.percentile(100), "ms", 50.0);
    for mut hook in hooks {
        hook.kill().unwrap();
        hook.wait().unwrap();
    }
}

pub fn list() {
    let stage = Stage::without_claude("shop");
    let journal = fs::read(fixture("demo/journal.jsonl")).unwrap();
    for _ in 0..500 {
        let file = stage.store().create(&stage.project, chrono::Utc::now(), false).unwrap();
        fs::write(&file.run.journal, &journal).unwrap();
    }
    let list = |_| milliseconds(|| assert!(stage.crew_says(&["runs", "--all"]).lines().count() > 500));
    figure("the first reading of 500 journals", list(0), "ms");
    target("crew runs after that, median", (0..11).map(list).collect::<Samples>().median(), "ms", 100.0);
}
