//! Reads hook payloads.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::aliases::{is_housekeeping, lasts_for_life};
use super::calls::{self, CallEnding, OUTPUT_BYTES, Use, edited_file, is_from_bridge};
use super::follower::LeadSession;
use super::permission::PermissionRequest;
use super::phrasing::Phrasing;
use super::places::{is_scratch, locate};
use super::prices::model_id;
use super::transcript::{flagged_reports, is_wrapped, new_request};
use super::{Aliases, address, field};
use crate::base::files::real_path;
use crate::base::text::clip;
use crate::formats::shell::CommandEffects;
use crate::model::{AgentId, AgentKind, CallResult, CallStatus, Event, Fact, Profile, Time, Turn};
use crate::policy::exchange::Moment;
use crate::policy::rules::{Intent, WriteTarget, is_crew_role};

/// Calls that never report an ending are forgotten once this many are open.
const OPEN_CALLS_KEPT: usize = 512;

/// What a hook tells, and what its agent is now waiting to hear.
#[derive(Debug, Default)]
pub struct Heard {
    pub events: Vec<Event>,
    pub moment: Option<Moment>,
    /// How its answer is to be put.
    pub phrasing: Phrasing,
    /// The call that it is about.
    pub call: Option<HeardCall>,
    /// The lead has taken up this session.
    pub lead: Option<LeadSession>,
    /// A teammate in a pane of its own writes here.
    pub other_transcript: Option<PathBuf>,
}

/// What was made of a call when it was first heard of. Its later hooks get the same.
#[derive(Debug, Clone)]
pub struct HeardCall {
    pub began: Time,
    /// The files that it plainly writes.
    pub edited: Vec<PathBuf>,
    pub command: Option<Arc<CommandEffects>>,
    /// Where it runs.
    pub folder: PathBuf,
}

#[derive(Debug)]
struct UnfinishedCall {
    tool_use: Use,
    heard: HeardCall,
    permission_was_asked: bool,
}

impl Heard {
    /// Where the lead works, if this hook has news of that.
    pub fn leads_folder(&self) -> Option<&Path> {
        self.events.iter().find_map(|event| match &event.fact {
            Fact::Profile { agent, profile } if agent.is_lead() => profile.folder.as_deref(),
            _ => None,
        })
    }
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
    /// Oldest first.
    open_calls: VecDeque<UnfinishedCall>,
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
        heard.phrasing = Phrasing::for_event(event);
        heard.moment = match event {
            "PreToolUse" => self.before_call(at, agent, payload, &mut heard),
            "PostToolUse" | "PostToolUseFailure" => self.after_call(at, agent, payload, &mut heard),
            "PermissionRequest" => Some(self.permission(at, agent, payload, &mut heard)),
            _ => self.interpret(at, event, agent, payload, &mut heard.events),
        };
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
        let mode = field(payload, "permission_mode").filter(|_| agent.is_lead());
        profile.permission_mode = mode.map(Into::into).or(known.and_then(|known| known.permission_mode.clone()));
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
            "SubagentStart" => {
                turn(Turn::Began);
                return Some(Moment::Starting { agent });
            }
            "TeammateIdle" => return Some(Moment::Idling { agent }),
            "UserPromptSubmit" => {
                turn(Turn::Began);
                let prompt = field(payload, "prompt")?;
                if prompt.starts_with("<task-notification>") {
                    return Some(Moment::Notified { agent });
                }
                events.extend(new_request(prompt).map(|fact| fact.at(at)));
                events.extend(flagged_reports(prompt, &self.aliases).into_iter().map(|fact| fact.at(at)));
                let may_be_typed = (!is_wrapped(prompt)).then_some(at);
                let starts_workflow = prompt.starts_with("/crew:team") || prompt.starts_with("/crew:squad");
                return Some(Moment::Prompted { agent, starts_workflow, may_be_typed });
            }
            "Stop" | "SubagentStop" => {
                let background = payload["background_tasks"].as_array().into_iter().flatten();
                let commands =
                    background.filter(|task| task["type"] == "shell" && task["status"] == "running").count() as u32;
                turn(if commands > 0 && agent.is_lead() { Turn::Left { commands } } else { Turn::Ended });
                let reply = field(payload, "last_assistant_message");
                events.extend(reply.and_then(|text| calls::report(&agent, text)).map(|fact| fact.at(at)));
                return Some(Moment::Finishing { agent, reply: reply.map(Into::into) });
            }
            "StopFailure" => {
                let error =
                    ["last_assistant_message", "error_details", "error"].iter().find_map(|name| field(payload, name));
                let outage = super::calls::outage(field(payload, "error"));
                turn(Turn::Failed { error: clip(error.unwrap_or("API error"), OUTPUT_BYTES), outage });
            }
            "Notification" if payload["notification_type"] == "permission_prompt" => return Some(Moment::DialogWaits),
            "PermissionDenied" => {
                let output = clip(field(payload, "reason").unwrap_or_default(), OUTPUT_BYTES);
                let result = CallResult { status: CallStatus::Refused, output, digest: None };
                events.push(Fact::Returned { agent, id: field(payload, "tool_use_id")?.into(), result }.at(at));
            }
            _ => {}
        }
        None
    }

    fn before_call(&self, at: Time, agent: AgentId, payload: &Value, heard: &mut Heard) -> Option<Moment> {
        let tool_use = tool_use(at, agent, payload).filter(|call| !is_from_bridge(call.id.as_str()))?;
        tool_use.begin(field(payload, "cwd"), &self.aliases, &mut heard.events);
        let (intent, call) = read_call(at, payload);
        let moment =
            Moment::BeforeCall { agent: tool_use.agent.clone(), call: tool_use.id.clone(), intent, preview: None };
        heard.call = Some(call.clone());
        let open_calls = &mut self.known().open_calls;
        if open_calls.len() == OPEN_CALLS_KEPT {
            open_calls.pop_front();
        }
        open_calls.push_back(UnfinishedCall { tool_use, heard: call, permission_was_asked: false });
        Some(moment)
    }

    fn after_call(&self, at: Time, agent: AgentId, payload: &Value, heard: &mut Heard) -> Option<Moment> {
        let mut tool_use = tool_use(at, agent, payload)?;
        let mut known = self.known();
        let position = known.open_calls.iter().rposition(|open| open.tool_use.id == tool_use.id);
        let open = position.and_then(|position| known.open_calls.remove(position));
        drop(known);
        let call = heard.call.insert(open.map_or_else(|| read_call(at, payload).1, |open| open.heard));
        tool_use.began = call.began;
        let (error, result) = (payload["error"].as_str(), &payload["tool_response"]);
        let text = error.or(result.as_str()).unwrap_or_default();
        tool_use.end(&CallEnding { at, failed: error.is_some(), text, result }, &self.aliases, &mut heard.events);
        (!is_from_bridge(tool_use.id.as_str()))
            .then_some(Moment::AfterCall { agent: tool_use.agent, call: tool_use.id })
    }

    /// A request names no call. It is for the agent's newest open one with that input, or failing that of that tool.
    fn permission(&self, at: Time, agent: AgentId, payload: &Value, heard: &mut Heard) -> Moment {
        let (ask, request) = PermissionRequest::read(payload);
        heard.phrasing = Phrasing::Permission(Box::new(request));
        let is_same = |open: &UnfinishedCall| open.tool_use.input == payload["tool_input"];
        let mut known = self.known();
        let candidates = known.open_calls.iter_mut().filter(|open| {
            !open.permission_was_asked && open.tool_use.agent == agent && payload["tool_name"] == *open.tool_use.tool
        });
        let mut call = None;
        if let Some(open) = candidates.max_by_key(|open| is_same(open)) {
            open.permission_was_asked = true;
            (call, heard.call) = (Some(open.tool_use.id.clone()), is_same(open).then(|| open.heard.clone()));
        }
        drop(known);
        heard.call.get_or_insert_with(|| read_call(at, payload).1);
        Moment::Permission { agent, call, ask: Box::new(ask) }
    }
}

