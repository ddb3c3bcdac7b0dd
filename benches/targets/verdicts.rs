//! What a tool call costs the model of a run in which many tasks are verified.

use chrono::{TimeDelta, Utc};
use crew::team::{CallResult, CallStatus, Fact, Profile, Team, ToolCall, Turn};

use crate::figures::{Samples, figure, milliseconds, target};
use crate::stage::script::{brief, pass};

fn command(agent: &str, id: &str) -> [Fact; 2] {
    let call = ToolCall { tool: "Bash".into(), subject: "npm test".into() };
    let result = CallResult { status: CallStatus::Ok, output: "3 passed".into() };
    [
        Fact::Called { agent: agent.into(), id: id.into(), call, input: None },
        Fact::Returned { agent: agent.into(), id: id.into(), result },
    ]
}

fn edit(agent: &str, file: &str, id: &str) -> Fact {
    Fact::Edited { agent: agent.into(), call: id.into(), path: format!("/shop/{file}").into(), patch: "+x".into() }
}

/// The median time for a command, and for an edit.
fn costs(tasks: usize) -> [f64; 2] {
    let mut facts = vec![Fact::Launched { project: "/shop".into(), teams: true }];
    for nth in 1..=tasks {
        let (id, file, qa) = (format!("T{nth}"), format!("part{nth}.js"), format!("qa{nth}"));
        let text = Some(brief(&id, "Totals", "dev", &file, "npm test"));
        let profile = Profile { role: Some("crew:qa".into()), task: Some(id.clone()), ..Profile::default() };
        let (dev, of_dev) = (format!("dev{nth}"), Profile { role: Some("crew:dev".into()), ..profile.clone() });
        facts.extend([
            Fact::Document { path: format!("/shop/.team/tasks/{id}.md").into(), text },
            Fact::Profile { agent: dev.as_str().into(), profile: of_dev },
            edit(&dev, &file, &id),
        ]);
        facts.extend([
            Fact::Profile { agent: qa.as_str().into(), profile },
            Fact::Turn { agent: qa.as_str().into(), turn: Turn::Began },
        ]);
        facts.extend(command(&qa, &qa));
        facts.extend([
            Fact::Reported { agent: qa.as_str().into(), text: pass(&id, "npm test") },
            Fact::Turn { agent: qa.as_str().into(), turn: Turn::Ended },
        ]);
    }
    facts.push(Fact::Turn { agent: "dev".into(), turn: Turn::Began });
    let mut clock = Utc::now();
    let mut dated = |fact: Fact| {
        clock += TimeDelta::seconds(1);
        fact.at(clock)
    };
    let mut team: Team = facts.into_iter().map(&mut dated).collect();
    assert_eq!(team.evidence().verdicts().count(), tasks);
    let mut time = |facts: Vec<Fact>| {
        milliseconds(|| {
            for fact in facts {
                team.apply(&dated(fact));
                team.derive();
            }
        })
    };
    let commands: Samples = (0..101).map(|nth| time(command("dev", &format!("c{nth}")).into())).collect();
    let edits: Samples = (0..101).map(|nth| time(vec![edit("dev", "next.js", &format!("e{nth}"))])).collect();
    [commands.median(), edits.median()]
}

pub fn per_call() {
    let [few, many] = [40, 400].map(costs);
    figure("a command, with 40 verified tasks", few[0], "ms");
    target("a command, with 400", many[0], "ms", 0.1);
    figure("an edit, with 40", few[1], "ms");
    figure("an edit, with 400", many[1], "ms");
}
