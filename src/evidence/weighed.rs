//! A team together with its evidence, which is weighed again only when a fact bears on it.

use std::ops::Deref;

use super::sources::VerdictSources;
use super::{Evidence, Picture};
use crate::model::{CLOCK_SLACK, Event, Fact, Settlement, Shared, Team, Time};

/// It reads as the [`Team`] that it holds, and takes events as that does.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WeighedTeam {
    team: Team,
    pub(super) sources: Shared<VerdictSources>,
    evidence: Shared<Evidence>,
    /// When the latest report, workflow file, proof or edit came.
    latest_source: Time,
    is_outdated: bool,
}

impl Deref for WeighedTeam {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

/// For a team of which only the counts were read, so that it has no evidence.
impl From<Team> for WeighedTeam {
    fn from(team: Team) -> Self {
        Self { team, ..Self::default() }
    }
}

impl FromIterator<Event> for WeighedTeam {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut team = Self::default();
        events.into_iter().for_each(|event| team.apply(&event));
        team.derive();
        team
    }
}

impl WeighedTeam {
    pub fn apply(&mut self, event: &Event) {
        let (at, fact) = (event.at, &event.fact);
        self.is_outdated |= self.bears_on_evidence(at, fact);
        self.team.apply(event);
        match fact {
            Fact::ReportFlagged { agent, reason } => self.sources.flag(at, agent, reason),
            Fact::Reported { agent, text } => self.sources.report(at, agent, text),
            Fact::Requested { text } => self.sources.request(at, text),
            Fact::Document { path, text } => self.sources.document(at, path, text.as_deref()),
            Fact::Picture { task, before, copy, digest } => {
                let (task, copy, digest) = (task.clone(), copy.clone(), digest.clone());
                self.sources.picture(Picture { at, task, before: *before, copy, digest });
            }
            Fact::Filed { agent, filing } => self.sources.file(at, agent, filing),
            Fact::Proof(run) => self.sources.proof(run),
            Fact::Committed { taken, left_out } => self.sources.committed(at, taken, left_out),
            Fact::Edited { .. } | Fact::Changed { .. } => {}
            _ => return,
        }
        self.latest_source = self.latest_source.max(at);
    }

    /// Brings all that is derived up to date. Call it after a batch of events, before reading.
    pub fn derive(&mut self) {
        self.team.derive();
        if self.is_outdated {
            self.evidence = self.weigh_evidence().into();
            self.is_outdated = false;
        }
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    fn bears_on_evidence(&self, at: Time, fact: &Fact) -> bool {
        // What an agent does bears only on the reports, files and changes that come after it.
        let is_before_a_source = |began: Time| began <= self.latest_source + CLOCK_SLACK;
        match fact {
            Fact::Reported { .. }
            | Fact::Requested { .. }
            | Fact::Document { .. }
            | Fact::Picture { .. }
            | Fact::Filed { .. }
            | Fact::Proof(_) => true,
            _ if self.sources.is_empty() => false,
            Fact::Said { agent, .. } | Fact::Prompted { agent, .. } | Fact::Turn { agent, .. }
                if self.sources.has_reported(agent) =>
            {
                true
            }
            Fact::Edited { .. }
            | Fact::Changed { .. }
            | Fact::Omitted { .. }
            | Fact::Settled { settlement: Settlement::User(_), .. }
            | Fact::Committed { .. }
            | Fact::Launched { .. }
            | Fact::Ended
            | Fact::EventsLost
            | Fact::ReportFlagged { .. }
            | Fact::Profile { .. }
            | Fact::Baseline { .. }
            | Fact::LostSight { .. } => true,
            Fact::Called { call, .. } if call.command().is_some() => is_before_a_source(at),
            Fact::Returned { agent, id, .. } => {
                is_before_a_source(self.agent(agent).and_then(|agent| agent.activity.began(id)).unwrap_or(at))
            }
            Fact::Prompted { .. } | Fact::Turn { .. } => is_before_a_source(at),
            Fact::Task { .. } => self.sources.has_documents(),
            _ => false,
        }
    }
}
