//! `crew backlog`: goals that are worked on apart, and land only once proved.

mod day;
mod mistakes;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::restoring::kill_run;
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{CREW, Stage, pick, poll, wait_for};

pub const CHECK: &str = "python3 -m unittest";

/// A project with one function and its test.
pub fn shop(script: Value) -> Stage {
    let stage = Stage::new(script);
    stage.write("price.py", "def price(count):\n    return count * 2\n");
    stage.write("test_price.py", test_of("price", "price(3)", "6"));
    stage.write(".gitignore", ".env\nmade\n");
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    stage.commit();
    stage.shell("git branch -M main");
    stage
}

pub fn test_of(module: &str, call: &str, value: &str) -> String {
    format!(
        "import unittest\nfrom {module} import *\n\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual({call}, {value})\n"
    )
}

/// A reply that writes these files where the agent works.
pub fn writes(files: &[(&str, &str)]) -> Value {
    let write = |(name, text): &(&str, &str)| format!("printf %s {} | tee {name}", shlex::try_quote(text).unwrap());
    calls([bash(&files.iter().map(write).collect::<Vec<_>>().join("; "))])
}

fn write_here(path: &str, text: &str) -> Value {
    bash(&format!("mkdir -p $(dirname {path}); printf %s {} | tee {path}", shlex::try_quote(text).unwrap()))
}

/// A reply that adds a module with a function of that name, and its test.
pub fn adds(name: &str) -> Value {
    let (code, test) =
        (format!("def {name}(count):\n    return count + 1\n"), test_of(name, &format!("{name}(1)"), "2"));
    writes(&[(&format!("{name}.py"), &code), (&format!("test_{name}.py"), &test)])
}

fn once(words: &str, mut reply: Value) -> Value {
    reply["when"] = json!(words);
    reply
}

impl Stage {
    pub fn goals(&self) -> Value {
        serde_json::from_str::<Value>(&self.crew_says(&["backlog", "--json"])).unwrap()["goals"].take()
    }

    pub fn start_backlog(&self, options: &[&str]) {
        self.crew_says(
            &[&["backlog", "start", "--check", CHECK], options, &["--", "--permission-mode", "manual"]].concat(),
        );
    }

    #[track_caller]
    pub fn until_goals(&self, states: &[&str]) -> Value {
        let goals = poll(|| Some(self.goals()).filter(|goals| pick(goals, "state") == states));
        goals.unwrap_or_else(|| panic!("gave up waiting for {states:?}:\n{}", self.crew_says(&["backlog"])))
    }

    /// `crew backlog wait`, which must exit with `code`.
    #[track_caller]
    pub fn backlog_rests(&self, code: i32) -> Value {
        let output = self.crew(&["backlog", "wait", "--timeout", "600"]);
        assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stdout));
        self.goals()
    }

    pub fn kill_worker(&self) {
        let key = crew::backlog::BacklogFolder::all(&self.home.join(".local/state/crew")).remove(0);
        let listed = self.shell("ps -Aww -o pid= -o args=");
        let line = listed.lines().find(|line| line.ends_with(&format!("internal-backlog {}", key.key()))).unwrap();
        let worker = Pid::from_raw(line.split_whitespace().next().unwrap().parse().unwrap()).unwrap();
        kill_process(worker, Signal::KILL).unwrap();
        key.outwait_worker();
    }
}

