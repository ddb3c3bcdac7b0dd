//! What Claude Code's tool calls mean for the team. Hooks and transcripts both come through here.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use serde_json::Value;

use super::prices::model_id;
use super::{Aliases, address, field};
use crate::base::files::real_path;
use crate::base::text::{clip, digest};
use crate::formats::{brief, report};
use crate::model::{
    AgentId, AgentKind, CallId, CallResult, CallStatus, Event, Fact, Outage, Profile, Sighting, TaskChange, TaskFields,
    Time, ToolCall, Turn,
};

// How much of each kind of payload is kept, in memory and in the journal.
pub(super) const SUBJECT_BYTES: usize = 4 * 1024;
pub(super) const OUTPUT_BYTES: usize = 2 * 1024;
pub(super) const TEXT_BYTES: usize = 16 * 1024;

pub(super) const LOGIN_LEFT_OUT: &str = "(left out: it may hold the saved login)";

/// The tool through which checkers give crew their verdicts.
const REPORT_TOOL: &str = "mcp__crew__report";

/// A tool call as Claude Code reports it.
#[derive(Debug, Clone)]
pub(super) struct Use {
    pub agent: AgentId,
    pub id: CallId,
    pub began: Time,
    pub tool: String,
    pub input: Value,
}

/// How a call ended: what the model was told, and the tool's structured result if there is one.
pub(super) struct CallEnding<'a> {
    pub at: Time,
    pub failed: bool,
    pub text: &'a str,
    pub result: &'a Value,
}

/// The bridge's own calls pass through the hooks as if the lead had made them.
pub(super) fn is_from_bridge(id: &str) -> bool {
    id.starts_with("toolu_plugin_")
}

/// The file that a call of an editing tool changes.
pub(super) fn edited_file<'a>(tool: &str, input: &'a Value) -> Option<&'a Path> {
    let edits = ToolCall::is_editor(tool);
    field(input, "file_path").or(field(input, "notebook_path")).filter(|_| edits).map(Path::new)
}

/// Playwright is given the file's name, and prints nothing of it.
pub(super) fn may_show_saved_login(input: &Value) -> bool {
    let words = ["command", "file_path", "path"].into_iter().filter_map(|name| field(input, name));
    words.flat_map(str::split_whitespace).any(|word| word.contains(".team/auth") && !word.contains("-storage="))
}

pub(super) fn recipient(input: &Value) -> Option<&str> {
    field(input, "to").or(field(input, "recipient"))
}

fn message_text(input: &Value) -> Option<&str> {
    field(input, "message").or(field(input, "content"))
}

