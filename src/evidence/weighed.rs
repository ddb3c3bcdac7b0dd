//! A team together with its evidence. An edit has only the verdicts weighed again that cover its file.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use super::code::CodeFile;
use super::freshness::{Freshness, Uncovered, name_uncovered};
use super::proofs::ProofRecord;
use super::sources::VerdictSources;
use super::work::Shares;
use super::worth::Worth;
use super::{BlindSpot, Evidence, Judgement, Stale, Unseen, goal_walk};
use crate::model::{CLOCK_SLACK, Event, Fact, Settlement, Shared, Team, Time};

/// It reads as the [`Team`] that it holds, and takes events as that does.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WeighedTeam {
    team: Team,
    pub(super) sources: Shared<VerdictSources>,
    weighing: Weighing,
    unweighed: Unweighed,
    /// When a file last changed whose author follows only from the commands that were running.
    latest_unattributed: Time,
    /// Taking in an event has panicked, and it may have been a verdict.
    has_dropped_an_event: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Weighing {
    evidence: Shared<Evidence>,
    /// `None` while no change can bear on anything.
    shares: Option<Shares>,
    uncovered: Uncovered,
    /// The digest of the project's code, if a proof was made on it.
    proved_tree: Option<String>,
}

/// What the evidence doesn't take into account yet.
#[derive(Debug, Clone, Default, PartialEq)]
struct Unweighed {
    anything: bool,
    /// These changed after every verdict, so they bear only on which verdicts and proofs are still current.
    files: BTreeSet<PathBuf>,
}

