//! The supervisor with a team and a clock of the test's own.

mod orders;
mod reach;
mod waiting;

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
