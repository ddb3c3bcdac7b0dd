//! `crew restore`

use anyhow::{Context, Result, ensure};

use super::output::{print, warn};
use crate::backlog::{BacklogFolder, Repository};
use crate::base::text::{clip_words, one_line};
use crate::claude::installation::INSIDE_CREW;
use crate::run::journal::{Run, projects_of};
use crate::run::restoring::Restoration;
use crate::run::setup::Setup;

#[derive(Debug, clap::Args)]
pub struct RestoreOptions {
    /// A run's id or part of it [default: all that was cut off in this project]
    run: Option<String>,
    /// All that was cut off, in any project
    #[arg(long, conflicts_with = "run")]
    all: bool,
}

pub fn run(setup: &Setup, options: &RestoreOptions) -> Result<u8> {
    ensure!(std::env::var_os(INSIDE_CREW).is_none(), "an agent can't restore a run");
    let (store, program) = (setup.store(), std::env::current_exe().context("can't find crew's own program")?);
    let is_here =
        |run: &Run| run.header().is_ok_and(|header| projects_of(&setup.project).any(|own| own == header.project));
    let (runs, elsewhere): (Vec<Run>, Vec<Run>) = match &options.run {
        Some(name) => (vec![store.named(name)?], Vec::new()),
        None => store.cut_off().into_iter().partition(|run| options.all || is_here(run)),
    };
    let mut has_failed = false;
    for run in &runs {
        let about = about(run);
        match run.restore(&program, &setup.home) {
            Ok(Restoration::Restored) => print(&format!("Restored {}{about}", run.id))?,
            Ok(Restoration::WasLive) => print(&format!("{} is going already.", run.id))?,
            Err(error) => {
                warn(&format!("can't restore {}: {error}", run.id));
                has_failed = true;
            }
        }
    }
    let own = Repository::containing(&setup.project).ok().map(|own| BacklogFolder::of(&setup.folders.state, &own));
    let backlogs = if options.run.is_some() { Vec::new() } else { BacklogFolder::cut_off(setup) };
    let (backlogs, other_backlogs): (Vec<_>, Vec<_>) =
        backlogs.into_iter().partition(|backlog| options.all || Some(backlog) == own.as_ref());
    for backlog in &backlogs {
        match backlog.restore().and_then(|()| backlog.view()) {
            Ok(view) => print(&format!("Restored the backlog of {}: {}", view.project.display(), view.tally()))?,
            Err(error) => {
                warn(&format!("can't restore a backlog: {error}"));
                has_failed = true;
            }
        }
    }
    if !elsewhere.is_empty() || !other_backlogs.is_empty() {
        print("More was cut off in other projects: `crew restore --all` brings it back.")?;
    } else if runs.is_empty() && backlogs.is_empty() {
        print("There is nothing to restore.")?;
    }
    Ok(has_failed.into())
}

fn about(run: &Run) -> String {
    let Ok(summary) = run.summary() else { return String::new() };
    let goal = clip_words(summary.request.as_deref().unwrap_or_default(), 60);
    format!(" in {}", one_line(&format!("{}: {goal}", summary.header.project.display())))
}