/// Where a verdict is: its goal's place and its own.
type VerdictPlace = (usize, usize);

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
        let applied = catch_unwind(AssertUnwindSafe(|| {
            self.note_what_is_unweighed(event.at, &event.fact);
            self.team.apply(event);
            if VerdictSources::takes(&event.fact) {
                self.sources.take(event, self.team.prompts.workflow_commands());
            }
        }));
        if let Err(panic) = applied {
            (self.has_dropped_an_event, self.unweighed.anything) = (true, true);
            resume_unwind(panic);
        }
    }

    /// Brings all that is derived up to date. Call it after a batch of events, before reading.
    pub fn derive(&mut self) {
        self.distrusting_on_panic(|this| {
            this.unweighed.anything |= this.team.has_new_arrivals();
            this.team.derive();
            let Unweighed { anything, files } = std::mem::take(&mut this.unweighed);
            if anything {
                this.weighing = this.weigh();
            } else if !files.is_empty() {
                this.weigh_changes_to(&files);
            }
        });
    }

    pub fn evidence(&self) -> &Evidence {
        &self.weighing.evidence
    }

    /// When a file last changed that a check can depend on, if a proof may be owed.
    pub fn last_change_of_code(&self) -> Option<Time> {
        self.weighing.shares.as_ref()?.code.last_change
    }

    pub(super) fn shares(&self) -> Cow<'_, Shares> {
        self.weighing.shares.as_ref().map_or_else(|| Cow::Owned(Shares::of(self, self.evidence())), Cow::Borrowed)
    }

    /// The panic goes on to the caller, but no pass is left standing on what was known before it.
    pub(super) fn distrusting_on_panic(&mut self, work: impl FnOnce(&mut Self)) {
        let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(self))) else { return };
        let evidence: &mut Evidence = &mut self.weighing.evidence;
        for verdict in evidence.goals.iter_mut().flat_map(|goal| &mut goal.verdicts) {
            (verdict.blind_spot, verdict.fresh) = (Some(BlindSpot::Bug), Judgement::Unknown(Unseen::MissedChange));
        }
        (evidence.owed, evidence.next_owed) = Default::default();
        self.unweighed.anything = true;
        resume_unwind(panic);
    }

    fn weigh(&self) -> Weighing {
        let (mut evidence, told) = goal_walk::divide(self);
        if evidence.goals.is_empty() && evidence.named_check().is_none() && self.sources.proofs.is_empty() {
            return Weighing { evidence: evidence.into(), ..Weighing::default() };
        }
        let shares = Shares::of(self, &evidence);
        let (project_check, blind_spot) = (evidence.project_check().map(str::to_owned), self.blind_spot());
        let mut worth = Worth::new(self, &shares, project_check.as_deref());
        for (goal, told) in evidence.goals.iter_mut().zip(told) {
            for counted in told {
                goal.add(super::Verdict { blind_spot: blind_spot.clone(), ..worth.judge(goal, counted) });
            }
            goal.find_last_pass();
        }
        evidence.out_of_rounds = evidence.find_out_of_rounds();
        let proved_tree = self.proved_tree(&shares);
        ProofRecord::new(self, &shares.code, proved_tree.as_deref()).attach(&mut evidence);

        let freshness = Freshness { team: self, evidence: &evidence, shares: &shares };
        let uncovered = shares.code.by_name.keys().filter(|name| freshness.is_uncovered(name)).cloned().collect();
        let all = evidence
            .goals
            .iter()
            .enumerate()
            .flat_map(|(goal, own)| (0..own.verdicts.len()).map(move |nth| (goal, nth)));
        for ((goal, nth), fresh) in news_of_freshness(&freshness, &uncovered, all) {
            evidence.goals[goal].verdicts[nth].fresh = fresh;
        }
        Weighing { evidence: evidence.into(), shares: Some(shares), uncovered, proved_tree }
    }

    /// A viewer shares the evidence, so it is written only where something is new.
    fn weigh_changes_to(&mut self, paths: &BTreeSet<PathBuf>) {
        let Weighing { evidence, shares: Some(shares), .. } = &mut self.weighing else { return };
        let mut files: Vec<Arc<CodeFile>> = Vec::new();
        for path in paths {
            let known = shares.code.by_name.len();
            let Some(file) = shares.code.update(&self.team, path) else { continue };
            shares.update(&self.team, evidence, &file, shares.code.by_name.len() > known);
            files.push(file);
        }
        if files.iter().any(|file| file.is_provable()) {
            self.weigh_proofs_after(&files);
        }

        let (evidence, shares, mut uncovered) = (self.evidence(), self.shares(), self.weighing.uncovered.clone());
        let freshness = Freshness { team: self, evidence, shares: &shares };
        let mut affected = BTreeSet::new();
        for CodeFile { name, .. } in files.iter().map(AsRef::as_ref) {
            for (goal, subject) in freshness.covering(name) {
                affected.extend(goal.places_of(subject).iter().map(|&nth| (goal.number - 1, nth)));
            }
            _ = if freshness.is_uncovered(name) { uncovered.insert(name.clone()) } else { uncovered.remove(name) };
        }
        if let Some(goal) = evidence.current()
            && name_uncovered(&uncovered) != name_uncovered(&self.weighing.uncovered)
        {
            affected.extend((0..goal.verdicts.len()).map(|nth| (goal.number - 1, nth)));
        }
        let news = news_of_freshness(&freshness, &uncovered, affected);
        drop(shares);
        for ((goal, nth), fresh) in news {
            self.weighing.evidence.goals[goal].verdicts[nth].fresh = fresh;
        }
        self.weighing.uncovered = uncovered;
    }

    fn weigh_proofs_after(&mut self, changed: &[Arc<CodeFile>]) {
        // No proof was made on content that is newer than all of them, and that spares a digest of every file.
        let is_new = |file: &Arc<CodeFile>| {
            let first_held = file.history(self).net_change().map(|(at, _)| at);
            file.is_provable() && first_held.is_some_and(|at| at > self.sources.latest + CLOCK_SLACK)
        };
        let proved_tree = if changed.iter().any(is_new) { None } else { self.proved_tree(&self.shares()) };
        // With no subject yet, any change may be the lead's own work.
        if proved_tree != self.weighing.proved_tree
            || !self.evidence().current().is_some_and(|goal| goal.has_subjects())
        {
            let mut evidence = self.evidence().clone();
            ProofRecord::new(self, &self.shares().code, proved_tree.as_deref()).attach(&mut evidence);
            (self.weighing.evidence, self.weighing.proved_tree) = (evidence.into(), proved_tree);
        }
    }

    fn proved_tree(&self, shares: &Shares) -> Option<String> {
        let proofs = &self.sources.proofs;
        let tree = (!proofs.is_empty()).then(|| shares.code.digest(self))?;
        proofs.values().any(|run| run.tree == tree).then_some(tree)
    }

    fn blind_spot(&self) -> Option<BlindSpot> {
        if self.has_dropped_an_event {
            return Some(BlindSpot::Bug);
        }
        let lost_sight =
            |(root, fault): (&std::path::Path, &str)| BlindSpot::LostSight { root: root.into(), fault: fault.into() };
        self.has_lost_events().then_some(BlindSpot::LostEvents).or(self.changes.faults().next().map(lost_sight))
    }

    /// Most facts of a busy team leave the evidence alone.
    fn note_what_is_unweighed(&mut self, at: Time, fact: &Fact) {
        if let Fact::Changed { change, .. } = fact
            && change.cause.is_none()
        {
            self.latest_unattributed = self.latest_unattributed.max(at);
        }
        self.unweighed.anything |= VerdictSources::takes(fact);
        if self.unweighed.anything {
            return;
        }
        // What is done bears on a verdict, or on who made a change, only if it came before that.
        let horizon = self.sources.latest.max(self.latest_unattributed) + CLOCK_SLACK;
        let agent = |id| self.team.agent(id);
        self.unweighed.anything = match fact {
            Fact::Edited { path, .. } => at <= horizon || self.note_change(path.clone(), None),
            Fact::Changed { root, path, .. } => at <= horizon || self.note_change(root.join(path), Some(at)),
            // Its last words of a turn may take a pass back.
            Fact::Said { agent: id, .. } | Fact::Prompted { agent: id, .. } | Fact::Turn { agent: id, .. } => {
                at <= horizon || agent(id).is_some_and(|agent| agent.has_reported)
            }
            Fact::Called { agent: id, .. } => {
                at <= horizon || agent(id).is_some_and(|agent| agent.has_reported && !agent.is_in_turn())
            }
            Fact::Returned { agent: id, id: call, .. } => {
                agent(id).and_then(|agent| agent.activity.began(call)).unwrap_or(at) <= horizon
            }
            Fact::Task { .. } => !self.sources.documents.is_empty(),
            Fact::Settled { settlement: Settlement::User(_), .. }
            | Fact::Omitted { .. }
            | Fact::Launched { .. }
            | Fact::Ended
            | Fact::EventsLost
            | Fact::Baseline { .. }
            | Fact::LostSight { .. } => true,
            _ => false,
        };
    }

    /// Says whether the change bears on more than freshness: who wrote a report's file decides whose verdict it is, a
    /// file that was left out may be taken in again, and a change that is told again may have another cause.
    fn note_change(&mut self, path: PathBuf, on_disk_at: Option<Time>) -> bool {
        let rewrites_history = self.team.changes.file(&path).is_some_and(|history| {
            history.omission().is_some() || on_disk_at.is_some_and(|at| Some(at) <= history.last_change())
        });
        let bears_on_more = rewrites_history || self.sources.is_document(&path);
        self.unweighed.files.insert(path);
        bears_on_more
    }
}

/// The freshness of each of these verdicts for which it is not what it was.
fn news_of_freshness(
    freshness: &Freshness,
    uncovered: &Uncovered,
    places: impl IntoIterator<Item = VerdictPlace>,
) -> Vec<(VerdictPlace, Judgement<Stale>)> {
    let news = |(goal, nth): VerdictPlace| {
        let verdict = &freshness.evidence.goals[goal].verdicts[nth];
        Some(((goal, nth), freshness.judge(verdict, uncovered))).filter(|(_, fresh)| *fresh != verdict.fresh)
    };
    places.into_iter().filter_map(news).collect()
}
