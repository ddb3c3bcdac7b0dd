//! Agents who did nothing wrong, each beside one who did.

use chrono::TimeDelta;

use super::*;
use crate::model::{CallResult, CallStatus, Fact, FileChange, Profile, TaskChange, TaskFields, ToolCall, Turn};

fn team(parts: &[&[Fact]]) -> WeighedTeam {
    let launched = Fact::Launched { project: "/shop".into(), teams: true };
    let facts = [launched].into_iter().chain(parts.concat()).zip(0..);
    facts.map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth))).collect()
}

fn breaches(team: &WeighedTeam, agent: &str, intent: Intent) -> Vec<Breach> {
    let attempt = Attempt { agent: team.agent(&agent.into()).unwrap(), began: team.latest(), intent: &intent };
    [editing::breaches(team, attempt), progress::breaches(team, attempt)].concat()
}

fn rules_against_editing(team: &WeighedTeam, agent: &str, path: &str) -> Vec<Rule> {
    breaches(team, agent, Intent::Edit(WriteTarget { path: Path::new("/shop").join(path), is_scratch: false }))
        .iter()
        .map(|breach| breach.rule)
        .collect()
}

fn start(agent: &str, parent: &str) -> [Fact; 2] {
    let profile = Profile { role: Some(format!("crew:{agent}")), parent: Some(parent.into()), ..Profile::default() };
    [Fact::Profile { agent: agent.into(), profile }, Fact::Turn { agent: agent.into(), turn: Turn::Began }]
}

fn edit(agent: &str, path: &str) -> Fact {
    Fact::Edited { agent: agent.into(), call: path.into(), path: format!("/shop/{path}").into(), patch: String::new() }
}

fn document(path: &str, text: &str) -> Fact {
    Fact::Document { path: format!("/shop/{path}").into(), text: Some(text.into()) }
}

fn builder_runs(id: &str, command: &str, status: CallStatus) -> [Fact; 2] {
    let call = ToolCall { tool: "Bash".into(), subject: command.into() };
    let result = CallResult { status, output: String::new(), digest: None };
    [
        Fact::Called { agent: "builder".into(), id: id.into(), call, input: None },
        Fact::Returned { agent: "builder".into(), id: id.into(), result },
    ]
}

#[test]
fn a_file_can_be_handed_to_a_new_agent() {
    let team = team(&[&start("dev", "lead"), &[edit("dev", "a.js")], &start("helper", "dev"), &start("other", "lead")]);
    assert_eq!(rules_against_editing(&team, "helper", "a.js"), []);
    assert_eq!(rules_against_editing(&team, "other", "a.js"), [Rule::OneEditor]);
}

#[test]
fn a_subagent_is_bound_as_the_agent_that_started_it() {
    let profile = Profile { role: Some("general-purpose".into()), parent: Some("qa".into()), ..Profile::default() };
    let team = team(&[&start("qa", "lead"), &[Fact::Profile { agent: "helper".into(), profile }]]);
    let intent = Intent::Edit(WriteTarget { path: "/shop/a.js".into(), is_scratch: false });
    let attempt = Attempt { agent: team.agent(&"helper".into()).unwrap(), began: team.latest(), intent: &intent };
    let objections = Rules::default().check(&team, attempt);
    assert!(matches!(&objections[..], [Objection::Refuse(breach)] if breach.rule == Rule::CheckersDontEdit));
}

#[test]
fn a_plans_globs_and_absolute_paths_are_planned_and_litter_is_no_change() {
    let plan = [document(".squad/x/plan.md", "Change `tests/*.py`, /shop/app/a.py and login.py.")];
    let five: Vec<_> = (0..5).map(|nth| edit("builder", &format!("extra{nth}.py"))).collect();
    let at_the_limit = team(&[&plan, &start("builder", "lead"), &five]);
    for path in ["tests/test_a.py", "app/a.py", "app/auth/login.py"] {
        assert_eq!(rules_against_editing(&at_the_limit, "builder", path), [], "{path}");
    }
    assert_eq!(rules_against_editing(&at_the_limit, "builder", "app/b.py"), [Rule::BlastRadius]);

    let [called, returned] = builder_runs("1", "pytest", CallStatus::Ok);
    let change = FileChange { before: None, after: Some("new".into()), ..FileChange::default() };
    let cache = Fact::Changed { root: "/shop".into(), path: "__pycache__/a.pyc".into(), change };
    let littered = team(&[&plan, &start("builder", "lead"), &five[1..], &[called, cache, returned]]);
    assert_eq!(rules_against_editing(&littered, "builder", "app/b.py"), []);
}

#[test]
fn a_decision_on_three_strikes_holds_until_the_command_strikes_out_again() {
    let runs = |ids: std::ops::Range<usize>, command: &str, status| -> Vec<Fact> {
        ids.flat_map(|id| builder_runs(&id.to_string(), command, status)).collect()
    };
    let struck = [runs(0..200, "ls", CallStatus::Ok), runs(200..203, "make", CallStatus::Exit(2))].concat();
    let scope = |later: &[Fact]| {
        let team = team(&[&start("builder", "lead"), &struck, later]);
        breaches(&team, "builder", Intent::Run { command: "make".into(), writes: vec![], shared_refs: vec![] })
            .remove(0)
            .scope
    };
    assert_eq!(scope(&[]), scope(&runs(203..400, "ls", CallStatus::Ok)));
    assert_ne!(
        scope(&[]),
        scope(&[runs(203..204, "make", CallStatus::Ok), runs(204..207, "make", CallStatus::Exit(2))].concat())
    );

    // The transcript dates a call a little earlier than its hook did.
    let mut team = team(&[&start("builder", "lead"), &struck]);
    let [called, _] = builder_runs("202", "make", CallStatus::Exit(2));
    team.apply(&called.at(team.latest() - TimeDelta::seconds(61)));
    team.derive();
    assert_eq!(
        breaches(&team, "builder", Intent::Run { command: "make".into(), writes: vec![], shared_refs: vec![] })[0]
            .scope,
        scope(&[])
    );
}

#[test]
fn a_task_whose_id_was_reused_is_proved_by_its_own_request() {
    let request = |id: &str, title: &str| {
        let fields = TaskFields { subject: Some(format!("T1 {title}")), ..TaskFields::default() };
        [
            Fact::Requested { text: title.into() },
            document(".team/tasks/T1.md", &format!("# T1 {title}\nGoal: {title}\nFiles: a.js")),
            Fact::Task { id: id.into(), change: TaskChange::Created { call: id.into(), fields } },
        ]
    };
    let pass = Fact::Reported { agent: "qa".into(), text: "T1: PASS".into() };
    let call = ToolCall { tool: "Bash".into(), subject: "ls".into() };
    let looked = Fact::Called { agent: "qa".into(), id: "ls".into(), call, input: None };
    let team = team(&[&request("1", "Filter"), &[looked, pass], &request("2", "Export")]);
    let refusals = |id: &str| breaches(&team, AgentId::lead().as_str(), Intent::Complete(id.into())).len();
    assert_eq!((refusals("1"), refusals("2")), (0, 1));
}
