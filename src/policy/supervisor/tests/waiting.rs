//! Waiting out an outage, a plan's limit and a restart.

use super::*;

#[test]
fn an_overload_is_tried_again_after_longer_and_longer_gaps_and_then_put_to_the_user() {
    let mut run =
        Supervised::with(Supervision { watchdog: Some(WatchdogSettings::default()), ..Supervision::default() });
    run.turn("lead", Turn::Ended);
    let failure = || Turn::Failed { error: "overloaded".into(), outage: Some(Outage::Overload) };
    for (tries, gap) in [30, 60, 120].into_iter().enumerate() {
        run.turn("dev", failure());
        run.wait(gap - 1);
        assert_eq!((run.commands.len(), run.supervisor.has_more_to_do()), (tries, true));
        run.wait(1);
        assert_eq!(run.commands.len(), tries + 1);
        run.turn("dev", Turn::Began);
    }
    run.turn("dev", failure());
    assert_eq!((run.team.queue()[0].ask.kind(), run.supervisor.has_more_to_do()), ("stuck", false));
}

impl Supervised {
    fn read_window(&mut self, name: &str, percent_used: u32, resets: Time) {
        self.learn(Fact::Limit {
            window: LimitWindow { name: name.into(), permille_used: percent_used * 10, resets: Some(resets) },
        });
    }
}

fn leaving(percent: &str) -> Supervision {
    Supervision { reserve: percent.parse().unwrap(), ..Supervision::default() }
}

#[test]
fn a_team_waits_for_the_last_reset_of_the_windows_that_are_at_the_reserve() {
    for (percent, five_hour, weekly, waits_hours) in [
        ("20", 79, 10, None),
        ("20", 80, 10, Some(2)),
        ("20", 10, 95, Some(50)),
        ("20", 90, 90, Some(50)),
        ("0", 100, 100, None),
    ] {
        let mut run = Supervised::with(leaving(percent));
        let after = { |now| move |hours| now + TimeDelta::hours(hours) }(run.now);
        run.read_window("five_hour", five_hour, after(2));
        run.read_window("seven_day", weekly, after(50));
        let call = run.call("dev");
        assert_eq!(
            (run.team.waits_for_reset(), run.supervisor.due()),
            (waits_hours.map(after), waits_hours.map(after))
        );
        if let Some(hours) = waits_hours {
            run.wait(hours * 3_600 - 1);
            assert_eq!(run.fate(call), Held);
            run.wait(1);
        }
        assert_eq!((run.fate(call), run.team.waits_for_reset()), (Runs, None));
    }
}

#[test]
fn a_reset_lifts_no_pause_of_the_users_or_the_budgets_and_resuming_spends_no_reserve() {
    for (spent, fates) in [(0.5, [Runs, Held]), (1.5, [Held, Held])] {
        let mut run = Supervised::with(Supervision { budget: "1".parse().ok(), ..leaving("20") });
        run.read_window("five_hour", 85, run.now + TimeDelta::hours(1));
        run.pause(None, false);
        assert_eq!(run.fate_of_next_call("lead"), Held);
        run.pause(Some("dev"), true);
        run.spend(spent);
        let calls = [run.call("lead"), run.call("dev")];
        run.wait(3_600);
        assert_eq!(calls.map(|call| run.fate(call)), fates);
    }
}

#[test]
fn a_restored_team_runs_no_call_before_its_past_is_known_and_keeps_its_holds() {
    let mut run = family();
    run.pause(Some("sub"), true);
    run.order(Order::Stop("bob".into())).unwrap();
    run.turn("bob", Turn::Stopped);
    run.tell("own", "mind the zone");
    let in_flight = InFlight::of(&run.team);

    run.supervisor = Supervisor::new("second", Supervision { is_restoring: true, ..Supervision::default() });
    run.supervisor.reach = Reach { hooks: true, bridge: true, mailboxes: None };
    run.team.apply(&Fact::Restored.at(run.now + TimeDelta::milliseconds(10)));
    run.learn(Fact::Launched { project: "/shop".into(), teams: true });
    run.commands.clear();
    assert_eq!((run.supervisor.holds(&run.team), run.supervisor.has_more_to_do()), (Holds::Everyone, true));

    run.supervisor.take_up(&run.team, run.now, in_flight);
    run.act();
    // The last two were still on their way: the news of the stop, and the message.
    let woken = run.commands.iter().map(|command| match command {
        AgentCommand::Send { to, text } => format!("{to}{}", if text.contains("mind the zone") { "!" } else { "" }),
        _ => "lead".into(),
    });
    assert_eq!(woken.collect::<Vec<_>>(), ["lead", "own", "ann", "sub", "deep", "lead", "own!"]);
    assert_eq!(who_cannot_call(&mut run), "sub deep bob");
}
