//! One file's net change in a scope, as rows to show, with the author of each line.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use similar::{DiffOp, DiffTag, group_diff_ops};
use unicode_segmentation::UnicodeSegmentation;

use super::history::{FileContent, NotKept, Woven};
use super::weave::{LineId, diff};
use super::{Contents, Scope};
use crate::model::{Cause, FileHistory, FileMode, Omission, Team, Version};

pub(super) const CONTEXT: usize = 3;
/// In bytes. The rest of a longer line is not shown.
const LONGEST_SHOWN: usize = 2_000;

/// Who changed a file, with how many lines they added and how many they removed.
pub type Share = (Cause, usize, usize);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileDiff {
    pub path: PathBuf,
    pub scope: Scope,
    /// What the file held when this was made.
    pub version: Option<Version>,
    /// What there is to say beyond its lines.
    pub notes: Vec<String>,
    /// The file has no net change, because the team overwrote what others had written. This shows what that was.
    pub is_overwritten: bool,
    pub hunks: Vec<Hunk>,
    pub rows: Vec<DiffRow>,

    pub authors: Vec<Share>,
    /// The file on both sides. There are none where agents' own edits stand in for snapshots.
    pub(super) sides: Option<[Option<FileContent>; 2]>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hunk {
    pub authors: BTreeSet<Cause>,
    /// Its lines in the file's weave, by which it can be undone.
    pub(super) lines: Vec<LineId>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DiffRow {
    /// The heading of the hunk at this place in the list.
    Hunk(usize),
    Line(DiffLine),
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiffLine {
    pub hunk: usize,
    pub sign: Sign,
    /// Its number on each side, counted from 1. On the side that lacks it, that of the line below.
    pub old: u32,
    pub new: u32,
    pub text: String,
    pub author: Option<Cause>,
    /// The row that it replaces, or that replaces it.
    pub partner: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Same,
    Removed,
    Added,
}

impl Sign {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Same => " ",
            Self::Removed => "-",
            Self::Added => "+",
        }
    }
}

impl DiffRow {
    pub fn line(&self) -> Option<&DiffLine> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }

    pub fn hunk(&self) -> usize {
        match self {
            Self::Hunk(hunk) | Self::Line(DiffLine { hunk, .. }) => *hunk,
        }
    }
}

/// One side of a diff. Its lines have no ids if it is no state of the weave.
struct Side {
    file: Option<FileContent>,
    modes: Vec<LineId>,
    lines: Option<Vec<LineId>>,
}

impl Side {
    fn of(woven: &Woven, state: &[LineId]) -> Self {
        let (modes, lines) = woven.split(state);
        // Without one agent's work, what others built on it can be content with no mode.
        let by_lines = || Some(FileContent { mode: FileMode::Plain, bytes: woven.weave.texts(lines).concat() });
        let file = woven.file(state).unwrap_or_else(|_| by_lines());
        let is_aligned = file.as_ref().map_or(0, |file| file.lines().len()) == lines.len();
        Self { file, modes: modes.into(), lines: is_aligned.then(|| lines.into()) }
    }

    fn id(&self, index: usize) -> Option<LineId> {
        Some(self.lines.as_ref()?[index])
    }
}

impl FileDiff {
    /// `None` if the file has no change in that scope.
    pub fn of(team: &Team, contents: &dyn Contents, path: &Path, scope: &Scope) -> Option<Self> {
        let history = team.changes.file(path).filter(|_| !team.changes.is_as_in_base(path))?;
        let version = history.version().cloned().flatten();
        let mut diff = Self { path: path.into(), scope: scope.clone(), version, ..Self::default() };
        let has_causes = history.on_disk.values().any(|change| change.cause.is_some());
        let is_whole_run = matches!(scope, Scope::Everyone | Scope::SinceReview);
        if history.patch.get().is_some()
            || (!has_causes && (!history.edits().is_empty() || history.omission().is_some()))
        {
            diff.take_patches(team, history);
        } else if is_whole_run || history.on_disk.values().any(|change| scope.has(change)) {
            match Woven::of(team, contents, path, history) {
                Ok(woven) => diff.take_woven(team, contents, &woven),
                Err(not_kept) => diff.take_changes(history, not_kept),
            }
        }
        if history.omission() == Some(Omission::Log) && diff.authors.iter().all(|(cause, ..)| !cause.is_teams()) {
            return None;
        }
        (!diff.authors.is_empty()).then_some(diff)
    }

