//! Turns the rows of one transcript into facts.

mod conversation;
mod opening;
mod row;
mod scan;
mod spending;
mod wrappers;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use chrono::TimeDelta;
use memchr::memmem::Finder;
pub use opening::TranscriptStart;
pub use scan::{Scan, scan};
pub(super) use wrappers::{flagged_reports, is_wrapped, new_request, report_flagged};

use super::aliases::is_housekeeping;
use super::calls::{self, Use};
use super::json::well_formed;
use super::prices::Tariff;
use super::{Aliases, Prices};
use crate::base::files::{LONGEST_LINE, TailedLine};
use crate::base::text::plural;
use crate::model::{AgentId, AgentKind, CallId, Event, Fact, Profile, Time};
use row::{TranscriptRow, parse, text_of};

/// How much of a transcript is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// Only what was spent, and by whom.
    Usage,
}

#[derive(Debug)]
pub struct TranscriptDecoder {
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
    /// For each subagent in the background, the call that last gave it something to do.
    errands: HashMap<String, CallId>,
    /// The last time as written, and as handed out.
    clock: (Time, Time),
    /// The response being read, and its text so far.
    reply: (String, String),
    last_response: Option<Fact>,
    /// That of the last response. All of a session's responses share one copy of its id.
    session: Option<Arc<str>>,
    /// Likewise, so that its price is looked up once.
    model: Option<(Arc<str>, Tariff)>,
    /// What the requests since the last message were for, and how many there have been.
    attempts: Option<(Option<String>, u32)>,
    malformed: usize,
    overlong: usize,
}

impl TranscriptDecoder {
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
            errands: HashMap::new(),
            clock: Default::default(),
            reply: Default::default(),
            last_response: None,
            session: None,
            model: None,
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

    pub fn decode(&mut self, line: TailedLine, events: &mut Vec<Event>) {
        let TailedLine::Whole(bytes) = line else { return self.overlong += 1 };
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii();
        if bytes.is_empty() || self.can_pass_over(bytes) {
            return;
        }
        if self.extent == Extent::Usage
            && self.owner.is_some()
            && let Some(rest) = row::without_content(bytes)
            && let Ok(row) = serde_json::from_str::<TranscriptRow>(&rest)
            && row.r#type == "assistant"
            && row.message.as_ref().is_some_and(|message| message.usage.is_some())
        {
            return self.row(&row, events);
        }
        // The strict check is several times faster, and nearly always passes.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        match serde_json::from_str::<TranscriptRow>(&well_formed(&text)) {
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

    fn row(&mut self, row: &TranscriptRow, events: &mut Vec<Event>) {
        let at = self.time(row);
        self.attempts.take_if(|_| row.message.is_some());
        match (&*row.r#type, &row.message) {
            ("assistant", Some(message)) => {
                let agent = self.speaker(at, row, events);
                self.spending(at, agent.as_ref(), row, message, events);
                if let Some(agent) = agent.filter(|_| self.extent == Extent::Everything) {
                    self.response(at, agent, row, message, events);
                }
            }
            ("user", Some(message)) => {
                let is_first = self.owner.is_none();
                match self.speaker(at, row, events) {
                    Some(agent) if self.extent == Extent::Everything => {
                        self.input(at, agent, row, &parse(message.content), is_first, events);
                    }
                    // The call that started it is not read, so its prompt has to say what its tokens were for.
                    Some(agent) if is_first && !agent.is_lead() => {
                        let task = calls::task_in(&text_of(&parse(message.content)));
                        events.push(Fact::Profile { agent, profile: Profile { task, ..Profile::default() } }.at(at));
                    }
                    _ => {}
                }
            }
            ("api-request", _) if self.extent == Extent::Everything => {
                events.extend(self.attempt(row).map(|fact| fact.at(at)))
            }
            ("progress", _) => self.progress(at, row, events),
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
    fn time(&mut self, row: &TranscriptRow) -> Time {
        match row.timestamp {
            Some(written) if written != self.clock.0 => self.clock = (written, written),
            _ => self.clock.1 += TimeDelta::microseconds(1),
        }
        self.clock.1
    }

    /// Whose message this is, or `None` for Claude Code's housekeeping.
    fn speaker(&mut self, at: Time, row: &TranscriptRow, events: &mut Vec<Event>) -> Option<AgentId> {
        let owner = self.owner.clone().unwrap_or_else(|| self.identify(at, row, events));
        self.owner = Some(owner.clone());
        match (&self.raw_agent, row.is_sidechain) {
            (Some(_), _) => Some(owner).filter(|owner| !owner.is_lead()),
            // The first clients kept their subagents' rows in the lead's file.
            (None, Some(true)) => Some(row.agent_id.as_deref().unwrap_or("subagents").into()),
            (None, _) => Some(owner),
        }
    }

    fn identify(&mut self, at: Time, row: &TranscriptRow, events: &mut Vec<Event>) -> AgentId {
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
                (session.to_string(), Some(name.clone()))
            }
            (None, ..) => return AgentId::lead(),
        };
        let Some(name) = name else { return self.aliases.resolve(&raw) };
        let agent = self.aliases.identify(&raw, &name);
        let profile = Profile { kind: Some(AgentKind::Teammate), name: Some(name.clone()), ..Profile::default() };
        events.push(Fact::Profile { agent: agent.clone(), profile }.at(at));
        self.name = Some(name);
        agent
    }
}
