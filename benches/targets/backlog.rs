//! A backlog: at rest, with many goals, and in a large repository.

use std::time::Duration;

use crew::backlog::BacklogFolder;
use serde_json::{Value, json};

use crate::figures::{Samples, figure, milliseconds, target};
use crate::process::wakeups;
use crate::review::fill;
use crate::stage::script::{bash, calls, says};
use crate::stage::{Stage, wait_for};

fn goals(stage: &Stage) -> Value {
    serde_json::from_str::<Value>(&stage.crew_says(&["backlog", "--json"])).unwrap()["goals"].take()
}

fn start(stage: &Stage, options: &[&str]) {
    stage.crew_says(&[&["backlog", "start"], options, &["--", "--permission-mode", "manual"]].concat());
}

pub fn list() {
    let stage = Stage::without_claude("shop");
    stage.write(
        "todo.md",
        (0..1_000).map(|nth| format!("- Goal {nth}, with a sentence that says what is wanted\n")).collect::<String>(),
    );
    stage.crew_says(&["backlog", "add", "--file", "todo.md"]);
    for arguments in [&["backlog"][..], &["backlog", "--json"]] {
        let list = |_| milliseconds(|| assert!(stage.crew_says(arguments).lines().count() > 1_000));
        let median = (0..11).map(list).collect::<Samples>().median();
        target(&format!("crew {} with 1,000 goals, median", arguments.join(" ")), median, "ms", 100.0);
    }
}

/// One goal waits for an answer, and another for that goal. With nothing to wait for, there is no process at all.
pub fn idle() {
    const SECONDS: u32 = 10;
    let stage = Stage::new(json!({ "lead": [calls([bash("touch made")])] }));
    stage.crew_says(&["backlog", "add", "Ask first"]);
    stage.crew_says(&["backlog", "add", "--after", "1", "Then this"]);
    start(&stage, &[]);
    assert_eq!(stage.crew(&["backlog", "wait"]).status.code(), Some(3));
    let folder = BacklogFolder::all(&stage.home.join(".local/state/crew")).remove(0);
    let worker: u32 =
        stage.shell(&format!("pgrep -f '^crew internal-backlog {}'", folder.key())).trim().parse().unwrap();
    std::thread::sleep(Duration::from_secs(3));
    let before = wakeups(worker);
    std::thread::sleep(Duration::from_secs(SECONDS.into()));
    target("wake-ups of a backlog that waits", (wakeups(worker) - before) / f64::from(SECONDS), "a second", 0.0);
}

/// The check takes no time to speak of, so all that a proof costs is counted as crew's.
pub fn large() {
    const GOALS: usize = 4;
    let work = |nth| {
        format!("echo 'size = {nth}' > new{nth}.py; echo 'grep -qx \"size = {nth}\" new{nth}.py' > tests/{nth}.sh")
    };
    let replies = |nth| (format!("g{nth}"), json!([calls([bash(&work(nth))]), says("Done.")]));
    let stage = Stage::new(Value::Object((0..GOALS).map(replies).collect()));
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    stage.write("tests/old.sh", "true\n");
    stage.shell("git config gc.auto 0");
    fill(&stage);
    start(&stage, &["--check", "cat tests/*.sh | sh -e"]);

    let [mut starting, mut gits_starting, mut landing, mut gits_landing]: [Samples; 4] = Default::default();
    for nth in 0..GOALS {
        gits_starting
            .add(milliseconds(|| drop(stage.shell(&format!("git worktree add -qb plain{nth} ../plain{nth}")))));
        starting.add(milliseconds(|| {
            stage.crew_says(&["backlog", "add", &format!("ROLE=g{nth}")]);
            wait_for("its run", || goals(&stage)[nth]["run"].as_str().map(drop));
        }));
        stage.crew_says(&["backlog", "wait"]);
    }
    // Each landing moves the tip, so that the next goal is put on it and proved again. The last one is left, since it
    // would also remove the staging worktree.
    for nth in 0..GOALS - 1 {
        let plain = format!(
            "target=$(git branch --show-current); cd ../plain{nth}; touch plain{nth}; git add -A; git commit -qm plain; \
             git rebase -q $target; cd -; git merge -q --ff-only plain{nth}; git worktree remove ../plain{nth}"
        );
        gits_landing.add(milliseconds(|| drop(stage.shell(&plain))));
        landing.add(milliseconds(|| drop(stage.crew_says(&["backlog", "land", &(nth + 1).to_string()]))));
    }
    figure("git worktree add, in 50,000 files", gits_starting.median(), "ms");
    target("starting a goal, beyond that", starting.median() - gits_starting.median(), "ms", 2_000.0);
    figure("git's commit, rebase, merge and worktree remove", gits_landing.median(), "ms");
    target("landing a goal with its proof, beyond that", landing.median() - gits_landing.median(), "ms", 2_000.0);
}