    /// What an undo would do.
    pub(super) fn from_now_to(path: &Path, woven: &Woven, lines: &[LineId]) -> Self {
        let (mut diff, now, then) =
            (Self { path: path.into(), ..Self::default() }, Side::of(woven, woven.weave.now()), Side::of(woven, lines));
        diff.take_sides(woven, &now, &then);
        Self { sides: Some([now.file, then.file]), ..diff }
    }

    /// False for a file that is new or gone, which has nothing to set side by side.
    pub fn has_two_sides(&self) -> bool {
        self.sides.as_ref().is_some_and(|sides| sides.iter().all(Option::is_some))
    }

    pub fn counts(&self) -> (usize, usize) {
        self.authors.iter().fold((0, 0), |(added, removed), (_, more, fewer)| (added + more, removed + fewer))
    }

    fn take_woven(&mut self, team: &Team, contents: &dyn Contents, woven: &Woven) {
        let is_in_scope = |step| woven.change(step).is_some_and(|(_, change)| self.scope.has(change));
        let without_scope = || Side::of(woven, &woven.weave.without(is_in_scope, None).lines);
        let (mut now, mut start) = (Side::of(woven, woven.weave.now()), Side::of(woven, woven.weave.first()));
        if let Some(Ok(file)) =
            team.changes.base_of(&self.path).map(|base| FileContent::get(contents, &self.path, base))
        {
            start = Side { file, modes: Vec::new(), lines: None };
        }
        let reading = team.remarks.last_reading(&self.path).filter(|_| self.scope == Scope::SinceReview);
        let old = match (
            &self.scope,
            reading.and_then(|reading| FileContent::get(contents, &self.path, &reading.version).ok()),
        ) {
            (_, Some(file)) => Side { file, modes: Vec::new(), lines: None },
            (Scope::Agent(_) | Scope::Task(_), _) => {
                let lines = woven.weave.without(is_in_scope, None).lines;
                match woven.weave.around(is_in_scope).filter(|_| woven.file(&lines).is_err()) {
                    // Others have renamed or deleted the file since, or built on its being there.
                    Some([before, after]) => {
                        self.notes.push("Others have changed it since. This is the change as it was made.".into());
                        now = Side::of(woven, after);
                        Side::of(woven, before)
                    }
                    None => Side::of(woven, &lines),
                }
            }
            _ if start.file != now.file => start,
            _ => {
                self.is_overwritten = true;
                self.notes.push("It is as it was at the start, because this took away what others had written.".into());
                without_scope()
            }
        };
        if old.file != now.file {
            self.take_sides(woven, &old, &now);
            self.sides = Some([old.file, now.file]);
        }
    }

