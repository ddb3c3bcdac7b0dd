//! Starts the threads that follow files, and tells them of what the team turns out to involve.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;

use chrono::Utc;

use super::{Kind, Session, Update, Updates};
use crate::claude::Aliases;
use crate::claude::follower::{Follower, Found, Instruction, LeadProcess};
use crate::fault::contain;
use crate::files::Remote;
use crate::project::tree;
use crate::setup::Setup;
use crate::team::{Event, Fact};

pub(super) struct Sources {
    pub claude: Remote<Instruction>,
    /// `None` for a run that has ended, where the project as it is now says nothing about it.
    pub trees: Option<Remote<tree::Chore>>,
    folders: HashSet<PathBuf>,
}

impl Sources {
    /// `pictures` is where screenshots are kept, or `None` to leave the project alone.
    pub fn start(
        setup: &Setup,
        updates: &Updates,
        lead: LeadProcess,
        aliases: Aliases,
        pictures: Option<PathBuf>,
    ) -> Self {
        let (follower, claude) = Follower::new(setup.home.clone(), lead, aliases, setup.prices.clone());
        follow("Claude Code's files", updates, move |updates| {
            follower.run(|found| updates.send(Update::Found(found)));
            updates.send(Update::FollowerFinished);
        });
        let trees = pictures.map(|pictures| {
            let documents = setup.documents();
            follow("Workflow files", updates, move |updates| {
                documents.follow(&pictures, |events| updates.send(Update::Events(events)));
            });
            let (follower, trees) = tree::Follower::new();
            follow("The working tree", updates, move |updates| {
                follower.run(|events| updates.send(Update::Events(events)));
            });
            trees.send(tree::Chore::Follow(setup.project.clone()));
            trees
        });
        Self { claude, trees, folders: HashSet::from([setup.project.clone()]) }
    }

    pub fn finish(&self) {
        self.claude.send(Instruction::Finish);
    }

    /// An agent that works somewhere else may be in a worktree of its own.
    fn follow_up(&mut self, fact: &Fact) {
        if let (Fact::Profile { profile, .. }, Some(trees)) = (fact, &self.trees)
            && let Some(folder) = &profile.folder
            && self.folders.insert(folder.clone())
        {
            trees.send(tree::Chore::Follow(folder.clone()));
        }
    }
}

fn follow(what: &'static str, updates: &Updates, work: impl FnOnce(&Updates) + Send + 'static) {
    let updates = updates.clone();
    thread::spawn(move || {
        if let Err(fault) = contain(|| work(&updates)) {
            let text = Some(format!("no longer followed, because of {fault}"));
            updates.send(Update::Events(vec![Fact::Problem { about: what.into(), text }.at(Utc::now())]));
        }
    });
}

impl Session {
    pub(super) fn found(&mut self, found: Found) {
        self.catching_up = found.catching_up;
        if found.team.is_some() {
            self.supervisor.reach.mailboxes = found.team;
        }
        self.take(found.events);
        if found.lead_left && matches!(self.kind, Kind::Watched(_)) {
            self.note(Fact::Ended);
        }
    }

    pub(super) fn follow_up(&mut self, event: &Event) {
        match (&event.fact, &mut self.kind) {
            (Fact::Session { id }, Kind::Hosted(_)) => self.record.enter_session(id, self.setup.store(), &self.updates),
            (Fact::Responded { .. }, Kind::Hosted(hosted)) if Some(event.at) > self.team.launched() => {
                hosted.model_answered();
            }
            (fact, Kind::Hosted(hosted)) => hosted.sources.follow_up(fact),
            (fact, Kind::Watched(sources)) => sources.follow_up(fact),
            (_, Kind::Replayed(_)) => {}
        }
    }
}
