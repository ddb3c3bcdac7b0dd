//! Keeps the journal of a live run, and brings back the run that it resumes.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::thread;

use anyhow::{Result, anyhow};
use chrono::{TimeDelta, Utc};
use tokio::sync::oneshot;

use super::{Update, Updates};
use crate::base::log::OrLog;
use crate::model::{Activity, AgentId, Event, Fact, Team, Time, Turn};
use crate::policy::supervisor::InFlight;
use crate::run::journal::{Health, JournalFile, JournalWriter, Run, Store};
use crate::run::setup::Setup;
use crate::worktree::cut_off::{LaterChanges, changes_after_end};

const BATCH: usize = 1_000;
const JOURNAL: &str = "The journal";

/// Begins a run in `store`, and removes those there that the settings say not to keep.
pub fn begin_journal(setup: &Setup, store: Store, launched: Time) -> Result<JournalFile> {
    let settings = &setup.config.runs;
    let created = store.create(&setup.project, launched, settings.keep);
    let longest_kept = (settings.max_age_days > 0).then(|| TimeDelta::days(settings.max_age_days.into()));
    thread::spawn(move || store.tidy(longest_kept));
    created
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub run: Option<Run>,
    writer: Option<JournalWriter>,
    is_temporary: bool,
    was_attached: bool,
    /// Whether the journal has anything that someone might come back for.
    is_eventful: bool,
    launched: Time,
    sessions: HashSet<String>,
    /// A resumed session's past comes twice: from its journal, as these hashes have it, and from its transcripts.
    past: HashSet<u64>,
    /// How many earlier runs are being looked for or read, and the past events that wait until that is done.
    searches: usize,
    unsure: Vec<Event>,
    hasher: RandomState,
}

impl Record {
    /// For a run that is only read.
    pub fn of(run: Run) -> Self {
        Self { run: Some(run), ..Self::default() }
    }

    pub fn write(&mut self, mut events: Vec<Event>) {
        let Some(writer) = &self.writer else { return };
        if self.searches > 0 {
            self.unsure.extend(events.extract_if(.., |event| event.at < self.launched));
        }
        if !self.past.is_empty() {
            events.retain(|event| event.at >= self.launched || !self.past.contains(&hash_of(&self.hasher, event)));
        }
        for event in &events {
            self.was_attached |= event.at >= self.launched && event.fact == Fact::Attached { attached: true };
            self.is_eventful |= is_worth_keeping(&event.fact);
        }
        writer.write(events);
    }

    /// These are in the journal of the run that this one resumes.
    pub fn take_as_written(&mut self, events: &[Event]) {
        self.past.extend(events.iter().map(|event| hash_of(&self.hasher, event)));
    }

    pub fn past_is_known(&mut self) {
        self.searches = self.searches.saturating_sub(1);
        let unsure = std::mem::take(&mut self.unsure);
        self.write(unsure);
    }

    /// Says whether every event was written.
    pub fn close(&mut self) -> bool {
        self.searches = 0;
        self.past_is_known();
        let is_complete = self.writer.take().is_none_or(|mut writer| writer.close());
        // A run that began detached has printed its id, so it stays to answer for itself.
        let is_empty = self.was_attached && !self.is_eventful;
        // Not through the store: a helper that is just starting can still hold the lock that marks a run as live.
        if let Some(run) = self.run.take_if(|_| self.is_temporary || is_empty) {
            std::fs::remove_dir_all(run.folder()).or_log("remove a run that is not to be kept");
        }
        is_complete
    }

    /// Without a journal the team still works, so a failure is only a problem among `facts`.
    pub(super) fn start(
        setup: &Setup,
        journal: Result<JournalFile>,
        launched: Time,
        updates: &Updates,
        facts: &mut Vec<Fact>,
    ) -> Self {
        let file = match journal {
            Ok(journal) => journal,
            Err(error) => {
                let text = format!("{error:#}. The team goes on, but this run is not being kept.");
                facts.push(Fact::problem(JOURNAL, text));
                return Self { launched, ..Self::default() };
            }
        };
        let (updates, run, marked) = (updates.clone(), file.run.clone(), file.run.clone());
        let writer = JournalWriter::start(file, move |health| {
            marked.mark_complete(matches!(health, Health::Whole));
            let problem = |text| Fact::Problem { about: JOURNAL.into(), text };
            let facts = match health {
                Health::Behind(error) => {
                    vec![problem(Some(format!("can't be written: {error}. The team goes on, and crew keeps trying.")))]
                }
                Health::Whole => vec![problem(None)],
                Health::Gapped => vec![problem(None), Fact::EventsLost],
            };
            updates.send(Update::Events(facts.into_iter().map(|fact| fact.at(Utc::now())).collect()));
        });
        let is_temporary = !setup.config.runs.keep;
        Self { run: Some(run), writer: Some(writer), is_temporary, launched, ..Self::default() }
    }

    /// Does `work` on another thread, once the journal has all that has been recorded so far.
    fn once_written(&self, work: impl FnOnce() + Send + 'static) {
        let caught_up = self.writer.as_ref().map(JournalWriter::caught_up);
        thread::spawn(move || {
            let _ = caught_up.map(|caught_up| caught_up.recv());
            work();
        });
    }

    pub fn flush(&self, done: oneshot::Sender<()>) {
        self.once_written(move || _ = done.send(()));
    }

