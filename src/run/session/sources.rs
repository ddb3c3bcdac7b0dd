//! Starts the threads that follow files, and tells them of what the team turns out to involve.

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;

use chrono::Utc;
use tokio::sync::oneshot;

use super::{Session, SessionKind, Update, Updates};
use crate::base::fault::contain;
use crate::base::files::Remote;
use crate::base::log::OrLog;
use crate::claude::Aliases;
use crate::claude::follower::{Follower, Gathered, Instruction, LeadProcess};
use crate::formats::shell::CommandLine;
use crate::model::{Event, Fact, Team};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::worktree::documents::Documents;
use crate::worktree::objects::{Objects, Shelf, Standby};
use crate::worktree::plain_check;
use crate::worktree::tracker::{Chore, Tracker};

pub(super) struct Sources {
    pub claude: Remote<Instruction>,
    /// `None` for a run that has ended, where the project as it is now says nothing about it.
    pub tracker: Option<Remote<Chore>>,
    pub shelf: Shelf,
    /// Set once it is known where the project is.
    pub documents: Arc<OnceLock<Documents>>,
    pictures: PathBuf,
    sees_calls: bool,
    folders: HashSet<PathBuf>,
}

/// How the project is to be followed.
pub(super) struct Following<'a> {
    pub run: Option<&'a Run>,
    /// A folder that lasts as long as the session.
    pub scratch: &'a Path,
    pub sees_calls: bool,
}

impl Sources {
    pub fn start(
        setup: &Setup,
        updates: &Updates,
        lead: LeadProcess,
        aliases: Aliases,
        following: Option<Following>,
    ) -> Self {
        let (follower, claude) = Follower::new(setup.home.clone(), lead, aliases, setup.prices.clone());
        follow("Claude Code's files", updates, move |updates| {
            follower.run(|found| updates.send(Update::Found(found)));
            updates.send(Update::FollowerFinished);
        });
        let (mut shelf, mut pictures) = (Shelf::default(), PathBuf::new());
        let sees_calls = following.as_ref().is_some_and(|following| following.sees_calls);
        let tracker = following.map(|Following { run, scratch, .. }| {
            pictures = run.map_or(scratch.join("pictures"), Run::pictures);
            let store = Objects(run.map_or(scratch.join("objects"), Run::objects));
            // A hosted run's standby outlasts a kill, for what a call was doing at that moment.
            let standbys = setup.folders.cache.join("standby");
            let standby =
                Objects(run.filter(|_| sees_calls).map_or(scratch.join("standby"), |run| standbys.join(&run.id)));
            if let Some(run) = run.filter(|run| !run.standby().is_symlink()) {
                symlink(&standby.0, run.standby()).or_log("link a run to its standby");
            }
            shelf = Shelf { store: Some(store.clone()), standby: Some(standby.clone()) };
            let (tracker, remote) = Tracker::new(store, standby, sees_calls);
            thread::spawn(move || Standby::clear_abandoned(&standbys));
            let (updates, project) = (updates.clone(), setup.project.clone());
            thread::spawn(move || {
                if let Err(fault) = contain(|| tracker.run(|events| updates.send(Update::Events(events)))) {
                    updates.send(Update::Events(vec![
                        Fact::LostSight { root: project, fault: Some(fault.to_string()) }.at(Utc::now()),
                    ]));
                }
            });
            remote
        });
        Self { claude, tracker, shelf, documents: Arc::default(), pictures, sees_calls, folders: HashSet::new() }
    }

