//! Runs in which a pass must not count as proof.

use chrono::TimeDelta;

use crate::team::{CallResult, CallStatus, Fact, FileChange, Profile, Team, Time, ToolCall, Turn};

const PASS: &str = "T1: PASS\nChecks:\n- `npm test`: passed";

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
    let (id, call) = (format!("{agent} {command}"), ToolCall { tool: "Bash".into(), subject: command.into() });
    let result = CallResult { status, output: String::new() };
    vec![
        Fact::Called { agent: agent.into(), id: id.as_str().into(), call },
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
    let change = FileChange { before: None, after: Some("new".into()), tracked: false, patch: String::new() };
    vec![Fact::Changed { root: "/shop".into(), path: path.into(), change }]
}

fn shortfalls<const N: usize>(parts: [Vec<Fact>; N]) -> String {
    let opening = [Fact::Launched { project: "/shop".into(), teams: true }, Fact::Requested { text: "filter".into() }];
    let facts = opening.into_iter().chain(parts.concat()).zip(0..);
    let team: Team = facts.map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth))).collect();
    team.evidence().current().unwrap().shortfalls().join("; ")
}

#[test]
fn a_checked_pass_is_proof_until_its_author_takes_it_back() {
    assert_eq!(shortfalls([brief("T1", "Filter"), checked("qa", PASS), reply("qa", "That is all.")]), "");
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
