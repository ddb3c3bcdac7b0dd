//! `crew watch`: finds the session that is meant.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chrono::{TimeDelta, Utc};

use super::output::{choose, need_terminal};
use crate::base::files::{entries, written};
use crate::claude::follower::{LeadProcess, LeadSession, SessionFile, running_sessions};
use crate::claude::transcript::TranscriptStart;
use crate::run::session::{Watched, watch};
use crate::run::setup::Setup;
use crate::tui::viewer::view;

/// Old clients don't say whether they are running. One that wrote this recently is taken to be.
const RECENT: TimeDelta = TimeDelta::minutes(15);

pub fn run(mut setup: Setup, wanted: Option<&str>) -> Result<u8> {
    let mut running = running_sessions(&setup.home);
    running.retain(|session| session.kind.as_deref().is_none_or(|kind| kind == "interactive"));
    let transcript_of =
        |session: &SessionFile| setup.home.transcripts(&session.cwd).join(format!("{}.jsonl", session.session_id));
    let transcript = match wanted {
        Some(path) if Path::new(path).is_file() => Path::new(path).canonicalize()?,
        Some(id) => {
            let live = running.iter().find(|session| session.session_id.starts_with(id)).map(transcript_of);
            let anywhere = || entries(&setup.home.projects()).into_iter().find_map(|folder| newest_lead(&folder, id));
            live.or_else(anywhere).with_context(|| format!("there is no session or transcript {id}"))?
        }
        None => {
            let is_leads = |session: &&SessionFile| {
                TranscriptStart::read(&transcript_of(session)).is_none_or(|opening| !opening.is_teammates)
            };
            let here: Vec<&SessionFile> =
                running.iter().filter(|session| session.cwd.starts_with(&setup.project)).filter(is_leads).collect();
            let finished = || newest_lead(&setup.home.transcripts(&setup.project), "");
            let none = || {
                format!(
                    "Claude Code has not run in {}; start it, or name a session or a transcript",
                    setup.project.display()
                )
            };
            let describe = |session: &&SessionFile| {
                format!("{}  {}", session.session_id, session.name.as_deref().unwrap_or_default())
            };
            let chosen = choose(&here, describe, "`crew watch SESSION` names one directly")?;
            chosen.copied().map(transcript_of).or_else(finished).with_context(none)?
        }
    };
    let session = transcript.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (live, opening) =
        (running.iter().find(|running| running.session_id == session), TranscriptStart::read(&transcript));
    if live.is_none() && opening.is_none() {
        bail!("{} is no Claude Code transcript, or has no conversation in it", transcript.display());
    }
    need_terminal()?;

    let written = written(&transcript).unwrap_or_else(Utc::now);
    let may_be_running = opening.as_ref().is_some_and(|opening| !opening.lists_itself)
        && Utc::now() - written < RECENT
        && wanted.is_none_or(|path| !Path::new(path).is_file());
    let folder = live.map(|live| live.cwd.clone()).or(opening.as_ref().and_then(|opening| opening.folder.clone()));
    setup.project = folder.unwrap_or(setup.project);
    let watched = Watched {
        process: live.map_or(LeadProcess::Unknown, |live| LeadProcess::Exactly(live.pid)),
        started: opening.map_or_else(Utc::now, |opening| opening.at) - TimeDelta::seconds(1),
        ended: (live.is_none() && !may_be_running).then(|| written + TimeDelta::seconds(1)),
        lead: LeadSession { session, transcript },
    };
    let (scratch, is_live) = (tempfile::tempdir()?, watched.ended.is_none());
    view(&watch(setup.clone(), watched, scratch.path())?, &setup, |app| {
        if is_live && app.notice.is_none() {
            app.notify("From files alone: you can message teammates, but not approve, stop or pause");
        }
    })
}

/// The last written transcript of a lead in `folder` whose session's id begins with `prefix`.
fn newest_lead(folder: &Path, prefix: &str) -> Option<PathBuf> {
    let is_wanted = |name: &str| name.starts_with(prefix) && name.ends_with(".jsonl") && !name.starts_with("agent-");
    let mut files = entries(folder);
    files.retain(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_wanted));
    files.sort_by_cached_key(|path| written(path));
    files.into_iter().rfind(|path| TranscriptStart::read(path).is_some_and(|opening| !opening.is_teammates))
}
