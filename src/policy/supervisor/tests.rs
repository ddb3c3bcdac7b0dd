//! The supervisor with a team and a clock of the test's own.

use chrono::TimeDelta;
use serde_json::Value;

use super::*;
use crate::model::{Answer, Choice, Delivery, Profile, Spend, ToolCall, Usd};
use crate::policy::rules::{Intent, WriteTarget};

/// Does for the supervisor what a session does, and keeps what it said.
struct Supervised {
    team: Team,
    supervisor: Supervisor,
    now: Time,
    replies: BTreeMap<Ticket, Reply>,
    commands: Vec<Value>,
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
        let mut supervisor = Supervisor::new("launch", Rules::default(), true, None);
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
            let steps = self.supervisor.review(&self.team, self.team.latest());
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
                    Step::Command(line) => self.commands.push(serde_json::from_str(&line).unwrap()),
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
            Reply::Done(None) => Runs,
            Reply::Done(Some(output)) if output["continue"] == false => Halted,
            Reply::Done(Some(output)) => {
                assert_eq!(output["hookSpecificOutput"]["permissionDecision"], "deny");
                Refused
            }
        }
    }

    fn output(&self, hook: Ticket) -> String {
        format!("{:?}", self.replies[&hook])
    }

    fn ask_permission(&mut self, command: &str) -> Ticket {
        let payload = serde_json::json!({ "tool_name": "Bash", "tool_input": { "command": command } });
        let request = Box::new(PermissionRequest::read(&payload));
        self.hook(Moment::Permission { agent: "dev".into(), call: None, request })
    }

    fn order(&mut self, order: Order) -> Result<Receipt, Refusal> {
        let result = self.supervisor.order(&self.team, order);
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

    /// Answers the oldest escalation.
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
    let listen = || Moment::Listening { agent: "dev".into(), event: "PostToolUse", call: "c".into(), edited: vec![] };
    for (answered, delivery) in [(false, Delivery::Queued), (true, Delivery::Delivered)] {
        let hook = run.hook(listen());
        assert!(run.output(hook).contains("mind the zone"));
        run.supervisor.hook_ended(hook, answered);
        run.act();
        assert_eq!(run.team.mail.sent_by_user(&id).unwrap().delivery, delivery);
    }
    let hook = run.hook(listen());
    assert_eq!(run.replies[&hook], Reply::Done(None));
}

#[test]
fn a_stop_holds_calls_until_the_bridge_has_done_it_and_outlasts_the_bridge() {
    let mut run = Supervised::new();
    assert_eq!(run.order(Order::Stop("dev".into())), Ok(Receipt::Done));
    assert_eq!((&run.commands[0]["verb"], &run.commands[0]["agent"]), (&"stop".into(), &"dev".into()));
    let call = run.call("dev");
    assert_eq!(run.fate(call), Held);
    run.supervisor.bridge_lost();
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
            run.hook(Moment::Prompted { agent: AgentId::lead(), starts_team: false, may_be_typed: Some(run.now) });
            run.fate_of_next_call("lead")
        };
        run.order(Order::StopEveryone).unwrap();
        assert_eq!(prompt(&mut run), Halted);

        run.turn("dev", Turn::Stopped);
        run.tell("dev", "go on");
        run.turn("dev", Turn::Began);
        assert_eq!((run.fate_of_next_call("dev"), prompt(&mut run)), (Runs, Halted));

        if has_bridge {
            run.supervisor.user_prompted()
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
    assert_eq!(run.supervisor.holds(&run.team), crate::claude::link::Holds::Only(["dev".into()].into()));
    assert_eq!(run.fate_of_next_call("dev"), Halted);
    run.supervisor.user_prompted();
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
    assert!(run.output(request).contains("allow") && run.order(allow(open.ask.digest())).is_err());
}

#[test]
fn a_request_whose_agent_went_on_is_left_undecided() {
    let mut run = Supervised::new();
    let request = run.ask_permission("make");
    run.turn("dev", Turn::Interrupted);
    assert_eq!((&run.replies[&request], run.team.queue().len()), (&Reply::Done(None), 0));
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
    let mut run = Supervised::new();
    run.supervisor.budget = "1".parse().ok();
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
