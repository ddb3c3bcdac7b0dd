//! Starts Claude Code with crew's plugin, and the session around it.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result};
use chrono::Utc;
use ratatui::layout::Size;

use super::keeper::{Duty, Keeper, RunFiles};
use crate::base::files::Watch;
use crate::base::log::{OrLog, log_to};
use crate::base::terminal::Window;
use crate::claude::arguments::{Arguments, WORKTREE};
use crate::claude::installation::{ClientVersion, INSIDE_CREW, Installation, OWN_RUN};
use crate::claude::launch::{ClaudeSettings, Launch, Teams};
use crate::claude::link::{Door, Folder, point_ssh_agent};
use crate::claude::plugin::Plugin;
use crate::model::scene::Reach;
use crate::model::{Budget, Reserve};
use crate::policy::exchange::Holds;
use crate::run::journal::{JournalFile, Run};
use crate::run::pane::{Emulator, Pane, Process};
use crate::run::restoring::StartNote;
use crate::run::session::{self, Handle, Hosting, begin_journal};
use crate::run::setup::Setup;
use crate::worktree::documents::read_team_config;

/// The pane's size until a terminal is attached.
const DETACHED_SIZE: Size = Size::new(120, 40);

/// What the command line asks of a new run.
pub struct Start {
    pub setup: Setup,
    pub claude: Installation,
    pub arguments: Arguments,
    pub teams: Teams,
    pub budget: Option<Budget>,
    pub reserve: Reserve,
    /// Says what else of the user's was cut off. It is called away from the start-up.
    pub cut_off_in_words: fn(&Setup) -> Option<String>,
    /// The run to go on with, which was cut off.
    pub restoring: Option<Run>,
    /// The options to give again when resuming.
    pub resume_options: Vec<String>,
}

pub(super) struct Launched {
    pub setup: Setup,
    pub session: Handle,
    pub pane: Pane,
    pub keeper: Keeper,
    pub ssh_agent: PathBuf,
    pub control: Door,
    pub cut_off_in_words: fn(&Setup) -> Option<String>,
    pub resume_options: Vec<String>,
}

