//! The Messages API on loopback, answering from a script.
//!
//! A script maps a role to its replies, in order. An agent's role is the `ROLE=name` in its first prompt, and
//! without one it is `lead`. `$PROJECT` stands for the project's path, `$PLAN` for plan mode's file, and
//! `$ID(role)` for that subagent's id.
//!
//! | A reply's key | Meaning |
//! |---|---|
//! | `text` | What the model says |
//! | `tools` | `[name, input]` pairs |
//! | `when` | Answer "ok" instead, until the agent has heard this, or each of a list, since its last reply |
//! | `gate` | Don't answer until the test opens the gate of this name |
//! | `pause` | Seconds to take, for recordings that people watch |
//! | `status` | Fail with this HTTP status, now and on every retry |
//! | `until` | With `status`: fail only until the agent hears this |
//! | `limit` | With `status` 429: a subscriber's usage limit, which resets at this Unix time |
//! | `windows` | A subscriber's windows, such as `{"5h": [0.8, RESET]}` |
//! | `billing` | Fields to add to the usage, such as `speed` |
//! | `flag` | In auto mode, refuse this reply's calls for this reason; all others are let through |
//! | `usage` | What to bill, in place of [`USAGE`] |

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// Input, output, cache write and cache read, for every answer.
pub const USAGE: [u64; 4] = [10, 50, 200, 3_000];
const JSON: &str = "content-type: application/json";
const SIDE_REQUESTS: [&str; 2] = ["SUGGESTION MODE", "Describe your most recent action"];

#[derive(Default)]
struct State {
    script: HashMap<String, VecDeque<Value>>,
    /// The role and new input of each of an agent's own requests.
    requests: Vec<(String, String)>,
    /// Each role's input since its last scripted reply.
    unanswered: HashMap<String, String>,
    bodies: HashMap<String, Value>,
    /// What each placeholder stands for, as learned from requests.
    placeholders: HashMap<String, String>,
    /// The role that each `Agent` call starts.
    spawns: HashMap<String, String>,
    gates: HashSet<String>,
    count: u64,
    billed: u64,
    refuses_side_requests: bool,
}

#[derive(Clone)]
pub struct Model {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let server = model.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        model
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    pub fn extend(&self, script: Value) {
        for (role, replies) in script.as_object().unwrap() {
            self.state().script.entry(role.clone()).or_default().extend(replies.as_array().unwrap().iter().cloned());
        }
    }

    pub fn open(&self, gate: &str) {
        self.state().gates.insert(gate.into());
        self.shared.1.notify_all();
    }

    /// The new input of each request by that role, as text.
    pub fn inputs(&self, role: &str) -> Vec<String> {
        self.state().requests.iter().filter(|(known, _)| known == role).map(|(_, input)| input.clone()).collect()
    }

    pub fn times_heard(&self, role: &str, text: &str) -> usize {
        self.inputs(role).iter().map(|input| input.matches(text).count()).sum()
    }

    /// That role's latest request, whole.
    pub fn last_request(&self, role: &str) -> Value {
        self.state().bodies[role].clone()
    }

    /// One that is under way when the client exits would be billed here, and never counted there.
    pub fn refuse_side_requests(&self) {
        self.state().refuses_side_requests = true;
    }

    /// How many answers were billed, side requests included.
    pub fn billed(&self) -> u64 {
        self.state().billed
    }

    fn serve(&self, stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let (status, headers, answer) = match serde_json::from_slice::<Value>(&body) {
            _ if head.first()?.contains("count_tokens") => {
                (200, JSON.into(), json!({ "input_tokens": 100 }).to_string())
            }
            Ok(request) if request["messages"].is_array() => self.answer(&request),
            _ => (404, JSON.into(), "{}".into()),
        };
        let head = format!(
            "HTTP/1.1 {status} Scripted\r\n{headers}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
            answer.len()
        );
        (&stream).write_all((head + &answer).as_bytes()).ok()
    }

