//! What tokens cost. A model that is not in the table is unpriced: never free, and never guessed.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use crate::team::{Spend, Tokens, Usd};

#[derive(Debug, Clone)]
pub struct Prices(Arc<HashMap<String, Price>>);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Rate,
    output: Rate,
    cache_read: Rate,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    long_prompt: Option<LongPrompt>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongPrompt {
    above: u64,
    times: Rate,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;
    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (rate.is_finite() && rate >= 0.0).then_some(Self(rate)).ok_or("a price is a number, zero or more")
    }
}

impl Default for Prices {
    fn default() -> Self {
        Self(Arc::new(toml::from_str(include_str!("prices.toml")).unwrap_or_default()))
    }
}

impl Prices {
    /// These prices, with the rows of the user's file in place of the same models'.
    pub fn overridden(&self, text: &str) -> Result<Self, toml::de::Error> {
        let rows: HashMap<String, Price> = toml::from_str(text)?;
        let rows = rows.into_iter().map(|(model, price)| (family(&model).to_owned(), price));
        Ok(Self(Arc::new(self.0.as_ref().clone().into_iter().chain(rows).collect())))
    }

    /// Prices one request, `written_for_an_hour` of whose cache write went to the one-hour cache.
    pub fn request(&self, model: &str, tokens: Tokens, written_for_an_hour: u64) -> Spend {
        let long = self.0.get(family(model)).and_then(|price| price.long_prompt);
        let times = long.filter(|long| tokens.prompt() > long.above).map_or(1.0, |long| long.times.0);
        self.spend(model, tokens, written_for_an_hour.min(tokens.cache_write), times)
    }

    /// Prices the sum of several requests at the lowest rates that they can have had.
    pub fn sum(&self, model: &str, tokens: Tokens) -> Spend {
        self.spend(model, tokens, 0, 1.0)
    }

    fn spend(&self, model: &str, tokens: Tokens, for_an_hour: u64, times: f64) -> Spend {
        let Some(price) = self.0.get(family(model)) else {
            return Spend { tokens, cost: Usd::default(), unpriced: tokens.total() > 0 };
        };
        let per_million: f64 = [
            (tokens.input, price.input.0),
            (tokens.output, price.output.0),
            (tokens.cache_read, price.cache_read.0),
            (tokens.cache_write - for_an_hour, price.cache_write.map_or(price.input.0 * 1.25, |rate| rate.0)),
            (for_an_hour, price.cache_write_1h.map_or(price.input.0 * 2.0, |rate| rate.0)),
        ]
        .iter()
        .map(|(count, rate)| *count as f64 * rate)
        .sum();
        Spend { tokens, cost: Usd::from_dollars(per_million * times / 1e6), unpriced: false }
    }
}

/// A model's id without the context size that Claude Code adds to it in some places.
pub(super) fn model_id(model: &str) -> &str {
    model.split('[').next().unwrap_or(model)
}

/// `opus-4-5` for `claude-opus-4-5-20251101`, `us.anthropic.claude-opus-4-5-20251101-v1:0` and `claude-opus-4-5@20251101`.
fn family(model: &str) -> &str {
    let model = model_id(model);
    let Some((_, mut name)) = model.rsplit_once("claude-") else { return model };
    name = name.split(['@', ':']).next().unwrap_or(name);
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    while let Some((rest, last)) = name.rsplit_once('-')
        && (matches!(last, "latest" | "0")
            || (last.len() == 8 && is_number(last))
            || last.strip_prefix('v').is_some_and(is_number))
    {
        name = rest;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION_OUT: Tokens = Tokens { input: 0, output: 1_000_000, cache_write: 0, cache_read: 0 };

    #[test]
    fn every_spelling_of_a_model_has_its_price() {
        for (model, dollars) in [
            ("claude-opus-5-6", 20.0),
            ("claude-opus-5-6[1m]", 20.0),
            ("claude-opus-4-20250514", 75.0),
            ("claude-opus-4-0", 75.0),
            ("claude-opus-4-5@20251101", 25.0),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 15.0),
            ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", 25.0),
            ("claude-3-5-haiku-latest", 4.0),
        ] {
            assert_eq!(Prices::default().sum(model, MILLION_OUT).cost.dollars(), dollars, "{model}");
        }
    }

    #[test]
    fn a_later_model_does_not_borrow_its_familys_price() {
        for model in ["claude-opus-5-9", "claude-opus-4-9-20270101", "gpt-x"] {
            assert!(Prices::default().sum(model, MILLION_OUT).unpriced, "{model}");
        }
    }

    #[test]
    fn cache_writes_and_long_prompts_cost_more() {
        let written = Tokens { cache_write: 1_000_000, ..Tokens::default() };
        assert_eq!(Prices::default().request("claude-opus-5-6", written, 250_000).cost.dollars(), 3.75 + 2.0);
        assert_eq!(Prices::default().request("claude-haiku-5-5", written, 0).cost.dollars(), 0.625);
    }

    #[test]
    fn the_users_rows_replace_and_add() {
        let rows = "claude-opus-5-6 = { input = 1, output = 2, cache_read = 0 }\n\"gpt-x\" = { input = 1, output = 3, cache_read = 0 }";
        let prices = Prices::default().overridden(rows).unwrap();
        let dollars = ["claude-opus-5-6", "gpt-x", "claude-sonnet-5-6"]
            .map(|model| prices.sum(model, MILLION_OUT).cost.dollars());
        assert_eq!(dollars, [2.0, 3.0, 10.0]);
        assert!(prices.overridden("x = { input = -1, output = 1, cache_read = 1 }").is_err());
    }
}