/// `room` is the pane's size and that of its cells in pixels, or `None` for a run that starts detached.
pub(super) fn launch(start: Start, room: Option<(Size, Option<Size>)>) -> Result<Launched> {
    let Start { setup, claude, arguments, teams, budget, reserve, cut_off_in_words, restoring, resume_options } = start;
    crate::base::fault::log_panics_to(setup.folders.state.join("crew.log"));
    let crew = std::env::current_exe().context("can't find crew's own program")?;
    let mut folder = Folder::create(&setup.folders.cache)?;
    // Without its own copy, a run's hooks use the installed program.
    let program = folder.keep_program(&crew).map_or_else(|_| crew.clone(), |()| folder.program());
    let ((door, for_hooks), (control, for_control)) = (Door::open(&folder.socket())?, Door::open(&folder.control())?);

    let launched = Utc::now();
    let restored_session = restoring.as_ref().and(arguments.value("--resume"));
    let journal = match restoring {
        Some(run) => Ok(JournalFile::reopen(run)?),
        None => begin_journal(&setup, setup.store(), launched),
    };
    let journal = journal.and_then(|journal| {
        symlink(folder.control(), journal.run.control())?;
        if setup.config.runs.keep && restored_session.is_none() {
            StartNote::of_this_process(&setup.project, &resume_options)
                .write(&journal.run.start_note())
                .or_log("note how the run began");
        }
        Ok(journal)
    });
    let journal = match journal {
        Err(error) if room.is_none() => return Err(error.context("a detached run could never be found again")),
        journal => journal,
    };
    if let Ok(journal) = &journal {
        log_to(journal.run.folder().join("crew.log"));
        tracing::info!(claude = claude.version.map(tracing::field::display), "launching");
    }
    let run_id = journal.as_ref().map_or("", |journal| &journal.run.id);

    let settings = ClaudeSettings::read(&setup.home, &setup.project, &arguments);
    let expected = Reach {
        hooks: settings.hooks_turned_off(&arguments).is_none(),
        bridge: setup.config.bridge && claude.is_at_least(ClientVersion::FIRST_WITH_MODS),
        mailboxes: None,
    };

    let plan = Launch::plan(&claude, &arguments, &settings, teams, &folder.plugin(), |name| std::env::var(name).ok());
    Plugin {
        own_program: &folder.program(),
        program: &crew,
        socket: &folder.socket(),
        spare_note: &RunFiles::notes(&folder, journal.as_ref().ok())[1],
        worktree_exports: &folder.worktree_exports(),
        moves_worktrees_to_head: plan.leaves_worktrees_behind,
        run: run_id,
        hook_events: &claude.hook_events(),
        bridge: expected.bridge,
        meters_each_step: budget.is_some() || reserve != Reserve::default(),
        // The session reads it too, and reports what is wrong with it.
        workflows: setup.config.workflows.then(|| read_team_config(&setup.project).unwrap_or_default()),
    }
    .files(&folder.plugin())?
    .write()?;

    let mut environment = lead_environment(&folder, run_id, room.is_some())?;
    environment.extend(plan.environment.iter().map(|(name, value)| (*name, value.into())));
    let (ssh_agent, scratch, plugin_folder) = (folder.ssh_agent(), folder.scratch(), folder.plugin());
    let worktree_exports = folder.worktree_exports();
    let doorways = [for_hooks, for_control];
    let holds = if restored_session.is_some() { Holds::Everyone } else { Holds::default() };
    let files = RunFiles { folder, doorways, journal: journal.as_ref().ok().cloned(), holds };
    files.write_notes();
    let (size, cell_pixels) = room.unwrap_or((DETACHED_SIZE, None));
    let emulator = Emulator::new(size, setup.config.scrollback.into());
    let process = Process::start(&crew, &plugin_folder, &claude.path, &plan.arguments, &environment, emulator.size())?;
    process.resize(emulator.size(), cell_pixels.unwrap_or_default());

    let (watch, remote) = Watch::of_whole_files();
    let to_keeper = remote.clone();
    let hosting = Hosting {
        launched,
        journal,
        door,
        plugin: plugin_folder,
        program,
        note_holds: Box::new(move |holds| to_keeper.send(Duty::Note(holds))),
        leader: process.session(),
        claude_session: plan.session,
        teams_are_on: plan.teams_are_on,
        starts_in_worktree: arguments.has_any(WORKTREE),
        expected,
        budget,
        reserve,
        restored_session,
        scratch,
        worktree_exports,
    };
    let session = session::host(setup.clone(), hosting)?;
    let keeper = Keeper::start(files, (watch, remote), session.clone());
    Ok(Launched {
        setup,
        session,
        pane: Pane::new(process, emulator),
        keeper,
        ssh_agent,
        control,
        cut_off_in_words,
        resume_options,
    })
}

/// What makes the lead's environment that of a run, which can outlast the terminal that it came from.
fn lead_environment(folder: &Folder, run_id: &str, has_terminal: bool) -> Result<Vec<(&'static str, OsString)>> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([folder.bin()].into_iter().chain(std::env::split_paths(&path))).unwrap_or(path);
    let mut environment = vec![(INSIDE_CREW, "1".into()), (OWN_RUN, run_id.into()), ("PATH", path)];
    if let Some(agent) = Window::here(None).ssh_agent {
        point_ssh_agent(&folder.ssh_agent(), &agent)?;
    }
    // A terminal that has an agent may be attached later.
    environment.push(("SSH_AUTH_SOCK", folder.ssh_agent().into()));
    if !has_terminal && std::env::var_os("TERM").is_none_or(|name| name.is_empty() || name == "dumb") {
        environment.push(("TERM", "xterm-256color".into()));
    }
    Ok(environment)
}
