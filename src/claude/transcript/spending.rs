//! What a transcript's rows say was spent.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::row::{ProgressRow, RowMessage, RowUsage, TranscriptRow};
use super::{Extent, TranscriptDecoder};
use crate::claude::aliases::is_housekeeping;
use crate::claude::prices::model_id;
use crate::model::{AgentId, Event, Fact, Spend, Time, Usd};

impl TranscriptDecoder {
    /// With no agent it was housekeeping, which the lead pays for.
    pub(super) fn spending(
        &mut self,
        at: Time,
        agent: Option<&AgentId>,
        row: &TranscriptRow,
        message: &RowMessage,
        events: &mut Vec<Event>,
    ) {
        let (Some(usage), Some(id)) = (&message.usage, message.id.as_deref().or(row.uuid.as_deref())) else { return };
        let model = message.model.as_deref().unwrap_or("unknown");
        if self.session.as_deref() != row.session_id.as_deref() {
            self.session = row.session_id.as_deref().map(Into::into);
        }
        let response = self.responded(agent, id.into(), model, usage);
        if model == "<synthetic>" || self.last_response.as_ref() == Some(&response) {
            return;
        }
        // Other iterations repeat the response's own counts.
        let advice = usage.iterations.iter().flatten().filter(|part| part.r#type.as_deref() == Some("advisor_message"));
        for (nth, part) in advice.enumerate() {
            let fact =
                self.responded(agent, format!("{id}/advisor{nth}"), part.model.as_deref().unwrap_or("unknown"), part);
            events.push(fact.at(at - TimeDelta::microseconds(1)));
        }
        // A scan joins a response's rows afterwards.
        self.last_response = (self.extent == Extent::Everything).then(|| response.clone());
        events.push(response.at(at));
    }

    fn responded(&mut self, agent: Option<&AgentId>, id: String, model: &str, usage: &RowUsage) -> Fact {
        let known = self.model.take().filter(|(known, _)| **known == *model_id(model));
        let (model, tariff) =
            self.model.insert(known.unwrap_or_else(|| (model_id(model).into(), self.prices.tariff(model))));
        Fact::Responded {
            agent: agent.cloned().unwrap_or_else(AgentId::lead),
            id,
            model: model.clone(),
            spend: tariff.request(usage.tokens(), usage.terms()),
            session: self.session.clone(),
            housekeeping: agent.is_none(),
        }
    }

    /// These rows repeat what a subagent spent, and are all that is left of it once its own transcript is gone.
    pub(super) fn progress(&mut self, at: Time, row: &TranscriptRow, events: &mut Vec<Event>) {
        let progress = row.data.and_then(|data| serde_json::from_str(data.get()).ok());
        let Some(ProgressRow { agent_id, message: copy }) = progress else { return };
        let agent = match agent_id {
            Some(raw) if is_housekeeping(&raw) => None,
            raw => Some(self.aliases.resolve(raw.as_deref().unwrap_or("subagents"))),
        };
        if let Some(message) = &copy.message {
            self.spending(at, agent.as_ref(), &copy, message, events);
        }
    }

    pub(super) fn statement(&self, row: &TranscriptRow) -> Option<Fact> {
        let mut models: BTreeMap<String, Spend> = BTreeMap::new();
        for (model, usage) in row.model_usage.as_ref()? {
            let priced_by_crew = self.prices.sum(model, usage.tokens());
            let is_a_guess = priced_by_crew.unpriced && row.has_unknown_model_cost != Some(false);
            let stated = usage.cost_usd.filter(|_| !is_a_guess).map(Usd::from_dollars);
            let spend = models.entry(model_id(model).into()).or_default();
            *spend = *spend + stated.map_or(priced_by_crew, |cost| Spend { cost, unpriced: false, ..priced_by_crew });
        }
        let began = super::row::parse(row.start_time).as_i64();
        Some(Fact::Statement { session: row.session_id.as_deref()?.into(), began, models })
    }
}
