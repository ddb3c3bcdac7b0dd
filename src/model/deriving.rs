//! Works out what follows from the facts, and no more of it than they have outdated.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::changes::CLOCK_SLACK;
use super::{AgentId, Evidence, Fact, Request, Settlement, Shared, Team, Time};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Outdated {
    pub order: bool,
    states: bool,
    /// Those who have only gone on with their work. That seldom changes anyone's state.
    workers: BTreeSet<AgentId>,
    totals: bool,
    evidence: Lack,
}

/// What the evidence doesn't take into account yet, the least first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Lack {
    #[default]
    Nothing,
    EditsBeingWeighed,
    /// Changes to the code. They bear on how far verdicts are trusted, and not on which requests and verdicts there are.
    Edits,
    Anything,
}

/// The evidence, as a copy of the team has weighed it.
#[derive(Debug)]
pub struct Weighed {
    before: Shared<Evidence>,
    after: Shared<Evidence>,
}

impl Team {
    /// Brings everything that is derived up to date. Call it after a batch of events, before reading.
    pub fn derive(&mut self) {
        self.derive_but_for_edits();
        if self.has_unweighed_edits() {
            self.outdated.evidence = Lack::Nothing;
            self.evidence = self.weigh_evidence().into();
        }
    }

    /// The same, except that verdicts and proofs may stay as they were before the latest edits.
    pub fn derive_but_for_edits(&mut self) {
        let outdated = std::mem::take(&mut self.outdated);
        if outdated.order {
            self.order_and_name();
        }
        if outdated.states || outdated.order || !outdated.workers.is_empty() {
            let known = std::mem::take(&mut self.queue);
            self.derive_queue();
            let askers =
                |queue: &[Arc<Request>]| -> Vec<_> { queue.iter().map(|open| (open.at, open.agent.clone())).collect() };
            let is_as_it_was =
                askers(&self.queue) == askers(&known) && outdated.workers.iter().all(|id| self.keeps_its_state(id));
            if outdated.states || outdated.order || !is_as_it_was {
                self.derive_states();
            }
        }
        if outdated.totals {
            self.usage.forget_old_responses();
            self.totals = self.usage.totals().into();
        }
        if outdated.evidence == Lack::Anything || outdated.order {
            self.evidence = self.weigh_evidence().into();
        } else {
            self.outdated.evidence = outdated.evidence;
        }
    }

    pub fn has_unweighed_edits(&self) -> bool {
        self.outdated.evidence != Lack::Nothing
    }

    /// What [`Self::derive_but_for_edits`] has left to do, for another thread. Its result is for [`Self::take_weighed`].
    pub fn hand_over_weighing(&mut self) -> Option<impl FnOnce() -> Weighed + use<>> {
        if self.outdated.evidence != Lack::Edits {
            return None;
        }
        self.outdated.evidence = Lack::EditsBeingWeighed;
        let team = self.clone();
        Some(move || Weighed { after: team.weigh_evidence().into(), before: team.evidence })
    }

    /// It is dropped if the team has weighed the evidence itself meanwhile.
    pub fn take_weighed(&mut self, Weighed { before, after }: Weighed) {
        if self.evidence.is_same(&before) {
            self.evidence = after;
            if self.outdated.evidence == Lack::EditsBeingWeighed {
                self.outdated.evidence = Lack::Nothing;
            }
        }
    }

    pub(super) fn note_what_is_outdated(&mut self, at: Time, fact: &Fact) {
        match fact {
            Fact::Called { agent, .. }
            | Fact::Returned { agent, .. }
            | Fact::Said { agent, .. }
            | Fact::Printed { agent, .. }
            | Fact::Responded { agent, .. }
            | Fact::Metered { agent, .. } => {
                self.outdated.workers.insert(agent.clone());
            }
            Fact::Edited { .. } | Fact::Changed { .. } => self.latest_edit = self.latest_edit.max(at),
            Fact::Omitted { .. } | Fact::Ledger { .. } => {}
            _ => self.outdated.states = true,
        }
        if matches!(
            fact,
            Fact::Reported { .. } | Fact::Filed { .. } | Fact::Document { .. } | Fact::Picture { .. } | Fact::Proof(_)
        ) {
            self.latest_source = self.latest_source.max(at);
        }
        self.outdated.order |= matches!(fact, Fact::Profile { .. } | Fact::Requested { .. });
        self.outdated.totals |= matches!(
            fact,
            Fact::Responded { .. } | Fact::Metered { .. } | Fact::Ledger { .. } | Fact::Statement { .. }
        );
        self.outdated.evidence = self.outdated.evidence.max(self.lack_after(at, fact));
    }

    /// Most facts of a busy team leave the evidence alone.
    fn lack_after(&self, at: Time, fact: &Fact) -> Lack {
        // What an agent does bears only on the reports, files and changes that come after it.
        let of_doing = |began: Time| {
            if began <= self.latest_source + CLOCK_SLACK {
                Lack::Anything
            } else if began <= self.latest_edit + CLOCK_SLACK {
                Lack::Edits
            } else {
                Lack::Nothing
            }
        };
        match fact {
            Fact::Reported { .. }
            | Fact::Requested { .. }
            | Fact::Document { .. }
            | Fact::Picture { .. }
            | Fact::Filed { .. }
            | Fact::Proof(_) => Lack::Anything,
            Fact::Said { agent, .. } | Fact::Prompted { agent, .. } | Fact::Turn { agent, .. }
                if self.sources.has_reported(agent) =>
            {
                Lack::Anything
            }
            _ if self.sources.is_empty() => Lack::Nothing,
            // Who wrote a report's file decides whose verdict it is.
            Fact::Edited { path, .. } if self.sources.is_document(path) => Lack::Anything,
            Fact::Changed { root, path, .. } if self.sources.is_document(&root.join(path)) => Lack::Anything,
            Fact::Edited { .. } | Fact::Changed { .. } | Fact::Omitted { .. } => Lack::Edits,
            Fact::Settled { settlement: Settlement::User(_), .. }
            | Fact::Committed { .. }
            | Fact::Launched { .. }
            | Fact::Ended
            | Fact::EventsLost
            | Fact::ReportFlagged { .. }
            | Fact::Profile { .. }
            | Fact::Baseline { .. }
            | Fact::LostSight { .. } => Lack::Anything,
            Fact::Called { call, .. } if call.command().is_some() => of_doing(at),
            Fact::Returned { agent, id, .. } => {
                of_doing(self.agent(agent).and_then(|agent| agent.activity.began(id)).unwrap_or(at))
            }
            Fact::Prompted { .. } | Fact::Turn { .. } => of_doing(at),
            Fact::Task { .. } if self.sources.has_documents() => Lack::Anything,
            _ => Lack::Nothing,
        }
    }
}
