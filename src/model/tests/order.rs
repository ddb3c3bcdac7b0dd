//! Every interleaving of the sources, with repeats and with `settle` at any point, ends in the same team.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};

use super::*;

const AGENTS: [&str; 4] = ["lead", "ann", "qa", "helper"];
const KINDS: usize = 37;

/// One report of something. There are few ids and few times, so that reports often repeat, disagree and tie.
#[derive(Debug, Clone, Copy)]
struct Sighted {
    kind: usize,
    agent: usize,
    /// Which call, task or message it is about.
    nth: usize,
    /// Where sources can disagree, what this one says.
    variant: usize,
    second: i64,
}

impl Sighted {
    fn any() -> impl Strategy<Value = Self> {
        (0..KINDS, 0..AGENTS.len(), 0..2usize, 0..6usize, 0..8i64)
            .prop_map(|(kind, agent, nth, variant, second)| Self { kind, agent, nth, variant, second })
    }

    fn one_of<T, const N: usize>(self, choices: [T; N]) -> T {
        choices.into_iter().nth(self.variant % N).unwrap()
    }

    fn event(self) -> Event {
        let Self { kind, nth, variant, .. } = self;
        let (name, flag) = (AGENTS[self.agent], variant % 2 == 0);
        let (agent, call, task) = (AgentId::from(name), format!("{name}-call{nth}"), nth.to_string());
        let (spend, model) = (output(variant as u64 + 1), || "opus".to_owned());
        let fields = TaskFields {
            subject: Some(format!("T{nth} Work")),
            status: self.one_of([None, Some(TaskStatus::InProgress), Some(TaskStatus::Completed)]),
            owner: flag.then(|| name.into()),
            ..TaskFields::default()
        };
        // What crew itself does is recorded once, so a repeat has the same time.
        let own_time = second((self.agent + nth) as i64);
        let fact = match kind {
            0 => self.one_of([launched(), Fact::Ended]),
            1 => Fact::Session { id: task },
            2 => Fact::Problem { about: task, text: flag.then(|| "broken".into()) },
            3 => teammate(name),
            4 => child(name, self.one_of(AGENTS)),
            5 => turn(name, Turn::Began),
            6 => {
                let failed = Turn::Failed { error: task, outage: None };
                turn(
                    name,
                    self.one_of([Turn::Ended, Turn::Interrupted, Turn::Left { commands: 1 }, failed, Turn::Stopped]),
                )
            }
            7 => Fact::Prompted { agent, id: format!("prompt{nth}"), text: format!("Do T{nth}") },
            8 => Fact::Said { agent, id: format!("said{nth}"), text: task },
            9 => called(name, &call, "cargo test"),
            10 => returned(name, &call, self.one_of([CallStatus::Ok, CallStatus::Failed, CallStatus::Exit(1)])),
            11 => Fact::Retrying { agent, text: variant.to_string() },
            12 => Fact::Task { id: task, change: TaskChange::Created { call, fields } },
            13 => Fact::Task { id: task, change: TaskChange::Updated { call: call + "-update", fields } },
            14 => Fact::Task { id: task, change: self.one_of([TaskChange::Filed(fields), TaskChange::Unfiled]) },
            15 => mail("again", self.one_of([Sighting::Sent, Sighting::Filed, Sighting::Heard]), &call),
            16 => {
                let text = if nth == 0 {
                    as_from_user(&call.as_str().into(), &task)
                } else {
                    r#"{"type":"idle_notification"}"#.into()
                };
                mail(&text, self.one_of([Sighting::Sent, Sighting::Filed, Sighting::Heard]), &call)
            }
            17 => return Fact::Told { id: call.into(), to: agent, text: task }.at(own_time),
            18 => {
                let delivery = self.one_of([Delivery::Delivered, Delivery::Failed { reason: task }]);
                Fact::Delivery { id: call.into(), delivery }
            }
            19 => responded(name, "priced", spend),
            20 => {
                let spend = Spend { cost: Usd::default(), unpriced: true, ..spend };
                Fact::Responded {
                    agent,
                    id: task,
                    model: "unknown".into(),
                    spend,
                    session: Some(self.one_of(["one", "two"]).into()),
                    housekeeping: flag,
                }
            }
            21 => Fact::Metered {
                agent,
                epoch: task,
                models: [(model(), spend)].into(),
                cost: flag.then_some(spend.cost),
            },
            22 => self.one_of([
                Fact::Ledger { session: "one".into(), epoch: task.clone(), cost: spend.cost },
                Fact::Statement { session: task.clone(), began: None, models: [(model(), spend)].into() },
                Fact::Limit { window: LimitWindow { name: task, permille_used: variant as u32, resets: None } },
            ]),
            23 => return asked(name, &call, &call).at(own_time),
            24 => {
                let settlement = self.one_of([Settlement::Lapsed, Settlement::User(Answer::Allow)]);
                Fact::Settled { id: call.into(), settlement }
            }
            25 => Fact::Dialog { open: flag.then_some(Dialog::Permission) },
            26 => Fact::Paused { agent: (nth == 0).then_some(agent), paused: flag },
            27 => Fact::Held { agent, call: call.into(), held: flag },
            28 => Fact::Stopping { agent, stopping: flag },
            29 => Fact::Ruled { agent, call: call.into(), rule: Rule::OneEditor, text: task, refused: nth == 0 },
            30 | 31 => {
                let outcome = self.one_of(["PASS", "FAIL"]);
                Fact::Reported { agent, text: format!("T{nth}: {outcome}\nChecks:\n- `cargo test`: ran") }
            }
            32 => {
                let brief = format!("# T{nth}: Work\nowner: ann\n\nGoal: work.\nFiles: a.rs\nRun: `cargo test`\n");
                Fact::Document { path: format!("/shop/.team/tasks/T{nth}.md").into(), text: flag.then_some(brief) }
            }
            33 | 34 => {
                let version = |nth: usize| Some(nth.to_string().as_str().into());
                let change = FileChange {
                    before: version(0),
                    after: version(self.second as usize % 3),
                    ..FileChange::default()
                };
                Fact::Changed { root: "/shop".into(), path: format!("{}.rs", ["a", "b"][nth]).into(), change }
            }
            _ => Fact::Edited { agent, call: call.into(), path: "/shop/a.rs".into(), patch: format!("+{variant}") },
        };
        fact.at(second(self.second))
    }
}