    fn take_sides(&mut self, woven: &Woven, old: &Side, new: &Side) {
        let [old_lines, new_lines] = [old, new].map(|side| side.file.as_ref().map_or(Vec::new(), FileContent::lines));
        let is_text = [old, new].iter().all(|side| side.file.as_ref().is_none_or(FileContent::is_text));
        let gone = if old.lines.is_none() { woven.weave.gone_by_text() } else { HashMap::new() };
        for group in group_diff_ops(diff(&old_lines, &new_lines), CONTEXT) {
            let mut hunk = Hunk::default();
            self.rows.push(DiffRow::Hunk(self.hunks.len()));
            for change in group {
                let (tag, old_range, new_range) = change.as_tag_tuple();
                let removed = old_range.clone().filter(|_| tag != DiffTag::Equal).map(|index| {
                    let id = old.id(index).or_else(|| gone.get(old_lines[index]).copied());
                    (Sign::Removed, index, new_range.start, old_lines[index], id)
                });
                let others = new_range.clone().enumerate().map(|(nth, index)| match tag {
                    DiffTag::Equal => (Sign::Same, old_range.start + nth, index, new_lines[index], new.id(index)),
                    _ => (Sign::Added, old_range.end, index, new_lines[index], new.id(index)),
                });
                let first_row = self.rows.len();
                for (sign, old, new, text, id) in removed.chain(others) {
                    let author = id.filter(|_| sign != Sign::Same).and_then(|id| woven.cause_of(id));
                    hunk.lines.extend(id);
                    hunk.authors.extend(author.clone());
                    let (hunk, text) = (self.hunks.len(), if is_text { shown(text) } else { String::new() });
                    self.rows.push(DiffRow::Line(DiffLine {
                        hunk,
                        sign,
                        old: old as u32 + 1,
                        new: new as u32 + 1,
                        text,
                        author,
                        partner: None,
                    }));
                }
                if let DiffOp::Replace { old_len, new_len, .. } = change {
                    self.pair(first_row, old_len, new_len);
                }
            }
            self.hunks.push(hunk);
        }
        self.count_lines(is_text);
        if !is_text {
            self.rows.truncate(1);
            self.notes.push("It is no text, so there are no lines to show.".into());
        }
        self.take_modes(woven, old, new);
    }

    fn take_modes(&mut self, woven: &Woven, old: &Side, new: &Side) {
        let word = |mode: FileMode| match mode {
            FileMode::Plain => "a plain file".into(),
            FileMode::Program => "executable".into(),
            FileMode::Link => "a link".into(),
            FileMode::Permissions(bits) => format!("of mode {bits:o}"),
        };
        let note = match (old.file.as_ref().map(|file| file.mode), new.file.as_ref().map(|file| file.mode)) {
            (old, new) if old == new => return,
            (None, Some(FileMode::Plain)) => "It is new.".into(),
            (None, Some(mode)) => format!("It is new, and {}.", word(mode)),
            (_, None) => "It was deleted.".into(),
            (Some(old), Some(new)) => format!("It was {}, and is now {}.", word(old), word(new)),
        };
        self.notes.push(note);
        let ids = || old.modes.iter().chain(&new.modes).copied();
        if old.file.is_none() || new.file.is_none() {
            self.hunks.iter_mut().for_each(|hunk| hunk.lines.extend(ids()));
        }
        let cause = ids().rev().find_map(|id| woven.cause_of(id)).unwrap_or(Cause::Unclear(Vec::new()));
        self.credit(cause, 0, 0);
    }

    fn pair(&mut self, first_row: usize, removed: usize, added: usize) {
        for (one, other) in (first_row..first_row + removed).zip(first_row + removed..first_row + removed + added) {
            for (row, partner) in [(one, other), (other, one)] {
                if let DiffRow::Line(line) = &mut self.rows[row] {
                    line.partner = Some(partner);
                }
            }
        }
    }

    /// Where this diff and the weave pair equal lines differently, a line goes to its hunk's first author.
    fn count_lines(&mut self, is_text: bool) {
        for row in 0..self.rows.len() {
            if let DiffRow::Line(line) = &self.rows[row]
                && line.sign != Sign::Same
            {
                let authors = &mut self.hunks[line.hunk].authors;
                if authors.is_empty() {
                    authors.insert(Cause::Unclear(Vec::new()));
                }
                let (author, is_added) = (line.author.clone().or(authors.first().cloned()), line.sign == Sign::Added);
                self.credit(
                    author.unwrap_or(Cause::Outside),
                    (is_text && is_added).into(),
                    (is_text && !is_added).into(),
                );
            }
        }
    }

    fn credit(&mut self, cause: Cause, added: usize, removed: usize) {
        match self.authors.iter_mut().find(|(known, ..)| *known == cause) {
            Some((_, more, fewer)) => (*more, *fewer) = (*more + added, *fewer + removed),
            None => self.authors.push((cause, added, removed)),
        }
    }

