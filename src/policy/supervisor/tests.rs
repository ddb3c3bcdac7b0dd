//! The supervisor with a team and a clock of the test's own.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::*;
use crate::model::{
    AgentKind, Answer, Ask, CallId, Choice, Delivery, Detail, Fact, Form, LimitWindow, Outage, Profile, Settlement,
    Spend, ToolCall, Turn, Usd,
};
use crate::policy::exchange::{AgentCommand, Reply};
use crate::policy::rules::{Intent, WriteTarget};

/// Does for the supervisor what a session does, and keeps what it said.
struct Supervised {
    team: WeighedTeam,
    supervisor: Supervisor,
    now: Time,
    replies: BTreeMap<Ticket, Reply>,
    commands: Vec<AgentCommand>,
    tickets: u64,
}

#[derive(Debug, PartialEq)]
enum Fate {
    Runs,
    Held,
    Refused,
    /// Refused, and its agent's turn is over.
    Halted,
}
use Fate::*;

impl Supervised {
    /// The lead, and the developer `dev`, who has a brief for `a.py`. Both are in a turn.
    fn new() -> Self {
        Self::with(Supervision::default())
    }

    fn with(supervision: Supervision) -> Self {
        let mut supervisor = Supervisor::new("launch", supervision);
        supervisor.reach = Reach { hooks: true, bridge: true, mailboxes: None };
        let (team, now, replies, commands) = Default::default();
        let mut run = Self { team, supervisor, now, replies, commands, tickets: 0 };
        let profile = Profile { role: Some("crew:dev-backend".into()), task: Some("T1".into()), ..Profile::default() };
        let brief = Some("# T1 Filter\nGoal: filter\nFiles: a.py".into());
        run.learn(Fact::Launched { project: "/shop".into(), teams: true });
        run.learn(Fact::Document { path: "/shop/.team/tasks/T1.md".into(), text: brief });
        run.learn(Fact::Profile { agent: "dev".into(), profile });
        run.turn("lead", Turn::Began);
        run.turn("dev", Turn::Began);
        run
    }

    fn apply(&mut self, fact: Fact) {
        self.now += TimeDelta::milliseconds(10);
        self.team.apply(&fact.at(self.now));
        self.team.derive();
    }

    fn act(&mut self) {
        for _ in 0..20 {
            let steps = self.supervisor.review(&self.team, self.now);
            if steps.is_empty() {
                return;
            }
            for step in steps {
                match step {
                    Step::Record(fact) => self.apply(fact),
                    Step::Reply(ticket, reply) => {
                        let earlier = self.replies.insert(ticket, reply);
                        assert!(!matches!(earlier, Some(Reply::Done(_))), "a hook got two answers");
                    }
                    Step::Command(_, command) => self.commands.push(command),
                    _ => {}
                }
            }
        }
        panic!("one step keeps leading to another");
    }

    fn learn(&mut self, fact: Fact) {
        self.apply(fact);
        self.act();
    }

    fn wait(&mut self, seconds: i64) {
        self.now += TimeDelta::seconds(seconds);
        self.act();
    }

    fn start(&mut self, agent: &str, profile: Profile) {
        self.learn(Fact::Profile { agent: agent.into(), profile });
        self.turn(agent, Turn::Began);
    }

    fn user_prompts(&mut self) {
        self.supervisor.user_prompted(&self.team, self.now);
        self.act();
    }

    fn end_hook(&mut self, hook: Ticket, answered: bool) {
        self.supervisor.hook_ended(&self.team, self.now, hook, answered);
        self.act();
    }

    fn turn(&mut self, agent: &str, turn: Turn) {
        self.learn(Fact::Turn { agent: agent.into(), turn });
    }

    fn hook(&mut self, moment: Moment) -> Ticket {
        self.tickets += 1;
        self.supervisor.hook(&self.team, Ticket(self.tickets), self.now, Some(moment));
        self.act();
        Ticket(self.tickets)
    }

