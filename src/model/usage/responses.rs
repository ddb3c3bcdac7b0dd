//! The responses that are remembered, so that one which is reported again is not counted again.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::model::{AgentId, Shared, Spend, Time};

/// A new response copies only its own part away from a viewer that shares them.
const PARTS: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub struct Response {
    pub at: Time,
    pub agent: AgentId,
    pub session: Option<Arc<str>>,
    /// The other sessions whose transcripts have it, because one was forked from another.
    pub copies: BTreeSet<Arc<str>>,
    pub model: Arc<str>,
    pub spend: Spend,
}

/// A hash of a response's id, which takes far less memory. Of a million, two agree once in 37 million times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResponseKey(u64);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Responses {
    parts: Vec<Shared<HashMap<ResponseKey, Arc<Response>>>>,
    by_time: ResponsesByTime,
}

/// In parts of a minute each, for the same reason. Times are in microseconds, which are quick to compare.
#[derive(Debug, Clone, Default, PartialEq)]
struct ResponsesByTime {
    minutes: BTreeMap<i64, Shared<BTreeSet<(i64, ResponseKey)>>>,
    count: usize,
}

impl Response {
    pub fn sessions(&self) -> impl Iterator<Item = &Arc<str>> {
        self.session.iter().chain(&self.copies)
    }
}

impl ResponseKey {
    pub fn of(id: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        id.hash(&mut hasher);
        Self(hasher.finish())
    }

    fn part(self) -> usize {
        self.0 as usize % PARTS
    }
}

impl Responses {
    pub fn get(&self, key: ResponseKey) -> Option<&Response> {
        self.parts.get(key.part())?.get(&key).map(Arc::as_ref)
    }

    pub fn insert(&mut self, key: ResponseKey, response: Response) {
        self.parts.resize_with(PARTS, Shared::default);
        let at = response.at;
        match self.parts[key.part()].insert(key, response.into()) {
            Some(known) if known.at == at => return,
            Some(known) => self.by_time.remove(known.at, key),
            None => {}
        }
        self.by_time.insert(at, key);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Response> {
        self.parts.iter().flat_map(|part| part.values()).map(Arc::as_ref)
    }

    /// Newest first.
    pub fn since(&self, since: Time) -> impl Iterator<Item = &Response> {
        self.by_time.keys().rev().filter_map(|key| self.get(key)).take_while(move |response| response.at >= since)
    }

    /// Takes the oldest off the list, if there are more than `kept`. It can be looked up until it is removed.
    pub fn retire_oldest(&mut self, kept: usize) -> Option<(ResponseKey, &Response)> {
        let key = self.by_time.keys().next().filter(|_| self.by_time.count > kept)?;
        self.by_time.remove(self.get(key)?.at, key);
        Some((key, self.get(key)?))
    }

    pub fn remove(&mut self, key: ResponseKey) {
        if let Some(response) = self.parts[key.part()].remove(&key) {
            self.by_time.remove(response.at, key);
        }
    }
}

impl ResponsesByTime {
    fn insert(&mut self, at: Time, key: ResponseKey) {
        self.count +=
            usize::from(self.minutes.entry(at.timestamp() / 60).or_default().insert((at.timestamp_micros(), key)));
    }

    fn remove(&mut self, at: Time, key: ResponseKey) {
        if let Entry::Occupied(mut minute) = self.minutes.entry(at.timestamp() / 60) {
            self.count -= usize::from(minute.get_mut().remove(&(at.timestamp_micros(), key)));
            if minute.get().is_empty() {
                minute.remove();
            }
        }
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = ResponseKey> {
        self.minutes.values().flat_map(|minute| minute.iter()).map(|(_, key)| *key)
    }
}
