//! Who spent what.
//!
//! Transcripts have every response but no side requests. Claude Code's own counts have everything, but they come
//! late, start over, and are lost in a crash. Each can only be short, so the larger is always the better.

mod responses;
mod sessions;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Add;
use std::sync::Arc;

use chrono::TimeDelta;

pub(super) use self::responses::Response;
use self::responses::{ResponseKey, Responses};
use self::sessions::Settled;
use super::{AgentId, Limits, Spend, Time, Usd};
use crate::base::text::{count, one_line};

/// Responses are remembered so that a repeat is not counted again. Repeats come far sooner than this.
pub(super) const RESPONSES_KEPT: usize = 50_000;
/// A reading that adds up only once, at its end, has no use for forgetting.
const FORGOTTEN_AT_ONCE: usize = 10_000;
const BURN_MINUTES: i64 = 5;

type ByModel = BTreeMap<String, Spend>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    pub spend: Spend,
    /// No closing statement covers all of it, so side requests and final output counts may be missing.
    pub lower_bound: bool,
    pub unpriced: BTreeSet<String>,
    pub by_agent: HashMap<AgentId, Spend>,
    pub by_model: ByModel,
}

impl Totals {
    pub fn in_words(&self) -> String {
        let unpriced: String = self.unpriced.iter().map(|model| format!(", {} unpriced", one_line(model))).collect();
        let (bound, spend) = (if self.lower_bound { "at least " } else { "" }, self.spend);
        format!("{bound}{} tokens, {} estimated at API prices{unpriced}", count(spend.tokens.total()), spend.cost)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Account {
    transcribed: ByModel,
    metered: BTreeMap<String, (ByModel, Option<Usd>)>,
    forgotten_to: Option<Time>,
    /// Too old to keep, but kept: while history is being read, more of its rows can still come.
    last_forgotten: Option<ResponseKey>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct SessionMeter {
    /// The lowest and highest reading of each epoch.
    readings: BTreeMap<String, (Usd, Usd)>,
    /// When each epoch was first read.
    first_read: BTreeMap<String, Time>,
    statement: ByModel,
    /// When the statement's count began.
    began: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    responses: Responses,
    accounts: HashMap<AgentId, Account>,
    sessions: BTreeMap<String, SessionMeter>,
    transcribed_by_session: HashMap<Arc<str>, ByModel>,
    /// Each pair of sessions that have a response in common, both ways round.
    kin: BTreeMap<Arc<str>, BTreeSet<Arc<str>>>,
    pub limits: Limits,
    totals: Arc<Totals>,
    /// Whether anything has been spent since the totals were added up.
    is_outdated: bool,
}

impl Usage {
    pub(super) fn respond(&mut self, id: &str, mut response: Response) {
        self.is_outdated = true;
        let key = ResponseKey::of(id);
        if let Some(known) = self.responses.get(key).cloned() {
            self.unbook(&known);
            let spend = known.spend.max(response.spend);
            let mut copies: BTreeSet<Arc<str>> = known.sessions().chain(response.sessions()).cloned().collect();
            self.relate(&copies);
            // A copy of a response, in a forked transcript, belongs to whoever had it first.
            let first = std::cmp::min_by_key(known, response, |one| (one.at, one.agent.clone(), one.session.clone()));
            copies.retain(|session| Some(session) != first.session.as_ref());
            response = Response { spend, copies, ..first };
        } else if self.accounts.get(&response.agent).is_some_and(|account| Some(response.at) <= account.forgotten_to) {
            return;
        }
        self.book(&response);
        self.responses.insert(key, response);
    }

    fn book(&mut self, Response { agent, session, model, spend, .. }: &Response) {
        let of_session = session.clone().map(|session| self.transcribed_by_session.entry(session).or_default());
        for models in of_session.into_iter().chain([&mut self.accounts.entry(agent.clone()).or_default().transcribed]) {
            match models.get_mut(&**model) {
                Some(booked) => *booked = *booked + *spend,
                None => _ = models.insert(model.to_string(), *spend),
            }
        }
    }

    /// An agent or a session that only had a copy must end as if it had never seen it.
    fn unbook(&mut self, Response { agent, session, model, spend, .. }: &Response) {
        let take_from = |models: &mut ByModel| {
            let rest = models.remove(&**model).unwrap_or_default() - *spend;
            models.extend((rest.tokens.total() > 0).then(|| (model.to_string(), rest)));
        };
        if let Entry::Occupied(mut account) = self.accounts.entry(agent.clone()) {
            take_from(&mut account.get_mut().transcribed);
            if *account.get() == Account::default() {
                account.remove();
            }
        }
        if let Some(Entry::Occupied(mut models)) = session.clone().map(|id| self.transcribed_by_session.entry(id)) {
            take_from(models.get_mut());
            if models.get().is_empty() {
                models.remove();
            }
        }
    }

    fn forget_old_responses(&mut self) {
        for _ in 0..FORGOTTEN_AT_ONCE {
            let Some((key, response)) = self.responses.retire_oldest(RESPONSES_KEPT) else { return };
            let account = self.accounts.entry(response.agent.clone()).or_default();
            account.forgotten_to = account.forgotten_to.max(Some(response.at));
            if let Some(before) = account.last_forgotten.replace(key).filter(|before| *before != key) {
                self.responses.remove(before);
            }
        }
    }

    pub(super) fn meter(&mut self, agent: &AgentId, epoch: &str, models: &ByModel, cost: Option<Usd>) {
        self.is_outdated = true;
        let known = self.accounts.entry(agent.clone()).or_default().metered.entry(epoch.into()).or_default();
        combine(&mut known.0, models, Spend::max);
        known.1 = known.1.max(cost);
    }

    pub(super) fn read_ledger(&mut self, at: Time, session: &str, epoch: &str, cost: Usd) {
        self.is_outdated = true;
        let SessionMeter { readings, first_read, .. } = self.sessions.entry(session.into()).or_default();
        first_read.entry(epoch.into()).and_modify(|first| *first = at.min(*first)).or_insert(at);
        let (low, high) = readings.entry(epoch.into()).or_insert((cost, cost));
        (*low, *high) = (cost.min(*low), cost.max(*high));
    }

    pub(super) fn state(&mut self, session: &str, began: Option<i64>, models: &ByModel) {
        self.is_outdated = true;
        let session = self.sessions.entry(session.into()).or_default();
        session.began = session.began.max(began);
        combine(&mut session.statement, models, Spend::max);
    }

    /// The responses from `since` on, newest first.
    pub fn responses_since(&self, since: Time) -> impl Iterator<Item = (Time, &AgentId, Spend)> {
        self.responses.since(since).map(|response| (response.at, &response.agent, response.spend))
    }

    /// What the live ledger has risen by in the epochs that began at this moment or later.
    pub fn ledger_rise(&self, since: Time) -> Usd {
        let epochs =
            self.sessions.values().flat_map(|session| session.readings.values().zip(session.first_read.values()));
        epochs.filter(|(_, first)| **first >= since).map(|((low, high), _)| *high - *low).sum()
    }

    /// Dollars an hour, over the last few minutes.
    pub fn burn_rate(&self, started: Time, now: Time) -> Usd {
        let window = (now - started).clamp(TimeDelta::minutes(1), TimeDelta::minutes(BURN_MINUTES));
        let spent: Usd = self.responses_since(now - window).map(|(.., spend)| spend.cost).sum();
        Usd::from_dollars(spent.dollars() * 3_600.0 / window.as_seconds_f64())
    }

    pub(super) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub(super) fn add_up(&mut self) {
        (self.totals, self.is_outdated) = (self.sum().into(), false);
        self.forget_old_responses();
    }

    fn sum(&self) -> Totals {
        let mut totals = Totals::default();
        for (agent, account) in &self.accounts {
            let (models, spend) = account.best();
            combine(&mut totals.by_model, &models, Spend::add);
            totals.by_agent.insert(agent.clone(), spend);
        }
        let counted: Spend = totals.by_agent.values().copied().sum();

        let Settled { models: by_session, cost, is_all_stated } = self.settle();
        let of_sessions: Spend = by_session.values().copied().sum();
        combine(&mut totals.by_model, &by_session, Spend::max);
        totals.spend = counted.max(of_sessions);
        totals.spend.cost = totals.spend.cost.max(cost);
        totals.lower_bound = !is_all_stated || of_sessions.tokens != totals.spend.tokens;

        // What no agent accounts for is the lead's side requests.
        if totals.spend != counted {
            let lead = totals.by_agent.entry(AgentId::lead()).or_default();
            *lead = Spend { unpriced: lead.unpriced && totals.spend.unpriced, ..*lead + (totals.spend - counted) };
        }
        totals.by_model.retain(|_, spend| spend.tokens.total() > 0);
        totals.unpriced =
            totals.by_model.iter().filter(|(_, spend)| spend.unpriced).map(|(id, _)| id.clone()).collect();
        totals
    }
}

impl Account {
    fn best(&self) -> (ByModel, Spend) {
        let mut models = ByModel::new();
        let mut metered = Spend::default();
        for (epoch_models, cost) in self.metered.values() {
            combine(&mut models, epoch_models, Spend::add);
            let priced_by_crew: Spend = epoch_models.values().copied().sum();
            metered = metered + cost.map_or(priced_by_crew, |cost| Spend { cost, unpriced: false, ..priced_by_crew });
        }
        combine(&mut models, &self.transcribed, Spend::max);
        (models, metered.max(self.transcribed.values().copied().sum()))
    }
}

fn combine(into: &mut ByModel, from: &ByModel, operation: fn(Spend, Spend) -> Spend) {
    for (model, spend) in from {
        let known = into.entry(model.clone()).or_default();
        *known = operation(*known, *spend);
    }
}
