use super::*;
use crate::model::{
    AgentKind, CallResult, CallStatus, Cause, Fact, FileChange, Profile, RequestId, Settlement, Sighting, SnagKind,
    TaskChange, TaskFields, TaskStatus, ToolCall, Turn,
};

/// A lead that has ended its turn, and a teammate `dev` in the middle of one.
struct WatchedTeam {
    team: WeighedTeam,
    watchdog: Watchdog,
    now: Time,
}

impl WatchedTeam {
    fn new() -> Self {
        let mut run = Self { team: WeighedTeam::default(), watchdog: Watchdog::default(), now: Time::default() };
        run.then(Fact::Launched { project: "/shop".into(), teams: true });
        let profile = Profile { kind: Some(AgentKind::Teammate), name: Some("dev".into()), ..Profile::default() };
        run.then(Fact::Profile { agent: "dev".into(), profile });
        for (agent, turn) in [("lead", Turn::Began), ("dev", Turn::Began), ("lead", Turn::Ended)] {
            run.turn(agent, turn);
        }
        run
    }

    fn then(&mut self, fact: Fact) {
        self.now += TimeDelta::milliseconds(10);
        self.team.apply(&fact.at(self.now));
        self.team.derive();
    }

    fn turn(&mut self, agent: &str, turn: Turn) {
        self.then(Fact::Turn { agent: agent.into(), turn });
    }

    fn begin(&mut self, tool: &str, subject: &str, input: Option<&str>) -> String {
        let (id, call) = (self.now.to_rfc3339(), ToolCall { tool: tool.into(), subject: subject.into() });
        self.then(Fact::Called { agent: "dev".into(), id: id.as_str().into(), call, input: input.map(Into::into) });
        id
    }

    fn call(&mut self, (tool, subject, input): (&str, &str, Option<&str>), status: CallStatus, output: &str) {
        let id = self.begin(tool, subject, input).into();
        self.then(Fact::Returned {
            agent: "dev".into(),
            id,
            result: CallResult { status, output: output.into(), digest: None },
        });
    }

    fn pass(&mut self, command: &str, output: &str) {
        self.call(("Bash", command, None), CallStatus::Ok, output);
    }

    fn fail(&mut self, command: &str, output: &str) {
        self.call(("Bash", command, None), CallStatus::Exit(1), output);
    }

    fn change(&mut self, by: &str, before: &str, after: &str) {
        let (before, after, cause) = (Some(before.into()), Some(after.into()), Some(Cause::Agent(by.into())));
        let change = FileChange { before, after, tracked: true, cause, ..FileChange::default() };
        self.then(Fact::Changed { root: "/shop".into(), path: "cart.py".into(), change });
    }

    fn task(&mut self, owner: Option<&str>) {
        let (subject, status) = (Some("Totals".into()), Some(TaskStatus::InProgress));
        let fields = TaskFields { subject, status, owner: owner.map(Into::into), ..TaskFields::default() };
        self.then(Fact::Task { id: "1".into(), change: TaskChange::Created { call: "c".into(), fields } });
    }

    fn survey(&mut self) -> Survey {
        let excuses = Excuses { is_held: &|_| false, was_stopped: &|_| false, expects_work: false };
        self.watchdog.survey(&self.team, self.now, &excuses)
    }

    fn found(&mut self) -> String {
        self.survey().snags.into_iter().map(|(_, snag)| snag.summary).collect()
    }

    fn found_after(&mut self, seconds: i64) -> String {
        self.survey();
        self.now += TimeDelta::seconds(seconds);
        self.found()
    }

    fn answer(&mut self, choice: Choice) {
        let ((agent, snag), id) = (self.survey().snags.remove(0), RequestId::from(self.now.to_rfc3339()));
        self.then(Fact::Asked { id: id.clone(), agent, call: None, ask: Ask::Stuck(snag) });
        self.then(Fact::Settled { id, settlement: Settlement::User(Answer::Choose { choice, text: "Hm".into() }) });
    }
}

