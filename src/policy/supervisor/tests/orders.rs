//! The user's pauses, messages, stops and answers.

use super::*;

#[test]
fn a_pause_holds_only_its_agent_until_it_is_lifted() {
    let mut run = Supervised::new();
    run.pause(Some("dev"), true);
    let held = run.call("dev");
    assert_eq!((run.fate(held), run.fate_of_next_call("lead")), (Held, Runs));
    run.pause(Some("dev"), false);
    assert_eq!(run.fate(held), Runs);
}

#[test]
fn pausing_everyone_holds_an_agent_that_arrives_later() {
    let mut run = Supervised::new();
    run.pause(None, true);
    assert_eq!(run.fate_of_next_call("newcomer"), Held);
}

#[test]
fn going_on_after_a_hang_up_leaves_the_users_own_pause() {
    let mut run = Supervised::new();
    run.pause(Some("dev"), true);
    run.order(Order::HangUp { paused: true }).unwrap();
    let calls = [run.call("lead"), run.call("dev")];
    assert_eq!(calls.map(|call| run.fate(call)), [Held, Held]);
    run.order(Order::HangUp { paused: false }).unwrap();
    assert_eq!(calls.map(|call| run.fate(call)), [Runs, Held]);
}

#[test]
fn a_message_refuses_the_held_call_and_the_next_is_held_again() {
    let mut run = Supervised::new();
    run.pause(Some("dev"), true);
    let held = run.call("dev");
    run.tell("dev", "not that file");
    assert!(run.fate(held) == Refused && run.output(held).contains("not that file"));
    assert_eq!(run.fate_of_next_call("dev"), Held);
}

#[test]
fn a_message_that_its_hook_never_took_goes_with_the_next() {
    let mut run = Supervised::new();
    let id = run.tell("dev", "mind the zone");
    let listen = || Moment::AfterCall { agent: "dev".into(), call: "c".into() };
    for (answered, delivery) in [(false, Delivery::Queued), (true, Delivery::Delivered)] {
        let hook = run.hook(listen());
        assert!(run.output(hook).contains("mind the zone"));
        run.end_hook(hook, answered);
        assert_eq!(run.team.mail.sent_by_user(&id).unwrap().delivery, delivery);
    }
    let hook = run.hook(listen());
    assert_eq!(run.replies[&hook], Reply::Done(HookAnswer::Nothing));
}

#[test]
fn a_stop_holds_calls_until_the_bridge_has_done_it_and_outlasts_the_bridge() {
    let mut run = Supervised::new();
    assert_eq!(run.order(Order::Stop("dev".into())), Ok(Receipt::Done));
    assert_eq!(run.commands[0], AgentCommand::Stop("dev".into()));
    let call = run.call("dev");
    assert_eq!(run.fate(call), Held);
    run.supervisor.bridge_lost(&run.team, run.now);
    run.act();
    assert_eq!(run.fate(call), Halted);
}

#[test]
fn after_everyone_is_stopped_only_the_users_words_to_the_lead_free_it() {
    for has_bridge in [true, false] {
        let mut run = Supervised::new();
        run.supervisor.reach.bridge = has_bridge;
        let prompt = |run: &mut Supervised| {
            run.turn("lead", Turn::Interrupted);
            run.turn("lead", Turn::Began);
            run.hook(Moment::Prompted { agent: AgentId::lead(), starts_workflow: false, may_be_typed: Some(run.now) });
            run.fate_of_next_call("lead")
        };
        run.order(Order::StopEveryone).unwrap();
        assert_eq!(prompt(&mut run), Halted);

        run.turn("dev", Turn::Stopped);
        run.tell("dev", "go on");
        run.turn("dev", Turn::Began);
        assert_eq!((run.fate_of_next_call("dev"), prompt(&mut run)), (Runs, Halted));

        if has_bridge {
            run.user_prompts()
        } else {
            run.supervisor.user_pressed_enter(run.now)
        }
        assert_eq!(prompt(&mut run), Runs);
    }
}

#[test]
fn a_stopped_agent_that_another_wakes_stays_stopped() {
    let mut run = Supervised::new();
    run.order(Order::Stop("dev".into())).unwrap();
    run.turn("dev", Turn::Stopped);
    run.turn("dev", Turn::Began);
    assert_eq!(run.fate_of_next_call("dev"), Halted);
    run.user_prompts();
    run.turn("dev", Turn::Began);
    assert_eq!(run.fate_of_next_call("dev"), Runs);
}

