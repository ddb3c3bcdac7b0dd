//! The rows of each list, after the filter. Keys and drawing both count by these.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{App, View};
use crate::evidence::{Goal, SPRINT, TaskRow, Verdict};
use crate::model::{Agent, Message, Posting, Task};

#[derive(Debug, Clone, Copy)]
pub struct EvidenceRow<'a> {
    pub goal: &'a Goal,
    pub subject: &'a str,
    /// `None` while it is unchecked.
    pub verdict: Option<&'a Verdict>,
}

impl App {
    /// Whether a row of `view` with these words passes the filter.
    pub(super) fn passes(&self, view: View, words: impl FnOnce() -> String) -> bool {
        self.selection.filter.is_empty()
            || self.selection.view != view
            || words().to_lowercase().contains(&self.selection.filter.to_lowercase())
    }

    pub fn roster(&self) -> Vec<&Agent> {
        let filtered =
            if matches!(self.selection.view, View::Agents | View::Usage) { self.selection.view } else { View::Lead };
        let words =
            |agent: &Agent| format!("{} {} {}", agent.label, agent.role().unwrap_or_default(), agent.state.word());
        self.scene.team.agents().filter(|agent| self.passes(filtered, || words(agent))).collect()
    }

    pub fn task_rows(&self) -> Vec<TaskRow<'_>> {
        let mut rows = self.scene.team.task_rows();
        rows.retain(|row| {
            let about = |task: &Task| format!("{} {}", task.owner.as_deref().unwrap_or_default(), task.status.word());
            self.passes(View::Tasks, || format!("{} {}", row.title(), row.task.map(about).unwrap_or_default()))
        });
        rows
    }

    /// The newest request first.
    pub fn evidence_rows(&self) -> Vec<EvidenceRow<'_>> {
        let mut rows = Vec::new();
        for goal in self.scene.team.evidence().goals.iter().rev() {
            let latest: HashMap<&str, _> =
                goal.latest_of_each().map(|verdict| (verdict.subject.as_str(), verdict)).collect();
            let others = goal.subjects().into_iter().filter(|subject| *subject != SPRINT);
            let subjects = goal.sprint.as_ref().map(|_| SPRINT).into_iter().chain(others);
            rows.extend(subjects.map(|subject| EvidenceRow { goal, subject, verdict: latest.get(subject).copied() }));
        }
        rows.retain(|row| {
            let told = |verdict: &Verdict| format!("{} {}", verdict.outcome().word(), verdict.claim.text);
            self.passes(View::Evidence, || format!("{} {}", row.subject, row.verdict.map(told).unwrap_or_default()))
        });
        rows
    }

    pub fn mail_rows(&self) -> Cow<'_, [Posting]> {
        let words = |message: &Message| match message {
            Message::Agent(letter) => {
                format!(
                    "{} {} {}",
                    self.scene.team.label_of(&letter.from),
                    self.scene.team.label_of(&letter.to),
                    letter.text
                )
            }
            Message::User(message) => format!("you {} {}", self.scene.team.label_of(message.to.as_str()), message.text),
        };
        let mail = &self.scene.team.mail;
        let wanted = if self.selection.shows_frames { mail.everything() } else { mail.conversation() };
        if self.selection.filter.is_empty() {
            return wanted.into();
        }
        wanted.iter().filter(|posting| self.passes(View::Mail, || words(&mail.open(posting)))).cloned().collect()
    }

    /// How many rows the view's list has, or `None` if it has no list.
    pub fn row_count(&self) -> Option<usize> {
        match self.selection.view {
            View::Tasks => Some(self.task_rows().len()),
            View::Evidence => Some(self.evidence_rows().len()),
            View::Changes => Some(self.change_rows().len()),
            View::Lead | View::Agents | View::Mail | View::Usage => None,
        }
    }

    /// The selected row of a list of this length.
    pub fn row_in(&self, count: usize) -> Option<usize> {
        count.checked_sub(1).map(|last| self.selection.row.min(last))
    }
}
