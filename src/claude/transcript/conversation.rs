//! What an agent was told, said and did, by its transcript's rows.

use serde_json::Value;

use super::row::{RowMessage, TranscriptRow, parse, text_of};
use super::{TranscriptDecoder, new_request, wrappers};
use crate::base::text::clip;
use crate::claude::calls::{self, CallEnding, OUTPUT_BYTES, TEXT_BYTES, Use};
use crate::claude::{address, field};
use crate::model::{AgentId, Delivery, Event, Fact, LimitWindow, Sighting, Time, Turn, frame_type, user_marks};

impl TranscriptDecoder {
    /// Current clients don't say that they are retrying. They only record the same request again.
    pub(super) fn attempt(&mut self, row: &TranscriptRow) -> Option<Fact> {
        let earlier = self.attempts.take().filter(|(source, _)| *source == row.query_source);
        let (_, nth) = self.attempts.insert((row.query_source.clone(), earlier.map_or(1, |(_, count)| count + 1)));
        self.owner.clone().filter(|_| *nth > 1).map(|agent| Fact::Retrying { agent, text: format!("attempt {nth}") })
    }

    pub(super) fn response(
        &mut self,
        at: Time,
        agent: AgentId,
        row: &TranscriptRow,
        message: &RowMessage,
        events: &mut Vec<Event>,
    ) {
        let content = parse(message.content);
        let text = text_of(&content);
        if row.is_api_error_message == Some(true) {
            let outage = crate::claude::calls::outage(parse(row.error).as_str());
            events.extend(used_up(&parse(row.quota_limits)).map(|window| Fact::Limit { window }.at(at)));
            let turn = Turn::Failed { error: clip(&text, OUTPUT_BYTES), outage };
            return events.push(Fact::Turn { agent, turn }.at(at));
        }
        if message.model.as_deref() == Some("<synthetic>") {
            return;
        }
        if message.id.as_deref() != Some(&self.reply.0) {
            self.reply = (message.id.as_deref().unwrap_or_default().into(), String::new());
        }
        if !text.trim().is_empty() {
            self.reply.1.push_str(&text);
            self.reply.1.push('\n');
            events.push(
                Fact::Said { agent: agent.clone(), id: row_id(row, at), text: clip(text.trim(), TEXT_BYTES) }.at(at),
            );
        }
        for block in content.as_array().into_iter().flatten().filter(|block| block["type"] == "tool_use") {
            let (Some(id), Some(tool)) = (field(block, "id"), field(block, "name")) else { continue };
            let call = Use {
                agent: agent.clone(),
                id: id.into(),
                began: at,
                tool: tool.into(),
                input: block["input"].clone(),
            };
            call.begin(row.cwd.as_deref(), &self.aliases, events);
            self.open_calls.insert(id.into(), call);
        }
        // A thinking block carries the stop reason too, but the reply is still to come.
        if matches!(message.stop_reason.as_deref(), Some("end_turn" | "stop_sequence" | "refusal")) && !text.is_empty()
        {
            events.extend(calls::report(&agent, &self.reply.1).map(|fact| fact.at(at)));
            events.push(Fact::Turn { agent, turn: Turn::Ended }.at(at));
        }
    }

    pub(super) fn input(
        &mut self,
        at: Time,
        agent: AgentId,
        row: &TranscriptRow,
        content: &Value,
        is_first: bool,
        events: &mut Vec<Event>,
    ) {
        for block in content.as_array().into_iter().flatten().filter(|block| block["type"] == "tool_result") {
            let Some(call) = field(block, "tool_use_id").and_then(|id| self.open_calls.remove(id)) else { continue };
            let (text, result) = (text_of(&block["content"]), parse(row.tool_use_result));
            let addressed = calls::recipient(&call.input).filter(|to| self.errands.contains_key(*to));
            if let Some(subagent) = field(&result, "agentId").filter(|_| result["isAsync"] == true).or(addressed) {
                self.errands.insert(subagent.into(), call.id.clone());
            }
            call.end(
                &CallEnding { at, failed: block["is_error"] == true, text: &text, result: &result },
                &self.aliases,
                events,
            );
        }
        let text = text_of(content);
        let (text, id) = (text.trim(), row_id(row, at));
        let mut facts: Vec<Fact> = arrivals(text).chain(wrappers::flagged_reports(text, &self.aliases)).collect();
        facts.extend(self.completion(text));
        let began = Fact::Turn { agent: agent.clone(), turn: Turn::Began };
        let prompted =
            |id: String, text: &str| Fact::Prompted { agent: agent.clone(), id, text: clip(text, TEXT_BYTES) };
        let mail = wrappers::teammate_messages(text);
        if text.starts_with("[Request interrupted") {
            facts.push(Fact::Turn { agent: agent.clone(), turn: Turn::Interrupted });
        } else if text.starts_with("<task-notification>") {
            facts.extend([
                began,
                Fact::Noted {
                    agent: agent.clone(),
                    id,
                    text: wrappers::tag(text, "summary").unwrap_or("A background task ended").into(),
                },
            ]);
        } else if let Some(command) = wrappers::command(text) {
            facts.extend(new_request(&command));
            // Built-in commands put their name first, and ask nothing of the model.
            if text.starts_with("<command-message>") {
                facts.extend([began, prompted(id, &command)]);
            }
        } else if !mail.is_empty() {
            facts.push(began);
            for (nth, (from, text)) in mail.iter().enumerate() {
                let (id, from) = (format!("{id}/{nth}"), address(from));
                let is_assignment = is_first && nth == 0 && !agent.is_lead();
                if frame_type(text).is_none() {
                    facts.push(prompted(
                        id.clone(),
                        &if is_assignment { text.clone() } else { format!("{from}: {text}") },
                    ));
                }
                if !is_assignment {
                    let to = self.name.clone().unwrap_or_else(|| agent.to_string());
                    facts.push(Fact::Mail { from, to, text: clip(text, TEXT_BYTES), sighting: Sighting::Heard, id });
                }
            }
        } else if let Some(feedback) = hook_feedback(text) {
            facts.push(Fact::Noted { agent: agent.clone(), id, text: clip(feedback, OUTPUT_BYTES) });
        } else if let Some(message) = wrappers::from_coordinator(text) {
            facts.extend([began, prompted(id, message)]);
        } else if is_prompt(row, text) {
            facts.extend([began, prompted(id, text)]);
        }
        if row.queue_transcript_only == Some(true) {
            facts.retain(|fact| !matches!(fact, Fact::Turn { turn: Turn::Began, .. }));
        }
        events.extend(facts.into_iter().map(|fact| fact.at(at)));
    }

