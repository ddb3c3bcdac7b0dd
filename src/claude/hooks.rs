//! Reads hook payloads, and writes what a hook can answer.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::aliases::{is_housekeeping, lasts_for_life};
use super::calls::{self, CallEnding, OUTPUT_BYTES, Use, edited_file, is_from_bridge};
use super::follower::LeadSession;
pub use super::permission::PermissionRequest;
use super::places::{is_scratch, locate};
use super::prices::model_id;
use super::transcript::{flagged_reports, is_wrapped, new_request};
use super::{Aliases, address, field};
use crate::base::files::real_path;
use crate::base::text::clip;
use crate::formats::shell::writes;
use crate::model::{AgentId, AgentKind, CallId, CallResult, CallStatus, Detail, Event, Fact, Profile, Time, Turn};
use crate::policy::rules::{Intent, WriteTarget};

/// Calls that never report an ending are forgotten once this many are open.
const OPEN_CALLS_KEPT: usize = 512;

/// What a hook tells, and what its agent is now waiting to hear.
#[derive(Debug, Default)]
pub struct Heard {
    pub events: Vec<Event>,
    pub moment: Option<Moment>,
    /// The lead has taken up this session.
    pub lead: Option<LeadSession>,
    /// A teammate in a pane of its own writes here.
    pub other_transcript: Option<PathBuf>,
}

#[derive(Debug)]
pub enum Moment {
    BeforeCall {
        agent: AgentId,
        call: CallId,
        intent: Intent,
        /// What it would do, if it writes files, for a rule to show. It is added once the project has been looked at.
        preview: Option<Box<Detail>>,
    },
    /// The notice that a background job has ended is about to reach the model, and text can be added to it.
    Notified {
        agent: AgentId,
    },
    /// A prompt is about to reach the model, and text can be added to it.
    Prompted {
        agent: AgentId,
        starts_team: bool,
        /// When it came, unless it is plainly Claude Code's own.
        may_be_typed: Option<Time>,
    },
    /// A call has returned, and text can be added to its result.
    Listening {
        agent: AgentId,
        event: &'static str,
        call: CallId,
        edited: Vec<PathBuf>,
    },
    /// Its turn is about to end, and can be made to go on.
    Finishing {
        agent: AgentId,
    },
    Permission {
        agent: AgentId,
        call: Option<CallId>,
        request: Box<PermissionRequest>,
    },
    /// A dialog has been open in the pane for a few seconds.
    DialogWaits,
}

/// Several threads can decode at once. A diff or a file that one of them needs holds up none of the others.
#[derive(Debug, Default)]
pub struct HookDecoder {
    aliases: Aliases,
    known: Mutex<HookMemory>,
}

#[derive(Debug, Default)]
struct HookMemory {
    lead_process: Option<u32>,
    /// Oldest first, each with whether permission was already asked for it.
    open_calls: VecDeque<(Use, bool)>,
    profiles: HashMap<AgentId, Profile>,
    sessions: HashSet<String>,
}

impl HookMemory {
    /// Only clients whose teammates change ids leave the context window out of the lead's tool hooks.
    fn ids_change(&self) -> bool {
        self.profiles.get(&AgentId::lead()).is_none_or(|lead| lead.context_window.is_none())
    }

    /// Whether a hook comes from the lead's own process. The first to run one is the lead.
    fn is_in_lead(&mut self, process: u32, event: &str, session: &str) -> bool {
        if *self.lead_process.get_or_insert(process) == process && event == "SessionStart" {
            self.sessions.insert(session.into());
        }
        self.sessions.contains(session) || self.lead_process == Some(process)
    }
}

