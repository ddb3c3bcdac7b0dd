//! What is kept of a run, and all that can be done with it afterwards.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crew::run::journal::Store;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::stage::model::USAGE;
use crate::stage::rows::{SESSION, append, lines, response};
use crate::stage::script::*;
use crate::stage::terminal::ESC;
use crate::stage::terminal::{ENTER, HOME, TOGGLE, Terminal};
use crate::stage::{CREW, Stage, agent, fixture, pick, wait_for};

fn small_team() -> Stage {
    Stage::new(json!({
        "lead": [on("start", [create_task("T1 Filter"), teammate("ann"), subagent("qa")])],
        "ann": [calls([send("team-lead", "Hello from ann.")]), says("Ann is through."), { "when": "from outside", "text": "Ann has read it." }],
        "qa": [says(&fail("T1", "true"))],
    }))
}

fn run_until_quiet(stage: &Stage, terminal: &Terminal) {
    terminal.say("start");
    stage.hear("lead", "Ann is through.");
    stage.hear("lead", "T1: FAIL");
}

fn is_billed_in_full(stage: &Stage, status: &Value) -> bool {
    status["totals"]["cost_usd"]
        .as_f64()
        .is_some_and(|cost| (cost - 0.00264 * stage.model.billed() as f64).abs() < 1e-9)
}

