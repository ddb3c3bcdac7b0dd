//! Turns the differences in one working tree into facts, each with its cause, and stores what the team changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::commits;
use super::git::Git;
use super::objects::{Objects, Standby};
use super::reflog::Reflog;
use super::tree::{Difference, Surveyor, Tree, is_content};
use super::writers::{WritingCall, cause_of};
use crate::formats::layout::{is_litter, is_source};
use crate::model::{Cause, Event, Fact, Omission, Time, Version};

/// A file that has only grown this many times in a row, between tool calls, is a log.
const APPENDS_OF_A_LOG: u8 = 3;
/// The same for one that is tracked or is source code, where it may be somebody typing.
const APPENDS_OF_AN_UNLIKELY_LOG: u8 = 20;
/// A log that was written more recently than this is not read even before a call.
const LOG_IS_BUSY_FOR: TimeDelta = TimeDelta::seconds(2);
const MOST_IGNORED_NAMED: usize = 200;

/// What is known of the time in which some changes were made.
pub struct Interval<'a> {
    /// `None` where crew doesn't see tool calls.
    pub writers: Option<&'a [WritingCall]>,
    /// A call is about to run, or has.
    pub ends_at_call: bool,
    /// What an undo has just written, which has its facts already.
    pub restored: &'a HashMap<PathBuf, Option<Version>>,
}

pub struct Snapshots {
    pub tree: Tree,
    reflogs: Vec<Reflog>,
    /// What each file that has changed held at the start, until that is in the store.
    originals: HashMap<PathBuf, Option<Version>>,
    appends: HashMap<PathBuf, u8>,
    logs: HashSet<PathBuf>,
    named_as_ignored: HashSet<(PathBuf, Cause)>,
    last_survey: Time,
}

struct TreeReader<'a> {
    enter: &'a mut dyn FnMut(&Path),
    standby: &'a mut Standby,
    skips: &'a dyn Fn(&Path, Time) -> bool,
}

impl Surveyor for TreeReader<'_> {
    fn enter(&mut self, folder: &Path) {
        (self.enter)(folder);
    }

    fn skips(&self, file: &Path, changed: Time) -> bool {
        (self.skips)(file, changed)
    }

    fn standby(&mut self) -> Option<&mut Standby> {
        Some(self.standby)
    }
}

impl Snapshots {
    /// `enter` is to watch each folder.
    pub fn begin(
        root: &Path,
        base: Option<&str>,
        standby: &mut Standby,
        enter: &mut dyn FnMut(&Path),
    ) -> Result<(Self, Event)> {
        let (tree, baseline) = Tree::begin(root, base, &mut TreeReader { enter, standby, skips: &|_, _| false })?;
        let reflogs =
            tree.repositories().filter_map(|folder| Reflog::from_now_on(Git { root: root.join(folder) })).collect();
        // Dated now, since a change while it was being taken may have gone into it unseen.
        let (now, (originals, appends, logs, named_as_ignored)) = (Utc::now(), Default::default());
        let snapshots = Self { tree, reflogs, originals, appends, logs, named_as_ignored, last_survey: now };
        Ok((snapshots, Fact::Baseline { root: root.into(), baseline }.at(now)))
    }

    pub fn is_log(&self, file: &Path) -> bool {
        self.logs.contains(file)
    }

