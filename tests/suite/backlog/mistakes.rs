//! Goals whose agents do with git, pip and stray files what real ones do.

use serde_json::json;

use super::{adds, shop};
use crate::stage::pick;
use crate::stage::script::*;

#[test]
fn a_goal_reaches_neither_the_users_stash_nor_their_environment_and_lands_no_leftovers() {
    let leftovers = "python3 -m venv --without-pip env; cp price.py price.py.bak; echo x | tee nohup.out run.log";
    let mut stage = shop(json!({ "first": [
        calls([bash("git stash; python3 -m unittest; git stash pop")]),
        on("leave it alone", [bash("git checkout main")]),
        on("Only crew moves main", [bash(&format!("pip install -e .; {leftovers}"))]),
        after("there", [bash("true")]),
    ] }));
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash", "Write"]}}"#);
    stage.shell("git switch -qc mine; echo draft >> price.py; git stash -q");
    let environment = stage.home.join("python");
    stage.shell("python3 -m venv --without-pip ~/python");
    let pip = format!("#!{}/bin/python\nimport sys\nprint('installed into', sys.prefix)\n", environment.display());
    stage.write_home("python/bin/pip", &pip);
    stage.shell("chmod +x ~/python/bin/pip");
    let path = format!("{}/bin:{}", environment.display(), stage.environment["PATH"].display());
    stage.environment.extend([("PATH", path.into()), ("VIRTUAL_ENV", environment.into())]);

    stage.crew_says(&["backlog", "add", "--onto=main", "ROLE=first Add one"]);
    stage.start_backlog(&["--land"]);
    stage.hear("first", "/crew-venv");
    let sample = format!("{}/sample.log", stage.goals()[0]["worktree"].as_str().unwrap());
    let write_sample = json!(["Write", { "file_path": sample, "content": "wanted" }]);
    stage.script(json!({ "first": [calls([write_sample]), adds("one")] }));
    stage.model.open("there");
    let goals = stage.backlog_rests(0);
    assert_eq!(stage.shell("git show --format= --name-only main"), "one.py\nsample.log\ntest_one.py\n");
    assert_eq!(pick(&goals, "reason"), ["its leftovers were dropped: nohup.out, price.py.bak, run.log"]);
    assert_eq!(stage.shell("git stash list | wc -l").trim(), "1");
}

#[test]
fn work_that_is_committed_elsewhere_or_breaks_the_set_up_is_sent_back_or_named() {
    let commit = "git add .; git commit -qm own";
    let stage = shop(json!({
        "aside": [
            adds("one"),
            calls([bash(&format!("git switch -qc feat; {commit}; git switch -q -"))]),
            says("Done."),
            on("was left on the branch feat", [bash("git merge feat; echo absent | tee requirements.txt")]),
            says("Done."),
            on("no package absent", [bash("rm requirements.txt")]),
        ],
        "sneak": [adds("two"), calls([bash(&format!("git checkout -q $(echo main); {commit}"))])],
    }));
    stage.shell("git switch -qc mine");
    stage.crew_says(&["backlog", "add", "--onto=main", "Add one\nROLE=aside"]);
    stage.crew_says(&["backlog", "add", "--onto=main", "--after=1", "ROLE=sneak Add two"]);
    stage.start_backlog(&["--land", "--setup", "! sed 's/^/no package /' requirements.txt"]);
    let goals = stage.backlog_rests(3);
    assert_eq!(pick(&goals, "state"), ["landed", "parked"], "{goals}");
    let unproved = stage.shell("git rev-parse --short=12 main");
    let reason = format!("{} was made in its worktree, and is on main with no proof", unproved.trim());
    assert!(goals[1]["reason"].as_str().unwrap().ends_with(&reason), "{goals}");
}
