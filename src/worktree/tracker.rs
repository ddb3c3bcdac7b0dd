//! The thread that follows a run's working trees.
//!
//! It is told whenever the calls that may write files change. It first takes in all that was written until then, so
//! each change falls in a time with one known set of writers. Only what the kernel says was written is looked at, so
//! the cost does not grow with the repository.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::Utc;
use tokio::sync::oneshot;

use super::git::Git;
use super::objects::{Objects, Standby};
use super::restore::{self, Undone};
use super::snapshots::{Interval, Snapshots};
use super::writers::{WriteScope, WritingCall};
use crate::base::files::{Depth, Remote, Wakeup, Watch};
use crate::model::{Event, Fact, Version};
use crate::run::journal::Run;
use crate::worktree::review::UndoPlan;

/// A change between calls waits this long, for the rest of a save or a checkout.
const SETTLES_WITHIN: Duration = Duration::from_millis(200);

pub enum Chore {
    /// Follow the working tree that this folder is in.
    Follow(PathBuf),
    /// The same, but only if it is a worktree or a clone of the project.
    FollowIfKin(PathBuf),
    /// These calls may write from now on. `taken` is told once all that came before has been seen.
    Writers {
        writers: Vec<WritingCall>,
        taken: Option<oneshot::Sender<()>>,
    },
    /// These calls have been able to write for a moment already, so what has not been seen yet is theirs.
    WritersAlready(Vec<WritingCall>),
    /// Look at everything now.
    Survey(oneshot::Sender<()>),
    /// Take in what is left, and end.
    Finish(oneshot::Sender<()>),
    Restore(Box<UndoPlan>, Run, oneshot::Sender<Result<(), String>>),
}

pub struct Tracker {
    watch: Watch<Chore>,
    trees: Vec<Snapshots>,
    store: Objects,
    standby: Standby,
    /// `None` where crew doesn't see tool calls.
    writers: Option<Vec<WritingCall>>,
    chores: VecDeque<Chore>,
    /// What has been written and not yet looked at, and since when.
    written: BTreeSet<PathBuf>,
    written_since: Option<Instant>,
    /// Whether the kernel can't be relied on to name every write.
    is_watch_faulty: bool,
    /// The trees whose last survey failed.
    blind: BTreeSet<PathBuf>,
    events: Vec<Event>,
}

impl Tracker {
    pub fn new(store: Objects, standby: Objects, sees_calls: bool) -> (Self, Remote<Chore>) {
        let (watch, remote) = Watch::new();
        let (standby, writers) = (Standby::new(standby), sees_calls.then(Vec::new));
        let (trees, chores, written, written_since, is_watch_faulty, blind, events) = Default::default();
        (
            Self {
                watch,
                trees,
                store,
                standby,
                writers,
                chores,
                written,
                written_since,
                is_watch_faulty,
                blind,
                events,
            },
            remote,
        )
    }

    /// Goes on until `report` says that nobody listens.
    pub fn run(mut self, report: impl Fn(Vec<Event>) -> bool) {
        let tell = |tracker: &mut Self| tracker.events.is_empty() || report(std::mem::take(&mut tracker.events));
        loop {
            // While a command runs, its end will do as well.
            let has_command = self.writers.iter().flatten().any(|writer| writer.reach == WriteScope::Anything);
            let due = self.written_since.filter(|_| !has_command).map(|since| since + SETTLES_WITHIN);
            if let Some(chore) = self.chores.pop_front() {
                if !self.carry_out(chore, &tell) {
                    return;
                }
            } else if due.is_some_and(|due| due <= Instant::now()) {
                self.snapshot(false, &HashMap::new());
            } else {
                let wakeup = self.watch.next_until(due);
                self.hear(wakeup);
            }
            if !tell(&mut self) {
                return;
            }
        }
    }

    /// Whoever waits for a chore is answered only after its events have been told.
    fn carry_out(&mut self, chore: Chore, tell: &dyn Fn(&mut Self) -> bool) -> bool {
        match chore {
            Chore::Follow(folder) => self.follow(&folder, false),
            Chore::FollowIfKin(folder) => self.follow(&folder, true),
            Chore::WritersAlready(writers) => self.writers = Some(writers),
            Chore::Writers { writers, taken } => {
                // A call that has stopped waiting may have written something by now.
                if taken.as_ref().is_some_and(oneshot::Sender::is_closed) {
                    let maybe =
                        writers.iter().map(|writer| WritingCall { reach: WriteScope::Background, ..writer.clone() });
                    self.writers.get_or_insert_default().extend(maybe);
                }
                self.catch_up(&HashMap::new());
                self.writers = Some(writers);
                if let Some(taken) = taken {
                    let _ = taken.send(());
                }
            }
            Chore::Survey(done) => {
                self.look_at_everything();
                self.catch_up(&HashMap::new());
                let goes_on = tell(self);
                let _ = done.send(());
                return goes_on;
            }
            Chore::Finish(done) => {
                self.catch_up(&HashMap::new());
                tell(self);
                let _ = done.send(());
                return false;
            }
            Chore::Restore(plan, run, done) => {
                self.catch_up(&HashMap::new());
                let Undone { events, fault } = restore::carry_out(&plan, &run);
                let restored = plan.files.iter().map(|file| (file.root.join(&file.path), file.change.after.clone()));
                self.events.extend(events);
                self.catch_up(&restored.collect());
                let goes_on = tell(self);
                let _ = done.send(fault.map_or(Ok(()), Err));
                return goes_on;
            }
        }
        true
    }

