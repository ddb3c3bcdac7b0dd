//! Turns the differences in one working tree into facts, each with its cause, and stores what the team changed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::access::{KnownFolders, access_of};
use super::attribution::{Attribution, is_same_to_git};
use super::commits;
use super::git::Git;
use super::logs::Logs;
use super::objects::{Objects, Shelf, Standby};
use super::reflog::{Arrivals, Reflog};
use super::review::Contents;
use super::tree::{Difference, Surveyor, Tree, is_content};
use super::writers::{SeenWrite, WriteScope, WritingCall};
use crate::base::log::OrLog;
use crate::formats::layout::is_litter;
use crate::formats::reformatting::differ_only_in_layout;
use crate::model::{Access, AgentId, Cause, Event, Fact, FileChange, Omission, Time, Version};

const MOST_IGNORED_NAMED: usize = 200;

/// Why a snapshot is taken.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Occasion {
    /// A call is about to run, or has.
    Call,
    /// Writing has stopped for a moment, and no command is running.
    Lull,
    /// A command that is still running has written some of its files. All else is left for later.
    MidCommand,
}

/// What is known of the time in which some changes were made.
pub struct Interval<'a> {
    pub occasion: Occasion,
    /// `None` where crew doesn't see tool calls.
    pub calls: Option<&'a [WritingCall]>,
    /// What an undo has just written, which has its facts already.
    pub restored: &'a HashMap<PathBuf, Option<Version>>,
}

impl Interval<'_> {
    fn calls(&self) -> &[WritingCall] {
        self.calls.unwrap_or_default()
    }

    fn names(&self, file: &Path) -> bool {
        self.calls().iter().any(|call| match &call.scope {
            WriteScope::File(own) => own == file,
            WriteScope::Command(command) => command.names(file),
            WriteScope::Unknown => false,
        })
    }
}

/// What a snapshot is taken with.
pub struct SnapshotTools<'a> {
    pub store: &'a Objects,
    pub standby: &'a mut Standby,
    /// Starts watching a folder.
    pub watch: &'a mut dyn FnMut(&Path),
}

struct SnapshotSurveyor<'a, 'b> {
    tools: &'a mut SnapshotTools<'b>,
    unread_logs: Option<&'a Logs>,
    root: PathBuf,
    /// The folders that it has entered, below the root.
    folders: BTreeMap<PathBuf, Access>,
}

impl Surveyor for SnapshotSurveyor<'_, '_> {
    fn enter(&mut self, folder: &Path) {
        (self.tools.watch)(folder);
        if let (Ok(path), Ok(found)) = (folder.strip_prefix(&self.root), folder.metadata()) {
            self.folders.insert(path.into(), access_of(&found));
        }
    }

    fn skips(&self, file: &Path) -> bool {
        self.unread_logs.is_some_and(|logs| logs.contains(file))
    }

    fn standby(&mut self) -> Option<&mut Standby> {
        Some(self.tools.standby)
    }
}

pub struct Snapshots {
    pub tree: Tree,
    pub logs: Logs,
    folders: KnownFolders,
    /// The tree's own comes first.
    reflogs: Vec<Reflog>,
    attribution: Attribution,
    /// What each file that has changed held at the start.
    originals: HashMap<PathBuf, Option<Version>>,
    named_as_ignored: HashSet<(PathBuf, Vec<AgentId>)>,
    /// The files of which a version should be in the store and isn't.
    not_kept: BTreeSet<PathBuf>,
    last_survey: Time,
}

impl Snapshots {
    pub fn begin(root: &Path, base: Option<&str>, tools: &mut SnapshotTools) -> Result<(Self, Event)> {
        let mut surveyor = SnapshotSurveyor { tools, unread_logs: None, root: root.into(), folders: BTreeMap::new() };
        let (tree, baseline) = Tree::begin(root, base, &mut surveyor)?;
        let mut folders = KnownFolders::default();
        folders.update(&[], surveyor.folders, false);
        let reflogs = tree.repositories().map(|folder| Reflog::from_now_on(Git { root: root.join(folder) }));
        let snapshots = Self {
            reflogs: reflogs.collect::<Result<_>>()?,
            tree,
            folders,
            logs: Logs::default(),
            attribution: Attribution::default(),
            originals: HashMap::new(),
            named_as_ignored: HashSet::new(),
            not_kept: BTreeSet::new(),
            // A change while the tree was being read may have gone into it unseen.
            last_survey: Utc::now(),
        };
        let baseline = Fact::Baseline { root: root.into(), baseline }.at(snapshots.last_survey);
        Ok((snapshots, baseline))
    }

