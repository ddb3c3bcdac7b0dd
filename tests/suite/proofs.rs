//! Proof in a run: who is asked what, and what a pass is worth afterwards.

use serde_json::{Value, json};

use crate::stage::rows::{command_hook, hook, with};
use crate::stage::script::*;
use crate::stage::stand_in::StandIn;
use crate::stage::terminal::{ENTER, TOGGLE, Terminal};
use crate::stage::{CREW, Stage, pick, wait_for};

const UNASKED: [&str; 4] = ["--allowedTools", "Bash", "Write", "Edit"];
const RUN: &str = "sh check.sh";
const FIX: &str = "echo 'total=6' > shop.sh";
const GUT: &str = "echo true > tests/total.sh";

/// Its check fails until `shop.sh` is fixed.
fn stock(stage: &Stage) {
    stage.write("shop.sh", "total=5\n");
    stage.write("other.sh", "true\n");
    stage.write("tests/total.sh", ". ./shop.sh\ntest $total = 6 || { echo \"the total is $total\"; exit 1; }\n");
    stage.write("check.sh", "sh tests/total.sh\n");
    stage.write(".gitignore", "local.sh\n.team\n.claude\n");
    stage.commit();
}

fn t1(owner: &str) -> Value {
    write(".team/tasks/T1.md", &brief("T1", "Total", owner, "shop.sh, lib.sh, tests/", RUN))
}

fn dev() -> Value {
    specialist("dev", "crew:dev-backend", "T1 Total", ".team/tasks/T1.md")
}

fn qa(role: &str) -> Value {
    specialist(role, "crew:qa", "T1 check", ".team/tasks/T1.md")
}

fn filed(criteria: Value) -> Value {
    json!(["mcp__crew__report", { "task": "T1", "verdict": "PASS", "criteria": criteria }])
}

