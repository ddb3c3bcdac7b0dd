//! The thread that follows a run's working trees.
//!
//! It is told whenever the calls that may write files change. It first takes in all that was written until then, so
//! each change falls in a time with one known set of calls. Only what the kernel says was written is looked at, so
//! the cost does not grow with the repository.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::Utc;
use tokio::sync::oneshot;

use super::git::Git;
use super::objects::{Objects, Standby};
use super::restore::{Restorer, Undone};
use super::review::{UndoError, UndoPlan};
use super::snapshots::{Interval, Occasion, SnapshotTools, Snapshots};
use super::writers::{PlacedCommand, WritingCall};
use crate::base::files::{Depth, Remote, Wakeup, Watch};
use crate::model::{Event, Fact, Version};

/// A change between calls waits this long, for the rest of a save or a checkout.
const SETTLES_WITHIN: Duration = Duration::from_millis(200);
/// The same for a file that a running command names, where a second writer must be told from the first.
const SETTLES_MID_COMMAND_WITHIN: Duration = Duration::from_millis(10);
/// A file that is written more often than this during one command waits for its end.
const MOST_LOOKS_MID_COMMAND: u8 = 100;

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
    /// These calls have been able to write for a moment already, so what has not been seen yet may be theirs.
    WritersAlready(Vec<WritingCall>),
    /// Look at everything now.
    Survey(oneshot::Sender<()>),
    /// Take in what is left, and end.
    Finish(oneshot::Sender<()>),
    Restore(Box<UndoPlan>, Restorer, oneshot::Sender<Result<(), UndoError>>),
}

pub struct Tracker {
    watch: Watch<Chore>,
    trees: Vec<Snapshots>,
    store: Objects,
    standby: Standby,
    /// `None` where crew doesn't see tool calls.
    calls: Option<Vec<WritingCall>>,
    chores: VecDeque<Chore>,
    unseen: UnseenPaths,
    /// Those that a running command names, and how often each has been looked at while it ran.
    unseen_mid_command: UnseenPaths,
    looks_mid_command: HashMap<PathBuf, u8>,
    /// Whether the kernel can't be relied on to name every write.
    is_watch_faulty: bool,
    /// The trees whose last survey failed.
    blind: BTreeSet<PathBuf>,
    events: Vec<Event>,
}

/// What has been written and not yet looked at, and since when.
#[derive(Default)]
struct UnseenPaths {
    paths: BTreeSet<PathBuf>,
    since: Option<Instant>,
}

impl UnseenPaths {
    fn add(&mut self, path: PathBuf) {
        self.paths.insert(path);
        self.since.get_or_insert_with(Instant::now);
    }
}

impl Tracker {
    pub fn new(store: Objects, standby: Objects, sees_calls: bool) -> (Self, Remote<Chore>) {
        let (watch, remote) = Watch::new();
        let tracker = Self {
            watch,
            trees: Vec::new(),
            store,
            standby: Standby::new(standby),
            calls: sees_calls.then(Vec::new),
            chores: VecDeque::new(),
            unseen: UnseenPaths::default(),
            unseen_mid_command: UnseenPaths::default(),
            looks_mid_command: HashMap::new(),
            is_watch_faulty: false,
            blind: BTreeSet::new(),
            events: Vec::new(),
        };
        (tracker, remote)
    }

    /// Goes on until `report` says that nobody listens.
    pub fn run(mut self, report: impl Fn(Vec<Event>) -> bool) {
        let tell = |tracker: &mut Self| tracker.events.is_empty() || report(std::mem::take(&mut tracker.events));
        loop {
            let next = self.next_snapshot();
            if let Some(chore) = self.chores.pop_front() {
                if !self.carry_out(chore, &tell) {
                    return;
                }
            } else if let Some((_, occasion)) = next.filter(|(due, _)| *due <= Instant::now()) {
                self.snapshot(occasion, &HashMap::new());
            } else {
                let wakeup = self.watch.next_until(next.map(|(due, _)| due));
                self.hear(wakeup);
            }
            if !tell(&mut self) {
                return;
            }
        }
    }

    fn next_snapshot(&self) -> Option<(Instant, Occasion)> {
        if self.calls.iter().flatten().any(|call| call.command().is_some()) {
            // For the files that it doesn't name, a command's end will do.
            Some((self.unseen_mid_command.since? + SETTLES_MID_COMMAND_WITHIN, Occasion::MidCommand))
        } else {
            Some((self.unseen.since? + SETTLES_WITHIN, Occasion::Lull))
        }
    }

    /// Whoever waits for a chore is answered only after its events have been told. One who has left needs no answer.
    fn carry_out(&mut self, chore: Chore, tell: &dyn Fn(&mut Self) -> bool) -> bool {
        match chore {
            Chore::Follow(folder) => self.follow(&folder, false),
            Chore::FollowIfKin(folder) => self.follow(&folder, true),
            Chore::WritersAlready(calls) => self.set_calls(calls),
            Chore::Writers { writers, taken } => {
                // A call that has stopped waiting may have written something by now.
                if taken.as_ref().is_some_and(oneshot::Sender::is_closed) {
                    self.calls.get_or_insert_default().extend(writers.iter().map(WritingCall::unknown));
                }
                self.catch_up(&HashMap::new());
                self.set_calls(writers);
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
                self.standby.clear_away();
                let _ = done.send(());
                return false;
            }
            Chore::Restore(plan, restorer, done) => {
                self.catch_up(&HashMap::new());
                let Undone { events, outcome } = restorer.carry_out(&plan);
                let restored = plan.files.iter().map(|file| (file.place(), file.change.after.clone()));
                self.events.extend(events);
                self.catch_up(&restored.collect());
                let goes_on = tell(self);
                let _ = done.send(outcome);
                return goes_on;
            }
        }
        true
    }

