//! What Claude Code's own counts of its sessions add up to.
//!
//! A fork's counts include those of the session that it was forked from. So sessions that have a response in common
//! are one family, and what they share is counted once.

use std::collections::{BTreeSet, HashMap};
use std::ops::Add;
use std::sync::Arc;

use super::{ByModel, Response, Session, Usage, combine};
use crate::team::{Spend, Time, Usd};

pub(super) struct Settled {
    pub models: ByModel,
    pub cost: Usd,
    /// Whether closing statements cover every response.
    pub is_all_stated: bool,
}

impl Response {
    pub(super) fn sessions(&self) -> impl Iterator<Item = &Arc<str>> {
        self.session.iter().chain(&self.copies)
    }
}

impl Usage {
    pub(super) fn relate(&mut self, sessions: &BTreeSet<Arc<str>>) {
        if sessions.len() > 1 {
            for session in sessions {
                self.kin.entry(session.clone()).or_default().extend(sessions.iter().cloned());
            }
        }
    }

    /// Each family by its largest closing statement or, while it has none, by its transcripts.
    pub(super) fn settle(&self) -> Settled {
        let mut settled = Settled { models: ByModel::new(), cost: Usd::default(), is_all_stated: true };
        let mut heads: HashMap<&str, &str> = HashMap::new();
        for family in self.families() {
            let known: Vec<(&str, &Session)> =
                family.iter().filter_map(|id| Some((*id, self.sessions.get(*id)?))).collect();
            settled.cost = settled.cost + cost_of(&known);
            let stated = known.iter().filter(|(_, session)| !session.statement.is_empty());
            if let Some((head, session)) = stated.max_by_key(|(_, session)| session.stated().tokens.total()) {
                combine(&mut settled.models, &session.statement, Spend::add);
                heads.extend(family.iter().filter(|id| *id != head).map(|id| (*id, *head)));
                continue;
            }
            for transcribed in family.iter().filter_map(|id| self.transcribed_by_session.get(*id)) {
                combine(&mut settled.models, transcribed, Spend::add);
                settled.is_all_stated = false;
            }
        }
        for response in self.after_forking(&heads) {
            let spend = settled.models.entry(response.model.clone()).or_default();
            *spend = *spend + response.spend;
            settled.is_all_stated = false;
        }
        settled
    }

    fn families(&self) -> Vec<Vec<&str>> {
        let mut unplaced: BTreeSet<&str> = self.sessions.keys().map(String::as_str).collect();
        unplaced.extend(self.transcribed_by_session.keys().chain(self.kin.keys()).map(AsRef::as_ref));
        let mut families = Vec::new();
        while let Some(first) = unplaced.pop_first() {
            let (mut family, mut pending) = (Vec::new(), vec![first]);
            while let Some(id) = pending.pop() {
                family.push(id);
                let kin = self.kin.get(id).into_iter().flatten();
                pending.extend(kin.filter_map(|other| unplaced.take(&**other)));
            }
            families.push(family);
        }
        families
    }

    /// The responses that sessions had after they parted from their `heads`, whose statements therefore lack them.
    fn after_forking(&self, heads: &HashMap<&str, &str>) -> Vec<&Response> {
        if heads.is_empty() {
            return Vec::new();
        }
        let is_shared = |response: &Response, session: &str| {
            heads.get(session).is_some_and(|head| response.sessions().any(|holder| **holder == **head))
        };
        let mut parted: HashMap<&str, Time> = HashMap::new();
        for response in self.responses.values() {
            for session in response.sessions().filter(|session| is_shared(response, session)) {
                let at = parted.entry(session).or_default();
                *at = response.at.max(*at);
            }
        }
        let is_later = |response: &&Response| {
            response.sessions().filter_map(|session| parted.get(&**session)).max().is_some_and(|at| response.at > *at)
        };
        self.responses.values().map(Arc::as_ref).filter(is_later).collect()
    }
}

impl Session {
    fn stated(&self) -> Spend {
        self.statement.values().copied().sum()
    }
}

/// A session that is resumed or forked goes on from the earlier total, unless a crash lost that. Adding up the rises
/// covers both.
fn cost_of(family: &[(&str, &Session)]) -> Usd {
    let readings = || family.iter().flat_map(|(_, session)| session.readings.values());
    let start = readings().map(|(low, _)| *low).min().unwrap_or_default();
    let rises: Usd = readings().map(|(low, high)| *high - *low).sum();
    let stated = family.iter().map(|(_, session)| session.stated().cost);
    readings().map(|(_, high)| *high).chain(stated).fold(start + rises, Usd::max)
}