fn text(stage: &Stage, arguments: &[&str]) -> String {
    let output = stage.crew(arguments);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Everything right of the pane.
fn sidebar(terminal: &Terminal) -> Vec<String> {
    terminal.text().lines().skip(1).take(12).map(|line| line.rsplit('│').next().unwrap().into()).collect()
}

#[test]
fn a_run_survives_a_kill_and_comes_back_with_each_resume() {
    let stage = small_team();
    stage.model.refuse_side_requests();
    let mut crew = stage.start(&[]);
    run_until_quiet(&stage, &crew);
    let live = stage.until("quiet", |status| {
        pick(&status["agents"], "state") == ["idle", "idle", "done"]
            && is_billed_in_full(&stage, status)
            && status["totals"]["tokens"]["output"] == USAGE[1] * stage.model.billed()
    });
    rustix::process::kill_process(stage.server(), Signal::KILL).unwrap();
    crew.exit_code();
    let home = crew::claude::Home::at(&stage.home.join(".claude"));
    wait_for("the lead to end", || crew::claude::follower::running_sessions(&home).is_empty().then_some(()));

    let run = Store::new(&stage.home.join(".local/state/crew")).runs().remove(0);
    assert_eq!(
        [run.folder(), &run.journal].map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
    fs::write(&run.journal, [fs::read(&run.journal).unwrap(), br#"{"at":"2026-"#.into()].concat()).unwrap();
    let killed = stage.status();
    assert_eq!(
        (&killed["live"], pick(&killed["agents"], "name state")),
        (&json!(false), vec!["lead done".into(), "ann done".into(), "qa done".to_owned()])
    );
    let keeps = |status: &Value| ["tasks", "messages", "evidence"].iter().all(|part| status[part] == live[part]);
    assert!(keeps(&killed) && killed["totals"] == live["totals"]);

    let session = run.team().unwrap().session().unwrap().to_owned();
    for how in [&["--resume", &session][..], &["--continue"]] {
        let mut crew = stage.start(how);
        crew.see("T1 FAIL").see("✓ ann");
        let before = stage.model.times_heard("lead", "go on");
        crew.say("go on");
        stage.until("an answer", |status| {
            stage.model.times_heard("lead", "go on") > before && agent(status, "lead")["state"] == "idle"
        });
        crew.say("/exit");
        assert_eq!(crew.exit_code(), Some(0));
        let resumed = stage.status();
        assert!(keeps(&resumed), "{resumed}");
        assert_eq!(resumed["totals"]["tokens"]["output"], USAGE[1] * stage.model.billed());
        assert!(is_billed_in_full(&stage, &resumed), "{} answers: {resumed}", stage.model.billed());
    }
}

#[test]
fn a_replay_ends_in_the_state_that_the_watched_run_ended_in() {
    let mut stage = small_team();
    stage
        .environment
        .extend([("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "1".into()), ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1".into())]);
    let mut claude = stage.open(stage.bin().join("claude"), &["--permission-mode", "manual"]);
    run_until_quiet(&stage, &claude);

    let mut watch = stage.open(CREW, &["watch"]);
    watch.see("watching").see("○ ann").see("T1 FAIL").see("○ T1 Filter");
    stage.select(&watch, "ann");
    watch
        .press("x")
        .see("crew did not start this run")
        .press("mfrom outside")
        .press(ENTER)
        .press("4")
        .see("✓ delivered");
    stage.hear("lead", "Ann has read it.");
    let answers = stage.model.inputs("lead").len() as u64;
    stage.until("the lead's last answer", |status| {
        pick(&status["agents"], "state") == ["idle", "idle", "done"]
            && agent(status, "lead")["tokens"]["output"].as_u64() >= Some(answers * USAGE[1])
    });
    claude.say("/exit");
    claude.exit_code();
    stage.until("the bill", |status| status["live"] == false && status["totals"]["lower_bound"] == false);
    watch.press("1").press(HOME).see("· ended").see("›✓ lead");
    let live = sidebar(&watch);
    watch.press("q");
    assert_eq!(watch.exit_code(), Some(0));

    let replay = stage.open(CREW, &["replay"]);
    replay.press("v").see("replay ‖").see("no date filter").press("1++++++++ ").see("100%");
    assert_eq!(sidebar(&replay), live);

    // The same session from its transcript alone.
    let transcripts = crew::base::files::files_below(&stage.home.join(".claude/projects"));
    let transcript = transcripts
        .iter()
        .find(|path| !path.to_string_lossy().contains("subagents") && path.to_string_lossy().ends_with(".jsonl"));
    let finished = stage.open(CREW, &["watch", transcript.unwrap().to_str().unwrap()]);
    finished.see("· ended").see("T1 FAIL").see("✓ ann").press("4").see("Hello from ann.");
}

#[test]
fn watch_offers_a_choice_when_several_sessions_are_live() {
    let stage = Stage::without_claude("shop");
    for name in ["first", "second"] {
        let session =
            json!({ "pid": std::process::id(), "sessionId": name, "cwd": stage.project, "kind": "interactive" });
        stage.write_home(&format!(".claude/sessions/{name}.json"), &session.to_string());
        let task = json!({ "subject": format!("Task of the {name}"), "status": "pending" });
        stage.write_home(&format!(".claude/tasks/{name}/1.json"), &task.to_string());
    }
    let watch = stage.open(CREW, &["watch"]);
    watch.see("Which one?").press("2").press(ENTER).see("Task of the second");
    assert!(!watch.text().contains("Task of the first"));
}

#[test]
fn the_journal_holds_all_that_the_live_dashboard_knew() {
    let stage = small_team();
    let mut crew = stage.start(&[]);
    run_until_quiet(&stage, &crew);
    stage.until("quiet", |status| pick(&status["agents"], "state") == ["idle", "idle", "done"]);
    crew.press(TOGGLE);
    crew.quit();
    // The farewell comes from the live model, and the replay from the journal alone.
    let farewell = crew.text();
    let (tokens, cost) = farewell.split_once("agents · ").unwrap().1.split_once(" tokens, ").unwrap();
    let replay = stage.open(CREW, &["replay"]);
    replay
        .press("++++++++")
        .see("100%")
        .see(&format!("{tokens} tokens  {}", cost.split(' ').next().unwrap()))
        .see("T1 FAIL")
        .see("✓ ann");
}

#[test]
fn the_demo_needs_no_claude_and_waits_for_the_users_key() {
    let stage = Stage::without_claude("shop");
    let mut demo = stage.open(CREW, &["demo"]);
    demo.see("demo, scripted model").press("++++++").see("may crew run").see("waits for you");
    demo.press("e").answer("$ node --test test/api", "y").see("1 of 2 done").see("waits for you");
    demo.press("e").answer("$ node --test test/page", "y").see("T2 PASS?");
    demo.press("e")
        .see("The check for T2 passes, but crew doubts")
        .press(ESC)
        .see("doubtful pass on T2")
        .press("6")
        .see("test/page.test.js")
        .press("JJ")
        .see("assert.ok(between");
    demo.press("e").answer("crew doubts", "y").see("■ 100%").see("The recording has ended");
    demo.see("T1 PASS  proved").see("T2 PASS  proved");
    demo.press("5J").see("The check passes").see("▀").press("b").see_no("■ 100%").press("q");
    assert_eq!(demo.exit_code(), Some(0));
    assert_eq!(text(&stage, &["runs"]).trim(), "No runs in this project yet; --all lists every project's.");
}

#[test]
fn each_jump_in_a_replay_selects_the_verdict_that_it_came_to() {
    let stage = Stage::without_claude("shop");
    let replay = stage.open(CREW, &["replay", fixture("journal-v1.jsonl").to_str().unwrap()]);
    replay.press("v").see("› ✓ T1 PASS").press("v").see("› ✗ T2 FAIL").see("0 of 3 fixes used");
}

#[test]
fn a_version_one_journal_opens_whole() {
    let stage = Stage::without_claude("shop");
    let journal = fixture("journal-v1.jsonl").display().to_string();
    insta::assert_snapshot!("status", text(&stage, &["status", "--json", &journal]));
    insta::assert_snapshot!("report", text(&stage, &["report", &journal]));
}

#[test]
fn usage_and_evidence_take_a_run_in_place_of_files() {
    let stage = Stage::without_claude("shop");
    let run = stage.store().create(&stage.home, chrono::Utc::now(), true).unwrap().run;
    fs::copy(fixture("journal-v1.jsonl"), &run.journal).unwrap();
    let read = |command| serde_json::from_str::<Value>(&text(&stage, &[command, "--json", &run.id])).unwrap();
    let status = read("status");
    assert_eq!([&read("usage")["agents"], &read("evidence")["evidence"]], [&status["agents"], &status["evidence"]]);
    assert!(text(&stage, &["usage", "none"]).contains("there is no file or folder none, and there is no run none"));
}

#[test]
fn a_listing_reads_an_ended_journal_once_and_again_when_it_has_grown() {
    let stage = Stage::without_claude("shop");
    let run = stage.store().create(&stage.home, chrono::Utc::now(), true).unwrap().run;
    fs::copy(fixture("journal-v1.jsonl"), &run.journal).unwrap();
    wait_for("its lock to go", || (!run.is_live()).then_some(()));
    let listing = || text(&stage, &["runs", "--all", "--json"]);
    let first = listing();
    assert!(first.contains("let me filter orders by date") && first.contains("sprint PASS"), "{first}");

    // Of the same length, so that only a second reading could tell.
    fs::write(&run.journal, stage.journal().replace("let me filter", "let us filter")).unwrap();
    assert_eq!(listing(), first);
    append(&run.journal, "\n");
    assert_eq!(listing(), first.replace("let me", "let us"));
    fs::write(run.folder().join("summary.json"), "damaged").unwrap();
    assert_eq!(listing(), first.replace("let me", "let us"));
}

#[test]
fn runs_are_removed_pruned_or_refused_by_name() {
    let stage = Stage::without_claude("shop");
    let store = Store::new(&stage.home.join(".local/state/crew"));
    let create = || store.create(&stage.project, chrono::Utc::now(), true).unwrap();
    let [old, recent, unwanted] = [(); 3].map(|()| create().run);
    let still_open = create();
    let live = &still_open.run;
    fs::File::open(&old.journal).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    // Another test's fork can hold a closed journal's lock for a moment.
    wait_for("the locks to go", || [&old, &recent, &unwanted].iter().all(|run| !run.is_live()).then_some(()));

    assert_eq!(text(&stage, &["runs", "remove", &live.id]).trim(), format!("crew: run {} is still going", live.id));
    assert_eq!(text(&stage, &["runs", "remove", &unwanted.id]).trim(), "Removed 1 run.");
    assert_eq!(text(&stage, &["runs", "prune", "--older-than", "30"]).trim(), "Removed 1 run.");
    assert_eq!(store.runs().iter().map(|run| &run.id).collect::<Vec<_>>(), [&recent.id, &live.id]);
    assert_eq!(text(&stage, &["status", "nonesuch"]).trim(), "crew: there is no run nonesuch; `crew runs` lists them");
    fs::write(&recent.journal, "{\"format\":2}\n").unwrap();
    assert!(text(&stage, &["status", &recent.id]).contains("it is in format 2, and this crew reads up to format 1"));
}

#[test]
fn pruning_says_what_would_go_and_asks_first() {
    let stage = Stage::without_claude("shop");
    let create = || stage.store().create(&stage.project, chrono::Utc::now(), true).unwrap();
    let ([ended, undone], live) = ([(); 2].map(|()| create().run), create());
    fs::write(undone.undo_intent(), "[]").unwrap();
    fs::write(ended.folder().join("large"), [0; 20_000]).unwrap();
    wait_for("the locks to go", || (!ended.is_live() && !undone.is_live()).then_some(()));

    for answer in ["true", "echo no", "echo yesterday"] {
        let said = stage.shell(&format!("{answer} | '{CREW}' runs --prune"));
        assert!(
            said.contains(&ended.id) && said.contains("Remove 1 run (20 kB)?") && said.contains("crew/runs"),
            "{said}"
        );
        assert!(said.contains(&format!("{} stays", undone.id)) && said.ends_with("Nothing was removed.\n"), "{said}");
    }
    assert!(
        stage.crew_says(&["runs", "--prune", "--yes", "--older-than", "1"]).ends_with("There is no run to remove.")
    );
    assert!(stage.shell(&format!("echo yes | '{CREW}' runs --prune")).ends_with("Removed 1 run (20 kB).\n"));
    assert_eq!(stage.store().runs().iter().map(|run| &run.id).collect::<Vec<_>>(), [&undone.id, &live.run.id]);
}

#[test]
fn a_run_counts_for_the_folders_below_it_but_not_for_a_repository_there() {
    let stage = Stage::without_claude("shop");
    let store = Store::new(&stage.home.join(".local/state/crew"));
    let run = store.create(&stage.project, chrono::Utc::now(), true).unwrap().run;
    let listed =
        |folder: &str| stage.shell(&format!("mkdir -p {folder} && cd {folder} && '{CREW}' runs")).contains(&run.id);
    stage.shell("git init -q vendored");
    assert_eq!(["src/api", "vendored", "vendored/src"].map(listed), [true, false, false]);
}

#[test]
fn watch_has_a_finished_transcripts_whole_history_and_leaves_a_hosted_run_alone() {
    let stage = Stage::without_claude("shop");
    let (_crew, _claude) = stage.start_stand_in(CREW);
    append(&stage.transcript(), lines((0..400).map(|nth| response(&format!("m{nth}"), 1))));
    stage.until("the rows", |status| status["totals"]["tokens"]["output"] == 400);
    let finished = stage.open(CREW, &["watch", stage.transcript().to_str().unwrap()]);
    finished.see("This is m399.").press(ENTER);
    wait_for("the oldest entry", || finished.press(HOME).text().contains("This is m0.").then_some(()));

    stage.open(CREW, &["watch", SESSION]).see("watching").see("This is m399.");
    assert_eq!(Store::new(&stage.home.join(".local/state/crew")).runs().len(), 1);
}

#[test]
fn keeping_can_be_limited_turned_off_or_impossible_and_the_lead_runs_anyway() {
    let mut stage = Stage::without_claude("shop");
    stage.install("claude", "[ \"$1\" = --version ] && echo 2.1.358 && exit; echo ready; read line");
    let store = Store::new(&stage.home.join(".local/state/crew"));
    let old = store.create(&stage.project, chrono::Utc::now(), true).unwrap().run;
    fs::File::open(&old.journal).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    wait_for("the lock to go", || (!old.is_live()).then_some(()));
    stage.configure("[runs]\nkeep = false\nmax_age_days = 30");
    let mut crew = stage.open(CREW, &[]);
    stage.until("the old run to go", |status| status["live"] == true && !old.journal.exists());
    crew.see("ready").press(ENTER);
    assert_eq!((crew.exit_code(), store.runs().len()), (Some(0), 0));

    stage.environment.insert("XDG_STATE_HOME", stage.project.join("README.md").into());
    stage.open(CREW, &[]).see("ready").see("! 1 problem").press(TOGGLE).press("!").see("can't write to");
}
