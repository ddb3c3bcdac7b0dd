//! The calls that a rule or auto mode has objected to.

use std::collections::BTreeMap;

use super::{AgentId, CallId, Rule, Time};

/// A rule's refusal or warning.
#[derive(Debug, Clone, PartialEq)]
pub struct Ruling {
    pub agent: AgentId,
    pub rule: Rule,
    pub text: String,
    pub refused: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Rulings {
    by_rules: BTreeMap<(Time, CallId, Rule), Ruling>,
    /// Why auto mode would not let each of these calls run.
    by_auto_mode: BTreeMap<CallId, String>,
}

impl Rulings {
    pub fn add(&mut self, at: Time, call: &CallId, ruling: Ruling) {
        self.by_rules.insert((at, call.clone(), ruling.rule), ruling);
    }

    pub fn flag(&mut self, call: &CallId, reason: &String) {
        let known = self.by_auto_mode.entry(call.clone()).or_default();
        *known = reason.max(known).clone();
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Time, &Ruling)> {
        self.by_rules.iter().map(|((at, ..), ruling)| (*at, ruling))
    }

    pub fn flag_on(&self, call: &CallId) -> Option<&str> {
        self.by_auto_mode.get(call).map(String::as_str)
    }
}
