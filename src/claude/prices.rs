//! What tokens cost. A model that is not in the table is unpriced: never free, and never guessed.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use crate::model::{Spend, Tokens, Usd};

const US_ONLY_TIMES: f64 = 1.1;
const WEB_SEARCH_DOLLARS: f64 = 0.01;

/// What a request's price depends on, besides its model and its tokens.
#[derive(Debug, Clone, Copy, Default)]
pub struct Terms {
    /// The part of its cache write that went to the one-hour cache.
    pub written_for_an_hour: u64,
    pub is_fast: bool,
    pub is_us_only: bool,
    pub web_searches: u64,
}

#[derive(Debug, Clone)]
pub struct Prices(Arc<HashMap<String, Price>>);

/// One model's prices, if they are known.
#[derive(Debug, Clone, Copy)]
pub struct Tariff(Option<Price>);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Rate,
    output: Rate,
    cache_read: Rate,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    long_prompt: Option<LongPrompt>,
    /// How many times as much it costs in fast mode.
    fast: Option<Rate>,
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
        let mut prices = self.0.as_ref().clone();
        for (model, price) in toml::from_str::<HashMap<String, Price>>(text)? {
            let model = family(&model);
            let fast = price.fast.or_else(|| prices.get(&model)?.fast);
            prices.insert(model, Price { fast, ..price });
        }
        Ok(Self(Arc::new(prices)))
    }

    pub fn tariff(&self, model: &str) -> Tariff {
        Tariff(self.0.get(&family(model)).copied())
    }

    /// Prices the sum of several requests at the lowest rates that they can have had.
    pub fn sum(&self, model: &str, tokens: Tokens) -> Spend {
        match self.0.get(&family(model)) {
            Some(price) => Spend { tokens, cost: Usd::from_dollars(price.dollars(tokens, 0)), unpriced: false },
            None => unpriced(tokens),
        }
    }
}

impl Tariff {
    /// Prices one request.
    pub fn request(&self, tokens: Tokens, terms: Terms) -> Spend {
        let Some(price) = &self.0 else { return unpriced(tokens) };
        let long = price.long_prompt.filter(|long| tokens.prompt() > long.above).map(|long| long.times);
        let fast = price.fast.filter(|_| terms.is_fast);
        let place = terms.is_us_only.then_some(Rate(US_ONLY_TIMES));
        let times: f64 = [long, fast, place].into_iter().flatten().map(|rate| rate.0).product();
        let searches = terms.web_searches as f64 * WEB_SEARCH_DOLLARS;
        let dollars = price.dollars(tokens, terms.written_for_an_hour) * times + searches;
        Spend { tokens, cost: Usd::from_dollars(dollars), unpriced: false }
    }
}

impl Price {
    fn dollars(&self, tokens: Tokens, written_for_an_hour: u64) -> f64 {
        let for_an_hour = written_for_an_hour.min(tokens.cache_write);
        let parts = [
            (tokens.input, self.input.0),
            (tokens.output, self.output.0),
            (tokens.cache_read, self.cache_read.0),
            (tokens.cache_write - for_an_hour, self.cache_write.map_or(self.input.0 * 1.25, |rate| rate.0)),
            (for_an_hour, self.cache_write_1h.map_or(self.input.0 * 2.0, |rate| rate.0)),
        ];
        parts.iter().map(|(count, rate)| *count as f64 * rate).sum::<f64>() / 1e6
    }
}

fn unpriced(tokens: Tokens) -> Spend {
    Spend { tokens, cost: Usd::default(), unpriced: tokens.total() > 0 }
}

/// A model's id without the context size that Claude Code adds to it in some places.
pub(super) fn model_id(model: &str) -> &str {
    model.split('[').next().unwrap_or(model)
}

/// `opus-4-5` for `claude-opus-4-5-20251101`, `us.anthropic.claude-opus-4-5-20251101-v1:0`, `claude-opus-4-5@20251101`,
/// `anthropic/claude-opus-4.5` and `claude-4.5-opus`.
fn family(model: &str) -> String {
    let model = model_id(model).to_ascii_lowercase();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let name = match model.rfind("claude-") {
        Some(start) => model[start + "claude-".len()..].split(['@', ':']).next().unwrap_or_default(),
        // As a row of the user's may name `3-5-haiku`.
        None if model.split('-').next().is_some_and(is_number) => &model,
        None => return model,
    };
    let mut parts: Vec<&str> = name.split(['-', '.']).collect();
    while let [_, .., last] = parts[..]
        && (matches!(last, "latest" | "0")
            || (last.len() == 8 && is_number(last))
            || last.strip_prefix('v').is_some_and(is_number))
    {
        parts.pop();
    }
    if let Some(word) = parts.iter().position(|part| !is_number(part)) {
        parts[..=word].rotate_right(1);
    }
    parts.join("-")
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
            ("claude-3-7-sonnet-20250219", 15.0),
            ("claude-3-5-sonnet-v2@20241022", 15.0),
            ("claude-mythos-5", 50.0),
            ("anthropic/claude-sonnet-4.5", 15.0),
            ("anthropic/claude-3.7-sonnet:thinking", 15.0),
            ("anthropic/claude-4.5-haiku-20251001", 5.0),
            ("Claude-Opus-4.1", 75.0),
        ] {
            assert_eq!(Prices::default().sum(model, MILLION_OUT).cost.dollars(), dollars, "{model}");
        }
    }

    #[test]
    fn a_later_model_does_not_borrow_its_familys_price() {
        for model in ["claude-opus-5-9", "claude-opus-4-9-20270101", "anthropic/claude-opus-4.9", "claude-", "gpt-x"] {
            assert!(Prices::default().sum(model, MILLION_OUT).unpriced, "{model}");
        }
    }

    #[test]
    fn cache_writes_and_long_prompts_cost_more() {
        let written = Tokens { cache_write: 1_000_000, ..Tokens::default() };
        let terms = Terms { written_for_an_hour: 250_000, ..Terms::default() };
        assert_eq!(Prices::default().tariff("claude-opus-5-6").request(written, terms).cost.dollars(), 3.75 + 2.0);
        assert_eq!(
            Prices::default().tariff("claude-haiku-5-5").request(written, Terms::default()).cost.dollars(),
            0.625
        );
    }

    #[test]
    fn the_users_rows_replace_and_add() {
        let rows = "claude-opus-5-6 = { input = 1, output = 2, cache_read = 0 }\n\"gpt-x\" = { input = 1, output = 3, cache_read = 0 }";
        let prices = Prices::default().overridden(rows).unwrap();
        let dollars = ["claude-opus-5-6", "gpt-x", "claude-sonnet-5-6"]
            .map(|model| prices.sum(model, MILLION_OUT).cost.dollars());
        assert_eq!(dollars, [2.0, 3.0, 10.0]);
        let fast = Terms { is_fast: true, ..Terms::default() };
        assert_eq!(prices.tariff("claude-opus-5-6").request(MILLION_OUT, fast).cost.dollars(), 4.0);
        let prices = prices.overridden("3-5-haiku = { input = 1, output = 7, cache_read = 0 }").unwrap();
        assert_eq!(prices.sum("claude-3-5-haiku-latest", MILLION_OUT).cost.dollars(), 7.0);
        assert!(prices.overridden("x = { input = -1, output = 1, cache_read = 1 }").is_err());
    }
}
