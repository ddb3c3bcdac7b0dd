//! What a tool call costs in a run in which many tasks are verified.

use std::time::Duration;

use serde_json::{Value, json};

use crate::figures::{figure, in_turns, milliseconds, target};
use crate::lead;
use crate::stage::Stage;
use crate::stage::rows::{command_hook, hook, with};
use crate::stage::script::{brief, pass};
use crate::stage::stand_in::StandIn;

const TASKS: [usize; 2] = [40, 400];
/// What two runs of the same size can differ by.
const NOISE: f64 = 1.25;

/// An agent of one of crew's roles, whose hooks the stand-in makes.
struct Worker<'a> {
    stage: &'a Stage,
    claude: &'a StandIn<'a>,
    id: String,
    role: &'static str,
}

impl Worker<'_> {
    fn send(&self, payload: Value) -> f64 {
        let payload = with(payload, json!({ "agent_id": self.id, "agent_type": self.role }));
        milliseconds(|| self.claude.acknowledged(&payload))
    }

    /// How long it waited for crew, before and after the call.
    fn run(&self, call: &str, command: &str) -> f64 {
        ["PreToolUse", "PostToolUse"].map(|event| self.send(command_hook(event, "", call, command))).iter().sum()
    }

    fn edit(&self, call: &str, file: &str) -> f64 {
        let input = json!({ "file_path": self.stage.project.join(file), "content": call });
        let fields = json!({ "tool_name": "Write", "tool_use_id": call, "tool_input": input });
        let before = self.send(hook("PreToolUse", fields.clone()));
        self.stage.write(file, call);
        before + self.send(hook("PostToolUse", fields))
    }
}

/// Each task has a developer and a checker of its own.
fn verify(stage: &Stage, claude: &StandIn, nth: usize) {
    let (task, file) = (format!("T{nth}"), format!("part{nth}.js"));
    stage.write(format!(".team/tasks/{task}.md"), brief(&task, "Totals", "crew:dev-backend", &file, "npm test"));
    let [dev, qa] =
        ["crew:dev-backend", "crew:qa"].map(|role| Worker { stage, claude, id: format!("{}{nth}", &role[5..7]), role });
    dev.send(hook("SubagentStart", json!({})));
    dev.edit(&dev.id, &file);
    dev.send(hook("SubagentStop", json!({})));
    qa.send(hook("SubagentStart", json!({})));
    qa.run(&qa.id, "npm test");
    qa.send(hook("SubagentStop", json!({ "last_assistant_message": pass(&task, "npm test") })));
}

pub fn per_call() {
    let stages = TASKS.map(|_| lead::stage());
    let mut runs = stages.each_ref().map(lead::start);
    for ((stage, (crew, claude)), tasks) in stages.iter().zip(&mut runs).zip(TASKS) {
        for nth in 1..=tasks {
            verify(stage, claude, nth);
            crew.read_for(Duration::from_millis(1));
        }
        // crew asks whether it may run the check, so the calls are made while something waits in the queue.
        stage.until("every verdict", |status| status["evidence"].as_array().is_some_and(|all| all.len() == tasks));
        Worker { stage, claude, id: "dev".into(), role: "dev" }.send(hook("SubagentStart", json!({})));
    }
    let mut calls = 0..;
    for kind in ["a command", "an edit"] {
        let [few, many] = in_turns(500, |run| {
            let ((crew, claude), call) = (&mut runs[run], format!("call{}", calls.next().unwrap()));
            crew.read_for(Duration::from_millis(5));
            let dev = Worker { stage: &stages[run], claude, id: "dev".into(), role: "dev" };
            if kind == "an edit" { dev.edit(&call, "next.js") } else { dev.run(&call, &format!("make {call}")) }
        });
        figure(&format!("{kind}'s two hooks, median: with 40 verified tasks"), few.median(), "ms");
        figure(&format!("{kind}'s two hooks, median: with 400"), many.median(), "ms");
        target("400 against 40", many.median() / few.median(), "times", NOISE);
        figure("p99: with 40", few.percentile(99), "ms");
        figure("p99: with 400", many.percentile(99), "ms");
    }
}