    /// `written` are the paths that the kernel has named, below the root. The empty path means everything.
    pub fn take(
        &mut self,
        written: &[PathBuf],
        interval: &Interval,
        (store, standby): (&Objects, &mut Standby),
        enter: &mut dyn FnMut(&Path),
    ) -> Result<Vec<Event>> {
        let (root, mut paths) = (self.tree.root.clone(), written.to_vec());
        for rules in written.iter().filter(|path| path.ends_with(".gitignore")) {
            self.tree.forget_what_is_ignored();
            paths.extend(rules.parent().map(Into::into));
        }
        paths.extend(self.logs.iter().filter_map(|log| log.strip_prefix(&root).ok()).map(Into::into));
        let is_named = |file: &Path| {
            interval.writers.into_iter().flatten().any(|writer| writer.files.iter().any(|own| own == file))
        };
        let skips = |file: &Path, changed: Time| {
            self.logs.contains(file)
                && !is_named(file)
                && (!interval.ends_at_call || Utc::now() - changed < LOG_IS_BUSY_FOR)
        };
        let differences = self.tree.survey(&paths, &mut TreeReader { enter, standby, skips: &skips })?;
        let mut moved = HashMap::new();
        for reflog in &mut self.reflogs {
            moved.extend(
                reflog.latest_move().filter(|_| !differences.is_empty()).iter().flat_map(|step| reflog.files_of(step)),
            );
        }

        let since = std::mem::replace(&mut self.last_survey, Utc::now());
        let (mut events, mut to_store, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for Difference { path, at, mut change, is_append } in differences {
            let file = root.join(&path);
            let is_first = !self.originals.contains_key(&path);
            let original = self.originals.entry(path.clone()).or_insert_with(|| change.before.clone());
            replaced.extend(change.before.clone().filter(|_| !is_first));
            if interval.restored.get(&file) == Some(&change.after)
                || (is_append && self.logs.contains(&file) && !is_named(&file))
            {
                continue;
            }
            let has_only_come_to_light =
                change.before.is_none() && at < since && !written.iter().any(|named| path.starts_with(named));
            (change.cause, change.task) = match interval.writers.map(|writers| cause_of(&file, writers)) {
                None => (None, None),
                _ if moved.get(&file).is_some_and(|[old, new]| (old, new) == (&change.before, &change.after)) => {
                    (Some(Cause::Git), None)
                }
                _ if has_only_come_to_light => (Some(Cause::Outside), None),
                Some((cause, task)) => (Some(cause), task),
            };
            let is_agents = matches!(change.cause, Some(Cause::Agent(_)))
                || matches!(&change.cause, Some(Cause::Unclear(agents)) if agents.len() > 1);
            let at = at.max(since + TimeDelta::microseconds(1)).min(self.last_survey);
            if change.cause.as_ref().is_some_and(Cause::is_stored) {
                let versions = [original.take(), change.before.clone(), change.after.clone()];
                to_store.extend(versions.into_iter().flatten().map(|version| (path.clone(), version)));
            }
            let becomes_log = self.count_append(&file, is_append && !is_agents, change.tracked);
            events.push(
                Fact::Changed { root: root.clone(), path: path.to_string_lossy().as_ref().into(), change }.at(at),
            );
            events.extend(becomes_log.then(|| omitted(&file, Omission::Log, &Cause::Outside).at(at)));
        }
        self.store(&to_store, store, &standby.objects);
        replaced.iter().for_each(|version| standby.release(version));
        events.extend(self.ignored_among(written, interval));
        if self.reflogs.first_mut().is_some_and(|own| std::mem::take(&mut own.has_new_commit)) {
            events.extend(commits::review(
                &Git { root },
                self.tree.base(),
                self.originals.keys().map(PathBuf::as_path),
            ));
        }
        Ok(events)
    }

    /// Says whether the file has just turned out to be a log.
    fn count_append(&mut self, file: &Path, is_append: bool, tracked: bool) -> bool {
        if !is_append {
            self.appends.remove(file);
            self.logs.remove(file);
            return false;
        }
        let appends = self.appends.entry(file.into()).or_default();
        *appends = appends.saturating_add(1);
        *appends >= (if tracked || is_source(file) { APPENDS_OF_AN_UNLIKELY_LOG } else { APPENDS_OF_A_LOG })
            && self.logs.insert(file.into())
    }

    /// A version that can't be had any more is named when it is wanted.
    fn store(&self, versions: &[(PathBuf, Version)], store: &Objects, standby: &Objects) {
        let mut committed: HashMap<&Path, Vec<&str>> = HashMap::new();
        for (path, version) in versions {
            if let Some(digest) = version.digest().filter(|digest| !store.take_from(standby, digest)) {
                committed.entry(self.tree.repository_of(path)).or_default().push(digest);
            }
        }
        for (folder, mut digests) in committed {
            digests.dedup();
            let _ = Git { root: self.tree.root.join(folder) }.blobs(&digests, |digest, bytes| {
                let _ = store.put(digest, bytes);
            });
        }
    }

    /// The ignored files that the team has changed, as far as they lie in folders that are watched.
    fn ignored_among(&mut self, written: &[PathBuf], interval: &Interval) -> Vec<Event> {
        let mut events = Vec::new();
        for path in written
            .iter()
            .filter(|path| is_content(path) && self.tree.ignores(path) && !is_litter(&path.to_string_lossy()))
        {
            let file = self.tree.root.join(path);
            let (cause, _) = cause_of(&file, interval.writers.unwrap_or_default());
            if cause.is_teams()
                && self.named_as_ignored.len() < MOST_IGNORED_NAMED
                && self.named_as_ignored.insert((file.clone(), cause.clone()))
            {
                events.push(omitted(&file, Omission::Ignored, &cause).at(Utc::now()));
            }
        }
        events
    }
}

fn omitted(file: &Path, omission: Omission, cause: &Cause) -> Fact {
    let by = match cause {
        Cause::Agent(agent) => vec![agent.clone()],
        Cause::Unclear(agents) => agents.clone(),
        _ => Vec::new(),
    };
    Fact::Omitted { path: file.to_string_lossy().as_ref().into(), omission, by }
}
