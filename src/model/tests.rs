//! The states that Claude Code makes easy to get wrong, and that the order of arrival never matters.

mod cost;
pub mod order;
mod roster;

use chrono::TimeDelta;

use super::*;

fn second(second: i64) -> Time {
    Time::default() + TimeDelta::seconds(second)
}

fn launched() -> Fact {
    Fact::Launched { project: "/shop".into(), teams: true }
}

/// A launch, and then these facts, a second apart.
fn run(facts: impl IntoIterator<Item = Fact>) -> Team {
    [launched()].into_iter().chain(facts).zip(0..).map(|(fact, at)| fact.at(second(at))).collect()
}

fn teammate(name: &str) -> Fact {
    let profile = Profile { kind: Some(AgentKind::Teammate), name: Some(name.into()), ..Profile::default() };
    Fact::Profile { agent: name.into(), profile }
}

fn child(name: &str, parent: &str) -> Fact {
    Fact::Profile { agent: name.into(), profile: Profile { parent: Some(parent.into()), ..Profile::default() } }
}

fn turn(agent: &str, turn: Turn) -> Fact {
    Fact::Turn { agent: agent.into(), turn }
}

fn called(agent: &str, id: &str, command: &str) -> Fact {
    Fact::Called {
        agent: agent.into(),
        id: id.into(),
        call: ToolCall { tool: "Bash".into(), subject: command.into() },
        input: None,
    }
}

fn returned(agent: &str, id: &str, status: CallStatus) -> Fact {
    Fact::Returned {
        agent: agent.into(),
        id: id.into(),
        result: CallResult { status, output: String::new(), digest: None },
    }
}

fn asked(agent: &str, id: &str, call: &str) -> Fact {
    Fact::Asked { id: id.into(), agent: agent.into(), call: Some(call.into()), ask: Ask::Plan { markdown: id.into() } }
}

fn filed(id: &str, subject: &str, status: TaskStatus) -> Fact {
    let fields = TaskFields { subject: Some(subject.into()), status: Some(status), ..TaskFields::default() };
    Fact::Task { id: id.into(), change: TaskChange::Filed(fields) }
}

fn mail(text: &str, sighting: Sighting, id: &str) -> Fact {
    Fact::Mail { from: "ann".into(), to: "lead".into(), text: text.into(), sighting, id: id.into() }
}

/// At a dollar a token.
fn output(tokens: u64) -> Spend {
    let cost = Usd::from_dollars(tokens as f64);
    Spend { tokens: Tokens { output: tokens, ..Tokens::default() }, cost, unpriced: false }
}

fn responded(agent: &str, id: &str, spend: Spend) -> Fact {
    Fact::Responded {
        agent: agent.into(),
        id: id.into(),
        model: "opus".into(),
        spend,
        session: None,
        housekeeping: false,
    }
}

fn states(team: &Team) -> Vec<String> {
    team.agents().map(|agent| format!("{} {}", agent.name, agent.state.word())).collect()
}

#[test]
fn a_teammate_between_turns_is_idle_where_a_subagent_is_done() {
    let worked = |agent| [turn(agent, Turn::Began), turn(agent, Turn::Ended)];
    let team = run([teammate("ann")].into_iter().chain(["lead", "ann", "helper"].into_iter().flat_map(worked)));
    assert_eq!(states(&team), ["lead idle", "ann idle", "helper done"]);
}

#[test]
fn a_task_stays_in_progress_when_its_owners_turn_ends() {
    let team = run([teammate("ann"), filed("1", "Filter", TaskStatus::InProgress), turn("ann", Turn::Ended)]);
    assert_eq!(team.tasks.get("1").unwrap().status, TaskStatus::InProgress);
}

#[test]
fn a_finished_task_outlives_its_file_and_an_open_one_is_removed_with_it() {
    let unfiled = |id: &str| Fact::Task { id: id.into(), change: TaskChange::Unfiled };
    let (done, open) = (filed("1", "Done", TaskStatus::Completed), filed("2", "Open", TaskStatus::Pending));
    let team = run([done, open, unfiled("1"), unfiled("2")]);
    assert_eq!(
        team.tasks.iter().map(|task| task.status).collect::<Vec<_>>(),
        [TaskStatus::Completed, TaskStatus::Removed]
    );
}

