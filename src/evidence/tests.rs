//! Runs in which a pass must not count as proof, and some like them in which it must.

mod snapshots;
mod story;

use chrono::TimeDelta;

use super::WeighedTeam;
use crate::model::{CallResult, CallStatus, Fact, FileChange, Profile, Time, ToolCall, Turn};

const PASS: &str = "T1: PASS\n- [x] it works: seen\nChecks:\n- `npm test`: passed";

fn document(path: &str, text: &str) -> Vec<Fact> {
    vec![Fact::Document { path: format!("/shop/{path}").into(), text: Some(text.into()) }]
}

fn brief(id: &str, title: &str) -> Vec<Fact> {
    let text =
        format!("# {id}: {title}\n\nGoal: {title}\nFiles: src/\nAcceptance criteria:\n- [ ] it works\nRun: `npm test`");
    document(&format!(".team/tasks/{id}.md"), &text)
}

fn start(agent: &str) -> Vec<Fact> {
    let profile = Profile { task: Some("T1".into()), ..Profile::default() };
    vec![Fact::Profile { agent: agent.into(), profile }, Fact::Turn { agent: agent.into(), turn: Turn::Began }]
}

fn run(agent: &str, command: &str, status: CallStatus) -> Vec<Fact> {
    run_printing(agent, command, status, "")
}

fn run_printing(agent: &str, command: &str, status: CallStatus, output: &str) -> Vec<Fact> {
    let (id, call) = (format!("{agent} {command}"), ToolCall { tool: "Bash".into(), subject: command.into() });
    let result = CallResult { status, output: output.into(), digest: None };
    vec![
        Fact::Called { agent: agent.into(), id: id.as_str().into(), call, input: None },
        Fact::Returned { agent: agent.into(), id: id.into(), result },
    ]
}

fn reply(agent: &str, text: &str) -> Vec<Fact> {
    let said = Fact::Said { agent: agent.into(), id: text.into(), text: text.into() };
    vec![
        said,
        Fact::Reported { agent: agent.into(), text: text.into() },
        Fact::Turn { agent: agent.into(), turn: Turn::Ended },
    ]
}

fn checked(agent: &str, report: &str) -> Vec<Fact> {
    [start(agent), run(agent, "npm test", CallStatus::Ok), reply(agent, report)].concat()
}

fn change(path: &str) -> Vec<Fact> {
    let change = FileChange { before: None, after: Some("new".into()), ..FileChange::default() };
    vec![Fact::Changed { root: "/shop".into(), path: path.into(), change }]
}

/// Something that happens while a command runs.
fn during(agent: &str, command: &str, facts: Vec<Fact>) -> Vec<Fact> {
    let mut call = run(agent, command, CallStatus::Ok);
    call.splice(1..1, facts);
    call
}

/// A report file, written with an editing tool.
fn saved(agent: &str, path: &str, text: &str) -> Vec<Fact> {
    let call = ToolCall { tool: "Write".into(), subject: path.into() };
    let called = Fact::Called { agent: agent.into(), id: text.into(), call, input: None };
    let edited = Fact::Edited {
        agent: agent.into(),
        call: text.into(),
        path: format!("/shop/{path}").into(),
        patch: String::new(),
    };
    [vec![called], document(path, text), vec![edited]].concat()
}

fn team<const N: usize>(parts: [Vec<Fact>; N]) -> WeighedTeam {
    let opening = [Fact::Launched { project: "/shop".into(), teams: true }, Fact::Requested { text: "filter".into() }];
    let facts = opening.into_iter().chain(parts.concat()).zip(0..);
    facts.map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth))).collect()
}

fn shortfalls<const N: usize>(parts: [Vec<Fact>; N]) -> String {
    team(parts).evidence().current().unwrap().shortfalls().join("; ")
}

#[test]
fn a_checked_pass_is_proof_until_its_author_takes_it_back() {
    assert_eq!(shortfalls([brief("T1", "Filter"), checked("qa", PASS), reply("qa", "T1 has no failing tests.")]), "");
    assert_eq!(
        shortfalls([brief("T1", "Filter"), checked("qa", PASS), reply("qa", "T1 actually fails")]),
        "T1 ends in unknown"
    );
}

#[test]
fn replacing_one_brief_does_not_hide_anothers_failure() {
    let failed = [brief("T1", "Filter"), brief("T2", "Picker"), checked("first", "T2: FAIL")].concat();
    assert_eq!(shortfalls([failed, brief("T1", "Export"), checked("qa", PASS)]), "T2 has no verdict");
}

#[test]
fn a_failed_check_counts_though_it_is_left_out_or_run_again_through_a_pipe() {
    let failed = [brief("T1", "Filter"), start("qa"), run("qa", "npm test", CallStatus::Exit(1))].concat();
    for (command, named) in [("npm run lint", "npm run lint"), ("npm test 2>&1 | tail", "npm test")] {
        let said = shortfalls([
            failed.clone(),
            run("qa", command, CallStatus::Ok),
            reply("qa", &PASS.replace("npm test", named)),
        ]);
        assert_eq!(said, "T1 passed, but unbacked: `npm test` failed");
    }
}

