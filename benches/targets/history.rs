//! Writes transcripts in the proportions of real ones: most of their bytes are tools' results, held twice.

use std::fmt::Write;
use std::path::PathBuf;

use chrono::{SecondsFormat, TimeDelta, Utc};
use crew::model::{Time, Usd};
use serde_json::json;

use crate::stage::Stage;
use crate::stage::rows::{MODEL, SESSION, append};

/// What one step costs, at the built-in price of [`MODEL`].
const STEP_DOLLARS: f64 = 0.04;
const USAGE: &str = r#""input_tokens":100,"cache_creation_input_tokens":2000,"cache_read_input_tokens":44000,"cache_creation":{"ephemeral_5m_input_tokens":2000,"ephemeral_1h_input_tokens":0},"service_tier":"standard""#;

/// Each step is a response of two rows, a text and a call, and then the call's result.
pub struct Transcript {
    pub agent: String,
    path: PathBuf,
    /// A tool's result, as a JSON string.
    output: String,
    writes: bool,
    /// Each result is held once, and each row is a response of its own that gives no reason for stopping.
    is_compact: bool,
    clock: Time,
    steps: usize,
}

/// What crew's header shows once it has read this many steps.
pub fn cost_of(steps: usize) -> String {
    Usd::from_dollars(steps as f64 * STEP_DOLLARS).to_string()
}

impl Transcript {
    /// Steps of about 12 KB, which began a day ago.
    pub fn of_the_past(stage: &Stage, nth: usize) -> Self {
        Self::new(stage, nth, 80, Utc::now() - TimeDelta::days(1))
    }

    /// Steps of about 6 KB, in which every other call writes the code that the others read.
    pub fn of_code(stage: &Stage, nth: usize) -> Self {
        let line = |line| format!("  {{ \"key\": \"k{line}\", \"tokens\": [\"a\\n\", \"b\"] }},\n");
        let output = json!((0..25).map(line).collect::<String>()).to_string();
        Self { output, writes: true, ..Self::of_the_past(stage, nth) }
    }

    /// Steps of about 7 KB, whose results are 190 short lines of code.
    pub fn compact(stage: &Stage, nth: usize) -> Self {
        let output = json!((0..190).map(|line| format!("  x{line} = f(\"a\", \"b{line}\")\n")).collect::<String>());
        Self { output: output.to_string(), is_compact: true, ..Self::of_the_past(stage, nth) }
    }

    /// Steps of about 3 KB, from now on.
    pub fn live(stage: &Stage, nth: usize) -> Self {
        Self::new(stage, nth, 4, Utc::now())
    }

    fn new(stage: &Stage, nth: usize, output_lines: usize, clock: Time) -> Self {
        let line = |line| format!("{line:>6}\t    let total = orders.get(\"{line}\").map(price);\n");
        let (agent, output) = (format!("a{nth:03}"), json!((0..output_lines).map(line).collect::<String>()));
        Self {
            path: stage.subagent_transcript(&agent),
            agent,
            output: output.to_string(),
            writes: false,
            is_compact: false,
            clock,
            steps: 0,
        }
    }

    /// The id of the next step's call.
    pub fn next_call(&self) -> String {
        format!("toolu_{}_{:018}", self.agent, self.steps)
    }

    /// Appends steps, and returns their size. Those for which `is_message` holds send mail.
    pub fn extend(&mut self, steps: usize, is_message: impl Fn(usize) -> bool) -> usize {
        let mut text = String::new();
        for _ in 0..steps {
            self.step(is_message(self.steps), &mut text);
        }
        append(&self.path, &text);
        text.len()
    }

    fn step(&mut self, is_message: bool, text: &mut String) {
        let (call, Self { agent, output, writes, is_compact, clock, steps, .. }) = (self.next_call(), self);
        let mut row = |kind: &str, fields: String| {
            *clock += TimeDelta::milliseconds(1);
            let (time, uuid) = (clock.to_rfc3339_opts(SecondsFormat::Millis, true), format!("{call}-{}", text.len()));
            let _ = writeln!(
                text,
                r#"{{"parentUuid":"{call}","isSidechain":true,"userType":"external","cwd":"/shop","sessionId":"{SESSION}","version":"2.1.358","gitBranch":"main","agentId":"{agent}",{fields},"type":"{kind}","uuid":"{uuid}","timestamp":"{time}"}}"#
            );
        };
        let words = format!("Step {steps} of {agent}. {}", "The totals look right, so on to the next file. ".repeat(4));
        let (tool, input) = match is_message {
            true => ("SendMessage", json!({ "to": "team-lead", "message": words })),
            false if *writes && steps.is_multiple_of(2) => (
                "Write",
                json!({ "file_path": "keys.json", "content": serde_json::from_str::<String>(output).unwrap() }),
            ),
            false => ("Bash", json!({ "command": format!("cat -n src/orders/part{steps}.rs") })),
        };
        let blocks = [
            (json!({ "type": "text", "text": words }), 8),
            (json!({ "type": "tool_use", "id": call, "name": tool, "input": input }), 200),
        ];
        for (block, tokens) in blocks {
            let (id, stop) =
                if *is_compact { (format!("{call}_{tokens}"), "") } else { (call.clone(), r#""stop_reason":null,"#) };
            let message = format!(
                r#""message":{{"model":"{MODEL}","id":"msg_{id}","type":"message","role":"assistant","content":[{block}],{stop}"usage":{{{USAGE},"output_tokens":{tokens}}}}},"requestId":"req_{id}""#
            );
            row("assistant", message);
        }
        let mut result = format!(
            r#""message":{{"role":"user","content":[{{"tool_use_id":"{call}","type":"tool_result","content":{output}}}]}}"#
        );
        if !*is_compact {
            result += &format!(r#","toolUseResult":{{"stdout":{output},"stderr":"","interrupted":false}}"#);
        }
        row("user", result);
        *steps += 1;
    }
}
