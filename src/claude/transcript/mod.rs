//! Turns the rows of one transcript into facts.

mod opening;
mod row;
mod scan;
mod wrappers;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use chrono::TimeDelta;
use memchr::memmem::Finder;
pub use opening::Opening;
pub use scan::{Scan, scan};
use serde_json::Value;
pub(super) use wrappers::new_request;

use super::aliases::is_housekeeping;
use super::calls::{self, Ending, OUTPUT_BYTES, TEXT_BYTES, Use};
use super::prices::model_id;
use super::{Aliases, Prices, address, field};
use crate::files::{LONGEST_LINE, Line};
use crate::team::{
    AgentId, Delivery, Event, Fact, Kind, Profile, Sighting, Spend, Time, Turn, Usd, frame_type, user_marks,
};
use crate::text::{clip, plural};
use row::{Message, Progress, Row, parse, text_of};

/// How much of a transcript is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// Only what was spent, and by whom.
    Usage,
}

#[derive(Debug)]
pub struct Decoder {
    extent: Extent,
    aliases: Aliases,
    prices: Prices,
    /// The id in the file's name, if it is a subagent's or an in-process teammate's.
    raw_agent: Option<String>,
    /// Whose transcript it is, once its first message has told.
    owner: Option<AgentId>,
    /// The name that mail to the owner goes by.
    name: Option<String>,
    /// The team of a teammate that runs in a pane of its own.
    team: Option<String>,
    open_calls: HashMap<String, Use>,
    /// The last time as written, and as handed out.
    clock: (Time, Time),
    /// The response being read, and its text so far.
    reply: (String, String),
    last_response: Option<Fact>,
    /// What the requests since the last message were for, and how many there have been.
    attempts: Option<(Option<String>, u32)>,
    malformed: usize,
    overlong: usize,
}

impl Decoder {
    pub fn new(path: &Path, extent: Extent, aliases: Aliases, prices: Prices) -> Self {
        let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        Self {
            extent,
            aliases,
            prices,
            raw_agent: stem.strip_prefix("agent-").map(Into::into),
            owner: None,
            name: None,
            team: None,
            open_calls: HashMap::new(),
            clock: Default::default(),
            reply: Default::default(),
            last_response: None,
            attempts: None,
            malformed: 0,
            overlong: 0,
        }
    }

    /// `Some` once the first message is read: the team that it belongs to, if it is a split-pane teammate's.
    pub fn team(&self) -> Option<Option<&str>> {
        self.owner.as_ref().map(|_| self.team.as_deref())
    }

    /// What had to be passed over so far.
    pub fn skipped(&self) -> Option<String> {
        let malformed = (self.malformed > 0).then(|| plural(self.malformed, "malformed row"));
        let overlong =
            (self.overlong > 0).then(|| format!("{} over {} MB", plural(self.overlong, "line"), LONGEST_LINE >> 20));
        let parts: Vec<String> = malformed.into_iter().chain(overlong).collect();
        (!parts.is_empty()).then(|| format!("skipped {}", parts.join(" and ")))
    }

    pub fn decode(&mut self, line: Line, events: &mut Vec<Event>) {
        let Line::Whole(bytes) = line else { return self.overlong += 1 };
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii();
        if bytes.is_empty() || self.can_pass_over(bytes) {
            return;
        }
        // The strict check is several times faster, and nearly always passes.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        match serde_json::from_str::<Row>(&text) {
            Ok(row) => self.row(&row, events),
            // Rows of other types may give the same names to other things.
            Err(error) if error.is_data() && !text.contains(r#""role""#) && text.starts_with('{') => {}
            Err(_) => self.malformed += 1,
        }
    }