fn tool_use(began: Time, agent: AgentId, payload: &Value) -> Option<Use> {
    let (id, tool) = (field(payload, "tool_use_id")?.into(), field(payload, "tool_name")?.into());
    Some(Use { agent, id, began, tool, input: payload["tool_input"].clone() })
}

pub fn is_before_call(payload: &Value) -> bool {
    payload["hook_event_name"] == "PreToolUse" && !field(payload, "tool_use_id").is_some_and(is_from_bridge)
}

/// Whether it is from an agent with one of crew's roles, which the rules bind.
pub fn is_from_crew_role(payload: &Value) -> bool {
    field(payload, "agent_type").is_some_and(is_crew_role)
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

/// The gate, the rules and the snapshots all get what they need from this one parse of a command line.
fn read_call(began: Time, payload: &Value) -> (Intent, HeardCall) {
    let (tool, input) = (field(payload, "tool_name").unwrap_or_default(), &payload["tool_input"]);
    let folder = Path::new(field(payload, "cwd").unwrap_or_default());
    let target = |path: &Path| {
        let path = real_path(&locate(path, folder));
        WriteTarget { is_scratch: is_scratch(&path, &std::env::current_dir().unwrap_or_default()), path }
    };
    let text = |names: &[&str]| names.iter().filter_map(|name| field(input, name)).collect::<Vec<_>>().join("\n");
    let mut command = None;
    let intent = match tool {
        "Bash" | "Monitor" => {
            let line = text(&["command"]);
            let effects = command.insert(Arc::new(CommandEffects::of(&line)));
            let in_project = effects.shared_refs.iter().filter(|(repository, _)| !target(repository).is_scratch);
            let shared_refs = in_project.map(|(_, shared)| shared.clone()).collect();
            Intent::Run { writes: effects.edited.iter().map(|path| target(path)).collect(), shared_refs, command: line }
        }
        "TaskUpdate" if input["status"] == "completed" => Intent::Complete(text(&["taskId"])),
        "Agent" => Intent::Start {
            role: text(&["subagent_type"]),
            name: field(input, "name").map(Into::into),
            about: text(&["description", "prompt"]),
        },
        "SubagentHandback" => Intent::Message { to: "lead".into(), text: text(&["message"]) },
        "SendMessage" => Intent::Message {
            to: address(calls::recipient(input).unwrap_or_default()),
            text: text(&["message", "content"]),
        },
        _ if tool.starts_with("mcp__") || tool == "PowerShell" => Intent::Unknown,
        _ => edited_file(tool, input).map_or(Intent::Other, |path| Intent::Edit(target(path))),
    };
    let edited = intent.files().into_iter().map(Into::into).collect();
    (intent, HeardCall { began, edited, command, folder: std::env::current_dir().unwrap_or_default().join(folder) })
}
