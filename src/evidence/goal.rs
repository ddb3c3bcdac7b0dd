//! One thing that the user asked the team for, with its briefs and its verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Flag, SPRINT, SPRINT_QA, Verdict, proved_as};
use crate::formats::board::BoardRow;
use crate::formats::brief::Brief;
use crate::formats::consensus::Consensus;
use crate::formats::layout::{is_prose, is_test};
use crate::formats::report::{Claim, Outcome};
use crate::formats::review::Review;
use crate::formats::sprint::{PhaseStatus, SprintPlan, SprintState};
use crate::model::Time;

/// The screen and `--request` call it a request. In the code, that is what waits in the queue.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Goal {
    /// Counts from 1.
    pub number: usize,
    pub began: Time,
    /// A goal with no command may have had some work before its first brief.
    pub(super) work_began: Time,
    /// The user's words, if a workflow's command began it.
    pub text: Option<String>,
    pub plan: Option<Arc<str>>,
    pub briefs: BTreeMap<String, Arc<Brief>>,
    /// The briefs that were deleted before anyone judged them. They owe no verdict, and still can't be completed.
    pub withdrawn: BTreeMap<String, Arc<Brief>>,
    /// The tasks that the lead owns, and since when.
    pub(super) leads_own: BTreeMap<String, Time>,
    pub board: Vec<BoardRow>,
    pub sprint: Option<Sprint>,
    pub pictures: Vec<Picture>,
    /// Oldest first.
    pub verdicts: Vec<Verdict>,
    /// Where each subject's verdicts are among them.
    pub(super) places: BTreeMap<String, Vec<usize>>,
    /// The subjects with verdicts and no list of files.
    pub(super) covering_all: BTreeSet<String>,
    pub(super) last_pass: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sprint {
    pub folder: PathBuf,
    /// It has a `think.md`.
    pub has_thoughts: bool,
    pub state: Option<Arc<SprintState>>,
    pub plan: Option<Arc<SprintPlan>>,
    /// What judges have filed that the lead has not yet saved as reviews, by their names.
    pub filed_reviews: BTreeMap<String, Arc<Claim>>,
    pub reviews: BTreeMap<String, Arc<Review>>,
    /// When it was last written, and what it says.
    pub consensus: Option<(Time, Arc<Consensus>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Picture {
    pub at: Time,
    pub task: String,
    pub before: bool,
    pub copy: PathBuf,
    pub digest: Option<String>,
}

/// Why a subject is not done.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shortfall<'a> {
    NoVerdict,
    InProgress,
    EndsIn(Outcome),
    /// The first of a pass's [flags](Verdict::flags).
    Flagged(Flag<'a>),
}

impl Sprint {
    pub fn is_escalated(&self) -> bool {
        self.consensus.as_ref().is_some_and(|(_, consensus)| consensus.outcome == Outcome::Fail)
    }

    /// The phases as they really stand: `state.md` calls verify done even when the sprint was escalated.
    pub fn phases(&self) -> Vec<(&str, PhaseStatus)> {
        let listed = self.state.iter().flat_map(|state| &state.phases);
        let is_held_up = |name: &str| self.is_escalated() && name.eq_ignore_ascii_case("verify");
        listed
            .map(|phase| {
                (phase.name.as_str(), if is_held_up(&phase.name) { PhaseStatus::Blocked } else { phase.status })
            })
            .collect()
    }

    /// The phase that it is in, or what became of it.
    pub fn progress(&self) -> String {
        let phases = self.phases();
        let is_over = |status: &PhaseStatus| matches!(status, PhaseStatus::Done | PhaseStatus::Skipped);
        match phases.iter().position(|(_, status)| !is_over(status)) {
            _ if self.is_escalated() => "sprint escalated".into(),
            Some(current) => {
                format!("sprint: {}, phase {} of {}", phases[current].0.to_lowercase(), current + 1, phases.len())
            }
            None if phases.is_empty() => "sprint".into(),
            None => "sprint done".into(),
        }
    }
}

impl Goal {
    pub(super) fn add(&mut self, verdict: Verdict) {
        self.places.entry(verdict.subject.clone()).or_default().push(self.verdicts.len());
        if self.briefs.get(&verdict.subject).is_none_or(|brief| brief.files.is_empty()) {
            self.covering_all.insert(verdict.subject.clone());
        }
        self.verdicts.push(verdict);
    }

    pub(super) fn find_last_pass(&mut self) {
        let latest = self.places.values().filter_map(|places| places.last().copied());
        let passes = latest.filter(|&place| self.verdicts[place].outcome() == Outcome::Pass);
        self.last_pass = passes.max_by_key(|&place| self.verdicts[place].check_began());
    }

    /// Of the subjects that end in a pass, the one that was checked last. It answers for the code that is no task's.
    pub(super) fn last_pass(&self) -> Option<&Verdict> {
        self.verdicts.get(self.last_pass?)
    }

    pub(super) fn places_of(&self, subject: &str) -> &[usize] {
        self.places.get(subject).map_or(&[], Vec::as_slice)
    }

    pub fn history(&self, subject: &str) -> impl DoubleEndedIterator<Item = &Verdict> + use<'_> {
        self.places_of(subject).iter().map(|&place| &self.verdicts[place])
    }

    pub fn failures(&self, subject: &str) -> impl Iterator<Item = &Verdict> + use<'_> {
        self.history(subject).filter(|verdict| verdict.outcome() == Outcome::Fail)
    }

    pub fn latest(&self, subject: &str) -> Option<&Verdict> {
        self.history(subject).next_back()
    }

    pub(super) fn has_subjects(&self) -> bool {
        !self.briefs.is_empty() || !self.verdicts.is_empty() || self.sprint.is_some()
    }

    /// Its sprint, every briefed task and every other subject of a verdict, `T2` before `T10`.
    pub fn subjects(&self) -> Vec<&str> {
        let named = self.briefs.keys().chain(self.places.keys()).map(String::as_str);
        let subjects: BTreeSet<_> =
            named.chain(self.sprint.as_ref().map(|_| SPRINT)).map(|id| (id.len(), id)).collect();
        subjects.into_iter().map(|(_, id)| id).collect()
    }

    pub fn latest_of_each(&self) -> impl Iterator<Item = &Verdict> {
        let mut latest: Vec<&Verdict> = self.places.keys().filter_map(|subject| self.latest(subject)).collect();
        latest.sort_by_key(|verdict| verdict.subject.len());
        latest.into_iter()
    }

    fn sprint_plan(&self) -> Option<&SprintPlan> {
        self.sprint.as_ref()?.plan.as_deref()
    }

    /// The commands that a subject's brief, or the sprint's plan, says check it.
    pub fn commands_for(&self, subject: &str) -> &[String] {
        let planned = self.sprint_plan().filter(|_| proved_as(subject) == SPRINT_QA).map(|plan| &plan.run);
        self.briefs.get(subject).map(|brief| &brief.run).or(planned).map_or(&[], Vec::as_slice)
    }

    pub fn is_refactoring(&self, subject: &str) -> bool {
        let planned = self.sprint_plan().map(|plan| plan.is_refactoring);
        self.briefs.get(subject).map(|brief| brief.is_refactoring).or(planned).unwrap_or(false)
    }

    /// Whether a subject's brief or plan asks for more than prose and tests. One that lists no files is taken to.
    pub fn is_to_change_code(&self, subject: &str) -> bool {
        let files = self.briefs.get(subject).map(|brief| &brief.files).or(self.sprint_plan().map(|plan| &plan.files));
        let is_code = |entry: &String| {
            let folder = entry.trim_end_matches(['*', '/']);
            let is_documents = matches!(folder, "doc" | "docs") || is_prose(entry) && entry.contains('.');
            !(is_documents || is_test(entry) || is_test(&format!("{folder}/")))
        };
        files.is_some_and(|files| files.is_empty() || files.iter().any(is_code))
    }

    /// The rules, `--check` and the views all go by this.
    pub fn shortfall(&self, subject: &str) -> Option<Shortfall<'_>> {
        match self.latest(subject) {
            None => Some(Shortfall::NoVerdict),
            Some(verdict) if verdict.is_in_progress() => Some(Shortfall::InProgress),
            Some(verdict) if verdict.outcome() != Outcome::Pass => Some(Shortfall::EndsIn(verdict.outcome())),
            Some(verdict) => verdict.flags().next().map(Shortfall::Flagged),
        }
    }
}
