//! `--budget`: a warning at 80%, and every tool call held at 100% until the user has decided.

use super::steps::SupervisedRun;
use crate::evidence::WeighedTeam;
use crate::model::{AgentId, Ask, BadBudget, Budget, Fact, Rule, Spend, Usd};

#[derive(Debug)]
pub(super) struct BudgetWatch {
    pub budget: Budget,
    /// The team's total when what is spent was last worked out.
    counted: Spend,
    stage: BudgetStage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BudgetStage {
    Within,
    Warned,
    Asked,
}

impl BudgetWatch {
    pub fn new(budget: Budget) -> Self {
        Self { budget, counted: Spend::default(), stage: BudgetStage::Within }
    }

    pub fn raise_to(&mut self, amount: &str) -> Result<(), BadBudget> {
        (self.budget, self.stage) = (self.budget.raised_to(amount)?, BudgetStage::Within);
        Ok(())
    }

    /// After a stop, the question comes again only when `someone_tries` to go on.
    pub fn review(&mut self, run: &mut SupervisedRun, someone_tries: bool) {
        self.count(run.team);
        tell_of_unpriced_models(run);
        let Budget { spent, limit } = self.budget;
        let is_asking = run.is_asking(|ask| matches!(ask, Ask::Rule { rule: Rule::Budget, .. }));
        if self.budget.is_spent() && !is_asking && (self.stage < BudgetStage::Asked || someone_tries) {
            self.stage = BudgetStage::Asked;
            let summary = format!("and its team have spent {spent}, and the budget is {limit}");
            let held = if run.reach.hooks {
                "Every agent is held at its next tool call."
            } else {
                "Without hooks, crew can't hold the agents."
            };
            let detail = format!(
                "{held} Answers that are under way still add to the amount, which is an estimate at API prices, counted \
                 from the start of this run."
            );
            let ask = Ask::Rule { rule: Rule::Budget, scope: limit.to_string(), summary, detail, preview: None };
            run.ask(AgentId::lead(), None, ask);
        } else if self.budget.is_nearly_spent() && self.stage == BudgetStage::Within {
            self.stage = BudgetStage::Warned;
            run.notice(format!("80% of the budget is spent: {spent} of {limit}"));
        }
    }

    fn count(&mut self, team: &WeighedTeam) {
        let Some(launched) = team.launched().filter(|_| self.counted != team.totals().spend) else { return };
        let priced: Usd = team.usage.responses_since(launched).map(|(.., spend)| spend.cost).sum();
        self.budget.spent = priced.max(team.usage.ledger_rise(launched));
        self.counted = team.totals().spend;
    }
}

fn tell_of_unpriced_models(run: &mut SupervisedRun) {
    for model in &run.team.totals().unpriced {
        let about = format!("Budget for {model}");
        if run.team.problems().all(|(known, _)| known != about) {
            let text = format!("{model} has no price, so the budget does not count it. Add it to prices.toml.");
            run.notice(text.clone());
            run.record(Fact::problem(about, text));
        }
    }
}