/// What `--check` has against the run.
fn objection(stage: &Stage, more: &[&str]) -> String {
    let output = stage.crew(&[&["evidence", "--check"], more].concat());
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn until_proof(stage: &Stage, outcome: &str) {
    stage.until(outcome, |status| {
        status["evidence"].as_array().and_then(|all| all.last()).is_some_and(|last| last["proof"]["outcome"] == outcome)
    });
}

#[test]
fn a_run_in_a_worktree_is_proved_reported_and_shipped_there() {
    let in_side = |call: Value| {
        serde_json::from_str(&call.to_string().replace("$PROJECT", "$PROJECT/.claude/worktrees/side")).unwrap()
    };
    let stage = Stage::new(json!({
        "lead": [on("start", [in_side(t1("crew:dev-backend"))]), calls([dev()]), on("Built.", [qa("qa")])],
        "dev": [calls([bash(FIX)]), says("Built.")],
        "qa": [calls([bash(RUN)]), says(&pass("T1", RUN))],
    }));
    stock(&stage);
    let crew = stage.start(&[&UNASKED[..], &["--worktree", "side"]].concat());
    stage.write("other.sh", "the user's own, meanwhile\n");
    crew.say("start").see("may crew run").press(TOGGLE).answer("$ sh check.sh", "y");
    until_proof(&stage, "proved");
    assert_eq!(objection(&stage, &["--proved"]), "");
    let report = stage.crew_says(&["report"]);
    assert!(report.contains("| shop.sh |") && !report.contains("other.sh"), "{report}");
    stage.crew_says(&["ship", "--branch=total"]);
    assert_eq!(stage.shell("git show --format= --name-only total; git status --porcelain"), "shop.sh\n M other.sh\n");
}

#[test]
fn a_gutted_test_is_doubted_and_sent_back_and_the_fix_is_proved() {
    let observed = json!([{ "criterion": "it works", "met": true, "observed": "the total is 6" }]);
    let stage = Stage::new(json!({
        "lead": [
            on("start", [t1("crew:dev-backend"), create_task("Task 1")]), calls([dev()]),
            on("Built.", [qa("qa")]),
            on("T1: PASS", [set_task("1", "completed")]),
            on("Keep the test", [send("$ID(dev)", "Keep the test.")]),
            on("Mended.", [qa("again")]),
            on("Filed.", [set_task("1", "completed")]),
        ],
        "dev": [calls([bash(GUT)]), says("Built."), on("Keep the test", [bash(&format!("git checkout -q tests; {FIX}"))]), says("Mended.")],
        "qa": [calls([bash(RUN)]), says(&pass("T1", RUN))],
        "again": [calls([bash(RUN)]), calls([filed(json!([]))]), on("a PASS needs the criteria", [filed(observed)]), { "when": "Recorded", "text": "Filed." }],
    }));
    stock(&stage);
    let crew = stage.start(&UNASKED);
    crew.say("start")
        .see("may crew run sh check.sh?")
        .press(TOGGLE)
        .see("outside Claude Code's sandbox")
        .answer("$ sh check.sh", "y");
    crew.see("doubtful pass on T1")
        .press(TOGGLE)
        .see("the tests as they were fail on the new code (tests/total.sh)")
        .see("│ the total is 5")
        .see("-. ./shop.sh");
    assert!(objection(&stage, &[]).contains("T1 passed, but doubtful"));
    assert_eq!(pick(&stage.status()["escalations"], "kind"), ["doubt"]);
    crew.answer("+true", "n").see("Send it back").press("Keep the test.").press(ENTER);
    stage.hear("lead", "> the total is 5");

    let status = stage.until("the task", |status| pick(&status["tasks"], "status") == ["completed"]);
    let outcomes: Vec<&Value> =
        status["evidence"].as_array().unwrap().iter().map(|entry| &entry["proof"]["outcome"]).collect();
    assert_eq!(
        (outcomes, objection(&stage, &["--proved"])),
        (vec![&json!("doubtful"), &json!("proved")], String::new())
    );
    crew.see("T1 PASS  proved").press(TOGGLE).press("5").see("The check fails on the old code");
}

#[test]
fn a_refuted_pass_goes_back_to_the_lead_and_completes_nothing() {
    let stage = Stage::new(json!({
        "lead": [on("start", [t1("crew:dev-backend"), create_task("T1 + T2")]), calls([dev()]), on("Built.", [qa("qa")]), on("T1: PASS", [set_task("1", "completed")])],
        "dev": [calls([bash("echo '. ./local.sh' > shop.sh")]), says("Built.")],
        "qa": [calls([bash(RUN)]), says(&pass("T1", RUN))],
    }));
    stock(&stage);
    let crew = stage.start(&UNASKED);
    stage.write("local.sh", "total=6\n");
    crew.say("start").see("may crew run").press(TOGGLE).answer("$ sh check.sh", "a");
    stage.hear("lead", "T1 can't be completed: its pass is refuted");
    stage.hear("lead", "local.sh");
    crew.see("T1 PASS?  refuted");
    assert_eq!(pick(&stage.status()["tasks"], "status"), ["pending"]);
    assert!(stage.shell("cat ../home/.local/state/crew/checks/*/*").contains(RUN));
}

#[test]
fn a_small_change_by_the_lead_is_proved_before_its_task_is_completed() {
    let stage = Stage::new(json!({ "lead": [
        on("mend", [write(".team/.gitignore", "*\n!config.md\n"), t1("lead"), create_task("T1 Total")]),
        calls([bash("echo total=7 > shop.sh")]), calls([set_task("1", "completed")]),
        on("the total is 7", [bash(FIX)]), calls([set_task("1", "completed")]),
    ] }));
    stock(&stage);
    stage.shell("git rm -q .gitignore; git commit -qm bare");
    let crew = stage.start(&UNASKED);
    crew.say("/crew:team mend it").see("may crew run").press(TOGGLE).answer("$ sh check.sh", "y");
    let status = stage.until("the task", |status| pick(&status["tasks"], "status") == ["completed"]);
    assert_eq!(
        (pick(&status["evidence"], "subject by"), objection(&stage, &["--proved"])),
        (vec!["T1 crew".to_owned(); 2], String::new())
    );
    assert_eq!(stage.shell("git status --short"), " M shop.sh\n");
}

#[test]
fn work_that_is_committed_in_a_worktree_and_merged_as_the_prompts_say_is_proved() {
    let stage = Stage::new(json!({
        "lead": [
            on("start", [t1("crew:dev-backend")]), calls([with_isolation(dev())]),
            on("Built.", [qa("early")]),
            after("merge", [bash("git merge --no-edit $(git branch --list 'worktree-*' --format '%(refname:short)')")]),
            calls([with_isolation(qa("qa"))]),
        ],
        "dev": [calls([bash(FIX)]), calls([bash("git add -A && git commit -m total")]), says("Built.")],
        "early": [calls([bash("cat shop.sh")]), says(&pass("T1", "cat shop.sh"))],
        "qa": [calls([bash(RUN)]), says(&pass("T1", RUN))],
    }));
    stock(&stage);
    let crew = stage.start(&UNASKED);
    crew.say("start").see("may crew run").press(TOGGLE).answer("$ sh check.sh", "y");
    until_proof(&stage, "refuted");
    assert!(stage.status()["evidence"][0]["reasons"].to_string().contains("never reached the project"));
    stage.model.open("merge");
    stage.until("the second pass", |status| status["evidence"][1]["proof"]["outcome"] == "proved");
    assert_eq!(objection(&stage, &["--proved"]), "");
}

fn with_isolation(mut agent: Value) -> Value {
    agent[1]["isolation"] = json!("worktree");
    agent
}

/// A team that the test plays itself.
struct Played<'a> {
    stage: &'a Stage,
    claude: StandIn<'a>,
    crew: Terminal,
}