    /// For a file whose lines can't be had.
    pub(super) fn take_changes(&mut self, history: &FileHistory, not_kept: NotKept) {
        let is_whole_run = matches!(self.scope, Scope::Everyone | Scope::SinceReview);
        for change in history.on_disk.values().filter(|_| history.net_change().is_some()) {
            if is_whole_run || self.scope.has(change) {
                self.credit(change.cause.clone().unwrap_or(Cause::Unclear(Vec::new())), 0, 0);
            }
        }
        self.notes.push(format!("Its lines can't be shown or undone: {}.", not_kept.reason()));
    }

    /// Without snapshots of a file, its edits are shown one after another, as the tools reported them.
    fn take_patches(&mut self, team: &Team, history: &FileHistory) {
        for (agent, patches) in team.patches_by_author(history) {
            let is_in_scope = match (&self.scope, agent) {
                (Scope::Everyone | Scope::SinceReview, _) => true,
                (Scope::Agent(wanted), Some(agent)) => *wanted == agent.id,
                (Scope::Task(wanted), Some(agent)) => team.subject_of(agent).as_ref() == Some(wanted),
                (_, None) => false,
            };
            if is_in_scope {
                let cause = agent.map_or(Cause::Outside, |agent| Cause::Agent(agent.id.clone()));
                self.credit(cause.clone(), 0, 0);
                patches.into_iter().for_each(|patch| self.take_patch(patch, &cause));
            }
        }
        self.count_lines(true);
        let why = match history.omission() {
            Some(Omission::Ignored) => "git ignores it",
            Some(Omission::Log) => "it is taken for a log",
            None if team.changes.has_snapshots() => "crew has no snapshots of it",
            None => "this run has no snapshots, which need a git working tree",
        };
        self.notes.push(format!("These are agents' own edits, and there is no undo: {why}."));
    }

    fn take_patch(&mut self, patch: &str, cause: &Cause) {
        let (mut old, mut new) = (1, 1);
        for (nth, line) in patch.lines().enumerate() {
            if nth == 0 || line.starts_with("@@") {
                self.rows.push(DiffRow::Hunk(self.hunks.len()));
                self.hunks.push(Hunk { authors: [cause.clone()].into(), lines: Vec::new() });
            }
            let start = |sign: char| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok();
            let sign = match line.chars().next() {
                Some('@') => {
                    (old, new) = (start('-').unwrap_or(1), start('+').unwrap_or(1));
                    continue;
                }
                Some('-') => Sign::Removed,
                Some('+') => Sign::Added,
                _ => Sign::Same,
            };
            let (hunk, author) = (self.hunks.len() - 1, (sign != Sign::Same).then(|| cause.clone()));
            let text = shown(line.strip_prefix(sign.symbol()).unwrap_or(line).as_bytes());
            self.rows.push(DiffRow::Line(DiffLine { hunk, sign, old, new, text, author, partner: None }));
            old = old.saturating_add((sign != Sign::Added).into());
            new = new.saturating_add((sign != Sign::Removed).into());
        }
    }
}

pub(super) fn shown(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    let text = String::from_utf8_lossy(&line[..line.len().min(LONGEST_SHOWN)]).replace('\t', "    ");
    if line.len() > LONGEST_SHOWN { format!("{text}… ({} more bytes)", line.len() - LONGEST_SHOWN) } else { text }
}

/// The bytes of `line` that differ from its partner's. There are none if the two have little in common.
pub fn changed_words(line: &str, partner: &str) -> Vec<Range<usize>> {
    let (starts, own): (Vec<usize>, Vec<&str>) = line.split_word_bound_indices().unzip();
    let offset = |word: usize| starts.get(word).copied().unwrap_or(line.len());
    let changes = diff(&own, &partner.split_word_bounds().collect::<Vec<_>>());
    let changed = changes.iter().filter(|change| change.tag() != DiffTag::Equal && !change.old_range().is_empty());
    let changed: Vec<_> =
        changed.map(|change| offset(change.old_range().start)..offset(change.old_range().end)).collect();
    let is_rewritten = changed.iter().map(Range::len).sum::<usize>() * 10 > line.trim().len() * 7;
    if is_rewritten { Vec::new() } else { changed }
}