    fn hear(&mut self, wakeup: Wakeup<Chore>) {
        self.chores.extend(wakeup.instructions);
        if let Some(fault) = wakeup.fault.filter(|_| !std::mem::replace(&mut self.is_watch_faulty, true)) {
            self.events.push(Fact::Problem { about: "Watching the project".into(), text: Some(fault) }.at(Utc::now()));
        }
        if wakeup.rescan {
            self.look_at_everything();
        }
        let is_news = |path: &PathBuf| {
            let has_it = |snapshots: &Snapshots| path.starts_with(&snapshots.tree.root) && !snapshots.is_log(path);
            self.trees.iter().any(has_it)
        };
        self.written.extend(wakeup.paths.into_iter().filter(is_news));
        if !self.written.is_empty() {
            self.written_since.get_or_insert_with(Instant::now);
        }
    }

    fn look_at_everything(&mut self) {
        self.written.extend(self.trees.iter().map(|snapshots| snapshots.tree.root.clone()));
    }

    fn catch_up(&mut self, restored: &HashMap<PathBuf, Option<Version>>) {
        if self.trees.is_empty() {
            return;
        }
        let wakeup = self.watch.until_now(&self.standby.objects.0.with_file_name("marks"));
        self.hear(wakeup);
        if self.is_watch_faulty {
            self.look_at_everything();
        }
        self.snapshot(true, restored);
    }

    fn snapshot(&mut self, ends_at_call: bool, restored: &HashMap<PathBuf, Option<Version>>) {
        let written = std::mem::take(&mut self.written);
        self.written_since = None;
        self.watch.forget_what_is_missing();
        // A worktree that is removed has not had its files deleted by anyone.
        self.trees.retain(|snapshots| snapshots.tree.root.exists());
        let interval = Interval { writers: self.writers.as_deref(), ends_at_call, restored };
        for snapshots in &mut self.trees {
            let root = snapshots.tree.root.clone();
            let mut paths: Vec<PathBuf> =
                written.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Into::into).collect();
            paths.extend(self.blind.contains(&root).then(PathBuf::new));
            let fault = match snapshots.take(
                &paths,
                &interval,
                (&self.store, &mut self.standby),
                &mut watcher(&mut self.watch),
            ) {
                Ok(events) => {
                    self.events.extend(events);
                    None
                }
                Err(error) => Some(format!("{error:#}")),
            };
            let is_news = if fault.is_some() { self.blind.insert(root.clone()) } else { self.blind.remove(&root) };
            self.events.extend(is_news.then(|| Fact::LostSight { root, fault }.at(Utc::now())));
        }
    }

    fn follow(&mut self, folder: &Path, must_be_kin: bool) {
        let Some(git) = Git::containing(folder) else { return };
        // Trees that start from one commit can be compared by their differences alone.
        let base = self.trees.first().and_then(|project| git.resolve(&format!("{}^{{commit}}", project.tree.base())));
        if must_be_kin && base.is_none() {
            return;
        }
        let root = git.root;
        let has_it =
            |snapshots: &Snapshots| snapshots.tree.repositories().any(|own| snapshots.tree.root.join(own) == root);
        // A repository that was just cloned into a followed tree is part of that.
        self.catch_up(&HashMap::new());
        if self.trees.iter().any(has_it) {
            return;
        }
        match Snapshots::begin(&root, base.as_deref(), &mut self.standby, &mut watcher(&mut self.watch)) {
            Ok((snapshots, baseline)) => {
                self.trees.push(snapshots);
                self.events.push(baseline);
            }
            Err(error) => self.events.push(Fact::LostSight { root, fault: Some(format!("{error:#}")) }.at(Utc::now())),
        }
    }
}

fn watcher(watch: &mut Watch<Chore>) -> impl FnMut(&Path) {
    |folder| {
        watch.want(folder, Depth::Changes);
        watch.attach_now();
    }
}
