//! Short ways to write what Claude Code puts in its transcripts and sends to its hooks.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

pub const SESSION: &str = "5e551011-0000-4000-8000-000000000000";
pub const MODEL: &str = "claude-opus-4-6";

/// `base` with these fields added, at any depth.
pub fn with(mut base: Value, fields: Value) -> Value {
    let Value::Object(fields) = fields else { return fields };
    for (name, value) in fields {
        base[&name] = with(base[&name].take(), value);
    }
    base
}

fn row(kind: &str, message: Value) -> Value {
    let uuid = uuid::Uuid::new_v4().to_string();
    json!({ "sessionId": SESSION, "message": message, "type": kind, "uuid": uuid, "timestamp": chrono::Utc::now() })
}

pub fn prompt(text: &str) -> Value {
    row("user", json!({ "role": "user", "content": text }))
}

/// One row of a response that read nothing and wrote this many tokens.
pub fn response(id: &str, output: u64) -> Value {
    let usage = json!({ "input_tokens": 0, "output_tokens": output });
    let content = json!([{ "type": "text", "text": format!("This is {id}.") }]);
    row("assistant", json!({ "model": MODEL, "id": id, "role": "assistant", "content": content, "usage": usage }))
}

pub fn result(call: &str, text: &str) -> Value {
    row("user", json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": call, "content": text }] }))
}

pub fn hook(event: &str, fields: Value) -> Value {
    with(json!({ "hook_event_name": event, "session_id": SESSION }), fields)
}

/// A hook about a shell command of a subagent's.
pub fn command_hook(event: &str, agent: &str, call: &str, command: &str) -> Value {
    let call = json!({ "tool_name": "Bash", "tool_use_id": call, "tool_input": { "command": command } });
    with(hook(event, json!({ "agent_id": agent, "agent_type": agent })), call)
}

pub fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

pub fn append(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}
