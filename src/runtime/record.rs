//! Keeps the journal of a live run, and brings back the run that it resumes.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::thread;

use chrono::{TimeDelta, Utc};

use super::{Message, Runtime};
use crate::journal::{Run, Store, Writer};
use crate::project::tree::changes_since;
use crate::team::{Event, Fact, Team, Time};

const BATCH: usize = 1_000;
const JOURNAL: &str = "The journal";

#[derive(Debug, Default)]
pub(super) struct Record {
    pub run: Option<Run>,
    writer: Option<Writer>,
    is_temporary: bool,
    launched: Time,
    sessions: HashSet<String>,
    /// A resumed session's past comes twice: from its journal and from its transcripts.
    past: HashSet<u64>,
    hasher: RandomState,
}

impl Record {
    /// For a run that is only read.
    pub fn of(run: Run) -> Self {
        Self { run: Some(run), ..Self::default() }
    }

    pub fn write(&mut self, mut events: Vec<Event>) {
        let Some(writer) = &self.writer else { return };
        events.retain(|event| {
            event.at >= self.launched || self.past.insert(self.hasher.hash_one(serde_json::to_vec(event).ok()))
        });
        writer.write(events);
    }

    pub fn close(&mut self) {
        self.writer = None;
        // Not through the store: a helper that is just starting can still hold the lock that marks a run as live.
        if let Some(run) = self.run.take_if(|_| self.is_temporary) {
            let _ = std::fs::remove_dir_all(run.folder());
        }
    }
}

impl Runtime {
    /// Without a journal the team still works, so a failure here is only a warning.
    pub(super) fn start_record(&mut self, store: Store, launched: Time) {
        let settings = self.setup.config.runs.clone();
        self.record.launched = launched;
        match store.create(&self.setup.project, launched, settings.keep) {
            Ok((run, file)) => {
                let sender = self.sender.clone();
                self.record.writer = Some(Writer::start(file, move |error| {
                    let text = error
                        .map(|error| format!("can't be written: {error}. The team goes on, and crew keeps trying."));
                    let _ = sender.blocking_send(Message::Events(vec![
                        Fact::Problem { about: JOURNAL.into(), text }.at(Utc::now()),
                    ]));
                }));
                (self.record.run, self.record.is_temporary) = (Some(run), !settings.keep);
            }
            Err(error) => {
                self.problem(JOURNAL, Some(format!("{error:#}. The team goes on, but this run is not being kept.")))
            }
        }
        let longest_kept = (settings.max_age_days > 0).then(|| TimeDelta::days(settings.max_age_days.into()));
        thread::spawn(move || store.tidy(longest_kept));
    }

    /// If an earlier run worked in this session, its record becomes part of this one's.
    pub(super) fn enter_session(&mut self, session: &str) {
        if !self.record.sessions.insert(session.into()) {
            return;
        }
        let (store, own, launched) = (self.setup.store(), self.record.run.clone(), self.record.launched);
        let (session, sender) = (session.to_owned(), self.sender.clone());
        thread::spawn(move || {
            own.iter().for_each(|own| own.mark_session(&session));
            let Some(earlier) = store.with_session(&session, own.as_ref()) else { return };
            let (mut batch, mut trees) = (Vec::new(), Team::default());
            let send = |batch: Vec<Event>| drop(sender.blocking_send(Message::Earlier(batch)));
            let read = earlier.read(|event| {
                if matches!(event.fact, Fact::Baseline { .. } | Fact::Changed { .. }) {
                    trees.apply(&event);
                }
                // Whatever another crew did while this one ran is no part of this one's past.
                batch.extend((event.at < launched).then_some(event));
                if batch.len() == BATCH {
                    send(std::mem::take(&mut batch));
                }
            });
            // Code that changed while crew was away makes a pass stale too.
            batch.extend(trees.changes.trees().flat_map(|(root, baseline)| changes_since(root, baseline)).flatten());
            batch.extend(read.err().map(|error| {
                Fact::Problem { about: "Resuming".into(), text: Some(format!("{error:#}")) }.at(Utc::now())
            }));
            send(batch);
        });
    }
}
