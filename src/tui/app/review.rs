//! The Changes view: which diff is open and where the cursor is in it, and the comments and marks made there.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Action, Anchor, App, Effect, Focus, Purpose, RunMode, Scroll, View};
use crate::model::{AgentId, Cause, Comment, Fact, Reading};
use crate::worktree::review::{
    Colours, DiffLine, DiffRow, FileDiff, FileSummary, Listing, ReviewAnswer, ReviewQuery, Scope, Sign,
};

/// With this many columns for the view, a diff's two sides stand side by side.
const NARROWEST_SIDE_BY_SIDE: u16 = 130;

#[derive(Debug, Default)]
pub struct ReviewState {
    pub scope: Scope,
    /// `None` until the first has come.
    pub listing: Option<Listing>,
    diff: Option<Arc<FileDiff>>,
    pub colours: Colours,
    /// Where the first and last line of each comment on this file are now.
    pub comment_lines: HashMap<String, (u32, u32)>,
    /// A row of the diff.
    pub cursor: usize,
    /// The row at which a range was begun.
    pub mark: Option<usize>,
    pub search: String,
    /// The user wants the layout that the window's width doesn't suggest.
    flips_layout: bool,
}

impl App {
    /// The files in the list, after the filter.
    pub fn change_rows(&self) -> Vec<&FileSummary> {
        let Some(listing) = &self.review.listing else { return Vec::new() };
        // This is asked several times a frame, of however many files.
        if self.selection.filter.is_empty() {
            return listing.files.iter().collect();
        }
        let words = |file: &FileSummary| {
            let authors = file.authors.iter().map(|(cause, ..)| self.scene.team.cause_in_words(cause));
            authors.fold(self.scene.team.show_path(&file.path), |words, author| format!("{words} {author}"))
        };
        listing.files.iter().filter(|file| self.passes(View::Changes, || words(file))).collect()
    }

    fn selected_file(&self) -> Option<PathBuf> {
        let rows = self.change_rows();
        Some(rows[self.row_in(rows.len())?].path.clone())
    }

    /// What has to be worked out for the screen.
    pub fn review_query(&self) -> Option<ReviewQuery> {
        (self.selection.view == View::Changes)
            .then(|| ReviewQuery { scope: self.review.scope.clone(), path: self.selected_file() })
    }

    /// The selected file's diff, once it has come.
    pub fn diff(&self) -> Option<&Arc<FileDiff>> {
        let query = self.review_query()?;
        self.review.diff.as_ref().filter(|diff| diff.scope == query.scope && Some(&diff.path) == query.path.as_ref())
    }

    pub fn take_review_answer(&mut self, answer: ReviewAnswer) {
        match answer {
            ReviewAnswer::Listing(listing) => {
                let selected = self.selected_file().filter(|_| self.selection.view == View::Changes);
                self.review.listing = Some(listing);
                if let Some(row) =
                    selected.and_then(|path| self.change_rows().iter().position(|file| file.path == path))
                {
                    self.selection.row = row;
                }
            }
            ReviewAnswer::Diff { diff, comment_lines } => {
                let review = &mut self.review;
                let old = review.diff.replace(diff.clone()).filter(|old| old.path == diff.path);
                review.comment_lines = comment_lines;
                if old.as_ref() != Some(&diff) {
                    // The cursor stays at its line while the file changes under it.
                    let line = old.and_then(|old| Some(old.rows.get(review.cursor)?.line()?.new));
                    let row = line.and_then(|line| {
                        diff.rows.iter().position(|row| row.line().is_some_and(|own| own.new >= line))
                    });
                    (review.cursor, review.mark, review.colours) =
                        (row.unwrap_or(first_change(&diff, 0)), None, Vec::new());
                }
            }
            ReviewAnswer::Colours(diff, colours) if self.review.diff.as_ref() == Some(&diff) => {
                self.review.colours = colours
            }
            ReviewAnswer::Colours(..) => {}
        }
    }

