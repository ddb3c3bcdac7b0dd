//! Reads the files that are rewritten whole: sessions, teams, tasks and mailboxes.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};
use rustix::process::{Pid, test_kill_process};

use super::{Follower, LeadProcess, LeadSession, has_ending};
use crate::base::fault::contain;
use crate::base::files::{entries, read_text, written};
use crate::base::processes::is_in_session_of;
use crate::claude::Home;
use crate::claude::json::well_formed;
use crate::claude::team_files::{self, SessionFile, TeamFile};
use crate::model::{Event, Fact, Time, Turn};

const SMALL_FILE: usize = 32 << 20;
const COARSEST_FILE_CLOCK: TimeDelta = TimeDelta::seconds(2);

/// The interactive Claude Codes that are running.
pub fn running_sessions(home: &Home) -> Vec<SessionFile> {
    let read = |path: PathBuf| serde_json::from_str::<SessionFile>(&read_text(&path, SMALL_FILE).ok()?.0).ok();
    let is_alive =
        |session: &SessionFile| Pid::from_raw(session.pid.max(0)).is_some_and(|pid| test_kill_process(pid).is_ok());
    entries(&home.sessions())
        .into_iter()
        .filter(|path| has_ending(path, ".json"))
        .filter_map(read)
        .filter(is_alive)
        .collect()
}

impl Follower {
    pub(super) fn read_task(&mut self, path: &Path) {
        self.read_small(path, |text, at| {
            Ok(team_files::task(path, text)?.map(|fact| fact.at(at)).into_iter().collect())
        });
        if !path.exists() && self.said.remove(path).is_some_and(|said| !said.is_empty()) {
            self.found.events.push(team_files::task_gone(path).at(Utc::now()));
        }
    }

    pub(super) fn read_session(&mut self, path: &Path) {
        let Some(pid) = path.file_stem().and_then(|stem| stem.to_str()?.parse::<i32>().ok()).filter(|pid| *pid > 0)
        else {
            return;
        };
        let is_lead = match self.process {
            LeadProcess::OnTerminalOf { leader, since } => {
                is_in_session_of(pid, leader) && written(path).is_some_and(|at| at + COARSEST_FILE_CLOCK >= since)
            }
            LeadProcess::Exactly(lead) => pid == lead,
            LeadProcess::Unknown => false,
        };
        if !is_lead {
            return self.look_for_other_sessions();
        }
        self.process = LeadProcess::Exactly(pid);
        self.found.lead_left |= !path.exists();
        let mut current = None;
        self.read_small(path, |text, _| Ok(current.insert(serde_json::from_str::<SessionFile>(text)?).events()));
        if let Some(SessionFile { session_id: session, cwd, .. }) = current {
            let transcript = self.home.transcripts(&cwd).join(format!("{session}.jsonl"));
            // A hook knows better where the transcript is, and hears of a new session sooner.
            if !self.sessions.contains(&session) || transcript.exists() && !self.transcripts.contains_key(&transcript) {
                self.follow(LeadSession { session, transcript });
            }
        }
    }

    pub(super) fn look_for_other_sessions(&mut self) {
        // Nothing says what else was running when a transcript was written that is opened later.
        if self.has_seen_others || self.sessions.is_empty() || matches!(self.process, LeadProcess::Unknown) {
            return;
        }
        if running_sessions(&self.home)
            .iter()
            .any(|other| other.is_busy() && !self.sessions.contains(&other.session_id))
        {
            self.has_seen_others = true;
            self.found.events.push(Fact::OthersRan.at(Utc::now()));
        }
    }

    pub(super) fn read_team(&mut self, team: &str, path: &Path) {
        let Ok((text, at)) = read_text(path, SMALL_FILE) else { return };
        let config = match serde_json::from_str::<TeamFile>(&text) {
            Ok(config) if self.sessions.contains(&config.lead_session_id) || self.teams.contains_key(team) => config,
            Err(error) if self.teams.contains_key(team) && !text.is_empty() => {
                return self.note(path, Some(error.to_string()));
            }
            _ => return,
        };
        self.note(path, None);
        let members = config.members();
        for name in &members {
            if !self.named.contains_key(name)
                && let Some(fact) = team_files::listed(name)
            {
                self.pass_on(fact.at(at));
            }
        }
        match self.teams.insert(team.into(), members.clone()) {
            Some(before) => {
                let left = before.difference(&members).filter_map(|name| self.named.get(name));
                self.found.events.extend(
                    left.map(|agent| Fact::Turn { agent: agent.clone(), turn: Turn::Stopped }.at(at.max(Utc::now()))),
                );
            }
            None => {
                self.found.team = Some(team.into());
                self.follow_tasks(team);
                self.watch.rescan();
            }
        }
    }

    /// Passes on what is new in a small file. One that can't be read leaves things as they were, with a note.
    pub(super) fn read_small(
        &mut self,
        path: &Path,
        decode: impl FnOnce(&str, Time) -> serde_json::Result<Vec<Event>>,
    ) {
        let events = match read_text(path, SMALL_FILE) {
            Ok((text, _)) if text.is_empty() => return,
            Ok((text, at)) => match contain(|| decode(&well_formed(&text), at)) {
                Ok(decoded) => decoded.map_err(|error| error.to_string()),
                Err(bug) => Err(bug.to_string()),
            },
            Err(error) if error.kind() == ErrorKind::NotFound => return self.note(path, None),
            Err(error) => Err(error.to_string()),
        };
        self.note(path, events.as_ref().err().map(|error| format!("{error}. What it said before still stands.")));
        let Ok(events) = events else { return };
        let before = self.said.insert(path.into(), HashSet::new()).unwrap_or_default();
        for event in events {
            let digest = self.hasher.hash_one(serde_json::to_vec(&event).unwrap_or_default());
            self.said.entry(path.into()).or_default().insert(digest);
            if !before.contains(&digest) {
                self.pass_on(event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claude::{Aliases, Prices};

    #[test]
    fn a_panic_while_parsing_is_a_problem_with_that_file_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (home, file) = (Home::at(folder.path()), folder.path().join("1.json"));
        let (mut follower, _orders) = Follower::new(home, LeadProcess::Unknown, Aliases::default(), Prices::default());
        std::fs::write(&file, r#"{"subject":"Mend it"}"#).unwrap();
        follower.read_small(&file, |_, _| panic!("no subject"));
        follower.read_task(&file);
        let facts: Vec<&Fact> = follower.found.events.iter().map(|event| &event.fact).collect();
        let [Fact::Problem { text: Some(text), .. }, Fact::Problem { text: None, .. }, Fact::Task { .. }] = facts[..]
        else {
            panic!("{facts:?}")
        };
        assert!(text.starts_with("a bug in crew: no subject"));
    }
}