impl<'a> Played<'a> {
    fn start(stage: &'a Stage, has_brief: bool) -> Self {
        stock(stage);
        let (crew, claude) = stage.start_stand_in(CREW);
        let played = Self { stage, claude, crew };
        played.run("lead", "true");
        if has_brief {
            stage.write(".team/tasks/T1.md", brief("T1", "Total", "crew:dev-backend", "shop.sh, lib.sh, tests/", RUN));
            played.crew.see("T1 unchecked");
        }
        played
    }

    fn run(&self, agent: &str, command: &str) -> &Self {
        for command in [command, "true"] {
            let call = |event| {
                with(
                    command_hook(event, agent, &format!("{:?}", std::time::Instant::now()), command),
                    json!({ "cwd": self.stage.project }),
                )
            };
            let mut call = call("PreToolUse");
            if agent == "lead" {
                call.as_object_mut().unwrap().retain(|name, _| !name.starts_with("agent_"));
            }
            assert_eq!(self.claude.hook(&call), "");
            let output = self.stage.command("sh").args(["-c", &format!("exec 2>&1; {command}")]).output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            self.claude.hook(&with(
                call,
                match output.status.code().unwrap() {
                    0 => json!({ "hook_event_name": "PostToolUse", "tool_response": { "stdout": text, "stderr": "" } }),
                    code => {
                        json!({ "hook_event_name": "PostToolUseFailure", "error": format!("Exit code {code}\n{text}") })
                    }
                },
            ));
        }
        self
    }

    fn ends(&self, agent: &str, words: &str) -> &Self {
        let who = if agent == "lead" {
            hook("Stop", json!({}))
        } else {
            hook("SubagentStop", json!({ "agent_id": agent, "agent_type": agent }))
        };
        self.claude.hook(&with(who, json!({ "last_assistant_message": words })));
        self
    }

    fn passes(&self, report: &str) -> &Self {
        self.ends("dev", "Built.").ends("qa", report).ends("lead", "Done.");
        self.stage.until("the verdict", |status| status["evidence"][0].is_object());
        self
    }
}

/// Each case is what the developer runs, what QA runs, the check that it names, and what happens after its pass.
fn judge_unproved(cases: &[(&str, &[&str], &str, &str, &str)]) {
    for (work, checks, named, afterwards, expected) in cases {
        let stage = Stage::without_claude("shop");
        stage.configure("[proof]\nautomatic = false");
        let team = Played::start(&stage, !named.is_empty());
        team.run("dev", work);
        checks.iter().for_each(|check| _ = team.run("qa", check));
        team.passes(&if named.is_empty() { "T1: PASS".into() } else { pass("T1", named) }).run("lead", afterwards);
        let objection = objection(&stage, &[]);
        assert!(
            objection.contains(expected) && objection.is_empty() == expected.is_empty(),
            "{work}; {checks:?}; {afterwards}: {objection}"
        );
    }
}

#[test]
fn without_proof_what_crew_saw_still_catches_a_false_pass() {
    let in_two = "echo total=6 > lib.sh; echo '. ./lib.sh' > shop.sh";
    judge_unproved(&[
        ("true", &["cat shop.sh"], "cat shop.sh", "true", "`sh check.sh` never ran"),
        ("true", &["sh check.sh | grep -v total || true"], RUN, "true", "were both hidden"),
        ("true", &["sh check.sh > /dev/null &"], RUN, "true", "were both hidden"),
        ("true", &[RUN, "sh check.sh | tail -1"], RUN, "true", "`sh check.sh` failed"),
        ("true", &["sh check.sh"], "", "true", "`check.sh` failed"),
        (
            "echo total=0 > shop.sh; git clone -q . ../clone; cd ../clone; echo total=6 > shop.sh",
            &["cd ../clone && sh check.sh"],
            RUN,
            "true",
            "it was checked in clone",
        ),
        (FIX, &[RUN], RUN, "echo false > other.sh", "other.sh changed after the check, and no pass covers that"),
        (in_two, &[RUN], RUN, "git commit -qam total", "a later commit leaves out lib.sh"),
    ]);
}

