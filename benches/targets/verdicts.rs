//! What a tool call costs in a run in which many tasks are verified.

use std::time::Duration;

use serde_json::{Value, json};

use crate::caller::Caller;
use crate::figures::{figure, in_turns, target};
use crate::lead;
use crate::process::{processor_milliseconds, server};
use crate::stage::Stage;
use crate::stage::rows::{command_hook, hook, with};
use crate::stage::script::{brief, pass};
use crate::tty::Tty;

const CALLS: usize = 500;
const TASKS: [usize; 2] = [40, 400];
/// What two runs of the same size can differ by.
const NOISE: f64 = 1.25;

/// A run, and the agent whose hooks are being made.
struct Run<'a> {
    stage: &'a Stage,
    caller: Caller,
    crew: Tty,
    agent: Value,
}

impl<'a> Run<'a> {
    /// Each task has a developer and a checker of its own.
    fn with_verified_tasks(stage: &'a Stage, tasks: usize) -> Self {
        let (crew, claude) = lead::start(stage);
        let mut run = Self { stage, caller: Caller::of_crew(&claude), crew, agent: Value::Null };
        for nth in 1..=tasks {
            let (task, file) = (format!("T{nth}"), format!("part{nth}.js"));
            stage
                .write(format!(".team/tasks/{task}.md"), brief(&task, "Totals", "crew:dev-backend", &file, "npm test"));
            run.start(&format!("dev{nth}"), "crew:dev-backend");
            run.edit(&format!("edit{nth}"), &file);
            run.send(hook("SubagentStop", json!({})));
            run.start(&format!("qa{nth}"), "crew:qa");
            run.command(&format!("check{nth}"), "npm test");
            run.send(hook("SubagentStop", json!({ "last_assistant_message": pass(&task, "npm test") })));
            run.crew.read_for(Duration::from_millis(1));
        }
        // crew asks whether it may run the check, so the calls are made while something waits in the queue.
        stage.until("every verdict", |status| status["evidence"].as_array().unwrap().len() == tasks);
        run.start("dev", "crew:dev-backend");
        run
    }

    fn start(&mut self, agent: &str, role: &str) {
        self.agent = json!({ "agent_id": agent, "agent_type": role });
        self.send(hook("SubagentStart", json!({})));
    }

    fn send(&mut self, payload: Value) -> f64 {
        self.caller.time(&with(payload, self.agent.clone()))
    }

    /// How long the agent waited for crew, before and after the call.
    fn command(&mut self, call: &str, command: &str) -> f64 {
        let before = self.send(command_hook("PreToolUse", "", call, command));
        before + self.send(command_hook("PostToolUse", "", call, command))
    }

    fn edit(&mut self, call: &str, file: &str) -> f64 {
        let input = json!({ "file_path": self.stage.project.join(file), "content": call });
        let fields = json!({ "tool_name": "Write", "tool_use_id": call, "tool_input": input });
        let before = self.send(hook("PreToolUse", fields.clone()));
        self.stage.write(file, call);
        before + self.send(hook("PostToolUse", fields))
    }
}

pub fn per_call() {
    let stages = TASKS.map(|_| lead::stage());
    let mut runs = [0, 1].map(|nth| Run::with_verified_tasks(&stages[nth], TASKS[nth]));
    let mut calls = 0..;
    for (kind, is_edit) in [("a command", false), ("an edit", true)] {
        let worked = || stages.each_ref().map(|stage| processor_milliseconds(server(stage)));
        let before = worked();
        let [few, many] = in_turns(CALLS, |nth| {
            let (run, call) = (&mut runs[nth], format!("call{}", calls.next().unwrap()));
            run.crew.read_for(Duration::from_millis(5));
            if is_edit { run.edit(&call, "next.js") } else { run.command(&call, &format!("make {call}")) }
        });
        figure(&format!("{kind}'s two hooks, median: with 40 verified tasks"), few.median(), "ms");
        figure(&format!("{kind}'s two hooks, median: with 400"), many.median(), "ms");
        target("400 against 40", many.median() / few.median(), "times", NOISE);
        let [few_worked, many_worked] = [0, 1].map(|nth| (worked()[nth] - before[nth]) / CALLS as f64);
        figure("the server's processor time for each: with 40", few_worked, "ms");
        figure("the server's processor time for each: with 400", many_worked, "ms");
        target("400 against 40, in processor time", many_worked / few_worked, "times", 2.0);
        figure("p99: with 40", few.percentile(99), "ms");
        figure("p99: with 400", many.percentile(99), "ms");
    }
}
