//! One goal's verdicts, each counted once however many places repeat it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::SPRINT;
use super::timeline::last_prompted;
use crate::formats::brief::task_id;
use crate::formats::report::{Claim, Origin, Outcome};
use crate::model::{Agent, Time};

/// How many of a subject's verdicts a copy is compared with.
const RECENT: usize = 16;

/// One place where a verdict is told: a reply, a message or a file.
pub struct VerdictSource<'a> {
    pub at: Time,
    pub subject: String,
    pub by: Option<&'a Agent>,
    pub file: Option<&'a Path>,
    pub claim: Arc<Claim>,
    /// The agent whose reply this is, if the lead saved as a pass what was none.
    pub was_no_pass_by: Option<&'a Agent>,
}

/// A verdict, as first told.
pub struct Counted<'a> {
    pub told: VerdictSource<'a>,
    pub round: usize,
    /// Its place among the verdicts of all subjects.
    order: usize,
}

#[derive(Default)]
pub struct Histories<'a> {
    by_subject: BTreeMap<String, Vec<Counted<'a>>>,
    counted: usize,
}

impl<'a> Histories<'a> {
    pub fn latest(&self, subject: &str) -> Option<&VerdictSource<'a>> {
        self.history(subject).last().map(|counted| &counted.told)
    }

    pub fn latest_of_each(&self) -> impl Iterator<Item = &VerdictSource<'a>> {
        self.by_subject.values().filter_map(|history| Some(&history.last()?.told))
    }

    /// Adds a verdict, unless it only repeats a known one.
    pub fn count(&mut self, telling: VerdictSource<'a>) {
        if let Some(position) = self.position_of_original(&telling) {
            return self.merge_into(&telling.subject.clone(), position, telling);
        }
        let Some(other_subject) = self.subject_of_twin(&telling) else { return self.push(telling) };
        if is_task(&telling.subject) {
            // The task's id says more than a file's name or an agent's description.
            let Some(mut twin) = self.by_subject.remove(&other_subject).and_then(|mut history| history.pop()) else {
                return;
            };
            twin.told.subject.clone_from(&telling.subject);
            twin.told.absorb(telling);
            self.push(twin.told);
        } else {
            self.merge_into(&other_subject, self.history(&other_subject).len() - 1, telling);
        }
    }

    /// A sprint has one verdict for each round, however often the lead corrects the table.
    pub fn conclude_sprint(&mut self, round: usize, mut told: VerdictSource<'a>) {
        let history = self.by_subject.entry(SPRINT.into()).or_default();
        // Adding a note to the file is no new check, so it can't make a stale approval fresh.
        if let Some(known) = history.last().filter(|known| known.round == round && known.told.agrees_with(&told)) {
            told.at = known.told.at;
        }
        history.retain(|known| known.round < round);
        self.counted += 1;
        history.push(Counted { told, round, order: self.counted });
    }

    /// Oldest first.
    pub fn into_counted(self) -> Vec<Counted<'a>> {
        let mut counted: Vec<_> = self.by_subject.into_values().flatten().collect();
        counted.sort_by_key(|counted| counted.order);
        counted
    }

    fn history(&self, subject: &str) -> &[Counted<'a>] {
        self.by_subject.get(subject).map_or(&[], Vec::as_slice)
    }

    fn push(&mut self, told: VerdictSource<'a>) {
        let history = self.by_subject.entry(told.subject.clone()).or_default();
        // A verdict that can't be read uses up no round.
        let round =
            history.last().map_or(1, |last| last.round + usize::from(last.told.claim.outcome != Outcome::Unknown));
        self.counted += 1;
        history.push(Counted { told, round, order: self.counted });
    }

    fn merge_into(&mut self, subject: &str, position: usize, telling: VerdictSource<'a>) {
        if let Some(known) = self.by_subject.get_mut(subject).and_then(|history| history.get_mut(position)) {
            known.told.absorb(telling);
        }
    }

    /// Where in its subject's history the verdict is that `telling` tells again.
    fn position_of_original(&self, telling: &VerdictSource) -> Option<usize> {
        let history = self.history(&telling.subject);
        let own = history.iter().rposition(|known| known.told.has_author_of(telling));
        let own = own.filter(|&own| telling.is_repeat_of(&history[own].told));
        // Once the subject has a newer verdict, only the very words of an older one show a copy of it.
        let newest = history.len().checked_sub(1);
        let is_original = |&(position, known): &(usize, &Counted)| {
            telling.passes_on(&known.told) && (Some(position) == newest || telling.has_words_of(&known.told))
        };
        let passed_on =
            || history.iter().enumerate().rev().take(RECENT).find(is_original).map(|(position, _)| position);
        own.or_else(passed_on)
    }

    /// The other subject under which the same verdict is known, as when a checker writes `Verdict: PASS` to a file
    /// and replies `T1: PASS`. The subject that gives way must have no other verdict, which would be left as its last.
    fn subject_of_twin(&self, telling: &VerdictSource) -> Option<String> {
        let names_task = is_task(&telling.subject);
        let is_twin = |known: &&VerdictSource| {
            known.file.is_some() != telling.file.is_some()
                && known.agrees_with(telling)
                && known.subject != telling.subject
                && known.subject != SPRINT
                && (telling.is_repeat_of(known) || telling.passes_on(known) && telling.has_words_of(known))
        };
        let can_merge = |known: &&VerdictSource| match names_task {
            true => !is_task(&known.subject) && self.history(&known.subject).len() == 1,
            false => self.history(&telling.subject).is_empty(),
        };
        self.latest_of_each().filter(is_twin).find(can_merge).map(|known| known.subject.clone())
    }
}

