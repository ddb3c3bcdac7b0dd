//! Whom a hold reaches, and what it keeps from running.

use super::*;

#[test]
fn a_pause_reaches_the_subagents_that_do_an_agents_work() {
    for (orders, held) in [
        ("+ann", "ann sub deep"),
        ("+sub", "sub deep"),
        ("+lead", "lead own"),
        ("+ann -ann", ""),
        ("+ann -sub", "ann"),
        ("+deep +ann -ann", "deep"),
        ("-sub +ann", "ann sub deep"),
        ("+all -ann", "lead own bob"),
        ("+ann +all -all", ""),
    ] {
        let mut run = family();
        for (sign, agent) in orders.split(' ').map(|order| order.split_at(1)) {
            run.pause(Some(agent).filter(|agent| *agent != "all"), sign == "+");
        }
        assert_eq!(who_cannot_call(&mut run), held, "{orders}");
    }
}

#[test]
fn a_stop_ends_an_agents_subagents_first_and_keeps_them_stopped() {
    for (agent, stopped) in [("ann", "ann sub deep"), ("sub", "sub deep"), ("lead", "lead own")] {
        let mut run = family();
        run.order(Order::Stop(agent.into())).unwrap();
        let expected: Vec<_> = stopped.split(' ').rev().map(|agent| AgentCommand::Stop(agent.into())).collect();
        assert_eq!(run.commands, expected);
        for agent in stopped.split(' ') {
            run.turn(agent, Turn::Stopped);
            run.turn(agent, Turn::Began);
        }
        assert_eq!(who_cannot_call(&mut run), stopped);
        run.user_prompts();
        assert_eq!(who_cannot_call(&mut run), "");
    }
}

#[test]
fn a_subagent_that_nobody_has_claimed_yet_is_held_with_the_agent_that_is_starting_it() {
    let mut run = family();
    let call = ToolCall { tool: "Agent".into(), subject: "help".into() };
    run.learn(Fact::Called { agent: "ann".into(), id: "start".into(), call, input: None });
    run.pause(Some("ann"), true);
    assert_eq!(run.supervisor.holds(&run.team), Holds::Everyone);
    assert_eq!(run.fate_of_next_call("newcomer"), Held);
}

#[test]
fn no_agent_is_started_in_the_place_of_one_that_is_held_until_the_user_has_written() {
    const WORK: &str = "Add the date filter to the orders page, with tests";
    for hold in [Order::Stop("ann".into()), Order::Pause { agent: Some("ann".into()), paused: true }] {
        for (name, role, about, fate) in [
            (Some("ann"), "", "other\nSomething else.", Refused),
            (Some("ann-2"), "", "other\nSomething else.", Refused),
            (Some("new-ann"), "", "other\nSomething else.", Refused),
            (None, "", "Filter\nSomething else.", Refused),
            (None, "reviewer", "other\nSomething else.", Refused),
            (Some("cy"), "", "other\nPlease add the date filter to the orders page.", Refused),
            (Some("ann-docs"), "", "docs\nWrite the manual of the export.", Runs),
            (None, "general-purpose", "export\nAdd an export of invoices as CSV", Runs),
        ] {
            let mut run = family();
            let profile =
                Profile { description: Some("filter".into()), role: Some("reviewer".into()), ..teammate("ann") };
            run.start("ann", profile);
            run.learn(Fact::Prompted { agent: "ann".into(), id: "1".into(), text: WORK.into() });
            run.order(hold.clone()).unwrap();
            let start = || Intent::Start { name: name.map(Into::into), role: role.into(), about: about.into() };
            let first = run.attempt("lead", start());
            run.user_prompts();
            let second = run.attempt("lead", start());
            assert_eq!((run.fate(first), run.fate(second)), (fate, Runs), "{hold:?} {name:?} {about}");
        }
    }
}

#[test]
fn a_call_waits_for_a_silent_crew_wherever_something_could_hold_it() {
    let holds_of = |supervision: Supervision, role: &str, paused: bool| {
        let mut run = Supervised::with(supervision);
        run.team = WeighedTeam::default();
        run.learn(Fact::Launched { project: "/shop".into(), teams: true });
        run.start("ann", Profile { role: Some(role.into()), ..teammate("ann") });
        run.start("sub", subagent_of("ann"));
        run.pause(Some("ann"), paused);
        run.supervisor.holds(&run.team)
    };
    let rules = Rules { modes: toml::from_str("one_editor = 'enforce'").unwrap(), goals_target: None };
    let enforced = Supervision { rules, ..Supervision::default() };
    assert_eq!(holds_of(Supervision::default(), "helper", false), Holds::default());
    assert_eq!(holds_of(Supervision::default(), "helper", true), Holds::Only(["ann".into(), "sub".into()].into()));
    assert_eq!(holds_of(Supervision::default(), "crew:qa", false), Holds::Everyone);
    assert_eq!(holds_of(enforced, "helper", false), Holds::Everyone);
    assert_eq!(
        holds_of(Supervision { budget: "1".parse().ok(), ..Supervision::default() }, "helper", false),
        Holds::Everyone
    );
}

#[test]
fn a_call_is_on_record_as_refused_only_if_its_hook_took_the_refusal() {
    for answered in [true, false] {
        let mut run = Supervised::new();
        run.start("qa", Profile { role: Some("crew:qa".into()), ..subagent_of("lead") });
        let call = run.attempt("qa", Intent::Edit(WriteTarget { path: "/shop/b.py".into(), is_scratch: false }));
        assert_eq!((run.fate(call), run.team.rulings().count()), (Refused, 0));
        run.end_hook(call, answered);
        assert_eq!(run.team.rulings().map(|(_, ruling)| ruling.refused).collect::<Vec<_>>(), [answered]);
    }
}
