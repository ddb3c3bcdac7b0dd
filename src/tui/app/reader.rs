//! The pages that open over the dashboard: an agent's whole history, the help, and the problems.

use super::{Action, Anchor, App, Effect, Overlay, Purpose, Scroll};
use crate::model::{Activity, AgentId, Entry, Time};
use crate::policy::supervisor::Order;

pub struct Reader {
    pub page: Page,
    pub scroll: Scroll,
    pub search: String,
    /// The entry that the search last stopped at.
    found: Option<usize>,
}

pub enum Page {
    /// `older` is what had to be fetched from the journal.
    History {
        agent: AgentId,
        older: Option<Box<Activity>>,
    },
    Help,
    Problems,
}

impl Page {
    pub(super) fn history(agent: AgentId) -> Self {
        Self::History { agent, older: None }
    }
}

impl App {
    pub(super) fn read(&mut self, page: Page) {
        if let Page::History { agent, .. } = &page
            && self.scene.team.agent(agent).is_some_and(|agent| agent.activity.trimmed_to().is_some())
        {
            self.effects.push(Effect::LoadHistory(agent.clone()));
        }
        self.overlay =
            Some(Overlay::Reader(Reader { page, scroll: Scroll::default(), search: String::new(), found: None }));
    }

    pub fn history_loaded(&mut self, of: &AgentId, whole: Activity) {
        if let Some(Overlay::Reader(Reader { page: Page::History { agent, older }, .. })) = &mut self.overlay
            && agent == of
        {
            *older = Some(whole.into());
        }
    }

    /// The entries of the history that is open, oldest first.
    pub fn history(&self) -> Vec<(Time, &Entry)> {
        let Some(Overlay::Reader(Reader { page: Page::History { agent, older }, .. })) = &self.overlay else {
            return Vec::new();
        };
        let Some(recent) = self.scene.team.agent(agent).map(|agent| &agent.activity) else { return Vec::new() };
        let older =
            older.iter().flat_map(|older| older.entries()).take_while(|(at, _)| Some(*at) <= recent.trimmed_to());
        older.chain(recent.entries()).collect()
    }

    pub(super) fn reader_action(&mut self, action: Action, armed: Option<Order>) {
        let Some(Overlay::Reader(reader)) = &mut self.overlay else { return };
        let is_history = matches!(reader.page, Page::History { .. });
        match action {
            Action::Back if !reader.search.is_empty() => reader.search.clear(),
            Action::Help if matches!(reader.page, Page::Help) => self.overlay = None,
            // As in a pager, `q` closes the page. Only the dashboard's own quits.
            Action::Back | Action::Quit => self.overlay = None,
            Action::Filter if is_history => self.start_typing(Purpose::Search, ""),
            Action::NextMatch | Action::PreviousMatch => self.find(action == Action::NextMatch),
            Action::Filter | Action::Message | Action::Stop | Action::Pause if !is_history => {}
            _ if self.scroll_by(action) => {}
            _ => self.act(action, armed),
        }
    }

    pub(super) fn search(&mut self, text: &str) {
        if let Some(Overlay::Reader(reader)) = &mut self.overlay {
            (reader.search, reader.found) = (text.to_lowercase(), None);
            self.find(true);
        }
    }

    /// Goes to the next entry with the searched words, round the end if need be.
    fn find(&mut self, backwards: bool) {
        let Some(Overlay::Reader(reader)) = &self.overlay else { return };
        let has_words = |text: &str| !reader.search.is_empty() && text.to_lowercase().contains(&reader.search);
        let matches = self.history().into_iter().enumerate().filter(|(_, (_, entry))| match entry {
            Entry::Prompt(text) | Entry::Said(text) | Entry::Note(text) => has_words(text),
            Entry::Call(call) => {
                call.what.as_ref().is_some_and(|what| has_words(&format!("{} {}", what.tool, what.subject)))
                    || call.result.as_ref().is_some_and(|result| has_words(&result.output))
            }
        });
        let mut matches: Vec<usize> = matches.map(|(index, _)| index).collect();
        if backwards {
            matches.reverse();
        }
        let is_beyond =
            |index: &usize| reader.found.is_none_or(|from| if backwards { *index < from } else { *index > from });
        let nth = matches.iter().position(is_beyond).unwrap_or(0);
        let Some(&item) = matches.get(nth) else { return self.notify("No match") };
        self.notify(format!("Match {} of {}", if backwards { matches.len() - nth } else { nth + 1 }, matches.len()));
        if let Some(Overlay::Reader(reader)) = &mut self.overlay {
            (reader.found, reader.scroll) = (Some(item), Anchor::At { item, line: 0 }.into());
        }
    }
}
