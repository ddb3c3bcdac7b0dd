//! The dashboard for a Claude Code that crew didn't start, from its files alone.

use anyhow::Result;
use chrono::Utc;

use super::{Runtime, Setup, block_on, launch_id};
use crate::app::Mode;
use crate::claude::Aliases;
use crate::claude::follower::{Lead, Order, Process};
use crate::journal::{Run, Store};
use crate::rules::Rules;
use crate::supervisor::Supervisor;
use crate::team::{Fact, Time};

#[derive(Debug)]
pub struct Watched {
    pub lead: Lead,
    pub process: Process,
    pub started: Time,
    /// When it ended, if it has.
    pub ended: Option<Time>,
}

pub fn watch(setup: Setup, Watched { lead, process, started, ended }: Watched) -> Result<u8> {
    let scratch = tempfile::tempdir()?;
    block_on(async {
        let mut runtime = Runtime::new(setup, Mode::Watch)?;
        let store = runtime.setup.store();
        let is_kept = ended.is_none() && store.with_session(&lead.session, None).is_none_or(|run| !run.is_live());
        // An agent's older history is read back from a journal, so there is one even for a run that is not kept.
        runtime.start_record(if is_kept { store } else { Store::new(scratch.path()) }, Utc::now());
        if ended.is_none() {
            runtime.app.notify("From files alone: you can message teammates, but not approve, stop or pause");
        }
        let launched = Fact::Launched { project: runtime.setup.project.clone(), teams: false }.at(started);
        runtime.apply([launched].into_iter().chain(ended.map(|at| Fact::Ended.at(at))).collect());
        let pictures = runtime.record.run.as_ref().map_or(scratch.path().into(), Run::pictures);
        runtime.record.run.iter().for_each(|run| run.mark_session(&lead.session));
        runtime.start_sources(process, Aliases::default(), ended.is_none().then_some(pictures));
        runtime.sources.iter().for_each(|sources| sources.claude.send(Order::Follow(lead.clone())));
        runtime.supervisor = Supervisor::new(&launch_id(), Rules::warning_only(), false, None);

        let code = runtime.run().await?;
        // There is no last word to wait for: the run goes on without crew, or ended long ago.
        runtime.sources = None;
        runtime.finish().await;
        Ok(code)
    })
}