    /// Most of a transcript's bytes are in rows that crew has no use for.
    fn can_pass_over(&self, bytes: &[u8]) -> bool {
        // Ends both `input_tokens` and the closing statement's `inputTokens`. Inside a text the quote is escaped.
        static COUNT: LazyLock<Finder> = LazyLock::new(|| Finder::new("okens\""));
        let looks_whole = bytes.starts_with(b"{") && bytes.ends_with(b"}");
        looks_whole
            && (bytes.starts_with(br#"{"type":"api-request-"#)
                || (self.extent == Extent::Usage && self.owner.is_some() && COUNT.find(bytes).is_none()))
    }

    fn row(&mut self, row: &Row, events: &mut Vec<Event>) {
        let at = self.time(row);
        self.attempts.take_if(|_| row.message.is_some());
        match (&*row.r#type, &row.message) {
            ("assistant", Some(message)) => {
                let agent = self.speaker(at, row, events);
                self.spending(at, &agent.clone().unwrap_or_else(AgentId::lead), row, message, events);
                if let Some(agent) = agent.filter(|_| self.extent == Extent::Everything) {
                    self.response(at, agent, row, message, events);
                }
            }
            ("user", Some(message)) => {
                let is_first = self.owner.is_none();
                if let Some(agent) = self.speaker(at, row, events).filter(|_| self.extent == Extent::Everything) {
                    self.input(at, agent, row, &parse(message.content), is_first, events);
                }
            }
            ("api-request", _) if self.extent == Extent::Everything => {
                events.extend(self.attempt(row).map(|fact| fact.at(at)))
            }
            ("progress", _) if self.extent == Extent::Usage => self.progress(at, row, events),
            ("cost-state", _) => events.extend(self.statement(row).map(|fact| fact.at(at))),
            ("attachment" | "system", _) if self.extent == Extent::Everything => {
                if let Some(agent) = self.owner.clone().filter(|owner| !owner.is_lead() || self.raw_agent.is_none()) {
                    self.aside(at, agent, row, events);
                }
            }
            _ => {}
        }
    }

    /// Rows often share a millisecond. A microsecond each keeps them in order.
    fn time(&mut self, row: &Row) -> Time {
        match row.timestamp {
            Some(written) if written != self.clock.0 => self.clock = (written, written),
            _ => self.clock.1 += TimeDelta::microseconds(1),
        }
        self.clock.1
    }

    /// Whose message this is, or `None` for Claude Code's housekeeping, which the lead pays for.
    fn speaker(&mut self, at: Time, row: &Row, events: &mut Vec<Event>) -> Option<AgentId> {
        let owner = self.owner.clone().unwrap_or_else(|| self.identify(at, row, events));
        self.owner = Some(owner.clone());
        match (&self.raw_agent, row.is_sidechain) {
            (Some(_), _) => Some(owner).filter(|owner| !owner.is_lead()),
            // The first clients kept their subagents' rows in the lead's file.
            (None, Some(true)) => Some(row.agent_id.as_deref().unwrap_or("subagents").into()),
            (None, _) => Some(owner),
        }
    }

    fn identify(&mut self, at: Time, row: &Row, events: &mut Vec<Event>) -> AgentId {
        let prompt = text_of(&parse(row.message.as_ref().and_then(|message| message.content)));
        let (raw, name) = match (&self.raw_agent, &row.agent_name, &row.session_id) {
            (Some(raw), ..) if is_housekeeping(raw) || prompt.trim() == "Warmup" => return AgentId::lead(),
            (Some(raw), ..) => {
                let aliased = self.aliases.lookup(raw).and_then(|id| Some(id.as_str().strip_prefix('@')?.to_owned()));
                let briefed = || self.aliases.named_by_prompt(&wrappers::teammate_messages(&prompt).first()?.1);
                let in_id =
                    raw.get(1..).and_then(|rest| rest.rsplit_once('-')).filter(|_| super::aliases::lasts_for_life(raw));
                let is_teammate = prompt.starts_with("<teammate-message");
                (raw.clone(), aliased.or(in_id.filter(|_| is_teammate).map(|(name, _)| name.into())).or_else(briefed))
            }
            (None, Some(name), Some(session)) if row.team_name.is_some() && name != "team-lead" => {
                self.team = row.team_name.clone();
                (session.clone(), Some(name.clone()))
            }
            (None, ..) => return AgentId::lead(),
        };
        let Some(name) = name else { return self.aliases.resolve(&raw) };
        let agent = self.aliases.identify(&raw, &name);
        let profile = Profile { kind: Some(Kind::Teammate), name: Some(name.clone()), ..Profile::default() };
        events.push(Fact::Profile { agent: agent.clone(), profile }.at(at));
        self.name = Some(name);
        agent
    }

    fn spending(&mut self, at: Time, agent: &AgentId, row: &Row, message: &Message, events: &mut Vec<Event>) {
        let (Some(usage), Some(id)) = (&message.usage, message.id.as_ref().or(row.uuid.as_ref())) else { return };
        let model = message.model.as_deref().unwrap_or("unknown");
        let responded = |id: String, model: &str, usage: &row::Usage| {
            let spend = self.prices.request(model, usage.tokens(), usage.written_for_an_hour());
            Fact::Responded { agent: agent.clone(), id, model: model_id(model).into(), spend }
        };
        let response = responded(id.clone(), model, usage);
        if model == "<synthetic>" || self.last_response.as_ref() == Some(&response) {
            return;
        }
        // Other iterations repeat the response's own counts.
        let advice = usage.iterations.iter().flatten().filter(|part| part.r#type.as_deref() == Some("advisor_message"));
        for (nth, part) in advice.enumerate() {
            let fact = responded(format!("{id}/advisor{nth}"), part.model.as_deref().unwrap_or("unknown"), part);
            events.push(fact.at(at - TimeDelta::microseconds(1)));
        }
        events.push(response.clone().at(at));
        self.last_response = Some(response);
    }

    /// Current clients don't say that they are retrying. They only record the same request again.
    fn attempt(&mut self, row: &Row) -> Option<Fact> {
        let earlier = self.attempts.take().filter(|(source, _)| *source == row.query_source);
        let (_, nth) = self.attempts.insert((row.query_source.clone(), earlier.map_or(1, |(_, count)| count + 1)));
        self.owner.clone().filter(|_| *nth > 1).map(|agent| Fact::Retrying { agent, text: format!("attempt {nth}") })
    }

    /// These rows repeat what a subagent spent, and are all that is left of it once its own transcript is gone.
    fn progress(&mut self, at: Time, row: &Row, events: &mut Vec<Event>) {
        let progress = row.data.and_then(|data| serde_json::from_str(data.get()).ok());
        let Some(Progress { agent_id, message: copy }) = progress else { return };
        let agent = match agent_id {
            Some(raw) if is_housekeeping(&raw) => AgentId::lead(),
            raw => self.aliases.resolve(raw.as_deref().unwrap_or("subagents")),
        };
        copy.message.iter().for_each(|message| self.spending(at, &agent, &copy, message, events));
    }

    fn statement(&self, row: &Row) -> Option<Fact> {
        let mut models: BTreeMap<String, Spend> = BTreeMap::new();
        for (model, usage) in row.model_usage.as_ref()? {
            let priced_by_crew = self.prices.sum(model, usage.tokens());
            let is_a_guess = priced_by_crew.unpriced && row.has_unknown_model_cost != Some(false);
            let stated = usage.cost_usd.filter(|_| !is_a_guess).map(Usd::from_dollars);
            let spend = models.entry(model_id(model).into()).or_default();
            *spend = *spend + stated.map_or(priced_by_crew, |cost| Spend { cost, unpriced: false, ..priced_by_crew });
        }
        Some(Fact::Statement { session: row.session_id.clone()?, models })
    }

    fn response(&mut self, at: Time, agent: AgentId, row: &Row, message: &Message, events: &mut Vec<Event>) {
        let content = parse(message.content);
        let text = text_of(&content);
        if row.is_api_error_message == Some(true) {
            return events.push(Fact::Turn { agent, turn: Turn::Failed { error: clip(&text, OUTPUT_BYTES) } }.at(at));
        }
        if message.model.as_deref() == Some("<synthetic>") {
            return;
        }
        if message.id.as_ref() != Some(&self.reply.0) {
            self.reply = (message.id.clone().unwrap_or_default(), String::new());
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

    fn input(&mut self, at: Time, agent: AgentId, row: &Row, content: &Value, is_first: bool, events: &mut Vec<Event>) {
        for block in content.as_array().into_iter().flatten().filter(|block| block["type"] == "tool_result") {
            let Some(call) = field(block, "tool_use_id").and_then(|id| self.open_calls.remove(id)) else { continue };
            let (text, result) = (text_of(&block["content"]), parse(row.tool_use_result));
            call.end(
                &Ending { at, failed: block["is_error"] == true, text: &text, result: &result },
                &self.aliases,
                events,
            );
        }
        let text = text_of(content);
        let (text, id) = (text.trim(), row_id(row, at));
        let mut facts: Vec<Fact> = arrivals(text).collect();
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
                    let is_signed = is_assignment || user_marks(text).next().is_some();
                    facts.push(prompted(id.clone(), &if is_signed { text.clone() } else { format!("{from}: {text}") }));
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
        events.extend(facts.into_iter().map(|fact| fact.at(at)));
    }

    /// Rows beside the conversation: retries, compactions, hooks' objections and messages heard in mid-turn.
    fn aside(&self, at: Time, agent: AgentId, row: &Row, events: &mut Vec<Event>) {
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
                events.extend(arrivals(&text).map(|fact| fact.at(at)));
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

fn row_id(row: &Row, at: Time) -> String {
    row.uuid.clone().unwrap_or_else(|| at.timestamp_micros().to_string())
}

/// The user's messages that have reached this agent.
fn arrivals(text: &str) -> impl Iterator<Item = Fact> {
    user_marks(text).map(|(id, _)| Fact::Delivery { id, delivery: Delivery::Delivered })
}

fn hook_feedback(text: &str) -> Option<&str> {
    text.lines().next()?.ends_with(" hook feedback:").then_some(text)
}

fn is_prompt(row: &Row, text: &str) -> bool {
    let is_output = ["<local-command", "<bash-", "<system-reminder>"].iter().any(|tag| text.starts_with(tag));
    !(text.is_empty() || is_output || row.is_meta == Some(true) || row.is_compact_summary == Some(true))
}
