//! Watches folders, including those that don't exist yet, and says which files need reading.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Config, ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{entries, is_real_folder};
use crate::base::log::OrLog;

/// inotify needs a watch for each folder. macOS covers a tree with one, and starts over for each that is added.
const REACH: RecursiveMode =
    if cfg!(target_os = "macos") { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
const MARK_SEEN_WITHIN: Duration = Duration::from_secs(1);
const TOO_LARGE_TO_WATCH: [&str; 3] = [".git", "node_modules", "target"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Changes to the folder's own files, from now on.
    Changes,
    /// The folder's own files, those that are there already included.
    Files,
    /// The same for every folder below it.
    Tree,
}

enum Signal<Instruction> {
    Disk(notify::Result<notify::Event>),
    Instruction(Instruction),
}

/// Gives instructions to the thread that owns a [`Watch`].
pub struct Remote<Instruction>(Sender<Signal<Instruction>>);

impl<Instruction> Clone for Remote<Instruction> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Instruction> Remote<Instruction> {
    pub fn send(&self, instruction: Instruction) {
        let _ = self.0.send(Signal::Instruction(instruction));
    }
}

#[derive(Debug)]
pub struct Wakeup<Instruction> {
    pub instructions: Vec<Instruction>,
    /// What was written, or has gone, or was found in a folder that has only now come under watch.
    pub paths: BTreeSet<PathBuf>,
    /// Changes may have been missed. `paths` has all that is there; what has gone is for the owner to find.
    pub rescan: bool,
    /// Why a folder could not be watched, and how to mend that.
    pub fault: Option<String>,
}

impl<Instruction> Default for Wakeup<Instruction> {
    fn default() -> Self {
        Self { instructions: Vec::new(), paths: BTreeSet::new(), rescan: false, fault: None }
    }
}

pub struct Watch<Instruction> {
    watcher: notify::Result<RecommendedWatcher>,
    reach: RecursiveMode,
    home: PathBuf,
    signals: Receiver<Signal<Instruction>>,
    wanted: BTreeMap<PathBuf, Depth>,
    /// Wanted, but not yet watched and listed. The nearest folder above each is watched in its place.
    awaited: BTreeSet<PathBuf>,
    watched: HashSet<PathBuf>,
    early: Wakeup<Instruction>,
}

impl<Instruction: Send + 'static> Watch<Instruction> {
    pub fn new() -> (Self, Remote<Instruction>) {
        // With all kinds of event, reading a file would be one more change to read it for.
        Self::of_kinds(EventKindMask::CORE)
    }

    /// One that wakes when a file comes, goes, moves or is closed by a writer, and not at each write.
    pub fn of_whole_files() -> (Self, Remote<Instruction>) {
        let names = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
        Self::of_kinds(names | EventKindMask::ACCESS_CLOSE)
    }

    fn of_kinds(kinds: EventKindMask) -> (Self, Remote<Instruction>) {
        let (sender, signals) = mpsc::channel();
        let instructions = Remote(sender.clone());
        let config = Config::default().with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(move |event| drop(sender.send(Signal::Disk(event))), config);
        (
            Self {
                watcher,
                reach: REACH,
                home: etcetera::home_dir().unwrap_or_default(),
                signals,
                wanted: BTreeMap::new(),
                awaited: BTreeSet::new(),
                watched: HashSet::new(),
                early: Wakeup::default(),
            },
            instructions,
        )
    }

    pub fn want(&mut self, folder: &Path, depth: Depth) {
        if self.wanted.get(folder).is_none_or(|known| *known < depth) {
            self.wanted.insert(folder.into(), depth);
            self.awaited.insert(folder.into());
        }
    }

    pub fn wants(&self, folder: &Path) -> bool {
        self.wanted.contains_key(folder)
    }

    /// Starts the watches that are wanted without waiting for the next wake-up, which reports what that finds.
    pub fn attach_now(&mut self) {
        let mut wakeup = std::mem::take(&mut self.early);
        self.attach(&mut wakeup);
        self.early = wakeup;
    }

    /// Makes the next wake-up list every wanted folder again.
    pub fn rescan(&mut self) {
        self.awaited.extend(self.wanted.keys().cloned());
    }

    /// Stops waiting for folders that have gone.
    pub fn forget_what_is_missing(&mut self) {
        for folder in std::mem::take(&mut self.awaited) {
            self.wanted.remove(&folder);
        }
    }

    /// All that was written before this call. A file made in `marks` shows when the kernel has told of that much.
    pub fn until_now(&mut self, marks: &Path) -> Wakeup<Instruction> {
        let (mark, deadline) = (marks.join(uuid::Uuid::new_v4().to_string()), Instant::now() + MARK_SEEN_WITHIN);
        let mut all = self.next(false);
        if !self.wants(marks) || !self.watched.contains(marks) {
            std::fs::create_dir_all(marks).or_log("make the folder for marks");
            self.want(marks, Depth::Changes);
            self.attach_now();
        }
        let is_marked = std::fs::write(&mark, "").and_then(|()| std::fs::remove_file(&mark)).is_ok();
        while is_marked && !all.paths.contains(&mark) && !all.rescan && all.fault.is_none() && Instant::now() < deadline
        {
            let Wakeup { instructions, paths, rescan, fault } = self.next_until(Some(deadline));
            all.instructions.extend(instructions);
            all.paths.extend(paths);
            (all.rescan, all.fault) = (rescan, fault);
        }
        all.rescan |= !all.paths.contains(&mark);
        all
    }

    /// Everything that has happened. If nothing has and `may_sleep`, it waits until something does.
    pub fn next(&mut self, may_sleep: bool) -> Wakeup<Instruction> {
        self.next_until((!may_sleep).then(Instant::now))
    }

    /// The same, but it waits no longer than until `deadline`, if there is one.
    pub fn next_until(&mut self, deadline: Option<Instant>) -> Wakeup<Instruction> {
        let mut wakeup = std::mem::take(&mut self.early);
        self.attach(&mut wakeup);
        let is_quiet = wakeup.paths.is_empty() && wakeup.fault.is_none();
        let first = match deadline {
            _ if !is_quiet => None,
            Some(deadline) => self.signals.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => self.signals.recv().ok(),
        };
        let signals: Vec<_> = first.into_iter().chain(self.signals.try_iter().take(4_096)).collect();
        for signal in signals {
            match signal {
                Signal::Instruction(instruction) => wakeup.instructions.push(instruction),
                Signal::Disk(Ok(event)) if !event.need_rescan() => self.take(event, &mut wakeup),
                Signal::Disk(_) => {
                    wakeup.rescan = true;
                    self.watched.clear();
                    self.rescan();
                }
            }
        }
        self.attach(&mut wakeup);
        wakeup
    }

    fn take(&mut self, event: notify::Event, wakeup: &mut Wakeup<Instruction>) {
        let moves = matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        for path in event.paths {
            if moves && self.watched.contains(&path) {
                self.watched.retain(|folder| !folder.starts_with(&path));
                self.awaited.extend(self.wanted.keys().filter(|folder| folder.starts_with(&path)).cloned());
                wakeup.rescan = true;
            }
            if let Some(depth) = path.parent().and_then(|folder| self.wanted.get(folder)) {
                self.found(path, *depth, wakeup);
            }
        }
    }

    fn found(&mut self, path: PathBuf, depth: Depth, wakeup: &mut Wakeup<Instruction>) {
        if depth == Depth::Tree && is_real_folder(&path) {
            if !TOO_LARGE_TO_WATCH.iter().any(|name| path.ends_with(name)) {
                self.want(&path, depth);
            }
        } else {
            wakeup.paths.insert(path);
        }
    }

    /// Watches before it lists, so that no file can slip in between.
    fn attach(&mut self, wakeup: &mut Wakeup<Instruction>) {
        let mut missing = BTreeSet::new();
        while let Some(folder) = self.awaited.pop_first() {
            let nearest = |folder: &Path| folder.ancestors().find(|above| above.is_dir()).map(Path::to_path_buf);
            let Some(existing) = nearest(&folder) else { continue };
            // Where a watch covers a tree, that would be all the user's files. Each wake-up looks for the folder instead.
            if self.reach == RecursiveMode::Recursive && existing != folder && self.home.starts_with(&existing) {
                missing.insert(folder);
                continue;
            }
            if self.watched.insert(existing.clone()) {
                wakeup.fault = wakeup.fault.take().or(self.watch(&existing));
            }
            if existing == folder {
                let depth = self.wanted.get(&folder).copied().filter(|depth| *depth != Depth::Changes);
                for (path, depth) in
                    depth.into_iter().flat_map(|depth| entries(&folder).into_iter().map(move |path| (path, depth)))
                {
                    self.found(path, depth, wakeup);
                }
            } else if nearest(&folder) == Some(existing) {
                missing.insert(folder);
            } else {
                self.awaited.insert(folder);
            }
        }
        self.awaited = missing;
    }

    fn watch(&mut self, folder: &Path) -> Option<String> {
        if self.reach == RecursiveMode::Recursive
            && folder.ancestors().skip(1).any(|above| self.watched.contains(above))
        {
            return None;
        }
        let error = match &mut self.watcher {
            Ok(watcher) => watcher.watch(folder, self.reach).err()?,
            Err(error) => return Some(fault(error, "fs.inotify.max_user_instances=1024")),
        };
        if !folder.is_dir() {
            self.watched.remove(folder);
            return None;
        }
        Some(fault(&error, "fs.inotify.max_user_watches=524288"))
    }
}

