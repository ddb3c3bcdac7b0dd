//! What Claude Code's own counts of its sessions add up to.
//!
//! Sessions that have a response in common are one family, and what they share is counted once. A fork goes on with its
//! parent's count, so only the larger of the two is taken. A branch begins a count of its own, which is added.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Add;
use std::sync::Arc;

use super::{ByModel, Response, SessionMeter, Usage, combine};
use crate::model::{Spend, Time, Usd};

pub(super) struct Settled {
    pub models: ByModel,
    pub cost: Usd,
    /// Whether closing statements cover every response.
    pub is_all_stated: bool,
}

impl Usage {
    pub(super) fn relate(&mut self, sessions: &BTreeSet<Arc<str>>) {
        if sessions.len() > 1 {
            for session in sessions {
                self.kin.entry(session.clone()).or_default().extend(sessions.iter().cloned());
            }
        }
    }

    /// Each family by the largest closing statement of each count or, while it has none, by its transcripts.
    pub(super) fn settle(&self) -> Settled {
        let mut settled = Settled { models: ByModel::new(), cost: Usd::default(), is_all_stated: true };
        let (mut heads, mut others) = (HashSet::new(), HashSet::new());
        for family in self.families() {
            let known: Vec<(&str, &SessionMeter)> =
                family.iter().filter_map(|id| Some((*id, self.sessions.get(*id)?))).collect();
            settled.cost = settled.cost + cost_of(&known);
            let largest = largest_of_each_count(known);
            for (head, session) in &largest {
                combine(&mut settled.models, &session.statement, Spend::add);
                heads.insert(*head);
            }
            if !largest.is_empty() {
                others.extend(family.into_iter().filter(|id| !heads.contains(id)));
                continue;
            }
            for transcribed in family.iter().filter_map(|id| self.transcribed_by_session.get(*id)) {
                combine(&mut settled.models, transcribed, Spend::add);
                settled.is_all_stated = false;
            }
        }
        for response in self.after_forking(&heads, &others) {
            let spend = settled.models.entry(response.model.to_string()).or_default();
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

    /// The responses that the `others` had after they parted from the `heads`, whose statements therefore lack them.
    fn after_forking(&self, heads: &HashSet<&str>, others: &HashSet<&str>) -> Vec<&Response> {
        if others.is_empty() {
            return Vec::new();
        }
        let is_shared = |response: &Response, session: &str| {
            others.contains(session) && response.sessions().any(|holder| heads.contains(&**holder))
        };
        let mut parted: HashMap<&str, Time> = HashMap::new();
        for response in self.responses.iter() {
            for session in response.sessions().filter(|session| is_shared(response, session)) {
                let at = parted.entry(session).or_default();
                *at = response.at.max(*at);
            }
        }
        let is_later = |response: &&Response| {
            response.sessions().filter_map(|session| parted.get(&**session)).max().is_some_and(|at| response.at > *at)
        };
        self.responses.iter().filter(is_later).collect()
    }
}

impl SessionMeter {
    fn stated(&self) -> Spend {
        self.statement.values().copied().sum()
    }
}

/// Statements that don't all say when their count began are taken to be of one.
fn largest_of_each_count<'a>(mut family: Vec<(&'a str, &'a SessionMeter)>) -> Vec<(&'a str, &'a SessionMeter)> {
    family.retain(|(_, session)| !session.statement.is_empty());
    family.sort_by_cached_key(|(id, session)| std::cmp::Reverse((session.stated().tokens.total(), *id)));
    let all_say = family.iter().all(|(_, session)| session.began.is_some());
    let mut counts = HashSet::new();
    family.retain(|(_, session)| counts.insert(session.began.filter(|_| all_say)));
    family
}

/// A session that is resumed or forked goes on from the earlier total, unless a crash lost that. Adding up the rises
/// covers both.
fn cost_of(family: &[(&str, &SessionMeter)]) -> Usd {
    let readings = || family.iter().flat_map(|(_, session)| session.readings.values());
    let start = readings().map(|(low, _)| *low).min().unwrap_or_default();
    let rises: Usd = readings().map(|(low, high)| *high - *low).sum();
    let stated = family.iter().map(|(_, session)| session.stated().cost);
    readings().map(|(_, high)| *high).chain(stated).fold(start + rises, Usd::max)
}
