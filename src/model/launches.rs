//! A run's launches, and what lasts no longer than one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::latest::Latest;
use super::{Agent, Team, Time};

/// Ordered so that of two at the same instant, the ending counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Boundary {
    Launch { teams: bool },
    End,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Launches {
    boundaries: BTreeMap<Time, Boundary>,
    restorations: BTreeSet<Time>,
    pub project: Latest<PathBuf>,
    pub sessions: BTreeSet<(Time, String)>,
    pub attached: Latest<bool>,
}

impl Launches {
    pub fn mark(&mut self, at: Time, boundary: Boundary) {
        let known = self.boundaries.entry(at).or_insert(boundary);
        *known = boundary.max(*known);
    }

    pub fn is_live(&self) -> bool {
        matches!(self.boundaries.values().next_back(), Some(Boundary::Launch { .. }))
    }

    pub fn restore(&mut self, at: Time) {
        self.restorations.insert(at);
    }

    fn starts(&self) -> impl DoubleEndedIterator<Item = Time> {
        self.boundaries.iter().filter(|(_, boundary)| **boundary != Boundary::End).map(|(at, _)| *at)
    }

    pub fn last_started(&self) -> Option<Time> {
        self.starts().next_back()
    }

    pub fn launched(&self) -> Option<Time> {
        self.starts().rfind(|at| !self.restorations.contains(at)).or_else(|| self.starts().next())
    }

    /// When the launch that `agent` last worked in came to an end, if it has.
    pub fn outlived(&self, agent: &Agent) -> Option<Time> {
        let last_step = agent.last_worked();
        self.boundaries.range(last_step..).map(|(at, _)| *at).find(|at| *at > last_step)
    }

    /// When a switch was turned on, if it is on.
    pub fn on_since(&self, switch: Option<(Time, &bool)>) -> Option<Time> {
        let (at, is_on) = switch?;
        (*is_on && Some(at) >= self.launched() && self.is_live()).then_some(at)
    }
}

impl Team {
    pub fn is_live(&self) -> bool {
        self.launches.is_live()
    }

    pub fn teams_are_on(&self) -> bool {
        let launch = self.launches.boundaries.values().rfind(|boundary| **boundary != Boundary::End);
        launch == Some(&Boundary::Launch { teams: true })
    }

    /// When the run began. A resumed run began with its first launch.
    pub fn started(&self) -> Option<Time> {
        self.launches.boundaries.keys().next().copied()
    }

    /// When a lead was last started, by a launch or by a restoration.
    pub fn last_started(&self) -> Option<Time> {
        self.launches.last_started()
    }

    /// When the latest launch began. One that was cut off and restored is still the same launch.
    pub fn launched(&self) -> Option<Time> {
        self.launches.launched()
    }

    /// When it ended, unless it is still going.
    pub fn ended(&self) -> Option<Time> {
        self.launches.boundaries.last_key_value().filter(|(_, last)| **last == Boundary::End).map(|(at, _)| *at)
    }

    /// Whether the launch that was going on at that moment is over.
    pub fn has_ended_since(&self, at: Time) -> bool {
        self.launches.boundaries.range(at..).next().is_some()
    }

    pub fn project(&self) -> Option<&PathBuf> {
        self.launches.project.get()
    }

    pub fn session(&self) -> Option<&str> {
        self.launches.sessions.last().map(|(_, id)| id.as_str())
    }

    /// Whether a terminal shows the run.
    pub fn is_attached(&self) -> bool {
        let attached = self.launches.attached.timed();
        // A run that crew only watches doesn't say so.
        self.is_live() && (attached.is_none() || self.launches.on_since(attached).is_some())
    }

    /// Since when no terminal has shown the run.
    pub fn detached_since(&self) -> Option<Time> {
        let (at, is_attached) = self.launches.attached.timed()?;
        (!is_attached && Some(at) >= self.launched()).then_some(at)
    }
}