#[test]
fn an_order_that_makes_no_sense_is_refused_and_changes_nothing() {
    let mut run = Supervised::new();
    run.turn("dev", Turn::Ended);
    let before = run.team.clone();
    let message = |to: &str, text: &str| Order::Message { to: to.into(), text: text.into() };
    for (order, words) in [
        (message("ghost", "hello"), "no agent ghost"),
        (message("dev", " \n"), "empty"),
        (message("dev", &"x".repeat(LONGEST_MESSAGE + 1)), "over 8000 bytes"),
        (Order::Stop("dev".into()), "not running"),
        (Order::Pause { agent: Some("ghost".into()), paused: true }, "no agent ghost"),
        (Order::Answer { id: "7".into(), digest: String::new(), answer: Answer::Allow }, "nothing with the id 7"),
    ] {
        assert!(run.order(order).unwrap_err().0.contains(words), "{words}");
    }
    assert_eq!((run.team, run.commands), (before, vec![]));
}

#[test]
fn without_hooks_a_pause_is_refused_and_not_pretended() {
    let mut run = Supervised::new();
    run.supervisor.reach = Reach::default();
    assert!(run.order(Order::Pause { agent: None, paused: true }).is_err() && !run.team.all_are_paused());
}

#[test]
fn a_request_takes_one_answer_that_fits_it_and_names_what_was_shown() {
    let mut run = Supervised::new();
    let request = run.ask_permission("rm -r build");
    let open = run.team.queue()[0].clone();
    let allow = |digest: String| Order::Answer { id: open.id.clone(), digest, answer: Answer::Allow };
    assert!(run.order(allow(Ask::Plan { markdown: "Another.".into() }.digest())).is_err());
    for misfit in [Answer::Remember(0), Answer::Reply(vec!["yes".into()]), choose(Choice::Accept, "")] {
        assert!(run.answer(misfit).is_err());
    }
    assert_eq!(run.replies[&request], Reply::Wait);

    assert_eq!(run.order(allow(open.ask.digest())), Ok(Receipt::Done));
    assert!(
        run.replies[&request] == Reply::Done(HookAnswer::User(Answer::Allow))
            && run.order(allow(open.ask.digest())).is_err()
    );
}

#[test]
fn a_request_whose_agent_went_on_is_left_undecided() {
    let mut run = Supervised::new();
    let request = run.ask_permission("make");
    run.turn("dev", Turn::Interrupted);
    assert_eq!((&run.replies[&request], run.team.queue().len()), (&Reply::Done(HookAnswer::User(Answer::HandOver)), 0));
}

#[test]
fn a_rule_lets_a_call_run_only_on_a_yes() {
    let mut run = Supervised::new();
    let outside = || Intent::Edit(WriteTarget { path: "/shop/b.py".into(), is_scratch: false });
    let first = run.attempt("dev", outside());
    assert!(run.answer(Answer::HandOver).is_err());
    // A journal can hold an answer that no order would get past.
    let id = run.team.queue()[0].id.clone();
    run.learn(Fact::Settled { id, settlement: Settlement::User(Answer::Reply(vec![])) });
    assert_eq!((run.fate(first), run.team.queue().len()), (Held, 1));

    run.answer(Answer::Deny { reason: String::new() }).unwrap();
    let second = run.attempt("dev", outside());
    assert_eq!((run.fate(first), run.fate(second)), (Refused, Held));
    run.answer(Answer::Allow).unwrap();
    assert_eq!(run.fate(second), Runs);
}

#[test]
fn a_spent_budget_holds_everyone_until_it_is_raised_above_what_is_spent() {
    let mut run = Supervised::with(Supervision { budget: "1".parse().ok(), ..Supervision::default() });
    run.spend(0.9);
    assert_eq!(run.fate_of_next_call("dev"), Runs);
    run.spend(0.2);
    let calls = [run.call("lead"), run.call("dev")];
    for misfit in [Answer::Allow, choose(Choice::Raise, "1.05"), choose(Choice::Raise, "lots")] {
        assert!(run.answer(misfit).is_err());
    }
    assert_eq!(calls.map(|call| run.fate(call)), [Held, Held]);
    run.answer(choose(Choice::Raise, "2")).unwrap();
    assert_eq!(calls.map(|call| run.fate(call)), [Runs, Runs]);
}
