//! The parts of a transcript's row that crew reads. The bulky ones stay unparsed until they are needed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::LazyLock;

use chrono::DateTime;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::claude::prices::Terms;
use crate::model::{Time, Tokens};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptRow<'a> {
    #[serde(borrow)]
    pub r#type: Cow<'a, str>,
    pub subtype: Option<String>,
    #[serde(borrow)]
    pub uuid: Option<Text<'a>>,
    #[serde(default, deserialize_with = "time_if_valid")]
    pub timestamp: Option<Time>,
    #[serde(borrow)]
    pub session_id: Option<Text<'a>>,
    #[serde(borrow)]
    pub agent_id: Option<Text<'a>>,
    pub agent_name: Option<String>,
    pub team_name: Option<String>,
    #[serde(borrow)]
    pub cwd: Option<Text<'a>>,
    #[serde(borrow)]
    pub version: Option<Text<'a>>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    /// It was written down, and started no turn.
    pub queue_transcript_only: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub is_api_error_message: Option<bool>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
    #[serde(borrow)]
    pub quota_limits: Option<&'a RawValue>,
    #[serde(borrow)]
    pub message: Option<RowMessage<'a>>,
    #[serde(borrow)]
    pub tool_use_result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub attachment: Option<&'a RawValue>,
    #[serde(borrow)]
    pub data: Option<&'a RawValue>,
    pub model_usage: Option<BTreeMap<String, StatedUsage>>,
    pub has_unknown_model_cost: Option<bool>,
    #[serde(borrow)]
    pub start_time: Option<&'a RawValue>,
    pub query_source: Option<String>,
    pub retry_attempt: Option<u32>,
    pub max_retries: Option<u32>,
}

/// A string that is borrowed from its row if it has no escapes. serde always copies an `Option<Cow<str>>`.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The `data` of a `progress` row: a copy of one of a subagent's rows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProgressRow<'a> {
    pub agent_id: Option<String>,
    #[serde(borrow)]
    pub message: TranscriptRow<'a>,
}

#[derive(Deserialize)]
pub struct RowMessage<'a> {
    #[serde(borrow)]
    pub id: Option<Text<'a>>,
    #[serde(borrow)]
    pub model: Option<Text<'a>>,
    #[serde(borrow)]
    pub stop_reason: Option<Text<'a>>,
    #[serde(borrow)]
    pub usage: Option<RowUsage<'a>>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct RowUsage<'a> {
    #[serde(borrow)]
    pub r#type: Option<Text<'a>>,
    #[serde(borrow)]
    pub model: Option<Text<'a>>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    #[serde(borrow)]
    speed: Option<Text<'a>>,
    #[serde(borrow)]
    inference_geo: Option<Text<'a>>,
    server_tool_use: Option<ServerToolUse>,
    #[serde(borrow)]
    pub iterations: Option<Vec<RowUsage<'a>>>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Debug, Deserialize)]
struct ServerToolUse {
    web_search_requests: Option<u64>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
pub struct StatedUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: Option<f64>,
}

impl RowUsage<'_> {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.unwrap_or(0),
            output: self.output_tokens.unwrap_or(0),
            cache_write: self.cache_creation_input_tokens.unwrap_or(0),
            cache_read: self.cache_read_input_tokens.unwrap_or(0),
        }
    }

    pub fn terms(&self) -> Terms {
        Terms {
            written_for_an_hour: self
                .cache_creation
                .as_ref()
                .and_then(|parts| parts.ephemeral_1h_input_tokens)
                .unwrap_or(0),
            is_fast: self.speed.as_deref() == Some("fast"),
            is_us_only: self.inference_geo.as_deref() == Some("us"),
            web_searches: self.server_tool_use.as_ref().and_then(|tools| tools.web_search_requests).unwrap_or(0),
        }
    }
}

impl StatedUsage {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens,
            output: self.output_tokens,
            cache_write: self.cache_creation_input_tokens,
            cache_read: self.cache_read_input_tokens,
        }
    }
}

/// A response's row less its blocks, which are most of it and slow to parse when they hold code.
///
/// Inside a text a quote is escaped, so no mark can be in one. If a tool's input has an ending mark as a key, the
/// brackets of what is left don't match.
pub fn without_content(row: &[u8]) -> Option<String> {
    const START: &str = r#""content":["#;
    static STARTS: LazyLock<Finder> = LazyLock::new(|| Finder::new(START));
    static ENDS: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#"],""#));
    let (head, rest) = row.split_at(STARTS.find(row)? + START.len());
    let is_end = |end: &usize| [&b"stop_reason\""[..], b"usage\""].iter().any(|key| rest[end + 3..].starts_with(key));
    String::from_utf8([head, &rest[ENDS.find_iter(rest).find(is_end)?..]].concat()).ok()
}

pub fn parse(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// The text of content that is either a string or a list of blocks.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str().or(block.as_str())).collect::<Vec<_>>().join("\n")
        }
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// A row with an odd time still holds tokens that were paid for.
fn time_if_valid<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let written = <&RawValue>::deserialize(deserializer)?.get().trim_matches('"');
    Ok(DateTime::parse_from_rfc3339(written).ok().map(Into::into))
}