    pub fn read_history(&self, agent: AgentId, history: oneshot::Sender<Result<Activity>>) {
        let Some(run) = self.run.clone() else {
            let _ = history.send(Err(anyhow!("this run has no journal, so only its latest entries are here")));
            return;
        };
        self.once_written(move || {
            let mut whole = Activity::default();
            let read = run.read(|event| {
                if event.fact.actor() == Some(&agent) {
                    whole.record(event.at, &event.fact);
                }
            });
            let _ = history.send(read.map(|()| whole));
        });
    }

    /// Reads back this run's own journal, after it was cut off in `session`.
    pub(super) fn restore(&mut self, session: &str, updates: &Updates) {
        let Some(run) = self.run.clone() else { return };
        self.sessions.insert(session.into());
        (self.searches, self.is_eventful) = (self.searches + 1, true);
        let (launched, updates) = (self.launched, updates.clone());
        thread::spawn(move || {
            let restored = resume(&run, None, launched, &updates).and_then(|()| team_when_cut_off(&run, launched));
            updates.send(Update::PastKnown);
            updates.send(match restored {
                Ok(team) => Update::Restored(InFlight::of(&team)),
                Err(error) => {
                    let text = format!("{error:#}. It is not known who was paused, so no agent can call a tool");
                    Update::Events(vec![Fact::problem("Restoring", text).at(Utc::now())])
                }
            });
        });
    }

    /// If an earlier run worked in this session, its record becomes part of this one's.
    pub(super) fn enter_session(&mut self, session: &str, store: Store, updates: &Updates) {
        if !self.sessions.insert(session.into()) {
            return;
        }
        let (own, launched, session, updates) = (self.run.clone(), self.launched, session.to_owned(), updates.clone());
        self.searches += 1;
        thread::spawn(move || {
            if let Some(own) = &own {
                own.mark_session(&session);
            }
            if let Some(earlier) = store.with_session(&session, own.as_ref())
                && let Err(error) = resume(&earlier, own.as_ref(), launched, &updates)
            {
                let problem = Fact::problem("Resuming", format!("{error:#}"));
                updates.send(Update::Events(vec![problem.at(Utc::now())]));
            }
            updates.send(Update::PastKnown);
        });
    }
}

fn hash_of(hasher: &RandomState, event: &Event) -> u64 {
    hasher.hash_one(serde_json::to_vec(event).ok())
}

/// False for all that a run records when Claude Code only starts and ends.
fn is_worth_keeping(fact: &Fact) -> bool {
    !matches!(
        fact,
        Fact::Launched { .. }
            | Fact::Ended
            | Fact::Session { .. }
            | Fact::Attached { attached: true }
            | Fact::Problem { .. }
            | Fact::Profile { .. }
            | Fact::Turn { .. }
            | Fact::Dialog { .. }
            | Fact::Metered { .. }
            | Fact::Ledger { .. }
            | Fact::Statement { .. }
            | Fact::Limit { .. }
            | Fact::OthersRan
            | Fact::Reserved { .. }
            | Fact::CutOff
            | Fact::Document { .. }
            | Fact::Picture { .. }
            | Fact::PlainCheck { .. }
            | Fact::Baseline { .. }
            | Fact::LostSight { .. }
            | Fact::Omitted { .. }
            | Fact::Changed { .. }
    )
}

fn resume(earlier: &Run, own: Option<&Run>, launched: Time, updates: &Updates) -> Result<()> {
    let (mut batch, mut trees) = (Vec::new(), Team::default());
    earlier.read(|event| {
        if matches!(
            event.fact,
            Fact::Baseline { .. }
                | Fact::Changed { .. }
                | Fact::Omitted { .. }
                | Fact::LostSight { .. }
                | Fact::EventsLost
        ) {
            trees.apply(&event);
        }
        // Whatever another crew did while this one ran is no part of this one's past.
        batch.extend((event.at < launched && event.fact.is_handed_on()).then_some(event));
        if batch.len() == BATCH {
            updates.send(Update::Earlier(std::mem::take(&mut batch)));
        }
    })?;
    updates.send(Update::Earlier(batch));
    // Code that changed while crew was away makes a pass stale too. This launch's own snapshots have the rest.
    let LaterChanges { of_last_calls, others } = changes_after_end(&trees, &earlier.shelf());
    let mut meanwhile = [of_last_calls, others].concat();
    meanwhile.retain(
        |event| !matches!(&event.fact, Fact::Changed { change, .. } if change.after.is_some() && event.at >= launched),
    );
    meanwhile.extend(trees.has_lost_events().then(|| Fact::EventsLost.at(launched)));
    updates.send(Update::Events(meanwhile));
    if let Some(own) = own {
        own.take_over_from(earlier)?;
        earlier.stay_ended()?;
    }
    Ok(())
}

/// The team as it stood before the end of the last launch in which anybody worked. A restoration that failed at once
/// has thus lost nothing.
fn team_when_cut_off(run: &Run, restored: Time) -> Result<Team> {
    let (mut starts, mut endings, mut last_step) = (BTreeSet::new(), BTreeSet::from([restored]), Time::default());
    run.read(|Event { at, fact }| match fact {
        Fact::Launched { .. } => _ = starts.insert(at),
        Fact::Ended | Fact::CutOff => _ = endings.insert(at),
        Fact::Turn { turn: Turn::Began, .. } if at < restored => last_step = last_step.max(at),
        _ => {}
    })?;
    let began = starts.range(..=last_step).next_back().copied().unwrap_or_default();
    let cut_off = starts.union(&endings).copied().find(|at| *at > began).unwrap_or(restored);
    let mut team = Team::default();
    run.read(|event| {
        if event.at < cut_off {
            team.apply(&event);
        }
    })?;
    team.derive();
    Ok(team)
}