    fn next_reply(&self, request: &Value) -> (u64, Value) {
        let messages = request["messages"].as_array().unwrap();
        let role = role_in(&text_of(&messages[0])).unwrap_or("lead".into());
        let answered = messages.iter().rposition(|message| message["role"] == "assistant").map_or(0, |last| last + 1);
        let input: String = messages[answered..].iter().map(text_of).collect();

        let mut state = self.state();
        state.count += 1;
        let number = state.count;
        for result in messages[answered..].iter().filter_map(|message| message["content"].as_array()).flatten() {
            let started = result["tool_use_id"].as_str().and_then(|id| state.spawns.get(id)).cloned();
            let id = text_of(result)
                .split_once("agentId: ")
                .and_then(|(_, rest)| Some(rest.split_whitespace().next()?.to_owned()));
            state.placeholders.extend(started.map(|role| format!("$ID({role})")).zip(id));
        }
        let plan = input.split_whitespace().find(|word| word.contains("/.claude/plans/") && word.ends_with(".md"));
        state.placeholders.extend(plan.map(|plan| ("$PLAN".into(), plan.into())));
        let mut reply = json!({ "text": "ok" });
        if request["tools"][0].is_object() && !SIDE_REQUESTS.iter().any(|side| input.contains(side)) {
            let heard = state.unanswered.remove(&role).unwrap_or_default() + &input;
            let State { script, placeholders, .. } = &mut *state;
            let queue = script.entry(role.clone()).or_default();
            queue.pop_front_if(|next| next["until"].as_str().is_some_and(|words| heard.contains(words)));
            queue.pop_front_if(|next| {
                next["limit"].as_i64().is_some_and(|resets| resets <= chrono::Utc::now().timestamp())
            });
            match queue
                .front()
                .filter(|next| filled(placeholders, text_of(&next["when"])).lines().all(|words| heard.contains(words)))
            {
                Some(next) => {
                    reply = next.clone();
                    queue.pop_front_if(|next| next["status"].is_null());
                }
                None => {
                    state.unanswered.insert(role.clone(), heard);
                }
            }
            // In auto mode a subagent ends by handing its report back.
            let mut offered = request["tools"].as_array().into_iter().flatten();
            if offered.any(|tool| tool["name"] == "SubagentHandback")
                && reply["text"].is_string()
                && reply["tools"].is_null()
            {
                reply["tools"] =
                    json!([["SubagentHandback", { "message": reply.as_object_mut().unwrap().remove("text") }]]);
            }
            state.requests.push((role.clone(), input));
            state.bodies.insert(role, request.clone());
        } else if state.refuses_side_requests {
            reply = json!({ "status": 400 });
        }
        if let Some(gate) = reply["gate"].as_str() {
            state = self.shared.1.wait_while(state, |state| !state.gates.contains(gate)).unwrap();
        }
        state.billed += u64::from(reply["status"].is_null());
        for (nth, tool) in reply["tools"].as_array().into_iter().flatten().enumerate() {
            state.spawns.extend(role_in(&text_of(&tool[1])).map(|role| (call_id(number, nth), role)));
        }
        (number, serde_json::from_str(&filled(&state.placeholders, reply.to_string())).unwrap())
    }