    /// Whether git is in the middle of writing files.
    pub fn is_git_at_work(&self) -> bool {
        self.reflogs.iter().any(Reflog::is_index_locked)
    }

    /// `written` are the paths that the kernel has named, below the root. The empty path means everything.
    pub fn take(&mut self, written: &[PathBuf], interval: &Interval, tools: &mut SnapshotTools) -> Result<Vec<Event>> {
        let mut differences = self.survey(written, interval, tools)?;
        self.reflogs.iter_mut().for_each(Reflog::read);

        let replaced = self.note_originals(&differences);
        differences.retain(|difference| self.is_news(difference, interval));
        let mut events = self.count_writes(written, &differences, interval);
        events.extend(self.explain(&differences, written, interval, tools));
        events.extend(self.store(&events, tools));
        replaced.iter().for_each(|version| tools.standby.release(version));

        events.extend(self.ignored_among(written, interval));
        if interval.occasion != Occasion::MidCommand {
            events.extend(self.review_new_commit());
        }
        Ok(events)
    }

    fn survey(
        &mut self,
        written: &[PathBuf],
        interval: &Interval,
        tools: &mut SnapshotTools,
    ) -> Result<Vec<Difference>> {
        let mut paths = written.to_vec();
        let mut once_ignored = HashSet::new();
        for rules in written.iter().filter(|path| path.ends_with(".gitignore")) {
            once_ignored.extend(self.tree.forget_what_is_ignored());
            paths.extend(rules.parent().map(Into::into));
        }
        if interval.occasion == Occasion::Call {
            paths.extend(self.logs.all().filter_map(|log| log.strip_prefix(&self.tree.root).ok()).map(Into::into));
        }
        let unread_logs = (interval.occasion == Occasion::Lull).then_some(&self.logs);
        let mut surveyor =
            SnapshotSurveyor { tools, unread_logs, root: self.tree.root.clone(), folders: BTreeMap::new() };
        let mut differences = self.tree.survey(&paths, &mut surveyor)?;
        for Difference { path, change, access, was_ignored, .. } in &mut differences {
            *was_ignored = change.before.is_none() && path.ancestors().any(|above| once_ignored.contains(above));
            change.surroundings = self.folders.around(path, *access).if_any();
        }
        self.folders.update(&paths, surveyor.folders, !interval.calls().is_empty());
        Ok(differences)
    }

    /// Returns the versions that were replaced and are no originals, which need no standby copy after this snapshot.
    fn note_originals(&mut self, differences: &[Difference]) -> Vec<Version> {
        let mut replaced = Vec::new();
        for Difference { path, change, .. } in differences {
            if self.originals.contains_key(path) {
                replaced.extend(change.before.clone());
            } else {
                self.originals.insert(path.clone(), change.before.clone());
            }
        }
        replaced
    }

    fn is_news(&self, difference: &Difference, interval: &Interval) -> bool {
        let file = self.tree.root.join(&difference.path);
        let is_undos = interval.restored.get(&file) == Some(&difference.change.after);
        let is_line_of_log = difference.is_append && self.logs.contains(&file) && !interval.names(&file);
        !is_undos && !is_line_of_log
    }

    /// Returns corrections to earlier facts.
    fn count_writes(&mut self, written: &[PathBuf], differences: &[Difference], interval: &Interval) -> Vec<Event> {
        self.attribution.forget_all_but(interval.calls());
        let paths = written.iter().chain(differences.iter().map(|difference| &difference.path));
        // A command that has failed may account for fewer writes than it did.
        let mut files = self.attribution.tallied();
        files.extend(paths.map(|path| self.tree.root.join(path)));
        files.iter().flat_map(|file| self.attribution.count_write(file, interval.calls())).collect()
    }

