//! Who is in the roster, and by what name.

use super::*;

fn profile(id: &str, profile: Profile) -> Fact {
    Fact::Profile { agent: id.into(), profile }
}

fn listed(name: &str) -> Fact {
    profile(
        &format!("@{name}"),
        Profile { kind: Some(AgentKind::Teammate), name: Some(name.into()), ..Profile::default() },
    )
}

fn roster(team: &Team) -> Vec<(&str, AgentState)> {
    team.agents().skip(1).map(|agent| (agent.name.as_str(), agent.state)).collect()
}

#[test]
fn a_member_that_is_only_listed_is_there_until_it_shows_up_under_its_own_id() {
    let team = run([listed("dev")]);
    assert_eq!(roster(&team), [("dev", AgentState::Idle)]);
    assert!(!team.is_busy());
    let team = run([listed("dev"), teammate("dev"), turn("dev", Turn::Began)]);
    assert_eq!(roster(&team), [("dev", AgentState::Working)]);
    assert_eq!(team.called("dev").unwrap().id.as_str(), "dev");
}

#[test]
fn a_file_that_has_only_a_teammate_s_name_makes_no_second_agent() {
    let meta = profile("a1", Profile { role: Some("dev".into()), ..Profile::default() });
    let mut team = run([listed("dev"), turn("@dev", Turn::Began), meta]);
    assert_eq!(roster(&team), [("dev", AgentState::Working)]);
    // A subagent may have that word for its role.
    team.apply(&turn("a1", Turn::Began).at(second(9)));
    team.derive();
    assert_eq!(roster(&team), [("dev", AgentState::Working), ("dev (2)", AgentState::Working)]);
}

#[test]
fn namesakes_are_told_apart_by_task_round_or_description() {
    let started = |id: &str, role: &str, task: Option<&str>, description: &str| {
        let (role, task, description) = (Some(role.into()), task.map(Into::into), Some(description.into()));
        profile(id, Profile { role, task, description, ..Profile::default() })
    };
    let mut team = run([
        started("a", "crew:qa", Some("T1"), "T1 check"),
        started("b", "crew:qa", Some("T2"), "T2 check"),
        started("c", "crew:qa", Some("T1"), "T1 again"),
        started("d", "crew:judge", None, "A, round 1"),
        started("e", "crew:judge", None, "Judge B"),
        started("f", "crew:builder", Some("T1"), "T1"),
    ]);
    let names: Vec<_> = team.agents().skip(1).map(|agent| format!("{}: {}", agent.name, agent.label)).collect();
    let expected = [
        "qa: qa T1",
        "qa (2): qa T2",
        "qa (3): qa T1 round 2",
        "judge: judge A, round 1",
        "judge (2): Judge B",
        "builder: builder",
    ];
    assert_eq!(names, expected);
    assert_eq!(team.called("qa T2").unwrap().name, "qa (2)");

    team.apply(&asked("b", "1", "1").at(second(99)));
    team.derive();
    assert_eq!(team.background_with(&team.queue()[0], None).name, "qa T2");
}

#[test]
fn whoever_spoke_last_in_a_run_that_ended_is_done() {
    let said = Fact::Said { agent: "lead".into(), id: "1".into(), text: "All done.".into() };
    let state = |facts: &[Fact]| {
        run([&[turn("lead", Turn::Began)], facts, &[Fact::Ended]].concat()).agents().next().unwrap().state
    };
    assert_eq!(state(std::slice::from_ref(&said)), AgentState::Done);
    assert_eq!(state(&[said, called("lead", "c", "make")]), AgentState::Stopped);
}