    fn set_calls(&mut self, calls: Vec<WritingCall>) {
        calls.iter().filter_map(WritingCall::command).for_each(|command| command.place());
        self.standby.note_writers(calls.iter().map(|call| call.agent.clone()).collect());
        self.looks_mid_command.clear();
        self.calls = Some(calls);
    }

    fn hear(&mut self, wakeup: Wakeup<Chore>) {
        self.chores.extend(wakeup.instructions);
        if let Some(fault) = wakeup.fault.filter(|_| !std::mem::replace(&mut self.is_watch_faulty, true)) {
            self.events.push(Fact::problem("Watching the project", fault).at(Utc::now()));
        }
        if wakeup.rescan {
            self.look_at_everything();
        }
        for path in wakeup.paths {
            let mut commands = self.calls.iter().flatten().filter_map(WritingCall::command);
            if commands.any(|command| command.is_followed_at(&path))
                && self.looks_mid_command.get(&path) < Some(&MOST_LOOKS_MID_COMMAND)
            {
                self.unseen_mid_command.add(path.clone());
            }
            if self.trees.iter().any(|own| path.starts_with(&own.tree.root) && !own.logs.contains(&path)) {
                self.unseen.add(path);
            }
        }
    }

    fn look_at_everything(&mut self) {
        for snapshots in &self.trees {
            self.unseen.add(snapshots.tree.root.clone());
        }
    }

    fn catch_up(&mut self, restored: &HashMap<PathBuf, Option<Version>>) {
        if !self.trees.is_empty() {
            let wakeup = self.watch.until_now(&self.standby.objects.0.join("marks"));
            self.hear(wakeup);
        }
        if self.is_watch_faulty {
            self.look_at_everything();
        }
        self.snapshot(Occasion::Call, restored);
    }

    fn snapshot(&mut self, occasion: Occasion, restored: &HashMap<PathBuf, Option<Version>>) {
        let reverts = self.calls.iter().flatten().filter_map(WritingCall::command).any(PlacedCommand::reverts_any);
        if occasion == Occasion::MidCommand && reverts && self.trees.iter().any(Snapshots::is_git_at_work) {
            // A file that git is putting back is gone for a moment, and nothing accounts for that.
            self.unseen_mid_command.since = Some(Instant::now());
            return;
        }
        let mut written = std::mem::take(&mut self.unseen_mid_command).paths;
        if occasion == Occasion::MidCommand {
            for path in &written {
                *self.looks_mid_command.entry(path.clone()).or_default() += 1;
            }
        } else {
            written.extend(std::mem::take(&mut self.unseen).paths);
        }
        self.watch.forget_what_is_missing();
        self.forget_removed_trees();

        let interval = Interval { occasion, calls: self.calls.as_deref(), restored };
        let watch = &mut watcher(&mut self.watch);
        let mut tools = SnapshotTools { store: &self.store, standby: &mut self.standby, watch };
        for snapshots in &mut self.trees {
            let root = snapshots.tree.root.clone();
            let mut paths: Vec<PathBuf> =
                written.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Into::into).collect();
            paths.extend(self.blind.contains(&root).then(PathBuf::new));
            let fault = match snapshots.take(&paths, &interval, &mut tools) {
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

    /// A worktree that is removed has not had its files deleted by anyone, and leaves nothing to be blind to.
    fn forget_removed_trees(&mut self) {
        let project = self.trees.first().map(|project| project.tree.root.clone());
        // What git ignores can keep a worktree's folder in being.
        let is_removed =
            |root: &Path| !root.exists() || (Some(root) != project.as_deref() && !root.join(".git").exists());
        self.trees.retain(|snapshots| !is_removed(&snapshots.tree.root));
        for root in self.blind.extract_if(.., |root| is_removed(root)) {
            self.events.push(Fact::LostSight { root, fault: None }.at(Utc::now()));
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
        let watch = &mut watcher(&mut self.watch);
        let mut tools = SnapshotTools { store: &self.store, standby: &mut self.standby, watch };
        match Snapshots::begin(&root, base.as_deref(), &mut tools) {
            Ok((snapshots, baseline)) => {
                self.trees.push(snapshots);
                self.events.push(baseline);
            }
            Err(error) => {
                self.blind.insert(root.clone());
                self.events.push(Fact::LostSight { root, fault: Some(format!("{error:#}")) }.at(Utc::now()));
            }
        }
    }
}

fn watcher(watch: &mut Watch<Chore>) -> impl FnMut(&Path) {
    |folder| {
        watch.want(folder, Depth::Changes);
        watch.attach_now();
    }
}
