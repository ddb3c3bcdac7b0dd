//! Replays what happened to one file into a weave.
//!
//! A file's mode is woven in as a first line, and an empty second line keeps that apart from the content. So making,
//! deleting and `chmod` are changes like any other. Content that is no text is one line.

use std::collections::HashSet;
use std::path::Path;

use super::Contents;
use super::weave::{LineId, StepAuthor, Weave, WeaveStep};
use crate::model::{Cause, FileChange, FileHistory, FileMode, Team, Time, Version};

/// No line of a text has this byte, so it marks the lines that are none.
const MARK: u8 = 0;
const DIVIDER: &[u8] = &[MARK];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileContent {
    pub mode: FileMode,
    pub bytes: Vec<u8>,
}

impl FileContent {
    /// `Ok(None)` for a file that doesn't exist.
    pub fn get(contents: &dyn Contents, path: &Path, version: &Option<Version>) -> Result<Option<Self>, NotKept> {
        let Some(version) = version else { return Ok(None) };
        let bytes = contents.get(path, version).ok_or(if version.digest().is_some() {
            NotKept::Lost
        } else {
            NotKept::Unread
        })?;
        Ok(Some(Self { mode: version.mode(), bytes }))
    }

    pub fn is_text(&self) -> bool {
        !self.bytes.contains(&MARK)
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|_| self.is_text())
    }

    pub fn lines(&self) -> Vec<&[u8]> {
        if self.is_text() { self.bytes.split_inclusive(|byte| *byte == b'\n').collect() } else { vec![&self.bytes] }
    }
}

/// Why a version of a file can't be had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotKept {
    Unread,
    Lost,
}

impl NotKept {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unread => "it is too large, or can't be read",
            Self::Lost => "crew has no copy of what it held",
        }
    }
}

pub struct Woven<'a> {
    /// Steps of one agent in one turn can cancel out.
    pub weave: Weave<(Cause, Option<Time>)>,
    /// The change that each step stands for. The first stands for none.
    changes: Vec<Option<(Time, &'a FileChange)>>,
}

impl<'a> Woven<'a> {
    /// Changes from outside are taken together, and only where a stored one follows or at the end. So the same lines
    /// get the same numbers later on, when the versions in between can no longer be had.
    pub fn of(team: &Team, contents: &dyn Contents, path: &Path, history: &'a FileHistory) -> Result<Self, NotKept> {
        let get = |version| FileContent::get(contents, path, version);
        let is_stored = |change: &FileChange| change.cause.as_ref().is_some_and(Cause::is_stored);
        let first = history.on_disk.values().next().ok_or(NotKept::Lost)?;
        let first_stored = history.on_disk.values().find(|change| is_stored(change)).unwrap_or(first);
        let (mut version, start) = match get(&first.before) {
            Ok(start) => (&first.before, start),
            Err(_) => (&first_stored.before, get(&first_stored.before)?),
        };
        let mut woven = Self { weave: with_lines(start.as_ref(), Weave::new), changes: vec![None] };
        let mut outside = None;
        for (at, change) in &history.on_disk {
            if !is_stored(change) {
                outside = Some((*at, change));
                continue;
            }
            if *version != change.before {
                woven.step(team, outside, get(&change.before)?);
            }
            woven.step(team, Some((*at, change)), get(&change.after)?);
            (version, outside) = (&change.after, None);
        }
        if let Some((_, last)) = outside.filter(|(_, last)| last.after != *version) {
            woven.step(team, outside, get(&last.after)?);
        }
        Ok(woven)
    }

    fn step(&mut self, team: &Team, change: Option<(Time, &'a FileChange)>, file: Option<FileContent>) {
        self.changes.push(change);
        let hand = match (self.cause(self.changes.len() - 1), change) {
            (Cause::Undo(number), _) => StepAuthor::Undo(number),
            (Cause::Redo(number), _) => StepAuthor::Redo(number),
            (Cause::Unstashed(_), _) => StepAuthor::Stash,
            (Cause::Agent(agent), Some((at, _))) => {
                let turn = team.agent(&agent).and_then(|agent| agent.turns.began_before(at));
                StepAuthor::Of((Cause::Agent(agent), turn))
            }
            (cause, _) => StepAuthor::Of((cause, None)),
        };
        let toggled: HashSet<LineId> = change.iter().flat_map(|(_, change)| change.toggled.clone()).flatten().collect();
        with_lines(file.as_ref(), |lines| self.weave.step(hand, lines, &toggled));
    }

    pub fn change(&self, step: WeaveStep) -> Option<(Time, &'a FileChange)> {
        self.changes[step]
    }

    pub fn cause(&self, step: WeaveStep) -> Cause {
        match self.changes[step] {
            Some((_, change)) => change.cause.clone().unwrap_or(Cause::Unclear(Vec::new())),
            None => Cause::Outside,
        }
    }

    /// What made a line be there, or be gone. `None` for one that has always been there.
    pub fn cause_of(&self, line: LineId) -> Option<Cause> {
        self.weave.last_step_of(line).filter(|step| *step > 0).map(|step| self.cause(step))
    }

    /// The lines of a state above its divider, and those below.
    pub fn split<'b>(&self, lines: &'b [LineId]) -> (&'b [LineId], &'b [LineId]) {
        let divider = lines.iter().position(|line| self.weave.text(*line) == DIVIDER).unwrap_or(lines.len());
        (&lines[..divider], lines.get(divider + 1..).unwrap_or_default())
    }

    /// The file that these lines make, or `Err` if they make none: content with no mode, or two contents.
    pub fn file(&self, lines: &[LineId]) -> Result<Option<FileContent>, Incoherent> {
        let (modes, content) = self.split(lines);
        let texts = self.weave.texts(content);
        let is_unfinished = |text: &&[u8]| !text.ends_with(b"\n") || text.contains(&MARK);
        let is_mixed = texts.len() > 1
            && (texts.iter().rev().skip(1).any(is_unfinished) || texts[texts.len() - 1].contains(&MARK));
        match modes {
            [] if content.is_empty() => Ok(None),
            [mode] if !is_mixed => {
                let mode = FileMode::from_suffix(&String::from_utf8_lossy(&self.weave.text(*mode)[2..]));
                Ok(Some(FileContent { mode, bytes: texts.concat() }))
            }
            _ => Err(Incoherent),
        }
    }
}

/// What a file would hold without the `chosen` changes. The outer `None` is for when later changes build on them.
pub fn without_changes(
    team: &Team,
    contents: &dyn Contents,
    path: &Path,
    chosen: &dyn Fn(Time, &FileChange) -> bool,
) -> Option<Option<FileContent>> {
    let woven = Woven::of(team, contents, path, team.changes.file(path)?).ok()?;
    let remainder = woven.weave.without(|step| woven.change(step).is_some_and(|(at, change)| chosen(at, change)), None);
    woven.file(&remainder.lines).ok().filter(|_| remainder.conflicts.is_empty())
}

#[derive(Debug)]
pub struct Incoherent;

fn with_lines<T>(file: Option<&FileContent>, take: impl FnOnce(&[&[u8]]) -> T) -> T {
    let Some(file) = file else { return take(&[DIVIDER]) };
    let mode = [&[MARK, b'm'], file.mode.suffix().as_bytes()].concat();
    take(&[&[mode.as_slice(), DIVIDER], file.lines().as_slice()].concat())
}
