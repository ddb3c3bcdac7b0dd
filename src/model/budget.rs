//! How many dollars a run may spend, and how many it has.

use std::str::FromStr;

use super::Usd;

const NEARLY_ALL: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    pub limit: Usd,
    /// Since the run began.
    pub spent: Usd,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadBudget {
    #[error("`{0}` is no amount of dollars, such as 5 or 2.50")]
    NoAmount(String),
    #[error("the new budget must be above the {0} that is spent")]
    AlreadySpent(Usd),
}

impl FromStr for Budget {
    type Err = BadBudget;

    fn from_str(text: &str) -> Result<Self, BadBudget> {
        match text.trim().trim_start_matches('$').parse::<f64>() {
            Ok(dollars) if dollars.is_finite() && dollars > 0.0 => {
                Ok(Self { limit: Usd::from_dollars(dollars), spent: Usd::default() })
            }
            _ => Err(BadBudget::NoAmount(text.into())),
        }
    }
}

impl Budget {
    pub fn is_nearly_spent(&self) -> bool {
        self.spent.dollars() >= self.limit.dollars() * NEARLY_ALL
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.limit
    }

    pub fn raised_to(&self, amount: &str) -> Result<Self, BadBudget> {
        let raised = Self { spent: self.spent, ..amount.parse()? };
        if raised.is_spent() { Err(BadBudget::AlreadySpent(self.spent)) } else { Ok(raised) }
    }
}
