//! What crew and its mod, `bridge.js`, say to each other: one JSON object a line.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use chrono::DateTime;
use serde::Deserialize;
use serde_json::json;

use super::calls::OUTPUT_BYTES;
use super::json::well_formed;
use super::prices::model_id;
use super::transcript::report_flagged;
use super::{Aliases, Prices};
use crate::base::text::clip;
use crate::model::{AgentId, Delivery, Event, Fact, LimitWindow, Profile, Time, Tokens, Turn, Usd, user_marks};
use crate::policy::exchange::{AgentCommand, CommandId};

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum BridgeReport {
    Began { at: i64, agent: Option<String>, text: String },
    Ended { at: i64, agent: Option<String>, reason: String },
    Figures(Figures),
    Flagged { at: i64, call: String, reason: String },
    Warned { at: i64, agent: String, warning: String },
    Prompted,
    Filed { id: u64, agent: Option<String>, input: serde_json::Value },
    Done { id: CommandId, error: Option<String> },
}

#[derive(Debug, Deserialize)]
struct Figures {
    at: i64,
    epoch: String,
    session: String,
    cost: Option<Cost>,
    window: Option<u64>,
    limits: Vec<ReportedLimit>,
    agents: Vec<AgentFigures>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cost {
    usd: f64,
    #[serde(default)]
    has_unknown_price: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedLimit {
    kind: String,
    percent_used: f64,
    resets_at: Option<Time>,
}

#[derive(Debug, Deserialize)]
struct AgentFigures {
    id: String,
    status: String,
    window: Option<u64>,
    cost: Option<Cost>,
    #[serde(default)]
    usage: Vec<ModelUsage>,
}

#[derive(Debug, Deserialize)]
struct ModelUsage {
    model: String,
    input_tokens: u64,
    output_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
}

#[derive(Debug, PartialEq)]
pub enum BridgeNews {
    Events(Vec<Event>),
    /// A person has written to the lead.
    UserPrompted,
    /// An agent has called crew's `report` tool, and waits for the reply.
    Filed {
        id: u64,
        agent: AgentId,
        input: serde_json::Value,
    },
    /// The command with this id was carried out, or failed.
    Done {
        id: CommandId,
        error: Option<String>,
    },
}

#[derive(Debug)]
pub struct BridgeDecoder {
    aliases: Aliases,
    prices: Prices,
    launch: String,
    /// The figures come whole each time. Only those that changed are passed on.
    last: HashMap<String, u64>,
    hasher: RandomState,
}

/// These verbs are all that the bridge will do. There is no general call, because a mod's calls skip permission checks.
pub fn command_line(id: CommandId, command: &AgentCommand) -> String {
    let address = |agent: &AgentId| agent.as_str().trim_start_matches('@').to_owned();
    let line = match command {
        AgentCommand::Stop(agent) if agent.is_lead() => json!({ "id": id, "verb": "stop" }),
        AgentCommand::Stop(agent) => json!({ "id": id, "verb": "stop", "agent": address(agent) }),
        AgentCommand::Interrupt => json!({ "id": id, "verb": "interrupt" }),
        AgentCommand::Send { to, text } => json!({ "id": id, "verb": "send", "agent": address(to), "text": text }),
        AgentCommand::Prompt(text) => json!({ "id": id, "verb": "prompt", "text": text }),
    };
    format!("{line}\n")
}

/// The answer to the filing with this id.
pub fn reply_line(id: u64, refusal: Option<&str>) -> String {
    format!("{}\n", json!({ "id": id, "verb": "reply", "refusal": refusal }))
}

impl Cost {
    /// Claude Code guesses a price for a model that it doesn't know. crew does not pass guesses on.
    fn known(self) -> Option<Usd> {
        (!self.has_unknown_price).then(|| Usd::from_dollars(self.usd))
    }
}

impl BridgeDecoder {
    /// Every epoch that it reports begins with `launch`.
    pub fn new(aliases: Aliases, prices: Prices, launch: &str) -> Self {
        Self { aliases, prices, launch: launch.into(), last: HashMap::new(), hasher: RandomState::new() }
    }

    pub fn decode(&mut self, line: &str) -> Option<BridgeNews> {
        let whose = |raw: Option<String>| raw.map_or_else(AgentId::lead, |raw| self.aliases.resolve(&raw));
        let (at, facts) = match serde_json::from_str(&well_formed(line)).ok()? {
            BridgeReport::Done { id, error } => return Some(BridgeNews::Done { id, error }),
            BridgeReport::Filed { id, agent, input } => {
                return Some(BridgeNews::Filed { id, agent: whose(agent), input });
            }
            BridgeReport::Prompted => return Some(BridgeNews::UserPrompted),
            BridgeReport::Flagged { at, call, reason } => {
                (at, vec![Fact::Flagged { call: call.into(), reason: clip(&reason, OUTPUT_BYTES) }])
            }
            BridgeReport::Warned { at, agent, warning } => (at, vec![report_flagged(whose(Some(agent)), &warning)]),
            BridgeReport::Began { at, agent, text } => {
                let arrived = user_marks(&text).map(|(id, _)| Fact::Delivery { id, delivery: Delivery::Delivered });
                (at, arrived.chain([Fact::Turn { agent: whose(agent), turn: Turn::Began }]).collect())
            }
            BridgeReport::Ended { at, agent, reason } => {
                let turn = match reason.as_str() {
                    "aborted" => Turn::Interrupted,
                    // The hook and the transcript bring the error's words.
                    "error" => Turn::Failed { error: String::new(), outage: None },
                    _ => Turn::Ended,
                };
                (at, vec![Fact::Turn { agent: whose(agent), turn }])
            }
            BridgeReport::Figures(figures) => (figures.at, self.figures(figures)),
        };
        let at = DateTime::from_timestamp_millis(at)?;
        Some(BridgeNews::Events(facts.into_iter().map(|fact| fact.at(at)).collect()))
    }

    fn figures(&mut self, figures: Figures) -> Vec<Fact> {
        let epoch = format!("{}/{}", self.launch, figures.epoch);
        let window = |agent: &AgentId, window: Option<u64>| {
            let profile = Profile { context_window: window, ..Profile::default() };
            (format!("window {agent}"), Fact::Profile { agent: agent.clone(), profile })
        };
        // An agent's counts go on when the lead takes up another session, as with `/branch`.
        let agents_epoch = epoch.strip_suffix(&format!("/{}", figures.session)).unwrap_or(&epoch).to_owned();
        let mut facts = vec![window(&AgentId::lead(), figures.window)];
        if let Some(cost) = figures.cost.and_then(Cost::known) {
            facts.push(("ledger".into(), Fact::Ledger { session: figures.session, epoch: epoch.clone(), cost }));
        }
        for limit in figures.limits {
            let permille_used = (limit.percent_used * 10.0).round() as u32;
            let window = LimitWindow { name: limit.kind, permille_used, resets: limit.resets_at };
            facts.push((format!("limit {}", window.name), Fact::Limit { window }));
        }
        for listed in figures.agents {
            let agent = self.aliases.resolve(&listed.id);
            facts.push(window(&agent, listed.window));
            if listed.status == "killed" {
                facts.push((format!("status {agent}"), Fact::Turn { agent: agent.clone(), turn: Turn::Stopped }));
            } else {
                self.last.remove(&format!("status {agent}"));
            }
            let mut models = BTreeMap::new();
            for usage in listed.usage {
                let tokens = Tokens {
                    input: usage.input_tokens,
                    output: usage.output_tokens,
                    cache_write: usage.cache_creation_input_tokens,
                    cache_read: usage.cache_read_input_tokens,
                };
                let spend = models.entry(model_id(&usage.model).to_owned()).or_default();
                *spend = self.prices.sum(&usage.model, tokens) + *spend;
            }
            let (key, cost) = (format!("meter {agent}"), listed.cost.and_then(Cost::known));
            if !models.is_empty() {
                facts.push((key, Fact::Metered { agent, epoch: agents_epoch.clone(), models, cost }));
            }
        }
        let news = facts.into_iter().filter(|(key, fact)| {
            let digest = self.hasher.hash_one(serde_json::to_vec(fact).unwrap_or_default());
            self.last.insert(key.clone(), digest) != Some(digest)
        });
        news.map(|(_, fact)| fact).collect()
    }
}