    /// A subagent's last row can lack its stop reason. Then only the notice to its parent says that it is done.
    fn completion(&self, text: &str) -> Option<Fact> {
        let subagent = wrappers::tag(text, "task-id").filter(|_| text.starts_with("<task-notification>"))?;
        let errand = self.errands.get(subagent)?;
        // A notice can be read after the subagent has been given more to do.
        let is_current = wrappers::tag(text, "tool-use-id").is_none_or(|call| call == errand.as_str());
        let is_done = is_current && wrappers::tag(text, "status") == Some("completed");
        is_done.then(|| Fact::Turn { agent: self.aliases.resolve(subagent), turn: Turn::Ended })
    }

    /// Rows beside the conversation: retries, compactions, hooks' objections and messages heard in mid-turn.
    pub(super) fn aside(&self, at: Time, agent: AgentId, row: &TranscriptRow, events: &mut Vec<Event>) {
        let id = row_id(row, at);
        let is_wanted = |raw: &str| {
            ["queued_command", "hook_"].iter().any(|kind| raw[..raw.floor_char_boundary(40)].contains(kind))
        };
        let attachment = parse(row.attachment.filter(|raw| is_wanted(raw.get())));
        let fact = match (row.subtype.as_deref(), field(&attachment, "type")) {
            (Some("api_error"), _) => {
                let attempt =
                    row.retry_attempt.zip(row.max_retries).map(|(nth, most)| format!("attempt {nth} of {most}"));
                Fact::Retrying { agent, text: attempt.unwrap_or_default() }
            }
            (Some("compact_boundary"), _) => Fact::Noted { agent, id, text: "Its context was compacted".into() },
            (_, Some("hook_blocking_error")) => {
                let (hook, error) = (field(&attachment, "hookName").unwrap_or("A"), &attachment["blockingError"]);
                let reason = field(error, "blockingError").or(error.as_str()).unwrap_or_default();
                Fact::Noted { agent, id, text: clip(&format!("{hook} hook refused: {reason}"), OUTPUT_BYTES) }
            }
            (_, Some("queued_command" | "hook_additional_context")) => {
                let text = text_of(attachment.get("prompt").unwrap_or(&attachment["content"]));
                let facts = arrivals(&text).chain(wrappers::flagged_reports(&text, &self.aliases));
                let facts = facts.chain(self.completion(&text));
                events.extend(facts.map(|fact| fact.at(at)));
                match wrappers::tag(&text, "summary") {
                    Some(summary) => Fact::Noted { agent, id, text: summary.into() },
                    None if attachment.get("prompt").is_none() && user_marks(&text).next().is_none() => return,
                    None => Fact::Noted { agent, id, text: clip(text.trim(), TEXT_BYTES) },
                }
            }
            _ => return,
        };
        events.push(fact.at(at));
    }
}

fn row_id(row: &TranscriptRow, at: Time) -> String {
    row.uuid.as_deref().map_or_else(|| at.timestamp_micros().to_string(), Into::into)
}

/// The user's messages that have reached this agent.
fn arrivals(text: &str) -> impl Iterator<Item = Fact> {
    user_marks(text).map(|(id, _)| Fact::Delivery { id, delivery: Delivery::Delivered })
}

fn hook_feedback(text: &str) -> Option<&str> {
    text.lines().next()?.ends_with(" hook feedback:").then_some(text)
}

fn is_prompt(row: &TranscriptRow, text: &str) -> bool {
    let is_output = ["<local-command", "<bash-", "<system-reminder>"].iter().any(|tag| text.starts_with(tag));
    !(text.is_empty() || is_output || row.is_meta == Some(true) || row.is_compact_summary == Some(true))
}

/// The limit that a refused request ran into.
fn used_up(quota: &serde_json::Value) -> Option<LimitWindow> {
    let resets = chrono::DateTime::from_timestamp(quota["resetsAt"].as_i64()?, 0)?;
    let name = quota["rateLimitType"].as_str().unwrap_or("usage").into();
    Some(LimitWindow { name, permille_used: 1_000, resets: Some(resets) })
}
