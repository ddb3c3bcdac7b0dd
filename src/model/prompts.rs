//! What the user has asked the lead for.

use std::collections::BTreeMap;

use super::Time;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct UserPrompts {
    first: Option<(Time, String)>,
    /// Each of these begins a goal.
    workflow_commands: BTreeMap<Time, String>,
}

impl UserPrompts {
    pub(super) fn add(&mut self, at: Time, text: &str) {
        if self.first.as_ref().is_none_or(|(known, words)| (at, text) < (*known, words)) {
            self.first = Some((at, text.into()));
        }
    }

    pub(super) fn add_workflow_command(&mut self, at: Time, text: &str) {
        self.workflow_commands.insert(at, text.into());
    }

    pub(super) fn first(&self) -> Option<&str> {
        self.first.as_ref().map(|(_, text)| text.as_str())
    }

    /// The user's words after each command such as `/crew:team`.
    pub fn workflow_commands(&self) -> &BTreeMap<Time, String> {
        &self.workflow_commands
    }
}
