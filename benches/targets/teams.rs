//! Many runs at once: the live ones on one screen, and the list of those that have ended.

use std::fs;
use std::time::Duration;

use chrono::Utc;
use crew::base::files::written;

use crate::figures::{Samples, figure, milliseconds, target};
use crate::lead;
use crate::process::{bytes_read, bytes_written, processes_with_argument, wakeups};
use crate::stage::rows::command_hook;
use crate::stage::sshd::Sshd;
use crate::stage::stand_in::StandIn;
use crate::stage::{Stage, crew_program, fixture};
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
    let mut teams = stage.command(crew_program());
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

pub fn hosts() {
    const HOSTS: usize = 10;
    const RUNS: usize = 20;
    const SECONDS: u64 = 5;
    // All the hosts are one machine under ten names, so that 200 runs don't compete with the screen that is timed.
    let (machine, near) = (Stage::without_claude("shop"), Stage::without_claude("shop"));
    (0..RUNS).for_each(|_| _ = machine.start_stand_in_detached());
    let (sshd, _hanging, mut teams) =
        (Sshd::start(&machine, ""), near.add_hanging_host("stuck"), near.command(crew_program()));
    teams.args(["teams", "--host", "stuck"]);
    for name in (0..HOSTS).map(|nth| format!("host{nth}")) {
        sshd.introduce(&near, &name);
        teams.args(["--host", &name]);
    }
    let open = || {
        let (began, mut screen) = (Utc::now(), Tty::start(&teams));
        let all = format!("{} runs", HOSTS * RUNS);
        screen.await_text(|text| text.contains(&all), |screen| screen.read_for(Duration::from_millis(1)));
        // The machine notes each session as soon as ssh has signed in.
        let connected = written(&machine.home.join("session")).unwrap();
        ([began, connected].map(|since| (Utc::now() - since).as_seconds_f64() * 1e3), screen)
    };
    let times: Vec<[f64; 2]> = (0..5).map(|_| open().0).collect();
    let median = |nth: usize| times.iter().map(|time| time[nth]).collect::<Samples>().median();
    figure("to a screen of 10 hosts with 20 runs each, one more hanging, median", median(0), "ms");
    target("of that, from when the last has connected", median(1), "ms", 1_000.0);

    let (_, mut screen) = open();
    screen.read_for(Duration::from_secs(2));
    // ssh's keep-alives go no further than sshd.
    let links = processes_with_argument("--link");
    assert_eq!(links.len(), HOSTS);
    let traffic = || links.iter().map(|link| bytes_read(*link) + bytes_written(*link)).sum::<f64>();
    let before = traffic();
    screen.read_for(Duration::from_secs(SECONDS));
    target("what the hosts' crews read and write at rest", traffic() - before, "bytes", 0.0);
}
