//! What the user has asked the lead for.

use std::collections::BTreeMap;

use super::{Time, user_marks};
use crate::base::text::blob_digest;

const PROMPTS_KEPT: usize = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct UserPrompts {
    first: Option<(Time, String)>,
    /// The latest that are no command, and came by no hook or mailbox.
    plain: imbl::OrdMap<Time, String>,
    /// The digests of crew's own prompts.
    crews: imbl::OrdSet<String>,
    /// Each of these begins a goal.
    workflow_commands: BTreeMap<Time, String>,
}

/// It is of a prompt's start, as a long one is cut short in the journal.
pub fn prompt_digest(text: &str) -> String {
    let text = text.trim().as_bytes();
    blob_digest(&text[..text.len().min(200)])
}

impl UserPrompts {
    pub(super) fn add_crews(&mut self, digest: &str) {
        self.crews.insert(digest.into());
    }

    pub(super) fn add(&mut self, at: Time, text: &str) {
        if !text.starts_with(['/', '<']) && user_marks(text).next().is_none() {
            let known = self.plain.entry(at).or_default();
            *known = known.as_str().max(text).into();
            if self.plain.len() > PROMPTS_KEPT {
                self.plain = self.plain.without_min().1;
            }
        }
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

    pub fn between(&self, from: Time, to: Time) -> impl DoubleEndedIterator<Item = (Time, &str)> {
        let prompts = self.plain.range(from..to.max(from)).map(|(at, text)| (*at, text.as_str()));
        prompts.filter(|(_, text)| self.crews.is_empty() || !self.crews.contains(&prompt_digest(text)))
    }

    /// The user's words after each command such as `/crew:team`.
    pub fn workflow_commands(&self) -> &BTreeMap<Time, String> {
        &self.workflow_commands
    }
}