#[test]
fn the_fourth_same_result_is_a_loop_until_the_agent_does_something_else() {
    let mut run = WatchedTeam::new();
    for round in 1..=4 {
        assert_eq!(run.found(), "");
        run.fail("pytest", &format!("1 failed in 0.{round}s"));
    }
    assert_eq!(run.found(), "is in a loop: `pytest` gave the same result 4 times");
    run.pass("cat cart.py", "total = 0");
    assert_eq!(run.found(), "");
}

#[test]
fn a_command_that_succeeds_is_a_loop_only_if_nothing_but_its_duration_changes() {
    for (output, is_loop) in [
        ("closed SHOP-104#", false),
        ("backfilled 2025-03-0#", false),
        ("imported order id #", false),
        ("200000000# dump.sql", false),
        ("3 passed in 0.#s", true),
    ] {
        let mut run = WatchedTeam::new();
        (1..=4).for_each(|round| run.pass("next", &output.replace('#', &round.to_string())));
        assert_eq!(run.found().contains("is in a loop"), is_loop, "{output}");
    }
}

#[test]
fn long_outputs_that_differ_only_in_what_was_left_out_are_no_loop() {
    let mut run = WatchedTeam::new();
    for round in 1..=4 {
        let id = run.begin("Bash", "shards", None).into();
        let result = CallResult { status: CallStatus::Ok, output: "a … z".into(), digest: Some(round.to_string()) };
        run.then(Fact::Returned { agent: "dev".into(), id, result });
    }
    assert_eq!(run.found(), "");
}

#[test]
fn a_short_cycle_is_a_loop_and_so_is_a_failure_between_new_readings() {
    let (mut cycling, mut reading) = (WatchedTeam::new(), WatchedTeam::new());
    for round in 0..4 {
        cycling.pass("ls", "a b");
        cycling.pass("cat a", "1");
        cycling.pass("cat b", "2");
        reading.fail("pytest", "1 failed");
        reading.pass(&format!("cat {round}.py"), "pass");
    }
    assert_eq!(cycling.found(), "is in a loop: the same 3 calls, with `cat b`, 4 times");
    assert_eq!(reading.found(), "is in a loop: `pytest` gave the same result 4 times");
}

#[test]
fn polling_paging_and_edit_and_test_rounds_are_no_loops() {
    let (mut polling, mut paging, mut fixing, mut looking) =
        (WatchedTeam::new(), WatchedTeam::new(), WatchedTeam::new(), WatchedTeam::new());
    for round in 0..20 {
        let text = round.to_string();
        polling.pass("sleep 5", "");
        polling.fail("curl localhost", "refused");
        polling.pass("tail log", &format!("{round} of 20 migrations"));
        paging.call(("Read", "big.py", Some(&text)), CallStatus::Ok, "200 lines");
        fixing.call(("Edit", "cart.py", Some(&text)), CallStatus::Ok, "");
        fixing.fail("pytest", "1 failed");
        looking.pass("git status", "clean");
        looking.pass(&format!("cat {round}.py"), "pass");
        assert_eq!([polling.found(), paging.found(), fixing.found(), looking.found()], ["", "", "", ""]);
    }
}

#[test]
fn a_neighbours_changes_excuse_a_loop_only_for_a_while_and_a_command_that_does_work_always() {
    let (mut beside, mut working) = (WatchedTeam::new(), WatchedTeam::new());
    for round in 0..12 {
        assert_eq!(beside.found(), "");
        beside.change("other", &round.to_string(), &(round + 1).to_string());
        beside.fail("pytest", "1 failed");
        working.pass("./migrate next", "ok");
        working.change("dev", &round.to_string(), &(round + 1).to_string());
    }
    assert!(beside.found().ends_with("12 times"));
    assert_eq!(working.found(), "");
}

#[test]
fn an_edit_that_is_made_and_unmade_three_times_is_a_loop() {
    let mut run = WatchedTeam::new();
    for _ in 0..3 {
        assert_eq!(run.found(), "");
        run.change("dev", "a", "b");
        run.change("dev", "b", "a");
    }
    assert_eq!(run.found(), "is in a loop: it has made and unmade one edit to cart.py 3 times");
    run.change("dev", "a", "c");
    assert_eq!(run.found(), "");
}