    fn attempt(&mut self, agent: &str, intent: Intent) -> Ticket {
        let (agent, id) = (AgentId::from(agent), CallId::from(format!("call{}", self.tickets)));
        let call = ToolCall { tool: "Bash".into(), subject: "make".into() };
        self.apply(Fact::Called { agent: agent.clone(), id: id.clone(), call, input: None });
        self.hook(Moment::BeforeCall { agent, call: id, intent, preview: None })
    }

    fn call(&mut self, agent: &str) -> Ticket {
        self.attempt(agent, Intent::Other)
    }

    fn fate_of_next_call(&mut self, agent: &str) -> Fate {
        let call = self.call(agent);
        self.fate(call)
    }

    fn fate(&self, call: Ticket) -> Fate {
        match &self.replies[&call] {
            Reply::Hold | Reply::Wait => Held,
            Reply::Done(HookAnswer::Halt(_)) => Halted,
            Reply::Done(HookAnswer::Refuse(_)) => Refused,
            Reply::Done(_) => Runs,
        }
    }

    fn output(&self, hook: Ticket) -> String {
        format!("{:?}", self.replies[&hook])
    }

    fn ask_permission(&mut self, command: &str) -> Ticket {
        let call = ToolCall { tool: "Bash".into(), subject: command.into() };
        let ask =
            Ask::Permission { call, detail: Detail::new(Form::Command, String::new(), command.into()), grants: vec![] };
        self.hook(Moment::Permission { agent: "dev".into(), call: None, ask: Box::new(ask) })
    }

    fn order(&mut self, order: Order) -> Result<Receipt, Refusal> {
        let result = self.supervisor.order(&self.team, self.now, order);
        self.act();
        result
    }

    fn pause(&mut self, agent: Option<&str>, paused: bool) {
        self.order(Order::Pause { agent: agent.map(Into::into), paused }).unwrap();
    }

    fn tell(&mut self, to: &str, text: &str) -> MessageId {
        match self.order(Order::Message { to: to.into(), text: text.into() }) {
            Ok(Receipt::Sent(id)) => id,
            other => panic!("{other:?}"),
        }
    }

    /// Answers the oldest request.
    fn answer(&mut self, answer: Answer) -> Result<Receipt, Refusal> {
        let open = self.team.queue()[0].clone();
        self.order(Order::Answer { id: open.id.clone(), digest: open.ask.digest(), answer })
    }

    fn spend(&mut self, dollars: f64) {
        let spend = Spend { cost: Usd::from_dollars(dollars), ..Spend::default() };
        let (agent, id, model) = ("dev".into(), self.now.to_string(), "opus".into());
        self.learn(Fact::Responded { agent, id, model, spend, session: None, housekeeping: false });
    }
}

fn choose(choice: Choice, text: &str) -> Answer {
    Answer::Choose { choice, text: text.into() }
}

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

fn subagent_of(parent: &str) -> Profile {
    Profile { parent: Some(parent.into()), ..Profile::default() }
}

fn teammate(name: &str) -> Profile {
    Profile { kind: Some(AgentKind::Teammate), name: Some(name.into()), ..subagent_of("lead") }
}

/// The lead has the subagent `own` and the teammates `ann` and `bob`. `ann` has `sub`, which has `deep`.
fn family() -> Supervised {
    let mut run = Supervised::new();
    run.turn("dev", Turn::Ended);
    for (agent, profile) in [
        ("own", subagent_of("lead")),
        ("ann", teammate("ann")),
        ("sub", subagent_of("ann")),
        ("deep", subagent_of("sub")),
        ("bob", teammate("bob")),
    ] {
        run.start(agent, profile);
    }
    run
}

fn who_cannot_call(run: &mut Supervised) -> String {
    let everyone = ["lead", "own", "ann", "sub", "deep", "bob"];
    everyone.into_iter().filter(|agent| run.fate_of_next_call(agent) != Runs).collect::<Vec<_>>().join(" ")
}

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
    let enforced = Supervision { rules: toml::from_str("one_editor = 'enforce'").unwrap(), ..Supervision::default() };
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