    fn answer(&self, request: &Value) -> (u64, String, String) {
        let (number, reply) = self.next_reply(request);
        thread::sleep(Duration::from_secs_f64(reply["pause"].as_f64().unwrap_or(0.0)));
        if let Some(status) = reply["status"].as_u64() {
            return failure(status, reply["limit"].as_i64());
        }
        let tools = reply["tools"].as_array().cloned().unwrap_or_default();
        let calls = tools.iter().enumerate().map(
            |(nth, tool)| json!({ "type": "tool_use", "id": call_id(number, nth), "name": tool[0], "input": tool[1] }),
        );
        let blocks: Vec<Value> =
            reply.get("text").map(|text| json!({ "type": "text", "text": text })).into_iter().chain(calls).collect();
        let [input, output, written, read] = serde_json::from_value(reply["usage"].clone()).unwrap_or(USAGE);
        let mut message = json!({
            "id": format!("msg_{number:04}"), "type": "message", "role": "assistant", "model": request["model"],
            "content": blocks, "stop_reason": if tools.is_empty() { "end_turn" } else { "tool_use" },
            "usage": { "input_tokens": input, "output_tokens": output, "cache_creation_input_tokens": written, "cache_read_input_tokens": read },
        });
        for (name, value) in reply["billing"].as_object().into_iter().flatten() {
            message["usage"][name] = value.clone();
        }
        if request["stream"] != true {
            return (200, JSON.into(), message.to_string());
        }

        let mut ending = json!({ "type": "message_delta", "delta": { "stop_reason": message["stop_reason"].take() }, "usage": { "output_tokens": output } });
        if !request["safeguards"].is_null() {
            let ruling = match &reply["flag"] {
                Value::Null => json!({ "type": "evaluated", "outcome": "not_flagged" }),
                reason => json!({ "type": "evaluated", "outcome": "flagged", "explanation": reason }),
            };
            let rulings: HashMap<String, &Value> =
                (0..tools.len()).map(|nth| (call_id(number, nth), &ruling)).collect();
            let status = json!({ "type": "available", "tool_uses": rulings });
            ending["delta"]["safeguard_results"] = json!([{ "type": "dangerous_tool_use", "status": status }]);
        }
        (message["content"], message["usage"]["output_tokens"]) = (json!([]), json!(1));
        let mut events = vec![json!({ "type": "message_start", "message": message })];
        for (index, mut block) in blocks.into_iter().enumerate() {
            let delta = match block["type"].as_str() {
                Some("text") => {
                    json!({ "type": "text_delta", "text": std::mem::replace(&mut block["text"], json!("")) })
                }
                _ => {
                    json!({ "type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string() })
                }
            };
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.extend([ending, json!({ "type": "message_stop" })]);
        let mut headers = "content-type: text/event-stream".to_owned();
        for (name, window) in reply["windows"].as_object().into_iter().flatten() {
            let header = format!("\r\nanthropic-ratelimit-unified-{name}");
            headers += &format!("{header}-utilization: {}{header}-reset: {}", window[0], window[1]);
        }
        (
            200,
            headers,
            events
                .iter()
                .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
                .collect(),
        )
    }
}

fn failure(status: u64, limit_resets: Option<i64>) -> (u64, String, String) {
    let kind = match status {
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "invalid_request_error",
    };
    let mut headers = JSON.to_owned();
    if let Some(resets) = limit_resets {
        let (reset, window_reset) = (format!("reset: {resets}"), format!("5h-reset: {resets}"));
        let fixed =
            ["status: rejected", "representative-claim: five_hour", "5h-utilization: 1.0", "overage-status: rejected"];
        for header in fixed.into_iter().chain([reset.as_str(), &window_reset]) {
            headers += &format!("\r\nanthropic-ratelimit-unified-{header}");
        }
    }
    (status, headers, json!({ "type": "error", "error": { "type": kind, "message": "scripted failure" } }).to_string())
}

fn filled(placeholders: &HashMap<String, String>, text: String) -> String {
    placeholders.iter().fold(text, |text, (name, value)| text.replace(name, value))
}

fn call_id(request: u64, nth: usize) -> String {
    format!("toolu_{request:04}_{nth}")
}

fn role_in(text: &str) -> Option<String> {
    Some(text.split_once("ROLE=")?.1.chars().take_while(|letter| letter.is_alphanumeric() || *letter == '-').collect())
}

/// Every string in a message, one after the other.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Object(fields) => fields.values().map(text_of).collect(),
        _ => String::new(),
    }
}
