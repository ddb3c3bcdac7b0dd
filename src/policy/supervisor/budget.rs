//! `--budget`: a warning at 80%, and every tool call held at 100% until the user has decided.

use std::str::FromStr;

use super::Supervisor;
use crate::model::{AgentId, Ask, Fact, Rule, Spend, Team, Usd};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    pub limit: Usd,
    /// Since this launch began.
    pub spent: Usd,
    /// The team's total when `spent` was last worked out.
    counted: Spend,
    stage: BudgetStage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BudgetStage {
    Within,
    Warned,
    Asked,
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let dollars = text
            .trim()
            .trim_start_matches('$')
            .parse::<f64>()
            .ok()
            .filter(|dollars| dollars.is_finite() && *dollars > 0.0);
        let limit = dollars
            .map(Usd::from_dollars)
            .ok_or_else(|| format!("`{text}` is no amount of dollars, such as 5 or 2.50"))?;
        Ok(Self { limit, spent: Usd::default(), counted: Spend::default(), stage: BudgetStage::Within })
    }
}

impl Budget {
    pub fn is_nearly_spent(&self) -> bool {
        self.spent.dollars() >= self.limit.dollars() * 0.8
    }
}

impl Supervisor {
    pub(super) fn is_over_budget(&self) -> bool {
        self.budget.is_some_and(|budget| budget.spent >= budget.limit)
    }

    pub(super) fn watch_budget(&mut self, team: &Team) {
        let (Some(mut budget), Some(launched)) = (self.budget, team.launched()) else { return };
        let totals = team.totals();
        if budget.counted != totals.spend {
            let priced: Usd = team.usage.responses_since(launched).map(|(.., spend)| spend.cost).sum();
            budget.spent = priced.max(team.usage.ledger_rise(|epoch| epoch.starts_with(&self.launch)));
            budget.counted = totals.spend;
        }
        if let Some(model) =
            totals.unpriced.iter().find(|model| self.mentioned.insert((Rule::Budget, (*model).clone())))
        {
            let text = format!("{model} has no price, so the budget does not count it. Add it to prices.toml.");
            self.notice(text.clone());
            self.record(Fact::Problem { about: format!("Budget for {model}"), text: Some(text) });
        }

        let Budget { spent, limit, .. } = budget;
        let is_open = team.queue().iter().any(|open| matches!(open.ask, Ask::Rule { rule: Rule::Budget, .. }));
        // After a stop, the question comes again only when someone tries to go on.
        let tries_again = self.calls.values().any(|call| !self.stops.covers(&call.agent));
        if spent >= limit && !is_open && (budget.stage < BudgetStage::Asked || tries_again) {
            budget.stage = BudgetStage::Asked;
            let summary = format!("and its team have spent {spent}, and the budget is {limit}");
            let held = if self.reach.hooks {
                "Every agent is held at its next tool call."
            } else {
                "Without hooks, crew can't hold the agents."
            };
            let detail = format!(
                "{held} Answers that are under way still add to the amount, which is an estimate at API prices, counted \
                 from this launch."
            );
            self.escalate(
                AgentId::lead(),
                None,
                Ask::Rule { rule: Rule::Budget, scope: limit.to_string(), summary, detail, preview: None },
            );
        } else if budget.is_nearly_spent() && budget.stage == BudgetStage::Within {
            budget.stage = BudgetStage::Warned;
            self.notice(format!("80% of the budget is spent: {spent} of {limit}"));
        }
        self.budget = Some(budget);
    }
}
