//! Tokens and money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// Money in billionths of a dollar, so that sums don't depend on their order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(u64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Small sums get a third digit, or work that has cost something would read as free.
        let digits = if self.0 > 0 && self.dollars() < 0.0095 { 3 } else { 2 };
        formatter.pad(&format!("${:.digits$}", self.dollars()))
    }
}

impl Add for Usd {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_write: u64,
    pub cache_read: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// All that the model read.
    pub fn prompt(self) -> u64 {
        self.input.saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_write: combine(self.cache_write, other.cache_write),
            cache_read: combine(self.cache_read, other.cache_read),
        }
    }
}

/// Tokens and what they cost, as far as that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: Tokens,
    pub cost: Usd,
    /// Some of the tokens have no price, so `cost` leaves them out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

impl Spend {
    /// The best of two counts of the same work, each of which can only be short.
    pub fn max(self, other: Self) -> Self {
        // A count with a price for everything settles what the other could not price.
        let settles = |one: Self, another: Self| !one.unpriced && one.tokens.total() >= another.tokens.total();
        Self {
            tokens: self.tokens.zip(other.tokens, u64::max),
            cost: self.cost.max(other.cost),
            unpriced: (self.unpriced && !settles(other, self)) || (other.unpriced && !settles(self, other)),
        }
    }

    /// `None` if nothing of it has a price, since that is not the same as free.
    pub fn dollars(self) -> Option<f64> {
        (!self.unpriced || self.cost > Usd::default()).then(|| self.cost.dollars())
    }

    /// The cost, or a word that says why there is none.
    pub fn cost_label(self) -> String {
        match self.unpriced {
            true if self.cost == Usd::default() => "unpriced".into(),
            true => format!("{}+", self.cost),
            false => self.cost.to_string(),
        }
    }
}

impl Add for Spend {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let tokens = self.tokens.zip(other.tokens, u64::saturating_add);
        Self { tokens, cost: self.cost + other.cost, unpriced: self.unpriced || other.unpriced }
    }
}

impl Sub for Spend {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        let tokens = self.tokens.zip(other.tokens, u64::saturating_sub);
        Self { tokens, cost: self.cost - other.cost, unpriced: self.unpriced }
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(spends: I) -> Self {
        spends.fold(Self::default(), Add::add)
    }
}
