//! The versions of the project's files that a run keeps.

use super::Run;
use crate::worktree::objects::{Objects, Shelf};
use crate::worktree::restore::Restorer;

impl Run {
    pub fn shelf(&self) -> Shelf {
        Shelf { store: Some(Objects(self.objects())), standby: Some(Objects(self.standby())) }
    }

    pub fn restorer(&self) -> Restorer {
        Restorer { store: Objects(self.objects()), intent: self.undo_intent() }
    }
}
