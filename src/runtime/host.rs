//! The main job: starts Claude Code in the pane, with crew's plugin, and supervises it to its end.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use chrono::Utc;
use tokio::net::UnixListener;
use tokio::sync::mpsc::channel;

use super::clients::Clients;
use super::lead::Lead;
use super::{Runtime, Setup, block_on, launch_id};
use crate::app::Mode;
use crate::claude::arguments::Arguments;
use crate::claude::client::{Client, INSIDE_CREW, Version};
use crate::claude::launch::{Launch, Settings, Teams};
use crate::claude::{Aliases, bridge, follower, hooks};
use crate::files::read_text;
use crate::journal::Run;
use crate::link::{Folder, server};
use crate::pane::{Emulator, Process};
use crate::plugin::Plugin;
use crate::supervisor::{Budget, Reach, Supervisor};
use crate::team::{Fact, Team};
use crate::workflow::config;

pub struct Hosting {
    pub client: Client,
    pub arguments: Arguments,
    pub teams: Teams,
    pub budget: Option<Budget>,
}

pub struct Ending {
    pub code: u8,
    pub team: Team,
    /// What the lead left on its screen.
    pub last_screen: String,
    pub run: Option<Run>,
}

pub fn host(setup: Setup, Hosting { client, arguments, teams, budget }: Hosting) -> Result<Ending> {
    let crew = std::env::current_exe().context("can't find crew's own program")?;
    let folder = Folder::create()?;
    let settings = Settings::read(&setup.home, &setup.project, &arguments);
    let hooks_are_on = settings.hooks_turned_off(&arguments).is_none();
    let expected = Reach {
        hooks: hooks_are_on,
        bridge: setup.config.bridge && client.is_at_least(Version::FIRST_WITH_MODS),
        mailboxes: None,
    };
    let team_config =
        read_text(&setup.project.join(".team/config.md"), 1 << 20).ok().and_then(|(text, _)| config::read(&text).ok());
    let workflows = setup.config.workflows.then(|| team_config.unwrap_or_default());
    let plugin = Plugin {
        program: &crew,
        socket: &folder.socket(),
        hook_events: &client.hook_events(),
        bridge: expected.bridge,
        workflows,
    };
    plugin.write(&folder.plugin())?;
    let mut launch =
        Launch::plan(&client, &arguments, &settings, teams, &folder.plugin(), |name| std::env::var(name).ok());
    launch.environment.push((INSIDE_CREW, "1"));

    block_on(async {
        let listener = UnixListener::bind(folder.socket()).context("can't open crew's socket")?;
        std::fs::set_permissions(folder.socket(), Permissions::from_mode(0o600))?;
        let (to_loop, incoming) = channel(64);
        tokio::spawn(server::serve(listener, to_loop));

        let (launched, aliases, id) = (Utc::now(), Aliases::default(), launch_id());
        let mut runtime = Runtime::new(setup, Mode::Host)?;
        let Setup { config, prices, project, home, faults, .. } = runtime.setup.clone();
        let pane = runtime.app.pane.insert(Emulator::new(runtime.display.size(), config.scrollback.into()));
        pane.resize(crate::app::Layout::new(runtime.display.size(), false).pane.as_size());
        let process = Process::start(&crew, &client.path, &launch.arguments, &launch.environment, pane.size())?;
        process.resize(pane.size(), runtime.display.traits.cell_pixels.unwrap_or_default());

        runtime.start_record(runtime.setup.store(), launched);
        runtime.apply(vec![Fact::Launched { project: project.clone(), teams: launch.teams_are_on }.at(launched)]);
        faults
            .into_iter()
            .enumerate()
            .for_each(|(nth, fault)| runtime.problem(&format!("Settings {}", nth + 1), Some(fault)));
        let pictures = runtime.record.run.as_ref().map_or(folder.scratch(), Run::pictures);
        runtime.start_sources(
            follower::Process::OnTerminalOf { leader: process.session(), since: launched },
            aliases.clone(),
            Some(pictures),
        );
        if let Some((session, sources)) = launch.session.zip(runtime.sources.as_ref()) {
            let transcript = home.transcripts(&project).join(format!("{session}.jsonl"));
            sources.claude.send(follower::Order::Follow(follower::Lead { session, transcript }));
        }
        runtime.app.limitation = expected.limitation();
        runtime.supervisor = Supervisor::new(&id, config.rules, config.workflows, budget);
        let (hooks, bridge) = (hooks::Decoder::new(aliases.clone()), bridge::Decoder::new(aliases, prices, &id));
        runtime.lead = Some(Lead::new(process, Clients::new(incoming, hooks, bridge)));

        let code = runtime.run().await?;
        runtime.finish().await;
        let last_screen = runtime.app.pane.as_ref().map(Emulator::text).unwrap_or_default();
        Ok(Ending { code, team: std::mem::take(&mut runtime.app.team), last_screen, run: runtime.record.run.take() })
    })
}