impl HookDecoder {
    fn known(&self) -> MutexGuard<'_, HookMemory> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new(aliases: Aliases) -> Self {
        Self { aliases, ..Self::default() }
    }

    /// `process` is the Claude Code that ran the hook.
    pub fn decode(&self, at: Time, process: u32, payload: &Value) -> Heard {
        let mut heard = Heard::default();
        let event = field(payload, "hook_event_name").unwrap_or_default();
        let session = field(payload, "session_id").unwrap_or_default();
        let transcript = field(payload, "transcript_path").map(PathBuf::from);
        let in_lead = self.known().is_in_lead(process, event, session);
        if in_lead
            && field(payload, "agent_id").is_none()
            && matches!(event, "SessionStart" | "UserPromptSubmit" | "Stop")
        {
            heard.lead = transcript.map(|transcript| LeadSession { session: session.into(), transcript });
        } else if !in_lead && self.aliases.lookup(session).is_none() {
            heard.other_transcript = transcript;
        }
        let Some(agent) = self.agent(at, payload, in_lead, &mut heard.events) else { return heard };
        heard.moment = self.interpret(at, event, agent, payload, &mut heard.events);
        heard
    }

    /// Whose hook this is. What it says about the agent is passed on whenever that is news.
    fn agent(&self, at: Time, payload: &Value, in_lead: bool, events: &mut Vec<Event>) -> Option<AgentId> {
        let label = field(payload, "agent_type");
        let mut profile = Profile::default();
        let agent = match field(payload, "agent_id") {
            Some(raw) if is_housekeeping(raw) => return None,
            Some(raw) => {
                let label = label?;
                // A teammate's hooks give its name where a subagent's give its role.
                if let Some(role) =
                    self.aliases.announced_role(label).filter(|_| lasts_for_life(raw) || self.known().ids_change())
                {
                    (profile.kind, profile.name, profile.role) = (Some(AgentKind::Teammate), Some(label.into()), role);
                    self.aliases.identify(raw, label)
                } else {
                    profile.role = self.aliases.lookup(raw).is_none().then(|| label.into());
                    self.aliases.resolve(raw)
                }
            }
            None if in_lead => {
                profile.role = label.map(Into::into);
                AgentId::lead()
            }
            None => self.aliases.lookup(field(payload, "session_id")?)?,
        };
        let profiles = &mut self.known().profiles;
        let known = profiles.get(&agent);
        profile.model =
            field(payload, "model").map(|model| model_id(model).into()).or(known.and_then(|known| known.model.clone()));
        profile.context_window =
            payload["context_window"]["context_window_size"].as_u64().or(known.and_then(|known| known.context_window));
        profile.folder = field(payload, "cwd").map(Into::into);
        if known != Some(&profile) {
            profiles.insert(agent.clone(), profile.clone());
            events.push(Fact::Profile { agent: agent.clone(), profile }.at(at));
        }
        Some(agent)
    }

    fn interpret(
        &self,
        at: Time,
        event: &str,
        agent: AgentId,
        payload: &Value,
        events: &mut Vec<Event>,
    ) -> Option<Moment> {
        let mut turn = |turn| events.push(Fact::Turn { agent: agent.clone(), turn }.at(at));
        match event {
            "SubagentStart" => turn(Turn::Began),
            "UserPromptSubmit" => {
                turn(Turn::Began);
                let prompt = field(payload, "prompt")?;
                if prompt.starts_with("<task-notification>") {
                    return Some(Moment::Notified { agent });
                }
                events.extend(new_request(prompt).map(|fact| fact.at(at)));
                events.extend(flagged_reports(prompt, &self.aliases).into_iter().map(|fact| fact.at(at)));
                let may_be_typed = (!is_wrapped(prompt)).then_some(at);
                return Some(Moment::Prompted { agent, starts_team: prompt.starts_with("/crew:team"), may_be_typed });
            }
            "Stop" | "SubagentStop" => {
                let background = payload["background_tasks"].as_array().into_iter().flatten();
                let commands =
                    background.filter(|task| task["type"] == "shell" && task["status"] == "running").count() as u32;
                turn(if commands > 0 && agent.is_lead() { Turn::Left { commands } } else { Turn::Ended });
                let reply = field(payload, "last_assistant_message");
                events.extend(reply.and_then(|text| calls::report(&agent, text)).map(|fact| fact.at(at)));
                return Some(Moment::Finishing { agent });
            }
            "StopFailure" => {
                let error =
                    ["last_assistant_message", "error_details", "error"].iter().find_map(|name| field(payload, name));
                let outage = super::calls::outage(field(payload, "error"));
                turn(Turn::Failed { error: clip(error.unwrap_or("API error"), OUTPUT_BYTES), outage });
            }
            "Notification" if payload["notification_type"] == "permission_prompt" => return Some(Moment::DialogWaits),
            "PreToolUse" => return self.before_call(at, agent, payload, events),
            "PostToolUse" => return self.after_call(at, agent, payload, "PostToolUse", events),
            "PostToolUseFailure" => return self.after_call(at, agent, payload, "PostToolUseFailure", events),
            "PermissionRequest" => return Some(self.permission(agent, payload)),
            "PermissionDenied" => {
                let output = clip(field(payload, "reason").unwrap_or_default(), OUTPUT_BYTES);
                let result = CallResult { status: CallStatus::Refused, output, digest: None };
                events.push(Fact::Returned { agent, id: field(payload, "tool_use_id")?.into(), result }.at(at));
            }
            _ => {}
        }
        None
    }

    fn before_call(&self, at: Time, agent: AgentId, payload: &Value, events: &mut Vec<Event>) -> Option<Moment> {
        let call = tool_use(at, agent, payload).filter(|call| !is_from_bridge(call.id.as_str()))?;
        call.begin(field(payload, "cwd"), &self.aliases, events);
        let intent = intent(&call, payload);
        let moment = Moment::BeforeCall { agent: call.agent.clone(), call: call.id.clone(), intent, preview: None };
        let open_calls = &mut self.known().open_calls;
        if open_calls.len() == OPEN_CALLS_KEPT {
            open_calls.pop_front();
        }
        open_calls.push_back((call, false));
        Some(moment)
    }

    fn after_call(
        &self,
        at: Time,
        agent: AgentId,
        payload: &Value,
        event: &'static str,
        events: &mut Vec<Event>,
    ) -> Option<Moment> {
        let mut call = tool_use(at, agent, payload)?;
        let mut known = self.known();
        let position = known.open_calls.iter().rposition(|(open, _)| open.id == call.id);
        call.began = position.and_then(|position| known.open_calls.remove(position)).map_or(at, |(open, _)| open.began);
        drop(known);
        let (error, result) = (payload["error"].as_str(), &payload["tool_response"]);
        let text = error.or(result.as_str()).unwrap_or_default();
        call.end(&CallEnding { at, failed: error.is_some(), text, result }, &self.aliases, events);
        let edited = intent(&call, payload).files().into_iter().map(Into::into).collect();
        (!is_from_bridge(call.id.as_str())).then_some(Moment::Listening {
            agent: call.agent,
            event,
            call: call.id,
            edited,
        })
    }

    /// A request names no call. It is for the agent's newest open one with that input, or failing that of that tool.
    fn permission(&self, agent: AgentId, payload: &Value) -> Moment {
        let request = Box::new(PermissionRequest::read(payload));
        let mut known = self.known();
        let candidates = known
            .open_calls
            .iter_mut()
            .filter(|(call, asked)| !*asked && call.agent == agent && payload["tool_name"] == *call.tool);
        let call = candidates.max_by_key(|(call, _)| call.input == payload["tool_input"]).map(|(call, asked)| {
            *asked = true;
            call.id.clone()
        });
        Moment::Permission { agent, call, request }
    }
}