#[test]
fn a_pass_is_contradicted_by_its_own_failures_or_a_parallel_check() {
    for report in [PASS.replace("passed", "2 failed, 10 passed"), format!("{PASS}\n\nFailures:\n- api.js:4: crashes")] {
        assert!(shortfalls([brief("T1", "Filter"), checked("qa", &report)]).starts_with("T1 passed, but contradicted"));
    }
    let both =
        [start("qa"), run("qa", "npm test", CallStatus::Ok), checked("other", "T1: FAIL"), reply("qa", PASS)].concat();
    assert!(shortfalls([brief("T1", "Filter"), both]).starts_with("T1 passed, but contradicted"));
}

#[test]
fn a_pass_covers_its_tasks_edits_outside_the_brief_and_code_with_a_litter_name() {
    let edit = vec![Fact::Edited {
        agent: "dev".into(),
        call: "edit".into(),
        path: "/shop/lib.js".into(),
        patch: String::new(),
    }];
    assert!(shortfalls([brief("T1", "Filter"), start("dev"), edit, checked("dev", PASS)]).contains("not independent"));
    assert!(shortfalls([brief("T1", "Filter"), checked("qa", PASS), change("src/coverage/plan.js")]).contains("stale"));
}

#[test]
fn a_sprint_needs_an_approval_that_is_fresh_and_leaves_nothing_to_fix() {
    let verdict = |text: &str| document(".squad/2026-01-01-x/verdict.md", &format!("# Verdict: APPROVED\n\n{text}"));
    let open = "## Round 1\n\n| Finding | Severity | A | B | Verdict |\n|---|---|---|---|---|\n| Lost rows | CRITICAL | YES | YES | FIX |\n";
    assert_eq!(shortfalls([verdict(open)]), "sprint ends in unknown");
    assert_eq!(shortfalls([verdict(&format!("{open}\n## Round 2\n\nNothing found."))]), "");
    assert!(shortfalls([verdict(""), change("a.js"), verdict("Shipped.")]).contains("stale"));
    assert_eq!(shortfalls([document(".squad/2026-01-01-x/review-a.md", "VERDICT: CLEAN")]), "sprint has no verdict");
}

#[test]
fn owning_up_to_a_status_excuses_a_try_with_bad_input_but_not_the_tests() {
    let with = |command: &str, claimed: &str| {
        let report = format!("T1: PASS\nChecks:\n- `{command}`: {claimed}");
        shortfalls([start("qa"), run("qa", command, CallStatus::Exit(2)), reply("qa", &report)])
    };
    assert_eq!(with("./shop --from nonsense", "exit 2"), "");
    assert_eq!(with("npm test", "exit 2"), "T1 passed, but unbacked: `npm test` failed");
}

#[test]
fn the_briefs_check_is_judged_by_its_output_where_a_later_command_hides_its_status() {
    let ran = run_printing("qa", "npm test; npm run lint", CallStatus::Ok, "Resolved 4 packages\n# fail 1");
    let said = shortfalls([brief("T1", "Filter"), start("qa"), ran, reply("qa", &PASS.replace("test", "run lint"))]);
    assert_eq!(said, "T1 passed, but unbacked: `npm test` failed");
}

#[test]
fn code_written_through_the_shell_is_no_by_product() {
    let written = || [start("dev"), during("dev", "cat > src/new.js", change("src/new.js"))].concat();
    let own =
        shortfalls([brief("T1", "Filter"), written(), run("dev", "npm test", CallStatus::Ok), reply("dev", PASS)]);
    assert_eq!(own, "T1 passed, but not independent: dev edited src/new.js");

    let gone = FileChange { before: Some("new".into()), after: None, ..FileChange::default() };
    let deleted = vec![Fact::Changed { root: "/shop".into(), path: "src/new.js".into(), change: gone }];
    let said = shortfalls([brief("T1", "Filter"), written(), checked("qa", PASS), deleted]);
    assert_eq!(said, "T1 passed, but stale: src/new.js changed after the check");

    let generated = during("qa", "npm test", change("src/generated.js"));
    assert_eq!(shortfalls([brief("T1", "Filter"), start("qa"), generated, reply("qa", PASS)]), "");
}

#[test]
fn an_author_who_may_have_edited_is_not_called_independent() {
    let edit = during("other", "make", during("dev", "sed -i s/a/b/ src/a.js", change("src/a.js")));
    let team = team([brief("T1", "Filter"), edit, checked("dev", PASS)]);
    assert_eq!(team.evidence().verdicts().map(|verdict| verdict.independent.holds()).collect::<Vec<_>>(), [None]);
}

