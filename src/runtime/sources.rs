//! Starts the threads that follow files, and tells them of what the team turns out to involve.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;

use chrono::Utc;

use super::{Message, Runtime};
use crate::app::Mode;
use crate::claude::Aliases;
use crate::claude::follower::{self, Follower, Found, Process};
use crate::fault::contain;
use crate::files::Orders;
use crate::project::documents::Documents;
use crate::project::tree;
use crate::team::{Event, Fact};

pub(super) struct Sources {
    pub claude: Orders<follower::Order>,
    pub documents: Documents,
    /// `None` for a run that has ended, where the project as it is now says nothing about it.
    pub trees: Option<Orders<tree::Order>>,
    folders: HashSet<PathBuf>,
}

impl Runtime {
    /// `pictures` is where screenshots are kept, or `None` to leave the project alone.
    pub(super) fn start_sources(&mut self, process: Process, aliases: Aliases, pictures: Option<PathBuf>) {
        let (follower, claude) = Follower::new(self.setup.home.clone(), process, aliases, self.setup.prices.clone());
        self.follow("Claude Code's files", move |send| {
            follower.run(|found| send(Message::Found(found)));
            send(Message::FollowerFinished);
        });
        let documents = Documents::new(&self.setup.project, self.setup.reports.clone());
        let trees = pictures.map(|pictures| {
            let documents = documents.clone();
            self.follow("Workflow files", move |send| {
                documents.follow(&pictures, |events| send(Message::Events(events)))
            });
            let (follower, orders) = tree::Follower::new();
            self.follow("The working tree", move |send| follower.run(|events| send(Message::Events(events))));
            orders.send(tree::Order::Follow(self.setup.project.clone()));
            orders
        });
        self.sources = Some(Sources { claude, documents, trees, folders: HashSet::from([self.setup.project.clone()]) });
    }

    /// `work` gets a function that sends a message, and says whether anyone still listens.
    fn follow(&self, what: &'static str, work: impl FnOnce(&dyn Fn(Message) -> bool) + Send + 'static) {
        let sender = self.sender.clone();
        thread::spawn(move || {
            let send = |message| sender.blocking_send(message).is_ok();
            if let Err(fault) = contain(|| work(&send)) {
                let text = Some(format!("no longer followed, because of {fault}"));
                send(Message::Events(vec![Fact::Problem { about: what.into(), text }.at(Utc::now())]));
            }
        });
    }

    pub(super) fn finish_sources(&mut self) {
        self.sources.iter().for_each(|sources| sources.claude.send(follower::Order::Finish));
    }

    pub(super) fn found(&mut self, found: Found) {
        self.app.catching_up = found.catching_up;
        self.supervisor.reach.mailboxes = found.team.or(self.supervisor.reach.mailboxes.take());
        self.take(found.events);
        if found.lead_left && self.app.mode == Mode::Watch {
            self.note(Fact::Ended);
        }
    }

    pub(super) fn follow_up(&mut self, event: &Event) {
        match (&event.fact, &mut self.sources) {
            (Fact::Session { id }, _) if self.app.mode == Mode::Host => self.enter_session(id),
            // An agent that works somewhere else may be in a worktree of its own.
            (Fact::Profile { profile, .. }, Some(Sources { trees: Some(trees), folders, .. })) => {
                let is_new = |folder: &&PathBuf| folders.insert((*folder).clone());
                profile.folder.iter().filter(is_new).for_each(|folder| trees.send(tree::Order::Follow(folder.clone())));
            }
            (Fact::Responded { .. }, _) if Some(event.at) > self.app.team.launched() => self.review_layers(),
            _ => {}
        }
    }
}
