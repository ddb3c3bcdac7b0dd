//! How the board stands with the user's other machines.

use super::Board;
use crate::backlog::Restorable;
use crate::model::Time;
use crate::run::hosts::{Host, HostFault};

#[derive(Debug, Clone, PartialEq)]
pub struct HostStanding {
    pub host: Host,
    pub link: LinkState,
    /// When its link dropped, for as long as that is down.
    pub last_seen: Option<Time>,
    pub restorable: Restorable,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LinkState {
    /// For the first time.
    Connecting,
    Up,
    Down(HostFault),
}

impl HostStanding {
    pub fn needs_signing_in(&self) -> bool {
        matches!(self.link, LinkState::Down(HostFault::NotSignedIn(_)))
    }
}

impl Board {
    /// The host of a run or a backlog, by its id or key.
    pub fn host_of(&self, name: &str) -> Option<&HostStanding> {
        self.hosts.iter().find(|standing| standing.host.own_name(name).is_some())
    }

    /// `None` while what is shown of it is current.
    pub fn last_seen(&self, name: &str) -> Option<Time> {
        self.host_of(name)?.last_seen
    }
}