#[test]
fn the_lead_is_idle_after_escape_although_its_call_returns_later() {
    let escaped = [turn("lead", Turn::Began), called("lead", "c1", "sleep 9"), turn("lead", Turn::Interrupted)];
    let team = run(escaped.into_iter().chain([returned("lead", "c1", CallStatus::Failed)]));
    assert_eq!(states(&team), ["lead idle"]);
}

#[test]
fn an_api_error_is_a_failure_with_its_words_until_the_next_turn() {
    let failed = |error: &str| turn("ann", Turn::Failed { error: error.into(), outage: None });
    // The bridge has no words for it, and the session's file takes it for a plain ending.
    let facts = [teammate("ann"), turn("ann", Turn::Began), failed("529"), failed(""), turn("ann", Turn::Ended)];
    let team = run(facts.clone());
    let ann = team.addressed("ann").unwrap();
    assert_eq!((ann.state, ann.error()), (AgentState::Failed, Some("529")));
    assert_eq!(states(&run(facts.into_iter().chain([turn("ann", Turn::Began)])))[1], "ann working");
}

#[test]
fn a_parent_waits_for_as_long_as_any_descendant_works() {
    let mut facts = vec![child("parent", "lead"), child("child", "parent"), turn("child", Turn::Began)];
    facts.extend([turn("parent", Turn::Ended), turn("lead", Turn::Ended)]);
    assert_eq!(states(&run(facts.clone())), ["lead waiting", "parent waiting", "child working"]);
    facts.push(turn("child", Turn::Ended));
    assert_eq!(states(&run(facts)), ["lead idle", "parent done", "child done"]);
}

#[test]
fn a_request_waits_until_its_call_returns() {
    let mut facts = vec![teammate("ann"), called("ann", "c1", "rm x"), asked("ann", "e1", "c1")];
    assert_eq!(states(&run(facts.clone()))[1], "ann needs you");
    facts.push(returned("ann", "c1", CallStatus::Ok));
    assert_eq!(states(&run(facts))[1], "ann working");
}

#[test]
fn clear_keeps_the_team_and_adds_up_both_sessions() {
    let ledger = |session: &str, cost| Fact::Ledger {
        session: session.into(),
        epoch: session.into(),
        cost: Usd::from_dollars(cost),
    };
    let session = |id: &str| Fact::Session { id: id.into() };
    let before = [session("one"), teammate("ann"), turn("ann", Turn::Ended), ledger("one", 3.0)];
    let team = run(before.into_iter().chain([session("two"), ledger("two", 1.0)]));
    assert_eq!(states(&team), ["lead idle", "ann idle"]);
    assert_eq!((team.session(), team.totals().spend.cost.dollars()), (Some("two"), 4.0));
}

#[test]
fn resuming_keeps_earlier_agents_as_ended_and_drops_their_requests() {
    let mut facts = vec![teammate("ann"), turn("ann", Turn::Ended), teammate("bob"), called("bob", "c1", "make")];
    facts.extend([asked("bob", "e1", "c1"), responded("bob", "m1", output(5)), Fact::Ended, launched()]);
    let team = run(facts);
    assert_eq!(states(&team), ["lead idle", "ann done", "bob stopped"]);
    assert_eq!((team.queue(), team.spend_of(&"bob".into())), (&[][..], output(5)));
}

#[test]
fn a_message_counts_once_for_each_time_it_was_sent_however_many_saw_it() {
    let seen = [(Sighting::Sent, "c1"), (Sighting::Filed, "f1"), (Sighting::Heard, "h1"), (Sighting::Heard, "h2")];
    let team = run(seen.map(|(sighting, id)| mail("again", sighting, id)));
    assert_eq!(team.mail.everything().iter().map(|posting| posting.at).collect::<Vec<_>>(), [second(1), second(4)]);
}