pub(super) fn describe(tool: &str, input: &Value, folder: Option<&str>) -> ToolCall {
    const TELLING_FIELDS: [&str; 12] = [
        "command",
        "file_path",
        "notebook_path",
        "pattern",
        "url",
        "query",
        "skill",
        "subject",
        "name",
        "description",
        "task_id",
        "path",
    ];
    let subject = match tool {
        "SendMessage" => {
            format!("{}: {}", address(recipient(input).unwrap_or("all")), message_text(input).unwrap_or(""))
        }
        "TaskUpdate" => {
            let parts = ["taskId", "status", "owner"].map(|name| field(input, name));
            format!("#{}", parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
        }
        "AskUserQuestion" => field(&input["questions"][0], "question").unwrap_or_default().into(),
        REPORT_TOOL => ["task", "verdict"].map(|name| field(input, name).unwrap_or_default()).join(" "),
        "ExitPlanMode" | "SubagentHandback" => String::new(),
        _ => match TELLING_FIELDS.iter().find_map(|name| Some((*name, field(input, name)?))) {
            Some((name, path)) if name.ends_with("path") => {
                folder.and_then(|folder| path.strip_prefix(folder)?.strip_prefix('/')).unwrap_or(path).into()
            }
            Some((_, text)) => text.into(),
            None if input.as_object().is_none_or(|fields| fields.is_empty()) => String::new(),
            None => input.to_string(),
        },
    };
    let tool = match tool {
        // Older transcripts call the Agent tool Task.
        "Task" => "Agent",
        REPORT_TOOL => "Report",
        _ => tool,
    };
    ToolCall { tool: tool.into(), subject: clip(&subject, SUBJECT_BYTES) }
}

/// The fact that `text` holds a verdict, if it does.
pub(super) fn report(agent: &AgentId, text: &str) -> Option<Fact> {
    if text.len() > report::MAX_BYTES {
        let text = format!("not read for a verdict: it is over {} MB", report::MAX_BYTES >> 20);
        return Some(Fact::problem(format!("A reply of {agent}'s"), text));
    }
    let holds_verdict = !agent.is_lead() && !report::read_reply(text).is_empty();
    holds_verdict.then(|| Fact::Reported { agent: agent.clone(), text: text.trim().into() })
}

/// A command is all in its subject. Hooks spell out defaults that transcripts leave out, so those don't count.
fn input_digest(tool: &str, input: &Value) -> Option<String> {
    let mut given = input.as_object().filter(|_| tool != "Bash")?.clone();
    given.retain(|name, value| name != "description" && !matches!(value, Value::Null | Value::Bool(false)));
    given.sort_keys();
    let mut digest = crate::base::text::digest(&[Value::Object(given).to_string().as_bytes()]);
    digest.truncate(12);
    Some(digest)
}

/// What the code of a failed turn's error says of trying again.
pub fn outage(code: Option<&str>) -> Option<Outage> {
    match code? {
        "rate_limit" => Some(Outage::Limit),
        "server_error" | "overloaded" => Some(Outage::Overload),
        _ => None,
    }
}

impl Use {
    pub fn begin(&self, folder: Option<&str>, aliases: &Aliases, events: &mut Vec<Event>) {
        let call = describe(&self.tool, &self.input, folder);
        if let ("Agent", Some(name)) = (call.tool.as_str(), field(&self.input, "name")) {
            aliases.announce(
                &self.id,
                name,
                field(&self.input, "prompt").unwrap_or_default(),
                field(&self.input, "subagent_type"),
            );
        }
        let input = input_digest(&self.tool, &self.input);
        events.push(Fact::Called { agent: self.agent.clone(), id: self.id.clone(), call, input }.at(self.began));
        // In auto mode this is what takes the place of a subagent's last words.
        if let ("SubagentHandback", Some(text)) = (self.tool.as_str(), message_text(&self.input)) {
            let (id, text) = (format!("{}/report", self.id), clip(text.trim(), TEXT_BYTES));
            events.push(Fact::Said { agent: self.agent.clone(), id, text }.at(self.began));
        }
        if matches!(self.tool.as_str(), "SendMessage" | "SubagentHandback") {
            events.extend(
                message_text(&self.input).and_then(|text| report(&self.agent, text)).map(|fact| fact.at(self.began)),
            );
        }
    }

    pub fn end(&self, ending: &CallEnding, aliases: &Aliases, events: &mut Vec<Event>) {
        let whole = self.output(ending);
        let output = whole.trim_end();
        let is_cut_command = self.tool == "Bash" && output.len() > OUTPUT_BYTES;
        let result = CallResult {
            status: status(&self.tool, ending),
            output: clip(output, OUTPUT_BYTES),
            digest: is_cut_command.then(|| digest(&[output.as_bytes()])),
        };
        let succeeded = !result.status.is_failure();
        if !is_from_bridge(self.id.as_str()) {
            events.push(Fact::Returned { agent: self.agent.clone(), id: self.id.clone(), result }.at(ending.at));
        }
        if !succeeded {
            return;
        }
        match self.tool.as_str() {
            "Agent" | "Task" => self.spawned(ending, aliases, events),
            "SendMessage" => self.sent(ending.result, aliases, events),
            "TaskCreate" | "TaskUpdate" => events.extend(self.task_change(ending)),
            // A subagent whose result is fetched gets no notice of its end.
            "TaskOutput" if ending.result["task"]["task_type"] == "local_agent" => {
                let task = &ending.result["task"];
                let turn = match field(task, "status") {
                    Some("completed") => Turn::Ended,
                    Some("killed") => Turn::Stopped,
                    Some("failed") => Turn::Failed {
                        error: clip(field(task, "error").unwrap_or("it failed"), OUTPUT_BYTES),
                        outage: None,
                    },
                    _ => return,
                };
                events.extend(
                    field(task, "task_id").map(|id| Fact::Turn { agent: aliases.resolve(id), turn }.at(ending.at)),
                );
            }
            "TaskStop" => {
                // A teammate is stopped by name. The team's file tells of that.
                let stopped = field(ending.result, "task_id").filter(|_| ending.result["task_type"] == "local_agent");
                events.extend(
                    stopped.map(|id| Fact::Turn { agent: aliases.resolve(id), turn: Turn::Stopped }.at(ending.at)),
                );
            }
            tool => events.extend(edited_file(tool, &self.input).map(|path| {
                let patch =
                    if may_show_saved_login(&self.input) { String::new() } else { patch(&self.input, ending.result) };
                let patch = clip(&patch, TEXT_BYTES);
                Fact::Edited { agent: self.agent.clone(), call: self.id.clone(), path: real_path(path), patch }
                    .at(ending.at)
            })),
        }
    }

    /// What to show as the result. Several tools answer with instructions that are meant for the model alone.
    fn output(&self, ending: &CallEnding) -> String {
        let result = ending.result;
        match self.tool.as_str() {
            _ if may_show_saved_login(&self.input) => LOGIN_LEFT_OUT.into(),
            _ if ending.failed => ending.text.into(),
            "Bash" if result.is_object() => {
                [field(result, "stdout"), field(result, "stderr")].into_iter().flatten().collect::<Vec<_>>().join("\n")
            }
            "Agent" | "Task" if result["status"] != "completed" => String::new(),
            "SendMessage" | "TaskUpdate" | "SubagentHandback" if result["success"] == false => {
                field(result, "message").or(field(result, "error")).unwrap_or_default().into()
            }
            REPORT_TOOL | "SendMessage" | "TaskCreate" | "TaskUpdate" | "EnterPlanMode" | "ExitPlanMode" | "Skill"
            | "SubagentHandback" => String::new(),
            "AskUserQuestion" => result["answers"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(_, answer)| answer.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
            "Read" => result["file"]["numLines"]
                .as_u64()
                .map(|lines| crate::base::text::plural(lines as usize, "line"))
                .unwrap_or_default(),
            tool if edited_file(tool, &self.input).is_some() => patch(&self.input, result),
            _ => ending.text.into(),
        }
    }

    fn spawned(&self, ending: &CallEnding, aliases: &Aliases, events: &mut Vec<Event>) {
        let Some(raw) = field(ending.result, "agentId").or(field(ending.result, "agent_id")) else { return };
        if let Some(name) = field(ending.result, "name") {
            aliases.confirm(&self.id, name);
        }
        let (agent, input) = (aliases.resolve(raw), &self.input);
        let (description, prompt) = (field(input, "description"), field(input, "prompt").unwrap_or_default());
        let profile = Profile {
            kind: (ending.result["status"] == "teammate_spawned").then_some(AgentKind::Teammate),
            name: field(ending.result, "name").or(field(input, "name")).map(Into::into),
            role: field(input, "subagent_type").map(Into::into),
            description: description.map(Into::into),
            model: field(ending.result, "resolvedModel").map(|model| model_id(model).into()),
            parent: Some(self.agent.clone()),
            given_brief: brief_in(prompt).is_some(),
            task: description.and_then(brief::task_id).or_else(|| task_in(prompt)),
            ..Profile::default()
        };
        // Dated by the call, so that agents started together stand in the order that they were asked for.
        events.push(Fact::Profile { agent: agent.clone(), profile }.at(self.began));
        if ending.result["status"] == "completed" {
            events.push(Fact::Turn { agent, turn: Turn::Ended }.at(ending.at));
        }
    }

    fn sent(&self, result: &Value, aliases: &Aliases, events: &mut Vec<Event>) {
        // Shutdown requests and the like are frames, which the mailbox shows in their final form.
        let is_prose = matches!(field(&self.input, "type"), None | Some("message" | "broadcast"));
        let Some(text) = message_text(&self.input).filter(|_| is_prose && !is_from_bridge(self.id.as_str())) else {
            return;
        };
        let from = field(&result["routing"], "sender").map_or_else(|| self.agent.to_string(), address);
        let everyone = result["recipients"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let named =
            field(&result["routing"], "target").or(recipient(&self.input)).filter(|_| !result["recipients"].is_array());
        for to in everyone.chain(named) {
            let to = aliases.lookup(to).map_or_else(|| address(to), |id| address(id.as_str()));
            let (from, text, id) = (from.clone(), clip(text.trim(), TEXT_BYTES), self.id.to_string());
            events.push(Fact::Mail { from, to, text, sighting: Sighting::Sent, id }.at(self.began));
        }
    }

    fn task_change(&self, ending: &CallEnding) -> Option<Event> {
        let fields = task_fields(&self.input, "addBlocks", "addBlockedBy");
        let call = self.id.to_string();
        Some(if self.tool == "TaskCreate" {
            let id = field(&ending.result["task"], "id")?.into();
            // Dated by the call, so that it comes before every sighting of the task's file.
            Fact::Task { id, change: TaskChange::Created { call, fields } }.at(self.began)
        } else {
            let id = field(ending.result, "taskId").or(field(&self.input, "taskId"))?.into();
            Fact::Task { id, change: TaskChange::Updated { call, fields } }.at(ending.at)
        })
    }
}

/// The id of the task that an agent's first prompt gives it.
pub(super) fn task_in(prompt: &str) -> Option<String> {
    brief_in(prompt).or_else(|| brief::task_id(prompt))
}

fn brief_in(prompt: &str) -> Option<String> {
    prompt.split_whitespace().find(|word| word.contains(".team/tasks/")).and_then(brief::task_id)
}

pub(super) fn task_fields(task: &Value, blocks: &str, blocked_by: &str) -> TaskFields {
    let ids = |name: &str| -> BTreeSet<String> {
        task[name].as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
    };
    TaskFields {
        subject: field(task, "subject").map(|subject| clip(subject, SUBJECT_BYTES)),
        description: field(task, "description").map(|description| clip(description, TEXT_BYTES)),
        status: serde::Deserialize::deserialize(&task["status"]).ok(),
        owner: task["owner"].as_str().map(address),
        blocks: ids(blocks),
        blocked_by: ids(blocked_by),
    }
}

fn status(tool: &str, ending: &CallEnding) -> CallStatus {
    let result = ending.result;
    if ending.failed && ending.text.starts_with("Permission for this action was denied by the Claude Code auto mode") {
        CallStatus::Refused
    } else if ending.failed {
        let code = ending.text.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.trim().parse().ok());
        code.map_or(CallStatus::Failed, CallStatus::Exit)
    } else if result["success"] == false || result["interrupted"] == true {
        CallStatus::Failed
    } else if field(result, "backgroundTaskId").is_some() {
        CallStatus::Background
    } else if tool == "Bash" && field(result, "returnCodeInterpretation").is_some() {
        // Claude Code reports status 1 of grep, diff, test and find as a success with a remark.
        CallStatus::Exit(1)
    } else {
        CallStatus::Ok
    }
}

/// An edit as unified hunks, with the real line numbers where the tool gave them.
fn patch(input: &Value, result: &Value) -> String {
    let mut patch = String::new();
    for hunk in result["structuredPatch"].as_array().into_iter().flatten() {
        let _ = writeln!(
            patch,
            "@@ -{},{} +{},{} @@",
            hunk["oldStart"], hunk["oldLines"], hunk["newStart"], hunk["newLines"]
        );
        for line in hunk["lines"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let _ = writeln!(patch, "{line}");
        }
    }
    if patch.is_empty() {
        let new = field(input, "content").or(field(input, "new_string")).or(field(input, "new_source"));
        return diff(field(input, "old_string").unwrap_or_default(), new.unwrap_or_default());
    }
    patch
}

pub(super) fn diff(old: &str, new: &str) -> String {
    // Past its deadline the diff is still right, only longer than it need be.
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_millis(50)).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}