    fn explain(
        &mut self,
        differences: &[Difference],
        written: &[PathBuf],
        interval: &Interval,
        tools: &SnapshotTools,
    ) -> Vec<Event> {
        let since = std::mem::replace(&mut self.last_survey, Utc::now());
        if differences.is_empty() {
            return Vec::new();
        }
        let circumstances = Circumstances {
            root: self.tree.root.clone(),
            arrivals: self.arrivals(interval),
            replaced: differences.iter().filter_map(|found| found.change.before.as_ref()?.digest()).collect(),
            shelf: Shelf { store: Some(tools.store.clone()), standby: Some(tools.standby.objects.clone()) },
            committed: OnceCell::new(),
        };
        let mut events = Vec::new();
        for difference in differences {
            // A file that git no longer ignores was there before, and nobody has written it.
            let has_only_come_to_light = difference.change.before.is_none()
                && difference.at < since
                && !written.iter().any(|named| difference.path.starts_with(named));
            let changes = match interval.calls {
                None => vec![difference.change.clone()],
                Some(_) if has_only_come_to_light => circumstances.explain(difference, &self.attribution, &[]),
                // It looks new, but it may hold much that no call wrote.
                Some(calls) if difference.was_ignored => circumstances.explain(
                    difference,
                    &self.attribution,
                    &Vec::from_iter(calls.iter().map(WritingCall::unknown)),
                ),
                Some(calls) => circumstances.explain(difference, &self.attribution, calls),
            };
            // Each change of a file needs a time of its own, after the last snapshot.
            let tick = TimeDelta::microseconds(1);
            let mut at = difference.at.min(self.last_survey - tick).max(since + tick);
            for change in changes {
                events.extend(self.record(difference, change, at, interval));
                at += tick;
            }
        }
        events
    }

    fn arrivals(&self, interval: &Interval) -> Arrivals {
        let mut arrivals = Arrivals::default();
        let merges = interval.calls().iter().filter_map(WritingCall::command).any(|command| command.footprint.merges);
        for reflog in &self.reflogs {
            reflog.add_arrivals(&mut arrivals);
            if merges {
                reflog.add_unfinished_merge(&mut arrivals);
            }
        }
        arrivals
    }

    fn record(&mut self, difference: &Difference, mut change: FileChange, at: Time, interval: &Interval) -> Vec<Event> {
        let (root, file) = (self.tree.root.clone(), self.tree.root.join(&difference.path));
        change.source.take_if(|source| self.tree.has_followed(source));
        change.surroundings.take_if(|_| !change.cause.as_ref().is_some_and(Cause::is_stored));
        let is_agents = matches!(change.cause, Some(Cause::Agent(_)));
        let becomes_log = if difference.is_append && !is_agents {
            self.logs.note_append(&file, change.tracked)
        } else {
            self.logs.note_edit(&file);
            false
        };
        let changed = Fact::Changed { root, path: as_text(&difference.path), change }.at(at);
        self.attribution.remember(&file, &changed, interval.calls());
        let omitted = Fact::Omitted { path: as_text(&file), omission: Omission::Log, by: Vec::new() };
        [changed].into_iter().chain(becomes_log.then(|| omitted.at(at))).collect()
    }

