//! Where the user is in the dashboard.

use super::{Action, RunMode, Scroll};
use crate::model::AgentId;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Lead,
    Agents,
    Tasks,
    Mail,
    Evidence,
    Changes,
    Usage,
}

pub const VIEWS: [(View, Action, &str); 7] = [
    (View::Lead, Action::ViewLead, "Lead"),
    (View::Agents, Action::ViewAgents, "Agents"),
    (View::Tasks, Action::ViewTasks, "Tasks"),
    (View::Mail, Action::ViewMail, "Mail"),
    (View::Evidence, Action::ViewEvidence, "Evidence"),
    (View::Changes, Action::ViewChanges, "Changes"),
    (View::Usage, Action::ViewUsage, "Usage"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Pane,
    Roster,
    List,
    Text,
}

#[derive(Debug, Clone)]
pub struct Selection {
    pub view: View,
    pub focus: Focus,
    pub agent: AgentId,
    /// In the view's list.
    pub row: usize,
    pub scroll: Scroll,
    pub filter: String,
    /// Whether the mail's protocol frames are listed too.
    pub shows_frames: bool,
}

impl Selection {
    pub(super) fn new(mode: RunMode) -> Self {
        Self {
            view: View::Lead,
            focus: if mode == RunMode::Host { Focus::Pane } else { Focus::Roster },
            agent: AgentId::lead(),
            row: 0,
            scroll: Scroll::default(),
            filter: String::new(),
            shows_frames: false,
        }
    }

    /// Another view starts from its top, with no filter.
    pub(super) fn show(&mut self, view: View) {
        if self.view != view {
            (self.view, self.row, self.scroll, self.filter) = (view, 0, Scroll::default(), String::new());
        }
        self.focus = Focus::Roster;
    }
}