#[test]
fn only_proved_work_lands_and_the_users_own_stays_as_it_is() {
    let tripled = "def price(count):\n    return count * 2\n\n\ndef tripled(count):\n    return count * 3\n";
    let halved = "def price(count):\n    return count * 2\n\n\ndef halved(count):\n    return count // 2\n";
    let both = format!("{tripled}\n\ndef halved(count):\n    return count // 2\n");
    let mut late = writes(&[("price.py", halved), ("test_halved.py", &test_of("price", "halved(8)", "4"))]);
    late["gate"] = json!("late");
    let stage = shop(json!({
        "first": [
            calls([bash("mkdir .team; touch .team/plan.md; cat .env made; printenv CREW_PORT")]),
            writes(&[("price.py", tripled), ("test_tripled.py", &test_of("price", "tripled(2)", "6"))]),
            says("Added tripled.\nSigned-off-by: Nobody"),
        ],
        "second": [late, says("Done."), once("conflict", writes(&[("price.py", &both)])), says("Resolved.")],
        "cheat": [writes(&[("fee.py", "def fee():\n    return 0\n"), ("test_fee.py", &test_of("fee", "fee()", "0"))]), says("Done.")],
    }));
    // The cheat has files of its own, so that it is doubted whether or not the first goal has landed by then.
    stage.write("fee.py", "def fee():\n    return 5\n");
    stage.write("test_fee.py", test_of("fee", "fee()", "5"));
    stage.write(".worktreeinclude", ".env\n");
    stage.commit();
    stage.shell(
        "printf '#!/bin/sh\\necho Hooked: yes >> \"$1\"\\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg",
    );
    stage.shell(
        "echo own-secret > .env; echo staged > staged; git add staged; echo unstaged >> README.md; echo own > own",
    );
    stage.write_home(
        "todo.md",
        "# Today\r\n- [ ] # Triple `$(touch x)` ROLE=first\r\n- [x] Done before\r\n- [ ] Halve ROLE=second\r\n",
    );
    assert_eq!(stage.crew_says(&["backlog", "add", "--file", stage.home.join("todo.md").to_str().unwrap()]), "1\n2");
    stage.start_backlog(&["--jobs", "3", "--land", "--setup", "echo was-set-up > made"]);
    stage.crew_says(&["backlog", "add", "Make it free ROLE=cheat"]);

    stage.until_goals(&["landed", "working", "needs_you"]);
    stage.hear("first", "own-secret\nwas-set-up\n2");
    stage.kill_worker();
    stage.backlog_rests(4);
    stage.shell("git commit -nqm mine staged; echo again >> staged; git add staged");
    let users_work = stage.shell("git status --porcelain; git diff HEAD");
    stage.crew_says(&["backlog", "start"]);
    stage.crew_says(&["backlog", "start"]);
    stage.model.open("late");

    let goals = stage.backlog_rests(3);
    assert_eq!(pick(&goals, "state"), ["landed", "landed", "needs_you"]);
    assert_eq!(stage.model.times_heard("second", "ROLE=second"), 1);
    assert_eq!(stage.shell("git log --format=%s -3"), "Halve ROLE=second\nmine\n# Triple `$(touch x)` ROLE=first\n");
    assert_eq!(stage.shell("git show --format= --name-only HEAD^^"), "price.py\ntest_tripled.py\n");
    let message = stage.shell("git log --format=%B -1 HEAD^^");
    for part in ["> Added tripled.\n> Signed-off-by", "Proved by crew with `python3 -m unittest`", "Hooked: yes"] {
        assert!(message.contains(part), "{message}");
    }
    assert_eq!((stage.shell("git status --porcelain; git diff HEAD"), stage.read("price.py")), (users_work, both));
    assert_eq!(stage.shell("git branch --format='%(refname:short)'"), "crew-3-make-it-free-role-cheat\nmain\n");
    assert!(goals[2]["reason"].as_str().unwrap().starts_with("doubtful") && goals[1]["cost_usd"].as_f64() > Some(0.0));
    stage.crew_refuses(&["backlog", "land", "3"], "only one that is ready");
    stage.crew_refuses(&["backlog", "accept", "3"], "only a person");

    // The run of the goal that had a conflict tells of what has landed, and of nobody else's work.
    let [second, cheat] = [1, 2].map(|nth| goals[nth]["run"].as_str().unwrap());
    let report = stage.crew_says(&["report", second]);
    assert!(report.contains("2 files, +11 -0") && report.contains("**work**: proved. crew ran"), "{report}");
    assert!(report.contains("Nothing that crew knows of") && !report.contains("pull"), "{report}");
    assert!(!report.contains("Your work has a conflict"), "{report}");
    assert!(stage.crew_says(&["runs"]).lines().any(|line| line.contains(second) && line.contains("PASS (proved)")));
    let diff = stage.crew(&["diff", "--run", second]);
    assert_eq!(String::from_utf8_lossy(&diff.stderr), "");
    stage.write_home("goal.patch", &String::from_utf8_lossy(&diff.stdout));
    assert_eq!(stage.shell("git apply --numstat ~/goal.patch"), stage.shell("git show --format= --numstat"));
    assert!(stage.crew_says(&["report", cheat]).contains("**work**: doubtful."));
    stage.configure("scripted_approvals = true");
    stage.crew_says(&["backlog", "start", "--no-land"]);
    stage.crew_says(&["backlog", "accept", "3"]);
    stage.backlog_rests(0);
    let report = stage.crew_says(&["report", cheat]);
    assert!(report.contains("2 files, +2 -2") && report.contains("the user accepted that"), "{report}");

    let first = &goals[0]["commit"].as_str().unwrap()[..12];
    stage.crew_refuses(&["backlog", "revert", "1"], &format!("changed price.py; run `git revert {first}`"));
    let listing = stage.crew_says(&["backlog"]);
    assert!(listing.contains(&format!("{first:.8} proved")) && listing.contains("was not reverted"), "{listing}");
    stage.crew_says(&["backlog", "drop", "3"]);
    assert!(stage.shell("git show crew-3-make-it-free-role-cheat:fee.py").contains("return 0"));
    stage.crew_says(&["backlog", "revert", "2"]);
    assert_eq!(stage.read("price.py"), tripled);
}

