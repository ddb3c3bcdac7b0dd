//! What drawing finds out and the app needs. It is returned, so that drawing itself changes nothing.

use std::ops::Range;
use std::path::PathBuf;

use chrono::TimeDelta;
use ratatui::layout::{Rect, Size};

use super::View;
use crate::model::AgentId;

/// A place in a text that is made of items, such as messages, whose heights are known only once drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Scroll {
    pub anchor: Anchor,
    /// Lines to move from the anchor. Drawing folds them into a new one.
    pub lines: isize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Anchor {
    /// Wherever that text begins to be read: the top of a report, the end of a conversation.
    #[default]
    Natural,
    At {
        item: usize,
        line: usize,
    },
    End,
}

impl From<Anchor> for Scroll {
    fn from(anchor: Anchor) -> Self {
        Self { anchor, lines: 0 }
    }
}

/// What a click can land on.
#[derive(Debug, Clone, PartialEq)]
pub enum ClickTarget {
    View(View),
    Agent(AgentId),
    /// A row of that view's list.
    Row(View, usize),
    Text,
    Banner,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Measured {
    /// Later ones lie on top.
    pub targets: Vec<(Rect, ClickTarget)>,
    /// Where the text that scrolls has come to rest, and how many of its lines fit.
    pub scrolled: Option<(Anchor, u16)>,
    /// The items and lines of that text that can be read, up to the first that can't.
    pub in_view: Option<Range<(usize, usize)>>,
    /// The youngest clock on the screen, which is the next to change.
    pub youngest_clock: Option<TimeDelta>,
    /// The pictures that have a place on the screen, and how large it is.
    pub pictures: Vec<(PathBuf, Size)>,
}