    pub fn is_side_by_side(&self) -> bool {
        let has_two_sides = self.review.diff.as_ref().is_some_and(|diff| diff.has_two_sides());
        has_two_sides && (self.layout().main.width >= NARROWEST_SIDE_BY_SIDE) != self.review.flips_layout
    }

    /// Side by side, an added line shares the row of the line that it replaces.
    pub fn shares_row(&self, row: &DiffRow) -> bool {
        row.line().is_some_and(|line| line.sign == Sign::Added && line.partner.is_some()) && self.is_side_by_side()
    }

    pub fn is_reviewed(&self, file: &FileSummary) -> bool {
        let version = self.scene.team.changes.file(&file.path).and_then(|history| history.version()).cloned().flatten();
        self.scene.team.remarks.last_reading(&file.path) == Some(&Reading { version, is_marked: true })
    }

    /// The lines under the cursor, or in the range that is selected.
    fn chosen_lines<'a>(&self, diff: &'a FileDiff) -> Vec<&'a DiffLine> {
        let (cursor, mark) = (self.review.cursor, self.review.mark.unwrap_or(self.review.cursor));
        let mut rows: Vec<usize> = (cursor.min(mark)..=cursor.max(mark)).collect();
        if self.is_side_by_side() {
            rows.extend(rows.clone().into_iter().filter_map(|row| diff.rows.get(row)?.line()?.partner));
            rows.sort_unstable();
            rows.dedup();
        }
        rows.into_iter().filter_map(|row| diff.rows.get(row)?.line()).collect()
    }

    /// The agent that wrote these lines, or else the hunk at the cursor, or else the file, if one agent did.
    fn author_of(&self, diff: &FileDiff, lines: &[&DiffLine]) -> Option<AgentId> {
        let of_lines: Vec<&Cause> = lines.iter().filter_map(|line| line.author.as_ref()).collect();
        let of_hunk = lines.first().into_iter().flat_map(|line| &diff.hunks[line.hunk].authors).collect();
        let of_file = diff.authors.iter().map(|(cause, ..)| cause).collect();
        let mut causes = [of_lines, of_hunk, of_file].into_iter().find(|causes| !causes.is_empty())?;
        causes.retain(|cause| cause.is_teams());
        match causes.first()? {
            Cause::Agent(agent) if causes.iter().all(|cause| *cause == causes[0]) => Some(agent.clone()),
            _ => None,
        }
    }

    /// Who a message about the open diff is for.
    pub fn author_at_cursor(&self) -> Option<AgentId> {
        let diff = self.diff()?;
        self.author_of(diff, &self.chosen_lines(diff))
    }

    /// Says whether the action was one of this view's.
    pub(super) fn review_action(&mut self, action: Action) -> bool {
        let is_remark =
            matches!(action, Action::Comment | Action::CommentOnFile | Action::SendComments | Action::MarkReviewed);
        match (action, self.diff().cloned()) {
            _ if is_remark && matches!(self.scene.mode, RunMode::Replay(_)) => self.notify("This is a recording"),
            (Action::NextScope, _) => self.next_scope(),
            (Action::SideBySide, _) => self.review.flips_layout ^= true,
            (Action::Undo, _) => self.offer_undo(),
            (Action::SendComments, _) if self.scene.team.remarks.comments().next().is_none() => {
                self.notify("There are no comments to send")
            }
            (Action::SendComments, _) => self.effects.push(Effect::SendComments),
            (Action::Back, _) if self.review.mark.is_some() || !self.review.search.is_empty() => {
                (self.review.mark, self.review.search) = Default::default();
            }
            (_, None) => return false,
            (Action::NextHunk | Action::PreviousHunk, Some(diff)) => self.go_to_hunk(&diff, action == Action::NextHunk),
            (Action::Filter, _) if self.selection.focus == Focus::Text => self.start_typing(Purpose::SearchDiff, ""),
            (Action::NextInDiff | Action::PreviousInDiff, _) => self.find_in_diff(action == Action::NextInDiff),
            (Action::SelectLines, _) => {
                (self.review.mark, self.selection.focus) =
                    (self.review.mark.xor(Some(self.review.cursor)), Focus::Text);
            }
            (Action::Comment, Some(diff)) => self.begin_comment(&diff, self.chosen_lines(&diff)),
            (Action::CommentOnFile, Some(diff)) => self.begin_comment(&diff, Vec::new()),
            (Action::MarkReviewed, Some(diff)) => self.mark_reviewed(&diff),
            (Action::OpenOutside, Some(diff)) => {
                let line = diff.rows[self.review.cursor.min(diff.rows.len())..].iter().find_map(DiffRow::line);
                self.effects.push(Effect::Edit(diff.path.clone(), line.map_or(1, |line| line.new)));
            }
            (Action::PageDown | Action::PageUp, Some(diff)) => self.turn_page(&diff, action),
            (Action::Down | Action::Up | Action::Top | Action::Bottom, Some(diff))
                if self.selection.focus == Focus::Text =>
            {
                let (cursor, mut rows) =
                    (self.review.cursor, (0..diff.rows.len()).filter(|row| !self.shares_row(&diff.rows[*row])));
                let row = match action {
                    Action::Down => rows.find(|row| *row > cursor),
                    Action::Up => rows.rfind(|row| *row < cursor),
                    Action::Top => rows.next(),
                    _ => rows.next_back(),
                };
                self.move_cursor(row.unwrap_or(cursor));
            }
            _ => return false,
        }
        true
    }

    fn next_scope(&mut self) {
        let scopes = self.review.listing.as_ref().map_or(&[][..], |listing| &listing.scopes);
        let next = scopes.iter().skip_while(|scope| **scope != self.review.scope).nth(1);
        (self.review.scope, self.selection.scroll) = (next.cloned().unwrap_or_default(), Scroll::default());
    }

    /// The text's first item is the file's heading, so a row is the item after its number.
    fn move_cursor(&mut self, row: usize) {
        (self.review.cursor, self.selection.focus) = (row, Focus::Text);
        let (Some(in_view), Some((_, height))) = (&self.measured.in_view, self.measured.scrolled) else { return };
        if row == 0 {
            self.selection.scroll = Scroll::default();
        } else if (row + 1, 0) < in_view.start {
            self.selection.scroll = Anchor::At { item: row + 1, line: 0 }.into();
        } else if (row + 2, 0) > in_view.end {
            self.selection.scroll =
                Scroll { anchor: Anchor::At { item: row + 2, line: 0 }, lines: 1 - height as isize };
        }
    }

    /// Side by side, a row can be shown beside its partner.
    pub fn shown_at(&self, diff: &FileDiff, row: usize) -> usize {
        diff.rows.get(row).filter(|row| self.shares_row(row)).and_then(|row| row.line()?.partner).unwrap_or(row)
    }

    /// Puts a row near the top.
    fn jump_to(&mut self, diff: &FileDiff, row: usize) {
        let row = self.shown_at(diff, row);
        (self.review.cursor, self.selection.focus) = (row, Focus::Text);
        self.selection.scroll = Scroll { anchor: Anchor::At { item: row + 1, line: 0 }, lines: -6 };
    }

    fn turn_page(&mut self, diff: &FileDiff, action: Action) {
        self.scroll_by(action);
        let in_view = self.measured.in_view.clone().unwrap_or_default();
        let page = in_view.end.0.saturating_sub(in_view.start.0);
        let row = if action == Action::PageDown { in_view.end.0 } else { in_view.start.0.saturating_sub(page) };
        let shown = (0..=row.min(diff.rows.len().saturating_sub(1)))
            .rfind(|row| diff.rows.get(*row).is_some_and(|row| !self.shares_row(row)));
        self.review.cursor = shown.unwrap_or(0);
    }

    /// Past a file's last hunk comes the next file.
    fn go_to_hunk(&mut self, diff: &FileDiff, forwards: bool) {
        let hunk = diff.rows.get(self.review.cursor).map_or(0, DiffRow::hunk);
        match if forwards { Some(hunk + 1).filter(|next| *next < diff.hunks.len()) } else { hunk.checked_sub(1) } {
            Some(hunk) => self.jump_to(diff, first_change(diff, hunk)),
            None => self.step(Focus::List, if forwards { Action::Down } else { Action::Up }),
        }
    }

    pub(super) fn find_in_diff(&mut self, forwards: bool) {
        let (Some(diff), search) = (self.diff().cloned(), self.review.search.to_lowercase()) else { return };
        let has_words = |row: &DiffRow| {
            !search.is_empty() && row.line().is_some_and(|line| line.text.to_lowercase().contains(&search))
        };
        let mut matches: Vec<usize> = (0..diff.rows.len())
            .filter(|row| has_words(&diff.rows[*row]))
            .map(|row| self.shown_at(&diff, row))
            .collect();
        matches.sort_unstable();
        matches.dedup();
        let cursor = self.review.cursor;
        let nth = match forwards {
            true => matches.iter().position(|row| *row > cursor).unwrap_or(0),
            false => matches.iter().rposition(|row| *row < cursor).unwrap_or(matches.len().saturating_sub(1)),
        };
        let Some(&row) = matches.get(nth) else { return self.notify("No match in this file") };
        self.jump_to(&diff, row);
        self.notify(format!("Match {} of {}", nth + 1, matches.len()));
    }

    /// A comment that is there already is opened again.
    fn begin_comment(&mut self, diff: &FileDiff, lines: Vec<&DiffLine>) {
        let kept = || lines.iter().filter(|line| line.sign != Sign::Removed).map(|line| line.new);
        let range = kept().min().zip(kept().max()).or_else(|| lines.first().map(|line| (line.new, line.new)));
        let is_there = |(id, comment): &(&str, &Comment)| {
            comment.path == diff.path
                && self.review.comment_lines.get(*id).map(|(_, last)| *last) == range.map(|(_, last)| last)
        };
        let (id, comment) = match self.scene.team.remarks.comments().find(is_there) {
            Some((id, comment)) => (id.to_owned(), comment.clone()),
            None => {
                let quote = lines.iter().map(|line| format!("{}{}", line.sign.symbol(), line.text)).collect();
                let (path, version, author) = (diff.path.clone(), diff.version.clone(), self.author_of(diff, &lines));
                (
                    self.now.timestamp_micros().to_string(),
                    Comment { path, version, lines: range, quote, author, text: String::new() },
                )
            }
        };
        let text = comment.text.clone();
        self.start_typing(Purpose::Comment { id, comment: Box::new(comment) }, &text);
    }

    /// One with no words is deleted.
    pub(super) fn finish_comment(&mut self, id: String, comment: Comment) {
        self.review.mark = None;
        self.effects
            .push(Effect::Remark(Fact::Commented { id, comment: (!comment.text.is_empty()).then_some(comment) }));
    }

    fn mark_reviewed(&mut self, diff: &FileDiff) {
        let reading = Reading { version: diff.version.clone(), is_marked: true };
        let was_marked = self.scene.team.remarks.last_reading(&diff.path) == Some(&reading);
        self.effects.push(Effect::Remark(Fact::Reviewed {
            path: diff.path.clone(),
            reading: (!was_marked).then_some(reading),
        }));
    }
}

fn first_change(diff: &FileDiff, hunk: usize) -> usize {
    diff.rows
        .iter()
        .position(|row| row.line().is_some_and(|line| line.hunk == hunk && line.sign != Sign::Same))
        .unwrap_or(0)
}
