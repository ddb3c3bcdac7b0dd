//! A session around a Claude Code that crew didn't start, from its files alone.

use std::path::Path;

use anyhow::Result;
use chrono::Utc;

use super::record::{Record, begin_journal};
use super::sources::{Following, Sources};
use super::{Beginning, Handle, SessionKind, launch_id, start};
use crate::claude::Aliases;
use crate::claude::follower::{Instruction, LeadProcess, LeadSession};
use crate::model::{Event, Fact, Time};
use crate::policy::rules::Rules;
use crate::policy::supervisor::{Supervision, Supervisor};
use crate::run::journal::Store;
use crate::run::setup::Setup;

#[derive(Debug)]
pub struct Watched {
    pub lead: LeadSession,
    pub process: LeadProcess,
    pub started: Time,
    /// When it ended, if it has.
    pub ended: Option<Time>,
}

/// `scratch` is a folder that lasts as long as the session.
pub fn watch(setup: Setup, Watched { lead, process, started, ended }: Watched, scratch: &Path) -> Result<Handle> {
    start(setup, |setup, updates| {
        let (store, now) = (setup.store(), Utc::now());
        let is_kept = ended.is_none() && store.with_session(&lead.session, None).is_none_or(|run| !run.is_live());
        // An agent's older history is read back from a journal, so there is one even for a run that is not kept.
        let journal = begin_journal(setup, if is_kept { store } else { Store::new(scratch) }, now);
        let mut facts = vec![Fact::Launched { project: setup.project.clone(), teams: false }];
        let record = Record::start(setup, journal, now, updates, &mut facts);
        let mut events: Vec<Event> = facts.into_iter().map(|fact| fact.at(started)).collect();
        events.extend(ended.map(|at| Fact::Ended.at(at)));

        if let Some(run) = &record.run {
            run.mark_session(&lead.session);
        }
        let following = ended.is_none().then_some(Following { run: record.run.as_ref(), scratch, sees_calls: false });
        let mut sources = Sources::start(setup, updates, process, Aliases::default(), following);
        sources.follow_project(&setup.project, setup, updates);
        sources.claude.send(Instruction::Follow(lead));
        let supervisor =
            Supervisor::new(&launch_id(), Supervision { rules: Rules::warning_only(), ..Supervision::default() });
        Beginning { kind: SessionKind::Watched(Box::new(sources)), supervisor, record, events }
    })
}