fn tool_use(began: Time, agent: AgentId, payload: &Value) -> Option<Use> {
    let (id, tool) = (field(payload, "tool_use_id")?.into(), field(payload, "tool_name")?.into());
    Some(Use { agent, id, began, tool, input: payload["tool_input"].clone() })
}

pub fn is_before_call(payload: &Value) -> bool {
    payload["hook_event_name"] == "PreToolUse" && !field(payload, "tool_use_id").is_some_and(is_from_bridge)
}

/// Whether a hook can be that agent's, going by its payload alone.
pub fn may_be_from(payload: &Value, agent: &AgentId) -> bool {
    match (field(payload, "agent_id"), agent.as_str().strip_prefix('@')) {
        // A teammate in a pane of its own looks like a lead.
        (None, name) => agent.is_lead() || name.is_some(),
        (Some(_), Some(name)) => payload["agent_type"] == name,
        (Some(raw), None) => raw == agent.as_str(),
    }
}

fn intent(Use { tool, input, .. }: &Use, payload: &Value) -> Intent {
    let folder = Path::new(field(payload, "cwd").unwrap_or_default());
    let target = |path: &Path| {
        let path = real_path(&locate(path, folder));
        WriteTarget { is_scratch: is_scratch(&path, &std::env::current_dir().unwrap_or_default()), path }
    };
    let text = |names: &[&str]| names.iter().filter_map(|name| field(input, name)).collect::<Vec<_>>().join("\n");
    match tool.as_str() {
        "Bash" | "Monitor" => {
            let command = text(&["command"]);
            Intent::Run { writes: writes(&command).edited.iter().map(|path| target(path)).collect(), command }
        }
        "TaskUpdate" if input["status"] == "completed" => Intent::Complete(text(&["taskId"])),
        "Agent" => Intent::Start { role: text(&["subagent_type"]), about: text(&["description", "prompt"]) },
        "SubagentHandback" => Intent::Message { to: "lead".into(), text: text(&["message"]) },
        "SendMessage" => Intent::Message {
            to: address(calls::recipient(input).unwrap_or_default()),
            text: text(&["message", "content"]),
        },
        _ if tool.starts_with("mcp__") || tool == "PowerShell" => Intent::Unknown,
        _ => edited_file(tool, input).map_or(Intent::Other, |path| Intent::Edit(target(path))),
    }
}

/// Refuses a call. The agent reads the reason and goes on.
pub fn refuse(reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
    } })
}

/// Whether a hook's output lets its call run. `None` if that is left to Claude Code's own dialog.
pub fn lets_run(output: Option<&Value>, was_asked: bool) -> Option<bool> {
    let Some(output) = output.map(|output| &output["hookSpecificOutput"]) else { return (!was_asked).then_some(true) };
    Some(output["permissionDecision"] != "deny" && output["decision"]["behavior"] != "deny")
}

/// Refuses a call and ends the agent's turn.
pub fn halt(reason: &str) -> Value {
    let mut output = refuse(reason);
    (output["continue"], output["stopReason"]) = (json!(false), json!(reason));
    output
}

/// Adds text to what the agent reads next.
pub fn tell(event: &str, text: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}

/// Keeps an agent's turn from ending, and gives it text to go on with.
pub fn carry_on(text: &str) -> Value {
    json!({ "decision": "block", "reason": text })
}