    /// Puts every version that an undo of these events could need into the store. Returns a problem if one is lost.
    fn store(&mut self, events: &[Event], tools: &SnapshotTools) -> Option<Event> {
        let mut in_git: HashMap<&Path, Vec<(&Path, &str)>> = HashMap::new();
        for event in events {
            let Fact::Changed { path, change, .. } = &event.fact else { continue };
            if !change.cause.as_ref().is_some_and(Cause::is_stored) {
                continue;
            }
            let original = self.originals.get(path).and_then(Option::as_ref);
            let versions = original.into_iter().chain(&change.before).chain(&change.after);
            for digest in versions.filter_map(Version::digest) {
                if !tools.store.take_from(&tools.standby.objects, digest) {
                    in_git.entry(self.tree.repository_of(path)).or_default().push((path, digest));
                }
            }
        }
        let known_losses = self.not_kept.len();
        for (folder, wanted) in in_git {
            let digests: BTreeSet<&str> = wanted.iter().map(|(_, digest)| *digest).collect();
            let keep = |digest: &str, bytes: &[u8]| _ = tools.store.put(digest, bytes).or_log("store a file");
            Git { root: self.tree.root.join(folder) }
                .blobs(&Vec::from_iter(digests), keep)
                .or_log("read files from git");
            let lost = wanted.into_iter().filter(|(_, digest)| !tools.store.has(digest));
            self.not_kept.extend(lost.map(|(path, _)| path.into()));
        }
        let first = self.not_kept.first().filter(|_| self.not_kept.len() > known_losses)?.display();
        let others =
            if self.not_kept.len() > 1 { format!(" and {} more", self.not_kept.len() - 1) } else { String::new() };
        let text = format!("crew has no copy of a version of {first}{others}, so that change can't be undone");
        Some(Fact::problem(format!("Keeping files of {}", self.tree.root.display()), text).at(Utc::now()))
    }

    /// The ignored files that the team may have changed, as far as they lie in folders that are watched.
    fn ignored_among(&mut self, written: &[PathBuf], interval: &Interval) -> Vec<Event> {
        let mut events = Vec::new();
        for path in written {
            if !is_content(path) || !self.tree.ignores(path) || is_litter(&path.to_string_lossy()) {
                continue;
            }
            let file = self.tree.root.join(path);
            let may_write = |call: &&WritingCall| !matches!(&call.scope, WriteScope::File(own) if *own != file);
            let by: Vec<AgentId> = interval.calls().iter().filter(may_write).map(|call| call.agent.clone()).collect();
            let has_room = self.named_as_ignored.len() < MOST_IGNORED_NAMED;
            if !by.is_empty() && has_room && self.named_as_ignored.insert((file.clone(), by.clone())) {
                events.push(Fact::Omitted { path: as_text(&file), omission: Omission::Ignored, by }.at(Utc::now()));
            }
        }
        events
    }

    fn review_new_commit(&mut self) -> Option<Event> {
        let new_commits: Vec<bool> = self.reflogs.iter_mut().map(Reflog::start_afresh).collect();
        if new_commits.first() != Some(&true) {
            return None;
        }
        let git = Git { root: self.tree.root.clone() };
        commits::review(&git, self.tree.base(), self.originals.keys().map(PathBuf::as_path))
    }
}

/// What is true of all the differences in one snapshot.
struct Circumstances<'a> {
    root: PathBuf,
    arrivals: Arrivals,
    /// The digests of the contents that were written over or removed.
    replaced: HashSet<&'a str>,
    shelf: Shelf,
    /// The files of the commit that is checked out.
    committed: OnceCell<Option<HashMap<PathBuf, Version>>>,
}

impl Circumstances<'_> {
    fn explain(&self, difference: &Difference, attribution: &Attribution, calls: &[WritingCall]) -> Vec<FileChange> {
        let (file, change) = (self.root.join(&difference.path), &difference.change);
        let seen = SeenWrite {
            file: &file,
            change,
            written: difference.written,
            is_renamed: change.after.as_ref().and_then(Version::digest).is_some_and(|new| self.replaced.contains(new)),
            is_as_committed: &|| self.is_as_committed(difference),
            has_only_new_layout: &|| {
                let content = |version: &Option<Version>| self.shelf.get(&file, version.as_ref()?);
                let contents = content(&change.before).zip(content(&change.after));
                contents.is_some_and(|(old, new)| differ_only_in_layout(&old, &new))
            },
        };
        attribution.explain(&seen, calls, &self.arrivals)
    }

    fn is_as_committed(&self, Difference { path, change, .. }: &Difference) -> bool {
        let committed = self.committed.get_or_init(|| {
            let git = Git { root: self.root.clone() };
            git.files_of(&git.head()).or_log("list a commit's files").map(HashMap::from_iter)
        });
        committed.as_ref().is_some_and(|files| is_same_to_git(&files.get(path).cloned(), &change.after))
    }
}

/// The journal holds only UTF-8.
fn as_text(path: &Path) -> PathBuf {
    path.to_string_lossy().as_ref().into()
}