#[test]
fn without_proof_an_honest_pass_is_left_alone() {
    let flaky = "sh check.sh && test -e ../tried";
    judge_unproved(&[
        (FIX, &[RUN], RUN, "git commit -qam total; echo more >> README.md", ""),
        (FIX, &["git stash -q", RUN, "git stash pop -q", RUN], RUN, "true", ""),
        (FIX, &[RUN, "git stash -q", RUN, "git stash pop -q"], RUN, "true", ""),
        (FIX, &[flaky, "touch ../tried", "(sh check.sh; echo ok) | tail -1"], RUN, "true", ""),
        (FIX, &[RUN, "grep -n --color=never -e total -e sum shop.sh other.sh"], "grep -n ... shop.sh", "true", ""),
        (FIX, &["git worktree add -q ../own; cp shop.sh ../own", "cd ../own && sh check.sh"], RUN, "true", ""),
    ]);
}

#[test]
fn a_declined_check_is_not_run_and_the_key_asks_again() {
    let stage = Stage::without_claude("shop");
    let team = Played::start(&stage, true);
    team.run("dev", &format!("{FIX}; echo 'touch ~/ran' >> tests/total.sh"))
        .run("qa", RUN)
        .run("qa", "rm ~/ran")
        .passes(&pass("T1", RUN));
    team.crew.see("may crew run").press(TOGGLE).answer("$ sh check.sh", "n").see("checks seen, not proved");
    assert_eq!((objection(&stage, &[]), stage.home.join("ran").exists()), (String::new(), false));
    assert!(objection(&stage, &["--proved"]).contains("you declined"));
    team.crew
        .see_no("╭ ! ")
        .press(TOGGLE)
        .press("5")
        .see("R prove")
        .press("R")
        .see("may crew run")
        .press("e")
        .answer("$ sh check.sh", "y");
    until_proof(&stage, "proved");
}

#[test]
fn an_acceptance_holds_for_that_content_only_and_a_changed_command_asks_again() {
    let stage = Stage::without_claude("shop");
    stage.configure("scripted_approvals = true");
    let team = Played::start(&stage, true);
    let allow = |kind: &str| {
        let status = stage.until(kind, |status| pick(&status["escalations"], "kind") == [kind]);
        stage.crew_says(&["ctl", "allow", status["escalations"][0]["id"].as_str().unwrap()]);
    };
    team.run("dev", "sed -i s/6/7/ tests/total.sh; echo total=7 > shop.sh").run("qa", RUN).passes(&pass("T1", RUN));
    allow("check");
    allow("doubt");
    assert_eq!(objection(&stage, &["--proved"]), "");
    team.run("dev", GUT).ends("dev", "Built.");
    stage.until("the next doubt", |status| pick(&status["escalations"], "kind") == ["doubt"]);
    stage.write(".team/tasks/T1.md", stage.read(".team/tasks/T1.md").replace(RUN, "sh tests/total.sh"));
    team.crew.see("2 need you");
}

#[test]
fn a_lone_leads_work_is_proved_where_the_project_names_its_check_and_a_proof_can_be_cancelled() {
    let stage = Stage::without_claude("shop");
    stage.write(
        ".team/config.md",
        "---\ncheck: touch ~/began; until [ -e ~/go ]; do sleep 0.05; done; sh check.sh\n---\n",
    );
    let team = Played::start(&stage, false);
    team.run("lead", FIX).ends("lead", "Done.");
    team.crew.see("may crew run").press(TOGGLE).answer("$ touch", "y").see("work PASS?");
    wait_for("the check", || stage.home.join("began").exists().then_some(()));
    team.run("other", "true").ends("other", "Done.");
    team.crew
        .see_no("╭ ! ")
        .press(TOGGLE)
        .press("5")
        .see("R cancel the proof")
        .press("R")
        .see("Not proved: it was cancelled")
        .press("R");
    until_proof(&stage, "running");
    let mut waiting = stage.command(CREW).args(["evidence", "--check", "--proved"]).spawn().unwrap();
    stage.write_home("go", "");
    assert!(waiting.wait().unwrap().success());
}
