//! Short ways to write a script's tool calls.

use serde_json::{Value, json};

pub fn bash(command: &str) -> Value {
    json!(["Bash", { "command": command }])
}

/// Makes the file `<name>.began`, runs until the test makes `<name>.go`, and then makes `<name>.ended`.
pub fn held_command(name: &str) -> Value {
    bash(&format!(
        "echo $$ > {name}.pid; touch {name}.began; sh -c 'until [ -e {name}.go ] || [ ! -e README.md ]; do sleep 0.05; done'; touch {name}.ended"
    ))
}

pub fn write(path: &str, content: &str) -> Value {
    json!(["Write", { "file_path": format!("$PROJECT/{path}"), "content": content }])
}

pub fn read(path: &str) -> Value {
    json!(["Read", { "file_path": format!("$PROJECT/{path}") }])
}

pub fn send(to: &str, message: &str) -> Value {
    json!(["SendMessage", { "to": to, "summary": "a message", "message": message }])
}

pub fn teammate(name: &str) -> Value {
    json!(["Agent", { "name": name, "description": "some work", "prompt": format!("ROLE={name} Get to work.") }])
}

pub fn subagent(role: &str) -> Value {
    json!(["Agent", { "description": role, "prompt": format!("ROLE={role} Get to work.") }])
}

/// A subagent of one of the plugin's types.
pub fn specialist(role: &str, kind: &str, description: &str, prompt: &str) -> Value {
    json!(["Agent", { "subagent_type": kind, "description": description, "prompt": format!("ROLE={role} {prompt}") }])
}

pub fn create_task(subject: &str) -> Value {
    json!(["TaskCreate", { "subject": subject, "description": "as its subject says" }])
}

pub fn set_task(id: &str, status: &str) -> Value {
    json!(["TaskUpdate", { "taskId": id, "status": status }])
}

/// A reply that makes these calls.
pub fn calls<const N: usize>(tools: [Value; N]) -> Value {
    json!({ "tools": tools.to_vec() })
}

/// The same, once the agent has heard `words`.
pub fn on<const N: usize>(words: &str, tools: [Value; N]) -> Value {
    json!({ "when": words, "tools": tools.to_vec() })
}

/// The same, once the test has opened `gate`.
pub fn after<const N: usize>(gate: &str, tools: [Value; N]) -> Value {
    json!({ "gate": gate, "tools": tools.to_vec() })
}

pub fn says(text: &str) -> Value {
    json!({ "text": text })
}

pub fn brief(id: &str, title: &str, owner: &str, files: &str, run: &str) -> String {
    format!(
        "# {id}: {title}\nowner: {owner}\n\nGoal: {title}.\nFiles: {files}\nAcceptance criteria:\n- [ ] it works\nRun: `{run}`\n"
    )
}

pub fn pass(id: &str, check: &str) -> String {
    format!("{id}: PASS\n- [x] it works: seen\nChecks:\n- `{check}`: passed")
}

pub fn fail(id: &str, check: &str) -> String {
    format!(
        "{id}: FAIL\n- [ ] it works: it does not\nFailures:\n- orders.py:1: no date filter\nChecks:\n- `{check}`: failed"
    )
}
