//! A tool call that may be writing files, and whether it accounts for a change.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};

use crate::base::files::real_path;
use crate::claude::places::locate;
use crate::formats::shell::{Footprint, RunsWhen, Touch, TouchKind};
use crate::model::{AgentId, CallId, FileChange, Time};

#[derive(Debug, Clone)]
pub struct WritingCall {
    pub id: CallId,
    pub agent: AgentId,
    pub task: Option<String>,
    pub began: Time,
    pub scope: WriteScope,
}

impl PartialEq for WritingCall {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && discriminant(&self.scope) == discriminant(&other.scope)
    }
}

#[derive(Debug, Clone)]
pub enum WriteScope {
    /// An editing tool, which writes only this file.
    File(PathBuf),
    Command(Arc<PlacedCommand>),
    /// It may write anything: a tool that crew doesn't know, or a command that goes on after its call has returned.
    Unknown,
}

impl WritingCall {
    /// The same call, with nothing known of what it writes.
    pub fn unknown(&self) -> Self {
        Self { scope: WriteScope::Unknown, ..self.clone() }
    }

    pub fn command(&self) -> Option<&PlacedCommand> {
        if let WriteScope::Command(command) = &self.scope { Some(command) } else { None }
    }
}

/// A change, with what there is to know about it.
pub struct SeenWrite<'a> {
    pub file: &'a Path,
    pub change: &'a FileChange,
    /// When its content was written, which moving it doesn't change.
    pub written: Time,
    /// Its content has just left another file of the tree.
    pub is_renamed: bool,
    /// These two take a look at git or at the content, and so are asked last.
    pub is_as_committed: &'a dyn Fn() -> bool,
    pub has_only_new_layout: &'a dyn Fn() -> bool,
}

/// How a call accounts for a change.
#[derive(Debug, Clone, PartialEq)]
pub enum WriteAccount {
    Wrote,
    /// It copied or moved this file there.
    Brought(PathBuf),
    /// It had git put back what is committed.
    Reverted,
}

/// A command line's footprint, with its paths as they are on this disk.
#[derive(Debug)]
pub struct PlacedCommand {
    pub footprint: Footprint,
    /// Where it starts.
    folder: PathBuf,
    /// One for each of the footprint's.
    touches: OnceLock<Vec<(TouchedPath, TouchKind)>>,
    has_failed: AtomicBool,
}

impl PlacedCommand {
    pub fn new(footprint: Footprint, folder: &Path) -> Self {
        Self { footprint, folder: folder.into(), touches: OnceLock::new(), has_failed: false.into() }
    }

    /// From now on it doesn't account for what a failure may have kept it from writing.
    pub fn note_failure(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    /// Looks where its paths lead. That takes the disk, and is to be done before the command can change any link.
    pub fn place(&self) {
        self.touches();
    }

    fn touches(&self) -> &[(TouchedPath, TouchKind)] {
        let place = |Touch { path, kind, .. }: &Touch| {
            let kind = match kind {
                TouchKind::Receives(source) => TouchKind::Receives(beside_real_folder(&locate(source, &self.folder))),
                other => other.clone(),
            };
            (TouchedPath::new(path, &self.folder), kind)
        };
        self.touches.get_or_init(|| self.footprint.touches.iter().map(place).collect())
    }

    pub fn accounts_for(&self, seen: &SeenWrite, began: Time) -> Option<WriteAccount> {
        let FileChange { before, after, tracked, .. } = seen.change;
        let has_new_content = after.as_ref().map(|new| new.digest()) != before.as_ref().map(|old| old.digest());
        let is_older_than_call = after.is_some() && has_new_content && seen.written < began;
        // Such content came from somewhere that crew doesn't follow.
        let is_moved_in = is_older_than_call && !seen.is_renamed;

        let mut touches: Vec<_> = self.trusted_touches_of(seen.file).collect();
        touches.sort_by_key(|(place, kind)| (!matches!(kind, TouchKind::Receives(_)), place.below.iter().count()));
        touches.into_iter().find_map(|(place, kind)| {
            let is_named = place.is_file() && (!place.is_by_pattern || before.is_some() || self.footprint.is_brief);
            let wrote = match kind {
                TouchKind::Writes | TouchKind::Streams => is_named && after.is_some() && !is_moved_in,
                TouchKind::Removes => after.is_none(),
                TouchKind::Formats => (seen.has_only_new_layout)(),
                TouchKind::EditsSome => self.footprint.is_brief && !is_moved_in,
                TouchKind::Reverts => {
                    let is_plain = self.footprint.is_brief && (*tracked || before.is_some());
                    return (is_plain || (seen.is_as_committed)()).then_some(WriteAccount::Reverted);
                }
                TouchKind::Receives(source) => {
                    let source = place.in_source(source);
                    let is_plain = (place.is_file() && !place.is_by_pattern) || self.footprint.is_brief;
                    let is_borne_out = is_plain || is_older_than_call || source.exists();
                    return (after.is_some() && is_borne_out).then_some(WriteAccount::Brought(source));
                }
            };
            wrote.then_some(WriteAccount::Wrote)
        })
    }

    /// How many times its words have it write a file. `None` where there is nothing to count.
    pub fn writes_of(&self, file: &Path) -> Option<usize> {
        let names_it = |(place, kind): (PlaceInPath, &TouchKind)| match kind {
            TouchKind::Writes => place.is_file(),
            other => matches!(other, TouchKind::Receives(_)),
        };
        let (mut writes, is_named) = (0, self.touches_of(file).any(names_it));
        for (place, kind) in self.trusted_touches_of(file) {
            match kind {
                TouchKind::Streams if place.is_file() => return None,
                TouchKind::Writes if !place.is_file() => {}
                TouchKind::Writes | TouchKind::Receives(_) | TouchKind::Reverts | TouchKind::Formats => writes += 1,
                TouchKind::Streams | TouchKind::Removes | TouchKind::EditsSome => {}
            }
        }
        (is_named && !self.footprint.is_brief).then_some(writes)
    }

    /// Whether each write at this path is to be seen apart, and not only the outcome when the command has ended.
    pub fn is_followed_at(&self, path: &Path) -> bool {
        let is_followed = |(target, kind): &(TouchedPath, TouchKind)| {
            matches!(kind, TouchKind::Writes | TouchKind::Receives(_) | TouchKind::Removes | TouchKind::Reverts)
                && (target.place_of(path).is_some() || target.itself.starts_with(path))
        };
        !self.footprint.is_brief
            && !self.footprint.merges
            && !self.footprint.pops_stash
            && self.touches().iter().any(is_followed)
    }

    /// Whether it has git throw away the uncommitted work in a file.
    pub fn reverts(&self, file: &Path) -> bool {
        self.touches_of(file).any(|(_, kind)| *kind == TouchKind::Reverts)
    }

    pub fn reverts_any(&self) -> bool {
        self.footprint.touches.iter().any(|touch| touch.kind == TouchKind::Reverts)
    }

    /// Whether its words name this very file.
    pub fn names(&self, file: &Path) -> bool {
        self.touches_of(file).any(|(place, _)| place.is_file())
    }

    fn touches_of<'a>(&'a self, file: &'a Path) -> impl Iterator<Item = (PlaceInPath<'a>, &'a TouchKind)> {
        self.touches().iter().filter_map(|(target, kind)| Some((target.place_of(file)?, kind)))
    }