fn fault(error: &notify::Error, setting: &str) -> String {
    let cause = if matches!(error.kind, ErrorKind::MaxFilesWatch) {
        "no file watches are left".into()
    } else {
        error.to_string()
    };
    format!("{cause}, so changes to files can be missed. On Linux, `sudo sysctl {setting}` raises the limit.")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn wait_for(watch: &mut Watch<()>, file: &Path) {
        while !watch.next(true).paths.contains(file) {}
    }

    #[test]
    fn a_folder_is_picked_up_when_it_appears_and_again_when_it_is_recreated() {
        let root = tempfile::tempdir().unwrap();
        let (folder, (mut watch, _remote)) = (root.path().join("a/b"), Watch::new());
        watch.want(&folder, Depth::Tree);
        assert!(watch.next(false).paths.is_empty());
        for name in ["first", "second"] {
            fs::create_dir_all(folder.join("c")).unwrap();
            fs::write(folder.join("c").join(name), "").unwrap();
            wait_for(&mut watch, &folder.join("c").join(name));
            fs::remove_dir_all(root.path().join("a")).unwrap();
        }
    }

    #[test]
    fn where_one_watch_covers_a_tree_no_other_is_added_and_only_wanted_folders_report() {
        let root = tempfile::tempdir().unwrap();
        let [wanted, other] = ["wanted", "other"].map(|name| root.path().join(name));
        [&wanted, &other].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let (mut watch, _remote) = Watch::<()>::new();
        watch.reach = RecursiveMode::Recursive;
        [root.path(), &wanted].iter().for_each(|folder| watch.want(folder, Depth::Changes));
        watch.attach_now();
        assert_eq!(watch.watcher.as_ref().unwrap().watched_paths().unwrap().len(), 1);

        [&other, &wanted].iter().for_each(|folder| fs::write(folder.join("file"), "").unwrap());
        let first = std::iter::repeat_with(|| watch.next(true).paths).find(|paths| !paths.is_empty());
        assert_eq!(first, Some([wanted.join("file")].into()));
    }

    #[test]
    fn where_one_watch_covers_a_tree_the_home_folder_never_stands_in_for_one_that_is_missing() {
        let home = tempfile::tempdir().unwrap();
        let (folder, (mut watch, _remote)) = (home.path().join(".agents/sprints"), Watch::<()>::new());
        (watch.reach, watch.home) = (RecursiveMode::Recursive, home.path().into());
        watch.want(&folder, Depth::Tree);
        watch.next(false);
        assert_eq!(watch.watcher.as_ref().unwrap().watched_paths().unwrap().len(), 0);

        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("state.md"), "").unwrap();
        assert_eq!(watch.next(false).paths, [folder.join("state.md")].into());
    }

    #[test]
    fn an_overflow_lists_everything_again() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("file"), "").unwrap();
        let (mut watch, instructions) = Watch::<()>::new();
        watch.want(root.path(), Depth::Files);
        watch.next(false);
        let overflow = notify::Event::new(EventKind::Other).set_flag(notify::event::Flag::Rescan);
        instructions.0.send(Signal::Disk(Ok(overflow))).unwrap();
        let wakeup = watch.next(true);
        assert!(wakeup.rescan && wakeup.paths.contains(&root.path().join("file")));
    }

    #[test]
    fn running_out_of_watches_names_the_remedy_and_still_lists() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("file"), "").unwrap();
        let (mut watch, _remote) = Watch::<()>::new();
        watch.watcher = Err(notify::Error::new(ErrorKind::MaxFilesWatch));
        watch.want(root.path(), Depth::Files);
        let wakeup = watch.next(true);
        assert!(
            wakeup
                .fault
                .unwrap()
                .contains("no file watches are left, so changes to files can be missed. On Linux, `sudo sysctl")
        );
        assert_eq!(wakeup.paths.len(), 1);
    }
}