#[test]
fn an_answer_starts_the_count_again_and_letting_it_be_makes_it_longer() {
    let mut run = WatchedTeam::new();
    for (rounds, choice) in [(4, Choice::Tell), (4, Choice::GoOn), (20, Choice::GoOn)] {
        for _ in 0..rounds {
            assert_eq!(run.found(), "");
            run.fail("pytest", "1 failed");
        }
        run.answer(choice);
    }
}

#[test]
fn a_command_hangs_from_its_last_output_and_a_model_from_the_last_result() {
    let mut run = WatchedTeam::new();
    let call = run.begin("Bash", "npm test", None);
    assert_eq!(run.found_after(299), "");
    run.then(Fact::Printed { agent: "dev".into(), call: call.as_str().into(), text: "Watching".into() });
    assert_eq!(run.found_after(299), "");
    assert_eq!(run.found_after(1), "has had no output from `npm test` for 5m");
    assert_eq!(run.survey().snags[0].1.detail, "$ npm test\nWatching");
    let result = CallResult { status: CallStatus::Ok, output: String::new(), digest: None };
    run.then(Fact::Returned { agent: "dev".into(), id: call.into(), result });
    assert_eq!(run.found(), "");
    assert_eq!(run.found_after(300), "has had no answer from the model for 5m");
}

#[test]
fn waiting_for_the_user_or_for_another_agent_is_no_hang() {
    let mut run = WatchedTeam::new();
    run.begin("Agent", "Look around", None);
    assert_eq!(run.found_after(3_600), "");

    let mut run = WatchedTeam::new();
    run.begin("Bash", "make", None);
    run.then(Fact::Asked {
        id: "e".into(),
        agent: "dev".into(),
        call: None,
        ask: Ask::Plan { markdown: String::new() },
    });
    assert_eq!(run.found_after(3_600), "");
    run.then(Fact::Settled { id: "e".into(), settlement: Settlement::User(Answer::Allow) });
    assert_eq!(run.found_after(299), "");
    assert_ne!(run.found_after(1), "");
}

#[test]
fn open_tasks_with_nobody_at_work_are_a_standstill_and_are_asked_about_once() {
    let mut run = WatchedTeam::new();
    run.task(None);
    assert_eq!(run.found_after(20), "");
    run.turn("dev", Turn::Ended);
    assert!(run.survey().is_undecided);
    assert_eq!(run.found_after(10), "has 1 open task, and nobody is working");
    assert_eq!((run.survey().snags[0].1.kind, run.survey().due), (SnagKind::Standstill, None));
    run.answer(Choice::GoOn);
    assert_eq!(run.found_after(3_600), "");
}

#[test]
fn a_gone_owner_and_mail_to_nobody_are_named() {
    let mut run = WatchedTeam::new();
    run.task(Some("dev"));
    run.turn("dev", Turn::Stopped);
    assert_eq!(run.found_after(10), "has task #1 open, and its owner dev is gone");

    let mut run = WatchedTeam::new();
    let (from, to, text, id) = ("dev".into(), "tester".into(), "Please check".into(), "m".into());
    run.then(Fact::Mail { from, to, text, sighting: Sighting::Sent, id });
    assert_eq!(run.found_after(10), "");
    run.turn("dev", Turn::Ended);
    assert_eq!(run.found_after(10), "has no member tester, so mail from dev went to nobody");
}

#[test]
fn there_is_no_timer_while_nobody_works_and_zero_turns_each_check_off() {
    let mut run = WatchedTeam::new();
    run.turn("dev", Turn::Ended);
    assert_eq!(run.survey().due, None);

    let mut run = WatchedTeam::new();
    let off = WatchdogSettings {
        repeats: 0,
        quiet_command_seconds: 0,
        quiet_model_seconds: 0,
        standstill_seconds: 0,
        ..WatchdogSettings::default()
    };
    run.watchdog = Watchdog::new(off);
    run.task(None);
    for _ in 0..9 {
        run.fail("pytest", "1 failed");
    }
    assert_eq!(run.found_after(3_600), "");
    run.begin("Bash", "make", None);
    assert_eq!(run.found_after(3_600), "");
    run.turn("dev", Turn::Ended);
    assert_eq!(run.found_after(3_600), "");
}