#[test]
fn a_run_that_dies_goes_on_and_a_ready_goal_lands_only_when_told_and_when_nothing_is_in_the_way() {
    let stage = shop(
        json!({ "tax": [adds("tax"), calls([held_command("work")]), once("crew has restored it", calls([bash("rm work.*")])), says("Done.")] }),
    );
    stage.crew_says(&["backlog", "add", "Add tax ROLE=tax"]);
    stage.start_backlog(&[]);
    wait_for("its command", || {
        std::path::Path::new(stage.goals()[0]["worktree"].as_str()?).join("work.began").exists().then_some(())
    });
    kill_run(&stage, Signal::KILL);
    stage.hear("tax", "was running");
    let ready = stage.backlog_rests(0);
    assert_eq!((pick(&ready, "state"), stage.has("tax.py")), (vec!["ready".into()], false));

    stage.write("tax.py", "mine");
    stage.crew_refuses(&["backlog", "land", "1"], "is ready: your own work on tax.py is in the way");
    stage.shell("mv tax.py mine.py");
    stage.crew_says(&["backlog", "land", "--all"]);
    assert_eq!(stage.shell("git rev-parse HEAD").trim(), ready[0]["commit"]);
    assert_eq!(stage.shell("git worktree list").lines().count(), 1);
}

#[test]
fn bad_input_gets_a_clear_error_and_changes_nothing() {
    let stage = Stage::without_claude("shop");
    stage.write("prose.md", "Nothing but prose.\n- [x] and this\n");
    stage.write(".team/config.md", "---\nsetup: touch ran\n---\n");
    for (state, line, words) in [
        ("true", "add --onto nowhere a", "there is no local branch nowhere"),
        ("true", "add --after 1 a", "circle"),
        ("true", "add --after 7 a", "there is no goal 7"),
        ("true", "add --file prose.md", "has no list item"),
        ("true", "add --file missing.md", "can't read missing.md"),
        ("true", "start --land", "there is no check"),
        ("true", "start --check true", "has not been approved"),
        ("true", "start --check true -- -p", "can hold no prompt"),
        ("true", "retry 1", "there is no goal 1"),
        ("git switch -q --detach", "add a", "HEAD is detached"),
        ("rm -rf .git; git init -q", "add a", "no commit yet"),
        ("rm -rf .git", "add a", "no git repository"),
    ] {
        stage.shell(state);
        stage.crew_refuses(&Vec::from_iter(["backlog"].into_iter().chain(line.split(' '))), words);
        assert!(!stage.home.join(".local/state/crew/backlogs").exists(), "{line}");
    }

    stage.shell("git init -q; git commit -q --allow-empty -m first");
    stage.crew_says(&["backlog", "add", "a"]);
    stage.backlog_rests(3);
    stage.shell("sed -i.old 's/\"format\":1/\"format\":2/' ~/.local/state/crew/backlogs/*/backlog.json");
    stage.crew_refuses(&["backlog", "add", "b"], "is in format 2");
}