/// Reports as they happened, and as they arrive: shuffled, some repeated, each with whether to settle after it.
fn arrivals() -> impl Strategy<Value = (Vec<Sighted>, Vec<(Sighted, bool)>)> {
    let deliveries = vec((any::<u16>(), any::<bool>()), 1..3);
    vec((Sighted::any(), deliveries).no_shrink(), 1..60).prop_map(|reports| {
        let each =
            reports.iter().flat_map(|(report, times)| times.iter().map(|(nth, settles)| (nth, *report, *settles)));
        let mut arriving: Vec<_> = each.collect();
        arriving.sort_by_key(|(nth, ..)| **nth);
        let arriving = arriving.into_iter().map(|(_, report, settles)| (report, settles)).collect();
        (reports.into_iter().map(|(report, _)| report).collect(), arriving)
    })
}

#[test]
fn every_interleaving_ends_in_the_same_team() {
    try_interleavings(Team::apply, Team::derive);
}

pub fn try_interleavings<T: Default + PartialEq + FromIterator<Event>>(apply: fn(&mut T, &Event), derive: fn(&mut T)) {
    let config = Config { failure_persistence: None, cases: 1_000, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&arrivals(), |(happened, arriving)| {
        let mut team = T::default();
        for (report, settles) in arriving {
            apply(&mut team, &report.event());
            if settles {
                derive(&mut team);
            }
        }
        derive(&mut team);
        let expected: T = happened.into_iter().map(Sighted::event).collect();
        prop_assert!(team == expected);
        Ok(())
    });
    if let Err(TestError::Fail(_, (_, arriving))) = &outcome {
        arriving.iter().for_each(|(report, settles)| eprintln!("{:?}, settles: {settles}", report.event()));
    }
    assert!(outcome.is_ok(), "in the order above, these events end in another team");
}