impl<'a> VerdictSource<'a> {
    pub fn new(at: Time, subject: String, by: Option<&'a Agent>, claim: &Arc<Claim>) -> Self {
        Self { at, subject, by, file: None, claim: claim.clone(), was_no_pass_by: None }
    }

    fn agrees_with(&self, other: &VerdictSource) -> bool {
        self.claim.outcome == other.claim.outcome
    }

    fn has_author_of(&self, other: &VerdictSource) -> bool {
        self.by.zip(other.by).is_some_and(|(one, other)| one.id == other.id)
    }

    fn has_words_of(&self, other: &VerdictSource) -> bool {
        self.claim.text.trim() == other.claim.text.trim()
    }

    /// Whether its author only says it again, having been given nothing new to do.
    fn is_repeat_of(&self, known: &VerdictSource) -> bool {
        self.has_author_of(known)
            && self.agrees_with(known)
            && self.by.is_some_and(|by| last_prompted(by, self.at) <= Some(known.at))
    }

    /// Whether it is someone else's copy.
    fn passes_on(&self, known: &VerdictSource) -> bool {
        let Some(author) = known.by.filter(|_| self.agrees_with(known) && !self.has_author_of(known)) else {
            return false;
        };
        match self.by.filter(|by| !by.id.is_lead()) {
            // The lead saves a checker's reply as the report file.
            None => self.file.is_some() && known.file.is_none(),
            Some(by) if author.parent() == Some(&by.id) => true,
            Some(by) => {
                let mut commands = by.activity.commands();
                by.arrived < known.at
                    && self.has_words_of(known)
                    && !commands.any(|(began, ..)| (known.at..=self.at).contains(&began))
            }
        }
    }

    /// Of an author's own tellings, keeps one that admits to trouble, or else the fullest. Someone else's copy never
    /// replaces the original.
    fn absorb(&mut self, repeat: VerdictSource<'a>) {
        let worth = |claim: &Claim| {
            let admits_trouble =
                claim.outcome == Outcome::Pass && (claim.unmet().is_some() || claim.contradiction.is_some());
            (
                admits_trouble,
                claim.origin == Origin::Filed,
                claim.criteria.len() + claim.failures.len() + claim.checks.len(),
            )
        };
        self.file = self.file.or(repeat.file);
        self.was_no_pass_by = self.was_no_pass_by.or(repeat.was_no_pass_by);
        if self.has_author_of(&repeat) && worth(&repeat.claim) >= worth(&self.claim) {
            self.claim = repeat.claim;
        }
    }
}

fn is_task(subject: &str) -> bool {
    task_id(subject).as_deref() == Some(subject)
}