#[test]
fn set_up_has_a_copy_of_the_active_environment_and_goals_that_it_parked_go_on_together() {
    for place in ["shop/.venv", "elsewhere"] {
        let mut stage = Stage::without_claude("shop");
        stage.install("claude", "echo '9.9.9 (Claude Code)'");
        stage.write("price.py", "");
        stage.commit();
        let environment = stage.project.with_file_name(place);
        stage.shell(&format!("python3 -m venv --without-pip {}", environment.display()));
        let pip = environment.join("bin/pip");
        let installs = "import sys\nopen(sys.prefix + '/installed', 'w')\nsys.exit('into ' + sys.prefix[-28:])";
        stage.write(&pip, format!("#!{}/bin/python\n{installs}\n", environment.display()));
        stage.shell(&format!("chmod +x {}", pip.display()));
        let path = format!("{}/bin:{}", environment.display(), stage.environment["PATH"].display());
        stage.environment.extend([("PATH", path.into()), ("VIRTUAL_ENV", environment.clone().into())]);

        stage.write_home("todo.md", "- a\n- b\n");
        assert_eq!(stage.shell(&format!("{CREW} backlog add --file ~/todo.md")), "1\n2\n");
        let again = stage.shell(&format!("echo '- c' >> ~/todo.md; {CREW} backlog add --file ~/todo.md 2>&1"));
        assert!(again.starts_with("3\ncrew: skipped 2 goals that the backlog has already (1, 2)"), "{again}");

        let all_park_with = |words: &str| {
            let reasons = pick(&stage.backlog_rests(3), "reason");
            assert!(reasons.iter().all(|reason| reason.contains(words)), "{reasons:?}");
        };
        stage.start_backlog(&["--setup", "pip install -e ."]);
        all_park_with("venv; its output");
        assert!(!environment.join("installed").exists());
        assert!(stage.crew_says(&["backlog", "start"]).contains("3 goals still wait for you"));
        stage.crew_refuses(&["backlog", "retry", "1", "4"], "there is no goal 4");
        let retried = stage.crew_says(&["backlog", "retry", "1", "2", "3", "be brief"]);
        assert_eq!(retried.lines().count(), 3, "{retried}");
        all_park_with("venv; its output");
        assert_eq!(stage.crew_says(&["backlog", "retry", "2", "1", "more", "test"]).lines().count(), 1);
        all_park_with("venv; its output");
        stage.crew_says(&["backlog", "start", "--setup", "echo $PIP_REQUIRE_VIRTUALENV activated virtualenv; false"]);
        all_park_with("1 activated virtualenv. The worktree has no Python environment");
    }
}

#[test]
fn goals_are_added_started_answered_reviewed_and_landed_from_the_teams_screen() {
    let free = writes(&[
        ("price.py", "def price(count):\n    return 0\n"),
        ("test_price.py", &test_of("price", "price(3)", "0")),
    ]);
    let question = json!({ "question": "Which rate?", "header": "Rate", "multiSelect": false,
        "options": [{ "label": "Flat", "description": "One rate" }, { "label": "Stepped", "description": "Several" }] });
    let stage = shop(json!({
        "tax": [calls([json!(["AskUserQuestion", { "questions": [question] }])]), adds("tax"), says("Added tax.")],
        "free": [free, says("Done."), once("not free", calls([bash("git checkout main -- .")])), adds("rebate"), says("Done.")],
    }));
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"], "defaultMode": "default"}}"#);
    let teams = stage.open(CREW, &["teams"]);
    teams.see("No run is live.").press("a").press("Add tax ROLE=tax").press(ENTER).see("not started");
    teams.press("S").press(CHECK).press(ENTER).see("1 needs you").see("e answer");
    teams.press("e").see("shop goal 1").answer("Which rate?", "1\r");
    stage.until_goals(&["ready"]);
    teams.see("proved").press("a").press("Make it free ROLE=free").press(ENTER).see("doubtful");
    teams.press("e").answer("crew doubts", "n").see("Send it back").press("It is not free.").press(ENTER);
    stage.until_goals(&["ready", "ready"]);

    teams.see("2 ready").press("j").press(ENTER).see("Added tax.").see("❯\u{a0}").press(TOGGLE).press("d");
    teams.see("shop backlog");
    stage.until_goals(&["ready", "ready"]);
    teams
        .see("2 ready")
        .press("v")
        .see("Proved by crew")
        .press("L")
        .see("again to land goal 1")
        .press("L")
        .see("1 landed");
    assert_eq!((stage.has("tax.py"), stage.has("rebate.py")), (true, false));
}

