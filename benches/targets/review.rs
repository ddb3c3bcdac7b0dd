//! What snapshots cost a call and the disk, and how quick a long diff is.

use std::fs;
use std::time::Duration;

use chrono::Utc;
use crew::base::files::files_below;
use crew::tui::app::{App, Keymap, RunMode, View};
use crew::tui::theme::Theme;
use crew::worktree::review::Reviewer;
use ratatui::buffer::Buffer;

use crate::figures::{Samples, figure, in_turns, milliseconds, target};
use crate::lead::{self, DONE};
use crate::stage::rows::{append, command_hook};
use crate::stage::stand_in::StandIn;
use crate::stage::terminal::TOGGLE;
use crate::stage::{Stage, crew_program, wait_for};
use crate::tty::{SIZE, Tty};

/// Commits 50,000 small source files.
pub fn fill(stage: &Stage) {
    for nth in 0..50_000 {
        stage.write(format!("src/{}/{}/{nth}.py", nth / 2_500, nth / 50), format!("size = {nth}\n").repeat(40));
    }
    // Left to itself, git would pack so many objects in the background, while a row is being timed.
    stage.shell("git add -A && git -c gc.autoDetach=false commit -qm files");
}

fn call(claude: &StandIn, id: &str, work: impl FnOnce()) {
    claude.acknowledged(&command_hook("PreToolUse", "ann", id, "make"));
    work();
    claude.acknowledged(&command_hook("PostToolUse", "ann", id, "make"));
}

fn until_snapshot(stage: &Stage) {
    wait_for("the first snapshot", || stage.journal().contains(r#""baseline""#).then_some(()));
}

pub fn snapshots() {
    let (plain, large) = (lead::stage(), lead::stage());
    plain.shell("rm -rf .git");
    fill(&large);
    let [without, with] = in_turns(5, |nth| {
        let mut started = None;
        milliseconds(|| started.insert(Tty::start(&[&plain, &large][nth].command(crew_program()))).await_char(DONE))
    });
    figure("the lead's first frame, median: no repository", without.median(), "ms");
    target("the same, more with 50,000 files", with.median() - without.median(), "ms", 10.0);

    for stage in [&plain, &large] {
        fs::remove_dir_all(stage.home.join(".local/state")).unwrap();
        fs::remove_file(stage.home.join("plugin")).unwrap();
    }
    let mut runs = [lead::start(&plain), lead::start(&large)];
    figure("the first snapshot, meanwhile", milliseconds(|| until_snapshot(&large)), "ms");
    let mut calls = 0..;
    for (what, writes, limit) in [("changes nothing", false, 2.0), ("changes a file", true, 30.0)] {
        let [without, with] = in_turns(300, |nth| {
            let ((crew, claude), id) = (&mut runs[nth], calls.next().unwrap());
            let edit = || [&plain, &large][nth].write(format!("src/0/0/{}.py", id % 50), format!("size = {id}\n"));
            crew.read_for(Duration::from_millis(2));
            // The next call is the one that waits for what this one changed.
            milliseconds(|| {
                call(claude, &format!("{id}a"), || _ = writes.then(edit));
                claude.acknowledged(&command_hook("PreToolUse", "ann", &format!("{id}b"), "make"));
                claude.acknowledged(&command_hook("PostToolUse", "ann", &format!("{id}b"), "make"));
            })
        });
        target(
            &format!("a call that {what} and the next, more with them"),
            with.median() - without.median(),
            "ms",
            limit,
        );
    }

    let stored =
        || files_below(large.store().runs()[0].folder()).iter().map(|file| file.metadata().unwrap().len()).sum();
    let mut log_for = |seconds: u32| -> u64 {
        for line in 0..seconds * 20 {
            append(&large.project.join("server.out"), format!("request {line} took 12 ms\n"));
            runs[1].0.read_for(Duration::from_millis(50));
        }
        stored()
    };
    let (early, late) = (log_for(3), log_for(10));
    target("growth of the run's folder while a log is written", (late - early) as f64, "bytes", 0.0);
}

pub fn long_diff() {
    let stage = lead::stage();
    let code = |factor: u32| -> String {
        (0..5_000).map(|nth| format!("    let total_{nth} = price(\"{nth}\", {factor}) * 2; // in cents\n")).collect()
    };
    stage.write("orders.rs", code(1).replacen("cents", "ψ", 1));
    stage.commit();
    let (mut crew, claude) = lead::start(&stage);
    until_snapshot(&stage);
    call(&claude, "rewrite", || stage.write("orders.rs", code(2)));
    call(&claude, "next", || ());
    crew.read_for(Duration::from_millis(200));
    let opening = milliseconds(|| {
        crew.press(format!("{TOGGLE}6"));
        crew.await_char('ψ');
    });
    target("a diff of 10,000 lines, from the key to the screen", opening, "ms", 100.0);
    drop(crew);
    if !crate::builds::is_this_build() {
        return;
    }

    let run = &stage.store().runs()[0];
    let mut app = App::new(RunMode::Watch, Theme::default(), Keymap::default(), SIZE, Utc::now());
    app.scene.team = run.team().unwrap();
    app.show(View::Changes);
    let mut reviewer = Reviewer::default();
    // The first answer has the list, and the second the diff of its first file.
    for _ in 0..2 {
        let (team, query) = (app.scene.team.clone(), app.review_query().unwrap());
        reviewer.answer(&team, &run.shelf(), &query, &|| true, |answer| app.take_review_answer(answer));
    }
    assert!(app.diff().unwrap().rows.len() > 10_000);
    let mut buffer = Buffer::empty(SIZE.into());
    let frame = |_| {
        app.selection.scroll.lines += 20;
        milliseconds(|| app.take_measurements(crew::tui::ui::draw(&app, None, &mut buffer).measured))
    };
    target(
        "a frame while scrolling through it, p99",
        (0..240).map(frame).collect::<Samples>().percentile(99),
        "ms",
        5.0,
    );
}

pub fn proof() {
    let stage = Stage::without_claude("shop");
    stage.write("tests/size.sh", "grep -q size src/0/0/0.py");
    fill(&stage);
    let prove = |nth: usize| {
        // With the code and its test both changed, every trial is made.
        stage.write("src/0/0/0.py", format!("size = 'new {nth}'"));
        stage.write("tests/size.sh", format!("grep -q 'new {nth}' src/0/0/0.py"));
        milliseconds(|| _ = stage.crew_says(&["prove", "--", "sh", "tests/size.sh"]))
    };
    figure("the first proof, in 50,000 files", prove(0), "ms");
    target("each later one, median", (1..8).map(prove).collect::<Samples>().median(), "ms", 1_000.0);
}