    /// Leaves out the writes that may not have happened, in a line that gave others the time to make them.
    fn trusted_touches_of<'a>(&'a self, file: &'a Path) -> impl Iterator<Item = (PlaceInPath<'a>, &'a TouchKind)> {
        let is_trusted = |touch: &Touch| match (touch.happens, &touch.kind) {
            _ if self.footprint.is_brief => true,
            // The outcome itself bears these out.
            (_, TouchKind::Removes | TouchKind::Reverts | TouchKind::Formats) => true,
            (RunsWhen::Always, _) => true,
            (RunsWhen::AfterSuccess, _) => !self.has_failed.load(Ordering::Relaxed),
            (RunsWhen::Perhaps, _) => false,
        };
        let trusted = self.touches().iter().zip(&self.footprint.touches).filter(move |(_, touch)| is_trusted(touch));
        trusted.filter_map(|((target, kind), _)| Some((target.place_of(file)?, kind)))
    }
}

/// A file, a folder or a pattern that a command names.
#[derive(Debug)]
struct TouchedPath {
    itself: PathBuf,
    /// Where it leads, if it is a link.
    real: PathBuf,
    /// The folder above its first wildcard, and the rest.
    pattern: Option<(PathBuf, GlobMatcher)>,
}

/// Where a file is in a [`TouchedPath`].
struct PlaceInPath<'a> {
    /// The file or folder that the target stands for.
    matched: &'a Path,
    below: &'a Path,
    is_by_pattern: bool,
}

impl TouchedPath {
    fn new(word: &Path, folder: &Path) -> Self {
        let path = locate(word, folder);
        let plain: PathBuf = word.iter().take_while(|part| !has_wildcard(Path::new(part))).collect();
        let rest = word.strip_prefix(&plain).ok().and_then(Path::to_str).filter(|rest| !rest.is_empty());
        let glob = rest.and_then(|rest| GlobBuilder::new(rest).literal_separator(true).build().ok());
        let pattern = glob.map(|glob| (real_path(&locate(&plain, folder)), glob.compile_matcher()));
        Self { itself: beside_real_folder(&path), real: real_path(&path), pattern }
    }

    fn place_of<'a>(&self, file: &'a Path) -> Option<PlaceInPath<'a>> {
        file.ancestors().find_map(|matched| {
            let is_literal = matched == self.itself || matched == self.real;
            let is_by_pattern = !is_literal
                && self.pattern.as_ref().is_some_and(|(folder, pattern)| {
                    matched.strip_prefix(folder).is_ok_and(|rest| rest != "" && pattern.is_match(rest))
                });
            let below = file.strip_prefix(matched).ok()?;
            (is_literal || is_by_pattern).then_some(PlaceInPath { matched, below, is_by_pattern })
        })
    }
}

impl PlaceInPath<'_> {
    fn is_file(&self) -> bool {
        self.below == ""
    }

    /// The same place in what was copied or moved to the target.
    fn in_source(&self, source: &Path) -> PathBuf {
        let name = self.matched.file_name().filter(|_| self.is_by_pattern);
        let source = name.map_or_else(|| source.into(), |name| source.with_file_name(name));
        source.join(self.below).components().collect()
    }
}

fn has_wildcard(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{'])
}

/// The path with no link in its folders. A link at its end is meant itself, and not what it leads to.
pub fn beside_real_folder(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(folder).join(name),
        None => real_path(path),
    }
}