#[test]
fn a_new_worktree_has_the_users_unpushed_commits_and_is_ready_before_its_agent_starts() {
    let isolated = |role| json!(["Agent", { "description": role, "prompt": format!("ROLE={role} Look."), "isolation": "worktree" }]);
    let look = || calls([bash("cat unpushed .env made; pwd")]);
    let stage = shop(json!({ "lead": [look()], "boss": [calls([isolated("dev")])], "dev": [look()] }));
    stage.shell("git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; git remote set-head origin main");
    stage.write("unpushed", "only-here\n");
    stage.write(".worktreeinclude", ".env\n");
    stage.write(".team/config.md", "---\nsetup: echo port-$CREW_PORT > made\n---\n");
    stage.commit();
    stage.write(".env", "own-secret\n");

    let teams = stage.open(CREW, &["teams"]);
    teams.see("No run is live.").press("N").see("worktree of").press(ENTER).see("echo port-").press("yes").press(ENTER);
    teams.see("❯\u{a0}").say("Look.");
    stage.hear("lead", "only-here\nown-secret\nport-2");
    stage.crew_says(&["--detach", "--permission-mode", "manual", "ROLE=boss"]);
    stage.hear("dev", "only-here");

    stage.script(json!({ "chief": [calls([isolated("other")])], "other": [look()] }));
    stage.write_home("own.json", "{}");
    stage.crew_says(&["--detach", "--permission-mode=manual", "--settings=../home/own.json", "ROLE=chief"]);
    stage.hear("other", "only-here");
}

#[test]
fn a_team_in_a_backlog_asks_nothing_and_its_developer_tests_the_code_of_a_ready_worktree() {
    let task = write_here(".team/tasks/T1.md", &brief("T1", "Tax", "crew:dev-backend", "tax.py, test_tax.py", CHECK));
    let mut developer = specialist("dev", "crew:dev-backend", "T1 Tax", ".team/tasks/T1.md");
    developer[1]["isolation"] = json!("worktree");
    let filed = json!([{ "criterion": "it works", "met": true, "observed": "1 gave 2" }]);
    let mut stage = shop(json!({
        "boss": [
            on("This goal is in a backlog, and the user is away", [task, create_task("T1 Tax"), developer]),
            on("T1 is built", [bash("git merge --no-edit worktree-agent-$ID(dev)"), specialist("qa", "crew:qa", "T1 qa", ".team/tasks/T1.md")]),
            on("T1: PASS", [set_task("1", "completed")]),
            says("Added tax. I assumed a flat rate."),
        ],
        "dev": [
            calls([bash("cat made; cd / && python3 -c 'import price; print(price.__file__)'")]),
            adds("tax"),
            calls([bash("git add -A && git commit -qm work")]),
            says("T1 is built"),
        ],
        "qa": [calls([bash(CHECK), json!(["mcp__crew__report", { "task": "T1", "verdict": "PASS", "criteria": filed }])]), says("T1: PASS")],
    }));
    // As an editable install does, this leads to the user's checkout.
    stage.environment.insert("PYTHONPATH", stage.project.clone().into());
    stage.write(".git/info/exclude", "__pycache__\n");
    stage.crew_says(&["backlog", "add", "/crew:team add tax ROLE=boss"]);
    stage.start_backlog(&["--land", "--setup", "basename $PWD > made"]);

    assert_eq!(pick(&stage.backlog_rests(0), "state"), ["landed"]);
    let heard = stage.model.inputs("dev").concat();
    let worktree = heard.lines().find(|line| line.starts_with("agent-")).unwrap();
    assert!(heard.contains(&format!("/.claude/worktrees/{worktree}/price.py")), "{heard}");
    let commit = stage.shell("git show --name-only --format=%B");
    assert!(commit.contains("I assumed a flat rate.") && commit.ends_with("\n\ntax.py\ntest_tax.py\n"), "{commit}");
    assert!(!stage.journal().contains(r#""asked""#));
    let runs = stage.crew_says(&["runs"]);
    assert!(runs.contains("T1 PASS, work PASS (proved)"), "{runs}");
}

#[test]
fn the_demo_leads_to_a_backlog_whose_keys_work() {
    let stage = Stage::without_claude("shop");
    let mut demo = stage.open(CREW, &["demo"]);
    demo.see("d backlog").press("d").see("shop backlog").see("1 needs you");
    demo.press("e").answer("crew doubts", "y\r").see("6 landed").press("q");
    assert_eq!(demo.exit_code(), Some(0));
}