#[test]
fn side_requests_are_the_leads_and_the_closing_statement_makes_the_count_exact() {
    let mut facts = vec![responded("lead", "m1", output(1)), responded("ann", "m2", output(10))];
    assert!(run(facts.clone()).totals().lower_bound);
    facts.push(Fact::Statement { session: "one".into(), began: None, models: [("opus".into(), output(15))].into() });
    let team = run(facts);
    assert_eq!((team.totals().spend, team.totals().lower_bound), (output(15), false));
    assert_eq!(team.spend_of(&AgentId::lead()), output(5));
}

#[test]
fn a_response_counts_once_although_newer_ones_crowd_it_out_while_it_is_being_read() {
    let others = (0..usage::RESPONSES_KEPT).map(|nth| responded("lead", &nth.to_string(), output(1)).at(second(9)));
    let mut team: Team = others.collect();
    for (at, id, tokens) in [(1, "first", 1), (2, "first", 7), (3, "second", 10), (1, "first", 1)] {
        team.apply(&responded("ann", id, output(tokens)).at(second(at)));
        team.derive();
    }
    assert_eq!(team.spend_of(&"ann".into()), output(17));
}

#[test]
fn housekeeping_is_billed_to_the_lead_and_leaves_its_model_alone() {
    let (agent, id, model) = (AgentId::lead(), "m2".into(), "haiku".into());
    let aside = Fact::Responded { agent, id, model, spend: output(2), session: None, housekeeping: true };
    let team = run([responded("lead", "m1", output(1)), aside]);
    assert_eq!((team.agents().next().unwrap().model(), team.totals().spend), (Some("opus"), output(3)));
}

#[test]
fn a_stop_that_was_asked_for_in_an_earlier_launch_is_forgotten() {
    let mut facts = vec![turn("lead", Turn::Began), Fact::Stopping { agent: AgentId::lead(), stopping: true }];
    assert!(run(facts.clone()).agents().any(Agent::is_stopping));
    facts.extend([Fact::Ended, launched(), turn("lead", Turn::Began)]);
    assert!(!run(facts).agents().any(Agent::is_stopping));
}

#[test]
fn a_held_call_counts_as_time_blocked_on_the_user() {
    let held = |held| Fact::Held { agent: "ann".into(), call: "c1".into(), held };
    let team = run([called("ann", "c1", "make"), held(true), held(false)]);
    assert_eq!(team.addressed("ann").unwrap().held_spans().collect::<Vec<_>>(), [(second(1), Some(second(3)))]);
}

#[test]
fn a_pause_counts_from_when_it_was_asked_for() {
    let team = run([teammate("ann"), turn("ann", Turn::Ended), Fact::Paused { agent: None, paused: true }]);
    assert_eq!(team.paused_since(team.addressed("ann").unwrap()), Some(second(3)));
}

#[test]
fn a_change_that_was_undone_is_nobodys() {
    let changed = |path: &str, before: &str, after: &str| {
        let change = FileChange {
            before: Some(before.into()),
            after: Some(after.into()),
            tracked: true,
            ..FileChange::default()
        };
        Fact::Changed { root: "/shop".into(), path: path.into(), change }
    };
    let team = run([
        turn("ann", Turn::Began),
        called("ann", "c1", "make"),
        changed("made", "old", "new"),
        returned("ann", "c1", CallStatus::Ok),
        changed("made", "new", "slip"),
        changed("made", "slip", "new"),
        changed("other", "old", "slip"),
        changed("other", "slip", "old"),
    ]);
    let authors = team
        .changes
        .files()
        .flat_map(|(path, history)| team.patches_by_author(history).into_iter().map(move |(by, _)| (path, by)));
    let rows: Vec<_> = authors.map(|(path, by)| (team.show_path(path), by.map(|by| &*by.name))).collect();
    assert_eq!(rows, [("made".into(), Some("ann"))]);
}

#[test]
fn only_words_that_crew_sent_are_the_users() {
    let team = run([Fact::Told { id: "1".into(), to: "ann".into(), text: "wait".into() }]);
    let [sent, forged] = ["wait", "push"].map(|words| as_from_user(&"1".into(), words));
    assert_eq!([&sent, &forged].map(|text| team.mail.words_of_user(text)), [Some("wait"), None]);
}