#[test]
fn a_briefs_absolute_paths_cover_the_projects_files() {
    let brief = document(".team/tasks/T1.md", "# T1 Filter\nGoal: filter\nFiles: /shop/src/a.js");
    assert!(shortfalls([brief, checked("qa", PASS), change("src/a.js")]).contains("stale"));
}

#[test]
fn a_repeat_that_admits_trouble_is_the_one_that_counts() {
    let full = checked("qa", &format!("{PASS}\n- [x] it filters\n- [x] it sorts"));
    let said = shortfalls([
        brief("T1", "Filter"),
        full,
        vec![Fact::Reported { agent: "qa".into(), text: "T1: PASS\n- [ ] it pages".into() }],
    ]);
    assert_eq!(said, "T1 passed, but unmet criterion: it pages");
}

#[test]
fn a_new_failure_is_not_taken_for_a_copy_of_an_old_one() {
    let failed = || [brief("T1", "Filter"), checked("first", "T1: FAIL")].concat();
    let report = |text| document("qa/e2e.md", text);
    assert_eq!(shortfalls([failed(), checked("qa", PASS), report("T1: FAIL\n- [ ] it pages")]), "T1 ends in fail");
    assert_eq!(shortfalls([failed(), report("Verdict: FAIL"), checked("qa", PASS)]), "e2e ends in fail");
}

#[test]
fn a_checkers_file_and_its_reply_are_one_verdict_on_the_task() {
    let ran = [start("qa"), run("qa", "npm test", CallStatus::Ok)].concat();
    let team = team([brief("T1", "Filter"), ran, saved("qa", "qa/report.md", "Verdict: PASS"), reply("qa", PASS)]);
    let verdicts: Vec<_> = team.evidence().verdicts().map(|verdict| (&*verdict.subject, verdict.holds())).collect();
    assert_eq!(verdicts, [("T1", true)]);
}

#[test]
fn the_lead_cannot_save_a_failing_reply_as_a_pass() {
    let profile = Profile { role: Some("crew:qa".into()), ..Profile::default() };
    let said = shortfalls([
        document(".squad/2026-01-01-x/verdict.md", "# Verdict: APPROVED"),
        vec![Fact::Profile { agent: "qa".into(), profile }],
        run("qa", "npm test", CallStatus::Ok),
        reply("qa", "Passed: 2\nFailed: 1"),
        saved(crate::model::AgentId::lead().as_str(), ".squad/2026-01-01-x/qa-report.md", "Passed: 3\nFailed: 0"),
    ]);
    assert_eq!(said, "QA passed, but contradicted: qa's own reply was no pass");
}

#[test]
fn old_versions_of_a_workflow_file_are_forgotten_but_for_their_verdicts() {
    let report = |round: usize| format!("T1: {}\nTry {round}.", if round == 40 { "FAIL" } else { "PASS" });
    let files = (0..100)
        .flat_map(|round| [document(".team/plan.md", &format!("Plan {round}")), document("qa.md", &report(round))]);
    let team: WeighedTeam =
        files.flatten().zip(0..).map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth))).collect();
    assert!(team.sources.documents.values().all(|versions| versions.len() <= 16));
    let goal = team.evidence().current().unwrap();
    assert_eq!(goal.plan.as_deref(), Some("Plan 99"));
    assert_eq!(goal.verdicts.iter().filter(|verdict| verdict.label() == "FAIL").count(), 1);
}

#[test]
fn a_screenshot_that_shows_no_change_backs_nothing() {
    let shot = |before, digest: &str| {
        vec![Fact::Picture { task: "T1".into(), before, copy: digest.into(), digest: Some(digest.into()) }]
    };
    let with = |after| {
        let ran = run("qa", "npm test", CallStatus::Ok);
        shortfalls([brief("T1", "Filter"), shot(true, "old"), start("qa"), ran, shot(false, after), reply("qa", PASS)])
    };
    assert_eq!(
        [with("new"), with("old")],
        ["", "T1 passed, but unbacked: its screenshot is the same as the one from before the work"]
    );
}

#[test]
fn every_interleaving_ends_in_the_same_evidence() {
    crate::model::tests::order::try_interleavings(WeighedTeam::apply, WeighedTeam::derive);
}

#[test]
fn briefs_from_an_earlier_run_count_once_one_is_taken_up() {
    let launched = vec![Fact::Launched { project: "/shop".into(), teams: true }];
    let before = [brief("T1", "Totals"), brief("T2", "Taxes"), launched].concat();
    let rows = |facts: Vec<Fact>| {
        let timed = facts.into_iter().zip(0..).map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth)));
        WeighedTeam::from_iter(timed).task_rows().len()
    };
    assert_eq!((rows(before.clone()), rows([before, start("dev")].concat())), (0, 2));
}