    /// Begins to follow the working tree and the workflow files. Only the first call counts.
    pub fn follow_project(&mut self, project: &Path, setup: &Setup, updates: &Updates) {
        let documents = Documents::new(project, setup.reports.clone());
        let Some(tracker) = self.tracker.as_ref().filter(|_| self.documents.set(documents.clone()).is_ok()) else {
            return;
        };
        self.folders.insert(project.into());
        tracker.send(Chore::Follow(project.into()));
        let (pictures, proved_project) = (self.pictures.clone(), self.sees_calls.then(|| project.to_owned()));
        follow("Workflow files", updates, move |updates| {
            if let Some(project) = proved_project {
                let command = plain_check::find(&project).map(|check| check.command);
                updates.send(Update::Events(vec![Fact::PlainCheck { command }.at(Utc::now())]));
            }
            documents.follow(&pictures, |events| updates.send(Update::Events(events)));
        });
    }

    /// Has the whole tree looked at. The answer comes when its changes have been sent, and fails without a tracker.
    pub fn survey(&self) -> oneshot::Receiver<()> {
        let (surveying, surveyed) = oneshot::channel();
        if let Some(tracker) = &self.tracker {
            tracker.send(Chore::Survey(surveying));
        }
        surveyed
    }

    /// The last changes to the working tree are taken in first.
    pub fn finish(&self, updates: &Updates) {
        let (claude, (taken, was_taken)) = (self.claude.clone(), oneshot::channel());
        if let Some(tracker) = &self.tracker {
            tracker.send(Chore::Finish(taken));
        }
        updates.elsewhere(move || {
            was_taken.blocking_recv().or_log("wait for a snapshot");
            claude.send(Instruction::Finish);
            None
        });
    }

    /// An agent that works somewhere else may be in a worktree of its own.
    fn follow_up(&mut self, team: &Team, fact: &Fact) {
        // A checker may run its checks in a worktree or a clone that it has just made.
        if let (Fact::Returned { agent, id, .. }, Some(tracker)) = (fact, &self.tracker)
            && let Some(agent) = team.agent(agent).filter(|agent| agent.is_checker())
            && let Some(line) = agent
                .activity
                .call(id)
                .and_then(|call| call.what.as_ref()?.command())
                .filter(|line| line.contains("cd "))
        {
            let own = agent.folder().cloned().unwrap_or_default();
            for folder in
                CommandLine::parse(line).directories().map(|directory| own.join(directory)).collect::<HashSet<_>>()
            {
                tracker.send(Chore::FollowIfKin(folder));
            }
        }
        if let (Fact::Profile { profile, .. }, Some(tracker)) = (fact, &self.tracker)
            && let Some(folder) = profile.folder.as_ref().filter(|_| self.documents.get().is_some())
            && self.folders.insert(folder.clone())
        {
            tracker.send(Chore::Follow(folder.clone()));
        }
    }
}

fn follow(what: &'static str, updates: &Updates, work: impl FnOnce(&Updates) + Send + 'static) {
    let updates = updates.clone();
    thread::spawn(move || {
        if let Err(fault) = contain(|| work(&updates)) {
            let text = format!("no longer followed, because of {fault}");
            updates.send(Update::Events(vec![Fact::problem(what, text).at(Utc::now())]));
        }
    });
}

impl Session {
    pub(super) fn found(&mut self, found: Gathered) {
        self.catching_up = found.catching_up;
        if found.team.is_some() {
            self.supervisor.reach.mailboxes = found.team;
        }
        self.take(found.events);
        if found.lead_left && matches!(self.kind, SessionKind::Watched(_)) {
            self.note(Fact::Ended);
        }
    }

    pub(super) fn follow_up(&mut self, event: &Event) {
        match (&event.fact, &mut self.kind) {
            (Fact::Session { id }, SessionKind::Hosted(_)) => {
                self.record.enter_session(id, self.setup.store(), &self.updates)
            }
            (Fact::Responded { .. }, SessionKind::Hosted(hosted)) if Some(event.at) > self.team.last_started() => {
                hosted.model_answered();
            }
            (fact, SessionKind::Hosted(hosted)) => hosted.sources.follow_up(&self.team, fact),
            (fact, SessionKind::Watched(sources)) => sources.follow_up(&self.team, fact),
            (_, SessionKind::Replayed(_)) => {}
        }
    }
}
